"""Publishes how many authors praise or complain in each category, by venue, by user and in all."""

import orjson
import pyarrow as pa

from classifier.reports.author_counts import AuthorCounter
from streams.aggregates.base import Aggregate, AggregateContext
from streams.view.layout import AUTHOR_TOTALS, USER_COUNTS, VENUE_COUNTS, build_row_keys
from streams.view.writer import ShardWriter


class AuthorCounts(Aggregate):
    event_types = ("tips",)

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._counter = counter = AuthorCounter()
        self._tables = {VENUE_COUNTS: counter.venues, USER_COUNTS: counter.users}
        #: False until a background step has run. None runs during a backlog, when the same rows
        #: would be written many times.
        self._is_due = False
        self._has_new_tips = False

    @property
    def is_idle(self) -> bool:
        return self._is_due or not self._has_new_tips

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._counter.update_counts(rows, 1)
        self._has_new_tips = True

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._counter.update_counts(rows, -1)
        self._has_new_tips = True

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        if old_rows["opinions"] == new_rows["opinions"]:
            return
        # Adding first leaves the entities whose counts do not change unmarked.
        self._counter.update_counts(new_rows, 1)
        self._counter.update_counts(old_rows, -1)
        self._is_due = True

    def run_background_step(self) -> bool:
        has_work, self._is_due = not self.is_idle, self._is_due or self._has_new_tips
        return has_work

    def publish_changes(self, shard: ShardWriter) -> None:
        if not (self._is_due or shard.is_new or shard.must_erase):
            return
        for prefix, table in self._tables.items():
            hashes, rows = table.pop_changed_rows(shard.is_new)
            shard.put_rows(dict(zip(build_row_keys(prefix, hashes), rows, strict=True)))
        venues = self._counter.venues
        totals = [(*column, count) for column, count in venues.sum_columns().items() if count]
        shard.put_rows({AUTHOR_TOTALS: orjson.dumps([venues.count_entities(), totals])})
        self._is_due = self._has_new_tips = False
