"""The detection rate and the false alarm rate of alerts, on real complaints with shuffled times.

The airline complaints are assigned to simulated venues, and get uniformly random times over half a
year. A planted rise multiplies the rate of the last week. Needs TIPCAST_DATASETS.
"""

import argparse
import csv
import os
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.load import print_progress
from benchmarks.report import print_report
from classifier.annotations.encoder import load_encoder
from classifier.annotations.schema import encode_embeddings
from classifier.inbox.boilerplate import strip_boilerplate
from classifier.inbox.bursts import DAY_SECONDS, find_bursts
from classifier.inbox.queries import Inbox
from classifier.inbox.rows import INPUT_SCHEMA, build_rows
from language.arrays import select_top_k_per_group
from language.hashing import hash_strings
from language.word_filter import get_word_filter
from streams.alerts import create_records
from streams.state.alert_controls import AlertRecord
from streams.state.tables import conform_table

WEEK_SECONDS = 7 * DAY_SECONDS
START, HISTORY_WEEKS, RISE_FACTOR = 1.7e9, 26, 5
WEEKLY_RATES = (2, 4, 8, 32)
SHUFFLE_COUNT = 4


def read_complaints(datasets: Path, encoder_source: str | None) -> pa.Table:
    with (datasets / "tweets/airline_tweets.csv").open(encoding="utf-8", newline="") as file:
        records = [row for row in csv.DictReader(file) if row["negativereason"]]
    texts, size = pa.array([row["text"] for row in records]), len(records)
    columns = {
        **{"type": ["complaint"] * size, "source": ["tip"] * size, "text": texts, "excerpt": texts},
        **{"is_dated": [True] * size, "probability": np.ones(size, np.float32)},
        "key": np.arange(size, dtype=np.uint64),
        "user_hash": hash_strings(row["name"] for row in records),
    }
    if encoder := load_encoder(encoder_source):
        vectors = encoder.embed_texts(strip_boilerplate(texts).to_pylist())
        columns["embedding"] = encode_embeddings(vectors)
    return pa.table(columns)


def assign_venues(complaints: pa.Table, rate: int, rng: np.random.Generator) -> Inbox:
    """Return an inbox of venues with `rate` complaints a week on average, with themes."""
    venues = rng.integers(len(complaints) // (rate * HISTORY_WEEKS), size=len(complaints))
    table = complaints.append_column("venue_hash", [hash_strings(map(str, venues))])
    table = table.append_column("time", [np.zeros(len(table))])
    return Inbox(build_rows(conform_table(table, INPUT_SCHEMA)), [], get_word_filter())


def measure_false_alerts(inbox: Inbox, rng: np.random.Generator) -> float:
    """Return the alerts per 100 venue-weeks, with a check every 6 hours after the first 3 days."""
    inbox.times = START + rng.uniform(0, HISTORY_WEEKS * WEEK_SECONDS, len(inbox.times))
    records: list[AlertRecord] = []
    for now in START + np.arange(3, 7 * HISTORY_WEEKS, 0.25) * DAY_SECONDS:
        records += create_records(inbox, find_bursts(inbox, now, {}), records, now)
    return 100 * len(records) / (len(inbox.scope_hashes) * HISTORY_WEEKS)


def measure_detection(inbox: Inbox, by_theme: bool, rng: np.random.Generator) -> float:
    """Plant a rise in each venue's complaints or its largest theme; return the fraction found."""
    inbox.cluster_scopes(np.ones(len(inbox.scope_hashes), np.bool_))
    _, themes, sizes = np.unique(inbox.theme_ids, return_inverse=True, return_counts=True)
    largest = select_top_k_per_group(inbox.scopes, sizes[themes], 1)[0]
    is_rising = (themes == themes[largest][inbox.scopes]) | (not by_theme)
    weeks = rng.uniform(0, np.where(is_rising, HISTORY_WEEKS - 1 + RISE_FACTOR, HISTORY_WEEKS))
    excess = (weeks - (HISTORY_WEEKS - 1)).clip(0) * is_rising
    inbox.times = START + (weeks - excess + excess / RISE_FACTOR) * WEEK_SECONDS
    found_scopes = {
        inbox.scopes[burst.rows[0]]
        for now in START + (HISTORY_WEEKS - np.arange(7) / 7) * WEEK_SECONDS
        for burst in find_bursts(inbox, now, {})
        if is_rising[burst.rows[0]] and (burst.theme_id is not None or not by_theme)
    }
    return len(found_scopes) / len(inbox.scope_hashes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", help="A directory with the base encoder, or `none`.")
    options = parser.parse_args()
    if not os.environ.get("TIPCAST_DATASETS"):
        parser.error("TIPCAST_DATASETS must name the directory of the public data sets")
    complaints = read_complaints(Path(os.environ["TIPCAST_DATASETS"]), options.encoder)
    rng, results = np.random.default_rng(0), {}
    for rate in WEEKLY_RATES:
        inbox = assign_venues(complaints, rate, rng)
        rates = {
            name: np.mean([measure_detection(inbox, by_theme, rng) for _ in range(SHUFFLE_COUNT)])
            for name, by_theme in (("venue_rises_found", False), ("theme_rises_found", True))
        }
        rates["false_alerts_per_100_venue_weeks"] = measure_false_alerts(inbox, rng)
        rates["largest_theme_weekly_rate"] = np.mean(
            [
                np.unique(inbox.theme_ids[inbox.scopes == scope], return_counts=True)[1].max()
                for scope in np.unique(inbox.scopes)
            ]
        ) / (HISTORY_WEEKS - 1 + RISE_FACTOR)
        results[f"{rate}_a_week"] = {name: round(float(value), 2) for name, value in rates.items()}
        print_progress(f"{rate} a week: {results[f'{rate}_a_week']}")
    print_report({}, **results)


if __name__ == "__main__":
    main()
