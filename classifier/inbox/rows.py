"""The inbox's rows: one for each suggestion, and one for each complaint."""

import html
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import UInt64Array
from language.hashing import combine_hashes, hash_strings, hash_texts
from language.texts import Texts
from language.tokens import PII, PUNCTUATION, URL, tokenize_texts

RowType = Literal["suggestion", "complaint"]
NULL_HASH = hash_strings([""])[0]

#: `source` is "tip" or "tweet". `text` is redacted, `excerpt` is its part that has the `embedding`,
#: and `term` is the subject of the request or complaint. `key` identifies the event, and `is_dated`
#: is false if `time` is that of its ingestion.
INPUT_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("type", "source", "id", "user", "venue", "target")),
        *((name, pa.string()) for name in ("text", "excerpt", "term")),
        ("time", pa.float64()),
        ("is_dated", pa.bool_()),
        ("probability", pa.float32()),
        ("embedding", pa.binary()),
        *((name, pa.uint64()) for name in ("key", "user_hash", "venue_hash")),
    ]
)
_HASHES = ("row_key", "target_hash", "scope_hash", "author_hash", "text_hash", "excerpt_hash")
ROW_SCHEMA = pa.schema(
    [*INPUT_SCHEMA, *((name, pa.uint64()) for name in (*_HASHES, "content_hash"))]
)

RETWEET_PREFIX = r"(?i)^\s*(?:[RM]T:? @\w+:?\s*)+"


def build_rows(inputs: pa.Table) -> pa.Table:
    """Add the hash columns of `ROW_SCHEMA` to a table that has the columns of `INPUT_SCHEMA`."""
    rows = inputs.select(INPUT_SCHEMA.names).cast(INPUT_SCHEMA)
    types, targets = _hash_column(rows["type"]), hash_targets(rows["target"])
    users, venues = rows["user_hash"].to_numpy(), rows["venue_hash"].to_numpy()
    texts, excerpts = hash_wordings(rows["text"]), hash_wordings(rows["excerpt"])
    row_keys = combine_hashes(
        combine_hashes(types, _hash_column(rows["source"])), rows["key"].to_numpy()
    )
    content_hashes = combine_hashes(row_keys, rows["time"].to_numpy().view(np.uint64))
    for name in ("user", "excerpt", "term", "embedding"):
        content_hashes = combine_hashes(content_hashes, _hash_column(rows[name]))
    hashes = (
        *(row_keys, targets),
        combine_hashes(types, np.where(targets == NULL_HASH, ~venues, targets)),
        # Copies of a text without a user count as one author.
        np.where(users == NULL_HASH, texts, users),
        *(texts, excerpts, content_hashes),
    )
    return pa.table([*rows.columns, *hashes], schema=ROW_SCHEMA)


def sort_rows(rows: pa.Table) -> pa.Table:
    """Return `rows` in an order that does not depend on partitions or on the order of arrival."""
    columns = (rows[name].to_numpy() for name in ("row_key", "time", "scope_hash"))
    return rows.take(np.lexsort(tuple(columns)))


def hash_targets(targets: pa.Array | pa.ChunkedArray) -> UInt64Array:
    """Return equal hashes for @AcmeAir, #acmeair and "Acme Air", and NULL_HASH for a null."""
    return _hash_column(pc.replace_substring_regex(pc.utf8_lower(targets), r"[@#\s]", ""))


def hash_wordings(texts: pa.Array | pa.ChunkedArray) -> UInt64Array:
    """Hash each text's words in order, ignoring case, punctuation, links and a retweet prefix.

    HTML entities are decoded, however often they were escaped.
    """
    strings = pc.replace_substring_regex(texts, RETWEET_PREFIX, "")
    strings = (
        pa.chunked_array(strings).combine_chunks()
        if isinstance(strings, pa.ChunkedArray)
        else strings
    )
    is_escaped = pc.match_substring_regex(strings, r"&#?\w+;")
    escaped = pc.replace_substring_regex(strings.filter(is_escaped), "&(?:amp;)+", "&").to_pylist()
    unescaped = pa.array(map(html.unescape, escaped), pa.string())
    plain = Texts.from_arrow(pc.replace_with_mask(strings, is_escaped, unescaped))
    tokens = tokenize_texts(plain)
    words = np.flatnonzero(~np.isin(tokens.kinds, (PUNCTUATION, URL, PII)))
    offsets = words.searchsorted(tokens.offsets)
    word_hashes = np.ascontiguousarray(tokens.hashes[words]).view(np.uint8)
    word_hashes.flags.writeable = False
    hashes = hash_texts(Texts(word_hashes, 8 * offsets))
    return np.where(np.diff(offsets) > 0, hashes, hash_texts(plain))


def _hash_column(column: pa.Array | pa.ChunkedArray) -> UInt64Array:
    return hash_texts(Texts.from_arrow(column))
