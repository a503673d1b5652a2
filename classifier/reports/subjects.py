"""Matches opinions to the subjects of `subjects.toml`, and normalizes their terms."""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.annotations.schema import NEGATIVE, NEUTRAL, POSITIVE
from classifier.annotations.terms import compute_term_keys
from language.arrays import BoolArray, Float32Array, UInt64Array
from language.hashing import hash_texts
from language.sentiment import classify_sentiments
from language.texts import Texts
from language.word_filter import ALLOWED, FRAGMENT, WordFilter

#: A term with one of these is not a kind of its last word: "mac and cheese".
_CONNECTOR = r" (?:and|n|&|with|of|on|in|de|al|au|con) "
_CONTRACTED_NOT = r"\b(do|does|did|is|are|was|were|ca|wo|could|would)n['\x{2019}]?t\b"


class Subject(NamedTuple):
    polarity: int
    label: str
    categories: list[str]
    pattern: str
    unless: str | None = None
    is_fallback: bool = False


@cache
def _load_rules() -> dict[str, Any]:
    return tomllib.loads((files(__package__) / "subjects.toml").read_text("utf-8"))


@cache
def load_subjects() -> list[Subject]:
    """Return the subjects. Subject `i` is bit `i` of a subject mask. `clauses` are normalized."""
    return [
        Subject(polarity, **fields)
        for polarity, section in ((NEGATIVE, "complaints"), (POSITIVE, "praise"))
        for fields in _load_rules()[section]
    ]


def normalize_clauses(clauses: pa.Array) -> pa.Array:
    """Return the form of `clauses` that the patterns are written for."""
    return pc.replace_substring_regex(pc.utf8_lower(clauses), _CONTRACTED_NOT, r"\1 not")


def match_subjects(categories: pa.Array, polarities: np.ndarray, clauses: pa.Array) -> UInt64Array:
    """Return each opinion's subject mask."""
    masks, encoded = np.zeros(len(clauses), np.uint64), categories.dictionary_encode()
    names, codes = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    for bit, subject in enumerate(load_subjects()):
        is_listed = np.array([name in subject.categories for name in names], np.bool_)
        rows = np.flatnonzero(is_listed[codes] & (polarities == subject.polarity))
        for pattern, expected in ((subject.pattern, True), (subject.unless, False)):
            if pattern and len(rows):
                rows = rows[_match_pattern(clauses.take(rows), pattern) == expected]
        masks[rows] |= np.uint64(1 << bit)
    return masks


def compute_agreements(
    polarities: np.ndarray, scores: Float32Array, clauses: pa.Array
) -> np.ndarray:
    """Check each opinion against its clause's wording, independently of the annotator's model.

    The result is 1 if the lexicon or a cue gives the same polarity, -1 if only the lexicon gives
    the opposite one, and else 0. `scores` are the lexicon's, of the normalized `clauses`.
    """
    sentiments = classify_sentiments(scores)
    agreements = (sentiments - NEUTRAL) * np.sign(polarities - NEUTRAL)
    for polarity, name, limit in ((POSITIVE, "praise", 0), (NEGATIVE, "complaint", -1)):
        rows = np.flatnonzero((polarities == polarity) & (agreements >= limit) & (agreements < 1))
        agreements[rows[_match_pattern(clauses.take(rows), _load_rules()["cues"][name])]] = 1
    return np.asarray(agreements, np.int8)


def _match_pattern(clauses: pa.Array, pattern: str) -> BoolArray:
    return np.asarray(pc.match_substring_regex(clauses, rf"\b(?:{pattern})\b"), np.bool_)


def normalize_terms(categories: pa.Array, terms: pa.Array) -> dict[str, pa.Array | UInt64Array]:
    """Return the columns `normalized_term`, `term_hash`, `suffix_hash` and `head_hash`.

    The hashes are of the keys of the whole term, its last two words and its last word. They are 0,
    and the term is empty, where an opinion is not grouped by its term.
    """
    is_excluded = pc.is_in(categories, pa.array(_load_rules()["categories_without_terms"]))
    encoded = pc.utf8_lower(pc.if_else(is_excluded, "", terms)).dictionary_encode()
    distinct, indices = encoded.dictionary, encoded.indices.to_numpy()
    for pattern, replacement in _load_rules()["synonyms"].items():
        distinct = pc.replace_substring_regex(distinct, pattern, replacement)
    is_compound = pc.match_substring_regex(distinct, _CONNECTOR)
    suffixes = [
        pc.if_else(is_compound, distinct, pc.replace_substring_regex(distinct, pattern, r"\1"))
        for pattern in (r"^.* (\S+ \S+)$", r"^.* (\S+)$")
    ]
    keys = Texts.from_arrow(compute_term_keys(pa.concat_arrays([distinct, *suffixes])))
    hashes = (hash_texts(keys) * (np.diff(keys.offsets) > 0)).reshape(3, -1)
    # A listed phrase is not a kind of its last word either: "french toast".
    is_listed = np.isin(hashes[1], np.array(list(load_prompt_terms().values()), np.uint64))
    hashes[2, is_listed] = hashes[1, is_listed]
    columns = dict(zip(("term_hash", "suffix_hash", "head_hash"), hashes[:, indices], strict=True))
    return {"normalized_term": distinct.take(indices), **columns}


@lru_cache(1 << 16)
def is_specific(term: str, word_filter: WordFilter) -> bool:
    """Return whether a normalized term may be shown as a label or in a prompt."""
    return not _compile_vague_terms().fullmatch(term) and word_filter.is_presentable(term)


@cache
def load_prompt_terms() -> dict[str, int]:
    """Return the `term_hash` of each term that a prompt may ask about without an opinion."""
    terms = re.split(r", |\n", _load_rules()["prompt_terms"].strip())
    hashes = hash_texts(Texts.from_arrow(compute_term_keys(pa.array(terms))))
    return dict(zip(terms, hashes.tolist(), strict=True))


def get_listed_spelling(term_hash: int, term: str) -> str:
    """Return the listed form of a term if it has one, so that its number is the usual one."""
    return _load_spellings().get(term_hash, term)


def is_prompt_term(term: str, word_filter: WordFilter) -> bool:
    """A listed term is specific enough, even if the filter rejects it as a label: "wait"."""
    if term in load_prompt_terms():
        return not word_filter.classify_term(term) & ~(FRAGMENT | ALLOWED)
    return is_specific(term, word_filter)


@lru_cache(1 << 16)
def restore_case(term: str) -> str:
    """Capitalize the acronyms and proper adjectives of a normalized term."""
    return " ".join(_load_cased_words().get(word, word) for word in term.split())


@cache
def _load_spellings() -> dict[int, str]:
    return {term_hash: term for term, term_hash in load_prompt_terms().items()}


@cache
def _compile_vague_terms() -> re.Pattern[str]:
    return re.compile("|".join(_load_rules()["vague_terms"].splitlines()))


@cache
def _load_cased_words() -> dict[str, str]:
    return {word.lower(): word for word in _load_rules()["cased_words"].split()}
