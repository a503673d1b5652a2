"""From producing a tip to a changed answer over HTTP, while tips arrive at a steady rate.

Each batch has one tip at a new venue, which is queried until the prediction uses that tip.
"""

import argparse
import queue
import threading
import time

import httpx
import numpy as np
import orjson

from benchmarks.load import append_events, generate_messages, print_progress, start_servers
from benchmarks.report import print_report
from benchmarks.synthetic import Stream
from tests.support.stack import Stack, wait_until

BATCHES_PER_SECOND = 20


def measure_freshness(stack: Stack, rate: int, seconds: int, stored: int) -> dict[str, float]:
    stream = Stream(1_000_000)
    append_events(stack, stream, "tips", stored)
    stack.wait_until_serving()
    stack.wait_until_settled(600)
    messages = generate_messages(stream, "tips", rate * seconds)
    size, batches = rate // BATCHES_PER_SECOND, seconds * BATCHES_PER_SECOND
    probes: queue.SimpleQueue[tuple[str, float]] = queue.SimpleQueue()

    def produce() -> None:
        start = time.monotonic()
        for batch in range(batches):
            # A late batch is timed from its scheduled time.
            scheduled_time = start + batch / BATCHES_PER_SECOND
            time.sleep(max(0, scheduled_time - time.monotonic()))
            venue = f"probe-{batch}"
            probe = orjson.dumps({"user": "probe", "venue": venue, "text": "great coffee"})
            tips = messages[batch * size : (batch + 1) * size]
            stack.log.append("tips", [*tips, (venue.encode(), probe)])
            probes.put((venue, scheduled_time))

    threading.Thread(target=produce, daemon=True).start()
    delays = []
    with httpx.Client(base_url=stack.url, trust_env=False) as client:

        def is_venue_known(venue: str) -> bool:
            answer = client.get("/v1/suggestions/topics", params={"venue": venue})
            return answer.json()["basis"] == "venue"

        for _ in range(batches):
            venue, scheduled_time = probes.get(timeout=60)
            wait_until(lambda venue=venue: is_venue_known(venue), 60, every=0.02)
            delays.append(time.monotonic() - scheduled_time)
    median, p99 = np.percentile(delays, [50, 99]).round(3)
    return {"median_seconds": median, "p99_seconds": p99, "probes": batches}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rate", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=30)
    parser.add_argument("--stored", type=int, default=200_000)
    options, results = parser.parse_args(), {}
    with start_servers() as servers:
        for name in ("kafka", "embedded"):
            with servers.create_stack(name, embedded=name == "embedded") as stack:
                results[name] = measure_freshness(
                    stack, options.rate, options.seconds, options.stored
                )
            print_progress(f"{name}: {results[name]}")
    print_report({}, **vars(options), **results)


if __name__ == "__main__":
    main()
