"""Kafka's default partitioner, vectorized over a batch of keys."""

from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

_SEED = 0x9747B28C
_MULTIPLIER = np.uint32(0x5BD1E995)


def get_partitions(keys: Sequence[bytes], partition_count: int) -> npt.NDArray[np.int64]:
    """Return the partition that Kafka's Java client chooses for each key, shape (len(keys),)."""
    return (_compute_murmur2(keys) & 0x7FFFFFFF).astype(np.int64) % partition_count


def _compute_murmur2(keys: Sequence[bytes]) -> npt.NDArray[np.uint32]:
    """Hash all keys of one length together, four bytes at a time."""
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    starts = lengths.cumsum() - lengths
    data = np.frombuffer(b"".join(keys), np.uint8)
    hashes = np.empty(len(keys), np.uint32)
    for length in set(lengths.tolist()):
        rows = np.flatnonzero(lengths == length)
        padded = np.zeros((len(rows), length // 4 * 4 + 4), np.uint8)
        padded[:, :length] = data[starts[rows, None] + np.arange(length)]
        words = padded.view("<u4")
        mixed = words[:, :-1] * _MULTIPLIER
        mixed = (mixed ^ mixed >> 24) * _MULTIPLIER
        state = np.full(len(rows), _SEED ^ length, np.uint32)
        for word in mixed.T:
            state = state * _MULTIPLIER ^ word
        if length % 4:
            state = (state ^ words[:, -1]) * _MULTIPLIER
        state = (state ^ state >> 13) * _MULTIPLIER
        hashes[rows] = state ^ state >> 15
    return hashes
