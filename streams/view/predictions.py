"""From ids to predictions: fetch the term vectors, add the cold-start backoff, and predict."""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain, islice
from typing import NamedTuple, TypeVar

import numpy as np

from language.hashing import hash_strings
from sampler.cold_start import MAX_FRIENDS, select_categories, select_pool_members
from sampler.predictor import Predictor
from sampler.results import Query
from streams.errors import DependencyUnavailableError
from streams.state.catalog import Venue
from streams.view.layout import FRIENDS, USER, VENUE, build_row_keys
from streams.view.manifest import ShardManifest
from streams.view.reader import ViewReader
from streams.view.responses import PredictionResponse, TopicProfile, VenueEntry, Versioned

Pair = tuple[str | None, str | None]
#: Returns, for each key, its value in every shard that has one.
Fetch = Callable[[Sequence[bytes]], list[list[bytes]]]
Result = TypeVar("Result")

#: While the model is changing, a category's pooled term vector expires after about this long.
POOL_TTL_SECONDS = 30


class _CachedPool(NamedTuple):
    vector: bytes
    model_identity: object
    version: int
    expires_at: float


class PredictionService:
    """Thread-safe. A caller with a cache passes `fetch` to replace `reader.read_rows`.

    Methods raise `DependencyUnavailableError` if no model is published or the view is down.
    """

    def __init__(self, reader: ViewReader) -> None:
        self._reader = reader
        self._pools: dict[str, _CachedPool] = {}

    def predict(
        self,
        pairs: Sequence[Pair],
        topic_count: int = 3,
        word_count: int = 10,
        fetch: Fetch | None = None,
    ) -> list[PredictionResponse]:
        """Predict a tip for each (user, venue) pair. Either id may be unknown or None."""
        with self.lock_queries(pairs, fetch) as (predictor, queries):
            predictions = predictor.predict(queries, topic_count, word_count)
            versioned = Versioned(model_version=self._reader.version)
        return [{**prediction, **versioned} for prediction in predictions]

    def get_topic_profile(self, venue: str, fetch: Fetch | None = None) -> TopicProfile | None:
        """Return None if `venue` has neither tips nor a catalog entry."""
        fetch, keys = fetch or self._reader.read_rows, build_row_keys(VENUE, hash_strings([venue]))
        with self._reader.lock_catalog() as catalog:
            entry = catalog.venues.get(venue)
        with self._read_consistently(lambda: fetch(keys)) as (predictor, (vectors,)):
            if not vectors and not entry:
                return None
            return TopicProfile(
                **to_venue_entry(entry or Venue(venue, None, [], [], 0.0)),
                **predictor.get_profile(vectors),
                **Versioned(model_version=self._reader.version),
            )

    @contextmanager
    def lock_predictor(self) -> Iterator[Predictor]:
        """Yield the served predictor, which does not change within the block."""
        with self._reader.lock_predictor() as predictor:
            if not self._reader.manifests:
                raise DependencyUnavailableError(
                    "No model has been published yet. Is a worker running?"
                )
            yield predictor

    def lock_queries(
        self, pairs: Sequence[Pair], fetch: Fetch | None = None
    ) -> AbstractContextManager[tuple[Predictor, list[Query]]]:
        """Yield the served predictor, and the query of each (user, venue) pair."""
        fetch = fetch or self._reader.read_rows
        return self._read_consistently(lambda: self._build_queries(pairs, fetch))

    @contextmanager
    def _read_consistently(self, read: Callable[[], Result]) -> Iterator[tuple[Predictor, Result]]:
        """Yield the predictor and `read()`, retried if a rebuild was published meanwhile."""
        while True:
            identity = get_model_identity(self._reader.manifests)
            result = read()
            with self.lock_predictor() as predictor:
                if identity == get_model_identity(self._reader.manifests):
                    yield predictor, result
                    return

    def _build_queries(self, pairs: Sequence[Pair], fetch: Fetch) -> list[Query]:
        # No event has an empty id, so the empty id has no rows.
        users, venues = [user or "" for user, _ in pairs], [venue or "" for _, venue in pairs]
        count, hashes = len(pairs), hash_strings(users + venues)
        tables = (USER, hashes[:count]), (VENUE, hashes[count:]), (FRIENDS, hashes[:count])
        rows = fetch([key for table in tables for key in build_row_keys(*table)])
        user_vectors, venue_vectors = rows[:count], rows[count:-count]
        friend_lists = [
            [] if vectors else friends
            for vectors, friends in zip(user_vectors, rows[-count:], strict=True)
        ]
        backoff = _fetch_friend_vectors(friend_lists, fetch), self._fetch_pools(venues, fetch)
        return list(map(Query, user_vectors, venue_vectors, *backoff))

    def _fetch_pools(self, venues: Iterable[str], fetch: Fetch) -> list[list[bytes]]:
        """Return, for each venue, the pooled term vectors of its categories."""
        with self._reader.lock_catalog() as catalog:
            categories = [
                select_categories(entry.categories) if entry else []
                for entry in map(catalog.venues.get, venues)
            ]
        manifests, version, now = self._reader.manifests, self._reader.version, time.monotonic()
        identity = get_model_identity(manifests)
        is_changing = not all(manifest.up_to_date for manifest in manifests)
        vectors = {}
        for category in set(chain.from_iterable(categories)):
            pool = self._pools.get(category)
            is_recent = pool and is_changing and pool.vector and now < pool.expires_at
            if not (
                pool and pool.model_identity == identity and (is_recent or pool.version == version)
            ):
                # Without jitter, all pools would expire and be rebuilt within one batch.
                expires_at = now + POOL_TTL_SECONDS * random.uniform(0.5, 1.5)
                pool = _CachedPool(self._build_pool(category, fetch), identity, version, expires_at)
                self._pools[category] = pool
            vectors[category] = pool.vector
        return [[vectors[name] for name in names if vectors[name]] for names in categories]

    def _build_pool(self, category: str, fetch: Fetch) -> bytes:
        with self._reader.lock_catalog() as catalog:
            members = select_pool_members(catalog.venues_by_category.get(category, ()))
        keys = build_row_keys(VENUE, hash_strings(members))
        with self._read_consistently(lambda: fetch(keys)) as (predictor, rows):
            return predictor.pool_vectors(list(chain.from_iterable(rows)))


def _fetch_friend_vectors(friend_lists: list[list[bytes]], fetch: Fetch) -> list[list[bytes]]:
    """Return the term vectors of the first `MAX_FRIENDS` user hashes of each packed list."""
    if not any(friend_lists):
        return friend_lists
    friends = [np.frombuffer(b"".join(parts), "<u8")[:MAX_FRIENDS] for parts in friend_lists]
    rows = iter(fetch(build_row_keys(USER, np.concatenate(friends))))
    return [list(chain.from_iterable(islice(rows, len(hashes)))) for hashes in friends]


def get_model_identity(manifests: Iterable[ShardManifest]) -> object:
    """Return a value that stays equal for as long as the shards' rows keep their meaning."""
    return [(manifest.generation, manifest.config_hash) for manifest in manifests]


def to_venue_entry(venue: Venue) -> VenueEntry:
    return VenueEntry(
        venue=venue.venue, name=venue.name, categories=venue.categories, handles=venue.handles
    )
