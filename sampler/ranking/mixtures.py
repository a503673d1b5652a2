"""From a query's term vectors to its sentiment, and to a mixture of components per source."""

import numpy as np

from language.arrays import Float32Array, Int32Array
from language.jit import jit_inline
from sampler.cold_start import MAX_BACKOFF_COUNT
from sampler.config import SENTIMENT, USER, VENUE
from sampler.ranking.layout import (
    BACKOFF,
    BASE_SCORE,
    COUNT,
    SENTIMENT_COUNTS,
    TOTAL_COUNT,
    MixtureParameters,
    WordArrays,
    get_offset,
    splat_float,
)
from sampler.simd import LANES, load_vector, store_vector, sum_lanes

# Each pair is (venue, user). A term vector with total count n gives its topics the weight
# TOPIC_WEIGHTS * n / (n + SMOOTHING_PSEUDOCOUNTS), which the network then corrects.
TOPIC_WEIGHTS = (1.0, 0.6)
SMOOTHING_PSEUDOCOUNTS = (15.0, 40.0)
SENTIMENT_PSEUDOCOUNTS = (20.0, 10.0)
FOLD_IN_STEPS = 2


@jit_inline
def get_backoff_weight(totals: Float32Array, source: int) -> float:
    """Return the weight of one count of the categories' term vectors."""
    return float(MAX_BACKOFF_COUNT / (MAX_BACKOFF_COUNT + totals[source, BACKOFF + TOTAL_COUNT]))


@jit_inline
def get_shrinkage_weight(totals: Float32Array, source: int) -> float:
    """Return the mixture weight that one count of `source` contributes."""
    backoff_count = get_backoff_weight(totals, source) * totals[source, BACKOFF + TOTAL_COUNT]
    total = totals[source, TOTAL_COUNT] + backoff_count
    return float(TOPIC_WEIGHTS[source] / (total + SMOOTHING_PSEUDOCOUNTS[source]))


@jit_inline
def _smooth_count(totals: Float32Array, source: int, sentiment: int, rate: float) -> float:
    column = SENTIMENT_COUNTS + sentiment
    backoff_count = totals[source, BACKOFF + column] * get_backoff_weight(totals, source)
    return float(totals[source, column] + backoff_count + SENTIMENT_PSEUDOCOUNTS[source] * rate)


@jit_inline
def sum_weights(mixture: Float32Array) -> float:
    """Return the sum of `mixture`, plus an epsilon that makes it a safe divisor."""
    total = splat_float(1e-30)
    for first in range(0, len(mixture), LANES):
        total += load_vector(mixture, first)
    return float(sum_lanes(total))


@jit_inline
def _scale_and_add(target: Float32Array, scale: float, other: Float32Array, weight: float) -> None:
    """Set `target` to `scale * target + weight * other`."""
    for first in range(0, len(other), LANES):
        scaled = splat_float(scale) * load_vector(target, first)
        store_vector(target, first, scaled + splat_float(weight) * load_vector(other, first))


@jit_inline
def sum_sources(mixtures: Float32Array, combined: Float32Array) -> None:
    for first in range(0, mixtures.shape[1], LANES):
        entities = load_vector(mixtures[VENUE], first) + load_vector(mixtures[USER], first)
        store_vector(combined, first, entities + load_vector(mixtures[SENTIMENT], first))


@jit_inline
def mix_sentiments(
    parameters: MixtureParameters,
    totals: Float32Array,
    probabilities: Float32Array,
    mixture: Float32Array,
) -> None:
    """Write p(s | u, v), proportional to p(s | u) p(s | v) / p(s), and the sentiment's `mixture`.

    The paper's models weight the sentiments' mixtures by p(s | u) alone.
    """
    total = 0.0
    for sentiment in range(3):
        rate = parameters.sentiment_rates[sentiment]
        user = _smooth_count(totals, USER, sentiment, rate)
        joint = user * _smooth_count(totals, VENUE, sentiment, rate) / rate
        probabilities[sentiment] = joint
        total += joint
        weight = joint if parameters.is_extended else user
        _scale_and_add(mixture, 1.0, parameters.sentiment_mixtures[sentiment], weight)
    for sentiment in range(3):
        probabilities[sentiment] /= total
    _scale_and_add(mixture, 1 / total, mixture, 0.0)


@jit_inline
def mix_sampled_counts(
    parameters: MixtureParameters, topic_count: int, mixtures: Float32Array
) -> None:
    """Apply equation 6 of Lu et al. (2016) to the sampled counts that `mixtures` holds on entry.

    The user's switch counts, which give lambda_u, follow the user's topic counts.
    """
    counts, priors = mixtures[USER, topic_count:], parameters.priors[SENTIMENT]
    switch_weights = counts[0] + priors[0], counts[1] + priors[1], counts[2] + priors[2]
    counts[0] = counts[1] = counts[2] = 0
    switch_total = switch_weights[0] + switch_weights[1] + switch_weights[2]
    for source in range(3):
        mixture = mixtures[source]
        _scale_and_add(mixture, 1.0, parameters.priors[source], 0.0 if source == SENTIMENT else 1.0)
        scale = switch_weights[source] / switch_total / sum_weights(mixture)
        _scale_and_add(mixture, scale, mixture, 0.0)


@jit_inline
def fold_in(
    words: WordArrays,
    word_ids: Int32Array,
    values: Float32Array,
    totals: Float32Array,
    source: int,
    mixtures: Float32Array,
    scratch: Float32Array,
) -> None:
    """Estimate the topics of the term vector of `source` by EM, with the sentiment's as the prior.

    This reads no sampled count of the entity, so a term vector stays valid when the topics change.
    """
    mixture, weights, ratios = mixtures[source], scratch[0, : mixtures.shape[1]], scratch[1]
    topic_count = len(words.top_words) - 3
    backoff_weight = np.float32(get_backoff_weight(totals, source))
    for _ in range(FOLD_IN_STEPS):
        for first in range(0, len(weights), LANES):
            prior = load_vector(mixture, first) + load_vector(mixtures[SENTIMENT], first)
            store_vector(weights, first, prior * load_vector(words.scales, first))
            store_vector(mixture, first, splat_float(0))
        store_vector(weights, topic_count, splat_float(0))
        smoothing_term = np.float32(sum_weights(weights) * words.smoothing)
        for index in range(len(word_ids)):
            offset = get_offset(index) + source * LANES
            ratio = values[offset + COUNT] + backoff_weight * values[offset + BASE_SCORE]
            if ratio > 0:
                counts, likelihood = words.counts[word_ids[index]], splat_float(0)
                for first in range(0, topic_count, LANES):
                    likelihood += load_vector(weights, first) * load_vector(counts, first)
                ratio /= sum_lanes(likelihood) + smoothing_term
            ratios[index] = ratio
        for index in range(len(word_ids)):
            if ratios[index] > 0:
                counts, factor = words.counts[word_ids[index]], splat_float(ratios[index])
                for first in range(0, topic_count, LANES):
                    total = load_vector(mixture, first) + factor * load_vector(counts, first)
                    store_vector(mixture, first, total)
        shrinkage = splat_float(get_shrinkage_weight(totals, source))
        for first in range(0, topic_count, LANES):
            expected_counts = load_vector(mixture, first) * load_vector(weights, first)
            store_vector(mixture, first, expected_counts * shrinkage)
