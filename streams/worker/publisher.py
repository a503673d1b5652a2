"""Publishes a worker's shard, and decides when it replaces the served one."""

import time
from collections.abc import Callable, Mapping, Sequence
from itertools import count

from streams import metrics
from streams.errors import DependencyUnavailableError
from streams.log import OffsetRange, Partition
from streams.state.counters import EventCounters
from streams.view import ShardNotFoundError, ViewFullError
from streams.view.manifest import (
    ShardManifest,
    select_active_shards,
    select_superseded_shards,
)
from streams.view.writer import ShardWriter
from streams.worker.context import WorkerContext
from streams.worker.derived import DerivedState

#: A superseded shard is kept this long, so that readers have switched before it is dropped.
GRACE_PERIOD_SECONDS = 1.5
#: A rebuilt model is served once it is idle or, under a continuous stream, after this long.
REBUILD_TIMEOUT_SECONDS = 120.0


class Publisher:
    """`template` has the generation's epoch and the partition sets; `version` is the last one."""

    def __init__(
        self,
        context: WorkerContext,
        template: ShardManifest,
        version: int,
        check_not_fenced: Callable[[], None],
    ) -> None:
        self._context, self._view, self._template = context, context.view, template
        self._check_not_fenced = check_not_fenced
        self.version = version
        self._shard_numbers = count()
        self._shard: ShardWriter | None = None
        self._must_erase = self._was_view_full = False
        self.has_changes = True
        self._started_at = time.monotonic()
        self._superseded_at: dict[str, float] = {}

    @property
    def up_to_date(self) -> bool:
        return bool(self._shard and self._shard.manifest.up_to_date and not self.has_changes)

    def mark_changed(self, must_erase: bool = False) -> None:
        """With `must_erase`, the next publication leaves no trace of the removed rows."""
        self.has_changes = True
        self._must_erase |= must_erase

    def start_new_shard(self) -> None:
        """Publish everything again, because the derived state was replaced."""
        self._shard, self._started_at, self.has_changes = None, time.monotonic(), True

    def publish_shard(
        self,
        state: DerivedState,
        manifests: Sequence[ShardManifest],
        ranges: Mapping[Partition, OffsetRange],
        is_caught_up: bool,
        has_pending_inputs: bool,
    ) -> None:
        """Write what has changed. After a failure, the next call starts a new shard."""
        try:
            if self._shard is None or not _is_intact(self._shard.manifest, manifests):
                self._check_not_fenced()
                self._drop_abandoned_shards(manifests)
                self._shard = self._create_shard(state)
            shard, is_idle = self._shard, not has_pending_inputs and state.is_idle
            manifest = shard.manifest
            if (
                self.has_changes
                or shard.is_new
                or manifest.up_to_date != is_idle
                or not manifest.ready
            ):
                self._check_not_fenced()
                with metrics.STAGES.labels("publish").time():
                    shard.begin_publication(self._must_erase)
                    for aggregate in state.aggregates:
                        aggregate.publish_changes(shard)
                    self._update_progress(shard, state, ranges)
                    shard.update_manifest(up_to_date=not has_pending_inputs and state.is_idle)
                    self._commit(shard, manifests, is_caught_up)
            self._drop_superseded_shards(manifests)
        except (DependencyUnavailableError, ShardNotFoundError) as error:
            self._shard, self._was_view_full = None, isinstance(error, ViewFullError)
            if isinstance(error, DependencyUnavailableError):
                raise

    def _create_shard(self, state: DerivedState) -> ShardWriter:
        generation = self._template.generation[0], next(self._shard_numbers)
        fields = {"generation": generation, "config_hash": state.topics.config.config_hash}
        manifest = self._template.model_copy(update=fields)
        return ShardWriter(self._view, manifest, state.topics.config, self._context.before_write)

    def _update_progress(
        self, shard: ShardWriter, state: DerivedState, ranges: Mapping[Partition, OffsetRange]
    ) -> None:
        broadcast, partitions = self._context.broadcast, state.store.partitions.values()
        positions = [item for each in partitions for item in each.progress.positions.items()]
        positions += [(str(key), position) for key, position in broadcast.positions.items()]
        # Several partitions may read one repartition partition; the lowest offset counts.
        lowest = dict(sorted(positions, key=lambda item: -item[1].offset))
        shard.update_manifest(
            topic_ids={name: position.topic_id for name, position in lowest.items()},
            offsets={name: position.offset for name, position in lowest.items()},
            end_offsets={str(key): (value.topic_id, value.end) for key, value in ranges.items()},
            counts=EventCounters.sum_counters(each.counters for each in partitions),
            retained_tips=state.topics.document_count,
            topic_names=[entry for entry in broadcast.topic_names.values() if entry.name],
        )

    def _commit(
        self, shard: ShardWriter, manifests: Sequence[ShardManifest], is_caught_up: bool
    ) -> None:
        manifest, now = shard.manifest, time.time()
        # The clock keeps versions increasing even if the worker and the view fail together.
        latest_version = max((other.version for other in manifests), default=0)
        self.version = max(self.version + 1, latest_version + 1, int(now * 1000))
        active_shards = select_active_shards(manifests)
        is_ready = manifest.ready or self._may_replace(manifest, active_shards, is_caught_up)
        shard.update_manifest(ready=is_ready, version=self.version, published_at=now)
        shard.commit()
        self.has_changes = self._must_erase = False
        metrics.PUBLISHED.set(now)

    def _may_replace(
        self, manifest: ShardManifest, active_shards: Sequence[ShardManifest], is_caught_up: bool
    ) -> bool:
        """Readers never go back to fewer events, nor from a fitted model to a partly fitted one."""
        if active_shards and active_shards[0].config_hash != manifest.config_hash:
            has_timed_out = time.monotonic() > self._started_at + REBUILD_TIMEOUT_SECONDS
            return (is_caught_up and manifest.up_to_date) or has_timed_out
        return is_caught_up or all(
            offset >= old.offsets.get(name, 0) or old.topic_ids[name] != manifest.topic_ids[name]
            for name, offset in manifest.offsets.items()
            for old in active_shards
        )

    def _drop_abandoned_shards(self, manifests: Sequence[ShardManifest]) -> None:
        """Drop this shard's unfinished predecessors; if the view is full, the served ones too."""
        for old in manifests:
            is_predecessor = old.generation[0] <= self._template.generation[0] and bool(
                old.partitions & self._template.partitions
            )
            if is_predecessor and (self._was_view_full or not old.ready):
                self._drop_shard(old.shard_name)

    def _drop_superseded_shards(self, manifests: Sequence[ShardManifest]) -> None:
        now, own_name = time.monotonic(), self._shard and self._shard.manifest.shard_name
        self._superseded_at = {
            old.shard_name: self._superseded_at.get(old.shard_name, now)
            for old in select_superseded_shards(manifests)
        }
        for name, superseded_at in self._superseded_at.items():
            if now > superseded_at + GRACE_PERIOD_SECONDS and name != own_name:
                self._drop_shard(name)

    def _drop_shard(self, name: str) -> None:
        self._view.drop_shard(name)
        self._view.erase_deleted_pages()


def _is_intact(own: ShardManifest, manifests: Sequence[ShardManifest]) -> bool:
    """False once the view has been flushed, or restored from an older snapshot."""
    return any(
        other.generation == own.generation and other.version == own.version for other in manifests
    )
