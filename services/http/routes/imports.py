"""File uploads, read by the same reader as `tipcast send`."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field
from typing_extensions import TypedDict

from services.files.options import ReadOptions
from services.files.uploads import UploadResult, UploadTooLargeError, read_upload
from services.http.backend import BackendDependency
from services.http.bodies import UPLOAD_MEDIA_TYPE, UPLOAD_PATH
from services.http.problems import Problem
from services.http.responses import json_response
from services.http.routes.events import append_batch
from streams.events.ingestion import SerializedBatch

ImportType = Literal["tips", "tweets", "venues", "friends"]

_FILE_SCHEMA = {"schema": {"type": "string", "format": "binary"}}
_FILE_BODY = {"requestBody": {"required": True, "content": {UPLOAD_MEDIA_TYPE: _FILE_SCHEMA}}}


class ImportQuery(BaseModel):
    """Each field but `name` is the option of `tipcast send` with the same name."""

    name: str = Field("upload", max_length=256, description="The file's name, with its suffix.")
    columns: str = Field("", max_length=4096, examples=["text=Review"])
    set: list[str] = Field([], max_length=20, examples=[["venue=elm-street"]])
    dates: Literal["day-first", "month-first"] | None = None
    encoding: str = Field("utf-8", max_length=64)
    timezone: str = Field("", max_length=64)
    records: str = Field("", max_length=256)


class ImportPreview(UploadResult):
    #: Why the file cannot be read with these options. `columns` may still be known.
    error: str | None


class ImportResponse(TypedDict):
    """The accepted rows are durably queued."""

    accepted_count: int
    rejected_count: int


router = APIRouter(prefix=UPLOAD_PATH, tags=["Events"])


@router.post("/{type}/preview", response_model=ImportPreview, openapi_extra=_FILE_BODY)
def preview_file(
    type: ImportType, query: Annotated[ImportQuery, Query()], request: Request
) -> Response:
    """Show what importing the file in the body would send. Nothing is stored."""
    result, _, error = _read_body(request, type, query)
    return json_response({**result, "error": error})


@router.post("/{type}", status_code=202, response_model=ImportResponse, openapi_extra=_FILE_BODY)
def import_file(
    type: ImportType,
    query: Annotated[ImportQuery, Query()],
    request: Request,
    backend: BackendDependency,
) -> Response:
    """Queue the rows of the file in the body. A row that was imported before counts once."""
    backend.ingestor.check_backpressure(type)
    result, batches, error = _read_body(request, type, query)
    if error:
        raise Problem(422, error)
    for batch in batches:
        append_batch(backend, batch)
    counts: dict[str, Any] = {name: result.get(name) for name in ImportResponse.__annotations__}
    return json_response(counts, 202)


def _read_body(
    request: Request, event_type: str, query: ImportQuery
) -> tuple[UploadResult, list[SerializedBatch], str | None]:
    options = ReadOptions(
        columns=query.columns or None,
        constants=query.set,
        dates=query.dates,
        encoding=query.encoding,
        timezone=query.timezone or None,
        records=query.records or None,
    )
    try:
        return read_upload(request.scope["body"], query.name, event_type, options)
    except UploadTooLargeError as error:
        raise Problem(413, str(error)) from None
