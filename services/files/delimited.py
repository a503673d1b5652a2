"""CSV and TSV: detection of the delimiter and the header, and tolerant parsing of rows.

The csv module parses each record. pyarrow.csv is not used because it reports no line numbers for
multiline records and cannot recover from an unbalanced quote.
"""

import csv
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from services.files.columns import ColumnIndices, ColumnMapper, may_be_header
from services.files.options import FileError, MissingColumnError, Notify, NumberedRecord
from streams.events.limits import MAX_EVENT_BYTES
from streams.events.validation import Rejection

DELIMITERS = ",\t;|"
_MIN_REGULAR_FRACTION = 0.8
_MAX_TITLE_LINES = 6

csv.field_size_limit(MAX_EVENT_BYTES)


class CsvLayout(NamedTuple):
    """The layout of a table with `width` columns, whose rows begin after `start` lines."""

    delimiter: str
    indices: ColumnIndices
    width: int
    header: list[str] | None
    start: int


def find_header(head: Sequence[str], columns: ColumnMapper, delimiters: str) -> CsvLayout | None:
    """Return the layout of the first line that names every required field, if there is one."""
    for start, line in enumerate(head, 1):
        layouts = [
            CsvLayout(delimiter, columns.find_in_header(cells), len(cells), cells, start)
            for delimiter in delimiters
            if columns.find_by_name(cells := _split_line(line, delimiter))
        ]
        layout = max(layouts, key=lambda layout: (len(layout.indices), layout.width), default=None)
        if (
            layout
            and columns.is_complete(layout.indices)
            and _is_header(layout, head[: start - 1], columns)
        ):
            return layout
    return None


def _is_header(layout: CsvLayout, title_lines: Sequence[str], columns: ColumnMapper) -> bool:
    """Distinguish a header from a row whose whole text is a synonym, such as "review"."""
    header = layout.header or []
    if max(layout.indices.values()) >= layout.width:
        return False
    if len(columns.find_by_name(header)) > 1:
        return True
    if [cell.strip().casefold() for cell in header] == ["text"] and len(
        title_lines
    ) <= _MAX_TITLE_LINES:
        return True
    titles = (_split_line(line, layout.delimiter) for line in title_lines if line.strip())
    return not any(cell.strip().isdecimal() for cell in header) and all(
        layout.width > 1 and (sum(map(bool, title)) < layout.width or may_be_header(title))
        for title in titles
    )


def infer_layout(head: Sequence[str], columns: ColumnMapper, delimiters: str) -> CsvLayout:
    """Return the layout of a table whose header, if it has one, does not name the fields."""
    delimiter, rows = max(
        ((delimiter, _list_regular_rows(head, delimiter)) for delimiter in delimiters),
        key=lambda pair: (len(pair[1][0]) > 1 and len(pair[1]), pair[0] == "\t", len(pair[1][0])),
    )
    first, width = rows[0], len(rows[0])
    if columns.is_complete(columns.explicit_indices):
        if max(columns.explicit_indices.values()) >= width:
            raise FileError(f"--columns names more columns than the {width} that the rows have")
        # Only a header has a bare word where every other row has a digit.
        has_header = may_be_header(first) and any(
            len(rows) > 1 and not _has_digit(top) and all(map(_has_digit, below))
            for top, *below in zip(*rows, strict=True)
        )
        return CsvLayout(
            delimiter, columns.explicit_indices, width, first if has_header else None, 0
        )
    is_ragged = len(rows) < _MIN_REGULAR_FRACTION * len(_list_records(head, delimiter))
    if columns.is_text_only and (width == 1 or is_ragged) and " " in head[0].strip():
        return CsvLayout(delimiter, {"text": 0}, 1, None, 0)
    if may_be_header(first):
        raise columns.build_missing_column_error(first)
    indices = columns.find_by_content(rows)
    if not columns.is_complete(indices):
        if len(rows) > 1 and not any(_has_digit(cell) or len(cell) >= 40 for cell in first):
            raise columns.build_missing_column_error(first)
        message = (
            f"the rows have {width} columns and no header that names them. List them in order "
            f"with --columns, such as --columns {','.join(columns.field_names[:5])} (- skips one)"
        )
        header = [f"column {number}" for number in range(1, width + 1)]
        indices |= columns.explicit_indices
        raise MissingColumnError(message, header, indices, columns.required_fields)
    return CsvLayout(delimiter, indices, width, None, 0)


def is_table(head: Sequence[str], header_layout: CsvLayout | None) -> bool:
    """Whether lines are rows, with a text beside ids and numbers, rather than sentences."""
    if header_layout:
        rows = _list_regular_rows(head, header_layout.delimiter)
        return len(header_layout.indices) > 1 or (
            len(rows) > 1 and len(rows[0]) == header_layout.width
        )
    for delimiter in DELIMITERS:
        rows = _list_regular_rows(head, delimiter)
        if len(rows[0]) > 1 and len(rows) > max(
            1, _MIN_REGULAR_FRACTION * len(_list_records(head, delimiter))
        ):
            is_code_column = [
                all(_has_digit(cell) and " " not in cell for cell in column[1:])
                for column in zip(*rows, strict=True)
            ]
            if any(is_code_column) and (delimiter == "\t" or len(rows) > 2):
                return True
    return False


def read_records(
    lines: Iterable[str], layout: CsvLayout, keys: Sequence[str], notify: Notify
) -> Iterator[NumberedRecord]:
    """Yield each row as a dict under `keys`, which has one entry for each column."""
    width, header, has_notified = layout.width, layout.header, False
    for line, cells, well_quoted in _parse_records(islice(lines, layout.start, None), layout):
        if cells is None:
            yield line, Rejection(f"a cell is longer than {MAX_EVENT_BYTES:,} characters")
        elif cells == header or not "".join(cells).strip():
            continue
        elif well_quoted and len(cells) == width:
            yield line, dict(zip(keys, cells, strict=True))
        else:
            while len(cells) > width and not cells[-1].strip():
                cells.pop()
            repaired = _repair_row(cells, layout, well_quoted)
            if repaired is None:
                reason = f"expected {width} cells, found {len(cells)}"
                yield line, Rejection(reason, "Quote the cells that contain the delimiter", cells)
                continue
            if well_quoted and len(cells) > width > 1 and not has_notified:
                notify(f"surplus cells, first on line {line}, are read as part of the text")
                has_notified = True
            yield line, dict(zip(keys, repaired, strict=False))


def _repair_row(cells: list[str], layout: CsvLayout, well_quoted: bool) -> list[str] | None:
    """Repair a row with the wrong cell count or unbalanced quotes. Return None if impossible."""
    surplus, text_index = len(cells) - layout.width, layout.indices.get("text")
    # Surplus cells are joined into the text only if no ignored column could have caused them.
    can_join = (
        not well_quoted or text_index == layout.width - 1 or len(layout.indices) == layout.width
    )
    if surplus > 0 and text_index is not None and can_join:
        end = text_index + surplus + 1
        cells = [*cells[:text_index], layout.delimiter.join(cells[text_index:end]), *cells[end:]]
    elif surplus > 0 or len(cells) == 1 < layout.width:
        return None
    return cells if well_quoted else [_unquote_cell(cell) for cell in cells]


def _parse_records(
    lines: Iterator[str], layout: CsvLayout
) -> Iterator[tuple[int, list[str] | None, bool]]:
    """Yield each record's first line, its cells, and whether its quotes were balanced.

    A line with an unbalanced quote is split at every delimiter, so that the following rows are
    not read as part of its cell. The cells are None if the line is too long.
    """
    pending: deque[str] = deque()
    # Most records are one line, and those share one parser.
    next_line: list[str] = []
    line_reader = _create_reader(iter(next_line.pop, None), layout.delimiter, strict=True)
    line_number = layout.start + 1
    while line := pending.popleft() if pending else next(lines, ""):
        line_count, well_quoted = 1, True
        cells: list[str] | None
        if len(line) > MAX_EVENT_BYTES:
            while line and not line.endswith("\n"):
                line = next(lines, "")
            cells = None
        else:
            next_line.append(line)
            try:
                cells = next(line_reader)
            except (IndexError, csv.Error):
                cells, line_count, well_quoted = _parse_open_quote(line, pending, lines, layout)
            if len(cells) > layout.width > 0 and '"' not in line:
                cells = line.rstrip("\n").split(layout.delimiter)  # keeps the text's own spaces
        yield line_number, cells, well_quoted
        line_number += line_count


def _parse_open_quote(
    first: str, pending: deque[str], lines: Iterator[str], layout: CsvLayout
) -> tuple[list[str], int, bool]:
    record_lines = [first]

    def iter_record_lines() -> Iterator[str]:
        yield first
        size = 0
        while size < MAX_EVENT_BYTES and (
            line := pending.popleft() if pending else next(lines, "")
        ):
            size += len(line)
            record_lines.append(line)
            yield line

    with suppress(csv.Error):
        cells = next(_create_reader(iter_record_lines(), layout.delimiter, strict=True))
        if _is_one_record(record_lines, cells, layout):
            return cells, len(record_lines), True
    pending.extendleft(reversed(record_lines[1:]))
    return first.rstrip("\n").split(layout.delimiter), 1, False


def _is_one_record(lines: list[str], cells: list[str], layout: CsvLayout) -> bool:
    if layout.width and "".join(cells[layout.width :]).strip():
        return False
    # Many TSV files are not quoted at all, and then each line is a whole row.
    tab_count = max(layout.width - 1, 1)
    return layout.delimiter != "\t" or any(line.count("\t") < tab_count for line in lines)


def _create_reader(lines: Iterable[str], delimiter: str, strict: bool) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def _unquote_cell(cell: str) -> str:
    quoted = len(cell) > 1 and cell[0] == cell[-1] == '"'
    return cell[1:-1].replace('""', '"') if quoted else cell


def _split_line(line: str, delimiter: str) -> list[str]:
    return next(_create_reader([line[:MAX_EVENT_BYTES]], delimiter, strict=False), [])


def _list_records(head: Sequence[str], delimiter: str) -> list[list[str]]:
    parsed = _parse_records(iter(head), CsvLayout(delimiter, {}, 0, None, 0))
    return [cells for _, cells, _ in parsed if cells and "".join(cells).strip()] or [[""]]


def _list_regular_rows(head: Sequence[str], delimiter: str) -> list[list[str]]:
    """Return the records of the most common width."""
    records = _list_records(head, delimiter)
    width, _ = Counter(map(len, records)).most_common(1)[0]
    return [cells for cells in records if len(cells) == width]


def _has_digit(cell: str) -> bool:
    return any(map(str.isdecimal, cell))
