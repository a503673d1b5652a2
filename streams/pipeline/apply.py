"""Applies a batch of records to a partition's state."""

import logging
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

from streams import metrics
from streams.log import Headers, Record
from streams.pipeline.batch import Batch, read_batch
from streams.pipeline.erasure import mark_deleted_dead_letters
from streams.pipeline.processors import PROCESSORS
from streams.pipeline.processors.base import ProcessorContext
from streams.pipeline.repartition import read_forwarded_events
from streams.state.partition import PartitionState

logger = logging.getLogger(__name__)


class _DeadLetter(NamedTuple):
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


def apply_records(
    context: ProcessorContext, state: PartitionState, records: Sequence[Record]
) -> None:
    """Apply records of the partition itself.

    `DependencyUnavailableError` is raised before anything has changed. After any other error the
    state may be partly updated, and must not be saved.
    """
    processor = PROCESSORS[state.partition.event_type]
    with metrics.STAGES.labels("decode").time():
        batch = read_batch(context.decoder, processor.event_type, records)
    processor.process_batch(context, state, batch)
    context.outbox.put("deletions", (message for _, message in batch.decoded.deletions))
    if tombstone_count := len(records) - len(batch.records):
        metrics.EVENTS.labels(processor.event_type, "tombstone").inc(tombstone_count)
    if batch.decoded.rejects:
        processor.count_outcome(state, "rejected", len(batch.decoded.rejects))
        _write_dead_letters(context, state, batch)


def apply_forwarded_records(
    context: ProcessorContext, state: PartitionState, records: Sequence[Record]
) -> None:
    """Apply records of the repartition topic."""
    if (events := read_forwarded_events(state.partition, records)) is not None:
        PROCESSORS[state.partition.event_type].process_forwarded(context, state, events)


def _write_dead_letters(context: ProcessorContext, state: PartitionState, batch: Batch) -> None:
    rejects, letters = batch.decoded.rejects, []
    # A record with several invalid events is one dead letter.
    for position, reason in dict(rejects).items():
        record = batch.records[position]
        message = context.outbox.build_dead_letter(state.partition, record, reason)
        letters.append(_DeadLetter(record.offset, record.timestamp, *message))
    if (is_deleted := mark_deleted_dead_letters(context.deletions, letters, context.decoder)).any():
        context.request_purge()
    messages = ((letter.key, letter.value, letter.headers) for letter in letters)
    context.outbox.put("dead-letters", compress(messages, ~is_deleted))
    event_type, number = state.partition
    location = {"topic": event_type, "partition": number, "offset": letters[0].offset}
    logger.warning(
        "Rejected %d events to the dead letters; the first: %s",
        len(rejects),
        rejects[0][1],
        extra=location,
    )
