"""Ingestion of events, and deletion requests."""

import hashlib
from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from pydantic import Field
from pydantic_core import to_json

from services.http import metrics
from services.http.backend import Backend, BackendDependency
from services.http.bodies import parse_body
from services.http.openapi import describe_body
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.routes.ids import PathId
from services.http.schemas import IngestResponse, QueryId
from streams.events.ingestion import SerializedBatch, serialize_events
from streams.events.limits import MAX_BATCH_EVENTS
from streams.events.schemas import EVENT_SCHEMAS

IdempotencyKey = Annotated[
    str, Header(max_length=256, description="A retry with the same key and body adds nothing.")
]

router = APIRouter(prefix="/v1", tags=["Events"])


def _add_ingest_route(event_type: str, schema: Any) -> None:
    def post_events(
        request: Request, backend: BackendDependency, idempotency_key: IdempotencyKey = ""
    ) -> Response:
        backend.ingestor.check_backpressure(event_type)
        values = _parse_values(request)
        # The seed includes the content, or a reused key would turn new events into duplicates.
        seed = idempotency_key and idempotency_key + hashlib.blake2b(to_json(values)).hexdigest()
        mapper = backend.mappers[event_type]
        return _append_and_respond(backend, serialize_events(event_type, values, seed, mapper))

    router.add_api_route(
        f"/{event_type}",
        post_events,
        methods=["POST"],
        name=f"send_{event_type.replace('-', '_')}",
        description="One event or an array. An invalid event is rejected alone, with its reason.",
        status_code=202,
        response_model=IngestResponse,
        openapi_extra=describe_body(
            Annotated[list[schema], Field(max_length=MAX_BATCH_EVENTS)] | schema
        ),
    )


for _event_type, _schema in EVENT_SCHEMAS.items():
    _add_ingest_route(_event_type, _schema)


@router.delete("/users/{user:id}", status_code=202, response_model=IngestResponse)
def forget_user(user: PathId, backend: BackendDependency) -> Response:
    """Delete the tips, tweets, corrections and counts of the user with this id or handle."""
    return _append_and_respond(backend, serialize_events("deletions", [{"user": user}]))


@router.delete("/tips/{id:id}", status_code=202, response_model=IngestResponse)
def delete_tip(id: PathId, backend: BackendDependency, venue: QueryId = "") -> Response:
    """Delete the tip with this id at `venue`; without `venue`, every tip and tweet with it."""
    deletion = {"tip": id, "venue": venue}
    return _append_and_respond(backend, serialize_events("deletions", [deletion]))


@router.delete("/tweets/{id:id}", status_code=202, response_model=IngestResponse)
def delete_tweet(id: PathId, backend: BackendDependency) -> Response:
    """Delete the tweet with this id."""
    return _append_and_respond(backend, serialize_events("deletions", [{"tweet": id}]))


def append_batch(backend: Backend, batch: SerializedBatch) -> None:
    """Append the messages of `batch` to the log, and count them in the service's metrics."""
    for event_type, messages in batch.iter_topics():
        backend.ingestor.append_messages(event_type, messages)
    metrics.count_events(batch.event_type, batch.accepted_count, len(batch.rejected))


def _parse_values(request: Request) -> list[object]:
    body = parse_body(request)
    values = [body] if isinstance(body, dict) else body
    if not isinstance(values, list):
        raise Problem(422, "The body must be a JSON array of events, or one object.")
    if len(values) > MAX_BATCH_EVENTS:
        raise Problem(413, f"A batch may hold {MAX_BATCH_EVENTS:,} events. Send smaller ones.")
    return values


def _append_and_respond(backend: Backend, batch: SerializedBatch) -> Response:
    append_batch(backend, batch)
    response = IngestResponse(
        accepted=batch.accepted_count,
        rejected=[{"index": index, "reason": cause.reason} for index, cause in batch.rejected],
    )
    return json_response(response, 202)
