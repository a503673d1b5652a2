"""Array type aliases, and helpers for growable and ragged arrays."""

import math
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

BoolArray = NDArray[np.bool_]
UInt8Array = NDArray[np.uint8]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
UInt64Array = NDArray[np.uint64]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]

Scalar = TypeVar("Scalar", bound=np.generic)
CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Allocate zeros aligned to a cache line, so that no SIMD load straddles two lines.

    One line of padding follows, so a vector load near the end of the last row is safe.
    """
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    buffer = np.zeros(byte_count + 2 * CACHE_LINE, np.uint8)
    start = -buffer.ctypes.data % CACHE_LINE
    return buffer[start : start + byte_count].view(dtype).reshape(shape)


def grow_array(array: NDArray[Scalar], row_count: int) -> NDArray[Scalar]:
    """Return `array` zero-padded to `row_count` rows, in amortized constant time per row.

    The result is a prefix of a larger buffer, whose untouched pages use no memory. `array` must be
    empty or a previous result, and must not be used again.
    """
    if row_count <= len(array):
        return array
    row_shape = array.shape[1:]
    if len(array):
        buffer: Any = array.base
        start = array.ctypes.data - buffer.ctypes.data
        stop = start + row_count * array.strides[0]
        if stop + CACHE_LINE <= len(buffer):
            grown: NDArray[Scalar] = (
                buffer[start:stop].view(array.dtype).reshape(row_count, *row_shape)
            )
            return grown
    grown = aligned_zeros((2 * row_count, *row_shape), array.dtype)[:row_count]
    grown[: len(array)] = array
    return grown


def append_array(array: NDArray[Scalar], values: NDArray[Any]) -> NDArray[Scalar]:
    """Return `array` followed by `values`. The rules of `grow_array` apply."""
    grown = grow_array(array, len(array) + len(values))
    grown[len(array) :] = values
    return grown


def concatenate_ranges(starts: NDArray[Any], stops: NDArray[Any]) -> tuple[Int64Array, Int64Array]:
    """Concatenate the index ranges `starts[i]:stops[i]`, and return `(offsets, indices)`.

    Range `i` is `indices[offsets[i]:offsets[i + 1]]`.
    """
    lengths = stops - starts
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets, np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1])


def gather_ragged(offsets: Int64Array, rows: NDArray[np.integer]) -> tuple[Int64Array, Int64Array]:
    """Select `rows` of a ragged array; return their new offsets and their elements' indices."""
    return concatenate_ranges(offsets[rows], offsets[rows + 1])


def select_top_k_per_group(
    groups: NDArray[np.integer], scores: NDArray[np.number], k: int
) -> tuple[Int64Array, Int64Array]:
    """Return `(indices, ranks)` of the `k` highest signed `scores` in each group.

    The result is sorted by group, then by rank from 0. Ties go to the lower index.
    """
    order = np.lexsort((-scores, groups))
    ranks = np.arange(len(order)) - np.searchsorted(groups[order], groups[order])
    return order[ranks < k], ranks[ranks < k]
