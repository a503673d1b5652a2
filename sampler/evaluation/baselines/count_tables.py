"""Count tables and categorical sampling for the baselines' collapsed Gibbs samplers."""

from typing import NamedTuple

import numpy as np

from language.arrays import Float32Array, Float64Array, Int32Array
from language.jit import jit_no_refcount

# The paper's priors; it spreads a topic prior of 50 over the K topics.
TOPIC_PRIOR_MASS, WORD_PRIOR, SWITCH_PRIOR = 50.0, 0.01, 0.5
SWEEPS = 200

Index = int | np.int32 | np.int64


class MixtureCounts(NamedTuple):
    """Counts of each row (such as a venue) and column (a topic), with the prior added."""

    cells: Float64Array
    totals: Float64Array

    @staticmethod
    def from_assignments(
        rows: Int32Array, columns: Int32Array, shape: tuple[int, int], prior: float | Float64Array
    ) -> "MixtureCounts":
        cells = _count_pairs(rows, columns, shape) + prior
        return MixtureCounts(cells, cells.sum(axis=1))

    def normalize_rows(self, rows: Int32Array) -> Float32Array:
        return (self.cells[rows] / self.totals[rows, None]).astype(np.float32)


class EmissionCounts(NamedTuple):
    """Counts of each word (row) and topic (column), with the prior added."""

    cells: Float64Array
    totals: Float64Array
    inverses: Float64Array

    @staticmethod
    def from_assignments(
        words: Int32Array,
        topics: Int32Array,
        shape: tuple[int, int],
        prior: float | Float64Array = WORD_PRIOR,
    ) -> "EmissionCounts":
        cells = _count_pairs(words, topics, shape) + prior
        return EmissionCounts(cells, cells.sum(axis=0), 1 / cells.sum(axis=0))

    def get_distributions(self) -> Float32Array:
        """Return [topic, word] probabilities."""
        return np.ascontiguousarray((self.cells / self.totals).T, np.float32)


def _count_pairs(rows: Int32Array, columns: Int32Array, shape: tuple[int, int]) -> Float64Array:
    cells = np.ravel_multi_index((rows, columns), shape)
    return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape).astype(np.float64)


def sample_ids(rng: np.random.Generator, limit: int, size: int) -> Int32Array:
    return rng.integers(limit, size=size, dtype=np.int32)


@jit_no_refcount
def update_mixture(table: MixtureCounts, row: Index, column: Index, change: float) -> None:
    table.cells[row, column] += change
    table.totals[row] += change


@jit_no_refcount
def get_probability(table: MixtureCounts, row: Index, column: Index) -> float:
    return float(table.cells[row, column] / table.totals[row])


@jit_no_refcount
def update_emission(table: EmissionCounts, word: Index, topic: Index, change: float) -> None:
    table.cells[word, topic] += change
    table.totals[topic] += change
    table.inverses[topic] = 1 / table.totals[topic]


@jit_no_refcount
def sample_index(weights: Float64Array, point: float) -> int:
    """Return the first index whose cumulative weight exceeds `point`."""
    index, last = 0, len(weights) - 1
    while index + 8 <= last:
        block = (weights[index] + weights[index + 1]) + (weights[index + 2] + weights[index + 3])
        block += (weights[index + 4] + weights[index + 5]) + (
            weights[index + 6] + weights[index + 7]
        )
        if block > point:
            break
        index, point = index + 8, point - block
    while index < last and weights[index] <= point:
        index, point = index + 1, point - weights[index]
    return index
