"""`make services`: Kafka and Redis in the foreground, until Ctrl-C."""

import argparse
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from deploy.local import Kafka, Redis
from deploy.local.server import CACHE_DIRECTORY


def run_servers(directory: Path, kafka_port: int, redis_port: int) -> None:
    print("Starting Kafka and Redis; the first run fetches Kafka's jars.", file=sys.stderr)
    with (
        Redis(directory / "redis", redis_port) as redis,
        Kafka(directory / "kafka", kafka_port) as kafka,
    ):
        print(f"Kafka is on {kafka.address} and Redis on {redis.address}; Ctrl-C stops both.")
        print(f"  tipcast up --kafka {kafka.address} --redis {redis.url}", flush=True)
        while kafka.is_running and redis.is_running:
            time.sleep(1)
        stopped = redis if kafka.is_running else kafka
        raise RuntimeError(f"{type(stopped).__name__} stopped; see {stopped.log}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deploy.local", description=__doc__)
    parser.add_argument("--directory", type=Path, default=CACHE_DIRECTORY, help="for data and logs")
    parser.add_argument("--kafka-port", type=int, default=9092)
    parser.add_argument("--redis-port", type=int, default=6379)
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            run_servers(options.directory, options.kafka_port, options.redis_port)
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
