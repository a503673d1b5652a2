"""Select the words to score for each query, and compute its mixtures of components.

The *candidates* are the words of the query's term vectors and the top words of its most probable
components. The other words affect only the normalizer, which is estimated by importance sampling,
so the cost of a query does not depend on the size of the vocabulary.
"""

import math

import numpy as np

from language.arrays import Float32Array, Int32Array, Int64Array
from language.hashing import find_slot
from language.jit import jit_inline, jit_kernel
from sampler.cold_start import BACKOFF_THRESHOLD, MAX_BACKOFF_COUNT
from sampler.config import SENTIMENT
from sampler.ranking import layout, mixtures
from sampler.ranking.components import QUANTILE_COUNT, TOP_WORD_COUNT
from sampler.ranking.layout import (
    BASE_SCORE,
    COUNT,
    CandidateBatch,
    MixtureParameters,
    QueryBatch,
    WordArrays,
    get_offset,
    splat_float,
)
from sampler.results import Query
from sampler.shard import term_vectors
from sampler.shard.term_vectors import HASH_BITS, HASH_MASK, HEADER_ENTRIES, SQRT_MASK, SQRT_SCALE
from sampler.simd import LANES, store_vector, to_int64

MAX_VECTOR_WORDS, MAX_TARGET_WORDS = 1792, 64
CANDIDATE_TOPICS, WORDS_PER_TOPIC, NORMALIZER_SAMPLES = 4, 12, 24
_COMPONENT_WORDS = CANDIDATE_TOPICS * WORDS_PER_TOPIC + 3 * TOP_WORD_COUNT
MAX_QUERY_WORDS = MAX_VECTOR_WORDS + _COMPONENT_WORDS + NORMALIZER_SAMPLES + MAX_TARGET_WORDS
_FRIENDS, _CATEGORIES = (
    Query._fields.index("friend_vectors"),
    Query._fields.index("category_vectors"),
)
_INVERSE_GOLDEN_RATIO = 0.6180339887498949


@jit_inline
def _append_word(word: int, size: int, word_ids: Int32Array, values: Float32Array) -> int:
    """Append `word` with zero counts to a list of `size` words. Return the new size."""
    word_ids[size] = word
    if size & LANES - 1 == 0:
        for value_offset in range(COUNT, BASE_SCORE + 2 * LANES, LANES):
            store_vector(values, get_offset(size) + value_offset, splat_float(0))
    return size + 1


@jit_inline
def _add_candidate(
    word: int, size: int, indices: Int32Array, word_ids: Int32Array, values: Float32Array
) -> int:
    """Append `word` unless it is -1 or already a candidate. Return the new size."""
    if word < 0 or indices[word] >= 0:
        return size
    indices[word] = size
    return _append_word(word, size, word_ids, values)


@jit_inline
def _read_float(entries: Int64Array, start: int, index: int) -> np.float32:
    """Return element `index` of `entries[start:]`, viewed as float32."""
    return np.int32(entries[start + (index >> 1)] >> 32 * (index & 1)).view(np.float32)


@jit_inline
def _get_decay_factor(parameters: MixtureParameters, time: int) -> float:
    age = parameters.latest_time - time
    return 2.0 ** (-age * parameters.decay) if parameters.decay and age > 0 else 1.0


@jit_inline
def _get_friend_weight(parameters: MixtureParameters, entries: Int64Array) -> float:
    """Return the factor that scales the friends' total count to below `MAX_BACKOFF_COUNT`."""
    start, total = 0, MAX_BACKOFF_COUNT
    while start + HEADER_ENTRIES <= len(entries):
        count = _read_float(entries, start, term_vectors.TOTAL_COUNT)
        total += float(count) * _get_decay_factor(parameters, entries[start])
        entry_count = int(_read_float(entries, start, term_vectors.ENTRY_COUNT))
        start += entry_count if entry_count > 0 else len(entries)
    return MAX_BACKOFF_COUNT / total


@jit_inline
def _add_vectors(
    words: WordArrays,
    parameters: MixtureParameters,
    entries: Int64Array,
    group: int,
    batch: CandidateBatch,
    query: int,
    size: int,
) -> int:
    """Sum the term vectors of field `group` of a `Query`. Return the new candidate count.

    The friends' counts are added to the user's, an input that the network is trained on. The
    categories' counts are stored in `BASE_SCORE` until `compute_features` overwrites them.
    """
    source, is_backoff = 1 - group % 2, group == _CATEGORIES
    scale = _get_friend_weight(parameters, entries) if group == _FRIENDS else 1.0
    totals = batch.totals[query, source, layout.BACKOFF * is_backoff :]
    word_ids, values, indices = batch.words[query], batch.values[query], words.candidate_indices
    value_offset, start = (BASE_SCORE if is_backoff else COUNT) + source * LANES, 0
    while start + HEADER_ENTRIES <= len(entries):
        words_start = start + HEADER_ENTRIES
        words_end = words_start + int(_read_float(entries, start, term_vectors.WORD_COUNT))
        end = start + int(_read_float(entries, start, term_vectors.ENTRY_COUNT))
        if not words_start <= words_end <= end <= len(entries):
            break
        decay_factor = _get_decay_factor(parameters, entries[start])
        weight = scale * decay_factor
        count_scale, distinct_count = np.float32(weight / SQRT_SCALE**2), 0
        for entry in entries[words_start:words_end]:
            word = words.slots[find_slot(words.slots, words.hashes, np.uint64(entry & HASH_MASK))]
            has_capacity = size < MAX_VECTOR_WORDS
            if word >= 0 and words.is_present[word] and (has_capacity or indices[word] >= 0):
                size = _add_candidate(word, size, indices, word_ids, values)
                sqrt_count = entry >> HASH_BITS & SQRT_MASK
                offset = get_offset(indices[word]) + value_offset
                distinct_count += values[offset] == 0
                values[offset] += count_scale * np.float32(sqrt_count * sqrt_count)
        totals[layout.TOTAL_COUNT] += weight * _read_float(entries, start, term_vectors.TOTAL_COUNT)
        totals[layout.DISTINCT_WORDS] += decay_factor * distinct_count
        for sentiment in range(3):
            count = _read_float(entries, start, term_vectors.SENTIMENT_COUNTS + sentiment)
            totals[layout.SENTIMENT_COUNTS + sentiment] += weight * count
        for index in range(words_end, end):
            component = int(_read_float(entries, index, 0))
            if not parameters.is_extended and 0 <= component < len(words.top_words):
                batch.mixtures[query, source, component] += weight * _read_float(entries, index, 1)
        start = end
    return size


@jit_inline
def _add_top_words(
    words: WordArrays, mixture: Float32Array, size: int, word_ids: Int32Array, values: Float32Array
) -> int:
    """Add the top words of the sentiments, and of the `CANDIDATE_TOPICS` largest topics."""
    topic_count, previous_weight = len(words.top_words) - 3, math.inf
    for step in range(3 + CANDIDATE_TOPICS):
        component, word_count = topic_count + step, TOP_WORD_COUNT
        if step >= 3:
            component, word_count, weight = 0, WORDS_PER_TOPIC, 0.0
            for topic in range(topic_count):
                if weight < mixture[topic] < previous_weight:
                    component, weight = topic, mixture[topic]
            previous_weight = weight
        for word in words.top_words[component, :word_count]:
            size = _add_candidate(word, size, words.candidate_indices, word_ids, values)
    return size


@jit_inline
def _add_normalizer_samples(
    words: WordArrays,
    mixture: Float32Array,
    phase: float,
    size: int,
    word_ids: Int32Array,
    values: Float32Array,
) -> int:
    """Draw components by systematic sampling, and a word of each by a golden-ratio sequence."""
    step = 1.0001 * mixtures.sum_weights(mixture) / NORMALIZER_SAMPLES
    remaining, quantile = phase * step, phase
    for component in range(len(words.top_words)):
        remaining -= mixture[component]
        while remaining < 0:
            remaining += step
            quantile += _INVERSE_GOLDEN_RATIO
            quantile -= int(quantile)
            word = words.quantiles[component, int(quantile * QUANTILE_COUNT)]
            if word >= 0 and words.candidate_indices[word] < 0:
                size = _append_word(word, size, word_ids, values)
    return size


@jit_kernel
def generate_candidates(
    words: WordArrays,
    parameters: MixtureParameters,
    queries: QueryBatch,
    score_all_words: bool,
    sample_seed: int,
    batch: CandidateBatch,
) -> None:
    """Fill the words, counts, totals, sentiments and mixtures of `batch`.

    With `sample_seed` 0, a query's normalizer samples do not depend on its position in the batch.
    """
    start, combined, indices = 0, batch.scratch[2, : len(words.scales)], words.candidate_indices
    for query in range(len(queries.group_byte_counts) // 4):
        word_ids, values, totals = batch.words[query], batch.values[query], batch.totals[query]
        weights, ends = batch.mixtures[query], batch.ends[query]
        for component in range(0, weights.size, LANES):
            store_vector(weights, component, splat_float(0))
        for column in range(totals.shape[1]):
            totals[0, column] = totals[1, column] = 0

        size = to_int64(0)
        for group in range(4):
            end = start + queries.group_byte_counts[4 * query + group] // 8
            entries, start = queries.entries[start:end], end
            is_sparse = totals[1 - group % 2, layout.TOTAL_COUNT] < BACKOFF_THRESHOLD
            if group < _FRIENDS or (is_sparse and parameters.is_extended):
                size = _add_vectors(words, parameters, entries, group, batch, query, size)

        mixtures.mix_sentiments(parameters, totals, batch.sentiments[query], weights[SENTIMENT])
        if parameters.is_extended:
            for source in range(2):
                mixtures.fold_in(
                    words, word_ids[:size], values, totals, source, weights, batch.scratch
                )
        else:
            mixtures.mix_sampled_counts(parameters, len(words.top_words) - 3, weights)
        mixtures.sum_sources(weights, combined)

        size = _add_top_words(words, combined, size, word_ids, values)
        for word in range(len(words.is_present) * score_all_words):
            if words.is_present[word]:
                size = _add_candidate(word, size, indices, word_ids, values)
        ends[layout.CANDIDATES_END] = size
        phase = (0.5 + sample_seed * (query + 1) * math.sqrt(2)) % 1
        size = _add_normalizer_samples(words, combined, phase, size, word_ids, values)
        ends[layout.SAMPLES_END] = size
        offsets = queries.target_offsets
        for word in queries.target_words[offsets[query] : offsets[query + 1]]:
            size = _append_word(word, size, word_ids, values)
            if indices[word] >= 0:
                for offset in range(COUNT, BASE_SCORE + 2 * LANES, LANES):
                    values[get_offset(size - 1) + offset] = values[
                        get_offset(indices[word]) + offset
                    ]
        ends[layout.TARGETS_END] = size
        for word in word_ids[: ends[layout.CANDIDATES_END]]:
            indices[word] = -1
