"""Allocates a topic to each cluster of words that have recently become frequent together.

Gibbs sampling moves one token at a time, so it rarely empties a redundant topic, and a fitted prior
keeps an empty topic empty. Here the two most redundant topics are merged, and the freed id is
initialized with the cluster. Later sweeps keep or undo the result.
"""

from collections.abc import Iterator

import numpy as np

from language.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from language.jit import jit_fastmath
from sampler.config import VENUE, VENUE_UNIGRAM
from sampler.gibbs.chain import Chain
from sampler.gibbs.counts import TopicCounts
from sampler.gibbs.switches import SWITCH_BITS, get_switch, get_topic, replace_topic
from sampler.gibbs.token_batch import MAX_BATCH_TOKENS, build_token_batch, split_into_minibatches

MAX_RECENT_DOCUMENTS = 100_000
BURST_RATIO = 8
"""A word is bursty if its rate in the recent documents is this many times its earlier rate."""
MIN_WORD_COUNT, MIN_CLUSTER_WORDS, MIN_CLUSTER_TOKENS, MIN_CLUSTER_VENUES = 4, 3, 60, 2
MAX_CLUSTERS = 8
MAX_RELATIVE_MERGE_LOSS = 0.25
"""Two topics are redundant if merging loses less than this fraction of what disjoint ones would."""


class _RecentTokens:
    """The tokens of the documents from `first` on, and the bursty words that have no topic yet."""

    def __init__(self, chain: Chain, first: int) -> None:
        corpus, counts = chain.corpus, chain.counts
        tokens = slice(corpus.offsets[first], len(corpus.words))
        documents = np.repeat(np.arange(first, len(corpus)), np.diff(corpus.offsets[first:]))
        words, weights, assignments = (
            corpus.words[tokens],
            corpus.weights[documents],
            corpus.assignments[tokens],
        )
        self.word_counts = np.bincount(words, weights, corpus.word_count)
        earlier_counts = corpus.word_totals - self.word_counts
        rates = self.word_counts * earlier_counts.sum(), earlier_counts * self.word_counts.sum()
        self.is_bursty: BoolArray = (self.word_counts >= MIN_WORD_COUNT) & (
            rates[0] > BURST_RATIO * rates[1]
        )

        topical = weights * (get_switch(assignments) < VENUE_UNIGRAM)
        recent_totals = np.bincount(get_topic(assignments), topical, counts.topic_count)
        earlier_totals = (
            counts.topic_totals[: counts.topic_count] - chain.peer_topic_totals - recent_totals
        )
        self.new_topics: BoolArray = (recent_totals > 2 * earlier_totals) & (
            earlier_totals < earlier_totals.mean() / 2
        )
        rows = counts.word_topic[np.flatnonzero(self.is_bursty), : counts.topic_count]
        self.is_bursty[self.is_bursty] = 2 * rows[:, self.new_topics].sum(axis=1) <= rows.sum(
            axis=1
        )

        keep_mask = self.is_bursty[words] & (weights > 0)
        self.documents, self.words = documents[keep_mask], words[keep_mask]

    def pop_cluster(self) -> tuple[BoolArray, Int64Array]:
        """Return (word mask, document ids) of the top bursty word and its co-occurring words."""
        cluster = np.zeros_like(self.is_bursty)
        cluster[np.argmax(self.word_counts * self.is_bursty)] = True
        for min_fraction in (0.1, 0.3, 0.3):
            in_cluster_document = np.isin(self.documents, self.documents[cluster[self.words]])
            cooccurrences = np.bincount(self.words[in_cluster_document], minlength=len(cluster))
            cluster |= self.is_bursty & (
                cooccurrences >= np.maximum(min_fraction * self.word_counts, 2)
            )
        self.is_bursty &= ~cluster
        return cluster, np.unique(self.documents[cluster[self.words]])


@jit_fastmath
def _add_overlaps(table: Float32Array, active_topics: Int32Array, overlaps: Float64Array) -> None:
    """Add to `overlaps[i, j]` the log likelihood that the rows gain if topics i and j merge."""
    for row in range(len(table)):
        size = 0
        for topic in range(len(active_topics)):
            if table[row, topic] > 0:
                for index in range(size):
                    one, other = table[row, active_topics[index]], table[row, topic]
                    gain = one * np.log1p(other / one) + other * np.log1p(one / other)
                    overlaps[active_topics[index], topic] += gain
                active_topics[size] = topic
                size += 1


def _compute_overlaps(topic_count: int, *tables: Float32Array | Float64Array) -> Float64Array:
    overlaps = np.zeros((topic_count, topic_count))
    for table in tables:
        _add_overlaps(
            np.atleast_2d(np.asarray(table, np.float32)), np.empty(topic_count, np.int32), overlaps
        )
    return overlaps + overlaps.T


def _find_cheapest_merge(
    counts: TopicCounts, protected: BoolArray, max_loss: float
) -> tuple[int, int] | None:
    """Return the (source, target) topics whose merge loses the least likelihood, or None."""
    topic_count, totals = counts.topic_count, counts.topic_totals[: counts.topic_count]
    disjoint_loss = _compute_overlaps(topic_count, totals)
    overlap = _compute_overlaps(
        topic_count,
        counts.word_topic,
        counts.venue_topic,
        counts.user_topic,
        counts.sentiment_topic,
    )
    losses = disjoint_loss - overlap
    allowed = (losses < np.maximum(max_loss, MAX_RELATIVE_MERGE_LOSS * disjoint_loss)) & (
        totals[:, None] <= totals
    )
    allowed &= ~(protected[:, None] | protected | np.eye(topic_count, dtype=np.bool_))
    if not allowed.any():
        return None
    source_topic, target_topic = divmod(
        int(np.argmin(np.where(allowed, losses, np.inf))), topic_count
    )
    return source_topic, target_topic


def _merge_topics(chain: Chain, source_topic: int, target_topic: int) -> Iterator[bool]:
    corpus = chain.corpus
    for start in range(0, len(corpus.words), 16 * MAX_BATCH_TOKENS):
        matches = (
            get_topic(corpus.assignments[start : start + 16 * MAX_BATCH_TOKENS]) == source_topic
        )
        documents = np.unique(
            np.searchsorted(corpus.offsets, start + np.flatnonzero(matches), "right") - 1
        )
        for minibatch in split_into_minibatches(corpus, documents):
            token_batch = build_token_batch(corpus, minibatch)
            is_source = (get_topic(token_batch.assignments) == source_topic) & (
                get_switch(token_batch.assignments) < VENUE_UNIGRAM
            )
            chain.reassign_tokens(
                token_batch,
                np.where(
                    is_source,
                    replace_topic(token_batch.assignments, target_topic),
                    token_batch.assignments,
                ),
            )
            yield True


def allocate_emerging_topics(chain: Chain, known_document_count: int) -> Iterator[bool]:
    """Search the newest quarter of the corpus, or all after `known_document_count`, in steps."""
    corpus = chain.corpus
    recent = _RecentTokens(
        chain,
        max(min(known_document_count, len(corpus) * 3 // 4), len(corpus) - MAX_RECENT_DOCUMENTS),
    )
    for _ in range(MAX_CLUSTERS):
        yield True
        if not recent.is_bursty.any():
            return
        cluster, documents = recent.pop_cluster()
        tokens, venues = recent.word_counts[cluster].sum(), len(np.unique(corpus.venues[documents]))
        if (
            cluster.sum() < MIN_CLUSTER_WORDS
            or tokens < MIN_CLUSTER_TOKENS
            or venues < MIN_CLUSTER_VENUES
        ):
            continue
        merge = _find_cheapest_merge(chain.counts, recent.new_topics, max_loss=tokens / 2)
        if merge is None:
            return
        source_topic, target_topic = merge
        yield from _merge_topics(chain, source_topic, target_topic)
        for minibatch in split_into_minibatches(corpus, documents):
            token_batch = build_token_batch(corpus, minibatch)
            assignment = np.uint16(source_topic << SWITCH_BITS | VENUE)
            chain.reassign_tokens(
                token_batch,
                np.where(cluster[token_batch.words], assignment, token_batch.assignments),
            )
            yield True
        recent.new_topics[source_topic] = True
        chain.priors = chain.priors.merge_topics(source_topic, target_topic)
