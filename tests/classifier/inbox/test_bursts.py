import numpy as np
import pytest

from classifier.inbox.bursts import DAY_SECONDS, MAX_P_VALUES, find_bursts, measure_rises
from language.hashing import hash_strings
from tests.classifier.inbox.builders import make_inbox, make_planted_rows

NOW = 1e9
WEEK_SECONDS = 7 * DAY_SECONDS


def make_history(end=NOW, burst_count=15, **columns):
    """Return 12 weeks of a weekly complaint on each of 3 subjects, then a burst on the first."""
    times = np.append(
        end - np.linspace(1, 12, 36) * WEEK_SECONDS, end - 60 * np.arange(burst_count)
    )
    subjects = np.append(np.arange(36) % 3, np.zeros(burst_count, int))
    return make_inbox(make_planted_rows(subjects, time=times, **columns))


def test_burst_is_found_in_its_theme_and_its_scope():
    inbox = make_history()
    bursts = [burst for burst in find_bursts(inbox, NOW, {}) if burst.since == NOW - DAY_SECONDS]
    assert [burst.author_count for burst in bursts] == [15, 15]
    assert [burst.theme_id is None for burst in bursts] == [True, False]
    assert set(inbox.theme_labels[bursts[1].rows]) == {"broken bag"}


@pytest.mark.parametrize(
    "options",
    [
        {"end": NOW - 8 * DAY_SECONDS},
        {"burst_count": 1},
        {"user": [f"u{index}" for index in range(36)] + ["flooder"] * 15},
        {"is_dated": [True] * 36 + [False] * 15},
    ],
)
def test_old_small_single_author_and_undated_rises_are_ignored(options):
    assert find_bursts(make_history(**options), NOW, {}) == []


def test_first_complaints_are_a_burst_only_at_a_venue_with_history():
    columns = {"target": [None] * 6, "venue": ["elm"] * 6, "time": NOW - np.arange(6.0)}
    inbox = make_inbox(make_planted_rows(np.zeros(6, int), **columns))
    assert find_bursts(inbox, NOW, {}) == []
    assert find_bursts(inbox, NOW, {int(hash_strings(["elm"])[0]): NOW - 12 * WEEK_SECONDS})


@pytest.mark.parametrize(("factor", "low", "high"), [(1, 0, 0.002), (5, 0.9, 1)])
def test_detection_rate_at_five_authors_a_week(factor, low, high):
    rng, size = np.random.default_rng(0), 2000
    counts = rng.poisson([5 * factor] + [5] * 12, (size, 13)).ravel()
    subjects, weeks = np.divmod(np.repeat(np.arange(len(counts)), counts), 13)
    authors = rng.integers(1 << 63, size=len(weeks), dtype=np.uint64)
    history = np.full(size, 13.0 * WEEK_SECONDS)
    rises = measure_rises(subjects, authors, (weeks + 0.5) * WEEK_SECONDS, history, WEEK_SECONDS)
    assert low <= (rises.p_values <= MAX_P_VALUES[1]).mean() <= high
