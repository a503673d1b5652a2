"""Delivers every record to the task once and in order, however the consumer supplies it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from functools import partial

from streams.log import FetchResult, Partition, Record
from streams.state.partition import PartitionState
from streams.worker.context import WorkerContext
from streams.worker.schedule import RetryScheduler
from streams.worker.task import StreamTask

#: A fetch has up to a megabyte, but a steady stream arrives in many small ones.
MAX_QUEUED_BATCHES, MAX_QUEUED_RECORDS = 128, 60_000


class RecordReader:
    """Only the partition states determine where reading resumes, whatever the consumer fetches.

    A record that is delivered again is skipped, and a gap before the consumer's position is read
    directly from the log. So is the repartition topic and, without a consumer, everything.
    """

    def __init__(self, context: WorkerContext, retries: RetryScheduler, has_consumer: bool) -> None:
        self._context, self._retries, self._has_consumer = context, retries, has_consumer
        #: One other thread appends to it.
        self._queue: deque[tuple[Partition, FetchResult]] = deque()
        #: The consumer's latest position in each partition.
        self._consumer_offsets: dict[Partition, int] = {}

    @property
    def has_batches(self) -> bool:
        return bool(self._queue)

    @property
    def is_full(self) -> bool:
        sizes = [len(batch.records) for _, batch in self._queue.copy()]
        return len(sizes) >= MAX_QUEUED_BATCHES or sum(sizes) >= MAX_QUEUED_RECORDS

    def enqueue_batch(self, partition: Partition, batch: FetchResult) -> None:
        self._queue.append((partition, batch))

    def pop_batches(self) -> dict[Partition, list[FetchResult]]:
        batches = defaultdict(list)
        for _ in range(len(self._queue)):
            partition, batch = self._queue.popleft()
            batches[partition].append(batch)
            self._consumer_offsets[partition] = batch.next_offset
        return batches

    def consume_records(self, task: StreamTask) -> bool:
        """Process the queued batches and one direct read of each source that needs it.

        Return whether any offset has advanced.
        """
        batches, has_advanced = self.pop_batches(), False
        for state, source in task.offsets.sources:
            position = state.get_position(source)
            is_direct = (
                not self._has_consumer
                or position.offset < self._consumer_offsets.get(source, 0)
                # Venues, so that `suggestion-tweets` has the venue of a handle that was just sent.
                or source.event_type in ("repartition", "venues")
            )
            if source in batches or (is_direct and task.offsets.get_lag(state, source)):
                operation = "answer" if source.event_type == "check-ins" else "read"
                read = partial(self._read_source, task, state, source, batches.get(source, []))
                self._retries.run_if_due(operation, read)
                has_advanced |= state.get_position(source) != position
        return has_advanced

    def _read_source(
        self, task: StreamTask, state: PartitionState, source: Partition, batches: list[FetchResult]
    ) -> None:
        def read_directly() -> None:
            offset = state.get_position(source).offset
            task.process_records(state, source, self._context.log.read(source, offset))
            self._context.record_heartbeat()

        if not batches:
            read_directly()
        for records, next_offset in _merge_contiguous(batches):
            while state.offset < (records[0].offset if records else next_offset):
                read_directly()
            task.process_records(state, source, FetchResult(records, next_offset))
        self._context.record_heartbeat()


def _merge_contiguous(batches: Sequence[FetchResult]) -> list[FetchResult]:
    runs: list[tuple[list[Record], int]] = []
    for records, next_offset in batches:
        is_contiguous = runs and records and records[0].offset == runs[-1][1]
        run = runs.pop()[0] if is_contiguous and runs[-1][0] else []
        run += records
        runs.append((run, next_offset))
    return [FetchResult(*run) for run in runs]
