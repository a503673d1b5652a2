import os
import re
import subprocess
import sys

from services.http.app import create_api
from tests.services.http.running import Tipcast

DOCUMENT = create_api().openapi()
EXAMPLE_COUNT = 200 if os.environ.get("TIPCAST_CHAOS") == "long" else 16

# Generated clients depend on these names, which version 0.1 released.
RELEASED_OPERATION_IDS = """
    suggest_topics suggest_topics_in_batch list_topics name_topic rebuild export_parameters
    search_venues send_venues venue_profile send_tips send_tweets send_friends send_check_ins
    send_corrections list_corrections send_deletions forget_user delete_tip digest digest_as_csv
    list_targets classify status live ready prometheus_metrics
"""
RELEASED_COMPONENTS = """
    BatchAnswers Classification Classifications Corrections DigestPage Example ExampleTip Group
    KeptCorrection LikelyTopic LikelyWord Period Reason Receipt Rejection Sentiments ServiceStatus
    Sources Suggestion Target Targets Topic Topics VenueEntry VenuePage VenueProfile Problem
    PairOfIds Venue Tip Tweet Friend CheckIn Correction Deletion
"""
EXCLUDED_CHECKS = (
    # A batch with invalid events gets 202, and lists them under `rejected`.
    "negative_data_rejection",
    # JSON Schema cannot express a parsable time, a valid lexicon or `since <= until`.
    "positive_data_acceptance",
    # A deletion is only queued, and a lookup of an unknown id gets a fallback.
    "use_after_free",
    # The token is optional in the document; test_deployed.py checks it on every operation.
    "ignored_auth",
)


def test_released_operation_ids_and_components_remain():
    paths, components = DOCUMENT["paths"].values(), DOCUMENT["components"]["schemas"].keys()
    operation_ids = {operation["operationId"] for path in paths for operation in path.values()}
    assert set(RELEASED_OPERATION_IDS.split()) - operation_ids == set()
    assert set(RELEASED_COMPONENTS.split()) - components == set()
    assert set(re.findall(r"#/components/schemas/([\w-]+)", str(DOCUMENT))) - components == set()


def test_every_operation_rejects_an_unknown_query_parameter(sample):
    for path, operations in DOCUMENT["paths"].items():
        for method in operations:
            response = sample.client.request(method, re.sub(r"{\w+}", "0", path) + "?sinse=1")
            assert response.status_code == 422, (method, path)
            assert "Unknown query parameter 'sinse'" in response.json()["detail"]


def test_schemathesis_finds_no_fault(tmp_path):
    with Tipcast(tmp_path, topics=4) as service:
        tips = [{"user": f"u{n}", "venue": "v1", "text": "Great chowder"} for n in range(5)]
        service.wait_until_serving()
        service.post("/v1/tips", tips)
        service.post("/v1/tweets", {"text": "@acme please add a dark mode"})
        service.wait_until_up_to_date()
        command = [
            *(sys.executable, "-m", "schemathesis.cli", "run", f"{service.url}/openapi.json"),
            *("--checks", "all", "--exclude-checks", ",".join(EXCLUDED_CHECKS)),
            *("--phases", "examples,fuzzing", "--max-examples", str(EXAMPLE_COUNT), "--seed", "1"),
            *("--generation-database", "none", "--suppress-health-check", "all"),
        ]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        assert service.wait_until_up_to_date()["tips"] > len(tips)
    assert "Traceback" not in service.processes[0].output
