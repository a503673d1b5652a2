"""The filters and responses that the routes of the inbox share."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, Any

from fastapi import Response
from pydantic import (
    BaseModel,
    BeforeValidator,
    Field,
)

from classifier.inbox.queries import Inbox
from classifier.inbox.results import (
    Filters,
    Source,
)
from classifier.inbox.rows import RowType
from services.csv_export import format_csv
from services.http.backend import Backend
from services.http.problems import Problem
from services.http.schemas import QueryId, QueryTime
from streams.view.responses import Versioned

MAX_CSV_ENTRIES = 100_000
MAX_SEARCH_LENGTH = 200
EMPTY_AS_NONE = BeforeValidator(lambda value: value or None)


class ScopeQuery(BaseModel):
    target: QueryId = Field("", description="To whom; case and @ aside.", examples=["@acme"])
    venue: QueryId = Field("", description="The venue that the texts are about.")
    since: QueryTime = Field(None, description="From this time on: ISO 8601 or epoch seconds.")
    until: QueryTime = Field(None, description="Before this time.")
    min_probability: float = Field(0, ge=0, le=1, description="Omit less certain texts.")

    def to_filters(self) -> Filters:
        if self.since is not None and self.until is not None and self.since > self.until:
            raise Problem(422, "since must not be later than until.")
        return Filters(
            target=self.target or None,
            venue=self.venue or None,
            since=self.since,
            until=self.until,
            min_probability=self.min_probability,
        )


class ThemeQuery(ScopeQuery):
    type: Annotated[RowType | None, EMPTY_AS_NONE] = Field(None, description="By default, both.")
    source: Annotated[Source | None, EMPTY_AS_NONE] = Field(None, description="By default, both.")
    q: str = Field("", max_length=MAX_SEARCH_LENGTH, description="Words in the text or its titles.")
    hidden: bool = Field(False, description="Match the hidden themes instead of the others.")

    def to_filters(self) -> Filters:
        return replace(
            super().to_filters(),
            type=self.type,
            source=self.source,
            search=self.q.strip() or None,
            hidden=self.hidden,
        )


class CsvResponse(Response):
    media_type = "text/csv"


@contextmanager
def lock_inbox(backend: Backend) -> Iterator[tuple[Inbox, Versioned]]:
    """Yield the inbox, and the version fields of a response."""
    version = backend.model_client.get_version()
    with backend.model_client.reader.lock_inbox() as inbox:
        yield inbox, version


def build_csv_response(
    file_name: str, columns: Sequence[str], records: Iterable[Mapping[str, Any]], version: Versioned
) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{file_name}"'}
    if (stale_seconds := version.get("stale_seconds")) is not None:
        headers["Age"] = str(round(stale_seconds))
    rows = ([record[name] for name in columns] for record in records)
    return CsvResponse(format_csv(columns, rows), headers=headers)


def check_csv_size(count: int, noun: str) -> None:
    if count > MAX_CSV_ENTRIES:
        raise Problem(
            422, f"{count:,} {noun} match; a file holds {MAX_CSV_ENTRIES:,}. Filter them."
        )
