"""Prompts to show a guest, and the categories that the guest is likely to complain about."""

from collections.abc import Sequence
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from services.http.backend import Backend, BackendDependency
from services.http.bodies import validate_body
from services.http.openapi import describe_body
from services.http.responses import json_response
from services.http.routes.topics import CHUNK_SIZE, MAX_PAIRS, UserVenuePair
from services.http.schemas import MAX_PAGE_SIZE, QueryId, RequestBody, with_example
from streams.view.predictions import Pair
from streams.view.prompts import DEFAULT_PROMPT_COUNT
from streams.view.responses import PromptResponse

PromptLimit = Annotated[
    int, Field(ge=1, le=MAX_PAGE_SIZE, description="The maximum number of prompts.")
]


class PromptQuery(BaseModel):
    user: QueryId = Field("", description="Omit it for any user.", examples=["u1"])
    venue: QueryId = Field(examples=["harbor-oyster-bar"])
    limit: PromptLimit = DEFAULT_PROMPT_COUNT


class BatchPromptLookup(RequestBody):
    model_config = with_example(pairs=[{"user": "u1", "venue": "harbor-oyster-bar"}], limit=2)

    pairs: list[UserVenuePair] = Field(max_length=MAX_PAIRS, fail_fast=True)
    limit: PromptLimit = DEFAULT_PROMPT_COUNT


class BatchPrompts(TypedDict):
    """One answer for each pair, in order."""

    answers: list[PromptResponse]


router = APIRouter(prefix="/v1/suggestions", tags=["Topics"])


@router.get("/prompts", response_model=PromptResponse)
def suggest_prompts(query: Annotated[PromptQuery, Query()], backend: BackendDependency) -> Response:
    """Get questions to ask a user at a venue, and the user's likely complaints there."""
    return json_response(_suggest_for_pairs(backend, [(query.user, query.venue)], query.limit)[0])


@router.post(
    "/prompts", response_model=BatchPrompts, openapi_extra=describe_body(BatchPromptLookup)
)
def suggest_prompts_in_batch(request: Request, backend: BackendDependency) -> Response:
    """Get prompts for many (user, venue) pairs in one request."""
    batch = validate_body(request, BatchPromptLookup)
    pairs = [(str(pair.get("user") or ""), str(pair.get("venue") or "")) for pair in batch.pairs]
    return json_response({"answers": _suggest_for_pairs(backend, pairs, batch.limit)})


def _suggest_for_pairs(backend: Backend, pairs: Sequence[Pair], limit: int) -> list[PromptResponse]:
    client, responses = backend.model_client, []
    for start in range(0, len(pairs), CHUNK_SIZE):
        read = partial(client.prompts.suggest_prompts, pairs[start : start + CHUNK_SIZE], limit)
        responses += client.read_fresh_or_stale(read)
    return responses
