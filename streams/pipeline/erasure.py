"""Finds the raw log records that hold deleted data, valid or not."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from language.arrays import BoolArray
from streams.events.decoding import EventDecoder
from streams.events.markup import clean_texts
from streams.log import Headers, Record
from streams.pipeline.batch import read_batch
from streams.pipeline.outbox import Outbox
from streams.pipeline.processors import PROCESSORS
from streams.state.deletions import Deletions
from streams.state.tables import conform_table, set_columns

#: Output topics whose records decode as an input event type.
OUTPUT_EVENT_TYPES = {"suggestion-tweets": "tweets", "topic-suggestions": "check-ins"}
#: The event types as which a record of any other output topic is tested.
TEXT_EVENT_TYPES = ("tips", "tweets", "corrections")

#: For each event field, the JSON keys that may hold it: in lowercase, without "_" and "-".
_FIELD_PATTERNS = {
    "user": re.compile(r"(user|author|actor|account)(id|name)?(str)?|screenname"),
    "handle": re.compile(r"handle|screenname|username"),
    "friend": re.compile(r"friend(id)?"),
    "id": re.compile(r"(tip|tweet|review)?id(str)?"),
    "venue": re.compile(r"(venue|business)(id)?"),
    "text": re.compile(r"(full)?text"),
}
_KEY_VALUE_PATTERN = re.compile(r"""["'](\w{1,32})["']\s*:\s*["']?((?:[^"'\\,}]|\\.){1,256})""")


class _Payload(NamedTuple):
    value: bytes
    #: In seconds.
    time: float


class _PendingRecord(NamedTuple):
    """A message of the outbox as a `Record`."""

    timestamp: int
    key: bytes | None
    value: bytes | None
    offset: int = 0
    headers: Headers = ()


def mark_deleted_records(
    deletions: Deletions,
    decoder: EventDecoder,
    topic: str,
    source: str,
    records: Sequence[Record],
) -> BoolArray:
    """Flag the `records` of `topic` that hold deleted data. `source` names their partition."""
    if topic == "dead-letters":
        return mark_deleted_dead_letters(deletions, records, decoder)
    if topic == "annotated-events":
        return _mark_deleted_annotated_events(deletions, source, records)
    decoder = decoder if topic in PROCESSORS else EventDecoder()
    event_type = OUTPUT_EVENT_TYPES.get(topic, topic)
    return _mark_deleted_events(deletions, decoder, event_type, source, records)


def remove_deleted_outputs(deletions: Deletions, outbox: Outbox) -> None:
    """Remove the texts that `deletions` cover from the unflushed outputs in `outbox`."""
    timestamp = int(time.time() * 1000)
    for topic in ("suggestion-tweets", "annotated-events"):
        if messages := outbox.pop_messages(topic):
            records = [_PendingRecord(timestamp, *message[:2]) for message in messages]
            is_deleted = mark_deleted_records(deletions, EventDecoder(), topic, "", records)
            outbox.put(topic, compress(messages, ~is_deleted))


def _mark_deleted_annotated_events(
    deletions: Deletions, source: str, records: Sequence[Record]
) -> BoolArray:
    """A tip from checkpoint format 1 has no user, so it is tested as any of TEXT_EVENT_TYPES."""
    events = (orjson.loads(record.value or b"{}") for record in records)
    event_types = np.array(
        [
            "tweets" if e.get("source") == "tweet" else "tips" if e.get("user") else ""
            for e in events
        ]
    )
    is_deleted = np.zeros(len(records), np.bool_)
    for event_type in set(event_types.tolist()):
        selected = list(compress(records, mask := event_types == event_type))
        is_deleted[mask] = _mark_deleted_events(
            deletions, EventDecoder(), event_type, source, selected
        )
    return is_deleted


def _mark_deleted_events(
    deletions: Deletions,
    decoder: EventDecoder,
    event_type: str,
    source: str,
    records: Sequence[Record],
) -> BoolArray:
    if (processor := PROCESSORS.get(event_type)) is None:
        return _mark_deleted_payloads(deletions, TEXT_EVENT_TYPES, _to_payloads(records), None)
    indices = np.flatnonzero([record.value is not None for record in records])
    batch = read_batch(decoder, processor.event_type, records)
    events = processor.prepare_events(processor.identify_events(batch, source))
    is_deleted = np.zeros(len(records), np.bool_)
    is_deleted[indices[batch.positions[processor.mark_deleted(deletions, events)]]] = True
    invalid = indices[[position for position, _ in batch.decoded.rejects]]
    invalid_payloads = _to_payloads(records[index] for index in invalid)
    is_deleted[invalid] |= _mark_deleted_payloads(
        deletions, [processor.event_type], invalid_payloads, decoder
    )
    return is_deleted


def mark_deleted_dead_letters(
    deletions: Deletions, records: Sequence[Record], decoder: EventDecoder
) -> BoolArray:
    """Flag the dead letters that hold deleted data, even if their values are malformed."""
    event_types = np.array([_get_header(record.headers, "tipcast-kind") for record in records])
    is_deleted = np.zeros(len(records), np.bool_)
    for event_type in set(event_types.tolist()).intersection(PROCESSORS):
        payloads = []
        for index in (indices := np.flatnonzero(event_types == event_type)):
            record = records[int(index)]
            header = _get_header(record.headers, "tipcast-timestamp")
            timestamp = (
                min(int(header), record.timestamp) if header.isdecimal() else record.timestamp
            )
            payloads.append(_Payload(record.value or b"", timestamp / 1000))
        is_deleted[indices] = _mark_deleted_payloads(deletions, [event_type], payloads, decoder)
    return is_deleted


def _to_payloads(records: Iterable[Record]) -> list[_Payload]:
    return [_Payload(record.value or b"", record.timestamp / 1000) for record in records]


def _get_header(headers: Headers, name: str) -> str:
    return (dict(headers).get(name) or b"").decode(errors="replace")[:32]


def _mark_deleted_payloads(
    deletions: Deletions,
    event_types: Sequence[str],
    payloads: Sequence[_Payload],
    decoder: EventDecoder | None,
) -> BoolArray:
    """Test whatever event fields can be recovered from each payload as each of `event_types`.

    `decoder` adds the fields that only its field map or Schema Registry can find.
    """
    is_deleted = np.zeros(len(payloads), np.bool_)
    rows = [
        fields | {"index": index, "time": payload.time}
        for index, payload in enumerate(payloads if deletions.version else ())
        for fields in chain(
            _recover_fields(payload.value),
            map(
                _read_fields,
                decoder.recover_fields(event_types[0], payload.value) if decoder else (),
            ),
        )
    ]
    if rows:
        strings = [(name, pa.string()) for name in _FIELD_PATTERNS]
        schema = pa.schema([*strings, ("index", pa.int64()), ("time", pa.float64())])
        table = pa.Table.from_pylist(rows, schema)
        table = set_columns(table, text=clean_texts(table["text"].combine_chunks().fill_null("")))
        for event_type in event_types:
            processor = PROCESSORS[event_type]
            events = conform_table(table, read_batch(EventDecoder(), event_type, []).events.schema)
            mask = processor.mark_deleted(deletions, processor.prepare_events(events))
            is_deleted[table["index"].to_numpy()[mask]] = True
    return is_deleted


def _recover_fields(value: bytes) -> Iterator[dict[str, Any]]:
    """Yield the event fields of each object in `value`, which need not be valid JSON."""
    try:
        pending = [orjson.loads(value)]
    except orjson.JSONDecodeError:
        pairs = _KEY_VALUE_PATTERN.findall(value.decode(errors="replace"))
        pending = [dict(pairs), dict(reversed(pairs))]
    roots = {id(node) for node in pending}
    while pending:
        node = pending.pop()
        if isinstance(node, list):
            pending += node
        elif isinstance(node, dict):
            pending += node.values()
            # A nested object without a text is a user, a place or the like, and not an event.
            if "text" in (fields := _read_fields(node)) or id(node) in roots:
                yield fields


def _read_fields(node: dict[str, Any]) -> dict[str, str]:
    fields: dict[str, str] = {}
    for key, value in node.items():
        normalized_key = re.sub("[_-]", "", key.lower())
        for name, pattern in _FIELD_PATTERNS.items():
            if not pattern.fullmatch(normalized_key):
                continue
            scalar = value
            if isinstance(value, dict):
                scalar = value.get("id_str") or value.get("id")
                if handle := value.get("screen_name") or value.get("username"):
                    fields["handle"] = str(handle)
            if isinstance(scalar, str | int):
                fields.setdefault(name, str(scalar))
    return fields
