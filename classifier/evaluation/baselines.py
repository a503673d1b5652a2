"""The nine systems of Dong et al.'s table. The slides give no settings, so these are ours."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix
from sklearn.svm import SVC, LinearSVC

from classifier.calibration import assign_stratified_folds, search_threshold
from classifier.factorization_machine import FactorizationMachine
from classifier.features import (
    FEATURE_COUNT,
    HASHTAGS,
    NGRAMS,
    TEMPLATES,
    WORDS,
    SparseMatrix,
    fill_by_feature_group,
)
from classifier.sgd import TrainingConfig, fit
from classifier.training import compute_held_out_scores
from language.arrays import BoolArray, Float64Array

_BAG_OF_WORDS = (WORDS,)
_ALL_FEATURES = (WORDS, NGRAMS, HASHTAGS, TEMPLATES)
_THRESHOLD_FOLDS = 3
_WEIGHT_PRIOR_STD = 0.8
_FACTOR_PRIOR_STD = 0.1
# A kernel machine's cost grows with the square of its training set.
KERNEL_TEXTS = 3000


class Baseline(NamedTuple):
    name: str
    description: str
    feature_groups: tuple[range, ...]
    cost_sensitive: bool = False
    svm_cost: float = 0.0
    polynomial: bool = False

    def compute_margins(
        self, train_matrix: SparseMatrix, labels: BoolArray, test_matrix: SparseMatrix, seed: int
    ) -> Float64Array:
        """Fit to `train_matrix` and score `test_matrix`. A margin of 0 or more is a suggestion."""
        train, test = (
            _binarize_features(matrix, self.feature_groups)
            for matrix in (train_matrix, test_matrix)
        )
        repeated = train.getnnz(axis=0) > 1
        if not repeated.any():
            return np.full(test.shape[0], -1.0)
        matrices = train[:, repeated], test[:, repeated]
        if self.name.startswith("FM"):
            return _compute_fm_margins(*matrices, labels, self.cost_sensitive, seed)
        if self.polynomial:
            return _compute_kernel_margins(*matrices, labels, self.svm_cost, seed)
        weights = "balanced" if self.cost_sensitive else None
        svm = LinearSVC(C=self.svm_cost, class_weight=weights, random_state=seed, max_iter=10_000)
        return np.asarray(svm.fit(matrices[0], labels).decision_function(matrices[1]))


BASELINES = (
    Baseline("SVM1", "bag of words", _BAG_OF_WORDS, svm_cost=0.3),
    Baseline("SVM2", "+ cost-sensitive", _BAG_OF_WORDS, True, svm_cost=0.03),
    Baseline("SVM3", "+ all features", _ALL_FEATURES, svm_cost=0.3),
    Baseline("SVM4", "+ both", _ALL_FEATURES, True, svm_cost=0.01),
    Baseline("SVM5", "+ both, polynomial kernel", _ALL_FEATURES, True, 0.3, polynomial=True),
    Baseline("FM1", "bag of words", _BAG_OF_WORDS),
    Baseline("FM2", "+ cost-sensitive", _BAG_OF_WORDS, True),
    Baseline("FM3", "+ all features", _ALL_FEATURES),
    Baseline("FM4", "+ both", _ALL_FEATURES, True),
)


def _binarize_features(matrix: SparseMatrix, feature_groups: tuple[range, ...]) -> csr_matrix:
    """Return the presence (0 or 1) of each feature in `feature_groups`."""
    values = fill_by_feature_group(dict.fromkeys(feature_groups, 1))[matrix.feature_indices]
    shape = len(matrix.offsets) - 1, FEATURE_COUNT
    presence = csr_matrix((values, matrix.feature_indices, matrix.offsets), shape, copy=True)
    presence.sum_duplicates()
    presence.eliminate_zeros()
    return presence.sign()


def _compute_fm_margins(
    train_matrix: csr_matrix,
    test_matrix: csr_matrix,
    labels: BoolArray,
    cost_sensitive: bool,
    seed: int,
) -> Float64Array:
    """Every feature has factors. Cost-sensitive means oversampling and a searched threshold."""
    train, test = (
        SparseMatrix(m.indptr.astype(np.int64), m.indices, m.data)
        for m in (train_matrix, test_matrix)
    )
    feature_count = train_matrix.shape[1]
    weight_prior_std = np.full(feature_count, _WEIGHT_PRIOR_STD, np.float32)
    factor_prior_std = np.full(feature_count, _FACTOR_PRIOR_STD, np.float32)
    config = TrainingConfig(
        weight_prior_std, factor_prior_std, oversampling_ratio=float(cost_sensitive)
    )
    initial = FactorizationMachine.zeros(feature_count, feature_count)
    logit_threshold = 0.0
    if cost_sensitive:
        folds = assign_stratified_folds(labels, _THRESHOLD_FOLDS, seed)
        scores = compute_held_out_scores(train, labels, folds, initial, config, seed)
        logit_threshold = search_threshold(scores, labels, float(labels.mean()))
    return (
        fit(train, labels, initial, config, seed).compute_scores(test).astype(np.float64)
        - logit_threshold
    )


def _compute_kernel_margins(
    train_matrix: csr_matrix, test_matrix: csr_matrix, labels: BoolArray, cost: float, seed: int
) -> Float64Array:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    sample = by_class[np.linspace(0, len(labels) - 1, min(len(labels), KERNEL_TEXTS), dtype=int)]
    train_matrix, scale = train_matrix[sample], max(train_matrix.nnz / len(labels), 1)

    def kernel(matrix: csr_matrix) -> Any:
        return ((matrix @ train_matrix.T).toarray() / scale + 1) ** 2

    svm = SVC(C=cost, kernel="precomputed", class_weight="balanced")
    svm.fit(kernel(train_matrix), labels[sample])
    blocks = (
        test_matrix[row : row + KERNEL_TEXTS]
        for row in range(0, test_matrix.shape[0], KERNEL_TEXTS)
    )
    return np.concatenate([svm.decision_function(kernel(block)) for block in blocks])
