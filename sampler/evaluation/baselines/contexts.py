"""The topic table that CA-LDA and mLDA share: users are numbered after venues."""

import numpy as np

from language.arrays import Int32Array
from sampler.evaluation.baselines.count_tables import (
    TOPIC_PRIOR_MASS,
    MixtureCounts,
)
from sampler.evaluation.split import Corpus, Split

VENUE, USER = 0, 1


def get_context_rows(split: Split, corpus: Corpus) -> Int32Array:
    """Each tip's two rows of the shared table."""
    return np.column_stack([corpus.venues, corpus.users + len(split.venue_hashes)])


def count_context_topics(
    split: Split, contexts: Int32Array, views: Int32Array, assignments: Int32Array, topics: int
) -> MixtureCounts:
    rows = contexts[np.arange(len(views)), views]
    shape = len(split.venue_hashes) + len(split.user_hashes), topics
    return MixtureCounts.from_assignments(rows, assignments, shape, TOPIC_PRIOR_MASS / topics)
