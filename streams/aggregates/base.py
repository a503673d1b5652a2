"""The base classes of aggregates, and the dependencies that an aggregate may use."""

from collections.abc import Callable
from dataclasses import dataclass

import pyarrow as pa

from streams.pipeline.annotation import EventAnnotator
from streams.pipeline.outbox import Outbox
from streams.state.catalog import Catalog
from streams.state.controls import Control
from streams.state.store import EventStore
from streams.state.topics import TopicState
from streams.view import View
from streams.view.layout import pack_table
from streams.view.manifest import ShardManifest
from streams.view.writer import ShardWriter
from streams.worker.config import WorkerConfig

#: Bounds the unpublished deltas of a changelog while the view is unavailable.
MAX_PENDING_DELTAS = 1_000


@dataclass
class AggregateContext:
    config: WorkerConfig
    store: EventStore
    topics: TopicState
    #: The venues of this worker's partitions only.
    catalog: Catalog
    annotator: EventAnnotator
    outbox: Outbox
    view: View
    get_peer_shards: Callable[[], list[ShardManifest]]
    #: Call it during long work, so that the watchdog sees progress.
    record_heartbeat: Callable[[], None]
    #: True while rows that were processed earlier are added again. Write no outputs then.
    is_restoring: bool = True


class Aggregate:
    """A function of the retained rows and the controls. All methods run on the worker thread.

    A restart, rebalance or rebuild creates a new instance and adds every retained row to it. The
    store has already changed when a row method is called. `rows` is never empty.
    """

    #: The event types whose rows it receives.
    event_types: tuple[str, ...] = ()

    def __init__(self, context: AggregateContext) -> None:
        self.context = context

    @property
    def is_idle(self) -> bool:
        """False while background work is pending. The status is not `settled` until it is True."""
        return True

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        """Handle new rows, including the new versions of edited events."""

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        """Handle rows that were deleted, replaced by an edit, or evicted."""

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        """Handle changed annotations. The two tables are row-aligned."""
        self.remove_rows(event_type, old_rows)
        self.add_rows(event_type, new_rows)

    def apply_control(self, control: Control) -> None:
        """Handle a control. An instance receives every control in the topic, in order."""

    def run_background_step(self) -> bool:
        """Do up to about 30 ms of pending work, and return whether there was any."""
        return False

    def publish_changes(self, shard: ShardWriter) -> None:
        """Write the changes since the last call, or everything if `shard.is_new`."""

    def close(self) -> None:
        """Release threads or other resources. The instance is not used again."""


class TableChangelog(Aggregate):
    """Publishes `select_rows` of the retained rows as a changelog of Arrow tables."""

    changelog_name: str

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        #: None if the next publication must replace the changelog.
        self._pending_deltas: list[pa.Table] | None = None

    def select_rows(self, event_type: str, rows: pa.Table) -> pa.Table:
        """Return the rows and columns to publish, with the same schema for all event types."""
        return rows.drop_columns(["row_id", "document_id"])

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        if self._pending_deltas is not None and len(delta := self.select_rows(event_type, rows)):
            self._pending_deltas.append(delta)
            if len(self._pending_deltas) > MAX_PENDING_DELTAS:
                self._pending_deltas = None

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        if self._pending_deltas is not None and len(self.select_rows(event_type, rows)):
            self._pending_deltas = None

    def update_rows(self, event_type: str, old_rows: pa.Table, new_rows: pa.Table) -> None:
        if self.select_rows(event_type, old_rows) != self.select_rows(event_type, new_rows):
            super().update_rows(event_type, old_rows, new_rows)

    def publish_changes(self, shard: ShardWriter) -> None:
        tables, self._pending_deltas = self._pending_deltas, []
        replace = tables is None or shard.is_new or shard.needs_compaction(self.changelog_name)
        if replace:
            tables = [
                self.select_rows(event_type, rows)
                for event_type in self.event_types
                for rows in self.context.store.iter_rows(event_type)
            ]
        deltas = [pack_table(pa.concat_tables(tables))] if tables else []
        shard.write_changelog(self.changelog_name, deltas, replace)
