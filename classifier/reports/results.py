"""The results of reports and prompts: plain dicts that serialize to JSON."""

from datetime import datetime
from typing import Literal

# Pydantic, which describes these in OpenAPI, rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

Interval = Literal["day", "week", "month", "quarter", "year"]


class SentimentCounts(TypedDict):
    """Numbers of tips."""

    negative: int
    neutral: int
    positive: int


class SentimentProportions(TypedDict):
    """Every author has the same weight, divided among that author's tips. All 0 without tips."""

    negative: float
    neutral: float
    positive: float


class TipQuote(TypedDict):
    """`phrase` is the part of `text` that states the opinion. `time` is null if undated."""

    text: str
    phrase: str
    time: datetime | None
    tip_id: str | None
    rating: float | None
    polarity: str
    probability: float


class Highlight(TypedDict):
    """One subject of praise, complaints or suggestions.

    `previous_author_count` is for the equally long period before `since`, if that was given.
    """

    id: str
    label: str
    category: str | None
    term: str | None
    author_count: int
    tip_count: int
    previous_author_count: int | None
    quotes: list[TipQuote]


class QuotePage(TypedDict):
    quotes: list[TipQuote]
    total: int
    next_cursor: str | None


class SentimentPeriod(TypedDict):
    start: datetime
    tip_count: int
    sentiment_counts: SentimentCounts


class PeriodSummary(TypedDict):
    since: datetime
    until: datetime
    tip_count: int
    author_count: int
    sentiment: SentimentProportions


class SentimentChange(TypedDict):
    """The changes are the current proportions minus the previous ones."""

    current: PeriodSummary
    previous: PeriodSummary
    positive_change: float
    negative_change: float
    is_significant: bool


class SimilarVenues(TypedDict):
    """The venues that a report compares with. A null `category` means all other venues."""

    category: str | None
    venue_count: int


class Aspect(TypedDict):
    """The opinions in one category.

    `positive_rate` is positive over positive plus negative authors. `complaint_rate` is negative
    authors over all the venue's authors, and `comparison` tests it against that of similar venues.
    """

    id: str
    category: str
    author_count: int
    positive_author_count: int
    negative_author_count: int
    positive_rate: float
    complaint_rate: float
    similar_positive_rate: float | None
    similar_complaint_rate: float | None
    comparison: Literal["better", "worse", "similar"] | None


class Report(TypedDict):
    since: datetime | None
    until: datetime | None
    tip_count: int
    author_count: int
    undated_tip_count: int
    has_enough_tips: bool
    notice: str | None
    average_rating: float | None
    rating_count: int
    sentiment_counts: SentimentCounts
    sentiment: SentimentProportions
    praise: list[Highlight]
    complaints: list[Highlight]
    suggestions: list[Highlight]
    history_interval: Interval | None
    history: list[SentimentPeriod]
    change: SentimentChange | None
    similar_venues: SimilarVenues | None
    aspects: list[Aspect]


class ExampleTip(TypedDict):
    text: str
    sentiment: str


class VenueSummary(TypedDict):
    """`praise` and `complaints` are the labels of the report's highlights."""

    praise: list[str]
    complaints: list[str]
    sentiment: SentimentProportions
    examples: list[ExampleTip]


class Prompt(TypedDict):
    """`probability` is that of the user's next tip at the venue mentioning `term`."""

    text: str
    term: str
    probability: float


class LikelyComplaint(TypedDict):
    category: str
    probability: float
