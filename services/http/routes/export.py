"""Bulk export of tips, opinions, venues and themes, as pages of Arrow data."""

from bisect import bisect_right
from typing import Annotated, Literal
from urllib.parse import quote, unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from fastapi import APIRouter, Query, Response

from classifier.inbox.results import Filters
from services.http.backend import Backend, BackendDependency
from services.http.inbox import lock_inbox
from services.http.problems import Problem

#: A page ends with the venue that reaches either limit, since a venue is never split.
PAGE_TIP_COUNT = 20_000
PAGE_VENUE_COUNT = 5_000

_TIME = pa.timestamp("ms", "UTC")
THEME_SCHEMA = pa.schema(
    {
        **dict.fromkeys(("id", "type", "label", "target", "venue"), pa.string()),
        **dict.fromkeys(("author_count", "count", "group_count"), pa.int64()),
        **{"first_time": _TIME, "last_time": _TIME, "trend": pa.string()},
        **{"is_hidden": pa.bool_(), "quotes": pa.list_(pa.string())},
    }
)


class ArrowResponse(Response):
    media_type = "application/vnd.apache.arrow.stream"


router = APIRouter(prefix="/v1", tags=["Export"])


@router.get("/export/{table}", response_class=ArrowResponse)
def export_table(
    table: Literal["tips", "opinions", "venues", "themes"],
    backend: BackendDependency,
    cursor: Annotated[str, Query(description="The previous page's `Next-Cursor` header.")] = "",
) -> Response:
    """Get one page of a table as an Arrow IPC stream. The last page has no `Next-Cursor` header."""
    if "stale_seconds" in backend.model_client.get_version():
        raise Problem(503, "The view is unavailable, and an export is never served from the cache.")
    if table == "themes":
        return _build_response(_read_themes(backend), None)
    venues = backend.venue_search.get_index().venues_by_id
    page, last_venue = select_page(venues, unquote(cursor), count_tips=table != "venues")
    if table != "venues":
        tips, opinions = backend.model_client.reports.read_tables(page["venue"].to_pylist())
        # Rounded in float64, or a CSV file would show the digits of float32's rounding error.
        probabilities = pc.round(opinions["probability"].cast(pa.float64()), 4)
        opinions = opinions.drop_columns("probability").append_column("probability", probabilities)
        page = tips.drop_columns("user_hash") if table == "tips" else opinions
    return _build_response(page, last_venue)


def select_page(venues: pa.Table, after: str, count_tips: bool) -> tuple[pa.Table, str | None]:
    """Return the next rows of `venues`, which is sorted by id, and their last id if more follow."""
    start = bisect_right(venues["venue"], after, key=lambda venue: venue.as_py())
    page = venues.slice(start, PAGE_VENUE_COUNT)
    if count_tips:
        page = page[: np.searchsorted(np.cumsum(page["tip_count"]), PAGE_TIP_COUNT) + 1]
    return page, page["venue"][-1].as_py() if start + len(page) < len(venues) else None


def _read_themes(backend: Backend) -> pa.Table:
    with lock_inbox(backend) as (inbox, _):
        themes, _totals = inbox.list_themes(Filters(hidden=None))
    rows = [{**theme, "quotes": [item["quote"] for item in theme["quotes"]]} for theme in themes]
    return pa.Table.from_pylist(rows, THEME_SCHEMA)


def _build_response(table: pa.Table, last_venue: str | None) -> Response:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    headers = {"Next-Cursor": quote(last_venue, safe="")} if last_venue else None
    return ArrowResponse(memoryview(sink.getvalue()).tobytes(), headers=headers)
