"""A reconstruction of the joint sentiment-topic model (Lin and He, 2009) on pooled tips.

A word draws a sentiment from its document, a topic from the document and sentiment, and then comes
from that pair's words. Pair `sentiment * K + topic` is a column of the emissions.
"""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int32Array
from language.jit import jit_fastmath
from sampler.evaluation.baselines.count_tables import (
    SWEEPS,
    TOPIC_PRIOR_MASS,
    WORD_PRIOR,
    EmissionCounts,
    MixtureCounts,
    sample_ids,
    sample_index,
    update_emission,
    update_mixture,
)
from sampler.evaluation.metrics import Predictions, Topics
from sampler.evaluation.split import Split

# The paper gives 5 for negative and 0.01 for positive, and no value for neutral.
_SENTIMENT_PRIOR = np.array([5.0, 0.01, 0.01])
_NEGATIVE, _POSITIVE, _SENTIMENTS = 0, 2, 3
# A word whose lexicon score is this strong gets a near-zero prior under the other sentiments.
_MIN_POLAR_VALENCE, _EXCLUDED_PRIOR = 0.3, 1e-7


class _Jst(NamedTuple):
    sentiments: MixtureCounts
    topics: MixtureCounts  # Row `3 * document + sentiment`.
    pair_words: EmissionCounts


@jit_fastmath
def _sweep_jst(
    words: Int32Array, documents: Int32Array, pairs: Int32Array, model: _Jst, uniforms: Float64Array
) -> None:
    sentiments, topics, pair_words = model
    size = topics.cells.shape[1]
    weights = np.empty(_SENTIMENTS * size)
    for token, word in enumerate(words):
        document, pair = documents[token], np.int64(pairs[token])
        update_mixture(sentiments, document, pair // size, -1.0)
        update_mixture(topics, _SENTIMENTS * document + pair // size, pair % size, -1.0)
        update_emission(pair_words, word, pair, -1.0)
        total = 0.0
        for sentiment in range(_SENTIMENTS):
            row = _SENTIMENTS * document + sentiment
            scale = sentiments.cells[document, sentiment] / topics.totals[row]
            for z in range(size):
                column = np.uint64(sentiment * size + z)
                fit = pair_words.cells[word, column] * pair_words.inverses[column]
                weights[column] = scale * topics.cells[row, z] * fit
                total += weights[column]
        pair = np.int64(sample_index(weights, uniforms[token] * total))
        update_mixture(sentiments, document, pair // size, 1.0)
        update_mixture(topics, _SENTIMENTS * document + pair // size, pair % size, 1.0)
        update_emission(pair_words, word, pair, 1.0)
        pairs[token] = pair


def fit_venue_jst(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    return _fit_jst(split, split.train.venues, split.test.venues, topics, seed, sweeps)


def fit_user_jst(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    return _fit_jst(split, split.train.users, split.test.users, topics, seed, sweeps)


def _fit_jst(
    split: Split,
    document_ids: Int32Array,
    test_documents: Int32Array,
    topics: int,
    seed: int,
    sweeps: int,
) -> Predictions:
    rng, words, valences = np.random.default_rng(seed), split.train.words, split.word_valences
    documents, count = (
        split.train.repeat_per_token(document_ids),
        max(document_ids.max(), test_documents.max()) + 1,
    )
    polar, polarity = (
        np.abs(valences) >= _MIN_POLAR_VALENCE,
        np.where(valences < 0, _NEGATIVE, _POSITIVE),
    )
    excluded = polar[:, None] & (polarity[:, None] != np.arange(_SENTIMENTS))
    word_prior = np.repeat(np.where(excluded, _EXCLUDED_PRIOR, WORD_PRIOR), topics, axis=1)
    sentiments = sample_ids(rng, _SENTIMENTS, len(words))
    sentiments[polar[words]] = polarity[words[polar[words]]]
    assignments, rows = sample_ids(rng, topics, len(words)), _SENTIMENTS * documents + sentiments
    pairs = sentiments * topics + assignments
    model = _Jst(
        MixtureCounts.from_assignments(
            documents, sentiments, (count, _SENTIMENTS), _SENTIMENT_PRIOR
        ),
        MixtureCounts.from_assignments(
            rows, assignments, (_SENTIMENTS * count, topics), TOPIC_PRIOR_MASS / topics
        ),
        EmissionCounts.from_assignments(
            words, pairs, (len(valences), _SENTIMENTS * topics), word_prior
        ),
    )
    for _ in range(sweeps):
        _sweep_jst(words, documents, pairs, model, rng.random(len(words)))
    sentiment_probabilities = model.sentiments.normalize_rows(test_documents)
    mixtures = np.hstack(
        [
            sentiment_probabilities[:, [s]]
            * model.topics.normalize_rows(_SENTIMENTS * test_documents + s)
            for s in range(_SENTIMENTS)
        ]
    )
    pair_topics = Topics(mixtures, model.pair_words.get_distributions())
    return Predictions.from_topics(pair_topics, sentiment_probabilities.argmax(axis=1))
