"""The retained events of a worker's partitions. Every change goes through this class."""

from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int64Array
from language.texts import Texts
from sampler.model import Assignments
from streams.log import Partition
from streams.state.partition import PartitionState
from streams.state.segment import Segment
from streams.state.tables import get_mask, set_columns
from streams.state.topics import DOCUMENT_TYPES, TopicState, mark_documents


class RowListener(Protocol):
    """Notified after the store has changed. `rows` have the columns of `Segment.rows`."""

    @property
    def event_types(self) -> tuple[str, ...]: ...
    def add_rows(self, event_type: str, rows: pa.Table) -> None: ...
    def remove_rows(self, event_type: str, rows: pa.Table) -> None: ...
    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None: ...


def count_suggestions(event_type: str, rows: pa.Table) -> int:
    """Count the rows that `EventCounters.suggestions` includes."""
    return int(get_mask(rows["is_suggestion"]).sum()) if event_type == "tweets" else 0


class EventStore:
    """Keeps the topic model and the listeners consistent with the partitions' segments."""

    def __init__(self, partitions: dict[Partition, PartitionState], topics: TopicState) -> None:
        self.partitions, self.topics = partitions, topics
        self._listeners: list[RowListener] = []
        self._next_row_id = 0

    def add_listener(self, listener: RowListener) -> None:
        self._listeners.append(listener)

    def get_partitions(self, *event_types: str) -> list[PartitionState]:
        return [state for key, state in self.partitions.items() if key.event_type in event_types]

    def iter_segments(self, *event_types: str) -> Iterator[Segment]:
        for state in self.get_partitions(*event_types):
            yield from state.segments

    def iter_rows(self, event_type: str) -> Iterator[pa.Table]:
        """Yield the retained rows of `event_type`, one non-empty table for each segment."""
        return (part.rows for part in self.iter_segments(event_type) if len(part.events))

    def take_rows(self, event_type: str, row_ids: Int64Array) -> pa.Table | None:
        """Return the retained rows among `row_ids` in any order, or None if there is none."""
        row_ids = np.unique(row_ids)
        tables = [
            segment.rows.take(indices)
            for segment in self.iter_segments(event_type)
            if len(indices := segment.find_rows(row_ids)[1])
        ]
        return pa.concat_tables(tables) if tables else None

    def get_texts(self, document_ids: Int64Array) -> Texts:
        """Return the texts of the topic model's live `document_ids`, in that order."""
        row_ids, order = np.unique(self.topics.row_ids[document_ids], return_inverse=True)
        positions, chunks = [np.empty(0, np.int64)], []
        for segment in self.iter_segments(*DOCUMENT_TYPES):
            matches, indices = segment.find_rows(row_ids)
            if len(matches):
                positions.append(matches)
                chunks += segment.events["text"].take(indices).chunks
        texts = pa.chunked_array(chunks, pa.string())
        return Texts.from_arrow(texts.take(np.argsort(np.concatenate(positions))[order]))

    def append_segment(self, state: PartitionState, segment: Segment) -> None:
        if segment.size:
            state.add_segment(segment)
            self.index_segment(state.partition.event_type, segment, None)

    def index_segment(
        self, event_type: str, segment: Segment, assignments: Assignments | None
    ) -> None:
        """Assign ids to a segment that its partition holds, and notify the listeners."""
        row_ids = np.arange(self._next_row_id, self._next_row_id + len(segment.events))
        if len(row_ids):
            self._next_row_id += len(row_ids)
            segment.set_ids(row_ids, segment.document_ids)
            document_ids = self.topics.add_documents(event_type, segment.rows, assignments)
            segment.set_ids(row_ids, document_ids)
            for listener in self._select_listeners(event_type):
                listener.add_rows(event_type, segment.rows)

    def remove_rows(
        self, state: PartitionState, predicate: Callable[[pa.Table], BoolArray]
    ) -> pa.Table | None:
        """Remove and return the rows that `predicate` flags; None if it flags no row."""
        tables = []
        for segment in state.segments:
            if len(segment.events) and (mask := predicate(rows := segment.rows)).any():
                tables.append(rows.filter(mask))
                segment.keep_rows(~mask)
        if not tables:
            return None
        removed, event_type = pa.concat_tables(tables), state.partition.event_type
        self.topics.remove_documents(removed["document_id"].to_numpy())
        for listener in self._select_listeners(event_type):
            listener.remove_rows(event_type, removed)
        return removed

    def update_annotations(self, event_type: str, row_ids: Int64Array, updates: pa.Table) -> None:
        """Overwrite the annotation columns in `updates`, which has one row for each id.

        `row_ids` are distinct. Those that are no longer retained are skipped.
        """
        order = np.argsort(row_ids)
        sorted_row_ids = row_ids[order]
        for state in self.get_partitions(event_type):
            for segment in state.segments:
                matches, indices = segment.find_rows(sorted_row_ids)
                if len(matches):
                    self._update_segment(state, segment, indices, updates.take(order[matches]))

    def set_flag(self, event_type: str, row_ids: Int64Array, name: str) -> None:
        """Set the boolean annotation column `name` of `row_ids`. No listener is notified."""
        row_ids = np.sort(row_ids)
        for segment in self.iter_segments(event_type):
            if len(indices := segment.find_rows(row_ids)[1]):
                assert segment.annotations is not None
                flags = get_mask(segment.annotations[name])
                flags[indices] = True
                segment.set_annotations(set_columns(segment.annotations, **{name: flags}))

    def _update_segment(
        self, state: PartitionState, segment: Segment, indices: Int64Array, updates: pa.Table
    ) -> None:
        event_type, annotations = state.partition.event_type, segment.annotations
        assert annotations is not None
        old_rows = segment.rows.take(indices)
        sources = np.arange(len(annotations))
        sources[indices] = len(annotations) + np.arange(len(indices))
        merged = pa.concat_tables([annotations.select(updates.column_names), updates]).take(sources)
        columns = dict(zip(merged.column_names, merged.columns, strict=True))
        segment.set_annotations(set_columns(annotations, **columns))
        new_rows = segment.rows.take(indices)
        was_document = segment.document_ids[indices] >= 0
        has_moved = old_rows["venue_hash"].to_numpy() != new_rows["venue_hash"].to_numpy()
        is_changed = (was_document != mark_documents(event_type, new_rows)) | (
            was_document & has_moved
        )
        if is_changed.any():
            changed, document_ids = indices[is_changed], segment.document_ids.copy()
            self.topics.remove_documents(document_ids[changed])
            document_ids[changed] = self.topics.add_documents(
                event_type, new_rows.filter(is_changed)
            )
            segment.set_ids(segment.row_ids, document_ids)
            segment.mark_changed("assignments")
            new_rows = segment.rows.take(indices)
        change = count_suggestions(event_type, new_rows) - count_suggestions(event_type, old_rows)
        state.counters.increment_field("suggestions", change)
        for listener in self._select_listeners(event_type):
            listener.update_rows(event_type, old_rows, new_rows)

    def _select_listeners(self, event_type: str) -> list[RowListener]:
        return [listener for listener in self._listeners if event_type in listener.event_types]
