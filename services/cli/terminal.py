"""Results to standard output, messages and progress to standard error.

Users' text passes through `sanitize_text`, so it is never markup or a terminal's escape sequence.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from pydantic_core import ValidationError, to_json

# Control characters, and those that reverse the direction of what follows them.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# JSON escapes the controls below 0x20 itself.
_C1_CONTROL = re.compile(b"\xc2([\x80-\x9f])")
_URL_PASSWORD = re.compile(r"(?<=://)\S*@")
_NUMBER = re.compile(r"[-+]?[\d.,]+%?|")


def sanitize_text(text: object) -> str:
    """Return `text` as one line without control characters."""
    return _CONTROL.sub(lambda control: " " if control[0].isspace() else "\ufffd", str(text))


def print_stderr(message: str) -> None:
    print(*map(sanitize_text, message.split("\n")), sep="\n", file=sys.stderr, flush=True)


def format_error(error: Exception) -> str:
    """Return the error's message without the values of settings, which may be secrets."""
    if isinstance(error, ValidationError):
        message = "; ".join(
            "".join(f"--{str(name).replace('_', '-')}: " for name in problem["loc"][:1])
            + problem["msg"].removeprefix("Value error, ")
            for problem in error.errors()
        )
    elif isinstance(error, OSError) and error.strerror:
        message = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    else:
        message = str(error)
    if getattr(error, "status_code", None) == 401:
        message += " (--token or TIPCAST_TOKEN)"
    return _URL_PASSWORD.sub("", message)


def print_json(values: Iterable[object]) -> None:
    """One JSON value a line, in UTF-8 whatever the locale."""
    lines = b"".join([to_json(value, inf_nan_mode="null") + b"\n" for value in values])
    print_bytes(_C1_CONTROL.sub(lambda control: b"\\u00%02x" % control[1][0], lines))


def print_bytes(content: bytes) -> None:
    sys.stdout.flush()
    sys.stdout.buffer.write(content)
    sys.stdout.buffer.flush()


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[object]], title: str | None = None
) -> None:
    """Numeric columns are right-aligned. If the output is a pipe, rows are not wrapped."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [["" if cell is None else sanitize_text(cell) for cell in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, name in enumerate(header):
        numeric = all(_NUMBER.fullmatch(row[index]) for row in cells)
        table.add_column(Text(name), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    if title:
        console.print(Text(sanitize_text(title), "bold"))
    with console.capture() as rendered:
        console.print(table)
    print(*map(str.rstrip, rendered.get().splitlines()), sep="\n")


@contextmanager
def show_progress(
    description: str, shown: bool = True
) -> Iterator[Callable[[float, float | None], None]]:
    """Show a progress bar if standard error is a terminal. Yields `advance(completed, total)`."""
    if not (shown and sys.stderr.isatty()):
        yield lambda done, total: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(sanitize_text(description), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
