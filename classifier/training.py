"""Train a suggestion model on labelled texts, or correct it with a few examples."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifier.calibration import (
    assign_stratified_folds,
    fit_platt_scaling,
    search_threshold,
    sigmoid,
)
from classifier.cues import load_cue_families
from classifier.factorization_machine import FactorizationMachine
from classifier.features import (
    CLASS_NGRAMS,
    CUES,
    FEATURE_COUNT,
    HASHTAGS,
    NGRAMS,
    PATTERNS,
    TEMPLATES,
    WORDS,
    FeatureExtractor,
    SparseMatrix,
    fill_by_feature_group,
)
from classifier.model import FACTORED_FEATURE_COUNT, SuggestionModel
from classifier.sgd import TrainingConfig, fit
from language.arrays import BoolArray, Float32Array, Float64Array, Int64Array
from language.texts import Texts
from language.tokens import tokenize_texts

FOLDS = 5
MIN_TEXTS = 20
MIN_PER_CLASS = FOLDS

# Labelled files are usually enriched with suggestions. In a stream, about one text in ten is one.
STREAM_PREVALENCE = 0.1

DEFAULT_CONFIG = TrainingConfig(
    weight_prior_std=fill_by_feature_group(
        {CUES: 0.4, TEMPLATES: 0.15, WORDS: 1.3, HASHTAGS: 1.3, NGRAMS: 1.3, CLASS_NGRAMS: 0.5}
    ),
    factor_prior_std=fill_by_feature_group({CUES: 0.25, TEMPLATES: 0.1}),
    oversampling_ratio=0.5,
    naive_bayes_exponent=0.5,
)
# The base model's scores are multiplied by this to give the prior mean.
_WARM_START_SCALE = 0.5

# A correction mostly updates n-grams with zero weight, which few other texts contain.
_CORRECTION_RATES = fill_by_feature_group({PATTERNS: 0.005, WORDS: 0.2, HASHTAGS: 0.2, NGRAMS: 1.0})
# Learning rate scale of features with nonzero weight, for each epoch until all texts are correct.
_KNOWN_FEATURE_RATES = np.geomspace(0.001, 0.3, 1200)
_CORRECTION_MARGIN = 1.0


class Examples(NamedTuple):
    texts: Sequence[str]
    labels: BoolArray

    def select_rows(self, indices: Int64Array) -> "Examples":
        return Examples([self.texts[index] for index in indices], self.labels[indices])

    def get_text_ids(self) -> Int64Array:
        """Return an id per text. Texts that differ only in case or punctuation share an id."""
        ids_by_text: dict[str, int] = {}
        keys = (" ".join(re.findall(r"\w+", text.casefold())) or text for text in self.texts)
        return np.array([ids_by_text.setdefault(key, len(ids_by_text)) for key in keys], np.int64)

    def drop_duplicates(self) -> "Examples":
        """Keep the first of each set of duplicates, with the majority label; a tie is positive."""
        text_ids = self.get_text_ids()
        _, first_indices, copy_counts = np.unique(text_ids, return_index=True, return_counts=True)
        return Examples(
            self.select_rows(first_indices).texts,
            2 * np.bincount(text_ids, self.labels) >= copy_counts,
        )

    def extract_features(self, features: FeatureExtractor) -> SparseMatrix:
        texts = Texts.from_strings(self.texts)
        return features.extract_features(texts, tokenize_texts(texts))

    def compute_margins(self, model: SuggestionModel) -> Float64Array:
        """Return each text's score minus the model's threshold, in log odds."""
        return (
            model.machine.compute_scores(self.extract_features(model.features)).astype(np.float64)
            - model.logit_threshold
        )


class TrainingResult(NamedTuple):
    """A model, with its deduplicated examples and their cross-validated predictions."""

    model: SuggestionModel
    examples: Examples
    held_out_predictions: BoolArray
    prevalence: float


class InsufficientTrainingDataError(ValueError):
    """There are too few texts, or too few of one class."""


def require_enough_examples(labels: BoolArray, min_texts: int, min_per_class: int) -> None:
    positive_count = int(labels.sum())
    negative_count = len(labels) - positive_count
    if len(labels) and not (positive_count and negative_count):
        raise InsufficientTrainingDataError(
            f"there is only one class: every text has the label {int(labels[0])}, and both "
            "suggestions (1) and other texts (0) are needed"
        )
    if len(labels) < min_texts or min(positive_count, negative_count) < min_per_class:
        raise InsufficientTrainingDataError(
            f"too few rows: {min_texts} distinct texts are needed, at least {min_per_class} of "
            f"each class, and there are {positive_count} with label 1 and "
            f"{negative_count} with label 0"
        )


def compute_held_out_scores(
    matrix: SparseMatrix,
    labels: BoolArray,
    folds: Int64Array,
    initial: FactorizationMachine,
    config: TrainingConfig,
    seed: int,
) -> Float32Array:
    """Return each row's score from a machine fitted to the other `folds`."""
    scores = np.empty(len(labels), np.float32)
    for fold in np.unique(folds):
        train, test = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        machine = fit(matrix.select_rows(train), labels[train], initial, config, seed)
        scores[test] = machine.compute_scores(matrix.select_rows(test))
    return scores


def _initialize_from_cue_priors() -> FactorizationMachine:
    machine = FactorizationMachine.zeros(FEATURE_COUNT, FACTORED_FEATURE_COUNT)
    priors = [family.prior for family in load_cue_families().values()]
    machine.weights[: len(priors)] = priors
    return machine


def train_model(
    examples: Examples,
    base: SuggestionModel | None,
    templates: Sequence[str] = (),
    prevalence: float | None = None,
    seed: int = 0,
    config: TrainingConfig = DEFAULT_CONFIG,
) -> TrainingResult:
    """Fit a model, warm-started from `base`, then calibrate it and choose its threshold.

    Both use cross-validated scores, reweighted to a positive rate of `prevalence` (by default the
    examples' own rate, at most `STREAM_PREVALENCE`).
    """
    examples = examples.drop_duplicates()
    labels = examples.labels
    require_enough_examples(labels, MIN_TEXTS, MIN_PER_CLASS)
    if prevalence is None:
        prevalence = min(float(labels.mean()), STREAM_PREVALENCE)
    if not 0 < prevalence < 1:
        raise ValueError(f"the prevalence must be between 0 and 1, not {prevalence}")
    features = (base.features if base else FeatureExtractor.load_standard()).with_templates(
        templates
    )
    initial = (
        base.machine.rescale_scores(_WARM_START_SCALE) if base else _initialize_from_cue_priors()
    )
    matrix = examples.extract_features(features)

    folds = assign_stratified_folds(labels, FOLDS, seed)
    scores = compute_held_out_scores(matrix, labels, folds, initial, config, seed)
    slope, intercept = fit_platt_scaling(scores, labels, prevalence)
    log_odds = slope * scores + intercept
    logit_threshold = search_threshold(log_odds, labels, prevalence)
    machine = fit(matrix, labels, initial, config, seed).rescale_scores(slope, intercept)
    threshold = float(sigmoid(np.array(logit_threshold)).clip(0.001, 0.999))
    return TrainingResult(
        SuggestionModel(features, machine, threshold),
        examples,
        log_odds >= logit_threshold,
        prevalence,
    )


def apply_corrections(base: SuggestionModel, corrections: Examples) -> SuggestionModel:
    """Return `base` updated just enough to classify `corrections` as labelled.

    All labels may be of one class. If duplicates have different labels, the last one is used.
    """
    if not corrections.texts:
        raise InsufficientTrainingDataError("there are no corrections")
    text_ids = corrections.get_text_ids()
    latest = dict(zip(text_ids.tolist(), corrections.labels.tolist(), strict=True))
    labels = np.array([latest[text_id] for text_id in text_ids.tolist()])
    matrix = corrections.extract_features(base.features)

    # Shift the threshold to a score of 0, so that misclassified texts have the largest gradients.
    machine = base.machine.rescale_scores(1, -base.logit_threshold)
    rates = FactorizationMachine(
        np.append(_CORRECTION_RATES, np.float32(0)), np.zeros_like(machine.factors)
    )
    known, signs = np.flatnonzero(machine.weights[:FEATURE_COUNT]), np.where(labels, 1, -1)
    for rate_scale in _KNOWN_FEATURE_RATES:
        violations = np.flatnonzero(signs * machine.compute_scores(matrix) < _CORRECTION_MARGIN)
        if not len(violations):
            break
        rates.weights[known] = rate_scale * _CORRECTION_RATES[known]
        machine.run_sgd_epoch(matrix, labels, violations, rates)
    return SuggestionModel(
        base.features, machine.rescale_scores(1, base.logit_threshold), base.threshold
    )
