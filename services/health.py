"""The worker's HTTP server: /livez, /readyz and /metrics."""

import errno
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from services.http.auth import Authorizer
from services.http.problems import Problem
from services.settings import ServiceSettings, WorkerSettings
from streams import metrics
from streams.worker.watchdog import Watchdog

logger = logging.getLogger(__name__)

DEFAULT_PORT = 9108


class HealthServer(ThreadingHTTPServer):
    """Serves from a daemon thread. /metrics needs the same token as the service's."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.watchdog = Watchdog(settings.stuck_seconds)
        self.is_ready: Callable[[], bool] = lambda: False
        auth_settings = settings.model_dump(include={"host", "token", "read_token"})
        self.authorizer = Authorizer(ServiceSettings(**auth_settings))
        self.address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        port = settings.metrics_port
        try:
            super().__init__((settings.host, DEFAULT_PORT if port is None else port), _Handler)
        except OSError as error:
            if port is not None or error.errno != errno.EADDRINUSE:
                raise ValueError(
                    f"Cannot serve the metrics on port {port}: {error.strerror}"
                ) from None
            super().__init__((settings.host, 0), _Handler)
            logger.warning(
                "Port %d is in use; serving the metrics on port %d", DEFAULT_PORT, self.server_port
            )
        threading.Thread(target=self.serve_forever, args=(60,), name="health", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: HealthServer
    timeout = 10

    def handle(self) -> None:
        """A probe that times out closes its connection, which is not worth a traceback."""
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        probes = {"/livez": lambda: self.server.watchdog.is_alive, "/readyz": self.server.is_ready}
        if self.path in probes:
            self._send_reply(
                HTTPStatus.OK if probes[self.path]() else HTTPStatus.SERVICE_UNAVAILABLE
            )
        elif self.path == "/metrics":
            self._send_metrics()
        else:
            self._send_reply(HTTPStatus.NOT_FOUND)

    def log_message(self, format: str, *args: object) -> None:
        """Probes arrive every few seconds, so requests are not logged."""

    def _send_metrics(self) -> None:
        headers = {
            name.lower().encode("latin-1"): value.encode("latin-1")
            for name, value in self.headers.items()
        }
        try:
            self.server.authorizer.authorize_request(headers, "read")
        except Problem as problem:
            self._send_reply(HTTPStatus(problem.status))
        else:
            self._send_reply(HTTPStatus.OK, generate_latest(metrics.REGISTRY))

    def _send_reply(self, status: HTTPStatus, body: bytes | None = None) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4 if body else "text/plain")
        self.end_headers()
        self.wfile.write(body or status.phrase.encode())
