"""Invariants of every model, from the tips that it learns to the predictions that it serves."""

import json

import numpy as np
import pytest

from sampler.config import MODEL_NAMES
from tests.support.model_harness import ModelHarness, Tip, build_batch, get_words, make_planted_tips

TIPS = make_planted_tips(1200)
PAIRS = [("fan1", "fish1"), ("critic2", "cafe2"), ("fan1", "?"), ("?", "taco3"), ("?", "?")]
DEGENERATE_CORPORA = {
    "no tip": [],
    "one tip": [Tip("fan1", "fish1", "Lovely oysters")],
    "one word": [Tip(f"fan{index}", "fish1", "oysters") for index in range(1200)],
    "stop words": [Tip(f"fan{index}", "fish1", "it is what it is") for index in range(1200)],
    "no text": [Tip("fan1", "fish1", "")],
    "a very long tip": [Tip("fan1", "fish1", " ".join(tip.text for tip in TIPS)), *TIPS[:50]],
}


@pytest.fixture(scope="module", params=MODEL_NAMES)
def model_name(request):
    return request.param


@pytest.fixture(scope="module")
def harness(model_name):
    """No test may change it."""
    return ModelHarness(model_name).learn_tips(TIPS).run_until_idle()


def predict_pairs(harness):
    return [harness.predict(*pair) for pair in PAIRS]


def compute_distance(first, second, pairs=PAIRS):
    """Return the largest total variation distance between the two models' predictions."""
    distances = []
    for pair in pairs:
        left, right = (each.get_probabilities(each.build_query(*pair)) for each in (first, second))
        distances.append(sum(abs(left.get(word, 0) - right.get(word, 0)) for word in left | right))
    return max(distances) / 2


def assert_valid_outputs(harness):
    for prediction in predict_pairs(harness):
        json.dumps(prediction, allow_nan=False)
        assert sum(prediction["sentiment"].values()) == pytest.approx(1)
        assert sum(prediction["sources"].values()) == pytest.approx(1)
        for field in "topics", "words":
            probabilities = [entry["probability"] for entry in prediction[field]]
            assert probabilities == sorted(probabilities, reverse=True)
            assert sum(probabilities) <= 1.001
    predictor = harness.predictor
    outputs = harness.get_profile("fish1"), predictor.list_topics(), predictor.export_tables()
    json.dumps(outputs, allow_nan=False)


def test_seeded_runs_are_reproducible(model_name, harness):
    for seed in 0, 1:
        rerun = ModelHarness(model_name, seed=seed).learn_tips(TIPS).run_until_idle()
        assert (predict_pairs(rerun) == predict_pairs(harness)) == (seed == 0)


def test_prediction_is_independent_of_other_queries(harness):
    queries, expected = [harness.build_query(*pair) for pair in PAIRS], predict_pairs(harness)
    harness.predictor.predict_word_probabilities(queries)
    assert harness.predictor.predict(queries * 9) == expected * 9


def test_publishing_and_predicting_do_not_affect_learning(model_name, harness):
    observed = ModelHarness(model_name).learn_tips(TIPS)
    for _ in range(20):
        observed.model.run_background_step(0)
        predict_pairs(observed.publish_statistics())
    assert predict_pairs(observed.run_until_idle()) == predict_pairs(harness)


def test_distributions_sum_to_one_and_match_the_predictions(harness):
    assert_valid_outputs(harness)
    queries, predictor = [harness.build_query(*pair) for pair in PAIRS], harness.predictor
    for rows in [
        predictor.predict_word_probabilities(queries),
        predictor.predict_topic_probabilities(queries),
        predictor.get_topic_word_matrix(),
    ]:
        assert rows.sum(axis=1) == pytest.approx(1, abs=1e-4)
    for query, prediction in zip(queries, predict_pairs(harness), strict=True):
        exact = harness.get_probabilities(query)
        served = [entry["probability"] for entry in prediction["words"]]
        assert served == pytest.approx([exact[word] for word in get_words(prediction)], abs=1e-4)
        assert served == pytest.approx(sorted(exact.values())[:-11:-1], abs=1e-4)


@pytest.mark.parametrize("corpus", DEGENERATE_CORPORA)
def test_degenerate_corpus_yields_valid_outputs(model_name, corpus):
    harness = ModelHarness(model_name).publish_delta()
    if tips := DEGENERATE_CORPORA[corpus]:
        assert_valid_outputs(harness.learn_tips(tips))
    assert_valid_outputs(harness.run_until_idle())
    harness.model.remove_documents(np.arange(len(tips)))
    assert_valid_outputs(harness.publish_delta())
    assert_valid_outputs(harness.run_until_idle())
    assert not any(each["words"] or each["topics"] for each in predict_pairs(harness))


def test_basis_names_the_available_features(harness):
    predictions = predict_pairs(harness)
    expected = ["user+venue", "user+venue", "user", "venue", "global"]
    assert [prediction["basis"] for prediction in predictions] == expected
    assert all(
        len(prediction["words"]) == 10 and prediction["topics"] for prediction in predictions
    )


def test_restored_model_equals_the_saved_one(model_name, harness):
    documents, state = np.arange(len(TIPS)), json.loads(json.dumps(harness.model.export_state()))
    restored = harness.restore_copy(state=state).run_until_idle()
    assignments = [each.model.get_assignments(documents).values for each in (harness, restored)]
    assert np.array_equal(*assignments)
    assert restored.model.export_state() == state
    assert restored.get_vectors() == harness.get_vectors()
    if model_name == "default":
        # A checkpoint holds one sample, so the averaged counts are a new Monte Carlo estimate.
        retrained = ModelHarness(seed=1).learn_tips(TIPS).run_until_idle()
        assert (
            compute_distance(restored, harness) < 0.025 < compute_distance(retrained, harness) / 2
        )
    else:
        assert compute_distance(restored, harness) == 0


def test_removal_equals_never_having_learned(model_name, harness):
    """The control, `harness`, shares no assignments, priors or weights with the tested model."""
    secrets = [Tip(f"spy{i}", f"fish{i % 2 * 99 + 1}", "awful durian oysters") for i in range(120)]
    tested = ModelHarness(model_name).learn_tips(TIPS[:600] + secrets + TIPS[600:]).run_until_idle()
    distance_before = compute_distance(tested, harness, PAIRS[:1])
    assert "durian" in tested.dump_outputs("fish1")
    tested.model.remove_documents(np.arange(600, 720))
    assert "durian" not in tested.publish_statistics().dump_outputs("fish1")
    assert tested.predict("spy1", "fish100")["basis"] == "global"

    tested.run_until_idle()
    assert tested.model.get_sizes() == harness.model.get_sizes()
    assert tested.predictor.export_tables()["words"] == harness.predictor.export_tables()["words"]
    if model_name == "default":
        assert tested.get_vectors() == harness.get_vectors()
        assert compute_distance(tested, harness, PAIRS[:1]) < 0.02 < distance_before / 5
    else:
        # Two chains differ by sampling noise, so compare the counts with a recount of the rest.
        recounted = tested.restore_copy(np.r_[:600, 720:1320])
        assert tested.get_vectors() == recounted.get_vectors()
        assert compute_distance(tested, recounted) == 0


@pytest.mark.parametrize("part", ["counts", "priors"])
def test_nan_is_never_published(model_name, part):
    harness = ModelHarness(model_name).learn_tips(TIPS[:100])
    harness.model.partial_fit(build_batch(TIPS[100:200]))
    chain = harness.model._state.sampler.chain
    (chain.estimate.word_topic if part == "counts" else chain.priors.venue)[0] = np.nan
    with pytest.raises(ValueError, match="not published"):
        harness.publish_delta()
    assert_valid_outputs(harness)


def test_invalid_arguments_are_rejected_without_side_effects(model_name):
    harness, tips = ModelHarness(model_name), build_batch(TIPS[:3])
    with pytest.raises(ValueError, match="finite"):
        harness.model.partial_fit(tips._replace(times=np.full(3, np.nan)))
    with pytest.raises(ValueError, match="length 3"):
        harness.model.partial_fit(tips._replace(users=tips.users[:2]))
    with pytest.raises(ValueError, match="document ids"):
        harness.model.remove_documents([0])
    expected = predict_pairs(ModelHarness(model_name).learn_tips(TIPS[:50]))
    assert predict_pairs(harness.learn_tips(TIPS[:50])) == expected
