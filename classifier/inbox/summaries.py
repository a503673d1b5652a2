"""Ranks the groups or themes of selected rows, and computes the figures and quotes of a page."""

from datetime import UTC, datetime
from typing import NamedTuple, cast

import numpy as np
import pyarrow.compute as pc

from classifier.inbox.labels import count_distinct
from classifier.inbox.results import Filters, PageTotals, Quote, Summary
from classifier.inbox.rows import RETWEET_PREFIX
from classifier.inbox.snapshot import Snapshot
from classifier.inbox.trends import compute_trends
from language.arrays import (
    Float32Array,
    Float64Array,
    Int64Array,
    UInt64Array,
    select_top_k_per_group,
)
from language.hashing import combine_hashes

SERIES_LENGTH = 12
MAX_QUOTES = 3
#: A cursor is the sort key of the last entry of a page: three integers in hexadecimal.
CURSOR_PATTERN = r"^[0-9a-f]{48}$"


class Paging(NamedTuple):
    """At most `limit` entries after `cursor`, skipping the first `offset` of them."""

    limit: int | None = None
    cursor: str | None = None
    offset: int = 0


class Page(NamedTuple):
    summaries: list[Summary]
    totals: PageTotals
    #: The page's rows, and the index in `summaries` of each.
    rows: Int64Array
    positions: Int64Array
    #: For each summary: the row of its first quote.
    best_rows: Int64Array


def select_page(keys: UInt64Array, paging: Paging) -> tuple[Int64Array, str | None]:
    """Return the indices of a page in descending order of `keys` [3, n], and the next cursor."""
    order = np.lexsort(keys[::-1])[::-1]
    encoded = np.ascontiguousarray(keys.T[order]).astype(">u8").view("S24").ravel()
    start = paging.offset
    if paging.cursor:
        start += int(np.count_nonzero(encoded >= np.array(bytes.fromhex(paging.cursor), "S24")))
    stop = len(order) if paging.limit is None else min(start + paging.limit, len(order))
    has_more = start < stop < len(order)
    return order[min(start, stop) : stop], encoded[
        stop - 1 : stop
    ].tobytes().hex() if has_more else None


def summarize_clusters(
    snapshot: Snapshot,
    rows: Int64Array,
    ids: UInt64Array,
    scores: Float32Array,
    filters: Filters,
    paging: Paging,
) -> Page:
    """Summarize the clusters of `rows`, by distinct authors and then by their mean probability.

    `ids` and `scores` (of a row as a quote) have one entry per row of `snapshot`. The caller sets
    each summary's `id` prefix and `label`.
    """
    cluster_ids, clusters = np.unique(ids[rows], return_inverse=True)
    times, probabilities = snapshot.times[rows], snapshot.get_array("probability")[rows]
    author_counts = count_distinct(clusters, snapshot.authors[rows])
    confidences = 1e6 * np.bincount(clusters, probabilities) / np.bincount(clusters)
    keys = np.stack([author_counts.astype("u8"), confidences.astype("u8"), cluster_ids])
    selected, next_cursor = select_page(keys, paging)
    period = None
    if len(rows):
        since, until = filters.since, filters.until
        period = times.min() if since is None else since, times.max() if until is None else until
    totals = PageTotals(
        total=len(cluster_ids),
        count=len(rows),
        author_count=len(np.unique(snapshot.authors[rows])),
        next_cursor=next_cursor,
        since=period and to_datetime(period[0]),
        until=period and to_datetime(period[1]),
    )
    cluster_positions = np.full(len(cluster_ids), -1)
    cluster_positions[selected] = np.arange(len(selected))
    is_shown = cluster_positions[clusters] >= 0
    rows, times, positions = rows[is_shown], times[is_shown], cluster_positions[clusters[is_shown]]
    if period is None or not len(rows):
        return Page([], totals, rows, positions, rows)

    first_times, last_times = np.full(len(selected), np.inf), np.full(len(selected), -np.inf)
    np.minimum.at(first_times, positions, times)
    np.maximum.at(last_times, positions, times)
    periods = _assign_periods(times, *period)
    series = np.bincount(
        positions * SERIES_LENGTH + periods, minlength=len(selected) * SERIES_LENGTH
    )
    trends = compute_trends(snapshot, rows, positions, filters)
    quote_rows, offsets = select_quotes(snapshot, rows, positions, scores)
    quotes, best_rows = build_quotes(snapshot, quote_rows), quote_rows[offsets[:-1]]
    types = snapshot.rows["type"].take(best_rows).to_pylist()
    summaries = [
        Summary(
            id=f"{cluster_ids[cluster]:016x}",
            type=types[position],
            label=None,
            target=snapshot.scope_names[scope][0],
            venue=snapshot.scope_names[scope][1],
            author_count=int(author_counts[cluster]),
            count=sum(counts),
            first_time=to_datetime(first_times[position]),
            last_time=to_datetime(last_times[position]),
            trend=trends[position],
            series=counts,
            quotes=quotes[offsets[position] : offsets[position + 1]],
        )
        for position, (cluster, scope, counts) in enumerate(
            zip(
                selected,
                snapshot.scopes[best_rows],
                series.reshape(-1, SERIES_LENGTH).tolist(),
                strict=True,
            )
        )
    ]
    return Page(summaries, totals, rows, positions, best_rows)


def select_quotes(
    snapshot: Snapshot, rows: Int64Array, positions: Int64Array, scores: Float32Array
) -> tuple[Int64Array, Int64Array]:
    """Return the best rows of each cluster in `positions`, and the offset of each cluster's rows.

    A cluster's quotes differ in wording and in author. A wording that more authors use is better.
    """
    clusters, authors = positions.astype(np.uint64), snapshot.authors[rows]
    wording_hashes = combine_hashes(clusters, snapshot.get_array("excerpt_hash")[rows])
    wordings = np.unique(wording_hashes, return_inverse=True)[1]
    is_retweet = pc.match_substring_regex(snapshot.rows["text"].take(rows), RETWEET_PREFIX)
    totals = scores[rows] + snapshot.get_array("probability")[rows] / 2
    totals += np.log(count_distinct(wordings, authors))[wordings] / 2
    best = select_top_k_per_group(wordings, totals - np.asarray(is_retweet), 1)[0]
    best = best[select_top_k_per_group(combine_hashes(clusters, authors)[best], totals[best], 1)[0]]
    best.sort()
    best = best[select_top_k_per_group(positions[best], totals[best], MAX_QUOTES)[0]]
    return rows[best], positions[best].searchsorted(np.arange(positions.max() + 2))


def build_quotes(snapshot: Snapshot, rows: Int64Array) -> list[Quote]:
    names = ["id", "source", "user", "venue", "text", "excerpt", "time", "probability"]
    records = (
        snapshot.rows.select(names).take(rows).rename_columns({"excerpt": "quote"}).to_pylist()
    )
    for record in records:
        record.update(time=to_datetime(record["time"]), probability=round(record["probability"], 4))
    return cast(list[Quote], records)


def to_datetime(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _assign_periods(times: Float64Array, start: float, end: float) -> Int64Array:
    fractions = (times - start) / (end - start) if end > start else np.ones(len(times))
    return np.minimum((fractions * SERIES_LENGTH).astype(np.int64), SERIES_LENGTH - 1)
