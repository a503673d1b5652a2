"""The author-topic model (AT), which samples each token's author from those of its venue.

A busy venue has hundreds of authors, so the author is updated by a Metropolis step with a uniform
proposal. That has the same posterior as enumerating them, at a constant cost.
"""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int32Array, Int64Array
from language.jit import jit_fastmath
from sampler.evaluation.baselines.count_tables import (
    SWEEPS,
    TOPIC_PRIOR_MASS,
    EmissionCounts,
    MixtureCounts,
    get_probability,
    sample_ids,
    sample_index,
    update_emission,
    update_mixture,
)
from sampler.evaluation.metrics import Predictions, Topics
from sampler.evaluation.split import Corpus, Split


class Authors(NamedTuple):
    """Token `i` may be by any of `users[firsts[i]:firsts[i] + counts[i]]`."""

    users: Int32Array
    firsts: Int64Array
    counts: Int64Array

    @staticmethod
    def from_corpus(corpus: Corpus) -> "Authors":
        venues, users = np.unique(np.stack([corpus.venues, corpus.users]), axis=1)
        token_venues = corpus.repeat_per_token(corpus.venues)
        return Authors(users, venues.searchsorted(token_venues), np.bincount(venues)[token_venues])

    def propose_authors(self, rng: np.random.Generator) -> Int32Array:
        steps = (rng.random(len(self.counts)) * self.counts).astype(np.int64)
        users: Int32Array = self.users[self.firsts + steps]
        return users


@jit_fastmath
def _sweep_author_topic(
    words: Int32Array,
    state: Int32Array,
    proposals: Int32Array,
    author_topics: MixtureCounts,
    topic_words: EmissionCounts,
    uniforms: Float64Array,
) -> None:
    weights = np.empty(len(topic_words.totals))
    for token, word in enumerate(words):
        author, topic, proposal = state[token, 0], state[token, 1], proposals[token]
        update_mixture(author_topics, author, topic, -1.0)
        update_emission(topic_words, word, topic, -1.0)
        odds = get_probability(author_topics, proposal, topic) / get_probability(
            author_topics, author, topic
        )
        author = proposal if uniforms[token, 0] < odds else author
        total = 0.0
        for z in range(len(weights)):
            fit = topic_words.cells[word, z] * topic_words.inverses[z]
            weights[z] = author_topics.cells[author, z] * fit
            total += weights[z]
        topic = np.int32(sample_index(weights, uniforms[token, 1] * total))
        update_mixture(author_topics, author, topic, 1.0)
        update_emission(topic_words, word, topic, 1.0)
        state[token, 0], state[token, 1] = author, topic


def fit_author_topic(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    """Rosen-Zvi et al. (2004) on venue documents. A held-out tip has its author's topics."""
    rng, words, authors = (
        np.random.default_rng(seed),
        split.train.words,
        Authors.from_corpus(split.train),
    )
    users, assignments = authors.propose_authors(rng), sample_ids(rng, topics, len(words))
    shape = len(split.user_hashes), topics
    author_topics = MixtureCounts.from_assignments(
        users, assignments, shape, TOPIC_PRIOR_MASS / topics
    )
    topic_words = EmissionCounts.from_assignments(
        words, assignments, (len(split.word_hashes), topics)
    )
    state = np.column_stack([users, assignments])
    for _ in range(sweeps):
        proposals, uniforms = authors.propose_authors(rng), rng.random((len(words), 2))
        _sweep_author_topic(words, state, proposals, author_topics, topic_words, uniforms)
    mixtures = author_topics.normalize_rows(split.test.users)
    return Predictions.from_topics(Topics(mixtures, topic_words.get_distributions()))
