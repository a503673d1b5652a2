"""The published view of the model: Redis, or one SQLite file.

Each worker publishes one *shard*: values by key, and a *manifest* that describes them. Readers
merge the shards. A view can be rebuilt from the checkpoints, so it may be lost at any time.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from streams.errors import DependencyUnavailableError

Rows = Mapping[bytes, bytes]


class ShardNotFoundError(LookupError):
    """The shard was replaced, or the view was flushed or rolled back."""


class ViewFullError(DependencyUnavailableError):
    """Redis has reached `maxmemory`."""


class View(Protocol):
    """Thread-safe. Any method may raise `DependencyUnavailableError`."""

    def read_manifests(self) -> dict[str, bytes]:
        """Return the manifest of every shard, by shard name."""

    def read_rows(self, shard: str, keys: Sequence[bytes]) -> list[bytes | None]:
        """Return the value of each key, or raise `ShardNotFoundError`."""

    def write(self, shard: str, sequence: int, manifest: bytes, rows: Rows) -> None:
        """Store the rows (an empty one deletes its key), and then the manifest.

        `sequence` 0 creates the shard. An out-of-sequence write raises `ShardNotFoundError`.
        """

    def drop_shard(self, shard: str) -> None: ...

    def erase_deleted_pages(self) -> None:
        """Leave no trace of deleted rows in files that tipcast owns."""

    def close(self) -> None: ...
