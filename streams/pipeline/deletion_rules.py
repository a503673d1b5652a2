"""Which rows each deletion set covers, and the tombstones that deleted rows leave."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray, UInt64Array
from language.hashing import combine_hashes
from streams.pipeline.suggestions import redact_column
from streams.state.controls import DeletionSet, Tombstones
from streams.state.deletions import Deletions, hash_handles
from streams.state.tables import NULL_HASH, get_mask, hash_column

RETWEET_PATTERN = r"(?is)^RT @(?P<handle>\w+):? (?P<text>.*)"


class DeletionRule(NamedTuple):
    """Covers the rows whose hash is in `deletion_set` with a cutoff at or after their `time`."""

    deletion_set: DeletionSet
    get_hashes: Callable[[pa.Table], UInt64Array]

    def mark_deleted(self, deletions: Deletions, rows: pa.Table) -> BoolArray:
        cutoffs = deletions.get_cutoffs(self.deletion_set, self.get_hashes(rows))
        return np.asarray(rows["time"].to_numpy() <= cutoffs)


def hash_events(rows: pa.Table) -> UInt64Array:
    """Hash each row's identity with its author: every version that the author wrote."""
    return combine_hashes(np.asarray(rows["key"]), np.asarray(rows["user_hash"]))


def hash_corrections(rows: pa.Table) -> UInt64Array:
    return combine_hashes(hash_events(rows), rows["id_hash"].to_numpy())


def add_tombstones(deletions: Deletions, rows: pa.Table) -> list[Tombstones]:
    """Add the sets' entries for deleted tip or tweet `rows`, and return the new ones as controls.

    They cover the same events in a replay or resend, and corrections and retweets of their texts.
    """
    superseded = rows["superseded_texts"].combine_chunks()
    texts = np.append(hash_column(redact_column(rows["text"])), superseded.flatten())
    rows = pa.concat_tables([rows, rows.take(pc.list_parent_indices(superseded))])
    users = rows["user_hash"].to_numpy()
    no_author = np.full(len(rows), NULL_HASH)
    corrections = np.append(combine_hashes(texts, users), combine_hashes(texts, no_author))
    # A replay or resend must not extend the cutoff to corrections that were made since.
    events = hash_events(rows)
    is_known = np.tile(deletions.contains_hashes("events", events), 2) & deletions.contains_hashes(
        "texts", corrections
    )
    controls = deletions.add("texts", corrections[~is_known], time.time())
    controls += deletions.add("events", events)
    if "handle" in rows.column_names:
        handles = hash_handles(rows["handle"])
        controls += deletions.add("handles", handles, deletions.get_cutoffs("users", users))
        # Without a handle, a user id that has no digit is taken to be the handle.
        is_name = ~get_mask(pc.match_substring_regex(rows["user"], r"\d"))
        names = np.where(is_name, hash_handles(rows["user"]), NULL_HASH)
        authors = np.where(handles != NULL_HASH, handles, names)
        controls += deletions.add("originals", combine_hashes(texts, authors))
    return controls


def _read_hashes(name: str) -> Callable[[pa.Table], UInt64Array]:
    return lambda rows: np.asarray(rows[name])


def _hash_strings(name: str) -> Callable[[pa.Table], UInt64Array]:
    return lambda rows: hash_column(rows[name])


def _hash_retweets(use_text: bool, use_handle: bool) -> Callable[[pa.Table], UInt64Array]:
    """Hash the original's redacted text, its author's handle, or both. Other rows get none."""

    def get_hashes(rows: pa.Table) -> UInt64Array:
        hashes = np.full(len(rows), NULL_HASH)
        is_retweet = get_mask(pc.starts_with(rows["text"], "RT @", ignore_case=True))
        parts = pc.extract_regex(rows["text"].filter(is_retweet), RETWEET_PATTERN)
        if use_handle:
            hashes[is_retweet] = hash_handles(pc.struct_field(parts, "handle"))
        if use_text:
            texts = hash_column(redact_column(pc.struct_field(parts, "text")))
            hashes[is_retweet] = combine_hashes(texts, hashes[is_retweet])
        return hashes

    return get_hashes


_AUTHOR_RULE = DeletionRule("users", _read_hashes("user_hash"))
_RETWEET_RULES = (
    DeletionRule("handles", _hash_retweets(use_text=False, use_handle=True)),
    DeletionRule("originals", _hash_retweets(use_text=True, use_handle=True)),
    DeletionRule("originals", _hash_retweets(use_text=True, use_handle=False)),
)
CHECK_IN_RULES = (_AUTHOR_RULE,)
FRIEND_RULES = (_AUTHOR_RULE, DeletionRule("users", _read_hashes("friend_hash")))
TIP_RULES = (
    _AUTHOR_RULE,
    DeletionRule("tip_ids", _read_hashes("id_hash")),
    DeletionRule("tip_keys", _read_hashes("key")),
    DeletionRule("events", hash_events),
)
TWEET_RULES = (
    _AUTHOR_RULE,
    DeletionRule("handles", lambda rows: hash_handles(rows["handle"])),
    DeletionRule("tweet_ids", _read_hashes("id_hash")),
    DeletionRule("events", hash_events),
    DeletionRule("users", _hash_strings("retweeted_user")),
    DeletionRule("tweet_ids", _hash_strings("retweeted_id")),
    *_RETWEET_RULES,
)
CORRECTION_RULES = (
    _AUTHOR_RULE,
    DeletionRule("tweet_ids", _read_hashes("id_hash")),
    DeletionRule("texts", hash_events),
    DeletionRule("events", hash_corrections),
    *_RETWEET_RULES,
)
