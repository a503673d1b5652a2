"""The ranking kernels against a NumPy reference, and the served path against the exact one."""

import os
import subprocess
import sys

import numpy as np
import pytest

from sampler.ranking.candidates import MAX_TARGET_WORDS
from sampler.results import Query
from sampler.shard.parameters import GlobalParameters
from tests.sampler.ranking.reference import compute_prediction, normalize_rows
from tests.support.model_harness import ModelHarness, Tip, get_words, make_planted_tips


def build_queries(harness):
    known, other = harness.build_query("u1", "v1"), harness.build_query("u2", "v2")
    pool = harness.predictor.pool_vectors([*known.venue_vectors, *other.venue_vectors])
    return [
        known,
        harness.build_query("u3"),
        harness.build_query(venue="v3"),
        Query(),
        Query(friend_vectors=other.user_vectors, category_vectors=[pool]),
        known._replace(friend_vectors=other.user_vectors, category_vectors=[pool]),
    ]


def assert_matches_reference(harness, queries):
    predictor, parameters = harness.predictor, GlobalParameters.from_bytes(harness.parameters)
    for query in queries:
        words, topics, sentiments, _ = compute_prediction(predictor.table, parameters, query)
        np.testing.assert_allclose(predictor.predict_word_probabilities([query])[0], words, 1e-3)
        np.testing.assert_allclose(predictor.predict_topic_probabilities([query])[0], topics, 1e-3)
        served = list(predictor.predict([query])[0]["sentiment"].values())
        np.testing.assert_allclose(served, sentiments, atol=1e-5)


def test_default_model_matches_the_reference(harness):
    assert GlobalParameters.from_bytes(harness.parameters).training_size == len(harness.tips)
    assert_matches_reference(harness, build_queries(harness))


def test_decay_and_probability_floor_match_the_reference():
    harness = ModelHarness(half_life_days=30).learn_tips(make_planted_tips(1200)).run_until_idle()
    harness.learn_tips([Tip(f"new{index}", "fish1", "geoduck", day=10) for index in range(40)])
    queries = [harness.build_query("fan1", venue) for venue in ("fish1", "cafe1")]
    assert_matches_reference(harness, queries)


@pytest.mark.parametrize("model", ["vlda", "ulda", "alda", "aslda"])
def test_paper_models_match_equation_6(model):
    harness = ModelHarness(model).learn_tips(make_planted_tips(300)).run_until_idle()
    state, tip = harness.model._state, harness.tips[0]
    sampler, priors, first = state.sampler, state.sampler.priors, np.zeros(1, np.int32)
    query = harness.build_query(tip.user, tip.venue)
    # A user's nth most recent tip at one venue has the weight 1 / sqrt(n).
    user_tips = np.flatnonzero(state.corpus.users == 0)[::-1]
    venues = state.corpus.venues[user_tips].tolist()
    weights = [venues[: index + 1].count(venue) ** -0.5 for index, venue in enumerate(venues)]
    user_sentiments = np.bincount(state.corpus.sentiments[user_tips], weights, 3)
    sentiments = normalize_rows(user_sentiments + 10 * normalize_rows(state.sentiment_counts + 1))
    topics = normalize_rows(sampler.get_switch_counts(first)[0, :3] + priors.switch[:3]) @ [
        normalize_rows(sampler.get_venue_topic_counts(first)[0] + priors.venue),
        normalize_rows(sampler.get_user_topic_counts(first)[0] + priors.user),
        sentiments @ normalize_rows(sampler.get_sentiment_topic_counts() + priors.sentiment),
    ]
    words = np.arange(len(state.vocabulary))
    expected = topics @ normalize_rows(sampler.get_word_topic_counts(words).T + priors.word)
    actual = harness.predictor.score_words([query], state.vocabulary.hashes)[0]
    np.testing.assert_allclose(actual, expected, 1e-3)


def test_sampled_normalizer_is_close_to_the_exact_one(harness, held_out_tips):
    predictor = harness.predictor
    queries = [harness.build_query(tip.user, tip.venue) for tip in held_out_tips[:200]]
    queries += build_queries(harness)
    assert len(predictor.word_hashes) > 3000
    columns = slice(MAX_TARGET_WORDS + 5)
    exact = predictor.predict_word_probabilities(queries)[:, columns]
    ratios = predictor.score_words(queries, predictor.word_hashes[columns]) / exact
    errors = np.median(ratios, axis=1) - 1
    assert abs(errors.mean()) < 0.03
    assert np.abs(errors).mean() < 0.05
    assert np.abs(ratios - 1).max() < 0.2


def test_served_prediction_has_the_reference_top_words_and_sources(harness):
    table, parameters = harness.predictor.table, GlobalParameters.from_bytes(harness.parameters)
    queries = build_queries(harness)
    for query, prediction in zip(queries, harness.predictor.predict(queries), strict=True):
        words, topics, _, sources = compute_prediction(table, parameters, query)
        top = [table.surface_forms.index(word) for word in get_words(prediction)]
        # Only candidates are ranked, so a word at the end of the exact list may be missed.
        assert top[:3] == np.argsort(-words)[:3].tolist()
        assert words[top].sum() > 0.95 * np.sort(words)[-10:].sum()
        served = [entry["probability"] for entry in prediction["words"]]
        np.testing.assert_allclose(
            normalize_rows(np.array(served[:3])), normalize_rows(words[top[:3]]), 1e-3
        )
        np.testing.assert_allclose(served, words[top], 0.2)
        assert prediction["topics"][0]["id"] == topics.argmax()
        np.testing.assert_allclose(list(prediction["sources"].values()), sources, atol=0.04)


def test_score_words_gives_zero_for_an_unknown_word(harness):
    hashes = np.array([harness.predictor.word_hashes[0], 12345], np.uint64)
    assert (harness.predictor.score_words([Query()], hashes) > 0).tolist() == [[True, False]]


@pytest.mark.skipif(os.environ.get("TIPCAST_CHAOS") != "long", reason="recompiles every kernel")
def test_kernels_pass_with_bounds_checks(tmp_path):
    """Numba checks array indexing, but not the vector loads and stores of `sampler.simd`."""
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path), "TIPCAST_CHAOS": ""}
    paths = [f"tests/sampler/{name}" for name in ("ranking", "shard", "test_invariants.py")]
    command = [sys.executable, "-m", "pytest", "-xq", *paths, "tests/sampler/test_summaries.py"]
    subprocess.run(command, env=os.environ | variables, check=True)
