"""`tipcast evaluate classifier`: Dong et al.'s table on a file of labelled texts."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from services.cli.classify import EncoderSource
from services.cli.reading import Columns, Encoding, File, FileFormat, Json, read_table
from services.cli.terminal import print_json, print_stderr, print_table, show_progress
from services.cli.train import Seed, read_examples, refuse_to_overwrite
from services.files.options import ReadOptions

if TYPE_CHECKING:
    from classifier.training import Examples

_HEADINGS = ("Precision", "Recall", "F1", "Others: P", "R", "F1", "Accuracy")


def evaluate_classifier(
    file: File,
    feedback: Annotated[
        Path | None,
        typer.Option(help="Mine templates from these texts, not from the training folds."),
    ] = None,
    folds: Annotated[int, typer.Option(min=2, max=20)] = 5,
    repeats: Annotated[int, typer.Option(min=1, max=20)] = 3,
    plot: Annotated[
        Path | None, typer.Option(help="Draw precision against recall, as .png, .svg or .pdf.")
    ] = None,
    score: Annotated[
        Path | None, typer.Option(help="Only score this model (or `default`) on the whole file.")
    ] = None,
    encoder: EncoderSource = None,
    seed: Seed = 0,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Cross-validate SVM1-5 and FM1-4 of Dong et al., the default model and `tipcast train`."""
    if score and (plot or feedback):
        raise ValueError("--score cannot be combined with --plot or --feedback")
    if not score and not (find_spec("sklearn") and find_spec("matplotlib")):
        raise ValueError("this needs scikit-learn and matplotlib: install tipcast[evaluate]")
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise ValueError("the name of the --plot file must end in .png, .svg or .pdf")
        refuse_to_overwrite(plot, [file, feedback])
    examples = read_examples([file], ReadOptions(columns, encoding, format=file_format))
    if score:
        _score_model(score, encoder, examples, as_json)
        return

    from classifier.evaluation import experiment

    sentences = None
    if feedback:
        sentences = read_table([feedback], "texts", ReadOptions(encoding=encoding))[
            "text"
        ].to_pylist()
    with show_progress("Folds") as on_progress:
        results = experiment.cross_validate(examples, sentences, folds, repeats, seed, on_progress)
    texts, suggestions = len(examples.labels), int(examples.labels.sum())
    if as_json:
        systems = [
            {"name": result.name, "description": result.description, **result.summarize_metrics()}
            for result in results
        ]
        design = {"folds": folds, "repeats": repeats, "seed": seed}
        print_json([{"texts": texts, "suggestions": suggestions, **design, "systems": systems}])
    else:
        rows = []
        for result in results:
            summary = result.summarize_metrics()
            cells = [f"{metric['mean']:.1f}" for metric in summary.values()]
            cells[2] += f" ±{summary['f1']['spread']:.1f}"
            rows.append([f"{result.name} {result.description}", *cells])
        title = f"{texts:,} texts, {suggestions:,} suggestions; {folds} folds, {repeats} times"
        print_table(["System", *_HEADINGS], rows, f"{title}; ± is a standard deviation over folds")
    if plot:
        experiment.plot_precision_recall(results, plot)
        print_stderr(f"Wrote {plot}")


def _score_model(path: Path, encoder: str | None, examples: Examples, as_json: bool) -> None:
    from classifier.annotations.encoder import load_encoder
    from classifier.annotations.model import AnnotatorModel
    from classifier.annotations.training import predict_suggestions
    from classifier.metrics import compute_metrics

    model = AnnotatorModel.load(None if path == Path("default") else path)
    loaded_encoder = load_encoder(encoder) if model.suggestion_calibration else None
    predictions = predict_suggestions(model, loaded_encoder, examples.texts)
    scores = compute_metrics(predictions, examples.labels)
    if as_json:
        print_json([{name: round(value, 2) for name, value in scores.items()}])
    else:
        print_table(_HEADINGS, [[f"{value:.1f}" for value in scores.values()]])
