"""The records of one partition, decoded and given their times."""

import time
from collections.abc import Sequence
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from language.arrays import Float64Array, Int64Array
from streams.events.decoding import DecodedBatch, EventDecoder
from streams.log import Record
from streams.state.tables import set_columns


class Batch(NamedTuple):
    #: The records that have a value.
    records: Sequence[Record]
    #: The valid events, with the columns `time`, `is_dated` and `logged_at`.
    events: pa.Table
    #: For each event, the index of its record.
    positions: Int64Array
    #: For each event, its record's timestamp in seconds, which may be in the future.
    timestamps: Float64Array
    decoded: DecodedBatch


def read_batch(decoder: EventDecoder, event_type: str, records: Sequence[Record]) -> Batch:
    """Decode `records`, skipping Kafka tombstones. May raise `DependencyUnavailableError`."""
    values = list(map(attrgetter("value"), records))
    if None in values:
        records = [record for record in records if record.value is not None]
        values = [record.value for record in records]
    decoded = decoder.decode(event_type, values)
    events, now = decoded.table, time.time()
    timestamps = get_record_fields(records, "timestamp")[decoded.positions] / 1000
    logged_at = np.where(timestamps > 0, np.minimum(timestamps, now), now)
    has_time = "time" in events.column_names
    stated_times = events["time"].to_numpy() if has_time else np.full(len(events), np.nan)
    # An event is no later than its record, so a replay gives it the same time.
    events = set_columns(
        events,
        time=np.fmin(logged_at, stated_times),
        is_dated=~np.isnan(stated_times),
        logged_at=logged_at,
    )
    return Batch(records, events, decoded.positions, timestamps, decoded)


def get_record_fields(records: Sequence[Record], name: str) -> Int64Array:
    return np.fromiter(map(attrgetter(name), records), np.int64, len(records))
