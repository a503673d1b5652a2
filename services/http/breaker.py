"""A circuit breaker, so that requests do not queue behind an unavailable dependency."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from tenacity import Retrying, retry_if_exception, wait_fixed

from streams.errors import AccessDeniedError, DependencyUnavailableError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

PROBE_INTERVAL_SECONDS = 0.2

logger = logging.getLogger(__name__)


class CircuitBreaker:
    """After a failure, calls fail immediately until `probe` succeeds on a background thread."""

    def __init__(self, probe: Callable[[], object]) -> None:
        self._probe = probe
        self._lock = threading.Lock()
        self._failure: str | None = None

    def call_function(
        self,
        function: Callable[Parameters, Result],
        *args: Parameters.args,
        **kwargs: Parameters.kwargs,
    ) -> Result:
        if failure := self._failure:
            raise DependencyUnavailableError(failure)
        try:
            return function(*args, **kwargs)
        except AccessDeniedError:
            raise
        except DependencyUnavailableError as error:
            with self._lock:
                if not self._failure:
                    self._failure = str(error)
                    logger.warning("%s; retrying every %g s", error, PROBE_INTERVAL_SECONDS)
                    threading.Thread(target=self._probe_until_available, daemon=True).start()
            raise

    def _probe_until_available(self) -> None:
        is_outage = retry_if_exception(lambda error: type(error) is DependencyUnavailableError)
        try:
            with suppress(AccessDeniedError):
                Retrying(retry=is_outage, wait=wait_fixed(PROBE_INTERVAL_SECONDS))(self._probe)
        finally:
            self._failure = None
