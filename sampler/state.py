"""All counts of one shard's documents, updated together as documents are added and removed."""

from typing import Any

import numpy as np

from language.arrays import (
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    UInt64Array,
    append_array,
)
from language.vocabulary import Vocabulary
from sampler.config import VENUE_UNIGRAM, TopicModelConfig
from sampler.gibbs.corpus import Assignments, DocumentBatch
from sampler.gibbs.sampler import OnlineGibbsSampler
from sampler.gibbs.switches import get_switch, get_topic
from sampler.results import Query
from sampler.shard.builder import TermVectorBuilder
from sampler.shard.entities import EntityTable
from sampler.shard.word_changelog import WordChangelog


class ModelState:
    """The sampler, the vocabulary, and the counts behind term vectors and word deltas."""

    def __init__(self, config: TopicModelConfig, saved: dict[str, Any] | None) -> None:
        self.config = config
        self.vocabulary = vocabulary = Vocabulary()
        self.sampler = sampler = OnlineGibbsSampler(
            config.model, config.topic_count, config.half_life, config.seed, saved
        )
        self.corpus = corpus = sampler.corpus
        venue_counts, user_counts = (
            (None, None)
            if config.variant.is_extended
            else (sampler.get_venue_topic_counts, self._get_user_counts)
        )
        self.venues = EntityTable(TermVectorBuilder(corpus, True), vocabulary, venue_counts)
        self.users = EntityTable(TermVectorBuilder(corpus, False), vocabulary, user_counts)
        self.word_changelog = WordChangelog(sampler, vocabulary, self.users.index)
        #: By document: whether its time was stated, rather than taken from its ingestion.
        self.is_dated: BoolArray = np.empty(0, np.bool_)
        self.sentiment_counts = np.zeros(3, np.int64)
        self.token_count = self.changed_document_count = 0
        self.latest_time = 0.0
        #: Increases whenever the documents or their assignments may have changed.
        self.revision = 0

    @property
    def document_count(self) -> int:
        return int(self.sentiment_counts.sum())

    def add_documents(
        self, batch: DocumentBatch, is_dated: BoolArray, saved: Assignments | None
    ) -> None:
        first, epoch = len(self.corpus), self.sampler.epoch
        self.sampler.add_documents(batch, saved)
        self.is_dated = append_array(self.is_dated, is_dated)
        self._update_counts(np.arange(first, len(self.corpus)), 1)
        self.latest_time = max(self.latest_time, float(batch.times.max()))
        if first and self.sampler.epoch != epoch:
            self.word_changelog.recount_corpus()

    def remove_documents(self, documents: Int64Array) -> int:
        """Remove `documents`, and return how many of them were not removed already."""
        if ((documents < 0) | (documents >= len(self.corpus))).any():
            raise ValueError(f"document ids must be from 0 to {len(self.corpus) - 1}")
        documents = np.unique(documents[self.corpus.alive[documents]])
        self._update_counts(documents, -1)
        self.sampler.remove_documents(documents)
        return len(documents)

    def get_entity_hashes(self, documents: Int64Array) -> tuple[UInt64Array, UInt64Array]:
        """Return the user hash and the venue hash of each document."""
        users, venues = self.corpus.users[documents], self.corpus.venues[documents]
        return self.users.index.hashes[users], self.venues.index.hashes[venues]

    def get_topic_tokens(self, documents: Int64Array) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Return (index in `documents`, word, topic) of each token that is assigned to a topic."""
        offsets, positions = self.corpus.get_token_positions(documents)
        assignments = self.corpus.assignments[positions]
        tokens = np.flatnonzero(get_switch(assignments) < VENUE_UNIGRAM)
        indices = np.repeat(np.arange(len(documents)), np.diff(offsets))[tokens]
        words = self.corpus.words[positions[tokens]].astype(np.int64)
        return indices, words, get_topic(assignments[tokens]).astype(np.int64)

    def count_sentiment_topics(self, sample_size: int) -> Float32Array:
        """Return [sentiment, topic] token counts, estimated from about `sample_size` documents."""
        corpus, topic_count = self.corpus, self.config.topic_count
        documents = np.arange(len(corpus) - 1, -1, -(len(corpus) // sample_size + 1))[::-1]
        documents = documents[corpus.alive[documents]]
        indices, _, topics = self.get_topic_tokens(documents)
        cells = corpus.sentiments[documents][indices].astype(np.int64) * topic_count + topics
        counts = np.bincount(cells, corpus.weights[documents][indices], 3 * topic_count)
        scale = self.document_count / max(len(documents), 1)
        return (counts.reshape(3, topic_count) * scale).astype(np.float32)

    def build_queries(
        self, users: Int32Array, venues: Int32Array, document_mask: BoolArray
    ) -> list[Query]:
        """Return the query of each (user, venue) pair, from the documents in `document_mask`."""
        fields = []
        for entities, ids in (self.users, users), (self.venues, venues):
            distinct_ids, indices = np.unique(ids, return_inverse=True)
            vectors = list(entities.iter_vectors(distinct_ids, document_mask))
            fields.append([(vectors[index],) for index in indices.tolist()])
        return list(map(Query, *fields))

    def _get_user_counts(self, users: Int32Array) -> Float32Array:
        switch_counts = self.sampler.get_switch_counts(users)[:, :VENUE_UNIGRAM]
        return np.concatenate([self.sampler.get_user_topic_counts(users), switch_counts], axis=1)

    def _update_counts(self, documents: Int64Array, sign: int) -> None:
        corpus = self.corpus
        self.venues.update_counts(corpus.venues[documents], sign)
        self.users.update_counts(corpus.users[documents], sign)
        self.word_changelog.update_counts(documents, sign)
        self.sentiment_counts += sign * np.bincount(corpus.sentiments[documents], minlength=3)
        self.token_count += sign * corpus.count_tokens(documents)
        self.changed_document_count += len(documents)
        self.revision += bool(len(documents))
