"""A reconstruction of CA-LDA: each token takes its topic from its venue or its user."""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int32Array
from language.jit import jit_fastmath
from sampler.evaluation.baselines.contexts import (
    USER,
    VENUE,
    count_context_topics,
    get_context_rows,
)
from sampler.evaluation.baselines.count_tables import (
    SWEEPS,
    SWITCH_PRIOR,
    EmissionCounts,
    MixtureCounts,
    sample_ids,
    sample_index,
    update_emission,
    update_mixture,
)
from sampler.evaluation.metrics import Predictions, Topics
from sampler.evaluation.split import Split


class _CaLda(NamedTuple):
    user_views: MixtureCounts
    context_topics: MixtureCounts
    topic_words: EmissionCounts
    topic_venues: EmissionCounts


@jit_fastmath
def _sweep_ca_lda(
    words: Int32Array,
    contexts: Int32Array,
    state: Int32Array,
    model: _CaLda,
    uniforms: Float64Array,
) -> None:
    user_views, context_topics, topic_words, topic_venues = model
    topic_counts, weights = context_topics.cells, np.empty(len(topic_words.totals))
    for token, word in enumerate(words):
        venue, user = contexts[token, VENUE], contexts[token, USER]
        view, topic = state[token, 0], state[token, 1]
        update_mixture(user_views, user, view, -1.0)
        update_mixture(context_topics, contexts[token, view], topic, -1.0)
        update_emission(topic_words, word, topic, -1.0)
        update_emission(topic_venues, venue, topic, -1.0)
        by_venue = user_views.cells[user, VENUE] / context_topics.totals[venue]
        by_user = user_views.cells[user, USER] / context_topics.totals[user]
        total = 0.0
        for z in range(len(weights)):
            fit = topic_words.cells[word, z] * topic_words.inverses[z]
            fit *= topic_venues.cells[venue, z] * topic_venues.inverses[z]
            weights[z] = (by_venue * topic_counts[venue, z] + by_user * topic_counts[user, z]) * fit
            total += weights[z]
        topic = np.int32(sample_index(weights, uniforms[token, 0] * total))
        by_venue, by_user = (
            by_venue * topic_counts[venue, topic],
            by_user * topic_counts[user, topic],
        )
        view = np.int32(uniforms[token, 1] * (by_venue + by_user) >= by_venue)
        update_mixture(user_views, user, view, 1.0)
        update_mixture(context_topics, contexts[token, view], topic, 1.0)
        update_emission(topic_words, word, topic, 1.0)
        update_emission(topic_venues, venue, topic, 1.0)
        state[token, 0], state[token, 1] = view, topic


def fit_ca_lda(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    """After Yin et al. (2013): a topic emits the venue as well as the word."""
    rng, train, size = np.random.default_rng(seed), split.train, len(split.train.words)
    contexts = get_context_rows(split, train)[train.token_tips]
    views, assignments = sample_ids(rng, 2, size), sample_ids(rng, topics, size)
    context_topics = count_context_topics(split, contexts, views, assignments, topics)
    model = _CaLda(
        MixtureCounts.from_assignments(
            contexts[:, USER], views, (len(context_topics.totals), 2), SWITCH_PRIOR
        ),
        context_topics,
        EmissionCounts.from_assignments(train.words, assignments, (len(split.word_hashes), topics)),
        EmissionCounts.from_assignments(
            contexts[:, VENUE], assignments, (len(split.venue_hashes), topics)
        ),
    )
    state = np.column_stack([views, assignments])
    for _ in range(sweeps):
        _sweep_ca_lda(train.words, contexts, state, model, rng.random((size, 2)))
    venues, users = get_context_rows(split, split.test).T
    weights = model.user_views.normalize_rows(users)
    mixtures = weights[:, [VENUE]] * context_topics.normalize_rows(venues)
    mixtures += weights[:, [USER]] * context_topics.normalize_rows(users)
    mixtures *= model.topic_venues.get_distributions().T[venues]
    mixtures /= mixtures.sum(axis=1, keepdims=True)
    return Predictions.from_topics(Topics(mixtures, model.topic_words.get_distributions()))
