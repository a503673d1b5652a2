"""The service's producer: appends to the log, measures the lag and applies backpressure."""

import threading
import time
from collections.abc import Sequence

from services.http.breaker import CircuitBreaker
from services.http.model_client import REFRESH_INTERVAL_SECONDS, ModelClient
from services.http.problems import Problem
from streams.errors import DependencyUnavailableError
from streams.log import BROADCAST_TYPES, Log, Message
from streams.state import controls
from streams.view.status import Status, compute_status

#: Between measurements, the lag is the last measurement plus what this process has appended.
LAG_INTERVAL_SECONDS = 1.0


class ServiceStatus(Status):
    """How far the published model is behind the events that were accepted."""

    #: The age of these figures, while the view is unavailable.
    stale_seconds: float | None


class EventIngestor:
    """Thread-safe. Every method may block on the log, so none may run on the event loop."""

    def __init__(self, log: Log, model_client: ModelClient, max_lag: int) -> None:
        self._log, self._model_client, self._max_lag = log, model_client, max_lag
        self._breaker = CircuitBreaker(log.list_offsets)
        self._lock = threading.Lock()
        self._lag = 0
        self._measured_at = 0.0
        self._settled_version = 0

    def get_status(self) -> ServiceStatus:
        # Offsets first, so that the model loaded next is at least as recent as they are.
        try:
            with self._lock:
                offset_ranges = self._breaker.call_function(self._log.list_offsets)
        except DependencyUnavailableError:
            offset_ranges = None
        self._model_client.refresh_model(max_age_seconds=0)
        stale_seconds = self._model_client.stale_seconds
        status = compute_status(self._model_client.reader.manifests, offset_ranges)
        status.settled &= stale_seconds is None
        # Without manifests, records that the workers have consumed would count as lag.
        is_lag_unknown = self._model_client.outage and not status.workers
        self._lag, self._measured_at = 0 if is_lag_unknown else status.lag or 0, time.monotonic()
        if status.settled and status.model_version != self._settled_version:
            # After this delay, every other server process refreshes before its next lookup.
            time.sleep(REFRESH_INTERVAL_SECONDS)
            self._settled_version = status.model_version
        return ServiceStatus(**vars(status), stale_seconds=stale_seconds)

    def check_backpressure(self, event_type: str) -> None:
        """Raise a 429 `Problem` while the lag exceeds `max_lag`. Deletions are always accepted."""
        if event_type in BROADCAST_TYPES:
            return
        if self._lag > self._max_lag or time.monotonic() - self._measured_at > LAG_INTERVAL_SECONDS:
            self.get_status()
        if self._lag > self._max_lag:
            raise Problem(429, f"{self._lag:,} events are waiting for a worker. Try again later.")

    def append_messages(self, event_type: str, messages: Sequence[Message]) -> None:
        if messages:
            self._breaker.call_function(self._log.append, event_type, messages)
            self._lag += len(messages)

    def append_control(self, control: controls.Control) -> None:
        self._breaker.call_function(controls.append_control, self._log, control)
