"""Term vectors and word deltas against plain counting, after random additions and removals."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from language.hashing import hash_strings
from sampler.shard.term_vectors import HASH_MASK, MAX_VENUE_WORDS, sum_vectors
from sampler.shard.word_table import WordTable
from tests.sampler.ranking.conftest import WORDS
from tests.support.model_harness import ModelHarness, Tip, build_batch

SENTIMENT_WORDS = ["awful", "zebra", "tasty"]


def make_tips(rng, count, user_count, word_count):
    """Each tip starts with a word that sets its sentiment, and that no spam check skips."""
    return [
        Tip(f"u{rng.integers(user_count)}", f"v{rng.integers(3)}", " ".join(words), rng.random())
        for _ in range(count)
        for words in [
            [rng.choice(SENTIMENT_WORDS), *rng.choice(WORDS[:word_count], rng.integers(70))]
        ]
    ]


def count_vector(tips, neighbor_field):
    """Return the word counts, polarity sums and sentiment counts of one entity's `tips`."""
    windows = defaultdict(list)
    for tip in reversed(tips):
        if len(windows) < 256:
            windows[getattr(tip, neighbor_field)].append(tip.text.split())
    counts, polarities, sentiment_counts = Counter(), Counter(), np.zeros(3)
    for neighbor_rank, documents in enumerate(windows.values()):
        seen_words = set()
        for rank, words in enumerate(documents[:8]):
            weight = 1 / (1 + (neighbor_rank / 128) ** 4) / (rank + 1) ** 0.5
            sentiment = SENTIMENT_WORDS.index(words[0])
            sentiment_counts[sentiment] += weight
            weight *= min(32 / len(words[:64]), 1)
            for word in set(words[:64]) - seen_words:
                counts[word] += weight
                polarities[word] += weight * (sentiment - 1)
            seen_words.update(words[:64])
    return counts, polarities, sentiment_counts


@pytest.mark.parametrize(("user_count", "word_count"), [(10, 60), (2000, 400)])
def test_term_vectors_match_plain_counting(user_count, word_count):
    rng = np.random.default_rng(0)
    tips = make_tips(rng, 1200, user_count, word_count)
    harness = ModelHarness("alda").learn_tips(tips[:500]).learn_tips(tips[500:])
    removed = set(rng.choice(len(tips), 200).tolist())
    harness.model.remove_documents(list(removed))
    harness.publish_delta()
    tips = [tip for index, tip in enumerate(tips) if index not in removed]
    vocabulary = [*WORDS[:word_count], *SENTIMENT_WORDS]
    stems = ["aw", "zebra", "tasti"]
    forms = dict(
        zip(hash_strings(vocabulary[:-3] + stems) & np.uint64(HASH_MASK), vocabulary, strict=True)
    )
    for tip in tips[:3]:
        query = harness.build_query(tip.user, tip.venue)
        for vectors, entity_tips, neighbor_field in [
            (query.venue_vectors, [other for other in tips if other.venue == tip.venue], "user"),
            (query.user_vectors, [other for other in tips if other.user == tip.user], "venue"),
        ]:
            counts, polarities, sentiment_counts = count_vector(entity_tips, neighbor_field)
            vector = sum_vectors(vectors, 0)
            words = [forms[word_hash] for word_hash in vector.hashes]
            assert vector.document_count == len(entity_tips)
            assert vector.total_count == pytest.approx(counts.total(), 1e-5)
            assert vector.sentiment_counts == pytest.approx(sentiment_counts, 1e-5)
            assert len(words) == min(
                len(counts), MAX_VENUE_WORDS if neighbor_field == "user" else 128
            )
            assert vector.counts**0.5 == pytest.approx(
                [counts[w] ** 0.5 for w in words], abs=1 / 500
            )
            expected = [polarities[word] / counts[word] for word in words]
            assert vector.mean_polarities == pytest.approx(expected, abs=1 / 13.9)
            largest_omitted = max((counts[word] for word in counts.keys() - words), default=0)
            assert largest_omitted**0.5 <= min(counts[word] for word in words) ** 0.5 + 1 / 32


def test_interleaved_word_deltas_of_two_shards_match_plain_counting():
    rng, table = np.random.default_rng(1), WordTable(6)
    shards, retained = [ModelHarness("alda"), ModelHarness("alda")], {}
    for step in range(12):
        shard, tips = shards[step % 2], make_tips(rng, 20, 100, 300)
        first = len(shard.model)
        shard.model.partial_fit(build_batch(tips))
        retained |= {(step % 2, first + index): tip for index, tip in enumerate(tips)}
        removed = rng.choice(len(shard.model), 8).tolist()
        shard.model.remove_documents(removed)
        for index in removed:
            retained.pop((step % 2, index), None)
        while step % 3 == 0 and shard.model.run_background_step(1):
            pass
        table.apply_bytes(shard.model.export_delta().word_delta)

    token_counts, extra_columns, user_bits = (
        Counter(),
        defaultdict(lambda: np.zeros(4)),
        defaultdict(set),
    )
    for tip in retained.values():
        words = tip.text.split()
        token_counts.update(words)
        for word in set(words):
            extra_columns[word][[SENTIMENT_WORDS.index(words[0]), 3]] += 1, 5 / len(words)
            user_bits[word].add(int(hash_strings([tip.user])[0]) % 64)
    ids = {table.surface_forms[word]: word for word in np.flatnonzero(table.is_present)}
    assert ids.keys() == token_counts.keys()
    for word, index in ids.items():
        assert table.counts[index, :6].sum() == token_counts[word]
        assert table.counts[index, 6:10] == pytest.approx(extra_columns[word], abs=1 / 250)
        assert table.user_counts[index] == len(user_bits[word])
    assert table.totals == pytest.approx(table.counts.sum(axis=0))

    snapshot = WordTable(6)
    for shard in shards:
        snapshot.apply_bytes(shard.model.export_delta(reset_words=True).word_delta)
    assert np.array_equal(snapshot.get_rows(table.hashes), table.counts)
