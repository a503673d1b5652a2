"""Decides when the worker polls, consumes, publishes and sleeps. It does no I/O of its own."""

import logging
from collections import defaultdict
from collections.abc import Callable

from streams import metrics
from streams.errors import DependencyUnavailableError

logger = logging.getLogger(__name__)

#: Returns monotonic time in seconds.
Clock = Callable[[], float]

MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 0.5, 5.0
#: A lag above this suspends background work until the lag is 0.
BACKLOG_EVENT_COUNT = 20_000
#: A backlog that has not advanced for this long no longer suspends background work.
STALL_SECONDS = 1.5
#: After this long without an event, the log is polled at the idle interval.
IDLE_AFTER_SECONDS = 5.0
MIN_PUBLISH_INTERVAL_SECONDS, IDLE_PUBLISH_INTERVAL_SECONDS = 0.15, 0.5
#: A cycle that has run this long skips background work if there is more to consume.
LONG_CYCLE_SECONDS = 0.05
MIN_SLEEP_SECONDS = 0.005


class RetryScheduler:
    """Runs periodic operations. One that meets an outage backs off while the others continue."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._due_at: defaultdict[str, float] = defaultdict(float)
        self._failing: set[str] = set()

    def get_delay(self, operation: str) -> float:
        return self._due_at[operation] - self._clock()

    def is_healthy(self, operation: str) -> bool:
        return operation not in self._failing

    def schedule_now(self, operation: str) -> None:
        """Make `operation` due, unless it is backing off."""
        if self.is_healthy(operation):
            self._due_at[operation] = 0.0

    def run_if_due(
        self, operation: str, action: Callable[[], object], delay_seconds: float = 0.0
    ) -> None:
        """Run `action` if `operation` is due. After a success it is due in `delay_seconds`."""
        if self.get_delay(operation) > 0:
            return
        start = self._clock()
        try:
            action()
        except DependencyUnavailableError as error:
            metrics.FAILURES.labels(operation).inc()
            # Doubling the duration keeps timeouts from taking most of the thread's time.
            duration = self._clock() - start
            delay_seconds = min(max(MIN_RETRY_SECONDS, 2 * duration), MAX_RETRY_SECONDS)
            if self.is_healthy(operation):
                message = "Operation %s failed; retrying in %.1f s: %s"
                logger.error(message, operation, delay_seconds, error)
            self._failing.add(operation)
        else:
            if not self.is_healthy(operation):
                logger.warning("Operation %s has recovered", operation)
                self._failing.remove(operation)
        self._due_at[operation] = self._clock() + delay_seconds


class Scheduler:
    """The timing policy of the worker loop: a function of the recorded events and the clock."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self.has_backlog = False
        self._consumed_at = clock()
        self._published_at = float("-inf")
        self._publish_seconds = 0.0
        self._published_in_backlog = self._has_unpublished_events = False

    @property
    def is_idle(self) -> bool:
        return self._clock() > self._consumed_at + IDLE_AFTER_SECONDS

    def record_consumption(self, has_advanced: bool, lag: int) -> None:
        if has_advanced:
            self._consumed_at, self._has_unpublished_events = self._clock(), True
        is_advancing = self._clock() < self._consumed_at + STALL_SECONDS
        self.has_backlog = is_advancing and lag > (0 if self.has_backlog else BACKLOG_EVENT_COUNT)

    def record_publication(self, started_at: float) -> None:
        self._published_at = self._clock()
        self._publish_seconds = self._published_at - started_at
        self._published_in_backlog, self._has_unpublished_events = self.has_backlog, False

    def get_consume_delay(self, is_queue_full: bool) -> float:
        """Each batch has a fixed overhead, so records are buffered until they can be published."""
        if self.has_backlog or is_queue_full:
            return 0.0
        return self._published_at + MIN_PUBLISH_INTERVAL_SECONDS - self._clock()

    def get_publish_delay(self, has_changes: bool) -> float:
        """Publishing gets a tenth of the time under a backlog, and a third during resampling.

        Otherwise new events are published at the minimum interval, since the cost of a publication
        grows with the time since the last one.
        """
        if self._published_in_backlog and not self.has_backlog:
            return 0.0
        factor = 9 if self.has_backlog else 0 if self._has_unpublished_events else 2
        interval = MIN_PUBLISH_INTERVAL_SECONDS if has_changes else IDLE_PUBLISH_INTERVAL_SECONDS
        return self._published_at + max(factor * self._publish_seconds, interval) - self._clock()

    def is_cycle_overdue(self, started_at: float, has_input: bool) -> bool:
        return has_input and self._clock() > started_at + LONG_CYCLE_SECONDS

    def get_sleep_seconds(
        self, poll_delay: float, publish_delay: float, has_unread_records: bool
    ) -> float:
        """Return the time until the next operation is due, when a cycle found no work."""
        consume_delay = self.get_consume_delay(is_queue_full=False)
        delay = consume_delay if has_unread_records and consume_delay > 0 else publish_delay
        return max(min(poll_delay, delay), MIN_SLEEP_SECONDS)
