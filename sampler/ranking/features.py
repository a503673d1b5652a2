"""Each word's base score from venue, user and sentiment, and the inputs of the network."""

import math

import numpy as np

from language.arrays import Float32Array, Int32Array
from language.jit import jit_inline, jit_kernel
from sampler.config import SENTIMENT, USER, VENUE
from sampler.ranking import layout
from sampler.ranking.layout import (
    BASE_SCORE,
    COUNT,
    LIFT,
    CandidateBatch,
    Vector,
    WordArrays,
    get_offset,
    splat_float,
)
from sampler.ranking.mixtures import get_backoff_weight, get_shrinkage_weight, sum_weights
from sampler.shard import word_delta
from sampler.simd import (
    LANES,
    load_vector,
    reinterpret_bits,
    store_vector,
    sum_lanes,
    transpose_lanes,
)

UNIGRAM_WEIGHTS, DISCOUNT = (1 / 60, 1 / 150), 0.8
"""A count c in the (venue's, user's) term vector adds weight * c^2 / (c + DISCOUNT)."""
_FREQUENCY_CENTER, _FREQUENCY_GAIN = -10.0, 0.4


@jit_inline
def scale_log2(vector: Vector, center: float, gain: float) -> Vector:
    """Return `gain * (log2(vector) - center)`. The float's bits give its log2 to within 0.09."""
    bias = splat_float(gain * (127 + center))
    return reinterpret_bits(vector) * splat_float(gain / (1 << 23)) - bias


@jit_inline
def decode_log_frequency(feature: Vector) -> Vector:
    """Return the log2 frequency that the `FREQUENCY` feature encodes."""
    return feature * splat_float(1 / _FREQUENCY_GAIN) + splat_float(_FREQUENCY_CENTER)


@jit_inline
def _gather_block(
    words: WordArrays,
    word_ids: Int32Array,
    weights: Float32Array,
    products: Float32Array,
    extra_columns: Float32Array,
) -> None:
    """Write each source's `weights @ counts`, and the extra columns, of LANES `word_ids`."""
    topic_count, stride = len(words.top_words) - 3, weights.shape[1]
    for lane in range(LANES):
        row = words.counts[word_ids[lane if lane < len(word_ids) else 0]]
        venue, user, sentiment = splat_float(0), splat_float(0), splat_float(0)
        for component in range(0, topic_count + 3, LANES):
            counts = load_vector(row, component)
            venue += counts * load_vector(weights, component)
            user += counts * load_vector(weights, stride + component)
            sentiment += counts * load_vector(weights, 2 * stride + component)
        products[lane], products[LANES + lane] = sum_lanes(venue), sum_lanes(user)
        products[2 * LANES + lane] = sum_lanes(sentiment)
        store_vector(extra_columns, lane * LANES, load_vector(row, topic_count))
    transpose_lanes(extra_columns, 0)


@jit_inline
def _compute_context(totals: Float32Array, context: Float32Array) -> None:
    """Write each term vector's size and mean count, and the user's mean tip length."""
    document_count = 1.0
    for source in range(2):
        total = totals[source, layout.TOTAL_COUNT] + 5
        context[source] = math.log(total) - 3.5
        context[2 + source] = 3 * math.log(total / (totals[source, layout.DISTINCT_WORDS] + 5))
    for sentiment in range(3):
        document_count += totals[USER, layout.SENTIMENT_COUNTS + sentiment]
    context[4] = math.log((totals[USER, layout.TOTAL_COUNT] + 5) / (5 * document_count))


@jit_inline
def _set_importance_weights(
    batch: CandidateBatch, query: int, proposal: Float32Array, mass: float
) -> None:
    """Divide the mixtures' `mass` outside the candidates among the normalizer samples."""
    values, ends = batch.values[query], batch.ends[query]
    start, end = ends[layout.CANDIDATES_END], ends[layout.SAMPLES_END]
    for index in range(start):
        mass -= proposal[index]
    mass = mass if mass > 0 else 0.0
    batch.unsampled_mass[query] = mass * (end == start)
    for index in range(start, ends[layout.TARGETS_END] + LANES - 1 & -LANES):
        weight = mass / (end - start) / proposal[index] if index < end else 0.0
        values[get_offset(index) + layout.IMPORTANCE_WEIGHT] = weight


@jit_kernel
def compute_features(
    words: WordArrays, is_extended: bool, batch: CandidateBatch, query_count: int
) -> None:
    """Fill the features, base scores, importance weights and context of a generated `batch`."""
    weights, proposal = batch.scratch[:3], batch.scratch[3]
    extra, smoothing_terms = np.empty(LANES * LANES, np.float32), np.empty(3)
    scales, one, three = words.scales[len(words.top_words) - 3 :], splat_float(1), splat_float(3)
    inverse_total = splat_float(1 / (1 / scales[0] + 1 / scales[1] + 1 / scales[2]))
    for query in range(query_count):
        mixtures, totals, mass = batch.mixtures[query], batch.totals[query], 0.0
        for source in range(3):
            for first in range(0, len(words.scales), LANES):
                scaled = load_vector(mixtures[source], first) * load_vector(words.scales, first)
                store_vector(weights[source], first, scaled)
            weight_sum = sum_weights(weights[source, : len(words.scales)])
            smoothing_terms[source] = weight_sum * words.smoothing
            mass += sum_weights(mixtures[source])
        backoff_weights = (
            get_backoff_weight(totals, VENUE) * get_shrinkage_weight(totals, VENUE),
            get_backoff_weight(totals, USER) * get_shrinkage_weight(totals, USER),
        )
        word_ids = batch.words[query, : batch.ends[query, layout.TARGETS_END]]
        for first in range(0, len(word_ids), LANES):
            block = batch.values[query, get_offset(first) :]
            _gather_block(words, word_ids[first:], weights, block[LIFT:], extra)
            document_counts = load_vector(extra, 0) + load_vector(extra, LANES)
            document_counts += load_vector(extra, 2 * LANES)
            frequency = (document_counts + splat_float(3 * words.smoothing)) * inverse_total
            inverse_length = load_vector(extra, word_delta.INVERSE_LENGTH_SUM * LANES) + three
            inverse_length = inverse_length / (document_counts + three)
            sentiment = load_vector(block, LIFT + SENTIMENT * LANES)
            sentiment = mixed = sentiment + splat_float(smoothing_terms[SENTIMENT])
            log_frequency = scale_log2(frequency, _FREQUENCY_CENTER, _FREQUENCY_GAIN)
            sentiment_lift = scale_log2(sentiment / frequency, -1.3, 2.0)
            store_vector(block, BASE_SCORE + SENTIMENT * LANES, sentiment)
            store_vector(block, layout.IMPORTANCE_WEIGHT, one)
            store_vector(block, layout.FREQUENCY, log_frequency)
            store_vector(block, layout.INVERSE_LENGTH, scale_log2(inverse_length, 0.0, 2.0))
            store_vector(block, LIFT + SENTIMENT * LANES, sentiment_lift)
            for source in range(2):
                values = block[source * LANES :]
                score = load_vector(values, LIFT) + splat_float(smoothing_terms[source])
                mixed += score
                score += splat_float(backoff_weights[source]) * load_vector(values, BASE_SCORE)
                count = load_vector(values, COUNT)
                unigram = splat_float(UNIGRAM_WEIGHTS[source] * is_extended) * count * count
                store_vector(values, BASE_SCORE, score + unigram / (count + splat_float(DISCOUNT)))
                store_vector(values, layout.LOG_COUNT, scale_log2(count + one, 0.0, 1.0))
                store_vector(values, LIFT, scale_log2((score + sentiment) / frequency, -0.3, 1.0))
                repeats = extra[(word_delta.BURSTINESS_COLUMNS + 2 * source) * LANES :]
                burstiness = (load_vector(repeats, 0) + one) / (load_vector(repeats, LANES) + one)
                store_vector(values, layout.BURSTINESS, scale_log2(burstiness, 0.3, 0.7))
            store_vector(proposal, first, mixed)
        _set_importance_weights(batch, query, proposal, mass)
        _compute_context(totals, batch.context[query])
