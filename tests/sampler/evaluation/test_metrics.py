import math

import numpy as np
import pytest
from scipy.sparse import csr_array

from sampler.evaluation import metrics
from sampler.evaluation.baselines import unigram
from sampler.evaluation.metrics import Predictions, Topics, compute_coherence, score_predictions


def test_scores_match_reference(split, monkeypatch):
    monkeypatch.setattr(metrics, "_MAX_BATCH_CELLS", 150)
    rng, test = np.random.default_rng(0), split.test
    mixtures, words = rng.dirichlet(np.ones(5), test.size), rng.dirichlet(np.ones(20), 5)
    scores = score_predictions(
        split, Predictions.from_topics(Topics(mixtures, words), np.zeros(test.size, int))
    )

    def topic_of(written):
        joint = mixtures.mean(axis=0)[:, None] * words[:, written]
        return (joint / joint.sum(axis=0)).sum(axis=1).argmax()

    trained = np.split(split.train.words, split.train.offsets[1:-1])
    commonest = np.bincount(list(map(topic_of, trained))).argmax()
    logs, recalls, hits, easy_hits = [], [], [], []
    for mixture, written in zip(mixtures, np.split(test.words, test.offsets[1:-1]), strict=True):
        probabilities = mixture @ words
        logs += [math.log(probabilities[word]) for word in written]
        recalls.append(len(set(written) & set(np.argsort(-probabilities)[:10])) / len(set(written)))
        hits.append(topic_of(written) in np.argsort(-mixture)[:3])
        easy_hits.append(topic_of(written) == commonest)
    assert scores["perplexity"] == pytest.approx(math.exp(-np.mean(logs)))
    assert scores["recall"] == pytest.approx(100 * np.mean(recalls))
    assert scores["topic_top3"] == pytest.approx(100 * np.mean(hits))
    assert scores["topic_top1_commonest"] == pytest.approx(100 * np.mean(easy_hits))
    assert scores["sentiment"] == pytest.approx(100 * np.mean(test.sentiments == 0))


def test_coherence_matches_closed_form():
    # Words 0 and 1 meet twice as often as chance would have it; word 2 meets neither.
    tips = csr_array(np.array([[2, 1, 0], [1, 1, 0], [0, 0, 1], [0, 0, 1]]))
    assert compute_coherence(tips, np.array([[0.5, 0.3, 0.2]])) == pytest.approx(math.log(2) / 3)


def test_unigram_baselines_reach_planted_perplexity(split):
    systems = unigram.fit_corpus_unigram, unigram.fit_venue_unigram, unigram.fit_venue_user_unigram
    overall, venue, both = (
        score_predictions(split, system(split))["perplexity"] for system in systems
    )
    # One word in five is one of two moods; the rest are one of 18 dishes, or of a venue's 6.
    assert overall == pytest.approx(10**0.2 * (18 / 0.8) ** 0.8, rel=0.02)
    assert venue == pytest.approx(10**0.2 * (6 / 0.8) ** 0.8, rel=0.02)
    assert both < venue * 1.005
