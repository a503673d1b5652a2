"""Burstiness: whether a word repeats within a venue ("lobster"), a user ("yum"), or neither."""

import numpy as np

from language.arrays import BoolArray, Float32Array, Int32Array
from sampler.shard import term_vectors
from sampler.shard.entities import EntityTable, split_into_chunks
from sampler.state import ModelState

SAMPLE_DOCUMENTS, MAX_ENTITIES = 100_000, 16_384
LENGTH_PSEUDOCOUNT = 50.0
"""A term vector with total count n weighs 50 / (n + 50), so that no single entity dominates."""


def compute_burstiness(state: ModelState, document_mask: BoolArray) -> Float32Array:
    """Return [word, 4]: observed and expected repeats within venues, then within users."""
    corpus, word_count = state.corpus, len(state.vocabulary)
    sample = slice(-1, None, -(len(corpus) // SAMPLE_DOCUMENTS + 1))
    columns = [
        _count_repeats(entities, np.unique(ids[sample]), document_mask, word_count)
        for entities, ids in ((state.venues, corpus.venues), (state.users, corpus.users))
    ]
    return np.concatenate(columns).T


def _count_repeats(
    entities: EntityTable, ids: Int32Array, document_mask: BoolArray, word_count: int
) -> Float32Array:
    repeats, word_totals, pair_count = np.zeros(word_count), np.zeros(word_count), 0.0
    for chunk in split_into_chunks(ids[:: len(ids) // MAX_ENTITIES + 1]):
        entries, offsets = entities.build_word_id_vectors(chunk, document_mask)
        vectors = np.repeat(np.arange(len(chunk)), np.diff(offsets))
        is_word = np.arange(len(vectors)) - offsets[vectors] >= term_vectors.HEADER_ENTRIES
        words, counts, _ = term_vectors.decode_words(entries[np.flatnonzero(is_word)])
        vectors = vectors[is_word]
        vector_totals = np.bincount(vectors, counts)
        weights = LENGTH_PSEUDOCOUNT / (vector_totals + LENGTH_PSEUDOCOUNT)
        pairs = counts * np.maximum(counts - 1, 0)
        repeats += np.bincount(words, pairs * weights[vectors], word_count)
        word_totals += np.bincount(words, counts, word_count)
        pair_count += float(weights @ vector_totals**2)
    word_pairs = word_totals * np.maximum(word_totals - 1, 0)
    expected_repeats = word_pairs * pair_count / max(word_totals.sum(), 1) ** 2
    return np.stack([repeats, expected_repeats], dtype=np.float32)
