"""ASLDA with each token's author sampled from those of its venue, as in the paper."""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int32Array
from language.jit import jit_fastmath
from language.sentiment import SENTIMENTS
from sampler.evaluation.baselines.author_topic import Authors
from sampler.evaluation.baselines.count_tables import (
    SWEEPS,
    SWITCH_PRIOR,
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
from sampler.evaluation.split import Split

VENUE, SENTIMENT = 0, 1


class _Aslda(NamedTuple):
    """The paper's chi, lambda, theta and pi, and phi. Venues and sentiments share `sources`."""

    user_sentiments: MixtureCounts
    switches: MixtureCounts
    sources: MixtureCounts
    topic_words: EmissionCounts


@jit_fastmath
def _sweep_aslda(
    tokens: Int32Array,
    state: Int32Array,
    proposals: Int32Array,
    model: _Aslda,
    uniforms: Float64Array,
) -> None:
    user_sentiments, switches, sources, topic_words = model
    weights = np.empty(len(topic_words.totals))
    for token in range(len(tokens)):
        word, venue, sentiment = tokens[token, 0], tokens[token, 1], tokens[token, 2]
        author, switch, topic = state[token, 0], state[token, 1], state[token, 2]
        update_mixture(switches, author, switch, -1.0)
        update_mixture(sources, venue if switch == VENUE else sentiment, topic, -1.0)
        update_emission(topic_words, word, topic, -1.0)
        proposal = proposals[token]
        odds = get_probability(user_sentiments, proposal, sentiment) * get_probability(
            switches, proposal, switch
        )
        odds /= get_probability(user_sentiments, author, sentiment) * get_probability(
            switches, author, switch
        )
        author = proposal if uniforms[token, 0] < odds else author
        by_venue = switches.cells[author, VENUE] / sources.totals[venue]
        by_sentiment = switches.cells[author, SENTIMENT] / sources.totals[sentiment]
        total = 0.0
        for z in range(len(weights)):
            mixture = (
                by_venue * sources.cells[venue, z] + by_sentiment * sources.cells[sentiment, z]
            )
            weights[z] = mixture * topic_words.cells[word, z] * topic_words.inverses[z]
            total += weights[z]
        topic = np.int32(sample_index(weights, uniforms[token, 1] * total))
        by_venue *= sources.cells[venue, topic]
        by_sentiment *= sources.cells[sentiment, topic]
        switch = np.int32(uniforms[token, 2] * (by_venue + by_sentiment) >= by_venue)
        update_mixture(switches, author, switch, 1.0)
        update_mixture(sources, venue if switch == VENUE else sentiment, topic, 1.0)
        update_emission(topic_words, word, topic, 1.0)
        state[token, 0], state[token, 1], state[token, 2] = author, switch, topic


def fit_aslda(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    """A reconstruction. It predicts by equation 6, and the sentiment is that of the top topic."""
    rng, train, test = np.random.default_rng(seed), split.train, split.test
    authors, size, sentiment_count = Authors.from_corpus(train), len(train.words), len(SENTIMENTS)
    venues, sentiments = (
        train.repeat_per_token(train.venues) + sentiment_count,
        train.repeat_per_token(train.sentiments),
    )
    users = authors.propose_authors(rng)
    switches, assignments = sample_ids(rng, 2, size), sample_ids(rng, topics, size)
    sources, prior = np.where(switches == VENUE, venues, sentiments), TOPIC_PRIOR_MASS / topics
    model = _Aslda(
        MixtureCounts.from_assignments(
            train.users, train.sentiments, (len(split.user_hashes), sentiment_count), SWITCH_PRIOR
        ),
        MixtureCounts.from_assignments(users, switches, (len(split.user_hashes), 2), SWITCH_PRIOR),
        MixtureCounts.from_assignments(
            sources, assignments, (sentiment_count + len(split.venue_hashes), topics), prior
        ),
        EmissionCounts.from_assignments(train.words, assignments, (len(split.word_hashes), topics)),
    )
    tokens = np.column_stack([train.words, venues, sentiments])
    state = np.column_stack([users, switches, assignments])
    for _ in range(sweeps):
        _sweep_aslda(tokens, state, authors.propose_authors(rng), model, rng.random((size, 3)))
    sentiment_topics = model.sources.normalize_rows(np.arange(sentiment_count, dtype=np.int32))
    weights = model.switches.normalize_rows(test.users)
    mixtures = weights[:, [VENUE]] * model.sources.normalize_rows(test.venues + sentiment_count)
    mixtures += weights[:, [SENTIMENT]] * (
        model.user_sentiments.normalize_rows(test.users) @ sentiment_topics
    )
    predicted = sentiment_topics.argmax(axis=0)[mixtures.argmax(axis=1)]
    return Predictions.from_topics(
        Topics(mixtures, model.topic_words.get_distributions()), predicted
    )
