"""Request bodies: read under a memory limit, and parsed off the event loop."""

import asyncio
import io
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from starlette.requests import Request
from starlette.types import Receive

from services.http.auth import Headers
from services.http.problems import Problem
from streams.events.json_parsing import parse_json
from streams.events.limits import MAX_BODY_BYTES

Model = TypeVar("Model", bound=BaseModel)

#: The total size of the bodies that one process buffers. Bodies up to SMALL_BYTES are exempt.
MAX_BUFFERED_BYTES = 4 * MAX_BODY_BYTES
SMALL_BYTES = 64 << 10
#: Parsing multiplies a body's size, so larger bodies are processed one at a time.
LARGE_BYTES = 2 << 20
#: Parsed, `{}` takes thirty times its size. A full body of Twitter payloads has 100,000.
MAX_CONTAINERS = 500_000
READ_TIMEOUT_SECONDS = 30
DISCARD_TIMEOUT_SECONDS = 0.5
#: Below this path, a body is a file.
UPLOAD_PATH, UPLOAD_MEDIA_TYPE = "/v1/imports", "application/octet-stream"
_TOO_LARGE_MESSAGE = f"A body may hold {MAX_BODY_BYTES >> 20} MiB. Send smaller batches."


class BodyReader:
    def __init__(self) -> None:
        self._buffered_bytes = 0
        self._large_body_lock = asyncio.Lock()

    @asynccontextmanager
    async def read_body(
        self, path: str, headers: Headers, receive: Receive
    ) -> AsyncIterator[bytes]:
        """Yield the complete body, which counts against the limit until the block ends."""
        is_upload = path.startswith(UPLOAD_PATH)
        _check_content_headers(headers, UPLOAD_MEDIA_TYPE if is_upload else "application/json")
        body = io.BytesIO()
        try:
            async for chunk in _receive_chunks(receive):
                self._buffered_bytes += body.write(chunk)
                if body.tell() > MAX_BODY_BYTES:
                    raise Problem(413, _TOO_LARGE_MESSAGE)
                if self._buffered_bytes > MAX_BUFFERED_BYTES and body.tell() > SMALL_BYTES:
                    raise Problem(503, "The service is busy with other large requests.")
            # A small upload may be compressed.
            is_large = is_upload or body.tell() > LARGE_BYTES
            async with self._large_body_lock if is_large else nullcontext():
                yield body.getvalue()
        finally:
            self._buffered_bytes -= body.tell()


def _check_content_headers(headers: Headers, expected_type: str) -> None:
    # A cross-site page can post a form or plain text without a CORS preflight, but no other type.
    media_type = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if media_type != expected_type.encode():
        raise Problem(415, f"Send the body with `Content-Type: {expected_type}`.")
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise Problem(415, "Send the body uncompressed.")
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise Problem(413, _TOO_LARGE_MESSAGE)


async def _receive_chunks(receive: Receive) -> AsyncIterator[bytes]:
    has_more = True
    while has_more:
        try:
            async with asyncio.timeout(READ_TIMEOUT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise Problem(408, "The body stopped arriving.") from None
        if message["type"] == "http.disconnect":
            raise Problem(400, "The client disconnected before the body was complete.")
        yield message["body"]
        has_more = message["more_body"]


async def discard_body(headers: Headers, receive: Receive) -> None:
    """Drain a rejected request, or the client would get a connection reset, not the response."""
    has_body = b"content-length" in headers or b"transfer-encoding" in headers
    if has_body and b"expect" not in headers:
        with suppress(TimeoutError, Problem):
            async with asyncio.timeout(DISCARD_TIMEOUT_SECONDS):
                async for _ in _receive_chunks(receive):
                    pass


def parse_body(request: Request) -> Any:
    body: bytes = request.scope["body"]
    if body.count(b"{") + body.count(b"[") > MAX_CONTAINERS:
        raise Problem(413, f"A body may hold {MAX_CONTAINERS:,} objects and arrays.")
    try:
        return parse_json(body)
    except ValueError as error:
        raise Problem(400, f"The body is {error}.") from None


def validate_body(request: Request, model: type[Model]) -> Model:
    try:
        return model.model_validate(parse_body(request), strict=True)
    except ValidationError as error:
        raise Problem.from_validation_errors(error.errors(include_input=False)) from None
