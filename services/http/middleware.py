"""ASGI middleware for every request: authorization, body limits, headers, errors and metrics."""

import logging
from time import perf_counter

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from services.http import metrics
from services.http.auth import Authorizer, Headers, get_required_permission
from services.http.bodies import BodyReader, discard_body
from services.http.problems import Problem

SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"cache-control", b"no-store"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"same-origin"),
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        b"require-trusted-types-for 'script'",
    ),
]

logger = logging.getLogger(__name__)


class RequestMiddleware:
    """Passes authorized requests to `app`, with the complete body in `scope["body"]`."""

    def __init__(self, app: ASGIApp, authorizer: Authorizer) -> None:
        self._app, self._authorizer = app, authorizer
        self._body_reader = BodyReader()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started_at, method, headers = perf_counter(), scope["method"], dict(scope["headers"])
        status_code = 0
        if scope["path"].startswith("/v1/"):
            # Routes match the encoded path; routes/ids.py decodes each id.
            scope["path"] = scope["raw_path"].decode("latin-1")

        async def send_with_headers(message: Message) -> None:
            nonlocal status_code
            if message["type"] == "http.response.start":
                status_code = message["status"]
                message["headers"] = [*message["headers"], *SECURITY_HEADERS]
            await send(message)

        try:
            permission = get_required_permission(method, scope["path"])
            self._authorizer.authorize_request(headers, permission)
            if method in ("POST", "PUT", "PATCH") and _has_body(headers):
                reading = self._body_reader.read_body(scope["path"], headers, receive)
                async with reading as scope["body"]:
                    await self._app(scope, receive, send_with_headers)
            else:
                scope["body"] = b""
                await self._app(scope, receive, send_with_headers)
        except Problem as problem:
            await discard_body(headers, receive)
            await problem.to_response()(scope, receive, send_with_headers)
        except Exception:
            logger.exception("A %s request failed", method)
            if not status_code:
                await Problem.from_internal_error().to_response()(scope, receive, send_with_headers)
        route = getattr(scope.get("route"), "path_format", "other")
        metrics.count_request(route, method, status_code, perf_counter() - started_at)


def _has_body(headers: Headers) -> bool:
    return headers.get(b"content-length", b"0") != b"0" or b"transfer-encoding" in headers
