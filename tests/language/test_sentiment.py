# ruff: noqa: RUF001
import itertools
import random

import numpy as np
import pytest

from benchmarks.sentiment import (
    compare_with_vader,
    read_restaurant_sentences,
    select_half,
    tune_neutral_bands,
)
from language.lexicon_file import LexiconError
from language.sentiment import SENTIMENTS, Lexicon, classify_sentiments
from language.texts import Texts
from language.tokens import tokenize_texts


@pytest.fixture(scope="module")
def lexicon():
    return Lexicon()


def score_strings(lexicon, *strings):
    texts = Texts.from_strings(strings)
    return lexicon.score(texts, tokenize_texts(texts))


def classify_strings(lexicon, *strings):
    return [SENTIMENTS[index] for index in classify_sentiments(score_strings(lexicon, *strings))]


EXAMPLES = {
    "positive": [
        "The dumplings are to die for",
        "Not bad at all",
        "You can’t go wrong with the ramen",
        "Pricey, but delicious",
        "Not only tasty",
        "No wait, great soup",
        "Although the room is noisy, the staff are attentive",
        "top-notch",
        "👍🏽",
        "We had no issues or delays",
        "Check-in went smoothly. No issues or complaints.",
        "No mistakes or delays with our order",
        "No delays, mistakes, or problems",
        "No complaints or problems",
        "Never rude or slow",
        "No delays, great soup or salad",
        "The dumplings are too tasty",
        "way too cute",
        "Stupidly good ribs",
        "This ramen is the shit",
        "Good as hell",
        "Bloody good pies",
        "The wings kick ass",
        "Holy shit, these tacos are good",
        "🫶🏽",
        "the pasta 🤌",
    ],
    "negative": [
        "Soggy fries",
        "The soup wasnt very good",
        "Lovely room but the food is bland",
        "Way too sweet",
        "I wish the staff were friendly",
        "It could have been better",
        "#NeverAgain",
        "not today :(",
        "The app doesn't work",
        "Not fresh or tasty",
        "No apology or smile",
        "No issues. Rude or slow staff, though, and awful soup",
        "Low quality noodles",
        "The beef is low quality",
        "The quality was very low",
        "Dinner was a great letdown",
        "A perfect disaster",
        "They treat diners like a number",
        "This place stinks",
        "The soup is shit",
        "Fucking slow",
        "the pasta 🫤",
        "🤡",
    ],
    "neutral": [
        "",
        "Jerk chicken and a bloody mary at happy hour",
        "Is it good?",
        "Bring a friend if the weather is nice",
        "They have soup too",
        "寿司",
    ],
}


@pytest.mark.parametrize(
    ("text", "expected"), [(text, name) for name, texts in EXAMPLES.items() for text in texts]
)
def test_sentiment_class(lexicon, text, expected):
    assert classify_strings(lexicon, text) == [expected]


def test_strength_is_ordered(lexicon):
    ascending = [
        "very bad",
        "bad",
        "not good",
        "soup",
        "kinda good",
        "good",
        "GOOD",
        "extremely good",
    ]
    assert all(low < high for low, high in itertools.pairwise(score_strings(lexicon, *ascending)))


def test_scores_are_bounded_and_independent_of_the_batch(lexicon):
    rng = random.Random(0)
    words = [
        *EXAMPLES["negative"],
        "not",
        "very",
        "too",
        "but",
        "if",
        "good",
        "or",
        "to",
        *",.!?😀",
    ]
    strings = [" ".join(rng.choices(words, k=rng.randrange(9))) for _ in range(1000)]
    strings += ["very " * 2000 + "good", "good" + "!" * 20_000, "bad " * 5000]
    batched = score_strings(lexicon, *strings)
    assert (np.abs(batched) <= 1).all()
    assert batched.tolist() == [score_strings(lexicon, string)[0] for string in strings]


def test_a_users_file_extends_and_overrides(lexicon):
    custom = Lexicon(
        "\ufeff# Ours\r\n3: Wicked {pissah|smaht}, #blessed\r\n0: great\nsoggy\t2\t0.4\n"
    )
    texts = ["wicked smaht", "#blessed", "great", "soggy", "not wicked pissah", "bland"]
    expected = ["positive", "positive", "neutral", "positive", "negative", "negative"]
    assert classify_strings(custom, *texts) == expected
    assert classify_strings(Lexicon(), "great") == ["positive"]


def test_a_users_file_can_replace_the_lexicon_in_another_language():
    german = Lexicon("2: lecker\nnegation: nicht\nx1.5: sehr\n2: 好吃", replace=True)
    texts = ["lecker", "nicht lecker", "delicious", "很好吃"]
    assert classify_strings(german, *texts) == ["positive", "negative", "neutral", "positive"]
    assert score_strings(german, "sehr lecker") > score_strings(german, "lecker")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tasty", "expected '-2: soggy, stale'"),
        ("good: tasty", "'good' is not a value"),
        ("9: tasty", "the value 9 is not from -5 to 5"),
        ("tasty\tnan", "the value nan"),
        ("x-1: very", "the factor x-1"),
        ("2: {a|b", "braces"),
        ("2: " + "{a|b|c}" * 20, "over 10,000"),
    ],
)
def test_error_names_the_invalid_line(line, message):
    with pytest.raises(LexiconError, match=f"line 3: .*{message}"):
        Lexicon(f"2: fine\n\n{line}\n")


def test_restaurant_accuracy_exceeds_vader(datasets):
    rows = select_half(read_restaurant_sentences(datasets), held_out=False)
    results = compare_with_vader(rows, tune_neutral_bands(rows))
    for metric, margin in (
        ("three_classes", 5),
        ("three_classes_tuned", 5),
        ("sign_zero_positive", 3),
    ):
        assert results["tipcast"][metric] >= results["vader"][metric] + margin
