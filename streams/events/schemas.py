"""The schemas of the events that tipcast reads and writes, for validation and documentation.

They are TypedDicts because pydantic builds a dict several times faster than a model.
"""

from typing import Annotated, Any, Literal, NotRequired, get_args

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    StrictStr,
    with_config,
)
from pydantic.json_schema import WithJsonSchema
from pydantic_core import from_json, to_json

# Pydantic rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from streams.events import limits, timestamps

EventType = Literal["tips", "tweets", "venues", "friends", "check-ins", "corrections", "deletions"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)

_LEFT_TO_RIGHT = Field(union_mode="left_to_right")
_MAX_INTEGER_ID = 10**limits.MAX_ID_CHARACTERS - 1


def _format_integer_id(number: int) -> str:
    if abs(number) > _MAX_INTEGER_ID:
        raise ValueError(f"is longer than {limits.MAX_ID_CHARACTERS} characters")
    return str(number)


def normalize_passthrough(values: dict[str, Any]) -> dict[str, Any] | None:
    """Return the non-null values as JSON types, sorted by name, or None if there are none."""
    values = {name: values[name] for name in sorted(values) if values[name] is not None}
    encoded = to_json(values, inf_nan_mode="null", bytes_mode="base64", fallback=str)
    if len(encoded) > limits.MAX_PASSTHROUGH_BYTES:
        raise ValueError(f"is larger than {limits.MAX_PASSTHROUGH_BYTES:,} bytes")
    return from_json(encoded) or None


def _describe_field(description: str) -> Any:
    return Field(description=description)


def _build_config(**example: Any) -> ConfigDict:
    return ConfigDict(json_schema_extra={"examples": [example]}, allow_inf_nan=False)


Id = Annotated[
    Annotated[StrictStr, Field(min_length=1, max_length=limits.MAX_ID_CHARACTERS)]
    | Annotated[StrictInt, AfterValidator(_format_integer_id)],
    _LEFT_TO_RIGHT,
]
Time = Annotated[
    Annotated[float, Field(strict=True, ge=0, le=timestamps.MAX_EPOCH_SECONDS)]
    | Annotated[StrictStr, AfterValidator(lambda text: timestamps.parse_timestamp(text))]
    | Annotated[
        float, Field(strict=True, allow_inf_nan=True), AfterValidator(timestamps.convert_epoch)
    ],
    _LEFT_TO_RIGHT,
    WithJsonSchema(
        {"anyOf": [{"type": "string", "format": "date-time"}, {"type": "number", "minimum": 0}]}
    ),
]
Text = Annotated[StrictStr, Field(max_length=limits.MAX_TEXT_CHARACTERS)]
Name = Annotated[StrictStr, Field(max_length=limits.MAX_NAME_CHARACTERS)]
Names = Annotated[list[Name], Field(max_length=limits.MAX_NAMES, fail_fast=True)]
Label = Annotated[
    StrictBool | Annotated[StrictInt, Field(ge=0, le=1), AfterValidator(lambda bit: bit == 1)],
    _LEFT_TO_RIGHT,
]

EventId = Annotated[
    Id | None, _describe_field("A repeated id is a duplicate, or an edit if the content differs.")
]
EventTime = Annotated[
    Time | None, _describe_field("ISO 8601, or epoch seconds or milliseconds. No zone means UTC.")
]
EditTime = Annotated[Time | None, _describe_field("When this version replaced the previous one.")]
Rating = Annotated[float | None, _describe_field("Stars or points, on the source's own scale.")]
Address = Annotated[Name | None, _describe_field("The venue's address.")]
Latitude = Annotated[float | None, Field(ge=-90, le=90, description="Degrees north.")]
Longitude = Annotated[float | None, Field(ge=-180, le=180, description="Degrees east.")]
Passthrough = Annotated[
    Annotated[dict[str, Any], AfterValidator(normalize_passthrough)] | None,
    _describe_field("Values that are copied to the annotated event."),
]
LegacyId = Annotated[
    Id | None, _describe_field("Set by `tipcast send`, to match rows sent to version 0.1.")
]


@with_config(
    _build_config(
        user="u1", venue="v1", text="Get the clam chowder.", id="t1", time="2027-01-02T10:00:00Z"
    )
)
class Tip(TypedDict):
    """A user's short review of a venue."""

    user: Annotated[Id, _describe_field("The author's id.")]
    venue: Annotated[Id, _describe_field("The id of the reviewed venue.")]
    text: Text
    id: NotRequired[EventId]
    time: NotRequired[EventTime]
    rating: NotRequired[Rating]
    edited_at: NotRequired[EditTime]
    venue_name: NotRequired[Name | None]
    address: NotRequired[Address]
    latitude: NotRequired[Latitude]
    longitude: NotRequired[Longitude]
    passthrough: NotRequired[Passthrough]
    legacy_id: NotRequired[LegacyId]


@with_config(_build_config(text="@acme please add a dark mode", user="u1", id="1"))
class Tweet(TypedDict):
    """A post that may contain a suggestion. X, Mastodon and Bluesky payloads are accepted too."""

    text: Text
    user: NotRequired[Annotated[Id | None, _describe_field("The author's id.")]]
    venue: NotRequired[Annotated[Id | None, _describe_field("The venue that it is about.")]]
    id: NotRequired[EventId]
    time: NotRequired[EventTime]
    handle: NotRequired[Annotated[Id | None, _describe_field("The author's screen name.")]]
    retweeted_id: NotRequired[Annotated[Id | None, _describe_field("The original's id.")]]
    retweeted_user: NotRequired[Annotated[Id | None, _describe_field("The original's author.")]]
    rating: NotRequired[Rating]
    edited_at: NotRequired[EditTime]
    passthrough: NotRequired[Passthrough]
    legacy_id: NotRequired[LegacyId]


@with_config(
    _build_config(venue="v1", name="Pier Nine", categories=["Seafood"], handles=["@piernine"])
)
class Venue(TypedDict):
    """An entry of the venue catalog. A later entry replaces an earlier one."""

    venue: Annotated[Id, _describe_field("The id that tips use.")]
    name: NotRequired[Name | None]
    categories: NotRequired[
        Annotated[Names | None, _describe_field("A venue with few tips backs off to these.")]
    ]
    handles: NotRequired[
        Annotated[Names | None, _describe_field("Tweets to these handles are about this venue.")]
    ]
    address: NotRequired[Address]
    latitude: NotRequired[Latitude]
    longitude: NotRequired[Longitude]
    rating: NotRequired[Rating]


@with_config(_build_config(user="u1", friend="u2"))
class Friend(TypedDict):
    """A friendship. Predictions for a user with few tips back off to the user's friends."""

    user: Annotated[Id, _describe_field("The user's id.")]
    friend: Annotated[Id, _describe_field("The friend's user id.")]


@with_config(_build_config(user="u1", venue="v1", id="c1"))
class CheckIn(TypedDict):
    """A user's arrival at a venue, which is answered with topic suggestions."""

    user: Annotated[Id, _describe_field("The user's id.")]
    venue: Annotated[Id, _describe_field("The venue's id.")]
    id: NotRequired[Annotated[Id | None, _describe_field("Repeated in the response.")]]


@with_config(_build_config(text="@acme your app could use a dark mode", label=True, id="1"))
class Correction(TypedDict):
    """The correct label of a text, retained for training. Requires `label` or `undo`."""

    text: Annotated[Text, Field(min_length=1)]
    label: NotRequired[Annotated[Label | None, _describe_field("True for a suggestion.")]]
    user: NotRequired[Annotated[Id | None, _describe_field("The author of the text.")]]
    id: NotRequired[Annotated[Id | None, _describe_field("The id of the corrected tweet.")]]
    undo: NotRequired[Annotated[bool | None, _describe_field("Removes the text's correction.")]]


@with_config(_build_config(user="u1"))
class Deletion(TypedDict):
    """A deletion request. Requires exactly one of `user`, `handle`, `tip` and `tweet`."""

    user: NotRequired[Annotated[Id | None, _describe_field("The id of the user to forget.")]]
    tip: NotRequired[Annotated[Id | None, _describe_field("The id of the tip to delete.")]]
    venue: NotRequired[Annotated[Id | None, _describe_field("Limits `tip` to this venue.")]]
    tweet: NotRequired[Annotated[Id | None, _describe_field("The id of the tweet to delete.")]]
    handle: NotRequired[Annotated[Id | None, _describe_field("The handle of the user to forget.")]]


@with_config(
    _build_config(
        id="1",
        user="u1",
        venue=None,
        time="2027-01-02T10:00:00Z",
        text="@acme please add a dark mode",
        target="@acme",
        aspect="dark mode",
        probability=0.93,
    )
)
class SuggestionTweet(TypedDict):
    """A tweet that was classified as a suggestion. It may be repeated after a crash."""

    id: Annotated[str, Field(description="Stable: a repeat has the same id.")]
    user: str | None
    venue: str | None
    time: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    text: Annotated[str, Field(description="Phone numbers and e-mail addresses are masked.")]
    target: Annotated[str | None, Field(description="To whom the suggestion is made.")]
    aspect: Annotated[str | None, Field(description="What it is about.")]
    probability: Annotated[float, Field(ge=0, le=1)]


EVENT_SCHEMAS: dict[str, type] = {
    "tips": Tip,
    "tweets": Tweet,
    "venues": Venue,
    "friends": Friend,
    "check-ins": CheckIn,
    "corrections": Correction,
    "deletions": Deletion,
}
FIELD_NAMES = {name: tuple(schema.__annotations__) for name, schema in EVENT_SCHEMAS.items()}
REQUIRED_FIELDS = {
    name: tuple(field for field in FIELD_NAMES[name] if field in vars(schema)["__required_keys__"])
    for name, schema in EVENT_SCHEMAS.items()
}
NUMERIC_FIELDS = ("time", "edited_at", "rating", "latitude", "longitude")
#: An invalid value in one of these fields is dropped, and the event is accepted without it.
DESCRIPTIVE_FIELDS = frozenset(
    ["rating", "edited_at", "venue_name", "address", "latitude", "longitude", "handle"]
)
