"""`tipcast dead-letters`: lists and replays the records that workers rejected."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import compress, islice
from types import SimpleNamespace
from typing import Annotated, NamedTuple, cast

import typer

from services.cli import reading
from services.cli.options import with_settings
from services.cli.terminal import print_json, print_stderr, print_table
from services.files.cells import parse_cells
from services.files.columns import ColumnMapper
from services.files.options import ReadOptions
from services.files.source import check_encoding
from services.settings import DecoderSettings, StoreSettings
from services.stores import open_log, open_schema_registry
from streams.events.decoding import EventDecoder, parse_record
from streams.events.field_map import load_field_maps
from streams.events.ingestion import SerializedBatch, derive_id_prefix
from streams.events.schema_registry import SchemaRegistry
from streams.events.schemas import EVENT_TYPES, EventType
from streams.events.validation import Rejection, validate_event
from streams.log import Log, Message, Record
from streams.pipeline.erasure import mark_deleted_dead_letters
from streams.state.broadcast import read_deletions

EventTypeFilter = Annotated[
    EventType | None, typer.Option("--kind", help="Only the dead letters of this event type.")
]

_HEADER_PREFIX = "tipcast-"
_PREVIEW_BYTES = 60
_DEFAULT_LIMIT = 50
_PAGE_SIZE = 500
_UNUSED_SETTINGS = ("redis", "group", "partitions", "log_level")


class DeadLetter(NamedTuple):
    """A record of the dead-letter topic, with the origin and reason from its headers."""

    event_type: str
    topic: str
    partition: int
    offset: int
    error: str
    record: Record

    @property
    def origin(self) -> str:
        return f"{self.topic}-{self.partition}@{self.offset}"

    @property
    def value(self) -> bytes:
        return self.record.value or b""


@with_settings(DecoderSettings, without=_UNUSED_SETTINGS)
def list_dead_letters(
    settings: DecoderSettings,
    kind: EventTypeFilter = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, help=f"The maximum count: {_DEFAULT_LIMIT}, or all with --json."),
    ] = None,
    as_json: reading.Json = False,
) -> None:
    """Show the records that workers rejected, oldest first, each with its origin and reason."""
    decoder = EventDecoder(load_field_maps(settings.field_map), open_schema_registry(settings))
    with closing(_open_existing_log(settings)) as log:
        letters = (letter for page in _iter_pages(log, kind, decoder) for letter in page)
        if as_json:
            for letter in islice(letters, limit):
                print_json([_describe_letter(letter)])
            return
        rows = [
            (letter.origin, letter.error, letter.value[:_PREVIEW_BYTES].decode(errors="replace"))
            for letter in islice(letters, limit or _DEFAULT_LIMIT)
        ]
        if rows:
            print_table(("Origin", "Reason", "Value begins"), rows)
        total_count = len(rows) + sum(1 for _ in letters)
        print_stderr(f"Showing {len(rows):,} of {total_count:,} dead letters")
        if rows:
            print_stderr("If fields have other names, give --field-map to the worker and to replay")


@with_settings(DecoderSettings, without=_UNUSED_SETTINGS)
def replay_dead_letters(
    settings: DecoderSettings,
    kind: EventTypeFilter = None,
    columns: reading.Columns = None,
    records: reading.Records = None,
    constants: reading.Constants = None,
    encoding: reading.Encoding = "utf-8",
    dates: reading.Dates = None,
    timezone: reading.Timezone = None,
    unchanged: Annotated[
        bool, typer.Option("--unchanged", help="Queue each letter's own bytes, valid or not.")
    ] = False,
) -> None:
    """Queue the dead letters that are valid when read as `send` reads a file.

    If a producer wrote "notes" for "text": replay --kind tips --columns text=notes. Replaying twice
    counts nothing twice.
    """
    check_encoding(encoding)
    if constants and not kind:
        raise ValueError("--set needs --kind")
    options = ReadOptions(
        *(columns, encoding, dates, None, records, constants or ()),
        timezone=timezone,
        field_map=settings.field_map,
    )
    registry = open_schema_registry(settings)
    parsers: dict[str, DeadLetterParser] = {
        name: DeadLetterParser(name, options, registry)
        for name in ([kind] if kind else EVENT_TYPES)
    }
    decoder = EventDecoder({name: parser.field_map for name, parser in parsers.items()}, registry)
    replayed_count = 0
    reasons: Counter[str] = Counter()
    with closing(_open_existing_log(settings)) as log:
        for letters in _iter_pages(log, kind, decoder, encoding):
            messages: defaultdict[str, list[Message]] = defaultdict(list)
            for letter in letters:
                if unchanged:
                    messages[letter.event_type].append(_build_original_message(letter))
                elif isinstance(batch := parsers[letter.event_type].parse(letter), Rejection):
                    reasons[". ".join(filter(None, (batch.reason, batch.hint)))] += 1
                    continue
                else:
                    for event_type, batch_messages in batch.iter_topics():
                        messages[event_type] += batch_messages
                replayed_count += 1
            for event_type, topic_messages in messages.items():
                log.append(event_type, topic_messages)
    for reason, count in reasons.most_common(10):
        print_stderr(f"{count:,} left: {reason}")
    print(f"dead letters: {replayed_count:,} replayed, {reasons.total():,} still invalid")


class DeadLetterParser:
    """Reads the dead letters of one event type with the options of a file."""

    def __init__(
        self, event_type: str, options: ReadOptions, registry: SchemaRegistry | None
    ) -> None:
        self._columns = ColumnMapper(event_type, options)
        self._mapper = self._columns.create_mapper()
        self.field_map = self._columns.field_map
        self._encoding, self._registry = options.encoding, registry

    def parse(self, letter: DeadLetter) -> SerializedBatch | Rejection:
        """Return the messages of `letter`, or the first rejection among its events."""
        value = letter.value
        if self._registry:
            [value], errors = self._registry.convert_to_json([value])
            if errors:
                return Rejection(errors[0])
        try:
            record = parse_record(value.decode(self._encoding).encode())
        except UnicodeError:
            return Rejection(
                f"not {self._encoding}", "Try --encoding, or --schema-registry for Avro"
            )
        except ValueError as error:
            return Rejection(str(error))
        batch, prefix = SerializedBatch(letter.event_type), derive_id_prefix(letter.origin)
        for index, row in enumerate(self._mapper.map_record(record)):
            if isinstance(row, dict):
                row = parse_cells(row, self._columns.required_fields, self._mapper.time_format)
            if isinstance(row, dict):
                row = validate_event(letter.event_type, row)
            if isinstance(row, Rejection):
                return row
            batch.add(index, row, f"{prefix}-{index}-0")
        return batch


def _open_existing_log(settings: StoreSettings) -> Log:
    if not settings.kafka and not any(settings.data_dir.glob("*.sqlite")):
        raise ValueError(f"{settings.data_dir} holds no queue; give --data-dir or --kafka")
    return open_log(settings)


def _iter_pages(
    log: Log, event_type: str | None, decoder: EventDecoder, encoding: str = "utf-8"
) -> Iterator[list[DeadLetter]]:
    """Yield the dead letters that exist now, except those that hold deleted data."""
    deletions = read_deletions(log, decoder)
    for partition, offsets in log.list_offsets(["dead-letters"]).items():
        for records, _ in log.iter_batches(partition, offsets.start, offsets.end, limit=_PAGE_SIZE):
            transcoded = [_transcode_record(record, encoding) for record in records]
            is_deleted = mark_deleted_dead_letters(deletions, transcoded, decoder)
            letters = filter(None, map(_parse_headers, compress(records, ~is_deleted)))
            yield [letter for letter in letters if event_type in (None, letter.event_type)]


def _transcode_record(record: Record, encoding: str) -> Record:
    if encoding == "utf-8":
        return record
    value = (record.value or b"").decode(encoding, "replace").encode(errors="replace")
    fields = {"value": value, "timestamp": record.timestamp, "headers": record.headers}
    return cast(Record, SimpleNamespace(**fields))


def _parse_headers(record: Record) -> DeadLetter | None:
    """Return None for a record that another application wrote to the topic."""
    headers = {
        name.removeprefix(_HEADER_PREFIX): value.decode(errors="replace")
        for name, value in record.headers
        if name.startswith(_HEADER_PREFIX)
    }
    if headers.get("kind") not in EVENT_TYPES:
        return None
    partition, offset = int(headers["partition"]), int(headers["offset"])
    return DeadLetter(
        headers["kind"], headers["topic"], partition, offset, headers["error"], record
    )


def _build_original_message(letter: DeadLetter) -> Message:
    headers = [pair for pair in letter.record.headers if not pair[0].startswith(_HEADER_PREFIX)]
    return letter.record.key, letter.value, headers


def _describe_letter(letter: DeadLetter) -> dict[str, object]:
    key = letter.record.key
    return {
        "kind": letter.event_type,
        **{name: getattr(letter, name) for name in ("topic", "partition", "offset", "error")},
        "time": datetime.fromtimestamp(letter.record.timestamp / 1000, UTC),
        "key": None if key is None else key.decode(errors="backslashreplace"),
        "value": letter.value.decode(errors="backslashreplace"),
    }
