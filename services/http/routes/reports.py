"""Venue reports, as JSON and CSV, and the quotes behind them."""

from typing import Annotated, Self

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, model_validator

from classifier.reports.periods import DateRange
from classifier.reports.quotes import CURSOR_PATTERN
from classifier.reports.report import DEFAULT_HIGHLIGHT_COUNT
from classifier.reports.tables import REPORT_HEADER, iter_report_rows
from services.csv_export import format_csv
from services.http.backend import Backend, BackendDependency
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.routes.ids import PathId
from services.http.routes.venues import UNKNOWN_VENUE, VenueLocation
from services.http.schemas import MAX_PAGE_SIZE, QueryId, QueryTime
from streams.view.reports import VenueQuotes, VersionedReport
from streams.view.responses import VenueEntry


class DateQuery(BaseModel):
    since: QueryTime = Field(None, description="From this time on: ISO 8601 or epoch seconds.")
    until: QueryTime = Field(None, description="Before this time.")

    @model_validator(mode="after")
    def check_order(self) -> Self:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise ValueError("since must not be later than until")
        return self


class ReportQuery(DateQuery):
    limit: int = Field(
        DEFAULT_HIGHLIGHT_COUNT,
        ge=1,
        le=MAX_PAGE_SIZE,
        description="The maximum length of `praise`, `complaints` and `suggestions`.",
    )


class QuoteQuery(DateQuery):
    highlight: QueryId = Field(
        description="The `id` of a highlight or an aspect.", examples=["complaint-long-wait"]
    )
    limit: int = Field(20, ge=1, le=MAX_PAGE_SIZE, description="The maximum number of quotes.")
    cursor: str = Field(
        "", pattern=f"^$|{CURSOR_PATTERN}", description="The previous page's `next_cursor`."
    )


class VenueReport(VenueEntry, VenueLocation, VersionedReport):
    """What a venue's guests praise, complain about and suggest."""


class ReportCsvResponse(Response):
    media_type = "text/csv"


router = APIRouter(prefix="/v1/venues", tags=["Venues"])


@router.get("/{venue:id}/report", response_model=VenueReport)
def get_venue_report(
    venue: PathId, query: Annotated[ReportQuery, Query()], backend: BackendDependency
) -> Response:
    """Get a venue's praise, complaints, suggestions and sentiment in a date range."""
    report = _read_report(backend, venue, query)
    entry = backend.venue_search.get_venue(venue) or {"categories": [], "handles": []}
    fields = [*VenueEntry.__annotations__, *VenueLocation.__annotations__]
    return json_response({**{name: entry.get(name) for name in fields}, "venue": venue, **report})


@router.get("/{venue:id}/report.csv", response_class=ReportCsvResponse)
def get_venue_report_csv(
    venue: PathId, query: Annotated[ReportQuery, Query()], backend: BackendDependency
) -> Response:
    """Get the report as one table, which is safe to open in a spreadsheet."""
    report = _read_report(backend, venue, query)
    headers = {"Content-Disposition": 'attachment; filename="report.csv"'}
    if "stale_seconds" in report:
        headers["Age"] = str(round(report["stale_seconds"]))
    return ReportCsvResponse(format_csv(REPORT_HEADER, iter_report_rows(report)), headers=headers)


@router.get("/{venue:id}/quotes", response_model=VenueQuotes)
def list_venue_quotes(
    venue: PathId, query: Annotated[QuoteQuery, Query()], backend: BackendDependency
) -> Response:
    """Page through the tips behind a highlight or an aspect, the most confident first."""
    client, dates = backend.model_client, DateRange(query.since, query.until)
    page = client.read_optional(
        lambda fetch: client.reports.list_quotes(
            venue, query.highlight, dates, query.limit, query.cursor, fetch
        )
    )
    if page is None:
        raise Problem(404, "This venue's report has no highlight or aspect with this id.")
    return json_response(page)


def _read_report(backend: Backend, venue: str, query: ReportQuery) -> VersionedReport:
    client, dates = backend.model_client, DateRange(query.since, query.until)
    report = client.read_optional(
        lambda fetch: client.reports.get_report(venue, dates, query.limit, fetch)
    )
    if report is None:
        raise Problem(404, UNKNOWN_VENUE)
    return report
