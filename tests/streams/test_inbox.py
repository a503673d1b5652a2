"""The inbox through real workers: corrections, retention, theme edits and alerts."""

import threading
import time
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import orjson
import pytest
from pydantic import SecretStr

from classifier.inbox.bursts import DAY_SECONDS
from classifier.inbox.results import Filters
from services.worker import build_worker_config
from streams.aggregates import alerts
from streams.state.controls import Rebuild, append_control
from streams.state.model_config import ModelConfigUpdate
from streams.state.retention import Retention
from streams.worker.loop import Worker
from tests.support.worker_harness import WorkerHarness

SUGGESTIONS = Filters(type="suggestion")
REQUEST = "@acme please add a dark mode & bigger fonts to the app. 617-555-0142"
REMARK = "@acme the terrace opens in May"
COMPLAINT = "The staff was rude and the service was terrible"


@pytest.fixture
def harness(tmp_path):
    with WorkerHarness(tmp_path) as harness:
        yield harness


def make_tweets(texts, prefix="w"):
    return [
        {"id": f"{prefix}{n}", "user": f"{prefix}{n}", "text": text} for n, text in enumerate(texts)
    ]


def make_complaints(prefix, venue, times):
    return [
        {
            "id": f"{prefix}{n}",
            "user": f"{prefix}{n}",
            "venue": venue,
            "text": COMPLAINT,
            "time": when,
        }
        for n, when in enumerate(times)
    ]


def list_themes(harness, filters=SUGGESTIONS):
    with harness.open_reader().lock_inbox() as inbox:
        return inbox.list_themes(filters)[0]


def create_two_workers(harness, **settings):
    """On the embedded log, each has some of the event types."""
    first = [
        each for each in harness.partitions if each.number == 0 and each.event_type != "tweets"
    ]
    second = [each for each in harness.partitions if each not in first]
    return [harness.create_worker(partitions, **settings) for partitions in (first, second)]


def test_corrections_work_both_ways_on_retweets_and_across_workers(harness):
    escaped = REQUEST.replace("&", "&amp;amp;")
    harness.send(
        "tweets", make_tweets([REQUEST, f"RT @w0: {escaped}", REMARK, f"RT @w2: {REMARK}"])
    )
    workers = create_two_workers(harness, encoder="")

    def correct(expected_ids, **correction):
        def has_expected_ids():
            with harness.open_reader().lock_inbox() as inbox:
                rows = inbox.rows.take(inbox.select_rows(SUGGESTIONS))
            return (
                sorted(rows["id"].to_pylist()) == expected_ids and not rows["embedding"].null_count
            )

        if correction:
            harness.send("corrections", [correction])
        harness.step_until(*workers, until=has_expected_ids, seconds=60)
        harness.run_until_idle(*workers)
        assert has_expected_ids()
        return [record["label"] for record in harness.open_reader().list_corrections()]

    assert correct(["w0", "w1"]) == []
    assert correct([], text=REQUEST, label=False) == [False]
    assert correct(["w2", "w3"], text=f"RT @w2: {REMARK}", label=True) == [False, True]
    assert correct([], text=REMARK, undo=True) == [False]
    assert correct(["w0", "w1"], text=escaped, undo=True) == []


def test_themes_and_edits_are_the_same_after_a_rebalance_and_a_rebuild(harness):
    requests = [f"@acme please add {thing}" for thing in ("a dark mode", "dark themes", "polls")]
    harness.send("tweets", make_tweets(requests))
    harness.send("tips", make_complaints("t", "elm", [1e9, 2e9 / 1.5]))
    harness.run_new_worker()
    with harness.open_reader().lock_inbox() as inbox:
        edit = inbox.describe_theme(int(list_themes(harness)[0]["id"][1:], 16))
    append_control(harness.log, edit.model_copy(update={"name": "Colors"}))
    harness.run_new_worker()
    expected = list_themes(harness, Filters())
    assert {(theme["label"], theme["count"]) for theme in expected} >= {("Colors", 2), ("polls", 1)}
    assert list_themes(harness, Filters(type="complaint", venue="elm"))[0]["author_count"] == 2
    append_control(harness.log, Rebuild(rebuild=ModelConfigUpdate(topics=5)))
    harness.run_until_idle(*create_two_workers(harness, topics=None))
    assert list_themes(harness, Filters()) == expected


def test_flood_of_complaints_displaces_no_other_author(harness):
    config = replace(build_worker_config(harness.settings), retention=Retention(suggestions=50))
    worker = Worker(config, harness.log, harness.view)
    worker.assign(harness.partitions)
    harness.send("tips", make_complaints("t", "elm", [1e9] * 3))
    harness.run_until_idle(worker)
    harness.send(
        "tips", [tip | {"user": "flooder"} for tip in make_complaints("f", "oak", [1e9] * 200)]
    )
    harness.run_until_idle(worker)
    counts = {theme["venue"]: theme["count"] for theme in list_themes(harness, Filters())}
    assert counts["elm"] == 3
    assert 0 < counts["oak"] <= 47


@pytest.fixture
def webhook():
    """A server that fails its first request, and lists the bodies of all."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(orjson.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(bodies) == 1 else 204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{server.server_port}/hook", bodies
        server.shutdown()


def test_alert_is_raised_and_delivered_once_and_old_history_raises_none(
    harness, webhook, monkeypatch
):
    monkeypatch.setattr(alerts, "MIN_CHECK_INTERVAL_SECONDS", 0.2)
    monkeypatch.setattr(alerts, "PAUSE_FACTOR", 0)
    url, bodies = webhook
    for venue, end in (("elm", time.time()), ("oak", time.time() - 60 * DAY_SECONDS)):
        times = [end - weeks * 7 * DAY_SECONDS for weeks in range(1, 12)] + [end - 60] * 12
        harness.send("tips", make_complaints(venue, venue, times))
    settings = {"alert_webhook": SecretStr(url)}
    workers = create_two_workers(harness, **settings)
    harness.step_until(*workers, until=lambda: len(bodies) == 3)
    harness.step_until(
        *workers,
        until=lambda: (
            sum(b"delivered" in each.value for each in harness.read_records("controls")) == 2
        ),
    )

    checks, check = [], alerts.AlertMonitor.check_inbox
    monkeypatch.setattr(
        alerts.AlertMonitor, "check_inbox", lambda *arguments: checks.append(check(*arguments))
    )
    harness.run_until_idle(worker := harness.create_worker(**settings))
    checks.clear()
    harness.step_until(worker, until=lambda: len(checks) > 2)
    outputs = harness.read_outputs("alerts")
    assert sorted((each["venue"], each["kind"], each["author_count"]) for each in outputs) == [
        ("elm", "complaints", 12),
        ("elm", "theme", 12),
    ]
    assert all(each["quotes"][0]["text"] == COMPLAINT for each in outputs)
    assert len(bodies) == 3
    assert all(each in bodies[1:] for each in outputs)
