"""Collocations in a batch of texts, such as "happy hour" and "mac and cheese"."""

from typing import NamedTuple

import numpy as np

from language.arrays import UInt64Array
from language.characters import normalize_token
from language.hashing import combine_hashes
from language.texts import Texts
from language.tokens import WORD, Tokens, get_token_strings, hash_tokens
from language.vocabulary import Vocabulary

_CONNECTORS = ("and", "&", "n", "of", "de", "-")
# Minimum ratio of a pair's observed count to its expected count under independence.
_MIN_LIFT = 8.0


class Phrase(NamedTuple):
    text: str
    author_count: int
    word_hashes: tuple[int, int]  # As in `Vocabulary.hashes`.


def find_common_phrases(
    texts: Texts,
    tokens: Tokens,
    authors: UInt64Array | None = None,
    min_authors: int = 3,
    limit: int = 500,
) -> list[Phrase]:
    """Find up to `limit` word pairs, adjacent or joined by a connector such as "and".

    `authors` has one hash per text; by default every text has its own author. A phrase needs
    `min_authors` distinct authors, and the result is sorted by that count, descending.
    """
    vocabulary = Vocabulary()
    frequencies = np.bincount(vocabulary.encode(texts, tokens).words)
    words = np.where(tokens.kinds == WORD, vocabulary.find_ids(tokens), -1).astype(np.int64)
    positions = np.flatnonzero(words >= 0)
    text_indices = np.searchsorted(tokens.offsets, positions, "right") - 1
    gaps = np.diff(positions)
    has_connector = (gaps == 2) & np.isin(
        tokens.hashes[positions[:-1] + 1], hash_tokens(_CONNECTORS)
    )
    paired = np.flatnonzero(((gaps == 1) | has_connector) & (np.diff(text_indices) == 0))
    if len(paired) == 0:
        return []
    firsts, lasts, text_indices = positions[paired], positions[paired + 1], text_indices[paired]

    codes = words[firsts] * len(vocabulary) + words[lasts]
    distinct, pairs, counts = np.unique(codes, return_inverse=True, return_counts=True)
    left, right = np.divmod(distinct, len(vocabulary))
    author_ids = (
        text_indices
        if authors is None
        else np.unique(authors, return_inverse=True)[1][text_indices]
    )
    author_counts = np.bincount(np.unique(pairs * texts.size + author_ids) // texts.size)
    lift = counts * float(len(words)) / (frequencies[left] * frequencies[right])
    selected = np.flatnonzero(
        (author_counts >= min_authors) & (lift >= _MIN_LIFT) & (left != right)
    )
    selected = selected[np.argsort(-author_counts[selected], kind="stable")[:limit]]

    # Display each phrase in its most frequent surface form.
    surface_hashes = combine_hashes(tokens.hashes[firsts], tokens.hashes[lasts])
    surface_hashes += np.where(lasts - firsts == 2, tokens.hashes[firsts + 1], np.uint64(0))
    _, surface_ids, surface_counts = np.unique(
        surface_hashes, return_inverse=True, return_counts=True
    )
    examples = np.lexsort((-surface_counts[surface_ids], pairs))[
        (np.cumsum(counts) - counts)[selected]
    ]
    phrases = []
    for pair, example in zip(selected, examples, strict=True):
        parts = get_token_strings(texts, tokens, np.arange(firsts[example], lasts[example] + 1))
        text = " ".join(map(normalize_token, parts)).replace(" - ", "-")
        word_hashes = int(vocabulary.hashes[left[pair]]), int(vocabulary.hashes[right[pair]])
        phrases.append(Phrase(text, int(author_counts[pair]), word_hashes))
    return phrases
