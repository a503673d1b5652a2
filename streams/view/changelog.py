"""Applies one changelog of several shards to an in-memory state."""

import threading
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from streams.state.catalog import Catalog
from streams.view import ShardNotFoundError, View
from streams.view.layout import build_delta_key, unpack_table
from streams.view.manifest import ShardManifest

State = TypeVar("State")


class ChangelogReader(Generic[State]):
    """Applies each delta to `state` once, and starts over when a shard or changelog is replaced."""

    def __init__(
        self,
        view: View,
        name: str,
        create_state: Callable[[], State],
        apply_delta: Callable[[State, bytes], None],
    ) -> None:
        self._view, self._name = view, name
        self._create_state, self._apply_delta = create_state, apply_delta
        #: The next delta number, by shard name and the changelog's first number.
        self.positions: dict[tuple[str, int], int] = {}
        self.state = create_state()
        #: Hold it to use `state` while another thread calls `follow_shards`.
        self.lock = threading.RLock()

    def follow_shards(
        self, manifests: Sequence[ShardManifest], finish: Callable[[State], None] | None = None
    ) -> State:
        """Catch up with `manifests`. Readers see the new deltas and `finish` as one change."""
        ranges = {each.shard_name: each.changelogs.get(self._name, (0, 0)) for each in manifests}
        ends = {(shard, start): end for shard, (start, end) in ranges.items()}
        is_continued = self.positions.keys() <= ends.keys()
        positions = self.positions if is_continued else {}
        deltas = [
            delta
            for (shard, start), end in ends.items()
            for delta in self._fetch_deltas(shard, range(positions.get((shard, start), start), end))
        ]
        state = self.state if is_continued else self._create_state()
        # A new state is filled before readers have to wait for the lock.
        while deltas and not is_continued:
            self._apply_delta(state, deltas.pop(0))
        with self.lock:
            for delta in deltas:
                self._apply_delta(state, delta)
            if finish:
                finish(state)
            self.positions = {key: max(end, positions.get(key, 0)) for key, end in ends.items()}
            self.state = state
        return state

    def _fetch_deltas(self, shard: str, numbers: range) -> list[bytes]:
        keys = [build_delta_key(self._name, number) for number in numbers]
        deltas = [delta for delta in self._view.read_rows(shard, keys) if delta] if keys else []
        if len(deltas) < len(keys):
            raise ShardNotFoundError(shard)
        return deltas


def create_catalog_reader(view: View) -> ChangelogReader[Catalog]:
    return ChangelogReader(
        view, "venues", Catalog, lambda catalog, delta: catalog.add(unpack_table(delta))
    )
