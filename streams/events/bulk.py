"""Decodes a run of records with the same layout in one Arrow call, without per-record Python.

No record is rejected here. If any record needs more than a plain path and a range check, the
whole run is left to `RecordMapper`, which gives the same result for the valid ones.
"""

from collections.abc import Sequence
from contextlib import suppress
from itertools import count

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

from streams.events import limits, timestamps
from streams.events.mapping import RecordMapper
from streams.events.paths import Path
from streams.events.plans import MAPPED_KEY, Plan
from streams.events.row_ids import REJECTION_KEY
from streams.events.schemas import DESCRIPTIVE_FIELDS, NUMERIC_FIELDS, REQUIRED_FIELDS
from streams.events.shapes import PLACEHOLDER_USERS, VALUE_KEYS

EVENT_TYPES = ("tips", "tweets", "friends", "check-ins")

_MAX_COLUMNS = limits.MAX_NESTING
_RUN_ERRORS = (ValueError, TypeError, OverflowError, pa.ArrowException)
_PLACEHOLDER_USERS = pa.array(PLACEHOLDER_USERS)
_MAX_MAGNITUDES = {"rating": 2**53, "latitude": 90, "longitude": 180}
_LENGTH_BOUNDS = {
    "text": (0, limits.MAX_TEXT_CHARACTERS),
    "venue_name": (1, limits.MAX_NAME_CHARACTERS),
    "address": (1, limits.MAX_NAME_CHARACTERS),
}


class BulkReader:
    """Reads runs of one event type, and reuses the last Arrow schema that fitted a run."""

    def __init__(self, mapper: RecordMapper) -> None:
        self.mapper = mapper
        self._schema: pa.Schema | None = None

    def read_columns(self, values: Sequence[bytes]) -> dict[str, pa.Array] | None:
        """Return the column of each field that has a source, or None if the run is not uniform."""
        lines, separator_count = b"\n".join(values), len(values) - 1
        # No JSON value can span "}\n{", so each row that Arrow finds is exactly one record.
        is_delimited = lines.count(b"}\n{") == lines.count(b"\n") == separator_count
        if self.mapper.event_type not in EVENT_TYPES or not is_delimited:
            return None
        if self._schema is not None:
            with suppress(*_RUN_ERRORS):
                return self._read_with_schema(values, lines, self._schema)
        with suppress(*_RUN_ERRORS):
            # The first record shows cheaply whether the run is one of envelopes or pages.
            self._infer_schema(values[:1])
            schema = self._infer_schema(values)
            columns = self._read_with_schema(values, lines, schema)
            self._schema = schema
            return columns
        return None

    def _read_with_schema(
        self, values: Sequence[bytes], lines: bytes, schema: pa.Schema
    ) -> dict[str, pa.Array]:
        _require_true(max(map(len, values)) <= limits.MAX_EVENT_BYTES)
        table = pa.json.read_json(
            pa.BufferReader(lines),
            pa.json.ReadOptions(use_threads=False, block_size=len(lines) + 1),
            pa.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="error"),
        )
        table.validate(full=True)
        _require_true(len(table) == len(values))
        return _map_columns(self.mapper, self._get_plan(schema), table.to_struct_array().chunk(0))

    def _get_plan(self, schema: pa.Schema) -> Plan:
        container_mask = tuple(map(pa.types.is_nested, schema.types))
        plan = self.mapper.get_plan(tuple(schema.names), container_mask)
        _require_true(plan.is_plain and REJECTION_KEY not in schema.names)
        return plan

    def _infer_schema(self, values: Sequence[bytes]) -> pa.Schema:
        _require_true(max(map(len, values)) <= limits.MAX_EVENT_BYTES)
        record_type = pa.infer_type(list(map(orjson.loads, values)))
        _require_true(pa.types.is_struct(record_type))
        sources = self._get_plan(pa.schema(record_type)).sources
        numeric_keys = {path.keys for name in NUMERIC_FIELDS for path in sources.get(name, [])}
        # The bound on columns also bounds the nesting depth and the memory for null values.
        column_counter = count()

        def widen_type(data_type: pa.DataType, keys: tuple[str, ...]) -> pa.DataType:
            _require_true(next(column_counter) < _MAX_COLUMNS)
            if pa.types.is_struct(data_type):
                return pa.struct((f.name, widen_type(f.type, (*keys, f.name))) for f in data_type)
            if pa.types.is_list(data_type):
                return pa.list_(widen_type(data_type.value_type, (*keys, "[]")))
            if keys in numeric_keys and data_type in (pa.null(), pa.int64()):
                return pa.float64()
            return pa.string() if data_type == pa.null() else data_type

        return pa.schema(widen_type(record_type, ()))


def _map_columns(mapper: RecordMapper, plan: Plan, records: pa.StructArray) -> dict[str, pa.Array]:
    if MAPPED_KEY in records.type.names:
        _require_true(not records.field(MAPPED_KEY).null_count)
    columns = {name: pa.repeat(value, len(records)) for name, value in plan.constants.items()}
    passthrough = {}
    for name, paths in plan.sources.items():
        candidates = [
            column for path in paths if (column := _get_column(records, path)) is not None
        ]
        if name == "passthrough":
            _require_true(pa.types.is_struct(candidates[0].type))
            passthrough = dict(zip(candidates[0].type.names, candidates[0].flatten(), strict=True))
        elif (column := _select_column(name, candidates, name in plan.shadowed_fields)) is not None:
            _require_true(paths[0].expression.casefold() != "friends")
            columns[name] = column
    for name in REQUIRED_FIELDS[mapper.event_type]:
        _require_true(name in columns and not columns[name].null_count)
    for name, column in columns.items():
        if name in ("time", "edited_at"):
            columns[name] = _convert_times(column, mapper.time_format)
        else:
            columns[name] = _convert_values(name, column)
    passthrough |= {name: _get_column(records, path) for name, path in plan.passthrough.items()}
    if passthrough := {name: column for name, column in passthrough.items() if column is not None}:
        columns["passthrough"] = _encode_passthrough(passthrough)
    return columns


def _get_column(records: pa.StructArray, path: Path) -> pa.Array | None:
    _require_true(bool(path.keys))
    column = records
    for key in path.keys:
        if not pa.types.is_struct(column.type) or key not in column.type.names:
            return None
        column = pc.struct_field(column, column.type.get_field_index(key))
    return column


def _select_column(name: str, candidates: list[pa.Array], has_fallback: bool) -> pa.Array | None:
    """Return the first scalar column, provided that no other candidate can take precedence."""
    scalars = [column for column in candidates if not pa.types.is_struct(column.type)]
    for column in candidates:
        _require_true(
            not pa.types.is_struct(column.type) or VALUE_KEYS.isdisjoint(column.type.names)
        )
    if has_fallback or len(candidates) > 1 or len(scalars) < len(candidates):
        _require_true(not scalars[0].null_count if scalars else name in DESCRIPTIVE_FIELDS)
    return scalars[0] if scalars else None


def _convert_values(name: str, column: pa.Array) -> pa.Array:
    if name in _MAX_MAGNITUDES:
        _require_true(column.type in (pa.float64(), pa.int64()))
        _require_range(column, -_MAX_MAGNITUDES[name], _MAX_MAGNITUDES[name])
        return column.cast(pa.float64())
    if name not in _LENGTH_BOUNDS and column.type == pa.int64():
        return column.cast(pa.string())
    _require_true(column.type == pa.string())
    # A string has at most as many characters as bytes.
    _require_range(
        pc.binary_length(column), *_LENGTH_BOUNDS.get(name, (1, limits.MAX_ID_CHARACTERS))
    )
    _require_true(name != "user" or not pc.is_in(column, _PLACEHOLDER_USERS).true_count)
    return column


def _convert_times(column: pa.Array, time_format: timestamps.TimeFormat) -> pa.Array:
    if column.type == pa.string():
        try:
            moments = column.cast(pa.timestamp("us", "UTC"))
        except pa.ArrowInvalid:
            _require_true(time_format.zone is None)
            moments = column.cast(pa.timestamp("us"))
        seconds = pc.divide(moments.cast(pa.int64()).cast(pa.float64()), 1e6)
    else:
        _require_true(column.type == pa.float64())
        numbers = column.to_numpy(zero_copy_only=False)
        units = np.array(timestamps.UNITS_PER_SECOND, np.float64)
        unit_indices = np.searchsorted(timestamps.MAX_EPOCH_SECONDS * units[:-1], numbers)
        seconds = pc.divide(column, pa.array(units[unit_indices]))
    _require_range(seconds, 0, timestamps.MAX_EPOCH_SECONDS)
    return seconds


def _encode_passthrough(columns: dict[str, pa.Array]) -> pa.Array:
    """Return each row's non-null values as a JSON object, as `normalize_passthrough` does."""
    members = []
    for name, column in sorted(columns.items()):
        # A float column may hold integers, whose JSON text differs.
        _require_true(column.type in (pa.string(), pa.int64(), pa.bool_()))
        quote, texts = '"' if column.type == pa.string() else "", column.cast(pa.string())
        _require_true(not pc.match_substring_regex(texts, r'[\x00-\x1f"\\]').true_count)
        prefix = f",{orjson.dumps(name).decode()}:{quote}"
        members.append(pc.fill_null(pc.binary_join_element_wise(prefix, texts, quote, ""), ""))
    body = pc.utf8_ltrim(pc.binary_join_element_wise(*members, ""), ",")
    objects = pc.binary_join_element_wise("{", body, "}", "")
    _require_range(pc.binary_length(objects), 0, limits.MAX_PASSTHROUGH_BYTES)
    return pc.if_else(pc.equal(body, ""), pa.scalar(None, pa.string()), objects)


def _require_range(column: pa.Array, minimum: float, maximum: float) -> None:
    numbers = column.drop_null().to_numpy()
    _require_true(bool(((numbers >= minimum) & (numbers <= maximum)).all()))


def _require_true(condition: bool) -> None:
    if not condition:
        raise ValueError("the run is not uniform")
