"""The embedded log: one partition for each event type, in a SQLite file."""

import time
from collections.abc import Iterable, Sequence
from itertools import compress, starmap
from pathlib import Path
from typing import NamedTuple

import orjson

from streams.log import (
    ALL_TYPES,
    BROADCAST_TYPES,
    DEFAULT_READ_LIMIT,
    INPUT_TYPES,
    FetchResult,
    Headers,
    Log,
    Message,
    OffsetRange,
    Partition,
    RecordPredicate,
)
from streams.sqlite import Database

#: Checkpointed inputs retained in each topic, for replay if the checkpoints are lost.
RETAINED_INPUT_COUNT = 1_000_000
RETAINED_OUTPUT_COUNT = 100_000

#: The column `kind` is the event type.
SCHEMA = """
CREATE TABLE IF NOT EXISTS topics (
    kind TEXT PRIMARY KEY, start INTEGER DEFAULT 0, end INTEGER DEFAULT 0,
    id TEXT DEFAULT (hex(randomblob(8)))
);
CREATE TABLE IF NOT EXISTS records (
    kind TEXT, offset INTEGER, timestamp INTEGER, key BLOB, value BLOB, headers BLOB,
    PRIMARY KEY (kind, offset)
) WITHOUT ROWID;
"""


class StoredRecord(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    packed_headers: bytes | None

    @property
    def headers(self) -> Headers:
        pairs = orjson.loads(self.packed_headers or b"[]")
        return [(name, bytes.fromhex(value)) for name, value in pairs]


def _pack_headers(message: Message) -> bytes | None:
    if len(message) == 2:
        return None
    return orjson.dumps([(name, value.hex()) for name, value in message[2]])


class SqliteLog(Log):
    def __init__(self, path: Path) -> None:
        self._database = Database(path, SCHEMA, durable=True)
        with self._database.begin_transaction() as connection:
            connection.executemany("INSERT OR IGNORE INTO topics (kind) VALUES (?)", zip(ALL_TYPES))

    def append(
        self, event_type: str, messages: Sequence[Message], partitions: Sequence[int] | None = None
    ) -> None:
        with self._database.begin_transaction() as connection:
            now = time.time_ns() // 1_000_000
            [(end,)] = connection.execute("SELECT end FROM topics WHERE kind = ?", [event_type])
            connection.executemany(
                "INSERT INTO records VALUES (?, ?, ?, ?, ?, ?)",
                [
                    (event_type, offset, now, message[0], message[1], _pack_headers(message))
                    for offset, message in enumerate(messages, end)
                ],
            )
            end += len(messages)
            connection.execute("UPDATE topics SET end = ? WHERE kind = ?", [end, event_type])
        if event_type not in INPUT_TYPES:
            self._expire_records(event_type, end - RETAINED_OUTPUT_COUNT)

    def list_offsets(
        self, event_types: Iterable[str] = INPUT_TYPES
    ) -> dict[Partition, OffsetRange]:
        with self._database.connect() as connection:
            rows = connection.execute("SELECT kind, start, end, id FROM topics").fetchall()
        ranges = {event_type: OffsetRange(*fields) for event_type, *fields in rows}
        return {Partition(event_type, 0): ranges[event_type] for event_type in event_types}

    def read(
        self, partition: Partition, offset: int, limit: int = DEFAULT_READ_LIMIT
    ) -> FetchResult:
        end = self.list_offsets([partition.event_type])[partition].end
        with self._database.connect() as connection:
            rows = connection.execute(
                "SELECT offset, timestamp, key, value, headers FROM records"
                " WHERE kind = ? AND offset >= ? AND offset < ? ORDER BY offset LIMIT ?",
                [partition.event_type, offset, end, limit],
            )
            records = list(starmap(StoredRecord, rows))
        return FetchResult(records, records[-1].offset + 1 if len(records) == limit else end)

    def release_records(self, offsets: dict[Partition, int]) -> None:
        for partition, offset in offsets.items():
            if partition.event_type not in BROADCAST_TYPES:
                self._expire_records(partition.event_type, offset - RETAINED_INPUT_COUNT)

    def delete_records(
        self, event_type: str, predicate: RecordPredicate, start: int = 0
    ) -> int | None:
        records, next_offset = self.read(Partition(event_type, 0), start)
        if records and (matches := list(compress(records, predicate(records)))):
            with self._database.begin_transaction() as connection:
                connection.executemany(
                    "DELETE FROM records WHERE kind = ? AND offset = ?",
                    [(event_type, record.offset) for record in matches],
                )
        if len(records) == DEFAULT_READ_LIMIT:
            return next_offset
        self._database.truncate_wal()
        return None

    def close(self) -> None:
        """Nothing is buffered; each connection closes with its thread."""

    def _expire_records(self, event_type: str, start: int) -> None:
        """Advance the topic's start offset to `start`."""
        if start > 0:
            with self._database.begin_transaction() as connection:
                connection.execute(
                    "DELETE FROM records WHERE kind = ? AND offset < ?", [event_type, start]
                )
                connection.execute(
                    "UPDATE topics SET start = max(start, ?) WHERE kind = ?", [start, event_type]
                )
