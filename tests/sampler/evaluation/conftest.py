import numpy as np
import pyarrow as pa
import pytest

from language.sentiment import Lexicon
from sampler.evaluation.split import Dataset

TOPIC_WORDS = [
    ["oysters", "chowder", "lobster", "clams", "scallops", "mussels"],
    ["espresso", "latte", "mocha", "scone", "muffin", "croissant"],
    ["taco", "burrito", "salsa", "nachos", "guacamole", "tortilla"],
]


@pytest.fixture(scope="session")
def planted():
    """Synthetic tips: each of 15 venues has a theme, and each of 60 users a mood."""
    rng, size = np.random.default_rng(0), 1500
    users, venues = rng.integers(60, size=size), rng.integers(15, size=size)
    texts = [
        " ".join([["delicious", "soggy"][user % 2], *rng.choice(TOPIC_WORDS[venue % 3], 4)])
        for user, venue in zip(users, venues, strict=True)
    ]
    ids = {"user": users.astype(str), "venue": venues.astype(str)}
    return pa.table({**ids, "text": texts, "time": 1e9 + rng.permutation(size)})


@pytest.fixture(scope="session")
def split(planted):
    return Dataset(planted, Lexicon()).split_by_pair(0)
