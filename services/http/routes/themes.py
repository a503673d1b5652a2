"""The inbox: themes of suggestions and complaints, and their groups and texts."""

from dataclasses import replace
from typing import Annotated, Self

from fastapi import APIRouter, Path, Query, Request, Response
from pydantic import Field, StrictBool, StringConstraints, model_validator

from classifier.inbox.edits import MAX_NAME_LENGTH, NOT_MERGED, resolve_merges
from classifier.inbox.results import (
    Filters,
    GroupedQuote,
    PageTotals,
    TargetCount,
    Theme,
    ThemeGroup,
)
from classifier.inbox.summaries import CURSOR_PATTERN, Paging, to_datetime
from services.http.backend import BackendDependency
from services.http.bodies import validate_body
from services.http.inbox import (
    CsvResponse,
    ThemeQuery,
    build_csv_response,
    check_csv_size,
    lock_inbox,
)
from services.http.openapi import describe_body
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.schemas import MAX_PAGE_SIZE, IngestResponse, RequestBody
from streams.view.responses import Versioned

THEME_COLUMNS = (
    *("id", "type", "label", "target", "venue", "author_count", "count", "group_count"),
    *("first_time", "last_time", "trend", "quotes"),
)

ThemeId = Annotated[str, Path(pattern=r"^t[0-9a-f]{16}$", examples=["t5d1f0c6e2b7a9c31"])]


class TargetQuery(ThemeQuery):
    limit: int = Field(100, ge=1, le=10_000)


class PageQuery(ThemeQuery):
    limit: int = Field(20, ge=1, le=MAX_PAGE_SIZE, description="The maximum number of results.")
    cursor: str = Field("", pattern=f"^$|{CURSOR_PATTERN}", description="A page's `next_cursor`.")

    @property
    def paging(self) -> Paging:
        return Paging(self.limit, self.cursor or None)


class TextQuery(PageQuery):
    group: str = Field("", pattern=r"^(g[0-9a-f]{16})?$", description="One group of the theme.")


class ThemeUpdate(RequestBody):
    """The attributes to change."""

    name: Annotated[str, StringConstraints(strip_whitespace=True)] | None = Field(
        None, max_length=MAX_NAME_LENGTH, description="An empty name restores the automatic title."
    )
    hidden: StrictBool | None = None
    merge_into: str | None = Field(
        None,
        pattern=r"^(t[0-9a-f]{16})?$",
        description="A theme's id. An empty one undoes a merge.",
    )

    @model_validator(mode="after")
    def _require_change(self) -> Self:
        if not self.model_dump(exclude_none=True):
            raise ValueError("give name, hidden or merge_into")
        return self


class ThemePage(PageTotals, Versioned):
    themes: list[Theme]


class ThemeGroupPage(PageTotals, Versioned):
    groups: list[ThemeGroup]


class ThemeTextPage(Versioned):
    texts: list[GroupedQuote]
    total: int
    next_cursor: str | None


class ThemeTargets(Versioned):
    """`total` counts the targets and venues that match, and `count` their texts."""

    targets: list[TargetCount]
    total: int
    count: int


router = APIRouter(prefix="/v1/themes", tags=["Inbox"])


@router.get("", response_model=ThemePage)
def list_themes(query: Annotated[PageQuery, Query()], backend: BackendDependency) -> Response:
    """Themes of suggestions and complaints. Those with the most authors come first."""
    with lock_inbox(backend) as (inbox, version):
        themes, totals = inbox.list_themes(query.to_filters(), query.paging)
    return json_response({"themes": themes, **totals, **version})


@router.get(".csv", response_class=CsvResponse)
def get_themes_csv(query: Annotated[ThemeQuery, Query()], backend: BackendDependency) -> Response:
    """Every theme that matches, safe to open in a spreadsheet."""
    with lock_inbox(backend) as (inbox, version):
        check_csv_size(inbox.list_themes(query.to_filters(), Paging(0))[1]["total"], "themes")
        themes, _ = inbox.list_themes(query.to_filters())
    records = (
        {**theme, "quotes": "\n".join(quote["quote"] for quote in theme["quotes"])}
        for theme in themes
    )
    return build_csv_response("themes.csv", THEME_COLUMNS, records, version)


@router.get("/texts.csv", response_class=CsvResponse)
def get_theme_texts_csv(
    query: Annotated[ThemeQuery, Query()], backend: BackendDependency
) -> Response:
    """Every text that matches, with its group and theme, safe to open in a spreadsheet."""
    with lock_inbox(backend) as (inbox, version):
        table = inbox.export_texts(query.to_filters()).drop_columns("key")
    records = (
        row | {"time": to_datetime(row["time"]), "probability": round(row["probability"], 4)}
        for batch in table.to_batches(max_chunksize=4096)
        for row in batch.to_pylist()
    )
    return build_csv_response("texts.csv", table.column_names, records, version)


@router.get("/targets", response_model=ThemeTargets)
def list_theme_targets(
    query: Annotated[TargetQuery, Query()], backend: BackendDependency
) -> Response:
    """The targets and venues that have matching texts. Those with the most authors come first."""
    with lock_inbox(backend) as (inbox, version):
        targets = inbox.list_targets(query.to_filters())
    totals = {"total": len(targets), "count": sum(target["count"] for target in targets)}
    return json_response({"targets": targets[: query.limit], **totals, **version})


@router.get("/{id}", response_model=Theme)
def get_theme(
    id: ThemeId, query: Annotated[ThemeQuery, Query()], backend: BackendDependency
) -> Response:
    """One theme, hidden or not. The id of a merged theme gives the theme that it is part of."""
    with lock_inbox(backend) as (inbox, _):
        themes, _totals = inbox.list_themes(_select_theme(query, id))
    if not themes:
        raise Problem(404, f"No text of the theme {id} matches.")
    return json_response(themes[0])


@router.get("/{id}/groups", response_model=ThemeGroupPage)
def list_theme_groups(
    id: ThemeId, query: Annotated[PageQuery, Query()], backend: BackendDependency
) -> Response:
    """A theme's groups. Those with the most authors come first."""
    with lock_inbox(backend) as (inbox, version):
        groups, totals = inbox.list_groups(_select_theme(query, id), query.paging)
    return json_response({"groups": groups, **totals, **version})


@router.get("/{id}/texts", response_model=ThemeTextPage)
def list_theme_texts(
    id: ThemeId, query: Annotated[TextQuery, Query()], backend: BackendDependency
) -> Response:
    """A theme's texts, newest first."""
    filters = replace(
        _select_theme(query, id), group_id=_parse_id(query.group) if query.group else None
    )
    with lock_inbox(backend) as (inbox, version):
        texts, total, next_cursor = inbox.list_texts(filters, query.paging)
    return json_response({"texts": texts, "total": total, "next_cursor": next_cursor, **version})


@router.patch(
    "/{id}",
    status_code=202,
    response_model=IngestResponse,
    openapi_extra=describe_body(ThemeUpdate),
)
def update_theme(id: ThemeId, request: Request, backend: BackendDependency) -> Response:
    """Rename, hide or merge a theme, or undo that."""
    update = validate_body(request, ThemeUpdate)
    theme_ids = [id, update.merge_into] if update.merge_into else [id]
    edits = []
    with lock_inbox(backend) as (inbox, _):
        for theme_id in theme_ids:
            if (edit := inbox.describe_theme(_parse_id(theme_id))) is None:
                raise Problem(404, f"There is no theme {theme_id}.")
            edits.append(edit)
        first, last = edits[0], edits[-1]
        if update.merge_into and first.scope_hash != last.scope_hash:
            raise Problem(
                422, "Only themes of one type, and of one target or venue, can be merged."
            )
        if update.merge_into and first.theme_id in (
            last.theme_id,
            resolve_merges(last.theme_id, inbox.edits),
        ):
            raise Problem(422, f"{update.merge_into} is already part of {id}.")
    first.name, first.hidden = update.name, update.hidden
    if update.merge_into is not None:
        first.merge_into = last.theme_id if update.merge_into else NOT_MERGED
    for edit in edits:
        backend.ingestor.append_control(edit)
    return json_response(IngestResponse(accepted=1, rejected=[]), 202)


def _select_theme(query: ThemeQuery, theme_id: str) -> Filters:
    return replace(query.to_filters(), theme_id=_parse_id(theme_id), hidden=None)


def _parse_id(prefixed_id: str) -> int:
    return int(prefixed_id[1:], 16)
