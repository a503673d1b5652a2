"""An uploaded file, read completely and within limits before any of its rows is sent."""

import gzip
import io
import tempfile
import zipfile
import zlib
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from typing_extensions import TypedDict

from services.files.importing import FilePreview, get_field_sources, iter_serialized_batches
from services.files.options import MissingColumnError, ReadOptions
from services.files.reader import InputFile
from streams.events.ingestion import SerializedBatch
from streams.events.schemas import REQUIRED_FIELDS

MAX_ROWS = 250_000
#: The limit on a decompressed file, and on its serialized events.
MAX_EXPANDED_BYTES = 128 << 20
PREVIEW_ROW_COUNT = 10


class UploadTooLargeError(Exception):
    def __str__(self) -> str:
        return (
            f"An upload may hold {MAX_ROWS:,} rows and expand to {MAX_EXPANDED_BYTES >> 20} MiB. "
            "Split the file, or use `tipcast send`, which has no limit."
        )


class FieldSource(TypedDict):
    """`source` is the column or path that supplies the field."""

    name: str
    source: str | None
    is_required: bool


class RejectedRow(TypedDict):
    location: str
    reason: str


class UploadResult(TypedDict):
    """`events` and `rejections` hold the first rows; the counts cover the whole file."""

    columns: list[str]
    fields: list[FieldSource]
    events: list[dict[str, Any]]
    rejections: list[RejectedRow]
    notices: list[str]
    accepted_count: int
    rejected_count: int


def read_upload(
    content: bytes, name: str, event_type: str, options: ReadOptions
) -> tuple[UploadResult, list[SerializedBatch], str | None]:
    """Return a summary of the file `content`, its messages, and the error that ended the read."""
    _check_expanded_size(content)
    preview, file, error = FilePreview(), None, None
    batches: list[SerializedBatch] = []
    notices: list[str] = []
    with tempfile.NamedTemporaryFile() as copy:
        Path(copy.name).write_bytes(content)
        try:
            with InputFile(Path(copy.name), event_type, options, notices.append, name) as file:
                batches = _read_batches(file, preview)
        except ValueError as cause:
            error = cause
    sources, columns = (get_field_sources(file), file.header) if file else ({}, [])
    message = str(error) if error else None
    if isinstance(error, MissingColumnError):
        sources, columns = sources | error.sources, error.header
        message = f"Choose the column for {' and '.join(error.missing_fields)}."
    result = UploadResult(
        columns=columns,
        fields=[
            {"name": field, "source": source, "is_required": field in REQUIRED_FIELDS[event_type]}
            for field, source in sources.items()
        ],
        events=preview.events,
        rejections=[
            {"location": f"{file and file.unit} {line}", "reason": rejection.reason}
            for line, rejection in preview.rejections
        ],
        notices=notices,
        accepted_count=preview.accepted_count,
        rejected_count=preview.rejected_count,
    )
    return result, batches, message


def _read_batches(file: InputFile, preview: FilePreview) -> list[SerializedBatch]:
    batches, byte_count = [], 0
    with closing(iter_serialized_batches(file)) as source:
        for batch in source:
            preview.add_batch(batch, PREVIEW_ROW_COUNT)
            batches.append(batch)
            byte_count += sum(len(value) for _, value in batch.records)
            row_count = preview.accepted_count + preview.rejected_count + preview.deletion_count
            if row_count > MAX_ROWS or byte_count > MAX_EXPANDED_BYTES:
                raise UploadTooLargeError
    return batches


def _check_expanded_size(content: bytes) -> None:
    """Other and damaged formats pass: the reader names their problem."""
    size = 0
    with suppress(EOFError, zlib.error, gzip.BadGzipFile):
        content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(MAX_EXPANDED_BYTES + 1)
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(content)) as archive:
        size = sum(member.file_size for member in archive.infolist())
    if max(size, len(content)) > MAX_EXPANDED_BYTES:
        raise UploadTooLargeError
