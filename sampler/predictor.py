"""Predictions from the published word table, and from the term vectors that queries carry."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from language.arrays import Float32Array, Int64Array, UInt64Array
from language.sentiment import SENTIMENTS
from language.word_filter import WordFilter, get_word_filter
from sampler.ranking.components import ComponentIndex
from sampler.ranking.scorer import WordScorer, allocate_workspace, split_queries
from sampler.ranking.top_k import select_top_k
from sampler.results import DetachedName, Prediction, Profile, Query, Topic
from sampler.shard import term_vectors
from sampler.shard.parameters import GlobalParameters, merge_parameters
from sampler.shard.word_delta import WordDelta
from sampler.shard.word_table import WordTable
from sampler.summaries.labels import TopicLabels
from sampler.summaries.names import AnchoredName
from sampler.summaries.statistics import TopicStatistics

__all__ = ["Predictor", "Query"]

DISTINCTIVE_WORD_COUNT, MAX_WORD_COUNT = 5, 1000


class Predictor:
    """Not thread-safe. Before the first update, it predicts from an empty model."""

    def __init__(self) -> None:
        self.table: WordTable | None = None
        self._parameters = merge_parameters([])
        self._serialized_parameters: list[bytes] = []
        self._serialized_statistics: list[bytes] = []
        self._names: list[AnchoredName] = []
        self._components = ComponentIndex(WordTable(1))
        self._workspace = allocate_workspace(self._components.table)

    @property
    def word_hashes(self) -> UInt64Array:
        """The stem hash of each column in the results that cover the whole vocabulary."""
        return self._scorer.table.hashes

    @property
    def word_filter(self) -> WordFilter:
        """The built-in word filter with the operator's rules."""
        return get_word_filter(self._parameters.config.word_filter)

    def apply_word_delta(self, content: bytes) -> None:
        """Apply a word delta. Each shard's deltas must be applied once and in order."""
        if content:
            delta = WordDelta.from_bytes(content)
            if self.table is None:
                self.table = WordTable(delta.topic_count)
            self.table.apply_delta(delta)
            self._invalidate_caches("_scorer", "_labels")

    def update(self, parameters: Sequence[bytes], statistics: Sequence[bytes]) -> None:
        """Set the serialized parameters and statistics of all shards, the leader's first."""
        if list(parameters) != self._serialized_parameters:
            shards = [GlobalParameters.from_bytes(content) for content in parameters if content]
            self._parameters, self._serialized_parameters = merge_parameters(shards), [*parameters]
            self._invalidate_caches("_scorer", "_labels")
        is_resized = self._statistics.topic_count != self._parameters.config.topic_count
        if is_resized or list(statistics) != self._serialized_statistics:
            self._serialized_statistics = list(statistics)
            self._invalidate_caches("_statistics", "_labels")

    def set_topic_names(self, names: Sequence[AnchoredName]) -> None:
        """Set the names, oldest first, that replace the labels of the topics with their words."""
        if list(names) != self._names:
            self._names = list(names)
            self._invalidate_caches("_labels")

    def predict(
        self, queries: Sequence[Query], topic_count: int = 3, word_count: int = 10
    ) -> list[Prediction]:
        """Return up to `topic_count` topics and `word_count` words for each query."""
        return list(
            self._iter_predictions(queries, topic_count, word_count, DISTINCTIVE_WORD_COUNT)
        )

    def get_profile(
        self, venue_vectors: Sequence[bytes], topic_count: int = 5, word_count: int = 10
    ) -> Profile:
        """Describe a venue. Each topic lists only the words that occur in the venue's tips."""
        query = Query(venue_vectors=venue_vectors)
        (prediction,) = self._iter_predictions([query], topic_count, 0, word_count)
        venue = term_vectors.sum_vectors(venue_vectors, self._parameters.config.decay)
        venue_words = self._scorer.table.find_ids(venue.hashes)
        for topic in prediction["topics"]:
            topic["words"] = self._labels.select_topic_words(topic["id"], venue_words)
        return Profile(
            tips=venue.document_count,
            topics=prediction["topics"],
            distinctive_words=prediction["distinctive_words"],
        )

    def pool_vectors(self, vectors: Sequence[bytes]) -> bytes:
        """Pool term vectors, such as those of a category's venues, into one."""
        return term_vectors.pool_vectors(vectors, self._parameters.config.decay)

    def list_topics(self) -> list[Topic]:
        """Return the topics in use, largest first."""
        return self._labels.list_topics()

    def list_detached_names(self) -> list[DetachedName]:
        return self._labels.list_detached_names()

    def create_topic_name(self, topic: int, name: str) -> AnchoredName:
        """Return `name` anchored to the words of `topic`, with the id of the name it replaces."""
        return self._labels.create_name(topic, name)

    def score_words(self, queries: Sequence[Query], word_hashes: UInt64Array) -> Float32Array:
        """Return [query, word]: p(word | user, venue) for stem hashes; 0 for an unknown word."""
        table = self._scorer.table
        ids = table.find_ids(word_hashes)
        columns = np.flatnonzero(ids >= 0)
        columns = columns[table.is_present[ids[columns]]]
        probabilities = np.zeros((len(queries), len(ids)), np.float32)
        probabilities[:, columns] = self._scorer.score_words(queries, ids[columns])
        return probabilities

    def score_visible_words(
        self, queries: Sequence[Query], word_hashes: UInt64Array, offsets: Int64Array
    ) -> Float32Array:
        """Return the probability of each word, or 0 if it has fewer than `min_word_users` users.

        Query `i` has the words `word_hashes[offsets[i]:offsets[i + 1]]`, at most 64.
        """
        scorer, probabilities = self._scorer, np.zeros(len(word_hashes), np.float32)
        ids = scorer.table.find_ids(word_hashes)
        indices = np.flatnonzero(ids >= 0)
        indices = indices[scorer.is_visible[ids[indices]]]
        offsets = np.searchsorted(indices, offsets)
        probabilities[indices] = scorer.score_targets(queries, ids[indices], offsets)
        return probabilities

    def predict_word_probabilities(self, queries: Sequence[Query]) -> Float32Array:
        """Return [query, word] for the whole vocabulary, including words that are not shown."""
        return self._scorer.score_all_words(queries)

    def predict_topic_probabilities(self, queries: Sequence[Query]) -> Float32Array:
        """Return [query, topic] probabilities."""
        return self._scorer.score_topics(queries)

    def get_topic_word_matrix(self) -> Float32Array:
        """Return phi, of shape [topic, word]."""
        return self._scorer.get_topic_word_matrix()

    def export_tables(self) -> dict[str, dict[str, list[Any]]]:
        """Return the topics and the visible words as tables, each a dict of columns."""
        scorer, topics = self._scorer, self.list_topics()
        table, visible = scorer.table, np.flatnonzero(scorer.is_visible)
        indices, topic_ids = np.nonzero(table.counts[visible, : table.topic_count] >= 0.5)
        counts = table.counts[visible[indices], topic_ids]
        probabilities = (counts + scorer.words.smoothing) * scorer.words.scales[topic_ids]
        forms = [table.surface_forms[word] for word in visible.tolist()]
        tip_counts = table.counts[visible, table.topic_count : table.topic_count + 3].T.tolist()
        return {
            "topics": {
                "topic": [topic["id"] for topic in topics],
                "label": [topic["label"] for topic in topics],
                "share": [topic["share"] for topic in topics],
                "sentiment": [topic["sentiment"] for topic in topics],
                "trend": [topic["trend"] for topic in topics],
            },
            "topic_words": {
                "topic": topic_ids.tolist(),
                "word": [forms[index] for index in indices.tolist()],
                "count": counts.tolist(),
                "probability": probabilities.tolist(),
            },
            "words": {"word": forms}
            | {f"{name}_tips": column for name, column in zip(SENTIMENTS, tip_counts, strict=True)},
        }

    @cached_property
    def _scorer(self) -> WordScorer:
        table = self.table
        if table is None or not any(self._serialized_parameters):
            table = WordTable(self._parameters.config.topic_count)
        if self._components.table is not table:
            self._components, self._workspace = ComponentIndex(table), allocate_workspace(table)
        return WordScorer(self._components, self._parameters, self._workspace)

    @cached_property
    def _statistics(self) -> TopicStatistics:
        return TopicStatistics(self._serialized_statistics, self._parameters.config.topic_count)

    @cached_property
    def _labels(self) -> TopicLabels:
        return TopicLabels(self._scorer, self._statistics, self.word_filter, self._names)

    def _invalidate_caches(self, *names: str) -> None:
        for name in names:
            vars(self).pop(name, None)

    def _iter_predictions(
        self, queries: Sequence[Query], topic_count: int, word_count: int, distinctive_count: int
    ) -> Iterator[Prediction]:
        if min(topic_count, word_count, distinctive_count) < 0:
            raise ValueError(f"{topic_count=} and {word_count=} must not be negative")
        scorer, labels = self._scorer, self._labels
        forms, has_backoff = scorer.table.surface_forms, scorer.mixture_parameters.is_extended
        # Both words of an expanded phrase may be selected, and then yield one term.
        term_limit = 2 * min(distinctive_count, MAX_WORD_COUNT)
        limits = (
            min(topic_count, scorer.table.topic_count),
            min(word_count, MAX_WORD_COUNT),
            term_limit,
        )
        for batch in split_queries(queries):
            top_k = select_top_k(scorer.score(batch), len(batch), labels.masks, limits)
            for query, lengths, ids, scores, distributions in zip(
                batch, *(array.tolist() for array in top_k), strict=True
            ):
                negative, neutral, positive, venue, user, sentiment = distributions
                terms = {
                    labels.expansions.get(word) or forms[word]: 0 for word in ids[2][: lengths[2]]
                }
                yield {
                    "topics": [
                        {
                            "id": topic,
                            "label": labels.labels[topic],
                            "sentiment": labels.sentiments[topic],
                            "words": labels.words[topic][:],
                            "probability": probability,
                        }
                        for topic, probability in zip(ids[0][: lengths[0]], scores[0], strict=False)
                    ],
                    "words": [
                        {"word": forms[word], "probability": probability}
                        for word, probability in zip(ids[1][: lengths[1]], scores[1], strict=False)
                    ],
                    "distinctive_words": list(terms)[:distinctive_count],
                    "sentiment": {"negative": negative, "neutral": neutral, "positive": positive},
                    "sources": {"venue": venue, "user": user, "mood": sentiment},
                    "basis": _get_feature_source(query, has_backoff),
                }


def _get_feature_source(query: Query, has_backoff: bool) -> str:
    user, venue, friends, categories = query
    first = "user" if any(user) else "friends" if has_backoff and any(friends) else ""
    second = "venue" if any(venue) else "categories" if has_backoff and any(categories) else ""
    return f"{first}+{second}" if first and second else first or second or "global"
