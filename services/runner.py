"""`tipcast up`: the worker in this process, and the HTTP service in child processes."""

import sys
from contextlib import AbstractContextManager, nullcontext
from functools import partial

from services.http.server import announce_url, get_listener_url, open_listener, serve_requests
from services.settings import Settings, StoreSettings
from services.supervisor import supervise_children
from streams.worker.embedded import lock_data_directory

SAMPLE_HINT = """
Try:  curl '{url}/v1/suggestions/topics?user=u17&venue=harbor-oyster-bar'
Stop with Ctrl-C."""


def claim_data_directory(settings: StoreSettings) -> AbstractContextManager[None]:
    """Create `data_dir`. Workers on Kafka may share it; an embedded worker locks it."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    return nullcontext() if settings.kafka else lock_data_directory(settings.data_dir)


def run_stack(settings: Settings) -> None:
    """Run until SIGTERM or SIGINT, or until the worker or a server process fails."""
    from services.health import HealthServer

    with claim_data_directory(settings), open_listener(settings) as listener:
        private = {"host": "127.0.0.1", "metrics_port": 0} if settings.metrics_port is None else {}
        health_server = HealthServer(settings.model_copy(update=private))
        metrics_url = f"http://127.0.0.1:{health_server.server_port}/metrics"
        is_new_sample = settings.sample and not any(settings.data_dir.glob("sample-*"))
        announce = partial(_announce_stack, settings, is_new_sample, get_listener_url(listener))
        serve = partial(serve_requests, settings, listener, metrics_url)
        with supervise_children(serve, settings.processes, announce):
            # Imported after the children have started, so that all load their libraries at once.
            from services.jit_warmup import announce_compilation
            from services.sample.seeding import seed_sample
            from services.worker import run_worker

            announce_compilation()
            prepare = partial(seed_sample, settings) if settings.sample else None
            run_worker(settings, health_server, prepare)


def _announce_stack(settings: Settings, is_new_sample: bool, url: str) -> None:
    if is_new_sample:
        from services.sample.seeding import wait_until_settled

        wait_until_settled(settings)
    announce_url(url)
    if settings.sample:
        print(SAMPLE_HINT.format(url=url), file=sys.stderr, flush=True)
