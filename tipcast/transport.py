"""HTTP requests to the service: authentication, error mapping and retries."""

import json
from collections.abc import Callable, Mapping
from datetime import date
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx
import tenacity

from streams.errors import DependencyUnavailableError
from tipcast.errors import ApiError, ServiceUnavailableError

Value = TypeVar("Value")

DEFAULT_URL = "http://127.0.0.1:8000"

_LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
_RETRYABLE_STATUS_CODES = (429, 502, 503, 504)
_BACKOFF = tenacity.wait_exponential(multiplier=0.25, max=10)


class RetryPolicy:
    """Repeats calls that raise `DependencyUnavailableError`, each for up to `timeout` seconds.

    Nothing is repeated until the destination has responded once, since an address that never has
    is more likely wrong than restarting. `on_wait` receives the first error of each call.
    """

    def __init__(
        self, timeout: float, on_wait: Callable[[Exception], None] = lambda error: None
    ) -> None:
        self._timeout, self._on_wait = timeout, on_wait
        self._has_responded = False

    def call_function(self, function: Callable[..., Value], *arguments: Any) -> Value:
        result = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._is_retryable),
            stop=tenacity.stop_after_delay(self._timeout),
            wait=self._compute_delay,
            before_sleep=self._report_wait,
            reraise=True,
        )(function, *arguments)
        self._has_responded = True
        return result

    def _is_retryable(self, error: BaseException) -> bool:
        self._has_responded |= getattr(error, "retry_after", None) is not None
        return self._has_responded and isinstance(error, DependencyUnavailableError)

    def _compute_delay(self, state: tenacity.RetryCallState) -> float:
        delay = max(_BACKOFF(state), getattr(_get_error(state), "retry_after", None) or 0)
        return max(0, min(delay, self._timeout - (state.seconds_since_start or 0)))

    def _report_wait(self, state: tenacity.RetryCallState) -> None:
        if state.attempt_number == 1:
            self._on_wait(_get_error(state))


def _get_error(state: tenacity.RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


class Transport:
    """A connection pool for the service at `url`. Thread-safe."""

    def __init__(self, url: str, token: str, timeout: float, retry_policy: RetryPolicy) -> None:
        try:
            address = httpx.URL(url if "://" in url else f"http://{url}")
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise ValueError(f"url must be an address such as {DEFAULT_URL}")
        if not (token.isascii() and token.isprintable()):
            raise ValueError("token must be printable ASCII")
        #: Without credentials, so that it can appear in messages.
        self.origin = f"{address.scheme}://{address.netloc.decode()}"
        self._retry_policy = retry_policy
        self._client = httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"} if token else None,
            timeout=httpx.Timeout(timeout, connect=min(timeout, 5)),
            # A proxy from the environment cannot reach this machine's loopback interface.
            trust_env=address.host not in _LOOPBACK_HOSTS,
        )

    def close(self) -> None:
        self._client.close()

    def request_json(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> Any:
        """Like `send_request`, but return the parsed response."""
        response = self.send_request(method, path, query, body)
        if "json" not in response.headers.get("Content-Type", ""):
            raise ApiError(f"{self.origin} is not a tipcast service", response.status_code)
        return response.json()

    def send_request(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> httpx.Response:
        """Send with retries. None values in `query` are omitted; a `bytes` body is sent as is."""
        return self._retry_policy.call_function(partial(self.send_once, method, path, query, body))

    def send_once(
        self, method: str, path: str, query: Mapping[str, Any] | None = None, body: Any = None
    ) -> httpx.Response:
        parameters = {
            name: value.isoformat() if isinstance(value, date) else value
            for name, value in (query or {}).items()
            if value is not None
        }
        if isinstance(body, Path):
            content, headers = body.read_bytes(), {"Content-Type": "application/octet-stream"}
        elif body is not None:
            content = body if isinstance(body, bytes) else json.dumps(body).encode()
            headers = {"Content-Type": "application/json"}
        else:
            content, headers = None, None
        try:
            response = self._client.request(
                method, path, params=parameters, content=content, headers=headers
            )
        except httpx.HTTPError as error:
            raise ServiceUnavailableError(
                f"no answer from {self.origin} ({str(error) or type(error).__name__}). "
                "Start it with `tipcast up`, or give another URL"
            ) from None
        if response.is_success:
            return response
        is_problem = "problem+json" in response.headers.get("Content-Type", "")
        detail = response.json().get("detail") if is_problem else response.reason_phrase
        message = f"{self.origin} answered {response.status_code}: {detail}"
        if response.status_code in _RETRYABLE_STATUS_CODES:
            delay = response.headers.get("Retry-After", "")
            raise ServiceUnavailableError(message, int(delay) if delay.isdecimal() else 0)
        raise ApiError(message, response.status_code)
