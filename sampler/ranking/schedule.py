"""Decide when to retrain the network and recompute burstiness, and run both in short steps."""

import time
from collections.abc import Callable, Generator
from typing import Any

import numpy as np

from language.arrays import Float32Array
from sampler.ranking import mlp
from sampler.ranking.burstiness import compute_burstiness
from sampler.state import ModelState

MIN_TRAINING_DOCUMENTS = 1_000
"""With fewer documents, a trained network is no better than the base score."""
RETRAINING_FRACTION, BURSTINESS_FRACTION = 0.25, 0.02
"""Each job is due after this fraction of the documents has been added or removed."""
MAX_TRAINING_DELAY_SECONDS = 5.0
"""Due training waits for the sampler to be idle, but for at most this much background time."""

TrainingJob = Generator[None, None, Float32Array]


class TrainingScheduler:
    """Holds the `network`, and the `training_size` in documents (0 while it is untrained)."""

    def __init__(
        self,
        state: ModelState,
        start_training: Callable[[], TrainingJob],
        saved: dict[str, Any] | None,
    ) -> None:
        self.network = mlp.initialize_network(state.config.seed)
        self.training_size = 0
        self._state, self._start_training = state, start_training
        self._job: TrainingJob | None = None
        self._changes_since_training = 0
        self._changes_since_burstiness: float = np.inf
        self._has_deleted_documents = True
        self._delay_seconds = 0.0
        self._is_resumed = saved is not None
        if saved is not None:
            network = np.array(saved["network"], np.float32)
            if network.shape != self.network.shape or not np.isfinite(network).all():
                raise ValueError(f"the saved network must be finite, of shape {self.network.shape}")
            self.network, self.training_size = network, int(saved["fitted_on"])
            self._changes_since_training = int(saved["unfitted"])

    @property
    def is_idle(self) -> bool:
        return not (self._job or self._is_training_due or self._is_burstiness_due)

    def export_state(self) -> dict[str, Any]:
        """Return the `saved` argument for a successor, with the checkpoint format's keys."""
        changes = self._state.document_count if self._job else self._changes_since_training
        network = self.network.tolist()
        return {"network": network, "fitted_on": self.training_size, "unfitted": changes}

    def on_documents_added(self, document_count: int, is_restored: bool) -> None:
        self._changes_since_burstiness += document_count
        self._changes_since_training += 0 if is_restored and self._is_resumed else document_count

    def on_documents_removed(self, document_count: int) -> None:
        self._has_deleted_documents |= document_count > 0
        self._changes_since_burstiness += document_count
        self._changes_since_training += document_count

    def on_full_snapshot(self) -> None:
        """Ensure that a new word changelog has burstiness, and none from a deleted document."""
        if self._has_deleted_documents:
            self._update_burstiness()

    def run_if_due(self, seconds: float) -> bool:
        """Work for about `seconds`. Return False, without working, if the sampler has priority."""
        if self.is_idle:
            return False
        self._delay_seconds += seconds
        is_sampler_idle = self._state.sampler.is_idle
        if self._needs_initial_burstiness:
            self._update_burstiness()
        elif self._job or is_sampler_idle or self._delay_seconds > MAX_TRAINING_DELAY_SECONDS:
            self._delay_seconds = 0.0
            if self._job is None and self._is_training_due:
                self._job = self._start_training()
                # Training on unconverged topics halves the number of changes until the next one.
                self._changes_since_training = 0 if is_sampler_idle else self._threshold // 2
            self._run_job(time.monotonic() + seconds)
        else:
            return False
        return True

    def _run_job(self, deadline: float) -> None:
        try:
            while self._job:
                next(self._job)
                if time.monotonic() >= deadline:
                    return
        except StopIteration as result:
            self._job = None
            if np.isfinite(result.value).all():
                self.network, self.training_size = result.value, self._state.document_count
        self._update_burstiness()

    def _update_burstiness(self) -> None:
        if self.training_size or self._is_training_due:
            self._changes_since_burstiness, self._has_deleted_documents = 0, False
            burstiness = compute_burstiness(self._state, self._state.corpus.alive)
            self._state.word_changelog.set_burstiness(burstiness)

    @property
    def _threshold(self) -> int:
        return int(RETRAINING_FRACTION * self.training_size)

    @property
    def _is_training_due(self) -> bool:
        return (
            self._changes_since_training > self._threshold
            and self._state.config.variant.is_extended
            and self._state.document_count >= MIN_TRAINING_DOCUMENTS
        )

    @property
    def _needs_initial_burstiness(self) -> bool:
        """Burstiness precedes training, so that the peers have it for their own training."""
        is_outdated = self._changes_since_burstiness > self._state.document_count / 2
        return self._is_training_due and not self._job and is_outdated

    @property
    def _is_burstiness_due(self) -> bool:
        threshold = BURSTINESS_FRACTION * self._state.document_count
        return self.training_size > 0 and self._changes_since_burstiness > threshold
