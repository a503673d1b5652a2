"""Everything that is derived from the retained events: the topic model and the aggregates."""

from collections.abc import Callable
from typing import Any

from sampler.model import Assignments
from streams import metrics
from streams.aggregates import AGGREGATES
from streams.aggregates.annotated_output import AnnotatedOutput
from streams.aggregates.base import AggregateContext
from streams.aggregates.inbox import InboxChangelog
from streams.log import Partition
from streams.pipeline.annotation import EventAnnotator
from streams.pipeline.outbox import Outbox
from streams.pipeline.processors import PROCESSORS
from streams.pipeline.venue_matching import VenueMatcher
from streams.state.catalog import Catalog
from streams.state.model_config import ModelConfig
from streams.state.partition import PartitionState
from streams.state.segment import Segment
from streams.state.store import EventStore
from streams.state.tables import conform_table
from streams.state.topics import TopicState
from streams.worker.context import WorkerContext
from streams.worker.peers import PeerSync


class DerivedState:
    """A restore, a rebalance, a rebuild and a compaction each create a new instance."""

    def __init__(
        self,
        context: WorkerContext,
        partitions: dict[Partition, PartitionState],
        outbox: Outbox,
        config: ModelConfig,
        model_state: dict[str, Any] | None,
    ) -> None:
        self._context = context
        self.topics = TopicState(config, context.config.model, model_state)
        self.store = EventStore(partitions, self.topics)
        self.peers = peers = PeerSync(context.view, self.topics.model)
        catalog = Catalog()
        venues = VenueMatcher(lambda: (catalog, peers.catalog))
        self.annotator = EventAnnotator(
            context.classifier, context.encoder, self.topics.lexicon, venues
        )
        self._aggregate_context = AggregateContext(
            context.config,
            self.store,
            self.topics,
            catalog,
            self.annotator,
            outbox,
            context.view,
            lambda: peers.shards,
            context.record_heartbeat,
        )
        self.aggregates = [create(self._aggregate_context) for create in AGGREGATES]
        if context.config.annotated_events:
            inbox = self.aggregates[AGGREGATES.index(InboxChangelog)]
            self.aggregates.append(AnnotatedOutput(self._aggregate_context, inbox))
        for aggregate in self.aggregates:
            self.store.add_listener(aggregate)
        self._control_count = 0

    @property
    def is_idle(self) -> bool:
        return self.topics.model.is_idle and all(each.is_idle for each in self.aggregates)

    def restore_rows(
        self, get_assignments: Callable[[Partition, Segment], Assignments | None]
    ) -> None:
        """Add the retained rows to the model and the aggregates, and then apply the controls."""
        with metrics.STAGES.labels("load").time():
            for partition, state in self.store.partitions.items():
                event_type = partition.event_type
                for segment in state.segments:
                    if segment.events.schema != (schema := PROCESSORS[event_type].schema):
                        segment.set_events(conform_table(segment.events, schema))
                    self.annotator.complete_annotations(event_type, segment)
                    self._context.record_heartbeat()
            for partition, state in self.store.partitions.items():
                for segment in state.segments:
                    assignments = get_assignments(partition, segment)
                    self.store.index_segment(partition.event_type, segment, assignments)
                    if assignments is None and len(segment.documents):
                        segment.mark_changed("assignments")
                    self._context.record_heartbeat()
        self.apply_controls()
        self._aggregate_context.is_restoring = False

    def apply_controls(self) -> None:
        """Pass the controls that have been read since the last call to the aggregates."""
        controls = self._context.broadcast.controls
        for control in controls[self._control_count :]:
            for aggregate in self.aggregates:
                aggregate.apply_control(control)
        self._control_count = len(controls)

    def run_aggregate_steps(self) -> bool:
        """Give each aggregate one background step, and return whether any did work."""
        with metrics.STAGES.labels("describe").time():
            return sum(aggregate.run_background_step() for aggregate in self.aggregates) > 0

    def close(self) -> None:
        for aggregate in self.aggregates:
            aggregate.close()
