"""Decide which words and phrases may be shown as labels, distinctive words and prompts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from language.arrays import UInt8Array
from language.characters import normalize_token
from language.stems import stem_words

GENERIC, FRAGMENT, PROFANITY, LINK, PERSON_NAME, ALLOWED = (1 << bit for bit in range(6))
UNSAFE = PROFANITY | LINK
"""Words with these flags are removed from every word list, not only from labels."""
MAX_RULES_CHARACTERS = 20_000

_SECTIONS = {
    "generic": GENERIC,
    "fragments": FRAGMENT,
    "profanity": PROFANITY,
    "links": LINK,
    "names": PERSON_NAME,
    "allowed": ALLOWED,
}
# Other sections match exact forms, because stems collide: "Carol" and "caroling".
_STEMMED = GENERIC | FRAGMENT
_URL = re.compile(r"://|\bwww\.|\w\.(?:com|net|org|edu|gov|io|ly|co|me)\b|(?:^|\s)@\w")
_WORD = re.compile(r"\w+(?:['*]+\w+)*")
_REPEATED_LETTER = re.compile(r"(\w)\1{2,}")
_ENTRY = re.compile(r"\*?\w[\w' &-]*\*?")

Words = tuple[str, ...]


def parse_rules(content: str) -> Iterator[tuple[int, str]]:
    """Yield (flag, entry) for each entry of a rules file. Raise `ValueError` for an invalid line.

    Entries are separated by commas or line breaks. Those before any `[section]` are generic.
    """
    flag = GENERIC
    for line_number, line in enumerate(content.lstrip("\ufeff").splitlines(), 1):
        line = normalize_token(line.strip())
        if line.startswith("["):
            if (section := line.strip("[]")) not in _SECTIONS:
                expected = ", ".join(f"[{name}]" for name in _SECTIONS)
                raise ValueError(f"line {line_number}: the section must be one of {expected}")
            flag = _SECTIONS[section]
        elif not line.startswith("#"):
            for entry in filter(None, map(str.strip, line.split(","))):
                if not _ENTRY.fullmatch(entry) or ("*" in entry and not entry.strip("*").isalnum()):
                    raise ValueError(f"line {line_number}: {entry!r} is not a word or a phrase")
                yield flag, entry


def load_rules(path: Path) -> str:
    """Return the content of an operator's rules file. Raise `ValueError` if it is invalid."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(MAX_RULES_CHARACTERS + 1)
        if len(content) > MAX_RULES_CHARACTERS:
            raise ValueError(f"the file must have at most {MAX_RULES_CHARACTERS} characters")
        list(parse_rules(content))
    except ValueError as error:
        raise ValueError(f"--word-filter {path}: {error}") from None
    return content


class WordFilter:
    """The built-in rules, extended by `extra_rules` (the content of a `--word-filter` file)."""

    def __init__(self, extra_rules: str = "") -> None:
        self._forms: defaultdict[Words, int] = defaultdict(int)
        self._stems: defaultdict[Words, int] = defaultdict(int)
        wildcards = defaultdict(list)
        for flag, entry in (*_load_built_in_rules(), *parse_rules(extra_rules)):
            if "*" in entry:
                wildcards[flag].append(entry.replace("*", ".*"))
                continue
            words = _split_words(entry)
            # A later entry overrides an earlier exception.
            self._forms[words] = self._forms[words] & ~ALLOWED | flag
            if flag & _STEMMED and all(stems := _stem_words(words)):
                self._stems[stems] |= flag
        self._patterns = {flag: re.compile("|".join(parts)) for flag, parts in wildcards.items()}
        self._max_entry_length = max(map(len, self._forms))
        self.classify_term = lru_cache(1 << 16)(self._classify_term)

    def classify_words(self, terms: Sequence[str]) -> UInt8Array:
        """Return the flags of each word or phrase, as `classify_term` does for one."""
        return np.fromiter(map(self.classify_term, terms), np.uint8, len(terms))

    def is_presentable(self, term: str) -> bool:
        """Return whether a word or phrase may be a label, a distinctive word or a prompt."""
        return not self.classify_term(term) & ~ALLOWED

    def _classify_term(self, term: str) -> int:
        """Return the union of the flags of the entries that occur in `term`.

        An allowed entry clears the flags of the shorter entries inside it and of itself. FRAGMENT
        applies only to an entry that is the whole term, and ALLOWED is set only in that case too.
        """
        term = normalize_token(term)
        words = _split_words(term)
        flags, start = LINK if _URL.search(term) else 0, 0
        if not any(map(str.isalpha, term)):
            return flags | GENERIC
        stems = _stem_words(words)
        while start < len(words):
            for end in range(min(start + self._max_entry_length, len(words)), start, -1):
                matched = self._match_entry(words[start:end], stems[start:end])
                whole_term_flags = 0 if end - start == len(words) else FRAGMENT | ALLOWED
                flags |= (ALLOWED if matched & ALLOWED else matched) & ~whole_term_flags
                if matched & ALLOWED:
                    break
            start = end
        return flags

    def _match_entry(self, words: Words, stems: Words) -> int:
        flags = self._forms.get(words, 0) | self._stems.get(stems, 0)
        if len(words) == 1:
            (word,) = words
            flags |= PROFANITY * ("*" in word) | FRAGMENT * (not stems[0])
            for form in {_REPEATED_LETTER.sub(repeat, word) for repeat in (r"\1", r"\1\1")}:
                flags |= self._forms.get((form,), 0)
                flags |= sum(
                    flag for flag, regex in self._patterns.items() if regex.fullmatch(form)
                )
        return flags


@lru_cache(4)
def get_word_filter(extra_rules: str = "") -> WordFilter:
    """Return a shared `WordFilter` for `extra_rules`."""
    return WordFilter(extra_rules)


@cache
def _load_built_in_rules() -> list[tuple[int, str]]:
    directory = files("language") / "data/word_filter"
    paths = (directory / f"{name}.txt" for name in ("generic", "unsafe", "names", "allowed"))
    return [rule for path in paths for rule in parse_rules(path.read_text("utf-8"))]


def _split_words(term: str) -> Words:
    return tuple(word.removesuffix("'s") for word in _WORD.findall(term))


def _stem_words(words: Words) -> Words:
    return tuple(stem_words(list(words)))
