"""The errors that `Client` raises."""

from streams.errors import DependencyUnavailableError


class ApiError(ValueError):
    """The service rejected the request with `status_code`. Repeating it would not help."""

    def __init__(self, message: str, status_code: int = 0) -> None:
        super().__init__(message)
        self.status_code = status_code


class ServiceUnavailableError(DependencyUnavailableError):
    """A `ConnectionError`: the service did not respond, or asked for the request again later.

    `retry_after` is the requested delay in seconds, or None if there was no response.
    """

    def __init__(self, message: str, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
