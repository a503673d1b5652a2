"""Venue search, a venue's authors, and venue profiles."""

from typing import Annotated

import pyarrow.compute as pc
from fastapi import APIRouter, Query, Response
from pydantic import Field, with_config
from typing_extensions import TypedDict

from services.http.backend import BackendDependency
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.routes.ids import PathId
from services.http.schemas import Paging, QueryId, with_example
from streams.view import responses

UNKNOWN_VENUE = "This venue has no tips and is not in the catalog."


class VenueQuery(Paging):
    q: QueryId = Field(
        "", description="Words to find in a name, category, address or id.", examples=["oyster"]
    )
    id: list[QueryId] = Field([], max_length=200, description="Only these venues. Repeatable.")


class VenueLocation(TypedDict):
    address: str | None
    latitude: float | None
    longitude: float | None


class VenueEntry(responses.VenueEntry, VenueLocation):
    tip_count: int


class VenueProfile(responses.VenueProfile, VenueLocation):
    """A venue's entry in the catalog, and what people write about it."""


_EXAMPLE = VenueEntry(
    venue="v1",
    name="Pier Nine",
    categories=["Seafood"],
    handles=[],
    address="9 Harbor Way",
    latitude=42.36,
    longitude=-71.05,
    tip_count=235,
)


@with_config(with_example(venues=[_EXAMPLE], total=1, model_version=41))
class VenuePage(responses.Versioned):
    venues: list[VenueEntry]
    total: int


class AuthorQuery(Paging):
    q: QueryId = Field("", description="Text to find in the user's id, in any case.")


class Author(TypedDict):
    user: str
    tip_count: int


class AuthorPage(responses.Versioned):
    authors: list[Author]
    total: int


router = APIRouter(prefix="/v1", tags=["Venues"])


@router.get("/venues", response_model=VenuePage)
def search_venues(query: Annotated[VenueQuery, Query()], backend: BackendDependency) -> Response:
    """Find the venues, in the catalog or with tips, that match every word of the query."""
    version = backend.model_client.get_version()
    venues, total = backend.venue_search.search_venues(query.q, query.offset, query.limit, query.id)
    return json_response(VenuePage(venues=venues, total=total, **version))


@router.get("/venues/{venue:id}/authors", response_model=AuthorPage)
def list_venue_authors(
    venue: PathId, query: Annotated[AuthorQuery, Query()], backend: BackendDependency
) -> Response:
    """List the users who have tips at a venue, those with the most first."""
    version = backend.model_client.get_version()
    users = backend.model_client.reports.read_tables([venue])[0].select(["user"])
    matches = users.filter(pc.match_substring(users["user"], query.q, ignore_case=True))
    counts = matches.group_by("user").aggregate([([], "count_all")])
    counts = counts.rename_columns({"count_all": "tip_count"})
    ranked = counts.sort_by([("tip_count", "descending"), ("user", "ascending")])
    authors = ranked.slice(query.offset, query.limit).to_pylist()
    return json_response(AuthorPage(authors=authors, total=len(ranked), **version))


@router.get("/venues/{venue:id}", name="venue_profile", response_model=VenueProfile)
def get_venue_profile(venue: PathId, backend: BackendDependency) -> Response:
    """Get a venue's topics, praise, complaints and example tips."""
    profile = backend.model_client.get_profile(venue)
    if profile is None:
        raise Problem(404, UNKNOWN_VENUE)
    entry = backend.venue_search.get_venue(venue) or {}
    details = {name: entry.get(name) for name in VenueLocation.__annotations__}
    return json_response({**profile, **details, "name": profile["name"] or entry.get("name")})
