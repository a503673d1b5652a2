"""The format of a term vector: the word counts of one venue or one user.

A term vector is a sequence of 8-byte entries: a header, an entry for each frequent word and, under
the paper's models, a (column, count) pair of float32 for each sampled count. The header stores the
length, so term vectors may be concatenated.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int64Array

HEADER_ENTRIES = 5
# The first entry is the latest document's time in seconds. These index the header as float32.
ENTRY_COUNT, WORD_COUNT, DOCUMENT_COUNT, TOTAL_COUNT, SENTIMENT_COUNTS = 2, 3, 4, 5, 6

# From the lowest bit, a word's entry holds its hash, its count's square root and its mean polarity.
HASH_BITS, SQRT_BITS = 48, 12
HASH_MASK, SQRT_MASK = (1 << HASH_BITS) - 1, (1 << SQRT_BITS) - 1
SQRT_SCALE, POLARITY_SCALE = 256, 7

MAX_VENUE_WORDS, MAX_USER_WORDS = 256, 128
MAX_POOLED_COUNT = 2000.0


class TermVector(NamedTuple):
    """A decoded term vector. `total_count` includes the words that were too rare for an entry."""

    time: int
    document_count: int
    total_count: float
    sentiment_counts: Float64Array
    hashes: Int64Array
    counts: Float64Array
    #: From -1 (every document with the word is negative) to 1.
    mean_polarities: Float64Array

    def to_bytes(self) -> bytes:
        header, word_count = np.zeros(HEADER_ENTRIES, np.int64), len(self.hashes)
        header[0] = self.time
        fields = HEADER_ENTRIES + word_count, word_count, self.document_count, self.total_count
        header.view(np.float32)[ENTRY_COUNT : SENTIMENT_COUNTS + 3] = (
            *fields,
            *self.sentiment_counts,
        )
        roots = np.minimum(np.rint(np.sqrt(self.counts) * SQRT_SCALE), SQRT_MASK).astype(np.int64)
        polarities = np.rint(self.mean_polarities * POLARITY_SCALE).astype(np.int64)
        entries = (polarities << SQRT_BITS | roots) << HASH_BITS | self.hashes
        return np.concatenate([header, entries]).tobytes()


def decode_words(entries: Int64Array) -> tuple[Int64Array, Float64Array, Float64Array]:
    """Return the hashes, counts and mean polarities of word `entries`."""
    counts = ((entries >> HASH_BITS & SQRT_MASK) / SQRT_SCALE) ** 2
    return entries & HASH_MASK, counts, (entries >> HASH_BITS + SQRT_BITS) / POLARITY_SCALE


def sum_vectors(vectors: Sequence[bytes], decay: float) -> TermVector:
    """Sum `vectors`, decayed to the latest one's time by `decay` halvings per second.

    The words of the result are sorted by descending count.
    """
    arrays = [np.frombuffer(vector, np.int64) for vector in vectors if vector]
    times = np.array([array[0] for array in arrays], np.int64)
    latest_time = int(times.max()) if arrays else 0
    weights = np.exp2((times - latest_time) * decay)
    headers = np.array([array[:HEADER_ENTRIES] for array in arrays], np.int64).view(np.float32)
    headers = headers.reshape(len(arrays), 2 * HEADER_ENTRIES)
    sizes = headers[:, WORD_COUNT].astype(np.int64)
    entries = [array[HEADER_ENTRIES:][:size] for array, size in zip(arrays, sizes, strict=True)]
    hashes, counts, polarities = decode_words(np.concatenate([np.empty(0, np.int64), *entries]))
    counts *= np.repeat(weights, sizes)
    hashes, words = np.unique(hashes, return_inverse=True)
    totals = np.bincount(words, counts).astype(np.float64)
    order = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]
    return TermVector(
        time=latest_time,
        document_count=int(headers[:, DOCUMENT_COUNT].sum(dtype=np.float64)),
        total_count=float(weights @ headers[:, TOTAL_COUNT]),
        sentiment_counts=weights @ headers[:, SENTIMENT_COUNTS : SENTIMENT_COUNTS + 3],
        hashes=hashes[order],
        counts=totals[order],
        mean_polarities=np.bincount(words, counts * polarities)[order] / totals[order],
    )


def pool_vectors(vectors: Sequence[bytes], decay: float) -> bytes:
    """Sum `vectors` into one of at most `MAX_VENUE_WORDS` words and `MAX_POOLED_COUNT` counts."""
    if not any(vectors):
        return b""
    total = sum_vectors(vectors, decay)
    scale = MAX_POOLED_COUNT / max(total.total_count, MAX_POOLED_COUNT)
    return total._replace(
        total_count=total.total_count * scale,
        sentiment_counts=total.sentiment_counts * scale,
        hashes=total.hashes[:MAX_VENUE_WORDS],
        counts=total.counts[:MAX_VENUE_WORDS] * scale,
        mean_polarities=total.mean_polarities[:MAX_VENUE_WORDS],
    ).to_bytes()
