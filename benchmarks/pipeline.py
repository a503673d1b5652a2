"""One worker with default settings on a Kafka backlog, beside two consumers that do nothing.

The clock starts when the worker has joined its group. `rate` stops it when the last event is
published, and `seconds_until_settled` when the resampling has finished too. The stock Faust agent
takes one message at a time; bare aiokafka takes batches, and is the upper bound for any consumer.
"""

import argparse
import math
import subprocess
import sys
import time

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
from tests.support.stack import Stack, wait_until

#: The stock agent's rate is steady, and a million events would take it a minute.
STOCK_EVENTS = 200_000


def measure_idle_consumer(stack: Stack, consumer: str, event_type: str, count: int) -> float:
    settings = stack.settings
    arguments = [consumer, str(settings.kafka), settings.topic_prefix + event_type, str(count)]
    command = [sys.executable, "-m", "benchmarks.idle_consumers", *arguments]
    return float(subprocess.run(command, check=True, capture_output=True, timeout=600).stdout)


def clear_backlog(stack: Stack, event_type: str, count: int) -> dict[str, object]:
    worker = MonitoredWorker(stack)
    wait_until(lambda: getattr(read_counters(stack), event_type) == count, 1800, every=0.02)
    result: dict[str, object] = {"rate": round(count / (time.monotonic() - worker.ready_at))}
    stages = worker.read_metric("tipcast_stage_seconds_sum")
    result["stage_seconds"] = {stage: round(seconds, 2) for stage, seconds in stages.items()}
    if words := worker.read_metric("tipcast_scored_words_total")[""]:
        log_losses = worker.read_metric("tipcast_surprisal_total")
        result["perplexity_before_learning"] = {
            predictor: round(math.exp(total / words)) for predictor, total in log_losses.items()
        }
    wait_until(lambda: stack.get_status().settled, 1800)
    result["seconds_until_settled"] = round(time.monotonic() - worker.ready_at, 1)
    result["peak_mib"] = round(worker.process.get_peak_memory())
    worker.process.stop()
    return result


def measure_pipeline(servers: Servers, event_type: str, count: int, seed: int) -> dict[str, object]:
    with servers.create_stack(event_type) as stack:
        append_events(stack, Stream(count, seed), event_type, count)
        result: dict[str, object] = {
            "bare_aiokafka_rate": round(
                measure_idle_consumer(stack, "aiokafka", event_type, count)
            ),
            "stock_faust_rate": round(
                measure_idle_consumer(stack, "faust", event_type, min(count, STOCK_EVENTS))
            ),
        }
        result |= clear_backlog(stack, event_type, count)
    with servers.create_stack(f"embedded-{event_type}", embedded=True) as stack:
        append_events(stack, Stream(count, seed), event_type, count)
        result["embedded"] = clear_backlog(stack, event_type, count)
    print_progress(f"{event_type}: {result}")
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", nargs="+", default=["tips", "tweets"])
    options = parser.parse_args()
    with start_servers() as servers:
        results = {
            event_type: measure_pipeline(servers, event_type, options.events, options.seed)
            for event_type in options.kinds
        }
    ratios = {
        event_type: result["rate"] / result["stock_faust_rate"]
        for event_type, result in results.items()
    }
    print_report(ratios, events=options.events, **results)


if __name__ == "__main__":
    main()
