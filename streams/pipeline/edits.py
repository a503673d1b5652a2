"""Chooses the current version of each edited tip or tweet."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray
from language.hashing import HashIndex
from streams.pipeline.deletion_rules import hash_events
from streams.pipeline.suggestions import redact_column
from streams.state.partition import PartitionState
from streams.state.retention import remove_row_ids
from streams.state.store import EventStore, count_suggestions
from streams.state.tables import get_mask, hash_column, mark_latest, set_columns

_VERSION_COLUMNS = ["key", "user_hash", "logged_at", "time", "is_dated", "text", "superseded_texts"]
#: Bounds the cost of an event that is edited without end.
MAX_SUPERSEDED_TEXTS = 100


def resolve_edits(
    store: EventStore,
    state: PartitionState,
    events: pa.Table,
    is_new: BoolArray,
    is_edit: BoolArray,
) -> tuple[pa.Table, BoolArray, BoolArray]:
    """Remove the retained rows that `events` supersede. The latest `logged_at` of a key wins.

    Return `events`, in which an undated edit has the time of its author's earliest version, and
    two masks: the events that are current, and those whose key was new or retained.
    """
    event_type, keys = state.partition.event_type, events["key"].to_numpy()
    edited_keys = HashIndex()
    edited_keys.add(keys[is_edit])
    retained = [
        segment.rows.filter(mask)
        for segment in state.segments
        if (mask := edited_keys.find_ids(segment.events["key"].to_numpy()) >= 0).any()
    ]
    retained_count, is_applied = sum(map(len, retained)), is_new | is_edit
    tables = [*retained, events.filter(is_applied)]
    versions = pa.concat_tables(table.select(_VERSION_COLUMNS) for table in tables)
    version_keys = versions["key"].to_numpy()
    is_latest = mark_latest(version_keys, versions["logged_at"].to_numpy())
    if retained:
        replaced = pa.concat_tables(retained).filter(~is_latest[:retained_count])
        remove_row_ids(store, event_type, replaced["row_id"].to_numpy())
        state.counters.increment_field("suggestions", -count_suggestions(event_type, replaced))
    is_current = is_applied.copy()
    is_current[is_applied] = is_latest[retained_count:]
    was_live = np.isin(keys, np.append(keys[is_new], version_keys[:retained_count]))
    events = _inherit_times(events, is_applied, versions)
    return (
        _add_superseded_texts(events, is_current, versions.filter(~is_latest)),
        is_current,
        was_live,
    )


def _add_superseded_texts(
    events: pa.Table, is_current: BoolArray, superseded: pa.Table
) -> pa.Table:
    """Record the hashes of each event's earlier texts, which retweets and corrections may quote."""
    earlier = superseded["superseded_texts"].combine_chunks()
    authors = hash_events(superseded)
    authors = np.append(authors[pc.list_parent_indices(earlier).to_numpy()], authors)
    hashes = np.append(earlier.flatten(), hash_column(redact_column(superseded["text"])))
    groups = pa.table({"author": authors, "hash": hashes}).group_by("author", use_threads=False)
    lists = groups.aggregate([("hash", "list")])
    indices = pc.index_in(pa.array(hash_events(events), mask=~is_current), lists["author"])
    texts = pc.list_slice(lists["hash_list"], 0, MAX_SUPERSEDED_TEXTS)
    return set_columns(events, superseded_texts=texts.take(indices))


def _inherit_times(events: pa.Table, is_applied: BoolArray, versions: pa.Table) -> pa.Table:
    """`versions` ends with the `is_applied` rows of `events`."""
    groups = HashIndex().add(hash_events(versions))
    order = np.lexsort((versions["time"].to_numpy(), groups))
    earliest = order[np.searchsorted(groups[order], groups[len(groups) - is_applied.sum() :])]
    times, is_dated = events["time"].to_numpy().copy(), get_mask(events["is_dated"])
    rows, earliest = np.flatnonzero(is_applied & ~is_dated), earliest[~is_dated[is_applied]]
    times[rows] = versions["time"].to_numpy()[earliest]
    is_dated[rows] = get_mask(versions["is_dated"])[earliest]
    return set_columns(events, time=times, is_dated=is_dated)
