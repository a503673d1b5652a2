"""The topic model of one worker: it learns from tips, and exports one shard of the served model."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from language.arrays import BoolArray, Float32Array, Float64Array, UInt64Array
from language.sentiment import Lexicon, classify_sentiments
from language.texts import Texts
from language.tokens import tokenize_texts
from sampler.config import VENUE_UNIGRAM, TopicModelConfig
from sampler.gibbs.corpus import Assignments, DocumentBatch
from sampler.prequential import PrequentialEvaluator
from sampler.ranking.schedule import TrainingJob, TrainingScheduler
from sampler.ranking.training import train_network
from sampler.results import PeerLookup
from sampler.shard.parameters import GlobalParameters
from sampler.shard.word_table import WordTable
from sampler.spam import DocumentWeighter
from sampler.state import ModelState
from sampler.summaries import statistics

__all__ = ["Assignments", "ModelDelta", "PeerLookup", "Tips", "TopicModel"]

SENTIMENT_SAMPLE_SIZE, SENTIMENT_RECOUNT_FRACTION = 30_000, 0.05


class Tips(NamedTuple):
    """`users` and `venues` are hashes, and `times` are in seconds since the epoch."""

    users: UInt64Array
    venues: UInt64Array
    texts: Texts
    times: Float64Array
    #: False where the time is that of ingestion. By default, every tip is dated.
    is_dated: BoolArray | None = None


class ModelDelta(NamedTuple):
    """What readers lack. An empty `word_delta` is no change; an empty term vector is a deletion.

    Term vectors are built lazily, so consume them before the model changes.
    """

    word_delta: bytes
    venue_hashes: UInt64Array
    venue_vectors: Iterator[bytes]
    user_hashes: UInt64Array
    user_vectors: Iterator[bytes]
    parameters: bytes


class TopicModel:
    """Documents get the ids 0, 1, ... in the order in which they are learned. Not thread-safe.

    `saved` is the result of an earlier `export_state`.
    """

    def __init__(
        self, config: TopicModelConfig, lexicon: Lexicon, saved: dict[str, Any] | None = None
    ) -> None:
        self.config = config
        self._lexicon = lexicon
        self._state = state = ModelState(config, saved and saved["sampler"])
        self._training = TrainingScheduler(state, self._start_training, saved and saved["blend"])
        self._evaluator = PrequentialEvaluator(state)
        self._weighter = DocumentWeighter()
        self._peer_table = WordTable(config.topic_count)
        self._peer_lookup: PeerLookup | None = None
        self._synced_revision = self._synced_word_count = 0
        self._sentiment_topics: tuple[int, Float32Array] | None = None
        self._format_1_words: list[list[int]] | None = saved.get("format_1_words") if saved else []

    def __len__(self) -> int:
        """Return the number of document ids, including those of removed documents."""
        return len(self._state.corpus)

    @property
    def is_idle(self) -> bool:
        return self._state.sampler.is_idle and self._training.is_idle

    @property
    def is_admission_restricted(self) -> bool:
        """Whether the vocabulary delays new words, so that rebuilding it could free capacity."""
        return self._state.vocabulary.is_admission_restricted

    def get_sizes(self) -> dict[str, int]:
        state = self._state
        return {
            "words": state.word_changelog.present_word_count,
            "users": int(np.count_nonzero(state.users.document_counts)),
            "venues": int(np.count_nonzero(state.venues.document_counts)),
            "tokens": state.token_count,
        }

    def partial_fit(self, tips: Tips, assignments: Assignments | None = None) -> None:
        """Learn `tips`. A tip whose saved `assignments` are invalid or empty is sampled anew."""
        tip_count, state = tips.texts.size, self._state
        is_dated = np.ones(tip_count, np.bool_) if tips.is_dated is None else tips.is_dated
        if {len(tips.users), len(tips.venues), len(tips.times), len(is_dated)} != {tip_count}:
            raise ValueError(f"users, venues, times and is_dated must have length {tip_count}")
        if not np.isfinite(tips.times).all():
            raise ValueError("times must be finite")
        if not tip_count:
            return
        tokens = tokenize_texts(tips.texts)
        documents = state.vocabulary.encode(tips.texts, tokens)
        is_weighted = self.config.variant.is_extended
        batch = DocumentBatch(
            state.users.assign_ids(tips.users),
            state.venues.assign_ids(tips.venues),
            classify_sentiments(self._lexicon.score(tips.texts, tokens)),
            tips.times,
            *documents,
            self._weighter.compute_weights(tips.users, documents) if is_weighted else None,
        )
        if assignments is None:
            self._evaluator.score(batch)
        state.add_documents(batch, is_dated, assignments)
        self._training.on_documents_added(tip_count, is_restored=assignments is not None)

    def remove_documents(self, document_ids: ArrayLike) -> None:
        removed_count = self._state.remove_documents(np.asarray(document_ids, np.int64))
        self._training.on_documents_removed(removed_count)

    def run_background_step(self, seconds: float) -> bool:
        """Resample or train for about `seconds`. Return False if idle or waiting for a peer."""
        self._get_format_1_words()
        if self._training.run_if_due(seconds):
            return True
        has_worked = self._state.sampler.resample_for(seconds)
        self._state.revision += has_worked
        if has_worked and (self._state.sampler.is_idle or len(self) < SENTIMENT_SAMPLE_SIZE):
            self._sentiment_topics = None
        return has_worked

    def get_assignments(self, document_ids: ArrayLike) -> Assignments:
        return self._state.sampler.get_assignments(np.asarray(document_ids, np.int64))

    def export_state(self) -> dict[str, Any]:
        """Return the small JSON object that a successor needs besides tips and assignments."""
        return {
            "sampler": self._state.sampler.export_state(),
            "blend": self._training.export_state(),
            "settled": self.is_idle,
            "format_1_words": self._get_format_1_words(),
        }

    def export_delta(self, full_snapshot: bool = False, reset_words: bool = False) -> ModelDelta:
        """Return the changes since the last call.

        With `reset_words`, the word delta holds the whole table and starts a new changelog.
        `full_snapshot` implies that, and also exports every term vector.
        """
        state, reset_words = self._state, full_snapshot or reset_words
        if reset_words:
            self._sentiment_topics = None
            self._training.on_full_snapshot()
        parameters = self._build_parameters()
        content = parameters.to_bytes()
        changed = state.sampler.pop_changed_ids()
        state.word_changelog.mark_outdated(changed.words)
        if not self.config.variant.is_extended:
            state.venues.is_outdated[changed.venues] = state.users.is_outdated[changed.users] = True
        word_delta = state.word_changelog.pop_delta(reset_words)
        self._evaluator.on_published(parameters)
        venues = state.venues.pop_changes(full_snapshot, state.corpus.alive)
        users = state.users.pop_changes(full_snapshot, state.corpus.alive)
        return ModelDelta(word_delta, *venues, *users, content)

    def set_peers(self, table: WordTable, lookup: PeerLookup | None) -> None:
        """Synchronize with the other shards (AD-LDA); call it again whenever `table` has changed.

        `table` is the sum of their word deltas. Training reads their term vectors from `lookup`.
        """
        topic_count, hashes = self.config.topic_count, self._state.vocabulary.hashes
        table.check_topic_count(topic_count)
        self._peer_lookup = lookup
        if not len(table) and not len(self._peer_table):
            return
        ids = table.find_ids(hashes)
        synced_word_count = self._synced_word_count if table is self._peer_table else 0
        is_stale = np.arange(len(hashes)) >= synced_word_count
        is_stale[ids >= 0] |= table.word_revisions[ids[ids >= 0]] > self._synced_revision
        words = np.flatnonzero(is_stale).astype(np.int32)
        local_words = np.flatnonzero(self._state.corpus.word_totals > 0)
        word_count = np.count_nonzero(table.is_present) + np.count_nonzero(ids[local_words] < 0)
        counts, totals = table.get_rows(hashes[words]), np.maximum(table.totals[:topic_count], 0)
        self._state.sampler.set_peer_counts(words, counts[:, :topic_count], totals, int(word_count))
        self._peer_table = table
        self._synced_revision, self._synced_word_count = table.revision, len(hashes)

    def export_statistics(self, get_texts: statistics.TextLookup) -> bytes:
        """Return each topic's terms, examples and history. `get_texts` takes document ids."""
        return statistics.export_statistics(self._state, get_texts, self._get_format_1_words())

    def get_prequential_sums(self) -> dict[str, float]:
        """Return `PrequentialEvaluator.sums`."""
        return dict(self._evaluator.sums)

    def _get_format_1_words(self) -> list[list[int]]:
        """Return each topic's top word hashes as they were when a format-1 state was restored.

        Format 1 stored a topic name without anchor words, so these take their role.
        """
        if self._format_1_words is None:
            self._format_1_words = statistics.get_top_word_hashes(self._state)
        return self._format_1_words

    def _start_training(self) -> TrainingJob:
        parameters = self._build_parameters()
        return train_network(self._state, parameters, self._peer_table, self._peer_lookup)

    def _build_parameters(self) -> GlobalParameters:
        state, priors = self._state, self._state.sampler.priors
        change_count = state.changed_document_count
        stale_before = change_count - SENTIMENT_RECOUNT_FRACTION * state.document_count
        if self._sentiment_topics is None or self._sentiment_topics[0] < stale_before:
            self._sentiment_topics = (
                change_count,
                state.count_sentiment_topics(SENTIMENT_SAMPLE_SIZE),
            )
        return GlobalParameters(
            config=self.config,
            revision=state.revision,
            latest_time=state.latest_time,
            word_prior=float(priors.word),
            training_size=self._training.training_size,
            network=self._training.network,
            topic_priors=np.stack([priors.venue, priors.user, priors.sentiment]),
            switch_priors=priors.switch[:VENUE_UNIGRAM],
            sentiment_switch_counts=state.sampler.get_sentiment_topic_counts(),
            sentiment_topic_counts=self._sentiment_topics[1],
            sentiment_counts=state.sentiment_counts.astype(np.float32),
        )
