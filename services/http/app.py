"""The ASGI application: the request middleware, then the lookup batcher, then FastAPI."""

from functools import cache, partial
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from services.http import openapi
from services.http.auth import Authorizer
from services.http.backend import Backend
from services.http.lookup_batcher import LookupBatcher
from services.http.middleware import RequestMiddleware
from services.http.problems import Problem
from services.http.routes import ROUTE_MODULES
from streams.errors import DependencyUnavailableError
from streams.log import RecordTooLargeError

WEB_DIRECTORY = Path(__file__).parent.parent / "web"


def create_app(backend: Backend, authorizer: Authorizer) -> ASGIApp:
    api = create_api()
    api.state.backend = backend
    # Built now, or the first request with a query string would block the event loop.
    api.openapi()
    return RequestMiddleware(LookupBatcher(api, backend.model_client), authorizer)


def create_api() -> FastAPI:
    """The routes and their OpenAPI document. The caller sets `state.backend`."""
    api = FastAPI(
        title="tipcast",
        summary="Topic suggestions and suggestion mining for check-in pipelines.",
        version=version("tipcast"),
        # FastAPI's documentation viewers load scripts from other origins.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    for name in ROUTE_MODULES:
        router = import_module(f"services.http.routes.{name}").router
        api.include_router(router, dependencies=[Depends(_reject_unknown_parameters)])
    api.add_api_route("/", _serve_page, methods=["GET", "HEAD"], include_in_schema=False)
    api.mount("/static", StaticFiles(directory=WEB_DIRECTORY))
    for error_type in (
        Problem,
        DependencyUnavailableError,
        RecordTooLargeError,
        HTTPException,
        RequestValidationError,
    ):
        api.add_exception_handler(error_type, _handle_error)
    api.add_exception_handler(Exception, _handle_error)
    api.openapi = cache(partial(openapi.build_document, api))  # type: ignore[method-assign]
    return api


async def _reject_unknown_parameters(request: Request) -> None:
    """An ignored filter would return unfiltered data as if it had been applied."""
    if not request.scope["query_string"]:
        return
    path, method = request.scope["route"].path_format, request.method.lower()
    parameters = request.app.openapi()["paths"][path][method].get("parameters", [])
    names = [parameter["name"] for parameter in parameters if parameter["in"] == "query"]
    for name in request.query_params:
        if name not in names:
            accepted = ", ".join(names) or "none"
            raise Problem(422, f"Unknown query parameter {name!r:.100}. Accepted: {accepted}.")


async def _serve_page() -> Response:
    return FileResponse(WEB_DIRECTORY / "index.html")


async def _handle_error(_: Request, error: Exception) -> Response:
    return _to_problem(error).to_response()


def _to_problem(error: Exception) -> Problem:
    match error:
        case Problem():
            return error
        case DependencyUnavailableError():
            return Problem(503, str(error))
        case RecordTooLargeError():
            return Problem(413, str(error))
        case RequestValidationError():
            return Problem.from_validation_errors(error.errors())
        case HTTPException():
            detail = f"{error.detail}. The API is described at /openapi.json."
            return Problem(error.status_code, detail, error.headers)
    return Problem.from_internal_error()
