"""One record of the word changelog: the changes to some rows of the word table."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array, Int32Array, UInt64Array

# A word's row has its count in each topic, followed by these extra columns:
SENTIMENT_COLUMNS = 0  # Three: the documents of each sentiment that contain the word.
INVERSE_LENGTH_SUM = 3  # The same documents, each weighted by the inverse of its length.
BURSTINESS_COLUMNS = 4  # Four: observed and expected repeats within venues, then within users.
EXTRA_COLUMN_COUNT = 8

USER_BITS = 64
_HEADER = struct.Struct("<4q")


class WordDelta(NamedTuple):
    """Differences commute, so the deltas of several shards may be applied in any interleaving.

    Each user hashes to one of `USER_BITS` bits. The number of bits that a word's authors cover is
    a lower bound on the number of its authors.
    """

    topic_count: int
    hashes: UInt64Array
    added_user_bits: UInt64Array
    removed_user_bits: UInt64Array
    positions: Int32Array  # Indices into the flattened rows of `hashes`.
    differences: Float32Array
    form_indices: Int32Array  # Indices into `hashes`.
    surface_forms: list[str]

    def to_bytes(self) -> bytes:
        sizes = len(self.hashes), len(self.positions), len(self.surface_forms)
        arrays = b"".join(np.asarray(array).tobytes() for array in self[1:-1])
        return b"".join(
            [_HEADER.pack(self.topic_count, *sizes), arrays, "\n".join(self.surface_forms).encode()]
        )

    @staticmethod
    def from_bytes(content: bytes) -> WordDelta:
        topic_count, word_count, position_count, form_count = _HEADER.unpack_from(content)
        offset = _HEADER.size

        def read_array(dtype: str, size: int) -> NDArray[Any]:
            nonlocal offset
            array = np.frombuffer(content, dtype, size, offset)
            offset += array.nbytes
            return array

        return WordDelta(
            topic_count,
            hashes=read_array("<u8", word_count),
            added_user_bits=read_array("<u8", word_count),
            removed_user_bits=read_array("<u8", word_count),
            positions=read_array("<i4", position_count),
            differences=read_array("<f4", position_count),
            form_indices=read_array("<i4", form_count),
            surface_forms=content[offset:].decode().split("\n") if form_count else [],
        )
