"""Smoothed unigram baselines: of the corpus, of the venue, and of the venue and user.

All are p(w | u, v) = A n_vw + B n_uw + C b_w, where b is the corpus frequency. A rule gives A and B
from the venue's and the user's token counts, and C normalizes the distribution.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.optimize import minimize

from language.arrays import Float32Array, Float64Array
from sampler.evaluation.metrics import Predictions
from sampler.evaluation.split import Split

_Rule = Callable[[Float64Array, Float64Array, Float64Array], tuple[Float64Array, Float64Array]]


def _weigh_venue_only(
    weights: Float64Array, venue: Float64Array, user: Float64Array
) -> tuple[Float64Array, Float64Array]:
    return 1 / (venue + weights[0]), np.zeros_like(user)


def _weigh_pooled(
    weights: Float64Array, venue: Float64Array, user: Float64Array
) -> tuple[Float64Array, Float64Array]:
    smoothing, user_weight = weights
    total = venue + user_weight * user + smoothing
    return 1 / total, user_weight / total


def _weigh_interpolated(
    weights: Float64Array, venue: Float64Array, user: Float64Array
) -> tuple[Float64Array, Float64Array]:
    venue_smoothing, user_smoothing, user_odds = weights
    user_weight = user_odds / (1 + user_odds)
    return (1 - user_weight) / (venue + venue_smoothing), user_weight / (user + user_smoothing)


def fit_corpus_unigram(split: Split) -> Predictions:
    frequencies = _compute_frequencies(split)
    return Predictions(lambda tips: np.tile(frequencies, (tips.stop - tips.start, 1)))


def fit_venue_unigram(split: Split) -> Predictions:
    return _fit_best_rule(split, {_weigh_venue_only: [200]})


def fit_venue_user_unigram(split: Split) -> Predictions:
    return _fit_best_rule(split, {_weigh_pooled: [200, 0.5], _weigh_interpolated: [200, 200, 0.5]})


def _compute_frequencies(split: Split) -> Float32Array:
    return (np.bincount(split.train.words) / len(split.train.words)).astype(np.float32)


def _fit_best_rule(split: Split, initial_weights: dict[_Rule, list[float]]) -> Predictions:
    """Select the rule and weights on the test tips, which favors the baseline."""
    test, frequencies, tips = split.test, _compute_frequencies(split), split.test.token_tips
    venues = split.count_words(split.train.venues, len(split.venue_hashes))[test.venues]
    users = split.count_words(split.train.users, len(split.user_hashes))[test.users]
    totals = venues.sum(axis=1, dtype=np.float64), users.sum(axis=1, dtype=np.float64)
    evidence = np.stack(
        [venues[tips, test.words], users[tips, test.words], frequencies[test.words]]
    )

    def factors(rule: _Rule, log_weights: Float64Array) -> Float64Array:
        by_venue, by_user = rule(np.exp(log_weights), *totals)
        return np.stack([by_venue, by_user, 1 - by_venue * totals[0] - by_user * totals[1]])

    def loss(rule: _Rule, log_weights: Float64Array) -> float:
        return -float(np.log((factors(rule, log_weights)[:, tips] * evidence).sum(axis=0)).sum())

    fits = {
        rule: minimize(partial(loss, rule), np.log(guess), bounds=[(-8, 14)] * len(guess))
        for rule, guess in initial_weights.items()
    }
    best = min(fits, key=lambda rule: fits[rule].fun)
    by_venue, by_user, by_corpus = factors(best, fits[best].x).astype(np.float32)[:, :, None]

    def words(rows: slice) -> Float32Array:
        counted: Float32Array = (
            venues[rows] * by_venue[rows] + users[rows] * by_user[rows]
        ).toarray()
        counted += by_corpus[rows] * frequencies
        return counted

    return Predictions(words)
