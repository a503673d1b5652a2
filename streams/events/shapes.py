"""The built-in synonyms and input shapes, loaded from shapes.toml."""

import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Literal

from streams.events.paths import compile_path
from streams.events.schemas import EVENT_TYPES


@dataclass(frozen=True, eq=False)
class Shape:
    """A known record layout. The first shape that matches a record applies to it."""

    name: str
    #: The top-level keys that a record must have.
    keys: list[str]
    event_types: list[str] = field(default_factory=lambda: list(EVENT_TYPES))
    #: Whether the shape occurs only in CSV, TSV and spreadsheet files.
    is_table: bool = False
    #: For each path, the values of which a record must have one.
    when: dict[str, list[Any]] = field(default_factory=dict)
    #: A path that must have a value.
    when_present: str | None = None
    #: For an envelope, the path to its record or list of records, which inherit `fields`.
    records: str | None = None
    #: For an update, the path to the previous version of the record.
    previous: str | None = None
    #: Paths that take precedence over the synonyms.
    fields: dict[str, list[str]] = field(default_factory=dict)
    #: "escaped" means that a line break is written as a backslash and "n".
    text_format: Literal["plain", "html", "escaped"] = "plain"
    #: Whether the record requests the deletion of the event with its id.
    is_delete: bool = False
    #: Whether the record is valid and holds no event.
    is_empty: bool = False

    def matches_values(self, record: dict[str, Any]) -> bool:
        for expression, allowed_values in self.when.items():
            if compile_path(expression).get_value(record) not in allowed_values:
                return False
        return not self.when_present or bool(compile_path(self.when_present).get_value(record))


_DATA = tomllib.loads(files(__package__).joinpath("shapes.toml").read_text("utf-8"))

SHAPES = [Shape(**table) for table in _DATA["shapes"]]
LIST_PATHS = [compile_path(expression) for expression in _DATA["list_paths"]]
VALUE_KEYS = frozenset(_DATA["value_keys"])
PLACEHOLDER_USERS = frozenset(_DATA["placeholder_users"])


def get_synonyms(event_type: str, field_name: str) -> list[str]:
    """Return the paths at which `field_name` is looked for, in order of precedence."""
    common = _DATA["synonyms"]["all"].get(field_name, [field_name])
    specific = _DATA["synonyms"].get(event_type, {}).get(field_name, ["..."])
    return [path for entry in specific for path in (common if entry == "..." else [entry])]
