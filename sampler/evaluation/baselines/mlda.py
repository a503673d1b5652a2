"""A reconstruction of mLDA: a venue view and a user view with consensus topics."""

from typing import NamedTuple

import numpy as np

from language.arrays import Float32Array, Float64Array, Int32Array
from language.jit import jit_fastmath
from sampler.evaluation.baselines.contexts import (
    count_context_topics,
    get_context_rows,
)
from sampler.evaluation.baselines.count_tables import (
    SWEEPS,
    EmissionCounts,
    MixtureCounts,
    get_probability,
    sample_ids,
    sample_index,
    update_emission,
    update_mixture,
)
from sampler.evaluation.metrics import Predictions, Topics
from sampler.evaluation.split import Split

_MLDA_PRIOR = 1.0


class _MLda(NamedTuple):
    """With K topics, `emissions` has 3K columns: the venue view's, the user view's, the consensus.

    Row `view * K + z` of `switches` chooses between the consensus (0) and the view's own (1).
    """

    tip_views: MixtureCounts
    context_topics: MixtureCounts
    switches: MixtureCounts
    emissions: EmissionCounts


@jit_fastmath
def _sweep_mlda(
    words: Int32Array,
    tips: Int32Array,
    contexts: Int32Array,
    state: Int32Array,
    model: _MLda,
    uniforms: Float64Array,
) -> None:
    tip_views, context_topics, switches, emissions = model
    topics = context_topics.cells.shape[1]
    weights = np.empty(2 * topics)
    for token, word in enumerate(words):
        tip, view, topic, is_specific = (
            tips[token],
            state[token, 0],
            state[token, 1],
            state[token, 2],
        )
        update_mixture(tip_views, tip, view, -1.0)
        update_mixture(context_topics, contexts[tip, view], topic, -1.0)
        update_mixture(switches, view * topics + topic, is_specific, -1.0)
        update_emission(emissions, word, (view if is_specific else 2) * topics + topic, -1.0)
        total = 0.0
        for side in range(2):
            context = contexts[tip, side]
            scale = tip_views.cells[tip, side] / context_topics.totals[context]
            for z in range(topics):
                column, shared = np.uint64(side * topics + z), np.uint64(2 * topics + z)
                fit = (
                    switches.cells[column, 0]
                    * emissions.cells[word, shared]
                    * emissions.inverses[shared]
                )
                fit += (
                    switches.cells[column, 1]
                    * emissions.cells[word, column]
                    * emissions.inverses[column]
                )
                weights[column] = (
                    scale * context_topics.cells[context, z] * fit / switches.totals[column]
                )
                total += weights[column]
        chosen = sample_index(weights, uniforms[token, 0] * total)
        view, topic = np.int32(chosen // topics), np.int32(chosen % topics)
        consensus = 2 * topics + topic
        by_all = (
            get_probability(switches, chosen, 0)
            * emissions.cells[word, consensus]
            / emissions.totals[consensus]
        )
        by_view = (
            get_probability(switches, chosen, 1)
            * emissions.cells[word, chosen]
            / emissions.totals[chosen]
        )
        is_specific = np.int32(uniforms[token, 1] * (by_all + by_view) >= by_all)
        update_mixture(tip_views, tip, view, 1.0)
        update_mixture(context_topics, contexts[tip, view], topic, 1.0)
        update_mixture(switches, chosen, is_specific, 1.0)
        update_emission(emissions, word, chosen if is_specific else consensus, 1.0)
        state[token, 0], state[token, 1], state[token, 2] = view, topic, is_specific


def fit_mlda(split: Split, topics: int, seed: int, sweeps: int = SWEEPS) -> Predictions:
    """After Tang et al. (2013): each topic has a consensus distribution and one per view."""
    rng, train, size = np.random.default_rng(seed), split.train, len(split.train.words)
    tips, contexts = train.token_tips, get_context_rows(split, train)
    views, assignments, is_specific = (sample_ids(rng, limit, size) for limit in (2, topics, 2))
    columns = np.where(is_specific, views, 2) * topics + assignments
    model = _MLda(
        MixtureCounts.from_assignments(tips, views, (train.size, 2), _MLDA_PRIOR),
        count_context_topics(split, contexts[tips], views, assignments, topics),
        MixtureCounts.from_assignments(
            views * topics + assignments, is_specific, (2 * topics, 2), _MLDA_PRIOR
        ),
        EmissionCounts.from_assignments(train.words, columns, (len(split.word_hashes), 3 * topics)),
    )
    state = np.column_stack([views, assignments, is_specific])
    for _ in range(sweeps):
        _sweep_mlda(train.words, tips, contexts, state, model, rng.random((size, 2)))
    emissions = model.emissions.get_distributions()
    consensus = emissions[2 * topics :]
    switches = model.switches.normalize_rows(np.arange(2 * topics, dtype=np.int32))
    view_words = (
        switches[:, [0]] * np.tile(consensus, (2, 1)) + switches[:, [1]] * emissions[: 2 * topics]
    )
    # A new tip has no view of its own yet, so the two weigh the same.
    shares = [
        model.context_topics.normalize_rows(rows) for rows in get_context_rows(split, split.test).T
    ]
    views_topics: Float32Array = np.hstack(shares) / np.float32(2)
    mixtures = (shares[0] + shares[1]) / np.float32(2)
    return Predictions(lambda rows: views_topics[rows] @ view_words, Topics(mixtures, consensus))
