"""Incremental counts of distinct (venue, author) pairs by category and polarity."""

import zlib
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.annotations.schema import NEGATIVE, NEUTRAL
from classifier.reports.evidence import MIN_PROBABILITY, encode_keys, mark_first
from language.arrays import BoolArray, Int32Array, Int64Array, UInt64Array, grow_array
from language.hashing import HashIndex, combine_hashes

#: A category and a polarity.
Column = tuple[str, int]
#: The column that counts every pair.
ALL_AUTHORS: Column = "", NEUTRAL
#: A packed row is an array of these, without the zero counts.
CELL_TYPE = np.dtype([("column", "<u4"), ("count", "<i4")])


@lru_cache(1024)
def get_column_id(column: Column) -> int:
    """Return an id that is equal in every process."""
    return zlib.crc32(repr(column).encode())


class EntityCounts:
    """One row of counts for each venue, or for each user."""

    def __init__(self) -> None:
        self._index = HashIndex()
        self._counts: dict[Column, Int32Array] = {}
        self._is_changed: BoolArray = np.zeros(0, np.bool_)

    def add_counts(self, column: Column, hashes: UInt64Array, sign: int) -> None:
        """Add `sign` to `column` once for each occurrence of an entity in `hashes`."""
        ids = self._index.add(hashes)
        counts = grow_array(self._counts.get(column, np.zeros(0, np.int32)), len(self._index))
        np.add.at(counts, ids, np.int32(sign))
        self._counts[column] = counts
        self._is_changed = grow_array(self._is_changed, len(self._index))
        self._is_changed[ids] = True

    def sum_columns(self) -> dict[Column, int]:
        return {column: int(counts.sum()) for column, counts in self._counts.items()}

    def count_entities(self) -> int:
        return int(np.count_nonzero(self._counts.get(ALL_AUTHORS, 0)))

    def pop_changed_rows(self, full_snapshot: bool) -> tuple[UInt64Array, list[bytes]]:
        """Return the hashes and packed rows of the entities that changed, or of all."""
        ids = np.flatnonzero(self._is_changed | full_snapshot)
        self._is_changed[ids] = False
        cells = np.empty((len(ids), len(self._counts)), CELL_TYPE)
        for index, (column, counts) in enumerate(list(self._counts.items())):
            self._counts[column] = counts = grow_array(counts, len(self._index))
            cells["column"][:, index], cells["count"][:, index] = get_column_id(column), counts[ids]
        is_stored = cells["count"] != 0
        data = cells[is_stored].tobytes()
        ends = (is_stored.sum(axis=1).cumsum() * CELL_TYPE.itemsize).tolist()
        rows = [data[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return self._index.hashes[ids], rows


class AuthorCounter:
    """A pair counts once in a column, however many tips it has there.

    `venues` has positive and negative opinions. `users` has only the negative ones.
    """

    def __init__(self) -> None:
        self.venues, self.users = EntityCounts(), EntityCounts()
        self._index = HashIndex()
        #: The number of opinions of each (venue, user, column).
        self._reference_counts: Int32Array = np.zeros(0, np.int32)

    def update_counts(self, tips: pa.Table, sign: int) -> None:
        """Add (`sign` 1) or remove (-1) tips with `venue_hash`, `user_hash` and `opinions`."""
        venues, users = tips["venue_hash"].to_numpy(), tips["user_hash"].to_numpy()
        lists = tips["opinions"].combine_chunks()
        opinions, lengths = lists.flatten(), pc.list_value_length(lists).fill_null(0).to_numpy()
        polarities = opinions.field("polarity").to_numpy()
        mask = (opinions.field("probability").to_numpy() >= MIN_PROBABILITY) & (
            polarities != NEUTRAL
        )
        categories = opinions.field("category").dictionary_encode()
        columns = [(name, key) for name in categories.dictionary.to_pylist() for key in range(3)]
        codes = (categories.indices.to_numpy() * 3 + polarities)[mask]
        codes = np.append(codes, np.full(len(tips), len(columns)))
        columns.append(ALL_AUTHORS)
        rows = np.append(np.repeat(np.arange(len(tips)), lengths)[mask], np.arange(len(tips)))
        column_ids = np.array(list(map(get_column_id, columns)), np.uint64)
        keys = combine_hashes(combine_hashes(venues, users)[rows], column_ids[codes])
        changed = self._update_references(keys, sign)
        rows, codes = rows[changed], codes[changed]
        for code in np.flatnonzero(np.bincount(codes)).tolist():
            column, column_rows = columns[code], rows[codes == code]
            self.venues.add_counts(column, venues[column_rows], sign)
            if column == ALL_AUTHORS or column[1] == NEGATIVE:
                self.users.add_counts(column, users[column_rows], sign)

    def _update_references(self, keys: UInt64Array, sign: int) -> Int64Array:
        """Return one index for each key whose reference count left or reached zero."""
        ids = self._index.add(keys)
        self._reference_counts = counts = grow_array(self._reference_counts, len(self._index))
        was_zero = counts[ids] == 0
        np.add.at(counts, ids, np.int32(sign))
        indices = np.flatnonzero(was_zero != (counts[ids] == 0))
        return indices[mark_first(encode_keys(keys[indices]))]


def unpack_rows(rows: list[list[bytes]], columns: list[Column]) -> Int64Array:
    """Return [entity, column]. `rows` has each entity's packed row from every shard."""
    joined = [b"".join(parts) for parts in rows]
    cells = np.frombuffer(b"".join(joined), CELL_TYPE)
    lengths = np.fromiter(map(len, joined), np.int64, len(joined)) // CELL_TYPE.itemsize
    column_ids = np.array(list(map(get_column_id, columns)), np.uint32)
    cell_indices, column_indices = np.nonzero(cells["column"][:, None] == column_ids)
    entities = np.repeat(np.arange(len(rows)), lengths)[cell_indices]
    counts = np.zeros((len(rows), len(columns)), np.int64)
    np.add.at(counts, (entities, column_indices), cells["count"][cell_indices])
    return counts
