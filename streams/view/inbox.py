"""Reads the inbox of all shards: its rows, the corrections, and operators' edits and alerts."""

import threading
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pydantic import TypeAdapter

from classifier.inbox.edits import ThemeEdit
from classifier.inbox.queries import Inbox
from classifier.inbox.rows import INPUT_SCHEMA, build_rows
from language.word_filter import WordFilter
from streams.state.alert_controls import AlertRecord
from streams.state.corrections import Corrections
from streams.state.tables import get_mask, mark_latest
from streams.view import View
from streams.view.changelog import ChangelogReader
from streams.view.layout import unpack_table
from streams.view.manifest import ShardManifest

ROWS_CHANGELOG, CONTROLS_CHANGELOG = "inbox", "inbox-controls"
FIRST_TIMES_CHANGELOG, CORRECTIONS_CHANGELOG = "first-times", "corrections"

#: A row replaces the earlier one with its `entry_id`. A row without a `type` only removes it.
DELTA_SCHEMA = INPUT_SCHEMA.append(pa.field("entry_id", pa.uint64()))
InboxControl = ThemeEdit | AlertRecord
CONTROLS_ADAPTER = TypeAdapter(list[InboxControl])


def create_table_reader(view: View, name: str) -> ChangelogReader[list[pa.Table]]:
    return ChangelogReader(
        view, name, list, lambda tables, delta: tables.append(unpack_table(delta))
    )


class CorrectionReader:
    def __init__(self, view: View) -> None:
        self._tables = create_table_reader(view, CORRECTIONS_CHANGELOG)
        self._corrections = Corrections([])

    def read_corrections(self, manifests: Sequence[ShardManifest]) -> Corrections:
        """Return the same object until the corrections change."""
        with self._tables.lock:
            positions, tables = self._tables.positions, self._tables.follow_shards(manifests)
            if positions != self._tables.positions:
                self._corrections = Corrections(tables)
            return self._corrections


class _Entries:
    def __init__(self) -> None:
        self.rows = _build_entries(DELTA_SCHEMA.empty_table())
        self._deltas: list[pa.Table] = []

    def add_delta(self, delta: bytes) -> None:
        self._deltas.append(unpack_table(delta))

    def apply_deltas(self) -> None:
        if self._deltas:
            deltas, self._deltas = pa.concat_tables(self._deltas), []
            ids = deltas["entry_id"].to_numpy()
            is_current = mark_latest(ids, np.arange(len(ids))) & get_mask(deltas["type"].is_valid())
            is_replaced = np.isin(self.rows["entry_id"].to_numpy(), ids)
            rows = self.rows.filter(~is_replaced) if is_replaced.any() else self.rows
            self.rows = pa.concat_tables([rows, _build_entries(deltas.filter(is_current))])


def _build_entries(deltas: pa.Table) -> pa.Table:
    return build_rows(deltas).append_column("entry_id", deltas["entry_id"])


class InboxReader:
    """Hold `lock` while calling a method, and while using the `Inbox` that it returns."""

    def __init__(self, view: View) -> None:
        self.lock = threading.RLock()
        self.corrections = CorrectionReader(view)
        self._entries = ChangelogReader(view, ROWS_CHANGELOG, _Entries, _Entries.add_delta)
        self._controls: ChangelogReader[list[InboxControl]] = ChangelogReader(
            view,
            CONTROLS_CHANGELOG,
            list,
            lambda controls, delta: controls.extend(CONTROLS_ADAPTER.validate_json(delta)),
        )
        self._inbox: Inbox | None = None
        self._version: object = None

    @property
    def alert_records(self) -> list[AlertRecord]:
        """The alerts as of the last `read_inbox`, oldest first."""
        return [control for control in self._controls.state if isinstance(control, AlertRecord)]

    def read_inbox(self, manifests: Sequence[ShardManifest], word_filter: WordFilter) -> Inbox:
        """Return the inbox of `manifests`; the same object until its content changes."""
        corrections = self.corrections.read_corrections(manifests)
        # Every shard has all the controls.
        controls, entries = (
            self._controls.follow_shards(manifests[:1]),
            self._entries.follow_shards(manifests),
        )
        version = self._entries.positions, self._controls.positions, corrections, word_filter
        if self._inbox is None or version != self._version:
            entries.apply_deltas()
            rows = entries.rows
            # The worker that retains a text applies a correction a moment later.
            is_denied = corrections.look_up_labels(rows["text_hash"].to_numpy()) == 0
            if is_denied.any():
                rows = rows.filter(~is_denied | (np.asarray(rows["type"]) != "suggestion"))
            edits = [control for control in controls if isinstance(control, ThemeEdit)]
            self._inbox, self._version = Inbox(rows, edits, word_filter, self._inbox), version
            if not is_denied.any():
                entries.rows = self._inbox.rows
        return self._inbox
