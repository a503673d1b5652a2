"""Finds the terms that a guest may be asked about at each venue."""

import re
from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.reports.evidence import SUGGESTION, Evidence, mark_first
from classifier.reports.subjects import (
    get_listed_spelling,
    is_prompt_term,
    load_prompt_terms,
    restore_case,
)
from classifier.reports.terms import select_spellings
from language.arrays import Int64Array
from language.hashing import HashIndex, combine_hashes, hash_strings
from language.stems import stem_words
from language.texts import Texts
from language.tokens import tokenize_texts
from language.word_filter import WordFilter

MIN_PROMPT_AUTHORS = 2
#: The topic model scores up to 64 words for a query.
MAX_CANDIDATES, MAX_TERM_TOKENS = 12, 5
#: A term is dropped if a longer term that contains it has this fraction of its authors.
MIN_PHRASE_FRACTION = 0.5

_WORD = re.compile(r"\w+(?:'\w+)*")


class Candidate(NamedTuple):
    term: str
    #: The authors who mention the term, and those who state an opinion of it.
    mention_count: int
    opinion_count: int
    #: The topic model's hashes of its words.
    word_hashes: list[int]


class VenueCandidates(NamedTuple):
    author_count: int
    candidates: list[Candidate]


def find_candidates(evidence: Evidence, word_filter: WordFilter) -> dict[int, VenueCandidates]:
    """Return, by venue hash, the specific terms that the most authors mention."""
    opinions, venues = evidence.opinions, evidence.tips["venue_hash"]
    rows = np.flatnonzero((opinions["term_hash"] != 0) & (opinions["polarity"] != SUGGESTION))
    tips, index = evidence.tip_indices[rows], HashIndex()
    ids = index.add(combine_hashes(venues[tips], opinions["term_hash"][rows]))
    terms = opinions["normalized_term"].take(rows[select_spellings(evidence, rows, ids)])
    term_venues = venues[tips[mark_first(ids)]]

    listed, term_hashes = load_prompt_terms(), opinions["term_hash"][rows][mark_first(ids)]
    _, firsts = np.unique(term_hashes, return_index=True)
    vocabulary = pa.concat_arrays([pa.array(listed.keys(), terms.type), terms.take(firsts)])
    hashes = np.append(np.array(list(listed.values()), np.uint64), term_hashes[firsts])
    entries, mention_tips = _find_mentions(evidence, vocabulary)
    keys = combine_hashes(venues[mention_tips], hashes[entries])
    is_counted = (entries < len(listed)) | (index.find_ids(keys) >= 0)
    entries, mention_tips = entries[is_counted], mention_tips[is_counted]
    all_ids = np.append(ids, index.add(keys[is_counted]))
    is_new = mark_first(all_ids)[len(ids) :]
    terms = pa.concat_arrays([terms, vocabulary.take(entries[is_new])])
    term_hashes = np.append(term_hashes, hashes[entries[is_new]])
    term_venues = np.append(term_venues, venues[mention_tips[is_new]])

    opinion_counts = evidence.count_authors(ids, tips, len(index))
    mention_counts = evidence.count_authors(all_ids, np.append(tips, mention_tips), len(index))
    supported = np.flatnonzero(mention_counts >= MIN_PROMPT_AUTHORS)
    by_venue = defaultdict(list)
    for venue, term, *counts in zip(
        term_venues[supported].tolist(),
        map(
            get_listed_spelling, term_hashes[supported].tolist(), terms.take(supported).to_pylist()
        ),
        mention_counts[supported].tolist(),
        opinion_counts[supported].tolist(),
        strict=True,
    ):
        by_venue[venue].append(Candidate(term, counts[0], counts[1], []))

    venue_index = HashIndex()
    venue_ids, all_tips = venue_index.add(venues), np.flatnonzero(evidence.is_tip)
    author_counts = evidence.count_authors(venue_ids[all_tips], all_tips, len(venue_index))
    return {
        venue: VenueCandidates(count, _select_candidates(by_venue[venue], word_filter))
        for venue, count in zip(venue_index.hashes.tolist(), author_counts.tolist(), strict=True)
    }


def _select_candidates(candidates: list[Candidate], word_filter: WordFilter) -> list[Candidate]:
    candidates.sort(key=lambda each: (-each.mention_count, -each.opinion_count, each.term))
    specific = [
        each for each in candidates[: 4 * MAX_CANDIDATES] if is_prompt_term(each.term, word_filter)
    ]
    phrases = [(each, pad_stems(each.term)) for each in specific if " " in each.term]
    selected = []
    for each in specific:
        stems, min_count = pad_stems(each.term), MIN_PHRASE_FRACTION * each.mention_count
        is_part = any(
            stems in phrase and stems != phrase and other.mention_count >= min_count
            for other, phrase in phrases
        )
        if not is_part and 0 < len(hashes := _hash_words(each.term)) <= MAX_TERM_TOKENS:
            selected.append(each._replace(term=restore_case(each.term), word_hashes=hashes))
    return selected[:MAX_CANDIDATES]


@lru_cache(1 << 16)
def pad_stems(text: str) -> str:
    """Return the stems of `text` between spaces, so that `in` tests for a whole phrase."""
    words = _WORD.findall(text.lower())
    return (
        f" {' '.join(stem or word for stem, word in zip(stem_words(words), words, strict=True))} "
    )


@lru_cache(1 << 16)
def _hash_words(term: str) -> list[int]:
    hashes: list[int] = hash_strings(filter(None, stem_words(_WORD.findall(term)))).tolist()
    return hashes


def _find_mentions(evidence: Evidence, terms: pa.Array) -> tuple[Int64Array, Int64Array]:
    """Return (term index, tip index) for each occurrence of a term, singular or plural."""
    singular = pc.replace_substring_regex(terms, "([cs]h)es$|s$", r"\1")
    plural = pc.replace_substring_regex(singular, "(.)$", r"\1s")
    variants = tokenize_texts(Texts.from_arrow(pa.concat_arrays([terms, singular, plural])))
    keys, lengths = np.zeros(3 * len(terms), np.uint64), np.diff(variants.offsets)
    for position in range(MAX_TERM_TOKENS):
        rows = np.flatnonzero(lengths > position)
        keys[rows] = combine_hashes(keys[rows], variants.hashes[variants.offsets[rows] + position])
    index, rows = HashIndex(), np.flatnonzero((lengths > 0) & (lengths <= MAX_TERM_TOKENS))
    # Where two terms share a variant, the earlier term has it.
    rows = rows[np.argsort(rows % len(terms), kind="stable")]
    term_indices = rows[mark_first(index.add(keys[rows]))] % len(terms)

    tokens = tokenize_texts(Texts.from_arrow(evidence.tips["text"]))
    tips = np.repeat(np.arange(len(evidence.is_tip)), np.diff(tokens.offsets))
    keys, matches = np.zeros(len(tips), np.uint64), []
    for position in range(MAX_TERM_TOKENS):
        keys = combine_hashes(keys[: len(keys) - bool(position)], tokens.hashes[position:])
        starts = np.flatnonzero((ids := index.find_ids(keys)) >= 0)
        starts = starts[(tips[starts] == tips[starts + position]) & evidence.is_tip[tips[starts]]]
        matches.append((term_indices[ids[starts]], tips[starts]))
    term_parts, tip_parts = zip(*matches, strict=True)
    return np.concatenate(term_parts), np.concatenate(tip_parts)
