"""Hashes of Arrow columns, and table operations that the state classes share."""

from functools import cache
from typing import TypeAlias

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, UInt64Array
from language.hashing import HashIndex, hash_texts
from language.texts import Texts

#: The hash of a null or empty string. No id is empty.
NULL_HASH = np.uint64(0xF52A15E9A9B5E89B)
MAX_SEGMENT_ROWS = 1 << 16

Column: TypeAlias = pa.Array | pa.ChunkedArray


def hash_column(column: Column) -> UInt64Array:
    return hash_texts(Texts.from_arrow(column))


def add_unique(index: HashIndex, hashes: UInt64Array) -> BoolArray:
    """Add `hashes` to `index`, and flag the first occurrence of each one that it lacked."""
    last_id = len(index) - 1
    ids = index.add(hashes)
    is_new: BoolArray = ids > np.maximum.accumulate(np.append(last_id, ids))[:-1]
    return is_new


def mark_latest(keys: UInt64Array, times: np.ndarray) -> BoolArray:
    """Flag the row with the highest time of each key. The later row wins a tie."""
    order = np.argsort(times, kind="stable")[::-1]
    is_latest = np.empty(len(keys), np.bool_)
    is_latest[order] = add_unique(HashIndex(), keys[order])
    return is_latest


def get_mask(column: Column) -> BoolArray:
    """Convert a boolean column to NumPy, with null as False."""
    return np.array(column.fill_null(False), np.bool_)


def set_columns(table: pa.Table, **columns: Column | np.ndarray) -> pa.Table:
    """Return `table` with these columns replaced or appended."""
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | columns)


def add_hash_columns(table: pa.Table, *names: str) -> pa.Table:
    """Append the column `NAME_hash` for each of the string columns `names`."""
    return set_columns(table, **{f"{name}_hash": hash_column(table[name]) for name in names})


def conform_table(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """Return the columns of `schema`; those that `table` lacks are null."""
    names = set(table.column_names)
    columns = [
        table[field.name] if field.name in names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)


def compact_table(table: pa.Table) -> pa.Table:
    """Make each column contiguous. All-null columns share one buffer, so they cost no memory."""
    columns = [
        _get_null_array(column.type).slice(0, len(table))
        if column.null_count == len(table) <= MAX_SEGMENT_ROWS
        else column.chunk(0)
        if column.num_chunks == 1
        else column.combine_chunks()
        for column in table.columns
    ]
    return pa.table(columns, schema=table.schema)


@cache
def _get_null_array(data_type: pa.DataType) -> pa.Array:
    return pa.nulls(MAX_SEGMENT_ROWS, data_type)
