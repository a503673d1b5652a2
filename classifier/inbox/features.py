"""Lexical features of a batch of texts: weighted terms, and the attributes of explicit requests."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy import sparse

from classifier.aspects import tags as t
from classifier.aspects.requests import FAIR, STANCES, STRONG, Requests, find_requests
from language.arrays import BoolArray, Float64Array, Int64Array, UInt64Array
from language.characters import normalize_token
from language.hashing import combine_hashes, hash_strings
from language.stems import stem_words
from language.texts import Texts
from language.tokens import (
    HASHTAG,
    MENTION,
    NUMBER,
    WORD,
    Tokens,
    get_token_strings,
    hash_tokens,
    tokenize_texts,
)

#: Values of `Features.stances` besides the indices of `STANCES`.
NO_REQUEST, OTHER_ACTION = -1, len(STANCES)
ADD, REMOVE = STANCES.index("add"), STANCES.index("remove")

# Relative to 1 for other terms: nouns such as "mode", and a request's words outside its aspect.
_VAGUE_WEIGHT, _DETAIL_WEIGHT = 0.5, 0.3
_HANDLE_PREFIX_BYTES = 6
_ADD_CUES = """add adding offer offering provide providing introduce include implement support bring
    build create launch install hire stock sell serve start more extra"""
_FUNCTION_WORD = t.NO_NOUN | t.ADD_VERB | t.LET | t.CHAIN | t.POSITIVE_EVALUATION | t.WAY
_STANCE_WORD = t.REMOVE_VERB | t.FIX | t.BETTER | t.LESS


class Features(NamedTuple):
    texts: Texts
    tokens: Tokens
    #: Per token: its text's index, its tags, and its stem's hash (0 for a stop word or a symbol).
    text_indices: Int64Array
    tags: Int64Array
    stem_hashes: UInt64Array
    #: Per token: whether its stem is a place or a company in the text's scope.
    is_proper_noun: BoolArray
    #: Term weights of shape [text_count, term_count], the same without proper nouns, and each
    #: column's stem hash.
    terms: sparse.csr_array
    subject_terms: sparse.csr_array
    term_hashes: UInt64Array
    #: Per text: the index in `STANCES` of a stance that its words state, or NO_REQUEST.
    stated_stances: Int64Array
    #: Per text, for explicit requests only: the stance, and the hashes of the aspect, of the action
    #: verb and of the proper nouns ("a flight to Oslo"). A missing hash is 0.
    stances: Int64Array
    aspect_hashes: UInt64Array
    action_hashes: UInt64Array
    name_hashes: UInt64Array


def extract_features(texts: Texts, scopes: UInt64Array, is_request: BoolArray) -> Features:
    """Return the features of `texts`; those of one text depend only on the texts of its scope.

    `scopes` and `is_request` have one entry per text. Only requests have a stance and an aspect.
    """
    tokens = tokenize_texts(texts)
    requests, tags = find_requests(texts, tokens)
    text_indices = np.repeat(np.arange(texts.size), np.diff(tokens.offsets))
    stem_hashes = _hash_stems(texts, tokens)
    is_imperative = requests.actions == requests.clause_starts
    is_imperative |= _sum_per_text(tags & t.PLEASE != 0, tokens) > 0
    is_imperative &= requests.strengths == FAIR
    is_explicit = is_request & ((requests.strengths == STRONG) | is_imperative)
    in_request, indices = is_explicit[text_indices], np.arange(len(tags))

    def select_span(starts: Int64Array, stops: Int64Array) -> BoolArray:
        is_inside: BoolArray = (starts[text_indices] <= indices) & (indices < stops[text_indices])
        is_inside &= in_request
        return is_inside

    in_aspect = select_span(requests.aspect_starts, requests.aspect_stops)
    is_action = in_request & (requests.actions[text_indices] == indices)
    is_action &= tags & (_FUNCTION_WORD | _STANCE_WORD) == 0
    is_term = (stem_hashes != 0) & (
        (tags & _FUNCTION_WORD == 0) | (in_aspect & (tags & t.WAY == 0))
    )
    is_term &= ~in_request | (tags & _STANCE_WORD == 0)
    weights = np.where(tags & t.VAGUE, _VAGUE_WEIGHT, 1)
    # In "a new button to share", only the details identify the request.
    has_specific_aspect = _sum_per_text(in_aspect & is_term & (weights == 1), tokens) > 0
    weights[has_specific_aspect[text_indices] & ~in_aspect & ~is_action] = _DETAIL_WEIGHT
    term_hashes, columns = np.unique(stem_hashes[is_term], return_inverse=True)
    is_proper_noun = _find_proper_nouns(texts, tokens, tags, stem_hashes, scopes[text_indices])

    def build_matrix(values: Float64Array) -> sparse.csr_array:
        entries = values[is_term].astype(np.float32), (text_indices[is_term], columns)
        matrix = sparse.csr_array(entries, (texts.size, max(len(term_hashes), 1)))
        matrix.eliminate_zeros()
        matrix.data = matrix.data.clip(max=1)
        return matrix

    # Capitals identify a proper noun only in a text that is mostly lowercase.
    is_capitalized = (tags & t.CAPITAL != 0) & (indices > requests.clause_starts[text_indices])
    is_name = is_capitalized & is_term & select_span(requests.clause_starts, requests.clause_stops)
    is_name &= (2 * _sum_per_text(is_capitalized, tokens) < np.diff(tokens.offsets))[text_indices]
    stances = _get_stances(requests, is_explicit, _sum_per_text(is_action, tokens) > 0)
    is_add_cue = np.isin(tokens.hashes, hash_tokens([_ADD_CUES]))
    is_add_cue &= select_span(requests.clause_starts, requests.aspect_stops)
    is_stated = (stances != OTHER_ACTION) & (
        (stances != ADD) | (_sum_per_text(is_add_cue, tokens) > 0)
    )
    return Features(
        *(texts, tokens, text_indices, tags, stem_hashes, is_proper_noun),
        *(build_matrix(weights), build_matrix(weights * ~is_proper_noun), term_hashes),
        *(np.where(is_stated, stances, NO_REQUEST), stances),
        *(_sum_per_text(stem_hashes * mask, tokens) for mask in (in_aspect, is_action, is_name)),
    )


def _find_proper_nouns(
    texts: Texts, tokens: Tokens, tags: Int64Array, stem_hashes: UInt64Array, scopes: UInt64Array
) -> BoolArray:
    """Mask the stems that are mostly capitalized and often follow a preposition ("in Oslo").

    A word that is often capitalized and starts a handle of its scope names a company.
    """
    _, stems, counts = np.unique(
        combine_hashes(scopes, stem_hashes), return_inverse=True, return_counts=True
    )
    is_first = np.isin(np.arange(len(tags)), tokens.offsets)
    follows_preposition = (np.roll(tags, 1) & t.PREPOSITION != 0) & ~is_first
    is_capitalized = tags & t.CAPITAL != 0
    capitalized_fractions = np.bincount(stems, is_capitalized) / counts
    is_location = np.bincount(stems, follows_preposition & is_capitalized) >= counts / 4
    is_location &= capitalized_fractions >= 0.6

    # A prefix is compared by its first _HANDLE_PREFIX_BYTES, in lowercase.
    is_handle = tokens.kinds == MENTION
    offsets = (tokens.starts + is_handle)[:, None] + np.arange(_HANDLE_PREFIX_BYTES)
    is_long = offsets[:, -1] < tokens.ends
    prefixes = np.zeros((len(tags), 8), np.uint8)
    prefixes[is_long, :_HANDLE_PREFIX_BYTES] = texts.data[offsets[is_long]] | 0x20
    prefix_hashes = combine_hashes(scopes, prefixes.view(np.uint64)[:, 0])
    starts_handle = np.isin(prefix_hashes, prefix_hashes[is_handle & is_long]) & is_long
    is_company = starts_handle & (capitalized_fractions >= 0.5)[stems] & (counts >= 4)[stems]
    is_proper_noun: BoolArray = is_location[stems] | is_company
    return is_proper_noun


def _get_stances(requests: Requests, is_explicit: BoolArray, has_action: BoolArray) -> Int64Array:
    """The parser's default stance is ADD, which is a guess for "train your staff"."""
    is_guess = (requests.stances == ADD) & has_action
    return np.where(is_explicit, np.where(is_guess, OTHER_ACTION, requests.stances), NO_REQUEST)


def _sum_per_text(values: UInt64Array | BoolArray, tokens: Tokens) -> UInt64Array:
    sums = np.zeros(len(values) + 1, np.uint64)
    np.cumsum(values, out=sums[1:], dtype=np.uint64)
    return sums[tokens.offsets[1:]] - sums[tokens.offsets[:-1]]


@cache
def _load_synonyms() -> dict[str, str]:
    lines = (files(__package__) / "synonyms.txt").read_text("utf-8").splitlines()
    entries = (stem_words(line.split()) for line in lines if not line.startswith("#"))
    return {stem: stems[0] for stems in entries for stem in stems if stem}


def stem_with_synonyms(words: list[str]) -> list[str]:
    """Return the stem of each lowercase word's first synonym, or "" for a stop word."""
    synonyms = _load_synonyms()
    # A single digit distinguishes "line 2" from "line 5".
    return [
        word if word.isdigit() else synonyms.get(stem, stem)
        for word, stem in zip(words, stem_words(words), strict=True)
    ]


def _hash_stems(texts: Texts, tokens: Tokens) -> UInt64Array:
    indices = np.flatnonzero(np.isin(tokens.kinds, (WORD, NUMBER, HASHTAG)))
    _, firsts, inverse = np.unique(tokens.hashes[indices], return_index=True, return_inverse=True)
    strings = get_token_strings(texts, tokens, indices[firsts])
    stems = stem_with_synonyms([normalize_token(string).lstrip("#") for string in strings])
    hashes = np.zeros(len(tokens.hashes), np.uint64)
    hashes[indices] = (hash_strings(stems) * np.array(list(map(bool, stems)), np.bool_))[inverse]
    return hashes
