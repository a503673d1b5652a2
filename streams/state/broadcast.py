"""Deletions and controls, which every worker reads in full whichever partitions it owns."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from sampler.summaries.names import AnchoredName
from streams.events.decoding import EventDecoder
from streams.log import BROADCAST_TYPES, Log, OffsetRange, Partition, Record
from streams.pipeline.batch import read_batch
from streams.state.controls import (
    CONTROL_ADAPTER,
    Control,
    NameTopic,
    Rebuild,
    Tombstones,
    TopicLayout,
    encode_control,
)
from streams.state.deletions import Deletions
from streams.state.model_config import ModelConfig, ModelConfigUpdate
from streams.state.partition import Position

logger = logging.getLogger(__name__)


class BroadcastState:
    """Read from the start of the topics, outside the consumer group, before any event."""

    def __init__(self, log: Log, decoder: EventDecoder) -> None:
        self._log, self._decoder = log, decoder
        self.deletions = Deletions()
        #: By id, oldest first. A removed name is empty.
        self.topic_names: dict[str, AnchoredName] = {}
        #: The controls that aggregates receive, in order.
        self.controls: list[Control] = []
        #: By event type, one layout for each incarnation of its topic, oldest first.
        self.layouts: defaultdict[str, list[TopicLayout]] = defaultdict(list)
        self.positions: dict[Partition, Position] = {}
        self._rebuilds: list[tuple[int, ModelConfigUpdate]] = []

    def catch_up(self, ranges: Mapping[Partition, OffsetRange]) -> None:
        """Read the broadcast partitions of `ranges` up to their end offsets."""
        for partition, (start, end, topic_id) in ranges.items():
            if partition.event_type not in BROADCAST_TYPES:
                continue
            position = self.positions.get(partition)
            if position and position.topic_id == topic_id:
                start = max(start, position.offset)
            self.positions[partition] = Position(topic_id, start)
            for records, next_offset in self._log.iter_batches(partition, start, end):
                if partition.event_type == "deletions":
                    requests = read_batch(self._decoder, "deletions", records).events
                    self.deletions.add_requests(requests)
                else:
                    self._apply_controls(records)
                self.positions[partition] = Position(topic_id, next_offset)

    def register_topics(self, ranges: Mapping[Partition, OffsetRange]) -> None:
        """Append a layout for each topic in `ranges` that has none, and read it back."""
        sizes = Counter((key.event_type, value.topic_id) for key, value in ranges.items())
        layouts = [
            TopicLayout(event_type=event_type, topic_id=topic_id, partition_count=count)
            for (event_type, topic_id), count in sizes.items()
            if event_type not in BROADCAST_TYPES
            and all(known.topic_id != topic_id for known in self.layouts[event_type])
        ]
        if layouts:
            self._log.append("controls", list(map(encode_control, layouts)))
            self.catch_up(self._log.list_offsets(["controls"]))

    def get_model_config(self, config: ModelConfig) -> ModelConfig:
        """Return `config` after the rebuilds that were requested since its revision."""
        for revision, update in self._rebuilds:
            if revision >= config.revision:
                config = config.apply_update(update, revision)
        return config

    def _apply_controls(self, records: Sequence[Record]) -> None:
        for record in records:
            try:
                control = CONTROL_ADAPTER.validate_json(record.value or b"")
            except ValidationError:
                location = {"topic": "controls", "offset": record.offset}
                logger.error("Ignoring an invalid control record", extra=location)
                continue
            match control:
                case Tombstones():
                    self.deletions.add_tombstones(control)
                case TopicLayout():
                    self.layouts[control.event_type].append(control)
                case NameTopic():
                    name = control.to_anchored_name()
                    self.topic_names.pop(name.id, None)
                    self.topic_names[name.id] = name
                case Rebuild():
                    self._rebuilds.append((record.timestamp, control.rebuild))
                    self.topic_names.clear()
            if not isinstance(control, Tombstones | TopicLayout):
                self.controls.append(control)


def read_deletions(log: Log, decoder: EventDecoder | None = None) -> Deletions:
    """Return every deletion that `log` holds."""
    broadcast = BroadcastState(log, decoder or EventDecoder())
    broadcast.catch_up(log.list_offsets(BROADCAST_TYPES))
    return broadcast.deletions
