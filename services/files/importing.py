"""Preview and serialization of a file's events, for `send` and for uploads."""

from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from services.files.reader import InputFile
from streams.events.ingestion import SerializedBatch, serialize_rows
from streams.events.json_parsing import parse_json
from streams.events.markup import clean_text
from streams.events.plans import MAPPED_KEY
from streams.events.row_ids import REJECTION_KEY, RowIdGenerator
from streams.events.validation import Rejection

#: The fields that a user is told about when no column supplies them.
_REPORTED_FIELDS = frozenset(
    [
        *("user", "venue", "text", "id", "time", "rating", "friend", "label"),
        *("name", "categories", "handles"),
    ]
)
_VENUE_FIELDS = ("address", "latitude", "longitude")


@dataclass
class FilePreview:
    """The outcome of importing a file, computed without sending anything."""

    #: The first events as they would be sent, with `time` as a datetime.
    events: list[dict[str, Any]] = field(default_factory=list)
    #: The (line, rejection) pairs of the first rejected rows.
    rejections: list[tuple[int, Rejection]] = field(default_factory=list)
    accepted_count: int = 0
    rejected_count: int = 0
    deletion_count: int = 0

    def add_batch(self, batch: SerializedBatch, row_limit: int) -> None:
        """Count `batch`, and keep up to `row_limit` events and rejections in total."""
        self.accepted_count += batch.accepted_count
        self.rejected_count += len(batch.rejected)
        self.deletion_count += len(batch.deletions)
        self.rejections += batch.rejected[: row_limit - len(self.rejections)]
        for _, value in batch.records:
            if len(self.events) == row_limit:
                break
            if REJECTION_KEY not in (event := parse_json(value)):
                self.events.append(_format_event(event))


def iter_serialized_batches(file: InputFile) -> Generator[SerializedBatch, None, None]:
    """Yield the messages of `file`. A row without an id gets a deterministic one."""
    id_generator, event_type = RowIdGenerator(), file.columns.event_type
    batches = (serialize_rows(event_type, rows, id_generator) for rows in file.iter_batches())
    if not file.is_seekable:  # a pipe is already read on its own thread
        yield from batches
        return
    # The next batch is prepared while the caller waits for the network.
    with ThreadPoolExecutor(1) as executor:
        pending = executor.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = executor.submit(next, batches, None)
            yield batch


def preview_file(file: InputFile, row_limit: int = 10) -> FilePreview:
    """Read all of `file`. Raises FileError if it cannot be read with its options."""
    preview = FilePreview()
    for batch in iter_serialized_batches(file):
        preview.add_batch(batch, row_limit)
    return preview


def get_field_sources(file: InputFile) -> dict[str, str | None]:
    """Return the column or path of each field in the rows read so far; None if there was none.

    A constant is shown in single quotes. Rarely used fields are listed only if they have a source.
    """
    columns = file.columns
    constants = {name: f"'{value}'" for name, value in columns.field_map.constants.items()}
    sources = file.sources | constants
    reported = _REPORTED_FIELDS.union(_VENUE_FIELDS if columns.event_type == "venues" else ())
    return {
        name: sources.get(name)
        for name in columns.field_names
        if name in sources or name in reported or name in columns.explicit_paths
    }


def _format_event(event: dict[str, Any]) -> dict[str, Any]:
    event = {
        name: datetime.fromtimestamp(value, UTC) if name in ("time", "edited_at") else value
        for name, value in event.items()
        if value is not None and name not in (MAPPED_KEY, "legacy_id")
    }
    return event | {"text": clean_text(event["text"])} if "text" in event else event
