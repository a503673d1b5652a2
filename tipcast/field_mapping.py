"""The keyword arguments that say which column of a table holds each event field."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:
    from streams.events.field_map import FieldMap


class FieldMapping(TypedDict, total=False):
    """As the options of `tipcast send`. Other fields are found by their names and synonyms."""

    #: The column, or the path in a nested column, of each field: {"text": "review.body"}.
    columns: Mapping[str, str]
    #: The value of a field in every row: {"venue": "elm"}.
    constants: Mapping[str, Any]
    #: The order of dates such as 01/02/2026.
    dates: Literal["day-first", "month-first"]
    #: The zone of times that have none, such as "Europe/Paris". The default is UTC.
    timezone: str


def build_field_map(event_type: str, mapping: FieldMapping) -> "FieldMap":
    from streams.events.field_map import FieldMap
    from streams.events.schemas import EVENT_TYPES

    if event_type not in EVENT_TYPES:
        raise ValueError(f"event_type must be one of {', '.join(EVENT_TYPES)}")
    if unknown := mapping.keys() - FieldMapping.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    field_map = FieldMap(
        paths=dict(mapping.get("columns", {})),
        constants=dict(mapping.get("constants", {})),
        dates=mapping.get("dates"),
        timezone=mapping.get("timezone"),
    )
    field_map.check_fields(event_type)
    return field_map
