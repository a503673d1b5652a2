"""Tips and tweets: routed by identity, deduplicated, annotated and retained."""

import time

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray, UInt64Array
from language.hashing import combine_hashes, hash_strings
from streams import metrics
from streams.pipeline import deletion_rules
from streams.pipeline.annotation import ANNOTATED_TYPES
from streams.pipeline.batch import Batch, get_record_fields
from streams.pipeline.deletion_rules import add_tombstones
from streams.pipeline.edits import resolve_edits
from streams.pipeline.processors.base import Processor, ProcessorContext
from streams.pipeline.venue_matching import find_mentions
from streams.state.dedup import NO_ENTRIES, UNKNOWN_VERSION, build_entries, compute_versions
from streams.state.deletions import hash_handles
from streams.state.partition import PartitionState
from streams.state.retention import (
    Retention,
    enforce_key_limit,
    enforce_limit,
    group_by,
)
from streams.state.segment import Segment
from streams.state.store import EventStore, count_suggestions
from streams.state.tables import (
    MAX_SEGMENT_ROWS,
    NULL_HASH,
    add_hash_columns,
    conform_table,
    get_mask,
    hash_column,
    set_columns,
)

#: Columns that are not compared to tell an edit from a duplicate, or are compared by their hash.
NON_CONTENT_COLUMNS = {
    *("id", "user", "venue", "text", "handle", "retweeted_id", "retweeted_user"),
    *("time", "is_dated", "logged_at", "key", "id_hash", "user_hash", "venue_hash", "text_hash"),
}
#: Columns that are used between decoding and retention only.
TRANSIENT_COLUMNS = ("legacy_id", "origin", "earliest_time", "is_legacy")
COUNTER_NAMES = {"rejected": "rejected", "duplicate": "duplicates", "edit": "edits"}


class TextProcessor(Processor):
    is_deduplicated = True
    #: The column whose Kafka partition owns the event.
    routing_column: str

    def add_key_columns(self, events: pa.Table) -> pa.Table:
        """Add `key`, the event's identity, to a table that has `id_hash`."""
        raise NotImplementedError

    def count_deleted(self, rows: pa.Table) -> int:
        """Count the rows that `EventCounters.deleted` includes."""
        return len(rows)

    def count_outcome(self, state: PartitionState, outcome: str, count: int) -> None:
        super().count_outcome(state, outcome, count)
        state.counters.increment_field(COUNTER_NAMES.get(outcome, self.event_type), count)

    def identify_events(self, batch: Batch, source: str) -> pa.Table:
        """Add `origin`: a hash of the event's position, which is the same in a replay."""
        origins = np.repeat(hash_strings([source]), len(batch.events))
        offsets = get_record_fields(batch.records, "offset")[batch.positions]
        for values in (batch.timestamps * 1000, _get_parts(batch), offsets):
            origins = combine_hashes(origins ^ (origins >> np.uint64(29)), values.astype(np.uint64))
        return set_columns(batch.events, origin=combine_hashes(origins, origins >> np.uint64(29)))

    def prepare_events(self, events: pa.Table) -> pa.Table:
        events = self.add_key_columns(add_hash_columns(events, "id", "user", "text"))
        events = events.drop_columns(list(set(TRANSIENT_COLUMNS) & set(events.column_names)))
        content_columns = list(set(events.column_names) - NON_CONTENT_COLUMNS)
        return set_columns(
            events,
            version=compute_versions(events, content_columns),
            superseded_texts=pa.nulls(len(events), pa.list_(pa.uint64())),
        )

    def process_batch(self, context: ProcessorContext, state: PartitionState, batch: Batch) -> None:
        decoded = self.identify_events(batch, state.source_name)
        events = self.prepare_events(decoded)
        logged_at = np.maximum.accumulate(
            np.append(state.progress.stream_time, events["logged_at"])
        )
        state.advance_stream_time(logged_at[-1])
        # A timestamp from the future says nothing about whether a deletion came after the record.
        times = events["time"].to_numpy()
        is_skewed = batch.timestamps > time.time()
        is_legacy, tombstones = context.legacy.match_events(state, batch, events, context.deletions)
        context.publish_tombstones(tombstones)
        events = set_columns(
            events,
            logged_at=logged_at[1:],
            origin=decoded["origin"],
            earliest_time=np.where(is_skewed, np.minimum(times, state.caught_up_at), times),
            is_legacy=is_legacy,
        )
        routing_keys = batch.events[self.routing_column]
        if (mask := context.router.forward_events(state.partition, events, routing_keys)).any():
            events = events.filter(~mask)
        self._apply_events(context, state, events, self._count_rejections(context, state, batch))

    def process_forwarded(
        self, context: ProcessorContext, state: PartitionState, events: pa.Table
    ) -> None:
        """A crash makes a worker forward events again, so each origin is applied only once."""
        origins = events["origin"].to_numpy()
        entries = build_entries(combine_hashes(origins, origins))
        is_new, _ = state.deduplicator.add(entries)
        self._apply_events(context, state, events.filter(is_new), entries[is_new])

    def record_deleted(
        self, context: ProcessorContext, state: PartitionState, rows: pa.Table
    ) -> None:
        super().record_deleted(context, state, rows)
        state.counters.increment_field("deleted", self.count_deleted(rows))
        context.publish_tombstones(add_tombstones(context.deletions, rows))

    def _apply_events(
        self,
        context: ProcessorContext,
        state: PartitionState,
        events: pa.Table,
        other_entries: UInt64Array,
    ) -> None:
        keys = events["key"].to_numpy()
        is_legacy = get_mask(events["is_legacy"])
        is_legacy[is_legacy] = ~state.deduplicator.contains_keys(keys[is_legacy])
        versions = np.where(is_legacy, UNKNOWN_VERSION, events["version"].to_numpy())
        is_new, is_edit = state.deduplicator.add(entries := build_entries(keys, versions))
        entries = np.concatenate([other_entries, entries[is_new | is_edit]])
        is_new &= ~is_legacy
        self.count_outcome(state, "accepted", int(is_new.sum()))
        self.count_outcome(state, "duplicate", int((~is_new).sum()))
        self.count_outcome(state, "edit", int(is_edit.sum()))

        # `was_live`: the key was new or retained until now, so that its deletion is counted.
        is_applied = is_new | is_edit
        is_current, was_live = is_new, is_new
        if is_edit.any():
            events, is_current, was_live = resolve_edits(
                context.store, state, events, is_new, is_edit
            )
        earliest_times = np.minimum(events["time"].to_numpy(), events["earliest_time"].to_numpy())
        is_deleted = self.mark_deleted(context.deletions, set_columns(events, time=earliest_times))
        if is_deleted.any():
            context.request_purge()
            deleted_versions = events.filter(is_deleted & is_applied)
            context.publish_tombstones(add_tombstones(context.deletions, deleted_versions))
        is_current = is_current & (was_live | ~is_deleted)
        if not is_current.all():
            events, is_deleted = events.filter(is_current), is_deleted[is_current]

        events, annotations = conform_table(events, self.schema), None
        if self.event_type in ANNOTATED_TYPES:
            annotations = context.annotator.annotate(self.event_type, events)
        segment = Segment(events, annotations, entries)
        suggestion_count = count_suggestions(self.event_type, segment.rows)
        state.counters.increment_field("suggestions", suggestion_count)
        metrics.SUGGESTIONS.inc(suggestion_count)
        if is_deleted.any():
            self.record_deleted(context, state, segment.rows.filter(is_deleted))
            segment.keep_rows(~is_deleted)
        with metrics.STAGES.labels("learn").time():
            context.store.append_segment(state, segment)

    def _count_rejections(
        self, context: ProcessorContext, state: PartitionState, batch: Batch
    ) -> UInt64Array:
        """Count the events that producers rejected, each id once. Return their dedup entries."""
        rejections = batch.decoded.rejection_records
        ids = [name for _, name, _ in rejections if name]
        entries, duplicate_count = NO_ENTRIES, 0
        if ids:
            legacy_ids = [(old or "").partition(":")[0] for _, name, old in rejections if name]
            keys, legacy_keys = _hash_rejection_ids(ids), _hash_rejection_ids(legacy_ids)
            is_new, _ = state.deduplicator.add(entries := build_entries(keys))
            entries = entries[is_new]
            duplicate_count = int((~is_new | context.legacy.contains_hashes(legacy_keys)).sum())
        self.count_outcome(state, "rejected", len(rejections) - duplicate_count)
        self.count_outcome(state, "duplicate", duplicate_count)
        return entries


class TipProcessor(TextProcessor):
    """A tip's identity is (venue, id). A tip without an id is identified by its origin."""

    deletion_rules = deletion_rules.TIP_RULES
    routing_column = "venue"

    def add_key_columns(self, events: pa.Table) -> pa.Table:
        ids, venues = events["id_hash"].to_numpy(), hash_column(events["venue"])
        keys = combine_hashes(ids, venues)
        if "origin" in events.column_names:
            keys = np.where(ids == NULL_HASH, events["origin"].to_numpy(), keys)
        return set_columns(events, venue_hash=venues, key=keys)

    def enforce_retention(self, store: EventStore, retention: Retention) -> None:
        groupings = list(map(group_by, ["user_hash", "text_hash", "venue_hash"]))
        enforce_limit(store, self.event_type, retention.tips, groupings)
        enforce_key_limit(store, self.event_type, retention.tips)
        for state in store.get_partitions(self.event_type):
            state.merge_segments(min(MAX_SEGMENT_ROWS, retention.tips // 16))


class TweetProcessor(TextProcessor):
    """A tweet's identity is its id. A tweet without one gets an id from its position."""

    deletion_rules = deletion_rules.TWEET_RULES
    routing_column = "id"

    def identify_events(self, batch: Batch, source: str) -> pa.Table:
        events = super().identify_events(batch, source)
        if not events["id"].null_count:
            return events
        offsets = get_record_fields(batch.records, "offset")[batch.positions]
        numbers = (pa.array(values).cast(pa.string()) for values in (offsets, _get_parts(batch)))
        generated_ids = pc.binary_join_element_wise(source, *numbers, "-")
        return set_columns(events, id=pc.coalesce(events["id"], generated_ids))

    def add_key_columns(self, events: pa.Table) -> pa.Table:
        ids = events["id_hash"].to_numpy()
        events = events.rename_columns({"venue": "stated_venue"})
        return set_columns(events, key=combine_hashes(ids, ids))

    def count_deleted(self, rows: pa.Table) -> int:
        return count_suggestions(self.event_type, rows)

    def enforce_retention(self, store: EventStore, retention: Retention) -> None:
        groupings = [*map(group_by, ["user_hash", "text_hash", "venue_hash"]), _hash_addressees]
        for limit, is_suggestion in ((retention.suggestions, True), (retention.tweets, False)):

            def is_limited(rows: pa.Table, expected: bool = is_suggestion) -> BoolArray:
                return np.equal(get_mask(rows["is_suggestion"]), expected)

            enforce_limit(store, self.event_type, limit, groupings, is_limited)
        enforce_key_limit(store, self.event_type, retention.tweet_keys)
        for state in store.get_partitions(self.event_type):
            state.merge_segments(MAX_SEGMENT_ROWS)


def _get_parts(batch: Batch) -> np.ndarray:
    """Return each event's index among the events of its record."""
    return np.arange(len(batch.positions)) - np.searchsorted(batch.positions, batch.positions)


def _hash_rejection_ids(ids: list[str]) -> UInt64Array:
    return combine_hashes(hash_strings(f"refused {name}" for name in ids), hash_strings(ids))


def _hash_addressees(rows: pa.Table) -> UInt64Array:
    """Hash each tweet's first mention, or else its target."""
    hashes = hash_handles(rows["target"])
    indices, handles = find_mentions(rows["text"])
    hashes[indices[::-1]] = hash_handles(handles)[::-1]
    return hashes
