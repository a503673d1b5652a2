"""Recognizes events that were processed under checkpoint format 1.

Format 1 stored hash(id, Kafka key) for each event, and `send` derived ids from row numbers. `send`
now adds `legacy_id`, "ID:ROW_INDEX:ORDINAL", to each row whose id it generates.
"""

from collections.abc import Iterable
from operator import attrgetter

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray, Int64Array, UInt64Array
from language.hashing import HashIndex, combine_hashes, hash_strings
from streams.events.row_ids import compute_legacy_ids
from streams.pipeline.batch import Batch
from streams.pipeline.deletion_rules import hash_events
from streams.pipeline.suggestions import redact_column
from streams.state.controls import Tombstones
from streams.state.deletions import Deletions
from streams.state.partition import PartitionState
from streams.state.tables import NULL_HASH, get_mask, hash_column

LEGACY_ID_PATTERN = r"^(?P<id>\w+):(?P<row_index>\d{1,15}):(?P<ordinal>\d{1,15})$"
#: A moved row is searched for this many rows around its expected old index, and at the start.
SEARCH_RADIUS = 16
#: A row of a forgotten user is searched for this far, because its deletion must hold.
DELETED_SEARCH_RADIUS = 20_000


def hash_contents(events: pa.Table, times: np.ndarray) -> UInt64Array:
    """Hash the author, the redacted text, a tip's venue, and `times` (0 for an undated row)."""
    hashes = combine_hashes(hash_column(redact_column(events["text"])), times.astype(np.uint64))
    for name in {"user_hash", "venue_hash"}.intersection(events.column_names):
        hashes ^= combine_hashes(events[name].to_numpy(), hash_strings([name]))
    return hashes


def add_ordinals(hashes: UInt64Array, ordinals: Int64Array) -> UInt64Array:
    return combine_hashes(ordinals.astype(np.uint64), hashes)


class LegacyIndex:
    """The format-1 hashes of all partitions, since a row's new id may route it elsewhere."""

    def __init__(self, hashes: Iterable[UInt64Array]) -> None:
        self._index = HashIndex()
        for part in hashes:
            self._index.add(part)
        #: New row index minus old row index, for the last moved row that was found.
        self._shift = 0

    def contains_hashes(self, hashes: UInt64Array) -> BoolArray:
        return self._index.find_ids(hashes) >= 0

    def match_events(
        self, state: PartitionState, batch: Batch, events: pa.Table, deletions: Deletions
    ) -> tuple[BoolArray, list[Tombstones]]:
        """Flag the prepared `events` of `batch` that were processed under another key.

        Also return tombstones for those that a forgotten user wrote and that are not retained.
        """
        is_match = np.zeros(len(events), np.bool_)
        if len(self._index):
            record_keys = pa.array(map(attrgetter("key"), batch.records), pa.binary())
            ids, keys = events["id_hash"].to_numpy(), hash_column(record_keys)[batch.positions]
            is_match = self.contains_hashes(combine_hashes(ids, keys))
            is_match |= self.contains_hashes(events["key"].to_numpy())
        if batch.events["legacy_id"].null_count == len(events):
            return is_match, []
        fields = pc.extract_regex(batch.events["legacy_id"], LEGACY_ID_PATTERN)
        rows = np.flatnonzero(get_mask(fields.is_valid()))
        fields, events = fields.take(rows), events.take(rows)
        old_keys = _build_old_keys(events, hash_column(pc.struct_field(fields, "id")))
        # A replay of the log holds the format-1 records themselves.
        is_match[rows] |= self.contains_hashes(old_keys) | state.deduplicator.contains_keys(
            old_keys
        )
        if not len(self._index):
            return is_match, []
        row_indices, ordinals = (
            pc.struct_field(fields, name).cast(pa.int64()).to_numpy()
            for name in ("row_index", "ordinal")
        )
        is_dated, users = get_mask(events["is_dated"]), events["user_hash"].to_numpy()
        contents = hash_contents(events, np.where(is_dated, events["time"].to_numpy(), 0))
        is_retained = self.contains_hashes(add_ordinals(contents, ordinals))
        is_retained &= is_dated | (users != NULL_HASH)
        is_match[rows] |= is_retained
        # Format 1 kept only the id of a deleted row, and of a tweet that was no suggestion.
        is_forgotten = deletions.contains_hashes("users", users)
        is_tweet = "venue_hash" not in events.column_names
        may_be_missing = is_forgotten | is_tweet | (not deletions.is_empty("tip_ids"))
        for index in np.flatnonzero(~is_match[rows] & may_be_missing & (users != NULL_HASH)):
            is_match[rows[index]] = self._search_row_indices(
                batch.records[batch.positions[rows[index]]].value or b"",
                events.slice(index, 1),
                int(row_indices[index]),
                DELETED_SEARCH_RADIUS if is_forgotten[index] else SEARCH_RADIUS,
            )
        is_deleted = is_match[rows] & is_forgotten & ~is_retained & (old_keys != events["key"])
        return is_match, deletions.add("events", hash_events(events)[is_deleted])

    def _search_row_indices(self, value: bytes, event: pa.Table, index: int, radius: int) -> bool:
        """Return whether format 1 holds the record `value` at another row index than `index`."""
        expected = index - self._shift
        for candidates in (
            range(expected, expected + 1),
            range(max(0, expected - radius), expected + radius),
            range(max(0, index - SEARCH_RADIUS), index),
            range(2 * SEARCH_RADIUS),
        ):
            ids = hash_strings(compute_legacy_ids(value, candidates))
            if (is_known := self.contains_hashes(_build_old_keys(event, ids))).any():
                self._shift = index - candidates[int(is_known.argmax())]
                return True
        return False


def _build_old_keys(events: pa.Table, ids: UInt64Array) -> UInt64Array:
    """The Kafka key of a tip was its venue, and that of a tweet its id."""
    is_tip = "venue_hash" in events.column_names
    return combine_hashes(ids, events["venue_hash"].to_numpy() if is_tip else ids)
