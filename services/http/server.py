"""Runs the service on uvicorn, in one process or in several that share a listening socket."""

import errno
import signal
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial

from services.http.auth import Authorizer
from services.logs import configure_logging
from services.settings import ServiceSettings
from services.supervisor import supervise_children

LISTEN_BACKLOG = 4096
#: How long a thread that parses a large body may hold the GIL while a lookup waits.
SWITCH_INTERVAL_SECONDS = 0.001
#: Longer than the idle timeout of common clients and proxies, so that they close first.
KEEP_ALIVE_SECONDS = 75
SHUTDOWN_TIMEOUT_SECONDS = 3


def run_server(settings: ServiceSettings) -> None:
    """Serve until SIGTERM or SIGINT. Prints the URL once a model is loaded."""
    with open_listener(settings) as listener:
        announce = partial(announce_url, get_listener_url(listener))
        serve = partial(serve_requests, settings, listener, None)
        if settings.processes == 1:
            serve(announce)
        else:
            with supervise_children(serve, settings.processes, announce):
                threading.Event().wait()


def open_listener(settings: ServiceSettings) -> socket.socket:
    """Bind `host` and `port`. Raises `ValueError` if that fails, or needs a missing token."""
    Authorizer(settings)
    host, port = settings.host, settings.port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=LISTEN_BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ValueError(f"Port {port} is taken. Choose another with --port.") from None
        raise ValueError(f"Cannot listen on {host}, port {port}: {error.strerror}") from None


def get_listener_url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def announce_url(url: str) -> None:
    print(f"tipcast is running at {url}", flush=True)


def serve_requests(
    settings: ServiceSettings,
    listener: socket.socket,
    worker_metrics_url: str | None,
    on_ready: Callable[[], None],
) -> None:
    """Run one server process on `listener`. `on_ready` is called once a model is loaded."""
    # Imported here, since a supervising process needs none of these.
    import uvicorn

    from services.http.app import create_app
    from services.http.backend import Backend
    from services.http.protocol import HeaderLimitProtocol

    configure_logging(settings.log_level)
    sys.setswitchinterval(SWITCH_INTERVAL_SECONDS)
    backend = Backend(settings, worker_metrics_url)
    config = uvicorn.Config(
        create_app(backend, Authorizer(settings)),
        loop="uvloop",
        http=HeaderLimitProtocol,
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=LISTEN_BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS,
    )
    server = uvicorn.Server(config)
    # After its shutdown uvicorn raises the signal again, which must not change the exit code.
    for signal_number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(signal_number, server.handle_exit)
    backend.start(on_ready)
    server.run([listener])
