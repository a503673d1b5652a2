"""Searches the venue directory by name, category, handle, address and id."""

import threading
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray, Int64Array
from streams.view.reader import ViewReader
from streams.view.venue_directory import SCHEMA, VenueDirectory

MAX_QUERY_WORDS = 8
MIN_ID_PREFIX_LENGTH = 6
#: While the model is changing, the index is reused for this multiple of the time to build it.
REUSE_FACTOR = 20


def _normalize_texts(texts: pa.Array) -> pa.Array:
    """Lowercase, and remove the accents, apostrophes and periods that people omit in a search."""
    texts = pc.utf8_lower(pc.utf8_normalize(texts, "NFKD"))
    for pattern, replacement in (("[\u0300-\u036f'\u2019.]", ""), ("ß", "ss"), (" *& *", " and ")):
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _mark_word_starts(texts: pa.Array) -> pa.Array:
    """Put exactly one space before each word, in place of any punctuation."""
    return pc.replace_substring_regex(_join_texts("", texts), r"[^\pL\pN\pM]+", " ")


def _join_texts(*columns: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*columns, "\n", null_handling="replace")


def _is_random_id(ids: pa.Array) -> BoolArray:
    """Flag long hexadecimal or base64 ids, whose fragments are not words."""

    def match(pattern: str) -> BoolArray:
        return np.asarray(pc.match_substring_regex(ids, pattern), bool)

    is_base64 = match("[a-z][A-Z]") & match(r"[A-Z]{2}|\d")
    return match(r"^[\w-]{16,}$") & (match("^[0-9a-fA-F-]+$") | is_base64)


class VenueIndex:
    """An immutable snapshot. `venues` has the most tips first, and is then alphabetical."""

    def __init__(self, venues: pa.Table) -> None:
        names = _normalize_texts(pc.coalesce(venues["name"], venues["venue"]))
        keys = pa.table({"tips": pc.negate(venues["tip_count"]), "name": names, "id": venues[0]})
        order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
        self.venues = venues = venues.take(order)
        self._names, self._ids = names.take(order), _normalize_texts(venues["venue"])
        lists = (pc.binary_join(venues[name], "\n") for name in ("categories", "handles"))
        #: A query word may occur anywhere in `_descriptions`, but must begin a word of `_words`.
        self._descriptions = _normalize_texts(_join_texts(venues["name"], *lists))
        readable_ids = pc.if_else(_is_random_id(venues["venue"]), "", venues["venue"])
        self._words = _mark_word_starts(
            _normalize_texts(_join_texts(readable_ids, venues["address"]))
        )

    @cached_property
    def venues_by_id(self) -> pa.Table:
        return self.venues.sort_by("venue")

    def find_venues(self, query: str) -> Int64Array:
        """Return the indices in `venues` that match every word of `query`, the best first."""
        words = _normalize_texts(pa.array([query]))[0].as_py().split()[:MAX_QUERY_WORDS]
        phrase, is_match = " ".join(words), np.ones(len(self.venues), bool)
        is_in_name = is_match.copy()
        word_starts = _mark_word_starts(pa.array(words, pa.string())).to_pylist()
        for word, word_start in zip(words, word_starts, strict=True):
            has_word = np.array(pc.match_substring(self._descriptions, word), bool)
            if word_start := word_start.rstrip():
                has_word |= np.asarray(pc.match_substring(self._words, word_start), bool)
            is_match &= has_word
            is_in_name &= np.asarray(pc.match_substring(self._names, word), bool)
        match_id = pc.starts_with if len(phrase) >= MIN_ID_PREFIX_LENGTH else pc.equal
        is_match |= np.asarray(match_id(self._ids, phrase), bool)
        is_exact = pc.or_(pc.equal(self._ids, phrase), pc.equal(self._names, phrase))
        criteria = (is_in_name, pc.starts_with(self._names, phrase), is_exact)
        indices = np.flatnonzero(is_match)
        return indices[np.lexsort([~np.asarray(flags, bool)[indices] for flags in criteria])]


class VenueSearch:
    """Thread-safe. Call `ModelClient.get_version` first, which loads the latest manifests."""

    def __init__(self, reader: ViewReader) -> None:
        self._reader, self._directory = reader, VenueDirectory(reader)
        self._lock = threading.Lock()
        self._index = VenueIndex(SCHEMA.empty_table())
        self._version: object = None
        self._expires_at = 0.0

    def search_venues(
        self, query: str, offset: int, limit: int, ids: Sequence[str] = ()
    ) -> tuple[list[Any], int]:
        """Return a page of the matching rows of the directory, and the number of all matches."""
        index = self.get_index()
        matches = index.find_venues(query)
        if ids:
            matches = matches[np.asarray(pc.is_in(index.venues["venue"], pa.array(ids)))[matches]]
        return index.venues.take(matches[offset : offset + limit]).to_pylist(), len(matches)

    def get_venue(self, venue: str) -> dict[str, Any] | None:
        """Return the directory's row for the id `venue`, if it has one."""
        venues = self.get_index().venues
        position = pc.index(venues["venue"], venue).as_py()
        return None if position < 0 else dict(venues.slice(position, 1).to_pylist()[0])

    def refresh_in_background(self) -> None:
        """Fetch the deltas that a search would need during an outage."""
        with self._lock:
            self._directory.fetch_deltas()

    def get_index(self) -> VenueIndex:
        with self._lock:
            is_settled = all(manifest.up_to_date for manifest in self._reader.manifests)
            version, started_at = self._directory.fetch_deltas(), time.monotonic()
            if version != self._version and (is_settled or started_at >= self._expires_at):
                self._index, self._version = VenueIndex(self._directory.build_table()), version
                self._expires_at = started_at + REUSE_FACTOR * (time.monotonic() - started_at)
            return self._index
