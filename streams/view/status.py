"""How far the published model is behind the log."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from streams.log import OffsetRange, Partition
from streams.state.counters import EventCounters
from streams.view.manifest import ShardManifest


class Status(EventCounters):
    retained_tips: int
    #: Queued events that the model does not reflect yet; null while the log is unavailable.
    lag: int | None
    #: Retained texts that wait for stage 2. Stage 1's annotations are served meanwhile.
    annotation_lag: int
    settled: bool
    workers: int
    #: The hash of the model config. It changes when a rebuilt model is served.
    recipe: str | None
    model_version: int
    published_at: datetime | None


def compute_lag(manifests: Sequence[ShardManifest], name: str, offsets: OffsetRange) -> int:
    """Return the number of records in the partition `name` that some reader has not published."""
    positions = [
        manifest.offsets[name] if manifest.topic_ids.get(name) == offsets.topic_id else 0
        for manifest in manifests
        if name in manifest.offsets
    ]
    # A worker may have forwarded events or written tombstones since `offsets` was listed.
    polled = (manifest.end_offsets.get(name, ("", 0)) for manifest in manifests)
    ends = [end for topic_id, end in polled if topic_id == offsets.topic_id]
    return max(0, max([offsets.end, *ends]) - min(positions, default=offsets.start))


def compute_status(
    manifests: Sequence[ShardManifest], ranges: Mapping[Partition, OffsetRange] | None
) -> Status:
    lag = None
    if ranges is not None:
        lag = sum(compute_lag(manifests, str(key), offsets) for key, offsets in ranges.items())
    published_at = max((manifest.published_at for manifest in manifests), default=None)
    return Status(
        **vars(EventCounters.sum_counters(manifest.counts for manifest in manifests)),
        retained_tips=sum(manifest.retained_tips for manifest in manifests),
        lag=lag,
        annotation_lag=sum(manifest.annotation_lag for manifest in manifests),
        settled=bool(manifests) and lag == 0 and all(each.up_to_date for each in manifests),
        workers=len(manifests),
        recipe=manifests[0].config_hash if manifests else None,
        model_version=max((manifest.version for manifest in manifests), default=0),
        published_at=datetime.fromtimestamp(published_at, UTC) if published_at else None,
    )
