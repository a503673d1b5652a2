import socket
import threading
from collections import Counter

import pyarrow as pa
import pytest
import uvicorn

import tipcast
from services.http.app import create_api
from services.http.backend import Backend
from services.http.routes import export
from services.sample import generate_sample_events


@pytest.mark.parametrize(
    ("count_tips", "expected"),
    [
        (True, [["a", "b"], ["c"], ["d", "e", "z"], ["é"]]),
        (False, [["a", "b", "c"], ["d", "e", "z"], ["é"]]),
    ],
)
def test_pages_cover_every_venue_once(monkeypatch, count_tips, expected):
    monkeypatch.setattr(export, "PAGE_TIP_COUNT", 10)
    monkeypatch.setattr(export, "PAGE_VENUE_COUNT", 3)
    venues = pa.table({"venue": list("abcdezé"), "tip_count": [4, 6, 99, 0, 1, 1, 1]})
    pages, cursor = [], ""
    while cursor is not None:
        page, cursor = export.select_page(venues, cursor, count_tips)
        pages.append(page["venue"].to_pylist())
    assert pages == expected
    assert export.select_page(venues[:0], "", count_tips) == (venues[:0], None)


def test_exported_tables_agree_with_the_other_routes(sample):
    with tipcast.Client(sample.url) as client:
        client.wait_until_settled()
        tips, opinions, venues, themes = map(
            client.export_table, ("tips", "opinions", "venues", "themes")
        )
        tip_counts = Counter({row["venue"]: row["tip_count"] for row in venues.to_pylist()})
        assert Counter(tips["venue"].to_pylist()) == tip_counts
        assert {tip["id"] for tip in generate_sample_events()["tips"]} <= set(
            tips["id"].to_pylist()
        )
        assert len(venues) == client.search_venues().total
        assert len(themes) == client.list_themes().total + client.list_themes(hidden=True).total
        assert set(opinions["venue"].to_pylist()) <= set(venues["venue"].to_pylist())
        assert {"positive", "negative"} <= set(opinions["polarity"].to_pylist())


def test_client_follows_the_cursor_across_pages(sample, monkeypatch):
    sample.post("/v1/venues", [{"venue": f"~paged/é %41 {n}"} for n in range(21)])
    sample.wait_until_up_to_date()
    monkeypatch.setattr(export, "PAGE_VENUE_COUNT", 10)
    api = create_api()
    api.state.backend = Backend(sample.settings, None)
    server = uvicorn.Server(uvicorn.Config(api, lifespan="off", log_config=None))
    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    try:
        with tipcast.Client(f"127.0.0.1:{listener.getsockname()[1]}") as client:
            pages = list(client.iter_table_pages("venues"))
    finally:
        server.should_exit = True
    with tipcast.Client(sample.url) as client:
        expected = client.export_table("venues")
    assert len(pages) == -(-len(expected) // 10)
    assert pa.concat_tables(pages) == expected


def test_venue_authors_are_ranked_and_exclude_deleted_users(sample):
    with tipcast.Client(sample.url) as client:
        users = ["Picker-ann", "picker-bo", "picker-bo", "picker-cy"]
        client.send_tips({"user": user, "venue": "picker", "text": "Soup"} for user in users)
        client.forget_user("picker-cy")
        client.wait_until_settled()
        page = client.list_venue_authors("picker", limit=1)
        assert (page.authors, page.total) == ([{"user": "picker-bo", "tip_count": 2}], 2)
        assert client.list_venue_authors("picker", "R-ANN").authors[0].user == "Picker-ann"
        assert client.list_venue_authors("no-such-venue").total == 0
