"""Every venue that has a catalog entry or a retained tip, as one table."""

from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from streams.state.tables import add_hash_columns, mark_latest
from streams.view.changelog import ChangelogReader
from streams.view.layout import unpack_table
from streams.view.reader import ViewReader

CHANGELOG_NAME = "venue-tips"
KEY_COLUMNS = ["venue_hash", "venue", "venue_name", "address", "latitude", "longitude"]

SCHEMA = pa.schema(
    {
        "venue": pa.string(),
        "name": pa.string(),
        "categories": pa.list_(pa.string()),
        "handles": pa.list_(pa.string()),
        "address": pa.string(),
        "latitude": pa.float64(),
        "longitude": pa.float64(),
        "tip_count": pa.int64(),
    }
)


def sum_tip_counts(tables: Sequence[pa.Table]) -> pa.Table:
    """Sum `tip_count` by `KEY_COLUMNS`, and drop the rows whose sum is 0."""
    groups = pa.concat_tables(tables).group_by(KEY_COLUMNS, use_threads=False)
    sums = groups.aggregate([("tip_count", "sum")]).rename_columns({"tip_count_sum": "tip_count"})
    return sums.filter(pc.not_equal(sums["tip_count"], 0))


class VenueDirectory:
    """Not thread-safe. Each method may raise `DependencyUnavailableError`."""

    def __init__(self, reader: ViewReader) -> None:
        self._reader = reader
        self._changelogs: list[ChangelogReader[list[pa.Table]]] = [
            ChangelogReader(reader.view, name, list, _append_delta)
            for name in ("venues", CHANGELOG_NAME)
        ]

    def fetch_deltas(self) -> object:
        """Catch up with the loaded manifests. The result changes whenever `build_table`'s can."""
        self._reader.retry_read(
            lambda: [
                changelog.follow_shards(self._reader.manifests) for changelog in self._changelogs
            ]
        )
        return [changelog.positions for changelog in self._changelogs]

    def build_table(self) -> pa.Table:
        """Return one row of `SCHEMA` for each venue. Tips supply what its catalog entry lacks."""
        catalog_tables, tip_tables = (changelog.state for changelog in self._changelogs)
        sources = [_select_latest_entries(catalog_tables)] if catalog_tables else []
        sources += [_select_commonest_details(tip_tables)] if tip_tables else []
        if not sources:
            return SCHEMA.empty_table()
        hashes = pa.concat_tables(source.select(["venue_hash"]) for source in sources)[0].unique()
        aligned = [source.take(pc.index_in(hashes, source["venue_hash"])) for source in sources]
        columns = {}
        for field in SCHEMA:
            default = {"categories": [], "handles": [], "tip_count": 0}.get(field.name)
            values = [table[field.name] for table in aligned if field.name in table.column_names]
            defaults = pa.repeat(pa.scalar(default, field.type), len(hashes))
            columns[field.name] = pc.coalesce(*(v.cast(field.type) for v in values), defaults)
        table = pa.table(columns, SCHEMA)
        # A tip from checkpoint format 1 has only the hash of its venue.
        return table.filter(table["venue"].is_valid())


def _append_delta(tables: list[pa.Table], delta: bytes) -> None:
    tables.append(unpack_table(delta))


def _select_latest_entries(tables: list[pa.Table]) -> pa.Table:
    entries = add_hash_columns(pa.concat_tables(tables), "venue")
    return entries.filter(mark_latest(entries["venue_hash"].to_numpy(), entries["time"].to_numpy()))


def _select_commonest_details(tables: list[pa.Table]) -> pa.Table:
    # Compacted in place, so that the next call sums only the new deltas.
    tables[:] = [sum_tip_counts(tables)]
    details = KEY_COLUMNS[1:]
    variants = tables[0].sort_by([(name, "ascending") for name in ("tip_count", *details[1:])])
    aggregations = [("tip_count", "sum"), *((name, "last") for name in details)]
    venues = variants.group_by("venue_hash", use_threads=False).aggregate(aggregations)
    names = {f"{name}_{function}": name.removeprefix("venue_") for name, function in aggregations}
    return venues.rename_columns(names)
