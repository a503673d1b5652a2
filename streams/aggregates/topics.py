"""The published parts of the topic model: counts and topic statistics."""

import time
from collections.abc import Iterator
from itertools import islice

from language.arrays import UInt64Array
from streams.aggregates.base import Aggregate, AggregateContext
from streams.view.layout import STATISTICS, USER, VENUE, build_row_keys
from streams.view.writer import ROWS_PER_WRITE, ShardWriter

#: While the model is changing, a summary is followed by a pause of this multiple of its duration.
PAUSE_FACTOR = 25
MIN_STATISTICS_INTERVAL_SECONDS = 2.0


class TopicCounts(Aggregate):
    """The word changelog, the term vectors of venues and users, and the global parameters."""

    def publish_changes(self, shard: ShardWriter) -> None:
        replace = shard.is_new or shard.must_erase or shard.needs_compaction("words")
        delta = self.context.topics.model.export_delta(shard.is_new, replace)
        _write_vectors(shard, VENUE, delta.venue_hashes, delta.venue_vectors)
        _write_vectors(shard, USER, delta.user_hashes, delta.user_vectors)
        shard.write_changelog("words", [delta.word_delta], replace)
        shard.update_manifest(parameters=delta.parameters)


def _write_vectors(
    shard: ShardWriter, prefix: bytes, hashes: UInt64Array, vectors: Iterator[bytes]
) -> None:
    """A vector is valid under any manifest, so full batches are sent without being buffered."""
    for start in range(0, len(hashes), ROWS_PER_WRITE):
        keys = build_row_keys(prefix, hashes[start : start + ROWS_PER_WRITE])
        rows = dict(zip(keys, islice(vectors, len(keys)), strict=True))
        if len(rows) == ROWS_PER_WRITE:
            shard.send_rows(rows)
        else:
            shard.put_rows(rows)


class TopicStatistics(Aggregate):
    """Each topic's example tips, phrases and proportion over time."""

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._statistics, self._is_published = b"", True
        self._model_version = -1
        self._due_at = 0.0

    @property
    def is_idle(self) -> bool:
        return self._model_version == self.context.topics.version

    def run_background_step(self) -> bool:
        is_due = self.context.topics.model.is_idle or time.monotonic() >= self._due_at
        if self.is_idle or not is_due:
            return False
        self._compute_statistics()
        return True

    def publish_changes(self, shard: ShardWriter) -> None:
        # Labels come from the statistics, so a shard must not be served without them.
        if (shard.is_new or shard.must_erase) and not self.is_idle:
            self._compute_statistics()
        if shard.is_new or not self._is_published:
            shard.put_rows({STATISTICS: self._statistics})
            shard.update_manifest(statistics_version=shard.manifest.statistics_version + 1)
            self._is_published = True

    def _compute_statistics(self) -> None:
        start, topics = time.monotonic(), self.context.topics
        self._statistics = topics.model.export_statistics(self.context.store.get_texts)
        self._model_version, self._is_published = topics.version, False
        pause = PAUSE_FACTOR * (time.monotonic() - start)
        self._due_at = start + max(MIN_STATISTICS_INTERVAL_SECONDS, pause)
