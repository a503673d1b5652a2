"""The producer of a shard's word deltas, and the document counts that they are computed from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt64Array,
    grow_array,
)
from language.hashing import HashIndex
from language.jit import jit_kernel
from language.vocabulary import Vocabulary
from sampler.gibbs.sampler import OnlineGibbsSampler
from sampler.shard.word_delta import (
    BURSTINESS_COLUMNS,
    EXTRA_COLUMN_COUNT,
    INVERSE_LENGTH_SUM,
    USER_BITS,
    WordDelta,
)
from sampler.shard.word_table import WordTable

TYPICAL_DOCUMENT_LENGTH = 5
COUNT_RESOLUTION = 256
"""Published counts are multiples of 1/256, which float32 sums exactly up to 65,536."""
WORDS_PER_CHUNK = 2048


class _Documents(NamedTuple):
    users: Int32Array
    sentiments: NDArray[np.int8]
    weights: Float32Array
    offsets: Int64Array
    words: Int32Array
    user_hashes: UInt64Array


class _WordCounts(NamedTuple):
    """Arrays by word. An overflow of `user_bit_counts` can only clear a bit of `user_bits`."""

    counts: Float64Array
    user_bit_counts: NDArray[np.uint16]
    user_bits: UInt64Array
    is_outdated: BoolArray
    last_sequence_numbers: Int64Array

    @staticmethod
    def allocate_buffers(word_count: int) -> "_WordCounts":
        return _WordCounts(
            np.empty((0, BURSTINESS_COLUMNS)),
            np.empty((0, USER_BITS), np.uint16),
            np.empty(0, np.uint64),
            np.empty(0, np.bool_),
            np.empty(0, np.int64),
        ).grow_to(word_count)

    def grow_to(self, word_count: int) -> "_WordCounts":
        return _WordCounts._make(grow_array(array, word_count) for array in self)


@jit_kernel
def _count_documents(
    documents: _Documents, ids: Int64Array, sign: int, sequence_number: int, result: _WordCounts
) -> None:
    """Count each word once per document. `sequence_number` exceeds all that were used before."""
    for index in range(len(ids)):
        document = ids[index]
        if documents.weights[document] == 0:
            continue
        first, end = documents.offsets[document], documents.offsets[document + 1]
        weight, sentiment = sign * documents.weights[document], documents.sentiments[document]
        inverse_length = weight * TYPICAL_DOCUMENT_LENGTH / (end - first)
        bit = documents.user_hashes[documents.users[document]] % np.uint64(USER_BITS)
        for token in range(first, end):
            word = documents.words[token]
            if result.last_sequence_numbers[word] != sequence_number + index:
                result.last_sequence_numbers[word] = sequence_number + index
                result.is_outdated[word] = True
                result.counts[word, sentiment] += weight
                result.counts[word, INVERSE_LENGTH_SUM] += inverse_length
                result.user_bit_counts[word, bit] += sign
                result.user_bits[word] |= np.uint64(1) << bit
                if result.user_bit_counts[word, bit] == 0:
                    result.user_bits[word] ^= np.uint64(1) << bit


class WordChangelog:
    """`published` is the sum of the deltas since the last full snapshot."""

    def __init__(
        self, sampler: OnlineGibbsSampler, vocabulary: Vocabulary, users: HashIndex
    ) -> None:
        self.published = WordTable(sampler.topic_count)
        self._sampler, self._vocabulary, self._users = sampler, vocabulary, users
        self._counts = _WordCounts.allocate_buffers(0)
        self._sequence_number = 1
        self._burstiness: Float32Array = np.empty((0, 4), np.float32)
        self._published_user_bits: UInt64Array = np.empty(0, np.uint64)

    @property
    def present_word_count(self) -> int:
        return int(np.count_nonzero(self._counts.user_bits))

    def update_counts(self, documents: Int64Array, sign: int) -> None:
        """Add (`sign` 1) or subtract (-1) `documents` with their current weights."""
        word_count = len(self._vocabulary)
        self._counts = self._counts.grow_to(word_count)
        self._burstiness = grow_array(self._burstiness, word_count)
        self._published_user_bits = grow_array(self._published_user_bits, word_count)
        self._count_into(self._counts, documents, sign)

    def recount_corpus(self) -> None:
        """Count all documents again, after the half-life has rescaled their weights."""
        self._counts = _WordCounts.allocate_buffers(len(self._vocabulary))
        self._counts.is_outdated[:] = True
        self.update_counts(np.flatnonzero(self._sampler.corpus.alive), 1)

    def get_contribution(self, documents: Int64Array) -> Float64Array:
        """Return [word, BURSTINESS_COLUMNS]: what `documents` add to the first extra columns."""
        result = _WordCounts.allocate_buffers(len(self._vocabulary))
        self._count_into(result, documents, 1)
        return result.counts

    def mark_outdated(self, words: Int32Array) -> None:
        self._counts.is_outdated[words] = True

    def set_burstiness(self, burstiness: Float32Array) -> None:
        current = self._burstiness[: len(burstiness)]
        self._counts.is_outdated[: len(burstiness)] |= (current != burstiness).any(axis=1)
        current[:] = burstiness

    def build_rows(self, words: NDArray[np.integer]) -> Float32Array:
        """Return the current table rows of `words`; zeros for a word without any document."""
        topic_count = self.published.topic_count
        rows = np.zeros((len(words), self.published.width), np.float32)
        rows[:, :topic_count] = self._sampler.get_word_topic_counts(words.astype(np.int32))
        extra = rows[:, topic_count : topic_count + EXTRA_COLUMN_COUNT]
        extra[:, :BURSTINESS_COLUMNS] = self._counts.counts[words]
        extra[:, BURSTINESS_COLUMNS:] = self._burstiness[words]
        rows[self._counts.user_bits[words] == 0] = 0
        return rows

    def pop_delta(self, full_snapshot: bool) -> bytes:
        """Return the changes since the last delta (b"" if none), or else the whole table."""
        counts, changed_forms = self._counts, self._vocabulary.pop_changed_forms()
        if full_snapshot:
            self.published = WordTable(self.published.topic_count)
            self._published_user_bits[:] = 0
        counts.is_outdated[changed_forms] = True
        words = np.flatnonzero(counts.user_bits if full_snapshot else counts.is_outdated)
        words = words[(counts.user_bits[words] | self._published_user_bits[words]) > 0]
        if not len(words):
            return b""
        bits, old_bits = counts.user_bits[words], self._published_user_bits[words]
        needs_form = (bits > 0) & ((old_bits == 0) | np.isin(words, changed_forms))
        delta = WordDelta(
            self.published.topic_count,
            self._vocabulary.hashes[words],
            bits & ~old_bits,
            old_bits & ~bits,
            *self._compute_differences(words),
            np.flatnonzero(needs_form).astype(np.int32),
            self._vocabulary.get_surface_forms(words[needs_form]),
        )
        self.published.apply_delta(delta)
        self._published_user_bits[words] = bits
        counts.is_outdated[:] = False
        return delta.to_bytes()

    def _compute_differences(self, words: Int64Array) -> tuple[Int32Array, Float32Array]:
        positions, differences = [], []
        for first in range(0, len(words), WORDS_PER_CHUNK):
            chunk = words[first : first + WORDS_PER_CHUNK]
            rows = np.rint(self.build_rows(chunk) * COUNT_RESOLUTION) / COUNT_RESOLUTION
            rows -= self.published.get_rows(self._vocabulary.hashes[chunk])
            changed = np.flatnonzero(rows != 0)
            positions.append(changed + first * rows.shape[1])
            differences.append(rows.ravel()[changed])
        if not all(np.isfinite(part).all() for part in differences):
            raise ValueError("a word count is not finite, so the model was not published")
        return np.concatenate(positions, dtype=np.int32), np.concatenate(differences)

    def _count_into(self, result: _WordCounts, ids: Int64Array, sign: int) -> None:
        corpus = self._sampler.corpus
        columns = corpus.users, corpus.sentiments, corpus.weights, corpus.offsets, corpus.words
        documents = _Documents(*columns, self._users.hashes)
        _count_documents(documents, ids, sign, self._sequence_number, result)
        self._sequence_number += len(ids)
