"""The topic model: predictions, topics and their names, rebuilding, and parameter export."""

from collections.abc import Sequence
from typing import Annotated, Any, NotRequired

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict

from sampler.config import MAX_TOPICS
from sampler.results import DetachedName, Topic
from services.http import metrics
from services.http.backend import Backend, BackendDependency
from services.http.bodies import validate_body
from services.http.openapi import describe_body
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.schemas import IngestResponse, QueryId, RequestBody, with_example
from streams.events.schemas import Id
from streams.state.controls import NameTopic, Rebuild
from streams.state.model_config import ModelConfigUpdate
from streams.view.predictions import Pair
from streams.view.responses import PredictionResponse, Versioned

MAX_PAIRS = 1_000
#: A batch is predicted in chunks, between which single lookups can take the predictor's lock.
CHUNK_SIZE = 100
QUEUED = IngestResponse(accepted=1, rejected=[])


class LookupQuery(BaseModel, extra="forbid"):
    user: QueryId = Field("", description="Omit it for any user.", examples=["u1"])
    venue: QueryId = Field("", description="Omit it for any venue.", examples=["harbor-oyster-bar"])
    topics: int = Field(3, ge=1, le=MAX_TOPICS, description="The maximum number of topics.")
    words: int = Field(10, ge=1, le=1000, description="The maximum number of words.")


@with_config(ConfigDict(extra="ignore"))
class UserVenuePair(TypedDict):
    user: NotRequired[Id | None]
    venue: NotRequired[Id | None]


class BatchLookup(RequestBody):
    model_config = with_example(pairs=[{"user": "u1", "venue": "harbor-oyster-bar"}], words=5)

    pairs: list[UserVenuePair] = Field(max_length=MAX_PAIRS, fail_fast=True)
    topics: int = Field(3, ge=1, le=100)
    words: int = Field(10, ge=1, le=100)


class BatchPredictions(TypedDict):
    """One prediction for each pair, in order."""

    answers: list[PredictionResponse]


class Topics(Versioned):
    topics: list[Topic]
    detached_names: list[DetachedName]


class TopicName(RequestBody):
    model_config = with_example(name="Raw bar")

    name: str = Field(max_length=100, description="An empty name restores the automatic label.")


router = APIRouter(prefix="/v1", tags=["Topics"])


@router.get("/suggestions/topics", response_model=PredictionResponse)
def suggest_topics(lookup: Annotated[LookupQuery, Query()], backend: BackendDependency) -> Response:
    """Predict what a user will write at a venue. An unknown id gets the best fallback."""
    pair = lookup.user, lookup.venue
    return json_response(_predict_pairs(backend, [pair], lookup.topics, lookup.words)[0])


@router.post(
    "/suggestions/topics", response_model=BatchPredictions, openapi_extra=describe_body(BatchLookup)
)
def suggest_topics_in_batch(request: Request, backend: BackendDependency) -> Response:
    """Predict for many (user, venue) pairs in one request."""
    batch = validate_body(request, BatchLookup)
    pairs = [(str(pair.get("user") or ""), str(pair.get("venue") or "")) for pair in batch.pairs]
    return json_response({"answers": _predict_pairs(backend, pairs, batch.topics, batch.words)})


@router.get("/topics", response_model=Topics)
def list_topics(backend: BackendDependency) -> Response:
    """List each topic's words, share, sentiment, example tips and history."""
    version = backend.model_client.get_version()
    with backend.model_client.predictions.lock_predictor() as predictor:
        topics, names = predictor.list_topics(), predictor.list_detached_names()
    return json_response(Topics(topics=topics, detached_names=names, **version))


@router.put(
    "/topics/{id}/name",
    status_code=202,
    response_model=IngestResponse,
    openapi_extra=describe_body(TopicName),
)
def name_topic(
    id: Annotated[int, Path(ge=0)], request: Request, backend: BackendDependency
) -> Response:
    """Set the topic's label until the next rebuild. The name follows the topic's words."""
    name = validate_body(request, TopicName).name.strip()
    config, _ = backend.model_client.get_model_config()
    if id >= config.topics:
        raise Problem(404, f"The topics are numbered from 0 to {config.topics - 1}.")
    with backend.model_client.predictions.lock_predictor() as predictor:
        anchored_name = predictor.create_topic_name(id, name)
    backend.ingestor.append_control(NameTopic(**anchored_name._asdict()))
    return json_response(QUEUED, 202)


@router.delete("/topics/names/{id}", status_code=202, response_model=IngestResponse)
def delete_topic_name(
    id: Annotated[str, Path(pattern="^[0-9a-f]{1,16}$")], backend: BackendDependency
) -> Response:
    """Remove a name that is listed under `detached_names`."""
    backend.ingestor.append_control(NameTopic(topic=0, name="", id=id))
    return json_response(QUEUED, 202)


@router.post(
    "/rebuild",
    name="rebuild",
    status_code=202,
    response_model=IngestResponse,
    openapi_extra=describe_body(ModelConfigUpdate),
)
def rebuild_model(request: Request, backend: BackendDependency) -> Response:
    """Refit from the retained tips, with any settings given. The old model serves meanwhile."""
    backend.ingestor.append_control(Rebuild(rebuild=validate_body(request, ModelConfigUpdate)))
    return json_response(QUEUED, 202)


@router.get("/export", response_model=dict[str, dict[str, list[Any]]])
def export_parameters(backend: BackendDependency) -> Response:
    """Get the topics' parameters: tables by name, each a mapping from column to values."""
    backend.model_client.refresh_model()
    with backend.model_client.predictions.lock_predictor() as predictor:
        return json_response(predictor.export_tables())


def _predict_pairs(
    backend: Backend, pairs: Sequence[Pair], topic_count: int, word_count: int
) -> list[PredictionResponse]:
    predictions: list[PredictionResponse] = []
    for start in range(0, len(pairs), CHUNK_SIZE):
        chunk = pairs[start : start + CHUNK_SIZE]
        predictions += backend.model_client.predict(chunk, topic_count, word_count)
    stale_count = sum("stale_seconds" in prediction for prediction in predictions)
    metrics.count_predictions([prediction["basis"] for prediction in predictions], stale_count)
    return predictions
