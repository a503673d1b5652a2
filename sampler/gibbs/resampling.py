"""Schedules background resampling (rejuvenation) in short steps.

New documents are resampled on their own. Once enough tokens have changed, a corpus pass resamples
every document, refits the priors and averages samples. A pass costs at most a constant multiple of
the change that triggered it.
"""

import time
from collections import deque
from collections.abc import Iterator

import numpy as np

from language.arrays import Int64Array
from sampler.gibbs.chain import Chain
from sampler.gibbs.counts import update_counts
from sampler.gibbs.emerging_topics import MAX_RECENT_DOCUMENTS, allocate_emerging_topics
from sampler.gibbs.priors import Priors
from sampler.gibbs.sweep import run_sweep
from sampler.gibbs.token_batch import TokenBatch, split_into_minibatches

DRAWS_PER_CORPUS_PASS = 150_000_000
MIN_SWEEPS, MAX_SWEEPS = 4, 600
THINNING_INTERVAL = 4
"""Sweeps of a token batch in one step, and between two samples or two fits of the priors."""
AVERAGED_FRACTION = 0.65
MIN_EFFORT = 0.3
"""A pass over a small corpus runs at least this fraction of its full number of sweeps."""
NEW_DOCUMENT_BATCH_TOKENS, NEW_DOCUMENT_SAMPLES = 8192, 8
LARGE_STEP_DOCUMENTS, SWEEPS_PER_PASS = 4096, 12
INTERVALS_PER_SYNC = 4
PEER_SYNC_TIMEOUT_SECONDS = 1.0
"""The sampler stops waiting for its peers after this long without a synchronization."""

Steps = Iterator[bool]
"""Yields True after some milliseconds of work, and False while waiting for a peer."""


class ResamplingScheduler:
    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self.changed_token_count = 0
        """Tokens added or removed since the start of the last completed corpus pass."""
        self.needs_averaging = False
        self._new_documents: deque[Int64Array] = deque()
        self._steps: Steps | None = None
        self.peer_token_count = 0.0
        """The peers' tokens when their growth last scheduled a corpus pass."""
        self._resampled_document_count = self._searched_document_count = 0
        self._token_count_at_prior_reset = self._sync_count = 0
        self._last_sync_time = -np.inf

    @property
    def is_idle(self) -> bool:
        return not (
            self._steps or self._new_documents or self.needs_averaging or self._is_corpus_pass_due
        )

    @property
    def _is_corpus_pass_due(self) -> bool:
        """True once the changed fraction of tokens reaches a threshold that rises linearly from 2%
        for an empty corpus to 50% at 3.84 million tokens.
        """
        token_count = len(self.chain.corpus.words)
        threshold = min(0.5, 0.02 + token_count / 8e6)
        return token_count > 0 and self.changed_token_count >= threshold * token_count

    def on_documents_added(self, documents: Int64Array) -> None:
        if token_count := self.chain.corpus.count_tokens(documents):
            self.changed_token_count += token_count
            self._new_documents.append(documents)

    def on_documents_restored(self) -> None:
        self._resampled_document_count = self._searched_document_count = len(self.chain.corpus)
        self._token_count_at_prior_reset = len(self.chain.corpus.words)
        self.needs_averaging = self.chain.average is not None

    def on_peer_sync(self) -> None:
        """Schedule a pass if the peers have grown. Reacting to their resampling would never end."""
        self._sync_count += 1
        self._last_sync_time = time.monotonic()
        token_count = float(self.chain.peer_topic_totals.sum())
        if token_count - self.peer_token_count > 0.25 * self.chain.counts.topic_totals.sum():
            self.peer_token_count = token_count
            if self.chain.is_small:
                own_count = len(self.chain.corpus.words)
                self.changed_token_count = max(self.changed_token_count, own_count)
                self._steps = None

    def run(self, seconds: float) -> bool:
        """Run steps for about `seconds`. Return False if idle or waiting for a peer."""
        deadline, worked = time.monotonic() + seconds, False
        while not self.is_idle:
            self._steps = self._steps or self._select_next_job()
            step = next(self._steps, None)
            if step is None:
                self._steps = None
            elif not step:
                break
            worked = True
            if time.monotonic() >= deadline:
                break
        return worked

    def _select_next_job(self) -> Steps:
        if self._is_corpus_pass_due:
            return self._resample_corpus()
        return self._restore_average() if self.needs_averaging else self._resample_new_documents()

    def _restore_average(self) -> Steps:
        """Recompute the averaged counts, which are not saved, on a copy of the chain.

        The assignments stay as they were restored, so a restart changes no topic label.
        """
        chain, corpus_version = self.chain, self.chain.corpus_version
        documents = np.arange(len(chain.corpus))
        documents = np.delete(documents, np.concatenate([documents[:0], *self._new_documents]))
        initial, counts, mean = (chain.counts.copy() for _ in range(3))
        workspace, token_batches = chain.create_workspace(), []
        for minibatch in split_into_minibatches(chain.corpus, documents):
            token_batches.append(chain.build_batch(minibatch))
            yield True
        sample_count = round(self._sweep_count * MIN_EFFORT * AVERAGED_FRACTION / THINNING_INTERVAL)
        for sample in range(1, sample_count + 1):
            for token_batch in token_batches:
                if chain.corpus_version != corpus_version:
                    return  # The copy includes removed documents; the job starts again.
                for _ in range(THINNING_INTERVAL):
                    run_sweep(counts, token_batch, workspace, True)
                yield True
            mean.update_mean(counts, 1 / sample)
        if chain.corpus_version == corpus_version:
            if chain.average is not None:
                chain.average.add_difference(mean, initial)
            chain.mark_all_changed()
            self.needs_averaging = False

    @property
    def _sweep_count(self) -> int:
        token_count = max(len(self.chain.corpus.words), 1)
        return min(max(DRAWS_PER_CORPUS_PASS // token_count, MIN_SWEEPS), MAX_SWEEPS)

    def _resample_new_documents(self) -> Steps:
        chain, documents, token_count = self.chain, [], 0
        while self._new_documents and token_count < NEW_DOCUMENT_BATCH_TOKENS:
            first, remainder = np.split(
                self._new_documents.popleft(), [NEW_DOCUMENT_BATCH_TOKENS // 8]
            )
            if len(remainder):
                self._new_documents.appendleft(remainder)
            documents.append(first)
            token_count += chain.corpus.count_tokens(first)
        token_batch = chain.build_batch(np.concatenate(documents))
        if chain.average is None:
            chain.resample_batch(token_batch, 2 * THINNING_INTERVAL)
        else:
            # No corpus pass has covered these documents, so the average holds their last sample.
            update_counts(chain.average, token_batch, -1.0)
            chain.resample_batch(token_batch, THINNING_INTERVAL)
            for _ in range(NEW_DOCUMENT_SAMPLES):
                chain.resample_batch(token_batch, 2)
                update_counts(chain.average, token_batch, 1 / NEW_DOCUMENT_SAMPLES)
        chain.mark_changed(token_batch)
        if (
            not chain.is_small
            and len(chain.corpus) - self._searched_document_count > MAX_RECENT_DOCUMENTS // 4
        ):
            yield from self._search_emerging_topics()

    def _resample_corpus(self) -> Steps:
        chain, changed_count = self.chain, self.changed_token_count
        token_count, document_count = len(chain.corpus.words), len(chain.corpus)
        self._new_documents.clear()
        self.needs_averaging = False
        yield from self._search_emerging_topics()
        if chain.is_small:
            effort = min(max(4 * changed_count / token_count, MIN_EFFORT), 1)
            if chain.is_default_model and token_count >= 2 * self._token_count_at_prior_reset:
                # Priors fitted to under half of the corpus would keep the empty topics empty.
                initial_priors = Priors.create_initial("default", chain.counts.topic_count)
                chain.priors = initial_priors.scale_word_prior(chain.vocabulary_size)
                self._token_count_at_prior_reset, effort = token_count, 1
            interval_count = round(self._sweep_count * effort / THINNING_INTERVAL)
            samples = round(interval_count * AVERAGED_FRACTION) if chain.is_default_model else 0
            yield from self._resample_small_corpus(
                document_count, interval_count - samples, samples
            )
        else:
            yield from self._resample_large_corpus(document_count, self._sweep_count)
        self.changed_token_count -= changed_count
        self._resampled_document_count = document_count

    def _resample_small_corpus(self, document_count: int, burn_in: int, samples: int) -> Steps:
        """Run `burn_in` intervals that fit the priors, then average `samples` samples."""
        chain, sync_count = self.chain, self._sync_count
        minibatches = split_into_minibatches(chain.corpus, np.arange(document_count))
        token_batches: dict[int, tuple[int, TokenBatch]] = {}
        for interval in range(burn_in + samples):
            for index, documents in enumerate(minibatches):
                if index not in token_batches or token_batches[index][0] != chain.corpus_version:
                    token_batches[index] = chain.corpus_version, chain.build_batch(documents)
                chain.resample_batch(token_batches[index][1], THINNING_INTERVAL)
                yield True
            if interval < burn_in:
                self._fit_priors()
            if interval == burn_in // 2 < burn_in and chain.is_default_model:
                # A cluster that only the newest documents have may still lack a topic.
                yield from allocate_emerging_topics(chain, document_count)
                token_batches.clear()
            has_peers = self._sync_count > 0
            if chain.average is not None and (interval >= burn_in or has_peers):
                chain.average.update_mean(chain.counts, 1 / max(interval - burn_in + 1, 1))
            if has_peers:
                chain.mark_words_changed()
            if interval % INTERVALS_PER_SYNC == 0:
                # Many sweeps on stale peer counts make the workers swap topic ids.
                while self._sync_count == sync_count and self._are_peers_active():
                    yield False
                sync_count = self._sync_count
        chain.mark_all_changed()

    def _resample_large_corpus(self, document_count: int, sweeps: int) -> Steps:
        """Run `sweeps` sweeps, one token batch at a time, without caching the batches."""
        chain, step = self.chain, LARGE_STEP_DOCUMENTS
        passes = -(-sweeps // SWEEPS_PER_PASS)
        for _ in range(passes):
            for step_index, first in enumerate(range(0, document_count, step)):
                for documents in split_into_minibatches(
                    chain.corpus, np.arange(first, min(first + step, document_count))
                ):
                    token_batch = chain.build_batch(documents)
                    chain.resample_batch(token_batch, sweeps // passes)
                    chain.mark_changed(token_batch)
                    yield True
                if step_index % 32 == 31:
                    self._fit_priors()

    def _fit_priors(self) -> None:
        chain = self.chain
        if chain.is_default_model:
            chain.priors = chain.priors.fit(chain.counts)

    def _search_emerging_topics(self) -> Steps:
        self._searched_document_count = len(self.chain.corpus)
        if self.chain.is_default_model and self._resampled_document_count:
            yield from allocate_emerging_topics(self.chain, self._resampled_document_count)

    def _are_peers_active(self) -> bool:
        return time.monotonic() - self._last_sync_time < PEER_SYNC_TIMEOUT_SECONDS
