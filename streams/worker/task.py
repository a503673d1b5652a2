"""One partition assignment, from restoring its checkpoints to the last commit."""

import gc
import logging
import time
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from operator import attrgetter
from typing import Any

from sampler.model import Assignments
from streams import metrics
from streams.checkpoints.manager import CheckpointManager
from streams.log import PARTITIONED_TYPES, FetchResult, OffsetRange, Partition, Record
from streams.pipeline.apply import apply_forwarded_records, apply_records
from streams.pipeline.erasure import mark_deleted_records, remove_deleted_outputs
from streams.pipeline.outbox import Outbox
from streams.pipeline.processors import PROCESSORS
from streams.pipeline.processors.base import ProcessorContext
from streams.pipeline.repartition import Router
from streams.state.model_config import ModelConfig
from streams.state.partition import PartitionState, get_source_name
from streams.state.segment import Segment
from streams.state.tables import MAX_SEGMENT_ROWS
from streams.state.topics import DOCUMENT_TYPES
from streams.view.manifest import ShardManifest, select_peer_shards
from streams.worker.context import WorkerContext
from streams.worker.derived import DerivedState
from streams.worker.offsets import OffsetTracker
from streams.worker.publisher import Publisher
from streams.worker.purge import Purge

logger = logging.getLogger(__name__)

RESAMPLING_STEP_SECONDS = 0.03


class StreamTask:
    """With `check_config`, checkpoints that contradict the worker's settings are rejected."""

    def __init__(
        self,
        context: WorkerContext,
        partitions: Sequence[Partition],
        ranges: Mapping[Partition, OffsetRange],
        check_config: bool,
    ) -> None:
        self._context = context
        self.checkpoints = checkpoints = CheckpointManager(
            context.config.checkpoints, partitions, ranges, context.before_write
        )
        self.partitions = checkpoints.partitions
        self.outbox = Outbox(context.log, context.get_topic_name)
        self._router = Router(context.broadcast, ranges, self.outbox)
        self.offsets = OffsetTracker(context, checkpoints, self._router, ranges)
        self.purge = Purge()
        self._deletions_version = 0
        self._template = ShardManifest(
            generation=(checkpoints.epoch, 0),
            config_hash="",
            partitions=frozenset(map(str, partitions)),
            all_partitions=frozenset(
                str(key) for key in ranges if key.event_type in PARTITIONED_TYPES
            ),
        )
        self.publisher = Publisher(
            context, self._template, checkpoints.get_model_version(), checkpoints.check_not_fenced
        )
        config = self._select_model_config(check_config)
        self._derive_state(
            config,
            checkpoints.get_model_state(config),
            lambda partition, segment: checkpoints.read_assignments(partition, segment, config),
        )

    @property
    def needs_checkpoint(self) -> bool:
        return self.purge.needs_checkpoint or self.checkpoints.is_outdated

    def process_records(
        self, state: PartitionState, source: Partition, fetched: FetchResult
    ) -> None:
        """Apply the unread records of `source`. The caller guarantees that none is missing."""
        apply = apply_records if source == state.partition else apply_forwarded_records
        records, offset = fetched.records, state.get_position(source).offset
        first_unread = bisect_left(records, offset, key=attrgetter("offset"))
        for start in range(first_unread, len(records), MAX_SEGMENT_ROWS):
            batch = records[start : start + MAX_SEGMENT_ROWS]
            apply(self._processor_context, state, batch)
            state.advance_offset(source, batch[-1].offset + 1)
        state.advance_offset(source, fetched.next_offset)
        self.publisher.mark_changed()

    def apply_broadcast_state(self) -> None:
        """Apply the deletions, controls and rebuilds that have been read."""
        broadcast = self._context.broadcast
        # A deleted row adds tombstones, which may cover retweets and corrections of it.
        while self._deletions_version < broadcast.deletions.version:
            self._deletions_version = broadcast.deletions.version
            for partition, state in self.partitions.items():
                PROCESSORS[partition.event_type].remove_deleted(self._processor_context, state)
                self._context.record_heartbeat()
            remove_deleted_outputs(broadcast.deletions, self.outbox)
            self.purge.request_purge()
            self.publisher.mark_changed(must_erase=True)
        config = broadcast.get_model_config(self.state.topics.config)
        if config != self.state.topics.config:
            logger.info("Rebuilding as %s with %d topics", config.model, config.topics)
            self.state.close()
            self._derive_state(config, None, lambda *_: None)
        self.state.apply_controls()

    def run_background_step(self) -> bool:
        """Do one bounded step of each kind of background work; return whether there was any."""
        has_worked = self.state.run_aggregate_steps()
        if not self.state.topics.model.is_idle:
            start = time.monotonic()
            with metrics.STAGES.labels("refine").time():
                if self.state.topics.run_background_step(RESAMPLING_STEP_SECONDS):
                    self.checkpoints.record_resampling(time.monotonic() - start)
                    has_worked = True
        if has_worked:
            self.publisher.mark_changed()
        return has_worked

    def sync_peers(self, manifests: Sequence[ShardManifest]) -> None:
        config_hash = self.state.topics.config.config_hash
        own = self._template.model_copy(update={"config_hash": config_hash})
        self.state.peers.sync_shards(select_peer_shards(own, manifests))

    def publish_shard(self, manifests: Sequence[ShardManifest]) -> None:
        offsets = self.offsets
        has_pending_inputs = self.outbox.has_inputs or offsets.are_ranges_stale
        self.publisher.publish_shard(
            self.state, manifests, offsets.ranges, not offsets.total_lag, has_pending_inputs
        )

    def flush_outputs(self) -> None:
        if len(self.outbox):
            self.checkpoints.check_not_fenced()
            if self.outbox.has_inputs:
                self.offsets.mark_ranges_stale()
            self._context.before_write("log")
            with metrics.STAGES.labels("output").time():
                self.outbox.flush()

    def commit(self) -> None:
        """Write a checkpoint. A crash after any step loses nothing and counts nothing twice."""
        context = self._context
        self._enforce_retention()
        with metrics.STAGES.labels("checkpoint").time():
            # 1. The outputs, forwarded events and tombstones are durable before their causes are.
            self.flush_outputs()
            # 2. For each partition: new files, then the manifest, then pruning of the third last.
            self.checkpoints.save(
                self.state.topics,
                self.publisher.version,
                context.record_heartbeat,
                force=self.purge.needs_checkpoint,
            )
            # 3. The log may expire what the older kept checkpoint holds.
            context.before_write("log")
            context.log.release_records(self.checkpoints.fallback_offsets)
        self.purge.record_checkpoint(is_caught_up=not self.offsets.total_lag)
        metrics.CHECKPOINTED.set_to_current_time()

    def advance_purge(self) -> None:
        """Update the purge's phase, and erase one batch of the embedded log if that is due."""
        self.purge.record_offsets(
            {key: state.offset for key, state in self.partitions.items()},
            {
                key: value.end
                for key, value in self.offsets.ranges.items()
                if key in self.partitions
            },
        )
        if self.purge.is_erasing:
            topic, offset = self.purge.get_erasure_position()
            self.flush_outputs()
            self._context.before_write("log")
            predicate = self._create_erasure_predicate(topic)
            next_offset = self._context.log.delete_records(topic, predicate, offset)
            if next_offset is None:
                self._context.view.erase_deleted_pages()
            self.purge.record_erasure(next_offset)

    def _create_erasure_predicate(self, topic: str) -> Callable[[Sequence[Record]], list[bool]]:
        """An input record is erased only once both kept checkpoints have counted it."""
        context, partition = self._context, Partition(topic, 0)
        end = self.checkpoints.fallback_offsets.get(partition, float("inf"))
        offsets = self.offsets.ranges.get(partition)
        source = get_source_name(partition, offsets.topic_id if offsets else "")

        def mark_erased(records: Sequence[Record]) -> list[bool]:
            is_deleted = mark_deleted_records(
                context.broadcast.deletions, context.config.decoder, topic, source, records
            ).tolist()
            pairs = zip(is_deleted, records, strict=True)
            return [flag and record.offset < end for flag, record in pairs]

        return mark_erased

    def _enforce_retention(self) -> None:
        store, topics = self.state.store, self.state.topics
        row_count = sum(state.row_count for state in self.partitions.values())
        for processor in PROCESSORS.values():
            processor.enforce_retention(store, self._context.config.retention)
        if row_count != sum(state.row_count for state in self.partitions.values()):
            self.publisher.mark_changed()
        if topics.needs_compaction:
            assignments = {
                segment: self.state.topics.model.get_assignments(segment.documents)
                for segment in store.iter_segments(*DOCUMENT_TYPES)
            }
            config, model_state = topics.config, topics.model.export_state()
            del store, topics
            self.state.close()
            self._derive_state(
                config, model_state, lambda _, segment: assignments.pop(segment, None)
            )

    def _select_model_config(self, check_config: bool) -> ModelConfig:
        requested, broadcast = self._context.config.config_update, self._context.broadcast
        if (stored := self.checkpoints.get_model_config()) is None:
            config = broadcast.get_model_config(ModelConfig())
            if config.apply_update(requested, config.revision) == config:
                return config
            return config.apply_update(requested, config.revision + bool(config.revision))
        config = broadcast.get_model_config(stored)
        if check_config:
            config.check_compatible(requested)
        return config

    def _derive_state(
        self,
        config: ModelConfig,
        model_state: dict[str, Any] | None,
        get_assignments: Callable[[Partition, Segment], Assignments | None],
    ) -> None:
        context = self._context
        self.state = DerivedState(context, self.partitions, self.outbox, config, model_state)
        self._processor_context = ProcessorContext(
            self.state.store,
            self.state.annotator,
            context.config.decoder,
            context.broadcast.deletions,
            self.checkpoints.legacy_index,
            self._router,
            self.outbox,
            context.get_served_model,
            self.purge.request_purge,
        )
        # The old model is in reference cycles; free it before the new one grows.
        gc.collect()
        self.state.restore_rows(get_assignments)
        self.publisher.start_new_shard()
