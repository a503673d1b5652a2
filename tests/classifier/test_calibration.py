import numpy as np
import pytest

from classifier.calibration import (
    assign_stratified_folds,
    fit_platt_scaling,
    search_threshold,
    sigmoid,
)
from classifier.metrics import compute_metrics


def sample_gaussian_scores(size, positive_rate):
    """Scores whose true log odds are 3 * score + logit(positive_rate)."""
    rng = np.random.default_rng(0)
    labels = rng.random(size) < positive_rate
    return rng.normal(np.where(labels, 1.5, -1.5)), labels


def test_folds_are_stratified():
    labels = np.arange(100) % 10 == 0
    folds = assign_stratified_folds(labels, 5, seed=3)
    assert np.bincount(folds[labels]).tolist() == [2] * 5
    assert np.bincount(folds[~labels]).tolist() == [18] * 5
    assert (folds != assign_stratified_folds(labels, 5, seed=4)).any()


@pytest.mark.parametrize("prevalence", [0.1, 0.5])
def test_calibration_recovers_the_true_odds_at_any_prevalence(prevalence):
    slope, intercept = fit_platt_scaling(*sample_gaussian_scores(40_000, 0.3), prevalence)
    assert slope == pytest.approx(3, abs=0.1)
    assert sigmoid(np.array(intercept)) == pytest.approx(prevalence, abs=0.015)


def test_uninformative_scores_are_calibrated_to_the_prevalence():
    labels = np.arange(40) < 10
    for scores in (np.zeros(40), -1.0 * labels):
        slope, intercept = fit_platt_scaling(scores, labels, 0.1)
        assert sigmoid(slope * scores + intercept) == pytest.approx(0.1, abs=0.02)


def test_threshold_from_balanced_data_is_optimal_at_low_prevalence():
    logit_threshold = search_threshold(*sample_gaussian_scores(20_000, 0.5), prevalence=0.05)
    scores, labels = sample_gaussian_scores(100_000, 0.05)
    best = max(compute_metrics(scores >= other, labels)["f1"] for other in np.linspace(-1, 3, 41))
    assert compute_metrics(scores >= logit_threshold, labels)["f1"] > best - 1
    assert compute_metrics(scores >= 0, labels)["f1"] < best - 10


def test_metrics():
    labels, predictions = np.array(
        [[1, 1, 1, 1, 0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 1, 0, 0, 0, 0, 0]], bool
    )
    expected = [50, 25, 100 / 3, 62.5, 500 / 6, 500 / 7, 60]
    assert list(compute_metrics(predictions, labels).values()) == pytest.approx(expected)
