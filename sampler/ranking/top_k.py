"""Select the top topics, words and distinctive words of each scored query."""

import math
from typing import NamedTuple

import numpy as np

from language.arrays import BoolArray, Float32Array, Float64Array, Int32Array
from language.jit import jit_inline, jit_kernel
from sampler.config import VENUE
from sampler.ranking import layout
from sampler.ranking.components import insert_sorted
from sampler.ranking.features import decode_log_frequency, scale_log2
from sampler.ranking.layout import BASE_SCORE, CandidateBatch, get_offset, splat_float
from sampler.ranking.mixtures import sum_sources
from sampler.ranking.mlp import load_weighted_scores, sum_base_scores
from sampler.simd import LANES, lane_maximum, load_vector, store_vector, sum_lanes

TOPICS, WORDS, DISTINCTIVE_WORDS = range(3)
DISTINCTIVE_DISCOUNT = 1.05
"""An author adds at most 1 to a count, so a distinctive word has at least two authors."""
_PRECISION = 1e6


class Masks(NamedTuple):
    """Which topics, words and distinctive words may be selected, by id."""

    topics: BoolArray
    words: BoolArray
    distinctive_words: BoolArray


class TopK(NamedTuple):
    """The selection of each query. Probabilities have six decimals."""

    #: [query, list]: the lengths of the lists TOPICS, WORDS and DISTINCTIVE_WORDS.
    lengths: Int32Array
    #: [query, list, rank]
    ids: Int32Array
    scores: Float64Array
    #: [query, 6]: the probabilities of the three sentiments, then of the three sources.
    distributions: Float64Array


def select_top_k(
    batch: CandidateBatch, query_count: int, masks: Masks, limits: tuple[int, int, int]
) -> TopK:
    """Select up to `limits` (topics, words, distinctive words) for each query of `batch`."""
    shape = query_count, 3, max(limits)
    lengths, distributions = np.empty(shape[:2], np.int32), np.empty((query_count, 6))
    result = TopK(lengths, np.zeros(shape, np.int32), np.zeros(shape), distributions)
    _fill_top_k(batch, masks, limits, result)
    return result


@jit_inline
def _score_topics(mixtures: Float32Array, mask: BoolArray, scores: Float32Array) -> None:
    total = 1e-30
    sum_sources(mixtures, scores)
    for topic in range(len(mask)):
        total += scores[topic]
    for topic in range(len(mask)):
        scores[topic] *= mask[topic] / total


@jit_inline
def _score_words(
    batch: CandidateBatch, query: int, by_distinctiveness: bool, scores: Float32Array
) -> None:
    """Write each candidate's probability, or its discounted venue count times (log lift) ** 2."""
    values, zero = batch.values[query], splat_float(0)
    log_total = math.log2(batch.totals[query, VENUE, layout.TOTAL_COUNT] + 1)
    for first in range(0, batch.ends[query, layout.CANDIDATES_END], LANES):
        block = get_offset(first)
        score = load_vector(values, block + layout.SCORE)
        if by_distinctiveness:
            count = load_vector(values, block + layout.COUNT) - splat_float(DISTINCTIVE_DISCOUNT)
            count = lane_maximum(count, zero)
            log_frequency = decode_log_frequency(load_vector(values, block + layout.FREQUENCY))
            log_lift = lane_maximum(scale_log2(count, log_total, 1.0) - log_frequency, zero)
            score = count * log_lift * log_lift
        store_vector(scores, first, score)


@jit_inline
def _attribute_sources(batch: CandidateBatch, query: int, sources: Float32Array) -> None:
    """Divide each word's probability among the sources in proportion to their base scores."""
    values, end = batch.values[query], layout.get_blocks_end(batch.ends[query, layout.SAMPLES_END])
    venue, user, sentiment = splat_float(0), splat_float(0), splat_float(1e-20)
    for block in range(0, end, layout.BLOCK_SIZE):
        scale = load_weighted_scores(values, block) / sum_base_scores(values, block)
        venue += scale * load_vector(values, block + BASE_SCORE)
        user += scale * load_vector(values, block + BASE_SCORE + LANES)
        sentiment += scale * load_vector(values, block + BASE_SCORE + 2 * LANES)
    sources[0], sources[1], sources[2] = sum_lanes(venue), sum_lanes(user), sum_lanes(sentiment)


@jit_inline
def _round_distribution(weights: Float32Array, probabilities: Float64Array) -> None:
    """Normalize three `weights`, and round them so that they still sum to 1."""
    scale = _PRECISION / (float(weights[0]) + weights[1] + weights[2])
    cumulative, previous = 0.0, 0
    for index in range(3):
        cumulative += weights[index] * scale
        probabilities[index] = (int(cumulative + 0.5) - previous) / _PRECISION
        previous = int(cumulative + 0.5)


@jit_kernel
def _fill_top_k(
    batch: CandidateBatch, masks: Masks, limits: tuple[int, int, int], result: TopK
) -> None:
    top_scores, scores = batch.scratch[0], batch.scratch[1]
    for query in range(len(result.lengths)):
        candidates = batch.words[query, : batch.ends[query, layout.CANDIDATES_END]]
        for list_index in range(3):
            ids, limit, mask = result.ids[query, list_index], limits[list_index], masks[list_index]
            if list_index == TOPICS:
                _score_topics(batch.mixtures[query], mask, scores)
            else:
                _score_words(batch, query, list_index == DISTINCTIVE_WORDS, scores)
            length, threshold = 0, 0.0 if limit else math.inf
            for index in range(len(mask) if list_index == TOPICS else len(candidates)):
                if scores[index] > threshold:
                    item = index if list_index == TOPICS else candidates[index]
                    if mask[item]:
                        length += length < limit
                        last_score = insert_sorted(ids, top_scores, length, item, scores[index])
                        threshold = last_score if length == limit else 0.0
            result.lengths[query, list_index] = length
            for rank in range(length):
                rounded_down = int(top_scores[rank] * _PRECISION) / _PRECISION
                result.scores[query, list_index, rank] = rounded_down
        _attribute_sources(batch, query, scores)
        _round_distribution(batch.sentiments[query], result.distributions[query])
        _round_distribution(scores, result.distributions[query, 3:])
