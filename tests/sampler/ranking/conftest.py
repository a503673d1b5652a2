"""A trained model of a synthetic corpus whose vocabulary is far larger than a candidate list."""

import itertools

import numpy as np
import pytest

from tests.support.model_harness import ModelHarness, Tip

WORDS = ["".join(letters) for letters in itertools.product(*["bdfgkpvz", "aou"] * 2, "bfgkpvxz")]
TOPIC_COUNT, VENUE_COUNT, USER_COUNT = 8, 150, 400


@pytest.fixture(scope="session")
def zipf_tips():
    """Each word comes from the venue's topic, the venue, the user or a background distribution."""
    rng, tips = np.random.default_rng(0), []
    rankings = [rng.permutation(WORDS) for _ in range(TOPIC_COUNT + 1)]
    weights = 1 / np.arange(1, len(WORDS) + 1) ** 1.1
    all_ranks = rng.choice(len(WORDS), (6000, 8), p=weights / weights.sum())
    venue_words, user_words = (
        rng.choice(WORDS, (VENUE_COUNT, 4)),
        rng.choice(WORDS, (USER_COUNT, 2)),
    )
    for ranks in all_ranks:
        venue, user = rng.integers(VENUE_COUNT), rng.integers(USER_COUNT)
        words = [
            *rankings[venue % TOPIC_COUNT][ranks[:4]],
            *rankings[-1][ranks[4 : rng.integers(4, 9)]],
        ]
        words += [venue_words[venue, ranks[0] % 4], user_words[user, ranks[1] % 2]][
            : rng.integers(3)
        ]
        words += [["tasty"], ["awful"], []][(user + rng.integers(2)) % 3]
        tips.append(Tip(f"u{user}", f"v{venue}", " ".join(words)))
    return tips


@pytest.fixture(scope="session")
def held_out_tips(zipf_tips):
    return zipf_tips[5400:]


@pytest.fixture(scope="session")
def harness(zipf_tips):
    """No test may change it."""
    return ModelHarness(topic_count=12).learn_tips(zipf_tips[:5400]).run_until_idle()
