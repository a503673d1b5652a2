"""`tipcast train`: fit a model to labeled suggestions or opinions, or correct one."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from services.cli.classify import EncoderSource
from services.cli.reading import Columns, Encoding, FileFormat, Files, Json, read_table
from services.cli.terminal import print_json, print_stderr, sanitize_text, show_progress
from services.files.options import ReadOptions

if TYPE_CHECKING:
    from classifier.annotations.corpus import LabeledText
    from classifier.annotations.encoder import Encoder
    from classifier.annotations.model import AnnotatorModel
    from classifier.annotations.training import FineTuningOptions
    from classifier.training import Examples, TrainingResult

Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same result.")]

_INCOMPATIBLE_OPTIONS = {
    "--from-scratch": ("--base", "--fine-tune"),
    "--corrections": ("--from-scratch", "--templates", "--prevalence", "--fine-tune"),
    "--opinions": (
        *("--corrections", "--from-scratch", "--templates", "--prevalence"),
        *("--columns", "--format"),
    ),
}


class _Outcome(NamedTuple):
    """A model, with its training report as JSON fields and as text."""

    model: AnnotatorModel
    fields: dict[str, Any]
    summary: str


def train_on_files(
    context: typer.Context,
    files: Files,
    output: Annotated[Path, typer.Option("--output", "-o", help="Where to write the model.")],
    base: Annotated[
        Path | None, typer.Option(help="Start from this model, not from the default one.")
    ] = None,
    from_scratch: Annotated[
        bool, typer.Option("--from-scratch", help="Start from no model at all.")
    ] = False,
    fine_tune: Annotated[
        bool, typer.Option("--fine-tune", help="Train stage 2 too. Needs tipcast[train].")
    ] = False,
    opinions: Annotated[
        bool,
        typer.Option(
            "--opinions",
            help="Train opinions, on the columns text, category, polarity, term and quote.",
        ),
    ] = False,
    corrections: Annotated[
        bool,
        typer.Option(
            "--corrections",
            help="Move the model just enough to get these texts right. One row is enough.",
        ),
    ] = False,
    templates: Annotated[
        Path | None, typer.Option(help="A file from `tipcast templates`, one template a line.")
    ] = None,
    prevalence: Annotated[
        float | None,
        typer.Option(
            help="The proportion of suggestions among the texts that the model will classify. "
            "By default 0.1, or the files' own proportion if that is less."
        ),
    ] = None,
    encoder: EncoderSource = None,
    seed: Seed = 0,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Train a suggestion classifier on files with the columns text and label (1 or 0)."""
    from classifier.annotations import training
    from classifier.annotations.encoder import load_encoder
    from classifier.annotations.model import AnnotatorModel
    from classifier.templates import parse_templates
    from services.files.opinions import read_opinion_files

    _check_options(context)
    refuse_to_overwrite(output, [*files, templates])
    base_model = AnnotatorModel.load(base)
    patterns = parse_templates(templates.read_text("utf-8-sig")) if templates else []
    if fine_tune:
        training.require_pytorch()
    loaded_encoder = load_encoder(encoder) if fine_tune or opinions or corrections else None
    if fine_tune and not loaded_encoder:
        raise ValueError("--fine-tune cannot be combined with --encoder none")
    if opinions:
        opinion_examples = read_opinion_files(files, encoding)
    else:
        examples = read_examples(files, ReadOptions(columns, encoding, format=file_format))
    with show_progress("Training") as advance:
        options = None
        if fine_tune and loaded_encoder:
            options = training.FineTuningOptions(loaded_encoder, seed, lambda x: advance(x, 1))
        if opinions:
            outcome = _fit_opinions(opinion_examples, base_model, loaded_encoder, seed, options)
        elif corrections:
            outcome = _apply_corrections(examples, base_model, loaded_encoder)
        else:
            initial = None if from_scratch else base_model
            stage1 = _fit_stage1(examples, initial, patterns, prevalence, seed)
            outcome = _finish_suggestions(stage1, len(examples.texts), base_model, options)
    model = outcome.model
    model.save(output)
    threshold = (model.suggestion_calibration or model.suggestion_model).threshold
    if as_json:
        identity = {"model": str(output), "fingerprint": model.fingerprint}
        print_json([identity | {"threshold": round(threshold, 4)} | outcome.fields])
    else:
        detail = "" if opinions else f" (threshold {threshold:.2f})"
        print(f"{outcome.summary}\nWrote {sanitize_text(output)}{detail}.")


def read_examples(files: Sequence[Path], options: ReadOptions) -> Examples:
    import numpy as np

    from classifier.training import Examples

    table = read_table(files, "labelled", options)
    return Examples(table["text"].to_pylist(), np.array(table["label"].to_pylist()))


def refuse_to_overwrite(output: Path, inputs: Sequence[Path | None]) -> None:
    """Raise ValueError before any work if `output` is not writable, or is one of `inputs`."""
    if not os.access(output.parent, os.W_OK) or (output.exists() and not output.is_file()):
        raise ValueError(f"cannot write {output}: name a file in a directory that exists")
    if output.exists() and any(path and path.exists() and output.samefile(path) for path in inputs):
        raise ValueError(f"{output} is also an input, and writing it would destroy that")


def _check_options(context: typer.Context) -> None:
    present = {
        parameter.opts[0]
        for parameter in context.command.params
        if context.params.get(str(parameter.name)) != parameter.default
    }
    for option, others in _INCOMPATIBLE_OPTIONS.items():
        if option in present and (conflicts := [other for other in others if other in present]):
            raise ValueError(f"{option} cannot be combined with {' or '.join(conflicts)}")


def _format_scores(scores: dict[str, float]) -> str:
    return "precision {precision}, recall {recall}, F1 {f1}".format_map(scores)


def _fit_stage1(
    examples: Examples,
    base: AnnotatorModel | None,
    templates: list[str],
    prevalence: float | None,
    seed: int,
) -> TrainingResult:
    from classifier.training import InsufficientTrainingDataError, train_model

    initial = base.suggestion_model if base else None
    try:
        return train_model(examples, initial, templates, prevalence, seed)
    except InsufficientTrainingDataError as error:
        raise ValueError(f"{error}. To fix the labels of a few texts, add --corrections") from None


def _finish_suggestions(
    stage1: TrainingResult, row_count: int, base: AnnotatorModel, options: FineTuningOptions | None
) -> _Outcome:
    """Fine-tune stage 2 if there are `options`; otherwise stage 1 decides alone."""
    from classifier.annotations.training import fine_tune_suggestions
    from classifier.metrics import compute_metrics

    labels = stage1.examples.labels
    if options:
        model, scores = fine_tune_suggestions(base, stage1, options)
    else:
        model = replace(
            base, suggestion_model=stage1.model, suggestion_calibration=None, corrections={}
        )
        scores = compute_metrics(stage1.held_out_predictions, labels)
    scores = {name: round(value, 1) for name, value in scores.items()}
    fields = {
        "rows": row_count,
        "distinct_texts": len(labels),
        "suggestions": int(labels.sum()),
        "prevalence": round(stage1.prevalence, 4),
        "held_out": scores,
    }
    summary = (
        f"Trained on {len(labels):,} distinct texts of {row_count:,}, "
        f"{labels.mean():.1%} of them suggestions.\n"
        f"The threshold suits texts of which {stage1.prevalence:.1%} are (--prevalence).\n"
        f"On the held-out texts that chose it: {_format_scores(scores)}."
    )
    return _Outcome(model, fields, summary)


def _fit_opinions(
    examples: list[LabeledText],
    base: AnnotatorModel,
    encoder: Encoder | None,
    seed: int,
    options: FineTuningOptions | None,
) -> _Outcome:
    from classifier.annotations.training import train_opinions

    model, scores = train_opinions(base, examples, encoder, seed, options)
    categories = model.stage1.categories
    summary = (
        f"Trained on {len(examples):,} distinct texts, with the categories "
        f"{sanitize_text(', '.join(categories))}.\n"
        f"(Category, polarity) pairs of held-out texts: {_format_scores(scores['pairs'])}."
    )
    fields = {"distinct_texts": len(examples), "categories": categories, "held_out": scores}
    return _Outcome(model, fields, summary)


def _apply_corrections(
    examples: Examples, base: AnnotatorModel, encoder: Encoder | None
) -> _Outcome:
    from classifier.annotations.training import add_corrections, predict_suggestions

    model = add_corrections(base, examples)
    before, after = (
        predict_suggestions(version, encoder, examples.texts) == examples.labels
        for version in (base, model)
    )
    for text, is_correct in zip(examples.texts, after, strict=True):
        if not is_correct:
            print_stderr(
                f"Not corrected, since another row has the opposite label: {sanitize_text(text)}"
            )
    fields = {"rows": len(after), "right_before": int(before.sum()), "right": int(after.sum())}
    summary = f"Right: {after.sum():,} of {len(after):,}, from {before.sum():,} before."
    return _Outcome(model, fields, summary)
