"""The limits that bound a worker's memory, and the fair choice of rows to evict."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int64Array, UInt64Array
from language.hashing import HashIndex
from streams.state.store import EventStore
from streams.state.tables import NULL_HASH

#: A group with more than this fraction of a limit is evicted from before any other row.
MAX_GROUP_FRACTION = 0.1
#: Eviction frees this fraction of the limit as well, so that its cost is amortized.
HEADROOM_FRACTION = 1 / 16

#: Maps rows to the hash of their group (author, text, target); `NULL_HASH` is in no group.
Grouping = Callable[[pa.Table], UInt64Array]


@dataclass(frozen=True)
class Retention:
    """The maximum number of rows of each type that one worker retains."""

    tips: int = 10_000_000
    #: Tweets that are not suggestions. Suggestions have a limit of their own.
    tweets: int = 1_000_000
    suggestions: int = 200_000
    #: Keys of tweets, by which duplicates are detected after the tweet has been evicted.
    tweet_keys: int = 5_000_000
    venues: int = 2_000_000
    friends: int = 5_000_000
    corrections: int = 200_000


def group_by(column: str) -> Grouping:
    return lambda rows: np.asarray(rows[column])


def select_evicted(groupings: Sequence[UInt64Array], row_count: int, limit: int) -> BoolArray:
    """Flag the rows to evict. Each grouping has one group hash for each row, oldest row first.

    Oversized groups lose their oldest rows first, the largest group first. If that does not free
    enough, the oldest remaining rows follow.
    """
    is_evicted = np.zeros(row_count, np.bool_)
    excess = row_count - limit + int(limit * HEADROOM_FRACTION)
    max_group_size = max(1, int(limit * MAX_GROUP_FRACTION))
    for groups in groupings:
        rows = np.flatnonzero(~is_evicted & (groups != NULL_HASH))
        group_ids = HashIndex().add(groups[rows])
        is_oversized = np.bincount(group_ids)[group_ids] > max_group_size
        order = np.argsort(group_ids[is_oversized], kind="stable")
        rows, group_ids = rows[is_oversized][order], group_ids[is_oversized][order]
        newer_counts = np.searchsorted(group_ids, group_ids, "right") - np.arange(len(rows)) - 1
        count = min(excess, int((newer_counts >= max_group_size).sum()))
        is_evicted[rows[np.argsort(-newer_counts, kind="stable")[:count]]] = True
        excess -= count
    is_evicted[np.flatnonzero(~is_evicted)[:excess]] = True
    return is_evicted


def enforce_limit(
    store: EventStore,
    event_type: str,
    limit: int,
    groupings: Sequence[Grouping] = (),
    predicate: Callable[[pa.Table], BoolArray] = lambda rows: np.ones(len(rows), np.bool_),
) -> None:
    """Evict rows of `event_type` if more than `limit` of them satisfy `predicate`."""
    if sum(len(segment.events) for segment in store.iter_segments(event_type)) <= limit:
        return
    tables = list(store.iter_rows(event_type))
    indices = np.flatnonzero(np.concatenate([predicate(rows) for rows in tables]))
    if len(indices) > limit:
        rows = pa.concat_tables(tables)
        indices = indices[np.argsort(rows["logged_at"].to_numpy()[indices], kind="stable")]
        groups = [np.concatenate(list(map(grouping, tables)))[indices] for grouping in groupings]
        evicted = indices[select_evicted(groups, len(indices), limit)]
        remove_row_ids(store, event_type, rows["row_id"].to_numpy()[evicted])


def remove_row_ids(store: EventStore, event_type: str, row_ids: Int64Array) -> None:
    row_ids = np.sort(row_ids)

    def is_listed(rows: pa.Table) -> BoolArray:
        ids = rows["row_id"].to_numpy()
        start, end = np.searchsorted(row_ids, [ids[0], ids[-1] + 1])
        return np.isin(ids, row_ids[start:end])

    for state in store.get_partitions(event_type):
        store.remove_rows(state, is_listed)


def enforce_key_limit(store: EventStore, event_type: str, limit: int) -> None:
    """Expire the oldest dedup entries of `event_type` once there are 25% more than `limit`."""
    count = sum(len(segment.dedup_entries) for segment in store.iter_segments(event_type))
    if count > 1.25 * limit:
        for state in store.get_partitions(event_type):
            state.expire_dedup_entries(1 - limit / count)
