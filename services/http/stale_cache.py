"""A cache of the most recently fetched rows, which is read only while the view is unavailable."""

import threading
import time
from collections.abc import Sequence

from cachetools import LRUCache

from streams.errors import DependencyUnavailableError
from streams.view.predictions import get_model_identity
from streams.view.reader import ViewReader

MAX_BYTES = 64 << 20
#: The memory of one cache entry, excluding its rows.
ENTRY_OVERHEAD_BYTES = 400

#: Fetch time and rows. The garbage collector stops tracking tuples, unlike lists.
Entry = tuple[float, tuple[bytes, ...]]


def _get_entry_size(entry: Entry) -> int:
    return ENTRY_OVERHEAD_BYTES + sum(map(len, entry[1]))


class StaleRowCache:
    """Thread-safe. For each key, both read methods return its row in every shard that has one."""

    def __init__(self, reader: ViewReader, max_bytes: int = MAX_BYTES) -> None:
        self._reader, self._max_bytes = reader, max_bytes
        self._lock = threading.Lock()
        self._entries: LRUCache[bytes, Entry] = LRUCache(max_bytes, _get_entry_size)
        self._validity_key: object = None

    def fetch_rows(self, keys: Sequence[bytes]) -> list[list[bytes]]:
        """Read `keys` from the view, and cache the result."""
        entries = self.invalidate_outdated()
        rows, fetched_at = self._reader.read_rows(keys), time.time()
        with self._lock:
            for key, shard_rows in zip(keys, rows, strict=True):
                entries[key] = fetched_at, tuple(shard_rows)
        return rows

    def get_cached(self, keys: Sequence[bytes], fetch_times: list[float]) -> list[list[bytes]]:
        """Read `keys` from the cache, and append the time of each fetch to `fetch_times`."""
        entries = self.invalidate_outdated()
        with self._lock:
            if not all(key in entries for key in keys):
                raise DependencyUnavailableError("the requested rows are not in the stale cache")
            fetch_times.extend(entries[key][0] for key in keys)
            return [list(entries[key][1]) for key in keys]

    def invalidate_outdated(self) -> LRUCache[bytes, Entry]:
        """Replace the cache after a model change or a deletion, and return the current one."""
        with self._lock:
            manifests = self._reader.manifests
            key = get_model_identity(manifests), [manifest.counts.deleted for manifest in manifests]
            if key != self._validity_key:
                self._entries = LRUCache(self._max_bytes, _get_entry_size)
                self._validity_key = key
            return self._entries
