"""Clusters the texts of one scope into groups: one request or problem in different words.

Texts are partitioned by time into blocks of bounded size. Within a block, groups are communities of
the nearest-neighbor graph (Walktrap; Pons and Latapy, 2005). Each block's groups then join earlier
ones by their mean vectors. Both steps are memoized, so appending texts recomputes the last block.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from classifier.annotations.schema import EMBEDDING_SIZE, decode_embeddings, normalize_rows
from classifier.inbox import graph
from classifier.inbox.features import NO_REQUEST, OTHER_ACTION, REMOVE, Features
from language.arrays import BoolArray, Float32Array, Int64Array, UInt64Array

MAX_BLOCK_SIZE = 4096
#: A block's groups are compared with this many earlier ones: the largest, then the newest.
MAX_MERGE_CANDIDATES = 8192

_NEIGHBOR_COUNT = 20
_MIN_EDGE_SIMILARITY = 0.35
_MIN_WALK_SIMILARITY = 0.34
_MIN_GROUP_SIMILARITY = 0.5
# A large community is evidence in itself: its groups need only exceed the mean similarity of all
# the block's pairs by this margin.
_MIN_COMMUNITY_MARGIN, _MAX_RELAXED_SIMILARITY = 0.25, 0.45
_SMALL_COMMUNITY_SIZE, _LARGE_COMMUNITY_SIZE = 12, 22
# Long requests are similar through their shared context, whatever they ask for. Where this fraction
# of a block are explicit requests, each text lowers a pair's similarity by its number of terms.
_REQUEST_FRACTION, _TERM_COUNTS, _MAX_LENGTH_PENALTY = 0.4, (3, 8), 0.075
# The weight of the terms' cosine when both texts have an embedding, and when either has none.
_LEXICAL_WEIGHT, _LEXICAL_ONLY_WEIGHT = 0.1, 0.75
# For requests that do different things with one aspect: "hire staff" and "train staff".
_SAME_ASPECT_PENALTY, _MIN_DETAIL_SIMILARITY = 0.4, 0.5
# Two groups merge if their mean similarity reaches this fraction of the one within them.
_MIN_MERGE_RATIO = 0.92
_MIN_MERGE_SIZE = 5
_SINGLETON_COHESION, _MAX_COHESION = 0.55, 0.8


class Summaries(NamedTuple):
    """One entry per group."""

    means: NDArray[np.float16]
    sizes: Int64Array
    #: The mean similarity of two members.
    cohesions: Float32Array
    stances: Int64Array
    name_hashes: UInt64Array

    def take_rows(self, indices: Int64Array) -> "Summaries":
        return Summaries._make(column[indices] for column in self)


#: Results of blocks and of their merges, by a hash of the content that they depend on.
Memo = dict[int, Any]


def cluster_groups(
    features: Features,
    embeddings: pa.Array,
    indices: Int64Array,
    sort_keys: UInt64Array,
    content_hashes: UInt64Array,
    memo: Memo,
) -> tuple[Int64Array, Float32Array]:
    """Return (group index from 0, mean similarity to its group) for each of the texts `indices`.

    `indices` must be sorted by `sort_keys`.
    `embeddings`, `sort_keys` and `content_hashes` have one entry per text of `features`. `memo` is
    that of the previous call for this scope, and is updated in place.
    """
    if len(indices) <= MAX_BLOCK_SIZE:
        memo.clear()
        return _cluster_block(features, embeddings, indices)[:2]
    previous, prefix_hash = memo.copy(), 0
    memo.clear()
    groups: list[Int64Array] = []
    centralities: list[Float32Array] = []
    summaries: list[Summaries] = []
    # For each group of each block so far: the first group that it merged with, or itself.
    roots = np.empty(0, np.int64)
    for block in _split_into_blocks(indices, sort_keys):
        block_hash = hash(content_hashes[block].tobytes())
        prefix_hash = hash((prefix_hash, block_hash))
        memo[block_hash] = previous.get(block_hash) or _cluster_block(features, embeddings, block)
        block_groups, block_centralities, block_summaries = memo[block_hash]
        if (block_roots := previous.get(prefix_hash)) is None:
            block_roots = _match_earlier_groups(block_summaries, summaries, roots)
        memo[prefix_hash] = block_roots
        groups.append(block_roots[block_groups])
        centralities.append(block_centralities)
        summaries.append(block_summaries)
        roots = np.append(roots, block_roots)
    return np.unique(np.concatenate(groups), return_inverse=True)[1], np.concatenate(centralities)


def _split_into_blocks(indices: Int64Array, sort_keys: UInt64Array) -> Iterator[Int64Array]:
    """Split at the highest bit in which the keys differ, so that a change moves no other border."""
    if len(indices) <= MAX_BLOCK_SIZE:
        yield indices
        return
    first, last = int(sort_keys[indices[0]]), int(sort_keys[indices[-1]])
    shift = max((first ^ last).bit_length() - 1, 0)
    border = sort_keys[indices].searchsorted(np.uint64(last >> shift << shift))
    for part in np.split(indices, [border or len(indices) // 2]):
        yield from _split_into_blocks(part, sort_keys)


def _cluster_block(
    features: Features, embeddings: pa.Array, indices: Int64Array
) -> tuple[Int64Array, Float32Array, Summaries]:
    vectors = decode_embeddings(embeddings.take(indices))
    terms = graph.normalize_sparse_rows(features.terms[indices])
    similarities = _compute_similarities(features, indices, vectors, terms)
    has_embedding = vectors.any(axis=1)
    background = (vectors.mean(axis=0) ** 2).sum() if has_embedding.all() else 1
    relaxed_threshold = min(background + _MIN_COMMUNITY_MARGIN, _MAX_RELAXED_SIMILARITY)
    thresholds = _MIN_GROUP_SIMILARITY, relaxed_threshold
    penalties = _compute_length_penalties(terms, features.stances[indices]) * has_embedding
    groups, centralities = np.zeros(len(indices), np.int64), np.zeros(len(indices), np.float32)
    for community in graph.split_by_cluster(_find_communities(vectors, similarities)):
        within = similarities[np.ix_(community, community)]
        threshold = np.interp(
            len(within), (_SMALL_COMMUNITY_SIZE, _LARGE_COMMUNITY_SIZE), thresholds
        )
        penalized = within - penalties[community] - penalties[community, None]
        clusters = graph.cluster_by_average_linkage(penalized, float(threshold))
        groups[community] = groups.max() + 1 + clusters
        np.fill_diagonal(within, 0)
        is_same = clusters[:, None] == clusters
        centralities[community] = (within * is_same).sum(axis=1) / is_same.sum(axis=1)
    groups = np.unique(groups, return_inverse=True)[1]

    if not has_embedding.all():
        vectors[~has_embedding] = _project_terms(terms[~has_embedding], features.term_hashes)
    # A community has about _NEIGHBOR_COUNT members, so a frequent request spans several.
    summaries = _summarize_groups(features, indices, vectors, groups)
    if len(large := np.flatnonzero(summaries.sizes >= _MIN_MERGE_SIZE)) < 2:
        return groups, centralities, summaries
    ratios = _compute_merge_ratios(summaries.take_rows(large), summaries.take_rows(large))
    merged = np.arange(len(summaries.sizes))
    merged[large] = len(merged) + graph.cluster_by_average_linkage(ratios, _MIN_MERGE_RATIO)
    groups = np.unique(merged[groups], return_inverse=True)[1]
    return groups, centralities, _summarize_groups(features, indices, vectors, groups)


def _compute_length_penalties(terms: sparse.csr_array, stances: Int64Array) -> Float32Array:
    weight = min((stances != NO_REQUEST).mean() / _REQUEST_FRACTION, 1)
    penalties = np.interp(np.diff(terms.indptr), _TERM_COUNTS, (0, weight * _MAX_LENGTH_PENALTY))
    return np.asarray(penalties, np.float32)


def _compute_similarities(
    features: Features, indices: Int64Array, vectors: Float32Array, terms: sparse.csr_array
) -> Float32Array:
    similarities: Float32Array = vectors @ vectors.T
    lexical, has_embedding = (terms @ terms.T).tocoo(), np.asarray(vectors.any(axis=1))
    both_embedded = has_embedding[lexical.row] & has_embedding[lexical.col]
    weights = np.where(both_embedded, _LEXICAL_WEIGHT, _LEXICAL_ONLY_WEIGHT)
    similarities[lexical.row, lexical.col] += weights * lexical.data

    # Embeddings hardly distinguish "add X" from "remove X", or "to Oslo" from "to Rome".
    requests = np.flatnonzero(features.stances[indices] != NO_REQUEST)
    pairs, rows = np.ix_(requests, requests), indices[requests]
    stances, names = features.stances[rows], features.name_hashes[rows]
    aspects, actions = features.aspect_hashes[rows], features.action_hashes[rows]
    has_other_action = (stances[:, None] == OTHER_ACTION) | (stances == OTHER_ACTION)
    has_other_action &= actions[:, None] != actions
    has_other_details = (terms[requests] @ terms[requests].T).toarray() < _MIN_DETAIL_SIMILARITY
    is_penalized = (aspects[:, None] == aspects) & (has_other_action | has_other_details)
    penalized = similarities[pairs] - _SAME_ASPECT_PENALTY * is_penalized
    similarities[pairs] = np.where(_find_conflicts(stances, names, stances, names), -1, penalized)
    return similarities


def _find_conflicts(
    stances: Int64Array, names: UInt64Array, other_stances: Int64Array, other_names: UInt64Array
) -> BoolArray:
    """Return the [len(stances), len(other_stances)] mask of pairs that are different requests."""
    codes = np.arange(NO_REQUEST, OTHER_ACTION + 1)
    table = (codes[:, None] != codes) & (codes[:, None] != NO_REQUEST) & (codes != NO_REQUEST)
    table[-1] = table[:, -1] = codes == REMOVE
    has_other_name = (names[:, None] != other_names) & (names[:, None] != 0) & (other_names != 0)
    conflicts: BoolArray = table[stances - NO_REQUEST][:, other_stances - NO_REQUEST]
    conflicts |= has_other_name
    return conflicts


def _find_communities(vectors: Float32Array, similarities: Float32Array) -> Int64Array:
    """Cluster the texts whose two-step random walks end at the same texts."""
    if len(vectors) <= _NEIGHBOR_COUNT:
        return np.zeros(len(vectors), np.int64)
    has_embedding = vectors.any(axis=1, keepdims=True)
    centered = normalize_rows(vectors - graph.compute_center(vectors)) * has_embedding
    scores = centered @ centered.T if has_embedding.all() else similarities.copy()
    # An offset keeps the excluded scores distinct; partitioning equal values is slow.
    np.subtract(scores, 4, out=scores, where=similarities < _MIN_EDGE_SIMILARITY)
    transitions = graph.build_neighbor_graph(scores, _NEIGHBOR_COUNT, -1)
    walks = graph.normalize_sparse_rows(transitions @ transitions)
    return graph.cluster_by_average_linkage(walks @ walks.T.toarray(), _MIN_WALK_SIMILARITY)


def _project_terms(terms: sparse.csr_array, term_hashes: UInt64Array) -> Float32Array:
    """Return a random projection of unit term vectors, seeded by each term's hash."""
    columns = np.unique(terms.indices)
    multipliers = np.random.default_rng(0).integers(1 << 63, size=EMBEDDING_SIZE, dtype=np.uint64)
    signs = np.sign((term_hashes[columns, None] * (2 * multipliers + 1)).view(np.int64))
    scale = np.float32(np.sqrt(_LEXICAL_ONLY_WEIGHT / EMBEDDING_SIZE))
    projected: Float32Array = terms[:, columns] @ signs.astype(np.float32) * scale
    return projected


def _summarize_groups(
    features: Features, indices: Int64Array, vectors: Float32Array, groups: Int64Array
) -> Summaries:
    operator, sizes = graph.build_mean_operator(groups), np.bincount(groups)
    means = operator @ vectors
    cross_terms = sizes * (means**2).sum(axis=1) - operator @ (vectors**2).sum(axis=1)
    cohesions = np.where(sizes > 1, cross_terms / (sizes - 1).clip(1), 0)
    stances, names = np.full(len(sizes), NO_REQUEST), np.zeros(len(sizes), np.uint64)
    np.maximum.at(stances, groups, features.stances[indices])
    np.maximum.at(names, groups, features.name_hashes[indices])
    cohesions = cohesions.clip(_SINGLETON_COHESION, _MAX_COHESION).astype(np.float32)
    return Summaries(means.astype(np.float16), sizes, cohesions, stances, names)


def _compute_merge_ratios(first: Summaries, second: Summaries) -> Float32Array:
    scaled, other_scaled = (
        part.means / np.sqrt(part.cohesions)[:, None] for part in (first, second)
    )
    ratios: Float32Array = np.asarray(scaled @ other_scaled.T, np.float32)
    ratios[
        _find_conflicts(first.stances, first.name_hashes, second.stances, second.name_hashes)
    ] = 0
    return ratios


def _match_earlier_groups(
    block: Summaries, earlier: list[Summaries], roots: Int64Array
) -> Int64Array:
    """Return the root of each group of `block`: an earlier root, or the group's own new index."""
    own_indices = len(roots) + np.arange(len(block.sizes))
    if not earlier:
        return own_indices
    sizes = np.bincount(roots, np.concatenate([part.sizes for part in earlier]))
    candidates = np.sort(np.argsort(sizes, kind="stable")[-MAX_MERGE_CANDIDATES:])
    candidates = candidates[sizes[candidates] > 0]
    starts = np.cumsum([0, *(len(part.sizes) for part in earlier[:-1])])
    selections = np.split(candidates, candidates.searchsorted(starts[1:]))
    parts = (
        part.take_rows(s - start)
        for part, s, start in zip(earlier, selections, starts, strict=True)
    )
    ratios = _compute_merge_ratios(
        block, Summaries._make(map(np.concatenate, zip(*parts, strict=True)))
    )
    return np.where(
        ratios.max(axis=1) >= _MIN_MERGE_RATIO, candidates[ratios.argmax(axis=1)], own_indices
    )
