"""The contracts of the log and the view."""

import sqlite3
from contextlib import closing

import pytest
import redis

from streams.log import Partition
from streams.view import ShardNotFoundError
from streams.view.redis import RedisView
from streams.view.sqlite import SqliteView


def test_log_preserves_keys_values_and_headers(harness):
    harness.log.append("dead-letters", [(b"k", b"\xff\x00", [("why", b"\x01")]), (None, b"two")])
    records = [(r.key, r.value, list(r.headers)) for r in harness.log.iter_records("dead-letters")]
    assert sorted(records, key=str) == [(None, b"two", []), (b"k", b"\xff\x00", [("why", b"\x01")])]


def test_read_returns_the_next_offset(harness):
    harness.log.append("venues", [(b"k", b"%d" % n) for n in range(25)])
    records, offset = harness.log.read(Partition("venues", 0), 3, limit=10)
    assert [record.value for record in records] == [b"%d" % n for n in range(3, 13)]
    assert offset == 13
    assert harness.log.list_offsets()[Partition("venues", 0)][:2] == (0, 25)


def test_iter_batches_stops_at_the_end_offset(harness):
    harness.log.append("venues", [(b"k", b"%d" % n) for n in range(25)])
    batches = list(harness.log.iter_batches(Partition("venues", 0), 3, 20, limit=10))
    assert [record.offset for batch in batches for record in batch.records] == list(range(3, 20))
    assert batches[-1].next_offset == 20


def test_delete_records_erases_only_its_matches_from_the_files(embedded):
    values = [b"erase-me" if n % 3 == 0 else b"%d" % n for n in range(10)]
    for event_type in ("tips", "alerts"):
        embedded.log.append(event_type, [(b"k", value) for value in values])
        embedded.log.delete_records(event_type, lambda batch: [b"erase" in r.value for r in batch])
        assert [r.offset for r in embedded.log.iter_records(event_type)] == [1, 2, 4, 5, 7, 8]
        assert embedded.log.list_offsets([event_type])[Partition(event_type, 0)][:2] == (0, 10)
    for path in embedded.settings.data_dir.glob("queue.sqlite*"):
        assert b"erase-me" not in path.read_bytes()


def test_rows_are_written_replaced_and_deleted(harness):
    rows = {b"k%d" % n: b"row" for n in range(2500)}
    harness.view.write("a", 0, b"first", rows | {b"x": b"1", b"y": b"2"})
    harness.view.write("a", 1, b"second", {b"x": b"3", b"y": b""})
    assert harness.view.read_manifests() == {"a": b"second"}
    assert harness.view.read_rows("a", [b"x", b"y", b"z"]) == [b"3", None, None]
    assert harness.view.read_rows("a", list(rows)) == list(rows.values())


def test_dropped_shard_rejects_reads_and_writes(harness):
    harness.view.write("a", 0, b"manifest", {b"x": b"1"})
    harness.view.drop_shard("a")
    with pytest.raises(ShardNotFoundError):
        harness.view.write("a", 1, b"manifest", {b"x": b"2"})
    with pytest.raises(ShardNotFoundError):
        harness.view.read_rows("a", [b"x"])
    assert harness.view.read_manifests() == {}


def test_first_write_erases_the_sqlite_view_of_release_0_1(tmp_path):
    with closing(sqlite3.connect(tmp_path / "view.sqlite")) as connection:
        connection.executescript("""
            PRAGMA journal_mode = WAL;
            CREATE TABLE heads (
                id INTEGER PRIMARY KEY AUTOINCREMENT, share TEXT UNIQUE, sequence INTEGER, head BLOB
            );
            CREATE TABLE rows (share INTEGER, key BLOB, row BLOB, UNIQUE (share, key));
            INSERT INTO heads VALUES (1, 'share-1-0', 0, '{}');
            INSERT INTO rows VALUES (1, 'e', 'private text');
        """)
    view = SqliteView(tmp_path / "view.sqlite")
    assert view.read_manifests() == {}
    view.write("a", 0, b"manifest", {b"x": b"1"})
    assert [path for path in tmp_path.iterdir() if b"private text" in path.read_bytes()] == []


def test_first_write_deletes_only_this_groups_redis_keys_of_release_0_1(redis_url):
    client, view = redis.Redis.from_url(redis_url), RedisView(redis_url, "old")
    for key in ("{old}:heads", "{old}:share-1-0", "{old}:share-2-0", "{older}:share-1-0"):
        client.hset(key, "share-1-0", "private text")
    assert view.read_manifests() == {}
    view.write("share-3-0", 0, b"manifest", {b"x": b"1"})
    expected = [b"{older}:share-1-0", b"{old}:manifests", b"{old}:shard:share-3-0"]
    assert sorted(client.keys("{old*")) == expected


def test_redis_shard_expires_unless_its_first_write_commits(redis_url):
    client, view = redis.Redis.from_url(redis_url), RedisView(redis_url, "ttl")
    view._write_rows("crashed", 0, {b"x": b"1"})
    view.write("committed", 0, b"manifest", {b"x": b"1"})
    assert client.ttl("{ttl}:shard:crashed") > 0
    assert client.ttl("{ttl}:shard:committed") == -1


def test_redis_rejects_a_commit_without_its_rows(redis_url):
    """The state of a replica that was promoted between the rows and the commit."""
    view = RedisView(redis_url, "promoted")
    view.write("a", 0, b"first", {b"x": b"1"})
    assert not view._commit_write("a", 1, b"second")
    assert view.read_manifests() == {"a": b"first"}


@pytest.mark.parametrize(
    "url",
    [
        "http://:secret@127.0.0.1",
        *(f"redis://:secret{character}x@127.0.0.1:6379" for character in "/#?"),
        "redis+unknown://:secret@127.0.0.1",
        "redis+sentinel://:secret@127.0.0.1:26379",
        "redis+sentinel://:secret@127.0.0.1:26379/master/x",
        "redis+cluster://:secret/x@127.0.0.1:6379",
        "redis+cluster://:secret@",
    ],
)
def test_invalid_redis_url_is_rejected_without_its_password(url):
    with pytest.raises(ValueError, match="--redis must be a URL") as raised:
        RedisView(url, "group")
    assert "secret" not in str(raised.value)
