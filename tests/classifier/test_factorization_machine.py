from itertools import combinations

import numpy as np
import pytest

from classifier.factorization_machine import RANK, FactorizationMachine
from classifier.features import SparseMatrix
from classifier.sgd import TrainingConfig, fit, oversample_positives


def make_random_problem(seed):
    rng = np.random.default_rng(seed)
    weights, factors = rng.normal(size=13), rng.normal(0, 0.3, (8, RANK))
    feature_indices = rng.permutation(12)[:7].astype(np.int32)
    matrix = SparseMatrix(np.array([0, 7]), feature_indices, rng.random(7, np.float32))
    return FactorizationMachine(weights.astype(np.float32), factors.astype(np.float32)), matrix


def score_by_definition(weights, factors, matrix):
    entries = list(zip(matrix.feature_indices, matrix.values.tolist(), strict=True))
    pairs = combinations([entry for entry in entries if entry[0] < len(factors)], 2)
    linear = weights[-1] + sum(weights[j] * x for j, x in entries)
    return linear + sum(factors[j] @ factors[k] * x * y for (j, x), (k, y) in pairs)


@pytest.mark.parametrize("seed", range(5))
def test_score_and_its_parts_follow_the_equation(seed):
    machine, matrix = make_random_problem(seed)
    expected = score_by_definition(*machine, matrix)
    assert machine.compute_scores(matrix)[0] == pytest.approx(expected, abs=1e-5)
    assert machine.compute_contributions(matrix).sum() + machine.weights[-1] == pytest.approx(
        expected, abs=1e-5
    )
    assert machine.rescale_scores(3, -1).compute_scores(matrix)[0] == pytest.approx(
        3 * expected - 1, abs=1e-4
    )


@pytest.mark.parametrize("label", [False, True])
def test_a_step_follows_the_numerical_gradient_of_the_logistic_loss(label):
    machine, matrix = make_random_problem(1)
    exact = [part.astype(float) for part in machine]

    def loss():
        return np.logaddexp(0, (-1 if label else 1) * score_by_definition(*exact, matrix))

    machine.run_sgd_epoch(
        matrix, np.array([label]), np.array([0]), FactorizationMachine(*map(np.ones_like, machine))
    )
    for part, updated in zip(exact, machine, strict=True):
        for index in np.ndindex(part.shape):
            before = loss()
            part[index] += 1e-6
            gradient = (loss() - before) / 1e-6
            part[index] -= 1e-6
            assert part[index] - updated[index] == pytest.approx(gradient, abs=1e-4)


def test_factors_learn_an_exclusive_or_that_weights_cannot():
    first, second = np.random.default_rng(0).integers(2, size=(2, 400))
    feature_indices = np.column_stack([first, 2 + second]).ravel().astype(np.int32)
    matrix, labels = (
        SparseMatrix(np.arange(0, 801, 2), feature_indices, np.ones(800, np.float32)),
        first != second,
    )

    def accuracy(factor_std):
        config = TrainingConfig(np.ones(4, np.float32), np.full(4, factor_std, np.float32))
        return (
            (
                fit(matrix, labels, FactorizationMachine.zeros(4, 4), config).compute_scores(matrix)
                > 0
            )
            == labels
        ).mean()

    assert accuracy(0.5) == 1
    assert accuracy(0) < 0.8


def test_oversampling_repeats_suggestions_evenly_and_drops_nothing():
    labels = np.arange(110) < 10
    copies = np.bincount(oversample_positives(labels, 0.5, np.random.default_rng(0)))
    assert copies.tolist() == [5] * 10 + [1] * 100
    assert sorted(oversample_positives(labels, 0.05, np.random.default_rng(0))) == list(range(110))
