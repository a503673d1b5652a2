"""Exits a worker that has stopped making progress, so that its partitions are reassigned."""

import logging
import os
import threading
import time
from collections.abc import Callable

logger = logging.getLogger(__name__)

EXIT_STUCK = 70


class Watchdog:
    """Fails liveness after half of `timeout_seconds` without progress, and exits after all."""

    def __init__(self, timeout_seconds: float) -> None:
        self._timeout_seconds = timeout_seconds
        self._components: dict[str, Callable[[], float]] = {}
        threading.Thread(target=self._exit_when_stalled, name="watchdog", daemon=True).start()

    def watch_component(self, name: str, get_last_progress_time: Callable[[], float]) -> None:
        """`get_last_progress_time` returns a `time.monotonic` value."""
        self._components = self._components | {name: get_last_progress_time}

    @property
    def is_alive(self) -> bool:
        return self._find_stalled_component(self._timeout_seconds / 2) is None

    def _find_stalled_component(self, seconds: float) -> str | None:
        cutoff = time.monotonic() - seconds
        stalled = (name for name, get_time in self._components.items() if get_time() < cutoff)
        return next(stalled, None)

    def _exit_when_stalled(self) -> None:
        timeout = self._timeout_seconds
        while (name := self._find_stalled_component(timeout)) is None:
            time.sleep(timeout / 10)
        logger.critical("Exiting: %s has made no progress for %g seconds", name, timeout)
        os._exit(EXIT_STUCK)
