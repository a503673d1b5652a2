# ruff: noqa: RUF001
import pytest

from language.redaction import MASK, redact_string, redact_texts
from language.texts import Texts
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary

PII_STRINGS = [
    "617-555-0123",
    "(617) 555-0123",
    "(617)555.0123",
    "617 555 0123",
    "617 - 555 - 0123",
    "617\u2011555\u20110123",
    "6175550123",
    "6 1 7 5 5 5 0 1 2 3",
    "555-0123",
    "1-617-555-0123",
    "+1 (617) 555-0123",
    "+44 20 7946 0958",
    "+44 (0)20 7946 0958",
    "020 7946 0958",
    "06 39 98 12 34",
    "030/23125123",
    "612 345 678",
    "98765 43210",
    "9123 4567",
    "０３-１２３４-５６７８",
    "1-800-EXAMPLE",
    "jo@example.com",
    "Jo.Bloggs+tips@mail.example.co.uk",
    "jo_99@my-cafe.example",
    "josé@exämple.org",
    "6175550123@example.com",
    "jo＠example.com",
    "jo @ example.com",
    "jo@example . com",
    "jo@gmail",
    "jo @gmail.com",
    "jo at gmail.com",
    "jo AT example DOT com",
    "jo dot bloggs at example dot co dot uk",
    "jo[at]example[dot]org",
    "jo (at) example.pizza",
    "http://example.com/?to=jo@example.com",
]


@pytest.mark.parametrize("pii", PII_STRINGS)
def test_pii_is_masked_and_yields_no_word(pii):
    assert redact_string(pii) == MASK
    assert redact_string(f"Write: {pii}. Great soup") == f"Write: {MASK}. Great soup"
    texts, vocabulary = Texts.from_strings([pii, MASK]), Vocabulary()
    assert len(vocabulary.encode(texts, tokenize_texts(texts)).words) == 0


def test_a_number_that_touches_a_word_is_masked():
    assert redact_string("call6175550123now #617-555-0123") == f"call{MASK}now #{MASK}"


@pytest.mark.parametrize(
    "string",
    [
        "open 2015-02-24, 02/24/2015 10:30 and 24.02.2015",
        "from 2010-2015, hours 0900-1700 or 1030-1130, 10.30-11.30",
        "$1,250,000 or 1000000 for 800-1000 people, flight 1234, zip 02139",
        "eat at joes.com, or at Red Dot Cafe",
        "thanks @acme.Great dinner @ St.Regis @ 7.30pm",
        "look at gmail. It works: https://example.com/@joes",
    ],
)
def test_other_numbers_and_at_signs_are_not_masked(string):
    assert redact_string(string) == string


def test_masking_is_independent_of_the_batch():
    strings = ["", "jo@example.com", "plain", "jo", "@example.com", "é 555-0123 or 555-0124", ""]
    masked = redact_texts(Texts.from_strings(strings))
    expected = ["", MASK, "plain", "jo", "@example.com", f"é {MASK} or {MASK}", ""]
    assert [masked.get_string(index) for index in range(masked.size)] == expected
