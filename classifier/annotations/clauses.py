"""Rule-based clause and sentence boundaries, and the segments that are cut at some of them."""

from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from classifier.word_classes import parse_classes
from language.arrays import BoolArray, Float32Array, Int64Array, UInt8Array
from language.hashing import HashIndex, hash_strings
from language.jit import jit_kernel
from language.texts import Texts
from language.tokens import MENTION, PUNCTUATION, URL, Tokens
from language.word_filter import PERSON_NAME, parse_rules

CONJUNCTION, SUBORDINATOR, ABBREVIATION, NEGATION, OPENER, NON_TERM, GIVEN_NAME = (
    1 << x for x in range(7)
)
NO_BOUNDARY, CLAUSE_BOUNDARY, SENTENCE_BOUNDARY = range(3)

_NEGATION_SCOPE = 4
_SENTENCE_SIGNS, _CLAUSE_SIGNS = tuple(b".!?"), tuple(b",;:()")
_PERIOD, _HYPHEN, _NEWLINE = b".-\n"
# The first byte of the general punctuation block: dashes, the ellipsis and curly quotes.
_GENERAL_PUNCTUATION = 0xE2
_DASH_AND_ELLIPSIS_LAST_BYTES = (0x93, 0x94, 0xA6)


class ParsedTexts(NamedTuple):
    """A batch of texts. The arrays after `tokens` have one element per token."""

    texts: Texts
    tokens: Tokens
    #: A bit mask of word classes.
    tags: UInt8Array
    #: The boundary before a content token; NO_BOUNDARY before a text's first.
    boundaries: UInt8Array
    #: False for separators, handles and links, with which a quote neither starts nor ends.
    is_content: BoolArray
    is_negated: BoolArray


@cache
def _load_word_tags() -> tuple[HashIndex, UInt8Array]:
    """Return the listed words' index and their tags. The last tag, 0, is for the id -1."""
    classes = parse_classes((files(__package__) / "word_classes.txt").read_text("utf-8"))
    rules = parse_rules((files("language") / "data/word_filter/names.txt").read_text("utf-8"))
    names = [name + end for flag, name in rules if flag == PERSON_NAME for end in ("", "'s")]
    index = HashIndex()
    ids = [index.add(hash_strings(words)) for words in (*classes.values(), names)]
    tags = np.zeros(len(index) + 1, np.uint8)
    for bit, word_ids in enumerate(ids):
        tags[word_ids] |= 1 << bit
    return index, tags


@jit_kernel
def _mark_boundaries(parsed: ParsedTexts) -> None:
    texts, tokens, tags, boundaries, is_content, is_negated = parsed
    data = texts.data
    for text in range(len(tokens.offsets) - 1):
        first = tokens.offsets[text]
        pending, has_content, negation_end = NO_BOUNDARY, False, 0
        for token in range(first, tokens.offsets[text + 1]):
            start, kind = tokens.starts[token], tokens.kinds[token]
            previous_end = tokens.ends[token - 1] if token > first else start
            for position in range(previous_end, start):
                if data[position] == _NEWLINE:
                    pending = SENTENCE_BOUNDARY
            separator, lead = NO_BOUNDARY, data[start] + 0
            if tags[token] & CONJUNCTION:
                separator = CLAUSE_BOUNDARY
            elif kind == PUNCTUATION:
                last_byte = data[tokens.ends[token] - 1] + 0
                is_dash = (lead == _HYPHEN and previous_end < start) or (
                    lead == _GENERAL_PUNCTUATION and last_byte in _DASH_AND_ELLIPSIS_LAST_BYTES
                )
                is_abbreviation = (
                    lead == _PERIOD and token > first and tags[token - 1] & ABBREVIATION
                )
                if is_dash or is_abbreviation or lead in _CLAUSE_SIGNS:
                    separator = CLAUSE_BOUNDARY
                elif lead in _SENTENCE_SIGNS:
                    separator = SENTENCE_BOUNDARY
            pending = max(pending, separator, CLAUSE_BOUNDARY * (tags[token] & SUBORDINATOR > 0))
            if separator == NO_BOUNDARY and kind != MENTION and kind != URL:
                is_content[token] = True
                boundaries[token] = pending * has_content
                is_negated[token] = pending == NO_BOUNDARY and token < negation_end
                if tags[token] & NEGATION:
                    negation_end = token + 1 + _NEGATION_SCOPE
                elif pending != NO_BOUNDARY:
                    negation_end = 0
                pending, has_content = NO_BOUNDARY, True


def parse_texts(texts: Texts, tokens: Tokens) -> ParsedTexts:
    index, word_tags = _load_word_tags()
    tags = word_tags[index.find_ids(tokens.hashes)]
    is_content, is_negated = np.zeros((2, len(tags)), np.bool_)
    parsed = ParsedTexts(texts, tokens, tags, np.zeros_like(tags), is_content, is_negated)
    _mark_boundaries(parsed)
    return parsed


class Segments(NamedTuple):
    """A partition of the tokens. Every text has at least one segment, which may be empty.

    Segment `i` has the tokens `offsets[i]:offsets[i + 1]`, and text `j` has the segments
    `text_offsets[j]:text_offsets[j + 1]`.
    """

    offsets: Int64Array
    text_offsets: Int64Array

    @staticmethod
    def from_splits(tokens: Tokens, splits: Int64Array) -> "Segments":
        """Cut the texts before the sorted token indices `splits`, none of which starts a text."""
        offsets = np.sort(np.concatenate([tokens.offsets, splits]), kind="stable")
        text_offsets = np.arange(len(tokens.offsets)) + splits.searchsorted(tokens.offsets)
        return Segments(offsets, text_offsets)

    @property
    def text_indices(self) -> Int64Array:
        return np.repeat(np.arange(len(self.text_offsets) - 1), np.diff(self.text_offsets))

    def select_best(self, scores: Float32Array) -> Int64Array:
        """Return the index of each text's first segment with the highest of `scores`."""
        starts = self.text_offsets[:-1]
        is_best = scores == np.maximum.reduceat(scores, starts)[self.text_indices]
        indices = np.flatnonzero(is_best)
        return indices[indices.searchsorted(starts)]


def average_rows(values: Float32Array, offsets: Int64Array, mask: BoolArray) -> Float32Array:
    """Average the rows `offsets[i]:offsets[i + 1]` that are in `mask`; no rows give 0."""
    shape = len(offsets) - 1, len(values)
    selection = csr_array((mask.astype(np.float32), np.arange(len(values)), offsets), shape)
    means: Float32Array = (selection @ values) / selection.sum(axis=1).clip(1)[:, None]
    return means


def find_quotes(parsed: ParsedTexts, segments: Segments) -> tuple[Int64Array, Int64Array]:
    """Return each segment's (start, end) byte offsets in its text, from content to content."""
    starts, ends = np.zeros((2, len(segments.offsets) - 1), np.int64)
    _trim_segments(parsed, segments, starts, ends)
    return starts, ends


_OPENING, _CLOSING = b"()"


@jit_kernel
def _trim_segments(
    parsed: ParsedTexts, segments: Segments, starts: Int64Array, ends: Int64Array
) -> None:
    texts, tokens = parsed.texts, parsed.tokens
    for text in range(len(segments.text_offsets) - 1):
        for segment in range(segments.text_offsets[text], segments.text_offsets[text + 1]):
            is_open = False
            for token in range(segments.offsets[segment], segments.offsets[segment + 1]):
                lead, is_started = texts.data[tokens.starts[token]], ends[segment] > 0
                if parsed.is_content[token] or (is_open and lead == _CLOSING):
                    if not is_started:
                        starts[segment] = tokens.starts[token] - texts.offsets[text]
                    ends[segment] = tokens.ends[token] - texts.offsets[text]
                is_open = is_started and (lead == _OPENING or (is_open and lead != _CLOSING))
