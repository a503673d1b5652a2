"""`tipcast templates`: mine frequent word sequences from feedback."""

from typing import Annotated

import typer

from services.cli.reading import Columns, Encoding, File, FileFormat, Json, read_table
from services.cli.terminal import print_bytes, print_json, print_stderr
from services.files.options import ReadOptions


def print_templates(
    file: File,
    min_length: Annotated[int, typer.Option(help="Minimum words per template.")] = 2,
    max_length: Annotated[int, typer.Option(help="Maximum words per template.")] = 5,
    min_support: Annotated[int, typer.Option(help="Minimum matching sentences.")] = 5,
    limit: Annotated[int, typer.Option(help="Keep this many, by support.")] = 200,
    domain_words: Annotated[
        str, typer.Option(help="Words to leave out, such as your products: lumia,windows.")
    ] = "",
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    file_format: FileFormat = None,
    as_json: Json = False,
) -> None:
    """Mine templates, such as "would be nice if", from a file of suggestions.

    Each line has a template, a tab and its support. Save them for `tipcast train --templates`.
    """
    from classifier.templates import MiningConfig, mine_templates

    config = MiningConfig(min_length, max_length, min_support, limit, domain_words.split(","))
    table = read_table([file], "texts", ReadOptions(columns, encoding, format=file_format))
    templates = mine_templates(table["text"].to_pylist(), config)
    if not templates:
        print_stderr(
            f"No template is in {min_support} sentences or more. Try a lower --min-support."
        )
    if as_json:
        print_json(
            {"template": " ".join(words), "support": support} for words, support in templates
        )
    else:
        print_bytes(
            "".join(f"{' '.join(words)}\t{support}\n" for words, support in templates).encode()
        )
