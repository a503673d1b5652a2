"""The state machine that removes deleted data from the checkpoints and the embedded log."""

from collections.abc import Mapping
from enum import Enum, auto

from streams.log import ALL_TYPES, BROADCAST_TYPES, Partition

#: Both kept checkpoints must be written after the deletion.
PURGE_CHECKPOINT_COUNT = 2
#: Only Kafka has repartition records, and only the embedded log is erased.
ERASED_TOPICS = tuple(name for name in ALL_TYPES if name not in (*BROADCAST_TYPES, "repartition"))


class PurgePhase(Enum):
    IDLE = auto()
    #: The records that were in the log at the time of the request are being processed.
    DRAINING = auto()
    CHECKPOINTING = auto()
    #: The log's topics are scanned, one batch in each step.
    ERASING = auto()


class Purge:
    """IDLE -> DRAINING -> CHECKPOINTING -> ERASING -> IDLE.

    A request after the first of its checkpoints starts another purge afterwards, so that a steady
    stream of deletions cannot postpone the earlier ones.
    """

    def __init__(self) -> None:
        self.phase = PurgePhase.IDLE
        self._is_requested = False
        self._end_offsets: dict[Partition, int] = {}
        self._remaining_checkpoints = 0
        self._remaining_topics: list[str] = []
        self._erasure_offset = 0

    @property
    def is_pending(self) -> bool:
        return self._is_requested or self.phase is not PurgePhase.IDLE

    @property
    def needs_checkpoint(self) -> bool:
        return self.phase is PurgePhase.CHECKPOINTING

    @property
    def is_erasing(self) -> bool:
        return self.phase is PurgePhase.ERASING

    def request_purge(self) -> None:
        self._is_requested = True

    def record_offsets(
        self, offsets: Mapping[Partition, int], end_offsets: Mapping[Partition, int]
    ) -> None:
        """Start a requested purge, and leave DRAINING once `offsets` have reached its targets."""
        if self._is_requested and self.phase is PurgePhase.IDLE:
            self.phase, self._end_offsets = PurgePhase.DRAINING, dict(end_offsets)
            self._is_requested = False
        # An end offset decreases if its topic is recreated.
        if self.phase is PurgePhase.DRAINING and all(
            offsets[key] >= min(end, end_offsets.get(key, 0))
            for key, end in self._end_offsets.items()
        ):
            self.phase = PurgePhase.CHECKPOINTING
            self._remaining_checkpoints = PURGE_CHECKPOINT_COUNT

    def record_checkpoint(self, is_caught_up: bool) -> None:
        """`is_caught_up`: the checkpoint holds every record that the log had at the last poll."""
        if self.needs_checkpoint:
            if is_caught_up and self._remaining_checkpoints == PURGE_CHECKPOINT_COUNT:
                self._is_requested = False
            self._remaining_checkpoints -= 1
            if not self._remaining_checkpoints:
                self.phase, self._remaining_topics = PurgePhase.ERASING, list(ERASED_TOPICS)

    def get_erasure_position(self) -> tuple[str, int]:
        """Return the topic and offset of the next batch to scan. Requires `is_erasing`."""
        return self._remaining_topics[0], self._erasure_offset

    def record_erasure(self, next_offset: int | None) -> None:
        """`next_offset` is None at the end of the topic."""
        self._erasure_offset = next_offset or 0
        if next_offset is None:
            self._remaining_topics.pop(0)
        if not self._remaining_topics:
            self.phase = PurgePhase.IDLE
