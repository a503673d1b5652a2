"""The dependencies that outlive a partition assignment."""

import time
from collections.abc import Callable
from functools import cached_property

from classifier.annotations.encoder import load_encoder
from streams import metrics
from streams.log import Log
from streams.pipeline.reloading_classifier import ReloadingClassifier
from streams.state.broadcast import BroadcastState
from streams.view import View
from streams.view.predictions import PredictionService
from streams.view.prompts import PromptService
from streams.view.reader import ViewReader
from streams.worker.config import WorkerConfig


class WorkerContext:
    """`before_write` is the fault-injection seam: it receives the name of each durable write."""

    def __init__(
        self,
        config: WorkerConfig,
        log: Log,
        view: View,
        get_topic_name: Callable[[str], str],
        before_write: Callable[[str], None],
    ) -> None:
        self.config, self.log, self.view = config, log, view
        self.get_topic_name, self.before_write = get_topic_name, before_write
        self.broadcast = BroadcastState(log, config.decoder)
        on_error = metrics.FAILURES.labels("classifier").inc
        self.classifier = ReloadingClassifier(config.classifier, on_error)
        self.encoder = load_encoder(config.encoder)
        self.last_progress_time = time.monotonic()

    def record_heartbeat(self) -> None:
        """Tell the watchdog that the worker is making progress."""
        self.last_progress_time = time.monotonic()

    def get_served_model(self) -> tuple[PredictionService, PromptService]:
        """Return the latest published model. It is read only once a check-in arrives."""
        reader, predictions, prompts = self._served_model
        reader.load_latest()
        return predictions, prompts

    @cached_property
    def _served_model(self) -> tuple[ViewReader, PredictionService, PromptService]:
        predictions = PredictionService(reader := ViewReader(self.view))
        return reader, predictions, PromptService(reader, predictions)
