"""The retained rows that readers copy into memory: venues and corrections."""

import pyarrow as pa

from streams.aggregates.base import TableChangelog
from streams.state.corrections import CORRECTION_SCHEMA
from streams.view.inbox import CORRECTIONS_CHANGELOG


class VenueChangelog(TableChangelog):
    """Also maintains the worker's own catalog."""

    event_types = ("venues",)
    changelog_name = "venues"

    def add_rows(self, event_type: str, rows: pa.Table) -> None:
        super().add_rows(event_type, rows)
        self.context.catalog.add(rows)

    def remove_rows(self, event_type: str, rows: pa.Table) -> None:
        super().remove_rows(event_type, rows)
        self.context.catalog.clear()
        for retained_rows in self.context.store.iter_rows(event_type):
            self.context.catalog.add(retained_rows)


class CorrectionChangelog(TableChangelog):
    event_types = ("corrections",)
    changelog_name = CORRECTIONS_CHANGELOG

    def select_rows(self, event_type: str, rows: pa.Table) -> pa.Table:
        return rows.select(CORRECTION_SCHEMA.names)
