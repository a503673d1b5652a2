"""The digest: the inbox's groups of suggestions, without their themes."""

import re
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field, with_config
from typing_extensions import TypedDict

from classifier.inbox import summaries
from classifier.inbox.labels import count_distinct
from classifier.inbox.results import Filters, Quote, Stance, ThemeGroup, Trend
from classifier.inbox.rows import NULL_HASH, RETWEET_PREFIX
from services.http.backend import BackendDependency
from services.http.inbox import (
    CsvResponse,
    ScopeQuery,
    build_csv_response,
    check_csv_size,
    lock_inbox,
)
from services.http.responses import json_response
from services.http.schemas import Paging, with_example
from streams.view.responses import Versioned

CSV_COLUMNS = (
    *("id", "target", "aspect", "stance", "wording", "count", "authors"),
    *("first_time", "last_time", "trend", "examples"),
)


class Example(Quote):
    pass


class Group(TypedDict):
    """One request, with its retweets and rewordings. Figures cover the queried suggestions only."""

    id: str
    theme: str
    target: str | None
    aspect: str | None
    stance: Stance | None
    wording: str
    count: int
    authors: int
    first_time: datetime
    last_time: datetime
    trend: Trend
    series: list[int]
    examples: list[Example]


class DigestPage(Versioned):
    """Each group's `series` has its counts in equal parts of the time from `since` to `until`."""

    groups: list[Group]
    total: Annotated[int, Field(description="The groups that match, on all pages.")]
    suggestions: Annotated[int, Field(description="The suggestions in those groups.")]
    offset: int
    limit: int
    since: datetime | None
    until: datetime | None


class Target(TypedDict):
    target: str
    suggestions: int
    groups: int


@with_config(
    with_example(targets=[{"target": "@acme", "suggestions": 120, "groups": 9}], model_version=41)
)
class Targets(Versioned):
    targets: list[Target]


class DigestQuery(ScopeQuery):
    source: Literal["tweet", "tip", "all"] = Field("tweet", description="Where they were made.")

    def to_filters(self) -> Filters:
        source = None if self.source == "all" else self.source
        return replace(super().to_filters(), type="suggestion", source=source)


class DigestPageQuery(Paging, DigestQuery):
    pass


router = APIRouter(prefix="/v1/suggestions", tags=["Suggestion mining"])


@router.get("/tweets", name="digest", response_model=DigestPage)
def get_digest(query: Annotated[DigestPageQuery, Query()], backend: BackendDependency) -> Response:
    """Suggestions, grouped into requests. Those with the most authors come first."""
    paging = summaries.Paging(query.limit, offset=query.offset)
    with lock_inbox(backend) as (inbox, version):
        groups, totals = inbox.list_groups(query.to_filters(), paging)
    page = DigestPage(
        groups=list(map(_to_digest_group, groups)),
        total=totals["total"],
        suggestions=totals["count"],
        offset=query.offset,
        limit=query.limit,
        since=totals["since"],
        until=totals["until"],
        **version,
    )
    return json_response(page)


@router.get("/tweets.csv", name="digest_as_csv", response_class=CsvResponse)
def export_digest(query: Annotated[DigestQuery, Query()], backend: BackendDependency) -> Response:
    """Every group that matches, safe to open in a spreadsheet."""
    with lock_inbox(backend) as (inbox, version):
        _, totals = inbox.list_groups(query.to_filters(), summaries.Paging(0))
        check_csv_size(totals["total"], "groups")
        groups, _ = inbox.list_groups(query.to_filters())
    records = (
        {**group, "examples": "\n".join(example["text"] for example in group["examples"])}
        for group in map(_to_digest_group, groups)
    )
    return build_csv_response("suggestions.csv", CSV_COLUMNS, records, version)


@router.get("/targets", response_model=Targets)
def list_targets(
    backend: BackendDependency, limit: Annotated[int, Query(ge=1, le=10_000)] = 100
) -> Response:
    """Those who are asked for something, the most asked first."""
    with lock_inbox(backend) as (inbox, version):
        rows = inbox.select_rows(Filters(type="suggestion", source="tweet"))
        rows = rows[inbox.get_array("target_hash")[rows] != NULL_HASH]
        counts = np.bincount(inbox.scopes[rows])
        group_counts = count_distinct(inbox.scopes[rows], inbox.assignments.group_ids[rows])
        targets = [
            Target(
                target=str(inbox.scope_names[scope][0]),
                suggestions=int(counts[scope]),
                groups=int(group_counts[scope]),
            )
            for scope in np.argsort(-counts, kind="stable")[: min(limit, np.count_nonzero(counts))]
        ]
    return json_response(Targets(targets=targets, **version))


def _to_digest_group(group: ThemeGroup) -> Group:
    return Group(
        id=group["id"],
        theme=group["theme"],
        target=group["target"],
        aspect=group["label"],
        stance=group["stance"],
        wording=re.sub(RETWEET_PREFIX, "", group["quotes"][0]["text"]),
        count=group["count"],
        authors=group["author_count"],
        first_time=group["first_time"],
        last_time=group["last_time"],
        trend=group["trend"],
        series=group["series"],
        examples=group["quotes"],
    )
