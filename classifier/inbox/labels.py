"""Titles of clusters: the phrase that is most frequent in a cluster and most specific to it."""

import re
from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np

from classifier.aspects import tags as t
from classifier.inbox.features import Features
from language.arrays import BoolArray, Float64Array, Int64Array, UInt64Array, select_top_k_per_group
from language.characters import normalize_token
from language.hashing import combine_hashes
from language.sentiment import Lexicon
from language.texts import Texts
from language.tokens import WORD, get_token_strings, hash_tokens, tokenize_texts
from language.word_filter import FRAGMENT, WordFilter

MIN_LABEL_AUTHORS = 2
# A title has a word that this fraction of the cluster's authors use; up to half if they are few.
_MIN_WORD_FRACTION = 0.2
# A word such as "flight" is a title only if this fraction use it, and of its uses are, there.
_MIN_VAGUE_WORD_FRACTION, _MIN_VAGUE_WORD_AUTHORS = 0.45, 5
# Factors of a phrase's score: by its number of content words, and if it has a negative valence.
_LENGTH_WEIGHTS = np.array([0, 1, 4, 4.5])
_NEGATIVE_WEIGHT = 2
_MAX_CANDIDATES = 12
# A cluster of this size whose frequent words are no title alone has two of them as its title.
_MIN_KEYWORD_TEXTS = 10
# Between two content words, these are dropped ("lost my bag") and these are kept ("wait on hold").
_DROPPED = (
    *("a", "an", "the", "my", "our", "your", "their", "his", "her", "is", "are", "was", "were"),
    *("been", "got", "so", "too", "very", "really", "just"),
)
# Parts of a measure or of a compound preposition: "20 min", "due to".
_NON_WORDS = "min mins minute hr hrs hour due"
_LINKS = "on of for to in at with -"
_PREFIXES = "no more less fewer"
# Generic alone, but informative beside another word: "missed connection", "vegan options".
_MODIFIER = re.compile(r"^(?:missed|missing|poor|bad|worst|terrible) | (?:options?|time)$")
_CODE = re.compile(r"\d{3}|[a-z]\d|\b[b-df-hj-np-tv-xz]{5,}\b")


class Phrases(NamedTuple):
    """One entry per occurrence of one to three content words."""

    text_indices: Int64Array
    #: Equal for phrases with the same stems in any order.
    hashes: UInt64Array
    #: Equal for phrases with the same words.
    form_hashes: UInt64Array
    word_counts: Int64Array
    first_tokens: Int64Array
    last_tokens: Int64Array


def find_phrases(features: Features) -> Phrases:
    """Return the candidate titles in each text."""
    tokens = features.tokens
    is_word = (tokens.kinds == WORD) & (features.tags & (t.NO_NOUN | t.LET) == 0)
    is_word &= ~np.isin(tokens.hashes, hash_tokens([_NON_WORDS]))
    # A place is the subject of "a flight to Oslo", and only the setting of a complaint.
    is_word &= ~features.is_proper_noun | (features.name_hashes != 0)[features.text_indices]
    is_prefix = np.isin(tokens.hashes, hash_tokens([_PREFIXES]))
    is_dropped = np.isin(tokens.hashes, hash_tokens(_DROPPED))
    is_link = np.isin(tokens.hashes, hash_tokens([_LINKS]))
    words = np.flatnonzero(is_prefix | (is_word & (features.stem_hashes != 0) & ~is_dropped))
    stems = np.where(is_prefix, tokens.hashes, features.stem_hashes)[words]
    forms = np.cumsum(tokens.hashes * is_link, dtype=np.uint64)
    link_counts, dropped_counts = np.cumsum(is_link)[words], np.cumsum(is_dropped)[words]
    is_joined = np.diff(words) - 1 == np.diff(link_counts) + np.diff(dropped_counts)
    is_joined &= (np.diff(link_counts) <= 1) & (np.diff(dropped_counts) <= 2)
    is_joined &= (np.diff(features.text_indices[words]) == 0) & ~is_prefix[words[1:]]
    is_joined &= stems[1:] != stems[:-1]

    firsts, hashes, form_hashes = np.arange(len(words)), stems, tokens.hashes[words]
    parts = []
    for word_count in (1, 2, 3):
        lasts = firsts + word_count - 1
        counts = np.full(len(firsts), word_count)
        columns = features.text_indices[words[firsts]], hashes, form_hashes, counts
        is_complete = ~is_prefix[words[lasts]]
        is_complete &= (word_count > 1) | ~features.is_proper_noun[words[lasts]]
        parts.append([column[is_complete] for column in (*columns, words[firsts], words[lasts])])
        continues = np.append(is_joined, False)[lasts]
        firsts, nexts = firsts[continues], lasts[continues] + 1
        hashes = hashes[continues] + stems[nexts]
        suffixes = tokens.hashes[words[nexts]] + forms[words[nexts]] - forms[words[nexts - 1]]
        form_hashes = combine_hashes(form_hashes[continues], suffixes)
    return Phrases._make(map(np.concatenate, zip(*parts, strict=True)))


class Labels(NamedTuple):
    #: By cluster index; a cluster without a title is absent.
    titles: dict[int, str]
    #: Per text: whether it contains its cluster's title.
    is_matched: BoolArray


def select_labels(
    features: Features,
    phrases: Phrases,
    clusters: Int64Array,
    scopes: UInt64Array,
    authors: UInt64Array,
    word_filter: WordFilter,
) -> Labels:
    """Title the clusters. `clusters`, `scopes` and `authors` have one entry per text."""
    occurrences, scores, is_vague = _score_phrases(
        phrases, clusters, scopes, authors, features.tags
    )
    owners = clusters[phrases.text_indices[occurrences]]
    top = select_top_k_per_group(owners, scores, _MAX_CANDIDATES)[0]
    occurrences, owners, is_vague = occurrences[top], owners[top], is_vague[top]
    strings = [_render_phrase(features, phrases, occurrence) for occurrence in occurrences]
    # "Lost bag" states the problem, and "checked bag" does not.
    texts, sizes = Texts.from_strings(strings), np.bincount(clusters)
    is_negative = _load_lexicon().score(texts, tokenize_texts(texts)) < 0
    scores = scores[top] * np.where(is_negative, _NEGATIVE_WEIGHT, 1)
    titles: dict[int, str] = {}
    keywords: defaultdict[int, list[str]] = defaultdict(list)
    title_hashes = np.zeros(len(sizes), np.uint64)
    for index in np.argsort(-scores, kind="stable").tolist():
        cluster, occurrence, string = int(owners[index]), occurrences[index], strings[index]
        if cluster in titles:
            continue
        if not is_vague[index] and to_label(string, word_filter):
            titles[cluster], title_hashes[cluster] = string, phrases.hashes[occurrence]
        elif (
            phrases.word_counts[occurrence] == 1
            and not features.tags[phrases.first_tokens[occurrence]] & t.VAGUE
            and word_filter.classify_term(string) in (0, FRAGMENT)
        ):
            keywords[cluster].append(string)
    for cluster, words in keywords.items():
        if len(words) > 1 and sizes[cluster] >= _MIN_KEYWORD_TEXTS:
            titles.setdefault(cluster, ", ".join(words[:2]))
    is_matched = np.zeros(len(clusters), np.bool_)
    is_title = phrases.hashes == title_hashes[clusters[phrases.text_indices]]
    is_matched[phrases.text_indices[is_title]] = True
    return Labels(titles, is_matched)


def _score_phrases(
    phrases: Phrases,
    clusters: Int64Array,
    scopes: UInt64Array,
    authors: UInt64Array,
    tags: Int64Array,
) -> tuple[Int64Array, Float64Array, BoolArray]:
    """Return (occurrence of the most frequent form, score, is_vague) of each cluster's phrases.

    A word scores by the fraction of the cluster's authors who use it, and by the fraction of its
    uses that are in the cluster. A phrase scores by its best word and by its own frequency.
    """
    texts = phrases.text_indices
    pair_hashes = combine_hashes(clusters[texts].astype(np.uint64), phrases.hashes)
    pairs = np.unique(pair_hashes, return_inverse=True)[1]
    author_counts = count_distinct(pairs, authors[texts])
    _, forms, form_counts = np.unique(
        combine_hashes(pair_hashes, phrases.form_hashes), return_inverse=True, return_counts=True
    )
    best = select_top_k_per_group(pairs, form_counts[forms], 1)[0]
    scope_hashes = combine_hashes(scopes[texts[best]], phrases.hashes[best])
    scope_phrases = np.unique(scope_hashes, return_inverse=True)[1]
    precisions = author_counts / np.bincount(scope_phrases, author_counts)[scope_phrases]
    sizes = count_distinct(clusters, authors)[clusters[texts[best]]]
    fractions = author_counts / sizes

    is_frequent = fractions >= np.clip(np.sqrt(2 / sizes), _MIN_WORD_FRACTION, 0.5)
    word_scores = fractions * precisions**0.25 * is_frequent
    token_scores, is_word = np.zeros(len(tags)), phrases.word_counts == 1
    token_scores[phrases.first_tokens[is_word]] = word_scores[pairs[is_word]]
    ends = token_scores[phrases.first_tokens[best]], token_scores[phrases.last_tokens[best]]
    scores = np.maximum(*ends) * np.sqrt(fractions) * _LENGTH_WEIGHTS[phrases.word_counts[best]]
    is_eligible = (scores > 0) & (author_counts >= MIN_LABEL_AUTHORS)
    is_eligible &= author_counts >= np.sqrt(sizes / 2)
    is_vague = is_word[best] & (tags[phrases.first_tokens[best]] & (t.VAGUE | t.VERB) != 0)
    is_dominant = np.minimum(precisions, fractions) >= _MIN_VAGUE_WORD_FRACTION
    is_vague &= ~is_dominant | (author_counts < _MIN_VAGUE_WORD_AUTHORS)
    # Ties go to the earliest occurrence, which does not depend on the other scopes of the batch.
    order = np.argsort(best[is_eligible])
    return best[is_eligible][order], scores[is_eligible][order], is_vague[is_eligible][order]


def _render_phrase(features: Features, phrases: Phrases, occurrence: int) -> str:
    span = np.arange(phrases.first_tokens[occurrence], phrases.last_tokens[occurrence] + 1)
    words = map(normalize_token, get_token_strings(features.texts, features.tokens, span))
    return " ".join(word for word in words if word not in _DROPPED).replace(" - ", "-")


@cache
def _load_lexicon() -> Lexicon:
    return Lexicon()


def to_label(phrase: str | None, word_filter: WordFilter) -> str | None:
    """Return a lowercase `phrase`; None if it is generic or has profanity, a code or a name."""
    if not phrase or len(phrase) < 3 or _CODE.search(phrase):
        return None
    return phrase if word_filter.is_presentable(_MODIFIER.sub("", phrase)) else None


def count_distinct(clusters: Int64Array, values: UInt64Array, cluster_count: int = 0) -> Int64Array:
    """Return the number of distinct `values`, which are hashes, for each cluster index."""
    firsts = np.unique(combine_hashes(clusters.astype(np.uint64), values), return_index=True)[1]
    return np.bincount(clusters[firsts], minlength=cluster_count)
