"""Recognize nouns and proper names from capitalization and from the neighboring tokens."""

from typing import NamedTuple

import numpy as np

from language.arrays import BoolArray, Int64Array
from language.texts import Texts
from language.tokens import WORD, Tokens, hash_tokens
from language.vocabulary import Vocabulary

_DETERMINERS = "the a an their your its this these those some"
MIN_CAPITALIZED_COUNT, CAPITALIZED_FRACTION, TITLE_CASE_FRACTION = 3, 0.5, 0.75
MIN_HEAD_FRACTION, MIN_DETERMINER_FRACTION = 0.06, 0.25


class WordUsage(NamedTuple):
    """Masks by word id."""

    #: It often ends a phrase that starts with a determiner: "the clam chowder is".
    is_noun: BoolArray
    #: It is usually capitalized inside a sentence.
    is_proper_noun: BoolArray
    #: A proper noun that rarely follows a determiner: a person or a brand, but not "the Reuben".
    is_name: BoolArray


def classify_usage(vocabulary: Vocabulary, texts: Texts, tokens: Tokens) -> WordUsage:
    words = vocabulary.find_ids(tokens)
    text_indices = np.repeat(np.arange(texts.size), np.diff(tokens.offsets))
    is_word, first_bytes = tokens.kinds == WORD, texts.data[tokens.starts]
    is_content = is_word & (words >= 0)

    def shift_mask(mask: BoolArray, distance: int) -> BoolArray:
        """Return `mask` of the token `distance` positions earlier in the same text."""
        shifted: BoolArray = np.roll(mask, distance)
        shifted &= np.roll(text_indices, distance) == text_indices
        return shifted

    def count_tokens(mask: BoolArray) -> Int64Array:
        return np.bincount(words[mask & is_content], minlength=len(vocabulary))

    follows_determiner = shift_mask(np.isin(tokens.hashes, hash_tokens([_DETERMINERS])), 1)
    is_in_phrase = follows_determiner | shift_mask(follows_determiner & is_content, 1)
    head_counts = count_tokens(is_in_phrase & ~shift_mask(is_content, -1))

    is_capitalized = is_word & (first_bytes >= ord("A")) & (first_bytes <= ord("Z"))
    excess = np.bincount(text_indices, is_capitalized - TITLE_CASE_FRACTION * is_word, texts.size)
    is_inner = shift_mask(is_word | np.isin(tokens.hashes, hash_tokens([", &"])), 1)
    is_informative = is_inner & (excess <= 0)[text_indices]
    counts, capitalized = (
        count_tokens(is_informative),
        count_tokens(is_informative & is_capitalized),
    )
    is_proper = (capitalized >= MIN_CAPITALIZED_COUNT) & (
        capitalized > CAPITALIZED_FRACTION * counts
    )
    return WordUsage(
        head_counts >= MIN_HEAD_FRACTION * count_tokens(is_content),
        is_proper,
        is_proper
        & (count_tokens(is_in_phrase & is_informative) < MIN_DETERMINER_FRACTION * counts),
    )
