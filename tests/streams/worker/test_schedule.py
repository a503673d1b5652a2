"""The worker's timing policy, with a fake clock."""

import pytest

from streams.errors import DependencyUnavailableError
from streams.worker.schedule import BACKLOG_EVENT_COUNT, RetryScheduler, Scheduler


class FakeClock:
    now = 100.0

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
def scheduler(clock):
    return Scheduler(clock)


def record_publication(scheduler, clock, duration):
    clock.now += duration
    scheduler.record_publication(clock.now - duration)


def test_records_are_buffered_until_the_next_publication_unless_the_queue_is_full(scheduler, clock):
    record_publication(scheduler, clock, 0.01)
    clock.now += 0.05
    assert scheduler.get_consume_delay(is_queue_full=False) == pytest.approx(0.1)
    assert scheduler.get_consume_delay(is_queue_full=True) == 0
    assert scheduler.get_sleep_seconds(2.0, 0.45, has_unread_records=True) == pytest.approx(0.1)
    assert scheduler.get_sleep_seconds(2.0, 0.45, has_unread_records=False) == 0.45


def test_backlog_lasts_until_the_lag_is_zero_and_then_publishes_at_once(scheduler, clock):
    states = []
    for lag in (BACKLOG_EVENT_COUNT, BACKLOG_EVENT_COUNT + 1, 1, 0):
        record_publication(scheduler, clock, 1.0)
        scheduler.record_consumption(True, lag)
        states.append((scheduler.has_backlog, scheduler.get_publish_delay(has_changes=True)))
    assert states == [(False, pytest.approx(0.15)), (True, 9), (True, 9), (False, 0)]


def test_stalled_backlog_no_longer_suspends_background_work(scheduler, clock):
    scheduler.record_consumption(True, 10**6)
    clock.now += 2
    scheduler.record_consumption(False, 10**6)
    assert not scheduler.has_backlog


@pytest.mark.parametrize(
    ("duration", "has_changes", "expected"), [(0.01, True, 0.15), (0.01, False, 0.5), (1, True, 2)]
)
def test_publish_delay_without_new_events(scheduler, clock, duration, has_changes, expected):
    record_publication(scheduler, clock, duration)
    assert scheduler.get_publish_delay(has_changes) == pytest.approx(expected)


def test_worker_is_idle_five_seconds_after_its_last_event(scheduler, clock):
    clock.now += 5.1
    assert scheduler.is_idle
    scheduler.record_consumption(True, 0)
    assert not scheduler.is_idle


@pytest.mark.parametrize(("duration", "expected_delay"), [(0, 0.5), (1, 2), (60, 5)])
def test_failed_operation_backs_off_alone_until_it_recovers(clock, duration, expected_delay):
    retries, calls = RetryScheduler(clock), []

    def raise_outage():
        clock.now += duration
        raise DependencyUnavailableError

    retries.run_if_due("publish", raise_outage)
    retries.schedule_now("publish")
    retries.run_if_due("publish", lambda: calls.append("early"))
    retries.run_if_due("read", lambda: calls.append("other"))
    assert (retries.get_delay("publish"), retries.is_healthy("publish")) == (expected_delay, False)
    clock.now += expected_delay
    retries.run_if_due("publish", lambda: calls.append("due"), delay_seconds=7)
    assert (calls, retries.get_delay("publish")) == (["other", "due"], 7)
    assert retries.is_healthy("publish")
