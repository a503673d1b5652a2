"""What resampling achieves: planted topics, emerging topics, and agreement between peers."""

import numpy as np
import pytest

from sampler.gibbs import chain, resampling
from sampler.gibbs.corpus import Assignments
from sampler.gibbs.counts import TopicCounts
from sampler.gibbs.priors import Priors
from sampler.gibbs.sampler import OnlineGibbsSampler
from tests.sampler.gibbs.corpora import (
    compute_perplexity,
    fit_sampler,
    get_planted_topic_counts,
    make_batch,
    make_planted_batch,
    normalize_rows,
    run_peers_until_idle,
    run_until_idle,
    select_documents,
)

TRAINING_BATCH, HELD_OUT = (
    make_planted_batch(range(5), 1500),
    make_planted_batch(range(5), 1000, seed=1),
)


@pytest.fixture(scope="module")
def batch_perplexity():
    return compute_perplexity([fit_sampler(TRAINING_BATCH)], HELD_OUT)


def match_planted_topics(sampler):
    """The planted topic that makes up 90% of each topic with over 150 tokens, or -1."""
    counts = get_planted_topic_counts(sampler)
    pure = (counts.max(axis=0) > 0.9 * counts.sum(axis=0)) & (counts.sum(axis=0) > 150)
    return np.where(pure, counts.argmax(axis=0), -1)


@pytest.mark.parametrize("model", ["vlda", "alda", "aslda", "default"])
def test_planted_topics_are_recovered(model):
    assert set(match_planted_topics(fit_sampler(TRAINING_BATCH, model))) >= set(range(5))


def test_streaming_reaches_batch_perplexity(batch_perplexity):
    sampler = OnlineGibbsSampler("default", 10)
    for rows in np.split(np.arange(1500), [1, 10, 100, 500, 1400]):
        sampler.add_documents(select_documents(TRAINING_BATCH, rows))
        run_until_idle(sampler)
    assert compute_perplexity([sampler], HELD_OUT) < 1.02 * batch_perplexity


def make_saturated_sampler():
    """Six topics for five planted ones: the first one's words are split between topics 0 and 5."""
    topics = np.where(
        TRAINING_BATCH.words < 20, 5 * (TRAINING_BATCH.words % 2), TRAINING_BATCH.words // 20
    )
    sampler = OnlineGibbsSampler(
        "default", 6, state=OnlineGibbsSampler("default", 6).export_state()
    )
    sampler.add_documents(
        TRAINING_BATCH, Assignments(TRAINING_BATCH.offsets, (8 * topics).astype(np.uint16))
    )
    return run_until_idle(sampler)


@pytest.mark.parametrize("batch_count", [1, 5])
def test_emerging_topic_replaces_redundant_one_and_keeps_other_ids(batch_count):
    sampler = make_saturated_sampler()
    assert match_planted_topics(sampler).tolist() == [0, 1, 2, 3, 4, 0]
    for seed in range(batch_count):
        sampler.add_documents(make_planted_batch(range(6), 500 // batch_count, seed=10 + seed))
        run_until_idle(sampler)
    assert match_planted_topics(sampler).tolist() in ([0, 1, 2, 3, 4, 5], [5, 1, 2, 3, 4, 0])


def test_emerging_topic_is_found_at_known_venues():
    sampler, planted_topic = make_saturated_sampler(), make_planted_batch([5], 150)
    sampler.add_documents(planted_topic._replace(venues=planted_topic.venues % 10 + 30))
    assert match_planted_topics(run_until_idle(sampler)).tolist() in (
        [0, 1, 2, 3, 4, 5],
        [5, 1, 2, 3, 4, 0],
    )


def test_large_corpus_allocates_emerging_topics_between_passes(monkeypatch):
    sampler = make_saturated_sampler()
    monkeypatch.setattr(chain, "MAX_SMALL_CORPUS_TOKENS", 0)
    monkeypatch.setattr(resampling, "MAX_RECENT_DOCUMENTS", 0)
    sampler.add_documents(make_planted_batch([5], 25))
    assert get_planted_topic_counts(run_until_idle(sampler))[5].argmax() in (0, 5)
    assert normalize_rows(get_planted_topic_counts(sampler)[5]).max() > 0.9


def test_one_new_document_leaves_other_assignments_unchanged():
    sampler = fit_sampler(TRAINING_BATCH)
    before = sampler.corpus.assignments.copy()
    sampler.add_documents(make_batch([(0, 0, 1, [1, 2, 3])]))
    assert not sampler.is_idle
    assert (run_until_idle(sampler).corpus.assignments[:-3] == before).all()


@pytest.mark.parametrize(
    "keys", [TRAINING_BATCH.venues % 3, np.arange(1500) % 3], ids=["venue", "random"]
)
def test_three_peers_agree_on_topics_and_become_idle(keys, batch_perplexity):
    samplers = [OnlineGibbsSampler("default", 10, seed=seed) for seed in range(3)]
    for key, sampler in enumerate(samplers):
        sampler.add_documents(select_documents(TRAINING_BATCH, np.flatnonzero(keys == key)))
    run_peers_until_idle(samplers)
    planted_topics = np.array([match_planted_topics(sampler) for sampler in samplers])
    assert all(set(row) >= set(range(5)) for row in planted_topics)
    assert ((planted_topics == planted_topics.max(axis=0)) | (planted_topics == -1)).all()
    assert compute_perplexity(samplers, HELD_OUT) < 1.03 * batch_perplexity


def test_sampler_waits_for_peer_until_timeout(monkeypatch):
    sampler = OnlineGibbsSampler("default", 4)
    sampler.add_documents(make_planted_batch(range(2), 50))
    monkeypatch.setattr(resampling, "PEER_SYNC_TIMEOUT_SECONDS", np.inf)
    sampler.set_peer_counts(np.array([99]), np.ones((1, 4), np.float32), np.ones(4))
    sampler.resample_for(60)
    assert not sampler.resample_for(60)
    assert not sampler.is_idle
    monkeypatch.setattr(resampling, "PEER_SYNC_TIMEOUT_SECONDS", 0)
    assert not run_until_idle(sampler).get_word_topic_counts(np.array([99])).any()


def test_fixed_point_recovers_generating_priors():
    rng, truth = np.random.default_rng(0), np.array([0.2, 0.5, 2.0])
    counts = TopicCounts.create_empty(3, has_switch=True)._replace(
        venue_topic=np.zeros((4000, 8), np.float32)
    )
    counts.venue_topic[:, :3] = rng.multinomial(30, rng.dirichlet(truth, 4000))
    priors = Priors.create_initial("default", 3)
    for _ in range(30):
        priors = priors.fit(counts)
    assert priors.venue == pytest.approx(truth, rel=0.08)
    assert priors.user == pytest.approx(Priors.create_initial("default", 3).user)
