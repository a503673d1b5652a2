"""Converts the segments of a format-1 checkpoint in memory.

Nothing is changed on disk. The next checkpoint writes format 2 like any other, manifest last, so
a crash at any point leaves a complete checkpoint of one format or the other.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from language.arrays import UInt64Array
from language.hashing import HashIndex, combine_hashes, hash_strings
from streams.events.markup import clean_texts
from streams.log import Partition
from streams.pipeline.legacy import add_ordinals, hash_contents
from streams.state.dedup import build_entries, compute_versions
from streams.state.segment import Segment
from streams.state.tables import NULL_HASH, add_hash_columns, set_columns

_COLUMN_NAMES = {
    "subject_key": "key",
    "probability": "suggestion_probability",
    **{f"{name}_key": f"{name}_hash" for name in ("id", "user", "venue", "friend")},
}
_TWEET_ANNOTATIONS = ["venue", "venue_hash", "suggestion_probability", "target", "aspect"]


def convert_segment(
    partition: Partition, file_name: str, events: pa.Table, keys: UInt64Array
) -> Segment:
    """Convert the `events` of the file `file_name`; `keys` are its hashes of (id, Kafka key)."""
    events = events.rename_columns([_COLUMN_NAMES.get(name, name) for name in events.column_names])
    times = events["time"].to_numpy()
    # A time that the log assigned has milliseconds, and a stated one rarely does.
    events = set_columns(events, is_dated=times % 1 == 0, logged_at=times)
    annotations = None
    match partition.event_type:
        case "tips":
            ids = events["id_hash"].to_numpy()
            origins = add_ordinals(hash_strings([f"{partition}/{file_name}"]), np.arange(len(ids)))
            identities = combine_hashes(ids, events["venue_hash"].to_numpy())
            events = set_columns(
                events,
                text=clean_texts(events["text"].combine_chunks()),
                key=np.where(ids == NULL_HASH, origins, identities),
            )
        case "tweets":
            is_suggestion = np.ones(len(events), np.bool_)
            annotations = set_columns(
                events.select(_TWEET_ANNOTATIONS),
                is_suggestion=is_suggestion,
                is_suggestion_written=is_suggestion,
            )
            stated_venues = events["venue"]
            events = add_hash_columns(events.drop_columns(_TWEET_ANNOTATIONS), "id")
            ids = events["id_hash"].to_numpy()
            events = set_columns(events, stated_venue=stated_venues, key=combine_hashes(ids, ids))
        case "corrections":
            return Segment(add_hash_columns(events, "id"))
        case _:
            return Segment(events)
    events = add_hash_columns(events, "text")
    events = set_columns(events, version=(versions := compute_versions(events, [])))
    entries = build_entries(events["key"].to_numpy(), versions)
    unretained_keys = keys[~np.isin(keys, entries[:, 0])]
    return Segment(events, annotations, np.concatenate([entries, build_entries(unretained_keys)]))


def build_legacy_hashes(segments: Sequence[Segment]) -> UInt64Array:
    """Return the `LegacyIndex` entries of one partition's converted tip or tweet `segments`.

    They are its keys, and each row's content as a dated and as an undated row with its ordinal.
    """
    events = pa.concat_tables(segment.events for segment in segments)
    hashes = [segment.dedup_entries[:, 0] for segment in segments]
    for times in (events["time"].to_numpy(), np.zeros(len(events))):
        contents = hash_contents(events, times)
        group_ids = HashIndex().add(contents)
        order = np.argsort(group_ids, kind="stable")
        ordinals = np.arange(len(order)) - np.searchsorted(group_ids[order], group_ids[order])
        hashes.append(add_ordinals(contents[order], ordinals))
    return np.concatenate(hashes)
