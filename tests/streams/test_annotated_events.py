"""The optional topic `annotated-events`."""

import threading

import pytest
from pydantic import TypeAdapter

from classifier.annotations.annotator import Annotator
from classifier.inbox.queries import Inbox
from classifier.inbox.results import Filters
from streams.aggregates import outputs
from streams.pipeline.annotated_events import AnnotatedEvent
from streams.pipeline.outbox import MAX_VALUE_BYTES
from tests.support.worker_harness import make_tips

TOPIC = "annotated-events"
TIPS = [
    {"id": "a", "user": "ann", "venue": "v", "text": "The staff were rude. Call 617-555-0142."},
    {"id": "b", "user": "bob", "venue": "v", "text": "The zorblax soup was awful."},
]
TWEET = {"id": "w", "user": "7", "handle": "Cy", "text": "@acme please add a quuxly dark mode"}


def list_written_ids(harness):
    return sorted(event["id"] for event in harness.read_outputs(TOPIC))


@pytest.fixture
def block_method(monkeypatch):
    """Make a method wait on other threads; return its (is_called, is_released) events."""
    is_called, is_released = threading.Event(), threading.Event()

    def patch_method(owner, name):
        method = getattr(owner, name)

        def wait_and_call(*arguments):
            assert threading.current_thread() is not threading.main_thread()
            is_called.set()
            assert is_released.wait(120)
            return method(*arguments)

        monkeypatch.setattr(owner, name, wait_and_call)
        return is_called, is_released

    yield patch_method
    is_released.set()


def test_events_match_the_served_topics_and_themes(harness):
    tip = TIPS[0] | {"rating": 2, "time": "2026-01-02T10:00:00Z", "passthrough": {"order": [1]}}
    harness.send("tips", [*make_tips(300), tip])
    harness.send("tweets", [TWEET])
    harness.run_new_worker(annotated_events=True)
    events = {event["id"]: event for event in harness.read_outputs(TOPIC)}
    assert len(events) == len(harness.read_records(TOPIC)) == 302
    assert TypeAdapter(list[AnnotatedEvent]).validate_python([*events.values()]) == [
        *events.values()
    ]

    event = events["a"]
    assert (event["source"], event["user"], event["rating"]) == ("tip", "ann", 2)
    assert (event["sentiment"], event["passthrough"]) == ("negative", {"order": [1]})
    assert event["time"] == "2026-01-02T10:00:00.000000Z"
    assert "0142" not in event["text"] + str([each["quote"] for each in event["opinions"]])
    opinion = event["opinions"][0]
    assert (opinion["category"], opinion["polarity"]) == ("service", "negative")
    assert "rude" in opinion["quote"]
    assert (events["w"]["is_suggestion"], events["w"]["topics"]) == (True, [])

    reader = harness.open_reader()
    with reader.lock_inbox() as inbox:
        texts = inbox.export_texts(Filters()).to_pylist()
    assert {"a", "w"} < {text["id"] for text in texts}
    assert {
        (event["id"], theme["type"], theme["id"], theme["label"])
        for event in events.values()
        for theme in event["themes"]
    } == {(text["id"], text["type"], text["theme"], text["theme_label"]) for text in texts}
    with reader.lock_predictor() as predictor:
        labels = {topic["id"]: topic["label"] for topic in predictor.list_topics()}
    topic_lists = [event["topics"] for event in events.values() if event["topics"]]
    assert len(topic_lists) > 200
    for topics in topic_lists:
        proportions = [topic["proportion"] for topic in topics]
        assert proportions == sorted(proportions, reverse=True)
        assert sum(proportions) == pytest.approx(1, abs=0.01)
        assert all(labels[topic["id"]] == topic["label"] for topic in topics)


def test_enabling_writes_retained_events_once_and_an_edit_writes_again(embedded):
    embedded.send("tips", TIPS)
    embedded.run_new_worker()
    assert list_written_ids(embedded) == []
    embedded.run_new_worker(annotated_events=True)
    assert list_written_ids(embedded) == ["a", "b"]

    embedded.send("tips", [TIPS[0], TIPS[1] | {"text": "The soup was great."}])
    embedded.run_new_worker(annotated_events=True)
    assert list_written_ids(embedded) == ["a", "b", "b"]
    assert embedded.read_outputs(TOPIC)[-1]["sentiment"] == "positive"


def test_a_candidate_waits_for_stage_2_without_a_timeout(embedded, block_method, monkeypatch):
    monkeypatch.setattr(outputs, "OUTPUT_TIMEOUT_SECONDS", 0)
    is_called, is_released = block_method(Annotator, "annotate_stage2")
    embedded.send("tweets", [TWEET, {"id": "empty", "text": ""}])
    worker = embedded.create_worker(encoder="", annotated_events=True)
    embedded.step_until(worker, until=lambda: is_called.is_set() and list_written_ids(embedded))
    assert list_written_ids(embedded) == ["empty"]
    is_released.set()
    embedded.run_until_idle(worker)
    _, event = embedded.read_outputs(TOPIC)
    assert [theme["type"] for theme in event["themes"]] == ["suggestion"]


def test_a_text_that_is_deleted_during_the_theme_lookup_is_not_written(clustered, block_method):
    is_called, is_released = block_method(Inbox, "export_texts")
    clustered.send("tips", TIPS)
    worker = clustered.create_worker(annotated_events=True)
    clustered.step_until(worker, until=is_called.is_set)
    clustered.send("deletions", [{"user": "bob"}])
    clustered.step_until(worker, until=lambda: clustered.get_status().deleted)
    is_released.set()
    clustered.run_until_idle(worker)
    assert list_written_ids(clustered) == ["a"]


def test_a_deletion_removes_unflushed_records_from_the_outbox(clustered):
    clustered.send("tips", TIPS)
    worker = clustered.create_worker(annotated_events=True)
    clustered.step_until(worker, until=lambda: worker.task and len(worker.task.outbox))
    clustered.send("deletions", [{"user": "bob"}])
    worker.task.offsets.mark_ranges_stale()
    clustered.run_until_idle(worker)
    assert list_written_ids(clustered) == ["a"]


def test_a_deletion_erases_only_its_records_from_the_embedded_log(embedded):
    embedded.send("tips", TIPS)
    embedded.send("tweets", [TWEET, {"id": "x", "text": "Hello"}])
    embedded.run_until_idle(worker := embedded.create_worker(annotated_events=True))
    embedded.send("deletions", [{"user": "bob"}, {"handle": "cy"}, {"tweet": "a"}])
    embedded.run_until_idle(worker)
    assert list_written_ids(embedded) == ["a", "x"]
    assert embedded.find_traces("zorblax", "quuxly") == set()


def test_the_longest_text_fits_in_a_record(embedded):
    embedded.send("tips", [TIPS[0] | {"text": "Bad food. " * 3000}])
    embedded.run_new_worker(annotated_events=True)
    [record] = embedded.read_records(TOPIC)
    assert len(record.value) < MAX_VALUE_BYTES
    assert 0 < len(embedded.read_outputs(TOPIC)[0]["opinions"]) <= 100
