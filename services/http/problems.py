"""Errors as RFC 9457 problem documents."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

import orjson
from starlette.responses import Response

MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "1"},
}


class Problem(Exception):
    """An HTTP error. `detail` is sent to the client, so it must contain no secret."""

    def __init__(self, status: int, detail: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(detail)
        self.status = status
        self._headers = {**_HEADERS.get(status, {}), **(headers or {})}

    @staticmethod
    def from_validation_errors(errors: Sequence[Mapping[str, Any]]) -> "Problem":
        """Report the first of pydantic's `errors`, without the input value."""
        location = ".".join(map(str, errors[0]["loc"])) or "body"
        return Problem(422, f"{location}: {errors[0]['msg'].removeprefix('Value error, ')}")

    @staticmethod
    def from_internal_error() -> "Problem":
        return Problem(500, "Internal error. The service's log has the details.")

    def to_response(self) -> Response:
        document = {
            "type": "about:blank",
            "title": HTTPStatus(self.status).phrase,
            "status": self.status,
            "detail": str(self),
        }
        return Response(orjson.dumps(document), self.status, self._headers, MEDIA_TYPE)
