import csv
import random
from pathlib import Path

import numpy as np
import pytest

from classifier.aspects import find_aspects
from classifier.aspects.requests import STANCES, find_requests
from language.redaction import redact_string
from language.texts import Texts
from language.tokens import tokenize_texts


def extract_aspects(strings, rows=None):
    texts = Texts.from_strings(strings)
    rows = np.arange(len(strings)) if rows is None else rows
    return list(zip(*find_aspects(texts, tokenize_texts(texts), rows), strict=True))


def make_random_texts(seed):
    rng = random.Random(seed)
    pieces = [
        *("@acme", "#acme", "Acme", "RT", "Dear", "please", "should", "add", "be", "would", "nice"),
        *("a", "of", "to", "let", "us", "dark", "mode", "café", "暗", "🙏", *"-/,.:"),
        *("415", "555", "0132", "415-555-0132", "jo@example.com", "http://t.co/x", "x" * 50),
    ]
    gaps = [" ", " ", " ", " ", "", "\n", "   "]
    return [
        "".join(rng.choice(pieces) + rng.choice(gaps) for _ in range(length))
        for length in rng.choices(range(14), k=2000)
    ]


@pytest.mark.parametrize(
    ("text", "target", "aspect"),
    [
        ("@acme please add a dark mode", "@acme", "dark mode"),
        ("RT @ann: RT @bob: @acme please add a dark mode", "@acme", "dark mode"),
        ("RT @ann: please add a dark mode", None, "dark mode"),
        ("@ann @bob I think @acme should offer refunds", "@acme", "refunds"),
        ("@acme add polls, cc @ann", "@acme", "polls"),
        ("Dear Acme Air, bring back the window blinds", "Acme Air", "window blinds"),
        ("#fail #acme I'd like multitasking please", "#acme", "multitasking"),
        ("Acme really needs online check-in", "Acme", "online check-in"),
        ("@acme we need 24/7 support", "@acme", "24/7 support"),
        ("@acme the search page should be faster", "@acme", "search page"),
        ("@acme a sleep timer would be great", "@acme", "sleep timer"),
        ("@acme let us rename notebooks", "@acme", "rename notebooks"),
        ("It would help if the map could show bike lanes", None, "bike lanes"),
        ("@acme I saw the desk and they could help by adding chairs", "@acme", "chairs"),
        ("@acme an idea: print the receipts. And add a bin", "@acme", "receipts"),
        ("Suggestion for @acme: add polls", "@acme", "polls"),
        ("@acme please show riders live arrival times", "@acme", "live arrival times"),
        ("@acme you should load from the front", "@acme", "load from the front"),
        ("@acme add a side car park entry/exit", "@acme", "side car park entry"),
        ("@acme that would be great", "@acme", None),
        ("@acme please call 415-555-0132 or jo@example.com", "@acme", None),
        ("", None, None),
    ],
)
def test_target_and_aspect(text, target, aspect):
    assert extract_aspects([text]) == [(target, aspect)]


@pytest.mark.parametrize(
    ("text", "stance"),
    [
        ("please add ads", "add"),
        ("why don't you add ads", "add"),
        ("please don't remove the ads", "add"),
        ("add a delete button", "add"),
        ("get rid of the ads", "remove"),
        ("turn the music down", "remove"),
        ("you shouldn't show ads", "remove"),
        ("fix the ads", "improve"),
        ("the ads should be better", "improve"),
    ],
)
def test_stance(text, stance):
    texts = Texts.from_strings([text])
    requests, _ = find_requests(texts, tokenize_texts(texts))
    assert STANCES[requests.stances[0]] == stance


@pytest.mark.parametrize("seed", range(2))
def test_result_is_independent_of_the_batch(seed):
    strings = make_random_texts(seed)
    expected, rows = (
        extract_aspects(strings),
        np.random.default_rng(seed).permutation(len(strings))[:900],
    )
    assert extract_aspects(strings, rows) == [expected[row] for row in rows]
    assert [extract_aspects([string])[0] for string in strings[:200]] == expected[:200]
    assert extract_aspects(strings, rows[:0]) == []


@pytest.mark.parametrize("seed", range(3))
def test_results_are_substrings_without_pii(seed):
    strings = make_random_texts(seed)
    for string, spans in zip(strings, extract_aspects(strings), strict=True):
        for span in filter(None, spans):
            assert span in " ".join(string.split())
            assert redact_string(span) == span
            assert "example.com" not in span


def compute_word_f1(actual, expected):
    actual, expected = set(actual.lower().split()), set(expected.lower().split())
    return 2 * len(actual & expected) / (len(actual) + len(expected))


@pytest.mark.parametrize(
    ("name", "min_target_accuracy", "min_aspect_accuracy", "min_word_f1"),
    [("dev", 1.0, 0.98, 0.99), ("held_out", 0.98, 0.92, 0.94)],
)
def test_accuracy_on_the_model_labelled_sets(
    name, min_target_accuracy, min_aspect_accuracy, min_word_f1
):
    """The rules are deterministic, so one more wrong target or aspect fails the test."""
    with (Path(__file__).parent / f"aspects/{name}.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    pairs = list(zip(extract_aspects([row["text"] for row in rows]), rows, strict=True))
    target_matches = [(target or "") == row["target"] for (target, _), row in pairs]
    aspect_matches = [aspect == row["aspect"] for (_, aspect), row in pairs]
    word_f1 = [compute_word_f1(aspect or "", row["aspect"]) for (_, aspect), row in pairs]
    assert np.mean(target_matches) >= min_target_accuracy
    assert np.mean(aspect_matches) >= min_aspect_accuracy
    assert np.mean(word_f1) >= min_word_f1
