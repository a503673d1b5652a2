"""Decodes the record values of the log into Arrow tables."""

import time
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
import numpy.typing as npt
import pyarrow as pa
from pydantic_core import to_json

from streams.events import limits
from streams.events.bulk import BulkReader
from streams.events.field_map import FieldMaps
from streams.events.ingestion import Record, encode_event, read_rejection_record
from streams.events.json_parsing import parse_json
from streams.events.mapping import DeleteRequest, RecordMapper
from streams.events.markup import clean_texts
from streams.events.schema_registry import MAGIC_BYTE, SchemaRegistry
from streams.events.schemas import FIELD_NAMES, NUMERIC_FIELDS
from streams.events.validation import Event, Rejection

#: One irregular record makes a run of this many take the per-record path.
BULK_RECORD_COUNT = 4096

_COLUMN_TYPES = {
    **dict.fromkeys(NUMERIC_FIELDS, pa.float64()),
    **dict.fromkeys(["label", "undo"], pa.bool_()),
    **dict.fromkeys(["categories", "handles"], pa.list_(pa.string())),
}
SCHEMAS: dict[str, pa.Schema] = {
    event_type: pa.schema((name, _COLUMN_TYPES.get(name, pa.string())) for name in field_names)
    for event_type, field_names in FIELD_NAMES.items()
}


class DecodedBatch(NamedTuple):
    """The outcome of each record. A position is an index into the decoded values."""

    #: The valid events, in order.
    table: pa.Table
    #: The position of each event. A record with several events repeats its position.
    positions: npt.NDArray[np.int64]
    #: (position, reason) of the invalid events.
    rejects: list[tuple[int, str]]
    #: (position, id, legacy_id) of the events that a producer has already rejected.
    rejection_records: list[tuple[int, str | None, str | None]]
    #: (position, message for the deletions topic) of change-data-capture deletes.
    deletions: list[tuple[int, Record]]


class EventDecoder:
    """Decodes JSON values, and with a `registry`, Avro and JSON Schema in Confluent's format."""

    def __init__(
        self, field_maps: FieldMaps | None = None, registry: SchemaRegistry | None = None
    ) -> None:
        self._mappers = {name: RecordMapper(name, (field_maps or {}).get(name)) for name in SCHEMAS}
        self._bulk_readers = {name: BulkReader(mapper) for name, mapper in self._mappers.items()}
        self._registry = registry

    def decode(self, event_type: str, values: Sequence[bytes]) -> DecodedBatch:
        """Decode `values`. An invalid record does not affect the others.

        Raises DependencyUnavailableError if the registry is needed and does not answer.
        """
        mapper, errors = self._mappers[event_type], dict[int, str]()
        if self._registry:
            self._registry.clear_schema_errors()
            values, errors = self._registry.convert_to_json(values)
        runs = []
        for start in range(0, max(len(values), 1), BULK_RECORD_COUNT):
            run = values[start : start + BULK_RECORD_COUNT]
            if columns := self._bulk_readers[event_type].read_columns(run):
                table = _assemble_table(event_type, columns, len(run))
                runs.append(DecodedBatch(table, start + np.arange(len(run)), [], [], []))
            else:
                runs.append(decode_each(mapper, run, start))
        return DecodedBatch(
            pa.concat_tables(run.table for run in runs).combine_chunks(),
            np.concatenate([run.positions for run in runs]),
            [(index, errors.get(index, reason)) for run in runs for index, reason in run.rejects],
            [entry for run in runs for entry in run.rejection_records],
            [entry for run in runs for entry in run.deletions],
        )

    def recover_fields(self, event_type: str, value: bytes) -> list[Event]:
        """Return the mapped, unvalidated fields of each event in a rejected record.

        Makes no request to the registry for a value of the last `decode` call.
        """
        if self._registry:
            [value], _ = self._registry.convert_to_json([value])
        try:
            record = parse_json(value.decode(errors="replace").encode())
        except ValueError:
            return []
        outcomes = islice(self._mappers[event_type].map_record(record), limits.MAX_BATCH_EVENTS)
        return [fields for fields in outcomes if isinstance(fields, dict)]


#: Decodes with the built-in synonyms and shapes alone.
decode = EventDecoder().decode


def decode_each(mapper: RecordMapper, values: Sequence[bytes], start: int = 0) -> DecodedBatch:
    """Decode one record at a time. `start` is the position of the first value."""
    events, positions, rejects, rejection_records, deletions = [], [], [], [], []
    for position, value in enumerate(values, start):
        try:
            record = parse_record(value)
        except ValueError as error:
            rejects.append((position, str(error)))
            continue
        if rejection_record := read_rejection_record(record):
            rejection_records.append((position, rejection_record.id, rejection_record.legacy_id))
            continue
        for outcome in mapper.read_events(record):
            if isinstance(outcome, Rejection):
                rejects.append((position, outcome.reason))
            elif isinstance(outcome, DeleteRequest):
                deletions.append((position, encode_event("deletions", outcome.deletion)))
            else:
                events.append(outcome)
                positions.append(position)
    table = build_table(mapper.event_type, events)
    return DecodedBatch(table, np.array(positions, np.int64), rejects, rejection_records, deletions)


def parse_record(value: bytes) -> object:
    """Parse the JSON value of a record. Raises ValueError with the reason for a dead letter."""
    if len(value) > limits.MAX_EVENT_BYTES:
        raise ValueError(f"larger than {limits.MAX_EVENT_BYTES:,} bytes")
    if value.startswith(MAGIC_BYTE):
        raise ValueError("not JSON; Confluent's wire format needs --schema-registry URL")
    return parse_json(value)


def build_table(event_type: str, events: list[Event]) -> pa.Table:
    """Convert valid events to a table. A missing time is NaN, and a future time is now."""
    for event in events:
        if event.get("passthrough"):
            event["passthrough"] = to_json(event["passthrough"]).decode()
    schema = SCHEMAS[event_type]
    columns = dict(zip(schema.names, pa.array(events, pa.struct(schema)).flatten(), strict=True))
    return _assemble_table(event_type, columns, len(events))


def _assemble_table(event_type: str, columns: dict[str, pa.Array], row_count: int) -> pa.Table:
    schema = SCHEMAS[event_type]
    columns = {field.name: pa.nulls(row_count, field.type) for field in schema} | columns
    if "text" in columns:
        columns["text"] = clean_texts(columns["text"])
    if "time" in columns:
        columns["time"] = np.minimum(columns["time"].to_numpy(zero_copy_only=False), time.time())
    return pa.table(columns, schema)
