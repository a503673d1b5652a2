"""Consumers that do nothing with what they read. Each prints its rate, in a process of its own."""

import asyncio
import os
import secrets
import sys
import tempfile
import time

import faust
import uvloop
from aiokafka import AIOKafkaConsumer

#: Events that are read before the clock starts.
WARM_UP_EVENTS = 10_000


def print_rate_and_exit(events: int, start: float) -> None:
    print(events / (time.perf_counter() - start), file=sys.__stdout__, flush=True)
    os._exit(0)


async def consume_with_faust(servers: str, topic: str, count: int) -> None:
    """A plain agent on uvloop. It does not even decode the JSON."""
    app = faust.App(
        f"stock-{secrets.token_hex(4)}",
        broker=f"kafka://{servers}",
        datadir=tempfile.gettempdir(),
        value_serializer="raw",
        web_enabled=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        loop=asyncio.get_running_loop(),
    )

    @app.agent(app.topic(topic))
    async def discard(stream: faust.StreamT[bytes]) -> None:
        consumed_count, start = 0, 0.0
        async for _ in stream:
            consumed_count += 1
            if consumed_count == WARM_UP_EVENTS:
                start = time.perf_counter()
            elif consumed_count == count:
                print_rate_and_exit(count - WARM_UP_EVENTS, start)

    await app.start()
    await app.wait_until_stopped()


async def consume_with_aiokafka(servers: str, topic: str, count: int) -> None:
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=servers, auto_offset_reset="earliest")
    await consumer.start()
    await consumer.getone()
    consumed_count, start = 1, time.perf_counter()
    while consumed_count < count:
        consumed_count += sum(map(len, (await consumer.getmany(timeout_ms=1000)).values()))
    print_rate_and_exit(consumed_count, start)


if __name__ == "__main__":
    name, servers, topic, count = sys.argv[1:]
    uvloop.run(
        {"faust": consume_with_faust, "aiokafka": consume_with_aiokafka}[name](
            servers, topic, int(count)
        )
    )
