"""Serves prompts and likely complaints for (user, venue) pairs."""

import threading
import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from classifier.annotations.schema import NEGATIVE
from classifier.reports.author_counts import ALL_AUTHORS, unpack_rows
from classifier.reports.candidates import VenueCandidates, find_candidates
from classifier.reports.complaints import predict_complaints
from classifier.reports.prompts import select_prompts
from classifier.reports.results import LikelyComplaint
from language.arrays import UInt64Array
from language.hashing import hash_strings
from streams.view import layout
from streams.view.layout import build_row_keys
from streams.view.predictions import Fetch, Pair, PredictionService
from streams.view.reader import ViewReader
from streams.view.reports import AuthorTotals, fetch_evidence
from streams.view.responses import PromptResponse

DEFAULT_PROMPT_COUNT = 3
MAX_CACHED_CANDIDATES = 200_000
#: While tips keep arriving, a venue's candidates are reused for this long.
CANDIDATE_TTL_SECONDS = 30
#: Bounds the evidence that is in memory at once.
VENUES_PER_FETCH = 100

_NO_CANDIDATES = VenueCandidates(0, [])


class _CacheEntry(NamedTuple):
    candidates: VenueCandidates
    index_rows: list[bytes]
    #: The word filter and the numbers of deletions. After a change, the entry is not reused.
    validity_key: object
    expires_at: float


class PromptService:
    """Thread-safe. `fetch` replaces the reader's rows, for a caller with a cache.

    Raises `DependencyUnavailableError` if no model is published or the view is unavailable.
    """

    def __init__(self, reader: ViewReader, predictions: PredictionService) -> None:
        self._reader, self._predictions = reader, predictions
        self._lock = threading.Lock()
        self._cache: LRUCache[int, _CacheEntry] = LRUCache(
            MAX_CACHED_CANDIDATES, lambda entry: 2 + len(entry.candidates.candidates)
        )

    def suggest_prompts(
        self, pairs: Sequence[Pair], limit: int = DEFAULT_PROMPT_COUNT, fetch: Fetch | None = None
    ) -> list[PromptResponse]:
        """Return up to `limit` prompts for each pair. Either id may be unknown or None."""
        fetch = fetch or self._reader.read_rows
        users, venues = (hash_strings([pair[side] or "" for pair in pairs]) for side in (0, 1))
        by_venue = self._get_candidates(np.unique(venues), fetch)
        candidates = [by_venue[venue] for venue in venues.tolist()]
        with self._predictions.lock_queries(pairs, fetch) as (predictor, queries):
            score_words = partial(predictor.score_visible_words, queries)
            prompts = select_prompts(candidates, score_words, limit)
        complaints, version = _predict_complaints(users, venues, fetch), self._reader.version
        return [
            PromptResponse(prompts=first, likely_complaints=second, model_version=version)
            for first, second in zip(prompts, complaints, strict=True)
        ]

    def _get_candidates(self, venues: UInt64Array, fetch: Fetch) -> dict[int, VenueCandidates]:
        with self._predictions.lock_predictor() as predictor:
            word_filter, manifests = predictor.word_filter, self._reader.manifests
        validity_key = word_filter, [manifest.counts.deleted for manifest in manifests]
        is_changing, now = not all(each.up_to_date for each in manifests), time.monotonic()
        index_rows = fetch(build_row_keys(layout.EVIDENCE_INDEX, venues))
        results, missing = {}, []
        with self._lock:
            for index, (venue, rows) in enumerate(zip(venues.tolist(), index_rows, strict=True)):
                entry = self._cache.get(venue)
                if (
                    entry
                    and entry.validity_key == validity_key
                    and (entry.index_rows == rows or (is_changing and now < entry.expires_at))
                ):
                    results[venue] = entry.candidates
                elif rows:
                    missing.append(index)
                else:
                    results[venue] = _NO_CANDIDATES
        for start in range(0, len(missing), VENUES_PER_FETCH):
            indices = missing[start : start + VENUES_PER_FETCH]
            batch_rows = [index_rows[index] for index in indices]
            found = find_candidates(fetch_evidence(venues[indices], fetch, batch_rows), word_filter)
            with self._lock:
                for venue, rows in zip(venues[indices].tolist(), batch_rows, strict=True):
                    results[venue] = candidates = found.get(venue, _NO_CANDIDATES)
                    expires_at = now + CANDIDATE_TTL_SECONDS * bool(candidates.candidates)
                    self._cache[venue] = _CacheEntry(candidates, rows, validity_key, expires_at)
        return results


def _predict_complaints(
    users: UInt64Array, venues: UInt64Array, fetch: Fetch
) -> list[list[LikelyComplaint]]:
    """List every category that has any complaint, the most probable first."""
    keys = build_row_keys(layout.VENUE_COUNTS, venues) + build_row_keys(layout.USER_COUNTS, users)
    total_rows, *rows = fetch([layout.AUTHOR_TOTALS, *keys])
    totals = AuthorTotals.from_rows(total_rows).counts
    columns = [ALL_AUTHORS, *sorted(column for column in totals if column[1] == NEGATIVE)]
    venue_counts, user_counts = np.split(unpack_rows(rows, columns), 2)
    total_counts = np.array([totals[column] for column in columns])
    probabilities = predict_complaints(total_counts, venue_counts, user_counts).round(5)
    order = np.argsort(-probabilities, kind="stable")
    return [
        [{"category": columns[index + 1][0], "probability": row[index]} for index in indices]
        for row, indices in zip(probabilities.tolist(), order.tolist(), strict=True)
    ]
