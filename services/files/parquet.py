"""Parquet, read in batches of only the columns that are mapped."""

from collections.abc import Iterator
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from services.files.options import FileError, NumberedRecord
from streams.events.mapping import RecordMapper

_BATCH_ROW_COUNT = 8192


class ParquetTable:
    def __init__(self, content: IO[bytes]) -> None:
        try:
            self._file = pq.ParquetFile(content)
        except (pa.ArrowException, OSError):
            raise FileError("not a complete Parquet file") from None
        self.header: list[str] = self._file.schema_arrow.names
        self.row_count: int = self._file.metadata.num_rows
        self.container_mask = tuple(map(pa.types.is_nested, self._file.schema_arrow.types))

    def read_records(self, mapper: RecordMapper) -> Iterator[NumberedRecord]:
        """Yield each row's number, from 1, and its values by column name."""
        plan = mapper.get_plan(tuple(self.header), self.container_mask)
        paths = [path for paths in plan.sources.values() for path in paths]
        paths += plan.passthrough.values()
        is_projectable = plan.is_plain and all(path.keys for path in paths)
        names = {path.root_key for path in paths} if is_projectable else set(self.header)
        try:
            batches = self._file.iter_batches(
                _BATCH_ROW_COUNT, columns=[name for name in self.header if name in names]
            )
            yield from enumerate((row for batch in batches for row in _convert_batch(batch)), 1)
        except (pa.ArrowException, OSError, OverflowError) as error:
            raise FileError(f"the Parquet data cannot be read ({error})") from None


def _convert_batch(batch: pa.RecordBatch) -> list[object]:
    """Return the rows, with times, decimals and binary values converted to strings."""
    columns = []
    for column in batch.columns:
        if pa.types.is_timestamp(column.type) and column.type.tz:
            column = column.cast(pa.timestamp(column.type.unit, "+00:00"))
        is_binary = column.type in (pa.binary(), pa.large_binary())
        if is_binary or pa.types.is_temporal(column.type) or pa.types.is_decimal(column.type):
            column = column.cast(pa.large_string())
        columns.append(column)
    rows: list[object] = pa.record_batch(columns, batch.schema.names).to_pylist()
    return rows
