"""Reads and merges the active shards."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from classifier.inbox.queries import Inbox
from sampler.predictor import Predictor
from streams.errors import DependencyUnavailableError
from streams.state.catalog import Catalog
from streams.view import ShardNotFoundError, View
from streams.view.changelog import ChangelogReader, create_catalog_reader
from streams.view.inbox import InboxReader
from streams.view.layout import STATISTICS
from streams.view.manifest import ShardManifest, parse_manifests, select_active_shards

Result = TypeVar("Result")


class ViewReader:
    """Holds the word table in memory, and fetches rows and the other changelogs on demand.

    Thread-safe. Every method but `lock_predictor` may raise `DependencyUnavailableError`.
    """

    def __init__(self, view: View) -> None:
        self.view = view
        #: The active shards; empty until a model has been published.
        self.manifests: list[ShardManifest] = []
        #: When the view last held a complete model.
        self.confirmed_at = 0.0
        self._stored_manifests: dict[str, bytes] = {}
        self._is_complete = False
        self._statistics: dict[tuple[str, int], bytes] = {}
        self._load_lock = threading.Lock()
        self._words = ChangelogReader(view, "words", Predictor, Predictor.apply_word_delta)
        self._venues = create_catalog_reader(view)
        self.inbox = InboxReader(view)

    @property
    def version(self) -> int:
        return max((manifest.version for manifest in self.manifests), default=0)

    def load_latest(self) -> None:
        """Load the latest publication. A view without a complete model changes nothing."""
        with self._load_lock:
            stored = self.view.read_manifests()
            if stored != self._stored_manifests:
                manifests = select_active_shards(parse_manifests(stored))
                try:
                    if manifests and manifests != self.manifests:
                        self._load_version(manifests)
                except ShardNotFoundError:
                    return
                self._stored_manifests, self._is_complete = stored, bool(manifests)
            if self._is_complete:
                self.confirmed_at = time.time()

    @contextmanager
    def lock_predictor(self) -> Iterator[Predictor]:
        """Yield the predictor, which does not change within the block."""
        with self._words.lock:
            yield self._words.state

    def read_rows(self, keys: Sequence[bytes]) -> list[list[bytes]]:
        """Return, for each key, its value in every shard that has one."""
        shards = self.retry_read(
            lambda: [self.view.read_rows(each.shard_name, keys) for each in self.manifests]
        )
        if len(shards) == 1:
            return [[row] if row else [] for row in shards[0]]
        return [[row for rows in shards if (row := rows[index])] for index in range(len(keys))]

    @contextmanager
    def lock_catalog(self) -> Iterator[Catalog]:
        with self._venues.lock:
            yield self.retry_read(lambda: self._venues.follow_shards(self.manifests))

    def list_corrections(self) -> list[dict[str, object]]:
        """Return `Corrections.records`. The list is cached, and must not be modified."""
        return self.retry_read(
            lambda: self.inbox.corrections.read_corrections(self.manifests)
        ).records

    @contextmanager
    def lock_inbox(self) -> Iterator[Inbox]:
        """Yield the suggestions and complaints. A query clusters them in the calling thread."""
        with self.lock_predictor() as predictor:
            word_filter = predictor.word_filter
        with self.inbox.lock:
            yield self.retry_read(lambda: self.inbox.read_inbox(self.manifests, word_filter))

    def retry_read(self, read: Callable[[], Result]) -> Result:
        """Call `read`; if a shard was replaced meanwhile, load the latest and call it again."""
        try:
            return read()
        except ShardNotFoundError:
            self.load_latest()
        try:
            return read()
        except ShardNotFoundError as error:
            raise DependencyUnavailableError("The model is being published again") from error

    def _load_version(self, manifests: list[ShardManifest]) -> None:
        self._statistics = {
            key: self._statistics.get(key) or self.view.read_rows(key[0], [STATISTICS])[0] or b""
            for key in ((each.shard_name, each.statistics_version) for each in manifests)
        }
        statistics = list(filter(None, self._statistics.values()))

        def finish(predictor: Predictor) -> None:
            predictor.update([manifest.parameters for manifest in manifests], statistics)
            predictor.set_topic_names(manifests[0].topic_names)
            self.manifests = manifests

        self._words.follow_shards(manifests, finish)
