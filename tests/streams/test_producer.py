import random
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from kafka import KafkaAdminClient
from kafka.partitioner.default import murmur2

from streams.errors import DependencyUnavailableError
from streams.log import RecordTooLargeError
from streams.log.cluster import Cluster
from streams.log.kafka import KafkaLog
from streams.log.partitioner import get_partitions


@pytest.fixture(scope="module")
def admin(kafka):
    admin = KafkaAdminClient(bootstrap_servers=kafka)
    yield admin
    admin.close()


@pytest.fixture
def prefix():
    return f"{uuid.uuid4().hex}-"


@pytest.fixture
def log(kafka, prefix):
    log = KafkaLog(Cluster(kafka, topic_prefix=prefix, partitions=3))
    yield log
    log.close()


def read_partitions(log, event_type):
    return {
        partition.number: [
            record for batch in log.iter_batches(partition, start, end) for record in batch.records
        ]
        for partition, (start, end, _) in log.list_offsets([event_type]).items()
    }


def get_reference_partition(key, partition_count):
    return (murmur2(key) & 0x7FFFFFFF) % partition_count


@pytest.mark.parametrize("partition_count", [1, 6, 1021])
def test_partitions_equal_the_default_partitioner(partition_count):
    rng = random.Random(0)
    keys = [rng.randbytes(rng.randrange(40)) for _ in range(1000)]
    expected = [get_reference_partition(key, partition_count) for key in keys]
    assert get_partitions(keys, partition_count).tolist() == expected
    assert get_partitions([], partition_count).tolist() == []


def test_messages_reach_their_key_partition_in_order(log):
    messages = [(b"venue%d" % (n % 50), b"%0300d" % n) for n in range(5000)]
    log.append("tips", messages)
    for number, records in read_partitions(log, "tips").items():
        expected = [item for item in messages if get_reference_partition(item[0], 3) == number]
        assert [(record.key, record.value) for record in records] == expected


def test_explicit_partitions_override_keys(log):
    log.append("tips", [(b"k", b"a"), (b"k", None), (b"k", b"c")], partitions=[2, 0, 2])
    values = {
        number: [record.value for record in records]
        for number, records in read_partitions(log, "tips").items()
    }
    assert values == {0: [None], 1: [], 2: [b"a", b"c"]}
    with pytest.raises(DependencyUnavailableError, match="tips: UnknownTopicOrPartition"):
        log.append("tips", [(b"k", b"d")], partitions=[3])


def test_messages_without_keys_are_spread_and_keep_headers(log):
    log.append("tweets", [(None, b"%d" % n, [("from", b"test")]) for n in range(300)])
    for records in read_partitions(log, "tweets").values():
        assert len(records) > 50
        assert {(record.key, *record.headers) for record in records} == {(None, ("from", b"test"))}


def test_concurrent_appends_store_each_message_once(log):
    values = [b"%d" % n for n in range(200)]
    with ThreadPoolExecutor(40) as pool:
        list(pool.map(lambda value: log.append("venues", [(b"k", value)]), values))
    assert sorted(record.value for record in log.iter_records("venues")) == sorted(values)


def test_oversized_batch_is_split_and_oversized_record_is_rejected(log, admin, prefix):
    options = {"num_partitions": 1, "configs": {"max.message.bytes": "50000"}}
    admin.create_topics({prefix + "venues": options}, wait_for_metadata=True)
    values = [b"%0200d" % n for n in range(1000)]
    log.append("venues", [(b"v", value) for value in values])
    with pytest.raises(RecordTooLargeError, match=prefix + "venues"):
        log.append("venues", [(b"v", b"x" * 60_000)])
    log.append("venues", [(b"v", b"last")])
    assert [record.value for record in log.iter_records("venues")] == [*values, b"last"]


def test_only_used_topics_are_created_and_with_default_size_limits(log, admin, prefix):
    log.append("dead-letters", [(b"k", b"v")])
    assert [name for name in admin.list_topics() if prefix in name] == [prefix + "dead-letters"]
    with pytest.raises(RecordTooLargeError):
        log.append("dead-letters", [(b"k", bytes(2 << 20))])
