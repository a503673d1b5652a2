"""The index of everything that has been deleted, as sets of hashes."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray, Float64Array, UInt64Array, grow_array
from language.hashing import HashIndex, combine_hashes
from streams.state.controls import DeletionSet, Tombstones
from streams.state.tables import NULL_HASH, Column, hash_column

#: The cutoff time of a deletion that also covers every future event.
FOREVER = 1e18
#: Keeps a control record below Kafka's default message size.
MAX_TOMBSTONES_PER_CONTROL = 10_000


def hash_handles(handles: Column) -> UInt64Array:
    """Hash handles without regard to case or a leading "@"."""
    return hash_column(pc.utf8_lower(pc.utf8_ltrim(handles, "@")))


class CutoffIndex:
    """Maps a hash to its cutoff: the time, in seconds, up to which its events are deleted."""

    def __init__(self) -> None:
        self.index = HashIndex()
        self.cutoffs: Float64Array = np.empty(0)

    def get_cutoffs(self, hashes: UInt64Array) -> Float64Array:
        """Return each hash's cutoff, or -1."""
        ids = self.index.find_ids(hashes)
        return np.where(ids >= 0, self.cutoffs[ids], -1) if len(self.index) else ids.astype(float)

    def add(self, hashes: UInt64Array, cutoffs: Float64Array) -> None:
        ids = self.index.add(hashes)
        self.cutoffs = grow_array(self.cutoffs, len(self.index))
        np.maximum.at(self.cutoffs, ids, cutoffs)


class Deletions:
    """A tip or tweet is deleted permanently; a user or handle up to the time of the request."""

    def __init__(self) -> None:
        self._sets: defaultdict[DeletionSet, CutoffIndex] = defaultdict(CutoffIndex)
        #: Incremented whenever a set grows.
        self.version = 0

    def is_empty(self, name: DeletionSet) -> bool:
        return not len(self._sets[name].index)

    def get_cutoffs(self, name: DeletionSet, hashes: UInt64Array) -> Float64Array:
        return self._sets[name].get_cutoffs(hashes)

    def contains_hashes(self, name: DeletionSet, hashes: UInt64Array) -> BoolArray:
        return self.get_cutoffs(name, hashes) >= 0

    def add(
        self, name: DeletionSet, hashes: UInt64Array, cutoffs: Float64Array | float = FOREVER
    ) -> list[Tombstones]:
        """Add `hashes` to a set, and return controls that hold the entries that were new."""
        cutoffs = np.broadcast_to(cutoffs, len(hashes))
        is_new = (hashes != NULL_HASH) & (cutoffs > self.get_cutoffs(name, hashes))
        self._sets[name].add(hashes[is_new], cutoffs[is_new])
        self.version += bool(is_new.any())
        return list(_build_controls(name, hashes[is_new], cutoffs[is_new]))

    def add_requests(self, requests: pa.Table) -> None:
        """Add the rows of the `deletions` topic."""
        times, tip_ids = requests["time"].to_numpy(), hash_column(requests["tip"])
        self.add("users", hash_column(requests["user"]), times)
        self.add("handles", hash_handles(pc.coalesce(requests["handle"], requests["user"])), times)
        venues = hash_column(requests["venue"])
        has_venue = venues != NULL_HASH
        self.add("tip_keys", combine_hashes(tip_ids, venues)[has_venue])
        self.add("tip_ids", tip_ids[~has_venue])
        self.add("tweet_ids", np.append(tip_ids[~has_venue], hash_column(requests["tweet"])))

    def add_tombstones(self, control: Tombstones) -> None:
        self.add(
            control.deletion_set, np.array(control.hashes, np.uint64), np.array(control.cutoffs)
        )

    def export_tombstones(self) -> Iterator[Tombstones]:
        """Yield controls that reproduce every set."""
        for name, entries in self._sets.items():
            yield from _build_controls(name, entries.index.hashes, entries.cutoffs)


def _build_controls(
    name: DeletionSet, hashes: UInt64Array, cutoffs: Float64Array
) -> Iterator[Tombstones]:
    for start in range(0, len(hashes), MAX_TOMBSTONES_PER_CONTROL):
        rows = slice(start, start + MAX_TOMBSTONES_PER_CONTROL)
        yield Tombstones(
            deletion_set=name, hashes=hashes[rows].tolist(), cutoffs=cutoffs[rows].tolist()
        )
