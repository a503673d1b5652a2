"""The count tables of the collapsed Gibbs sampler, and their update kernel."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array, Float64Array, aligned_zeros, append_array, grow_array
from language.jit import jit_fastmath, jit_inline, jit_kernel
from sampler.config import SENTIMENT, USER, VENUE
from sampler.gibbs.corpus import Corpus
from sampler.gibbs.switches import SENTIMENT_COUNT, SWITCH_BITS, SWITCH_COUNT, SWITCH_MASK
from sampler.gibbs.token_batch import TokenBatch
from sampler.simd import LANES, add_at, to_int64

# Multiplying by a row of this table replaces an unpredictable branch on the switch.
_SWITCH_INDICATORS = np.zeros((SWITCH_MASK + 1, 4), np.float32)
_SWITCH_INDICATORS[[VENUE, USER, SENTIMENT], :3] = np.eye(3)
_SWITCH_INDICATORS[[VENUE, USER, SENTIMENT], 3] = 1


class TopicCounts(NamedTuple):
    """Weighted token counts. All tables have one padded width; columns below `topic_count` are
    topics.

    The padding holds sums, so that they load with the row: column `topic_count` of a venue is its
    total, and column `topic_count + switch` of a user is n_uc. VLDA (`has_switch` is false) needs
    neither and has no user rows. Tables whose cells can exceed 2**24 are float64.
    """

    topic_count: int
    has_switch: bool
    word_topic: Float32Array
    """n_zw"""
    venue_topic: Float32Array
    """n_vz"""
    user_topic: Float32Array
    """n_uz"""
    sentiment_topic: Float64Array
    """n_sz"""
    topic_totals: Float64Array
    """n_z"""

    @staticmethod
    def create_empty(topic_count: int, has_switch: bool) -> TopicCounts:
        width = -(-(topic_count + has_switch * SWITCH_COUNT) // LANES) * LANES
        no_rows = np.empty((0, width), np.float32)
        sentiments = aligned_zeros((SENTIMENT_COUNT, width), np.float64)
        totals = aligned_zeros((width,), np.float64)
        return TopicCounts(topic_count, has_switch, no_rows, no_rows, no_rows, sentiments, totals)

    @property
    def tables(self) -> tuple[NDArray[Any], ...]:
        return (
            self.word_topic,
            self.venue_topic,
            self.user_topic,
            self.sentiment_topic,
            self.topic_totals,
        )

    def grow_to_corpus(self, corpus: Corpus) -> TopicCounts:
        """Return these counts with a row for each word, venue and user of `corpus`."""
        return self._replace(
            word_topic=grow_array(self.word_topic, corpus.word_count),
            venue_topic=grow_array(self.venue_topic, corpus.venue_count),
            user_topic=grow_array(self.user_topic, corpus.user_count * self.has_switch),
        )

    def copy(self) -> TopicCounts:
        word, venue, user, sentiment, totals = (append_array(t[:0], t) for t in self.tables)
        return TopicCounts(self.topic_count, self.has_switch, word, venue, user, sentiment, totals)

    def add_difference(self, after: TopicCounts, before: TopicCounts) -> None:
        """Add `after - before`, whose tables may have fewer rows than these."""
        for table, new, old in zip(self.tables, after.tables, before.tables, strict=True):
            table[: len(new)] += new - old

    def update_mean(self, sample: TopicCounts, rate: float) -> None:
        """Set `self` to `(1 - rate) * self + rate * sample`: a running mean for rates 1, 1/2,
        1/3...
        """
        for name in "word_topic", "venue_topic", "user_topic":
            _update_mean(
                getattr(self, name).ravel(), getattr(sample, name).ravel(), np.float32(rate)
            )
        for mean, table in zip(self.tables[3:], sample.tables[3:], strict=True):
            mean[:] = (1 - rate) * mean + rate * table


@jit_fastmath
def _update_mean(mean: Float32Array, sample: Float32Array, rate: np.float32) -> None:
    decay = np.float32(1) - rate
    for cell in range(len(mean)):
        mean[cell] = decay * mean[cell] + rate * sample[cell]


@jit_inline
def update_block_counts(
    counts: TopicCounts, token_batch: TokenBatch, start: int, stop: int, factor: np.float32
) -> None:
    """Add `factor * weight` to the counts of each token in `start:stop`, by its assignment."""
    width, sum_column = len(counts.topic_totals), counts.topic_count
    tokens = range(np.uint64(start), np.uint64(stop))
    if not counts.has_switch:
        for token in tokens:
            topic, weight = (
                token_batch.assignments[token] >> SWITCH_BITS,
                factor * token_batch.weights[token],
            )
            add_at(counts.word_topic, token_batch.words[token] * width + topic, weight)
            add_at(counts.venue_topic, token_batch.venues[token] * width + topic, weight)
            add_at(counts.topic_totals, topic, np.float64(weight))
        return
    # Two loops, since one would run out of registers.
    for token in tokens:
        assignment, weight = token_batch.assignments[token], factor * token_batch.weights[token]
        topic, switch = assignment >> SWITCH_BITS, assignment & SWITCH_MASK
        by_topic, by_sentiment = (
            weight * _SWITCH_INDICATORS[switch, 3],
            weight * _SWITCH_INDICATORS[switch, SENTIMENT],
        )
        add_at(counts.word_topic, token_batch.words[token] * width + topic, by_topic)
        add_at(counts.topic_totals, topic, np.float64(by_topic))
        add_at(
            counts.sentiment_topic,
            token_batch.sentiments[token] * width + topic,
            np.float64(by_sentiment),
        )
    for token in tokens:
        assignment, weight = token_batch.assignments[token], factor * token_batch.weights[token]
        topic, switch = assignment >> SWITCH_BITS, assignment & SWITCH_MASK
        venue, user = token_batch.venues[token] * width, token_batch.users[token] * width
        by_venue = weight * _SWITCH_INDICATORS[switch, VENUE]
        add_at(counts.venue_topic, venue + topic, by_venue)
        add_at(counts.venue_topic, venue + sum_column, by_venue)
        add_at(counts.user_topic, user + topic, weight * _SWITCH_INDICATORS[switch, USER])
        add_at(counts.user_topic, user + sum_column + switch, weight)


@jit_kernel
def update_counts(counts: TopicCounts, token_batch: TokenBatch, factor: float) -> None:
    """Add the tokens of `token_batch` to `counts`, scaled by `factor` (-1 subtracts them)."""
    update_block_counts(
        counts, token_batch, to_int64(0), len(token_batch.words), np.float32(factor)
    )
