"""Down-weight a user's repeated documents and documents of mostly new words."""

import numpy as np

from language.arrays import Float32Array, UInt64Array
from language.hashing import FNV_PRIME, mix64
from language.jit import jit_kernel
from language.vocabulary import Documents

MATURE_VOCABULARY_SIZE, MIN_NEW_WORDS = 2_000, 3
"""Past this size, a document is spam if it has this many new words, and they exceed two thirds."""
HASH_TABLE_SIZE = 1 << 15
MAX_HARMONIC_COPIES = 4
"""The sum of 1 / n is unbounded, so the weights of further copies fall with 1 / n ** 2."""


@jit_kernel
def _compute_weights(
    users: UInt64Array,
    documents: Documents,
    table: UInt64Array,
    word_count: int,
    weights: Float32Array,
) -> int:
    """Return the new vocabulary size. Word ids from `word_count` on are new."""
    for document in range(len(weights)):
        content_hash, new_count = mix64(users[document]), 0
        words = documents.words[documents.offsets[document] : documents.offsets[document + 1]]
        for word in words:
            content_hash = content_hash * FNV_PRIME + np.uint64(word)
            new_count += word >= word_count
            word_count = max(word_count, word + 1)
        content_hash = mix64(content_hash)
        entry = table[content_hash % np.uint64(len(table))]
        if entry[0] != content_hash:
            entry[0], entry[1] = content_hash, np.uint64(0)
        entry[1] += np.uint64(1)
        is_mostly_new = new_count >= MIN_NEW_WORDS and 3 * new_count > 2 * len(words)
        is_spam = is_mostly_new and word_count > MATURE_VOCABULARY_SIZE
        copy_count = np.float64(entry[1])
        weights[document] = 0 if is_spam else min(1, MAX_HARMONIC_COPIES / copy_count) / copy_count
    return word_count


class DocumentWeighter:
    """Copies are counted in a fixed-size table of (hash, count); a collision resets a count."""

    def __init__(self) -> None:
        self._table: UInt64Array = np.zeros((HASH_TABLE_SIZE, 2), np.uint64)
        self._word_count = 0

    def compute_weights(self, users: UInt64Array, documents: Documents) -> Float32Array:
        """Return at most 1 / n for a user's nth copy of a document, and 0 for suspected spam."""
        weights = np.empty(len(users), np.float32)
        users = np.require(users, np.uint64, ["C", "W"])
        self._word_count = _compute_weights(
            users, documents, self._table, self._word_count, weights
        )
        return weights
