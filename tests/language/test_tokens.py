# ruff: noqa: RUF001
import random
import re

import numpy as np
import pytest

from language.characters import normalize_token
from language.hashing import hash_strings
from language.texts import Texts
from language.tokens import (
    EMOJI,
    HASHTAG,
    MENTION,
    NUMBER,
    PII,
    PII_HASH,
    PUNCTUATION,
    URL,
    WORD,
    get_token_strings,
    hash_tokens,
    tokenize_texts,
)

PIECES = [
    *"aZ eé'’.,!?@#:;()[]/-_+<3 \n\0ßİЖΣς寿タのー😀🏽\u200d\u0301\ufe0f＠５\U00020000\U000e0061",
    *[" at ", " dot ", "gmail", "com", "http://", "www.", "617", "555", "0123", "800-", "the "],
]


def split_tokens(string):
    texts = Texts.from_strings([string])
    tokens = tokenize_texts(texts)
    surface_forms = get_token_strings(texts, tokens, np.arange(len(tokens.kinds)))
    return list(zip(surface_forms, tokens.kinds.tolist(), strict=True))


def make_random_strings(seed, count=3000):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(14))) for _ in range(count)]


@pytest.mark.parametrize(
    ("kind", "tokens"),
    [
        (WORD, "Don't Joe’s café cafe\u0301 B52 Привет ラーメン 맛있어요 स्वादिष्ट soft\u00adware"),
        (NUMBER, "7 4.50 1,000 10:30 5pm 21st ５"),
        (HASHTAG, "#HappyHour #no_filter #寿司 #2for1"),
        (MENTION, "@acme @Joe_99"),
        (URL, "http://t.co/a1 HTTPS://x.example/a?b=c#d www.joes.pizza my-joes.com/menu bit.ly/x"),
        (EMOJI, "😀 ☕ :) :-( ;D :'( <3 :/"),
        (PUNCTUATION, ". ! $ — “ @ # 。"),
    ],
)
def test_each_kind_of_token_stays_whole(kind, tokens):
    assert split_tokens(tokens) == [(token, kind) for token in tokens.split()]


@pytest.mark.parametrize(
    ("string", "expected"),
    [
        ("good.Really,good!!", "good . Really , good ! !"),
        ("'tis the chefs' best", "' tis the chefs ' best"),
        ("gluten-free/vegan", "gluten - free / vegan"),
        ("(see http://a.example/b).", "( see http://a.example/b ) ."),
        ("tip:Don't", "tip : Don't"),
        ("ここのラーメンとギョーザがおすすめ", "ここの ラーメン と ギョーザ がおすすめ"),
        ("らーめんとﾗｰﾒﾝ、iPhoneのケース500えん", "らーめんと ﾗｰﾒﾝ 、 iPhone の ケース 500 えん"),
        ("@acmeさん #つけメン @ラーメン", "@acme さん #つけメン @ ラーメン"),
        ("#1 spot", "# 1 spot"),
        ("寿司😀😀a\0b", "寿 司 😀 😀 a b"),
    ],
)
def test_boundaries(string, expected):
    assert [token for token, _ in split_tokens(string)] == expected.split()


def test_spelling_variants_share_a_hash():
    surface_forms = "DON’T CAFÉ ΟΔΟΣ ＰＩＺＺＡ 𝐛𝐨𝐥𝐝 👍🏽 ❤️"
    assert (
        hash_tokens([surface_forms]).tolist()
        == hash_tokens(["don't café οδος pizza bold 👍 ❤"]).tolist()
    )


def test_empty_batches_and_texts():
    assert tokenize_texts(Texts.from_strings([])).offsets.tolist() == [0]
    tokens = tokenize_texts(Texts.from_strings(["", " \n", "a", "\ud800"]))
    assert tokens.offsets.tolist() == [0, 0, 0, 1, 2]


def test_plain_text_is_split_as_a_regular_expression_would():
    rng = random.Random(0)
    strings = ["".join(rng.choices("abXY  ,.!?'-", k=30)) for _ in range(500)]
    for string in strings:
        expected = re.findall(r"[a-zA-Z]+(?:'[a-zA-Z]+)*|\S", string)
        assert [token for token, _ in split_tokens(string)] == expected


def test_hash_matches_the_normalized_token():
    texts = Texts.from_strings(make_random_strings(1))
    tokens = tokenize_texts(texts)
    surface_forms = get_token_strings(texts, tokens, np.arange(len(tokens.kinds)))
    expected = np.where(
        tokens.kinds == PII, PII_HASH, hash_strings(map(normalize_token, surface_forms))
    )
    assert len(set(tokens.kinds)) == 8
    np.testing.assert_array_equal(tokens.hashes, expected)


def test_tokenization_is_independent_of_the_batch():
    strings = make_random_strings(2)
    batched = tokenize_texts(Texts.from_strings(strings))
    unbatched = [tokenize_texts(Texts.from_strings([string])).hashes for string in strings]
    np.testing.assert_array_equal(batched.hashes, np.concatenate(unbatched))


def test_tokens_of_arbitrary_bytes_are_ordered_and_inside_their_texts():
    rng = np.random.default_rng(3)
    data = np.frombuffer(rng.bytes(200_000), np.uint8)
    offsets = np.concatenate([[0], np.sort(rng.integers(len(data), size=9000)), [len(data)]])
    tokens = tokenize_texts(Texts(data, offsets))
    rows = np.repeat(np.arange(len(offsets) - 1), np.diff(tokens.offsets))
    assert (tokens.starts < tokens.ends).all()
    assert (tokens.ends[:-1] <= tokens.starts[1:]).all()
    assert ((tokens.starts >= offsets[rows]) & (tokens.ends <= offsets[rows + 1])).all()
