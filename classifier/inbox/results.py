"""The filters of an inbox query, and its results."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from typing_extensions import TypedDict

from classifier.inbox.rows import RowType

Source = Literal["tip", "tweet"]
Stance = Literal["add", "remove", "improve"]
Trend = Literal["rising", "steady", "falling"]


@dataclass(frozen=True)
class Filters:
    """None matches everything. Times are epoch seconds; `since` is inclusive and `until` is not."""

    type: RowType | None = None
    source: Source | None = None
    target: str | None = None
    venue: str | None = None
    since: float | None = None
    until: float | None = None
    min_probability: float = 0.0
    #: Words that must all occur in the text or in its titles.
    search: str | None = None
    #: Whether the texts of hidden themes match instead of the others.
    hidden: bool | None = False
    theme_id: int | None = None
    group_id: int | None = None


class Quote(TypedDict):
    """A tip or a tweet. `quote` is the part of `text` that holds the request or the complaint."""

    id: str | None
    source: Source
    user: str | None
    venue: str | None
    text: str
    quote: str
    time: datetime
    probability: float


class GroupedQuote(Quote):
    group: str


class Summary(TypedDict):
    """`series` has the counts in equal parts of the page's period, oldest first."""

    id: str
    type: RowType
    label: str | None
    target: str | None
    venue: str | None
    author_count: int
    count: int
    first_time: datetime
    last_time: datetime
    trend: Trend
    series: list[int]
    quotes: list[Quote]


class ThemeGroup(Summary):
    """One request or problem in different words."""

    theme: str
    stance: Stance | None


class Theme(Summary):
    """The groups on one subject. `label` is null if it would be a guess."""

    group_count: int
    is_renamed: bool
    is_hidden: bool
    merged_ids: list[str]


class PageTotals(TypedDict):
    """`total` counts the entries on all pages, and `count` their texts."""

    total: int
    count: int
    author_count: int
    next_cursor: str | None
    since: datetime | None
    until: datetime | None


class TargetCount(TypedDict):
    """`venue` is set for texts that have no target."""

    target: str | None
    venue: str | None
    count: int
    author_count: int
