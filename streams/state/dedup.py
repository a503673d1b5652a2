"""Event identity: which events are new, which are edits, and which are duplicates."""

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, UInt64Array, append_array
from language.hashing import HashIndex, combine_hashes
from streams.state.tables import add_unique, get_mask, hash_column

#: The version of a key whose content is not known. Every later event with the key is a duplicate.
UNKNOWN_VERSION = np.uint64(0)
#: Shape (0, 2). A dedup entry is a (key, version) pair.
NO_ENTRIES: UInt64Array = np.empty((0, 2), np.uint64)


def compute_versions(events: pa.Table, optional_columns: list[str]) -> UInt64Array:
    """Hash each event's key, author, text and non-null `optional_columns`."""
    versions: UInt64Array = combine_hashes(events["key"].to_numpy(), events["user_hash"].to_numpy())
    versions = combine_hashes(versions, events["text_hash"].to_numpy())
    for name in sorted(optional_columns):
        if (column := events[name]).null_count < len(column):
            extended = combine_hashes(versions, hash_column(column.cast(pa.string())))
            versions = np.where(get_mask(column.is_valid()), extended, versions)
    return versions


def build_entries(keys: UInt64Array, versions: UInt64Array | None = None) -> UInt64Array:
    """Return dedup entries of shape (len(keys), 2); `versions` defaults to `UNKNOWN_VERSION`."""
    return np.column_stack([keys, np.zeros_like(keys) if versions is None else versions])


class Deduplicator:
    """The keys and versions that one partition has processed."""

    def __init__(self) -> None:
        self._keys = HashIndex()
        self._first_versions: UInt64Array = np.empty(0, np.uint64)
        self._later_versions = HashIndex()

    def __len__(self) -> int:
        return len(self._keys)

    def contains_keys(self, keys: UInt64Array) -> BoolArray:
        return self._keys.find_ids(keys) >= 0

    def add(self, entries: UInt64Array) -> tuple[BoolArray, BoolArray]:
        """Record `entries` in order, and return the masks (is_new, is_edit).

        An edit is a version of a known key that has not occurred before.
        """
        keys, versions = entries.T
        is_new = add_unique(self._keys, keys)
        self._first_versions = append_array(self._first_versions, versions[is_new])
        is_edit = ~is_new & (versions != UNKNOWN_VERSION)
        first_versions = self._first_versions[self._keys.find_ids(keys[is_edit])]
        is_edit[is_edit] = (first_versions != versions[is_edit]) & (
            first_versions != UNKNOWN_VERSION
        )
        is_edit[is_edit] = add_unique(self._later_versions, versions[is_edit])
        return is_new, is_edit
