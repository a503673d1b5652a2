"""The worker thread: it handles assignments, and runs each operation of the task when it is due."""

import gc
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import NamedTuple

from streams.checkpoints.store import FencedError
from streams.errors import DependencyUnavailableError
from streams.log import PARTITIONED_TYPES, FetchResult, Log, Partition, Record
from streams.view import View
from streams.view.manifest import parse_manifests
from streams.worker import embedded
from streams.worker.config import WorkerConfig
from streams.worker.context import WorkerContext
from streams.worker.gauges import Gauges
from streams.worker.reader import RecordReader
from streams.worker.schedule import RetryScheduler, Scheduler
from streams.worker.task import StreamTask

logger = logging.getLogger(__name__)

#: The `step` label of `tipcast_failures_total` for polling offsets and the broadcast topics.
POLL_OPERATION = "survey"


class GroupMembership:
    """A worker's membership of its consumer group. This base class is for having none."""

    #: Whether batches arrive through `Worker.enqueue_batch`.
    has_consumer = False

    def get_topic_name(self, event_type: str) -> str:
        return event_type

    def commit(self, offsets: dict[Partition, int]) -> None:
        """Receive the offsets of a new checkpoint."""

    def request_rejoin(self) -> None:
        """Request a new assignment, because the current one is no longer valid."""

    def get_last_progress_time(self) -> float:
        """Return when the group last made progress, by `time.monotonic`."""
        return time.monotonic()

    def run(self, worker: "Worker") -> None:
        """Return once the worker has been stopped, or raise the error that ended it."""
        worker.assign(embedded.PARTITIONS)
        worker.run()


class AssignmentRequest(NamedTuple):
    partitions: list[Partition]
    offsets: Future[dict[Partition, int]]


class Worker:
    """Other threads may call `assign`, `enqueue_batch` and `stop`, and read the properties.

    `before_write` is called with the name of each durable write, so that tests can inject faults.
    """

    def __init__(
        self,
        config: WorkerConfig,
        log: Log,
        view: View,
        group: GroupMembership | None = None,
        before_write: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._config, self._group = config, group or GroupMembership()
        self._context = WorkerContext(config, log, view, self._group.get_topic_name, before_write)
        self.task: StreamTask | None = None
        self._scheduler, self._retries = Scheduler(time.monotonic), RetryScheduler(time.monotonic)
        self._reader = RecordReader(self._context, self._retries, self._group.has_consumer)
        self._gauges = Gauges()
        self._requests: queue.SimpleQueue[AssignmentRequest] = queue.SimpleQueue()
        self._pending_request: AssignmentRequest | None = None
        self._wakeup, self._stopping = threading.Event(), threading.Event()
        self._has_had_task = False

    @property
    def up_to_date(self) -> bool:
        """Whether everything that the log held at the last poll is processed and published."""
        return bool(
            self.task and self.task.publisher.up_to_date and not self.task.offsets.total_lag
        )

    @property
    def log_reachable(self) -> bool:
        return self._retries.is_healthy(POLL_OPERATION) and self._retries.is_healthy("load")

    @property
    def last_progress_time(self) -> float:
        return self._context.last_progress_time

    def record_heartbeat(self) -> None:
        self._context.record_heartbeat()

    def assign(self, partitions: Iterable[Partition]) -> Future[dict[Partition, int]]:
        """Commit the current task and load `partitions`. The result has their next offsets."""
        ordered = sorted(
            partitions, key=lambda key: (PARTITIONED_TYPES.index(key.event_type), key.number)
        )
        request = AssignmentRequest(ordered, Future())
        request.offsets.set_running_or_notify_cancel()
        self._requests.put(request)
        self._wakeup.set()
        return request.offsets

    def enqueue_batch(
        self, partition: Partition, records: Sequence[Record], next_offset: int | None = None
    ) -> bool:
        """Queue `records`, or return False if the queue is full.

        `next_offset` is the consumer's position after them, and is required if there is none.
        """
        if self._reader.is_full:
            return False
        next_offset = records[-1].offset + 1 if next_offset is None else next_offset
        self._reader.enqueue_batch(partition, FetchResult(records, next_offset))
        self._wakeup.set()
        return True

    def stop(self) -> None:
        self._stopping.set()
        self._wakeup.set()

    def run(self, until: Callable[[], bool] = lambda: False) -> None:
        """An error ends the loop without a checkpoint, since the state may be partly updated."""
        while not self._stopping.is_set() and not until():
            self._wakeup.clear()
            if sleep_seconds := self.step():
                self._wakeup.wait(sleep_seconds)
        self._on_partitions_revoked()

    def step(self) -> float:
        """Run the operations that are due, and return the seconds for which to sleep."""
        self.record_heartbeat()
        self.process_assignment_requests()
        if self.task is None:
            self._reader.pop_batches()
            return self._config.poll_interval_seconds
        try:
            return self._run_cycle(self.task)
        except FencedError as error:
            self._close_task()
            if not self._group.has_consumer:
                raise
            logger.error("Discarding the state since the last checkpoint: %s", error)
            self._group.request_rejoin()
            return 0.0

    def process_assignment_requests(self) -> None:
        while not self._requests.empty():
            self._on_partitions_revoked()
            if self._pending_request:
                self._pending_request.offsets.set_result({})
            self._pending_request = self._requests.get()
        if (request := self._pending_request) is None:
            return
        if request.partitions:
            load = partial(self._on_partitions_assigned, request.partitions)
            self._retries.run_if_due("load", load)
        if self.task or not request.partitions:
            partitions = self.task.partitions if self.task else {}
            request.offsets.set_result({key: state.offset for key, state in partitions.items()})
            self._pending_request = None

    def _run_cycle(self, task: StreamTask) -> float:
        scheduler, retries, reader = self._scheduler, self._retries, self._reader
        started_at = time.monotonic()
        self._poll_if_due(task)
        has_advanced = False
        if scheduler.get_consume_delay(reader.is_full) <= 0:
            has_advanced = reader.consume_records(task)
        scheduler.record_consumption(has_advanced, task.offsets.total_lag)
        task.apply_broadcast_state()
        if scheduler.get_publish_delay(task.publisher.has_changes) <= 0:
            if task.outbox.has_inputs:
                # The manifest must show the lag that forwarded events and tombstones cause.
                retries.run_if_due("output", task.flush_outputs)
                self._poll_if_due(task)
            retries.run_if_due("publish", partial(self._run_publication, task))
            retries.run_if_due("output", task.flush_outputs)
            self._gauges.update(task)
        if task.purge.is_pending:
            retries.run_if_due("purge", task.advance_purge)
        if retries.get_delay("checkpoint") <= 0 and task.needs_checkpoint:
            commit = partial(self._commit, task)
            retries.run_if_due("checkpoint", commit, self._config.checkpoint_seconds)
        if scheduler.is_cycle_overdue(started_at, has_advanced or reader.has_batches):
            return 0.0
        if not (scheduler.has_backlog or reader.is_full) and task.run_background_step():
            return 0.0
        if task.purge.is_erasing and retries.is_healthy("purge"):
            return 0.0
        publish_delay = scheduler.get_publish_delay(task.publisher.has_changes)
        return (
            0.0
            if has_advanced
            else scheduler.get_sleep_seconds(
                retries.get_delay(POLL_OPERATION),
                max(publish_delay, retries.get_delay("publish")),
                reader.has_batches or task.offsets.total_lag > 0,
            )
        )

    def _poll_if_due(self, task: StreamTask) -> None:
        is_idle = self._scheduler.is_idle and not self._reader.has_batches
        if task.offsets.are_ranges_stale or (self._scheduler.is_idle and not is_idle):
            self._retries.schedule_now(POLL_OPERATION)
        config = self._config
        interval = config.idle_poll_interval_seconds if is_idle else config.poll_interval_seconds
        self._retries.run_if_due(POLL_OPERATION, partial(self._poll_offsets, task), interval)

    def _poll_offsets(self, task: StreamTask) -> None:
        broadcast, polled_at = self._context.broadcast, time.time()
        ranges, positions = self._context.log.list_offsets(), dict(broadcast.positions)
        try:
            broadcast.catch_up(ranges)
            broadcast.register_topics(ranges)
        finally:
            if broadcast.positions != positions:
                task.apply_broadcast_state()
                task.publisher.mark_changed()
        if task.offsets.update_ranges(ranges, polled_at):
            task.publisher.mark_changed()
            self._group.request_rejoin()

    def _run_publication(self, task: StreamTask) -> None:
        started_at = time.monotonic()
        try:
            manifests = parse_manifests(self._context.view.read_manifests())
            task.sync_peers(manifests)
            task.publish_shard(manifests)
        finally:
            self._scheduler.record_publication(started_at)

    def _commit(self, task: StreamTask) -> None:
        task.commit()
        self._group.commit(task.checkpoints.offsets)

    def _on_partitions_assigned(self, partitions: list[Partition]) -> None:
        broadcast, polled_at = self._context.broadcast, time.time()
        ranges = self._context.log.list_offsets()
        if not ranges.keys() >= set(partitions):
            raise DependencyUnavailableError("the log does not list all of the assigned partitions")
        broadcast.catch_up(ranges)
        broadcast.register_topics(ranges)
        self.task = task = StreamTask(self._context, partitions, ranges, not self._has_had_task)
        self._has_had_task = True
        task.apply_broadcast_state()
        task.offsets.update_ranges(ranges, polled_at)
        self._retries.schedule_now("checkpoint")

    def _on_partitions_revoked(self) -> None:
        if task := self.task:
            try:
                # With all assignments current, the next owner shows the same topics.
                task.checkpoints.expire_assignments(math.inf)
                if task.needs_checkpoint:
                    self._commit(task)
            except (DependencyUnavailableError, FencedError) as error:
                logger.error("The next owner resumes from the previous checkpoint: %s", error)
            del task
            self._close_task()

    def _close_task(self) -> None:
        if self.task:
            self.task.state.close()
        self.task = None
        self._gauges.clear()
        gc.collect()
