"""Inbox rows for tests, from texts or from planted vectors."""

import numpy as np
import pyarrow as pa

from classifier.annotations.schema import EMBEDDING_SIZE, encode_embeddings, normalize_rows
from classifier.aspects import find_aspects
from classifier.inbox.queries import Inbox
from classifier.inbox.rows import INPUT_SCHEMA, build_rows
from language.hashing import hash_strings
from language.texts import Texts
from language.tokens import tokenize_texts
from language.word_filter import get_word_filter

SUBJECTS = ("bag", "seat", "refund", "wifi", "meal", "gate", "voucher", "lounge")


def make_rows(strings, **overrides):
    """Return suggestions without embeddings, by distinct users, one a second."""
    size, texts = len(strings), Texts.from_strings(strings)
    targets, terms = find_aspects(texts, tokenize_texts(texts), np.arange(size))
    columns = {
        "type": ["suggestion"] * size,
        "source": ["tweet"] * size,
        "id": [f"t{index}" for index in range(size)],
        "user": [f"u{index}" for index in range(size)],
        "venue": [None] * size,
        "target": targets,
        "text": strings,
        "excerpt": strings,
        "term": terms,
        "time": 1000.0 + np.arange(size),
        "is_dated": [True] * size,
        "probability": [0.9] * size,
        "embedding": [None] * size,
    } | overrides
    for name, source in (("key", "id"), ("user_hash", "user"), ("venue_hash", "venue")):
        columns[name] = hash_strings(value or "" for value in columns[source])
    return build_rows(pa.table(columns, INPUT_SCHEMA))


def make_planted_rows(subjects, seed=0, **overrides):
    """Return one complaint to @acme for each index of SUBJECTS in `subjects`."""
    centers = np.random.default_rng(0).normal(size=(len(SUBJECTS), EMBEDDING_SIZE))
    noise = np.random.default_rng(seed + 1).normal(0, 0.6, (len(subjects), EMBEDDING_SIZE))
    vectors = normalize_rows((centers[subjects] + noise).astype(np.float32))
    strings = [
        f"@acme broken {SUBJECTS[subject]}, case {index}" for index, subject in enumerate(subjects)
    ]
    defaults = {"type": ["complaint"] * len(strings), "embedding": encode_embeddings(vectors)}
    return make_rows(strings, **defaults | overrides)


def make_inbox(rows, edits=(), previous=None):
    return Inbox(rows, edits, get_word_filter(), previous)
