"""Select example tips for topics: one per author, and no text twice."""

import numpy as np

from language.arrays import (
    Float64Array,
    Int64Array,
    select_top_k_per_group,
)
from sampler.state import ModelState
from sampler.summaries.sample import DocumentSample

MIN_WORDS, MAX_WORDS = 3, 24
"""Tips with a number of words in this range are preferred."""
MIN_RELATIVE_SCORE = 0.1
"""A topic's example has at least this fraction of the score of its best one."""


def select_topic_examples(
    state: ModelState, sample: DocumentSample, limit: int
) -> tuple[Int64Array, Int64Array, Float64Array]:
    """Return (topics, documents, scores) of the `limit` most typical documents of each topic."""
    topic_count, offsets = state.config.topic_count, state.corpus.offsets
    indices, words, topics = sample.token_documents, sample.token_words, sample.token_topics
    first_tokens = np.unique(indices * len(state.vocabulary) + words, return_index=True)[1]
    indices, words, topics = indices[first_tokens], words[first_tokens], topics[first_tokens]
    cells, counts = sample.count_authors(indices, words * topic_count + topics)
    totals = np.bincount(cells // topic_count, counts)[words]
    counts = counts[np.searchsorted(cells, words * topic_count + topics)]
    typicality = np.log(np.maximum(counts, 1.001)) * np.sqrt(counts / (totals + 1))
    pairs, inverse = np.unique(indices * topic_count + topics, return_inverse=True)
    indices, topics = np.divmod(pairs, topic_count)
    documents = sample.documents[indices]
    lengths = offsets[documents + 1] - offsets[documents]
    scores = np.bincount(inverse, typicality) / (lengths + 2 * MIN_WORDS)
    scores = (scores * np.where(lengths <= MAX_WORDS, 1, 0.1)).round(9)
    # Copies of a text have equal scores, so one document per score excludes them.
    top, _ = select_top_k_per_group(sample.authors[indices] * topic_count + topics, scores, 1)
    top = np.sort(top)
    top = top[np.unique(topics[top] + 1j * scores[top], return_index=True)[1]]
    indices, ranks = select_top_k_per_group(topics[top], scores[top], limit)
    top = top[indices]
    top = top[scores[top] >= MIN_RELATIVE_SCORE * scores[top[np.arange(len(top)) - ranks]]]
    return topics[top], documents[top], scores[top]
