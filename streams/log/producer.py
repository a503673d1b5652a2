"""A blocking, idempotent Kafka producer on aiokafka's batch API.

The per-record `send` of either Kafka client costs tens of microseconds of Python.
"""

import asyncio
import threading
import time
from collections import defaultdict
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from typing import Any, TypeVar

import uvloop
from aiokafka import AIOKafkaProducer, errors

from streams.log import Message
from streams.log.partitioner import get_partitions

Result = TypeVar("Result")

MAX_BATCH_BYTES = 256 << 10
DELIVERY_TIMEOUT_SECONDS = 15
METADATA_MAX_AGE_MS = 5_000


class BatchTooLargeError(Exception):
    """The broker rejected a batch of several records, which may fit in smaller batches."""

    def __init__(self, batch_bytes: int) -> None:
        self.batch_bytes = batch_bytes


class BatchProducer:
    """Thread-safe. Any failed batch leaves a gap in the idempotent producer's sequence numbers, so
    the aiokafka producer is then discarded, with its event loop and its unbounded retries.
    """

    def __init__(self, options: Mapping[str, object]) -> None:
        self._options = options
        self._max_batch_bytes = MAX_BATCH_BYTES
        self._lock = threading.Lock()
        self._session: _Session | None = None

    def send(
        self, topic: str, messages: Sequence[Message], partitions: Sequence[int] | None
    ) -> None:
        """Return once all `messages` are acknowledged, in order within each partition."""
        pending: dict[int, list[Message]] = {}
        while True:
            with self._lock:
                self._session = self._session or _Session(self._options, self._max_batch_bytes)
                session = self._session
            try:
                partition_count = session.get_partition_count(topic)
                pending = pending or _group_by_partition(messages, partitions, partition_count)
                return session.send(topic, pending)
            except BatchTooLargeError as error:
                self._max_batch_bytes = error.batch_bytes // 2
                self._discard_session(session)
            except errors.KafkaError:
                self._discard_session(session)
                raise

    def close(self) -> None:
        if session := self._session:
            self._discard_session(session)

    def _discard_session(self, session: "_Session") -> None:
        with self._lock:
            if self._session is session:
                self._session = None
                session.close()


def _group_by_partition(
    messages: Sequence[Message], partitions: Sequence[int] | None, partition_count: int
) -> dict[int, list[Message]]:
    if partitions is None:
        if partition_count == 1:
            return {0: list(messages)}
        # Hashing the value spreads messages without a key evenly.
        keys = [b"%x" % hash(item[1]) if item[0] is None else item[0] for item in messages]
        partitions = get_partitions(keys, partition_count).tolist()
    groups = defaultdict(list)
    for partition, message in zip(partitions, messages, strict=True):
        groups[partition].append(message)
    return groups


class _Session:
    """One aiokafka producer, and the thread that runs its event loop."""

    def __init__(self, options: Mapping[str, object], max_batch_bytes: int) -> None:
        self._loop = uvloop.new_event_loop()
        self._started: Future[AIOKafkaProducer] = Future()
        self._closing = asyncio.Event()
        self._closed = False
        self._submit_lock = threading.Lock()
        self._partition_locks: dict[tuple[str, int], asyncio.Lock] = defaultdict(asyncio.Lock)
        self._options = {
            **options,
            "enable_idempotence": True,
            "max_batch_size": max_batch_bytes,
            "metadata_max_age_ms": METADATA_MAX_AGE_MS,
        }
        threading.Thread(target=self._run_loop, name="producer", daemon=True).start()

    def get_partition_count(self, topic: str) -> int:
        return len(self._run_coroutine(self._started.result().partitions_for(topic)))

    def send(self, topic: str, pending: dict[int, list[Message]]) -> None:
        """Send each partition's messages, and remove the acknowledged ones from `pending`."""
        self._run_coroutine(self._send_all(topic, pending))

    def close(self) -> None:
        with self._submit_lock:
            self._closed = True
            self._loop.call_soon_threadsafe(self._closing.set)

    def _run_coroutine(self, coroutine: Coroutine[Any, Any, Result]) -> Result:
        with self._submit_lock:
            if self._closed:
                coroutine.close()
                raise errors.ProducerClosed
            future = asyncio.run_coroutine_threadsafe(coroutine, self._loop)
        try:
            return future.result()
        except CancelledError:
            raise errors.ProducerClosed from None

    def _run_loop(self) -> None:
        # On exit, the runner cancels the tasks that still retry or wait for a batch.
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._run_producer())

    async def _run_producer(self) -> None:
        producer = AIOKafkaProducer(**self._options)
        try:
            await _wait_for_broker(producer.start())
            self._started.set_result(producer)
        except Exception as error:
            self._started.set_exception(error)
        await self._closing.wait()
        with suppress(TimeoutError):
            await asyncio.wait_for(producer.stop(), 1)
        await producer.client.close()

    async def _send_all(self, topic: str, pending: dict[int, list[Message]]) -> None:
        sends = (self._send_partition(topic, *item) for item in pending.items())
        for error in await asyncio.gather(*sends, return_exceptions=True):
            if error:
                raise error

    async def _send_partition(self, topic: str, partition: int, messages: list[Message]) -> None:
        producer = self._started.result()
        if partition not in await producer.partitions_for(topic):
            raise errors.UnknownTopicOrPartitionError
        async with self._partition_locks[topic, partition]:
            while messages:
                batch, now = producer.create_batch(), time.time_ns() // 1_000_000
                for key, value, *headers in messages:
                    header_list = list(headers[0]) if headers else []
                    if not batch.append(timestamp=now, key=key, value=value, headers=header_list):
                        break
                try:
                    await _wait_for_broker(
                        await producer.send_batch(batch, topic, partition=partition)
                    )
                except errors.MessageSizeTooLargeError:
                    if batch.record_count() > 1:
                        raise BatchTooLargeError(batch.size()) from None
                    raise
                del messages[: batch.record_count()]


async def _wait_for_broker(operation: Any) -> None:
    try:
        await asyncio.wait_for(operation, DELIVERY_TIMEOUT_SECONDS)
    except TimeoutError:
        raise errors.KafkaTimeoutError from None
