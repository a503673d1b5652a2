"""Shared by the benchmarks of a running stack: servers, synthetic load and worker metrics."""

import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.synthetic import Stream, encode_events
from deploy.local import Kafka, Redis, find_free_port
from streams.state.counters import EventCounters
from streams.view.manifest import parse_manifests, select_active_shards
from tests.support.stack import Process, Stack, wait_until

BATCH_SIZE = 50_000


class Servers(NamedTuple):
    directory: Path
    kafka: str
    redis: str

    def create_stack(self, name: str, embedded: bool = False, **settings: Any) -> Stack:
        servers = () if embedded else (self.kafka, self.redis)
        return Stack(self.directory / name, *servers, **{"encoder": ""} | settings)


@contextmanager
def start_servers() -> Iterator[Servers]:
    """Kafka and Redis of the benchmark's own, with tipcast's kernels compiled."""
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        with Stack(directory / "compile") as stack:
            stack.start("compile").wait()
        with Kafka(directory / "kafka") as kafka, Redis(directory / "redis") as redis:
            yield Servers(directory, kafka.address, redis.url)


def print_progress(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def generate_messages(stream: Stream, event_type: str, count: int) -> list[tuple[bytes, bytes]]:
    """The next events, under the keys that tipcast's own producers would give them."""
    table = stream.generate_tips(count) if event_type == "tips" else stream.generate_tweets(count)
    keys = table["venue" if event_type == "tips" else "id"].cast("binary").to_pylist()
    return list(zip(keys, encode_events(table), strict=True))


def append_events(stack: Stack, stream: Stream, event_type: str, count: int) -> None:
    for first in range(0, count, BATCH_SIZE):
        stack.log.append(
            event_type, generate_messages(stream, event_type, min(BATCH_SIZE, count - first))
        )


def read_counters(stack: Stack) -> EventCounters:
    return EventCounters.sum_counters(
        manifest.counts
        for manifest in select_active_shards(parse_manifests(stack.view.read_manifests()))
    )


class MonitoredWorker:
    """A worker process that has joined its group and loaded its checkpoints."""

    def __init__(self, stack: Stack, **settings: Any) -> None:
        port = find_free_port()
        self._client = httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False)
        self.process: Process = stack.start("worker", metrics_port=port, **settings)
        wait_until(self._is_ready, 600, every=0.02)
        self.ready_at = time.monotonic()

    def read_metric(self, name: str) -> dict[str, float]:
        """Each series of a metric, by the values of its labels."""
        families = text_string_to_metric_families(self._client.get("/metrics").text)
        samples = (sample for family in families for sample in family.samples)
        return {" ".join(s.labels.values()): s.value for s in samples if s.name == name}

    def _is_ready(self) -> bool:
        if self.process.poll() is not None:
            raise RuntimeError(self.process.output)
        with suppress(httpx.TransportError):
            return self._client.get("/readyz").is_success
        return False
