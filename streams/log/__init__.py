"""The durable event log: Kafka, or one SQLite file.

An event type is also the logical name of its topic. To declare a topic, add its event type to the
tuples below. A topic is created, and needs an ACL, only when it is first appended to or listed.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Protocol

#: Inputs whose partitions the consumer group assigns to workers, in processing order.
PARTITIONED_TYPES = ("deletions", "venues", "friends", "tips", "tweets", "corrections", "check-ins")
#: Inputs that every worker reads in full, so they never expire. The owner of a partition of
#: deletions only writes its invalid records to the dead letters.
BROADCAST_TYPES = ("deletions", "controls")
#: Workers write "repartition" and read it outside the consumer group.
INPUT_TYPES = (*PARTITIONED_TYPES, "controls", "repartition")
#: Outputs that a worker creates at startup, so that consumers can subscribe to them.
OUTPUT_TYPES = ("dead-letters", "suggestion-tweets", "topic-suggestions")
#: Outputs that are created by their first record.
OPTIONAL_OUTPUT_TYPES = ("alerts", "annotated-events")
ALL_TYPES = INPUT_TYPES + OUTPUT_TYPES + OPTIONAL_OUTPUT_TYPES
#: Topics that are created with `--partitions` partitions. The others have one.
HIGH_VOLUME_TYPES = (
    "tips",
    "tweets",
    "check-ins",
    "repartition",
    "suggestion-tweets",
    "topic-suggestions",
    "annotated-events",
)
DEFAULT_READ_LIMIT = 10_000

Headers = Sequence[tuple[str, bytes]]
#: (key, value) or (key, value, headers).
Message = tuple[bytes | None, bytes | None] | tuple[bytes | None, bytes | None, Headers]


class Partition(NamedTuple):
    event_type: str
    number: int

    def __str__(self) -> str:
        return f"{self.event_type}-{self.number}"


class OffsetRange(NamedTuple):
    """A partition's start and end offsets. `topic_id` changes when its topic is recreated."""

    start: int
    end: int
    topic_id: str

    def contains_position(self, topic_id: str, offset: int) -> bool:
        """Whether reading can resume at `offset` of the topic with `topic_id`."""
        return topic_id == self.topic_id and self.start <= offset <= self.end


class Record(Protocol):
    """The fields that aiokafka's, kafka-python's and SQLite's records share."""

    @property
    def offset(self) -> int: ...
    @property
    def timestamp(self) -> int:
        """Milliseconds since the epoch."""

    @property
    def key(self) -> bytes | None: ...
    @property
    def value(self) -> bytes | None: ...
    @property
    def headers(self) -> Headers: ...


class FetchResult(NamedTuple):
    """`next_offset` is past any compacted or aborted records that follow `records`."""

    records: Sequence[Record]
    next_offset: int


#: Returns one flag for each record of a batch.
RecordPredicate = Callable[[Sequence[Record]], Iterable[bool]]


class RecordTooLargeError(ValueError):
    """A single record exceeds the topic's `max.message.bytes`."""


class Log(Protocol):
    """Thread-safe. Any method may raise `DependencyUnavailableError`."""

    def append(
        self, event_type: str, messages: Sequence[Message], partitions: Sequence[int] | None = None
    ) -> None:
        """Return once every message is durable. After an error, some of them may be stored.

        `partitions` has one partition number for each message; by default the keys decide.
        """

    def list_offsets(
        self, event_types: Iterable[str] = INPUT_TYPES
    ) -> dict[Partition, OffsetRange]:
        """Return the offset range of every partition of these topics, creating missing topics."""

    def read(
        self, partition: Partition, offset: int, limit: int = DEFAULT_READ_LIMIT
    ) -> FetchResult:
        """Fetch up to `limit` committed records from `offset`, which is below the end offset."""

    def release_records(self, offsets: dict[Partition, int]) -> None:
        """Allow the embedded log to expire records before `offsets`, which are checkpointed."""

    def delete_records(
        self, event_type: str, predicate: RecordPredicate, start: int = 0
    ) -> int | None:
        """Erase the records that `predicate` flags, in one batch from `start` of the embedded log.

        Return the next `start`, or None at the end of the topic. Offsets do not change.
        """

    def close(self) -> None: ...

    def iter_batches(
        self, partition: Partition, start: int, end: int, limit: int = DEFAULT_READ_LIMIT
    ) -> Iterator[FetchResult]:
        """Yield the records with `start <= offset < end`, at most `limit` at a time."""
        while start < end:
            records, start = self.read(partition, start, limit)
            if start > end:
                records, start = [record for record in records if record.offset < end], end
            yield FetchResult(records, start)

    def iter_records(self, event_type: str) -> Iterator[Record]:
        """Yield the records that the topic holds now, one partition after another."""
        for partition, (start, end, _) in self.list_offsets([event_type]).items():
            for batch in self.iter_batches(partition, start, end):
                yield from batch.records
