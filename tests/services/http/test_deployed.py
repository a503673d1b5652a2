"""The service on real Kafka and Redis, with tokens and two processes, while its parts fail."""

import os
import re
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import numpy as np
import pytest

from classifier.model import SuggestionModel
from classifier.training import Examples, apply_corrections
from deploy.local import Redis, find_free_port
from tests.services.http.running import Tipcast, make_auth_header, parse_metrics
from tests.support.stack import wait_until

WRITER, READER = "writer-secret", "reader-secret"
LOOKUP = "/v1/suggestions/topics"
READ_ONLY_POSTS = (LOOKUP, "/v1/suggestions/prompts", "/v1/classify")
KNOWN = {"user": "u0", "venue": "pier"}


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with Redis(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def stack(tmp_path_factory, kafka, redis):
    directory = tmp_path_factory.mktemp("deployed")
    SuggestionModel.load_default().save(directory / "own.model")
    with Tipcast(
        directory, kafka=kafka, redis=redis.url, token=WRITER, read_token=READER
    ) as running:
        running.wait_until_serving(
            partitions=1, topics=8, processes=2, classifier=directory / "own.model"
        )
        tips = [{"user": f"u{n}", "venue": "pier", "text": "Great chowder"} for n in range(9)]
        running.post("/v1/tips", tips)
        running.wait_until_up_to_date()
        yield running


def test_every_operation_requires_its_token(stack):
    for path, operations in stack.get("/openapi.json")["paths"].items():
        for method, operation in operations.items():
            url = stack.url + re.sub(r"{\w+}", "0", path)
            anonymous, reader = (
                httpx.request(method, url, headers=headers, trust_env=False).status_code
                for headers in ({}, make_auth_header(READER))
            )
            needs_write_token = method != "get" and path not in READ_ONLY_POSTS
            assert (anonymous == 401) == (path not in ("/livez", "/readyz")), path
            assert (reader == 403) == needs_write_token, path
            assert ("security" in operation) == (anonymous == 401)


def test_metrics_sum_over_processes_and_include_the_worker(stack):
    before = parse_metrics(stack.client.get("/metrics").text)
    for _ in range(30):
        stack.client.get(LOOKUP, headers={"Connection": "close"}).raise_for_status()
    stack.post("/v1/tips", [{"user": "u9", "venue": "dock", "text": text} for text in "ab"])
    stack.wait_until_up_to_date()
    page = stack.client.get("/metrics").text
    after = parse_metrics(page)
    for series, increase in {
        'tipcast_answers_total{basis="global"}': 30,
        'tipcast_intake_events_total{kind="tips",outcome="accepted"}': 2,
        'tipcast_events_total{kind="tips",outcome="accepted"}': 2,
    }.items():
        assert after[series] - before.get(series, 0) == increase
    assert after["tipcast_service_lag_events"] == 0
    assert "secret" not in page + stack.processes[0].output


def test_classifier_reloads_unless_the_file_is_corrupt(stack):
    def is_suggestion():
        return stack.post("/v1/classify", {"texts": [text]})["results"][0]["is_suggestion"]

    text, path = "@acme please add a dark mode", stack.directory / "own.model"
    assert is_suggestion()
    path.write_bytes(b"damaged")
    assert is_suggestion()
    apply_corrections(SuggestionModel.load_default(), Examples([text], np.array([False]))).save(
        path
    )
    assert not is_suggestion()


def test_a_rebuild_changes_the_topics_and_the_lexicon(stack):
    def get_sentiment():
        return stack.post("/v1/classify", {"texts": ["so zorpy"]})["results"][0]["sentiment"]

    assert get_sentiment() == "neutral"
    assert stack.client.post("/v1/rebuild", json={"lexicon": "zorpy\tvery"}).status_code == 422
    before = stack.wait_until_up_to_date()["recipe"]
    stack.post("/v1/rebuild", {"topics": 2, "lexicon": "zorpy\t3"})
    assert stack.wait_until_up_to_date()["recipe"] != before
    assert get_sentiment() == "positive"
    assert {topic["id"] for topic in stack.suggest_topics(**KNOWN, topics=8)["topics"]} <= {0, 1}


def test_redis_outage_returns_stale_responses_with_their_age(stack, redis):
    tip_count = stack.wait_until_up_to_date()["tips"]
    fresh = stack.suggest_topics(**KNOWN)
    redis.kill()
    try:
        stale = stack.suggest_topics(**KNOWN)
        assert stale.pop("stale_seconds") > 0
        assert stale == fresh
        uncached = stack.client.get(LOOKUP, params={"user": "u2", "venue": "pier"})
        assert (uncached.status_code, uncached.headers["Retry-After"]) == (503, "1")
        status = stack.get("/v1/status")
        assert (status["tips"], status["settled"]) == (tip_count, False)
        assert status["stale_seconds"] > 0
        assert stack.get("/v1/topics")["stale_seconds"] > 0
        assert stack.client.get("/readyz").status_code == 200
    finally:
        redis.start()
    stack.wait_until_up_to_date()
    assert "stale_seconds" not in stack.suggest_topics(user="u1", venue="pier")


@pytest.fixture(scope="module")
def replica(stack, redis, tmp_path_factory):
    """A second service on the same Redis: one process, so one cache, and no reachable Kafka."""
    stores = {"kafka": f"127.0.0.1:{find_free_port()}", "redis": redis.url}
    directory = tmp_path_factory.mktemp("replica")
    with Tipcast(directory, group=stack.options["group"], **stores) as service:
        service.wait_until_serving("serve")
        yield service


def test_a_frozen_redis_blocks_no_probe(stack, replica, redis):
    stack.wait_until_up_to_date()
    wait_until(lambda: replica.client.get(LOOKUP, params=KNOWN).is_success)
    redis.process.send_signal(signal.SIGSTOP)
    try:
        with ThreadPoolExecutor() as pool:
            pending = pool.submit(replica.suggest_topics, **KNOWN)
            assert all(replica.client.get("/livez").status_code == 200 for _ in range(10))
            assert not pending.done()
            assert pending.result()["stale_seconds"] > 0
    finally:
        redis.process.send_signal(signal.SIGCONT)
    stack.wait_until_up_to_date()


def test_kafka_outage_keeps_lookups_and_rejects_events(replica):
    assert replica.suggest_topics(**KNOWN)["basis"] == "user+venue"
    status = replica.get("/v1/status")
    assert (status["lag"], status["settled"]) == (None, False)
    assert replica.client.post("/v1/tips", json=KNOWN | {"text": "x"}).status_code == 503
    metrics = parse_metrics(replica.client.get("/metrics").text)
    assert metrics['tipcast_service_dependency_up{dependency="log"}'] == 0


def wait_until_live(service):
    def is_live():
        with suppress(httpx.ConnectError):
            return service.client.get("/livez").status_code == 200

    wait_until(is_live)


def test_service_without_a_worker_is_not_ready_and_applies_backpressure(tmp_path):
    with Tipcast(tmp_path, max_lag=2) as service:
        first = service.start("serve")
        wait_until_live(service)
        assert [service.client.get(path).status_code for path in ("/readyz", LOOKUP)] == [503, 503]
        tips = [KNOWN | {"text": "Soup"}] * 3
        assert [service.client.post("/v1/tips", json=tips).status_code for _ in "ab"] == [202, 429]
        assert service.client.delete("/v1/users/u0").status_code == 202
        for command in ("serve", "up"):
            second = service.start(command)
            assert second.wait(120) == 1
            assert f"Port {service.port} is taken" in second.output
        assert first.stop(signal.SIGINT) == 0


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


@pytest.mark.parametrize("victim", ["parent", "child"])
def test_killing_one_process_stops_all(tmp_path, victim):
    with Tipcast(tmp_path, processes=2) as service:
        parent = service.start("serve")
        wait_until_live(service)
        command = ["pgrep", "-P", str(parent.pid), "-f", "spawn_main"]
        children = list(map(int, subprocess.check_output(command).split()))
        assert len(children) == 2
        os.kill(parent.pid if victim == "parent" else children[0], signal.SIGKILL)
        try:
            wait_until(lambda: not any(map(is_running, children)), 60)
        finally:
            for pid in filter(is_running, children):
                os.kill(pid, signal.SIGKILL)
        if victim == "child":
            assert parent.wait(60) == 1
            assert "exited unexpectedly" in parent.output
