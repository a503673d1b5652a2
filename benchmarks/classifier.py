"""Single-thread throughput and F1 of the default model, scikit-learn and fastText.

The peers are trained on the default model's corpus. All systems label the same batches of synthetic
tweets, given as Python strings, in alternating rounds. F1 is measured on synthetic tweets and, if
TIPCAST_DATASETS is set, on SemEval A's training file.
"""

import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import fasttext
import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.report import print_report
from benchmarks.synthetic import Stream
from classifier.default import read_corpus
from classifier.metrics import compute_metrics
from classifier.model import SuggestionModel
from classifier.training import Examples, train_model
from language.arrays import BoolArray
from language.texts import Texts
from language.tokens import tokenize_texts
from services.cli.train import read_examples
from services.files.options import ReadOptions

ROUNDS = 7
TWEETS_PER_ROUND = 50_000
BATCH_SIZE = 5_000
TRAINING_TEXTS = 10_000

Predictor = Callable[[list[str]], BoolArray]


def build_tipcast_predictor(model: SuggestionModel) -> Predictor:
    def predict(strings: list[str]) -> BoolArray:
        texts = Texts.from_strings(strings)
        return model.predict_probabilities(texts, tokenize_texts(texts)) >= model.threshold

    return predict


def train_sklearn(corpus: Examples, vectorizer: object) -> Predictor:
    pipeline = make_pipeline(vectorizer, LinearSVC(class_weight="balanced", random_state=0))
    predict: Predictor = pipeline.fit(corpus.texts, corpus.labels).predict
    return predict


def train_fasttext(corpus: Examples) -> Predictor:
    """Use 10 dimensions and bigrams, as in fastText's paper, and a table that fits in cache.

    The lowercasing and punctuation splitting of its tutorial are omitted, which favors its speed
    and lowers its F1.
    """
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "corpus.txt"
        lines = (f"__label__{label:d} {text}\n" for text, label in zip(*corpus, strict=True))
        path.write_text("".join(lines), "utf-8")
        model = fasttext.train_supervised(
            str(path), dim=10, wordNgrams=2, bucket=100_000, epoch=25, thread=1, verbose=0
        )
    return lambda strings: np.array([top == "__label__1" for (top,) in model.predict(strings)[0]])


def measure_throughput(predict: Predictor, tweets: list[str]) -> float:
    start = time.perf_counter()
    prediction_count = sum(
        len(predict(tweets[row : row + BATCH_SIZE])) for row in range(0, len(tweets), BATCH_SIZE)
    )
    return prediction_count / (time.perf_counter() - start)


def generate_examples(stream: Stream) -> Examples:
    table = stream.generate_tweets(TRAINING_TEXTS)
    return Examples(table["text"].to_pylist(), table["label"].to_numpy().astype(bool))


def measure_training_seconds(examples: Examples, base: SuggestionModel) -> float:
    start = time.perf_counter()
    train_model(examples, base)
    return time.perf_counter() - start


def compute_f1(predict: Predictor, examples: Examples) -> float:
    # fastText rejects a text that contains a newline.
    predictions = predict([text.replace("\n", " ") for text in examples.texts])
    return round(compute_metrics(predictions, examples.labels)["f1"], 1)


def main() -> None:
    corpus, model, stream = read_corpus(), SuggestionModel.load_default(), Stream(1_000_000)
    predictors = {
        "tipcast": build_tipcast_predictor(model),
        "sklearn": train_sklearn(corpus, TfidfVectorizer(ngram_range=(1, 3))),
        "sklearn_hashing": train_sklearn(corpus, HashingVectorizer(ngram_range=(1, 3))),
        "fasttext": train_fasttext(corpus),
    }
    rates = dict.fromkeys(predictors, 0.0)
    for _ in range(ROUNDS):
        tweets = stream.generate_tweets(TWEETS_PER_ROUND)["text"].to_pylist()
        for name, predict in predictors.items():
            rates[name] = max(rates[name], measure_throughput(predict, tweets))
    test_sets = {"synthetic": generate_examples(stream)}
    if directory := os.environ.get("TIPCAST_DATASETS"):
        path = Path(directory) / "suggestions/semeval_a_train.csv"
        test_sets["semeval_a"] = read_examples([path], ReadOptions())
    f1_scores = {
        name: {dataset: compute_f1(predict, examples) for dataset, examples in test_sets.items()}
        for name, predict in predictors.items()
    }
    for name, best in rates.items():
        print(f"{name:<16}{best:>12,.0f} tweets/s  F1 {f1_scores[name]}", file=sys.stderr)
    print_report(
        {peer: rates["tipcast"] / rates[peer] for peer in rates if peer != "tipcast"},
        f1=f1_scores,
        tweets_per_second={name: round(best) for name, best in rates.items()},
        characters_per_tweet=round(sum(map(len, tweets)) / len(tweets)),
        tweets=ROUNDS * TWEETS_PER_ROUND,
        batch=BATCH_SIZE,
        model=model.fingerprint,
        training_texts=TRAINING_TEXTS,
        training_seconds=round(measure_training_seconds(test_sets["synthetic"], model), 2),
    )


if __name__ == "__main__":
    main()
