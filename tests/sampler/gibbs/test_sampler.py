"""Invariants of every model under additions, removals and restores."""

import json
from collections import Counter

import numpy as np
import pytest

from sampler.config import MODEL_NAMES, get_variant
from sampler.gibbs import chain
from sampler.gibbs.corpus import Assignments
from sampler.gibbs.sampler import OnlineGibbsSampler
from tests.sampler.gibbs import reference
from tests.sampler.gibbs.corpora import (
    fit_sampler,
    get_planted_topic_counts,
    make_batch,
    make_planted_batch,
    make_random_batch,
    run_until_idle,
)

DAY = 86_400


def assert_counts_match_assignments(sampler):
    corpus, counts, topics = sampler.corpus, sampler.chain.counts, sampler.topic_count
    tokens = reference.list_tokens(corpus)
    expected = reference.count_tokens(tokens, reference.unpack_assignments(corpus.assignments))
    tables = {
        "word": counts.word_topic[:, :topics],
        "total": counts.topic_totals[None, :topics],
        reference.VENUE: counts.venue_topic[:, :topics],
        reference.USER: counts.user_topic[:, :topics],
        reference.SENTIMENT: counts.sentiment_topic[:, :topics],
        "switch": counts.user_topic[:, topics : topics + 5],
    }
    actual = {
        (name, *cell): table[tuple(cell)]
        for name, table in tables.items()
        for cell in np.argwhere(table).tolist()
    }
    assert actual == {
        k: n for k, n in expected.items() if n and (counts.has_switch or k[0] != "switch")
    }
    if counts.has_switch:
        assert (counts.venue_topic[:, topics] == tables[reference.VENUE].sum(axis=1)).all()
        by_user = np.bincount(corpus.users, corpus.weights * np.diff(corpus.offsets))
        averaged = sampler.get_switch_counts(np.arange(corpus.user_count)).sum(axis=1)
        assert averaged == pytest.approx(by_user, abs=1e-3)
    word_counts = Counter()
    for token in tokens:
        word_counts[token.word] += token.weight
    assert corpus.word_totals.tolist() == [word_counts[word] for word in range(corpus.word_count)]
    words = sampler.get_word_topic_counts(np.arange(corpus.word_count))
    assert sampler.get_topic_totals() == pytest.approx(words.sum(axis=0), abs=1e-2)


@pytest.mark.parametrize("max_small_tokens", [10**6, 300], ids=["small", "outgrown"])
@pytest.mark.parametrize("half_life", [None, 3 * DAY])
@pytest.mark.parametrize("model", MODEL_NAMES)
def test_counts_match_assignments_after_any_operation(
    model, half_life, max_small_tokens, monkeypatch
):
    monkeypatch.setattr(chain, "MAX_SMALL_CORPUS_TOKENS", max_small_tokens)
    rng, sampler = np.random.default_rng(7), OnlineGibbsSampler(model, 5, half_life)
    for step in range(12):
        sampler.add_documents(
            make_random_batch(rng, rng.choice([0, 1, 40]), ids=3 + 4 * step, days=step)
        )
        for _ in range(rng.choice([0, 5, 100])):
            sampler.resample_for(0)
        sampler.remove_documents(rng.permutation(len(sampler.corpus))[: rng.integers(4)].repeat(2))
        assert_counts_match_assignments(sampler)
    assert_counts_match_assignments(run_until_idle(sampler))
    sampler.remove_documents(np.arange(len(sampler.corpus)))
    assert (
        not run_until_idle(sampler)
        .get_word_topic_counts(np.arange(sampler.corpus.word_count))
        .any()
    )


@pytest.mark.parametrize("model", MODEL_NAMES)
@pytest.mark.parametrize("tips", [[], [(0, 0, 1, [])], [(3, 2, 0, [5])], [(0, 0, 2, [0] * 500)]])
def test_minimal_corpus_yields_bounded_priors(model, tips):
    sampler = fit_sampler(make_batch(tips), model, topics=3)
    priors = sampler.priors
    values = np.concatenate(
        [*priors[:3], priors.switch[list(get_variant(model).switches)], [priors.word]]
    )
    assert ((values > 5e-4) & (values < 2e3)).all()
    assert sampler.get_topic_totals().sum() == pytest.approx(len(sampler.corpus.words))
    assert not sampler.resample_for(1.0)


def test_seed_determines_assignments():
    runs = [
        fit_sampler(make_planted_batch(range(3), 60), seed=seed).corpus.assignments
        for seed in (1, 1, 2)
    ]
    assert (runs[0] == runs[1]).all()
    assert (runs[0] != runs[2]).any()


@pytest.mark.parametrize("model", ["aslda", "default"])
def test_restoring_keeps_counts_priors_and_topic_ids(model):
    batch = make_planted_batch(range(4), 600)
    original = fit_sampler(batch, model, topics=4)
    copy = OnlineGibbsSampler(
        model, 4, seed=5, state=json.loads(json.dumps(original.export_state()))
    )
    copy.add_documents(batch, original.get_assignments(np.arange(600)))
    assert (copy.chain.counts.word_topic == original.chain.counts.word_topic).all()
    assert copy.is_idle == (model != "default")  # which has yet to average its samples
    run_until_idle(copy)
    assert copy.export_state() == original.export_state()
    assert (copy.corpus.assignments == original.corpus.assignments).all()
    averaged = copy.get_word_topic_counts(np.arange(copy.corpus.word_count))
    assert (averaged % 1 != 0).any() == (model == "default")
    assert_counts_match_assignments(copy)
    assert (
        get_planted_topic_counts(copy).argmax(axis=1)
        == get_planted_topic_counts(original).argmax(axis=1)
    ).all()


def test_invalid_saved_assignments_are_resampled():
    sampler = OnlineGibbsSampler("vlda", 4)
    tips = make_batch([(0, 0, 1, [0, 1])] * 4)
    invalid_topic, invalid_switch = 4 * 8, 1
    values = np.array([24, 16, 8, invalid_topic, 0, 0, invalid_switch], np.uint16)
    sampler.add_documents(tips, Assignments(np.array([0, 2, 3, 5, 7]), values))
    assert sampler.corpus.assignments[:2].tolist() == [24, 16]
    assert set(sampler.corpus.assignments) <= {0, 8, 16, 24}
    assert_counts_match_assignments(sampler)


def test_half_life_weights_follow_event_time():
    sampler = OnlineGibbsSampler("default", 2, half_life=DAY)
    for day in range(20_000, 24_000, 100):
        sampler.add_documents(make_batch([(0, 0, 1, [0])], times=[day * DAY]))
    sampler.add_documents(make_batch([(1, 1, 1, [1]), (2, 2, 1, [2])], times=[23_898 * DAY, 0]))
    assert sampler.corpus.word_totals.tolist() == [1, 0.25, 0]
    assert sampler.get_topic_totals().sum() == 1.25


def test_changed_ids_are_exact():
    sampler = fit_sampler(make_planted_batch(range(3), 400))
    assert len(sampler.pop_changed_ids().words) == 60
    sampler.add_documents(make_batch([(7, 3, 1, [2, 70])]))
    assert [ids.tolist() for ids in run_until_idle(sampler).pop_changed_ids()] == [
        [2, 70],
        [3],
        [7],
    ]
    assert not any(map(len, sampler.pop_changed_ids()))
    sampler.remove_documents(np.array([400]))
    assert [ids.tolist() for ids in sampler.pop_changed_ids()] == [[2, 70], [3], [7]]
    assert not sampler.get_word_topic_counts(np.array([70])).any()


def test_posting_lists_return_newest_documents():
    sampler = OnlineGibbsSampler("vlda", 2)
    sampler.add_documents(make_batch([(0, venue, 1, [0]) for venue in (0, 2, 0, 0)]))
    offsets, tips = sampler.corpus.by_venue.list_documents(np.array([0, 1, 2, 0]), limit=2)
    assert (offsets.tolist(), tips.tolist()) == ([0, 2, 2, 3, 5], [3, 2, 1, 3, 2])


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("users", [-1], "negative"),
        ("words", [0, -1], "negative"),
        ("venues", [0, 1], "differ in length"),
        ("sentiments", [3], "sentiment"),
        ("times", [np.nan], "finite"),
        ("offsets", [0, 5], "offsets"),
        ("weights", [np.nan], "weights"),
    ],
)
def test_invalid_batch_is_rejected_atomically(column, values, message):
    sampler = OnlineGibbsSampler("default", 2)
    with pytest.raises(ValueError, match=message):
        sampler.add_documents(
            make_batch([(0, 0, 1, [0, 1])])._replace(**{column: np.array(values)})
        )
    assert len(sampler.corpus) == 0


def test_invalid_arguments_raise_value_error():
    for arguments in (("lda", 5), ("vlda", 0), ("vlda", 1025), ("vlda", 5, 0.0)):
        with pytest.raises(ValueError, match="must be"):
            OnlineGibbsSampler(*arguments)
    for other in (OnlineGibbsSampler("default", 4), OnlineGibbsSampler("aslda", 5)):
        with pytest.raises(ValueError, match="saved priors"):
            OnlineGibbsSampler("default", 5, state=other.export_state())
    with pytest.raises(ValueError, match="document ids"):
        OnlineGibbsSampler("vlda", 2).remove_documents(np.array([0]))
    with pytest.raises(ValueError, match="finite"):
        OnlineGibbsSampler("vlda", 2).set_peer_counts(
            np.array([0]), np.full((1, 2), np.nan), np.zeros(2)
        )
