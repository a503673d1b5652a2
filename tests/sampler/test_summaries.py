"""Labels, names, history and examples. All tips are synthetic."""

import numpy as np
import pytest

from language.hashing import hash_strings
from language.word_filter import get_word_filter
from sampler.predictor import Predictor
from sampler.summaries.names import AnchoredName
from tests.support.model_harness import (
    TOPIC_WORDS,
    ModelHarness,
    Tip,
    get_words,
    make_planted_tips,
)

TIPS = make_planted_tips(600)


def get_top_topic(harness, venue):
    topic_id = harness.predict(venue=venue)["topics"][0]["id"]
    return next(topic for topic in harness.predictor.list_topics() if topic["id"] == topic_id)


def train_model(tips, **config):
    return ModelHarness(**config).learn_tips(tips).run_until_idle()


def test_sample_has_one_rising_topic(sample_harness):
    (topic,) = [topic for topic in sample_harness.predictor.list_topics() if topic["rising"]]
    assert topic["words"][0] == "matcha"
    assert "matcha" in topic["examples"][0].lower()
    assert topic["history"][-1]["share"] > 5 * topic["history"][0]["share"]


def test_unused_topics_are_not_listed(sample_harness):
    topics = sample_harness.predictor.list_topics()
    assert 20 <= len(topics) < 48
    assert min(topic["share"] for topic in topics) > 0.001


def test_labels_are_presentable_phrases(sample_harness):
    seafood = get_top_topic(sample_harness, "harbor-oyster-bar")
    assert "lobster roll" in seafood["phrases"]
    assert "lobster roll" in seafood["label"].split(", ")
    for topic in sample_harness.predictor.list_topics():
        assert all(map(get_word_filter().is_presentable, topic["label"].split(", ")))


def test_restart_changes_no_label_and_no_trend(sample_harness):
    def describe_topics(harness):
        fields = "label", "words", "phrases", "examples", "history", "trend", "rising"
        return {t["id"]: [t[field] for field in fields] for t in harness.predictor.list_topics()}

    # A worker restores one partition after the other, so the documents get other ids.
    partitions = hash_strings(tip.venue for tip in sample_harness.tips) % np.uint64(6)
    restored = sample_harness.restore_copy(np.argsort(partitions, kind="stable"))
    assert describe_topics(restored) == describe_topics(sample_harness)
    assert describe_topics(restored.run_until_idle()) == describe_topics(sample_harness)


def test_filtered_words_reach_no_label_and_unsafe_words_no_list():
    text = "great fucking geoduck http, ask for Maria or Zoltan at Rivalo with acme"
    tips = [Tip(f"guest{index}", "inn", text) for index in range(100)]
    harness = train_model(TIPS + tips, word_filter="acme")
    prediction, topics = harness.predict(venue="inn"), harness.predictor.list_topics()
    assert {"great", "geoduck", "maria", "acme"} <= set(get_words(prediction))
    assert not {"fucking", "http"} & set(get_words(harness.predict(venue="inn", word_count=1000)))
    assert prediction["distinctive_words"] == ["geoduck"]
    shown = repr([[topic[field] for field in ("label", "words", "phrases")] for topic in topics])
    for word in "great", "fuck", "http", "maria", "zoltan", "rivalo", "acme":
        assert word not in shown


def test_distinctive_fragments_become_their_phrase_and_need_two_authors():
    tips = [Tip(f"guest{index}", "inn", "the prix fixe") for index in range(9)]
    harness = train_model(
        [*TIPS, *tips, Tip("guest0", "inn", "scone"), Tip("guest0", "inn", "scone")]
    )
    assert harness.get_profile("inn")["distinctive_words"] == ["prix fixe"]


def test_profile_topics_list_only_the_words_of_the_venue():
    harness = train_model(TIPS + [Tip(f"fan{index}", "inn", "oysters clams") for index in range(9)])
    topics = harness.get_profile("inn")["topics"]
    assert {word for topic in topics for word in topic["words"]} == {"oysters", "clams"}


def test_name_follows_its_words_or_is_detached():
    harness = train_model(TIPS)
    name = harness.predictor.create_topic_name(get_top_topic(harness, "fish0")["id"], "Raw bar")
    others = [train_model(TIPS, seed=seed) for seed in (1, 2, 3)]
    assert any(get_top_topic(other, "fish0")["id"] != name.topic for other in others)
    for other in harness, *others:
        other.predictor.set_topic_names([name])
        (topic,) = [topic for topic in other.predictor.list_topics() if topic["name"]]
        assert topic["label"] == topic["name"] == "Raw bar"
        assert set(topic["words"][:3]) <= set(TOPIC_WORDS["fish"])
        assert other.predictor.create_topic_name(topic["id"], "Seafood").id == name.id
        assert other.predictor.list_detached_names() == []

    unrelated = train_model(make_planted_tips(600, topics=["cafe", "taco", "sushi"]))
    unrelated.predictor.set_topic_names([name])
    assert not any(topic["name"] for topic in unrelated.predictor.list_topics())
    assert [entry["name"] for entry in unrelated.predictor.list_detached_names()] == ["Raw bar"]


def test_format_1_name_is_anchored_only_by_a_format_1_state():
    harness = train_model(TIPS)
    topic_id, state = get_top_topic(harness, "fish0")["id"], harness.model.export_state()
    del state["format_1_words"]
    upgraded = harness.restore_copy(state=state)
    for each, expected in (
        (upgraded, "Raw bar"),
        (upgraded.restore_copy(), "Raw bar"),
        (harness, None),
    ):
        each.predictor.set_topic_names([AnchoredName(str(topic_id), topic_id, "Raw bar", ())])
        assert get_top_topic(each, "fish0")["name"] == expected
        assert len(each.predictor.list_detached_names()) == (expected is None)


def make_dated_tips(days, tips_per_day):
    """Sushi appears in the last quarter of `days`."""
    return [
        tip._replace(user=f"{tip.user}-{index}")
        for index, day in enumerate(days)
        for topics in [["sushi" if index >= 0.75 * len(days) else "cafe", "fish"]]
        for tip in make_planted_tips(tips_per_day, index, topics, day)
    ]


@pytest.mark.parametrize(
    ("tips", "is_rising"),
    [
        (make_dated_tips(range(8), 100), True),
        ([tip._replace(is_dated=False) for tip in make_dated_tips(range(8), 100)], False),
        (make_dated_tips(np.arange(8) / 86_400, 100), False),
        (make_dated_tips(np.arange(8) / 8, 100), False),
        (make_dated_tips([0, 0, 0, 30], 200), False),
        (make_dated_tips(range(8), 25), False),
        (
            [
                t._replace(user="bot") if "sushi" in t.venue else t
                for t in make_dated_tips(range(8), 110)
            ],
            False,
        ),
    ],
    ids=["enough", "undated", "seconds", "hours", "two imports", "few tips", "one author"],
)
def test_trend_needs_real_dates_and_enough_data(tips, is_rising):
    topics = train_model(tips, min_word_users=1).predictor.list_topics()
    sushi = [topic for topic in topics if topic["words"][0] in TOPIC_WORDS["sushi"]]
    assert any(topic["rising"] for topic in sushi) == is_rising


def test_history_has_every_period_and_only_dated_tips():
    tips = make_dated_tips([0, 1, 2, 200], 100) + make_planted_tips(1, day=-15_000)
    undated = [tip._replace(is_dated=False) for tip in make_planted_tips(100, day=100)]
    harness = train_model(tips + undated)
    history = harness.predictor.list_topics()[0]["history"]
    assert set(np.diff([period["start"] for period in history])) == {16 * 86_400}
    assert [period["tip_count"] for period in history] == [300, *[0] * (len(history) - 2), 100]
    assert len(history) >= 13

    # A second shard with another range and period length adds to the same axis.
    other, predictor = train_model(make_dated_tips([199, 200], 50)), Predictor()
    predictor.table = harness.predictor.table
    predictor.update([harness.parameters], [harness.statistics, other.statistics])
    merged = predictor.list_topics()[0]["history"]
    assert [period["start"] for period in merged] == [period["start"] for period in history]
    assert sum(period["tip_count"] for period in merged) == 500


def test_copies_by_many_authors_are_one_example():
    copies = [
        Tip(f"bot{index}", "fish0", "Wonderful oysters, chowder, lobster!") for index in range(99)
    ]
    harness = train_model(TIPS + copies + [tip._replace(user="bot") for tip in TIPS[:200]])
    examples = [text for topic in harness.predictor.list_topics() for text in topic["examples"]]
    assert len(examples) == len(set(examples))
    assert len(get_top_topic(harness, "fish0")["examples"]) == 3
