"""Several workers in one consumer group: joins, departures, pauses and crashes."""

import random
import signal

import orjson
import pytest
from kafka import KafkaAdminClient

from language.hashing import hash_strings
from streams.log import Partition
from streams.worker.loop import GroupMembership
from tests.faults.counting import wait_until_counted
from tests.support.stack import wait_until
from tests.support.worker_harness import make_tips, make_tips_with_word


class TipSender:
    """Sends tips without ids, under keys that are unrelated to their venues."""

    def __init__(self, stack):
        self.stack, self.sent_count, self.rng = stack, 0, random.Random(5)

    def send_tips(self, count=600):
        batch = make_tips(count, self.sent_count, ids=False)
        keys = (self.rng.choice([None, b"%d" % self.rng.randrange(99)]) for _ in batch)
        self.stack.log.append("tips", list(zip(keys, map(orjson.dumps, batch), strict=True)))
        self.sent_count += count

    def assert_counted_once(self, status):
        assert status.tips == status.retained_tips == self.sent_count
        assert status.gaps == 0

    def wait_until_counted(self, workers=1):
        return wait_until_counted(self.stack, self.sent_count, workers)


def test_tips_count_once_across_joins_pauses_and_crashes(clustered, long_run):
    sender, versions = TipSender(clustered), []

    def send_and_verify(workers):
        sender.send_tips()
        versions.append(sender.wait_until_counted(workers).model_version)
        if long_run:
            sender.assert_counted_once(clustered.wait_until_settled(workers=workers))

    first = clustered.start("worker")
    send_and_verify(1)
    for _ in range(10 if long_run else 1):
        second, third = clustered.start("worker"), clustered.start("worker")
        send_and_verify(3)
        sender.assert_counted_once(clustered.wait_until_settled(workers=3))
        top_words = clustered.predict_words("harbor-oyster-bar")[:2]
        # The venue's specialty in the sample is "oyster platter".
        assert {word.removesuffix("s") for word in top_words} == {"oyster", "platter"}
        sender.send_tips()
        third.stop(signal.SIGKILL)
        send_and_verify(2)
        sender.send_tips()
        second.send_signal(signal.SIGSTOP)
        send_and_verify(1)
        sender.send_tips()
        second.send_signal(signal.SIGCONT)
        send_and_verify(2)
        sender.send_tips()
        assert first.stop() == 0
        send_and_verify(1)
        first = second
    sender.assert_counted_once(clustered.wait_until_settled())
    assert versions == sorted(set(versions))


@pytest.mark.chaos
def test_error_during_a_rebalance_exits_the_process(clustered):
    sender = TipSender(clustered)
    clustered.start("worker")
    sender.send_tips()
    sender.wait_until_counted()
    misconfigured = clustered.start("worker", topics=11)
    assert misconfigured.wait(60) == 1
    assert "--topics" in misconfigured.output
    sender.send_tips()
    sender.assert_counted_once(clustered.wait_until_settled())


def test_added_partitions_are_learned_and_offsets_follow_the_checkpoints(clustered):
    sender = TipSender(clustered)
    clustered.start("worker")
    sender.send_tips()
    sender.wait_until_counted()
    admin = KafkaAdminClient(bootstrap_servers=clustered.settings.kafka)
    topic, group = clustered.settings.topic_prefix + "tips", clustered.settings.group
    admin.create_partitions({topic: 5})
    wait_until(lambda: Partition("tips", 4) in clustered.log.list_offsets())
    # A new producer sees the new partitions at once.
    clustered.log.close()
    sender.send_tips()
    assert clustered.log.list_offsets()[Partition("tips", 4)].end > 0
    sender.assert_counted_once(clustered.wait_until_settled())

    def sum_committed_offsets():
        offsets = admin.list_group_offsets(group)[group]
        return sum(entry.offset for partition, entry in offsets.items() if partition.topic == topic)

    wait_until(lambda: sum_committed_offsets() == sender.sent_count, 30)
    admin.close()


class RecordingGroup(GroupMembership):
    has_consumer, rejoin_count = True, 0

    def request_rejoin(self):
        self.rejoin_count += 1


def test_evicted_worker_cannot_write(clustered):
    sender, group = TipSender(clustered), RecordingGroup()
    sender.send_tips()
    evicted = clustered.create_worker(group=group)
    clustered.run_until_idle(evicted)
    successor = clustered.create_worker()
    clustered.step_until(
        successor, until=lambda: len(clustered.view.read_manifests()) == 1 and successor.up_to_date
    )
    clustered.run_until_idle(successor)
    files, manifests = clustered.list_checkpoint_files("*/*"), clustered.view.read_manifests()
    sender.send_tips()
    clustered.send("tweets", [{"text": "@acme please add a dark mode"}])
    clustered.step_until(evicted, until=lambda: group.rejoin_count)
    assert (clustered.list_checkpoint_files("*/*"), clustered.view.read_manifests()) == (
        files,
        manifests,
    )
    assert clustered.read_records("suggestion-tweets") == []
    sender.assert_counted_once(clustered.run_until_idle(successor))


@pytest.mark.chaos
def test_reassigned_partition_is_restored_again(clustered):
    sender, all_partitions = TipSender(clustered), clustered.partitions
    moved = [Partition("tips", 1)]
    first, second = clustered.create_worker(), clustered.create_worker([])
    sender.send_tips()
    clustered.run_until_idle(first)
    first.assign(set(all_partitions) - set(moved))
    first.step()
    second.assign(moved)
    sender.send_tips()
    sender.assert_counted_once(clustered.run_until_idle(first, second))
    second.assign([])
    second.step()
    first.assign(all_partitions)
    sender.send_tips()
    sender.assert_counted_once(clustered.run_until_idle(first))


@pytest.mark.parametrize("seed", range(2))
def test_duplicated_reordered_and_dropped_batches_count_once(clustered, seed):
    sender, rng = TipSender(clustered), random.Random(seed)
    sender.send_tips(1000)
    worker, partition = clustered.create_worker(group=RecordingGroup()), Partition("tips", 0)
    worker.step()
    records = clustered.log.read(partition, 0).records
    for _ in range(12):
        for _ in range(rng.randrange(1, 4)):
            start = rng.randrange(len(records))
            assert worker.enqueue_batch(partition, records[start : start + rng.randrange(1, 80)])
        worker.step()
    sender.assert_counted_once(clustered.run_until_idle(worker))


def test_workers_share_words_venues_and_deletions(clustered):
    """No worker alone has three users of the word, nor both the handle and the tweet."""
    all_partitions = clustered.partitions
    halves = [
        [partition for partition in all_partitions if partition.number == number]
        for number in (0, 1)
    ]
    workers = [clustered.create_worker(half) for half in halves]
    TipSender(clustered).send_tips(2000)
    tips = make_tips_with_word("khachapuri", users=4)
    # The venues "b" and "d" belong to different partitions.
    clustered.send(
        "tips", [tip | {"venue": venue} for tip, venue in zip(tips, "bbdd", strict=True)]
    )
    clustered.send("venues", [{"venue": "acme-cafe", "handles": ["@acme"]}])
    clustered.run_until_idle(*workers)
    assert "khachapuri" in clustered.predict_words("b")
    keys = hash_strings(["fan0", "fan3"])
    peer_queries = [worker.task.state.peers.fetch_vectors(keys, keys) for worker in workers]
    assert sorted([len(query.user_vectors) for query in queries] for queries in peer_queries) == [
        [0, 1],
        [1, 0],
    ]
    clustered.send("tweets", [{"id": n, "text": "@acme please add a patio"} for n in range(8)])
    clustered.send("deletions", [{"user": "fan0"}, {"user": "fan3"}])
    assert clustered.run_until_idle(*workers).retained_tips == 2000 + 2 + 8
    assert "khachapuri" not in clustered.predict_words("b")
