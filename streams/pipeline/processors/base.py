"""The interface of an event type's processor, and the dependencies that it may use."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray
from streams import metrics
from streams.events.decoding import EventDecoder
from streams.pipeline.annotation import EventAnnotator
from streams.pipeline.batch import Batch, read_batch
from streams.pipeline.deletion_rules import DeletionRule
from streams.pipeline.legacy import LegacyIndex
from streams.pipeline.outbox import Outbox
from streams.pipeline.repartition import Router
from streams.state.controls import Tombstones, encode_control
from streams.state.deletions import Deletions
from streams.state.partition import PartitionState
from streams.state.retention import Retention
from streams.state.store import EventStore
from streams.view.predictions import PredictionService
from streams.view.prompts import PromptService


@dataclass
class ProcessorContext:
    store: EventStore
    annotator: EventAnnotator
    decoder: EventDecoder
    deletions: Deletions
    legacy: LegacyIndex
    router: Router
    outbox: Outbox
    #: Returns the served model. May raise `DependencyUnavailableError`.
    get_served_model: Callable[[], tuple[PredictionService, PromptService]]
    #: Called when deleted data is found, which the log or a checkpoint may still hold.
    request_purge: Callable[[], None]

    def publish_tombstones(self, controls: list[Tombstones]) -> None:
        self.outbox.put("controls", map(encode_control, controls))


class Processor:
    """Stateless. The base class accepts events and retains none."""

    #: The deletions that cover an event of this type.
    deletion_rules: tuple[DeletionRule, ...] = ()
    #: Whether its events are counted in `/v1/status` and routed by identity.
    is_deduplicated = False

    def __init__(self, event_type: str) -> None:
        self.event_type = event_type

    @cached_property
    def schema(self) -> pa.Schema:
        """The columns of a retained event."""
        return self.prepare_events(read_batch(EventDecoder(), self.event_type, []).events).schema

    def identify_events(self, batch: Batch, source: str) -> pa.Table:
        """Return `batch.events` with any columns that derive from their position in `source`."""
        return batch.events

    def prepare_events(self, events: pa.Table) -> pa.Table:
        """Return the columns to retain for decoded `events`, hash columns included."""
        return events

    def process_batch(self, context: ProcessorContext, state: PartitionState, batch: Batch) -> None:
        """Apply the valid events. May raise `DependencyUnavailableError` before any change."""
        self.count_outcome(state, "accepted", len(batch.events))

    def process_forwarded(
        self, context: ProcessorContext, state: PartitionState, events: pa.Table
    ) -> None:
        """Apply events from the repartition topic. Only a deduplicated type has any."""

    def enforce_retention(self, store: EventStore, retention: Retention) -> None:
        """Evict rows above the limits and merge small segments."""

    def count_outcome(self, state: PartitionState, outcome: str, count: int) -> None:
        metrics.EVENTS.labels(self.event_type, outcome).inc(count)

    def mark_deleted(self, deletions: Deletions, events: pa.Table) -> BoolArray:
        """Flag the prepared `events` that a deletion covers."""
        is_deleted = np.zeros(len(events), np.bool_)
        for rule in self.deletion_rules:
            if not deletions.is_empty(rule.deletion_set):
                is_deleted |= rule.mark_deleted(deletions, events)
        return is_deleted

    def remove_deleted(self, context: ProcessorContext, state: PartitionState) -> None:
        """Remove the retained rows that a deletion covers."""
        rows = context.store.remove_rows(
            state, lambda rows: self.mark_deleted(context.deletions, rows)
        )
        if rows is not None:
            self.record_deleted(context, state, rows)

    def record_deleted(
        self, context: ProcessorContext, state: PartitionState, rows: pa.Table
    ) -> None:
        """Account for `rows`, which a deletion has removed or kept from being retained."""
        context.request_purge()

    def drop_deleted(
        self, context: ProcessorContext, state: PartitionState, events: pa.Table
    ) -> pa.Table:
        """Return the prepared `events` that no deletion covers."""
        if (is_deleted := self.mark_deleted(context.deletions, events)).any():
            self.record_deleted(context, state, events.filter(is_deleted))
            return events.filter(~is_deleted)
        return events
