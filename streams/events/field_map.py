"""The operator's description of an input: paths, constants and time format, by event type."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from streams.events import timestamps
from streams.events.paths import check_path_syntax
from streams.events.schemas import EVENT_TYPES, FIELD_NAMES


@with_config(ConfigDict(extra="forbid"))
@dataclass(frozen=True)
class FieldMap:
    """How the records of one event type are mapped. Other fields are found by their synonyms."""

    #: The path of each field. An empty path ignores the field.
    paths: dict[str, str] = field(default_factory=dict)
    #: Values that replace the records' own.
    constants: dict[str, Any] = field(default_factory=dict)
    #: The path to the list of records in a document.
    records: str | None = None
    #: The paths whose values are copied to annotated events.
    passthrough: tuple[str, ...] = ()
    dates: timestamps.DateOrder | None = None
    timezone: str | None = None

    def get_time_format(self) -> timestamps.TimeFormat:
        zone = timestamps.load_zone(self.timezone) if self.timezone else None
        return timestamps.TimeFormat(self.dates, zone)

    def check_fields(self, event_type: str) -> None:
        """Raise ValueError if this map names a field that `event_type` does not have."""
        field_names = FIELD_NAMES[event_type]
        for name in (*self.paths, *self.constants):
            if name not in field_names:
                raise ValueError(f"{name} is unknown; the fields are {', '.join(field_names)}")
        if self.passthrough and "passthrough" not in field_names:
            raise ValueError("passthrough applies only to tips and tweets")


FieldMaps = dict[str, FieldMap]

_SETTING_NAMES = ("records", "passthrough", "dates", "timezone")


def load_field_maps(path: Path | None) -> FieldMaps:
    """Read a `--field-map` file: TOML with one table for each event type."""
    field_maps: FieldMaps = {}
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        for event_type, table in tables.items():
            if event_type not in EVENT_TYPES or not isinstance(table, dict):
                raise ValueError(f"{event_type} is not one of the tables {', '.join(EVENT_TYPES)}")
            field_maps[event_type] = _parse_table(event_type, table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return field_maps


def _parse_table(event_type: str, table: dict[str, Any]) -> FieldMap:
    settings = {name: table.pop(name) for name in _SETTING_NAMES if name in table}
    settings |= {"constants": table.pop("set", {}), "paths": table}
    try:
        field_map = TypeAdapter(FieldMap).validate_python(settings)
    except ValidationError as error:
        detail = error.errors()[0]
        raise ValueError(f"{event_type}.{detail['loc'][-1]}: {detail['msg']}") from None
    field_map.check_fields(event_type)
    field_map.get_time_format()
    for expression in (*field_map.paths.values(), *field_map.passthrough, field_map.records or ""):
        check_path_syntax(expression)
    return field_map
