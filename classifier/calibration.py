"""Stratified folds, probability calibration and threshold search."""

import numpy as np

from language.arrays import BoolArray, Float32Array, Float64Array, Int64Array


def sigmoid(scores: Float32Array | Float64Array) -> Float64Array:
    probabilities: Float64Array = 0.5 + 0.5 * np.tanh(0.5 * scores.astype(np.float64))
    return probabilities


def assign_stratified_folds(labels: BoolArray, fold_count: int, seed: int) -> Int64Array:
    """Return each example's fold index. All folds have the same class proportions."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    folds = np.empty(len(labels), np.int64)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = (
        np.arange(len(labels)) % fold_count
    )
    return folds


def _compute_class_weights(labels: BoolArray, prevalence: float) -> Float64Array:
    """Return example weights under which the positive rate equals `prevalence`."""
    positive_rate = float(labels.mean())
    return np.where(labels, prevalence / positive_rate, (1 - prevalence) / (1 - positive_rate))


def fit_platt_scaling(
    scores: Float32Array, labels: BoolArray, prevalence: float
) -> tuple[float, float]:
    """Return the (slope, intercept) that map `scores` to log odds (Platt, 1999).

    The fit uses Newton's method. The intercept is shifted to a positive rate of `prevalence`.
    """
    positive_count, negative_count = labels.sum(), (~labels).sum()
    # Platt's smoothed targets keep the slope finite when the scores separate the classes.
    targets = np.where(
        labels, (positive_count + 1) / (positive_count + 2), 1 / (negative_count + 2)
    )
    design = np.column_stack([scores, np.ones(len(scores))])
    coefficients = np.zeros(2)
    for _ in range(25):
        fitted = sigmoid(design @ coefficients)
        hessian = (design.T * (fitted * (1 - fitted))) @ design + 1e-6 * np.eye(2)
        coefficients -= np.linalg.solve(hessian, design.T @ (fitted - targets))
    if coefficients[0] <= 0:
        coefficients[:] = 0, np.log(positive_count / negative_count)
    shift = np.log(prevalence / (1 - prevalence) * negative_count / positive_count)
    return float(coefficients[0]), float(coefficients[1] + shift)


def search_threshold(
    scores: Float32Array | Float64Array, labels: BoolArray, prevalence: float
) -> float:
    """Return the score threshold that maximizes F1 at a positive rate of `prevalence`.

    The step at the threshold is smoothed, so that the search does not overfit a few examples.
    """
    weights = _compute_class_weights(labels, prevalence)
    width = 0.03 * float(scores.std()) + 1e-6
    candidates = np.linspace(scores.min(), scores.max(), 300)

    def compute_smoothed_f1(threshold: float) -> float:
        accepted = weights * sigmoid((scores - threshold) / width)
        return float(2 * accepted[labels].sum() / (accepted.sum() + weights[labels].sum()))

    return float(max(candidates, key=compute_smoothed_f1))
