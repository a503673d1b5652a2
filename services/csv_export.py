"""CSV in which no cell can be read as a spreadsheet formula."""

import csv
import io
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

_FORMULA_PREFIXES = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """A text that begins like a formula gets a leading apostrophe. A list has one item a line."""
    # Quoting every text keeps it in one cell in locales where a semicolon also separates cells.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(header)
    writer.writerows(map(_format_cell, row) for row in rows)


def format_csv(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    write_csv(output := io.StringIO(), header, rows)
    return output.getvalue()


def _format_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat(timespec="seconds").replace("+00:00", "Z")
    if isinstance(value, list):
        value = "\n".join(value)
    if isinstance(value, str) and (
        not value[:1].isprintable() or value.lstrip().startswith(_FORMULA_PREFIXES)
    ):
        return "'" + value
    return value
