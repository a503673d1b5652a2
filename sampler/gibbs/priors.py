"""Dirichlet priors: the paper's, and the default model's, fitted by Minka's fixed point."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from scipy.special import digamma

from language.arrays import Float32Array, Float64Array
from sampler.config import get_variant
from sampler.gibbs.counts import TopicCounts
from sampler.gibbs.switches import SWITCH_COUNT

MIN_PRIOR, MAX_PRIOR = 1e-3, 1e3
WORD_PRIOR_MASS, WORD_PRIOR_BOUNDS = 80.0, (0.004, 0.03)
"""The default beta is this mass over the vocabulary's size, within these bounds.

A fitted beta follows the words that occur once: it predicts worse, and spam can shift it. A larger
mass collects the general words in one topic that then ranks first at every venue.
"""
ITERATIONS = 4
SAMPLE_CELLS = 1 << 19
"""A table is subsampled to about this many cells, which bounds the cost of a fit."""
INITIAL_PSEUDOCOUNT = 1.0
"""The initial priors count as this many observations, which regularizes fits on little data."""
_JSON_KEYS = "venue", "user", "sentiment", "route", "word"
"""The names of the fields of `Priors` in a checkpoint."""


class Priors(NamedTuple):
    venue: Float32Array
    """alpha"""
    user: Float32Array
    """sigma"""
    sentiment: Float32Array
    """eta"""
    switch: Float32Array
    """gamma, the prior of the switch; 0 for a value that the model does not use"""
    word: float
    """beta"""

    @staticmethod
    def create_initial(model: str, topic_count: int) -> Priors:
        """Return the priors of Lu et al. (2016) for their models, or the default model's start."""
        switch = np.zeros(SWITCH_COUNT, np.float32)
        switch[list(get_variant(model).switches)] = 0.5
        totals, word = (50.0, 50.0, 50.0), 0.01
        if get_variant(model).is_extended:
            totals, word = (5.0, 5.0, 20.0), WORD_PRIOR_BOUNDS[1]
            switch[:] = 3.0, 1.5, 2.0, 0.6, 0.3
        venue, user, sentiment = (
            np.full(topic_count, total / topic_count, np.float32) for total in totals
        )
        return Priors(venue, user, sentiment, switch, word)

    def to_json(self) -> dict[str, Any]:
        return {
            key: np.asarray(value).tolist() for key, value in zip(_JSON_KEYS, self, strict=True)
        }

    def from_json(self, saved: dict[str, Any]) -> Priors:
        """Parse the output of `to_json`, which must match the shapes and signs of `self`."""
        values = [np.array(saved.get(name, ()), np.float32) for name in _JSON_KEYS]
        for value, expected in zip(values, map(np.asarray, self), strict=True):
            valid = value.shape == np.shape(expected) and np.isfinite(value).all()
            if not valid or (np.sign(value) != np.sign(expected)).any():
                raise ValueError("the saved priors do not match this model and topic_count")
        return Priors(values[0], values[1], values[2], values[3], float(saved["word"]))

    def merge_topics(self, source_topic: int, target_topic: int) -> Priors:
        """Add `source_topic`'s prior to `target_topic`'s, and reset it to the mean."""
        venue, user, sentiment = (prior.copy() for prior in self[:3])
        for prior in (venue, user, sentiment):
            prior[target_topic], prior[source_topic] = (
                prior[target_topic] + prior[source_topic],
                prior.mean(),
            )
        return self._replace(venue=venue, user=user, sentiment=sentiment)

    def scale_word_prior(self, size: int) -> Priors:
        return self._replace(word=float(np.clip(WORD_PRIOR_MASS / size, *WORD_PRIOR_BOUNDS)))

    def fit(self, counts: TopicCounts) -> Priors:
        """Run `ITERATIONS` fixed-point steps toward the maximum likelihood (Minka 2000, eq. 55)."""
        topic_count, initial = (
            counts.topic_count,
            Priors.create_initial("default", counts.topic_count),
        )
        users = _subsample_rows(counts.user_topic)
        return Priors(
            _fit_dirichlet(
                _subsample_rows(counts.venue_topic)[:, :topic_count], self.venue, initial.venue
            ),
            _fit_dirichlet(users[:, :topic_count], self.user, initial.user),
            _fit_dirichlet(
                counts.sentiment_topic[:, :topic_count], self.sentiment, initial.sentiment
            ),
            _fit_dirichlet(
                users[:, topic_count : topic_count + SWITCH_COUNT], self.switch, initial.switch
            ),
            self.word,
        )


def _sum_digamma_differences(table: Float32Array, prior: Float64Array) -> Float64Array:
    """For each column, sum digamma(count + prior) - digamma(prior) over the rows."""
    table = table.reshape(-1, len(prior))
    rows, columns = np.nonzero(table > 0)
    differences = digamma(table[rows, columns] + prior[columns]) - digamma(prior)[columns]
    return np.bincount(columns, differences, len(prior)).astype(np.float64)


def _subsample_rows(table: Float32Array) -> Float32Array:
    return table[:: table.size // SAMPLE_CELLS + 1]


def _fit_dirichlet(
    table: Float32Array | Float64Array, current: Float32Array, initial: Float32Array
) -> Float32Array:
    table = np.ascontiguousarray(table, np.float32)
    sizes, prior = table.sum(axis=1), current.astype(np.float64)
    for _ in range(ITERATIONS):
        observed = prior * _sum_digamma_differences(table, prior) + INITIAL_PSEUDOCOUNT
        expected = (
            _sum_digamma_differences(sizes, prior.sum(keepdims=True))
            + INITIAL_PSEUDOCOUNT / initial
        )
        prior = np.clip(observed / expected, MIN_PRIOR, MAX_PRIOR)
    return prior.astype(np.float32)
