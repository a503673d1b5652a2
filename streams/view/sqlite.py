"""The embedded view, in a SQLite file."""

from collections.abc import Sequence
from pathlib import Path

from streams.sqlite import Database
from streams.view import Rows, ShardNotFoundError

KEYS_PER_QUERY = 500

SCHEMA = """
PRAGMA mmap_size = 268435456;
PRAGMA cache_size = -65536;
PRAGMA wal_autocheckpoint = 16384;
CREATE TABLE IF NOT EXISTS shards (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE, sequence INTEGER, manifest BLOB
);
CREATE TABLE IF NOT EXISTS shard_rows (
    shard_id INTEGER, key BLOB, value BLOB, UNIQUE (shard_id, key)
);
"""


class SqliteView:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, SCHEMA, durable=False)

    def read_manifests(self) -> dict[str, bytes]:
        with self._database.connect() as connection:
            return dict(connection.execute("SELECT name, manifest FROM shards"))

    def read_rows(self, shard: str, keys: Sequence[bytes]) -> list[bytes | None]:
        values: dict[bytes, bytes] = {}
        with self._database.connect() as connection:
            for start in range(0, len(keys), KEYS_PER_QUERY):
                query_keys = keys[start : start + KEYS_PER_QUERY]
                pairs = connection.execute(
                    "SELECT key, value FROM shards LEFT JOIN shard_rows ON shard_id = id"
                    f" AND key IN ({','.join('?' * len(query_keys))}) WHERE name = ?",
                    [*query_keys, shard],
                ).fetchall()
                if not pairs:
                    raise ShardNotFoundError(shard)
                values.update(pairs)
        return [values.get(key) for key in keys]

    def write(self, shard: str, sequence: int, manifest: bytes, rows: Rows) -> None:
        if sequence == 0:
            self._drop_legacy_tables()
        with self._database.begin_transaction() as connection:
            if sequence == 0:
                connection.execute("INSERT INTO shards (name, sequence) VALUES (?, -1)", [shard])
            if not connection.execute(
                "UPDATE shards SET sequence = ?, manifest = ? WHERE name = ? AND sequence = ?",
                [sequence, manifest, shard, sequence - 1],
            ).rowcount:
                raise ShardNotFoundError(shard)
            [(shard_id,)] = connection.execute("SELECT id FROM shards WHERE name = ?", [shard])
            connection.executemany(
                f"INSERT INTO shard_rows VALUES ({shard_id}, ?, ?)"
                " ON CONFLICT (shard_id, key) DO UPDATE SET value = excluded.value",
                (item for item in rows.items() if item[1]),
            )
            connection.executemany(
                f"DELETE FROM shard_rows WHERE shard_id = {shard_id} AND key = ?",
                ([key] for key, row in rows.items() if not row),
            )

    def drop_shard(self, shard: str) -> None:
        with self._database.begin_transaction() as connection:
            connection.execute(
                "DELETE FROM shard_rows WHERE shard_id = (SELECT id FROM shards WHERE name = ?)",
                [shard],
            )
            connection.execute("DELETE FROM shards WHERE name = ?", [shard])

    def erase_deleted_pages(self) -> None:
        self._database.truncate_wal()

    def close(self) -> None:
        """Nothing is buffered; each connection closes with its thread."""

    def _drop_legacy_tables(self) -> None:
        """Erase the view of tipcast 0.1, which holds users' text that no deletion would reach."""
        with self._database.begin_transaction() as connection:
            if not connection.execute("PRAGMA table_info(heads)").fetchall():
                return
            connection.execute("DROP TABLE heads")
            connection.execute("DROP TABLE IF EXISTS rows")
        self.erase_deleted_pages()
