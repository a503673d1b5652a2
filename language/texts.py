"""A batch of strings as one UTF-8 buffer, which kernels can read."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from language.arrays import Int64Array, UInt8Array

if TYPE_CHECKING:
    import pyarrow as pa


class Texts(NamedTuple):
    """Text `i` is `data[offsets[i]:offsets[i + 1]]`.

    Both constructors give a read-only `data` and a writable `offsets`, so that a kernel is
    compiled once for both.
    """

    data: UInt8Array
    offsets: Int64Array

    @staticmethod
    def from_strings(strings: Iterable[str]) -> Texts:
        encoded = [string.encode("utf-8", "replace") for string in strings]
        offsets = np.zeros(len(encoded) + 1, np.int64)
        np.cumsum(np.fromiter(map(len, encoded), np.int64, len(encoded)), out=offsets[1:])
        return Texts(np.frombuffer(b"".join(encoded), np.uint8), offsets)

    @staticmethod
    def from_arrow(column: pa.Array | pa.ChunkedArray) -> Texts:
        """View a string or binary column; a null reads as an empty text."""
        if len(column) == 0:
            return Texts.from_strings([])
        if hasattr(column, "chunks"):
            column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        column = column.cast("large_binary")
        (_, offset_buffer, buffer), first = column.buffers(), column.offset
        offsets = np.frombuffer(offset_buffer, np.int64)[first : first + len(column) + 1]
        data = np.frombuffer(buffer or b"", np.uint8)[offsets[0] : offsets[-1]]
        data.flags.writeable = False
        return Texts(data, offsets - offsets[0])

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def get_string(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()
