"""The final titles of groups and themes: a shared phrase, or else the annotator's term."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifier.aspects.tags import VAGUE
from classifier.inbox.features import Features
from classifier.inbox.labels import to_label
from language.arrays import BoolArray, Float32Array, Int64Array, select_top_k_per_group
from language.hashing import combine_hashes, hash_strings
from language.texts import Texts
from language.tokens import tokenize_texts
from language.word_filter import WordFilter

#: A booking or order code without digits. One that several authors use is a shared phrase.
_UPPERCASE_CODE = r"\b[A-Z]{5,}\b"


def select_terms(
    features: Features, texts: pa.Table, word_filter: WordFilter
) -> NDArray[np.object_]:
    """Return each text's `term` in lowercase; None unless it can be a title."""
    terms = pc.utf8_lower(texts["term"]).combine_chunks().dictionary_encode()
    labels = [to_label(term, word_filter) for term in terms.dictionary.to_pylist()]
    results: NDArray[np.object_] = np.array([*labels, None], object)[
        terms.indices.fill_null(len(labels))
    ]
    results[
        np.asarray(pc.match_substring_regex(texts["term"], _UPPERCASE_CODE).fill_null(True))
    ] = None
    # A place, a company or a word such as "flight" is no subject alone.
    tokens = tokenize_texts(Texts.from_arrow(texts["term"]))
    rows = np.flatnonzero(np.diff(tokens.offsets) == 1)
    names = combine_hashes(features.text_indices.astype(np.uint64), features.tokens.hashes)
    words = combine_hashes(rows.astype(np.uint64), tokens.hashes[tokens.offsets[rows]])
    results[rows[np.isin(words, names[features.is_proper_noun | (features.tags & VAGUE != 0)])]] = (
        None
    )
    return results


def title_groups(
    phrases: dict[int, str],
    groups: Int64Array,
    terms: NDArray[np.object_],
    is_request: BoolArray,
    centralities: Float32Array,
) -> NDArray[np.object_]:
    """Return each group's title: its entry in `phrases`, or its most frequent term.

    The arrays have one entry per text. A term needs a quarter of the texts of a request, and
    half of those of a complaint.
    """
    keys = combine_hashes(groups.astype(np.uint64), hash_strings(term or "" for term in terms))
    _, pairs, counts = np.unique(keys, return_inverse=True, return_counts=True)
    supports = counts[pairs] * terms.astype(np.bool_)
    best = select_top_k_per_group(groups, supports + centralities / 2, 1)[0]
    results: NDArray[np.object_] = terms[best]
    results[supports[best] < np.bincount(groups) / np.where(is_request[best], 4, 2)] = None
    for group, phrase in phrases.items():
        # "Dark mode" is a better title than "dark".
        term = results[group] if is_request[best[group]] and " " not in phrase else None
        results[group] = term if term and phrase in term.split() else phrase
    return results


def title_themes(
    titles: dict[int, str],
    themes: Int64Array,
    groups: Int64Array,
    group_titles: NDArray[np.object_],
) -> NDArray[np.object_]:
    """Return each theme's title: its shared phrase, or that of a group with most of its texts."""
    group_sizes = np.bincount(groups)[groups]
    best = select_top_k_per_group(themes, group_sizes, 1)[0]
    fractions = group_sizes[best] / np.bincount(themes)
    results: NDArray[np.object_] = group_titles[groups[best]]
    results[fractions <= 0.5] = None
    for theme, title in titles.items():
        if fractions[theme] < 1 or not results[theme]:
            results[theme] = title
    return results
