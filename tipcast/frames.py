"""Reads rows and texts from data frames, Arrow tables and plain Python collections."""

import math
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from itertools import islice
from typing import Any, Protocol, TypeVar

Item = TypeVar("Item")

_SLICE_ROWS = 10_000


class ArrowStream(Protocol):
    """The Arrow PyCapsule interface, which pandas, Polars, DuckDB and pyarrow tables implement."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


Rows = Iterable[Mapping[str, Any]] | Mapping[str, Any] | ArrowStream
Strings = Iterable[str | None] | ArrowStream


def iter_rows(rows: Rows) -> Iterator[Any]:
    """Yield each row as a dict of JSON values. A mapping is one row."""
    return map(to_json_value, _iter_raw_rows(rows))


def read_pairs(rows: Rows) -> Iterator[dict[str, str | None]]:
    """Yield each row's `user` and `venue` as strings. A missing one is None."""
    for row in _iter_raw_rows(rows):
        if not isinstance(row, Mapping) or (row and "user" not in row and "venue" not in row):
            raise ValueError("each pair must be a row with a 'user' or a 'venue' field")
        ids = {name: to_json_value(row.get(name)) for name in ("user", "venue")}
        yield {name: None if value in (None, "") else str(value) for name, value in ids.items()}


def read_texts(texts: Strings) -> list[str]:
    """Return a sequence of texts, or a table's `text` column, as a list. A missing text is ""."""
    if isinstance(texts, str | bytes | Mapping):
        raise TypeError("texts must be a list of strings, a column or a table, not a single value")
    column: Any = texts
    if hasattr(texts, "columns"):
        names = list(getattr(texts, "column_names", None) or texts.columns)
        if "text" not in names:
            raise ValueError(f"the table has no column 'text'; pass one of its columns: {names}")
        column = column["text"]
    strings = []
    for index, value in enumerate(column.to_pylist() if hasattr(column, "to_pylist") else column):
        if not isinstance(value, str) and to_json_value(value) is not None:
            raise TypeError(f"texts[{index}] is {type(value).__name__}, not str")
        strings.append(str(value) if isinstance(value, str) else "")
    return strings


def split_batches(items: Iterable[Item], batch_size: int) -> Iterator[list[Item]]:
    iterator = iter(items)
    while batch := list(islice(iterator, batch_size)):
        yield batch


def to_json_value(value: Any) -> Any:
    """Convert a cell. NaN, NaT and NA become None, and a whole float becomes an integer, since
    pandas stores integer ids as floats in a column with missing values.
    """
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, Mapping):
        return {str(name): to_json_value(item) for name, item in value.items()}
    if isinstance(value, float):
        # Above 2**53 a float has lost digits, and must not be accepted as an id.
        is_exact = value.is_integer() and abs(value) < 2**53
        return int(value) if is_exact else None if math.isnan(value) else float(value)
    if type(value).__name__ in ("NaTType", "NAType"):
        return None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else to_json_value(float(value))
    if isinstance(value, list | tuple | set):
        return list(map(to_json_value, value))
    if hasattr(value, "tolist"):  # a NumPy scalar or array
        return to_json_value(value.tolist())
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _iter_raw_rows(rows: Any) -> Iterator[Any]:
    if isinstance(rows, str | bytes):
        raise TypeError("expected rows, a data frame or an Arrow table, not a string")
    if isinstance(rows, Mapping):
        yield rows
    elif hasattr(rows, "iloc"):
        # pandas allows mixed types in a column, which Arrow rejects.
        frame = rows.reset_index() if set(rows.index.names) - {None, *rows.columns} else rows
        for start in range(0, len(frame), _SLICE_ROWS):
            yield from frame.iloc[start : start + _SLICE_ROWS].to_dict("records")
    elif hasattr(rows, "__arrow_c_stream__") and not isinstance(rows, list):
        import pyarrow as pa

        for batch in pa.RecordBatchReader.from_stream(rows):
            for start in range(0, len(batch), _SLICE_ROWS):
                yield from _limit_precision(batch.slice(start, _SLICE_ROWS)).to_pylist()
    else:
        yield from rows


def _limit_precision(batch: Any) -> Any:
    """Cast nanosecond timestamps, which `datetime` cannot hold, to microseconds."""
    import pyarrow as pa

    fields = [
        field.with_type(pa.timestamp("us", field.type.tz))
        if pa.types.is_timestamp(field.type)
        else field
        for field in batch.schema
    ]
    return batch.cast(pa.schema(fields), safe=False)
