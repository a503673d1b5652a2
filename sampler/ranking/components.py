"""Each component's top words and quantiles, updated as the word table changes."""

import numpy as np

from language.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from language.jit import jit_inline, jit_kernel
from sampler.ranking.layout import WordArrays, splat_float
from sampler.shard.word_table import WordTable
from sampler.simd import LANES, lane_maximum, load_vector, sum_lanes

TOP_WORD_COUNT, QUANTILE_COUNT = 40, 64
SMALL_TABLE_WORDS, RESCAN_FRACTION = 16_384, 0.1
"""A small table is always scanned in full, a larger one after this fraction of it changed."""


@jit_inline
def insert_sorted(
    ids: Int32Array, scores: Float32Array, size: int, new_id: int, score: float
) -> float:
    """Replace the last of `size` items, keeping `scores` descending. Return the new last score."""
    index = size - 1
    while index > 0 and scores[index - 1] < score:
        ids[index], scores[index] = ids[index - 1], scores[index - 1]
        index -= 1
    ids[index], scores[index] = new_id, score
    return float(scores[size - 1])


@jit_kernel
def _find_top_words(
    counts: Float32Array,
    words: Int64Array,
    top_words: Int32Array,
    top_counts: Float32Array,
    thresholds: Float32Array,
) -> None:
    for word in words:
        row = counts[word]
        for first in range(0, len(top_words), LANES):
            excess = load_vector(row, first) - load_vector(thresholds, first)
            if sum_lanes(lane_maximum(excess, splat_float(0))) > 0:
                for column in range(first, first + LANES):
                    if row[column] > thresholds[column]:
                        thresholds[column] = insert_sorted(
                            top_words[column], top_counts[column], TOP_WORD_COUNT, word, row[column]
                        )


@jit_kernel
def _find_quantiles(
    counts: Float32Array,
    words: Int64Array,
    smoothing: float,
    steps: Float64Array,
    remaining: Float64Array,
    quantiles: Int32Array,
) -> None:
    """`remaining` is the count up to each next quantile; the last column counts those found."""
    for word in words:
        row, is_quantile = counts[word], False
        for component in range(len(remaining)):
            remaining[component] -= row[component] + smoothing
            is_quantile |= remaining[component] < 0
        for component in range(len(remaining) * is_quantile):
            while remaining[component] < 0 and quantiles[component, -1] < QUANTILE_COUNT:
                quantiles[component, quantiles[component, -1]] = word
                quantiles[component, -1] += 1
                remaining[component] += steps[component]


class ComponentIndex:
    def __init__(self, table: WordTable) -> None:
        self.table = table
        component_count = table.topic_count + 3
        self._top_words: Int32Array = np.full((component_count, TOP_WORD_COUNT), -1, np.int32)
        self._quantiles: Int32Array = np.zeros((component_count, QUANTILE_COUNT + 1), np.int32)
        self._revision, self._change_at_last_scan = 0, -np.inf

    def build_arrays(self, smoothing: float, is_visible: BoolArray) -> WordArrays:
        """Update the index. The result is valid until the next delta is applied to the table."""
        table, component_count = self.table, len(self._top_words)
        word_count = max(int(np.count_nonzero(table.is_present)), 1)
        totals = np.maximum(table.totals[:component_count], 0) + word_count * smoothing
        is_stale = table.total_change - self._change_at_last_scan > RESCAN_FRACTION * totals.sum()
        if is_stale or len(table) <= SMALL_TABLE_WORDS:
            self._update_quantiles(smoothing, totals / QUANTILE_COUNT)
            self._update_top_words(is_visible)
        else:
            is_candidate = table.word_revisions > self._revision
            is_candidate[self._top_words] = True
            self._update_top_words(is_candidate & is_visible)
        self._revision = table.revision
        scales = np.zeros(table.width, np.float32)
        scales[:component_count] = 1 / totals
        return WordArrays(
            slots=table.index.slots,
            hashes=table.index.hashes,
            counts=table.counts,
            is_present=table.is_present,
            top_words=self._top_words,
            quantiles=self._quantiles,
            scales=scales,
            smoothing=smoothing,
            candidate_indices=np.full(len(table), -1, np.int32),
        )

    def _update_top_words(self, is_candidate: BoolArray) -> None:
        thresholds = np.full(self.table.width, np.inf, np.float32)
        thresholds[: len(self._top_words)] = 0
        self._top_words = np.full_like(self._top_words, -1)
        words, top_counts = np.flatnonzero(is_candidate), np.zeros_like(self._top_words, np.float32)
        _find_top_words(self.table.counts, words, self._top_words, top_counts, thresholds)

    def _update_quantiles(self, smoothing: float, steps: Float64Array) -> None:
        self._quantiles = np.full_like(self._quantiles, -1)
        self._quantiles[:, -1] = 0
        self._change_at_last_scan = self.table.total_change
        words = np.flatnonzero(self.table.is_present)
        _find_quantiles(self.table.counts, words, smoothing, steps, steps / 2, self._quantiles)
