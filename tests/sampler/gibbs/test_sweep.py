"""The kernel draws from the right distribution."""

from collections import Counter

import numpy as np
import pytest

from sampler.config import MODEL_NAMES, get_variant
from sampler.gibbs.counts import update_counts
from sampler.gibbs.entity_unigrams import compute_unigram_probabilities
from sampler.gibbs.priors import Priors
from sampler.gibbs.sampler import OnlineGibbsSampler
from sampler.gibbs.sweep import run_sweep
from sampler.gibbs.token_batch import BLOCK_SIZE, build_token_batch
from tests.sampler.gibbs import reference
from tests.sampler.gibbs.corpora import (
    WORDS_PER_TOPIC,
    compute_perplexity,
    fit_sampler,
    make_batch,
    make_planted_batch,
    make_random_batch,
    normalize_rows,
)


def make_asymmetric_priors(model, topics):
    rng = np.random.default_rng(topics)
    venue, user, sentiment = rng.uniform(0.1, 1, (3, topics)).astype(np.float32)
    switch = np.zeros(5, np.float32)
    switch[list(get_variant(model).switches)] = np.array([0.7, 0.4, 0.5, 20, 30])[
        list(get_variant(model).switches)
    ]
    return Priors(venue, user, sentiment, switch, 0.3)


def assert_drawn_from(observed, probabilities):
    """Pearson's statistic is within five standard deviations of its mean."""
    assert not observed[probabilities == 0].any()
    expected = probabilities * observed.sum()
    rare = expected < 5
    observed = np.append(observed[~rare], observed[rare].sum())
    expected = np.append(expected[~rare], max(expected[rare].sum(), 1))
    assert ((observed - expected) ** 2 / expected).sum() < len(observed) + 5 * np.sqrt(
        2 * len(observed)
    )


@pytest.mark.parametrize(
    ("model", "topics"),
    [(model, 11) for model in MODEL_NAMES]
    + [("vlda", 1), ("vlda", 8), ("vlda", 200), ("default", 52)],
)
def test_every_block_slot_matches_reference_conditional(model, topics):
    sampler = OnlineGibbsSampler(model, topics)
    chain, corpus = sampler.chain, sampler.corpus
    chain.priors = make_asymmetric_priors(model, topics)
    sampler.add_documents(make_random_batch(np.random.default_rng(1), 50))
    chain.resample_batch(chain.build_batch(np.arange(len(corpus))), 3)
    tips = np.flatnonzero(corpus.weights)[:14]
    token_batch = build_token_batch(
        corpus, tips, compute_unigram_probabilities(corpus, tips, 100, corpus.weights)
    )
    token_batch = token_batch._replace(
        block_size=BLOCK_SIZE, words=token_batch.words[:BLOCK_SIZE], weights=0 * token_batch.weights
    )
    assert len(token_batch.words) == BLOCK_SIZE

    # With its weights at zero the block is drawn again and again from the same counts.
    workspace, draws = chain.create_workspace(), np.empty((20_000, BLOCK_SIZE), np.uint16)
    for row in draws:
        run_sweep(chain.counts, token_batch, workspace, True)
        row[:] = token_batch.assignments[:BLOCK_SIZE]

    tokens, assignments = (
        reference.list_tokens(corpus),
        reference.unpack_assignments(corpus.assignments),
    )
    codes = [8 * topic + switch for switch, topic in reference.list_choices(chain.priors)]
    assert np.isin(draws, codes).all()
    for slot, position in enumerate(token_batch.positions[:BLOCK_SIZE]):
        extended = [*tokens, tokens[position]], [*assignments, assignments[position]]
        expected = reference.compute_conditional(
            *extended, len(tokens), chain.priors, chain.vocabulary_size
        )
        assert_drawn_from(np.bincount(draws[:, slot], minlength=8 * topics)[codes], expected)


@pytest.mark.parametrize("model", MODEL_NAMES)
def test_the_chain_has_the_exact_posterior_of_a_tiny_corpus(model):
    sampler = OnlineGibbsSampler(model, 2)
    chain = sampler.chain
    chain.priors = make_asymmetric_priors(model, 2)
    sampler.add_documents(make_batch([(0, 0, 2, [0, 1]), (1, 0, 2, [0]), (0, 1, 0, [1])]))
    token_batch, workspace, visits = (
        chain.build_batch(np.arange(3)),
        chain.create_workspace(),
        Counter(),
    )
    order = np.argsort(token_batch.positions)
    for _ in range(12_000):
        for _ in range(4):  # so that samples are as good as independent
            run_sweep(chain.counts, token_batch, workspace, True)
        visits[tuple(reference.unpack_assignments(token_batch.assignments[order]))] += 1

    exact = reference.compute_posterior(
        reference.list_tokens(sampler.corpus), chain.priors, vocabulary_size=2
    )
    assert set(visits) <= set(exact)
    assert_drawn_from(np.array([visits[state] for state in exact]), np.array([*exact.values()]))


def add_entity_words(batch):
    """Some words become the venue's or the user's own, for the unigram distributions."""
    venues, users = (ids.repeat(np.diff(batch.offsets)) for ids in (batch.venues, batch.users))
    pick, first = np.random.default_rng(len(venues)).random(len(venues)), 4 * WORDS_PER_TOPIC
    words = np.select(
        [pick < 0.16, pick < 0.24], [first + venues, first + 120 + users], batch.words
    )
    return batch._replace(words=words.astype(np.int32))


@pytest.mark.parametrize("model", ["aslda", "default"])
def test_blocked_sampling_matches_exact_sampling(model):
    batch, held_out = (
        add_entity_words(make_planted_batch(range(4), n, seed=n, users=100)) for n in (1200, 900)
    )
    start, results = fit_sampler(batch, model, topics=8), []
    for block_size in (1, BLOCK_SIZE):
        sampler = OnlineGibbsSampler(model, 8, state=start.export_state())
        sampler.add_documents(batch, start.get_assignments(np.arange(1200)))
        sampler.chain.block_size, sampler.chain.average = block_size, None
        token_batch, perplexities, switches = sampler.chain.build_batch(np.arange(1200)), [], 0
        assert token_batch.block_size == block_size
        for _ in range(40):
            sampler.chain.resample_batch(token_batch, 5)
            perplexities.append(compute_perplexity([sampler], held_out))
            switches += sampler.get_switch_counts(np.arange(100)).sum(axis=0)
        results.append((np.mean(perplexities), normalize_rows(switches)))
    (exact, exact_proportions), (blocked, blocked_proportions) = results
    assert blocked == pytest.approx(exact, rel=0.02)
    assert blocked_proportions == pytest.approx(exact_proportions, abs=0.03)


def test_totals_keep_counting_past_two_to_the_24():
    sampler = OnlineGibbsSampler("aslda", 1)
    sampler.add_documents(make_batch([(0, 0, 1, [0] * 99)]))
    counts, token_batch = sampler.chain.counts, build_token_batch(sampler.corpus, np.arange(1))
    before = counts.sentiment_topic[1, 0]
    counts.topic_totals[0] += 2**25
    counts.sentiment_topic[1, 0] += 2**25
    update_counts(counts, token_batch, 1.0)
    assert before > 0
    assert (counts.topic_totals[0], counts.sentiment_topic[1, 0]) == (
        2**25 + 198,
        2**25 + 2 * before,
    )


def test_unigrams_count_newest_other_documents():
    sampler = OnlineGibbsSampler("default", 2)
    sampler.add_documents(make_batch([(0, 0, 1, [0, 0]), (1, 0, 1, [0, 1, 1]), (0, 0, 1, [1])]))
    by_venue, by_user = compute_unigram_probabilities(
        sampler.corpus, np.arange(3), 2, sampler.corpus.weights
    )
    assert by_venue == pytest.approx([1 / 104, 1 / 104, 0, 1 / 101, 1 / 101, 2 / 103])
    assert not by_user.any()
