import numpy as np

from language.hashing import hash_strings
from language.phrases import Phrase, find_common_phrases
from language.texts import Texts
from language.tokens import tokenize_texts

BACKGROUND = [f"dish{number} was on the table" for number in range(40)]


def find_phrases(strings, **options):
    texts = Texts.from_strings(strings + BACKGROUND)
    return find_common_phrases(texts, tokenize_texts(texts), **options)


def test_phrases_use_the_most_frequent_surface_form():
    strings = ["happy hours", *["Happy Hour!"] * 4, "mac n cheese", *["mac and cheese"] * 2]
    assert find_phrases(strings) == [
        Phrase("happy hour", 5, tuple(hash_strings(["happi", "hour"]).tolist())),
        Phrase("mac and cheese", 3, tuple(hash_strings(["mac", "chees"]).tolist())),
    ]


def test_a_phrase_crosses_neither_punctuation_nor_texts():
    assert find_phrases(["soup, salad"] * 5 + ["ice", "cream"] * 5) == []


def test_phrase_needs_several_authors():
    strings = ["secret menu"] * 5 + ["ice cream"] * 3
    authors = np.array([7] * 5 + list(range(43)), np.uint64)
    assert [phrase.text for phrase in find_phrases(strings, authors=authors)] == ["ice cream"]


def test_an_empty_batch_has_no_phrases():
    texts = Texts.from_strings([])
    assert find_common_phrases(texts, tokenize_texts(texts)) == []
