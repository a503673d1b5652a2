"""Prior knowledge of English suggestions: word classes and cue patterns."""

from importlib.resources import files
from typing import NamedTuple

from classifier.word_classes import parse_classes


class CueFamily(NamedTuple):
    """Patterns with similar meaning, and their initial weight in log odds."""

    prior: float
    patterns: list[str]


def load_word_classes() -> dict[str, list[str]]:
    return parse_classes((files(__name__) / "words.txt").read_text("utf-8"))


def load_cue_families() -> dict[str, CueFamily]:
    families: dict[str, CueFamily] = {}
    for line in (files(__name__) / "patterns.txt").read_text("utf-8").splitlines():
        if line.startswith("["):
            name, prior = line[1:].split("] ")
            families[name] = CueFamily(float(prior), [])
        elif line and not line.startswith("# "):
            families[name].patterns.append(line)
    return families
