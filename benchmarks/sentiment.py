"""Accuracy of the built-in sentiment lexicon and of VADER on human-labelled public sets.

Each set is halved by a hash of its ids. Both systems are scored with their shipped neutral band,
and with the band that is best on the development half. Only that half may guide changes to the
lexicon, so the held-out half is scored only with --held-out.
"""

import argparse
import csv
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.report import print_report
from language.arrays import BoolArray, Float64Array, Int64Array
from language.sentiment import NEUTRAL_BAND, SENTIMENTS, Lexicon
from language.texts import Texts
from language.tokens import tokenize_texts

Row = tuple[str, str, str]  # id, text, label
SHIPPED_BANDS = {"tipcast": NEUTRAL_BAND, "vader": 0.05}
CANDIDATE_BANDS = [percent / 100 for percent in range(1, 81)]


def read_restaurant_sentences(datasets: Path) -> Iterator[Row]:
    """SemEval-2014's sentences whose aspect categories all have the same polarity."""
    tree = ElementTree.parse(datasets / "sentiment/semeval2014_restaurants.xml")
    for sentence in tree.iter("sentence"):
        labels = {aspect.attrib["polarity"] for aspect in sentence.iter("aspectCategory")}
        if len(labels) == 1 and labels <= set(SENTIMENTS):
            yield sentence.attrib["id"], sentence.findtext("text", ""), labels.pop()


def read_airline_tweets(datasets: Path) -> Iterator[Row]:
    with (datasets / "tweets/airline_tweets.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            yield row["tweet_id"], row["text"], row["airline_sentiment"]


def select_half(rows: Iterator[Row], held_out: bool) -> list[Row]:
    return [row for row in rows if zlib.crc32(row[0].encode()) % 2 == held_out]


def score_texts(rows: list[Row]) -> dict[str, Float64Array]:
    """Return each system's scores, from -1 to 1."""
    strings = [text for _, text, _ in rows]
    texts, analyzer = Texts.from_strings(strings), SentimentIntensityAnalyzer()
    return {
        "tipcast": Lexicon().score(texts, tokenize_texts(texts)).astype(np.float64),
        "vader": np.array([analyzer.polarity_scores(string)["compound"] for string in strings]),
    }


def get_signs(rows: list[Row]) -> Int64Array:
    return np.array([SENTIMENTS.index(label) - 1 for _, _, label in rows])


def match_classes(scores: Float64Array, signs: Int64Array, neutral_band: float) -> BoolArray:
    return np.asarray(np.sign(scores) * (np.abs(scores) >= neutral_band) == signs)


def tune_neutral_bands(rows: list[Row]) -> dict[str, float]:
    """Return each system's neutral band with the highest three-class accuracy on `rows`."""
    signs = get_signs(rows)
    return {
        name: CANDIDATE_BANDS[
            np.argmax([match_classes(scores, signs, band).sum() for band in CANDIDATE_BANDS])
        ]
        for name, scores in score_texts(rows).items()
    }


def compare_with_vader(
    rows: list[Row], tuned_bands: dict[str, float]
) -> dict[str, dict[str, float]]:
    """Return accuracies in percent: of three classes, and of the sign of non-neutral texts."""
    signs, results = get_signs(rows), {}
    polar = signs != 0
    for name, scores in score_texts(rows).items():
        is_correct = {
            "three_classes": match_classes(scores, signs, SHIPPED_BANDS[name]),
            "three_classes_tuned": match_classes(scores, signs, tuned_bands[name]),
            "sign_zero_wrong": (np.sign(scores) == signs)[polar],
            "sign_zero_positive": ((scores >= 0) == (signs > 0))[polar],
            "sign_zero_negative": ((scores > 0) == (signs > 0))[polar],
        }
        results[name] = {key: round(100 * float(x.mean()), 1) for key, x in is_correct.items()}
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--held-out", action="store_true", help="score the held-out halves")
    held_out = parser.parse_args().held_out
    if "TIPCAST_DATASETS" not in os.environ:
        raise SystemExit("Set TIPCAST_DATASETS to the directory of the public data sets.")
    directory = Path(os.environ["TIPCAST_DATASETS"])
    context, ratios = {}, {}
    readers = {"restaurants": read_restaurant_sentences, "airlines": read_airline_tweets}
    for dataset, read_rows in readers.items():
        bands = tune_neutral_bands(select_half(read_rows(directory), held_out=False))
        rows = select_half(read_rows(directory), held_out)
        results = compare_with_vader(rows, bands)
        context[dataset] = {"texts": len(rows), "tuned_bands": bands, **results}
        ours, theirs = (results[name]["three_classes_tuned"] for name in ("tipcast", "vader"))
        ratios[dataset] = ours / theirs
        for name, scores in results.items():
            print(f"{dataset:12} {name:8}", *(f"{k} {v:.1f}" for k, v in scores.items()))
    print_report(ratios, half="held-out" if held_out else "development", **context)


if __name__ == "__main__":
    main()
