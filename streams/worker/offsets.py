"""A task's positions relative to the log: sources, lag and offset resets."""

import logging
from collections.abc import Mapping

from streams import metrics
from streams.checkpoints.manager import CheckpointManager
from streams.log import OffsetRange, Partition
from streams.pipeline.processors import PROCESSORS
from streams.pipeline.repartition import Router
from streams.state.partition import PartitionState, Position
from streams.worker.context import WorkerContext

logger = logging.getLogger(__name__)


class OffsetTracker:
    def __init__(
        self,
        context: WorkerContext,
        checkpoints: CheckpointManager,
        router: Router,
        ranges: Mapping[Partition, OffsetRange],
    ) -> None:
        self._context, self.ranges = context, ranges
        #: True from a write to an input topic until the next poll.
        self.are_ranges_stale = False
        #: Each partition's state with each log partition that it reads, in processing order.
        self.sources: list[tuple[PartitionState, Partition]] = []
        for partition, state in checkpoints.partitions.items():
            self.sources.append((state, partition))
            if PROCESSORS[partition.event_type].is_deduplicated and router.is_owner(partition):
                self.sources.append((state, source := router.get_source(partition)))
                if str(source) not in state.progress.positions:
                    state.seek(source, Position(ranges[source].topic_id, 0))
            if not checkpoints.was_loaded(partition) and self._was_recreated(partition):
                self._report_loss(state, partition, "the topic was recreated and has no checkpoint")

    @property
    def total_lag(self) -> int:
        return sum(self.get_lag(state, source) for state, source in self.sources)

    def get_lag(self, state: PartitionState, source: Partition) -> int:
        offsets = self.ranges.get(source)
        return max(0, offsets.end - state.get_position(source).offset) if offsets else 0

    def mark_ranges_stale(self) -> None:
        self.are_ranges_stale = True

    def update_ranges(self, ranges: Mapping[Partition, OffsetRange], polled_at: float) -> bool:
        """Take the ranges that were polled at `polled_at`; return whether an offset was reset."""
        self.ranges, self.are_ranges_stale, has_reset = ranges, False, False
        for state, source in self.sources:
            offsets, position = ranges.get(source), state.get_position(source)
            if offsets and not offsets.contains_position(*position):
                has_reset, offset = True, offsets.start
                if offsets.topic_id != position.topic_id:
                    self._report_loss(state, source, "the topic was recreated")
                else:
                    self._report_loss(state, source, "retention or truncation removed them")
                    offset = min(max(position.offset, offsets.start), offsets.end)
                state.seek(source, Position(offsets.topic_id, offset))
            if source == state.partition and not self.get_lag(state, source):
                state.mark_caught_up(polled_at)
        return has_reset

    def _was_recreated(self, partition: Partition) -> bool:
        return any(
            layout.topic_id != self.ranges[partition].topic_id
            and partition.number < layout.partition_count
            for layout in self._context.broadcast.layouts[partition.event_type]
        )

    def _report_loss(self, state: PartitionState, source: Partition, cause: str) -> None:
        location = {
            "topic": self._context.get_topic_name(source.event_type),
            "partition": source.number,
            "offset": state.get_position(source).offset,
        }
        logger.error("Events may have been lost: %s", cause, extra=location)
        state.counters.increment_field("gaps", 1)
        metrics.OFFSET_RESETS.inc()
