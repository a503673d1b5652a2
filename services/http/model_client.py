"""The service's access to the published model, with a stale fallback during a view outage."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import orjson

from language.sentiment import Lexicon
from services.http.breaker import CircuitBreaker
from services.http.stale_cache import StaleRowCache
from streams.errors import DependencyUnavailableError
from streams.state.model_config import ModelConfig
from streams.view import View
from streams.view.layout import MODEL_CONFIG
from streams.view.predictions import Fetch, Pair, PredictionService
from streams.view.prompts import PromptService
from streams.view.reader import ViewReader
from streams.view.reports import ReportService
from streams.view.responses import PredictionResponse, VenueProfile, Versioned

Result = TypeVar("Result", bound=Versioned)

#: The minimum time between two checks for a new publication.
REFRESH_INTERVAL_SECONDS = 0.02


class CircuitBreakerView:
    """A proxy for `view` whose methods fail immediately during an outage."""

    def __init__(self, view: View) -> None:
        self._view, self._breaker = view, CircuitBreaker(view.read_manifests)

    def __getattr__(self, name: str) -> Any:
        return partial(self._breaker.call_function, getattr(self._view, name))


class ModelClient:
    """Thread-safe. Every method may block on the view, so none may run on the event loop."""

    def __init__(self, view: View) -> None:
        self.reader = ViewReader(cast(View, CircuitBreakerView(view)))
        self.predictions = PredictionService(self.reader)
        self.reports = ReportService(self.reader, self.predictions)
        self.prompts = PromptService(self.reader, self.predictions)
        #: The error message of the last refresh, if it failed.
        self.outage: str | None = None
        self._cache = StaleRowCache(self.reader)
        self._refreshed_at = 0.0
        self._is_stale = False
        self._config = "", ModelConfig(), Lexicon()

    def refresh_model(self, max_age_seconds: float = REFRESH_INTERVAL_SECONDS) -> None:
        """Load the latest publication, unless that was done within `max_age_seconds`."""
        now = time.monotonic()
        if now - self._refreshed_at < max_age_seconds:
            return
        confirmed_at = self.reader.confirmed_at
        try:
            self.reader.load_latest()
            self.outage = None
        except DependencyUnavailableError as error:
            self.outage = str(error)
        self._is_stale = bool(self.reader.manifests) and self.reader.confirmed_at == confirmed_at
        self._refreshed_at = now

    @property
    def stale_seconds(self) -> float | None:
        """The age of the loaded model, if the view is unavailable or has lost it."""
        return _get_age_seconds(self.reader.confirmed_at) if self._is_stale else None

    def get_version(self) -> Versioned:
        """Refresh and return the loaded version. An outage with no model loaded is an error."""
        self.refresh_model()
        if (outage := self.outage) and not self.reader.manifests:
            raise DependencyUnavailableError(outage)
        version = Versioned(model_version=self.reader.version)
        if (stale_seconds := self.stale_seconds) is not None:
            version["stale_seconds"] = stale_seconds
        return version

    def refresh_in_background(self) -> None:
        """Also load the config and the catalog, which requests need during an outage."""
        self.refresh_model()
        self._cache.invalidate_outdated()
        with suppress(DependencyUnavailableError):
            self.get_model_config()
            with self.reader.lock_catalog():
                pass

    def predict_fresh_json(
        self, pairs: Sequence[Pair], topic_count: int, word_count: int
    ) -> list[tuple[str, bytes]]:
        """Return the basis and the JSON of each (user, venue) prediction, never a stale one."""
        self.refresh_model()
        results = self.predictions.predict(pairs, topic_count, word_count, self._cache.fetch_rows)
        return [(result["basis"], orjson.dumps(result)) for result in results]

    def predict(
        self, pairs: Sequence[Pair], topic_count: int, word_count: int
    ) -> list[PredictionResponse]:
        return self.read_fresh_or_stale(
            partial(self.predictions.predict, pairs, topic_count, word_count)
        )

    def get_profile(self, venue: str) -> VenueProfile | None:
        return self.read_optional(partial(self.reports.get_profile, venue))

    def read_optional(self, read: Callable[[Fetch], Result | None]) -> Result | None:
        """Like `read_fresh_or_stale`, for one result or none."""
        results = self.read_fresh_or_stale(lambda fetch: list(filter(None, [read(fetch)])))
        return next(iter(results), None)

    def get_model_config(self) -> tuple[ModelConfig, Lexicon]:
        """Return the served model's config and lexicon; the defaults until one is published."""
        self.get_version()
        manifests = self.reader.manifests
        if manifests and manifests[0].config_hash != self._config[0]:
            config = ModelConfig.model_validate_json(self.reader.read_rows([MODEL_CONFIG])[0][0])
            lexicon = Lexicon(config.lexicon, config.replace_lexicon)
            self._config = config.config_hash, config, lexicon
        return self._config[1:]

    def read_fresh_or_stale(self, read: Callable[[Fetch], list[Result]]) -> list[Result]:
        """Call `read` on the view, or in an outage on the cache, adding `stale_seconds`."""
        self.get_version()
        try:
            return read(self._cache.fetch_rows)
        except DependencyUnavailableError:
            fetch_times = [self.reader.confirmed_at]
            with suppress(DependencyUnavailableError):
                results = read(partial(self._cache.get_cached, fetch_times=fetch_times))
                for result in results:
                    result["stale_seconds"] = _get_age_seconds(min(fetch_times))
                return results
            raise


def _get_age_seconds(timestamp: float) -> float:
    return round(max(0.0, time.time() - timestamp), 3)
