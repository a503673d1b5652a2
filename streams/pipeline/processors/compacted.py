"""Event types of which only the latest event for each `key` matters."""

import numpy as np
import pyarrow as pa

from language.hashing import combine_hashes
from streams.pipeline import deletion_rules
from streams.pipeline.batch import Batch
from streams.pipeline.processors.base import Processor, ProcessorContext
from streams.pipeline.suggestions import redact_column
from streams.state.partition import PartitionState
from streams.state.retention import Retention, enforce_limit, group_by, remove_row_ids
from streams.state.segment import Segment
from streams.state.store import EventStore
from streams.state.tables import (
    MAX_SEGMENT_ROWS,
    add_hash_columns,
    hash_column,
    mark_latest,
    set_columns,
)

#: Superseded rows are removed once the row count has doubled and grown by at least this much.
MIN_COMPACTION_ROWS = 1_000


class CompactedProcessor(Processor):
    def process_batch(self, context: ProcessorContext, state: PartitionState, batch: Batch) -> None:
        super().process_batch(context, state, batch)
        events = self.drop_deleted(context, state, self.prepare_events(batch.events))
        context.store.append_segment(state, Segment(events))

    def enforce_retention(self, store: EventStore, retention: Retention) -> None:
        limit = getattr(retention, self.event_type)
        for state in store.get_partitions(self.event_type):
            if state.row_count > min(2 * state.compacted_row_count + MIN_COMPACTION_ROWS, limit):
                rows = pa.concat_tables(segment.rows for segment in state.segments)
                is_latest = mark_latest(rows["key"].to_numpy(), np.arange(len(rows)))
                remove_row_ids(store, self.event_type, rows["row_id"].to_numpy()[~is_latest])
                state.mark_compacted()
            state.merge_segments(MAX_SEGMENT_ROWS)
        groupings = [group_by("user_hash")] if "user_hash" in self.schema.names else []
        enforce_limit(store, self.event_type, limit, groupings)


class VenueProcessor(CompactedProcessor):
    def prepare_events(self, events: pa.Table) -> pa.Table:
        return set_columns(events, key=hash_column(events["venue"]))


class FriendProcessor(CompactedProcessor):
    deletion_rules = deletion_rules.FRIEND_RULES

    def prepare_events(self, events: pa.Table) -> pa.Table:
        users, friends = hash_column(events["user"]), hash_column(events["friend"])
        return set_columns(
            events.drop_columns(["user", "friend"]),
            user_hash=users,
            friend_hash=friends,
            key=combine_hashes(users, friends),
        )


class CorrectionProcessor(CompactedProcessor):
    deletion_rules = deletion_rules.CORRECTION_RULES

    def prepare_events(self, events: pa.Table) -> pa.Table:
        texts = redact_column(events["text"])
        events = set_columns(events, text=texts, key=hash_column(texts))
        return add_hash_columns(events, "id", "user")

    def record_deleted(
        self, context: ProcessorContext, state: PartitionState, rows: pa.Table
    ) -> None:
        super().record_deleted(context, state, rows)
        hashes = deletion_rules.hash_corrections(rows)
        context.publish_tombstones(context.deletions.add("events", hashes))
