"""The evidence behind reports and prompts: redacted tips, and their opinions as a flat table."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifier.annotations.lexicon_override import get_built_in_lexicon
from classifier.annotations.schema import slice_texts
from classifier.reports.subjects import (
    compute_agreements,
    match_subjects,
    normalize_clauses,
    normalize_terms,
)
from language.arrays import BoolArray, Int32Array, Int64Array, UInt64Array
from language.hashing import HashIndex, combine_hashes, hash_texts
from language.redaction import redact_texts
from language.sentiment import Lexicon
from language.texts import Texts
from language.tokens import tokenize_texts

#: A fourth value of `polarity`: the row is a request, not an opinion.
SUGGESTION = 3
#: Less probable opinions are exported, but count in no report.
MIN_PROBABILITY = 0.5
#: An opinion without an evaluative word is explicit from this probability and length. A shorter
#: clause is often just a dish's name.
MIN_UNCONFIRMED_PROBABILITY, MIN_UNCONFIRMED_BYTES = 0.9, 32

#: No value is null: an absent number is NaN, and an absent string is empty.
TIP_SCHEMA = pa.schema(
    {
        "key": pa.uint64(),
        "venue_hash": pa.uint64(),
        "user_hash": pa.uint64(),
        # Of the redacted text, ignoring case.
        "text_hash": pa.uint64(),
        "time": pa.float64(),
        "rating": pa.float64(),
        "sentiment": pa.int8(),
        "sentiment_score": pa.float32(),
        # A tweet contributes its request and nothing else.
        "is_tweet": pa.int8(),
        "is_complaint": pa.int8(),
        "opinion_count": pa.int32(),
        "id": pa.string(),
        "user": pa.string(),
        "text": pa.string(),
    }
)
#: In the order of the tips. The quote is a range of UTF-8 bytes in the tip's redacted text.
OPINION_SCHEMA = pa.schema(
    {
        "polarity": pa.int8(),
        "probability": pa.float32(),
        # See `compute_agreements`.
        "agreement": pa.int8(),
        "quote_start": pa.int32(),
        "quote_end": pa.int32(),
        "subject_mask": pa.uint64(),
        "term_hash": pa.uint64(),
        "suffix_hash": pa.uint64(),
        "head_hash": pa.uint64(),
        "category": pa.string(),
        "term": pa.string(),
        "normalized_term": pa.string(),
    }
)
QUOTE_COLUMNS = "quote_start", "quote_end"
#: The columns that `extract_evidence` reads. `time` is epoch seconds; spans index `text`.
INPUT_COLUMNS = (
    *("key", "venue_hash", "user_hash", "id", "user", "text", "time", "is_dated", "rating"),
    *("sentiment", "sentiment_score", "is_complaint", "opinions"),
    *("is_suggestion", "suggestion_probability", "request_start", "request_end", "request_term"),
)

#: Equally long arrays by column name. A string column is an Arrow array.
Columns = dict[str, Any]


@dataclass(frozen=True)
class Evidence:
    """The columns of TIP_SCHEMA and OPINION_SCHEMA, for one venue or several."""

    tips: Columns
    opinions: Columns

    @cached_property
    def tip_indices(self) -> Int64Array:
        """The index of each opinion's tip."""
        counts = self.tips["opinion_count"]
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def authors(self) -> Int32Array:
        """A dense id for each tip's (venue, user) pair."""
        return encode_keys(combine_hashes(self.tips["venue_hash"], self.tips["user_hash"]))

    @cached_property
    def is_tip(self) -> BoolArray:
        return np.asarray(self.tips["is_tweet"] == 0)

    @cached_property
    def is_confident(self) -> BoolArray:
        """Flags the opinions that count. A request is not an opinion."""
        is_opinion = self.opinions["polarity"] != SUGGESTION
        return np.asarray(is_opinion & (self.opinions["probability"] >= MIN_PROBABILITY))

    @cached_property
    def is_explicit(self) -> BoolArray:
        """Flags the opinions whose clause alone shows the polarity to a reader."""
        opinions = self.opinions
        is_probable = opinions["probability"] >= MIN_UNCONFIRMED_PROBABILITY
        is_long = opinions["quote_end"] - opinions["quote_start"] >= MIN_UNCONFIRMED_BYTES
        is_unconfirmed = (opinions["agreement"] == 0) & is_probable & is_long
        return np.asarray((opinions["agreement"] > 0) | is_unconfirmed)

    @cached_property
    def categories(self) -> tuple[list[str], Int32Array]:
        """The distinct categories, and each opinion's index among them."""
        encoded = self.opinions["category"].dictionary_encode()
        return encoded.dictionary.to_pylist(), encoded.indices.to_numpy()

    def get_clauses(self, opinion_indices: Int64Array) -> pa.Array:
        starts, ends = (self.opinions[name][opinion_indices] for name in QUOTE_COLUMNS)
        texts = Texts.from_arrow(self.tips["text"])
        return slice_texts(texts, self.tip_indices[opinion_indices], starts, ends)

    def count_authors(self, groups: NDArray[Any], tips: Int64Array, size: int) -> Int64Array:
        """Count the distinct authors in each of `size` groups; `groups[i]` has tip `tips[i]`."""
        return count_distinct(groups, self.authors[tips], size)


def encode_keys(keys: UInt64Array) -> Int32Array:
    """Number the distinct keys from 0, in order of first occurrence."""
    return HashIndex().add(np.ascontiguousarray(keys))


def mark_first(ids: Int32Array) -> BoolArray:
    """Flag the first occurrence of each id that `encode_keys` returned."""
    return np.greater(ids, np.maximum.accumulate(np.append(-1, ids))[:-1])


def count_distinct(groups: NDArray[Any], values: NDArray[Any], size: int) -> Int64Array:
    """Count the distinct `values`, which are dense ids, in each of `size` groups."""
    pairs = np.sort(groups.astype(np.int64) << 32 | values)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) != 0] >> 32, minlength=size)


def extract_evidence(rows: pa.Table, lexicon: Lexicon | None = None) -> Evidence:
    """Convert rows with INPUT_COLUMNS and a boolean `is_tweet`, keeping their order.

    `lexicon` is the annotator's; by default, the built-in one.
    """
    raw_texts = Texts.from_arrow(rows["text"])
    texts = redact_texts(raw_texts)
    opinions = _flatten_opinions(rows, raw_texts)
    tip_indices = opinions.pop("tip_index")
    if texts is not raw_texts:
        for name in QUOTE_COLUMNS:
            prefixes = slice_texts(raw_texts, tip_indices, opinions[name] * 0, opinions[name])
            lengths = np.diff(redact_texts(Texts.from_arrow(prefixes)).offsets)
            opinions[name] = np.minimum(lengths, np.diff(texts.offsets)[tip_indices])
    clauses = slice_texts(texts, tip_indices, *(opinions[name] for name in QUOTE_COLUMNS))
    normalized, polarities = normalize_clauses(clauses), opinions["polarity"]
    opinions["subject_mask"] = match_subjects(opinions["category"], polarities, normalized)
    clause_texts = Texts.from_arrow(clauses)
    scores = (lexicon or get_built_in_lexicon()).score(clause_texts, tokenize_texts(clause_texts))
    opinions["agreement"] = compute_agreements(polarities, scores, normalized)
    opinions |= normalize_terms(opinions["category"], opinions["term"])

    tips = {name: _get_column(rows[name]) for name in TIP_SCHEMA.names if name in rows.column_names}
    buffers = [None, pa.py_buffer(texts.offsets.astype(np.int32)), pa.py_buffer(texts.data)]
    tips["text"] = pa.Array.from_buffers(pa.string(), len(rows), buffers)
    tips["text_hash"] = hash_texts(Texts.from_arrow(pc.ascii_lower(tips["text"])))
    tips["time"] = np.where(np.asarray(rows["is_dated"].fill_null(True)), tips["time"], np.nan)
    tips["opinion_count"] = np.bincount(tip_indices, minlength=len(rows))
    return Evidence(tips, opinions)


def _flatten_opinions(rows: pa.Table, texts: Texts) -> Columns:
    """Return the opinions of the tips and the requests of all rows, sorted by `tip_index`."""
    lists = rows["opinions"].combine_chunks()
    opinions = pa.Table.from_struct_array(lists.flatten()).drop_columns("term_key")
    parents = np.repeat(np.arange(len(rows)), np.asarray(pc.list_value_length(lists).fill_null(0)))
    opinions = opinions.append_column("tip_index", pa.array(parents))
    opinions = opinions.filter(~np.asarray(rows["is_tweet"])[parents])
    columns = {
        "category": pa.repeat("", len(rows)),
        "polarity": np.full(len(rows), SUGGESTION, np.int8),
        "term": rows["request_term"],
        "quote_start": rows["request_start"].fill_null(0),
        "quote_end": pc.coalesce(rows["request_end"], np.diff(texts.offsets).astype(np.int32)),
        "probability": rows["suggestion_probability"],
        "tip_index": np.arange(len(rows)),
    }
    requests = pa.table(columns, opinions.schema).filter(rows["is_suggestion"])
    table = pa.concat_tables([opinions, requests]).sort_by("tip_index")
    return {name: _get_column(table[name]) for name in table.column_names}


def _get_column(column: pa.ChunkedArray) -> Any:
    is_string = pa.types.is_string(column.type)
    return column.fill_null("").combine_chunks() if is_string else column.to_numpy()
