"""The served models, trained, published and queried as a worker and a reader do it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from language.arrays import Float32Array
from language.hashing import HashIndex, hash_strings
from language.sentiment import SENTIMENTS
from language.texts import Texts
from sampler.cold_start import select_categories, select_pool_members
from sampler.config import SENTIMENT, ModelName, TopicModelConfig
from sampler.evaluation.metrics import Predictions, Topics
from sampler.evaluation.split import Split
from sampler.model import Tips, TopicModel
from sampler.predictor import Predictor
from sampler.results import Prediction, Query

Categories = Mapping[str, Sequence[str]]

STREAM_BATCH = 500


def fit_batch(name: ModelName, split: Split, topics: int, seed: int) -> Predictions:
    reader = _Reader(
        split, _run_until_idle(_train_model(name, split, topics, seed, split.train.size))
    )
    return reader.predict(reader.build_queries())


def fit_streamed(split: Split, topics: int, seed: int) -> Iterator[Predictions]:
    """Stream the tips in time order without resampling; yield predictions then, and once idle."""
    model = _train_model("default", split, topics, seed, STREAM_BATCH)
    reader = _Reader(split, model)
    yield reader.predict(reader.build_queries())
    reader = _Reader(split, _run_until_idle(model))
    yield reader.predict(reader.build_queries())


def fit_cold_start(
    split: Split, topics: int, seed: int, categories: Categories
) -> Iterator[Predictions]:
    """Yield the default model's predictions for unseen venues, without and with `categories`."""
    reader = _Reader(
        split, _run_until_idle(_train_model("default", split, topics, seed, split.train.size))
    )
    yield reader.predict(reader.build_queries())
    yield reader.predict(reader.build_queries(categories))


def _train_model(name: ModelName, split: Split, topics: int, seed: int, step: int) -> TopicModel:
    model = TopicModel(TopicModelConfig(name, topics, seed=seed), split.lexicon)
    train, (data, offsets) = split.train, split.texts
    users, venues = split.user_hashes[train.users], split.venue_hashes[train.venues]
    for first in range(0, train.size, step):
        tips, bounds = slice(first, first + step), offsets[first : first + step + 1]
        texts = Texts(data[bounds[0] : bounds[-1]], bounds - bounds[0])
        model.partial_fit(Tips(users[tips], venues[tips], texts, train.times[tips]))
    return model


def _run_until_idle(model: TopicModel) -> TopicModel:
    while not model.is_idle:
        model.run_background_step(0.25)
    return model


class _Reader:
    """One full publication of a model."""

    def __init__(self, split: Split, model: TopicModel) -> None:
        delta = model.export_delta(full_snapshot=True)
        self._split, self._variant = split, model.config.variant
        self._users = dict(zip(delta.user_hashes.tolist(), delta.user_vectors, strict=True))
        self._venues = dict(zip(delta.venue_hashes.tolist(), delta.venue_vectors, strict=True))
        self._predictor = Predictor()
        self._predictor.apply_word_delta(delta.word_delta)
        self._predictor.update([delta.parameters], [])
        known = HashIndex()
        known.add(self._predictor.word_hashes)
        self._columns = known.find_ids(split.word_hashes)
        if (self._columns < 0).any():
            raise ValueError("the file has more different words than the model's vocabulary holds")

    def build_queries(self, categories: Categories | None = None) -> list[Query]:
        split, category_vectors = self._split, self._pool_categories(categories or {})
        users = split.user_hashes[split.test.users].tolist()
        venues = split.venue_hashes[split.test.venues].tolist()
        return [
            Query(
                user_vectors=[self._users[user]] if user in self._users else [],
                venue_vectors=[self._venues[venue]] if venue in self._venues else [],
                category_vectors=category_vectors.get(venue, []),
            )
            for user, venue in zip(users, venues, strict=True)
        ]

    def predict(self, queries: list[Query]) -> Predictions:
        predictor = self._predictor

        def predict_words(tips: slice) -> Float32Array:
            return self._restrict_to_vocabulary(predictor.predict_word_probabilities(queries[tips]))

        topic_words = self._restrict_to_vocabulary(predictor.get_topic_word_matrix())
        topics = Topics(predictor.predict_topic_probabilities(queries), topic_words)
        if SENTIMENT not in self._variant.switches:
            return Predictions(predict_words, topics)
        results = predictor.predict(queries, topic_count=1, word_count=0)
        return Predictions(
            predict_words, topics, np.array(list(map(self._get_sentiment_index, results)))
        )

    def _get_sentiment_index(self, prediction: Prediction) -> int:
        if not self._variant.is_extended:
            return SENTIMENTS.index(prediction["topics"][0]["sentiment"])
        probabilities = prediction["sentiment"]
        return int(
            np.argmax(
                [probabilities["negative"], probabilities["neutral"], probabilities["positive"]]
            )
        )

    def _restrict_to_vocabulary(self, rows: Float32Array) -> Float32Array:
        rows = rows[:, self._columns]
        rows /= rows.sum(axis=1, keepdims=True)
        return rows

    def _pool_categories(self, categories: Categories) -> dict[int, list[bytes]]:
        """Return, by venue hash, the pooled term vector of each of the venue's categories."""
        catalog = dict(zip(hash_strings(categories).tolist(), categories.values(), strict=True))
        members = defaultdict(list)
        for venue, names in catalog.items():
            for name in set(map(str.casefold, names)):
                members[name].append(self._venues.get(venue, b""))
        pools = {
            name: self._predictor.pool_vectors(select_pool_members(vectors))
            for name, vectors in members.items()
        }
        return {
            venue: [pools[name] for name in select_categories(names)]
            for venue, names in catalog.items()
        }
