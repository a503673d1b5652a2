"""Exports the state of a task as metrics."""

from collections import Counter

from streams import metrics
from streams.log import Partition
from streams.worker.task import StreamTask


class Gauges:
    def __init__(self) -> None:
        self._prequential_sums: dict[str, float] = {}

    def update(self, task: StreamTask) -> None:
        topics, lags = task.state.topics, Counter[Partition]()
        for state, source in task.offsets.sources:
            lags[state.partition] += task.offsets.get_lag(state, source)
        for (event_type, number), lag in lags.items():
            metrics.LAG.labels(event_type, number).set(lag)
        for name, size in {**topics.model.get_sizes(), "tips": topics.document_count}.items():
            metrics.MODEL_SIZE.labels(name).set(size)
        metrics.SETTLED.set(task.publisher.up_to_date)
        metrics.UNSAVED.set(task.checkpoints.unsaved_event_count)
        # The model's sums restart with each new model, and the counters must not.
        previous, sums = self._prequential_sums, dict(topics.model.get_prequential_sums())
        self._prequential_sums = sums
        if sums["words"] < previous.get("words", 0):
            previous = {}
        increases = {name: total - previous.get(name, 0) for name, total in sums.items()}
        metrics.SCORED_WORDS.inc(increases["words"])
        for predictor in ("model", "counting"):
            metrics.LOG_LOSS.labels(predictor).inc(max(0.0, -increases[predictor]))

    def clear(self) -> None:
        self._prequential_sums = {}
        metrics.LAG.clear()
        metrics.MODEL_SIZE.clear()
        metrics.UNSAVED.set(0)
