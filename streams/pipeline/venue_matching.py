"""Finds the venue that a tweet is about from the handles that it mentions."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from streams.state.catalog import Catalog, normalize_handle
from streams.state.tables import Column, add_hash_columns, get_mask


def find_mentions(texts: Column) -> tuple[np.ndarray, pa.Array]:
    """Return the row index and the handle, without "@", of each mention in `texts`, in order."""
    padded = pc.binary_join_element_wise(" ", pa.chunked_array(texts).combine_chunks(), "")
    tails = pc.list_slice(pc.split_pattern_regex(padded, r"[^\pL\pN_]@"), 1)
    handles = pc.extract_regex(tails.flatten(), r"^(?P<handle>[\pL\pN_]*)").field("handle")
    return pc.list_parent_indices(tails).to_numpy(), handles


class VenueMatcher:
    """`get_catalogs` returns the worker's own catalog and those of its peers."""

    def __init__(self, get_catalogs: Callable[[], Sequence[Catalog]]) -> None:
        self._get_catalogs = get_catalogs

    @property
    def has_handles(self) -> bool:
        return any(catalog.venue_by_handle for catalog in self._get_catalogs())

    def get_version(self) -> object:
        """Return a value that changes whenever a handle may resolve differently."""
        return [(catalog, catalog.handles_version) for catalog in self._get_catalogs()]

    def match_venues(self, tweets: pa.Table, targets: Column) -> pa.Table:
        """Return the columns `venue` and `venue_hash` for `tweets`.

        The first that exists wins: the stated venue, the target's, the first mentioned one, and an
        earlier match. The last keeps a match while a peer's catalog is not loaded.
        """
        candidates = [tweets["stated_venue"]]
        if self.has_handles and tweets["stated_venue"].null_count:
            rows, handles = find_mentions(tweets["text"])
            venues = self._look_up_handles(handles)
            matches = np.flatnonzero(get_mask(venues.is_valid()))[::-1]
            first_matches = np.full(len(tweets), -1)
            first_matches[rows[matches]] = matches
            mentioned = venues.take(pa.array(first_matches, mask=first_matches < 0))
            candidates += [self._look_up_handles(targets), mentioned]
        if "venue" in tweets.column_names:
            candidates.append(tweets["venue"])
        return add_hash_columns(pa.table({"venue": pc.coalesce(*candidates)}), "venue")

    def _look_up_handles(self, handles: Column) -> Column:
        distinct = handles.unique().drop_null()
        indexes = [catalog.venue_by_handle for catalog in self._get_catalogs()]
        venues = [
            next((index[handle] for index in indexes if handle in index), None)
            for handle in map(normalize_handle, distinct.to_pylist())
        ]
        return pa.array(venues, pa.string()).take(pc.index_in(handles, distinct))
