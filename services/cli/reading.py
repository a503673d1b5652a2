"""The options of every command that reads a file, and the reporting of rejected rows."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from services.cli.terminal import print_stderr, show_progress
from services.files.options import Format, ReadOptions

if TYPE_CHECKING:
    import pyarrow as pa

    from services.files.reader import InputFile
    from streams.events.validation import Rejection

_FILE_HELP = (
    "CSV, TSV, JSON, JSON Lines, Parquet, .xlsx or text, optionally gzipped; - is standard input."
)
_MAX_TERMINAL_REJECTIONS = 100

File = Annotated[Path, typer.Argument(metavar="FILE", help=_FILE_HELP)]
Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=_FILE_HELP)]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns",
        help="The fields by name or path (text=notes,user=actor.id), or in order (id,-,text).",
    ),
]
Encoding = Annotated[str, typer.Option("--encoding", help="Such as latin-1, cp1252 or utf-16.")]
Dates = Annotated[
    Literal["day-first", "month-first"] | None,
    typer.Option("--dates", help="How to read a date such as 01/02/2024."),
]
Records = Annotated[
    str | None,
    typer.Option("--records", help="The path to the list in a JSON document, or a sheet's name."),
]
Constants = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="FIELD=VALUE", help="A value for every row. May be repeated."),
]
Passthrough = Annotated[
    str | None,
    typer.Option("--passthrough", help="Columns or paths to copy to annotated events, as a,b.c"),
]
Timezone = Annotated[
    str | None,
    typer.Option("--timezone", help="The zone of times without one, such as America/Chicago."),
]
FileFormat = Annotated[
    Format | None, typer.Option("--format", help="Overrides the detected format.")
]
LexiconFile = Annotated[
    Path | None, typer.Option(help="A file that extends the sentiment lexicon.")
]
ReplaceLexicon = Annotated[
    bool, typer.Option("--replace-lexicon", help="Use the --lexicon file alone.")
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class RejectionReporter:
    """Prints rejected rows to standard error, and each distinct hint once.

    A terminal gets only the first _MAX_TERMINAL_REJECTIONS rows.
    """

    def __init__(self, file: InputFile) -> None:
        self.count = 0
        self._file = file
        self._printed_hints = {""}

    def report_rejections(self, rejections: Iterable[tuple[int, Rejection]]) -> None:
        for line, rejection in rejections:
            self.count += 1
            is_new_hint = rejection.hint not in self._printed_hints
            if is_new_hint or self.count <= _MAX_TERMINAL_REJECTIONS or not sys.stderr.isatty():
                print_stderr(f"{self._file.name}, {self._file.unit} {line}: {rejection.reason}")
            if is_new_hint:
                self._printed_hints.add(rejection.hint)
                print_stderr(f"  Hint: {rejection.hint}")

    def require_accepted_rows(self, accepted_count: int) -> None:
        """Raise ValueError if every row was rejected."""
        if self.count and not accepted_count:
            names = ", ".join(name[:30] for name in self._file.header[:20])
            raise ValueError(
                f"no row of {self._file.name} could be used. If its fields have other names, "
                f"give them with --columns FIELD=NAME{names and f'. It has: {names}'}"
            )


def read_batches(
    path: Path, content: str, options: ReadOptions, prints_results: bool = True
) -> Iterator[pa.Table]:
    """Yield tables of the valid rows of a file of `content`, with a `line` column.

    If the caller `prints_results` to a terminal, no progress bar is shown.
    """
    from services.files.reader import InputFile

    accepted_count = 0
    has_progress_bar = not (prints_results and sys.stdout.isatty())
    with (
        InputFile(path, content, options, print_stderr) as file,
        show_progress(file.name, has_progress_bar) as update_progress,
    ):
        reporter = RejectionReporter(file)
        for table, rejections in file.iter_tables():
            reporter.report_rejections(rejections)
            update_progress(*file.position)
            accepted_count += len(table)
            if len(table):
                yield table
    if reporter.count:
        print_stderr(f"{file.name}: read {accepted_count:,} rows and rejected {reporter.count:,}")
    reporter.require_accepted_rows(accepted_count)


def read_table(paths: Sequence[Path], content: str, options: ReadOptions) -> pa.Table:
    """Return all valid rows of `paths`. Raises ValueError if there are none."""
    import pyarrow as pa

    tables = [table for path in paths for table in read_batches(path, content, options, False)]
    if not tables:
        raise ValueError(f"{', '.join(map(str, paths))} holds no rows")
    return pa.concat_tables(tables).combine_chunks()
