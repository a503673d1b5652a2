import asyncio
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated
from urllib.parse import urlencode

import httpx
from fastapi import FastAPI, Query
from hypothesis import given, settings
from hypothesis import strategies as st

from services.http.auth import Authorizer
from services.http.lookup_batcher import LOOKUP_PATH, LookupBatcher, parse_lookup
from services.http.middleware import RequestMiddleware
from services.http.protocol import MAX_HEADER_BYTES
from services.http.routes.topics import LookupQuery
from services.settings import ServiceSettings
from tests.services.http.running import parse_metrics

VENUES = ("harbor-oyster-bar", "copper-kettle-coffee", "")


def count_batched_lookups(service):
    return parse_metrics(service.client.get("/metrics").text)["tipcast_batched_lookups_total"]


def test_batcher_answers_concurrent_lookups_as_the_batch_route_does(sample):
    sample.wait_until_up_to_date()
    users = ["u1", "u361", "u2", "nobody", "u362", ""]
    pairs = [{"user": user, "venue": venue} for user in users for venue in VENUES]
    lookups = [pair | {"words": 4 + index % 2} for index, pair in enumerate(pairs)]
    count_before = count_batched_lookups(sample)
    expected = [sample.suggest_topics(**lookup) for lookup in lookups]
    with ThreadPoolExecutor(len(lookups)) as pool:
        assert list(pool.map(lambda lookup: sample.suggest_topics(**lookup), lookups)) == expected
    batch = [{name: value for name, value in pair.items() if value} for pair in pairs[::2]]
    response = sample.post(LOOKUP_PATH, {"pairs": batch * 15, "words": 4})
    assert response["answers"] == expected[::2] * 15
    assert count_batched_lookups(sample) - count_before == 2 * len(lookups)


def test_batcher_sends_the_same_headers_as_fastapi(sample):
    batched, routed = (
        dict(sample.client.get(path).headers) for path in (LOOKUP_PATH, "/v1/topics")
    )
    for name in ("date", "content-length"):
        del batched[name], routed[name]
    assert batched == routed
    assert batched["cache-control"] == "no-store"


def test_prediction_error_is_logged_and_returns_500_without_fallback(caplog):
    class FailingOnce:
        def predict_fresh_json(self, pairs, topic_count, word_count):
            if pairs == [("bad", "")]:
                raise IndexError("kernel fault")
            return [("global", b"{}")] * len(pairs)

    async def get_status_codes():
        app = RequestMiddleware(LookupBatcher(None, FailingOnce()), Authorizer(ServiceSettings()))
        client = httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost")
        return [(await client.get(f"{LOOKUP_PATH}?user={u}")).status_code for u in ("bad", "good")]

    assert asyncio.run(get_status_codes()) == [500, 200]
    assert "kernel fault" in caplog.text


def test_parse_lookup_accepts_and_rejects_as_fastapi_does():
    api = FastAPI()

    @api.get("/")
    async def echo_lookup(lookup: Annotated[LookupQuery, Query()]):
        return lookup

    names = st.sampled_from(["user", "venue", "topics", "words", "other"])
    encoded = st.lists(st.tuples(names, st.text(max_size=5) | st.integers(0, 9))).map(urlencode)
    pieces = st.sampled_from(["user", "words", "=", "&", "+", "%", "%ff", "%41", "5", ";"])
    status_codes = set()

    @settings(derandomize=True, deadline=None, max_examples=150)
    @given(encoded | st.lists(pieces).map("".join))
    def check_query(query):
        response = runner.run(client.get(f"http://localhost/?{query}"))
        lookup = parse_lookup(response.request.url.query)
        status_codes.add(response.status_code)
        assert (lookup and lookup.model_dump()) == (
            response.json() if response.is_success else None
        )

    client = httpx.AsyncClient(transport=httpx.ASGITransport(api))
    with asyncio.Runner() as runner:
        check_query()
    assert status_codes == {200, 422}


def test_oversized_headers_get_431(sample):
    with socket.create_connection(("127.0.0.1", sample.port), 60) as connection:
        connection.sendall(b"GET /livez HTTP/1.1\r\nCookie: ".ljust(MAX_HEADER_BYTES + 1, b"x"))
        assert connection.recv(100).startswith(b"HTTP/1.1 431")
