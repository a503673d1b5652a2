"""Stable 64-bit hashes of strings, and a map from hashes to dense ids."""

from collections.abc import Iterable
from typing import TypeVar

import numpy as np
from numba.extending import register_jitable

from language.arrays import Int32Array, Int64Array, UInt8Array, UInt64Array
from language.jit import jit_kernel
from language.texts import Texts

FNV_BASIS = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)

Hashes = TypeVar("Hashes", np.uint64, UInt64Array)


def combine_hashes(first: Hashes, second: Hashes) -> Hashes:
    """Return the hash of each ordered pair. Checkpoints store these, so they must never change."""
    return first * GOLDEN_GAMMA + second


register_jitable(combine_hashes)


@jit_kernel
def mix64(value: np.uint64) -> np.uint64:
    """Apply the SplitMix64 finalizer, which makes every output bit depend on every input bit."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@jit_kernel
def _hash_fnv1a(data: UInt8Array, offsets: Int64Array, hashes: UInt64Array) -> None:
    for text in range(len(hashes)):
        value = FNV_BASIS
        for position in range(offsets[text], offsets[text + 1]):
            value = (value ^ np.uint64(data[position])) * FNV_PRIME
        hashes[text] = mix64(value)


def hash_texts(texts: Texts) -> UInt64Array:
    """Return `mix64(FNV-1a)` of each text. Checkpoints store these, so they must never change."""
    hashes = np.empty(texts.size, np.uint64)
    _hash_fnv1a(texts.data, texts.offsets, hashes)
    return hashes


def hash_strings(strings: Iterable[str]) -> UInt64Array:
    return hash_texts(Texts.from_strings(strings))


@jit_kernel
def find_slot(slots: Int32Array, stored_hashes: UInt64Array, value: np.uint64) -> int:
    """Return the slot that holds the id of the hash `value`, or the empty slot (-1) for it."""
    mask = len(slots) - 1
    slot = int(value >> np.uint64(8)) & mask
    while slots[slot] >= 0 and stored_hashes[slots[slot]] != value:
        slot = (slot + 1) & mask
    return slot


@jit_kernel
def _look_up(
    slots: Int32Array,
    stored_hashes: UInt64Array,
    size: int,
    hashes: UInt64Array,
    ids: Int32Array,
    add: bool,
) -> int:
    for index in range(len(hashes)):
        slot = find_slot(slots, stored_hashes, hashes[index])
        if add and slots[slot] < 0:
            slots[slot] = size
            stored_hashes[size] = hashes[index]
            size += 1
        ids[index] = slots[slot]
    return size


class HashIndex:
    """Open-addressing table that assigns ids 0, 1, 2, ... to hashes in insertion order."""

    def __init__(self) -> None:
        self.slots: Int32Array = np.full(16, -1, np.int32)
        self._stored_hashes: UInt64Array = np.empty(8, np.uint64)
        self._size = 0

    def __len__(self) -> int:
        return self._size

    @property
    def hashes(self) -> UInt64Array:
        """The hash of each id."""
        return self._stored_hashes[: self._size]

    def add(self, hashes: UInt64Array) -> Int32Array:
        """Return the id of each hash, assigning the next ids to new hashes."""
        if self._size + len(hashes) > len(self._stored_hashes):
            self._grow_table(self._size + len(hashes))
        return self._look_up(hashes, add=True)

    def find_ids(self, hashes: UInt64Array) -> Int32Array:
        """Return the id of each hash, or -1 if it is absent."""
        return self._look_up(hashes, add=False)

    def _look_up(self, hashes: UInt64Array, add: bool) -> Int32Array:
        ids = np.empty(len(hashes), np.int32)
        hashes = np.require(hashes, np.uint64, ["C", "W"])
        self._size = _look_up(self.slots, self._stored_hashes, self._size, hashes, ids, add)
        return ids

    def _grow_table(self, min_capacity: int) -> None:
        hashes, capacity = self.hashes, 1 << (min_capacity - 1).bit_length()
        self.slots = np.full(2 * capacity, -1, np.int32)
        self._stored_hashes = np.empty(capacity, np.uint64)
        self._size = 0
        self._look_up(hashes, add=True)
