"""Fit a factorization machine by averaged SGD, with oversampling and Gaussian priors."""

from typing import NamedTuple

import numpy as np

from classifier.factorization_machine import RANK, FactorizationMachine
from classifier.features import SparseMatrix
from language.arrays import BoolArray, Float32Array, Int64Array

_EPOCHS = 12
_LEARNING_RATE = 0.5
_CURVATURE = 0.02
_FACTOR_INIT_SCALE = 0.5


class TrainingConfig(NamedTuple):
    """Regularization and class balancing.

    Each `*_prior_std` has one standard deviation per feature; Dong et al.'s lambda is 1 / (2
    std^2). Positives are repeated until there are `oversampling_ratio` per negative. A prior is
    scaled by its feature's naive Bayes log-count ratio to the power `naive_bayes_exponent`.
    """

    weight_prior_std: Float32Array
    factor_prior_std: Float32Array
    oversampling_ratio: float = 0.0
    naive_bayes_exponent: float = 0.0


def oversample_positives(
    labels: BoolArray, oversampling_ratio: float, rng: np.random.Generator
) -> Int64Array:
    """Return shuffled example indices, with `oversampling_ratio` positives or more per negative."""
    positives = np.flatnonzero(labels)
    extra = max(0, round(oversampling_ratio * (len(labels) - len(positives))) - len(positives))
    repeats = np.resize(rng.permutation(positives), extra)
    return rng.permutation(np.concatenate([np.arange(len(labels)), repeats]))


def _compute_log_count_ratio(
    matrix: SparseMatrix, labels: BoolArray, feature_count: int
) -> Float32Array:
    """Return each feature's absolute naive Bayes log-count ratio (Wang and Manning, 2012)."""
    is_positive = np.repeat(labels, np.diff(matrix.offsets))
    counts = np.bincount(
        2 * matrix.feature_indices + is_positive, minlength=2 * feature_count
    ).reshape(-1, 2)
    positive_rate = labels.mean()
    class_priors = np.array([1 - positive_rate, positive_rate])
    logs = np.log(counts / class_priors + 4)
    ratios: Float32Array = np.abs(logs[:, 1] - logs[:, 0]).astype(np.float32)
    return ratios


def fit(
    matrix: SparseMatrix,
    labels: BoolArray,
    initial: FactorizationMachine,
    config: TrainingConfig,
    seed: int = 0,
) -> FactorizationMachine:
    """Minimize logistic loss plus an L2 penalty on the distance from `initial`."""
    rng = np.random.default_rng(seed)
    # Only features that occur have a gradient, so the epochs run on that subset.
    counts = np.bincount(matrix.feature_indices, minlength=len(initial.weights) - 1)
    used = np.flatnonzero(counts)
    factored = used[used < len(initial.factors)]
    matrix = matrix._replace(
        feature_indices=(np.cumsum(counts > 0, dtype=np.int32) - 1)[matrix.feature_indices]
    )
    squares = np.bincount(matrix.feature_indices, matrix.values**2, len(used))

    # A feature that occurs once could only memorize its text.
    scales = (counts[used] > 1) * (
        0.25 + _compute_log_count_ratio(matrix, labels, len(used))
    ) ** config.naive_bayes_exponent
    weight_variances = np.append((config.weight_prior_std[used] * scales) ** 2, 100)
    factor_variances = (config.factor_prior_std[factored] * (counts[factored] > 4))[:, None] ** 2
    factor_variances = factor_variances.repeat(RANK, axis=1)
    variances = [weight_variances, factor_variances]
    curvatures = [np.append(squares, len(labels)), squares[: len(factored), None]]
    weight_decays = [
        _LEARNING_RATE / (1 + _CURVATURE * v * c)
        for v, c in zip(variances, curvatures, strict=True)
    ]
    weight_decays = [weight_decay.astype(np.float32) for weight_decay in weight_decays]
    rates = [
        (v * weight_decay).astype(np.float32)
        for v, weight_decay in zip(variances, weight_decays, strict=True)
    ]

    active_indices = [np.append(used, len(counts)), factored]
    prior_means = [
        parameters[indices] for parameters, indices in zip(initial, active_indices, strict=True)
    ]
    machine = FactorizationMachine(prior_means[0].copy(), prior_means[1].copy())
    # Factors that are all zero have no gradient.
    machine.factors[:] += rng.normal(0, _FACTOR_INIT_SCALE * np.sqrt(factor_variances))
    totals = [np.zeros_like(parameters) for parameters in machine]
    for epoch in range(_EPOCHS):
        rate_scale = 1 / (1 + epoch / 3)
        order = oversample_positives(labels, config.oversampling_ratio, rng)
        machine.run_sgd_epoch(
            matrix, labels, order, FactorizationMachine(*(rate * rate_scale for rate in rates))
        )
        for parameters, prior_mean, weight_decay, total in zip(
            machine, prior_means, weight_decays, totals, strict=True
        ):
            parameters -= (parameters - prior_mean) * (weight_decay * rate_scale)
            if epoch >= _EPOCHS // 2:
                total += parameters

    fitted = FactorizationMachine(initial.weights.copy(), initial.factors.copy())
    for parameters, indices, total in zip(fitted, active_indices, totals, strict=True):
        parameters[indices] = total / (_EPOCHS - _EPOCHS // 2)
    return fitted
