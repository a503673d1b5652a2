"""The sample of documents that topic statistics are computed from."""

from typing import NamedTuple

import numpy as np

from language.arrays import Float64Array, Int64Array, select_top_k_per_group
from language.hashing import combine_hashes
from sampler.state import ModelState

MIN_SAMPLE_SIZE, SAMPLE_SIZE_PER_TOPIC, MIN_DOCUMENTS_PER_AUTHOR = 25_000, 100, 200


class DocumentSample(NamedTuple):
    documents: Int64Array
    #: By document: its author's id, and its decay factor under a half-life.
    authors: Int64Array
    weights: Float64Array
    #: The fraction of the authors that was sampled.
    fraction: float
    #: By token that is assigned to a topic: its index in `documents`, its word and its topic.
    token_documents: Int64Array
    token_words: Int64Array
    token_topics: Int64Array

    def count_authors(
        self, indices: Int64Array, keys: Int64Array
    ) -> tuple[Int64Array, Float64Array]:
        """Return the distinct `keys`, and the decayed number of distinct authors of each.

        Key `i` occurs in `documents[indices[i]]`.
        """
        author_count = int(self.authors.max(initial=0)) + 1
        pairs, inverse = np.unique(keys * author_count + self.authors[indices], return_inverse=True)
        pair_weights = np.zeros(len(pairs))
        np.maximum.at(pair_weights, inverse, self.weights[indices])
        distinct_keys, inverse = np.unique(pairs // author_count, return_inverse=True)
        return distinct_keys, np.bincount(inverse, pair_weights).astype(np.float64)


def draw_sample(state: ModelState) -> DocumentSample:
    """Sample authors by hash, and limit the documents of each.

    The sample and its order do not depend on the order of arrival, so a restart changes neither.
    """
    corpus, document_counts = state.corpus, state.users.document_counts
    size = max(MIN_SAMPLE_SIZE, SAMPLE_SIZE_PER_TOPIC * state.config.topic_count)
    limit = max(MIN_DOCUMENTS_PER_AUTHOR, size // max(int(np.count_nonzero(document_counts)), 1))
    fraction = min(size / max(int(np.minimum(document_counts, limit).sum()), 1), 1.0)
    is_sampled = state.users.index.hashes >> np.uint64(32) < fraction * 2**32
    documents = np.flatnonzero(is_sampled[corpus.users] & corpus.alive)
    users, venues = state.get_entity_hashes(documents)
    priorities = combine_hashes(corpus.times[documents].view(np.uint64), venues) >> np.uint64(1)
    documents = documents[select_top_k_per_group(users, priorities.astype(np.int64), limit)[0]]
    times = corpus.times[documents]
    weights = np.exp2((times - times.max(initial=0)) * state.config.decay)
    authors = np.unique(corpus.users[documents], return_inverse=True)[1]
    return DocumentSample(documents, authors, weights, fraction, *state.get_topic_tokens(documents))
