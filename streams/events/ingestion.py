"""Serialization of events by tipcast's own producers: the HTTP service and `send`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from hashlib import blake2b
from typing import NamedTuple

from pydantic_core import to_json

from streams.events import limits
from streams.events.mapping import DeleteRequest, Outcome, RecordMapper
from streams.events.plans import MAPPED_KEY
from streams.events.row_ids import REJECTION_KEY, RowIdGenerator
from streams.events.schemas import FIELD_NAMES
from streams.events.validation import Event, Rejection

DEDUPLICATED_TYPES = ("tips", "tweets")
#: The field that is the Kafka key of each event type.
KEY_FIELDS = {
    "tips": "venue",
    "venues": "venue",
    "check-ins": "venue",
    "friends": "user",
    "tweets": "id",
    "corrections": "id",
    "deletions": "user",
}

_MAX_REASON_CHARACTERS = 200
_get_default_mapper = cache(RecordMapper)

#: The key and the value of a message for the log.
Record = tuple[bytes | None, bytes]


class RejectionRecord(NamedTuple):
    """Replaces a tip or tweet that its producer rejected, so that the worker can count it."""

    reason: str
    id: str | None
    legacy_id: str | None


@dataclass
class SerializedBatch:
    """The messages for one batch of input."""

    event_type: str
    #: Messages for the topic of `event_type`, including rejection records.
    records: list[Record] = field(default_factory=list)
    #: Messages for the deletions topic, from change-data-capture deletes.
    deletions: list[Record] = field(default_factory=list)
    #: The number of valid events and deletes.
    accepted_count: int = 0
    #: The input index (for a file, the line) and the cause of each rejection.
    rejected: list[tuple[int, Rejection]] = field(default_factory=list)

    def iter_topics(self) -> Iterator[tuple[str, list[Record]]]:
        """Yield (event type, messages) in the order in which they must be appended."""
        yield self.event_type, self.records
        if self.deletions:
            yield "deletions", self.deletions

    def add(
        self, index: int, outcome: Outcome, event_id: str | None, legacy_id: str | None = None
    ) -> None:
        """Serialize `outcome`. `event_id` is used if the event has no id of its own."""
        is_deduplicated = self.event_type in DEDUPLICATED_TYPES
        if isinstance(outcome, Rejection):
            self.rejected.append((index, outcome))
            if is_deduplicated:
                value = {REJECTION_KEY: outcome.reason, "id": event_id, "legacy_id": legacy_id}
                self.records.append((event_id.encode() if event_id else None, to_json(value)))
            return
        self.accepted_count += 1
        if isinstance(outcome, DeleteRequest):
            self.deletions.append(encode_event("deletions", outcome.deletion))
            return
        if event_id and outcome.get("id") is None and "id" in FIELD_NAMES[self.event_type]:
            outcome["id"] = event_id
            if legacy_id and is_deduplicated:
                outcome["legacy_id"] = legacy_id
        self.records.append(encode_event(self.event_type, outcome))


def encode_event(event_type: str, event: Event) -> Record:
    key = event.get(KEY_FIELDS[event_type])
    return key.encode() if key else None, to_json(event | {MAPPED_KEY: True})


def read_rejection_record(value: object) -> RejectionRecord | None:
    """Return the rejection record that a parsed JSON value is, or None for any other value."""
    if not isinstance(value, dict) or not isinstance(reason := value.get(REJECTION_KEY), str):
        return None
    event_id, legacy_id = (
        text if isinstance(text, str) and text.isascii() else ""
        for text in (value.get("id"), value.get("legacy_id"))
    )
    return RejectionRecord(
        reason[:_MAX_REASON_CHARACTERS].encode(errors="replace").decode(),
        event_id[: limits.MAX_ID_CHARACTERS] or None,
        legacy_id[: limits.MAX_ID_CHARACTERS] or None,
    )


def derive_id_prefix(id_seed: str) -> str:
    return blake2b(id_seed.encode(errors="replace"), digest_size=10).hexdigest()


def serialize_events(
    event_type: str,
    values: Iterable[object],
    id_seed: str | None = None,
    mapper: RecordMapper | None = None,
) -> SerializedBatch:
    """Map, validate and serialize parsed JSON values. A value may hold several events.

    With `id_seed`, an event without an id gets one from the seed and its index, so that a retry
    is a duplicate. `mapper` defaults to the built-in synonyms and shapes.
    """
    mapper = mapper or _get_default_mapper(event_type)
    prefix = id_seed and derive_id_prefix(id_seed)
    batch, expansion_limit = SerializedBatch(event_type), limits.MAX_BATCH_EVENTS
    for index, value in enumerate(values):
        if record := read_rejection_record(value):
            event_id = record.id or (prefix and f"{prefix}-{index}-0")
            batch.add(index, Rejection(record.reason), event_id, record.legacy_id)
            continue
        outcomes = mapper.read_events(value, expansion_limit)
        if len(outcomes) > 1:
            expansion_limit = max(expansion_limit - len(outcomes), 2)
        for part_index, outcome in enumerate(outcomes):
            batch.add(index, outcome, prefix and f"{prefix}-{index}-{part_index}")
    return batch


def serialize_rows(
    event_type: str, rows: Iterable[tuple[int, Outcome]], id_generator: RowIdGenerator
) -> SerializedBatch:
    """Serialize the next (line, validated outcome) pairs of a file."""
    batch, has_id = SerializedBatch(event_type), "id" in FIELD_NAMES[event_type]
    for line, outcome in rows:
        batch.add(line, outcome, *(id_generator.generate_ids(outcome) if has_id else (None, None)))
    return batch
