"""The checkpoints of all the partitions that a worker owns, under one epoch."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sampler.model import Assignments
from streams.checkpoints.manifest import ModelMetadata
from streams.checkpoints.storage import CheckpointStorage
from streams.checkpoints.store import CheckpointStore, generate_epoch, read_legacy_hashes
from streams.log import OffsetRange, Partition
from streams.pipeline.legacy import LegacyIndex
from streams.state.model_config import ModelConfig
from streams.state.segment import Segment
from streams.state.topics import DOCUMENT_TYPES, TopicState

#: A checkpoint rewrites the assignments of this many documents for each second of resampling.
REWRITTEN_DOCUMENTS_PER_SECOND = 500_000
MIN_REWRITTEN_DOCUMENTS = 100_000


class CheckpointManager:
    """Acquires `partitions` and loads their checkpoints. `ranges` covers the whole log."""

    def __init__(
        self,
        url: str,
        partitions: Sequence[Partition],
        ranges: Mapping[Partition, OffsetRange],
        before_write: Callable[[str], None],
    ) -> None:
        root = CheckpointStorage(url)
        self.epoch = generate_epoch(root, partitions)
        self._stores = {
            key: CheckpointStore(root, key, self.epoch, before_write) for key in partitions
        }
        for store in self._stores.values():
            store.acquire_epoch()
        self.partitions = {key: store.load(ranges[key]) for key, store in self._stores.items()}
        self._loaded_models = {
            key: store.manifest.model for key, store in self._stores.items() if store.manifest
        }
        self.legacy_index = LegacyIndex(
            read_legacy_hashes(root, key) for key in ranges if key.event_type in DOCUMENT_TYPES
        )
        #: Seconds of resampling: in total, at the last checkpoint, and when each segment was saved.
        self._resampled_seconds = self._saved_seconds = 0.0
        self._segment_seconds: dict[Segment, float] = {}
        self._saved_config = self.get_model_config()

    @property
    def offsets(self) -> dict[Partition, int]:
        return {key: store.offset for key, store in self._stores.items()}

    @property
    def fallback_offsets(self) -> dict[Partition, int]:
        return {key: store.fallback_offset for key, store in self._stores.items()}

    @property
    def unsaved_event_count(self) -> int:
        offsets = self.offsets.items()
        return sum(max(0, self.partitions[key].offset - offset) for key, offset in offsets)

    @property
    def is_outdated(self) -> bool:
        return self._resampled_seconds > self._saved_seconds or any(
            store.is_outdated(self.partitions[key]) for key, store in self._stores.items()
        )

    def was_loaded(self, partition: Partition) -> bool:
        return partition in self._loaded_models

    def get_model_config(self) -> ModelConfig | None:
        """Return the latest config among the loaded checkpoints."""
        configs = (model.config for model in self._loaded_models.values())
        return max(configs, key=lambda config: config.revision, default=None)

    def get_model_state(self, config: ModelConfig) -> dict[str, Any] | None:
        models = (model for model in self._loaded_models.values() if model.config == config)
        latest = max(models, key=lambda model: model.saved_at, default=None)
        return latest.state if latest else None

    def get_model_version(self) -> int:
        return max((model.model_version for model in self._loaded_models.values()), default=0)

    def read_assignments(
        self, partition: Partition, segment: Segment, config: ModelConfig
    ) -> Assignments | None:
        """Return a loaded segment's assignments if they were sampled under `config`."""
        is_compatible = self._loaded_models[partition].config == config
        return self._stores[partition].read_assignments(segment) if is_compatible else None

    def check_not_fenced(self) -> None:
        """One partition suffices, because every rebalance reassigns all of them."""
        next(iter(self._stores.values())).check_not_fenced()

    def record_resampling(self, seconds: float) -> None:
        self._resampled_seconds += seconds

    def expire_assignments(self, max_document_count: float | None = None) -> None:
        """Mark the stalest assignments for rewriting, in proportion to the resampling time.

        Any earlier sample is a valid state of the chain, so a checkpoint need not write them all.
        """
        budget = max_document_count or MIN_REWRITTEN_DOCUMENTS + REWRITTEN_DOCUMENTS_PER_SECOND * (
            self._resampled_seconds - self._saved_seconds
        )
        self._segment_seconds = {
            segment: self._segment_seconds.get(segment, 0.0)
            for state in self.partitions.values()
            for segment in state.segments
        }
        for segment, seconds in sorted(self._segment_seconds.items(), key=lambda item: item[1]):
            if budget > 0 and seconds < self._resampled_seconds and len(segment.documents):
                budget -= len(segment.documents)
                segment.mark_changed("assignments")
                self._segment_seconds[segment] = self._resampled_seconds
        self._saved_seconds = self._resampled_seconds

    def save(
        self,
        topics: TopicState,
        model_version: int,
        record_heartbeat: Callable[[], None],
        force: bool,
    ) -> None:
        """Checkpoint the partitions that have changed, or all of them with `force`."""
        self.expire_assignments()
        model = ModelMetadata(
            config=topics.config,
            state=topics.model.export_state(),
            model_version=model_version,
            saved_at=time.time(),
        )
        for key, store in self._stores.items():
            state = self.partitions[key]
            if force or topics.config != self._saved_config or store.is_outdated(state):
                store.save(state, model, topics.model.get_assignments)
                record_heartbeat()
        self._saved_config = topics.config
