"""Ranks a venue's candidate terms for a user, and phrases them as questions."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
from scipy.special import expit

from classifier.reports.candidates import VenueCandidates, pad_stems
from classifier.reports.results import Prompt
from language.arrays import Float32Array, Float64Array, Int64Array, UInt64Array

#: Takes word hashes and offsets that divide them among the (user, venue) pairs. Returns
#: p(word | user, venue), and 0 for a word that may not be shown.
ScoreWords = Callable[[UInt64Array, Int64Array], Float32Array]

#: A logistic regression on the columns of `compute_features`.
WEIGHTS = np.array([1.2, -0.47, 0.52, 0.06, -0.19, 0.63])

_PREPOSITION = re.compile(r" (?:of|with|on|in|de|di|al|au|con) ")
_PLURAL = re.compile(r"(?:[^su]s|(?:tiramis|men)us)$")
_SINGULAR = re.compile(r"\b(?:\w+'s|foie gras|guinness|swiss|pastis|chablis|molasses|frites)$")


def compute_features(
    venues: Sequence[VenueCandidates], score_words: ScoreWords
) -> tuple[Float64Array, Int64Array]:
    """Return [candidate, feature], and the offsets of each pair's candidates.

    `venues` has one entry for each pair. The last feature is the log probability of the term's
    least likely word, which is -inf if any word may not be shown.
    """
    candidates = [each for venue in venues for each in venue.candidates]
    sizes = [len(venue.candidates) for venue in venues]
    offsets = np.cumulative_sum(np.array(sizes, np.int64), include_initial=True)
    if not candidates:
        return np.empty((0, len(WEIGHTS))), offsets
    _, mention_counts, opinion_counts, hashes = zip(*candidates, strict=True)
    word_counts = np.fromiter(map(len, hashes), np.int64, len(hashes))
    word_offsets = np.cumulative_sum(word_counts, include_initial=True)
    scores = score_words(np.fromiter(chain.from_iterable(hashes), np.uint64), word_offsets[offsets])
    scores = np.minimum.reduceat(scores, word_offsets[:-1])
    columns = (
        np.ones(len(candidates)),
        np.log(np.repeat([venue.author_count for venue in venues], sizes)),
        np.log(mention_counts),
        np.log1p(opinion_counts),
        word_counts > 1,
        np.log(scores, out=np.full_like(scores, -np.inf), where=scores > 0),
    )
    return np.column_stack(columns), offsets


def select_prompts(
    venues: Sequence[VenueCandidates], score_words: ScoreWords, limit: int
) -> list[list[Prompt]]:
    """Return up to `limit` prompts for each pair, the most probable first."""
    features, offsets = compute_features(venues, score_words)
    probabilities = expit((features * WEIGHTS).sum(axis=1)).round(4).tolist()
    results = []
    for venue, start in zip(venues, offsets.tolist(), strict=False):
        scores = probabilities[start : start + len(venue.candidates)]
        prompts, selected = list[Prompt](), list[str]()
        for index in sorted(range(len(scores)), key=scores.__getitem__, reverse=True):
            if len(prompts) == limit or not scores[index]:
                break
            stems = pad_stems(term := venue.candidates[index].term)
            if not any(stems in other or other in stems for other in selected):
                selected.append(stems)
                prompts.append(
                    Prompt(text=write_question(term), term=term, probability=scores[index])
                )
        results.append(prompts)
    return results


@lru_cache(1 << 16)
def write_question(term: str) -> str:
    """The verb agrees with the noun before any preposition: "How were the eggs on toast?"."""
    noun = _PREPOSITION.split(term.lower())[0].removesuffix(" benedict")
    is_plural = _PLURAL.search(noun) and not _SINGULAR.search(noun)
    return f"How {'were' if is_plural else 'was'} the {term}?"
