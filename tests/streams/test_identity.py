"""An event counts once whatever its row number, Kafka key or partition; new content is an edit."""

import shutil

import numpy as np
import orjson
from kafka import KafkaAdminClient

from language.hashing import hash_strings
from streams.log import Partition
from streams.state.dedup import Deduplicator, build_entries
from streams.state.tables import NULL_HASH
from tests.support.stack import wait_until
from tests.support.worker_harness import list_retained, make_tips


def make_tip(text, **fields):
    return {"id": "t1", "user": "ann", "venue": "pier", "text": text} | fields


def test_null_hash_is_the_hash_of_the_empty_string():
    assert hash_strings([""])[0] == NULL_HASH


def test_deduplicator_matches_a_set_under_any_batching():
    rng, deduplicator = np.random.default_rng(0), Deduplicator()
    seen_keys, seen_versions = set(), set()
    for _ in range(50):
        pairs = rng.integers([40, 3], size=(rng.integers(20), 2)).tolist()
        keys, versions = hash_strings(str(key) for key, _ in pairs), hash_strings(map(str, pairs))
        outcomes = zip(*deduplicator.add(build_entries(keys, versions)), strict=True)
        for (key, version), (is_new, is_edit) in zip(pairs, outcomes, strict=True):
            assert is_new == (key not in seen_keys)
            assert is_edit == (key in seen_keys and (key, version) not in seen_versions)
            seen_keys.add(key)
            seen_versions.add((key, version))


def test_file_rows_count_once_after_insertion_sorting_and_overlap(embedded):
    rows = make_tips(150, ids=False)
    first = rows[:100]
    for file in (first, [rows[100], *first], sorted(first, key=str), rows[50:]):
        embedded.send_file("tips", file)
    assert embedded.run_new_worker().tips == 150


def test_edit_replaces_its_tip_and_a_superseded_version_reverts_nothing(embedded):
    worker = embedded.create_worker()
    embedded.send("tips", [make_tip("Cold soup", time=1000), make_tip("Elsewhere", venue="other")])
    embedded.run_until_idle(worker)
    embedded.send("tips", [make_tip("Warm soup"), make_tip("Hot soup")])
    embedded.run_until_idle(worker)
    embedded.send("tips", [make_tip("Cold soup"), make_tip("Warm soup")])
    status = embedded.run_until_idle(worker := embedded.create_worker())
    assert (status.tips, status.duplicates, status.edits, status.retained_tips) == (2, 4, 2, 2)
    assert list_retained("tips", worker, columns=("text", "time"))[1] == ("Hot soup", 1000)


def test_identity_ignores_keys_partitions_workers_and_replays(clustered):
    def append_to_each_partition(event_type, events):
        for index, event in enumerate(events):
            clustered.log.append(event_type, [(b"%d" % index, orjson.dumps(event))], [index % 2])

    append_to_each_partition("tips", [make_tip("Cold soup")] * 3 + [make_tip("Hot soup")])
    append_to_each_partition("tips", [make_tip("Pie", id="t2"), make_tip("Tart", id="t2")][::-1])
    append_to_each_partition("tips", [make_tip("No id", id=None)] * 2)
    append_to_each_partition("tweets", [{"id": "w1", "text": "Good morning"}] * 2)
    for assignments in (clustered.split_partitions(), [clustered.partitions]):
        workers = [clustered.create_worker(partitions) for partitions in assignments]
        status = clustered.run_until_idle(*workers)
        assert (status.tips, status.tweets, status.duplicates, status.edits) == (4, 1, 5, 2)
        owners = [texts for worker in workers if (texts := list_retained("tips", worker))]
        assert owners == [["Hot soup", "No id", "No id", "Pie"]]
        shutil.rmtree(clustered.settings.data_dir / "checkpoints")


def test_added_partitions_move_no_identity(clustered):
    tips = make_tips(60)
    clustered.send("tips", tips)
    clustered.run_new_worker()
    admin = KafkaAdminClient(bootstrap_servers=clustered.settings.kafka)
    admin.create_partitions({clustered.settings.topic_prefix + "tips": 5})
    admin.close()
    clustered.log.close()
    wait_until(lambda: Partition("tips", 4) in clustered.log.list_offsets())
    clustered.send("tips", tips)
    status = clustered.run_new_worker()
    assert (status.tips, status.duplicates) == (60, 60)


def test_recreated_topic_is_reported_after_the_checkpoints_are_lost(clustered, caplog):
    clustered.send("tips", make_tips(20))
    clustered.run_new_worker()
    old_id = clustered.log.list_offsets()[Partition("tips", 0)].topic_id
    admin = KafkaAdminClient(bootstrap_servers=clustered.settings.kafka)
    admin.delete_topics([clustered.settings.topic_prefix + "tips"])
    admin.close()
    clustered.log.close()
    wait_until(lambda: clustered.log.list_offsets()[Partition("tips", 0)].topic_id != old_id)
    clustered.send("tips", make_tips(5, 20))
    shutil.rmtree(clustered.settings.data_dir / "checkpoints")
    status = clustered.run_new_worker()
    assert (status.tips, status.gaps) == (5, 2)
    assert "the topic was recreated" in caplog.text


def test_retained_tweet_is_matched_to_a_later_venue(embedded):
    texts = ["@Pier please add a vegan menu", "Lunch with @bob at @pier", "Write to me@pier"]
    embedded.send("tweets", [{"user": "ann", "text": text} for text in texts])
    assert embedded.run_new_worker().retained_tips == 0
    embedded.send("venues", [{"venue": "pier-nine", "handles": ["@pier"]}])
    for _ in range(2):
        worker = embedded.create_worker()
        assert embedded.run_until_idle(worker).retained_tips == 1
        matches = dict(list_retained("tweets", worker, columns=("text", "venue")))
        assert [matches[text] for text in texts] == ["pier-nine", "pier-nine", None]
    assert len(embedded.read_outputs("suggestion-tweets")) == 1
