"""Request and response types that several route modules use."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema, with_config

# Pydantic rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from streams.events import timestamps
from streams.events.limits import MAX_ID_CHARACTERS

MAX_PAGE_SIZE = 200

QueryId = Annotated[str, Field(max_length=MAX_ID_CHARACTERS)]
#: ISO 8601 or epoch seconds in the query string; epoch seconds once parsed.
QueryTime = Annotated[
    Annotated[float, Field(lt=timestamps.MAX_EPOCH_SECONDS)] | None,
    BeforeValidator(lambda text: timestamps.parse_timestamp(text) if text else None),
    WithJsonSchema({"type": "string", "examples": ["2025-06-01T00:00:00Z"]}),
]


def with_example(**example: Any) -> ConfigDict:
    """Return a pydantic config that adds `example` to the type's JSON Schema."""
    return ConfigDict(json_schema_extra={"examples": [example]})


class RequestBody(BaseModel, extra="forbid"):
    """The base of request bodies, in which a misspelled field is an error."""


class Paging(BaseModel):
    offset: int = Field(0, ge=0, le=10**9, description="The number of results to skip.")
    limit: int = Field(20, ge=1, le=MAX_PAGE_SIZE, description="The maximum number of results.")


class Rejection(TypedDict):
    index: int
    reason: str


@with_config(with_example(accepted=499, rejected=[{"index": 7, "reason": "venue is missing"}]))
class IngestResponse(TypedDict):
    """The accepted events are durably queued."""

    accepted: int
    rejected: list[Rejection]


@with_config(
    with_example(
        type="about:blank", title="Forbidden", status=403, detail="This token may only read."
    )
)
class ProblemDocument(TypedDict):
    """An error, as RFC 9457 describes it."""

    type: str
    title: str
    status: int
    detail: str
