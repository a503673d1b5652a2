"""Metrics of a fitted system on held-out tips, given only each tip's user and venue."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from language.arrays import Float32Array, Int64Array
from sampler.evaluation.split import Split

TOP_WORDS = 10
TOP_TOPICS = (1, 3)
_MAX_BATCH_CELLS = 1 << 20

Scores = dict[str, float]


class Topics(NamedTuple):
    mixtures: Float32Array  # p(z | u, v), a row for each held-out tip.
    words: Float32Array  # p(w | z), a row for each topic.


class Predictions(NamedTuple):
    """`words` gives p(w | u, v) for a range of the held-out tips, a row each."""

    words: Callable[[slice], Float32Array]
    topics: Topics | None = None
    sentiments: Int64Array | None = None

    @staticmethod
    def from_topics(topics: Topics, sentiments: Int64Array | None = None) -> "Predictions":
        return Predictions(lambda tips: topics.mixtures[tips] @ topics.words, topics, sentiments)


def score_predictions(split: Split, predictions: Predictions) -> Scores:
    """Return every metric that applies to `predictions`. Proportions are percentages."""
    scores = _score_words(split, predictions)
    if predictions.topics is not None:
        scores["pmi"] = compute_coherence(split.tip_words, predictions.topics.words)
        scores |= _score_topics(split, predictions.topics)
    if predictions.sentiments is not None:
        majority = np.bincount(split.train.sentiments).argmax()
        scores["sentiment"] = _compute_percentage(predictions.sentiments == split.test.sentiments)
        scores["sentiment_majority"] = _compute_percentage(majority == split.test.sentiments)
    return scores


def compute_coherence(tip_words: csr_array, topic_words: Float32Array) -> float:
    """The mean PMI of the pairs among each topic's top ten words, over tips (Newman et al., 2010).

    A pair that never co-occurs would score minus infinity, so it counts as independent.
    """
    present = (tip_words > 0).astype(np.float64).tocsc()
    scores = []
    for words in _select_top_columns(topic_words, TOP_WORDS):
        together = (present[:, words].T @ present[:, words]).toarray()
        expected = np.outer(together.diagonal(), together.diagonal()) / present.shape[0]
        pmi = np.log(np.where(together > 0, together / expected, 1))
        scores.append(np.triu(pmi, 1).sum() / max(len(words) * (len(words) - 1) / 2, 1))
    return float(np.mean(scores))


def _score_words(split: Split, predictions: Predictions) -> Scores:
    test, tips = split.test, split.test.token_tips
    step = max(_MAX_BATCH_CELLS // len(split.word_hashes), 1)
    log_likelihood = recall = 0.0
    for first in range(0, test.size, step):
        last = min(first + step, test.size)
        probabilities = predictions.words(slice(first, last))
        tokens = slice(test.offsets[first], test.offsets[last])
        cells = tips[tokens] - first, test.words[tokens]
        log_likelihood += np.log(probabilities[cells], dtype=np.float64).sum()
        written = np.zeros(probabilities.shape, np.bool_)
        written[cells] = True
        matches = np.take_along_axis(written, _select_top_columns(probabilities, TOP_WORDS), axis=1)
        recall += (matches.sum(axis=1) / np.count_nonzero(written, axis=1)).sum()
    perplexity = np.exp(-log_likelihood / len(test.words))
    return {"perplexity": float(perplexity), "recall": float(100 * recall / test.size)}


def _score_topics(split: Split, topics: Topics) -> Scores:
    """A tip's topic is the one for which its words vote, each by p(z | w)."""
    votes = topics.words.T * topics.mixtures.mean(axis=0)
    votes /= votes.sum(axis=1, keepdims=True)
    truth = np.add.reduceat(votes[split.test.words], split.test.offsets[:-1]).argmax(axis=1)
    popularity = np.bincount((split.tip_words @ votes).argmax(axis=1), minlength=len(topics.words))
    scores = {}
    for count in TOP_TOPICS:
        named = _select_top_columns(topics.mixtures, count)
        commonest = np.argsort(-popularity)[:count]
        scores[f"topic_top{count}"] = _compute_percentage((named == truth[:, None]).any(axis=1))
        scores[f"topic_top{count}_commonest"] = _compute_percentage(np.isin(truth, commonest))
    return scores


def _select_top_columns(rows: Float32Array, count: int) -> Int64Array:
    """The columns of each row's largest values, in no order."""
    count = min(count, rows.shape[1])
    return np.argpartition(rows, -count, axis=1)[:, -count:]


def _compute_percentage(hits: ArrayLike) -> float:
    return 100 * float(np.mean(np.asarray(hits)))
