"""Fit calibrations and thresholds to held-out texts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from classifier.annotations.annotator import Annotator, combine_suggestion_logits
from classifier.annotations.clauses import ParsedTexts, parse_texts
from classifier.annotations.corpus import LabeledText
from classifier.annotations.decoding import (
    Calibration,
    Decoder,
    DecodingConfig,
    compute_complaint_logits,
)
from classifier.annotations.encoder import Encoder
from classifier.annotations.evaluation import compute_set_scores
from classifier.annotations.lexicon_override import get_built_in_lexicon
from classifier.annotations.model import AnnotatorModel
from classifier.annotations.outputs import Predictions
from classifier.calibration import fit_platt_scaling, search_threshold
from language.arrays import Float32Array
from language.texts import Texts
from language.tokens import tokenize_texts

_OPINION_THRESHOLDS = (0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
# With fewer held-out examples of either class, the logits stay uncalibrated.
_MIN_EXAMPLES_PER_CLASS = 3


def _parse_examples(examples: Sequence[LabeledText]) -> ParsedTexts:
    texts = Texts.from_strings(example.text for example in examples)
    return parse_texts(texts, tokenize_texts(texts))


def _fit_calibration(
    logits: Float32Array, labels: Sequence[bool], prevalence: float
) -> Calibration:
    """Return Platt scaling, and the threshold with the best F1, at a positive rate `prevalence`."""
    is_positive = np.array(labels, np.bool_)
    if np.bincount(is_positive, minlength=2).min() < _MIN_EXAMPLES_PER_CLASS:
        return Calibration()
    slope, intercept = fit_platt_scaling(logits, is_positive, prevalence)
    is_accepted = logits >= search_threshold(logits, is_positive, prevalence)
    true_rate = prevalence * is_accepted[is_positive].mean()
    false_rate = (1 - prevalence) * is_accepted[~is_positive].mean()
    # For calibrated probabilities, the best threshold is half of the best F1 (Lipton et al., 2014).
    # That varies far less between samples than the threshold that the search finds.
    half_f1 = true_rate / (true_rate + false_rate + prevalence)
    return Calibration(slope, intercept, float(half_f1.clip(0.001)))


def tune_suggestions(
    model: AnnotatorModel, encoder: Encoder, held_out: Sequence[LabeledText], prevalence: float
) -> Calibration:
    """Calibrate the combined suggestion logit. Neither stage was trained on `held_out`."""
    parsed = _parse_examples(held_out)
    probabilities = model.suggestion_model.predict_probabilities(parsed.texts, parsed.tokens)
    logits = combine_suggestion_logits(
        probabilities, model.stage2.load_heads(encoder).predict(parsed), model.stage1_weight
    )
    return _fit_calibration(logits, [bool(x.is_suggestion) for x in held_out], prevalence)


def tune_opinions(
    model: AnnotatorModel,
    encoder: Encoder | None,
    held_out: Sequence[LabeledText],
    prevalence: float,
) -> AnnotatorModel:
    """Fit stage 1's DecodingConfig, and stage 2's if it has one. `prevalence` is of complaints."""
    parsed, heads = _parse_examples(held_out), model.stage1.heads
    word_rows = heads.find_word_rows(parsed)
    expected = [example.opinions for example in held_out]

    def fit_config(predictions: Predictions) -> DecodingConfig:
        labels = [example.is_complaint for example in held_out]
        complaint = _fit_calibration(compute_complaint_logits(predictions)[0], labels, prevalence)
        decoder = Decoder(parsed, predictions, model.stage1.categories, word_rows, heads.weights)

        def compute_f1(config: DecodingConfig) -> float:
            opinion_lists = decoder.decode_opinions(config)["opinions"].to_pylist()
            actual = [{(x["category"], x["polarity"]) for x in row} for row in opinion_lists]
            return compute_set_scores(expected, actual)["f1"]

        return max((DecodingConfig(complaint, x) for x in _OPINION_THRESHOLDS), key=compute_f1)

    stage1_config = fit_config(heads.predict(parsed, word_rows, get_built_in_lexicon()))
    stage2_config = model.stage2_decoding and fit_config(
        Annotator(model, encoder).predict_stage2(parsed, word_rows)
    )
    stage1 = replace(model.stage1, decoding=stage1_config)
    return replace(model, stage1=stage1, stage2_decoding=stage2_config)
