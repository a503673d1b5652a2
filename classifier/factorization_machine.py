"""The second-order factorization machine (Rendle, 2010), under logistic loss.

    score(x) = bias + sum_j weights[j] x_j + sum_{j<k} <factors[j], factors[k]> x_j x_k

A feature whose index is past the end of `factors` has only a linear weight. An index that occurs
twice in one row counts as two features with shared parameters.
"""

from typing import NamedTuple

import numpy as np

from classifier.features import SparseMatrix
from language.arrays import BoolArray, Float32Array, Int64Array
from language.jit import jit_fastmath

RANK = 8


class FactorizationMachine(NamedTuple):
    """`weights` is (features + 1,), with the bias last; `factors` is (factored features, RANK)."""

    weights: Float32Array
    factors: Float32Array

    @staticmethod
    def zeros(feature_count: int, factored_count: int) -> "FactorizationMachine":
        return FactorizationMachine(
            np.zeros(feature_count + 1, np.float32), np.zeros((factored_count, RANK), np.float32)
        )

    def compute_scores(self, matrix: SparseMatrix) -> Float32Array:
        """Return the score of each row of `matrix`."""
        scores = np.empty(len(matrix.offsets) - 1, np.float32)
        _score_matrix(self, matrix, scores, np.empty(RANK, np.float32))
        return scores

    def rescale_scores(self, slope: float, intercept: float = 0.0) -> "FactorizationMachine":
        """Return a copy whose score is `slope * score + intercept`. Requires `slope >= 0`."""
        weights = self.weights * np.float32(slope)
        weights[-1] += intercept
        return FactorizationMachine(weights, self.factors * np.float32(slope**0.5))

    def run_sgd_epoch(
        self,
        matrix: SparseMatrix,
        labels: BoolArray,
        order: Int64Array,
        learning_rates: "FactorizationMachine",
    ) -> None:
        """Take one SGD step per row in `order`, in place, with per-parameter learning rates."""
        _run_sgd_epoch(self, matrix, labels, order, learning_rates, np.empty(RANK, np.float32))

    def compute_contributions(self, matrix: SparseMatrix) -> Float32Array:
        """Split one row's score among its entries: the linear term plus half of each pair term."""
        contributions = self.weights[matrix.feature_indices] * matrix.values
        factored = matrix.feature_indices < len(self.factors)
        vectors = self.factors[matrix.feature_indices[factored]] * matrix.values[factored, None]
        contributions[factored] += 0.5 * (vectors * (vectors.sum(axis=0) - vectors)).sum(axis=1)
        return contributions


@jit_fastmath
def _score_row(
    machine: FactorizationMachine, matrix: SparseMatrix, row: int, factor_sums: Float32Array
) -> np.float32:
    """Score a row in linear time (Rendle, 2010, Lemma 3.1), and fill `factor_sums` (RANK,)."""
    weights, factors = machine
    offsets, feature_indices, values = matrix
    linear, pairs = weights[len(weights) - 1], np.float32(0)
    for factor in range(RANK):
        factor_sums[factor] = 0
    for entry in range(offsets[row], offsets[row + 1]):
        feature, value = np.uint32(feature_indices[np.uint64(entry)]), values[np.uint64(entry)]
        linear += weights[feature] * value
        if feature < len(factors):
            for factor in range(RANK):
                term = factors[feature, factor] * value
                pairs += term * factor_sums[factor]
                factor_sums[factor] += term
    return np.float32(linear + pairs)


@jit_fastmath
def _score_matrix(
    machine: FactorizationMachine,
    matrix: SparseMatrix,
    scores: Float32Array,
    factor_sums: Float32Array,
) -> None:
    for row in range(len(scores)):
        scores[row] = _score_row(machine, matrix, row, factor_sums)


@jit_fastmath
def _run_sgd_epoch(
    machine: FactorizationMachine,
    matrix: SparseMatrix,
    labels: BoolArray,
    order: Int64Array,
    learning_rates: FactorizationMachine,
    factor_sums: Float32Array,
) -> None:
    """Apply the gradient of Rendle (2010), equation 4, under logistic loss."""
    weights, factors = machine
    offsets, feature_indices, values = matrix
    for row in order:
        error = np.float32(
            1 / (1 + np.exp(-_score_row(machine, matrix, row, factor_sums))) - labels[row]
        )
        weights[len(weights) - 1] -= learning_rates.weights[len(weights) - 1] * error
        for entry in range(offsets[row], offsets[row + 1]):
            feature, value = np.uint32(feature_indices[np.uint64(entry)]), values[np.uint64(entry)]
            weights[feature] -= learning_rates.weights[feature] * error * value
            if feature < len(factors):
                for factor in range(RANK):
                    other_factors = factor_sums[factor] - factors[feature, factor] * value
                    factors[feature, factor] -= (
                        learning_rates.factors[feature, factor] * error * value * other_factors
                    )
