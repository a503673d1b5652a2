"""Assigns each text a group and a theme, with ids and titles.

The result for a scope depends only on the set of its rows, so every process computes the same one.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifier.inbox import graph
from classifier.inbox.features import Features, extract_features, stem_with_synonyms
from classifier.inbox.groups import Memo, cluster_groups
from classifier.inbox.labels import find_phrases, select_labels
from classifier.inbox.themes import cluster_themes
from classifier.inbox.titles import select_terms, title_groups, title_themes
from language.arrays import BoolArray, Float32Array, Int64Array, UInt64Array, select_top_k_per_group
from language.hashing import combine_hashes, hash_strings
from language.texts import Texts
from language.word_filter import WordFilter

#: These bits of a theme's id are those of its scope's hash, so a lookup clusters only that scope.
SCOPE_TAG_MASK = np.uint64(0xFFFFFF << 40)
_MAX_ID_TERMS = 3

Selection = BoolArray | Int64Array | slice


class Assignments(NamedTuple):
    """One entry per row."""

    group_ids: UInt64Array
    theme_ids: UInt64Array
    #: Strings, or None.
    group_labels: NDArray[np.object_]
    theme_labels: NDArray[np.object_]
    #: The index in `STANCES` of the stance that the text states, or -1.
    stances: Int64Array
    #: How well the text represents its group, and its theme. Higher is better.
    group_scores: Float32Array
    theme_scores: Float32Array

    @staticmethod
    def allocate_rows(row_count: int) -> "Assignments":
        dtypes = ("u8", "u8", "O", "O", "i8", "f4", "f4")
        return Assignments._make(np.zeros(row_count, dtype) for dtype in dtypes)

    def copy_rows(self, destinations: Selection, other: "Assignments", sources: Selection) -> None:
        for name in self._fields:
            getattr(self, name)[destinations] = getattr(other, name)[sources]


def cluster_rows(rows: pa.Table, word_filter: WordFilter, memos: dict[int, Memo]) -> Assignments:
    """Cluster `rows`, which have `ROW_SCHEMA`, are not empty, and are in the order of `sort_rows`.

    `memos` holds intermediate results by scope hash, and is updated in place.
    """
    # Copies and retweets are one text, represented by its first row that has an embedding.
    row_scopes = rows["scope_hash"].to_numpy()
    row_hashes = combine_hashes(row_scopes, rows["excerpt_hash"].to_numpy())
    _, first_rows, inverse = np.unique(row_hashes, return_index=True, return_inverse=True)
    text_indices = np.argsort(np.argsort(first_rows))[inverse]
    has_embedding = rows["embedding"].is_valid().to_numpy().astype(np.int8)
    texts = rows.take(select_top_k_per_group(text_indices, has_embedding, 1)[0])
    first_rows.sort()
    scopes, hashes = row_scopes[first_rows], row_hashes[first_rows]

    is_request = pc.not_equal(texts["type"], "complaint").to_numpy()
    features = extract_features(Texts.from_arrow(texts["excerpt"]), scopes, is_request)
    seconds = rows["time"].to_numpy()[first_rows].clip(0, 2**40 - 1).astype(np.uint64)
    sort_keys = seconds << np.uint64(24) | hashes >> np.uint64(40)
    groups, themes, centralities = _cluster_scopes(features, texts, hashes, sort_keys, memos)

    phrases, authors = find_phrases(features), texts["author_hash"].to_numpy()
    theme_labels = select_labels(features, phrases, themes, scopes, authors, word_filter)
    group_labels = select_labels(features, phrases, groups, scopes, authors, word_filter)
    terms = select_terms(features, texts, word_filter)
    group_titles = title_groups(group_labels.titles, groups, terms, is_request, centralities)
    theme_titles = title_themes(theme_labels.titles, themes, groups, group_titles)[themes]
    group_titles = group_titles[groups]
    themes = _merge_equal_titles(themes, scopes, theme_titles)
    # Requests with one title can differ in their stance or their details.
    families = np.where(is_request, len(themes) + groups, themes).astype(np.uint64)
    groups = _merge_equal_titles(groups, families, group_titles)
    columns = (
        _compute_group_ids(features, groups, scopes, hashes),
        _compute_theme_ids(features, themes, scopes, hashes),
        *(group_titles, theme_titles),
        features.stated_stances,
        (centralities + 0.25 * group_labels.is_matched).astype(np.float32),
        (centralities + 0.5 * theme_labels.is_matched).astype(np.float32),
    )
    return Assignments._make(column[text_indices] for column in columns)


def _cluster_scopes(
    features: Features,
    texts: pa.Table,
    hashes: UInt64Array,
    sort_keys: UInt64Array,
    memos: dict[int, Memo],
) -> tuple[Int64Array, Int64Array, Float32Array]:
    """Return each text's group index, theme index and mean similarity to its group."""
    scopes, embeddings = texts["scope_hash"].to_numpy(), texts["embedding"].combine_chunks()
    content_hashes = combine_hashes(hashes, texts["content_hash"].to_numpy())
    groups, themes = np.arange(len(texts)), np.arange(len(texts))
    centralities = np.zeros(len(texts), np.float32)
    for indices in graph.split_by_cluster(scopes):
        scope, first = int(scopes[indices[0]]), indices[0]
        memo = memos.pop(scope, {})
        if len(indices) > 1:
            indices = indices[np.argsort(sort_keys[indices], kind="stable")]
            clusters, centralities[indices] = cluster_groups(
                features, embeddings, indices, sort_keys, content_hashes, memo
            )
            if memo:
                memos[scope] = memo
            groups[indices] = first + clusters
            themes[indices] = first + cluster_themes(
                features, embeddings, indices, hashes, clusters
            )
    return (
        _renumber_clusters(groups * len(themes) + themes),
        _renumber_clusters(themes),
        centralities,
    )


def _renumber_clusters(clusters: Int64Array) -> Int64Array:
    """Number the clusters from 0, in the order of their first texts."""
    _, firsts, inverse = np.unique(clusters, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[inverse]


def _merge_equal_titles(
    clusters: Int64Array, families: UInt64Array, titles: NDArray[np.object_]
) -> Int64Array:
    """Merge the clusters of one family whose titles have the same stems, in any order.

    The arrays have one entry per text. `titles` is updated to that of the largest merged cluster.
    """
    titled = np.flatnonzero(titles.astype(np.bool_))
    distinct, inverse = np.unique(titles[titled].astype(str), return_inverse=True)
    stems = map(_normalize_title, distinct.tolist())
    keys = combine_hashes(families[titled], hash_strings(stems)[inverse])
    merged = np.unique(keys, return_inverse=True)[1]
    largest = titled[select_top_k_per_group(merged, np.bincount(clusters)[clusters[titled]], 1)[0]]
    clusters = clusters.copy()
    clusters[titled], titles[titled] = clusters[largest][merged], titles[largest][merged]
    return _renumber_clusters(clusters)


def _normalize_title(title: str) -> str:
    words = title.split()
    return " ".join(
        sorted(stem or word for word, stem in zip(words, stem_with_synonyms(words), strict=True))
    )


def _compute_group_ids(
    features: Features, groups: Int64Array, scopes: UInt64Array, hashes: UInt64Array
) -> UInt64Array:
    """A group's id is that of its earliest text's request, or else of that text's words."""
    firsts = np.unique(groups, return_index=True)[1]
    keys = combine_hashes(scopes, features.stances.astype(np.uint64))
    for part in (features.aspect_hashes, features.action_hashes, features.name_hashes):
        keys = combine_hashes(keys, part)
    keys = np.where(features.aspect_hashes != 0, keys, hashes)[firsts]
    return _assign_ids(np.arange(len(firsts)), keys, hashes[firsts])[groups]


def _compute_theme_ids(
    features: Features, themes: Int64Array, scopes: UInt64Array, hashes: UInt64Array
) -> UInt64Array:
    """A theme's id is that of its most frequent term that no larger theme has taken."""
    firsts, terms = np.unique(themes, return_index=True)[1], features.subject_terms
    weights = graph.build_mean_operator(themes) @ terms + terms[firsts] / 1000
    weights.sort_indices()
    weights = weights.tocoo()
    top = select_top_k_per_group(weights.row, weights.data, _MAX_ID_TERMS)[0]
    top = top[np.argsort(-np.bincount(themes)[weights.row[top]], kind="stable")]
    keys = combine_hashes(scopes[firsts][weights.row[top]], features.term_hashes[weights.col[top]])
    ids = _assign_ids(weights.row[top], keys, ~hashes[firsts])[themes]
    return scopes & SCOPE_TAG_MASK | ids & ~SCOPE_TAG_MASK


def _assign_ids(
    clusters: Int64Array, candidates: UInt64Array, defaults: UInt64Array
) -> UInt64Array:
    """Give `clusters[i]` the id `candidates[i]`, in order, unless either is already assigned."""
    ids: dict[int, int] = {}
    taken: set[int] = set()
    for cluster, candidate in zip(clusters.tolist(), candidates.tolist(), strict=True):
        if cluster not in ids and candidate not in taken:
            ids[cluster] = candidate
            taken.add(candidate)
    results = defaults.copy()
    results[list(ids)] = np.array(list(ids.values()), np.uint64)
    return results


def format_ids(prefix: str, ids: UInt64Array) -> list[str]:
    """Return ids as the API shows them: "g" for a group or "t" for a theme, and 16 hex digits."""
    return [f"{prefix}{value:016x}" for value in ids.tolist()]
