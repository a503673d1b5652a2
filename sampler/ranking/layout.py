"""The arrays that the ranking kernels read and write.

A *source* is VENUE, USER or SENTIMENT. A *component* is a distribution over words: one of the K
topics, or one of the three sentiments, which follow the topics in every per-component array.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from language.arrays import (
    BoolArray,
    Float32Array,
    Int32Array,
    Int64Array,
    UInt64Array,
    aligned_zeros,
)
from language.jit import jit_inline
from sampler.simd import LANES, splat_vector

# `CandidateBatch.values` has a block for every LANES words, with one vector at each offset below.
# A per-source value has consecutive vectors. The first FEATURE_COUNT vectors are the network's
# inputs, all on a log scale.
FEATURE_COUNT = 9
LOG_COUNT = 0 * LANES  # Venue and user: the word's count in the term vector.
LIFT = 2 * LANES  # Per source: its probability under the source's mixture, over its frequency.
FREQUENCY = 5 * LANES
BURSTINESS = 6 * LANES  # Venue and user: observed over expected repeats within one entity.
INVERSE_LENGTH = 8 * LANES  # The mean inverse length of the documents that contain the word.
COUNT = 9 * LANES  # Venue and user.
BASE_SCORE = 11 * LANES  # Per source: its weight before the network's correction.
IMPORTANCE_WEIGHT = 14 * LANES  # Its weight in the estimate of the normalizer.
SCORE = 15 * LANES
BLOCK_SIZE = 16 * LANES

# The network's inputs that describe a query rather than a word. The last is the constant 1.
CONTEXT_SIZE = 6

# A query's words are its candidates, then the normalizer samples, then the target words.
CANDIDATES_END, SAMPLES_END, TARGETS_END = range(3)

# Columns of `CandidateBatch.totals`. From BACKOFF on, they repeat for a venue's categories.
TOTAL_COUNT, DISTINCT_WORDS, SENTIMENT_COUNTS, BACKOFF = 0, 1, 2, 5

Vector = Any


@jit_inline
def get_offset(index: int) -> int:
    """Return the offset in `CandidateBatch.values` of the first value of word `index`."""
    return (index >> 3) * BLOCK_SIZE + (index & LANES - 1)


@jit_inline
def get_blocks_end(word_count: int) -> int:
    """Return the offset at which the blocks of `word_count` words end."""
    return (word_count + LANES - 1 >> 3) * BLOCK_SIZE


@jit_inline
def splat_float(value: float) -> Vector:
    return splat_vector(np.float32(value))


class WordArrays(NamedTuple):
    """A `WordTable` and its `ComponentIndex`, in the form that kernels accept."""

    slots: Int32Array
    hashes: UInt64Array
    counts: Float32Array
    is_present: BoolArray
    #: [component, rank]: the most frequent visible words, padded with -1.
    top_words: Int32Array
    #: [component, quantile]: the words at equal steps of the cumulative distribution.
    quantiles: Int32Array
    #: p(word | component) = (counts[word, component] + smoothing) * scales[component].
    scales: Float32Array
    smoothing: float
    #: Scratch: each word's index among the current query's candidates, or -1.
    candidate_indices: Int32Array


class MixtureParameters(NamedTuple):
    """The global parameters that turn term vectors into mixtures of components."""

    #: True for fold-in; False for equation 6 of Lu et al. (2016), which reads sampled counts.
    is_extended: bool
    #: [3, component]: the priors of the venue's topics, the user's topics and the switch.
    priors: Float32Array
    #: [sentiment, component] and [sentiment]: each sentiment's mixture, and its base rate.
    sentiment_mixtures: Float32Array
    sentiment_rates: Float32Array
    #: Seconds since the epoch, and halvings per second.
    latest_time: float
    decay: float


class QueryBatch(NamedTuple):
    """The four groups of term vectors of each `Query`, concatenated, and its target words."""

    entries: Int64Array
    group_byte_counts: Int64Array
    target_words: Int32Array
    target_offsets: Int64Array


class CandidateBatch(NamedTuple):
    """The scored words of each query. The first axis of every array but `scratch` is the query."""

    words: Int32Array
    values: Float32Array
    ends: Int64Array
    context: Float32Array
    totals: Float32Array
    #: [query, source, component]
    mixtures: Float32Array
    sentiments: Float32Array
    #: The base score of the non-candidate words, if no normalizer sample represents them.
    unsampled_mass: Float32Array
    scratch: Float32Array

    @staticmethod
    def allocate_buffers(query_count: int, word_capacity: int, table_width: int) -> CandidateBatch:
        block_count = word_capacity // LANES + 2
        return CandidateBatch(
            words=np.zeros((query_count, block_count * LANES), np.int32),
            values=aligned_zeros((query_count, block_count * BLOCK_SIZE)),
            ends=np.zeros((query_count, 3), np.int64),
            context=np.ones((query_count, CONTEXT_SIZE), np.float32),
            totals=np.zeros((query_count, 2, 2 * BACKOFF), np.float32),
            mixtures=aligned_zeros((query_count, 3, table_width)),
            sentiments=np.zeros((query_count, 3), np.float32),
            unsampled_mass=np.zeros(query_count, np.float32),
            scratch=aligned_zeros((4, max(block_count * LANES, table_width, BLOCK_SIZE))),
        )

    def read_values(self, query: int, value_offset: int) -> Float32Array:
        """Return one value, such as `SCORE`, of every word of `query`."""
        word_count = self.ends[query, TARGETS_END]
        blocks: Float32Array = self.values[query].reshape(-1, BLOCK_SIZE)[: word_count // LANES + 1]
        return blocks[:, value_offset : value_offset + LANES].ravel()[:word_count]

    def read_targets(self, target_offsets: Int64Array, value_offset: int) -> Float32Array:
        """Return one value of every target word, in the order of `QueryBatch.target_words`."""
        queries = np.repeat(np.arange(len(target_offsets) - 1), np.diff(target_offsets))
        indices = (
            self.ends[queries, SAMPLES_END] + np.arange(len(queries)) - target_offsets[queries]
        )
        offsets = indices // LANES * BLOCK_SIZE + indices % LANES + value_offset
        values: Float32Array = self.values[queries, offsets]
        return values
