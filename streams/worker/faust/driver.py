"""Faust's Kafka driver, changed to deliver whole fetches and to take offsets from checkpoints.

This is the only module that uses private attributes of Faust and aiokafka. Both are pinned, and
tests/streams/test_faust_hooks.py has a contract test for each hook.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import faust
from aiokafka import AIOKafkaConsumer, ConsumerRecord, TopicPartition
from aiokafka.errors import IllegalStateError
from faust.app import base as base_app
from faust.transport.drivers import aiokafka as base_driver
from faust.transport.utils import DefaultSchedulingStrategy
from faust.types import TP
from mode.threads import ServiceThread, WorkerThread

from streams.log import FetchResult

if TYPE_CHECKING:
    from streams.worker.faust.app import TipcastApp

PREFETCH_BACKOFF_SECONDS = 5.0
#: By default, a subclass of a Faust service logs Faust's messages under its own module's name.
FAUST_LOGGER = logging.getLogger("faust")


class PrefetchBackoffConsumer(AIOKafkaConsumer):  # type: ignore[misc]
    """Delays the next fetch until the buffered records are consumed.

    By default aiokafka soon fetches the other partitions alone. If those are idle, the broker holds
    that request for `fetch_max_wait_ms`, and the partitions with a backlog queue behind it.
    """

    async def start(self) -> None:
        await super().start()
        self._fetcher._prefetch_backoff = PREFETCH_BACKOFF_SECONDS


class BatchSchedulingStrategy(DefaultSchedulingStrategy):
    """Faust spends about 60 microseconds on a message, so one message carries a whole fetch."""

    def iterate(self, records: Mapping[TP, Any]) -> Iterator[tuple[TP, ConsumerRecord]]:
        for tp, batch in records.items():
            yield tp, ConsumerRecord(*tp, batch.next_offset - 1, 0, 0, None, batch, None, 0, 0, ())


class DaemonThread(WorkerThread):
    """Faust's shutdown can hang, and is not needed after the last checkpoint."""

    def __init__(self, service: ServiceThread) -> None:
        super().__init__(service)
        self.daemon = True


class ConsumerThread(base_driver.AIOKafkaConsumerThread):
    Worker = DaemonThread
    logger = FAUST_LOGGER
    app: "TipcastApp"
    #: The last `next_offset` delivered for each partition since the last seek.
    delivered_positions: dict[TP, int]

    def _create_worker_consumer(self, transport: base_driver.Transport) -> AIOKafkaConsumer:
        """Faust's default consumer reads aborted transactions."""
        self.delivered_positions = {}
        return PrefetchBackoffConsumer(**self.app.consumer_options)

    async def _fetch_records(
        self, consumer: AIOKafkaConsumer, active_partitions: set[TP], *args: Any, **kwargs: Any
    ) -> Any:
        """Add an empty batch where the position passed only control or aborted records."""
        fetched = await super()._fetch_records(consumer, active_partitions, *args, **kwargs)
        batches = {
            tp: FetchResult(records, records[-1].offset + 1)
            for tp, records in fetched.items()
            if records
        }
        # A rebalance may revoke a partition at any await.
        with suppress(IllegalStateError):
            for tp in active_partitions - batches.keys() if self.consumer.flow_active else ():
                position = await consumer.position(tp)
                if position > self.delivered_positions.get(tp, 0):
                    batches[tp] = FetchResult([], position)
        self.delivered_positions |= {tp: batch.next_offset for tp, batch in batches.items()}
        return batches

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check warns about missing acknowledgments, which tipcast never sends."""

    async def check_errors(self) -> None:
        """After a fatal group error, aiokafka blocks until this call raises it."""
        if self._consumer is not None and self._consumer._coordinator is not None:
            await self.call_thread(self._consumer._coordinator.check_errors)

    async def request_rejoin(self) -> None:
        await self.call_thread(self._ensure_consumer()._coordinator.request_rejoin)

    async def leave_group(self) -> None:
        if self._consumer is not None and self._consumer._coordinator is not None:
            await self.call_thread(_leave_permanently, self._consumer._coordinator)

    async def commit_offsets(self, offsets: Mapping[TP, int]) -> None:
        """Commit for lag monitors only. Unlike in Faust, a failure does not crash the app."""
        converted = {TopicPartition(*tp): offset for tp, offset in offsets.items()}
        await self.call_thread(self._ensure_consumer().commit, converted)


async def _leave_permanently(coordinator: Any) -> None:
    """A running coordination task would join the group again as soon as it has been left."""
    coordinator._closing.set_result(None)
    await coordinator._maybe_leave_group()


class Consumer(base_driver.Consumer):
    logger = FAUST_LOGGER
    app: "TipcastApp"
    _thread: ConsumerThread

    @property
    def thread(self) -> ConsumerThread:
        return self._thread

    def _new_consumer_thread(self) -> ConsumerThread:
        return ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would pause the partition for a second; the full queue is enough backpressure."""

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self.app.assign_partitions(assigned)
        await super().on_partitions_assigned(assigned, generation_id)

    async def seek_to_committed(self) -> Mapping[TP, int]:
        restored = await self.app.get_checkpoint_offsets()
        offsets = {tp: restored[tp] for tp in self.assignment() & restored.keys()}
        await self.seek_wait(offsets)
        self._thread.delivered_positions = dict(offsets)
        return offsets


class Transport(base_driver.Transport):
    Consumer = Consumer


class BatchApp(faust.App):
    """A Faust app on this transport, without Faust's producer."""

    logger = FAUST_LOGGER

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self, loop=self.loop)

    def _new_producer_transport(self) -> Transport:
        return self._new_transport()

    class BootStrategy(base_app.BootStrategy):
        enable_kafka_producer = False
