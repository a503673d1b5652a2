"""Publishes the inbox's rows. Readers cluster them, so consumption never waits for that."""

import secrets
from collections import deque
from typing import get_args

import numpy as np
import pyarrow as pa

from classifier.inbox.rows import RowType, hash_targets
from language.arrays import Int64Array
from language.hashing import HashIndex, combine_hashes
from streams.aggregates.base import MAX_PENDING_DELTAS, Aggregate, AggregateContext
from streams.pipeline.inbox_rows import select_inbox_rows
from streams.state.retention import select_evicted
from streams.state.tables import NULL_HASH, conform_table, get_mask, set_columns
from streams.view.inbox import DELTA_SCHEMA, FIRST_TIMES_CHANGELOG, ROWS_CHANGELOG
from streams.view.layout import pack_table
from streams.view.writer import ShardWriter

ROW_TYPES: tuple[RowType, ...] = get_args(RowType)
ROWS_PER_STEP = 4_096


class InboxChangelog(Aggregate):
    """Holds at most `Retention.suggestions` suggestions, and as many complaints."""

    event_types = ("tips", "tweets")

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        #: The ids of rows whose entry of one type has changed.
        self._pending: deque[tuple[RowType, Int64Array]] = deque()
        #: None if the next publication must replace the changelog.
        self._deltas: list[pa.Table] | None = None
        #: By type: the number of entries, and the sorted ids of the rows that exceed the limit.
        self._counts = dict.fromkeys(ROW_TYPES, 0)
        self._evicted_ids = dict.fromkeys(ROW_TYPES, np.empty(0, np.int64))
        self._has_removed_rows = False
        # Row ids are unique only within this instance.
        self._salt = secrets.randbits(62)

    @property
    def is_idle(self) -> bool:
        return not self._pending

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._queue_rows(rows, 1)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._has_removed_rows |= self._queue_rows(rows, -1)

    def run_background_step(self) -> bool:
        if self.is_idle:
            return False
        self._enforce_limits()
        batches, size = {row_type: [np.empty(0, np.int64)] for row_type in ROW_TYPES}, 0
        while self._pending and size < ROWS_PER_STEP:
            row_type, row_ids = self._pending.popleft()
            batches[row_type].append(row_ids)
            size += len(row_ids)
        if self._deltas is not None:
            for row_type, arrays in batches.items():
                row_ids = np.unique(np.concatenate(arrays))
                removals = pa.table({"entry_id": self._get_entry_ids(row_type, row_ids)})
                self._deltas.append(conform_table(removals, DELTA_SCHEMA))
                for event_type in self.event_types:
                    if rows := self.context.store.take_rows(event_type, row_ids):
                        self._deltas.append(self._build_entries(event_type, row_type, rows))
            if len(self._deltas) > MAX_PENDING_DELTAS:
                self._deltas = None
        return True

    def publish_changes(self, shard: ShardWriter) -> None:
        tables, self._deltas = self._deltas, []
        replace = tables is None or shard.is_new or shard.needs_compaction(ROWS_CHANGELOG)
        if replace := replace or (shard.must_erase and self._has_removed_rows):
            self._enforce_limits()
            self._pending.clear()
            self._has_removed_rows = False
            tables = [
                self._build_entries(event_type, row_type, rows)
                for event_type in self.event_types
                for rows in self.context.store.iter_rows(event_type)
                for row_type in ROW_TYPES
            ]
        table = pa.concat_tables([DELTA_SCHEMA.empty_table(), *(tables or ())])
        starts = range(0, len(table), 4 * ROWS_PER_STEP)
        deltas = [pack_table(table.slice(start, 4 * ROWS_PER_STEP)) for start in starts]
        shard.write_changelog(ROWS_CHANGELOG, deltas, replace)

    def _queue_rows(self, rows: pa.Table, sign: int) -> bool:
        """Count and queue the entries of `rows`, and return whether there was any."""
        has_entries = False
        for row_type in ROW_TYPES:
            row_ids = rows["row_id"].to_numpy()[self._mark_entries(row_type, rows)]
            self._counts[row_type] += sign * len(row_ids)
            self._queue_ids(row_type, row_ids)
            has_entries |= len(row_ids) > 0
        return has_entries

    def _queue_ids(self, row_type: RowType, row_ids: Int64Array) -> None:
        for start in range(0, len(row_ids), ROWS_PER_STEP):
            self._pending.append((row_type, row_ids[start : start + ROWS_PER_STEP]))

    def _mark_entries(self, row_type: RowType, rows: pa.Table) -> np.ndarray:
        mask, evicted_ids = get_mask(rows[f"is_{row_type}"]), self._evicted_ids[row_type]
        if len(evicted_ids):
            row_ids = rows["row_id"].to_numpy()[mask]
            mask[mask] = evicted_ids.take(evicted_ids.searchsorted(row_ids), mode="clip") != row_ids
        return mask

    def _get_entry_ids(self, row_type: RowType, row_ids: Int64Array) -> np.ndarray:
        ids = (2 * row_ids + ROW_TYPES.index(row_type) + self._salt).astype(np.uint64)
        return combine_hashes(ids, ids)

    def _build_entries(self, event_type: str, row_type: RowType, rows: pa.Table) -> pa.Table:
        rows = rows.filter(self._mark_entries(row_type, rows))
        entry_ids = self._get_entry_ids(row_type, rows["row_id"].to_numpy())
        return set_columns(select_inbox_rows(event_type, row_type, rows), entry_id=entry_ids)

    def _enforce_limits(self) -> None:
        """An author, text, target or venue with too large a part loses its oldest entries first."""
        limit = self.context.config.retention.suggestions
        for row_type in ROW_TYPES:
            if self._counts[row_type] <= limit:
                continue
            tables, retained_ids = [], []
            for event_type in self.event_types:
                for rows in self.context.store.iter_rows(event_type):
                    retained_ids.append(rows["row_id"].to_numpy()[get_mask(rows[f"is_{row_type}"])])
                    tables.append(
                        conform_table(rows, _GROUPINGS).filter(self._mark_entries(row_type, rows))
                    )
            rows = pa.concat_tables(tables).sort_by("logged_at")
            targets = hash_targets(rows["target"])
            scopes = np.where(targets == NULL_HASH, rows["venue_hash"].to_numpy(), targets)
            groupings = [rows["user_hash"].to_numpy(), rows["text_hash"].to_numpy(), scopes]
            row_ids = rows["row_id"].to_numpy()[select_evicted(groupings, len(rows), limit)]
            earlier_ids = np.intersect1d(self._evicted_ids[row_type], np.concatenate(retained_ids))
            self._evicted_ids[row_type] = np.union1d(earlier_ids, row_ids)
            self._counts[row_type] = len(rows) - len(row_ids)
            self._queue_ids(row_type, row_ids)
            self._has_removed_rows = True


_GROUPINGS = pa.schema(
    [
        *((name, pa.uint64()) for name in ("user_hash", "text_hash", "venue_hash")),
        *[("row_id", pa.int64()), ("logged_at", pa.float64()), ("target", pa.string())],
    ]
)


class VenueFirstTimes(Aggregate):
    """The time of each venue's earliest dated tip, at which its baseline for alerts starts."""

    event_types = ("tips",)

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._venues = HashIndex()
        self._times, self._published_times = np.empty(0), np.empty(0)
        self._is_stale = False

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        is_dated = get_mask(rows["is_dated"])
        ids = self._venues.add(rows["venue_hash"].to_numpy()[is_dated])
        if (new_count := len(self._venues) - len(self._times)) > 0:
            self._times = np.append(self._times, np.full(new_count, np.inf))
        np.minimum.at(self._times, ids, rows["time"].to_numpy()[is_dated])

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        ids = self._venues.find_ids(rows["venue_hash"].to_numpy())
        self._is_stale |= bool(
            (rows["time"].to_numpy()[ids >= 0] <= self._times[ids[ids >= 0]]).any()
        )

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        """Annotations change neither the time nor the venue of a tip."""

    def publish_changes(self, shard: ShardWriter) -> None:
        replace = self._is_stale or shard.is_new or shard.needs_compaction(FIRST_TIMES_CHANGELOG)
        if self._is_stale:
            self._venues, self._times, self._is_stale = HashIndex(), np.empty(0), False
            for rows in self.context.store.iter_rows("tips"):
                self.add_rows("tips", rows)
        is_changed = np.ones(len(self._times), np.bool_)
        if not replace:
            count = len(self._published_times)
            is_changed[:count] = self._times[:count] != self._published_times
        deltas = []
        if is_changed.any():
            columns = {
                "venue_hash": self._venues.hashes[is_changed],
                "time": self._times[is_changed],
            }
            deltas.append(pack_table(pa.table(columns)))
        if deltas or replace:
            self._published_times = self._times.copy()
            shard.write_changelog(FIRST_TIMES_CHANGELOG, deltas, replace)
