"""Leave-one-document-out unigram probabilities of venues and users.

A word that is repeated within one document says nothing about the next, so the document itself is
excluded. The counts do not depend on assignments: they are computed once for each token batch in a
scratch row, and no (venue, word) or (user, word) table is stored.
"""

import numpy as np

from language.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from language.jit import jit_inline, jit_kernel
from sampler.gibbs.corpus import Corpus
from sampler.simd import prefetch_element, to_int64

SMOOTHING_PSEUDOCOUNT = 100.0
"""m in n_vw / (n_v + m): an entity with m tokens gives half of its mass to its own words.

The other half is left to the topics. Smoothing with corpus frequencies instead would let these
switch values explain nearly every token, and leave too few for the topics.
"""

Tokens = tuple[Int64Array, Int32Array, Float32Array]


@jit_inline
def _add_document(row: Float64Array, tokens: Tokens, document: int, sign: float) -> float:
    offsets, words, weights = tokens
    weight = sign * weights[document]
    for position in range(offsets[document], offsets[document + 1]):
        row[words[position]] += weight
    return float(weight * (offsets[document + 1] - offsets[document]))


@jit_kernel
def _compute_probabilities(
    tokens: Tokens,
    window: tuple[Int64Array, Int32Array],
    members: tuple[Int64Array, Int64Array, Int64Array],
    row: Float64Array,
    in_window: BoolArray,
    probabilities: Float32Array,
) -> None:
    """For each entity, count the documents in its window, then score its members' tokens."""
    offsets, words, weights = tokens
    window_bounds, window_documents = window
    end = len(window_documents) - 1
    member_bounds, member_documents, output_offsets = members
    for entity in range(len(window_bounds) - 1):
        first, last, size = window_bounds[entity], window_bounds[entity + 1], SMOOTHING_PSEUDOCOUNT
        for index in range(first, last):
            far, near = (
                window_documents[min(index + 16, end)],
                window_documents[min(index + 8, end)],
            )
            prefetch_element(offsets, far)
            prefetch_element(weights, far)
            prefetch_element(words, offsets[near])
            size += _add_document(row, tokens, to_int64(window_documents[index]), 1.0)
            in_window[window_documents[index]] = True
        for member in range(member_bounds[entity], member_bounds[entity + 1]):
            document = member_documents[member]
            counted = 1.0 if in_window[document] else 0.0
            denominator = size + _add_document(row, tokens, document, -counted)
            for position in range(offsets[document], offsets[document + 1]):
                slot = output_offsets[member] + position - offsets[document]
                probabilities[slot] = row[words[position]] / denominator
            _add_document(row, tokens, document, counted)
        for index in range(first, last):
            _add_document(row, tokens, to_int64(window_documents[index]), -1.0)


def compute_unigram_probabilities(
    corpus: Corpus, documents: Int64Array, window: int, weights: Float32Array
) -> Float32Array:
    """Return [2, token]: n_vw / (n_v + m) and n_uw / (n_u + m) for the tokens of `documents`.

    Only each entity's newest `window` documents are counted, with `weights`, which bounds the cost.
    """
    bounds, _ = corpus.get_token_positions(documents)
    tokens, row = (corpus.offsets, corpus.words, weights), np.zeros(corpus.word_count)
    probabilities = np.empty((2, bounds[-1]), np.float32)
    entity_columns = (corpus.venues, corpus.by_venue), (corpus.users, corpus.by_user)
    for (document_entities, posting_lists), output in zip(
        entity_columns, probabilities, strict=True
    ):
        order = np.argsort(document_entities[documents])
        entities, starts = np.unique(document_entities[documents[order]], return_index=True)
        members = np.append(starts, len(documents)), documents[order], bounds[order]
        in_window = np.zeros(len(corpus), np.bool_)
        _compute_probabilities(
            tokens, posting_lists.list_documents(entities, window), members, row, in_window, output
        )
    return probabilities
