"""Reads the published evidence, and builds venue reports from it."""

import heapq
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import orjson
import pyarrow as pa

from classifier.reports.aspects import AuthorCounts
from classifier.reports.author_counts import ALL_AUTHORS, Column, unpack_rows
from classifier.reports.evidence import Evidence
from classifier.reports.periods import DateRange
from classifier.reports.report import build_report, list_quotes, summarize_venue
from classifier.reports.results import QuotePage, Report, SimilarVenues
from classifier.reports.tables import build_tables
from language.arrays import Int64Array, UInt64Array
from language.hashing import hash_strings
from language.word_filter import WordFilter
from streams.view.evidence_pages import INDEX_ROW, build_page_key, decode_pages
from streams.view.layout import AUTHOR_TOTALS, EVIDENCE_INDEX, VENUE_COUNTS, build_row_keys
from streams.view.predictions import Fetch, PredictionService
from streams.view.reader import ViewReader
from streams.view.responses import VenueProfile, Versioned

#: A category is used for comparison if this many other venues in it have tips.
MIN_SIMILAR_VENUES = 5
MAX_SIMILAR_VENUES = 500


class VersionedReport(Report, Versioned):
    pass


class VenueQuotes(QuotePage, Versioned):
    """Each quote's `text` is the whole tip."""


class AuthorTotals(NamedTuple):
    """The sums over all venues."""

    venue_count: int
    counts: Counter[Column]

    @staticmethod
    def from_rows(rows: list[bytes]) -> "AuthorTotals":
        venue_count, counts = 0, Counter[Column]()
        for shard_venue_count, cells in map(orjson.loads, rows):
            venue_count += shard_venue_count
            counts.update({(category, polarity): count for category, polarity, count in cells})
        return AuthorTotals(venue_count, counts)


def fetch_evidence(
    venue_hashes: UInt64Array, fetch: Fetch, index_rows: list[list[bytes]] | None = None
) -> Evidence:
    """Read the pages of distinct venues from every shard. Pass `index_rows` if already fetched."""
    if index_rows is None:
        index_rows = fetch(build_row_keys(EVIDENCE_INDEX, venue_hashes))
    keys = [
        build_page_key(venue, number)
        for venue, rows in zip(venue_hashes.tolist(), index_rows, strict=True)
        for number in range(max((INDEX_ROW.unpack(row)[0] for row in rows), default=0))
    ]
    return decode_pages(list(chain.from_iterable(fetch(keys))) if keys else [])


class ReportService:
    """Thread-safe. `fetch` replaces the reader's rows, for a caller with a cache.

    Raises `DependencyUnavailableError` if no model is published or the view is unavailable.
    """

    def __init__(self, reader: ViewReader, predictions: PredictionService) -> None:
        self._reader, self._predictions = reader, predictions

    def get_report(
        self, venue: str, dates: DateRange, limit: int, fetch: Fetch | None = None
    ) -> VersionedReport | None:
        """Return None if `venue` has neither evidence nor a catalog entry."""
        fetch, word_filter = fetch or self._reader.read_rows, self._get_word_filter()
        evidence = fetch_evidence(hash_strings([venue]), fetch)
        with self._reader.lock_catalog() as catalog:
            if not len(evidence.is_tip) and venue not in catalog.venues:
                return None
        report = build_report(evidence, word_filter, dates, limit, self._find_similar(venue, fetch))
        return VersionedReport(**report, **self._get_version())

    def list_quotes(
        self,
        venue: str,
        highlight_id: str,
        dates: DateRange,
        limit: int,
        cursor: str | None = None,
        fetch: Fetch | None = None,
    ) -> VenueQuotes | None:
        """Return None if `venue` has no highlight or aspect `highlight_id`."""
        evidence = fetch_evidence(hash_strings([venue]), fetch or self._reader.read_rows)
        page = list_quotes(evidence, self._get_word_filter(), highlight_id, dates, limit, cursor)
        return None if page is None else VenueQuotes(**page, **self._get_version())

    def get_profile(self, venue: str, fetch: Fetch | None = None) -> VenueProfile | None:
        """Return None if `venue` has neither tips nor a catalog entry."""
        if (profile := self._predictions.get_topic_profile(venue, fetch)) is None:
            return None
        evidence = fetch_evidence(hash_strings([venue]), fetch or self._reader.read_rows)
        return VenueProfile(**profile, **summarize_venue(evidence, self._get_word_filter()))

    def read_tables(self, venues: Sequence[str]) -> tuple[pa.Table, pa.Table]:
        """Return all tips and opinions of the distinct `venues`. Texts are redacted."""
        return build_tables(fetch_evidence(hash_strings(venues), self._reader.read_rows), venues)

    def _get_version(self) -> Versioned:
        return Versioned(model_version=self._reader.version)

    def _get_word_filter(self) -> WordFilter:
        with self._predictions.lock_predictor() as predictor:
            return predictor.word_filter

    def _find_similar(self, venue: str, fetch: Fetch) -> tuple[SimilarVenues, AuthorCounts] | None:
        """Sum the other venues of the smallest category that has enough, or else all others."""
        totals = AuthorTotals.from_rows(fetch([AUTHOR_TOTALS])[0])
        columns = [ALL_AUTHORS, *totals.counts.keys() - {ALL_AUTHORS}]

        def fetch_counts(venues: Sequence[str]) -> Int64Array:
            return unpack_rows(fetch(build_row_keys(VENUE_COUNTS, hash_strings(venues))), columns)

        with self._reader.lock_catalog() as catalog:
            names = entry.categories if (entry := catalog.venues.get(venue)) else []
            sizes = {name: len(catalog.venues_by_category[name.casefold()]) for name in names}
        for size, name in sorted((size, name) for name, size in sizes.items()):
            if size <= MIN_SIMILAR_VENUES:
                continue
            with self._reader.lock_catalog() as catalog:
                members = catalog.venues_by_category[name.casefold()].keys() - {venue}
            counts = fetch_counts(heapq.nsmallest(MAX_SIMILAR_VENUES, members))
            if (venue_count := int((counts[:, 0] > 0).sum())) >= MIN_SIMILAR_VENUES:
                sums = dict(zip(columns, counts.sum(axis=0).tolist(), strict=True))
                return SimilarVenues(category=name, venue_count=venue_count), sums
        own = Counter(dict(zip(columns, fetch_counts([venue])[0].tolist(), strict=True)))
        if (venue_count := totals.venue_count - bool(own[ALL_AUTHORS])) < 1:
            return None
        return SimilarVenues(category=None, venue_count=venue_count), totals.counts - own
