"""Matrix operations that the clustering of groups and of themes share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from language.arrays import Float32Array, Int64Array

# The edge to the neighbor of rank r weighs 1 / (r + _RANK_OFFSET).
_RANK_OFFSET = 10
# The mean of n vectors is subtracted with weight n / (n + _CENTERING_PSEUDOCOUNT).
_CENTERING_PSEUDOCOUNT = 100


def build_neighbor_graph(
    similarities: Float32Array, neighbor_count: int, min_similarity: float
) -> sparse.csr_array:
    """Return the symmetric k-nearest-neighbor graph with self-loops, with rows that sum to 1.

    `similarities` has shape [n, n]; its diagonal is overwritten. An edge needs `min_similarity`.
    """
    size = len(similarities)
    np.fill_diagonal(similarities, -np.inf)
    count = min(neighbor_count, size - 1)
    neighbors = np.argpartition(similarities, size - count - 1, axis=1)[:, size - count :]
    values = np.take_along_axis(similarities, neighbors, axis=1)
    ranks = np.argsort(np.argsort(-values, axis=1, kind="stable"), axis=1)
    weights = ((values >= min_similarity) / (ranks + _RANK_OFFSET)).astype(np.float32)
    offsets = np.arange(size + 1) * count
    graph = sparse.csr_array((weights.ravel(), neighbors.ravel(), offsets), (size, size))
    graph = graph + graph.T + sparse.eye_array(size, dtype=np.float32) * (4 / _RANK_OFFSET)
    return _scale_rows(graph, 1 / graph.sum(axis=1))


def cluster_by_average_linkage(similarities: Float32Array, min_similarity: float) -> Int64Array:
    """Return cluster indices from 0, merging while the mean similarity is over `min_similarity`."""
    if len(similarities) < 2:
        return np.zeros(len(similarities), np.int64)
    distances = (1 - squareform(similarities, checks=False)).clip(min=0)
    clusters = fcluster(linkage(distances, "average"), 1 - min_similarity, "distance")
    return np.asarray(clusters, np.int64) - 1


def compute_center(vectors: Float32Array) -> Float32Array:
    """Return the mean row, which holds the domain and the tone, shrunk for a small sample."""
    center: Float32Array = vectors.sum(axis=0) / (len(vectors) + _CENTERING_PSEUDOCOUNT)
    return center


def normalize_sparse_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Scale each nonzero row to an L2 norm of 1."""
    return _scale_rows(matrix, 1 / np.sqrt(matrix.power(2).sum(axis=1)).clip(1e-9))


def build_mean_operator(clusters: Int64Array) -> sparse.csr_array:
    """Return the [cluster_count, n] matrix whose product with n rows is each cluster's mean row."""
    weights = (1 / np.bincount(clusters)[clusters]).astype(np.float32)
    return sparse.csr_array((weights, (clusters, np.arange(len(clusters)))))


def split_by_cluster(clusters: NDArray[Any]) -> list[Int64Array]:
    """Return the ascending indices of each distinct value of `clusters`, in the values' order."""
    order = np.argsort(clusters, kind="stable")
    starts = np.unique(clusters[order], return_index=True)[1]
    return np.split(order, starts[1:]) if len(order) else []


def _scale_rows(matrix: sparse.csr_array, factors: Float32Array) -> sparse.csr_array:
    data = matrix.data * np.repeat(factors, np.diff(matrix.indptr)).astype(np.float32)
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape)
