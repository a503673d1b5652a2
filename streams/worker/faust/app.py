"""The Faust app, which holds the consumer group membership and forwards batches to the worker."""

import asyncio
import logging
import tempfile
import time
from collections.abc import Coroutine
from concurrent.futures import Future
from typing import Any, cast

import faust
import mode
import uvloop
from aiokafka import errors
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.types import TP

from streams.errors import DependencyUnavailableError
from streams.log import PARTITIONED_TYPES, FetchResult, Partition
from streams.log.cluster import Cluster
from streams.worker.faust.driver import BatchApp, BatchSchedulingStrategy, Consumer, ConsumerThread
from streams.worker.loop import GroupMembership, Worker

logger = logging.getLogger(__name__)

#: Must cover the checkpoint that precedes a rebalance.
REBALANCE_TIMEOUT_SECONDS = 60
LEAVE_TIMEOUT_SECONDS = 5
ERROR_CHECK_INTERVAL_SECONDS = 1
QUEUE_FULL_DELAY_SECONDS = 0.003


class TipcastApp(BatchApp):
    """Faust's acknowledgments can commit past unprocessed events, so they are disabled."""

    def __init__(self, cluster: Cluster, worker: Worker, data_directory: str) -> None:
        super().__init__(
            cluster.group,
            broker=[f"kafka://{server}" for server in cluster.servers.split(",")],
            # Without a prefix, variables such as BROKER_URL override these arguments.
            env_prefix="TIPCAST_FAUST_",
            datadir=data_directory,
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            stream_buffer_maxsize=2,
            stream_recovery_delay=0,
            broker_session_timeout=REBALANCE_TIMEOUT_SECONDS,
            agent_supervisor=mode.CrashingSupervisor,
            ConsumerScheduler=BatchSchedulingStrategy,
            loop=asyncio.get_running_loop(),
        )
        self.consumer_options = cluster.get_client_options() | {
            "group_id": cluster.group,
            "partition_assignment_strategy": [RoundRobinPartitionAssignor],
            "enable_auto_commit": False,
            "auto_offset_reset": "earliest",
            "isolation_level": "read_committed",
            "fetch_max_wait_ms": 1000,
            "session_timeout_ms": int(cluster.session_timeout * 1000),
            "heartbeat_interval_ms": int(min(cluster.session_timeout / 3, 2) * 1000),
            "rebalance_timeout_ms": REBALANCE_TIMEOUT_SECONDS * 1000,
            "request_timeout_ms": (REBALANCE_TIMEOUT_SECONDS + 10) * 1000,
            # The delay until added partitions are assigned.
            "metadata_max_age_ms": 5000,
            "max_poll_interval_ms": 1 << 30,
        }
        #: Whether an assignment, possibly an empty one, has been received from the group.
        self.has_joined = False
        #: Resolves to the checkpoint offsets once the latest assignment is restored.
        self.restoration: Future[dict[Partition, int]] = worker.assign([])
        self._cluster, self._worker = cluster, worker
        self._type_by_topic = {cluster.get_topic_name(name): name for name in PARTITIONED_TYPES}
        topics = self.topic(
            *self._type_by_topic, key_serializer="raw", value_serializer="raw", acks=False
        )
        self.agent(topics, name="batches")(self._forward_batches)
        self.on_partitions_revoked.connect(self._revoke_partitions)

    @property
    def consumer_thread(self) -> ConsumerThread:
        return cast(Consumer, self.consumer).thread

    def assign_partitions(self, assigned: set[TP]) -> None:
        """Restoring may outlast the session timeout, so the rebalance does not wait for it."""
        self.restoration = self._worker.assign(map(self._to_partition, assigned))
        self.has_joined = True

    async def get_checkpoint_offsets(self) -> dict[TP, int]:
        return self.convert_offsets(await asyncio.wrap_future(self.restoration))

    def convert_offsets(self, offsets: dict[Partition, int]) -> dict[TP, int]:
        return {
            TP(self._cluster.get_topic_name(event_type), number): offset
            for (event_type, number), offset in offsets.items()
        }

    def _to_partition(self, tp: TP) -> Partition:
        return Partition(self._type_by_topic[tp.topic], tp.partition)

    async def _forward_batches(self, stream: faust.StreamT[Any]) -> None:
        async for event in stream.events():
            partition, batch = self._to_partition(event.message.tp), cast(FetchResult, event.value)
            while not self._worker.enqueue_batch(partition, *batch):
                await asyncio.sleep(QUEUE_FULL_DELAY_SECONDS)

    async def _revoke_partitions(self, *_: object, **__: object) -> None:
        self.restoration = self._worker.assign([])
        await asyncio.wrap_future(self.restoration)


class FaustGroup(GroupMembership):
    """Runs the Faust app on the calling thread, and the worker on another."""

    has_consumer = True

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._app: TipcastApp | None = None
        self._last_progress_time: float | None = None

    @property
    def is_restored(self) -> bool:
        """Whether the worker has joined the group and restored its partitions, if it has any."""
        app = self._app
        return app is not None and app.has_joined and app.restoration.done()

    def get_topic_name(self, event_type: str) -> str:
        return self._cluster.get_topic_name(event_type)

    def commit(self, offsets: dict[Partition, int]) -> None:
        if app := self._app:
            _submit_request(app, app.consumer_thread.commit_offsets(app.convert_offsets(offsets)))

    def request_rejoin(self) -> None:
        if app := self._app:
            _submit_request(app, app.consumer_thread.request_rejoin())

    def get_last_progress_time(self) -> float:
        """Return when the group was last stable, or the log was last unreachable."""
        return self._last_progress_time or time.monotonic()

    def run(self, worker: Worker) -> None:
        with tempfile.TemporaryDirectory() as data_directory:
            uvloop.new_event_loop().run_until_complete(self._run_app(worker, data_directory))

    async def _run_app(self, worker: Worker, data_directory: str) -> None:
        app = self._app = TipcastApp(self._cluster, worker, data_directory)
        processing = asyncio.create_task(asyncio.to_thread(worker.run))
        membership = asyncio.create_task(self._monitor_membership(app, worker))
        await asyncio.wait([processing, membership], return_when=asyncio.FIRST_COMPLETED)
        worker.stop()
        await asyncio.wait([processing])
        self._app = None
        # Leaving reassigns the partitions immediately, instead of after the session timeout.
        leaving = asyncio.create_task(app.consumer_thread.leave_group())
        await asyncio.wait([leaving], timeout=LEAVE_TIMEOUT_SECONDS)
        processing.result()
        if membership.done():
            membership.result()

    async def _monitor_membership(self, app: TipcastApp, worker: Worker) -> None:
        """Raise any fatal error, also while `app.start` still waits for the first assignment."""
        self._last_progress_time = time.monotonic()
        startup = asyncio.create_task(app.start())
        try:
            while not app.should_stop:
                await asyncio.sleep(ERROR_CHECK_INTERVAL_SECONDS)
                if startup.done():
                    startup.result()
                if (app.has_joined and not app.rebalancing) or not worker.log_reachable:
                    self._last_progress_time = time.monotonic()
                await app.consumer_thread.check_errors()
            raise app.crash_reason or errors.ConsumerStoppedError()
        except errors.KafkaError as error:
            raise DependencyUnavailableError(self._describe_error(error)) from error

    def _describe_error(self, error: errors.KafkaError) -> str:
        group, timeout = self._cluster.group, self._cluster.session_timeout
        match error:
            case errors.InvalidSessionTimeoutError():
                advice = (
                    f"--session-seconds {timeout:g} is outside the broker's range, "
                    "group.min.session.timeout.ms to group.max.session.timeout.ms"
                )
            case errors.GroupAuthorizationFailedError():
                advice = "the user needs the ACL Read on this group"
            case errors.TopicAuthorizationFailedError():
                advice = f"the user needs the ACL Read on topic {', '.join(map(str, error.args))}"
            case _:
                advice = "see the broker's log"
        return f"Kafka rejected this member of group {group} ({type(error).__name__}): {advice}"


def _submit_request(app: TipcastApp, request: Coroutine[Any, Any, None]) -> None:
    """Run `request` on the app's loop without waiting for it."""

    def log_failure(future: Future[None]) -> None:
        if not future.cancelled() and (error := future.exception()):
            logger.info("A commit or rejoin request failed: %s", type(error).__name__)

    asyncio.run_coroutine_threadsafe(request, app.loop).add_done_callback(log_failure)
