"""Routes each tip and tweet to the partition that owns its identity, whatever its Kafka key."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import BoolArray
from streams.log import Partition, Record
from streams.log.partitioner import get_partitions
from streams.pipeline.outbox import MAX_VALUE_BYTES, Outbox
from streams.state.broadcast import BroadcastState
from streams.state.tables import Column
from streams.view.layout import pack_table, unpack_table


class Router:
    """The owner of a routing key is its partition under the topic's first partition count.

    That count is fixed, so adding partitions moves no identity away from its dedup entries. An
    event on another partition is forwarded through the `repartition` topic, as an Arrow table
    whose record key names the owner.
    """

    def __init__(
        self, broadcast: BroadcastState, partitions: Iterable[Partition], outbox: Outbox
    ) -> None:
        self._outbox = outbox
        self._owner_counts = {
            event_type: min(count, layouts[0].partition_count)
            for event_type, count in Counter(key.event_type for key in partitions).items()
            if (layouts := broadcast.layouts[event_type])
        }

    def is_owner(self, partition: Partition) -> bool:
        return partition.number < self._owner_counts[partition.event_type]

    def get_source(self, owner: Partition) -> Partition:
        """Return the repartition partition that carries the events forwarded to `owner`."""
        return Partition("repartition", owner.number % self._owner_counts["repartition"])

    def forward_events(self, source: Partition, events: pa.Table, keys: Column) -> BoolArray:
        """Forward the events that `source` does not own, and return their mask.

        An event whose routing key in `keys` is null stays where it is.
        """
        owner_count = self._owner_counts[source.event_type]
        if owner_count == 1 and source.number == 0:
            return np.zeros(len(events), np.bool_)
        distinct = keys.unique().drop_null()
        partitions = get_partitions(distinct.cast(pa.binary()).to_pylist(), owner_count)
        indices = pc.index_in(keys, distinct).fill_null(-1).to_numpy()
        owners = np.append(partitions, source.number)[indices]
        is_forwarded: BoolArray = owners != source.number
        for number in np.unique(owners[is_forwarded]).tolist():
            owner = Partition(source.event_type, number)
            values = _pack_events(events.filter(owners == number))
            messages = [(str(owner).encode(), value) for value in values]
            self._outbox.put("repartition", messages, self.get_source(owner).number)
        return is_forwarded


def read_forwarded_events(owner: Partition, records: Sequence[Record]) -> pa.Table | None:
    """Return the events in repartition `records` that are for `owner`; None if there is none."""
    key = str(owner).encode()
    tables = [
        unpack_table(record.value) for record in records if record.key == key and record.value
    ]
    return pa.concat_tables(tables, promote_options="default") if tables else None


def _pack_events(events: pa.Table) -> Iterator[bytes]:
    if len(value := pack_table(events)) <= MAX_VALUE_BYTES or len(events) == 1:
        yield value
    else:
        yield from _pack_events(events.slice(0, len(events) // 2))
        yield from _pack_events(events.slice(len(events) // 2))
