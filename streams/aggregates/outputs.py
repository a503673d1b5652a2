"""Outputs that wait for stage 2, since a record in an output topic cannot be retracted."""

import time
from collections import deque
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int64Array
from streams.aggregates.base import Aggregate, AggregateContext
from streams.log import Message
from streams.pipeline.suggestions import encode_messages, select_suggestions
from streams.state.tables import MAX_SEGMENT_ROWS, get_mask
from streams.view.writer import ShardWriter

#: A candidate that stage 2 has not reached after this long is written with stage 1's result.
OUTPUT_TIMEOUT_SECONDS = 60.0


class QueuedRows(NamedTuple):
    event_type: str
    row_ids: Int64Array
    queued_at: float


class DeferredOutput(Aggregate):
    """Queues each unwritten row until it is no longer a candidate, or has timed out.

    The column `flag_name` is checkpointed after the outbox is flushed, so a row is written at
    least once, and again only after a crash or an edit.
    """

    topic: str
    flag_name: str

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._waiting: deque[QueuedRows] = deque()
        self._ready: deque[QueuedRows] = deque()

    def mark_unwritten(self, rows: pa.Table) -> BoolArray:
        return ~get_mask(rows[self.flag_name])

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        is_unwritten, is_candidate = self.mark_unwritten(rows), get_mask(rows["is_candidate"])
        for queue, mask in ((self._waiting, is_candidate), (self._ready, ~is_candidate)):
            if len(row_ids := rows["row_id"].to_numpy()[is_unwritten & mask]):
                queue.append(QueuedRows(event_type, row_ids, time.monotonic()))

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        self.add_rows(event_type, new_rows)

    @property
    def has_due_rows(self) -> bool:
        expired_before = time.monotonic() - OUTPUT_TIMEOUT_SECONDS
        while self._waiting and self._waiting[0].queued_at <= expired_before:
            self._ready.append(self._waiting.popleft())
        return bool(self._ready)

    def pop_due_rows(self, max_count: int) -> tuple[str, pa.Table | None]:
        """Dequeue up to `max_count` rows of one event type. Requires `has_due_rows`."""
        event_type, parts = self._ready[0].event_type, []
        while max_count and self._ready and self._ready[0].event_type == event_type:
            queued = self._ready.popleft()
            parts.append(queued.row_ids[:max_count])
            if len(queued.row_ids) > max_count:
                self._ready.appendleft(queued._replace(row_ids=queued.row_ids[max_count:]))
            max_count -= len(parts[-1])
        return event_type, self.take_unwritten_rows(event_type, np.concatenate(parts))

    def take_unwritten_rows(self, event_type: str, row_ids: Int64Array) -> pa.Table | None:
        rows = self.context.store.take_rows(event_type, row_ids)
        return None if rows is None else rows.filter(self.mark_unwritten(rows))

    def write_rows(self, event_type: str, rows: pa.Table, messages: list[Message]) -> None:
        self.context.outbox.put(self.topic, messages)
        self.context.store.set_flag(event_type, rows["row_id"].to_numpy(), self.flag_name)


class SuggestionOutput(DeferredOutput):
    """Writes a tweet to `suggestion-tweets` when it first becomes a suggestion."""

    event_types = ("tweets",)
    topic, flag_name = "suggestion-tweets", "is_suggestion_written"

    def mark_unwritten(self, rows: pa.Table) -> BoolArray:
        return super().mark_unwritten(rows) & get_mask(rows["is_suggestion"])

    def run_background_step(self) -> bool:
        if has_worked := self.has_due_rows:
            event_type, rows = self.pop_due_rows(MAX_SEGMENT_ROWS)
            if rows:
                self.write_rows(event_type, rows, encode_messages(select_suggestions(rows)))
        return has_worked

    def publish_changes(self, shard: ShardWriter) -> None:
        # Background steps are suspended during a backlog, and publications are not.
        while self.run_background_step():
            pass
