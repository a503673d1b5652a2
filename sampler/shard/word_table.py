"""The word table, which a reader builds by summing the word deltas of every shard."""

import numpy as np
from numpy.typing import NDArray

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt8Array,
    UInt64Array,
    grow_array,
)
from language.hashing import HashIndex
from language.jit import jit_kernel
from language.word_filter import WordFilter
from sampler.shard.term_vectors import HASH_MASK
from sampler.shard.word_delta import EXTRA_COLUMN_COUNT, SENTIMENT_COLUMNS, USER_BITS, WordDelta


@jit_kernel
def _add_differences(
    counts: Float32Array,
    totals: Float64Array,
    ids: Int32Array,
    positions: Int32Array,
    differences: Float32Array,
) -> None:
    width, row = counts.shape[1], 0
    for index in range(len(positions)):
        while positions[index] >= (row + 1) * width:
            row += 1
        column = positions[index] - row * width
        before = counts[ids[row], column]
        after = before + differences[index]
        # Rounding can make a large count negative when it is subtracted again.
        counts[ids[row], column] = after if after > 0 else 0
        totals[column] += np.float64(counts[ids[row], column]) - before


class WordTable:
    """`counts` is [word, width]: topic counts and extra columns, padded to whole cache lines."""

    def __init__(self, topic_count: int) -> None:
        self.topic_count = topic_count
        self.width = -(-(topic_count + EXTRA_COLUMN_COUNT) // 16) * 16
        self.index = HashIndex()
        self.hashes: UInt64Array = np.empty(0, np.uint64)
        self.surface_forms: list[str] = []
        self.counts: Float32Array = np.empty((0, self.width), np.float32)
        self.totals: Float64Array = np.zeros(self.width)
        self.is_present: BoolArray = np.empty(0, np.bool_)
        #: A lower bound on the number of distinct users who wrote each word.
        self.user_counts: UInt8Array = np.empty(0, np.uint8)
        #: The number of applied deltas, and its value when each word last changed.
        self.revision = 0
        self.word_revisions: Int64Array = np.empty(0, np.int64)
        #: The sum of the absolute values of all applied differences.
        self.total_change = 0.0
        self._shards_by_user_bit: UInt8Array = np.empty((0, USER_BITS), np.uint8)
        self._word_filter: WordFilter | None = None
        self._filter_flags: UInt8Array = np.empty(0, np.uint8)
        self._is_classified: BoolArray = np.empty(0, np.bool_)

    @staticmethod
    def from_rows(topic_count: int, hashes: UInt64Array, rows: Float32Array) -> "WordTable":
        """Return a table in which every word is visible, and none has a surface form."""
        table = WordTable(topic_count)
        ids = table._add_words(hashes)
        table.counts[ids] = rows
        table.totals = table.counts.sum(axis=0, dtype=np.float64)
        table.is_present[ids] = table.get_frequencies(ids) > 0
        table.user_counts[:] = USER_BITS
        return table

    def __len__(self) -> int:
        return len(self.index)

    @property
    def total_frequency(self) -> float:
        return float(self.totals[self.topic_count + SENTIMENT_COLUMNS :][:3].sum())

    def check_topic_count(self, topic_count: int) -> None:
        if topic_count != self.topic_count:
            raise ValueError(f"{topic_count=} does not match the word table's {self.topic_count}")

    def find_ids(self, hashes: NDArray[np.integer]) -> Int32Array:
        """Return the id of each word, or -1. `hashes` may be truncated to `HASH_MASK`."""
        return self.index.find_ids(hashes.astype(np.uint64) & np.uint64(HASH_MASK))

    def get_rows(self, hashes: UInt64Array) -> Float32Array:
        """Return a copy of the rows of `hashes`, with zeros for unknown words."""
        ids = self.find_ids(hashes)
        if not len(self):
            return np.zeros((len(hashes), self.width), np.float32)
        rows: Float32Array = self.counts.take(ids, axis=0)
        rows[ids < 0] = 0
        return rows

    def get_frequencies(self, ids: NDArray[np.integer]) -> Float32Array:
        """Return the weighted number of documents that contain each word."""
        first = self.topic_count + SENTIMENT_COLUMNS
        counts: Float32Array = self.counts[ids, first] + self.counts[ids, first + 1]
        counts += self.counts[ids, first + 2]
        return counts

    def get_filter_flags(self, word_filter: WordFilter, mask: BoolArray) -> UInt8Array:
        """Return each word's `word_filter` flags, which are valid where `mask` is true."""
        if word_filter is not self._word_filter:
            self._word_filter, self._is_classified[:] = word_filter, False
        ids = np.flatnonzero(mask & ~self._is_classified)
        forms = [self.surface_forms[word] for word in ids.tolist()]
        self._filter_flags[ids], self._is_classified[ids] = word_filter.classify_words(forms), True
        return self._filter_flags

    def apply_bytes(self, content: bytes) -> None:
        """Apply a serialized `WordDelta`, or nothing if `content` is empty."""
        if content:
            self.apply_delta(WordDelta.from_bytes(content))

    def apply_delta(self, delta: WordDelta) -> None:
        self.check_topic_count(delta.topic_count)
        ids = self._add_words(delta.hashes)
        positions = np.require(delta.positions, None, ["A", "W"])
        differences = np.require(delta.differences, None, ["A", "W"])
        _add_differences(self.counts, self.totals, ids, positions, differences)
        self.is_present[ids] = self.get_frequencies(ids) > 0
        changed = np.flatnonzero(delta.added_user_bits | delta.removed_user_bits)
        shard_counts = self._shards_by_user_bit[ids[changed]]
        shard_counts += _unpack_bits(delta.added_user_bits[changed])
        shard_counts -= _unpack_bits(delta.removed_user_bits[changed])
        self._shards_by_user_bit[ids[changed]] = shard_counts
        self.user_counts[ids[changed]] = np.count_nonzero(shard_counts, axis=1)
        for word, form in zip(ids[delta.form_indices].tolist(), delta.surface_forms, strict=True):
            self.surface_forms[word] = form
        self._is_classified[ids[delta.form_indices]] = False
        self.total_change += float(np.abs(differences).sum())
        self.revision += 1
        self.word_revisions[ids] = self.revision

    def _add_words(self, hashes: UInt64Array) -> Int32Array:
        ids = self.index.add(hashes & np.uint64(HASH_MASK))
        size = len(self)
        self.surface_forms += [""] * (size - len(self.surface_forms))
        self.hashes = grow_array(self.hashes, size)
        self.counts = grow_array(self.counts, size)
        self.is_present = grow_array(self.is_present, size)
        self.user_counts = grow_array(self.user_counts, size)
        self.word_revisions = grow_array(self.word_revisions, size)
        self._shards_by_user_bit = grow_array(self._shards_by_user_bit, size)
        self._filter_flags = grow_array(self._filter_flags, size)
        self._is_classified = grow_array(self._is_classified, size)
        self.hashes[ids] = hashes
        return ids


def _unpack_bits(masks: UInt64Array) -> UInt8Array:
    return np.unpackbits(masks.view(np.uint8)).reshape(-1, USER_BITS)
