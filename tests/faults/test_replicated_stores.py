"""Failover of replicated Kafka and Redis, and checkpoints on S3."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from threading import Event

import httpx
import pytest
from kafka import KafkaAdminClient

from streams.errors import DependencyUnavailableError
from streams.view.redis import RedisView
from tests.faults.counting import wait_until_counted
from tests.support.servers import (
    S3Server,
    connect_to_redis,
    run_kafka_cluster,
    run_redis_cluster,
    run_redis_sentinel,
)
from tests.support.stack import wait_until
from tests.support.worker_harness import WorkerHarness, make_tips

LOOKUP_PATH = "/v1/suggestions/topics?user=u17&venue=harbor-oyster-bar"


@pytest.mark.chaos
def test_kafka_leader_failover_under_load_loses_and_duplicates_nothing(tmp_path, redis_url):
    with run_kafka_cluster(tmp_path) as brokers:
        servers = ",".join(broker.address for broker in brokers.values())
        with WorkerHarness(tmp_path, servers, redis_url, partitions=3, session_seconds=10) as stack:
            workers = [stack.start("worker", checkpoint_seconds=5) for _ in range(2)]
            wait_until_counted(stack, 0, workers=2)
            stopping, sent_count = Event(), 0

            def send_tips():
                """Retry a failed batch with the same ids, as `tipcast send` does."""
                nonlocal sent_count
                while not stopping.wait(0.05):
                    tips = make_tips(50, sent_count)
                    wait_until(lambda tips=tips: stack.send("tips", tips) is None)
                    sent_count += len(tips)

            def wait_for_progress():
                expected = sent_count + 500
                wait_until(lambda: stack.get_status().tips >= expected, 180, 0.5)

            def get_leaders(topic):
                with closing(KafkaAdminClient(bootstrap_servers=servers)) as admin:
                    [metadata] = admin.describe_topics([topic])
                return {partition["leader_id"] for partition in metadata["partitions"]}

            with ThreadPoolExecutor() as pool:
                sender = pool.submit(send_tips)
                try:
                    wait_for_progress()
                    # This broker is the group coordinator, and leads a partition of the tips.
                    [node] = get_leaders("__consumer_offsets")
                    assert node in get_leaders(stack.settings.topic_prefix + "tips")
                    brokers[node].kill()
                    wait_for_progress()
                finally:
                    stopping.set()
                sender.result()
            wait_until_counted(stack, sent_count, workers=2)
            assert workers[0].stop() == 0
            stack.send("tips", make_tips(100, sent_count))
            wait_until_counted(stack, sent_count + 100)


def assert_served(stack, tip_count):
    assert stack.wait_until_settled().tips == tip_count
    wait_until(lambda: httpx.get(stack.url + "/v1/status").json().get("tips") == tip_count)
    wait_until(lambda: "stale_seconds" not in httpx.get(stack.url + LOOKUP_PATH).json())
    assert httpx.get(stack.url + LOOKUP_PATH).json()["basis"] == "user+venue"


@pytest.mark.chaos
def test_worker_and_service_follow_a_sentinel_failover(tmp_path, kafka):
    with (
        run_redis_sentinel(tmp_path) as (url, master, replica),
        WorkerHarness(tmp_path, kafka, url) as stack,
    ):
        stack.send("tips", make_tips(2000))
        process = stack.wait_until_serving()
        assert_served(stack, 2000)
        stack.send("tips", make_tips(500, 2000))
        master.kill()
        stack.send("tips", make_tips(500, 2500))
        assert_served(stack, 3000)
        info = connect_to_redis(replica).info()
        assert (info["role"], "db1" in info, "db0" in info) == ("master", True, False)
        assert process.stop() == 0


@pytest.mark.chaos
def test_worker_and_service_follow_a_slot_migration_in_redis_cluster(tmp_path, kafka):
    with run_redis_cluster(tmp_path) as (target, source):
        with pytest.raises(DependencyUnavailableError, match=r"redis\+cluster://"):
            RedisView(target.url, "group").read_manifests()
        with WorkerHarness(tmp_path, kafka, f"redis+cluster://{target.address}") as stack:
            stack.send("tips", make_tips(2000))
            process = stack.wait_until_serving()
            assert_served(stack, 2000)
            migrate_slot(f"{{{stack.settings.group}}}", source, target)
            stack.send("tips", make_tips(500, 2000))
            assert_served(stack, 2500)
            assert connect_to_redis(source).dbsize() == 0
            assert process.stop() == 0


def migrate_slot(key, source, target):
    old, new = connect_to_redis(source), connect_to_redis(target)
    slot = old.execute_command("CLUSTER", "KEYSLOT", key)
    old_id, new_id = (client.execute_command("CLUSTER", "MYID") for client in (old, new))
    new.execute_command("CLUSTER", "SETSLOT", slot, "IMPORTING", old_id)
    old.execute_command("CLUSTER", "SETSLOT", slot, "MIGRATING", new_id)
    old.migrate("127.0.0.1", target.port, old.keys(), 0, 10_000)
    for client in (new, old):
        client.execute_command("CLUSTER", "SETSLOT", slot, "NODE", new_id)


@pytest.mark.chaos
def test_checkpoints_on_s3_survive_an_outage_and_a_worker_crash(
    tmp_path, kafka, redis_url, monkeypatch
):
    import s3fs

    with S3Server(tmp_path / "s3") as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        file_system = s3fs.S3FileSystem(skip_instance_cache=True)
        for _ in range(60):
            with suppress(OSError):
                file_system.mkdir("bucket")
                break
            time.sleep(1)
        with (
            WorkerHarness(tmp_path, kafka, redis_url, checkpoints="s3://bucket/tipcast") as stack,
            closing(KafkaAdminClient(bootstrap_servers=kafka)) as admin,
        ):
            group, topic = stack.settings.group, stack.settings.topic_prefix + "tips"

            def get_checkpointed_offsets():
                offsets = admin.list_group_offsets(group)[group]
                return {tp: entry.offset for tp, entry in offsets.items() if tp.topic == topic}

            stack.send("tips", make_tips(1000))
            worker = stack.start("worker", checkpoint_seconds=5)
            wait_until_counted(stack, 1000)
            server.kill()
            stack.send("tips", make_tips(500, 1000))
            wait_until(lambda: "The checkpoints in bucket/tipcast" in worker.output)
            server.start()
            wait_until_counted(stack, 1500)
            wait_until(lambda: sum(get_checkpointed_offsets().values()) == 1500, 120, 0.5)
            assert "Traceback" not in worker.output
            assert worker.stop(signal.SIGKILL) == -signal.SIGKILL

            # From here on, only the checkpoints hold the first 1,500 tips.
            admin.delete_records(get_checkpointed_offsets())
            stack.send("tips", make_tips(100, 1500))
            stack.start("worker", checkpoint_seconds=5)
            status = stack.wait_until_settled(300)
            assert (status.tips, status.retained_tips, status.gaps) == (1600, 1600, 0)
            assert not (stack.settings.data_dir / "checkpoints").exists()
