"""Writes each retained tip and tweet to `annotated-events`, once stage 2 has finished with it."""

import logging
import time
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor

import pyarrow as pa

from classifier.inbox.results import Filters
from language.arrays import BoolArray
from streams import metrics
from streams.aggregates import outputs
from streams.aggregates.base import Aggregate, AggregateContext
from streams.aggregates.outputs import DeferredOutput, QueuedRows
from streams.errors import DependencyUnavailableError
from streams.pipeline.annotated_events import THEME_COLUMNS, Labels, encode_annotated_events
from streams.pipeline.annotation import ANNOTATED_TYPES
from streams.state.tables import get_mask
from streams.view.manifest import ShardManifest
from streams.view.reader import ViewReader
from streams.view.writer import ShardWriter

logger = logging.getLogger(__name__)

ROWS_PER_STEP = 512
#: Bounds the outbox while the log is unavailable.
MAX_OUTBOX_MESSAGES = 20_000
#: Between two label lookups: at least this long, and this multiple of the last one's CPU time.
MIN_LOOKUP_INTERVAL_SECONDS, PAUSE_FACTOR = 0.5, 3


class AnnotatedOutput(DeferredOutput):
    """Handles one batch of rows at a time, in four steps.

    1. The queued rows become the batch once `inbox` has encoded them and the model is idle.
    2. A publication puts them in the view.
    3. Another thread clusters the published inbox, and reads the topics' labels.
    4. The worker thread writes those rows of the batch that are still retained.
    """

    event_types = ANNOTATED_TYPES
    topic, flag_name = "annotated-events", "is_annotation_written"

    def __init__(self, context: AggregateContext, inbox: Aggregate) -> None:
        super().__init__(context)
        self._inbox, self._reader = inbox, ViewReader(context.view)
        self._executor = ThreadPoolExecutor(1, "annotated-events")
        self._queued: deque[QueuedRows] = deque()
        self._batch: deque[QueuedRows] = deque()
        #: The shard that has the rows of `_batch`; None until the next publication.
        self._shard: ShardWriter | None = None
        self._lookup: Future[Labels | None] | None = None
        self._labels: Labels | None = None
        self._lookup_due_at = 0.0

    def mark_unwritten(self, rows: pa.Table) -> BoolArray:
        """Exclude candidates and stale annotations: `update_rows` queues those rows later."""
        is_current = rows["annotator_version"].to_numpy() == self.context.annotator.get_version()
        is_final: BoolArray = is_current & ~get_mask(rows["is_candidate"])
        return super().mark_unwritten(rows) & is_final

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        if len(row_ids := rows["row_id"].to_numpy()[self.mark_unwritten(rows)]):
            self._queued.append(QueuedRows(event_type, row_ids, time.monotonic()))

    def run_background_step(self) -> bool:
        if self._labels and self._ready:
            return self._write_due_rows(self._labels)
        if not self._batch:
            return self._start_batch()
        if self._lookup and self._lookup.done():
            self._labels, self._lookup = self._lookup.result(), None
            if self._labels:
                self._ready, self._batch = self._batch, deque()
                return True
        if self._shard and not self._lookup and time.monotonic() >= self._lookup_due_at:
            manifest = self._shard.manifest.model_copy()
            self._lookup = self._executor.submit(self._look_up_labels, manifest)
        return False

    def publish_changes(self, shard: ShardWriter) -> None:
        self._shard = shard
        queues = self._queued, self._batch, self._ready
        row_count = sum(len(queued.row_ids) for queue in queues for queued in queue)
        shard.update_manifest(annotation_lag=shard.manifest.annotation_lag + row_count)
        metrics.ANNOTATION_LAG.inc(row_count)

    def close(self) -> None:
        self._executor.shutdown(wait=False, cancel_futures=True)

    def _start_batch(self) -> bool:
        if not (self._queued and self._inbox.is_idle):
            return False
        # A new model's assignments are close to random until it has been resampled.
        deadline = self._queued[0].queued_at + outputs.OUTPUT_TIMEOUT_SECONDS
        if not self.context.topics.model.is_idle and time.monotonic() < deadline:
            return False
        # The sort is stable, and lets `pop_due_rows` fill a step from interleaved event types.
        self._batch = deque(sorted(self._queued, key=lambda queued: queued.event_type))
        self._queued, self._shard = deque(), None
        return True

    def _look_up_labels(self, published: ShardManifest) -> Labels | None:
        """Return None unless the view serves `published` or a later version of that shard."""
        reader, start = self._reader, time.thread_time()
        try:
            reader.load_latest()
            with reader.lock_inbox() as inbox:
                if not any(
                    each.generation == published.generation and each.version >= published.version
                    for each in reader.manifests
                ):
                    return None
                themes = inbox.export_texts(Filters(hidden=None)).select(THEME_COLUMNS)
            with reader.lock_predictor() as predictor:
                topics = {topic["id"]: topic["label"] for topic in predictor.list_topics()}
            return Labels(topics, themes)
        except DependencyUnavailableError:
            return None
        except Exception:
            logger.exception("The lookup of themes for %s failed", self.topic)
            return None
        finally:
            pause = max(MIN_LOOKUP_INTERVAL_SECONDS, PAUSE_FACTOR * (time.thread_time() - start))
            self._lookup_due_at = time.monotonic() + pause

    def _write_due_rows(self, labels: Labels) -> bool:
        if len(self.context.outbox) > MAX_OUTBOX_MESSAGES:
            return False
        event_type, rows = self.pop_due_rows(ROWS_PER_STEP)
        if rows:
            messages = encode_annotated_events(event_type, rows, self.context.topics.model, labels)
            self.write_rows(event_type, rows, messages)
        return True
