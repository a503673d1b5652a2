"""Memory, and the cost of a tip, a lookup, a publication and a checkpoint, as the data grows.

A fifth as many users as tips, and a twentieth as many venues, on real Kafka and Redis.
"""

import argparse
import time
from statistics import median

import httpx
import redis

from benchmarks.load import (
    MonitoredWorker,
    Servers,
    append_events,
    print_progress,
    read_counters,
    start_servers,
)
from benchmarks.report import print_report
from benchmarks.synthetic import Stream
from tests.support.stack import Process, Stack, wait_until

NEW_TIPS, ROUNDS = 1000, 3
LOOKUPS, LOOKUPS_PER_CALL = 20_000, 100
IDLE_SECONDS = 15


def measure_increment(stack: Stack, stream: Stream, worker: MonitoredWorker) -> dict[str, float]:
    """The median milliseconds in each stage, from a thousand new tips until all is saved."""
    rounds = []
    for _ in range(ROUNDS):
        before = worker.read_metric("tipcast_stage_seconds_sum")
        append_events(stack, stream, "tips", NEW_TIPS)
        stack.wait_until_settled(600)
        time.sleep(stack.settings.checkpoint_seconds + 1)
        after = worker.read_metric("tipcast_stage_seconds_sum")
        rounds.append({stage: after[stage] - before.get(stage, 0) for stage in after})
    stages = ("learn", "refine", "describe", "publish", "checkpoint")
    return {
        name: round(1000 * median(durations[name] for durations in rounds), 1) for name in stages
    }


def measure_lookup_microseconds(stack: Stack, stream: Stream) -> float:
    pairs = stream.generate_tips(LOOKUPS).select(["user", "venue"]).to_pylist()
    with httpx.Client(base_url=stack.url, trust_env=False) as client:
        start = time.perf_counter()
        for first in range(0, LOOKUPS, LOOKUPS_PER_CALL):
            batch = {"pairs": pairs[first : first + LOOKUPS_PER_CALL]}
            client.post("/v1/suggestions/topics", json=batch).raise_for_status()
    return round(1e6 * (time.perf_counter() - start) / LOOKUPS, 1)


def measure_idle_percent(*processes: Process) -> float:
    before = sum(process.get_cpu_seconds() for process in processes)
    time.sleep(IDLE_SECONDS)
    cpu_seconds = sum(process.get_cpu_seconds() for process in processes) - before
    return round(100 * cpu_seconds / IDLE_SECONDS, 2)


def measure_scale(servers: Servers, tips: int) -> dict[str, object]:
    stream, result = Stream(tips), {}
    view = redis.Redis.from_url(servers.redis)
    view.flushall()
    with servers.create_stack(str(tips)) as stack:
        append_events(stack, stream, "tips", tips)
        worker = MonitoredWorker(stack)
        wait_until(lambda: read_counters(stack).tips == tips, 3600)
        cleared_at = time.monotonic()
        result["microseconds_per_tip"] = round(1e6 * (cleared_at - worker.ready_at) / tips, 2)
        stack.wait_until_settled(3600)
        result["seconds_to_settle"] = round(time.monotonic() - cleared_at, 1)
        time.sleep(stack.settings.checkpoint_seconds + 1)
        result["milliseconds_for_1000_tips"] = measure_increment(stack, stream, worker)
        result["holds"] = worker.read_metric("tipcast_model_size")
        start = time.monotonic()
        service = stack.wait_until_serving("serve")
        result["seconds_to_serve_after_restart"] = round(time.monotonic() - start, 2)
        result["microseconds_per_lookup"] = measure_lookup_microseconds(stack, stream)
        result["idle_percent_of_a_core"] = measure_idle_percent(worker.process, service)
        result["worker_peak_mib"] = round(worker.process.get_peak_memory())
        result["service_peak_mib"] = round(service.get_peak_memory())
        result["redis_mib"] = view.info("memory")["used_memory"] >> 20
        worker.process.stop()
        start = time.monotonic()
        result["seconds_to_learn_after_restart"] = round(MonitoredWorker(stack).ready_at - start, 2)
    print_progress(f"{tips:,} tips: {result}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tips", type=int, nargs="+", default=[1_000_000, 10_000_000])
    options = parser.parse_args()
    with start_servers() as servers:
        print_report({}, **{str(tips): measure_scale(servers, tips) for tips in options.tips})


if __name__ == "__main__":
    main()
