"""The venue catalog: names, categories and handles. A venue's latest entry wins."""

from collections import defaultdict
from typing import NamedTuple

import pyarrow as pa


class Venue(NamedTuple):
    venue: str
    name: str | None
    categories: list[str]
    handles: list[str]
    time: float


def normalize_handle(handle: str) -> str:
    return handle.removeprefix("@").casefold()


class Catalog:
    def __init__(self) -> None:
        self.venues: dict[str, Venue] = {}
        #: Keyed by case-folded category. The inner dict is an ordered set of venue ids.
        self.venues_by_category: defaultdict[str, dict[str, None]] = defaultdict(dict)
        #: Keyed by normalized handle.
        self.venue_by_handle: dict[str, str] = {}
        #: Incremented whenever a venue's handles change.
        self.handles_version = 0

    def add(self, table: pa.Table) -> None:
        columns = (table[field].to_pylist() for field in Venue._fields)
        for venue, name, categories, handles, time in zip(*columns, strict=True):
            old = self.venues.get(venue)
            if old is None or old.time <= time:
                self._replace_venue(old, Venue(venue, name, categories or [], handles or [], time))

    def clear(self) -> None:
        self.venues.clear()
        self.venues_by_category.clear()
        self.venue_by_handle.clear()

    def _replace_venue(self, old: Venue | None, new: Venue) -> None:
        if old:
            for category in old.categories:
                self.venues_by_category[category.casefold()].pop(old.venue, None)
            for handle in map(normalize_handle, old.handles):
                if self.venue_by_handle.get(handle) == old.venue:
                    del self.venue_by_handle[handle]
        self.venues[new.venue] = new
        for category in new.categories:
            self.venues_by_category[category.casefold()][new.venue] = None
        self.venue_by_handle.update(dict.fromkeys(map(normalize_handle, new.handles), new.venue))
        self.handles_version += new.handles != (old.handles if old else [])
