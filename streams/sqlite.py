"""A SQLite file that threads and processes share, for the embedded log and view."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streams.errors import DependencyUnavailableError


class Database:
    """One connection for each thread, so that a reader never waits for a writer."""

    def __init__(self, path: Path, schema: str, durable: bool) -> None:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._path = path
        self._local = threading.local()
        self._setup_script = f"""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = {"FULL" if durable else "NORMAL"};
            PRAGMA secure_delete = ON;
            {schema}
        """

    @contextmanager
    def connect(self) -> Iterator[sqlite3.Connection]:
        """Yield this thread's connection, in autocommit mode."""
        try:
            if not hasattr(self._local, "connection"):
                connection = sqlite3.connect(self._path, timeout=30, isolation_level=None)
                connection.executescript(self._setup_script)
                self._local.connection = connection
            yield self._local.connection
        except sqlite3.DatabaseError as error:
            raise DependencyUnavailableError(f"{self._path}: {error}") from error

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock; commit at the end of the block, or roll back on an error."""
        with self.connect() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def truncate_wal(self) -> None:
        """Empty the write-ahead log, which still holds the pages of deleted rows."""
        with self.connect() as connection:
            [(is_busy, _, _)] = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            if is_busy:
                raise sqlite3.OperationalError("another connection blocks the WAL checkpoint")
