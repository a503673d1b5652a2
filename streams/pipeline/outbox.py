"""Output records that are not yet in the log. A checkpoint flushes them first, so none is lost."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from streams.log import INPUT_TYPES, Headers, Log, Message, Partition, Record

#: The largest value that fits Kafka's default `max.message.bytes` with room for headers.
MAX_VALUE_BYTES = 900_000
MAX_TRUNCATED_FIELD_BYTES = 1_000


class Outbox:
    def __init__(self, log: Log, get_topic_name: Callable[[str], str] = str) -> None:
        self._log, self._get_topic_name = log, get_topic_name
        #: Keyed by event type and partition number; None lets the message key choose.
        self._pending: defaultdict[tuple[str, int | None], list[Message]] = defaultdict(list)

    def __len__(self) -> int:
        return sum(map(len, self._pending.values()))

    @property
    def has_inputs(self) -> bool:
        """Whether any pending message goes to a topic that workers read."""
        return any(key[0] in INPUT_TYPES and messages for key, messages in self._pending.items())

    def put(
        self, event_type: str, messages: Iterable[Message], partition: int | None = None
    ) -> None:
        self._pending[event_type, partition].extend(messages)

    def pop_messages(self, event_type: str) -> list[Message]:
        """Remove and return the messages of `event_type` that have no explicit partition."""
        return self._pending.pop((event_type, None), [])

    def build_dead_letter(
        self, partition: Partition, record: Record, reason: str
    ) -> tuple[bytes | None, bytes | None, Headers]:
        metadata = {
            "error": reason,
            "kind": partition.event_type,
            "topic": self._get_topic_name(partition.event_type),
            "partition": partition.number,
            "offset": record.offset,
            "timestamp": record.timestamp,
        }
        added = [(f"tipcast-{name}", str(value).encode()) for name, value in metadata.items()]
        headers = [(name, value or b"") for name, value in record.headers] + added
        key, value = record.key or b"", record.value or b""
        header_bytes = sum(len(name) + len(content) for name, content in headers)
        if len(key) + len(value) + header_bytes <= MAX_VALUE_BYTES:
            return record.key, record.value, headers
        headers = [(name, content[:MAX_TRUNCATED_FIELD_BYTES]) for name, content in added]
        headers.append(("tipcast-truncated", b"true"))
        return key[:MAX_TRUNCATED_FIELD_BYTES] or None, value[:MAX_VALUE_BYTES], headers

    def flush(self) -> None:
        for (event_type, partition), messages in list(self._pending.items()):
            if messages:
                partitions = None if partition is None else [partition] * len(messages)
                self._log.append(event_type, messages, partitions)
            del self._pending[event_type, partition]
