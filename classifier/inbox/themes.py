"""Clusters the groups of one scope into themes: sets of groups on one subject.

A text is represented by its centered embedding and its TF-IDF terms, averaged over its nearest
neighbors. Embeddings alone cluster by tone as much as by subject, and terms alone miss synonyms.
"""

import numpy as np
import pyarrow as pa
from scipy import sparse

from classifier.annotations.schema import decode_embeddings, normalize_rows
from classifier.inbox import graph
from classifier.inbox.features import Features
from language.arrays import Float32Array, Int64Array, UInt64Array, select_top_k_per_group

#: Themes are fitted on this many texts at most: those with the lowest hashes.
MAX_SAMPLE_SIZE = 4096

_MIN_NEIGHBOR_COUNT, _MAX_NEIGHBOR_COUNT, _TEXTS_PER_NEIGHBOR = 3, 30, 30
# Among few texts, the nearest neighbors are often unrelated, so an edge needs more similarity.
_SAMPLE_SIZES, _MIN_EDGE_SIMILARITIES = (50, 1000), (0.3, 0.12)
# Averaging over neighbors removes the rarer terms, so only this many are averaged.
_MAX_SMOOTHED_TERMS = 1024
_MIN_THEME_SIMILARITY = 0.46
_MIN_MAIN_TERM_FRACTION = 0.5
# With this many texts, all sampled, a text's own cluster is more reliable than its group's vote.
_MIN_SPLIT_SAMPLE_SIZE, _MIN_SPLIT_GROUP_SIZE = 200, 5
# For a group outside the sample: the mean similarity of its first text to a theme's texts.
_MIN_ASSIGNMENT_SIMILARITY = 0.1
_MAX_ASSIGNMENT_THEMES = 256
_ASSIGNMENT_BATCH_SIZE = 8192


def cluster_themes(
    features: Features,
    embeddings: pa.Array,
    indices: Int64Array,
    text_hashes: UInt64Array,
    groups: Int64Array,
) -> Int64Array:
    """Return a theme index for each of the texts `indices`; `groups` are their group indices.

    A large group can span several themes, if its texts share their tone more than their subject.
    `embeddings` and `text_hashes` have one entry per text of `features`.
    """
    if not groups.any():
        return groups
    sample = np.sort(np.argsort(text_hashes[indices], kind="stable")[:MAX_SAMPLE_SIZE])
    terms = _weight_terms(features.subject_terms[indices])
    vectors = decode_embeddings(embeddings.take(indices[sample]))
    center = graph.compute_center(vectors)
    vectors, sample_terms = _combine_parts(vectors, center, terms[sample])
    clusters = _cluster_smoothed(vectors, sample_terms)

    # Each group takes the cluster of most of its sampled texts.
    votes = sparse.csr_array((np.ones(len(sample)), (groups[sample], clusters)))
    voters = np.unique(groups[sample])
    themes = clusters.max() + 1 + np.arange(groups.max() + 1)
    themes[voters] = votes.argmax(axis=1)[voters]
    if len(others := np.setdiff1d(groups, voters)):
        largest = np.argsort(-np.bincount(clusters), kind="stable")[:_MAX_ASSIGNMENT_THEMES]
        operator = graph.build_mean_operator(clusters)[largest]
        mean_vectors, mean_terms = operator @ vectors, operator @ sample_terms
        first_texts = np.unique(groups, return_index=True)[1]
        for batch in np.array_split(others, len(others) // _ASSIGNMENT_BATCH_SIZE + 1):
            vectors = decode_embeddings(embeddings.take(indices[first_texts[batch]]))
            vectors, batch_terms = _combine_parts(vectors, center, terms[first_texts[batch]])
            scores = vectors @ mean_vectors.T + (batch_terms @ mean_terms.T).toarray()
            is_assigned = scores.max(axis=1) >= _MIN_ASSIGNMENT_SIMILARITY
            themes[batch[is_assigned]] = largest[scores.argmax(axis=1)[is_assigned]]
    themes = themes[groups]
    if _MIN_SPLIT_SAMPLE_SIZE <= len(sample) == len(indices):
        themes = np.where(np.bincount(groups)[groups] >= _MIN_SPLIT_GROUP_SIZE, clusters, themes)
    return _merge_by_main_term(np.unique(themes, return_inverse=True)[1], terms)


def _merge_by_main_term(themes: Int64Array, terms: sparse.csr_array) -> Int64Array:
    """Merge the themes whose heaviest term is the same, and occurs in most texts of each."""
    operator = graph.build_mean_operator(themes)
    weights, theme_indices = (operator @ terms).tocoo(), np.arange(themes.max() + 1)
    top = select_top_k_per_group(weights.row, weights.data, 1)[0]
    rows, columns = weights.row[top], weights.col[top]
    if len(top):
        is_main = (operator @ terms.sign())[rows, columns] > _MIN_MAIN_TERM_FRACTION
        theme_indices[rows[is_main]] = len(theme_indices) + columns[is_main]
    return np.unique(theme_indices[themes], return_inverse=True)[1]


def _weight_terms(terms: sparse.csr_array) -> sparse.csr_array:
    """Return unit TF-IDF rows over the columns that occur in `terms`."""
    _, columns, frequencies = np.unique(terms.indices, return_inverse=True, return_counts=True)
    weights = terms.data * (1 + np.log((1 + terms.shape[0]) / (1 + frequencies)))[columns]
    # A term of a single text links nothing, and would outweigh those that do.
    weights[frequencies[columns] == 1] /= 2
    shape = terms.shape[0], max(len(frequencies), 1)
    weighted = sparse.csr_array((weights.astype(np.float32), columns, terms.indptr), shape)
    return graph.normalize_sparse_rows(weighted)


def _combine_parts(
    vectors: Float32Array, center: Float32Array, terms: sparse.csr_array
) -> tuple[Float32Array, sparse.csr_array]:
    """Return the dense and the sparse part of unit vectors; the parts have equal weight."""
    has_embedding = vectors.any(axis=1, keepdims=True)
    weights = np.where(has_embedding, np.sqrt(0.5), 1).astype(np.float32)
    return normalize_rows(vectors - center) * has_embedding * weights, terms.multiply(
        weights
    ).tocsr()


def _cluster_smoothed(vectors: Float32Array, terms: sparse.csr_array) -> Int64Array:
    """Cluster the concatenated `vectors` and `terms` after two rounds of smoothing."""
    size, similarities = len(vectors), vectors @ vectors.T
    similarities += (terms @ terms.T).toarray()
    transitions = graph.build_neighbor_graph(
        similarities,
        min(max(size // _TEXTS_PER_NEIGHBOR, _MIN_NEIGHBOR_COUNT), _MAX_NEIGHBOR_COUNT),
        float(np.interp(np.log(size), np.log(_SAMPLE_SIZES), _MIN_EDGE_SIMILARITIES)),
    )
    columns = np.argsort(-terms.sum(axis=0), kind="stable")[:_MAX_SMOOTHED_TERMS]
    combined = np.hstack([vectors, terms[:, columns].toarray()])
    smoothed = normalize_rows(transitions @ (transitions @ combined))
    return graph.cluster_by_average_linkage(smoothed @ smoothed.T, _MIN_THEME_SIMILARITY)
