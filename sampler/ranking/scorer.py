"""The predictive distribution, shared by serving, evaluation, monitoring and training.

    p(w | u, v) ~ (venue score + user score + sentiment score) * exp(network(w, u, v))

Each base score is a mixture of components; the first two add the word's count in the term vector.
The paper's models use sampled mixtures, and neither those counts nor the network.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from language.arrays import Float32Array, Int32Array, Int64Array
from sampler.config import SENTIMENT
from sampler.ranking import layout, mlp
from sampler.ranking.candidates import MAX_QUERY_WORDS, MAX_TARGET_WORDS, generate_candidates
from sampler.ranking.components import ComponentIndex
from sampler.ranking.features import compute_features
from sampler.ranking.layout import CandidateBatch, MixtureParameters, QueryBatch
from sampler.results import Query
from sampler.shard.parameters import GlobalParameters
from sampler.shard.word_table import WordTable

BATCH_SIZE = 16
"""The candidates of this many queries stay in the CPU cache from one kernel to the next."""
SENTIMENT_TOPIC_WEIGHT, SENTIMENT_UNIGRAM_WEIGHT = 0.2, 0.2
_NO_TARGETS = np.empty(0, np.int32), np.zeros(BATCH_SIZE + 1, np.int64)


def allocate_workspace(table: WordTable) -> CandidateBatch:
    """Return buffers for any `WordScorer` whose table has the topic count of `table`."""
    return CandidateBatch.allocate_buffers(BATCH_SIZE, MAX_QUERY_WORDS, table.width)


def split_queries(queries: Sequence[Query]) -> Iterator[Sequence[Query]]:
    return (queries[first : first + BATCH_SIZE] for first in range(0, len(queries), BATCH_SIZE))


class WordScorer:
    """Valid until the next delta is applied to the table of `components`."""

    def __init__(
        self, components: ComponentIndex, parameters: GlobalParameters, workspace: CandidateBatch
    ) -> None:
        self.table = table = components.table
        table.check_topic_count(parameters.config.topic_count)
        self.parameters, self._workspace = parameters, workspace
        self.is_visible = table.is_present & (table.user_counts >= parameters.config.min_word_users)
        self.words = components.build_arrays(parameters.word_prior, self.is_visible)
        self.mixture_parameters = _build_mixture_parameters(table, parameters)
        self.network = parameters.network if parameters.training_size else parameters.network[:0]

    def score(
        self,
        queries: Sequence[Query],
        targets: tuple[Int32Array, Int64Array] = _NO_TARGETS,
        sample_seed: int = 0,
    ) -> CandidateBatch:
        """Score up to `BATCH_SIZE` queries. The next call overwrites the result.

        `targets` is (word ids, offsets): up to `MAX_TARGET_WORDS` present words for each query.
        Training passes a nonzero `sample_seed`, which also disables the probability floor.
        """
        return self._run_kernels(
            _pack_queries(queries, *targets), False, sample_seed, self._workspace
        )

    def score_words(self, queries: Sequence[Query], word_ids: Int32Array) -> Float32Array:
        """Return [query, word]: the probabilities of the present words `word_ids`."""
        result = np.empty((len(queries), len(word_ids)), np.float32)
        for first in range(0, len(word_ids), MAX_TARGET_WORDS):
            targets = word_ids[first : first + MAX_TARGET_WORDS]
            offsets = np.arange(len(queries) + 1) * len(targets)
            scores = self.score_targets(queries, np.tile(targets, len(queries)), offsets)
            result[:, first : first + len(targets)] = scores.reshape(-1, len(targets))
        return result

    def score_targets(
        self, queries: Sequence[Query], word_ids: Int32Array, offsets: Int64Array
    ) -> Float32Array:
        """Return the probability of each of `word_ids`, which are `targets` as in `score`."""
        result = np.empty(len(word_ids), np.float32)
        for index, batch in enumerate(split_queries(queries)):
            bounds = offsets[index * BATCH_SIZE :][: len(batch) + 1]
            targets, bounds = slice(bounds[0], bounds[-1]), bounds - bounds[0]
            scored = self.score(batch, (word_ids[targets], bounds))
            result[targets] = scored.read_targets(bounds, layout.SCORE)
        return result

    def score_all_words(self, queries: Sequence[Query]) -> Float32Array:
        """Return [query, word]: the whole distribution, with the exact normalizer."""
        batch = CandidateBatch.allocate_buffers(
            1, len(self.table) + MAX_QUERY_WORDS, self.table.width
        )
        result = np.zeros((len(queries), len(self.table)), np.float32)
        for query, row in zip(queries, result, strict=True):
            self._run_kernels(_pack_queries([query], *_NO_TARGETS), True, 0, batch)
            words = batch.words[0, : batch.ends[0, layout.CANDIDATES_END]]
            row[words] = batch.read_values(0, layout.SCORE)[: len(words)]
        return result

    def score_topics(self, queries: Sequence[Query]) -> Float32Array:
        """Return [query, topic] probabilities."""
        topic_count = self.table.topic_count
        mixtures = [
            self.score(batch).mixtures[: len(batch), :, :topic_count].sum(axis=1)
            for batch in split_queries(queries)
        ]
        return _normalize_rows(np.concatenate([np.empty((0, topic_count), np.float32), *mixtures]))

    def get_topic_word_matrix(self) -> Float32Array:
        topics, words = slice(self.table.topic_count), self.words
        weights = (words.counts[:, topics] + np.float32(words.smoothing)) * words.scales[topics]
        return np.ascontiguousarray((weights * words.is_present[:, None]).T)

    def _run_kernels(
        self, queries: QueryBatch, score_all_words: bool, sample_seed: int, batch: CandidateBatch
    ) -> CandidateBatch:
        parameters, query_count = self.mixture_parameters, len(queries.group_byte_counts) // 4
        generate_candidates(self.words, parameters, queries, score_all_words, sample_seed, batch)
        compute_features(self.words, parameters.is_extended, batch, query_count)
        apply_floor = parameters.is_extended and not sample_seed
        mlp.compute_probabilities(self.network, batch, query_count, apply_floor)
        return batch


def _build_mixture_parameters(table: WordTable, parameters: GlobalParameters) -> MixtureParameters:
    config, topic_count = parameters.config, table.topic_count
    priors, mixtures = np.zeros((2, 3, table.width), np.float32)
    priors[:2, :topic_count] = parameters.topic_priors[:2]
    priors[SENTIMENT, :3] = parameters.switch_priors
    if config.variant.is_extended:
        sizes = _normalize_rows(np.maximum(table.totals[:topic_count], 0).astype(np.float32) + 1e-3)
        counts = parameters.sentiment_topic_counts + topic_count * sizes
        mixtures[:, :topic_count] = SENTIMENT_TOPIC_WEIGHT * _normalize_rows(counts)
        mixtures[:, topic_count : topic_count + 3] = SENTIMENT_UNIGRAM_WEIGHT * np.eye(3)
    else:
        counts = parameters.sentiment_switch_counts + parameters.topic_priors[SENTIMENT]
        mixtures[:, :topic_count] = _normalize_rows(counts)
    rates, latest_time = _normalize_rows(parameters.sentiment_counts + 1), parameters.latest_time
    return MixtureParameters(
        config.variant.is_extended, priors, mixtures, rates, float(latest_time), config.decay
    )


def _pack_queries(queries: Sequence[Query], words: Int32Array, offsets: Int64Array) -> QueryBatch:
    groups = [b"".join(vectors) for query in queries for vectors in query]
    entries = np.frombuffer(b"".join(groups), np.int64)
    return QueryBatch(entries, np.array(list(map(len, groups)), np.int64), words, offsets)


def _normalize_rows(counts: Float32Array) -> Float32Array:
    return np.asarray(counts / counts.sum(axis=-1, keepdims=True), np.float32)
