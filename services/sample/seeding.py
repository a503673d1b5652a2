"""Puts the sample into a store, but never into one that holds other data."""

import time
from contextlib import closing, suppress

from services.sample import generate_sample_events
from services.settings import Settings
from services.stores import open_view
from streams.errors import DependencyUnavailableError, FatalStateError
from streams.events.ingestion import serialize_events
from streams.log import Log
from streams.view.manifest import parse_manifests, select_active_shards

SAMPLE_READY_TIMEOUT_SECONDS = 20.0


def seed_sample(settings: Settings, log: Log) -> None:
    """The sample's ids are fixed, so a run that was interrupted is simply done again."""
    offset_ranges = log.list_offsets()
    store = min(offset_range.topic_id for offset_range in offset_ranges.values())
    marker = settings.data_dir / f"sample-{store}"
    if not marker.exists():
        if any(offset_range.end for offset_range in offset_ranges.values()):
            location = "the Kafka topics hold" if settings.kafka else f"{settings.data_dir} holds"
            raise FatalStateError(
                f"--sample would mix synthetic events into the data that {location}."
            )
        marker.touch()
    if not marker.read_text():
        for event_type, events in generate_sample_events().items():
            log.append(event_type, serialize_events(event_type, events).records)
        marker.write_text("This store began with the synthetic sample.\n")


def wait_until_settled(settings: Settings) -> None:
    """A first look should show fitted topics, which come a few seconds after the first answer."""
    deadline = time.monotonic() + SAMPLE_READY_TIMEOUT_SECONDS
    with closing(open_view(settings)) as view, suppress(DependencyUnavailableError):
        while time.monotonic() < deadline:
            manifests = select_active_shards(parse_manifests(view.read_manifests()))
            if manifests and all(
                manifest.up_to_date and manifest.counts.tips for manifest in manifests
            ):
                return
            time.sleep(0.1)
