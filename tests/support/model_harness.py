"""Synthetic tips with planted topics and sentiments, and a model with an in-memory view."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from language.hashing import hash_strings
from language.sentiment import Lexicon
from language.texts import Texts
from sampler.config import SECONDS_PER_DAY, TopicModelConfig
from sampler.model import Tips, TopicModel
from sampler.predictor import Predictor
from sampler.results import Query
from services.sample import generate_sample_events
from streams.events.timestamps import parse_timestamp

LEXICON = Lexicon()
START_TIME = 1.7e9
TOPIC_WORDS = {
    "fish": ["oysters", "chowder", "lobster", "clams", "scallops", "mussels"],
    "cafe": ["espresso", "latte", "mocha", "scone", "muffin", "croissant"],
    "taco": ["taco", "burrito", "salsa", "nachos", "guacamole", "tortilla"],
    "sushi": ["maki", "sashimi", "wasabi", "tempura", "miso", "nigiri"],
}
INITIAL_TOPICS = ("fish", "cafe", "taco")
SENTIMENT_WORDS = {"fan": ["delicious", "wonderful"], "critic": ["soggy", "awful"]}


class Tip(NamedTuple):
    user: str
    venue: str
    text: str
    day: float = 0.0
    is_dated: bool = True


def make_planted_tips(count, seed=0, topics=INITIAL_TOPICS, day=0.0):
    """A venue such as `fish3` has one topic, and a user such as `critic7` has one sentiment."""
    rng, tips = np.random.default_rng(seed), []
    pairs = rng.choice(topics, count), rng.choice([*SENTIMENT_WORDS], count)
    for topic, role in zip(*pairs, strict=True):
        text = " ".join([rng.choice(SENTIMENT_WORDS[role]), *rng.choice(TOPIC_WORDS[topic], 4)])
        tips.append(Tip(f"{role}{rng.integers(40)}", f"{topic}{rng.integers(8)}", text, day))
    return tips


def make_sample_tips():
    return [
        Tip(tip["user"], tip["venue"], tip["text"], seconds / SECONDS_PER_DAY)
        for tip in generate_sample_events()["tips"]
        for seconds in [parse_timestamp(tip["time"]) - START_TIME]
    ]


def build_batch(tips):
    users, venues, texts, days, is_dated = zip(*tips, strict=True)
    times = START_TIME + SECONDS_PER_DAY * np.array(days)
    hashes = hash_strings(users), hash_strings(venues)
    return Tips(*hashes, Texts.from_strings(texts), times, np.array(is_dated))


def get_words(prediction):
    return [entry["word"] for entry in prediction["words"]]


class ModelHarness:
    """One shard, published to dicts as a worker publishes it to the view."""

    def __init__(self, model="default", topic_count=6, state=None, **config):
        self.model = TopicModel(TopicModelConfig(model, topic_count, **config), LEXICON, state)
        self.predictor = Predictor()
        self.tips, self.statistics, self.parameters = [], b"", b""
        self.user_vectors, self.venue_vectors = defaultdict(bytes), defaultdict(bytes)

    def learn_tips(self, tips, assignments=None):
        self.model.partial_fit(build_batch(tips), assignments)
        self.tips += tips
        return self.publish_delta()

    def publish_delta(self):
        delta = self.model.export_delta(full_snapshot=not self.parameters)
        self.user_vectors.update(zip(delta.user_hashes.tolist(), delta.user_vectors, strict=True))
        self.venue_vectors.update(
            zip(delta.venue_hashes.tolist(), delta.venue_vectors, strict=True)
        )
        self.parameters = delta.parameters
        self.predictor.apply_word_delta(delta.word_delta)
        self.predictor.update([self.parameters], [self.statistics])
        return self

    def publish_statistics(self):
        self.statistics = self.model.export_statistics(
            lambda documents: Texts.from_strings(self.tips[index].text for index in documents)
        )
        return self.publish_delta()

    def run_until_idle(self):
        while not self.model.is_idle:
            assert self.model.run_background_step(1.0)
        return self.publish_statistics()

    def restore_copy(self, order=None, state=None):
        """Return a new harness, restored from the documents `order` (by default, all)."""
        config, order = self.model.config, np.arange(len(self.tips)) if order is None else order
        copy = ModelHarness(config.model, config.topic_count, state or self.model.export_state())
        copy.learn_tips([self.tips[index] for index in order], self.model.get_assignments(order))
        return copy.publish_statistics()

    def get_vectors(self):
        return {
            key: value for key, value in (self.user_vectors | self.venue_vectors).items() if value
        }

    def build_query(self, user="", venue=""):
        user_hash, venue_hash = hash_strings([user, venue]).tolist()
        return Query([self.user_vectors[user_hash]], [self.venue_vectors[venue_hash]])

    def predict(self, user="", venue="", word_count=10):
        return self.predictor.predict([self.build_query(user, venue)], word_count=word_count)[0]

    def get_profile(self, venue):
        return self.predictor.get_profile(self.build_query(venue=venue).venue_vectors)

    def get_probabilities(self, query):
        """Return the probability of every word, visible or not, by its surface form."""
        row = self.predictor.predict_word_probabilities([query])[0]
        forms = self.predictor.table.surface_forms
        return {forms[word]: float(row[word]) for word in np.flatnonzero(row)}

    def dump_outputs(self, venue):
        """Return, as one string, everything that a reader can see of `venue` and the topics."""
        outputs = self.predict(venue=venue, word_count=1000), self.get_profile(venue)
        return repr([outputs, self.predictor.list_topics(), self.predictor.export_tables()])
