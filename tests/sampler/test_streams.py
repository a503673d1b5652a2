"""The default model on streams with planted changes. All tips are synthetic."""

import numpy as np
import pytest

from benchmarks.synthetic import spell_word
from sampler.results import Query
from services.sample import generate_sample_events
from tests.support.model_harness import (
    INITIAL_TOPICS,
    SENTIMENT_WORDS,
    TOPIC_WORDS,
    ModelHarness,
    Tip,
    get_words,
    make_planted_tips,
    make_sample_tips,
)

TIPS = make_planted_tips(3000)


@pytest.fixture
def harness():
    return ModelHarness().learn_tips(TIPS).run_until_idle()


def get_top_topic(harness, venue):
    return harness.predict(venue=venue)["topics"][0]


def test_top_topic_depends_on_venue_and_sentiment_on_user(harness):
    for topic_name in INITIAL_TOPICS:
        for role, sentiment in ("fan", "positive"), ("critic", "negative"):
            prediction = harness.predict(f"{role}5", f"{topic_name}5", word_count=8)
            assert set(prediction["topics"][0]["words"][:3]) <= set(TOPIC_WORDS[topic_name])
            assert set(get_words(prediction)) == {*TOPIC_WORDS[topic_name], *SENTIMENT_WORDS[role]}
            assert prediction["sentiment"][sentiment] > 0.7


@pytest.mark.parametrize("earlier_tips", [0, 5000])
def test_new_dish_ranks_in_the_top_words_after_thirty_tips(earlier_tips):
    tips = make_sample_tips()
    venue_tips = [tip for tip in tips if tip.venue == "harbor-oyster-bar"]
    repeated_tips = [
        venue_tips[n % len(venue_tips)]._replace(user=f"guest{n}") for n in range(earlier_tips)
    ]
    harness = ModelHarness(topic_count=48).learn_tips(tips + repeated_tips).run_until_idle()
    harness.learn_tips([Tip(f"new{n}", "harbor-oyster-bar", "Had the geoduck") for n in range(30)])
    for user in "u1", "u17", "stranger":
        assert "geoduck" in get_words(harness.predict(user, "harbor-oyster-bar"))
    assert "geoduck" in harness.predict(venue="harbor-oyster-bar")["distinctive_words"]
    assert "geoduck" not in get_words(harness.predict("u1", "copper-kettle-coffee"))


def test_emerging_topic_gets_an_id_and_the_others_keep_theirs(harness):
    def identify_topics():
        return {
            topic["id"]: name
            for topic in harness.predictor.list_topics()
            for name, words in TOPIC_WORDS.items()
            if len(set(topic["words"][:3]) & set(words)) == 3
        }

    before = identify_topics()
    for seed in range(1, 6):
        harness.learn_tips(make_planted_tips(200, seed, topics=[*TOPIC_WORDS])).run_until_idle()
    after, sushi = identify_topics(), get_top_topic(harness, "sushi0")
    assert set(sushi["words"][:6]) == set(TOPIC_WORDS["sushi"])
    # A planted topic may have had two ids, of which the emerging topic takes one.
    assert after == before | {sushi["id"]: "sushi"}
    assert set(after.values()) == set(TOPIC_WORDS)


def compute_perplexity(harness, tips, build_query):
    log_probabilities = []
    for tip in tips:
        probabilities = harness.get_probabilities(build_query(tip))
        log_probabilities += [
            np.log(probabilities[word])
            for word in tip.text.lower().split()
            if word in probabilities
        ]
    return np.exp(-np.mean(log_probabilities))


def test_new_user_backs_off_to_friends():
    tips, new_users = make_sample_tips(), {f"u{number}" for number in range(1, 361, 7)}
    harness = (
        ModelHarness(topic_count=48)
        .learn_tips([tip for tip in tips if tip.user not in new_users])
        .run_until_idle()
    )
    friends = {user: [] for user in new_users}
    for event in generate_sample_events()["friends"]:
        friends.get(event["user"], []).extend(harness.build_query(event["friend"]).user_vectors)

    def query_alone(tip):
        return harness.build_query(venue=tip.venue)

    def query_with_friends(tip):
        return query_alone(tip)._replace(friend_vectors=friends[tip.user])

    held_out = [tip for tip in tips if tip.user in new_users]
    assert compute_perplexity(harness, held_out, query_with_friends) < 0.95 * compute_perplexity(
        harness, held_out, query_alone
    )
    assert (
        harness.predictor.predict([query_with_friends(held_out[0])])[0]["basis"] == "friends+venue"
    )


def test_new_venue_backs_off_to_categories(harness):
    pool = harness.predictor.pool_vectors(
        [harness.build_query(venue=f"cafe{n}").venue_vectors[0] for n in range(8)]
    )
    (prediction,) = harness.predictor.predict([Query(category_vectors=[pool])], word_count=8)
    assert prediction["basis"] == "categories"
    assert set(TOPIC_WORDS["cafe"]) <= set(get_words(prediction))
    query = harness.build_query(venue="fish0")
    assert harness.predictor.predict([query._replace(category_vectors=[pool])]) == [
        harness.predict("", "fish0")
    ]


def move_to_corner(tips):
    return [tip._replace(user=f"{tip.user}-{n}", venue="corner") for n, tip in enumerate(tips)]


def get_corner_topic(harness):
    probabilities = harness.get_probabilities(harness.build_query(venue="corner"))
    return max(
        TOPIC_WORDS,
        key=lambda topic_name: sum(probabilities.get(word, 0) for word in TOPIC_WORDS[topic_name]),
    )


@pytest.mark.parametrize(("half_life", "topic_name"), [(None, "fish"), (30, "cafe")])
def test_under_a_half_life_a_few_new_tips_outweigh_many_old_ones(half_life, topic_name):
    harness = ModelHarness(half_life_days=half_life).learn_tips(
        TIPS + move_to_corner(make_planted_tips(80, 1, ["fish"]))
    )
    harness.learn_tips(
        make_planted_tips(600, 2, day=200)
        + move_to_corner(make_planted_tips(20, 3, ["cafe"], day=200))
    )
    assert get_corner_topic(harness.run_until_idle()) == topic_name


@pytest.mark.parametrize("late_tips", [80, 1000])
def test_late_tips_decay_by_their_own_time(late_tips):
    harness = ModelHarness(half_life_days=30).learn_tips(make_planted_tips(1200, day=400))
    harness.learn_tips(move_to_corner(make_planted_tips(20, 3, ["cafe"], day=400))).run_until_idle()
    late = [
        tip._replace(user=f"late{n}")
        for n, tip in enumerate(make_planted_tips(late_tips, 1, ["fish"]))
    ]
    harness.learn_tips([tip._replace(venue="corner") for tip in late]).run_until_idle()
    assert get_corner_topic(harness) == "cafe"


def test_fully_decayed_words_are_removed():
    harness = (
        ModelHarness(half_life_days=1)
        .learn_tips(make_planted_tips(300, topics=["sushi"]))
        .run_until_idle()
    )
    harness.learn_tips(make_planted_tips(1200, day=1000)).run_until_idle()
    assert "wasabi" not in harness.dump_outputs("sushi0")
    assert set(get_top_topic(harness, "fish0")["words"][:3]) <= set(TOPIC_WORDS["fish"])


def make_unique_word_tips():
    words = spell_word(np.arange(5000, 155_000)).to_numpy(zero_copy_only=False).astype(str)
    texts = map(" ".join, np.char.add("zq", words).reshape(-1, 50))
    return [Tip(f"bot{n}", "harbor-oyster-bar", text) for n, text in enumerate(texts)]


def make_copies(venues):
    return [Tip("bot", venue, "latte salsa naan") for venue in venues]


@pytest.mark.parametrize(
    "make_spam",
    [
        make_unique_word_tips,
        lambda: make_copies(["harbor-oyster-bar"] * 1000),
        lambda: make_copies(f"stall{n}" for n in range(1000)),
    ],
    ids=["unique words", "copies at one venue", "copies at many"],
)
def test_spam_dominates_no_prediction_and_no_topic(make_spam, sample_harness):
    harness = sample_harness.restore_copy().learn_tips(make_spam())
    assert harness.model.get_sizes()["words"] <= 2100
    for _ in "immediately", "when idle":
        for venue in "harbor-oyster-bar", "copper-kettle-coffee":
            words = get_words(harness.predict(venue=venue))
            assert set(get_words(sample_harness.predict(venue=venue, word_count=2))) <= set(words)
            assert not {"salsa", "naan"} & set(words)
        assert "zq" not in harness.dump_outputs("harbor-oyster-bar")
        topics = harness.predictor.list_topics()
        assert len(topics) >= 24  # The sample has as many topics.
        assert not any({"latte", "salsa", "naan"} <= set(topic["words"]) for topic in topics)
        harness.run_until_idle()


@pytest.mark.parametrize("min_word_users", [1, 3, 5])
def test_word_is_visible_only_from_min_word_users(min_word_users):
    harness = ModelHarness(min_word_users=min_word_users).learn_tips(TIPS[:300])
    for users in range(1, min_word_users + 1):
        assert "geoduck" not in harness.dump_outputs("fish0")
        harness.learn_tips(
            [Tip(f"new{users}", f"fish{n}", "geoduck") for n in range(8)]
        ).run_until_idle()
    assert "geoduck" in get_words(harness.predict(venue="fish0", word_count=100))
