import socket
from urllib.parse import quote

import pytest

from services.http.bodies import MAX_CONTAINERS
from streams.events.limits import MAX_BATCH_EVENTS, MAX_BODY_BYTES

JSON = {"Content-Type": "application/json"}
UNUSUAL_IDS = ["a/b/../c", "<b>x</b>?#%41", "line\n", "é 007"]


def get_count_changes(before, after):
    return [after[name] - before[name] for name in ("tips", "rejected", "duplicates")]


def test_invalid_event_is_rejected_alone_and_retry_is_duplicate(sample):
    before = sample.wait_until_up_to_date()
    tip = {"user": "retrier", "venue": "retry-cafe", "text": "Fine soup"}
    body = [tip, {"user": "retrier", "text": "no venue"}, tip]
    for _ in range(2):
        response = sample.client.post("/v1/tips", json=body, headers={"Idempotency-Key": "k1"})
        assert response.status_code == 202
        assert response.json() == {
            "accepted": 2,
            "rejected": [{"index": 1, "reason": "venue is missing"}],
        }
    assert get_count_changes(before, sample.wait_until_up_to_date()) == [2, 1, 3]


def test_reused_idempotency_key_loses_no_event(sample):
    before = sample.wait_until_up_to_date()
    for text in ("Fine soup", "Cold soup"):
        tip = {"user": "reuser", "venue": "retry-cafe", "text": text}
        sample.post("/v1/tips", tip, **{"Idempotency-Key": "k2"})
    assert get_count_changes(before, sample.wait_until_up_to_date()) == [2, 0, 0]


def test_status_is_settled_only_once_lookups_reflect_the_202(sample):
    for number in range(3):
        pair = {"user": f"prompt-{number}", "venue": f"prompt-bar-{number}"}
        before = sample.wait_until_up_to_date()
        assert sample.suggest_topics(**pair)["basis"] == "global"
        sample.post("/v1/tips", pair | {"text": "Great oysters and chowder"})
        assert sample.wait_until_up_to_date()["tips"] == before["tips"] + 1
        assert sample.suggest_topics(**pair)["basis"] == "user+venue"


def test_any_id_works_in_a_path(sample):
    def get_tip_count(venue):
        response = sample.client.get(f"/v1/venues/{quote(venue, safe='')}")
        return response.json()["tips"] if response.status_code == 200 else 0

    # The last of them must not be mistaken for "line\n".
    ids = [*UNUSUAL_IDS, "line"]
    by_id = [{"id": name, "user": "odd", "venue": name, "text": "Good coffee"} for name in ids]
    by_user = [{"user": name, "venue": name, "text": "Good tea"} for name in ids]
    sample.post("/v1/tips", by_id + by_user)
    sample.wait_until_up_to_date()
    assert list(map(get_tip_count, ids)) == [2, 2, 2, 2, 2]
    for name in UNUSUAL_IDS:
        for kind in ("tips", "users"):
            assert sample.client.delete(f"/v1/{kind}/{quote(name, safe='')}").status_code == 202
    sample.wait_until_up_to_date()
    assert list(map(get_tip_count, ids)) == [0, 0, 0, 0, 2]


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        (b"{", JSON, 400),
        (b"", JSON, 400),
        ('{"text": "é"}'.encode("latin-1"), JSON, 400),
        (b"[" * 10_000, JSON, 400),
        (b"42", JSON, 422),
        (b"{}", {"Content-Type": "text/plain"}, 415),
        (b"{}", {}, 415),
        (b"{}", JSON | {"Content-Encoding": "gzip"}, 415),
        (b"[" + b"1," * MAX_BATCH_EVENTS + b"1]", JSON, 413),
        (b"[[" + b"{}," * MAX_CONTAINERS + b"1]]", JSON, 413),
        (b" " * (MAX_BODY_BYTES + 1), JSON, 413),
        ([b" " * MAX_BODY_BYTES, b"[]"], JSON, 413),
    ],
    ids=lambda value: str(value if isinstance(value, int) else len(value)),
)
def test_invalid_body_gets_problem_document(sample, body, headers, status):
    content = iter(body) if isinstance(body, list) else body
    response = sample.client.post("/v1/tips", content=content, headers=headers)
    assert response.headers["Content-Type"] == "application/problem+json"
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert response.json().keys() == {"type", "title", "status", "detail"}


def test_oversized_content_length_is_rejected_before_the_body(sample):
    with socket.create_connection(("127.0.0.1", sample.port), timeout=20) as connection:
        connection.sendall(
            b"POST /v1/tips HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            b"Content-Length: 9000000000\r\n\r\n"
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_lone_surrogates_and_nul_are_accepted(sample):
    text = rb'"add a bench \ud83d \u0000"'
    tweet = sample.client.post("/v1/tweets", content=b'{"text": %s}' % text, headers=JSON)
    result = sample.client.post("/v1/classify", content=b'{"texts": [%s]}' % text, headers=JSON)
    assert tweet.json() == {"accepted": 1, "rejected": []}
    assert len(result.json()["results"]) == 1
