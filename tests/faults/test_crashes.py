"""kill -9 at random moments and at every step of a commit, SIGTERM, and a stuck worker.

The tests cover these faults of Faust workers: a handler's error skips the event (robinhood/faust
604), a commit passes an unfinished event (faust-streaming/faust 606), and a worker is alive but not
consuming (faust-streaming/faust 175).
"""

import itertools
import multiprocessing
import os
import random
import signal
import time
import urllib.error
import urllib.request

import pytest

from classifier.model import SuggestionModel
from deploy.local import find_free_port
from streams.log import Partition
from streams.worker.watchdog import EXIT_STUCK
from tests.support.stack import wait_until
from tests.support.worker_harness import WorkerHarness, make_tips

REQUEST = "@acme please add a dark mode"


def send_round(harness, round_index, count):
    """No event has an id, so no duplicate check can hide a second count."""
    harness.send("tips", make_tips(count, round_index * count, ids=False))
    harness.send("tweets", [{"text": REQUEST}])
    harness.log.append("tips", [(b"bad", b"round %d" % round_index)])


def assert_exact_counts(harness, status, round_count, count):
    assert (status.tips, status.retained_tips) == (round_count * count, round_count * count)
    assert (status.tweets, status.rejected, status.duplicates) == (round_count, round_count, 0)
    assert len({letter.value for letter in harness.read_records("dead-letters")}) == round_count
    assert (
        len({written["id"] for written in harness.read_outputs("suggestion-tweets")}) == round_count
    )


@pytest.mark.chaos
def test_kill_9_at_random_moments(harness, long_run):
    rng, round_count = random.Random(9), 200 if long_run else 3
    versions = [0]
    for round_index in range(round_count):
        worker = harness.start("worker")
        if rng.random() < 0.8 or not long_run:
            wait_until(lambda: harness.get_status().model_version > versions[-1])
        send_round(harness, round_index, 2000)
        time.sleep(rng.random())
        assert worker.stop(signal.SIGKILL) == -signal.SIGKILL, worker.output
        versions.append(harness.get_status().model_version)
    harness.start("worker")
    assert_exact_counts(harness, harness.wait_until_settled(300), round_count, 2000)
    assert versions == sorted(versions)


def run_until_write(directory, options, write_index):
    """Run a worker that kills itself just before its write number `write_index`."""
    write_indices = itertools.count()

    def before_write(name):
        is_counted = name in ("log", "view", "checkpoint tips-0")
        if is_counted and next(write_indices) == write_index:
            os.kill(os.getpid(), signal.SIGKILL)

    harness, partition = WorkerHarness(directory, **options), Partition("tips", 0)
    worker = harness.create_worker(before_write=before_write)
    worker.process_assignment_requests()
    end = harness.log.list_offsets()[partition].end
    harness.step_until(worker, until=lambda: worker.task.checkpoints.offsets[partition] == end)


@pytest.mark.chaos_if_clustered
def test_kill_9_before_each_write_of_a_checkpoint_and_a_publication(harness):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    for write_index in itertools.count():
        send_round(harness, write_index, 40)
        child = context.Process(
            target=run_until_write, args=(harness.directory, harness.options, write_index)
        )
        child.start()
        child.join(120)
        if child.exitcode == 0:
            break
        assert child.exitcode == -signal.SIGKILL
    assert write_index >= 8
    assert_exact_counts(harness, harness.run_new_worker(), write_index + 1, 40)


def test_sigterm_saves_everything_and_exits_cleanly(harness):
    send_round(harness, 0, 500)
    worker = harness.start("worker", checkpoint_seconds=600)
    harness.wait_until_settled()
    send_round(harness, 1, 500)
    harness.wait_until_settled()
    assert worker.stop() == 0
    assert "Traceback" not in worker.output
    restarted = harness.create_worker()
    restarted.process_assignment_requests()
    assert restarted.task.state.topics.document_count == 1000


def test_a_second_process_on_a_data_directory_is_refused(embedded):
    first = embedded.wait_until_serving()
    second = embedded.start("up", port=find_free_port())
    assert second.wait(60) == 1
    assert "Another tipcast is using" in second.output
    send_round(embedded, 0, 10)
    assert_exact_counts(embedded, embedded.wait_until_settled(), 1, 10)
    first.stop(signal.SIGKILL)
    wait_until(lambda: get_http_status(f"{embedded.url}/livez") is None, 10)


def get_http_status(url):
    try:
        return urllib.request.urlopen(url, timeout=5).status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None


def test_a_stuck_worker_fails_livez_and_exits(embedded, tmp_path):
    model, port = tmp_path / "own.model", find_free_port()
    SuggestionModel.load_default().save(model)
    send_round(embedded, 0, 10)
    embedded.run_new_worker()
    worker = embedded.start("worker", classifier=model, metrics_port=port, stuck_seconds=8)
    wait_until(lambda: get_http_status(f"http://127.0.0.1:{port}/readyz") == 200)
    assert get_http_status(f"http://127.0.0.1:{port}/livez") == 200
    # Opening a pipe that nobody writes to blocks forever, as a dead network disk does.
    model.unlink()
    os.mkfifo(model)
    send_round(embedded, 1, 10)
    wait_until(lambda: get_http_status(f"http://127.0.0.1:{port}/livez") == 503, 30)
    assert worker.wait(30) == EXIT_STUCK
    assert_exact_counts(embedded, embedded.run_new_worker(), 2, 10)


def test_an_error_in_the_pipeline_skips_no_event(embedded, monkeypatch):
    send_round(embedded, 0, 100)
    with monkeypatch.context() as patch:
        patch.setattr("sampler.model.TopicModel.partial_fit", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            embedded.create_worker().run()
    assert_exact_counts(embedded, embedded.run_new_worker(), 1, 100)
