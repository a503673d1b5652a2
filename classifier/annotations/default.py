"""Build the default annotator from the corpus alone: `python -m classifier.annotations.default`."""

from dataclasses import replace

import numpy as np
import safetensors.numpy
from rich.progress import Progress

from classifier.annotations import outputs
from classifier.annotations.adapter import (
    HEAD_BIAS,
    HEAD_WEIGHT,
    Adapter,
    build_adapter,
    merge_adapter,
)
from classifier.annotations.corpus import (
    LabeledText,
    build_training_set,
    read_corpus,
    read_corpus_files,
)
from classifier.annotations.decoding import DecodingConfig
from classifier.annotations.encoder import Encoder, require_encoder
from classifier.annotations.fine_tuning import FineTuningConfig, fine_tune_encoder
from classifier.annotations.linear_training import create_empty_weights, train_linear_heads
from classifier.annotations.model import DEFAULT_PATH, AnnotatorModel, Stage1Model, Stage2Model
from classifier.annotations.schema import CATEGORIES, EMBEDDING_SIZE
from classifier.annotations.tuning import tune_opinions, tune_suggestions
from classifier.default import read_corpus as read_stage1_corpus
from classifier.model import SuggestionModel

# Suggestions are rare among tips and among messages to companies.
SUGGESTION_PREVALENCE = 0.03
# Between the rates of venue tips, which are mostly praise, and of tweets to companies.
COMPLAINT_PREVALENCE = 0.3
_COLUMN_COUNT = outputs.FIRST_CATEGORY + len(CATEGORIES)
_REFINEMENT_SAMPLING_INTERVAL = 4
_HARD_CASE_REPEAT_COUNT = 4
# Interpolating toward earlier weights makes the model more robust on real text, which differs from
# the corpus (Wortsman et al., 2022).
_REFINEMENT_WEIGHT, _FINE_TUNED_WEIGHT = 0.75, 0.8


def _read_training_texts(*patterns: str) -> list[LabeledText]:
    return [example for example in read_corpus_files(*patterns) if not example.is_held_out]


def _run_fine_tuning(
    encoder: Encoder, initial: Adapter, examples: list[LabeledText], config: FineTuningConfig
) -> Adapter:
    weights = merge_adapter(encoder.read_weights(), initial)
    dataset = build_training_set(examples, CATEGORIES)
    with Progress() as progress:
        task = progress.add_task(f"Fine-tuning on {len(examples):,} texts", total=1)
        return fine_tune_encoder(
            encoder, weights, dataset, config, lambda x: progress.update(task, completed=x)
        )


def train_stage2(encoder: Encoder) -> Adapter:
    heads = {
        HEAD_WEIGHT: np.zeros((_COLUMN_COUNT, EMBEDDING_SIZE), np.float32),
        HEAD_BIAS: np.zeros(_COLUMN_COUNT, np.float32),
    }
    examples = _read_training_texts("annotated/*.tsv", "*.tsv", "hard_cases/*.tsv")
    return _run_fine_tuning(encoder, heads, examples, FineTuningConfig())


def refine_stage2(encoder: Encoder, adapter: Adapter) -> Adapter:
    """Train for one more epoch, on repeated hard cases and a sample of the whole corpus."""
    examples = _read_training_texts("**/*.tsv")[::_REFINEMENT_SAMPLING_INTERVAL]
    examples += _read_training_texts("hard_cases/*.tsv")
    examples += _read_training_texts("annotated/hard_cases/*.tsv") * _HARD_CASE_REPEAT_COUNT
    refined = _run_fine_tuning(encoder, adapter, examples, FineTuningConfig(1, 5e-5, seed=1))
    base, before, after = (
        encoder.read_weights(),
        merge_adapter({}, adapter),
        merge_adapter({}, refined),
    )
    weights = {
        name: before[name] + _REFINEMENT_WEIGHT * (after[name] - before[name]) for name in after
    }
    for name in weights.keys() & base.keys():
        weights[name] = base[name] + _FINE_TUNED_WEIGHT * weights[name]
    return build_adapter(base, weights)


def train_stage1(encoder: Encoder, stage2: Stage2Model) -> Stage1Model:
    """Every whole word of the encoder's vocabulary gets weights, through its stage 2 embedding."""
    vocabulary = encoder.tokenizer.get_vocabulary()
    words = sorted(word for word in vocabulary if word.isascii() and word.isalpha())
    transformer = stage2.load_heads(encoder).transformer
    weights = train_linear_heads(
        build_training_set(_read_training_texts("**/*.tsv"), CATEGORIES),
        create_empty_weights(_COLUMN_COUNT),
        lambda strings: transformer.embed_texts(encoder.tokenizer, strings),
        words,
    )
    return Stage1Model(Stage1Model.encode_weights(weights), CATEGORIES, DecodingConfig())


def tune_model(encoder: Encoder, stage1: Stage1Model, stage2: Stage2Model) -> AnnotatorModel:
    stage1_texts = set(read_stage1_corpus().texts)
    held_out = [x for x in read_corpus() if x.is_held_out and x.text not in stage1_texts]
    model = AnnotatorModel(SuggestionModel.load_default(), stage1, stage2, None, DecodingConfig())
    calibration = tune_suggestions(model, encoder, held_out, SUGGESTION_PREVALENCE)
    model = replace(model, suggestion_calibration=calibration)
    annotated = [example for example in held_out if example.spans is not None]
    return tune_opinions(model, encoder, annotated, COMPLAINT_PREVALENCE)


def build_default_annotator() -> AnnotatorModel:
    encoder = require_encoder()
    stage2 = Stage2Model(safetensors.numpy.save(refine_stage2(encoder, train_stage2(encoder))))
    return tune_model(encoder, train_stage1(encoder, stage2), stage2)


if __name__ == "__main__":
    default_model = build_default_annotator()
    default_model.save(DEFAULT_PATH, include_suggestion_model=False)
    print(f"{DEFAULT_PATH}: model {default_model.fingerprint}")
