"""Stemming and stop words."""

import re
import unicodedata
from functools import cache
from importlib.resources import files

import Stemmer

_LATIN_ACCENTS = re.compile(r"(?<=[a-z])[\u0300-\u036f]+")
_ELONGATION = re.compile(r"([a-z])\1{2,}")


@cache
def load_stop_words() -> frozenset[str]:
    lines = (files("language") / "data/stop_words.txt").read_text("utf-8").splitlines()
    text = " ".join(line for line in lines if not line.startswith("#"))
    return frozenset(unicodedata.normalize("NFD", text).split())


def _normalize_word(word: str) -> str:
    """Map "café" to "cafe" and "yummmy" to "yummy"; a stop word or single letter to ""."""
    if not word.isascii():
        word = _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", word))
    if _ELONGATION.search(word):
        # "Sooo" is "so", but "goood" is not "god".
        single = _ELONGATION.sub(r"\1", word)
        word = single if single in load_stop_words() else _ELONGATION.sub(r"\1\1", word)
    return "" if word in load_stop_words() or (len(word) < 2 and word.isascii()) else word


def stem_words(words: list[str]) -> list[str]:
    """Return the Snowball stem of each normalized word, or "" for a stop word."""
    stems: list[str] = Stemmer.Stemmer("english", 0).stemWords(list(map(_normalize_word, words)))
    return stems
