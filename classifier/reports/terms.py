"""Merges the terms of a venue that name one thing: "hot lobster roll" and "lobster roll"."""

from typing import NamedTuple

import numpy as np

from classifier.reports.evidence import Evidence, count_distinct, encode_keys, mark_first
from classifier.reports.subjects import is_specific
from language.arrays import Int32Array, Int64Array, UInt64Array, select_top_k_per_group
from language.hashing import HashIndex, combine_hashes, hash_texts
from language.texts import Texts
from language.word_filter import WordFilter

#: A phrase with fewer authors is merged into its last word, if that is a term too.
MIN_PHRASE_AUTHORS = 3
#: A phrase dominates its last word if it has this fraction of the authors of all such phrases.
DOMINANT_FRACTION = 0.7


class Terms(NamedTuple):
    """The specific terms that enough authors use. `ids` has each opinion's term, or -1."""

    ids: Int64Array
    texts: list[str]
    #: Equal for a term in any venue and any process.
    hashes: UInt64Array
    venue_hashes: UInt64Array
    author_counts: Int64Array


def merge_terms(evidence: Evidence, word_filter: WordFilter, min_authors: int) -> Terms:
    """Group the confident opinions of each venue by term. The order of tips has no effect."""
    opinions = evidence.opinions
    rows = np.flatnonzero(evidence.is_confident & (opinions["term_hash"] != 0))
    tips = evidence.tip_indices[rows]
    venues, index = evidence.tips["venue_hash"][tips], HashIndex()
    ids = index.add(combine_hashes(venues, opinions["term_hash"][rows]))
    spellings = select_spellings(evidence, rows, ids)
    venues, typical_rows = venues[spellings], rows[spellings]
    suffixes, heads = (
        index.find_ids(combine_hashes(venues, opinions[name][typical_rows]))
        for name in ("suffix_hash", "head_hash")
    )
    roots = _find_roots(evidence.count_authors(ids, tips, len(index)), suffixes, heads)[ids]
    author_counts = evidence.count_authors(roots, tips, len(index))

    supported = np.flatnonzero(author_counts >= min_authors)
    texts = opinions["normalized_term"].take(typical_rows[supported]).to_pylist()
    is_shown = np.array([is_specific(text, word_filter) for text in texts], np.bool_)
    shown = supported[is_shown]
    numbers, term_ids = np.full(len(index), -1), np.full(len(evidence.tip_indices), -1)
    numbers[shown] = np.arange(len(shown))
    term_ids[rows] = numbers[roots]
    return Terms(
        term_ids,
        [text for text, flag in zip(texts, is_shown.tolist(), strict=True) if flag],
        opinions["term_hash"][typical_rows[shown]],
        venues[shown],
        author_counts[shown],
    )


def select_spellings(evidence: Evidence, rows: Int64Array, ids: Int32Array) -> Int64Array:
    """Return, for each term id, an index into `rows` with the spelling that most authors use."""
    hashes = hash_texts(Texts.from_arrow(evidence.opinions["normalized_term"]))[rows]
    spellings = encode_keys(combine_hashes(ids.astype(np.uint64), hashes))
    firsts = np.flatnonzero(mark_first(spellings))
    counts = count_distinct(spellings, evidence.authors[evidence.tip_indices[rows]], len(firsts))
    # The hash breaks ties independently of the order of the tips.
    scores = counts << 32 | (hashes[firsts] >> np.uint64(32)).astype(np.int64)
    return firsts[select_top_k_per_group(ids[firsts], scores, 1)[0]]


def _find_roots(counts: Int64Array, suffixes: Int32Array, heads: Int32Array) -> Int64Array:
    """Return the term that each term is merged into.

    `counts` are authors. `suffixes` and `heads` are the terms that equal a term's last two words
    and its last word, or -1.
    """
    ids = np.arange(len(counts))
    is_variant = (suffixes >= 0) & (counts[suffixes] >= counts)
    roots = np.where(is_variant, suffixes, ids)
    counts = np.bincount(roots, counts, len(ids)).astype(np.int64)

    phrases = np.flatnonzero((roots == ids) & (heads >= 0) & (heads != ids))
    phrase_counts, phrase_heads = counts[phrases], heads[phrases]
    totals = np.bincount(phrase_heads, phrase_counts, len(ids))[phrase_heads]
    is_dominant = phrase_counts >= DOMINANT_FRACTION * totals
    # Where nearly all write "clam chowder", "chowder" is short for it.
    is_full_name = is_dominant & (phrase_counts >= 2 * counts[phrase_heads])
    has_full_name = np.isin(phrase_heads, phrase_heads[is_full_name])
    is_merged = ~has_full_name & (is_dominant | (phrase_counts < MIN_PHRASE_AUTHORS))
    targets = ids.copy()
    targets[phrases[is_merged]] = phrase_heads[is_merged]
    targets[phrase_heads[is_full_name]] = phrases[is_full_name]
    merged: Int64Array = targets[roots]
    return merged
