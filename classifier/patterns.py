"""Cue patterns and templates, matched all at once by a bit-parallel automaton (Shift-And).

A pattern is a sequence of space-separated elements:

    please        that word             SHOULD      any word of that class
    add|VERB      any of these          !I|WE       anything but these
    ^             the start of a clause, and the greetings and mentions that open it
    ARTICLE*      a gap of any number of these
    ..            a gap within a clause
    ...           a gap within a sentence

Fillers such as "really" may stand between any two elements.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from classifier.word_classes import SHAPES, WordClasses
from language.arrays import BoolArray, Int32Array, Int64Array, UInt64Array
from language.jit import jit_kernel
from language.texts import Texts
from language.tokens import get_token_strings, tokenize_texts

_LANE_BITS = 64
# The lane count is padded to a multiple of this, so vectorized loops have no remainder.
_LANES_PER_VECTOR = 8
_SENTENCE_ENDS = ("STOP", "QUERY")
_CLAUSE_ENDS = (*_SENTENCE_ENDS, "PAUSE", "BUT")
_CLAUSE_STARTS = (*_SENTENCE_ENDS, "BREAK")
_CLAUSE_OPENERS = (
    *("OPENER", "INTERJECTION", "PAUSE", "QUOTE"),
    *("MENTION", "HASHTAG", "URL", "NUMBER", "EMOJI", "PUNCTUATION"),
)
_NAME = re.compile(r"[^\s|!*^.]+")


class Automaton(NamedTuple):
    """One state bit per pattern element, in 64-bit lanes that no pattern straddles.

    A bit is set while the text so far matches its pattern up to that element. `masks[symbol, 0]`
    has the elements that `symbol` matches, and `masks[symbol, 1]` those that stay set across it.
    """

    masks: UInt64Array
    start_bits: UInt64Array
    end_bits: UInt64Array
    pattern_of_bit: Int32Array
    period_symbol: int


@jit_kernel
def _run_shift_and(
    automaton: Automaton, offsets: Int64Array, symbols: Int32Array, matched: UInt64Array
) -> None:
    masks, start_bits, end_bits, _, period_symbol = automaton
    one = np.uint64(1)
    for text in range(len(matched)):
        start, stop = offsets[text], offsets[text + 1]
        # A virtual period precedes and follows the text.
        for lane in range(len(start_bits)):
            matched[text, lane] = start_bits[lane] & masks[period_symbol, 0, lane]
        for token in range(start, stop + 1):
            symbol = np.uint64(symbols[np.uint64(token)] if token < stop else period_symbol)
            for lane in range(len(start_bits)):
                state = matched[text, lane]
                advanced = (state << one | start_bits[lane]) & masks[symbol, 0, lane]
                matched[text, lane] = advanced | state & masks[symbol, 1, lane]
        for lane in range(len(start_bits)):
            matched[text, lane] &= end_bits[lane]


def match_patterns(automaton: Automaton, offsets: Int64Array, symbols: Int32Array) -> UInt64Array:
    """Return (texts, lanes) bit masks, with the end bit of each matching pattern set."""
    matched = np.empty((len(offsets) - 1, len(automaton.start_bits)), np.uint64)
    _run_shift_and(automaton, offsets, symbols, matched)
    return matched


def retokenize_template(template: str) -> str:
    """Split each non-ASCII word of `template` into consecutive elements, one per token.

    A model file may store a word that mixes kana with another script, which is several tokens.
    """
    if template.isascii():
        return template

    def split_word(word: re.Match[str]) -> str:
        texts = Texts.from_strings([word[0]])
        tokens = tokenize_texts(texts)
        return " ".join(get_token_strings(texts, tokens, np.arange(len(tokens.hashes))))

    return " ".join(_NAME.sub(split_word, template).split()[:_LANE_BITS])


def find_literals(patterns: Sequence[str], classes: Sequence[str]) -> list[str]:
    """Return the words in `patterns` that are not class names."""
    names = dict.fromkeys(_NAME.findall(" ".join(patterns)))
    return [name for name in names if name not in classes and name not in SHAPES]


def _parse_elements(pattern: str, classes: WordClasses) -> list[tuple[BoolArray, BoolArray]]:
    """Return two symbol masks per element: what matches it, and what may follow it as a gap."""
    fillers = classes.select_symbols(["FILLER"])

    def select_choice(choice: str) -> BoolArray:
        selected = classes.select_symbols(_NAME.findall(choice))
        return ~(selected | fillers) if choice.startswith("!") else selected

    elements: list[tuple[BoolArray, BoolArray]] = []
    for part in pattern.split():
        if part == "^":
            gap = fillers | classes.select_symbols(_CLAUSE_OPENERS)
            elements.append((classes.select_symbols(_CLAUSE_STARTS), gap))
        elif part not in ("..", "...") and not part.endswith("*"):
            elements.append((select_choice(part), fillers.copy()))
        elif not elements:
            raise ValueError(f"the pattern {pattern!r} starts with a gap")
        elif part.endswith("*"):
            elements[-1][1][select_choice(part)] = True
        else:
            elements[-1][1][
                ~classes.select_symbols(_CLAUSE_ENDS if part == ".." else _SENTENCE_ENDS)
            ] = True
    if not 0 < len(elements) <= _LANE_BITS:
        raise ValueError(f"the pattern {pattern!r} must have from 1 to {_LANE_BITS} elements")
    # A completed match stays set until the end of the text.
    elements[-1][1][:] = True
    return elements


def compile_patterns(patterns: Sequence[str], classes: WordClasses) -> Automaton:
    parsed = [_parse_elements(pattern, classes) for pattern in patterns]
    starts, end = [], 0
    for elements in parsed:
        if end % _LANE_BITS + len(elements) > _LANE_BITS:
            end += -end % _LANE_BITS
        starts.append(end)
        end += len(elements)
    bits = end + -end % (_LANES_PER_VECTOR * _LANE_BITS)
    masks = np.zeros((bits, 2, classes.size), np.bool_)
    start_bits, pattern_of_bit = np.zeros(bits, np.bool_), np.full(bits, -1, np.int32)
    for pattern, (start, elements) in enumerate(zip(starts, parsed, strict=True)):
        masks[start : start + len(elements)] = elements
        start_bits[start] = True
        pattern_of_bit[start + len(elements) - 1] = pattern

    def pack_bits(flags: BoolArray) -> UInt64Array:
        return np.ascontiguousarray(np.packbits(flags, axis=-1, bitorder="little")).view(np.uint64)

    end_bits = pack_bits(pattern_of_bit >= 0)
    return Automaton(
        pack_bits(masks.T),
        pack_bits(start_bits),
        end_bits,
        pattern_of_bit,
        classes.symbol_by_word["."],
    )
