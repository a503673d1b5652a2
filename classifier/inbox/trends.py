"""Whether a theme or group is rising or falling, within the activity of its target or venue."""

import math

import numpy as np

from classifier.inbox.labels import count_distinct
from classifier.inbox.results import Filters, Trend
from classifier.inbox.snapshot import Snapshot
from language.arrays import Float64Array, Int64Array

#: The proportion of a scope's earliest texts, and of its latest, that do not extend its period.
TRIMMED_PROPORTION = 0.05


def compute_trends(
    snapshot: Snapshot, rows: Int64Array, positions: Int64Array, filters: Filters
) -> list[Trend]:
    """Return the trend of each cluster; `positions` has the cluster index of each of `rows`.

    Compares the authors of the two halves of the scope's period, at two standard deviations of an
    even split.
    """
    midpoints = _compute_midpoints(snapshot, snapshot.scopes[rows], filters)
    is_counted = np.asarray(snapshot.rows["is_dated"])[rows] & ~np.isnan(midpoints)
    halves = 2 * positions + (snapshot.times[rows] >= midpoints)
    authors = snapshot.authors[rows]
    counts = count_distinct(halves[is_counted], authors[is_counted], 2 * positions.max() + 2)
    return [_classify_change(early, late) for early, late in counts.reshape(-1, 2).tolist()]


def _compute_midpoints(snapshot: Snapshot, scopes: Int64Array, filters: Filters) -> Float64Array:
    """Return the middle of the period in which each of `scopes` has texts, or NaN if it is empty.

    Another scope's older data would otherwise make all of a newer scope's themes rise.
    """
    until = math.inf if filters.until is None else filters.until
    is_used = np.asarray(snapshot.rows["is_dated"]) & np.isin(snapshot.scopes, scopes)
    is_used &= (snapshot.times >= (filters.since or -math.inf)) & (snapshot.times < until)
    times, used_scopes = snapshot.times[is_used], snapshot.scopes[is_used]
    times = times[np.lexsort((times, used_scopes))]
    scope_ids, counts = np.unique(used_scopes, return_counts=True)
    ends, trimmed = counts.cumsum(), (TRIMMED_PROPORTION * counts).astype(np.int64)
    first, last = times[ends - counts + trimmed], times[ends - 1 - trimmed]
    midpoints = np.full(len(snapshot.scope_names), np.nan)
    midpoints[scope_ids] = np.where(first < last, (first + last) / 2, np.nan)
    return midpoints[scopes]


def _classify_change(early_count: int, late_count: int) -> Trend:
    if abs(late_count - early_count) <= 2 * math.sqrt(early_count + late_count):
        return "steady"
    return "rising" if late_count > early_count else "falling"
