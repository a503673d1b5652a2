"""Reads the shards of the other workers."""

from collections.abc import Sequence
from contextlib import suppress

from language.arrays import UInt64Array
from sampler.model import TopicModel
from sampler.results import Query
from sampler.shard.word_table import WordTable
from streams.errors import DependencyUnavailableError
from streams.state.catalog import Catalog
from streams.view import ShardNotFoundError, View
from streams.view.changelog import ChangelogReader, create_catalog_reader
from streams.view.layout import USER, VENUE, build_row_keys
from streams.view.manifest import ShardManifest


class PeerSync:
    """Gives `model` the peers' topic-word counts (AD-LDA), and follows their venue catalogs."""

    def __init__(self, view: View, model: TopicModel) -> None:
        self._view, self._model = view, model
        self.shards: list[ShardManifest] = []
        self._words = ChangelogReader(
            view, "words", lambda: WordTable(model.config.topic_count), WordTable.apply_bytes
        )
        self._venues = create_catalog_reader(view)
        self._synced_ranges: list[tuple[str, tuple[int, int]]] = []

    @property
    def catalog(self) -> Catalog:
        return self._venues.state

    def sync_shards(self, shards: Sequence[ShardManifest]) -> None:
        """Catch up with `shards`. One that is replaced meanwhile is read at the next call."""
        self.shards = list(shards)
        with suppress(ShardNotFoundError):
            self._venues.follow_shards(shards)
            ranges = [(shard.shard_name, shard.changelogs["words"]) for shard in shards]
            if ranges != self._synced_ranges:
                self._model.set_peers(self._words.follow_shards(shards), self if shards else None)
                self._synced_ranges = ranges

    def fetch_vectors(self, user_hashes: UInt64Array, venue_hashes: UInt64Array) -> list[Query]:
        """An unavailable shard is omitted, which only makes a training run slightly worse."""
        keys = build_row_keys(USER, user_hashes) + build_row_keys(VENUE, venue_hashes)
        vectors: list[list[bytes]] = [[] for _ in keys]
        for shard in self.shards:
            with suppress(ShardNotFoundError, DependencyUnavailableError):
                rows = self._view.read_rows(shard.shard_name, keys)
                for key_vectors, row in zip(vectors, rows, strict=True):
                    key_vectors += [row] if row else []
        return list(map(Query, vectors[: len(user_hashes)], vectors[len(user_hashes) :]))
