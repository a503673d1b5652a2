"""Contract tests of the private Faust and aiokafka hooks in streams/worker/faust/driver.py."""

import inspect
import threading
import uuid
from concurrent.futures import Future
from contextlib import closing
from types import SimpleNamespace

import pytest
from aiokafka.consumer.fetcher import Fetcher
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from streams.log import Partition
from streams.log.cluster import Cluster
from streams.log.kafka import KafkaLog
from streams.worker.faust import driver
from streams.worker.faust.app import FaustGroup
from tests.support.stack import wait_until

TIPS = Partition("tips", 0)
CHECKPOINT_OFFSET = 40


class RecordingWorker:
    """Claims a checkpoint at `CHECKPOINT_OFFSET` of the tips, and records what Faust delivers."""

    log_reachable = True

    def __init__(self):
        self.assignments, self.batches, self._stopping = [], [], threading.Event()
        self.run, self.stop = self._stopping.wait, self._stopping.set

    def assign(self, partitions):
        self.assignments.append(partitions := set(partitions))
        future = Future()
        future.set_result({each: CHECKPOINT_OFFSET * (each == TIPS) for each in partitions})
        return future

    def enqueue_batch(self, partition, records, next_offset=None):
        self.batches.append((partition, [record.offset for record in records], next_offset))
        return True


@pytest.fixture(scope="module")
def member(kafka):
    name = uuid.uuid4().hex
    cluster = Cluster(kafka, group=name, topic_prefix=f"{name}.", partitions=1, session_timeout=60)
    worker, group = RecordingWorker(), FaustGroup(cluster)
    thread = threading.Thread(target=group.run, args=[worker], daemon=True)
    with (
        closing(KafkaLog(cluster)) as log,
        closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin,
    ):
        log.list_offsets()
        log.append("tips", [(b"k", b"v")] * 100)
        thread.start()
        wait_until(lambda: worker.batches)
        yield SimpleNamespace(
            cluster=cluster, worker=worker, group=group, app=group._app, log=log, admin=admin
        )
        worker.stop()
        thread.join()
        # The session timeout is 60 seconds, so only `leave_group` can have emptied the group.
        assert admin.describe_groups([name])[name]["members"] == []


@pytest.mark.parametrize(
    ("subclass", "name"),
    [
        (driver.BatchApp, "_new_transport"),
        (driver.BatchApp, "_new_producer_transport"),
        (driver.Consumer, "_new_consumer_thread"),
        (driver.Consumer, "on_buffer_full"),
        (driver.Consumer, "on_partitions_assigned"),
        (driver.Consumer, "seek_to_committed"),
        (driver.ConsumerThread, "_create_worker_consumer"),
        (driver.ConsumerThread, "verify_event_path"),
    ],
)
def test_override_matches_the_signature_in_faust(subclass, name):
    own, base = (inspect.signature(getattr(cls, name)) for cls in subclass.__mro__[:2])
    assert list(own.parameters) == list(base.parameters)


def test_one_message_carries_a_fetch_from_the_checkpoint_offset(member):
    assert member.worker.batches[0][:2] == (TIPS, list(range(CHECKPOINT_OFFSET, 100)))
    assert member.group.is_restored


def test_consumer_uses_the_prefetch_backoff_and_a_daemon_thread(member):
    thread = member.app.consumer_thread
    assert "self._prefetch_backoff" in inspect.getsource(Fetcher)
    assert thread._consumer._fetcher._prefetch_backoff == driver.PREFETCH_BACKOFF_SECONDS
    assert thread._thread.daemon
    assert not member.app.producer.started


def test_faust_messages_go_to_the_faust_logger(member):
    services = member.app, member.app.consumer, member.app.consumer_thread
    assert {service.log.logger.name for service in services} == {"faust"}


def test_commit_reaches_the_broker(member):
    name = member.cluster.group
    member.group.commit({TIPS: 77})
    offsets = wait_until(lambda: member.admin.list_group_offsets(name)[name], 30)
    assert offsets[TopicPartition(f"{name}.tips", 0)].offset == 77


def test_rejoin_revokes_assigns_and_seeks_again(member):
    worker = member.worker
    worker.assignments.clear()
    worker.batches.clear()
    member.group.request_rejoin()
    assert wait_until(lambda: worker.batches, 30)[0][1][0] == CHECKPOINT_OFFSET
    assert [TIPS in partitions for partitions in worker.assignments] == [False, True]


def test_aborted_records_advance_the_position_without_being_delivered(member):
    topic = member.cluster.get_topic_name("tweets")
    producer = KafkaProducer(bootstrap_servers=member.cluster.servers, transactional_id=topic)
    with closing(producer):
        producer.init_transactions()
        producer.begin_transaction()
        producer.send(topic, b"aborted").get()
        producer.abort_transaction()
    wait_until(lambda: (Partition("tweets", 0), [], 2) in member.worker.batches, 30)
    assert {partition for partition, offsets, _ in member.worker.batches if offsets} == {TIPS}
