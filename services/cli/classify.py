"""`tipcast classify`: label the texts of a file, as they are read."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from services.cli.reading import (
    Columns,
    Encoding,
    File,
    FileFormat,
    Json,
    LexiconFile,
    ReplaceLexicon,
    read_batches,
)
from services.cli.terminal import print_bytes, print_json, print_stderr, sanitize_text
from services.files.options import ReadOptions

ModelFile = Annotated[
    Path | None,
    typer.Option(envvar="TIPCAST_CLASSIFIER", help="From `tipcast train`; else the default."),
]
EncoderSource = Annotated[
    str | None,
    typer.Option(help="A directory with the base encoder, or `none`. By default it is downloaded."),
]
Fast = Annotated[
    bool, typer.Option("--fast", help="Run stage 1 alone: much faster, and less accurate.")
]


def classify_file(
    file: File,
    model: ModelFile = None,
    fast: Fast = False,
    encoder: EncoderSource = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Show the cues, templates and words that decided.")
    ] = False,
    lexicon: LexiconFile = None,
    replace_lexicon: ReplaceLexicon = False,
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Print each text's sentiment and opinions, and whether it is a suggestion or a complaint.

    With --json: one object a line, in input order, as from POST /v1/classify, plus the text's line.
    """
    with _pause_garbage_collection():
        from classifier.annotations.annotator import Annotator
        from classifier.annotations.encoder import load_encoder
        from classifier.annotations.model import AnnotatorModel
        from classifier.results import classify_texts
        from language.sentiment import Lexicon

        annotator = Annotator(
            AnnotatorModel.load(model),
            None if fast else load_encoder(encoder),
            Lexicon(lexicon.read_text("utf-8-sig") if lexicon else "", replace_lexicon),
        )
    text_count = suggestion_count = complaint_count = 0
    for table in read_batches(file, "texts", ReadOptions(columns, encoding, format=file_format)):
        strings = table["text"].to_pylist()
        results = classify_texts(annotator, strings, explain)
        for result, line in zip(results, table["line"].to_pylist(), strict=True):
            result["line"] = line
            suggestion_count += result["is_suggestion"]
            complaint_count += result["is_complaint"]
        text_count += len(results)
        if as_json:
            print_json(results)
        else:
            print_bytes("".join(map(_format_result, results, strings)).encode())
    if not as_json:
        print_stderr(f"Suggestions: {suggestion_count:,} of {text_count:,}")
        print_stderr(f"Complaints: {complaint_count:,} of {text_count:,}")


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Loading creates many objects and no garbage; scanning them takes a fifth of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def _format_result(result: dict[str, Any], text: str) -> str:
    label = "complaint" if result["is_complaint"] else "-"
    label = "suggestion" if result["is_suggestion"] else label
    details = [f"{field}: {result[field]}" for field in ("target", "aspect") if result[field]]
    details += ["{polarity} {category}: {quote}".format_map(x) for x in result["opinions"]]
    details += ["{weight:+.2f} {kind} {text}".format_map(x) for x in result.get("explanation", ())]
    prefix = f"{label:<10}  {result['probability']:.2f}  {result['sentiment']:<8}  "
    lines = [f"{'':{len(prefix)}}  {sanitize_text(line)}\n" for line in dict.fromkeys(details)]
    return "".join([f"{prefix}{sanitize_text(text)}\n", *lines])
