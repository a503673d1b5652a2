"""Writes sentences from the TOML files beside it.

There, `a | b` offers alternatives and `{name}` stands for one of the alternatives of `name`.
"""

import tomllib
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from random import Random
from typing import Any

Event = dict[str, Any]
Rules = dict[str, list[str]]

YEAR_START = datetime(2025, 1, 1, tzinfo=UTC)
YEAR = timedelta(days=365)


def load_rules(name: str) -> dict[str, Rules]:
    """The rules in each table of a file."""
    tables = tomllib.loads((files(__package__) / f"{name}.toml").read_text(encoding="utf-8"))
    return {
        table: {rule: [part.strip() for part in text.split("|")] for rule, text in rules.items()}
        for table, rules in tables.items()
    }


class Grammar:
    """Later sets of rules override earlier ones. No alternative recurs while others last."""

    def __init__(self, rng: Random, *rule_sets: Rules) -> None:
        self._rng = rng
        self._rules: Rules = {}
        for rules in rule_sets:
            self._rules |= rules

    def __getitem__(self, name: str) -> str:
        choices = self._rules[name]
        choice = self._rng.choice(choices)
        self._rules[name] = [other for other in choices if other != choice] or choices
        return choice.format_map(self)

    def generate_sentence(self, name: str) -> str:
        text = self[name]
        return text[0].upper() + text[1:]


def generate_timestamps(count: int, rng: Random) -> Iterator[tuple[float, str]]:
    """Times in order through the year: the elapsed fraction, and the timestamp."""
    for progress in sorted(rng.random() for _ in range(count)):
        yield progress, (YEAR_START + progress * YEAR).isoformat(timespec="seconds")
