"""Mine suggestion templates from feedback, by Algorithm 1 of Dong et al. (2013)."""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from classifier.cues import load_word_classes
from classifier.features import MAX_TEMPLATES
from language.arrays import BoolArray, Int32Array, Int64Array, concatenate_ranges
from language.characters import normalize_token
from language.hashing import HashIndex
from language.texts import Texts
from language.tokens import HASHTAG, WORD, get_token_strings, hash_tokens, tokenize_texts

_GAP = " ... "
_MIN_SENTENCE_WORDS = 4
_MAX_TEMPLATE_WORDS = 8
_DOMAIN_CLASSES = ("MAKER", "PRODUCT")
# General stop lists hold "should", "would" and "please", which are the point of a template.
_STOP_CLASSES = (
    *("I", "WE", "ME", "MY", "YOU", "YOUR", "THEY", "HE", "IT", "THERE", "I_AM", "IT_IS", "TO"),
    *("BE", "IS", "WAS", "HAVE", "HAS", "HAD", "DO", "NOT", "IF", "WHEN", "WHICH", "AND", "BUT"),
    *("ARTICLE", "THE", "PREPOSITION", "PARTICLE"),
)


class Template(NamedTuple):
    """Words that occur in this order, with any gaps, in `support` sentences."""

    words: tuple[str, ...]
    support: int

    @property
    def pattern(self) -> str:
        return _GAP.join(self.words)


@dataclass(frozen=True)
class MiningConfig:
    """Lengths are in words and `min_support` in sentences. The `limit` most frequent are kept."""

    min_length: int = 2
    max_length: int = 5
    min_support: int = 5
    limit: int = 200
    domain_words: Sequence[str] = ()

    def __post_init__(self) -> None:
        if not 1 <= self.min_length <= self.max_length <= _MAX_TEMPLATE_WORDS:
            raise ValueError(
                f"template lengths must run from 1 to {_MAX_TEMPLATE_WORDS}, with the minimum "
                "no greater than the maximum"
            )
        if self.min_support < 1:
            raise ValueError("the minimum support must be at least 1")
        if not 1 <= self.limit <= MAX_TEMPLATES:
            raise ValueError(f"the number of templates must be from 1 to {MAX_TEMPLATES:,}")


def run_prefix_span(
    words: Int32Array, sentences: Int64Array, max_length: int, min_support: int
) -> Iterator[tuple[tuple[int, ...], int]]:
    """Yield (subsequence, support) in descending order of support (PrefixSpan; Pei et al., 2001).

    `sentences` has the sentence index of each word. A pattern's support never exceeds its prefix's,
    so best-first search lets the caller stop early.
    """
    ends = np.searchsorted(sentences, sentences, side="right")
    by_word = np.argsort(words, kind="stable")
    previous = np.full(len(words), -1)
    repeated = np.diff(words[by_word]) == 0
    previous[by_word[1:][repeated]] = by_word[:-1][repeated]

    def project_suffixes(starts: Int64Array, stops: Int64Array) -> Int64Array:
        """Return the position of each word's first occurrence in each suffix."""
        _, positions = concatenate_ranges(starts, stops)
        selected: Int64Array = positions[previous[positions] < np.repeat(starts, stops - starts)]
        return selected

    frontier: list[tuple[int, tuple[int, ...], Int64Array]] = []

    def extend(prefix: tuple[int, ...], positions: Int64Array) -> None:
        positions = positions[np.argsort(words[positions], kind="stable")]
        distinct_words, starts, supports = np.unique(
            words[positions], return_index=True, return_counts=True
        )
        for index in np.flatnonzero(supports >= min_support):
            # Copy, so that a queued pattern does not retain the whole parent array.
            occurrences = positions[starts[index] : starts[index] + supports[index]].copy()
            heapq.heappush(
                frontier, (-len(occurrences), (*prefix, int(distinct_words[index])), occurrences)
            )

    sentence_starts = np.flatnonzero(np.diff(sentences, prepend=-1))
    extend((), project_suffixes(sentence_starts, ends[sentence_starts]))
    while frontier:
        _, pattern, positions = heapq.heappop(frontier)
        yield pattern, len(positions)
        if len(pattern) < max_length:
            extend(pattern, project_suffixes(positions + 1, ends[positions]))


def mine_templates(feedback: Iterable[str], config: MiningConfig) -> list[Template]:
    """Return the most frequent templates in `feedback`. A repeated text counts once."""
    texts = Texts.from_strings(dict.fromkeys(feedback))
    tokens = tokenize_texts(texts)
    classes = load_word_classes()
    vocabulary = HashIndex()
    words = vocabulary.add(tokens.hashes)

    def is_in_classes(names: Iterable[str], others: Iterable[str] = ()) -> BoolArray:
        listed = [*(word for name in names for word in classes[name]), *others]
        return np.isin(vocabulary.hashes, hash_tokens(listed))

    is_sentence_start = np.append(True, is_in_classes(["STOP", "QUERY"])[words])
    is_sentence_start[tokens.offsets] = True
    is_sentence_start = is_sentence_start[:-1]
    sentences = np.cumsum(is_sentence_start)

    # A word that is mostly capitalized inside a sentence is a name, and so a domain word.
    initials = texts.data[tokens.starts]
    capitals = np.where((initials >= ord("A")) & (initials <= ord("Z")), 1, -1)
    names = (
        np.bincount(words[~is_sentence_start], capitals[~is_sentence_start], len(vocabulary)) > 0
    ) & ~is_in_classes(classes)
    domain = names | is_in_classes(_DOMAIN_CLASSES, config.domain_words)
    selected = np.flatnonzero((tokens.kinds == WORD) & ~domain[words])
    selected = selected[
        np.bincount(sentences[selected])[sentences[selected]] >= _MIN_SENTENCE_WORDS
    ]

    is_stop_word = is_in_classes(_STOP_CLASSES).tolist()
    patterns = run_prefix_span(
        words[selected], sentences[selected], config.max_length, config.min_support
    )
    candidates = (
        (pattern, support)
        for pattern, support in patterns
        if len(pattern) >= config.min_length and not all(is_stop_word[word] for word in pattern)
    )
    _, example = np.unique(words, return_index=True)
    return [
        Template(
            tuple(map(normalize_token, get_token_strings(texts, tokens, example[list(pattern)]))),
            support,
        )
        for pattern, support in islice(candidates, config.limit)
    ]


def parse_templates(content: str) -> list[str]:
    """Return the patterns of a template file: one per line, ignoring anything after a tab."""
    patterns = []
    for line_number, line in enumerate(content.splitlines(), 1):
        texts = Texts.from_strings([line.partition("\t")[0]])
        tokens = tokenize_texts(texts)
        words = np.flatnonzero(np.isin(tokens.kinds, (WORD, HASHTAG)))
        if len(words) > _MAX_TEMPLATE_WORDS:
            raise ValueError(
                f"the template on line {line_number} has {len(words)} words, and the limit is "
                f"{_MAX_TEMPLATE_WORDS}; `tipcast templates` mines templates from sentences"
            )
        if len(words):
            patterns.append(
                _GAP.join(map(normalize_token, get_token_strings(texts, tokens, words)))
            )
    return patterns
