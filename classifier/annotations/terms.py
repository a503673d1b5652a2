"""Turn tagged tokens into clean noun phrases, and compute the keys that merge their variants."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.annotations.clauses import CONJUNCTION, GIVEN_NAME, NON_TERM, ParsedTexts
from classifier.annotations.outputs import Predictions
from language.arrays import BoolArray, Int64Array
from language.jit import jit_kernel
from language.tokens import NUMBER, PUNCTUATION, WORD

MAX_TERM_TOKENS = 6
_CONNECTORS = tuple(b"-&/'")
_UPPERCASE_A, _UPPERCASE_Z = b"AZ"

# Applied in order. A key is a stem: "cookies" and "cookie" become "cooki", "fries" and "fry" "fri".
_KEY_RULES = (
    (r"^(?:the|an?) |\pM|['\x{2019}]s?\b", ""),
    (r"&|\bn\b", "and"),
    (r"([^su])s\b|(men|tiramis)us\b", r"\1\2"),
    (r"[^\pL\pN]|e\b|(men|tiramis)u\b", r"\1"),
    (r"y", "i"),
)


class Terms(NamedTuple):
    """Term `i` has the tokens `starts[i]:stops[i]`, in the segment `segments[i]` (ascending)."""

    segments: Int64Array
    starts: Int64Array
    stops: Int64Array


@jit_kernel
def _collect_terms(
    parsed: ParsedTexts,
    offsets: Int64Array,
    is_term: BoolArray,
    is_common_word: BoolArray,
    is_about_people: BoolArray,
    terms: Terms,
) -> int:
    """Write the terms, and return their count."""
    data, tokens, tags = parsed.texts.data, parsed.tokens, parsed.tags

    def is_connector(token: int) -> bool:
        return bool(
            tokens.kinds[token] == PUNCTUATION and data[tokens.starts[token]] + 0 in _CONNECTORS
        )

    def is_attached(token: int) -> bool:
        """Whether the token continues a compound such as "wi-fi"."""
        is_adjacent = tokens.ends[token - 1] == tokens.starts[token]
        return bool(is_adjacent and data[tokens.starts[token - 1]] == _CONNECTORS[0])

    def is_trimmed(token: int, segment: int) -> bool:
        is_capitalized = _UPPERCASE_A <= data[tokens.starts[token]] <= _UPPERCASE_Z
        is_name = tags[token] & GIVEN_NAME > 0 or (is_capitalized and not is_common_word[token])
        is_function_word = tags[token] & (NON_TERM | CONJUNCTION) > 0
        return bool(
            tokens.kinds[token] != WORD
            or is_function_word
            or (is_name and is_about_people[segment])
        )

    count = 0
    for segment in range(len(offsets) - 1):
        token, segment_stop = offsets[segment], offsets[segment + 1]
        while token < segment_stop:
            start = token
            token += 1
            if not is_term[start] or tokens.kinds[start] > NUMBER:
                continue
            while token < segment_stop and (tokens.kinds[token] <= NUMBER or is_connector(token)):
                if not is_attached(token) and not is_term[token]:
                    break
                token += 1
            stop = token
            while start < stop and is_trimmed(start, segment):
                start += 1
            while start < stop and is_trimmed(stop - 1, segment):
                if tokens.kinds[stop - 1] == WORD and is_attached(stop - 1):
                    break
                stop -= 1
            name_count = 0
            for index in range(start, stop):
                name_count += tags[index] & GIVEN_NAME > 0
            if name_count < stop - start <= MAX_TERM_TOKENS:
                terms.segments[count], terms.starts[count], terms.stops[count] = (
                    segment,
                    start,
                    stop,
                )
                count += 1
    return count


def find_terms(
    parsed: ParsedTexts,
    predictions: Predictions,
    is_common_word: BoolArray,
    is_about_people: BoolArray,
) -> Terms:
    """Find the terms of every segment.

    `is_common_word` has an element per token, `is_about_people` one per segment. In a segment about
    people, given names and uncommon capitalized words are removed; a dish may contain either.
    """
    terms = Terms(*np.empty((3, np.count_nonzero(predictions.is_term)), np.int64))
    is_term = np.ascontiguousarray(predictions.is_term)
    offsets = predictions.segments.offsets
    count = _collect_terms(parsed, offsets, is_term, is_common_word, is_about_people, terms)
    return Terms(*(column[:count] for column in terms))


def compute_term_keys(terms: pa.Array) -> pa.Array:
    """Return keys that ignore case, accents, a leading article, plurals, hyphens and spaces."""
    encoded = pc.dictionary_encode(pc.utf8_lower(terms))
    keys = pc.utf8_normalize(encoded.dictionary, "NFKD")
    for pattern, replacement in _KEY_RULES:
        keys = pc.replace_substring_regex(keys, pattern, replacement)
    return keys.take(encoded.indices)
