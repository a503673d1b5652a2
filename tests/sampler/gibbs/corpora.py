"""Small synthetic corpora with planted topics, and measures of fit."""

import numpy as np

from language.arrays import gather_ragged
from sampler.gibbs.corpus import DocumentBatch
from sampler.gibbs.sampler import OnlineGibbsSampler

WORDS_PER_TOPIC = 20
VENUES_PER_TOPIC = 30


def make_batch(tips, times=None, weights=None):
    """From (user, venue, sentiment, words) rows."""
    users, venues, sentiments, words = zip(*tips, strict=True) if tips else ([],) * 4
    return DocumentBatch(
        np.array(users, np.int32),
        np.array(venues, np.int32),
        np.array(sentiments, np.int8),
        np.zeros(len(tips)) if times is None else np.array(times, float),
        np.cumsum([0, *map(len, words)]),
        np.array([word for tip in words for word in tip], np.int32),
        None if weights is None else np.array(weights, np.float32),
    )


def select_documents(batch, rows):
    offsets, positions = gather_ragged(batch.offsets, rows)
    return DocumentBatch(*(column[rows] for column in batch[:4]), offsets, batch.words[positions])


def make_planted_batch(planted_topics, tips, seed=0, users=400):
    """Each venue has a main topic, which gives 85% of its words; a second topic gives the rest."""
    rng, planted_topics = np.random.default_rng(seed), np.array(planted_topics)
    main, venue_index = rng.choice(planted_topics, tips), rng.integers(VENUES_PER_TOPIC, size=tips)
    lengths = rng.integers(3, 9, tips)
    second = planted_topics[venue_index % len(planted_topics)]
    size = lengths.sum()
    planted_topic = np.where(rng.random(size) < 0.85, main.repeat(lengths), second.repeat(lengths))
    rank = (WORDS_PER_TOPIC * rng.random(size) ** 1.5).astype(int)
    return DocumentBatch(
        rng.integers(users, size=tips, dtype=np.int32),
        (main * VENUES_PER_TOPIC + venue_index).astype(np.int32),
        rng.integers(3, size=tips, dtype=np.int8),
        np.zeros(tips),
        np.cumsum([0, *lengths]),
        (planted_topic * WORDS_PER_TOPIC + rank).astype(np.int32),
    )


def make_random_batch(rng, tips, ids=12, days=0.0):
    """Tips with no structure: empty ones, repeated words, odd weights, times out of order."""
    rows = [
        (*rng.integers(ids, size=2), rng.integers(3), rng.integers(ids, size=length))
        for length in rng.integers(8, size=tips)
    ]
    times = (days + rng.normal(0, 2, tips)) * 86_400
    return make_batch(rows, times, rng.choice([0, 0.25, 1, 1, 1], tips))


def run_until_idle(sampler):
    while not sampler.is_idle:
        assert sampler.resample_for(1.0)
    return sampler


def fit_sampler(batch, model="default", topics=10, **options):
    sampler = OnlineGibbsSampler(model, topics, **options)
    sampler.add_documents(batch)
    return run_until_idle(sampler)


def read_padded(read, known, size):
    rows = read(np.arange(known))
    return np.pad(rows, ((0, size - known), (0, 0)))


def normalize_rows(counts):
    return counts / counts.sum(axis=-1, keepdims=True)


def get_planted_topic_counts(sampler):
    """[planted topic, topic]"""
    known = sampler.corpus.word_count
    words = read_padded(
        sampler.get_word_topic_counts, known, -(-known // WORDS_PER_TOPIC) * WORDS_PER_TOPIC
    )
    return words.reshape(-1, WORDS_PER_TOPIC, sampler.topic_count).sum(axis=1)


def compute_perplexity(samplers, held_out):
    """Of the topic mixture, given (user, venue, sentiment), from the summed counts of workers."""

    def summed(read, count, ids):
        size = max(ids.max() + 1, *(getattr(sampler.corpus, count) for sampler in samplers))
        return sum(
            read_padded(getattr(sampler, read), getattr(sampler.corpus, count), size)
            for sampler in samplers
        )

    priors, words = samplers[0].priors, held_out.words
    users, venues, sentiments = (
        column.repeat(np.diff(held_out.offsets)) for column in held_out[:3]
    )
    phi = normalize_rows(summed("get_word_topic_counts", "word_count", words).T + priors.word).T
    mixtures = (
        normalize_rows(summed("get_venue_topic_counts", "venue_count", venues) + priors.venue)[
            venues
        ],
        normalize_rows(summed("get_user_topic_counts", "user_count", users) + priors.user)[users],
        normalize_rows(
            sum(one.get_sentiment_topic_counts() for one in samplers) + priors.sentiment
        )[sentiments],
    )
    switches = normalize_rows(
        (summed("get_switch_counts", "user_count", users) + priors.switch)[users, :3]
    )
    mixture = sum(switches[:, [switch]] * mixtures[switch] for switch in range(3))
    return np.exp(-np.log((mixture * phi[words]).sum(axis=1)).mean())


def sync_peers(samplers):
    """One round of AD-LDA: each sampler receives its peers' counts if they changed."""
    moved = [len(sampler.pop_changed_ids().words) > 0 for sampler in samplers]
    size = max(sampler.corpus.word_count for sampler in samplers)
    tables = [
        read_padded(one.get_word_topic_counts, one.corpus.word_count, size) for one in samplers
    ]
    for index, sampler in enumerate(samplers):
        if any(moved[:index] + moved[index + 1 :]):
            others = sum(tables[:index] + tables[index + 1 :])
            sampler.set_peer_counts(
                np.arange(size, dtype=np.int32), others, others.sum(0, float), size
            )


def run_peers_until_idle(samplers, max_sync_count=400):
    """Between synchronizations each worker takes a fixed number of steps, so that runs repeat."""
    for sync_count in range(max_sync_count):
        for sampler in samplers:
            for _ in range(25):
                sampler.resample_for(0)
        sync_peers(samplers)
        if all(sampler.is_idle for sampler in samplers):
            return sync_count
    raise AssertionError("the samplers did not become idle")
