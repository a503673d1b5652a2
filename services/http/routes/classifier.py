"""The suggestion classifier, and the corrections that it is retrained on."""

from typing import Annotated, Literal, NotRequired

from fastapi import APIRouter, Request, Response
from pydantic import Field, with_config
from typing_extensions import TypedDict

from services.http.backend import BackendDependency
from services.http.bodies import validate_body
from services.http.openapi import describe_body
from services.http.responses import json_response
from services.http.schemas import RequestBody, with_example
from streams.events.schemas import Text
from streams.view.responses import Versioned

MAX_TEXTS = 10_000


class FeatureAttribution(TypedDict):
    kind: Literal["cue", "template", "word"]
    text: str
    weight: float


class Texts(RequestBody):
    model_config = with_example(texts=["@acme please add a dark mode"])

    texts: list[Text] = Field(max_length=MAX_TEXTS, fail_fast=True)
    explain: bool = Field(False, description="Also give the words and patterns that decided.")
    fast: bool = Field(False, description="Run stage 1 alone: much faster, and less accurate.")


class Opinion(TypedDict):
    """`quote` is the clause that holds the opinion, and `term` is its subject, if it names one."""

    category: str
    polarity: Literal["negative", "neutral", "positive"]
    term: str | None
    quote: str
    probability: Annotated[float, Field(ge=0, le=1)]


@with_config(
    with_example(
        is_suggestion=True,
        probability=0.93,
        sentiment="neutral",
        sentiment_score=0.02,
        target="@acme",
        aspect="dark mode",
        is_complaint=False,
        complaint_probability=0.01,
        opinions=[],
    )
)
class Classification(TypedDict):
    """Only a suggestion has a target and an aspect."""

    is_suggestion: bool
    probability: Annotated[float, Field(ge=0, le=1)]
    sentiment: Literal["negative", "neutral", "positive"]
    sentiment_score: Annotated[float, Field(ge=-1, le=1)]
    target: str | None
    aspect: str | None
    is_complaint: bool
    complaint_probability: Annotated[float, Field(ge=0, le=1)]
    opinions: list[Opinion]
    explanation: NotRequired[list[FeatureAttribution]]


class Classifications(TypedDict):
    """One result for each text, in order."""

    results: list[Classification]


@with_config(
    with_example(id="1", user="u1", text="Add more legroom", label=True, time=1798884000.0)
)
class StoredCorrection(TypedDict):
    id: str | None
    user: str | None
    text: str
    label: bool
    time: Annotated[float, Field(description="Epoch seconds.")]


class Corrections(Versioned):
    corrections: list[StoredCorrection]


router = APIRouter(prefix="/v1", tags=["Suggestion mining"])


@router.post(
    "/classify", name="classify", response_model=Classifications, openapi_extra=describe_body(Texts)
)
def classify_texts(request: Request, backend: BackendDependency) -> Response:
    """Each text's sentiment and opinions, and whether it is a suggestion or a complaint.

    Nothing is stored."""
    body = validate_body(request, Texts)
    return json_response({"results": backend.classify_texts(body.texts, body.explain, body.fast)})


@router.get("/corrections", response_model=Corrections)
def list_corrections(backend: BackendDependency) -> Response:
    """The latest correction of each text, oldest first."""
    version = backend.model_client.get_version()
    return json_response({"corrections": backend.model_client.reader.list_corrections(), **version})
