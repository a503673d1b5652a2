"""The online collapsed Gibbs sampler: adds, removes and resamples documents."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from language.arrays import Float32Array, Float64Array, Int32Array, Int64Array, gather_ragged
from sampler.config import MAX_TOPICS, VENUE_UNIGRAM, get_variant
from sampler.gibbs.chain import Chain, ChangedIds
from sampler.gibbs.corpus import Assignments, Corpus, DocumentBatch
from sampler.gibbs.priors import Priors
from sampler.gibbs.resampling import ResamplingScheduler
from sampler.gibbs.switches import SWITCH_BITS, SWITCH_COUNT

IdArray = NDArray[np.integer]


class OnlineGibbsSampler:
    """Samples one model of `MODEL_NAMES`. Not thread-safe.

    `half_life` is in seconds, and `state` is the result of an earlier `export_state`.
    """

    def __init__(
        self,
        model: str,
        topic_count: int,
        half_life: float | None = None,
        seed: int = 0,
        state: dict[str, Any] | None = None,
    ) -> None:
        if not 1 <= topic_count <= MAX_TOPICS:
            raise ValueError(f"topic_count must be from 1 to {MAX_TOPICS}, not {topic_count}")
        if half_life is not None and not 0 < half_life < math.inf:
            raise ValueError(f"half_life must be positive and finite, not {half_life}")
        self.topic_count = topic_count
        self.chain = Chain(model, topic_count, half_life, seed)
        self._scheduler = ResamplingScheduler(self.chain)
        self._resumed = state is not None
        if state is not None:
            self.chain.priors = self.priors.from_json(state["priors"])
            self._scheduler.changed_token_count = int(state["change"])
            self._scheduler.peer_token_count = float(state.get("peer_tokens", 0))
        self._is_valid_assignment = np.zeros(1 << 16, np.bool_)
        for switch in get_variant(model).switches:
            choices = np.arange(topic_count if switch < VENUE_UNIGRAM else 1)
            self._is_valid_assignment[choices << SWITCH_BITS | switch] = True

    @property
    def corpus(self) -> Corpus:
        return self.chain.corpus

    @property
    def priors(self) -> Priors:
        return self.chain.priors

    @property
    def epoch(self) -> int:
        """Changes when the half-life rescales every document's weight."""
        return self.corpus.epoch

    @property
    def is_idle(self) -> bool:
        return self._scheduler.is_idle

    def add_documents(self, batch: DocumentBatch, saved: Assignments | None = None) -> None:
        """Add `batch`. A document whose `saved` assignments are invalid is sampled anew."""
        if saved is not None and len(saved.offsets) != len(batch.offsets):
            raise ValueError("saved and batch have different document counts")
        first = len(self.corpus)
        self.chain.append_documents(batch)
        documents = np.arange(first, len(self.corpus))
        if saved is not None:
            documents = np.delete(documents, self._restore_assignments(first, saved))
        self.chain.initialize_assignments(documents)
        self._scheduler.on_documents_added(documents)

    def remove_documents(self, documents: IdArray) -> None:
        documents = np.unique(self._validate_ids(documents))
        documents = documents[self.corpus.alive[documents]]
        if len(documents):
            self._scheduler.changed_token_count += self.corpus.count_tokens(
                documents[self.corpus.weights[documents] > 0]
            )
            self.chain.remove_documents(documents)

    def resample_for(self, seconds: float) -> bool:
        """Resample for about `seconds`. Return False if idle or waiting for a peer."""
        return self._scheduler.run(seconds)

    def set_peer_counts(
        self,
        words: Int32Array,
        counts: Float32Array,
        totals: Float64Array,
        vocabulary_size: int = 0,
    ) -> None:
        """AD-LDA: set the peers' `counts` [word, topic] for `words`, and their `totals` [topic]."""
        words, rows = np.unique(words, return_index=True)
        if counts.shape[1:] != (self.topic_count,) or totals.shape != (self.topic_count,):
            raise ValueError(f"peer shape {counts.shape} does not match {self.topic_count=}")
        if not all((np.isfinite(part) & (part >= 0)).all() for part in (words, counts, totals)):
            raise ValueError("peer words, counts and totals must be finite and non-negative")
        self.chain.set_peer_counts(words, counts[rows], totals, vocabulary_size)
        self._scheduler.on_peer_sync()

    def get_assignments(self, documents: IdArray) -> Assignments:
        offsets, positions = self.corpus.get_token_positions(self._validate_ids(documents))
        return Assignments(offsets, self.corpus.assignments[positions])

    def export_state(self) -> dict[str, Any]:
        return {
            "priors": self.priors.to_json(),
            "change": self._scheduler.changed_token_count,
            "peer_tokens": self._scheduler.peer_token_count,
            "settled": self.is_idle,
        }

    def pop_changed_ids(self) -> ChangedIds:
        """Return the words, venues and users whose counts have changed since the last call."""
        return self.chain.pop_changed_ids()

    def get_word_topic_counts(self, words: IdArray) -> Float32Array:
        rows, peers = (
            self.chain.estimate.word_topic[words, : self.topic_count],
            self.chain.peer_word_topic,
        )
        if len(peers):
            has_peer_row = words < len(peers)
            rows[has_peer_row] -= peers[words[has_peer_row]]
        return _clip_negative(rows)

    def get_venue_topic_counts(self, venues: IdArray) -> Float32Array:
        return _clip_negative(self.chain.estimate.venue_topic[venues, : self.topic_count])

    def get_user_topic_counts(self, users: IdArray) -> Float32Array:
        return self._get_user_columns(users, 0, self.topic_count)

    def get_switch_counts(self, users: IdArray) -> Float32Array:
        """Return [user, switch] token counts; zeros for VLDA, which has no switch."""
        return self._get_user_columns(users, self.topic_count, SWITCH_COUNT)

    def get_sentiment_topic_counts(self) -> Float32Array:
        return _clip_negative(
            self.chain.estimate.sentiment_topic[:, : self.topic_count].astype(np.float32)
        )

    def get_topic_totals(self) -> Float64Array:
        return np.maximum(
            self.chain.estimate.topic_totals[: self.topic_count] - self.chain.peer_topic_totals, 0
        )

    def _get_user_columns(self, users: IdArray, first: int, count: int) -> Float32Array:
        if not self.chain.counts.has_switch:
            return np.zeros((len(users), count), np.float32)
        return _clip_negative(self.chain.estimate.user_topic[users, first : first + count])

    def _validate_ids(self, documents: IdArray) -> Int64Array:
        documents = np.asarray(documents, np.int64)
        if ((documents < 0) | (documents >= len(self.corpus))).any():
            raise ValueError(f"document ids must be from 0 to {len(self.corpus) - 1}")
        return documents

    def _restore_assignments(self, first: int, saved: Assignments) -> Int64Array:
        """Count the new documents whose `saved` values are valid, and return their indices."""
        corpus = self.corpus
        is_valid = np.diff(saved.offsets) == np.diff(corpus.offsets[first:])
        invalid = np.flatnonzero(~self._is_valid_assignment[saved.values])
        is_valid[np.searchsorted(saved.offsets, invalid, "right") - 1] = False
        indices = np.flatnonzero(is_valid)
        documents = first + indices
        corpus.assignments[corpus.get_token_positions(documents)[1]] = saved.values[
            gather_ragged(saved.offsets, indices)[1]
        ]
        self.chain.count_documents(documents)
        if token_count := corpus.count_tokens(documents):
            self._scheduler.on_documents_restored()
            self._scheduler.changed_token_count += 0 if self._resumed else token_count
        return indices


def _clip_negative(rows: Float32Array) -> Float32Array:
    """Averaging can leave a negative rounding error."""
    return np.maximum(rows, 0, out=rows)
