"""Background passes that update annotations after the annotator or the venue handles change."""

from collections import deque

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int64Array
from streams.aggregates.base import Aggregate, AggregateContext
from streams.pipeline.annotation import ANNOTATED_TYPES
from streams.state.tables import get_mask

ROWS_PER_STEP = 8_192


class AnnotationPass(Aggregate):
    """Visits the stale rows in bounded steps whenever `get_version` changes."""

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._version: object = None
        self._pending: deque[tuple[str, Int64Array]] = deque()

    def get_version(self) -> object:
        raise NotImplementedError

    def mark_stale(self, rows: pa.Table) -> BoolArray:
        raise NotImplementedError

    def refresh_rows(self, event_type: str, rows: pa.Table) -> None:
        raise NotImplementedError

    @property
    def is_idle(self) -> bool:
        return not self._pending and self._version == self.get_version()

    def run_background_step(self) -> bool:
        if self.is_idle:
            return False
        store = self.context.store
        if (version := self.get_version()) != self._version:
            self._version = version
            self._pending.clear()
            for event_type in self.event_types:
                for rows in store.iter_rows(event_type):
                    row_ids = rows["row_id"].to_numpy()[self.mark_stale(rows)]
                    for start in range(0, len(row_ids), ROWS_PER_STEP):
                        self._pending.append((event_type, row_ids[start : start + ROWS_PER_STEP]))
        if self._pending:
            event_type, row_ids = self._pending.pop()
            if (rows := store.take_rows(event_type, row_ids)) is not None:
                self.refresh_rows(event_type, rows)
        return True


class Reannotation(AnnotationPass):
    """Annotates the rows that another version of the annotator annotated."""

    event_types = ANNOTATED_TYPES

    def get_version(self) -> int:
        return self.context.annotator.get_version()

    def mark_stale(self, rows: pa.Table) -> BoolArray:
        return np.asarray(rows["annotator_version"].to_numpy() != self.get_version())

    def refresh_rows(self, event_type: str, rows: pa.Table) -> None:
        annotations = self.context.annotator.annotate(event_type, rows)
        self.context.store.update_annotations(event_type, rows["row_id"].to_numpy(), annotations)


class VenueRematching(AnnotationPass):
    """Matches retained tweets to venues whose handles arrived after them."""

    event_types = ("tweets",)

    def get_version(self) -> object:
        return self.context.annotator.venues.get_version()

    def mark_stale(self, rows: pa.Table) -> BoolArray:
        return get_mask(rows["stated_venue"].is_null()) & self.context.annotator.venues.has_handles

    def refresh_rows(self, event_type: str, rows: pa.Table) -> None:
        matches = self.context.annotator.venues.match_venues(rows, rows["target"])
        is_changed = matches["venue_hash"].to_numpy() != rows["venue_hash"].to_numpy()
        row_ids = rows["row_id"].to_numpy()[is_changed]
        self.context.store.update_annotations(event_type, row_ids, matches.filter(is_changed))
