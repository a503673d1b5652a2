"""The state of the Markov chain: the corpus, its counts, their average, and the priors."""

from typing import NamedTuple

import numpy as np

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    grow_array,
)
from sampler.config import VENUE, get_variant
from sampler.gibbs.corpus import Corpus, DocumentBatch
from sampler.gibbs.counts import TopicCounts, update_counts
from sampler.gibbs.entity_unigrams import compute_unigram_probabilities
from sampler.gibbs.priors import Priors
from sampler.gibbs.sweep import SweepWorkspace, run_sweep
from sampler.gibbs.switches import AssignmentArray
from sampler.gibbs.token_batch import (
    BLOCK_SIZE,
    TokenBatch,
    build_token_batch,
    split_into_minibatches,
)
from sampler.simd import create_rng_state

MAX_SMALL_CORPUS_TOKENS = 2_000_000
"""Up to this size, the sampler keeps averaged counts and caches its token batches."""
SMALL_WINDOW, LARGE_WINDOW = 512, 16
PEER_STEP = 2.0**-4
"""Peer counts are rounded to multiples of this, which float32 adds and subtracts exactly."""


class ChangedIds(NamedTuple):
    words: Int32Array
    venues: Int32Array
    users: Int32Array


class Chain:
    """`counts` is the sum over the corpus's documents, plus the peers' word counts and totals.

    `average` is the same sum averaged over samples. Only the default model on a small corpus has
    it.
    """

    def __init__(self, model: str, topic_count: int, half_life: float | None, seed: int) -> None:
        self.corpus = Corpus(half_life)
        self.is_default_model = get_variant(model).is_extended
        self.counts = TopicCounts.create_empty(
            topic_count, has_switch=get_variant(model).switches != (VENUE,)
        )
        self.average = (
            TopicCounts.create_empty(topic_count, has_switch=True)
            if self.is_default_model
            else None
        )
        self.priors = Priors.create_initial(model, topic_count)
        self.block_size = BLOCK_SIZE
        self.corpus_version = 0
        """Incremented whenever cached token batches become invalid."""
        self.peer_word_topic: Float32Array = np.empty((0, topic_count), np.float32)
        self.peer_topic_totals: Float64Array = np.zeros(topic_count)
        self.vocabulary_size = 1
        """W: the number of words with a positive weight in this worker or its peers."""
        self._joint_vocabulary_size = 0
        self._rng_state = create_rng_state(seed)
        self._changed_masks: list[BoolArray] = [np.empty(0, np.bool_) for _ in ChangedIds._fields]

    @property
    def is_small(self) -> bool:
        return len(self.corpus.words) <= MAX_SMALL_CORPUS_TOKENS

    @property
    def estimate(self) -> TopicCounts:
        return self.average or self.counts

    @property
    def _count_sets(self) -> list[TopicCounts]:
        return [self.counts] if self.average is None else [self.counts, self.average]

    def append_documents(self, batch: DocumentBatch) -> None:
        """Append `batch` to the corpus and grow the tables. The documents are not counted yet."""
        corpus, first, epoch = self.corpus, len(self.corpus), self.corpus.epoch
        corpus.append(batch)
        self._update_vocabulary_size()
        sizes = corpus.word_count, corpus.venue_count, corpus.user_count
        self._changed_masks = [
            grow_array(*pair) for pair in zip(self._changed_masks, sizes, strict=True)
        ]
        for mask, ids in zip(
            self._changed_masks, (batch.words, batch.venues, batch.users), strict=True
        ):
            mask[ids] = True
        if self.average is not None and not self.is_small:
            self.average = None
            self.mark_all_changed()
        self.counts = self.counts.grow_to_corpus(corpus)
        self.average = self.average and self.average.grow_to_corpus(corpus)
        if first and corpus.epoch != epoch:
            self._rebuild_counts(np.flatnonzero(corpus.weights[:first]))

    def count_documents(self, documents: Int64Array) -> None:
        """Add `documents` to the counts with the assignments that the corpus holds."""
        for minibatch in split_into_minibatches(self.corpus, documents):
            token_batch = build_token_batch(self.corpus, minibatch)
            for counts in self._count_sets:
                update_counts(counts, token_batch, 1.0)

    def initialize_assignments(self, documents: Int64Array) -> None:
        """Sample the tokens of new `documents` once, conditioned on all earlier tokens."""
        for minibatch in split_into_minibatches(self.corpus, documents):
            token_batch = build_token_batch(self.corpus, minibatch, block_size=self.block_size)
            run_sweep(self.counts, token_batch, self.create_workspace(), False)
            self.corpus.assignments[token_batch.positions] = token_batch.assignments
            if self.average is not None:
                update_counts(self.average, token_batch, 1.0)

    def remove_documents(self, documents: Int64Array) -> None:
        """Remove `documents` (distinct ids) from the corpus and the counts."""
        for minibatch in split_into_minibatches(self.corpus, documents):
            token_batch = build_token_batch(self.corpus, minibatch)
            update_counts(self.counts, token_batch, -1.0)
            if self.average is not None:
                _reset_average_rows(self.average, self.counts, token_batch)
            self._changed_masks[0][token_batch.words] = True
        self._mark_entities_changed(documents)
        self.corpus.remove_documents(documents)
        self._update_vocabulary_size()
        self.corpus_version += 1

    def build_batch(self, documents: Int64Array) -> TokenBatch:
        """Lay out counted `documents` for resampling, with their unigram probabilities."""
        documents = documents[self.corpus.weights[documents] > 0]
        documents = documents[np.argsort(self.corpus.venues[documents], kind="stable")]
        if not self.is_default_model:
            return build_token_batch(self.corpus, documents, block_size=self.block_size)
        window = SMALL_WINDOW if self.is_small else LARGE_WINDOW
        unigram_probabilities = compute_unigram_probabilities(
            self.corpus, documents, window, self.corpus.weights
        )
        return build_token_batch(self.corpus, documents, unigram_probabilities, self.block_size)

    def resample_batch(self, token_batch: TokenBatch, sweeps: int) -> None:
        workspace = self.create_workspace()
        for _ in range(sweeps):
            run_sweep(self.counts, token_batch, workspace, True)
        self.corpus.assignments[token_batch.positions] = token_batch.assignments

    def reassign_tokens(self, token_batch: TokenBatch, assignments: AssignmentArray) -> None:
        update_counts(self.counts, token_batch, -1.0)
        self.corpus.assignments[token_batch.positions] = token_batch.assignments[:] = assignments
        update_counts(self.counts, token_batch, 1.0)
        self.mark_changed(token_batch)

    def create_workspace(self) -> SweepWorkspace:
        return SweepWorkspace.from_priors(
            self.counts, self.priors, self.vocabulary_size, self._rng_state
        )

    def set_peer_counts(
        self, words: Int32Array, rows: Float32Array, totals: Float64Array, vocabulary_size: int
    ) -> None:
        """Replace the peers' contribution to the topic totals and to the rows of `words`.

        `words` are distinct ids, `rows` is [word, topic] and `totals` is [topic].
        """
        topic_count, size = self.counts.topic_count, int(words.max(initial=-1)) + 1
        self.peer_word_topic = grow_array(self.peer_word_topic, size)
        self.counts = self.counts._replace(word_topic=grow_array(self.counts.word_topic, size))
        if self.average is not None:
            self.average = self.average._replace(
                word_topic=grow_array(self.average.word_topic, size)
            )
        rows, totals = np.rint(rows / PEER_STEP) * PEER_STEP, np.ceil(totals)
        for counts in self._count_sets:
            counts.word_topic[words, :topic_count] += rows - self.peer_word_topic[words]
            counts.topic_totals[:topic_count] += totals - self.peer_topic_totals
        self.peer_word_topic[words], self.peer_topic_totals = rows, totals
        self._joint_vocabulary_size = vocabulary_size
        self._update_vocabulary_size()

    def mark_changed(self, token_batch: TokenBatch) -> None:
        for mask, ids in zip(
            self._changed_masks,
            (token_batch.words, token_batch.venues, token_batch.users),
            strict=True,
        ):
            mask[ids] = True

    def mark_words_changed(self) -> None:
        self._changed_masks[0][:] = True

    def mark_all_changed(self) -> None:
        for mask in self._changed_masks:
            mask[:] = True

    def pop_changed_ids(self) -> ChangedIds:
        ids = [np.flatnonzero(mask).astype(np.int32) for mask in self._changed_masks]
        for mask, changed_ids in zip(self._changed_masks, ids, strict=True):
            mask[changed_ids] = False
        return ChangedIds(*ids)

    def _update_vocabulary_size(self) -> None:
        local_size = np.count_nonzero(self.corpus.word_totals > 0)
        self.vocabulary_size = max(int(local_size), self._joint_vocabulary_size, 1)
        if self.is_default_model:
            self.priors = self.priors.scale_word_prior(self.vocabulary_size)

    def _mark_entities_changed(self, documents: Int64Array) -> None:
        self._changed_masks[1][self.corpus.venues[documents]] = True
        self._changed_masks[2][self.corpus.users[documents]] = True

    def _rebuild_counts(self, documents: Int64Array) -> None:
        """Recompute all counts after a new half-life epoch has rescaled every weight."""
        for counts in self._count_sets:
            for table in counts.tables:
                table[:] = 0
            counts.word_topic[: len(self.peer_word_topic), : counts.topic_count] = (
                self.peer_word_topic
            )
            counts.topic_totals[: counts.topic_count] = self.peer_topic_totals
        self.count_documents(documents)
        self.mark_all_changed()
        self.corpus_version += 1


def _reset_average_rows(average: TopicCounts, sample: TopicCounts, token_batch: TokenBatch) -> None:
    """Copy the affected rows from `sample`: a removed document's part of the mean is unknown."""
    words = np.unique(token_batch.words)
    average.topic_totals[:] += (sample.word_topic[words] - average.word_topic[words]).sum(
        axis=0, dtype=np.float64
    )
    average.word_topic[words] = sample.word_topic[words]
    average.venue_topic[token_batch.venues] = sample.venue_topic[token_batch.venues]
    average.user_topic[token_batch.users] = sample.user_topic[token_batch.users]
    average.sentiment_topic[:] = sample.sentiment_topic
