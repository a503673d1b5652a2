"""The default model's predictive distribution in plain NumPy, as docs/models.md defines it."""

import numpy as np

from sampler.shard.term_vectors import sum_vectors


def approximate_log2(values):
    """The piecewise linear logarithm that the network's inputs are defined by."""
    mantissas, exponents = np.frexp(values)
    return exponents + 2 * mantissas - 2


def normalize_rows(weights):
    return weights / weights.sum(axis=-1, keepdims=True)


def decode_vectors(table, parameters, vectors):
    """Return counts by word id, the total count, the sentiment counts and the decay factor."""
    vector = sum_vectors(vectors, parameters.config.decay)
    factor = 2 ** -((parameters.latest_time - vector.time) * parameters.config.decay)
    counts = np.zeros(len(table))
    counts[table.find_ids(vector.hashes)] = factor * vector.counts
    return counts, factor * vector.total_count, factor * vector.sentiment_counts, factor


def compute_prediction(table, parameters, query):
    """Return the distributions over words, topics, sentiments and sources."""
    topic_count, beta = table.topic_count, parameters.word_prior
    rows = table.counts.astype(np.float64)
    phi = normalize_rows(rows[:, : topic_count + 3].T + beta)
    extra = rows[:, topic_count:].T
    rates = normalize_rows(parameters.sentiment_counts.astype(np.float64) + 1)

    entities, sentiments = [], 1 / rates
    for vectors, backoff_vectors, pseudocount, are_friends in [
        (query.venue_vectors, query.category_vectors, 20, False),
        (query.user_vectors, query.friend_vectors, 10, True),
    ]:
        counts, total, sentiment_counts, factor = decode_vectors(table, parameters, vectors)
        backoff = decode_vectors(table, parameters, backoff_vectors if total < 60 else [])
        scale = 40 / (40 + backoff[1])
        sentiment_counts = sentiment_counts + scale * backoff[2]
        sentiments = sentiments * (sentiment_counts + pseudocount * rates)
        backoff_counts, backoff_total = scale * backoff[0], scale * backoff[1]
        if are_friends:
            counts, total = counts + backoff_counts, total + backoff_total
            backoff_counts = backoff_total = 0
        distinct_count = factor * np.count_nonzero(counts)
        entities.append((counts, total, backoff_counts, backoff_total, distinct_count))
    sentiments, user_tip_count = normalize_rows(sentiments), sentiment_counts.sum()

    sizes = normalize_rows(rows[:, :topic_count].sum(axis=0) + 1e-3)
    sentiment_topics = normalize_rows(parameters.sentiment_topic_counts + topic_count * sizes)
    prior = 0.2 * sentiments @ sentiment_topics
    sentiment_score = np.append(prior, 0.2 * sentiments) @ phi
    frequency = normalize_rows(extra[:3].sum(axis=0) + 3 * beta)

    topics, scores, log_counts, lifts, sizes, mean_counts = prior, [], [], [], [], []
    constants = [(1.0, 15, 1 / 60), (0.6, 40, 1 / 150)]
    for entity, (topic_weight, pseudocount, unigram_weight) in zip(
        entities, constants, strict=True
    ):
        counts, total, backoff_counts, backoff_total, distinct_count = entity
        shrinkage, theta = topic_weight / (total + backoff_total + pseudocount), 0
        for _ in range(2):
            weights = (theta + prior)[:, None]
            unsmoothed = (
                phi[:topic_count] * rows[:, :topic_count].T / (rows[:, :topic_count].T + beta)
            )
            posterior = weights * unsmoothed / (weights * phi[:topic_count]).sum(axis=0)
            theta = shrinkage * posterior @ (counts + backoff_counts)
        score = theta @ phi[:topic_count] + shrinkage * backoff_counts
        topics = topics + theta
        scores.append(score + unigram_weight * counts**2 / (counts + 0.8))
        log_counts.append(approximate_log2(counts + 1))
        lifts.append(approximate_log2((score + sentiment_score) / frequency) + 0.3)
        sizes.append(np.log(total + 5) - 3.5)
        mean_counts.append(3 * np.log((total + 5) / (distinct_count + 5)))
    scores = np.array([*scores, sentiment_score])

    features = [
        *log_counts,
        *lifts,
        2 * (approximate_log2(sentiment_score / frequency) + 1.3),
        0.4 * (approximate_log2(frequency) + 10),
        *(0.7 * (approximate_log2((extra[i] + 1) / (extra[i + 1] + 1)) - 0.3) for i in (4, 6)),
        2 * approximate_log2((extra[3] + 3) / (extra[:3].sum(axis=0) + 3)),
    ]
    context = [*sizes, *mean_counts, np.log((entities[1][1] + 5) / (5 * user_tip_count + 5)), 1]
    inputs = np.vstack([features, np.repeat(np.array(context)[:, None], len(table), axis=1)])
    logits = parameters.network[:, -1] @ np.maximum(parameters.network[:, :-1] @ inputs, 0)
    words = normalize_rows(scores.sum(axis=0) * (1 + logits.clip(-6, 6) / 256) ** 256)
    words = normalize_rows(np.maximum(words, 0.9 * (entities[0][0] - 4) / (entities[0][1] + 100)))
    return words, normalize_rows(topics), sentiments, scores / scores.sum(axis=0) @ words
