"""The network's gradient, and the quality of the trained model on held-out synthetic tips."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from sampler.predictor import Predictor
from sampler.ranking import layout, mlp
from sampler.ranking.components import ComponentIndex
from sampler.ranking.scorer import WordScorer, allocate_workspace
from sampler.shard.parameters import GlobalParameters
from sampler.shard.word_table import WordTable
from sampler.simd import LANES
from tests.support.model_harness import ModelHarness


def test_gradient_matches_finite_differences(harness):
    rng, table = np.random.default_rng(0), harness.predictor.table
    parameters = GlobalParameters.from_bytes(harness.parameters)
    scorer = WordScorer(ComponentIndex(table), parameters, allocate_workspace(table))
    scorer.network = rng.normal(0, 0.1, parameters.network.shape).astype(np.float32)
    queries = [harness.build_query(f"u{index}", f"v{index}") for index in range(3)]
    offsets = np.array([0, 3, 3, 14])
    batch = scorer.score(queries, (rng.integers(200, size=14, dtype=np.int32), offsets), 1)
    gradient = np.zeros((*scorer.network.shape, LANES), np.float32)
    mlp.add_gradient(scorer.network, batch, len(queries), gradient)

    def compute_loss(network):
        loss = 0.0
        for query, target_count in enumerate(np.diff(offsets)):
            values = [
                batch.read_values(query, offset) for offset in range(0, layout.BLOCK_SIZE, LANES)
            ]
            features = np.array(values[: layout.FEATURE_COUNT], np.float64).T
            inputs = np.hstack([features, np.tile(batch.context[query], (len(features), 1))])
            logits = np.maximum(inputs @ network[:, :-1].T, 0) @ network[:, -1]
            scores = sum(values[layout.BASE_SCORE // LANES :][:3]) * np.exp(logits)
            probabilities = scores / (scores @ values[layout.IMPORTANCE_WEIGHT // LANES])
            loss -= np.log(probabilities[len(scores) - target_count :]).sum()
        return loss

    network, expected = scorer.network.astype(np.float64), np.zeros(scorer.network.shape)
    for index in np.ndindex(network.shape):
        step = np.zeros(network.shape)
        step[index] = 1e-7
        expected[index] = (compute_loss(network + step) - compute_loss(network - step)) / 2e-7
    error = np.abs(gradient.sum(axis=2) - expected).max() / np.abs(expected).max()
    assert error < 0.001


def compute_perplexity(harness, tips, predictor):
    """Return the perplexity of the served path, with its sampled normalizer, on the known words."""
    hashes = dict(zip(predictor.table.surface_forms, predictor.word_hashes, strict=True))
    probabilities = [
        predictor.score_words(
            [harness.build_query(tip.user, tip.venue)], np.array(words, np.uint64)
        )[0]
        for tip in tips
        for words in [[hashes[word] for word in tip.text.split() if word in hashes]]
    ]
    return np.exp(-np.log(np.concatenate(probabilities)).mean())


def test_training_lowers_held_out_perplexity(harness, held_out_tips):
    parameters, untrained = GlobalParameters.from_bytes(harness.parameters), Predictor()
    untrained.table = harness.predictor.table
    untrained.update([parameters._replace(training_size=0).to_bytes()], [])
    trained_perplexity = compute_perplexity(harness, held_out_tips, harness.predictor)
    assert trained_perplexity < 0.8 * compute_perplexity(harness, held_out_tips, untrained)


def test_default_model_beats_the_best_unigram_baseline(harness, held_out_tips):
    counts = defaultdict(Counter)
    for tip in harness.tips:
        for entity in tip.venue, tip.user, "all":
            counts[entity].update(tip.text.split())
    totals = defaultdict(int, {entity: words.total() for entity, words in counts.items()})
    rows = [
        [(counts[entity][word], totals[entity]) for entity in (tip.venue, tip.user, "all")]
        for tip in held_out_tips
        for word in tip.text.split()
        if word in counts["all"]
    ]
    word_counts, total_counts = np.array(rows).transpose(2, 0, 1)
    baseline = min(
        np.exp(-np.log(word_counts @ weights / (total_counts @ weights)).mean())
        for user_weight in (0, 0.1, 0.2, 0.4, 0.8)
        for pseudocount in (50, 100, 200, 400, 800)
        for weights in [[1, user_weight, pseudocount / totals["all"]]]
    )
    assert compute_perplexity(harness, held_out_tips, harness.predictor) < 0.7 * baseline


def test_prequential_sums_score_tips_before_they_are_learned(harness, held_out_tips):
    copy = harness.restore_copy()
    tips = held_out_tips[:128]
    expected = compute_perplexity(copy, tips[::8], copy.predictor)
    sums = copy.learn_tips(tips).model.get_prequential_sums()
    assert np.exp(-sums["model"] / sums["words"]) == pytest.approx(expected, 1e-4)
    assert sums["counting"] < sums["model"]


def test_training_reads_the_term_vectors_of_peers(harness):
    class RecordingLookup:
        pair_count = 0

        def fetch_vectors(self, user_hashes, venue_hashes):
            self.pair_count += len(user_hashes)
            return [harness.build_query("u1", "v1")] * len(venue_hashes)

    networks, lookup = [], RecordingLookup()
    for peer_lookup in None, lookup:
        shard = ModelHarness().learn_tips(harness.tips[:1000])
        shard.model.set_peers(WordTable(6), peer_lookup)
        networks.append(shard.run_until_idle().model.export_state()["blend"]["network"])
    assert lookup.pair_count > 900
    assert networks[0] != networks[1]
