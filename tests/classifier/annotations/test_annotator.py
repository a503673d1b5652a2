"""Invariants of both stages, and the default model's answers to plain cases."""

import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from classifier.annotations.annotator import Annotator
from classifier.annotations.corpus import read_corpus
from classifier.annotations.evaluation import score_opinions
from classifier.annotations.schema import ANNOTATION_SCHEMA, NEGATIVE, decode_embeddings
from classifier.annotations.terms import compute_term_keys
from classifier.results import classify_texts
from language.sentiment import Lexicon, classify_sentiments
from language.texts import Texts

HELD_OUT = [x for x in read_corpus() if x.is_held_out and x.spans is not None][::5]
FRAGMENTS = [
    *("great pizza", "rude staff", "please add oat milk", "not", "but", "and", "Mike", "wi-fi"),
    *("café", "寿司", "😍", "\u200b", "\n", ".", ",", "(", ")", "-", "…", "@acme", "http://a.co/b"),
]


def make_random_texts(count):
    rng = random.Random(0)
    lengths = [0, 1, 1, 1, 300, *(rng.randrange(12) for _ in range(count))]
    return [rng.choice(["", " "]).join(rng.choices(FRAGMENTS, k=length)) for length in lengths]


def get_opinions(annotator, text, *fields):
    (result,) = classify_texts(annotator, [text])
    return [tuple(opinion[field] for field in fields) for opinion in result["opinions"]]


def test_mixed_sentence_has_an_opinion_per_clause(any_annotator):
    fields = "category", "polarity", "term", "quote"
    assert get_opinions(any_annotator, "Great pizza but rude staff.", *fields) == [
        ("food", "positive", "pizza", "Great pizza"),
        ("service", "negative", "staff", "rude staff"),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("We had no issues or delays", "positive"),
        ("Check-in went smoothly. No issues or complaints.", "positive"),
        ("No mistakes or delays with our order", "positive"),
        ("Low quality noodles", "negative"),
        ("The beef is low quality", "negative"),
        ("Dinner was a great letdown", "negative"),
        ("They treat diners like a number", "negative"),
        ("The dumplings are too tasty", "positive"),
        ("This place stinks", "negative"),
        ("The bartender is fucking awesome", "positive"),
        ("Closed on Mondays", "neutral"),
    ],
)
def test_sentiment(any_annotator, text, expected):
    assert classify_texts(any_annotator, [text])[0]["sentiment"] == expected


def test_requests_about_the_writers_own_case_are_not_suggestions(annotator):
    texts = ["@acme please add a dark mode", "@acme please find my bag", "You should try the duck"]
    results = classify_texts(annotator, texts)
    assert [result["is_suggestion"] for result in results] == [True, False, False]
    assert (results[0]["target"], results[0]["aspect"]) == ("@acme", "dark mode")
    assert (results[1]["target"], results[1]["aspect"]) == (None, None)


def test_request_is_found_at_the_end_of_a_long_text(annotator):
    request = "Please add a vegan burger to the menu"
    text = "We came on a Tuesday with the kids and sat by the window. " * 12 + request + "."
    (row,) = annotator.annotate_stage2(Texts.from_strings([text])).to_pylist()
    assert text[row["request_start"] : row["request_end"]] == request


@pytest.mark.parametrize(
    "text", ["Mike was so friendly", "Our server Anushka was rude", "It's great"]
)
def test_term_is_never_a_name_or_a_pronoun(any_annotator, text):
    assert {term for (term,) in get_opinions(any_annotator, text, "term")} <= {None, "server"}


def test_dish_may_contain_a_name(any_annotator):
    assert get_opinions(any_annotator, "The bloody mary is great", "term") == [("bloody mary",)]


def test_term_keys_merge_variants_only():
    groups = [
        ["Lobster Rolls", "the lobster roll", "lobster-roll"],
        ["cookie", "cookies"],
        ["fry", "fries"],
        ["sandwich", "sandwiches"],
        ["glass", "glasses"],
        ["menu", "menus"],
        ["tomato", "tomatoes"],
        ["Wi-Fi", "wifi"],
        ["crêpe", "crepes"],
        ["mac & cheese", "Mac n cheese", "mac and cheese"],
        ["pie"],
        ["pate"],
        ["寿司"],
    ]
    keys = [set(compute_term_keys(pa.array(group)).to_pylist()) for group in groups]
    assert all(len(group_keys) == 1 for group_keys in keys), keys
    assert len(set.union(*keys)) == len(groups)


def test_results_contain_no_pii(any_annotator):
    text = "@acme please add jo@example.com to the list. The rude guy at 617-555-0142 was awful"
    (result,) = classify_texts(any_annotator, [text], explain=True)
    assert result["opinions"]
    assert "example" not in str(result)
    assert "555-" not in str(result)


def test_rows_are_consistent_for_random_texts(any_annotator):
    strings = make_random_texts(150)
    table = any_annotator.annotate_texts(Texts.from_strings(strings))
    table.validate(full=True)
    assert table.schema == ANNOTATION_SCHEMA
    assert np.array_equal(
        table["sentiment"], classify_sentiments(table["sentiment_score"].to_numpy())
    )
    for string, row in zip(strings, table.to_pylist(), strict=True):
        assert not row["is_candidate"]
        assert row["is_complaint"] == any(x["polarity"] == NEGATIVE for x in row["opinions"])
        for prefix, flag in (("request", "is_suggestion"), ("complaint", "is_complaint")):
            assert (row[f"{prefix}_start"] is not None) == row[flag]
            has_embedding = row[f"{prefix}_embedding"] is not None
            assert has_embedding == (row[flag] and any_annotator.encoder is not None)
        for opinion in row["opinions"]:
            quote = string.encode()[opinion["quote_start"] : opinion["quote_end"]].decode()
            assert quote.strip()
            assert (opinion["term"] or "") in quote
            assert 0 < opinion["probability"] <= 1


def test_empty_batch(annotator):
    for annotate in (annotator.annotate_stage1, annotator.annotate_stage2):
        assert annotate(Texts.from_strings([])) == ANNOTATION_SCHEMA.empty_table()


def test_row_does_not_depend_on_its_batch_or_thread(any_annotator):
    strings = [example.text for example in HELD_OUT[:40]] + make_random_texts(5)
    expected = any_annotator.annotate_texts(Texts.from_strings(strings))
    with ThreadPoolExecutor(4) as pool:
        tables = pool.map(lambda x: any_annotator.annotate_texts(Texts.from_strings([x])), strings)
    assert pa.concat_tables(tables).to_pylist() == expected.to_pylist()


def test_embeddings_are_near_for_one_request_in_other_words(annotator):
    strings = ["Please add a dark mode", "I wish the app had a night theme", "Please add oat milk"]
    table = annotator.annotate_stage2(Texts.from_strings(strings))
    vectors = decode_embeddings(table["request_embedding"])
    assert vectors == pytest.approx(annotator.embed_texts(strings), abs=0.005)
    assert vectors[0] @ vectors[1] > vectors[0] @ vectors[2] + 0.15


def test_stage2_improves_on_stage1_for_held_out_texts(annotator):
    texts = Texts.from_strings(example.text for example in HELD_OUT)
    stage1 = score_opinions(HELD_OUT, annotator.annotate_stage1(texts))
    both = score_opinions(HELD_OUT, annotator.annotate_texts(texts, embed=False))
    assert stage1["pairs"]["f1"] > 58
    assert both["pairs"]["f1"] > stage1["pairs"]["f1"] + 4
    assert both["has_complaint"]["f1"] > 80
    assert both["terms"]["f1"] > 70


def test_users_lexicon_overrides_both_stages(any_annotator):
    lexicon = Lexicon("3: soggy\n-3: artisanal")
    custom = Annotator(any_annotator.model, any_annotator.encoder, lexicon)
    assert custom.version != any_annotator.version
    texts = ["Soggy fries", "Artisanal pizza", "Rude staff"]
    soggy, artisanal, rude = classify_texts(custom, texts)
    assert (soggy["sentiment"], soggy["is_complaint"]) == ("positive", False)
    assert (artisanal["sentiment"], artisanal["is_complaint"]) == ("negative", True)
    assert [opinion["polarity"] for opinion in soggy["opinions"]] == ["positive"]
    assert [rude] == classify_texts(any_annotator, texts[2:])


def test_replacement_lexicon_decides_every_text(any_annotator):
    custom = Annotator(any_annotator.model, any_annotator.encoder, Lexicon("3: lecker", True))
    results = classify_texts(custom, ["Sehr lecker", "Terrible food"])
    assert [result["sentiment"] for result in results] == ["positive", "neutral"]
    assert not results[1]["is_complaint"]
