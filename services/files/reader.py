"""Any supported file as a stream of validated rows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from services.files import delimited, documents
from services.files.batching import iter_batches, iter_live_batches
from services.files.cells import infer_date_orders, parse_cells
from services.files.columns import ColumnIndices, ColumnMapper
from services.files.options import FileError, Format, Notify, NumberedRecord, ReadOptions
from services.files.source import InputStream
from streams.events.limits import MAX_BODY_BYTES
from streams.events.mapping import Outcome
from streams.events.paths import compile_path
from streams.events.validation import Rejection, validate_event

if TYPE_CHECKING:
    import pyarrow as pa

#: The first line of a row, and its valid event, its rejection or the deletion that it requests.
Row = tuple[int, Outcome]

_HEAD_LINE_COUNT = 100
_FORMATS_BY_SUFFIX: dict[str, Format] = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".js": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
}


class InputFile:
    """A file of `content`: an event type, "texts", or "labelled" texts.

    `name` replaces the path in messages and as the source of the format's suffix.
    """

    def __init__(
        self, path: Path, content: str, options: ReadOptions, notify: Notify, name: str = ""
    ) -> None:
        self.name = name or ("standard input" if str(path) == "-" else str(path))
        #: What a row's number counts: "line", "row" or "record".
        self.unit = "line"
        self.columns = ColumnMapper(content, options)
        #: The column or path that supplied each field, in the rows read so far.
        self.sources: dict[str, str] = {}
        #: The column names, or the top-level keys of the first JSON record.
        self.header: list[str] = []
        self._mapper = self.columns.create_mapper()
        self._notify: Notify = lambda message: notify(f"{self.name}: {message}")
        self._resources = ExitStack()
        self._stream = InputStream(path, options.encoding, self._resources)
        self.is_seekable = self._stream.is_seekable
        suffix = Path(self.name.lower().removesuffix(".gz")).suffix
        self._format = options.format or _FORMATS_BY_SUFFIX.get(suffix)
        self._records_option = options.records
        self._is_document = False
        self._last_line = 0
        self._size: int | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    @property
    def position(self) -> tuple[int, int | None]:
        """The characters (or rows) read so far, and their total if it is known."""
        return self._stream.characters_read or self._last_line, self._size

    def iter_batches(self) -> Iterator[list[Row]]:
        """Yield the rows in order. A pause in a pipe ends a batch early."""
        group_rows = iter_batches if self.is_seekable else iter_live_batches
        try:
            for batch in group_rows(self._iter_rows(), lambda: self._stream.characters_read):
                self._last_line = batch[-1][0]
                yield batch
        except FileError as error:
            error.args = (f"{self.name}: {error}",)
            raise

    def iter_tables(self) -> Iterator[tuple[pa.Table, list[tuple[int, Rejection]]]]:
        """Yield each batch's valid events with a `line` column, and its (line, rejection) pairs."""
        import pyarrow as pa

        from streams.events.decoding import build_table

        for batch in self.iter_batches():
            lines = pa.array([line for line, row in batch if isinstance(row, dict)], pa.int64())
            events = [row for _, row in batch if isinstance(row, dict)]
            table = build_table(self.columns.event_type, events).select(self.columns.field_names)
            rejections = [(line, row) for line, row in batch if isinstance(row, Rejection)]
            yield table.append_column("line", lines), rejections

    def _iter_rows(self) -> Iterator[Row]:
        rows = self._map_records(self._open_records())
        time_format, columns = self._mapper.time_format, self.columns
        dated_rows = (
            ((line, row, None) for line, row in rows)
            if time_format.date_order
            else infer_date_orders(rows, lambda: self.unit)
        )
        for line, row, order in dated_rows:
            if isinstance(row, dict):
                row_format = time_format._replace(date_order=order) if order else time_format
                row = parse_cells(row, columns.required_fields, row_format)
            yield line, validate_event(columns.event_type, row) if isinstance(row, dict) else row

    def _map_records(self, records: Iterator[NumberedRecord]) -> Iterator[Row]:
        self._mapper.source_trace = self.sources
        record_numbers = count(1)
        for line, record in records:
            if isinstance(record, Rejection):
                yield line, record
                continue
            outcomes = self._mapper.map_record(record)
            if not self.header and isinstance(record, dict):
                self._inspect_first_record(record)
                # The records of a wrapper all begin on its line, so they are numbered instead.
                if self._is_document and not isinstance(outcomes, list):
                    self.unit = "record"
            for outcome in outcomes:
                yield next(record_numbers) if self.unit == "record" else line, outcome

    def _inspect_first_record(self, record: dict[str, object]) -> None:
        self.header = list(record)
        path = self._records_option
        if path and not isinstance(compile_path(path).get_value(record), dict | list):
            keys = ", ".join(key[:30] for key in self.header[:20])
            raise FileError(f"--records {path} is not a list. The top-level keys are: {keys}")

    def _open_records(self) -> Iterator[NumberedRecord]:
        """Detect the format, set the mapper for it, and return the parsed records."""
        stream = self._stream
        if self._format == "parquet" or (not self._format and stream.starts_with(b"PAR1\x15")):
            return self._open_parquet()
        if self._format == "xlsx" or stream.starts_with(b"PK\x03\x04"):
            return self._open_workbook()
        if stream.starts_with(b"\xd0\xcf\x11\xe0"):
            raise FileError("this is an .xls or encrypted workbook. Save it as .xlsx or CSV")
        self._size = stream.count_characters()
        remaining_lines = stream.iter_lines()
        head = self._read_head(remaining_lines)
        if head and self._format in (None, "json"):
            head[0] = documents.remove_assignment(head[0])
        lines = chain(head, remaining_lines)
        first_line = next((line for line in head if line.strip()), "")
        if self._format == "text" or not (first_line or self._format):
            return _read_plain_text(lines)
        if self._format == "jsonl" and not documents.is_document_start(first_line):
            return documents.read_json_lines(lines)
        is_json = not self._format and documents.is_json_start(first_line)
        if is_json or self._format in ("json", "jsonl"):
            if documents.is_json_lines(head):
                return documents.read_json_lines(lines)
            self._is_document = True
            return documents.read_json_document(lines)
        delimiters = "\t,;|" if self._format == "tsv" else delimited.DELIMITERS
        return self._open_table(head, lines, delimiters) if first_line else iter(())

    def _read_head(self, lines: Iterator[str]) -> list[str]:
        """Read enough lines to detect the format: only one if that is enough, for live pipes."""
        head = list(islice(lines, 1))
        if not head or self._format in ("text", "jsonl") or documents.is_complete_object(head[0]):
            return head
        if not self.is_seekable:
            layout = delimited.find_header(head, self.columns, delimited.DELIMITERS)
            if layout and len(layout.indices) > 1:
                return head
        while len(head) < _HEAD_LINE_COUNT and self._stream.characters_read < MAX_BODY_BYTES:
            if not (line := next(lines, "")):
                break
            head.append(line)
        return head

    def _open_parquet(self) -> Iterator[NumberedRecord]:
        from services.files.parquet import ParquetTable

        table = ParquetTable(self._stream.open_seekable())
        self.unit, self._size, self.header = "row", table.row_count, table.header
        indices = self.columns.find_in_header(table.header)
        is_complete = self.columns.is_complete(indices) or any(table.container_mask)
        if not is_complete or max(indices.values(), default=0) >= len(table.header):
            raise self.columns.build_missing_column_error(table.header)
        self._assign_columns(self.columns.explicit_indices, is_table=False)
        return table.read_records(self._mapper)

    def _open_workbook(self) -> Iterator[NumberedRecord]:
        from services.files.workbook import read_sheet

        def has_header(head: Sequence[str]) -> bool:
            return delimited.find_header(head, self.columns, ",") is not None

        self.unit, self._format = "row", "xlsx"
        content = self._stream.open_seekable()
        lines = read_sheet(content, self._records_option, has_header, self._notify)
        head = list(islice(lines, _HEAD_LINE_COUNT))
        return self._open_table(head, chain(head, lines), ",") if head else iter(())

    def _open_table(
        self, head: list[str], lines: Iterator[str], delimiters: str
    ) -> Iterator[NumberedRecord]:
        columns = self.columns
        layout = delimited.find_header(head, columns, delimiters)
        if not self._format and columns.is_text_only and not delimited.is_table(head, layout):
            return _read_plain_text(lines)
        has_named_header = layout is not None
        layout = layout or delimited.infer_layout(head, columns, delimiters)
        if any(line.strip(delimiters + ' "\n') for line in head[: max(layout.start - 1, 0)]):
            self._notify(f"the header is on line {layout.start}; the lines above it are skipped")
        if not layout.header and not columns.explicit_indices and layout.width > 1:
            fields = {index: field for field, index in layout.indices.items()}
            option = ",".join(fields.get(index, "-") for index in range(layout.width))
            self._notify(f"no header, so it is read as --columns {option}")
        for index, name in enumerate(layout.header or [""] * layout.width):
            is_usable = name.strip() and name not in self.header
            self.header.append(name if is_usable else f"column {index + 1}")
        indices = columns.explicit_indices if has_named_header else layout.indices
        self._assign_columns(indices, is_table=True)
        return delimited.read_records(lines, layout, self.header, self._notify)

    def _assign_columns(self, indices: ColumnIndices, is_table: bool) -> None:
        paths = {field: self.header[index] for field, index in indices.items()}
        self._mapper = self.columns.create_mapper(is_table, **paths)


def _read_plain_text(lines: Iterator[str]) -> Iterator[NumberedRecord]:
    for line_number, line in enumerate(lines, 1):
        if text := line.strip():
            yield line_number, {"text": text}
        while line and not line.endswith("\n"):
            line = next(lines, "")
