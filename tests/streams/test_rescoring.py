"""Stage 2 in the worker, with the real encoder."""

import threading

import pyarrow as pa
import pytest

from classifier.annotations.annotator import Annotator
from classifier.annotations.schema import ANNOTATION_SCHEMA
from language.texts import Texts
from streams.aggregates import outputs, rescoring

TIPS = [
    {"id": "t1", "user": "ann", "venue": "v", "text": "Great pizza, but the staff were rude."},
    {"id": "t2", "user": "bob", "venue": "v", "text": "They should take reservations."},
    {"id": "t3", "user": "cy", "venue": "v", "text": "Great pizza, but the staff were rude."},
]
SUGGESTION = {"id": "w1", "user": "ann", "text": "@acme please add a dark mode"}


class Stage2Spy:
    """Records the texts that reach stage 2, and blocks it while `is_running` is clear."""

    def __init__(self, monkeypatch):
        self.texts, self.is_running = [], threading.Event()
        self.is_running.set()
        annotate_stage2 = Annotator.annotate_stage2

        def record_and_annotate(annotator, texts, embed=True):
            self.texts += map(texts.get_string, range(texts.size))
            assert self.is_running.wait(120)
            return annotate_stage2(annotator, texts, embed)

        monkeypatch.setattr(Annotator, "annotate_stage2", record_and_annotate)


@pytest.fixture
def stage2(monkeypatch):
    spy = Stage2Spy(monkeypatch)
    yield spy
    spy.is_running.set()


def read_rows(worker, event_type):
    return pa.concat_tables(worker.task.state.store.iter_rows(event_type)).sort_by("id")


def step_until_settled(harness, worker):
    harness.step_until(worker, until=lambda: harness.get_status().settled)
    return harness.get_status()


def test_annotations_are_stored_and_a_restart_recomputes_none(harness, stage2):
    harness.send("tips", TIPS)
    worker = harness.create_worker(encoder="")
    assert harness.run_until_idle(worker).annotation_lag == 0
    assert sorted(stage2.texts) == sorted({tip["text"] for tip in TIPS})
    annotator = worker.task.state.annotator.get_annotator()
    expected = annotator.annotate_texts(Texts.from_strings(tip["text"] for tip in TIPS))
    assert expected["stage"].to_pylist() == [2, 2, 2]

    stage2.texts.clear()
    successor = harness.create_worker(encoder="")
    harness.run_until_idle(successor)
    assert read_rows(successor, "tips").select(ANNOTATION_SCHEMA.names) == expected
    assert stage2.texts == []


def test_stage_1_is_served_while_stage_2_waits(embedded, stage2):
    stage2.is_running.clear()
    embedded.send("tips", TIPS)
    embedded.send("tweets", [SUGGESTION])
    worker = embedded.create_worker(encoder="")
    status = step_until_settled(embedded, worker)
    assert (status.tips, status.suggestions, status.annotation_lag) == (3, 1, 4)
    assert embedded.read_outputs("suggestion-tweets") == []

    embedded.send("deletions", [{"user": "bob"}])
    assert step_until_settled(embedded, worker).annotation_lag == 3
    stage2.is_running.set()
    embedded.run_until_idle(worker)
    assert read_rows(worker, "tips")["id"].to_pylist() == ["t1", "t3"]
    [output] = embedded.read_outputs("suggestion-tweets")
    [probability] = read_rows(worker, "tweets")["suggestion_probability"].to_pylist()
    assert (output["id"], output["probability"]) == ("w1", round(probability, 4))


def test_a_candidate_is_written_once_after_the_timeout(embedded, stage2, monkeypatch):
    stage2.is_running.clear()
    embedded.send("tweets", [SUGGESTION])
    worker = embedded.create_worker(encoder="")
    step_until_settled(embedded, worker)
    monkeypatch.setattr(outputs, "OUTPUT_TIMEOUT_SECONDS", 0)
    embedded.step_until(worker, until=lambda: embedded.read_outputs("suggestion-tweets"))
    stage2.is_running.set()
    embedded.run_until_idle(worker)
    embedded.run_new_worker(encoder="none")
    assert [output["id"] for output in embedded.read_outputs("suggestion-tweets")] == ["w1"]


def test_a_checkpointed_candidate_is_written_after_a_crash(embedded, stage2):
    stage2.is_running.clear()
    embedded.send("tweets", [SUGGESTION])
    worker = embedded.create_worker(encoder="")
    embedded.step_until(
        worker, until=lambda: worker.up_to_date and not worker.task.needs_checkpoint
    )
    stage2.is_running.set()
    embedded.run_new_worker(encoder="")
    assert [output["id"] for output in embedded.read_outputs("suggestion-tweets")] == ["w1"]


def test_the_newest_texts_are_rescored_first(embedded, stage2, monkeypatch):
    monkeypatch.setattr(rescoring, "THREAD_COUNT", 1)
    monkeypatch.setattr(rescoring, "TEXTS_PER_JOB", 1)
    texts = [f"The soup was awful {count} times" for count in range(10)]
    embedded.send("tips", [{"user": "ann", "venue": "v", "text": text} for text in texts])
    embedded.run_new_worker(encoder="")
    assert stage2.texts == texts[::-1]


def test_enabling_the_encoder_rescores_retained_texts(embedded):
    embedded.send("tips", TIPS)
    embedded.run_new_worker(encoder="none")
    embedded.run_until_idle(worker := embedded.create_worker(encoder=""))
    assert read_rows(worker, "tips")["stage"].to_pylist() == [2, 2, 2]
