"""Each comparison sampler visits the states of a tiny corpus as often as its model says."""

import itertools
from collections import Counter

import numpy as np
import pytest
from scipy.special import gammaln

from sampler.evaluation.baselines import aslda, author_topic, ca_lda, jst, mlda
from sampler.evaluation.baselines.count_tables import EmissionCounts, MixtureCounts, sample_index

WORDS = np.array([0, 0, 1], np.int32)
VENUES = np.array([0, 1, 0], np.int32)
USERS = np.array([2, 2, 3], np.int32)
CONTEXTS = np.column_stack([VENUES, USERS])
TOKENS = np.arange(3)
USER_SENTIMENTS = MixtureCounts(np.array([[0.0, 0, 3, 1], [0, 0, 1, 1]]), np.array([4.0, 2.0]))
SENTIMENTS = np.array([2, 3, 2], np.int32)


def count_mixture(rows, columns, width=2):
    return MixtureCounts.from_assignments(rows, columns, (6, width), np.linspace(0.3, 0.8, width))


def count_emissions(words, topics, width=2):
    return EmissionCounts.from_assignments(words, topics, (2, width), 0.4)


class AuthorTopic:
    ranges = (2, 2)

    def build_tables(self, state):
        return count_mixture(*state.T), count_emissions(WORDS, state[:, 1])

    def run_sweep(self, state, tables, rng):
        proposals = rng.integers(2, size=3, dtype=np.int32)
        author_topic._sweep_author_topic(WORDS, state, proposals, *tables, rng.random((3, 2)))


class Aslda:
    ranges = (2, 2, 2)
    tokens = np.column_stack([WORDS, VENUES, SENTIMENTS])

    def build_tables(self, state):
        authors, switches, topics = state.T
        sources = count_mixture(np.where(switches, SENTIMENTS, VENUES), topics)
        return count_mixture(authors, switches), sources, count_emissions(WORDS, topics)

    def compute_weight(self, state):
        return np.prod(
            USER_SENTIMENTS.cells[state[:, 0], SENTIMENTS] / USER_SENTIMENTS.totals[state[:, 0]]
        )

    def run_sweep(self, state, tables, rng):
        proposals = rng.integers(2, size=3, dtype=np.int32)
        model = aslda._Aslda(USER_SENTIMENTS, *tables)
        aslda._sweep_aslda(self.tokens, state, proposals, model, rng.random((3, 3)))


class CaLda:
    ranges = (2, 2)

    def build_tables(self, state):
        views, topics = state.T
        emitted = count_emissions(WORDS, topics), count_emissions(VENUES, topics)
        return count_mixture(USERS, views), count_mixture(CONTEXTS[TOKENS, views], topics), *emitted

    def run_sweep(self, state, tables, rng):
        model = ca_lda._CaLda(*tables)
        ca_lda._sweep_ca_lda(WORDS, CONTEXTS, state, model, rng.random((3, 2)))


class MLda:
    ranges = (2, 2, 2)
    tips = np.array([0, 1, 0], np.int32)

    def build_tables(self, state):
        views, topics, is_specific = state.T
        return (
            count_mixture(self.tips, views),
            count_mixture(CONTEXTS[self.tips, views], topics),
            count_mixture(2 * views + topics, is_specific),
            count_emissions(WORDS, 2 * np.where(is_specific, views, 2) + topics, width=6),
        )

    def run_sweep(self, state, tables, rng):
        model = mlda._MLda(*tables)
        mlda._sweep_mlda(WORDS, self.tips, CONTEXTS, state, model, rng.random((3, 2)))


class Jst:
    ranges = (6,)

    def build_tables(self, state):
        sentiments, topics = np.divmod(state[:, 0], 2)
        documents = (
            count_mixture(VENUES, sentiments, width=3),
            count_mixture(3 * VENUES + sentiments, topics),
        )
        return *documents, count_emissions(WORDS, state[:, 0], width=6)

    def run_sweep(self, state, tables, rng):
        jst._sweep_jst(WORDS, VENUES, state.ravel(), jst._Jst(*tables), rng.random(3))


def compute_joint(model, state):
    tables = model.build_tables(state)
    evidence = sum(gammaln(table.cells).sum() - gammaln(table.totals).sum() for table in tables)
    return np.exp(evidence) * getattr(model, "compute_weight", lambda state: 1)(state)


@pytest.mark.parametrize("model_type", [AuthorTopic, Aslda, CaLda, MLda, Jst])
def test_a_sampler_reaches_the_exact_posterior(model_type):
    model, rng, sweeps = model_type(), np.random.default_rng(0), 30_000
    token_states = list(itertools.product(*map(range, model.ranges)))
    states = [np.array(state, np.int32) for state in itertools.product(token_states, repeat=3)]
    exact = np.array([compute_joint(model, state) for state in states])
    exact /= exact.sum()

    state = states[0].copy()
    tables, visits = model.build_tables(state), Counter()
    for _ in range(sweeps):
        model.run_sweep(state, tables, rng)
        visits[state.tobytes()] += 1

    observed = np.array([visits[state.tobytes()] for state in states]) / sweeps
    sampling_error = np.sqrt(exact / sweeps).sum()
    assert np.abs(observed - exact).sum() < 1.6 * sampling_error
    for table, recounted in zip(tables, model.build_tables(state), strict=True):
        np.testing.assert_allclose(table.cells, recounted.cells, atol=1e-6)


def test_sample_index_inverts_cumulative_weights():
    weights = np.random.default_rng(0).random(29)
    points = np.linspace(0, weights.sum() * 0.999, 300)
    expected = np.searchsorted(np.cumsum(weights), points, "right")
    assert [sample_index(weights, point) for point in points] == expected.tolist()
    assert sample_index(weights, weights.sum() * 1.001) == 28
