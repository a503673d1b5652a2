"""Test-then-train evaluation of the model against a smoothed unigram baseline."""

import numpy as np

from language.arrays import gather_ragged
from sampler.gibbs.corpus import DocumentBatch
from sampler.ranking import layout
from sampler.ranking.components import ComponentIndex
from sampler.ranking.scorer import BATCH_SIZE, WordScorer, allocate_workspace
from sampler.ranking.training import select_target_words
from sampler.shard.parameters import GlobalParameters
from sampler.simd import LANES
from sampler.state import ModelState

SAMPLING_INTERVAL = 8
BASELINE_USER_WEIGHT, BASELINE_PSEUDOCOUNT = 0.4, 200.0


class PrequentialEvaluator:
    """Both predictors read the last published word table, and skip the words that it lacks."""

    def __init__(self, state: ModelState) -> None:
        #: The number of scored words, and the log likelihoods of the model and of the baseline.
        self.sums = {"words": 0.0, "model": 0.0, "counting": 0.0}
        self._state = state
        self._workspace = allocate_workspace(state.word_changelog.published)
        self._components = ComponentIndex(state.word_changelog.published)
        self._parameters: GlobalParameters | None = None
        self._scorer: WordScorer | None = None

    def on_published(self, parameters: GlobalParameters) -> None:
        self._parameters, self._scorer = parameters, None
        if self._components.table is not self._state.word_changelog.published:
            self._components = ComponentIndex(self._state.word_changelog.published)

    def score(self, batch: DocumentBatch) -> None:
        """Add up to `BATCH_SIZE` documents of `batch`, which is not yet learned, to `sums`."""
        state, table = self._state, self._state.word_changelog.published
        step = max(SAMPLING_INTERVAL, -(-len(batch.users) // BATCH_SIZE))
        documents = np.arange(-len(state.corpus) % step, len(batch.users), step)
        offsets, positions = gather_ragged(batch.offsets, documents)
        words, offsets = select_target_words(state, table, offsets, batch.words[positions])
        if self._parameters is None or not len(words):
            return
        if self._scorer is None:
            self._scorer = WordScorer(self._components, self._parameters, self._workspace)
        users, venues = batch.users[documents], batch.venues[documents]
        queries = state.build_queries(users, venues, state.corpus.alive)
        scored = self._scorer.score(queries, (words, offsets))

        counts = scored.read_targets(offsets, layout.COUNT)
        counts += BASELINE_USER_WEIGHT * scored.read_targets(offsets, layout.COUNT + LANES)
        counts += BASELINE_PSEUDOCOUNT * table.get_frequencies(words) / table.total_frequency
        totals = scored.totals[: len(queries), :, layout.TOTAL_COUNT] @ [1, BASELINE_USER_WEIGHT]
        baseline = counts / np.repeat(totals + BASELINE_PSEUDOCOUNT, np.diff(offsets))
        self.sums["words"] += len(words)
        self.sums["model"] += float(np.log(scored.read_targets(offsets, layout.SCORE)).sum())
        self.sums["counting"] += float(np.log(baseline).sum())
