"""The number of retained tips at each venue, and the venue details that those tips carry."""

import pyarrow as pa

from streams.aggregates.base import MAX_PENDING_DELTAS, Aggregate, AggregateContext
from streams.view.layout import pack_table
from streams.view.venue_directory import CHANGELOG_NAME, KEY_COLUMNS, sum_tip_counts
from streams.view.writer import ShardWriter


class VenueTipCounts(Aggregate):
    """Publishes signed counts by `KEY_COLUMNS`, so a removal also retracts the tip's details."""

    event_types = ("tips",)

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._published: list[pa.Table] = []
        self._pending: list[pa.Table] = []
        self._has_removals = False

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._count_rows(rows, 1)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._count_rows(rows, -1)
        self._has_removals = True

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        if old_rows.select(KEY_COLUMNS) != new_rows.select(KEY_COLUMNS):
            super().update_rows(event_type, old_rows, new_rows)

    def publish_changes(self, shard: ShardWriter) -> None:
        deltas = [sum_tip_counts(self._pending)] if self._pending else []
        self._published, self._pending = self._published + deltas, []
        must_erase = shard.must_erase and self._has_removals
        if replace := shard.is_new or must_erase or shard.needs_compaction(CHANGELOG_NAME):
            deltas = self._published = [sum_tip_counts(self._published)] if self._published else []
            self._has_removals = False
        shard.write_changelog(CHANGELOG_NAME, list(map(pack_table, deltas)), replace)

    def _count_rows(self, rows: pa.Table, sign: int) -> None:
        counts = pa.repeat(pa.scalar(sign, pa.int64()), len(rows))
        table = rows.select(KEY_COLUMNS).append_column("tip_count", counts)
        self._pending.append(sum_tip_counts([table]))
        if len(self._pending) > MAX_PENDING_DELTAS:
            self._pending = [sum_tip_counts(self._pending)]
