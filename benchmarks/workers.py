"""One worker beside three on the same tips: settled perplexity, and how CPU and memory divide.

A fifth of the tips is held out. `--file` takes real tips in place of the synthetic ones.
"""

import argparse
import math
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.load import BATCH_SIZE, MonitoredWorker, Servers, print_progress, start_servers
from benchmarks.report import print_report
from benchmarks.synthetic import Stream
from language.hashing import HashIndex
from language.texts import Texts
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary
from sampler.results import Query
from streams.state.tables import hash_column
from streams.view.layout import USER, VENUE, build_row_keys
from streams.view.reader import ViewReader
from tests.support.stack import Stack

SCORED_TIPS, TIPS_PER_CALL = 4000, 100


def compute_perplexity(stack: Stack, tips: pa.Table) -> float:
    """Of the served model, on the words that it knows."""
    reader, vocabulary, word_index = ViewReader(stack.view), Vocabulary(), HashIndex()
    reader.load_latest()
    logarithms = []
    with reader.lock_predictor() as predictor:
        word_index.add(predictor.word_hashes)
        for part in tips.slice(0, SCORED_TIPS).to_batches(TIPS_PER_CALL):
            texts = Texts.from_arrow(part["text"])
            offsets, words = vocabulary.encode(texts, tokenize_texts(texts))
            columns = word_index.find_ids(vocabulary.hashes[words])
            rows = np.arange(len(part)).repeat(np.diff(offsets))
            users = reader.read_rows(build_row_keys(USER, hash_column(part["user"])))
            venues = reader.read_rows(build_row_keys(VENUE, hash_column(part["venue"])))
            probabilities = predictor.predict_word_probabilities(list(map(Query, users, venues)))
            logarithms.append(np.log(probabilities[rows, columns][columns >= 0]))
    return math.exp(-np.concatenate(logarithms).mean())


def measure_workers(
    servers: Servers, count: int, train: pa.Table, test: pa.Table
) -> dict[str, object]:
    with servers.create_stack(f"{count}-workers") as stack:
        workers = [MonitoredWorker(stack).process for _ in range(count)]
        stack.wait_until_settled(workers=count)
        idle = np.array(
            [(worker.get_cpu_seconds(), worker.get_peak_memory()) for worker in workers]
        )
        for part in train.to_batches(BATCH_SIZE):
            stack.send("tips", part.to_pylist())
        start = time.monotonic()
        stack.wait_until_settled(3600, workers=count)
        seconds = time.monotonic() - start
        used = np.array(
            [(worker.get_cpu_seconds(), worker.get_peak_memory()) for worker in workers]
        )
        result = {
            "perplexity": round(compute_perplexity(stack, test), 1),
            "seconds_to_settle": round(seconds, 1),
            "cpu_seconds_each": (used - idle)[:, 0].round(1).tolist(),
            "peak_mib_each": used[:, 1].round().tolist(),
            "empty_mib": round(idle[:, 1].mean()),
        }
    print_progress(f"{count}: {result}")
    return result


def read_tips(path: Path, columns: Sequence[str]) -> pa.Table:
    texts = pa.csv.ConvertOptions(
        include_columns=columns, column_types=dict.fromkeys(columns, pa.string())
    )
    table = pa.csv.read_csv(path, None, pa.csv.ParseOptions(newlines_in_values=True), texts)
    return table.rename_columns(["user", "venue", "text"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tips", type=int, default=500_000)
    parser.add_argument("--file", type=Path, help="a CSV file with a header")
    parser.add_argument("--columns", nargs=3, default=["user_id", "business_id", "text"])
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 3])
    options = parser.parse_args()
    if options.file:
        tips = read_tips(options.file, options.columns)
    else:
        tips = Stream(options.tips).generate_tips(options.tips)
    held_out = np.arange(len(tips)) % 5 == 0
    train, test = tips.filter(~held_out), tips.filter(held_out)
    with start_servers() as servers:
        results = {
            str(count): measure_workers(servers, count, train, test) for count in options.workers
        }
    print_report({}, tips=len(train), **results)


if __name__ == "__main__":
    main()
