"""For operators: status, probes and metrics."""

import logging

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse

from services.http import metrics
from services.http.backend import Backend, BackendDependency
from services.http.ingestor import ServiceStatus
from services.http.problems import Problem

PROMETHEUS_TEXT = "text/plain; version=0.0.4"

router = APIRouter(tags=["Operations"])
logger = logging.getLogger(__name__)


@router.get("/v1/status", name="status")
def get_status(backend: BackendDependency) -> ServiceStatus:
    """What the published model reflects. Once `settled`, lookups reflect every accepted event."""
    status = backend.ingestor.get_status()
    if (outage := backend.model_client.outage) and not status.workers:
        raise Problem(503, outage)
    return status


@router.get("/livez", name="live", response_class=PlainTextResponse)
async def check_liveness() -> str:
    """The process responds. No dependency is checked."""
    return "ok\n"


@router.get("/readyz", name="ready", response_class=PlainTextResponse)
async def check_readiness(backend: BackendDependency) -> str:
    """The process has loaded a model and its kernels."""
    if not backend.is_ready:
        raise Problem(503, "The service is starting, or no model has been published yet.")
    return "ok\n"


@router.get("/metrics", name="prometheus_metrics", response_class=PlainTextResponse)
def get_metrics(backend: BackendDependency) -> Response:
    """Under `tipcast up`, the worker's metrics follow the service's."""
    page = metrics.render_metrics(backend.ingestor.get_status(), not backend.model_client.outage)
    return Response(page + _fetch_worker_metrics(backend), media_type=PROMETHEUS_TEXT)


def _fetch_worker_metrics(backend: Backend) -> bytes:
    if not backend.worker_metrics_url:
        return b""
    from urllib.request import ProxyHandler, Request, build_opener

    token = backend.settings.read_token or backend.settings.token
    headers = {"Authorization": f"Bearer {token.get_secret_value()}"} if token else {}
    request = Request(backend.worker_metrics_url, headers=headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=2) as response:
            return bytes(response.read())
    except OSError as error:
        logger.warning("The worker's metrics are unavailable: %s", error)
        return b""
