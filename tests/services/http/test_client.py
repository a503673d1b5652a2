"""`tipcast.Client` against the running service."""

import ast
import re
import subprocess
import sys
import threading
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import tipcast
from deploy.local import find_free_port
from services.http import client_types
from services.http.app import create_api
from tipcast import results

MANUAL = Path(__file__).parents[3] / "docs/python.md"
OYSTERS = "harbor-oyster-bar"
#: The operation ids that differ from their method's name.
METHOD_NAMES = {
    "classify": "classify_texts",
    "digest": "get_digest",
    "digest_as_csv": "get_digest_csv",
    "get_venue_report": "get_report",
    "get_venue_report_csv": "get_report_csv",
    "list_venue_quotes": "list_quotes",
    "live": "is_live",
    "prometheus_metrics": "get_metrics",
    "ready": "is_ready",
    "rebuild": "rebuild_model",
    "status": "get_status",
    "venue_profile": "get_venue_profile",
}


@pytest.fixture
def client(sample):
    with tipcast.Client(sample.url) as client:
        yield client


def test_every_operation_has_a_method_and_current_result_types():
    document = create_api().openapi()
    operations = [operation for path in document["paths"].values() for operation in path.values()]
    names = [METHOD_NAMES.get(o["operationId"], o["operationId"]) for o in operations]
    assert [name for name in names if not hasattr(tipcast.Client, name)] == []
    generated, stored = client_types.generate_source(document), client_types.OUTPUT_PATH.read_text()
    is_current = ast.dump(ast.parse(generated)) == ast.dump(ast.parse(stored))
    assert is_current, "run: python -m services.http.client_types"


def test_import_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-c", "import tipcast"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert not re.findall(r"\| +(numpy|pyarrow|pandas|numba|pydantic|fastapi)$", log, re.M)


def test_results_have_typed_attributes_and_convert_to_tables(client, sample):
    status = client.wait_until_settled()
    assert status.published_at.tzinfo is UTC
    prediction = client.suggest_topics("u1", OYSTERS, words=4)
    assert prediction == sample.suggest_topics(user="u1", venue=OYSTERS, words=4)
    assert isinstance(prediction.topics[0], results.LikelyTopic)
    assert prediction.stale_seconds is None
    assert not hasattr(prediction, "topic")
    assert prediction.words.to_pandas()["word"].tolist() == [w.word for w in prediction.words]
    empty = client.get_digest(until=date(2001, 1, 1)).groups
    assert (len(empty), "authors" in pa.table(empty.to_arrow()).column_names) == (0, True)


def test_read_methods_reach_their_routes(client):
    assert (client.is_live(), client.is_ready()) == (True, True)
    assert "tipcast_service_build_info" in client.get_metrics()
    assert OYSTERS in [entry.venue for entry in client.search_venues("harbor oyster").venues]
    assert client.get_venue_profile(OYSTERS).tips > 20
    assert len(client.export_parameters()["topics"]) == len(client.list_topics().topics)
    target = client.list_targets(1).targets[0].target
    group = client.get_digest(target, since=datetime(2001, 1, 1)).groups[0]
    assert group.first_time <= group.last_time
    assert group.wording in client.get_digest_csv(target)


def test_batch_methods_split_requests_and_keep_order(client):
    texts = pd.Series(["@acme please add a dark mode", None, "Nice weather"] * 400)
    assert [r.is_suggestion for r in client.classify_texts(texts)] == [True, False, False] * 400
    pairs = pa.table({"venue": [OYSTERS, None] * 501})
    predictions = client.suggest_topics_in_batch(pairs, words=1)
    assert [prediction.basis for prediction in predictions] == ["venue", "global"] * 501


def test_frames_tables_and_dicts_give_the_same_event_ids(client):
    times = pd.to_datetime(["2026-01-02T10:00:00Z", None, None])
    frame = pd.DataFrame(
        {"user": [701, 702, np.nan], "venue": "frame/report", "text": "Good soup", "time": times}
    )
    rows = [{"user": user, "venue": "frame/report", "text": "Good soup"} for user in ("701", 702)]
    rows[0]["time"] = "2026-01-02 10:00"
    before = client.wait_until_settled()
    response = client.send_tips(frame)
    assert response == {"accepted": 2, "rejected": [{"index": 2, "reason": "user is missing"}]}
    assert client.send_tips(pa.Table.from_pandas(frame[:2])).accepted == 2
    assert client.send_tips(reversed(rows)).accepted == 2
    renamed = frame[:2].drop(columns="venue").rename(columns={"text": "What they said"})
    client.send_tips(
        renamed, columns={"text": "What they said"}, constants={"venue": "frame/report"}
    )
    after = client.wait_until_settled()
    assert (after.tips - before.tips, after.duplicates - before.duplicates) == (2, 6)
    assert client.get_venue_profile("frame/report").tips == 2
    client.forget_user("701")
    client.wait_until_settled()
    assert client.get_venue_profile("frame/report").tips == 1


def test_retry_after_a_lost_response_counts_nothing_twice(client, sample):
    status_codes = [502, 429, 202]

    class LossyProxy(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            headers = {"Content-Type": "application/json"}
            response = sample.client.post(self.path, content=body, headers=headers)
            self.send_response(status_codes.pop(0))
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(response.content)

    before = client.wait_until_settled()
    with HTTPServer(("127.0.0.1", 0), LossyProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, args=[0.01], daemon=True).start()
        with tipcast.Client(f"127.0.0.1:{proxy.server_port}") as proxied:
            assert proxied.send_tweets({"text": "Sent through a lossy proxy"}).accepted == 1
        proxy.shutdown()
    after = client.wait_until_settled()
    assert (after.tweets - before.tweets, after.duplicates - before.duplicates) == (1, 2)


def test_python_manual_runs(sample):
    blocks = re.findall(r"^```python\n(.*?)^```", MANUAL.read_text(), re.M | re.S)
    namespace = {}
    exec("".join(blocks).replace("http://127.0.0.1:8000", sample.url), namespace)
    assert namespace["response"].rejected[0].reason == "venue is missing"


def test_errors_name_their_cause(client):
    with pytest.raises(tipcast.ApiError, match="no tips") as raised:
        client.get_venue_profile("..")
    assert raised.value.status_code == 404
    with pytest.raises(TypeError, match="list of strings"):
        client.classify_texts("one text")
    unreachable = tipcast.Client(f"127.0.0.1:{find_free_port()}", retry_timeout=3600)
    assert not unreachable.is_live()
    with pytest.raises(ConnectionError, match="no answer from"):
        unreachable.get_status()
