"""The worker's entry point, on Kafka or embedded."""

import gc
import logging
import signal
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

import tenacity

from language.word_filter import load_rules
from sampler.config import TopicModelConfig
from services.health import HealthServer
from services.settings import WorkerSettings
from services.stores import (
    build_config_update,
    build_kafka_cluster,
    get_checkpoints_url,
    open_log,
    open_schema_registry,
    open_view,
)
from streams.errors import DependencyUnavailableError
from streams.events.decoding import EventDecoder
from streams.events.field_map import load_field_maps
from streams.log import INPUT_TYPES, OUTPUT_TYPES, Log
from streams.state.retention import Retention
from streams.view import View
from streams.worker import embedded
from streams.worker.config import WorkerConfig
from streams.worker.loop import GroupMembership, Worker

logger = logging.getLogger(__name__)

#: Each batch allocates thousands of short-lived records, none of them in a reference cycle.
GC_THRESHOLD = 200_000
STARTUP_RETRY_SECONDS = 0.5
STARTUP_ATTEMPTS_PER_LOG_LINE = 12


def build_worker_config(settings: WorkerSettings) -> WorkerConfig:
    config = WorkerConfig(
        checkpoints=get_checkpoints_url(settings),
        config_update=build_config_update(settings),
        model=TopicModelConfig(
            half_life_days=settings.half_life_days,
            min_word_users=settings.min_word_users,
            word_filter=load_rules(settings.word_filter) if settings.word_filter else "",
        ),
        classifier=settings.classifier,
        encoder=settings.encoder,
        alert_webhook=settings.alert_webhook.get_secret_value() if settings.alert_webhook else None,
        annotated_events=settings.annotated_events,
        decoder=EventDecoder(load_field_maps(settings.field_map), open_schema_registry(settings)),
        retention=Retention(tips=settings.max_tips),
        checkpoint_seconds=settings.checkpoint_seconds,
    )
    if settings.kafka:
        # Faust delivers events without polling, and each offset request costs milliseconds.
        return replace(config, poll_interval_seconds=0.5, idle_poll_interval_seconds=2.0)
    return config


def run_worker(
    settings: WorkerSettings, health: HealthServer, prepare: Callable[[Log], None] | None = None
) -> None:
    """Return after SIGTERM or SIGINT and a last checkpoint. `prepare(log)` runs at startup."""
    with closing(open_log(settings)) as log, closing(open_view(settings)) as view:
        faust_group = None
        if cluster := build_kafka_cluster(settings):
            from streams.worker.faust.app import FaustGroup

            faust_group = FaustGroup(replace(cluster, session_timeout=settings.session_seconds))
        group = faust_group or GroupMembership()
        worker = Worker(build_worker_config(settings), log, view, group)
        _create_topics(log)
        if prepare:
            prepare(log)
        gc.freeze()
        gc.set_threshold(GC_THRESHOLD)

        def is_ready() -> bool:
            is_restored = faust_group.is_restored if faust_group else worker.task is not None
            return is_restored and worker.log_reachable and _is_view_reachable(view)

        health.is_ready = is_ready
        worker.record_heartbeat()
        health.watchdog.watch_component("the worker thread", lambda: worker.last_progress_time)
        health.watchdog.watch_component("the rebalance", group.get_last_progress_time)
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda *_: worker.stop())
        group.run(worker)


def run_embedded_until_idle(settings: WorkerSettings) -> None:
    """Process the embedded queue, and return once the published model is up to date."""
    worker = Worker(build_worker_config(settings), open_log(settings), open_view(settings))
    worker.assign(embedded.PARTITIONS)
    worker.run(until=lambda: worker.up_to_date)


def _is_view_reachable(view: View) -> bool:
    try:
        view.read_manifests()
    except DependencyUnavailableError:
        return False
    return True


def _log_startup_failure(state: tenacity.RetryCallState) -> None:
    if state.outcome and state.attempt_number % STARTUP_ATTEMPTS_PER_LOG_LINE == 1:
        logger.error("Waiting: %s", state.outcome.exception())


@tenacity.retry(
    retry=tenacity.retry_if_exception_type(DependencyUnavailableError),
    wait=tenacity.wait_fixed(STARTUP_RETRY_SECONDS),
    before_sleep=_log_startup_failure,
)
def _create_topics(log: Log) -> None:
    """Wait until the log is reachable. The topics must exist before the group is joined."""
    log.list_offsets(INPUT_TYPES + OUTPUT_TYPES)
