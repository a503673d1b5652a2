"""tipcast beside BERTopic: the time from raw tips to topics, and the quality of groups and themes.

Both use the same int8 encoder, which is faster than BERTopic's default of PyTorch. BERTopic has
its default parameters, and its outliers count as groups of one text. Needs TIPCAST_DATASETS.
"""

import argparse
import csv
import os
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
from bertopic import BERTopic

from benchmarks.load import print_progress
from benchmarks.report import print_report
from classifier.annotations.encoder import Encoder, require_encoder
from classifier.annotations.schema import encode_embeddings
from classifier.inbox.boilerplate import strip_boilerplate
from classifier.inbox.standalone import group_embedded_texts
from language.arrays import Float32Array
from tests.support.stack import Stack

LARGEST_THEMES = 25
Clusters = Sequence[object]


def read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def score_b_cubed(clusters: Clusters, labels: Sequence[str]) -> dict[str, float]:
    """Return B-cubed precision and F (Bagga and Baldwin, 1998). None is a singleton."""
    clusters = [
        index if cluster is None else str(cluster) for index, cluster in enumerate(clusters)
    ]
    cells, sizes, classes = (
        Counter(zip(clusters, labels, strict=True)),
        Counter(clusters),
        Counter(labels),
    )
    precision = sum(count**2 / sizes[cluster] for (cluster, _), count in cells.items()) / len(
        labels
    )
    recall = sum(count**2 / classes[label] for (_, label), count in cells.items()) / len(labels)
    return {
        "f": round(200 * precision * recall / (precision + recall), 1),
        "precision": round(precision, 3),
    }


def score_purity(clusters: Clusters, labels: Sequence[str]) -> dict[str, float]:
    """Return the purity of the LARGEST_THEMES clusters, and the fraction of texts in them."""
    largest = Counter(cluster for cluster in clusters if cluster is not None).most_common(
        LARGEST_THEMES
    )
    cells = Counter(zip(clusters, labels, strict=True))
    majority_count = sum(
        max(cells[cluster, label] for label in set(labels)) for cluster, _ in largest
    )
    covered_count = sum(size for _, size in largest)
    return {
        "purity": round(majority_count / covered_count, 3),
        "coverage": round(covered_count / len(labels), 3),
    }


def fit_bertopic(texts: list[str], vectors: Float32Array) -> Clusters:
    return [None if topic < 0 else topic for topic in BERTopic().fit_transform(texts, vectors)[0]]


def cluster_with_both(texts: list[str], encoder: Encoder, level: str) -> dict[str, Clusters]:
    """Return each system's clusters; tipcast's are those of `level`, "group" or "theme"."""
    vectors = encoder.embed_texts(strip_boilerplate(pa.array(texts)).to_pylist())
    results = group_embedded_texts(pa.array(texts), encode_embeddings(vectors))
    return {
        "tipcast": [dict(result)[level] for result in results],
        "bertopic": fit_bertopic(texts, vectors),
    }


def measure_quality(datasets: Path, encoder: Encoder) -> dict[str, object]:
    intents = read_rows(datasets / "grouping/clinc_intents.csv")
    complaints = [
        row
        for row in read_rows(datasets / "tweets/airline_tweets.csv")
        if row["airline"] == "United" and row["negativereason"] not in ("", "Can't Tell")
    ]
    scores: dict[str, object] = {}
    for name, rows, label, level, score in (
        ("intents", intents, "category", "group", score_b_cubed),
        ("complaints", complaints, "negativereason", "theme", score_purity),
    ):
        systems = cluster_with_both([row["text"] for row in rows], encoder, level)
        labels = [row[label] for row in rows]
        scores[name] = {system: score(clusters, labels) for system, clusters in systems.items()}
        print_progress(f"{name}: {scores[name]}")
    return scores


def time_topic_models(path: Path, encoder: Encoder) -> dict[str, float]:
    """Return the seconds from raw tips to topics. Neither includes start-up or compilation."""
    with tempfile.TemporaryDirectory() as directory, Stack(Path(directory)) as stack:
        stack.wait_until_serving()
        start = time.perf_counter()
        sender = stack.start("send", "tips", str(path), "--url", stack.url)
        if sender.wait():
            raise RuntimeError(sender.output)
        stack.wait_until_settled(600)
        seconds = time.perf_counter() - start
    start = time.perf_counter()
    texts = [row["text"] for row in read_rows(path)]
    fit_bertopic(texts, encoder.embed_texts(texts))
    return {"tipcast": round(seconds, 1), "bertopic": round(time.perf_counter() - start, 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality-only", action="store_true", help="Do not time the topic models.")
    options = parser.parse_args()
    if not os.environ.get("TIPCAST_DATASETS"):
        parser.error("TIPCAST_DATASETS must name the directory of the public data sets")
    datasets, encoder = Path(os.environ["TIPCAST_DATASETS"]), require_encoder()
    quality = measure_quality(datasets, encoder)
    if options.quality_only:
        print_report({}, **quality)
        return
    # UMAP compiles other kernels for more than 4,096 vectors.
    fit_bertopic(["warm up"] * 4200, np.random.default_rng(0).random((4200, 8), np.float32))
    seconds = time_topic_models(datasets / "tips/boston_tips.csv", encoder)
    print_report({"bertopic": seconds["bertopic"] / seconds["tipcast"]}, seconds=seconds, **quality)


if __name__ == "__main__":
    main()
