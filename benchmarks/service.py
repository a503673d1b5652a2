"""Lookups a second from one process: tipcast against a plain FastAPI handler.

Both run on uvicorn with uvloop and httptools, read the same Redis, and alternate under the same
load. Meanwhile a worker at normal priority learns synthetic tips and publishes. The peer only ranks
topics, whereas tipcast computes its whole response. Latency is measured at fixed request rates.
"""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from benchmarks import service_peer
from benchmarks.report import print_report
from benchmarks.service_load import CONNECTION_COUNT, LookupLoad, Throughput
from benchmarks.synthetic import Stream, encode_events
from deploy.local import Redis
from deploy.local.server import HOST, Server
from tests.support.stack import Stack, wait_until

TIPS_PER_SECOND = 1_000
BATCH_SIZE = 50_000


class PeerServer(Server):
    def build_command(self) -> list[str]:
        return [
            *(sys.executable, "-m", "uvicorn", "benchmarks.service_peer:app"),
            *("--app-dir", str(Path(__file__).resolve().parents[1])),
            *("--host", HOST, "--port", str(self.port), "--loop", "uvloop", "--http", "httptools"),
            *("--no-access-log", "--no-proxy-headers", "--no-server-header"),
        ]


def produce_tips(stack: Stack, stream: Stream, count: int) -> None:
    stack.log.append(
        "tips", [(None, event) for event in encode_events(stream.generate_tips(count))]
    )


@contextmanager
def stream_tips(stack: Stack, stream: Stream) -> Iterator[None]:
    """Produce `TIPS_PER_SECOND` tips a second for the duration of the block."""
    done = threading.Event()

    def run_producer() -> None:
        while not done.wait(0.25):
            produce_tips(stack, stream, TIPS_PER_SECOND // 4)

    producer = threading.Thread(target=run_producer)
    producer.start()
    try:
        yield
    finally:
        done.set()
        producer.join()


def compute_rate(results: list[Throughput]) -> float:
    return sum(run.request_count for run in results) / sum(run.seconds for run in results)


def compare_servers(
    stack: Stack, peer: PeerServer, load: LookupLoad, round_count: int, seconds: int
) -> None:
    ports = {"tipcast": stack.port, "fastapi": peer.port}
    for port in ports.values():
        load.measure_throughput(port, 1)
    first_version = stack.get_status().model_version
    results: dict[str, list[Throughput]] = {name: [] for name in ports}
    for _ in range(round_count):
        for name, port in ports.items():
            results[name].append(load.measure_throughput(port, seconds))
            print(f"{name} {compute_rate(results[name][-1:]):,.0f}/s", flush=True)
    rates = {name: compute_rate(runs) for name, runs in results.items()}
    common_rate = min(rates.values()) / 2
    print_report(
        {"lookup": rates["tipcast"] / rates["fastapi"]},
        lookups_per_second={name: round(rate) for name, rate in rates.items()},
        latency_at_equal_rate={
            name: load.measure_latency(port, seconds, common_rate) for name, port in ports.items()
        },
        latency_at_half_the_maximum=load.measure_latency(stack.port, seconds, rates["tipcast"] / 2),
        model_version_changed=stack.get_status().model_version != first_version,
        retained_tips=stack.get_status().retained_tips,
        tips_per_second=TIPS_PER_SECOND,
        connections=CONNECTION_COUNT,
    )


def main(
    tip_count: Annotated[int, typer.Option("--tips", min=10_000, help="Tips to load.")] = 500_000,
    round_count: Annotated[int, typer.Option("--rounds", min=1, help="Runs of each server.")] = 4,
    seconds: Annotated[int, typer.Option(min=1, help="The duration of each run.")] = 6,
) -> None:
    stream = Stream(tip_count)
    load = LookupLoad(stream.users, stream.venues)
    with (
        tempfile.TemporaryDirectory() as directory,
        Redis(Path(directory, "redis")) as redis,
        Stack(Path(directory, "tipcast")) as stack,
    ):
        stack.options["redis"] = os.environ[service_peer.REDIS_VARIABLE] = redis.url
        service_peer.store_mixtures(redis.url, stream.users, stream.venues)
        for start in range(0, tip_count, BATCH_SIZE):
            produce_tips(stack, stream, min(BATCH_SIZE, tip_count - start))
        stack.start("worker")
        wait_until(lambda: stack.get_status().tips == tip_count, 240)
        stack.wait_until_serving("serve")
        with PeerServer(Path(directory, "peer")) as peer, stream_tips(stack, stream):
            compare_servers(stack, peer, load, round_count, seconds)


if __name__ == "__main__":
    typer.run(main)
