import numpy as np
import pyarrow as pa

from language.hashing import HashIndex, combine_hashes, hash_strings, hash_texts
from language.texts import Texts


def compute_reference_hash(string):
    mask, value = 2**64 - 1, 0xCBF29CE484222325
    for byte in string.encode():
        value = (value ^ byte) * 0x100000001B3 & mask
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 & mask
    value = (value ^ value >> 27) * 0x94D049BB133111EB & mask
    return value ^ value >> 31


def test_hashes_match_the_values_stored_in_checkpoints():
    strings = ["", "u1", "café", "寿司\0"]
    assert hash_strings(strings).tolist() == list(map(compute_reference_hash, strings))


def test_sliced_arrow_column_hashes_like_its_strings():
    column = pa.chunked_array([["skipped", "é"], [None, "soup"]])[1:]
    assert hash_texts(Texts.from_arrow(column)).tolist() == hash_strings(["é", "", "soup"]).tolist()


def test_hash_index_assigns_the_same_ids_as_a_dict():
    rng, index, reference = np.random.default_rng(0), HashIndex(), {}
    for size in (0, 1, 7, 300, 5000):
        hashes = hash_strings(map(str, rng.integers(3000, size=size)))
        assert index.find_ids(hashes).tolist() == [reference.get(value, -1) for value in hashes]
        assert index.add(hashes).tolist() == [
            reference.setdefault(value, len(reference)) for value in hashes
        ]
    assert index.hashes.tolist() == list(reference)


def test_combined_hashes_match_the_values_stored_in_checkpoints():
    first, second = hash_strings(["a", "b"]).tolist()
    combined = combine_hashes(hash_strings(["a"]), hash_strings(["b"]))
    assert combined.tolist() == [(first * 0x9E3779B97F4A7C15 + second) % 2**64]
