"""Fits the service's topic model in this process, on a data frame of tips."""

import time
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from tipcast import results
from tipcast.field_mapping import FieldMapping, build_field_map
from tipcast.frames import Rows, iter_rows, read_pairs, split_batches
from tipcast.result_types import ResultList

if TYPE_CHECKING:
    import pyarrow as pa

    from sampler.config import ModelName
    from sampler.predictor import Predictor
    from sampler.results import Query

_BATCH_ROWS = 20_000


class FittedTopicModel:
    """The result of `fit_topics`. Its methods return the same types as those of `Client`."""

    def __init__(
        self,
        predictor: "Predictor",
        user_vectors: Mapping[int, bytes],
        venue_vectors: Mapping[int, bytes],
        venues: list[str],
        rejected: ResultList[results.Rejection],
    ) -> None:
        self._predictor, self._venues = predictor, venues
        self._user_vectors, self._venue_vectors = user_vectors, venue_vectors
        self.topics = results.Topic.from_json_list(predictor.list_topics())
        #: The input rows that were skipped, each with its `index` and `reason`.
        self.rejected = rejected

    def suggest_topics(
        self, user: str | None = None, venue: str | None = None, topics: int = 3, words: int = 10
    ) -> results.PredictionResponse:
        """Predict the most likely `topics` and `words` of a tip by `user` at `venue`."""
        return self.suggest_topics_in_batch([{"user": user, "venue": venue}], topics, words)[0]

    def suggest_topics_in_batch(
        self, pairs: Rows, topics: int = 3, words: int = 10
    ) -> ResultList[results.PredictionResponse]:
        """Predict for rows with `user` and `venue`, in order."""
        if min(topics, words) < 1:
            raise ValueError(f"topics={topics} and words={words} must be at least 1")
        return results.PredictionResponse.from_json_list(
            {**prediction, "model_version": 0}
            for batch in split_batches(read_pairs(pairs), 1_000)
            for prediction in self._predictor.predict(self._build_queries(batch), topics, words)
        )

    def get_venue_topics(self) -> "pa.Table":
        """Return each venue's topic distribution, as columns `venue`, `topic` and `probability`."""
        import numpy as np
        import pyarrow as pa

        queries = self._build_queries([{"user": None, "venue": venue} for venue in self._venues])
        probabilities = self._predictor.predict_topic_probabilities(queries)
        venue_indices, topic_ids = np.indices(probabilities.shape).reshape(2, -1)
        venues = pa.array(self._venues).take(venue_indices)
        return pa.table({"venue": venues, "topic": topic_ids, "probability": probabilities.ravel()})

    def export_parameters(self) -> "dict[str, pa.Table]":
        """Return the model's parameters, as Arrow tables by name."""
        import pyarrow as pa

        return {name: pa.table(table) for name, table in self._predictor.export_tables().items()}

    def _build_queries(self, pairs: list[dict[str, str | None]]) -> "list[Query]":
        from language.hashing import hash_strings
        from sampler.results import Query

        def find_vectors(name: str, vectors: Mapping[int, bytes]) -> list[list[bytes]]:
            hashes = hash_strings([pair[name] or "" for pair in pairs]).tolist()
            return [[vector] if vector else [] for vector in map(vectors.get, hashes)]

        users = find_vectors("user", self._user_vectors)
        return list(map(Query, users, find_vectors("venue", self._venue_vectors)))


def fit_topics(
    tips: Rows,
    topic_count: int = 48,
    *,
    model: "ModelName" = "default",
    min_word_users: int = 3,
    half_life_days: float | None = None,
    lexicon: str = "",
    seed: int = 0,
    **mapping: Unpack[FieldMapping],
) -> FittedTopicModel:
    """Fit `topic_count` topics on rows with `user`, `venue`, `text` and optionally `time`.

    The other parameters are the worker's settings of the same names; `lexicon` is the content of a
    lexicon file. Invalid rows are skipped with a warning, and listed in the result's `rejected`.
    """
    import pyarrow.compute as pc

    from language.hashing import hash_strings
    from language.sentiment import Lexicon
    from language.texts import Texts
    from sampler.config import TopicModelConfig
    from sampler.model import Tips, TopicModel
    from sampler.predictor import Predictor

    config = TopicModelConfig(model, topic_count, half_life_days, min_word_users, seed)
    topic_model = TopicModel(config, Lexicon(lexicon))
    table, rejected = _decode_tips(tips, mapping)
    users, venues = (hash_strings(table[name].to_pylist()) for name in ("user", "venue"))
    is_dated = pc.is_finite(table["time"]).to_numpy()
    times = pc.if_else(is_dated, table["time"], time.time()).to_numpy()
    topic_model.partial_fit(Tips(users, venues, Texts.from_arrow(table["text"]), times, is_dated))
    while not topic_model.is_idle:
        topic_model.run_background_step(1.0)

    delta, predictor = topic_model.export_delta(True), Predictor()
    user_vectors = dict(zip(delta.user_hashes.tolist(), delta.user_vectors, strict=True))
    venue_vectors = dict(zip(delta.venue_hashes.tolist(), delta.venue_vectors, strict=True))
    statistics = topic_model.export_statistics(
        lambda ids: Texts.from_arrow(table["text"].take(ids))
    )
    predictor.apply_word_delta(delta.word_delta)
    predictor.update([delta.parameters], [statistics])
    venue_ids = table["venue"].unique().to_pylist()
    return FittedTopicModel(predictor, user_vectors, venue_vectors, venue_ids, rejected)


def _decode_tips(
    tips: Rows, mapping: FieldMapping
) -> tuple["pa.Table", ResultList[results.Rejection]]:
    """Validate and clean the rows as the worker does."""
    import orjson
    import pyarrow as pa

    from streams.events.decoding import EventDecoder

    decoder, tables = EventDecoder({"tips": build_field_map("tips", mapping)}), []
    rejected: list[dict[str, Any]] = []
    for number, rows in enumerate(split_batches(iter_rows(tips), _BATCH_ROWS)):
        batch = decoder.decode("tips", list(map(orjson.dumps, rows)))
        tables.append(batch.table)
        start = number * _BATCH_ROWS
        rejected += [{"index": start + index, "reason": why} for index, why in batch.rejects]
    first_error = "; row {index}: {reason}".format(**rejected[0]) if rejected else ""
    if not any(map(len, tables)):
        raise ValueError(f"tips has no valid row{first_error}")
    if rejected:
        warnings.warn(f"Skipped {len(rejected):,} invalid rows{first_error}", stacklevel=3)
    return pa.concat_tables(tables).combine_chunks(), results.Rejection.from_json_list(rejected)
