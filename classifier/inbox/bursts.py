"""Finds themes, and targets' or venues' complaints, whose authors have risen beyond chance.

With k distinct authors in a window and m in the baseline before it, a constant rate makes k
binomial in k + m trials (Przyborowski and Wilenski, 1940). This allows for noise in the baseline.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy.special import bdtrc

from classifier.inbox.labels import count_distinct
from classifier.inbox.snapshot import Snapshot
from language.arrays import BoolArray, Float64Array, Int64Array, UInt64Array
from language.hashing import combine_hashes

DAY_SECONDS = 86_400
WINDOWS_SECONDS = (DAY_SECONDS, 7 * DAY_SECONDS, 28 * DAY_SECONDS)
#: The baseline's length, in windows.
MIN_BASELINE_WINDOWS, MAX_BASELINE_WINDOWS = 2, 26
MIN_AUTHORS = 4
MIN_RATIO = 2.5
#: By window, for a scope's complaints. A short window is tested independently more often.
MAX_P_VALUES = (0.00005, 0.001, 0.001)
#: A scope's themes share this fraction of each of those.
THEME_P_VALUE_FRACTION = 0.3
#: A rise is reported only if one of its texts is this recent, so old history reports none.
MAX_AGE_SECONDS = 7 * DAY_SECONDS


class Burst(NamedTuple):
    #: None for all the complaints of a scope.
    theme_id: int | None
    #: The snapshot's rows in the window, which starts at `since`.
    rows: Int64Array
    since: float
    author_count: int
    expected_author_count: float
    p_value: float


class Rises(NamedTuple):
    """One entry per subject."""

    author_counts: Int64Array
    expected_counts: Float64Array
    #: 1 for a subject that lacks the history, the authors or the ratio.
    p_values: Float64Array


def measure_rises(
    subjects: Int64Array,
    authors: UInt64Array,
    ages: Float64Array,
    history_seconds: Float64Array,
    window_seconds: float,
) -> Rises:
    """Test the last `window_seconds` of each subject against the windows before it.

    `subjects`, `authors` and `ages` (seconds before now) have one entry per text, and
    `history_seconds` has the time for which each subject has been observed.
    """
    size = len(history_seconds)
    lengths = (history_seconds / window_seconds - 1).clip(0, MAX_BASELINE_WINDOWS)
    windows = (ages // window_seconds).astype(np.int64)
    is_recent, is_baseline = windows == 0, (windows > 0) & (windows <= MAX_BASELINE_WINDOWS)
    counts = count_distinct(subjects[is_recent], authors[is_recent], size)
    # A regular author counts once in each window.
    visits = combine_hashes(windows.astype(np.uint64), authors)
    baselines = count_distinct(subjects[is_baseline], visits[is_baseline], size)
    expected = baselines / lengths.clip(1)
    is_eligible = (lengths >= MIN_BASELINE_WINDOWS) & (counts >= MIN_AUTHORS)
    is_eligible &= counts >= MIN_RATIO * expected
    p_values = bdtrc(counts - 1, counts + baselines, 1 / (1 + lengths))
    return Rises(counts, expected, np.where(is_eligible, p_values, 1))


def find_bursts(snapshot: Snapshot, now: float, first_times: Mapping[int, float]) -> list[Burst]:
    """Return the rises at the time `now`; one subject can rise in several windows.

    `first_times` has the time of each venue's earliest text of any kind, by venue hash.
    """
    scopes, scope_count = snapshot.scopes, len(snapshot.scope_hashes)
    ages = now - snapshot.times
    # A producer's clock may be an hour ahead.
    is_dated = np.asarray(snapshot.rows["is_dated"], np.bool_) & (ages > -3600)
    ages = ages.clip(0)
    history = np.zeros(scope_count)
    np.maximum.at(history, scopes[is_dated], ages[is_dated])
    is_recent = is_dated & (ages < WINDOWS_SECONDS[-1])
    is_active = (
        count_distinct(scopes[is_recent], snapshot.authors[is_recent], scope_count) >= MIN_AUTHORS
    )
    venues = snapshot.get_array("venue_hash")[scopes.searchsorted(np.arange(scope_count))]
    for scope in np.flatnonzero(is_active).tolist():
        if snapshot.scope_names[scope][0] is None:
            history[scope] = max(history[scope], now - first_times.get(int(venues[scope]), now))
    is_active &= history >= (MIN_BASELINE_WINDOWS + 1) * WINDOWS_SECONDS[0]
    snapshot.cluster_scopes(is_active)
    is_counted = is_dated & is_active[scopes] & ~snapshot.is_hidden
    is_complaint = np.asarray(pc.equal(snapshot.rows["type"], "complaint"), np.bool_)
    # Texts that wait for stage 2 are grouped by their words alone, so their themes will change.
    embedded = np.bincount(scopes, np.asarray(snapshot.rows["embedding"].is_valid()), scope_count)
    is_final = (embedded == 0) | (embedded >= 0.9 * np.bincount(scopes, minlength=scope_count))
    return [
        *_scan_subjects(snapshot, is_counted & is_complaint, False, now, history),
        *_scan_subjects(snapshot, is_counted & is_final[scopes], True, now, history),
    ]


def _scan_subjects(
    snapshot: Snapshot, mask: BoolArray, by_theme: bool, now: float, history: Float64Array
) -> Iterator[Burst]:
    rows = np.flatnonzero(mask)
    keys = (snapshot.theme_ids if by_theme else snapshot.get_array("scope_hash"))[rows]
    ids, firsts, subjects = np.unique(keys, return_index=True, return_inverse=True)
    scopes, authors = snapshot.scopes[rows[firsts]], snapshot.authors[rows]
    ages = (now - snapshot.times[rows]).clip(0)
    # Bonferroni's correction, over the subjects of a scope that have enough authors to be reported.
    is_testable = count_distinct(subjects, authors) >= MIN_AUTHORS
    fractions = (THEME_P_VALUE_FRACTION if by_theme else 1) / np.bincount(scopes, is_testable).clip(
        1
    )
    is_current = np.bincount(subjects, ages < MAX_AGE_SECONDS) > 0
    for window_seconds, max_p_value in zip(WINDOWS_SECONDS, MAX_P_VALUES, strict=True):
        rises = measure_rises(subjects, authors, ages, history[scopes], window_seconds)
        is_significant = rises.p_values <= max_p_value * fractions[scopes]
        for subject in np.flatnonzero(is_current & is_significant).tolist():
            yield Burst(
                int(ids[subject]) if by_theme else None,
                rows[(subjects == subject) & (ages < window_seconds)],
                now - window_seconds,
                int(rises.author_counts[subject]),
                float(rises.expected_counts[subject]),
                float(rises.p_values[subject]),
            )
