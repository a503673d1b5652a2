"""`tipcast export`: the retained tips, their analysis and the model's parameters, as tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.terminal import sanitize_text
from services.csv_export import write_csv

if TYPE_CHECKING:
    import pyarrow as pa

PARAMETER_TABLES = ("topics", "topic_words", "words")
TABLES = (*PARAMETER_TABLES, "venues", "tips", "opinions", "themes")


def export_tables(
    directory: Annotated[
        Path, typer.Argument(metavar="DIRECTORY", help="Created if it is missing.")
    ],
    url: Url = DEFAULT_URL,
    token: Token = None,
    file_format: Annotated[
        Literal["parquet", "csv"], typer.Option("--format", envvar="TIPCAST_EXPORT_FORMAT")
    ] = "parquet",
    tables: Annotated[
        str, typer.Option(help="The tables to write, separated by commas.")
    ] = ",".join(TABLES),
) -> None:
    """Write one file for each table, and print its path."""
    names = dict.fromkeys(name.strip() for name in tables.split(","))
    if unknown := names.keys() - set(TABLES):
        raise ValueError(f"--tables names {min(unknown)!r}; the tables are {', '.join(TABLES)}")
    client = create_client(url, token)
    parameters = client.export_parameters() if names.keys() & PARAMETER_TABLES else {}
    for name in names:
        pages = iter([parameters[name]]) if name in parameters else client.iter_table_pages(name)
        first_page = next(pages)
        directory.mkdir(parents=True, exist_ok=True)
        path = directory / f"{name}.{file_format}"
        # A failed export must not leave a truncated file in place of a complete one.
        partial_path = path.with_name(f".{path.name}.part")
        try:
            write_file = _write_parquet if file_format == "parquet" else _write_csv
            write_file(partial_path, first_page.schema, chain([first_page], pages))
            partial_path.replace(path)
        finally:
            partial_path.unlink(missing_ok=True)
        print(sanitize_text(path))


def _write_parquet(path: Path, schema: pa.Schema, pages: Iterable[pa.Table]) -> None:
    import pyarrow.parquet as pq

    with pq.ParquetWriter(path, schema) as writer:
        for page in pages:
            writer.write_table(page)


def _write_csv(path: Path, schema: pa.Schema, pages: Iterable[pa.Table]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, schema.names, chain.from_iterable(map(_iter_rows, pages)))


def _iter_rows(page: pa.Table) -> Iterator[tuple[object, ...]]:
    return zip(*page.to_pydict().values(), strict=True)
