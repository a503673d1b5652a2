"""Applies corrections to retained texts. One worker owns them, and the others read its shard."""

from contextlib import suppress
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import pyarrow as pa

from classifier.inbox.rows import hash_wordings
from language.arrays import Int64Array, UInt64Array
from streams.aggregates.base import Aggregate, AggregateContext
from streams.aggregates.reannotation import ROWS_PER_STEP
from streams.errors import DependencyUnavailableError
from streams.log import Partition
from streams.pipeline.annotation import ANNOTATED_TYPES
from streams.state.corrections import NO_LABEL, Corrections
from streams.state.segment import Segment
from streams.view import ShardNotFoundError
from streams.view.inbox import CORRECTIONS_CHANGELOG, CorrectionReader
from streams.view.manifest import ShardManifest

PARTITION = Partition("corrections", 0)


class CorrectionPass(Aggregate):
    """After each change, annotates again the rows whose `correction` is not the current one."""

    event_types = ("corrections",)

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._reader = CorrectionReader(context.view)
        self._change_count = 0
        self._version: object = None
        #: The segments that the current pass has completed; None between passes.
        self._visited: WeakSet[Segment] | None = None
        #: By segment: its row ids when it was hashed, and the hashes of its texts' wordings.
        self._hashes: WeakKeyDictionary[Segment, tuple[Int64Array, UInt64Array]]
        self._hashes = WeakKeyDictionary()
        #: The rows from this id on were annotated with the current corrections.
        self._end_row_id = 0

    @property
    def is_idle(self) -> bool:
        return self._visited is None and self._get_version() in (None, self._version)

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._change_count += 1

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._change_count += 1

    def run_background_step(self) -> bool:
        if (version := self._get_version()) not in (None, self._version):
            with suppress(DependencyUnavailableError, ShardNotFoundError):
                self._start_pass()
                self._version = version
        if self._visited is None:
            return False
        store, annotator, row_count = self.context.store, self.context.annotator, 0
        for event_type, segment in self._list_segments():
            if segment not in self._visited and segment.row_ids[0] < self._end_row_id:
                row_count += len(segment.row_ids) * (segment not in self._hashes)
                indices = self._find_stale_rows(segment)
                if len(indices) <= ROWS_PER_STEP:
                    self._visited.add(segment)
                if len(indices):
                    rows = segment.rows.take(indices[-ROWS_PER_STEP:])
                    annotations = annotator.annotate(event_type, rows)
                    store.update_annotations(event_type, rows["row_id"].to_numpy(), annotations)
                if len(indices) or (row_count >= ROWS_PER_STEP and len(annotator.corrections)):
                    return True
        self._visited = None
        return True

    def _get_owners(self) -> list[ShardManifest]:
        return [
            each for each in self.context.get_peer_shards() if str(PARTITION) in each.partitions
        ]

    def _get_version(self) -> object:
        """None until the owner of the corrections has published."""
        if PARTITION in self.context.store.partitions:
            return self._change_count
        owners = self._get_owners()
        return (
            (owners[0].shard_name, owners[0].changelogs[CORRECTIONS_CHANGELOG]) if owners else None
        )

    def _start_pass(self) -> None:
        store = self.context.store
        self.context.annotator.corrections = (
            Corrections(list(store.iter_rows("corrections")))
            if PARTITION in store.partitions
            else self._reader.read_corrections(self._get_owners())
        )
        self._visited = WeakSet()
        self._end_row_id = max(
            (each.row_ids[-1] + 1 for _, each in self._list_segments()), default=0
        )

    def _list_segments(self) -> list[tuple[str, Segment]]:
        """Return the segments of tips and tweets that have rows, newest first."""
        segments = [
            (event_type, segment)
            for event_type in ANNOTATED_TYPES
            for segment in self.context.store.iter_segments(event_type)
            if len(segment.row_ids)
        ]
        return sorted(segments, key=lambda pair: -pair[1].row_ids[-1])

    def _find_stale_rows(self, segment: Segment) -> Int64Array:
        assert segment.annotations is not None
        stored = segment.annotations["correction"].cast(pa.int8()).fill_null(NO_LABEL).to_numpy()
        if not len(corrections := self.context.annotator.corrections):
            return np.flatnonzero(stored != NO_LABEL)
        if segment not in self._hashes or self._hashes[segment][0] is not segment.row_ids:
            self._hashes[segment] = segment.row_ids, hash_wordings(segment.events["text"])
        return np.flatnonzero(stored != corrections.look_up_labels(self._hashes[segment][1]))
