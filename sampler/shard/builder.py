"""Build the term vectors of venues and users from their most recent documents.

An *entity* is a venue or a user. Its *neighbors* are the users who wrote there, or the venues where
the user wrote. A word counts once per neighbor, so repetition gains nothing. Term vectors are
always rebuilt from the documents, so a deleted document leaves no trace.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    grow_array,
)
from language.jit import jit_inline, jit_kernel
from sampler.gibbs.corpus import Corpus
from sampler.shard import term_vectors
from sampler.shard.term_vectors import HASH_BITS, HASH_MASK, HEADER_ENTRIES, SQRT_BITS

MAX_NEIGHBORS, MAX_DOCUMENTS_PER_NEIGHBOR, MAX_WORDS_PER_DOCUMENT = 256, 8, 64
HALF_WEIGHT_RANK = 128
"""A neighbor with this many more recent ones has weight 1/2, so a busy venue shows changes."""
FULL_WEIGHT_WORDS = 32
"""A longer document has the total weight of a document of this length."""
UNCHECKED_NEIGHBORS, SPAM_CHECK_WORDS = 4, 3
"""After the first neighbors, a document is skipped if its first words occur in no other one."""
_HISTOGRAM_BINS = 512


class _Documents(NamedTuple):
    head: Int32Array
    previous_document: Int32Array
    neighbors: Int32Array
    mask: BoolArray
    sentiments: NDArray[np.int8]
    times: Float64Array
    offsets: Int64Array
    words: Int32Array
    word_totals: Float64Array
    decay: float


class _Scratch(NamedTuple):
    neighbor_slots: Int32Array  # By neighbor: its window slot + 1; 0 between calls.
    word_indices: Int32Array  # By word: its index + 1; 0 between calls.
    window: Int32Array  # By slot: the neighbor's documents.
    window_sizes: Int32Array
    words: Int32Array  # By index, like the next three.
    last_slots: Int32Array
    counts: Float32Array
    polarities: Float32Array
    histogram: Int32Array


class PackedVectors(NamedTuple):
    """Term vector `i` is `entries[offsets[i]:offsets[i + 1]]`."""

    entries: Int64Array
    offsets: Int64Array


@jit_inline
def _is_suspected_spam(documents: _Documents, document: int) -> bool:
    """Also true without any word, which is how spam appears once the vocabulary is full."""
    first, end = documents.offsets[document], documents.offsets[document + 1]
    for token in range(first, min(first + SPAM_CHECK_WORDS, end)):
        if documents.word_totals[documents.words[token]] > 1.5:
            return False
    return True


@jit_inline
def _fill_window(documents: _Documents, entity: int, scratch: _Scratch) -> tuple[int, float]:
    """Fill `scratch.window` with the documents of the entity's most recent neighbors.

    Return (neighbor count, latest timestamp); the timestamp is 0 if `documents.decay` is 0.
    """
    size, latest_time, document = 0, -math.inf, documents.head[entity]
    while document >= 0 and size < MAX_NEIGHBORS:
        is_checked = size >= UNCHECKED_NEIGHBORS
        if documents.mask[document] and not (
            is_checked and _is_suspected_spam(documents, document)
        ):
            neighbor = documents.neighbors[document]
            if scratch.neighbor_slots[neighbor] == 0:
                scratch.window_sizes[size] = 0
                size += 1
                scratch.neighbor_slots[neighbor] = size
            slot = scratch.neighbor_slots[neighbor] - 1
            if scratch.window_sizes[slot] < MAX_DOCUMENTS_PER_NEIGHBOR:
                scratch.window[slot, scratch.window_sizes[slot]] = document
                scratch.window_sizes[slot] += 1
                if documents.decay and documents.times[document] > latest_time:
                    latest_time = documents.times[document]
        document = documents.previous_document[document]
    for slot in range(size):
        scratch.neighbor_slots[documents.neighbors[scratch.window[slot, 0]]] = 0
    return size, math.floor(latest_time) if documents.decay and size else 0.0


@jit_inline
def _count_words(
    documents: _Documents, slot_count: int, time: float, scratch: _Scratch, header: Float32Array
) -> int:
    """Count the window into `scratch` and `header`. Return the number of distinct words."""
    size, total_count = 0, 0.0
    for slot in range(slot_count):
        recency = 1 / (1 + (slot / HALF_WEIGHT_RANK) ** 4)
        for rank in range(scratch.window_sizes[slot]):
            document = scratch.window[slot, rank]
            weight = recency / math.sqrt(rank + 1)
            if documents.decay:
                weight *= 2.0 ** ((documents.times[document] - time) * documents.decay)
            sentiment, first = documents.sentiments[document], documents.offsets[document]
            header[term_vectors.SENTIMENT_COUNTS + sentiment] += weight
            length = documents.offsets[document + 1] - first
            if length > FULL_WEIGHT_WORDS:
                length = length if length < MAX_WORDS_PER_DOCUMENT else MAX_WORDS_PER_DOCUMENT
                weight *= FULL_WEIGHT_WORDS / length
            for token in range(first, first + length):
                word = documents.words[token]
                index = scratch.word_indices[word] - 1
                if index < 0:
                    index = size
                    size += 1
                    scratch.word_indices[word], scratch.words[index] = size, word
                    scratch.counts[index] = scratch.polarities[index] = 0
                elif scratch.last_slots[index] == slot:
                    continue
                scratch.last_slots[index] = slot
                scratch.counts[index] += weight
                scratch.polarities[index] += weight * (sentiment - 1)
                total_count += weight
    header[term_vectors.TOTAL_COUNT] = total_count
    return size


@jit_inline
def _get_bin(count: float) -> int:
    """A count is less than `MAX_NEIGHBORS`, so the bin is less than `_HISTOGRAM_BINS`."""
    return int(math.sqrt(count / MAX_NEIGHBORS) * _HISTOGRAM_BINS)


@jit_inline
def _write_words(
    scratch: _Scratch, size: int, limit: int, hashes: Int64Array, entries: Int64Array
) -> int:
    """Write the `limit` most frequent words, recent ones first in a tie. Return how many."""
    cutoff_bin, capacity = -1, limit
    if size > limit:
        for bin_index in range(_HISTOGRAM_BINS):
            scratch.histogram[bin_index] = 0
        for index in range(size):
            scratch.histogram[_get_bin(scratch.counts[index])] += 1
        cutoff_bin = _HISTOGRAM_BINS - 1
        while scratch.histogram[cutoff_bin] < capacity:
            capacity -= scratch.histogram[cutoff_bin]
            cutoff_bin -= 1
    entry_count = 0
    for index in range(size):
        word, count = scratch.words[index], scratch.counts[index]
        scratch.word_indices[word] = 0
        bin_index, root = _get_bin(count), int(math.sqrt(count) * term_vectors.SQRT_SCALE + 0.5)
        if root and (bin_index > cutoff_bin or (bin_index == cutoff_bin and capacity)):
            capacity -= bin_index == cutoff_bin
            polarity = (
                int(scratch.polarities[index] / count * term_vectors.POLARITY_SCALE + 8.5) - 8
            )
            fields = polarity << SQRT_BITS | root
            entries[entry_count] = fields << HASH_BITS | hashes[word] & HASH_MASK
            entry_count += 1
    return entry_count


@jit_kernel
def _build_vectors(
    documents: _Documents,
    entities: Int32Array,
    document_counts: Int32Array,
    sampled_counts: Float32Array,
    hashes: Int64Array,
    limit: int,
    scratch: _Scratch,
    result: PackedVectors,
    floats: Float32Array,
) -> None:
    """`floats` is a float32 view of `result.entries`."""
    entries, start = result.entries, 0
    for index in range(len(entities)):
        if document_counts[index]:
            header, end = floats[2 * start :], start + HEADER_ENTRIES
            for entry in range(start, end):
                entries[entry] = 0
            slot_count, time = _fill_window(documents, entities[index], scratch)
            size = _count_words(documents, slot_count, time, scratch, header)
            word_count = _write_words(scratch, size, limit, hashes, entries[end:])
            end += word_count
            for column in range(sampled_counts.shape[1]):
                if sampled_counts[index, column] > 0:
                    floats[2 * end], floats[2 * end + 1] = column, sampled_counts[index, column]
                    end += 1
            entries[start] = time
            header[term_vectors.ENTRY_COUNT] = end - start
            header[term_vectors.WORD_COUNT] = word_count
            header[term_vectors.DOCUMENT_COUNT] = document_counts[index]
            start = end
        result.offsets[index + 1] = start


class TermVectorBuilder:
    """Builds the term vectors of the venues of `corpus` if `for_venues`, else of its users."""

    def __init__(self, corpus: Corpus, for_venues: bool) -> None:
        self._corpus, self._for_venues = corpus, for_venues
        self._limit = term_vectors.MAX_VENUE_WORDS if for_venues else term_vectors.MAX_USER_WORDS
        max_words = MAX_NEIGHBORS * MAX_DOCUMENTS_PER_NEIGHBOR * MAX_WORDS_PER_DOCUMENT
        self._scratch = _Scratch(
            neighbor_slots=np.empty(0, np.int32),
            word_indices=np.empty(0, np.int32),
            window=np.empty((MAX_NEIGHBORS, MAX_DOCUMENTS_PER_NEIGHBOR), np.int32),
            window_sizes=np.empty(MAX_NEIGHBORS, np.int32),
            words=np.empty(max_words, np.int32),
            last_slots=np.empty(max_words, np.int32),
            counts=np.empty(max_words, np.float32),
            polarities=np.empty(max_words, np.float32),
            histogram=np.empty(_HISTOGRAM_BINS, np.int32),
        )

    def build_vectors(
        self,
        entities: Int32Array,
        document_counts: Int32Array,
        hashes: Int64Array,
        document_mask: BoolArray,
        sampled_counts: Float32Array | None = None,
    ) -> PackedVectors:
        """Count the documents in `document_mask`, and identify word `w` by `hashes[w]`.

        An entity whose `document_counts` entry is 0 gets an empty term vector. `sampled_counts`
        [entity, column] are appended if given.
        """
        corpus, limit = self._corpus, self._limit
        postings = corpus.by_venue if self._for_venues else corpus.by_user
        documents = _Documents(
            postings.head,
            postings.previous_document,
            corpus.users if self._for_venues else corpus.venues,
            document_mask,
            corpus.sentiments,
            corpus.times,
            corpus.offsets,
            corpus.words,
            corpus.word_totals,
            1 / corpus.half_life if corpus.half_life else 0.0,
        )
        neighbor_count = max(corpus.user_count, corpus.venue_count)
        self._scratch = scratch = self._scratch._replace(
            neighbor_slots=grow_array(self._scratch.neighbor_slots, neighbor_count),
            word_indices=grow_array(self._scratch.word_indices, corpus.word_count),
        )
        counts = (
            np.empty((len(entities), 0), np.float32) if sampled_counts is None else sampled_counts
        )
        entries = np.empty(len(entities) * (HEADER_ENTRIES + limit + counts.shape[1]), np.int64)
        result, floats = (
            PackedVectors(entries, np.zeros(len(entities) + 1, np.int64)),
            entries.view(np.float32),
        )
        _build_vectors(
            documents, entities, document_counts, counts, hashes, limit, scratch, result, floats
        )
        return result
