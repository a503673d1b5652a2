"""Each topic's proportion over time, and its trend. Only tips with a stated time are counted."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from language.arrays import Float64Array
from sampler.config import SECONDS_PER_DAY
from sampler.results import Period
from sampler.state import ModelState
from sampler.summaries.sample import DocumentSample

MAX_PERIODS, MIN_PERIOD_DAYS = 24, 1 / 16
OUTLIER_FRACTION = 0.005
"""The history may omit this fraction of the tips at either end, since stray dates distort it."""
MAX_AUTHOR_WEIGHT = 3
"""One author's tips in one period count as at most this many tips."""
RECENT_FRACTION, TREND_PSEUDOCOUNT = 0.25, 5
MIN_TREND_PERIODS, MIN_TREND_DAYS, MIN_WINDOW_TIPS = 4, 3, 100
MIN_RISING_TREND, MIN_RISING_Z_SCORE, MIN_RISING_TIPS = 1.3, 3.0, 10


class ShardHistory(TypedDict):
    """Period `i` starts at `(first_period + i) * period_seconds`."""

    period_seconds: float
    first_period: int
    tip_counts: list[int]
    #: [period, topic]: the sampled tips, each divided among the topics of its tokens.
    topic_weights: list[list[float]]
    sample_fraction: float


def count_history(state: ModelState, sample: DocumentSample) -> ShardHistory | None:
    """Return None if no sampled tip is dated."""
    corpus, topic_count = state.corpus, state.config.topic_count
    is_dated, times = state.is_dated[sample.documents], corpus.times[sample.documents]
    if not is_dated.any():
        return None
    start = float(np.quantile(times[is_dated], OUTLIER_FRACTION, method="lower"))
    end = float(np.quantile(times[is_dated], 1 - OUTLIER_FRACTION, method="higher"))
    # The newest tips are few until they accumulate, so only a distant end is an outlier.
    end = float(times[is_dated & (times <= 2 * end - start)].max())
    period_seconds = _select_period_seconds(end - start)
    first_period = math.floor(start / period_seconds)
    period_count = math.floor(end / period_seconds) - first_period + 1
    periods = np.floor(times / period_seconds).astype(np.int64) - first_period
    is_counted = is_dated & (periods >= 0) & (periods < period_count)
    periods = np.where(is_counted, periods, period_count)
    author_periods = sample.authors * (period_count + 1) + periods
    weights = np.minimum(MAX_AUTHOR_WEIGHT / np.bincount(author_periods)[author_periods], 1)
    indices = sample.token_documents
    cells = periods[indices] * topic_count + sample.token_topics
    token_weights = weights[indices] / np.bincount(indices)[indices]
    topic_weights = np.bincount(cells, token_weights, (period_count + 1) * topic_count)
    all_periods = (
        np.floor(corpus.times[state.is_dated & corpus.alive] / period_seconds) - first_period
    )
    tip_counts = np.bincount(all_periods.clip(-1, period_count).astype(np.int64) + 1)
    return ShardHistory(
        period_seconds=period_seconds,
        first_period=first_period,
        tip_counts=tip_counts[1 : period_count + 1].tolist(),
        topic_weights=topic_weights.reshape(-1, topic_count)[:-1].round(3).tolist(),
        sample_fraction=sample.fraction,
    )


def _select_period_seconds(span_seconds: float) -> float:
    """Return a day times a power of two, so that the periods of different shards nest."""
    days = max(span_seconds / MAX_PERIODS / SECONDS_PER_DAY, MIN_PERIOD_DAYS)
    return SECONDS_PER_DAY * 2.0 ** math.ceil(math.log2(days))


class TopicHistory:
    """The sum of all shards' histories, in consecutive periods of equal length."""

    def __init__(self, shards: Sequence[ShardHistory], topic_count: int) -> None:
        self.trends, self.is_rising = [1.0] * topic_count, [False] * topic_count
        self._starts: list[float] = []
        self._tip_counts: list[int] = []
        self._weights: Float64Array = np.zeros((0, topic_count))
        if not shards:
            return
        starts = np.concatenate(
            [
                (s["first_period"] + np.arange(len(s["tip_counts"]))) * s["period_seconds"]
                for s in shards
            ]
        )
        period_seconds = _select_period_seconds(float(np.ptp(starts)))
        period_seconds = max(period_seconds, *(shard["period_seconds"] for shard in shards))
        periods = (starts // period_seconds).astype(np.int64)
        self._starts = (np.arange(periods.min(), periods.max() + 1) * period_seconds).tolist()
        periods -= periods.min()
        tip_counts = np.concatenate([shard["tip_counts"] for shard in shards])
        self._tip_counts = np.bincount(periods, tip_counts).astype(np.int64).tolist()
        # Scaling down to the smallest sample keeps the significance test conservative.
        fraction = min(shard["sample_fraction"] for shard in shards)
        rows = [np.array(s["topic_weights"]) * fraction / s["sample_fraction"] for s in shards]
        self._weights = np.zeros((len(self._starts), topic_count))
        np.add.at(self._weights, periods, np.concatenate(rows))
        filled_count = np.count_nonzero(self._weights.any(axis=1))
        span_days = len(self._starts) * period_seconds / SECONDS_PER_DAY
        if filled_count >= MIN_TREND_PERIODS and span_days >= MIN_TREND_DAYS:
            self._compute_trends()

    def list_periods(self, topic: int) -> list[Period]:
        proportions = self._weights[:, topic] / np.maximum(self._weights.sum(axis=1), 1e-9)
        periods = zip(self._starts, proportions.round(5).tolist(), self._tip_counts, strict=True)
        return [
            Period(start=start, share=value, tip_count=count) for start, value, count in periods
        ]

    def _compute_trends(self) -> None:
        """Compare the latest `RECENT_FRACTION` of the tips with the earlier ones, by a z-test."""
        cumulative = np.cumsum(self._weights.sum(axis=1))
        split = 1 + int(np.abs(cumulative[:-1] - (1 - RECENT_FRACTION) * cumulative[-1]).argmin())
        earlier, recent = self._weights[:split].sum(axis=0), self._weights[split:].sum(axis=0)
        if min(earlier.sum(), recent.sum()) < MIN_WINDOW_TIPS:
            return
        totals, fraction = earlier + recent, recent.sum() / cumulative[-1]
        trends = (recent / fraction + TREND_PSEUDOCOUNT) / (
            earlier / (1 - fraction) + TREND_PSEUDOCOUNT
        )
        z_scores = (recent - fraction * totals) / np.sqrt(fraction * (1 - fraction) * totals + 1)
        is_significant = (z_scores >= MIN_RISING_Z_SCORE) & (recent >= MIN_RISING_TIPS)
        self.trends = trends.round(3).tolist()
        self.is_rising = (is_significant & (trends >= MIN_RISING_TREND)).tolist()
