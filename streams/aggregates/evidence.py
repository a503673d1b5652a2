"""Publishes each venue's tips and opinions in pages, so that a change rewrites one page."""

import math
import time
from array import array
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from operator import itemgetter

import numpy as np
import pyarrow as pa

from classifier.reports.evidence import INPUT_COLUMNS, extract_evidence
from language.arrays import Int64Array, UInt64Array
from streams.aggregates.base import Aggregate, AggregateContext
from streams.state.store import EventStore
from streams.state.tables import get_mask, set_columns
from streams.state.topics import DOCUMENT_TYPES, mark_documents
from streams.view.evidence_pages import EMPTY_PAGE, INDEX_ROW, build_page_key, encode_pages
from streams.view.layout import EVIDENCE_INDEX, build_row_keys
from streams.view.writer import ShardWriter

ROWS_PER_PAGE = 64
#: The rows that one background step assigns to pages, and that it encodes.
ASSIGNED_ROWS_PER_STEP, ENCODED_ROWS_PER_STEP = 16_384, 8_192
#: A new shard is written in batches of this many rows.
ROWS_PER_BATCH = 65_536
#: Until no row has changed for QUIET_SECONDS, a step is followed by a pause of this multiple of
#: its duration. Changes to one page during the pause cost one rewrite.
PAUSE_FACTOR, QUIET_SECONDS = 9, 0.5

#: A venue's hash and a page number.
PageId = tuple[int, int]


class PageTable:
    """Assigns row ids to the pages of their venue. A row never moves to another page."""

    def __init__(self) -> None:
        #: By venue hash: ascending row ids, including those of rows that were removed.
        self.pages: dict[int, list[array[int]]] = {}

    def assign_rows(self, venue_hashes: UInt64Array, row_ids: Int64Array) -> Iterator[PageId]:
        """Yield the page of each row, after adding the row if it is new."""
        for venue, row_id in zip(venue_hashes.tolist(), row_ids.tolist(), strict=True):
            pages = self.pages.setdefault(venue, [])
            if pages and row_id <= pages[-1][-1]:
                number = max(bisect_right(pages, row_id, key=itemgetter(0)) - 1, 0)
                index = bisect_left(page := pages[number], row_id)
                if row_id not in page[index : index + 1]:
                    page.insert(index, row_id)
                yield venue, number
                continue
            if not pages or len(pages[-1]) >= ROWS_PER_PAGE:
                pages.append(array("q"))
            pages[-1].append(row_id)
            yield venue, len(pages) - 1

    def split_batches(self, page_ids: Iterable[PageId], row_count: int) -> Iterator[list[PageId]]:
        """Group `page_ids` into batches of about `row_count` rows."""
        batch, size = list[PageId](), 0
        for page_id in page_ids:
            batch.append(page_id)
            size += len(self.pages[page_id[0]][page_id[1]])
            if size >= row_count:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch


class VenueEvidence(Aggregate):
    """The tips of each venue, and the suggestions that were tweeted to it.

    Row changes are only queued, so that a backlog is consumed at full speed.
    """

    event_types = DOCUMENT_TYPES

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._table = PageTable()
        #: (venue hashes, row ids, the pages to add their pages to), oldest first.
        self._changes: deque[tuple[UInt64Array, Int64Array, dict[PageId, None]]] = deque()
        #: Ordered sets of the pages with added or changed rows, with removed rows, and with
        #: stage 2 results. The last delay `annotation_lag`, not `settled`.
        self._changed, self._shrunk, self._rescored = (dict[PageId, None]() for _ in range(3))
        self._pending_pages: dict[PageId, bytes] = {}
        self._changed_at = self._due_at = 0.0

    @property
    def is_idle(self) -> bool:
        is_rescored = (pages is self._rescored for *_, pages in self._changes)
        return not (self._changed or self._shrunk) and all(is_rescored)

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        self._queue_rows(event_type, rows, self._changed)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        self._queue_rows(event_type, rows, self._shrunk)

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        if old_rows.select(INPUT_COLUMNS) == new_rows.select(INPUT_COLUMNS):
            return
        is_stage2 = (old_rows["stage"].to_numpy() < new_rows["stage"].to_numpy()).all()
        if event_type == "tweets":
            # The tweet may have left its venue's page, where a later deletion would miss it.
            self._queue_rows(event_type, old_rows, self._shrunk)
        self._queue_rows(event_type, new_rows, self._rescored if is_stage2 else self._changed)

    def run_background_step(self) -> bool:
        start = time.monotonic()
        self._assign_changes(ASSIGNED_ROWS_PER_STEP)
        if self._changes:
            return True
        stale = chain(self._shrunk, self._changed, self._rescored)
        if start < min(self._due_at, self._changed_at + QUIET_SECONDS):
            return False
        if batch := next(self._table.split_batches(stale, ENCODED_ROWS_PER_STEP), None):
            self._pending_pages |= self._encode_pages(batch)
            self._due_at = start + (1 + PAUSE_FACTOR) * (time.monotonic() - start)
        return bool(batch)

    def publish_changes(self, shard: ShardWriter) -> None:
        if shard.is_new or shard.must_erase:
            self._assign_changes(math.inf)
        if shard.is_new:
            self._write_all_pages(shard)
        elif shard.must_erase:
            for batch in self._table.split_batches(list(self._shrunk), ROWS_PER_BATCH):
                self._pending_pages |= self._encode_pages(batch)
        pages, self._pending_pages = self._pending_pages, {}
        shard.put_rows(_key_pages(pages))
        # After the pages, so that a reader never caches old pages under a new version.
        shard.put_rows(self._build_index_rows({venue for venue, _ in pages}))
        queued_count = sum(pages is self._rescored for *_, pages in self._changes)
        lag = shard.manifest.annotation_lag + len(self._rescored) + queued_count
        shard.update_manifest(annotation_lag=lag)

    def _queue_rows(self, event_type: str, rows: pa.Table, stale: dict[PageId, None]) -> None:
        mask = mark_documents(event_type, rows)
        venue_hashes, row_ids = (rows[name].to_numpy()[mask] for name in ("venue_hash", "row_id"))
        for start in range(0, len(row_ids), ASSIGNED_ROWS_PER_STEP):
            part = slice(start, start + ASSIGNED_ROWS_PER_STEP)
            self._changes.append((venue_hashes[part], row_ids[part], stale))
            self._changed_at = time.monotonic()

    def _assign_changes(self, max_row_count: float) -> None:
        while self._changes and max_row_count > 0:
            venue_hashes, row_ids, stale = self._changes.popleft()
            stale.update(dict.fromkeys(self._table.assign_rows(venue_hashes, row_ids)))
            max_row_count -= len(row_ids)

    def _write_all_pages(self, shard: ShardWriter) -> None:
        """A new shard may replace the served one, so its first publication has every page."""
        venues = self._table.pages
        page_ids = ((venue, number) for venue in venues for number in range(len(venues[venue])))
        for batch in self._table.split_batches(page_ids, ROWS_PER_BATCH):
            shard.send_rows(_key_pages(self._encode_pages(batch)))
            self.context.record_heartbeat()
        shard.put_rows(self._build_index_rows(venues))
        self._pending_pages = {}

    def _build_index_rows(self, venues: Collection[int]) -> dict[bytes, bytes]:
        keys, version = (
            build_row_keys(EVIDENCE_INDEX, np.fromiter(venues, np.uint64)),
            time.time_ns(),
        )
        rows = (INDEX_ROW.pack(len(self._table.pages[venue]), version) for venue in venues)
        return dict(zip(keys, rows, strict=True))

    def _encode_pages(self, page_ids: list[PageId]) -> dict[PageId, bytes]:
        """Encode the pages from the store's current rows, and mark them up to date."""
        page_ids = list(dict.fromkeys(page_ids))
        for stale in (self._changed, self._shrunk, self._rescored):
            for page_id in page_ids if stale else ():
                stale.pop(page_id, None)
        pages = [self._table.pages[venue][number] for venue, number in page_ids]
        row_ids = np.frombuffer(b"".join(pages), np.int64)
        page_indices = np.repeat(np.arange(len(pages)), list(map(len, pages)))
        if (taken := _take_rows(self.context.store, row_ids)) is None:
            return dict.fromkeys(page_ids, EMPTY_PAGE)
        rows, positions = taken
        venue_hashes = np.array([venue for venue, _ in page_ids], np.uint64)
        # A tweet stays in the page of a venue that it is no longer matched to.
        mask = rows["venue_hash"].to_numpy() == venue_hashes[page_indices[positions]]
        mask &= get_mask(rows["is_suggestion"]) | ~get_mask(rows["is_tweet"])
        order = np.flatnonzero(mask)[np.argsort(positions[mask])]
        offsets = np.searchsorted(page_indices[positions[order]], np.arange(len(pages) + 1))
        lexicon = self.context.annotator.get_annotator().lexicon
        encoded = encode_pages(extract_evidence(rows.take(order), lexicon), offsets)
        return dict(zip(page_ids, encoded, strict=True))


def _take_rows(store: EventStore, row_ids: Int64Array) -> tuple[pa.Table, Int64Array] | None:
    """Return the retained rows among `row_ids`, and the index of each in `row_ids`."""
    order = np.argsort(row_ids)
    sorted_row_ids, tables, positions = row_ids[order], [], []
    for event_type in DOCUMENT_TYPES:
        for segment in store.iter_segments(event_type):
            matches, indices = segment.find_rows(sorted_row_ids)
            if len(matches):
                rows = segment.rows.select(INPUT_COLUMNS).take(indices)
                tables.append(set_columns(rows, is_tweet=np.full(len(rows), event_type != "tips")))
                positions.append(order[matches])
    return (pa.concat_tables(tables), np.concatenate(positions)) if tables else None


def _key_pages(pages: dict[PageId, bytes]) -> dict[bytes, bytes]:
    return {build_page_key(*page_id): page for page_id, page in pages.items()}
