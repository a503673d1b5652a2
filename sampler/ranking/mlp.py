"""The network that corrects each word's base score in log space: one hidden ReLU layer.

Each row of `network` is a hidden unit: its feature weights, context weights and output weight.
"""

import numpy as np

from language.arrays import Float32Array
from language.jit import jit_inline, jit_kernel
from sampler.config import VENUE
from sampler.ranking import layout
from sampler.ranking.layout import (
    BASE_SCORE,
    BLOCK_SIZE,
    CONTEXT_SIZE,
    FEATURE_COUNT,
    IMPORTANCE_WEIGHT,
    SCORE,
    CandidateBatch,
    Vector,
    get_offset,
    splat_float,
)
from sampler.simd import (
    LANES,
    lane_maximum,
    load_vector,
    select_le,
    store_vector,
    sum_lanes,
)

HIDDEN_UNITS = 16
OUTPUT_COLUMN = FEATURE_COUNT + CONTEXT_SIZE
MAX_LOGIT_OFFSET = 6.0
PROBABILITY_FLOOR_FACTOR, FLOOR_DISCOUNT, FLOOR_PSEUDOCOUNT = 0.9, 4.0, 100.0
"""A word with count c of a venue's total n gets at least about 0.9 (c - 4) / (n + 100).

A new dish therefore ranks high although the network was trained on no such word.
"""


def initialize_network(seed: int) -> Float32Array:
    """Return random weights whose output is 0 for every input."""
    network = np.random.default_rng(seed).normal(0, 0.3, (HIDDEN_UNITS, OUTPUT_COLUMN + 1))
    network[:, OUTPUT_COLUMN] = 0
    return network.astype(np.float32)


@jit_inline
def _compute_biases(network: Float32Array, context: Float32Array, biases: Float32Array) -> None:
    for unit in range(len(network)):
        bias = np.float32(0)
        for index in range(CONTEXT_SIZE):
            bias += network[unit, FEATURE_COUNT + index] * context[index]
        biases[unit] = bias


@jit_inline
def _compute_activation(
    weights: Float32Array, bias: float, values: Float32Array, block: int
) -> Vector:
    total = splat_float(bias)
    for feature in range(FEATURE_COUNT):
        total += splat_float(weights[feature]) * load_vector(values, block + feature * LANES)
    return lane_maximum(total, splat_float(0))


@jit_inline
def _approximate_exp(logit: Vector) -> Vector:
    """Return (1 + x / 256) ** 256, where x is `logit` clipped to `MAX_LOGIT_OFFSET`."""
    limit = splat_float(MAX_LOGIT_OFFSET)
    logit = lane_maximum(select_le(logit, limit, logit, limit), splat_float(-MAX_LOGIT_OFFSET))
    power = splat_float(1) + logit * splat_float(1 / 256)
    for _ in range(8):
        power = power * power
    return power


@jit_inline
def sum_base_scores(values: Float32Array, block: int) -> Vector:
    first = block + BASE_SCORE
    entities = load_vector(values, first) + load_vector(values, first + LANES)
    return entities + load_vector(values, first + 2 * LANES)


@jit_inline
def load_weighted_scores(values: Float32Array, block: int) -> Vector:
    """Return the block's terms of the normalizer."""
    return load_vector(values, block + SCORE) * load_vector(values, block + IMPORTANCE_WEIGHT)


@jit_kernel
def compute_probabilities(
    network: Float32Array, batch: CandidateBatch, query_count: int, apply_floor: bool
) -> None:
    """Write each word's probability to `SCORE`: base score * exp(network output), normalized."""
    biases = batch.scratch[0]
    for query in range(query_count):
        values, end = batch.values[query], layout.get_blocks_end(batch.ends[query, -1])
        _compute_biases(network, batch.context[query], biases)
        total = splat_float(0)
        for block in range(0, end, BLOCK_SIZE):
            logit_offset = splat_float(0)
            for unit in range(len(network)):
                activation = _compute_activation(network[unit], biases[unit], values, block)
                logit_offset += splat_float(network[unit, OUTPUT_COLUMN]) * activation
            scores = sum_base_scores(values, block) * _approximate_exp(logit_offset)
            store_vector(values, block + SCORE, scores)
            total += load_weighted_scores(values, block)

        venue_total = batch.totals[query, VENUE, layout.TOTAL_COUNT] + FLOOR_PSEUDOCOUNT
        slope = splat_float(apply_floor * PROBABILITY_FLOOR_FACTOR / venue_total * sum_lanes(total))
        total = splat_float(batch.unsampled_mass[query] / LANES + 1e-30)
        for block in range(0, end, BLOCK_SIZE):
            floor = slope * (
                load_vector(values, block + layout.COUNT) - splat_float(FLOOR_DISCOUNT)
            )
            scores = lane_maximum(load_vector(values, block + SCORE), floor)
            store_vector(values, block + SCORE, scores)
            total += load_weighted_scores(values, block)
        scale = splat_float(1 / sum_lanes(total))
        for block in range(0, end, BLOCK_SIZE):
            store_vector(values, block + SCORE, load_vector(values, block + SCORE) * scale)


@jit_kernel
def add_gradient(
    network: Float32Array, batch: CandidateBatch, query_count: int, gradient: Float32Array
) -> None:
    """Add the gradient of the target words' negative log likelihood, for a scored `batch`.

    `gradient` has the shape [*network.shape, LANES]; the caller sums its last axis.
    """
    biases, output_gradients, hidden_gradients = (
        batch.scratch[0],
        batch.scratch[1],
        batch.scratch[2],
    )
    zero = splat_float(0)
    for query in range(query_count):
        values, context = batch.values[query], batch.context[query]
        start, end = batch.ends[query, layout.SAMPLES_END], batch.ends[query, layout.TARGETS_END]
        _compute_biases(network, context, biases)
        for first in range(0, end, LANES):
            probabilities = load_weighted_scores(values, get_offset(first))
            store_vector(output_gradients, first, probabilities * splat_float(float(end - start)))
        for index in range(start, end):
            output_gradients[index] = -1
        for unit in range(len(network)):
            weights, sums, output_sum, bias_sum = network[unit], gradient[unit], zero, zero
            for first in range(0, end, LANES):
                activation = _compute_activation(weights, biases[unit], values, get_offset(first))
                output_sum += load_vector(output_gradients, first) * activation
                hidden = load_vector(output_gradients, first) * splat_float(weights[OUTPUT_COLUMN])
                hidden = select_le(activation, zero, zero, hidden)
                store_vector(hidden_gradients, first, hidden)
                bias_sum += hidden
            for column in range(OUTPUT_COLUMN + 1):
                total = output_sum
                if column < FEATURE_COUNT:
                    total = zero
                    for first in range(0, end, LANES):
                        feature = load_vector(values, get_offset(first) + column * LANES)
                        total += load_vector(hidden_gradients, first) * feature
                elif column < OUTPUT_COLUMN:
                    total = bias_sum * splat_float(context[column - FEATURE_COUNT])
                store_vector(sums, column * LANES, load_vector(sums, column * LANES) + total)
