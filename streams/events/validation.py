"""Validation of an event's mapped fields.

A well-formed event passes its pydantic validator in one call. Only after a failure are the values
normalized and validated again.
"""

import ast
import math
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, TypeAdapter
from pydantic_core import ValidationError

from streams.events import limits, timestamps
from streams.events.schemas import DESCRIPTIVE_FIELDS, EVENT_SCHEMAS, Correction, Deletion

Event = dict[str, Any]

_SURROGATE = re.compile("[\ud800-\udfff]")
_RATING = re.compile(r"\s*(\d+(?:[.,]\d+)?)\s*(?:$|/|out of|stars?\b)", re.IGNORECASE)
_RATING_WORDS = {"ONE": 1, "TWO": 2, "THREE": 3, "FOUR": 4, "FIVE": 5}
_MAX_EXACT_FLOAT = 2**53
_MAX_LIST_LITERAL_CHARACTERS = 100_000
_EXPECTED_TYPES = {
    "text": "a string",
    "name": "a string",
    "time": "a string or a number",
    "label": "true, false, 0 or 1",
    "undo": "true or false",
    "categories": "a list of strings",
    "handles": "a list of strings",
    "passthrough": "an object",
}
_TIME_HINTS: dict[type, str] = {
    timestamps.AmbiguousDateError: "Add --dates day-first or --dates month-first",
    timestamps.AmbiguousZoneError: "Name the zone, as in --timezone America/Chicago",
}


class Rejection(NamedTuple):
    """An input that is not a valid event. `reason` never quotes the event's text."""

    reason: str
    #: The option of `send` and `dead-letters replay` that fixes the cause, if there is one.
    hint: str = ""
    #: The rejected fields or raw input, from which the rejection's id is derived.
    content: object = None


def _require_one_target(deletion: Event) -> Event:
    if sum(deletion.get(name) is not None for name in ("user", "handle", "tip", "tweet")) != 1:
        raise ValueError("a deletion names exactly one of user, handle, tip and tweet")
    return deletion


def _require_label(correction: Event) -> Event:
    if correction.get("undo"):
        correction.pop("label", None)
    elif correction.get("label") is None:
        raise ValueError("label is missing")
    return correction


_VALIDATED_TYPES: dict[str, Any] = {
    **EVENT_SCHEMAS,
    "deletions": Annotated[Deletion, AfterValidator(_require_one_target)],
    "corrections": Annotated[Correction, AfterValidator(_require_label)],
}
_VALIDATORS: dict[str, Callable[[Event], Event]] = {
    event_type: TypeAdapter(validated_type).validator.validate_python
    for event_type, validated_type in _VALIDATED_TYPES.items()
}


def validate_event(event_type: str, fields: Event) -> Event | Rejection:
    """Return the valid event for `fields`, which are keyed by the schema's field names."""
    validate = _VALIDATORS[event_type]
    try:
        return validate(fields)
    except ValidationError:
        values = ((field, normalize_value(field, value)) for field, value in fields.items())
        event = {field: value for field, value in values if value is not None}
    while True:
        try:
            return validate(event)
        except ValidationError as error:
            field, reason = _describe_error(error, fields)
        if field not in DESCRIPTIVE_FIELDS:
            return Rejection(reason, get_field_hint(field), fields)
        del event[field]


def get_field_hint(field: str) -> str:
    """Return the options that supply `field` from another column or as a constant."""
    if field in ("id", "time"):
        return f"--columns {field}=NAME reads another column, and --columns {field}= reads none"
    constant = f", and --set {field}=VALUE gives a constant" if field in ("user", "venue") else ""
    return f"--columns {field}=NAME reads another column or path{constant}" if field else ""


def parse_event_time(text: str, time_format: timestamps.TimeFormat) -> float | Rejection:
    """Return the epoch seconds of the `time` field's value `text`."""
    try:
        return timestamps.parse_timestamp(text, time_format)
    except ValueError as error:
        return Rejection(f"time {error}", _TIME_HINTS.get(type(error), get_field_hint("time")))


def normalize_value(field: str, value: object) -> object:
    """Convert a value from a data frame or database to its field's type. None means absent."""
    if field in ("categories", "handles") and isinstance(value := split_list(value), list):
        return [normalize_value("text", name) for name in value[: limits.MAX_NAMES + 1]]
    if field == "address" and isinstance(value, list):
        value = ", ".join(map(str, value))
    if field == "rating" and isinstance(value, str):
        match = _RATING.match(value)
        return float(match[1].replace(",", ".")) if match else _RATING_WORDS.get(value)
    if field in ("latitude", "longitude") and isinstance(value, str):
        return value.replace(",", ".")
    if isinstance(value, str):
        return _SURROGATE.sub("\ufffd", value) if value or field == "text" else None
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    if isinstance(value, float) and math.isnan(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < _MAX_EXACT_FLOAT:
        return int(value)
    return value


def split_list(value: object) -> object:
    """Parse a string that holds a JSON or Python list, or names separated by "," ";" or "|"."""
    if not isinstance(value, str):
        return value
    if value.startswith("[") and len(value) < _MAX_LIST_LITERAL_CHARACTERS:
        # literal_eval executes nothing. It warns about unknown escapes.
        with (
            suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
            warnings.catch_warnings(action="ignore"),
        ):
            return ast.literal_eval(value)
    parts = re.split("," if "," in value else "[;|]", value, maxsplit=limits.MAX_BATCH_EVENTS)
    return [name for part in parts if (name := part.strip())]


def _describe_error(error: ValidationError, fields: Event) -> tuple[str, str]:
    """Return the first invalid field ("" for the whole event) and the reason."""
    details = error.errors(include_url=False, include_input=False)
    # Each member of a union reports an error. Type mismatches are the least specific.
    location = details[0]["loc"][:1]
    detail = min(
        (detail for detail in details if detail["loc"][:1] == location),
        key=lambda detail: (detail["type"] != "value_error", detail["type"].endswith("_type")),
    )
    field, context = "".join(map(str, location)), detail.get("ctx", {})
    match detail["type"]:
        case "missing" | "string_too_short":
            cause = "is empty" if fields.get(field) == "" else "is missing"
        case "value_error":
            cause = str(context["error"])
        case "string_too_long":
            cause = f"is longer than {context['max_length']:,} characters"
        case "too_long":
            cause = f"has more than {context['max_length']:,} entries"
        case _:
            cause = f"must be {_EXPECTED_TYPES.get(field, 'a string or a whole number')}"
    return field, f"{field} {cause}".lstrip()
