"""A run of retained events: the unit in which checkpoints are written."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int32Array, Int64Array, UInt64Array
from streams.state.dedup import NO_ENTRIES
from streams.state.tables import compact_table, set_columns

#: A checkpoint stores each part of a segment in a file of its own.
Part = Literal["events", "annotations", "dedup", "assignments"]
PARTS: tuple[Part, ...] = ("events", "annotations", "dedup", "assignments")


class Segment:
    """`events`, `annotations`, `row_ids` and `document_ids` are row-aligned. Read-only fields."""

    def __init__(
        self,
        events: pa.Table,
        annotations: pa.Table | None = None,
        dedup_entries: UInt64Array = NO_ENTRIES,
    ) -> None:
        self.events = compact_table(events)
        self.annotations = None if annotations is None else compact_table(annotations)
        #: The (key, version) pairs that were read with these events, retained or not.
        self.dedup_entries = dedup_entries
        #: Ascending, and unique within an `EventStore`.
        self.row_ids: Int64Array = np.zeros(len(events), np.int64)
        #: Each event's document id in the topic model, or -1.
        self.document_ids: Int32Array = np.full(len(events), -1, np.int32)
        #: Incremented when a part changes, so that a checkpoint writes only changed parts.
        self.versions = dict.fromkeys(PARTS, 0)

    @staticmethod
    def concatenate_segments(segments: Sequence["Segment"]) -> "Segment":
        if len(segments) == 1:
            return segments[0]
        annotations = [part.annotations for part in segments if part.annotations is not None]
        merged = Segment(
            pa.concat_tables(part.events for part in segments),
            pa.concat_tables(annotations) if annotations else None,
            np.concatenate([part.dedup_entries for part in segments]),
        )
        merged.set_ids(
            np.concatenate([part.row_ids for part in segments]),
            np.concatenate([part.document_ids for part in segments]),
        )
        return merged

    @property
    def size(self) -> int:
        return max(len(self.events), len(self.dedup_entries))

    @property
    def documents(self) -> Int32Array:
        """The document ids of the rows that the topic model has learned, in row order."""
        return self.document_ids[self.document_ids >= 0]

    @property
    def rows(self) -> pa.Table:
        """The event and annotation columns, with `row_id` and `document_id`."""
        annotations = pa.table({}) if self.annotations is None else self.annotations
        columns = dict(zip(annotations.column_names, annotations.columns, strict=True))
        return set_columns(
            self.events, **columns, row_id=self.row_ids, document_id=self.document_ids
        )

    def set_ids(self, row_ids: Int64Array, document_ids: Int32Array) -> None:
        self.row_ids, self.document_ids = row_ids, document_ids

    def set_events(self, events: pa.Table) -> None:
        self.events = compact_table(events)
        self.mark_changed("events")

    def set_annotations(self, annotations: pa.Table) -> None:
        self.annotations = compact_table(annotations)
        self.mark_changed("annotations")

    def set_dedup_entries(self, entries: UInt64Array) -> None:
        self.dedup_entries = entries
        self.mark_changed("dedup")

    def keep_rows(self, keep_mask: BoolArray) -> None:
        self.set_events(self.events.filter(keep_mask))
        if self.annotations is not None:
            self.set_annotations(self.annotations.filter(keep_mask))
        self.set_ids(self.row_ids[keep_mask], self.document_ids[keep_mask])
        self.mark_changed("assignments")

    def mark_changed(self, part: Part) -> None:
        self.versions[part] += 1

    def find_rows(self, sorted_row_ids: Int64Array) -> tuple[Int64Array, Int64Array]:
        """Locate the ids that this segment holds: (indices into the ids, indices of the rows)."""
        if not len(self.row_ids):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        start, end = np.searchsorted(sorted_row_ids, [self.row_ids[0], self.row_ids[-1] + 1])
        indices = np.searchsorted(self.row_ids, sorted_row_ids[start:end])
        is_present = self.row_ids[indices] == sorted_row_ids[start:end]
        return start + np.flatnonzero(is_present), indices[is_present]
