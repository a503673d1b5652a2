"""Train the network by cross-validation on the retained documents.

A fold of (user, venue) pairs is removed from the term vectors, the word table and the burstiness.
The network learns to predict the fold's documents from the remainder, as it must for a new visit.
"""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from language.arrays import Float32Array, Int32Array, Int64Array, UInt64Array
from language.hashing import combine_hashes
from sampler.gibbs import holdout
from sampler.ranking import mlp
from sampler.ranking.burstiness import compute_burstiness
from sampler.ranking.candidates import MAX_TARGET_WORDS
from sampler.ranking.components import ComponentIndex
from sampler.ranking.scorer import BATCH_SIZE, WordScorer, allocate_workspace
from sampler.results import PeerLookup, Query
from sampler.shard.parameters import GlobalParameters
from sampler.shard.word_delta import BURSTINESS_COLUMNS, EXTRA_COLUMN_COUNT
from sampler.shard.word_table import WordTable
from sampler.simd import LANES
from sampler.state import ModelState

MIN_FOLDS, TARGET_EXAMPLES, MAX_RECENT_DOCUMENTS = 8, 24_000, 400_000
EPOCHS, MAX_STEPS, BATCHES_PER_STEP = 8, 800, 8
LEARNING_RATE, ADAM_BETA1, ADAM_BETA2, ADAM_EPSILON = 0.03, 0.9, 0.99, 1e-3
L2_PENALTY = 10.0
"""The precision of a Gaussian prior on the weights, which matters for a small corpus."""


class _TrainingBatch(NamedTuple):
    scorer: WordScorer
    queries: list[Query]
    target_words: Int32Array
    target_offsets: Int64Array


def train_network(
    state: ModelState,
    parameters: GlobalParameters,
    peer_table: WordTable,
    peer_lookup: PeerLookup | None,
) -> Generator[None, None, Float32Array]:
    """Return the trained weights. Yields every few milliseconds; documents may change meanwhile."""
    rng = np.random.default_rng(state.config.seed)
    workspace, batches = allocate_workspace(peer_table), list[_TrainingBatch]()
    for fold in _select_folds(state):
        topic_counts = yield from _estimate_topic_counts(state, fold)
        documents = fold[state.corpus.alive[fold]]
        table, queries = _exclude_documents(state, documents, topic_counts, peer_table)
        del topic_counts
        if peer_lookup:
            # Readers sum the term vectors of all shards, so training must see the same sizes.
            peer_queries = peer_lookup.fetch_vectors(*state.get_entity_hashes(documents))
            queries = [
                Query(*([*local, *remote] for local, remote in zip(*pair, strict=True)))
                for pair in zip(queries, peer_queries, strict=True)
            ]
        scorer = WordScorer(ComponentIndex(table), parameters, workspace)
        batches += _build_batches(state, scorer, queries, documents, rng)
        yield
    return (yield from _run_adam(batches, rng))


def select_target_words(
    state: ModelState, table: WordTable, offsets: Int64Array, words: Int32Array
) -> tuple[Int32Array, Int64Array]:
    """Return (ids in `table`, offsets) of each document's first `MAX_TARGET_WORDS` known words."""
    ids = table.find_ids(state.vocabulary.hashes[words])
    positions = np.arange(len(ids)) - np.repeat(offsets[:-1], np.diff(offsets))
    is_target = (ids >= 0) & (positions < MAX_TARGET_WORDS)
    is_target[is_target] = table.is_present[ids[is_target]]
    return ids[is_target], np.concatenate([[0], np.cumsum(is_target)])[offsets]


def _run_adam(
    batches: list[_TrainingBatch], rng: np.random.Generator
) -> Generator[None, None, Float32Array]:
    """Adam (Kingma and Ba 2015), with a learning rate that decays linearly to zero."""
    weights = mlp.initialize_network(int(rng.integers(1 << 32)))
    step_count = min(EPOCHS * len(batches) // BATCHES_PER_STEP, MAX_STEPS)
    total_word_count = sum(len(batch.target_words) for batch in batches)
    order = (batches[index] for _ in range(EPOCHS) for index in rng.permutation(len(batches)))
    first_moment, second_moment = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(1, step_count + 1):
        lane_gradients, word_count = np.zeros((*weights.shape, LANES), np.float32), 0
        for _ in range(BATCHES_PER_STEP):
            scorer, queries, words, offsets = next(order)
            scorer.network = weights
            scored = scorer.score(queries, (words, offsets), sample_seed=step)
            mlp.add_gradient(weights, scored, len(queries), lane_gradients)
            word_count += len(words)
        gradient = lane_gradients.sum(axis=2) + L2_PENALTY * word_count / total_word_count * weights
        first_moment += (1 - ADAM_BETA1) * (gradient - first_moment)
        second_moment += (1 - ADAM_BETA2) * (gradient**2 - second_moment)
        rate = LEARNING_RATE * (1 - step / step_count) / (1 - ADAM_BETA1**step)
        scale = np.sqrt(second_moment / (1 - ADAM_BETA2**step)) + ADAM_EPSILON
        weights -= rate * first_moment / scale
        yield
    return weights


def _select_folds(state: ModelState) -> list[Int64Array]:
    """Return the documents of as many folds as provide `TARGET_EXAMPLES` examples."""
    corpus, first = state.corpus, max(len(state.corpus) - MAX_RECENT_DOCUMENTS, 0)
    documents = first + np.flatnonzero(corpus.alive[first:] & (corpus.weights[first:] > 0))
    users, venues = state.get_entity_hashes(documents)
    pair_hashes: UInt64Array = combine_hashes(users, venues) >> np.uint64(32)
    fold_count = max(MIN_FOLDS, len(documents) // TARGET_EXAMPLES)
    used_count = min(fold_count, -(-TARGET_EXAMPLES * fold_count // max(len(documents), 1)))
    return [documents[pair_hashes % fold_count == fold] for fold in range(used_count)]


def _estimate_topic_counts(
    state: ModelState, fold: Int64Array
) -> Generator[None, None, Float32Array]:
    """Return the [word, topic] counts without the documents `fold`."""
    if len(state.corpus.words) <= holdout.MAX_HOLDOUT_TOKENS:
        return (yield from holdout.estimate_counts_without_fold(state.sampler.chain, fold))
    counts = state.sampler.get_word_topic_counts(np.arange(state.corpus.word_count))
    indices, words, topics = state.get_topic_tokens(fold)
    np.subtract.at(counts, (words, topics), state.corpus.weights[fold][indices])
    return np.maximum(counts, 0, out=counts)


def _exclude_documents(
    state: ModelState, documents: Int64Array, topic_counts: Float32Array, peer_table: WordTable
) -> tuple[WordTable, list[Query]]:
    """Return the word table and each document's query, both computed without `documents`."""
    corpus, topic_count, hashes = state.corpus, peer_table.topic_count, state.vocabulary.hashes
    document_mask = corpus.alive.copy()
    document_mask[documents] = False
    rows = state.word_changelog.build_rows(np.arange(len(hashes)))
    rows[: len(topic_counts), :topic_count] = topic_counts
    extra = rows[:, topic_count : topic_count + EXTRA_COLUMN_COUNT]
    fold_counts = state.word_changelog.get_contribution(documents)
    extra[:, :BURSTINESS_COLUMNS] = np.maximum(extra[:, :BURSTINESS_COLUMNS] - fold_counts, 0)
    extra[:, BURSTINESS_COLUMNS:] = compute_burstiness(state, document_mask)
    if len(peer_table):
        rows += peer_table.get_rows(hashes)
        # Without the peers' remaining words, a word that only peers count would reveal the fold.
        others = np.setdiff1d(np.flatnonzero(peer_table.is_present), peer_table.find_ids(hashes))
        hashes = np.append(hashes, peer_table.hashes[others])
        rows = np.vstack([rows, peer_table.counts[others]])
    queries = state.build_queries(corpus.users[documents], corpus.venues[documents], document_mask)
    return WordTable.from_rows(topic_count, hashes, rows), queries


def _build_batches(
    state: ModelState,
    scorer: WordScorer,
    queries: list[Query],
    documents: Int64Array,
    rng: np.random.Generator,
) -> Iterator[_TrainingBatch]:
    """Sample documents in proportion to their weight, so old documents and copies are rare."""
    order, weights = rng.permutation(len(documents)), state.corpus.weights[documents]
    order = order[rng.random(len(documents)) * weights.max(initial=0) < weights[order]]
    offsets, positions = state.corpus.get_token_positions(documents[order])
    words, offsets = select_target_words(
        state, scorer.table, offsets, state.corpus.words[positions]
    )
    for first in range(0, len(order), BATCH_SIZE):
        bounds = offsets[first : first + BATCH_SIZE + 1]
        if bounds[-1] > bounds[0]:
            batch = [queries[index] for index in order[first : first + BATCH_SIZE].tolist()]
            # One query of each batch lacks its user or its venue, to train the cold-start case.
            user_vectors, venue_vectors, _, _ = batch[0]
            batch[0] = Query((), venue_vectors) if first // BATCH_SIZE % 2 else Query(user_vectors)
            yield _TrainingBatch(scorer, batch, words[bounds[0] : bounds[-1]], bounds - bounds[0])
