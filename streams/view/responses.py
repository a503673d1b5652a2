"""The predictions that tipcast serves over HTTP and writes to `topic-suggestions`."""

from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, with_config

# Pydantic rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from classifier.reports.results import LikelyComplaint, Prompt, VenueSummary
from sampler.results import Prediction, Profile

_EXAMPLE: dict[str, Any] = {
    "topics": [
        {
            "id": 4,
            "label": "clam chowder, oysters, lobster roll",
            "probability": 0.41,
            "sentiment": "positive",
            "words": ["chowder", "oysters", "lobster", "clams"],
        }
    ],
    "words": [{"word": "chowder", "probability": 0.06}],
    "distinctive_words": ["harbor", "chowder"],
    "sentiment": {"negative": 0.1, "neutral": 0.3, "positive": 0.6},
    "sources": {"venue": 0.7, "user": 0.2, "mood": 0.1},
    "basis": "user+venue",
    "model_version": 41,
}
_PROMPTS: dict[str, Any] = {
    "prompts": [{"text": "How was the chowder?", "term": "chowder", "probability": 0.21}],
    "likely_complaints": [{"category": "wait", "probability": 0.18}],
}


class Versioned(TypedDict):
    model_version: Annotated[int, Field(description="The publication that this was read from.")]
    stale_seconds: NotRequired[
        Annotated[
            float,
            Field(description="Only while the view is down: the age of the cached copy."),
        ]
    ]


@with_config(ConfigDict(json_schema_extra={"examples": [_EXAMPLE]}))
class PredictionResponse(Prediction, Versioned):
    """What a user is likely to write at a venue. `basis` names the available features."""


@with_config(ConfigDict(json_schema_extra={"examples": [_PROMPTS | {"model_version": 41}]}))
class PromptResponse(Versioned):
    """Questions to ask a user at a venue, and the user's likely complaints, by probability."""

    prompts: list[Prompt]
    likely_complaints: list[LikelyComplaint]


_CHECK_IN = {"id": "c1", "user": "u1", "venue": "v1"}


@with_config(ConfigDict(json_schema_extra={"examples": [_CHECK_IN | _EXAMPLE | _PROMPTS]}))
class CheckInPrediction(PredictionResponse):
    """The prediction for a check-in. It may be written twice after a crash."""

    id: str | None
    user: str
    venue: str
    prompts: list[Prompt]
    likely_complaints: list[LikelyComplaint]


class VenueEntry(TypedDict):
    venue: str
    name: str | None
    categories: list[str]
    handles: list[str]


class TopicProfile(VenueEntry, Profile, Versioned):
    """The parts of a venue's profile that come from the catalog and the topic model."""


class VenueProfile(TopicProfile, VenueSummary):
    """A venue's entry in the catalog, and what people write about it."""
