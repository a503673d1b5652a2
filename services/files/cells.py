"""The conventions of cells in saved files: null markers, labels, serial dates and rounded ids."""

import re
from collections import deque
from collections.abc import Callable, Collection, Iterator

from services.files.options import FileError
from streams.events import timestamps
from streams.events.mapping import Outcome
from streams.events.validation import Event, Rejection, parse_event_time

ID_FIELDS = frozenset(["id", "user", "venue", "friend", "tip", "tweet"])

_LABELS = dict.fromkeys(["true", "t", "yes", "y", "suggestion", "sugg"], True) | dict.fromkeys(
    ["false", "f", "no", "n", "other"]
    + [f"{no}{name}" for no in ("non", "not", "nota", "no") for name in ("suggestion", "sugg")],
    False,
)
_NUMERIC_LABELS = {1.0: True, 0.0: False, -1.0: False}
_WORD_SEPARATOR = re.compile(r"(?<=[a-z])[\s_-]+")
_NULL_MARKERS = frozenset(
    ["", "-", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N"]
)
# Without a fraction or a sign, "5e17" may be a hexadecimal id.
_ROUNDED_ID = re.compile(r"\d([.,]\d+[eE]\+?|[eE]\+)\d{1,3}")
# A data frame writes integers as floats if their column has an empty cell.
_FLOAT_ID = re.compile(r"(0|[1-9]\d*)\.0", re.ASCII)
# Spreadsheets count days from 1900. These values are the years 1982 to 2064.
_SERIAL_DATE = re.compile(r"[3-5]\d{4}([.,]\d+)?", re.ASCII)
_SERIAL_DATE_OF_1970 = 25_569
_MAX_UNDECIDED_ROWS = 200_000


def parse_label(cell: str) -> bool | None:
    try:
        return _NUMERIC_LABELS.get(float(cell.replace(",", ".")))
    except ValueError:
        return _LABELS.get(_WORD_SEPARATOR.sub("", cell.strip().casefold()))


def is_label(cell: str) -> bool:
    return parse_label(cell) is not None


def is_time(cell: str) -> bool:
    """Whether `cell` is a date or time. A bare number is not, since it may be an id."""
    try:
        timestamps.parse_timestamp(cell)
    except ValueError as error:
        return isinstance(error, timestamps.AmbiguousDateError | timestamps.AmbiguousZoneError)
    return not cell.strip().isdecimal()


def parse_cells(
    fields: Event, required_fields: Collection[str], time_format: timestamps.TimeFormat
) -> Event | Rejection:
    """Convert the string values of `fields` in place."""
    for field, cell in fields.items():
        if type(cell) is not str:
            if field == "label" and cell == -1:
                fields[field] = False
        elif field == "text" or (
            field in ID_FIELDS and cell.isalnum() and cell not in _NULL_MARKERS
        ):
            continue
        elif (cell := cell.strip()) in _NULL_MARKERS and field not in required_fields:
            fields[field] = None
        elif field == "time":
            time = parse_event_time(cell, time_format)
            if isinstance(time, Rejection):
                if not _SERIAL_DATE.fullmatch(cell):
                    return time._replace(content=repr(fields))
                time = round((float(cell.replace(",", ".")) - _SERIAL_DATE_OF_1970) * 86_400)
            fields[field] = time
        elif field in ID_FIELDS and _ROUNDED_ID.fullmatch(cell):
            hint = f"Export the column as text, or read another with --columns {field}=NAME"
            return Rejection(f"{field} {cell} was rounded by a spreadsheet", hint, repr(fields))
        elif field in ID_FIELDS and _FLOAT_ID.fullmatch(cell):
            fields[field] = cell.removesuffix(".0")
        elif field == "label" and (label := parse_label(cell)) is not None:
            fields[field] = label
        else:
            fields[field] = cell
    return fields


def infer_date_orders(
    rows: Iterator[tuple[int, Outcome]], get_unit: Callable[[], str]
) -> Iterator[tuple[int, Outcome, timestamps.DateOrder | None]]:
    """Add to each (line, row) the order of its date, if that is ambiguous, as other rows prove it.

    Rows are buffered from the first ambiguous date until one such as 3/25/2024 decides. Raises
    FileError if none does, or if the rows so far use both orders.
    """
    proven_orders: list[timestamps.DateOrder] = []
    undecided: deque[tuple[int, Outcome, str | None]] = deque()
    for line, row in rows:
        cell = row.get("time") if isinstance(row, dict) else None
        order = timestamps.detect_date_order(cell) if isinstance(cell, str) else None
        if order and order != "ambiguous" and order not in proven_orders:
            proven_orders.append(order)
        if order != "ambiguous" and not undecided:
            yield line, row, None
            continue
        undecided.append((line, row, cell if order == "ambiguous" else None))
        while undecided and (not undecided[0][2] or len(proven_orders) == 1):
            line, row, cell = undecided.popleft()
            yield line, row, proven_orders[0] if cell else None
        if undecided and (proven_orders or len(undecided) > _MAX_UNDECIDED_ROWS):
            break
    if undecided:
        line, _, cell = undecided[0]
        raise FileError(
            f"{get_unit()} {line}: {cell} could be day first or month first. "
            "Add --dates day-first or --dates month-first"
        )
