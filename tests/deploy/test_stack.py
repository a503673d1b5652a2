"""The compose stack, fed by its sample profile and scraped by real Prometheus."""

import json
import math
import re
import subprocess
from contextlib import closing, suppress
from functools import partial

import httpx
import pytest
import yaml

from deploy.grafana import dashboard
from deploy.local.server import require_program
from tests.support.compose_emulator import ROOT, ComposeEmulator
from tests.support.stack import wait_until

LOOKUP_PATH = "/v1/suggestions/topics?user=u17&venue=harbor-oyster-bar"
# A new connection each time, so that requests reach every server process.
HTTP = httpx.Client(limits=httpx.Limits(max_keepalive_connections=0), timeout=30)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    for program in ("redis-server", "prometheus", "promtool", "wget"):
        require_program(program, "install it")
    with closing(ComposeEmulator(tmp_path_factory.mktemp("compose"))) as stack:
        stack.generate_secrets()
        stack.start("redis")
        stack.start_prometheus()
        stack.download_encoder()
        stack.start_kafka()
        stack.start("worker")
        stack.start("service")
        for service in ("redis", "prometheus", "worker", "service"):
            wait_until(partial(stack.is_healthy, service), seconds=240, every=0.5)
        wait_until(lambda: run_query(stack, "up") == [1, 1], every=0.5)
        stack.run("sample")
        wait_until(lambda: get_page(stack, "/v1/status").json()["settled"], every=0.5)
        yield stack


def build_auth_headers(token):
    return {"Authorization": f"Bearer {token}"}


def get_page(stack, path, port=8000):
    token = stack.read_secret("prometheus", "token")
    return HTTP.get(
        stack.get_url(port) + path, headers=build_auth_headers(token)
    ).raise_for_status()


def run_query(stack, expression):
    """Return the finite values of an instant query."""
    url = f"{stack.get_url(9090)}/api/v1/query"
    reply = HTTP.get(url, params={"query": expression}).raise_for_status()
    values = [float(series["value"][1]) for series in reply.json()["data"]["result"]]
    return [value for value in values if math.isfinite(value)]


def test_sample_profile_yields_relevant_words(stack):
    status = get_page(stack, "/v1/status").json()
    assert (status["tips"], status["tweets"], status["rejected"]) == (6000, 2000, 0)
    words = {word["word"] for word in get_page(stack, LOOKUP_PATH).json()["words"]}
    assert words & {"oysters", "oyster", "lobster", "clams"}


def test_only_the_generated_token_writes(stack):
    url, friend = f"{stack.get_url(8000)}/v1/friends", {"user": "u1", "friend": "u2"}
    tokens = [
        "guess",
        stack.read_secret("prometheus", "token"),
        stack.read_secret("tipcast", "TIPCAST_TOKEN"),
    ]
    codes = [
        HTTP.post(url, json=friend, headers=build_auth_headers(token)).status_code
        for token in tokens
    ]
    assert codes == [401, 403, 202]


@pytest.mark.parametrize("port", [8000, 9108])
def test_metrics_need_a_token_and_pass_promtool(stack, port):
    assert HTTP.get(f"{stack.get_url(port)}/metrics").status_code == 401
    metrics = get_page(stack, "/metrics", port).text
    assert "_build_info" in metrics
    result = subprocess.run(
        ["promtool", "check", "metrics"], input=metrics, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr


def test_every_panel_has_data(stack):
    panels = json.loads(dashboard.PATH.read_text())["panels"]
    queries = [
        target["expr"].replace("$__rate_interval", "10m")
        for panel in panels
        for target in panel.get("targets", [])
    ]
    assert len(queries) > 20

    def find_empty_queries():
        get_page(stack, LOOKUP_PATH)
        return [expression for expression in queries if not run_query(stack, expression)]

    with suppress(TimeoutError):
        wait_until(lambda: not find_empty_queries(), seconds=30, every=0.5)
    assert find_empty_queries() == []


def test_alerts_name_metrics_that_exist(stack):
    groups = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    expressions = " ".join(rule["expr"] for group in groups for rule in group["rules"])
    names = set(re.findall(r"tipcast_\w+", expressions))
    assert len(names) > 10
    assert [name for name in names if not run_query(stack, name)] == []


def test_every_server_process_reports_the_total_prediction_count(stack):
    def count_predictions():
        counts = re.findall(
            r"^tipcast_answers_total\S* (\S+)", get_page(stack, "/metrics").text, re.M
        )
        return sum(map(float, counts))

    before = count_predictions()
    for _ in range(20):
        get_page(stack, LOOKUP_PATH)
    assert {count_predictions() for _ in range(10)} == {before + 20}


def test_no_secret_reaches_a_log_or_a_metric(stack):
    secrets = [
        stack.read_secret("tipcast", "TIPCAST_TOKEN"),
        stack.read_secret("tipcast", "TIPCAST_READ_TOKEN"),
        stack.read_secret("redis", "password"),
    ]
    logs = [stack.read_log(service) for service in stack.processes]
    output = " ".join(
        [*logs, get_page(stack, "/metrics").text, get_page(stack, "/metrics", 9108).text]
    )
    assert [secret for secret in secrets if secret in output] == []


@pytest.mark.parametrize("service", ["service", "worker"])
def test_service_exits_cleanly_and_restarts(stack, service):
    assert stack.stop(service) == 0
    stack.start(service)
    wait_until(partial(stack.is_healthy, service), every=0.5)
    assert get_page(stack, "/v1/status").json()["tips"] == 6000
