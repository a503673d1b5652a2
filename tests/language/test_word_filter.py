"""The filter that keeps generic words, profanity, links and person names out of labels."""

import pytest

from language.word_filter import (
    FRAGMENT,
    GENERIC,
    LINK,
    PERSON_NAME,
    PROFANITY,
    WordFilter,
    get_word_filter,
    load_rules,
)
from services.settings import WorkerSettings
from services.worker import build_worker_config


@pytest.mark.parametrize(
    ("flag", "terms"),
    [
        (GENERIC, ["great", "Loved", "places", "great pizza", "yummmmy", "42", ""]),
        (FRAGMENT, ["food", "hour", "fixe", "melts", "it"]),
        (PROFANITY, ["fuckin", "motherfucker", "shiiiit", "f**k", "damn burger", "bad-ass wings"]),
        (LINK, ["http", "www.example.org", "menu at example.com", "@someone"]),
        (PERSON_NAME, ["Maria", "dave’s", "bartender Josh", "mary", "mr lee"]),  # noqa: RUF001
    ],
)
def test_filtered_terms_have_their_flag(flag, terms):
    word_filter = get_word_filter()
    assert (word_filter.classify_words(terms) & flag).tolist() == [flag] * len(terms)
    assert not any(map(word_filter.is_presentable, terms))


@pytest.mark.parametrize(
    "term",
    [
        *["lobster roll", "happy hour", "soul food", "mac and cheese", "prix fixe", "寿司"],
        *["shiitake", "shitake", "cocktail", "sea bass", "pulled pork", "crème brûlée"],
        *["bloody mary", "spicy Bloody Mary", "tom yum soup", "steak tips", "greens"],
    ],
)
def test_specific_terms_are_presentable(term):
    assert get_word_filter().is_presentable(term)


def test_extra_rules_extend_the_built_in_rules():
    rules = "Acme, wifi, secret sauce\n# A comment\n[profanity]\nfrak*\n[allowed]\nmaria"
    word_filter = WordFilter(rules)
    assert not any(map(word_filter.is_presentable, ["acme's", "free wifi", "secret sauces"]))
    assert all(map(word_filter.is_presentable, ["sauce", "maria", "maria cookies"]))
    assert word_filter.classify_words(["frakking", "great"]).tolist() == [PROFANITY, GENERIC]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"fine\n[colors]", "line 2"),
        (b"fine\n(a+)+$", "line 2"),
        (b"fine\ntwo words*", "line 2"),
        (b"caf\xe9 au lait", "utf-8"),
        (b"word\n" * 5000, "at most 20000 characters"),
    ],
    ids=["section", "pattern", "wildcard", "encoding", "size"],
)
def test_invalid_rules_file_is_rejected(tmp_path, content, message):
    (path := tmp_path / "rules.txt").write_bytes(content)
    with pytest.raises(ValueError, match=f"--word-filter .*rules.txt: .*{message}"):
        load_rules(path)


def test_worker_setting_reaches_the_model_configuration(tmp_path):
    (path := tmp_path / "rules.txt").write_bytes(b"\xef\xbb\xbfacme\r\n")
    config = build_worker_config(WorkerSettings(word_filter=path, data_dir=tmp_path))
    assert not get_word_filter(config.model.word_filter).is_presentable("acme")
