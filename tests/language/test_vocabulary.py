# ruff: noqa: RUF001
import itertools
import random

import numpy as np
import pytest

from language.hashing import hash_strings
from language.stems import stem_words
from language.texts import Texts
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary


def encode_forms(vocabulary, *strings):
    texts = Texts.from_strings(strings)
    offsets, words = vocabulary.encode(texts, tokenize_texts(texts))
    return [
        vocabulary.get_surface_forms(words[start:end]) for start, end in itertools.pairwise(offsets)
    ]


def make_unique_words(first, count):
    return [f"zq{number}x" for number in range(first, first + count)]


def test_only_content_words_and_hashtags_count():
    text = f"I’d sooo get THE #Oysters @joes, 12 for $20 😀 http://a.example b {'ha' * 40} 寿"
    assert encode_forms(Vocabulary(), text, "the of", "") == [["oysters", "寿"], [], []]


def test_surface_forms_share_a_word_id_and_hash():
    vocabulary = Vocabulary()
    encode_forms(
        vocabulary, "Burger burgers #burger burger's", "café cafe cafe\u0301s", "good goooood"
    )
    assert vocabulary.hashes.tolist() == hash_strings(["burger", "cafe", "good"]).tolist()


def test_most_frequent_form_is_displayed_and_changes_are_reported():
    vocabulary = Vocabulary()
    assert encode_forms(vocabulary, "soup fried") == [["soup", "fried"]]
    assert vocabulary.pop_changed_forms().tolist() == []
    encode_forms(vocabulary, "FRIES Fries soup tea")
    assert vocabulary.get_surface_forms([0, 1]) == ["soup", "fries"]
    assert vocabulary.pop_changed_forms().tolist() == [1]
    assert vocabulary.pop_changed_forms().tolist() == []


def test_encoding_matches_the_reference_stemmer():
    rng, vocabulary = random.Random(0), Vocabulary()
    words = ["".join(rng.choices("aeinst", k=rng.randint(1, 5))) for _ in range(900)]
    for _ in range(20):
        strings = [" ".join(rng.choices(words, k=rng.randrange(9))) for _ in range(30)]
        texts = Texts.from_strings(strings)
        documents = vocabulary.encode(texts, tokenize_texts(texts))
        stems = [list(filter(None, stem_words(string.split()))) for string in strings]
        assert np.diff(documents.offsets).tolist() == list(map(len, stems))
        expected = hash_strings(itertools.chain(*stems))
        np.testing.assert_array_equal(vocabulary.hashes[documents.words], expected)


def test_unique_words_fill_half_and_a_repeated_word_is_admitted():
    vocabulary = Vocabulary(max_words=1000)
    assert not vocabulary.is_admission_restricted
    encoded = []
    for batch in range(4):
        spam = [f"{word} {word} {word}" for word in make_unique_words(20_000 * batch, 20_000)]
        encoded += encode_forms(vocabulary, *spam, *["cronut"] * (batch > 0))[20_000:]
    assert encoded == [[], [], ["cronut"]]
    assert vocabulary.is_admission_restricted
    assert len(vocabulary) == 501


@pytest.mark.parametrize("batches", [1, 10])
def test_repeated_spam_leaves_capacity_for_a_frequent_word(batches):
    vocabulary = Vocabulary(max_words=1000)
    for batch in range(batches):
        encode_forms(vocabulary, *make_unique_words(10_000 * batch, 5000 // batches) * 5)
    assert 500 < len(vocabulary) < 1000
    assert encode_forms(vocabulary, *["cronut"] * 30) == [["cronut"]] * 30


def test_size_never_exceeds_max_words():
    vocabulary = Vocabulary(max_words=100)
    for batch in range(3):
        encode_forms(vocabulary, *make_unique_words(200 * batch, 200) * 30)
    assert len(vocabulary) == 100


def test_katakana_noun_is_the_only_word_that_japanese_tips_share():
    tips = [
        "このラーメンはおいしい",
        "ラーメンがとてもおいしいです",
        "ここのラーメンとギョーザがおすすめ",
    ]
    documents = encode_forms(Vocabulary(), *tips)
    assert set.intersection(*map(set, documents)) == {"ラーメン"}
    assert encode_forms(Vocabulary(), "このラーメンがベストです") == [["ラーメン", "ベスト"]]
