"""A shard's manifest, and the selection of shards that together form one model."""

from collections.abc import Iterable, Mapping, Sequence

from pydantic import BaseModel, ConfigDict

from sampler.summaries.names import AnchoredName
from streams.state.counters import EventCounters


class ShardManifest(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    #: The owner's epoch, then the shard's number within it. A higher generation is newer.
    generation: tuple[int, int]
    #: Shards can be merged only if they have the same model config.
    config_hash: str
    partitions: frozenset[str]
    #: The partitions of the whole consumer group.
    all_partitions: frozenset[str]
    #: Whether it may replace the shards that are being served.
    ready: bool = False
    up_to_date: bool = False
    version: int = 0
    published_at: float = 0.0
    #: The next offset and the topic id of each partition that the worker reads.
    offsets: dict[str, int] = {}
    topic_ids: dict[str, str] = {}
    #: The (topic id, end offset) that the worker last polled, which includes its own writes.
    end_offsets: dict[str, tuple[str, int]] = {}
    counts: EventCounters = EventCounters()
    retained_tips: int = 0
    annotation_lag: int = 0
    #: Each changelog's half-open range of delta numbers. A new start replaces the earlier deltas.
    changelogs: dict[str, tuple[int, int]] = {}
    parameters: bytes = b""
    statistics_version: int = 0
    topic_names: list[AnchoredName] = []

    @property
    def shard_name(self) -> str:
        return "shard-{}-{}".format(*self.generation)


def parse_manifests(stored: Mapping[str, bytes]) -> list[ShardManifest]:
    """Return the manifests newest first."""
    manifests = map(ShardManifest.model_validate_json, stored.values())
    return sorted(manifests, key=lambda manifest: manifest.generation, reverse=True)


def select_active_shards(manifests: Sequence[ShardManifest]) -> list[ShardManifest]:
    """Return the newest ready shards that hold every partition exactly once, the leader's first.

    During a rebalance or a rebuild, the old shards are served until all the new ones are ready.
    """
    ready = [manifest for manifest in manifests if manifest.ready]
    for newest in ready:
        compatible = [other for other in ready if other.config_hash == newest.config_hash]
        others = _find_exact_cover(newest.all_partitions - newest.partitions, compatible)
        if others is not None:
            return _sort_leader_first([newest, *others])
    return []


def select_peer_shards(
    own: ShardManifest, manifests: Iterable[ShardManifest]
) -> list[ShardManifest]:
    """Return the newest shards, ready or not, that have `own`'s config and other partitions."""
    covered, peers = set(own.partitions), []
    for manifest in manifests:
        is_compatible = manifest.parameters and manifest.config_hash == own.config_hash
        if is_compatible and covered.isdisjoint(manifest.partitions):
            covered |= manifest.partitions
            peers.append(manifest)
    return _sort_leader_first(peers)


def select_superseded_shards(manifests: Sequence[ShardManifest]) -> list[ShardManifest]:
    """Return the shards that will never be served again."""
    active = select_active_shards(manifests)
    return [
        old
        for old in manifests
        if active
        and all(
            new.generation > old.generation for new in active if new.partitions & old.partitions
        )
    ]


def _sort_leader_first(manifests: list[ShardManifest]) -> list[ShardManifest]:
    return sorted(manifests, key=lambda manifest: "tips-0" not in manifest.partitions)


def _find_exact_cover(
    partitions: frozenset[str], manifests: Sequence[ShardManifest]
) -> list[ShardManifest] | None:
    if not partitions:
        return []
    first = min(partitions)
    for manifest in manifests:
        if first in manifest.partitions and manifest.partitions <= partitions:
            others = _find_exact_cover(partitions - manifest.partitions, manifests)
            if others is not None:
                return [manifest, *others]
    return None
