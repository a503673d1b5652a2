"""Lexicon-based sentiment for reviews: word valences, modified by negation and other cues."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array, Int32Array, UInt8Array, UInt64Array
from language.hashing import HashIndex, combine_hashes, find_slot
from language.jit import jit_kernel, jit_no_refcount
from language.lexicon_file import LexiconEntry, Role, parse_lexicon
from language.texts import Texts
from language.tokens import EMOJI, WORD, Tokens, tokenize_texts

SENTIMENTS = ("negative", "neutral", "positive")
NEUTRAL_BAND = 0.1

# A factor multiplies a valence; an offset is what a cue adds by itself. Windows are in tokens.
_NEGATION_WINDOW, _LIST_WINDOW, _LIST_ITEM_WINDOW = 4, 3, 2
_NEGATED_POSITIVE_FACTOR, _NEGATED_NEGATIVE_FACTOR, _NEGATION_OFFSET = -0.8, -0.4, -0.5
_EXCESS_VALENCE = -1.8
_WISHED_POSITIVE_FACTOR, _WISH_OFFSET = -0.4, -0.4
_CONDITIONAL_FACTOR, _CONCESSION_FACTOR = 0.15, 0.4
_BEFORE_CONTRAST_FACTOR, _AFTER_CONTRAST_FACTOR, _CONTRAST_OFFSET = 0.4, 1.4, -0.2
_EXCLAMATION_FACTOR, _EXCLAMATION_OFFSET = 1.15, 0.3
_ALL_CAPS_FACTOR, _QUESTIONED_POSITIVE_FACTOR = 1.2, 0.15
# VADER's normalization constant, so that scores are on the same scale.
_SATURATION = 15.0


class _Trie(NamedTuple):
    """A trie of expressions in a hash table, with one node for each prefix of an expression."""

    slots: Int32Array
    hashes: UInt64Array
    roles: UInt8Array  # _PREFIX_ONLY if no expression ends at the node.
    values: Float32Array
    has_children: UInt8Array


_PREFIX_ONLY = 255


@jit_no_refcount
def _has_role(trie: _Trie, first_nodes: Int32Array, start: int, stop: int, role: int) -> bool:
    """Whether a token in `start:stop` has `role` as a single-token expression."""
    for token in range(start, stop):
        if first_nodes[token] >= 0 and trie.roles[first_nodes[token]] == role:
            return True
    return False


@jit_no_refcount
def _match_longest(
    trie: _Trie, hashes: UInt64Array, node: int, start: int, stop: int
) -> tuple[int, float, int]:
    """Return (role, value, end token) of the longest expression that begins at token `start`."""
    role, value, end = Role.NONE.value, 0.0, start + 1
    for token in range(start + 1, stop + 1):
        if node < 0:
            break
        if trie.roles[node] != _PREFIX_ONLY:
            role, value, end = int(np.int64(trie.roles[node])), trie.values[node], token
        if not trie.has_children[node] or token == stop:
            break
        child_hash = combine_hashes(trie.hashes[node], hashes[token])
        node = trie.slots[find_slot(trie.slots, trie.hashes, child_hash)]
    return role, value, end


@jit_kernel
def _score_texts(
    data: UInt8Array, tokens: Tokens, first_nodes: Int32Array, trie: _Trie, scores: Float32Array
) -> None:
    """Sum the valences of each text. `degree` scales only the next valence.

    A negation applies to the next valence within `negation_window` tokens. An "or" before token
    `list_end` then extends it to another valence of the same sign: "no issues or delays".
    """
    offsets, hashes, kinds, starts, ends = tokens
    for text in range(len(scores)):
        token, stop = offsets[text], offsets[text + 1]
        total = sentence = list_valence = 0.0
        degree = clause_weight = sentence_weight = 1.0
        negation_window = list_end = list_item_end = 0
        is_wish = False
        while token < stop:
            first = token
            role, value, token = _match_longest(trie, hashes, first_nodes[first], first, stop)
            weight = clause_weight * sentence_weight
            if role in (Role.NONE.value, Role.DISJUNCTION.value):
                degree, negation_window = 1.0, negation_window - 1
                if role == Role.DISJUNCTION and first < list_end:
                    list_item_end = token + _LIST_ITEM_WINDOW
            elif role in (Role.VALENCE.value, Role.EXCESS.value):
                value *= degree
                if role == Role.EXCESS:
                    if token == stop or kinds[token] != WORD:
                        continue
                    value, token = _EXCESS_VALENCE, token + 1
                if kinds[first] == EMOJI:
                    total += value
                    continue
                if max(data[starts[first]], data[ends[first] - 1]) <= ord("Z"):
                    value *= _ALL_CAPS_FACTOR
                # An expression such as "no complaints" includes its own negation.
                is_lexicalized = _has_role(trie, first_nodes, first, first + 1, Role.NEGATION.value)
                is_list_item = first < list_item_end and value * list_valence > 0
                if is_lexicalized:
                    list_valence, list_end = -value, token + _LIST_WINDOW
                if negation_window > 0 or (is_list_item and not is_lexicalized):
                    list_valence, list_end = value, token + _LIST_WINDOW
                    value *= _NEGATED_POSITIVE_FACTOR if value > 0 else _NEGATED_NEGATIVE_FACTOR
                    value -= _NEGATION_OFFSET if negation_window > 0 else 0.0
                elif is_wish:
                    value *= _WISHED_POSITIVE_FACTOR if value > 0 else _CONDITIONAL_FACTOR
                sentence += value * weight
                degree, negation_window, list_item_end = 1.0, 0, 0
            elif role == Role.DEGREE:
                degree *= value if degree < 2 else 1.0
            elif role == Role.NEGATION:
                sentence += _NEGATION_OFFSET * weight
                negation_window = _NEGATION_WINDOW
            elif role == Role.WISH:
                sentence += _WISH_OFFSET * weight
                is_wish = True
            elif role in (Role.CONDITION.value, Role.CONCESSION.value):
                clause_weight = (
                    _CONDITIONAL_FACTOR if role == Role.CONDITION else _CONCESSION_FACTOR
                )
                negation_window = list_end = list_item_end = 0
            elif (
                role == Role.PAUSE
                and first < list_end
                and _has_role(
                    trie,
                    first_nodes,
                    token,
                    min(token + _LIST_WINDOW, stop),
                    Role.DISJUNCTION.value,
                )
            ):
                # A comma inside a negated list: "no delays, mistakes or excuses".
                list_end, list_item_end = token + _LIST_WINDOW, token + _LIST_ITEM_WINDOW
            else:
                degree, clause_weight, is_wish = 1.0, 1.0, False
                negation_window = list_end = list_item_end = 0
                if role == Role.CONTRAST:
                    sentence = sentence * _BEFORE_CONTRAST_FACTOR + _CONTRAST_OFFSET
                    sentence_weight = _AFTER_CONTRAST_FACTOR
                elif role != Role.PAUSE:
                    if role == Role.EXCLAMATION:
                        sentence *= _EXCLAMATION_FACTOR
                        sentence += _EXCLAMATION_OFFSET if total == sentence == 0 else 0.0
                    elif role == Role.QUESTION and sentence > 0:
                        sentence *= _QUESTIONED_POSITIVE_FACTOR
                    total, sentence, sentence_weight = total + sentence, 0.0, 1.0
        total += sentence
        scores[text] = total / np.sqrt(total * total + _SATURATION)


def _load_bundled(name: str) -> dict[str, LexiconEntry]:
    return parse_lexicon((files("language") / "data" / name).read_text("utf-8"))


def _load_vader() -> dict[str, LexiconEntry]:
    """Load VADER's words (Hutto and Gilbert, 2014), without emoticons such as "8)"."""
    expressions = parse_lexicon((files("vaderSentiment") / "vader_lexicon.txt").read_text("utf-8"))
    return {word: entry for word, entry in expressions.items() if word.isalpha() and word[2:]}


def _add_variants(expressions: dict[str, LexiconEntry]) -> dict[str, LexiconEntry]:
    """Add spelling variants of each expression: "dont", "top-notch", "#neveragain"."""
    variants: dict[str, LexiconEntry] = {}
    for expression, entry in expressions.items():
        variants[expression.replace("n't", "nt")] = entry
        if entry.role <= Role.VALENCE and expression[:1].isalpha() and expression.count(" ") < 3:
            variants[expression.replace(" ", "-")] = entry
            variants["#" + expression.replace(" ", "")] = entry
    return variants | expressions


@cache
def _load_built_in(grammar_only: bool) -> dict[str, LexiconEntry]:
    valences = {} if grammar_only else _load_vader() | _load_bundled("reviews.txt")
    return _add_variants(valences | _load_bundled("grammar.txt"))


class Lexicon:
    """Scores the sentiment of texts.

    `entries` is the content of a user's lexicon file. It overrides the built-in valences or, with
    `replace`, replaces all of them. English negations, intensifiers and other modifiers remain.
    """

    def __init__(self, entries: str = "", replace: bool = False) -> None:
        self.entries, self.replace = entries, replace
        expressions = _load_built_in(replace) | _add_variants(parse_lexicon(entries))
        tokens = tokenize_texts(Texts.from_strings(expressions))
        starts, lengths = tokens.offsets[:-1], np.diff(tokens.offsets)
        self._index = HashIndex()
        hashes, ids = np.zeros(len(expressions), np.uint64), np.zeros(len(expressions), np.int32)
        parent_ids, rows = [], np.flatnonzero(lengths)
        for depth in range(lengths.max()):
            hashes[rows] = combine_hashes(hashes[rows], tokens.hashes[starts[rows] + depth])
            ids[rows] = self._index.add(hashes[rows])
            rows = rows[lengths[rows] > depth + 1]
            parent_ids.append(ids[rows])
        size, has_tokens = len(self._index), lengths > 0
        self._trie = _Trie(
            slots=self._index.slots,
            hashes=self._index.hashes,
            roles=np.full(size, _PREFIX_ONLY, np.uint8),
            values=np.zeros(size, np.float32),
            has_children=np.zeros(size, np.uint8),
        )
        roles, values = zip(*expressions.values(), strict=True)
        self._trie.roles[ids[has_tokens]] = np.array(roles, np.uint8)[has_tokens]
        self._trie.values[ids[has_tokens]] = np.array(values)[has_tokens]
        self._trie.has_children[np.concatenate(parent_ids)] = True

    def score(self, texts: Texts, tokens: Tokens) -> Float32Array:
        """Return one score per text, from -1 (negative) to 1 (positive)."""
        scores = np.empty(texts.size, np.float32)
        first_nodes = self._index.find_ids(tokens.hashes)
        _score_texts(texts.data, tokens, first_nodes, self._trie, scores)
        return scores


def classify_sentiments(scores: Float32Array) -> NDArray[np.int8]:
    """Return the index in `SENTIMENTS` of each score."""
    return (scores > -NEUTRAL_BAND).astype(np.int8) + (scores >= NEUTRAL_BAND)
