"""Parser for sentiment lexicon files."""

import itertools
import math
import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

MAX_VALENCE = 5
MAX_FACTOR = 3
MAX_EXPANSIONS = 10_000
_CHOICES = re.compile(r"\{([^{}]*)\}")
_GROUP = re.compile(r"([^\s:]+):\s+(\S.*)")
_COMMENT = re.compile(r"#(\s|$)")


class LexiconError(ValueError):
    """A lexicon file has an invalid line."""


class Role(IntEnum):
    """The function of an expression. From NEGATION on, a file uses the lowercase name."""

    NONE = 0
    VALENCE = 1
    DEGREE = 2
    NEGATION = 3
    EXCESS = 4
    WISH = 5
    CONDITION = 6
    CONCESSION = 7
    CONTRAST = 8
    PAUSE = 9
    STOP = 10
    EXCLAMATION = 11
    QUESTION = 12
    DISJUNCTION = 13


class LexiconEntry(NamedTuple):
    role: Role
    value: float = 0.0


_NAMED_ENTRIES = {role.name.lower(): LexiconEntry(role) for role in Role if role >= Role.NEGATION}


def parse_lexicon(content: str) -> dict[str, LexiconEntry]:
    """Map each lowercased expression to its entry. A later line overrides an earlier one."""
    entries: dict[str, LexiconEntry] = {}
    for line_number, line in enumerate(content.removeprefix("\ufeff").splitlines(), 1):
        line = line.strip().lower()
        if not line or _COMMENT.match(line):
            continue
        try:
            entries.update(_parse_line(line))
        except LexiconError as error:
            raise LexiconError(f"lexicon line {line_number}: {error}") from None
    return entries


def _parse_line(line: str) -> dict[str, LexiconEntry]:
    if group := _GROUP.fullmatch(line) if "\t" not in line else None:
        patterns = group[2].split(", ")
        expressions = [expression for pattern in patterns for expression in _expand_braces(pattern)]
        return dict.fromkeys(expressions, _parse_label(group[1]))
    if "\t" in line:
        expression, label, *_ = line.split("\t")
        return {expression.strip(): _parse_label(label.strip())}
    raise LexiconError(
        f"expected '-2: soggy, stale' or an expression, a tab and its value, not {line[:60]!r}"
    )


def _parse_label(label: str) -> LexiconEntry:
    if label in _NAMED_ENTRIES:
        return _NAMED_ENTRIES[label]
    try:
        value = float(label.removeprefix("x"))
    except ValueError:
        raise LexiconError(
            f"{label[:60]!r} is not a value from -{MAX_VALENCE} to {MAX_VALENCE}, "
            f"a factor such as x1.5, or one of {', '.join(_NAMED_ENTRIES)}"
        ) from None
    if label.startswith("x"):
        if not 0 <= value <= MAX_FACTOR:
            raise LexiconError(f"the factor {label} is not from x0 to x{MAX_FACTOR}")
        return LexiconEntry(Role.DEGREE, value)
    if not abs(value) <= MAX_VALENCE:
        raise LexiconError(f"the value {label} is not from -{MAX_VALENCE} to {MAX_VALENCE}")
    return LexiconEntry(Role.VALENCE if value else Role.NONE, value)


def _expand_braces(pattern: str) -> Iterator[str]:
    """Expand alternatives: "rip{|ped} off" yields "rip off" and "ripped off"."""
    parts = _CHOICES.split(pattern.rstrip(",") or pattern)
    if any("{" in part or "}" in part for part in parts):
        raise LexiconError(f"the braces in {pattern[:60]!r} are unbalanced")
    choices = [part.split("|") if index % 2 else [part] for index, part in enumerate(parts)]
    if math.prod(map(len, choices)) > MAX_EXPANSIONS:
        raise LexiconError(f"{pattern[:60]!r} expands to over {MAX_EXPANSIONS:,} expressions")
    return (" ".join("".join(words).split()) for words in itertools.product(*choices))
