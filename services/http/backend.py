"""The state of one server process, which routes receive as a FastAPI dependency."""

import gc
import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Request

from classifier.annotations.annotator import Annotator
from classifier.annotations.encoder import load_encoder
from classifier.inbox.standalone import group_texts
from classifier.results import classify_texts
from language.hashing import hash_strings
from sampler.predictor import Predictor, Query
from services.http.ingestor import EventIngestor
from services.http.model_client import ModelClient
from services.http.venue_search import VenueSearch
from services.settings import ServiceSettings
from services.stores import open_log, open_view
from streams.errors import DependencyUnavailableError
from streams.events.field_map import load_field_maps
from streams.events.mapping import RecordMapper
from streams.events.markup import clean_text
from streams.events.schemas import EVENT_TYPES
from streams.pipeline.reloading_classifier import ReloadingClassifier

#: The background refresh intervals once ready, and before. Requests also refresh the model.
IDLE_INTERVAL_SECONDS = 1.0
STARTUP_INTERVAL_SECONDS = 0.05

logger = logging.getLogger(__name__)


class Backend:
    def __init__(self, settings: ServiceSettings, worker_metrics_url: str | None) -> None:
        self.settings, self.worker_metrics_url = settings, worker_metrics_url
        self.model_client = ModelClient(open_view(settings))
        self.ingestor = EventIngestor(open_log(settings), self.model_client, settings.max_lag)
        self.venue_search = VenueSearch(self.model_client.reader)
        field_maps = load_field_maps(settings.field_map)
        self.mappers: dict[str, RecordMapper] = {
            name: RecordMapper(name, field_maps.get(name)) for name in EVENT_TYPES
        }
        #: True once the kernels and a model are loaded.
        self.is_ready = False
        self._classifier = ReloadingClassifier(settings.classifier)
        self._encoder = load_encoder(settings.encoder)

    def start(self, on_ready: Callable[[], None]) -> None:
        threading.Thread(
            target=self._run_refresh_loop, args=[on_ready], name="backend", daemon=True
        ).start()

    def classify_texts(self, texts: list[str], explain: bool, fast: bool) -> list[dict[str, Any]]:
        _, lexicon = self.model_client.get_model_config()
        model = self._classifier.get_annotator_model()
        annotator = Annotator(model, None if fast else self._encoder, lexicon)
        return classify_texts(annotator, list(map(clean_text, texts)), explain)

    def _run_refresh_loop(self, on_ready: Callable[[], None]) -> None:
        # On a first run, a worker beside this process compiles the other kernels meanwhile.
        Predictor().predict([Query()])
        hash_strings(["warm"])
        annotator = Annotator(self._classifier.get_annotator_model(), None)
        classify_texts(annotator, ["@acme please add a dark mode"], explain=True)
        while True:
            try:
                self.model_client.refresh_in_background()
                with suppress(DependencyUnavailableError):
                    self.venue_search.refresh_in_background()
                if not self.is_ready and self._can_predict():
                    # Module objects are permanent, and per-request objects form no cycles.
                    gc.freeze()
                    gc.set_threshold(20_000)
                    self.is_ready = True
                    on_ready()
                    # Compiles the inbox's kernels on a first run, before a request needs them.
                    group_texts(["Add a dark mode", "Add polls"], None)
            except Exception:
                logger.exception("Loading the published model failed")
                time.sleep(IDLE_INTERVAL_SECONDS)
            time.sleep(IDLE_INTERVAL_SECONDS if self.is_ready else STARTUP_INTERVAL_SECONDS)

    def _can_predict(self) -> bool:
        with suppress(DependencyUnavailableError):
            return bool(self.model_client.predictions.predict([(None, None)]))
        return False


async def _get_backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendDependency = Annotated[Backend, Depends(_get_backend)]
