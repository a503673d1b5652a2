"""Observed sentiment: in a date range, over time, and against the previous period."""

import math
import time
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from classifier.reports.evidence import Evidence
from classifier.reports.results import (
    Interval,
    PeriodSummary,
    SentimentChange,
    SentimentCounts,
    SentimentPeriod,
    SentimentProportions,
)
from language.arrays import BoolArray, Float64Array

#: With fewer authors, a report has a notice, and nothing is compared.
MIN_REPORT_AUTHORS = 5
MAX_HISTORY_PERIODS = 36
#: A history uses a longer interval until its periods have this many tips on average.
MIN_TIPS_PER_PERIOD = 5
#: Without a date range, the change is over the first of these windows with MIN_WINDOW_AUTHORS
#: on both sides, or else the one that comes closest.
CHANGE_WINDOW_DAYS = 7, 30, 90, 365
MIN_WINDOW_AUTHORS = 20
#: A two-sided test at the 5% level.
SIGNIFICANT_Z_SCORE = 1.96

_DAY_SECONDS = 86_400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MIN_SECONDS, _MAX_SECONDS = -62_135_596_800, 253_402_300_799
#: A NumPy unit, its multiple, and the offset that starts a week on Monday.
_INTERVALS: dict[Interval, tuple[str, int, int]] = {
    "day": ("D", 1, 0),
    "week": ("D", 7, 3),
    "month": ("M", 1, 0),
    "quarter": ("M", 3, 0),
    "year": ("Y", 1, 0),
}


class DateRange(NamedTuple):
    """Epoch seconds. `since` is inclusive, `until` is exclusive, and None is unbounded."""

    since: float | None = None
    until: float | None = None

    def mark_contained(self, times: Float64Array) -> BoolArray:
        """Flag the `times` in the range. NaN, which means undated, is only in an unbounded one."""
        mask = np.ones(len(times), np.bool_)
        if self.since is not None:
            mask &= times >= self.since
        if self.until is not None:
            mask &= times < self.until
        return mask

    def get_previous(self) -> "DateRange":
        """Return the equally long range that ends at `since`. Both bounds must be set."""
        assert self.since is not None
        assert self.until is not None
        return DateRange(2 * self.since - self.until, self.since)

    def close_at_present(self) -> "DateRange":
        """Replace an unbounded `until` with the end of the current UTC day."""
        end_of_day = max(_get_end_of_day(time.time()), self.since or 0)
        return DateRange(self.since, end_of_day if self.until is None else self.until)


def to_datetime(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=math.floor(min(max(seconds, _MIN_SECONDS), _MAX_SECONDS)))


def count_sentiments(sentiments: np.ndarray) -> SentimentCounts:
    negative, neutral, positive = np.bincount(sentiments, minlength=3).tolist()
    return SentimentCounts(negative=negative, neutral=neutral, positive=positive)


def weigh_sentiments(evidence: Evidence, mask: BoolArray) -> tuple[SentimentProportions, int]:
    """Return the proportions in the tips that `mask` flags, and their number of authors."""
    authors = evidence.authors[mask]
    tip_counts = np.bincount(authors)
    author_count = int(np.count_nonzero(tip_counts))
    weights = np.bincount(evidence.tips["sentiment"][mask], 1 / tip_counts[authors], 3)
    negative, neutral, positive = (weights / max(author_count, 1)).round(6).tolist()
    return SentimentProportions(negative=negative, neutral=neutral, positive=positive), author_count


def build_history(
    evidence: Evidence, mask: BoolArray
) -> tuple[Interval | None, list[SentimentPeriod]]:
    """Count the dated tips in every calendar period (UTC) from the first tip to the last."""
    mask = mask & ~np.isnan(evidence.tips["time"])
    if not mask.any():
        return None, []
    days = (evidence.tips["time"][mask] // _DAY_SECONDS).astype(np.int64).view("M8[D]")
    max_periods = min(max(len(days) // MIN_TIPS_PER_PERIOD, 7), MAX_HISTORY_PERIODS)

    def get_numbers(days: np.ndarray, interval: Interval) -> np.ndarray:
        unit, multiple, offset = _INTERVALS[interval]
        return (days.astype(f"M8[{unit}]").view(np.int64) + offset) // multiple

    bounds = np.array([days.min(), days.max()])
    fitting = (name for name in _INTERVALS if np.ptp(get_numbers(bounds, name)) < max_periods)
    interval: Interval = next(fitting, "year")
    first, last = get_numbers(bounds, interval).tolist()
    cells = (get_numbers(days, interval) - first) * 3 + evidence.tips["sentiment"][mask]
    counts = np.bincount(cells, minlength=3 * (last - first + 1)).reshape(-1, 3).tolist()
    unit, multiple, offset = _INTERVALS[interval]
    starts = (np.arange(first, last + 1) * multiple - offset).view(f"M8[{unit}]").astype("M8[s]")
    return interval, [
        SentimentPeriod(
            start=to_datetime(start),
            tip_count=negative + neutral + positive,
            sentiment_counts=SentimentCounts(negative=negative, neutral=neutral, positive=positive),
        )
        for start, (negative, neutral, positive) in zip(
            starts.view(np.int64).tolist(), counts, strict=True
        )
    ]


def compute_change(evidence: Evidence, dates: DateRange) -> SentimentChange | None:
    """Compare `dates` with the period before; without `since`, compare the latest windows."""
    times = evidence.tips["time"]
    dated_times = times[evidence.is_tip & dates.mark_contained(times) & ~np.isnan(times)]
    if not len(dated_times):
        return None
    candidates = [dates.close_at_present()]
    if dates.since is None:
        end = min(_get_end_of_day(dated_times.max()), candidates[0].until or 0)
        candidates = [DateRange(end - days * _DAY_SECONDS, end) for days in CHANGE_WINDOW_DAYS]
    summaries = [
        (_summarize_period(evidence, each), _summarize_period(evidence, each.get_previous()))
        for each in candidates
    ]
    current, previous = max(
        summaries, key=lambda pair: min(MIN_WINDOW_AUTHORS, *(x["author_count"] for x in pair))
    )
    author_counts = current["author_count"], previous["author_count"]
    if min(author_counts) < (MIN_REPORT_AUTHORS if dates.since is None else 1):
        return None
    positive = current["sentiment"]["positive"], previous["sentiment"]["positive"]
    negative = current["sentiment"]["negative"], previous["sentiment"]["negative"]
    return SentimentChange(
        current=current,
        previous=previous,
        positive_change=round(positive[0] - positive[1], 6),
        negative_change=round(negative[0] - negative[1], 6),
        is_significant=any(is_significant(rates, author_counts) for rates in (positive, negative)),
    )


def is_significant(rates: tuple[float, float], sizes: tuple[int, int]) -> bool:
    """Apply the two-proportion z-test, with Yates's continuity correction."""
    if min(sizes) < MIN_REPORT_AUTHORS:
        return False
    pooled = (rates[0] * sizes[0] + rates[1] * sizes[1]) / sum(sizes)
    inverse_size = 1 / sizes[0] + 1 / sizes[1]
    deviation = math.sqrt(max(pooled * (1 - pooled), 0) * inverse_size)
    return abs(rates[0] - rates[1]) - inverse_size / 2 > SIGNIFICANT_Z_SCORE * deviation


def _get_end_of_day(seconds: float) -> float:
    return float((seconds // _DAY_SECONDS + 1) * _DAY_SECONDS)


def _summarize_period(evidence: Evidence, dates: DateRange) -> PeriodSummary:
    mask = evidence.is_tip & dates.mark_contained(evidence.tips["time"])
    sentiment, author_count = weigh_sentiments(evidence, mask)
    return PeriodSummary(
        since=to_datetime(dates.since or 0),
        until=to_datetime(dates.until or 0),
        tip_count=int(mask.sum()),
        author_count=author_count,
        sentiment=sentiment,
    )
