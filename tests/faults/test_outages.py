"""Outages and data loss in Kafka and Redis under a running worker."""

import logging

import httpx
import orjson
import pytest
import redis
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from deploy.local import Kafka, Redis
from streams.log import Partition
from tests.support.stack import wait_until
from tests.support.worker_harness import WorkerHarness, make_tips

LOOKUP_PATH = "/v1/suggestions/topics?user=u17&venue=harbor-oyster-bar"


@pytest.mark.chaos
def test_worker_survives_a_late_broker_start_and_a_broker_crash(tmp_path, redis_url):
    broker = Kafka(tmp_path / "kafka")
    with WorkerHarness(tmp_path, broker.address, redis_url) as stack:
        worker = stack.start("worker")
        wait_until(lambda: "Waiting" in worker.output)
        with broker:
            stack.send("tips", make_tips(1000, ids=False))
            stack.wait_until_settled()
            stack.send("tips", make_tips(1000, 1000, ids=False))
            broker.kill()
            broker.start()
            wait_until(stack.log.list_offsets)
            stack.send("tips", make_tips(1000, 2000, ids=False))
            status = stack.wait_until_settled()
            assert (status.tips, status.retained_tips, status.gaps) == (3000, 3000, 0)
            assert worker.stop() == 0


def test_view_is_republished_after_a_redis_flush_or_restart(tmp_path, kafka):
    with Redis(tmp_path / "redis") as server, WorkerHarness(tmp_path, kafka, server.url) as stack:
        stack.send("tips", make_tips(2000))
        stack.wait_until_serving()
        before = stack.wait_until_settled()
        words = stack.predict_words("harbor-oyster-bar")
        redis.Redis.from_url(server.url).flushall()
        republished = stack.wait_until_settled(15)
        assert (republished.tips, stack.predict_words("harbor-oyster-bar")) == (2000, words)
        assert republished.model_version > before.model_version

        def get_current_prediction():
            prediction = httpx.get(stack.url + LOOKUP_PATH).json()
            return prediction if prediction["model_version"] >= republished.model_version else None

        fresh = wait_until(get_current_prediction)
        assert "stale_seconds" not in fresh
        server.kill()
        stack.send("tips", make_tips(500, 2000))
        stack.send("check-ins", [{"id": "c1", "user": "u17", "venue": "harbor-oyster-bar"}])
        stale = httpx.get(stack.url + LOOKUP_PATH).raise_for_status().json()
        assert stale.pop("stale_seconds") > 0
        assert stale == fresh
        uncached = httpx.get(stack.url + LOOKUP_PATH.replace("u17", "u18"))
        assert uncached.status_code == 503
        expected_sample = 'tipcast_events_total{kind="tips",outcome="accepted"} 2500'
        wait_until(lambda: expected_sample in httpx.get(stack.url + "/metrics").text)

        server.start()
        assert stack.wait_until_settled(30).tips == 2500
        assert wait_until(lambda: stack.read_outputs("topic-suggestions"))[0]["id"] == "c1"


def test_restart_publishes_although_redis_cannot_hold_two_shards(tmp_path, kafka):
    with Redis(tmp_path / "redis") as server, WorkerHarness(tmp_path, kafka, server.url) as stack:
        client = redis.Redis.from_url(server.url)
        stack.send("tips", make_tips(2000))
        stack.run_new_worker()
        [old_key] = client.keys("*:shard:*")
        shard_bytes = client.memory_usage(old_key, samples=0)
        # 1.6 times the shard, without the buffers of the worker's connection.
        client.client_kill_filter(_type="normal", skipme=True)
        client.config_set("maxmemory", client.info()["used_memory"] + int(0.6 * shard_bytes))
        stack.send("tips", make_tips(10, 2000))
        assert stack.run_new_worker().tips == 2010
        assert client.info("errorstats")["errorstat_OOM"]["count"] > 0
        [new_key] = client.keys("*:shard:*")
        assert new_key != old_key


def test_model_version_increases_after_losing_both_worker_and_view(clustered):
    worker = clustered.create_worker(checkpoint_seconds=600)
    for start in range(0, 300, 100):
        clustered.send("tips", make_tips(100, start))
        clustered.step_until(worker, until=lambda start=start: clustered.get_status().tips > start)
    version = clustered.get_status().model_version
    for shard in clustered.view.read_manifests():
        clustered.view.drop_shard(shard)
    successor = clustered.create_worker()
    clustered.step_until(successor, until=lambda: clustered.get_status().model_version)
    assert clustered.get_status().model_version > version


@pytest.fixture
def admin(kafka):
    client = KafkaAdminClient(bootstrap_servers=kafka)
    yield client
    client.close()


def test_offset_out_of_range_logs_an_error_and_counts_a_reset(clustered, admin, caplog):
    clustered.log.append("tips", [(b"b", orjson.dumps(tip)) for tip in make_tips(100)])
    clustered.run_new_worker()
    clustered.log.append("tips", [(b"b", orjson.dumps(tip)) for tip in make_tips(100, 100)])
    ranges = clustered.log.list_offsets(["tips"])
    [number] = [partition.number for partition in ranges if ranges[partition].end]
    admin.delete_records({TopicPartition(clustered.settings.topic_prefix + "tips", number): 130})
    status = clustered.run_new_worker()
    assert (status.tips, status.gaps) == (170, 1)
    [error] = [record for record in caplog.records if record.name.startswith("streams")]
    assert (error.levelno, error.partition, error.offset) == (logging.ERROR, number, 100)
    assert clustered.run_new_worker().gaps == 1


def test_recreated_topic_logs_an_error_and_is_read_from_its_start(clustered, admin):
    worker = clustered.start("worker")
    clustered.send("tips", make_tips(100, ids=False))
    clustered.wait_until_settled()
    old_id = clustered.log.list_offsets()[Partition("tips", 0)].topic_id
    admin.delete_topics([clustered.settings.topic_prefix + "tips"])
    wait_until(lambda: clustered.log.list_offsets()[Partition("tips", 0)].topic_id != old_id)
    clustered.send("tips", make_tips(300, 100, ids=False))
    status = clustered.wait_until_settled()
    assert (status.tips, status.gaps) == (400, 2)
    assert "the topic was recreated" in worker.output


def test_all_codecs_tombstones_and_transactions_are_consumed(clustered):
    """Markers and aborted records leave gaps in the offsets, as compaction does."""
    topic, tips = clustered.settings.topic_prefix + "tips", iter(make_tips(700, ids=False))
    clustered.start("worker")
    clustered.wait_until_settled()

    def produce_tips(producer):
        for _ in range(100):
            producer.send(topic, orjson.dumps(next(tips)))
        producer.send(topic, None, key=b"tombstone")
        producer.flush()

    options = {"bootstrap_servers": clustered.settings.kafka, "linger_ms": 20}
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        produce_tips(producer := KafkaProducer(**options, compression_type=codec))
        producer.close()
    producer = KafkaProducer(**options, transactional_id=topic)
    producer.init_transactions()
    for end_transaction in (
        producer.abort_transaction,
        producer.commit_transaction,
        producer.abort_transaction,
    ):
        producer.begin_transaction()
        produce_tips(producer)
        end_transaction()
    producer.close()
    status = clustered.wait_until_settled()
    assert (status.tips, status.rejected, status.gaps, status.lag) == (500, 0, 0, 0)


def test_compacted_topic_is_read_to_its_end(clustered, admin):
    configs = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    topic = clustered.settings.topic_prefix + "tips"
    admin.create_topics({topic: {"num_partitions": 1, "configs": configs}}, wait_for_metadata=True)
    for tip in make_tips(40, ids=False):
        clustered.log.append("tips", [(tip["user"][-1].encode(), orjson.dumps(tip))])
    wait_until(lambda: len(clustered.read_records("tips")) <= 11)
    clustered.start("worker")
    status = clustered.wait_until_settled()
    assert (status.tips, status.gaps) == (len(clustered.read_records("tips")), 0)
