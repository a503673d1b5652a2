"""Predicts the categories in which a user will complain at a venue.

The rate of complaints in a category is the global rate times four factors: the venue's and the
user's, each in all categories and in this one. A factor is the posterior mean of a gamma-Poisson
model, (observed + prior) / (expected + prior).
"""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int64Array


class Priors(NamedTuple):
    """Pseudo-counts of complaints, for the factor of all categories and that of one."""

    overall: float
    category: float


VENUE_PRIORS, USER_PRIORS = Priors(30.0, 3.0), Priors(3.0, 2.0)


def predict_complaints(totals: Int64Array, venues: Int64Array, users: Int64Array) -> Float64Array:
    """Return [pair, category]: the probability that the user's tips at the venue complain.

    The arguments count (venue, author) pairs: all of them in column 0, and then those with a
    complaint in each category. `totals` is one such row; the others have a row for each pair.
    """
    rates = (totals[1:] + 0.5) / (totals[0] + 1)
    factors = _estimate_factors(venues, rates, VENUE_PRIORS)
    factors *= _estimate_factors(users, rates, USER_PRIORS)
    # Scaling the hazard keeps a probability below 1, and leaves it unchanged at a factor of 1.
    probabilities: Float64Array = -np.expm1(np.log1p(-rates) * factors)
    return probabilities


def _estimate_factors(counts: Int64Array, rates: Float64Array, priors: Priors) -> Float64Array:
    observed, expected = counts[:, 1:], counts[:, :1] * rates
    overall = (observed.sum(axis=1, keepdims=True) + priors.overall) / (
        expected.sum(axis=1, keepdims=True) + priors.overall
    )
    return np.asarray(
        overall * (observed + priors.category) / (expected * overall + priors.category)
    )
