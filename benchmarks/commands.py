"""The time that commands take from start to exit, with compiled kernels, on synthetic files."""

import argparse
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from benchmarks.load import Servers, print_progress, start_servers
from benchmarks.report import print_report
from benchmarks.synthetic import Stream, encode_events

QUICK_RUNS = 5
TRAINING_TEXTS = 10_000


def time_command(*arguments: object, runs: int = 1) -> float:
    """The median over some runs."""
    command, times = [sys.executable, "-m", "services.cli", *map(str, arguments)], []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return round(median(times), 3)


def time_classifier_commands(directory: Path, labelled: Path | None) -> dict[str, float]:
    line, texts = directory / "line.txt", directory / "labelled.csv"
    line.write_text("@acme please add a dark mode\n")
    csv.write_csv(
        Stream(TRAINING_TEXTS).generate_tweets(TRAINING_TEXTS).select(["text", "label"]), texts
    )
    times = {
        "help": time_command("--help", runs=QUICK_RUNS),
        "classify_one_line": time_command("classify", line, "--json", runs=QUICK_RUNS),
        "train": time_command("train", texts, "--output", directory / "trained.model"),
    }
    if labelled:
        times["evaluate_classifier"] = time_command("evaluate", "classifier", labelled)
    return times


def write_tips(directory: Path, count: int) -> list[Path]:
    """Without ids, as Yelp's are, so that `send` has to make them."""
    tips = Stream(count).generate_tips(count).drop_columns("id")
    table, lines = directory / "tips.csv", directory / "tips.jsonl"
    timestamps = pc.cast(tips["time"].cast(pa.int64()), pa.timestamp("s"))
    csv.write_csv(tips.drop_columns("time").append_column("time", timestamps), table)
    lines.write_bytes(b"\n".join(encode_events(tips)))
    return [table, lines]


def measure_send_rates(servers: Servers, count: int) -> dict[str, int]:
    """No worker runs, so the sender, the service and the broker have the machine."""
    rates = {}
    for file in write_tips(servers.directory, count):
        with servers.create_stack(f"send{file.suffix}") as stack:
            worker = stack.start("worker")
            stack.wait_until_serving("serve")
            worker.stop()
            routes = {
                "kafka": ("--kafka", servers.kafka, "--topic-prefix", stack.settings.topic_prefix),
                "http": ("--url", stack.url),
            }
            for route, options in routes.items():
                rate = count / time_command("send", "tips", file, *options)
                rates[f"{file.suffix[1:]}_{route}"] = round(rate)
            if (queued := stack.get_status().lag) != len(routes) * count:
                raise RuntimeError(f"{queued} tips were queued")
    return rates


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tips", type=int, default=1_000_000)
    parser.add_argument("--labelled", type=Path, help="also time `evaluate classifier` on this")
    options = parser.parse_args()
    with start_servers() as servers:
        rates = measure_send_rates(servers, options.tips)
        print_progress(f"tips a second: {rates}")
        times = time_classifier_commands(servers.directory, options.labelled)
    print_report({}, seconds=times, tips_sent_per_second=rates, tips=options.tips)


if __name__ == "__main__":
    main()
