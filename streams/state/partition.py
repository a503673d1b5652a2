"""Everything that a checkpoint stores for one partition."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from streams.log import Partition
from streams.state.counters import EventCounters
from streams.state.dedup import Deduplicator, build_entries
from streams.state.segment import Segment


class Position(NamedTuple):
    """The next offset to read, in the incarnation of a topic that has `topic_id`."""

    topic_id: str
    offset: int


def get_source_name(partition: Partition, topic_id: str) -> str:
    """Return the prefix of the ids that events without one get from their position."""
    return f"{topic_id[:8]}-{partition.number}"


class Progress(BaseModel):
    """How far a partition has been processed."""

    #: By partition name: the partition itself, and the repartition partition that feeds it.
    positions: dict[str, Position] = {}
    counters: EventCounters = Field(default_factory=EventCounters)
    #: The highest record timestamp so far, in seconds. It orders edits across partitions.
    stream_time: float = 0.0


class PartitionState:
    def __init__(
        self, partition: Partition, progress: Progress, segments: Iterable[Segment] = ()
    ) -> None:
        self.partition, self.progress, self.segments = partition, progress, list(segments)
        self.counters = progress.counters
        #: A time, in seconds, at which no unread record was in the partition yet.
        self.caught_up_at = progress.stream_time
        #: The row count after superseded rows were last removed.
        self.compacted_row_count = 0
        self._merged_count = len(self.segments)
        self._index_dedup_entries()

    @property
    def row_count(self) -> int:
        return sum(len(segment.events) for segment in self.segments)

    @property
    def source_name(self) -> str:
        return get_source_name(self.partition, self.get_position(self.partition).topic_id)

    @property
    def offset(self) -> int:
        return self.get_position(self.partition).offset

    def get_position(self, source: Partition) -> Position:
        return self.progress.positions[str(source)]

    def seek(self, source: Partition, position: Position) -> None:
        self.progress.positions[str(source)] = position

    def advance_offset(self, source: Partition, offset: int) -> None:
        topic_id, current = self.get_position(source)
        self.seek(source, Position(topic_id, max(current, offset)))

    def advance_stream_time(self, time: float) -> None:
        self.progress.stream_time = max(self.progress.stream_time, time)

    def mark_caught_up(self, time: float) -> None:
        self.caught_up_at = time

    def mark_compacted(self) -> None:
        self.compacted_row_count = self.row_count

    def add_segment(self, segment: Segment) -> None:
        self.segments.append(segment)

    def merge_segments(self, max_size: int) -> None:
        """Merge adjacent segments of similar size, so that a row is rewritten O(log n) times."""
        runs: list[tuple[list[Segment], int]] = []
        old_segments = set(self.segments[: self._merged_count])
        for segment in self.segments:
            run, size = [segment], segment.size
            while runs and runs[-1][1] + size <= max_size:
                previous, previous_size = runs[-1]
                if len(previous) == 1 and previous[0] in old_segments and previous_size > 2 * size:
                    break
                run, size = runs.pop()[0] + run, previous_size + size
            runs.append((run, size))
        self.segments = [Segment.concatenate_segments(run) for run, size in runs if size]
        self._merged_count = len(self.segments)

    def expire_dedup_entries(self, fraction: float) -> None:
        """Drop the oldest `fraction` of the dedup entries, except those of retained rows."""
        excess = fraction * sum(len(segment.dedup_entries) for segment in self.segments)
        for segment in self.segments:
            expired_count = len(segment.dedup_entries) - len(segment.events)
            if excess > 0 and expired_count > 0:
                excess -= expired_count
                keys, versions = (np.asarray(segment.events[name]) for name in ("key", "version"))
                segment.set_dedup_entries(build_entries(keys, versions))
        self._index_dedup_entries()

    def _index_dedup_entries(self) -> None:
        self.deduplicator = Deduplicator()
        for segment in self.segments:
            self.deduplicator.add(segment.dedup_entries)
