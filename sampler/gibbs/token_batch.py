"""A minibatch of tokens, laid out in the order in which a sweep samples them."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array, Int32Array, Int64Array
from language.jit import jit_kernel
from sampler.gibbs.corpus import Corpus
from sampler.gibbs.switches import AssignmentArray
from sampler.simd import LANES

BLOCK_SIZE = 32
"""The maximum number of tokens that are subtracted from the counts and sampled together."""
MIN_TOKENS_PER_SLOT = 64
"""A block holds at most 1/64 of a batch's tokens, so small batches are sampled exactly."""
MAX_BATCH_TOKENS = 1 << 16

UInt32Array = NDArray[np.uint32]


class TokenBatch(NamedTuple):
    """The documents are split into `block_size` runs; each block has one token from each run.

    Tokens that are sampled together therefore belong to different documents. `positions` are their
    indices in the corpus.
    """

    block_size: int
    positions: Int64Array
    words: UInt32Array
    venues: UInt32Array
    users: UInt32Array
    sentiments: NDArray[np.uint8]
    weights: Float32Array
    assignments: AssignmentArray
    unigram_probabilities: Float32Array
    """[2, token]: the word's probability under the venue's and the user's unigram distribution."""


@jit_kernel
def _fill_token_batch(
    documents: Int64Array,
    offsets: Int64Array,
    columns: tuple[
        Int32Array, Int32Array, Int32Array, NDArray[np.int8], Float32Array, AssignmentArray
    ],
    unigram_probabilities: Float32Array,
    token_batch: TokenBatch,
) -> None:
    words, venues, users, sentiments, weights, assignments = columns
    run, token, slot = 0, 0, 0
    for document in documents:
        venue, user, sentiment, weight = (
            venues[document],
            users[document],
            sentiments[document],
            weights[document],
        )
        for position in range(offsets[document], offsets[document + 1]):
            token_batch.positions[slot] = position
            token_batch.words[slot] = words[position]
            token_batch.venues[slot] = venue
            token_batch.users[slot] = user
            token_batch.sentiments[slot] = sentiment
            token_batch.weights[slot] = weight
            token_batch.assignments[slot] = assignments[position]
            if len(unigram_probabilities):
                token_batch.unigram_probabilities[0, slot] = unigram_probabilities[0, token]
                token_batch.unigram_probabilities[1, slot] = unigram_probabilities[1, token]
            token += 1
            slot += token_batch.block_size
            if slot >= len(token_batch.words):
                run += 1
                slot = run


def build_token_batch(
    corpus: Corpus,
    documents: Int64Array,
    unigram_probabilities: Float32Array | None = None,
    block_size: int = BLOCK_SIZE,
) -> TokenBatch:
    """Lay out `documents`. Without `unigram_probabilities` [2, token], the unigram masses are 0."""
    token_count = corpus.count_tokens(documents)
    token_batch = TokenBatch(
        block_size=max(1, min(block_size, BLOCK_SIZE, token_count // MIN_TOKENS_PER_SLOT)),
        positions=np.zeros(token_count + 8, np.int64)[:token_count],
        words=np.zeros(token_count + 8, np.uint32)[:token_count],
        venues=np.zeros(token_count + 8, np.uint32)[:token_count],
        users=np.zeros(token_count + 8, np.uint32)[:token_count],
        sentiments=np.zeros(token_count + 8, np.uint8)[:token_count],
        weights=np.zeros(token_count + 8, np.float32)[:token_count],
        assignments=np.zeros(token_count + 8, np.uint16)[:token_count],
        unigram_probabilities=np.zeros((2, token_count + LANES), np.float32),
    )
    columns = (
        corpus.words,
        corpus.venues,
        corpus.users,
        corpus.sentiments,
        corpus.weights,
        corpus.assignments,
    )
    _fill_token_batch(
        documents,
        corpus.offsets,
        columns,
        token_batch.unigram_probabilities[:0]
        if unigram_probabilities is None
        else unigram_probabilities,
        token_batch,
    )
    return token_batch


def split_into_minibatches(
    corpus: Corpus, documents: Int64Array, max_tokens: int = MAX_BATCH_TOKENS
) -> list[Int64Array]:
    """Split `documents` into even runs of at most about `max_tokens`, to bound a step's time."""
    if not len(documents):
        return []
    ends = np.cumsum(corpus.offsets[documents + 1] - corpus.offsets[documents])
    cuts = np.linspace(0, ends[-1], ends[-1] // max_tokens + 2)[1:-1].astype(np.int64)
    return [run for run in np.split(documents, np.searchsorted(ends, cuts)) if len(run)]
