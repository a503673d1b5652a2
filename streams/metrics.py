"""The worker's Prometheus metrics."""

from importlib.metadata import version

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Info,
    ProcessCollector,
    disable_created_metrics,
)

from streams.log import PARTITIONED_TYPES

disable_created_metrics()  # type: ignore[no-untyped-call]
REGISTRY = CollectorRegistry()
ProcessCollector(namespace="tipcast_worker", registry=REGISTRY)
Info("tipcast_worker_build", "The worker's version.", registry=REGISTRY).info(
    {"version": version("tipcast")}
)


def _create_counter(name: str, description: str, *labels: str) -> Counter:
    return Counter(name, description, labels, namespace="tipcast", registry=REGISTRY)


def _create_gauge(name: str, description: str, *labels: str) -> Gauge:
    return Gauge(name, description, labels, namespace="tipcast", registry=REGISTRY)


EVENTS = _create_counter(
    "events", "Events read, by outcome. Edits are duplicates too.", "kind", "outcome"
)
SUGGESTIONS = _create_counter("suggestions", "Tweets classified as suggestions.")
FAILURES = _create_counter("failures", "Operations that failed and will be retried.", "step")
OFFSET_RESETS = _create_counter("gaps", "Times that events left the log before they were read.")
SCORED_WORDS = _create_counter(
    "scored_words", "Words of tips that were scored before they were learned."
)
LOG_LOSS = _create_counter(
    "surprisal", "Negative log likelihood of the scored words, in nats.", "predictor"
)
LAG = _create_gauge("lag_events", "Events queued and not yet learned.", "kind", "partition")
ANNOTATION_LAG = _create_gauge("annotation_lag_events", "Texts that wait for stage 2.")
MODEL_SIZE = _create_gauge("model_size", "The size of the worker's model.", "of")
SETTLED = _create_gauge("settled", "1 once all background work is finished and published.")
UNSAVED = _create_gauge("unsaved_events", "Events learned since the last checkpoint.")
CHECKPOINTED = _create_gauge(
    "checkpoint_timestamp_seconds", "When the last checkpoint was written."
)
PUBLISHED = _create_gauge("publication_timestamp_seconds", "When the model was last published.")
STAGES = Histogram(
    "tipcast_stage_seconds",
    "Time in each stage of the pipeline.",
    ["stage"],
    buckets=(0.001, 0.01, 0.1, 1, 10),
    registry=REGISTRY,
)

# A series that first appears with its first increase hides that increase from rate().
for _event_type in PARTITIONED_TYPES:
    for _outcome in ("accepted", "rejected", "duplicate", "edit"):
        EVENTS.labels(_event_type, _outcome)
for _step in (
    "load",
    "survey",
    "read",
    "output",
    "publish",
    "checkpoint",
    "answer",
    "classifier",
    "purge",
):
    FAILURES.labels(_step)
for _predictor in ("model", "counting"):
    LOG_LOSS.labels(_predictor)
