"""The service's Prometheus metrics.

With several processes, prometheus_client stores the counters in files, which a scrape sums.
The gauges describe the log and the view, so the process that is scraped measures them.
"""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Histogram,
    disable_created_metrics,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from services.http.ingestor import ServiceStatus
from services.supervisor import METRICS_DIRECTORY_VARIABLE
from streams.events.schemas import EVENT_TYPES

_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE")
_VERSION = version("tipcast")

disable_created_metrics()  # type: ignore[no-untyped-call]
_REGISTRY = CollectorRegistry()
_REQUESTS = Counter(
    "tipcast_http_requests", "Requests answered.", ["route", "method", "code"], registry=_REGISTRY
)
_DURATIONS = Histogram(
    "tipcast_http_request_duration_seconds",
    "Time from a request's headers to its response.",
    ["route", "method"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
    registry=_REGISTRY,
)
_PREDICTIONS = Counter(
    "tipcast_answers",
    "Topic suggestions, by what they were based on.",
    ["basis"],
    registry=_REGISTRY,
)
_STALE = Counter(
    "tipcast_stale_answers", "Topic suggestions from the stale cache.", registry=_REGISTRY
)
_BATCHED = Counter(
    "tipcast_batched_lookups",
    "Single lookups that the lookup batcher answered.",
    registry=_REGISTRY,
)
_INGESTED = Counter(
    "tipcast_intake_events",
    "Events posted to the service.",
    ["kind", "outcome"],
    registry=_REGISTRY,
)
_get_prediction_counter = cache(_PREDICTIONS.labels)


def count_request(route: str, method: str, status_code: int, seconds: float) -> None:
    counter, histogram = _get_series(route, method if method in _METHODS else "other", status_code)
    counter.inc()
    histogram.observe(seconds)


@cache
def _get_series(route: str, method: str, status_code: int) -> tuple[Counter, Histogram]:
    return _REQUESTS.labels(route, method, status_code), _DURATIONS.labels(route, method)


def count_predictions(bases: Sequence[str], stale_count: int = 0, is_batched: bool = False) -> None:
    """Count one prediction for each `basis` value in `bases`."""
    for basis in set(bases):
        _get_prediction_counter(basis).inc(bases.count(basis))
    if stale_count:
        _STALE.inc(stale_count)
    if is_batched:
        _BATCHED.inc(len(bases))


def count_events(event_type: str, accepted_count: int, rejected_count: int) -> None:
    _INGESTED.labels(event_type, "accepted").inc(accepted_count)
    _INGESTED.labels(event_type, "rejected").inc(rejected_count)


class _StatusCollector(Collector):
    def __init__(self, status: ServiceStatus, view_reachable: bool) -> None:
        self._status, self._view_reachable = status, view_reachable

    def collect(self) -> Iterator[Metric]:
        status = self._status
        published_at = status.published_at.timestamp() if status.published_at else None
        for name, description, value in (
            ("lag_events", "Events queued that the served model does not reflect.", status.lag),
            ("model_version", "The version of the served model.", status.model_version),
            ("model_timestamp_seconds", "When the served model was published.", published_at),
        ):
            if value is not None:
                yield GaugeMetricFamily(f"tipcast_service_{name}", description, value)
        up = GaugeMetricFamily(
            "tipcast_service_dependency_up", "1 if it is reachable.", labels=["dependency"]
        )
        up.add_metric(["log"], status.lag is not None)
        up.add_metric(["view"], self._view_reachable)
        yield up
        yield InfoMetricFamily(
            "tipcast_service_build", "The service's version.", {"version": _VERSION}
        )


def render_metrics(status: ServiceStatus, view_reachable: bool) -> bytes:
    registry = CollectorRegistry()
    registry.register(_StatusCollector(status, view_reachable))
    if METRICS_DIRECTORY_VARIABLE in os.environ:
        MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    else:
        registry.register(_REGISTRY)
    return generate_latest(registry)


# A series that first appears with its first increase hides that increase from rate().
_get_prediction_counter("user+venue")
for _event_type in EVENT_TYPES:
    count_events(_event_type, 0, 0)
