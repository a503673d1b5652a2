"""Stage 2: background threads re-score stage 1's candidates with the encoder, newest first."""

import os
import time
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.annotations.annotator import Annotator
from language.arrays import BoolArray, Int64Array
from language.texts import Texts
from streams import metrics
from streams.aggregates.base import Aggregate, AggregateContext
from streams.pipeline.annotation import ANNOTATED_TYPES
from streams.state.tables import get_mask
from streams.view.writer import ShardWriter

THREAD_COUNT = min(2, os.cpu_count() or 1)
TEXTS_PER_JOB = 256
#: Enough work for the threads while the worker thread sleeps, and little enough for a new text
#: to wait under two seconds.
MAX_RUNNING_JOBS = 3 * THREAD_COUNT
#: Applying results costs the size of their segments, so those of a long queue are batched.
APPLY_INTERVAL_SECONDS = 1.0


class _Job(NamedTuple):
    event_type: str
    row_ids: Int64Array
    annotator: Annotator
    result: Future[pa.Table]


def _annotate_distinct(annotator: Annotator, texts: pa.ChunkedArray) -> pa.Table:
    distinct = texts.unique()
    return annotator.annotate_stage2(Texts.from_arrow(distinct)).take(pc.index_in(texts, distinct))


class Rescoring(Aggregate):
    """Always idle, so `settled` does not wait for it; `annotation_lag` counts its queue."""

    event_types = ANNOTATED_TYPES

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._executor = ThreadPoolExecutor(THREAD_COUNT, "rescoring")
        #: (event type, row ids), newest last. It may list rows that are no longer candidates.
        self._stack: list[tuple[str, Int64Array]] = []
        self._jobs: list[_Job] = []
        self._candidate_count = 0
        self._apply_at = 0.0

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._candidate_count += int((is_candidate := get_mask(rows["is_candidate"])).sum())
        self._push_rows(event_type, rows, is_candidate)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._candidate_count -= int(get_mask(rows["is_candidate"]).sum())

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        was_candidate, is_candidate = (
            get_mask(rows["is_candidate"]) for rows in (old_rows, new_rows)
        )
        self._candidate_count += int(is_candidate.sum()) - int(was_candidate.sum())
        self._push_rows(event_type, new_rows, is_candidate & ~was_candidate)

    def run_background_step(self) -> bool:
        has_applied = self._apply_results()
        annotator = self.context.annotator.get_annotator()
        running_count = sum(not job.result.done() for job in self._jobs)
        while annotator.encoder and self._stack and running_count < MAX_RUNNING_JOBS:
            running_count += self._submit_job(annotator)
        return has_applied

    def publish_changes(self, shard: ShardWriter) -> None:
        shard.update_manifest(annotation_lag=self._candidate_count)
        metrics.ANNOTATION_LAG.set(self._candidate_count)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _push_rows(self, event_type: str, rows: pa.Table, mask: BoolArray) -> None:
        if mask.any():
            self._stack.append((event_type, rows["row_id"].to_numpy()[mask]))

    def _submit_job(self, annotator: Annotator) -> bool:
        """Submit the newest rows of one event type. Return False if none is still a candidate."""
        event_type, row_ids = self._stack.pop()
        while len(row_ids) < TEXTS_PER_JOB and self._stack and self._stack[-1][0] == event_type:
            row_ids = np.concatenate([self._stack.pop()[1], row_ids])
        if len(row_ids) > TEXTS_PER_JOB:
            self._stack.append((event_type, row_ids[:-TEXTS_PER_JOB]))
        rows = self.context.store.take_rows(event_type, row_ids[-TEXTS_PER_JOB:])
        if rows is None or not len(rows := rows.filter(rows["is_candidate"])):
            return False
        result = self._executor.submit(_annotate_distinct, annotator, rows["text"])
        self._jobs.append(_Job(event_type, rows["row_id"].to_numpy(), annotator, result))
        return True

    def _apply_results(self) -> bool:
        finished = [job for job in self._jobs if job.result.done()]
        if not finished or (len(finished) < len(self._jobs) and time.monotonic() < self._apply_at):
            return False
        self._jobs = [job for job in self._jobs if not any(job is other for other in finished)]
        annotator = self.context.annotator.get_annotator()
        self._stack += [job[:2] for job in finished if job.annotator is not annotator]
        for event_type in self.event_types:
            jobs = [j for j in finished if j.event_type == event_type and j.annotator is annotator]
            if jobs:
                self._store_results(event_type, jobs)
        self._apply_at = time.monotonic() + APPLY_INTERVAL_SECONDS
        return True

    def _store_results(self, event_type: str, jobs: list[_Job]) -> None:
        row_ids, store = np.concatenate([job.row_ids for job in jobs]), self.context.store
        if (rows := store.take_rows(event_type, row_ids)) is not None:
            results = pa.concat_tables(job.result.result() for job in jobs)
            results = results.take(pc.index_in(rows["row_id"], pa.array(row_ids)))
            updates = self.context.annotator.add_pipeline_columns(event_type, rows, results)
            store.update_annotations(event_type, rows["row_id"].to_numpy(), updates)
