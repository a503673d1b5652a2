"""Adapt a model to a user's labels: corrections, suggestions and opinions."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from classifier.annotations import outputs
from classifier.annotations.adapter import HEAD_BIAS, HEAD_WEIGHT, merge_adapter
from classifier.annotations.annotator import Annotator, hash_wordings
from classifier.annotations.corpus import LabeledText, build_training_set, read_corpus
from classifier.annotations.decoding import DecodingConfig
from classifier.annotations.encoder import Encoder
from classifier.annotations.evaluation import Scores, score_opinions
from classifier.annotations.linear_training import train_linear_heads
from classifier.annotations.model import AnnotatorModel, Stage1Model, Stage2Model
from classifier.annotations.schema import CATEGORIES
from classifier.annotations.tuning import tune_opinions, tune_suggestions
from classifier.calibration import assign_stratified_folds
from classifier.metrics import compute_metrics
from classifier.training import (
    Examples,
    InsufficientTrainingDataError,
    TrainingResult,
    apply_corrections,
    require_enough_examples,
    train_model,
)
from language.arrays import BoolArray, Float32Array
from language.texts import Texts
from language.tokens import tokenize_texts

MAX_CATEGORIES = 64
MIN_OPINION_TEXTS = 20
MIN_FINE_TUNING_TEXTS = 100
MIN_FINE_TUNING_TEXTS_PER_CLASS = 20

# One of this many folds is held out for calibration.
_FOLD_COUNT = 6
_LEARNING_RATE = 1e-4
# Stage 2 is usually the more accurate, but a few texts may not be enough to train it.
_STAGE1_WEIGHTS = (0.3, 0.9)
_MIN_EPOCHS, _MAX_EPOCHS, _TARGET_PRESENTATION_COUNT = 3, 8, 10_000
# Corpus texts per user text. They keep the heads for which the user has no labels from drifting.
_REPLAY_RATIO = 0.3


class FineTuningOptions(NamedTuple):
    encoder: Encoder
    seed: int = 0
    #: Receives the completed fraction.
    report_progress: Callable[[float], None] = lambda fraction: None


def require_pytorch() -> None:
    if find_spec("torch") is None:
        raise ValueError("--fine-tune needs PyTorch: run pip install 'tipcast[train]'")


def add_corrections(base: AnnotatorModel, examples: Examples) -> AnnotatorModel:
    """Correct stage 1, so that similar texts follow, and pin the texts' labels in both stages."""
    model = replace(base, suggestion_model=apply_corrections(base.suggestion_model, examples))
    if base.suggestion_calibration is None:
        return model
    hashes = hash_wordings(tokenize_texts(Texts.from_strings(examples.texts)))
    labels = dict(zip(hashes.tolist(), examples.labels.tolist(), strict=True))
    return replace(model, corrections=base.corrections | labels)


def _select_columns(
    weights: Float32Array, old_categories: Sequence[str], categories: Sequence[str]
) -> Float32Array:
    """Reorder the category columns (the last axis); a new category starts from zero."""
    indices = {name: outputs.FIRST_CATEGORY + index for index, name in enumerate(old_categories)}
    columns = [*range(outputs.FIRST_CATEGORY), *(indices.get(name, -1) for name in categories)]
    padded = np.concatenate([weights, np.zeros_like(weights[..., :1])], axis=-1)
    return np.ascontiguousarray(padded[..., columns])


def _fine_tune_stage2(
    base: AnnotatorModel,
    examples: list[LabeledText],
    categories: Sequence[str],
    options: FineTuningOptions,
) -> Stage2Model:
    from classifier.annotations.fine_tuning import FineTuningConfig, fine_tune_encoder

    weights = merge_adapter(options.encoder.read_weights(), base.stage2.read_adapter())
    old_categories = base.stage1.categories if base.stage2_decoding else ()
    for name in (HEAD_WEIGHT, HEAD_BIAS):
        weights[name] = _select_columns(weights[name].T, old_categories, categories).T.copy()

    corpus = [example for example in read_corpus() if example.spans is not None]
    order = np.random.default_rng(options.seed).permutation(len(corpus))
    replayed = [corpus[index] for index in order[: int(_REPLAY_RATIO * len(examples))]]
    # The user's definition of a suggestion, or the user's categories, replace the corpus's.
    if examples[0].is_suggestion is not None:
        replayed = [example._replace(is_suggestion=None) for example in replayed]
    if tuple(categories) != CATEGORIES:
        replayed = [example._replace(spans=None) for example in replayed]
    epoch_count = math.ceil(_TARGET_PRESENTATION_COUNT / len(examples))
    epoch_count = min(max(epoch_count, _MIN_EPOCHS), _MAX_EPOCHS)
    config = FineTuningConfig(epoch_count, _LEARNING_RATE, 0.0, options.seed)
    dataset = build_training_set(examples + replayed, categories)
    adapter = fine_tune_encoder(options.encoder, weights, dataset, config, options.report_progress)
    return Stage2Model(safetensors.numpy.save(adapter))


def _split_examples(
    examples: Sequence[LabeledText], labels: BoolArray, seed: int
) -> tuple[list[LabeledText], list[LabeledText]]:
    """Return (training texts, held-out texts), with the same rate of `labels` in both."""
    is_held_out = assign_stratified_folds(labels, _FOLD_COUNT, seed) == 0
    train, held_out = (
        [examples[x] for x in np.flatnonzero(mask).tolist()] for mask in (~is_held_out, is_held_out)
    )
    return train, held_out


def fine_tune_suggestions(
    base: AnnotatorModel, stage1: TrainingResult, options: FineTuningOptions
) -> tuple[AnnotatorModel, Scores]:
    """Train stage 2 on the examples of `stage1`. Return the model and its held-out scores."""
    texts, labels = stage1.examples
    require_enough_examples(labels, MIN_FINE_TUNING_TEXTS, MIN_FINE_TUNING_TEXTS_PER_CLASS)
    train, held_out = _split_examples(
        list(map(LabeledText, texts, labels.tolist())), labels, options.seed
    )
    stage2 = _fine_tune_stage2(base, train, base.stage1.categories, options)

    def convert_examples(examples: list[LabeledText]) -> Examples:
        return Examples([x.text for x in examples], np.array([x.is_suggestion for x in examples]))

    # Calibration needs a stage 1 that has not seen the held-out texts either.
    partial = train_model(
        convert_examples(train),
        base.suggestion_model,
        stage1.model.features.templates,
        stage1.prevalence,
        options.seed,
    )
    model = replace(base, suggestion_model=partial.model, stage2=stage2, corrections={})
    test, results = convert_examples(held_out), []
    for weight in _STAGE1_WEIGHTS:
        model = replace(model, stage1_weight=weight)
        calibration = tune_suggestions(model, options.encoder, held_out, stage1.prevalence)
        model = replace(model, suggestion_calibration=calibration)
        predictions = predict_suggestions(model, options.encoder, test.texts)
        results.append((model, compute_metrics(predictions, test.labels)))
    model, scores = max(results, key=lambda result: result[1]["f1"])
    return replace(model, suggestion_model=stage1.model), scores


def predict_suggestions(
    model: AnnotatorModel, encoder: Encoder | None, strings: Sequence[str]
) -> BoolArray:
    annotator = Annotator(model, encoder if model.suggestion_calibration else None)
    annotations = annotator.annotate_texts(Texts.from_strings(strings), embed=False)
    return np.array(annotations["is_suggestion"], np.bool_)


def train_opinions(
    base: AnnotatorModel,
    examples: list[LabeledText],
    encoder: Encoder | None,
    seed: int = 0,
    fine_tuning: FineTuningOptions | None = None,
) -> tuple[AnnotatorModel, dict[str, Scores]]:
    """Train on opinion labels. Return the model and its held-out scores.

    If `examples` have a category that `base` lacks, the model has their categories alone. Without
    `fine_tuning`, stage 1 decides opinions alone.
    """
    names = {category for example in examples for category, _ in example.opinions}
    min_count = MIN_FINE_TUNING_TEXTS if fine_tuning else MIN_OPINION_TEXTS
    if len(examples) < min_count or not names:
        raise InsufficientTrainingDataError(
            f"too few rows: {min_count} distinct texts and one opinion are needed, and there are "
            f"{len(examples)} texts with {len(names)} categories"
        )
    if len(names) > MAX_CATEGORIES:
        raise ValueError(f"there are {len(names)} categories, and the limit is {MAX_CATEGORIES}")
    old_categories, prior = base.stage1.categories, base.stage1.heads.weights
    categories = old_categories if names <= set(old_categories) else tuple(sorted(names))
    prior = prior._replace(
        ngram_weights=_select_columns(prior.ngram_weights, old_categories, categories),
        dense_weights=_select_columns(prior.dense_weights, old_categories, categories),
    )

    def encode_stage1(subset: list[LabeledText]) -> bytes:
        embed_words = encoder.embed_texts if encoder else None
        weights = train_linear_heads(build_training_set(subset, categories), prior, embed_words)
        return Stage1Model.encode_weights(weights)

    is_complaint = np.array([example.is_complaint for example in examples])
    train, held_out = _split_examples(examples, is_complaint, seed)
    stage1 = Stage1Model(encode_stage1(train), categories, DecodingConfig())
    model = replace(base, stage1=stage1, stage2_decoding=None)
    if fine_tuning:
        stage2 = _fine_tune_stage2(base, train, categories, fine_tuning)
        model = replace(model, stage2=stage2, stage2_decoding=DecodingConfig())
    model = tune_opinions(model, encoder, held_out, float(is_complaint.mean()))
    texts = Texts.from_strings(example.text for example in held_out)
    annotations = Annotator(model, encoder if fine_tuning else None).annotate_texts(
        texts, embed=False
    )
    stage1 = replace(model.stage1, content=encode_stage1(examples))
    return replace(model, stage1=stage1), score_opinions(held_out, annotations)
