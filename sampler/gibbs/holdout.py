"""Topic-word counts without one fold of the documents, for cross-validation.

Subtracting the fold's tokens is not enough: they have influenced the other assignments, so the
remaining counts still predict the fold better than they predict new documents.
"""

from collections.abc import Generator

import numpy as np

from language.arrays import Float32Array, Int64Array
from sampler.gibbs.chain import SMALL_WINDOW, Chain
from sampler.gibbs.counts import TopicCounts, update_counts
from sampler.gibbs.entity_unigrams import compute_unigram_probabilities
from sampler.gibbs.sweep import SweepWorkspace, run_sweep
from sampler.gibbs.token_batch import build_token_batch, split_into_minibatches
from sampler.simd import create_rng_state

MAX_HOLDOUT_TOKENS = 1_000_000
"""Above this size one fold barely affects the topics, and copying the counts costs too much."""
BURN_IN, SAMPLES, THINNING_INTERVAL = 4, 12, 3


def estimate_counts_without_fold(
    chain: Chain, held_out: Int64Array
) -> Generator[None, None, Float32Array]:
    """Return [word, topic] counts, averaged over a copy of `chain` without `held_out`.

    The generator yields after each short step. `chain` is not modified, and documents that arrive
    meanwhile are excluded too.
    """
    corpus, topic_count = chain.corpus, chain.counts.topic_count
    weights = corpus.weights.copy()
    weights[held_out] = 0
    documents, peers = np.flatnonzero(weights), chain.peer_word_topic[: corpus.word_count].copy()
    counts = TopicCounts.create_empty(topic_count, has_switch=True).grow_to_corpus(corpus)
    counts.word_topic[: len(peers), :topic_count], counts.topic_totals[:topic_count] = (
        peers,
        chain.peer_topic_totals,
    )
    workspace = SweepWorkspace.from_priors(
        counts, chain.priors, chain.vocabulary_size, create_rng_state(len(documents))
    )
    token_batches = []
    for minibatch in split_into_minibatches(
        corpus, documents[np.argsort(corpus.venues[documents], kind="stable")]
    ):
        weights = np.pad(weights, (0, len(corpus) - len(weights)))
        unigram_probabilities = compute_unigram_probabilities(
            corpus, minibatch, SMALL_WINDOW, weights
        )
        token_batches.append(build_token_batch(corpus, minibatch, unigram_probabilities))
        update_counts(counts, token_batches[-1], 1.0)
        yield
    mean = np.zeros((len(counts.word_topic), topic_count), np.float32)
    for interval in range(BURN_IN + SAMPLES):
        for token_batch in token_batches:
            for _ in range(THINNING_INTERVAL):
                run_sweep(counts, token_batch, workspace, True)
            yield
        if interval >= BURN_IN:
            mean += counts.word_topic[:, :topic_count]
    mean /= SAMPLES
    mean[: len(peers)] -= peers
    return np.maximum(mean, 0, out=mean)
