"""A deletion removes exactly its target from the model, the view, the queue and the checkpoints."""

import shutil
import time

import orjson
import pytest
from kafka import KafkaAdminClient, KafkaProducer

from streams.events.decoding import EventDecoder
from streams.pipeline.erasure import mark_deleted_dead_letters
from streams.state.broadcast import read_deletions
from tests.services.cli.running import run_tipcast
from tests.support.worker_harness import (
    WorkerHarness,
    list_retained,
    make_tips,
    make_tips_with_word,
)

SECRET = "zanzibarian"
REQUEST = f"@acme please add a {SECRET} mode"
USER_EVENTS = {
    "tips": [{"id": "hers", "user": "ann", "venue": "ann-only", "text": f"The {SECRET} pie"}],
    "tweets": [
        {"user": "ann", "text": REQUEST},
        {"user": "ann", "text": f"A {SECRET} day at the beach"},
        {"user": "bob", "text": f"RT @Ann: Only the retweet of this {SECRET} tweet was sent"},
    ],
    "corrections": [
        {"user": "ann", "text": f"So {SECRET}", "label": 1},
        {"text": REQUEST, "label": 1},
    ],
    "friends": [{"user": "bob", "friend": "ann"}],
}


def send_user_events(harness):
    harness.send("tips", make_tips(300))
    for event_type, events in USER_EVENTS.items():
        harness.send(event_type, events)
    harness.log.append(
        "tips", [(None, orjson.dumps({"user": "ann", "text": f"No {SECRET} venue"}))]
    )


def assert_forgotten(harness, worker):
    harness.step_until(worker, until=lambda: not harness.find_traces(SECRET), seconds=20)
    assert harness.predict("ann", "ann-only")["basis"] == "global"
    assert harness.predict("bob", None)["basis"] == "global"
    assert list_retained("corrections", worker) + list_retained("tweets", worker) == []


def test_forgotten_user_leaves_no_trace(harness):
    send_user_events(harness)
    worker = harness.create_worker()
    harness.run_until_idle(worker)
    assert harness.find_traces(SECRET) >= {".events"}
    assert harness.predict("ann", "ann-only")["basis"] == "user+venue"
    harness.send("deletions", [{"user": "ann"}])
    status = harness.run_until_idle(worker)
    assert (status.tips, status.retained_tips, status.deleted) == (301, 300, 2)
    assert_forgotten(harness, worker)
    if harness.settings.kafka:
        shutil.rmtree(harness.settings.data_dir / "checkpoints")
        worker = harness.create_worker()
        assert harness.run_until_idle(worker).retained_tips == 300
        assert_forgotten(harness, worker)


def test_deletion_holds_if_it_is_read_before_the_events(harness):
    send_user_events(harness)
    harness.send("deletions", [{"user": "ann"}])
    worker = harness.create_worker()
    assert harness.run_until_idle(worker).retained_tips == 300
    assert_forgotten(harness, worker)
    assert harness.read_outputs("suggestion-tweets") + harness.read_records("dead-letters") == []


def test_forgotten_user_may_write_again_but_not_resend(embedded):
    export = [{"user": "ann", "venue": "old", "text": f"{SECRET} pie {n}"} for n in range(3)]
    embedded.send_file("tips", export)
    embedded.send("deletions", [{"user": "ann"}])
    embedded.run_new_worker()
    # The erased queue no longer shows these rows to be duplicates.
    shutil.rmtree(embedded.settings.data_dir / "checkpoints")
    embedded.send_file("tips", [{"user": "ann", "venue": "new", "text": "Tart"}, *export])
    embedded.send("tips", [{"user": "ann", "venue": "old", "text": "Pie", "time": "2020-01-01"}])
    embedded.run_until_idle(worker := embedded.create_worker())
    assert list_retained("tips", worker) == ["Tart"]
    embedded.step_until(worker, until=lambda: not embedded.find_traces(SECRET), seconds=20)


def test_deleted_tips_remove_their_word_permanently(embedded):
    tips = make_tips_with_word("khachapuri")
    embedded.send("tips", make_tips(1000) + tips)
    worker = embedded.create_worker()
    embedded.run_until_idle(worker)
    assert "khachapuri" in embedded.predict_words("harbor-oyster-bar")
    embedded.send("deletions", [{"tip": tip["id"]} for tip in tips])
    embedded.send("tips", [{**tip, "venue": "elsewhere"} for tip in tips])
    assert embedded.run_until_idle(worker).retained_tips == 1000
    for venue in ("harbor-oyster-bar", "elsewhere"):
        assert "khachapuri" not in embedded.predict_words(venue)


def test_invalid_deletion_is_a_dead_letter_and_deletes_nothing(embedded):
    embedded.send("tips", make_tips(10))
    embedded.log.append("deletions", [(None, b"{}"), (None, b"nonsense")])
    assert embedded.run_new_worker().retained_tips == 10
    assert len(embedded.read_records("dead-letters")) == 2


def test_each_kind_of_deletion_removes_exactly_its_target(embedded):
    def make_status(tweet_id, user_id, handle, text):
        return {"id_str": tweet_id, "text": text, "user": {"id": user_id, "screen_name": handle}}

    tips = [{"id": "t1", "user": "u", "venue": venue, "text": venue} for venue in "ab"]
    embedded.send("tips", tips)
    tweets = [
        make_status("1", 11, "Ann", "First"),
        make_status("2", 22, "bob", "Second"),
        make_status("3", 22, "bob", "Third"),
        make_status("4", 33, "cat", "Fourth"),
        make_status("5", 44, "dan", "Second"),
        make_status("6", 44, "dan", "RT @ann: Fir…"),
        make_status("7", 44, "dan", "RT @bob: Second"),
        make_status("8", 44, "dan", "RT @bob: Third"),
        make_status("9", 44, "dan", "RT @cat: Fou…"),
    ]
    embedded.send("tweets", tweets)
    worker = embedded.create_worker()
    embedded.run_until_idle(worker)
    deletions = [{"tip": "t1", "venue": "a"}, {"user": "@ann"}, {"tip": "2"}, {"user": "33"}]
    embedded.send("deletions", deletions)
    embedded.run_until_idle(worker)
    assert list_retained("tips", worker) == ["b"]
    assert list_retained("tweets", worker, columns=("id",)) == ["3", "5", "8"]
    queued = embedded.read_outputs("tips") + embedded.read_outputs("tweets")
    assert [event["text"] for event in queued] == ["b", "Third", "Second", "RT @bob: Third"]


def test_deletion_covers_retweets_and_corrections_of_superseded_versions(embedded):
    worker = embedded.create_worker()
    embedded.send("tweets", [{"user": "bob", "text": f"RT @ann: {REQUEST}"}])
    embedded.send("corrections", [{"text": REQUEST, "label": False}])
    for text in (REQUEST, "Second version", "Third version"):
        embedded.send("tweets", [{"id": "w1", "user": "ann", "text": text}])
        embedded.run_until_idle(worker)
    embedded.send("deletions", [{"tip": "w1"}])
    assert_forgotten(embedded, worker)


def test_dead_letters_of_a_forgotten_user_are_recognized_in_any_shape(clustered):
    templates = [
        b'{"user": "NAME", "text": "no venue"}',
        b'{"user": "NAME", "venue": "v", "text": "truncat',
        b'{"user": {"id": "NAME"}, "text": 7}',
        b'{"payload": [{"authorId": "NAME", "text": "nested"}]}',
        b"{'user_id': 'NAME', 'text': 'single quotes'}",
    ]
    values = [value.replace(b"NAME", name) for name in (b"ann", b"annie") for value in templates]
    clustered.log.append("tips", [(b"key", value) for value in values])
    clustered.run_new_worker()
    clustered.send("deletions", [{"user": "ann"}])
    letters = clustered.read_records("dead-letters")
    is_deleted = mark_deleted_dead_letters(read_deletions(clustered.log), letters, EventDecoder())
    assert is_deleted.tolist() == [True] * 5 + [False] * 5


@pytest.mark.parametrize("is_read_before_deletion", [True, False])
def test_record_with_a_future_timestamp_stays_deleted(clustered, is_read_before_deletion):
    topic, servers = clustered.settings.topic_prefix + "tips", clustered.settings.kafka
    admin = KafkaAdminClient(bootstrap_servers=servers)
    admin.create_topics({topic: {"num_partitions": 1}})
    admin.wait_for_topics([topic])
    admin.close()
    producer, value = KafkaProducer(bootstrap_servers=servers), {"user": "ann", "venue": "v"}
    timestamp = int(time.time() + 600) * 1000
    producer.send(topic, orjson.dumps(value | {"text": SECRET}), timestamp_ms=timestamp).get()
    producer.close()
    if is_read_before_deletion:
        assert clustered.run_new_worker().retained_tips == 1
    clustered.send("deletions", [{"user": "ann"}])
    assert clustered.run_new_worker().retained_tips == 0
    shutil.rmtree(clustered.settings.data_dir / "checkpoints")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(time, "time", lambda: time.time_ns() / 1e9 + 1200)
        assert clustered.run_new_worker().retained_tips == 0


def test_restore_keeps_other_tips_and_applies_surviving_deletions(embedded, tmp_path):
    def run_command(name, backup, harness=embedded):
        result = run_tipcast(name, tmp_path / backup, "--data-dir", harness.settings.data_dir)
        assert result.code == 0, result.err
        return result.err

    embedded.send("tips", make_tips(10) + USER_EVENTS["tips"])
    embedded.run_new_worker()
    run_command("backup", "backups/monday")
    embedded.send("tips", make_tips(20, 10))
    embedded.send("deletions", [{"user": "ann"}])
    embedded.run_new_worker()
    run_command("backup", "backups/tuesday")
    shutil.rmtree(embedded.settings.data_dir / "checkpoints")
    assert "Warning" not in run_command("restore", "backups/monday")
    status = embedded.run_new_worker()
    assert (status.retained_tips, status.gaps) == (30, 0)
    with WorkerHarness(tmp_path / "empty") as empty:
        assert "tuesday was written are lost" in run_command("restore", "backups/monday", empty)
        assert empty.run_new_worker().retained_tips == 10
        assert not empty.find_traces(SECRET)
