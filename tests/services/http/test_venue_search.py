import pyarrow as pa
import pytest

from services.http.venue_search import VenueIndex, VenueSearch
from streams.view.venue_directory import SCHEMA
from tests.support.worker_harness import WorkerHarness

VENUES = [
    {"venue": "z1", "name": "Zoë's Zinc Café"},
    {"venue": "z2", "name": "A Zinc Bar", "tip_count": 9},
    {"venue": "z3", "name": "Zinc"},
    {"venue": "Xq-bbq7TzAA1-20-kLmnOp", "name": "Mike\u2019s Pastry", "address": "30 Elm St 02120"},
    {"venue": "4b20bbe0f964a520a1b2c3d4", "name": "Salt & Smoke", "categories": ["BBQ"]},
    {"venue": "20"},
    {"venue": "harbor-oyster-bar", "tip_count": 2},
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("cafe ZOES", [0]),
        ("a. zinc b.a.r.", [1]),
        ("zinc", [2, 1, 0]),
        ("mikes pastry", [3]),
        ("pastry elm", [3]),
        ("salt and smoke", [4]),
        ("bbq", [4]),
        ("20", [5]),
        ("oyst harbor", [6]),
        ("harbor-oyster-bar", [6]),
        ("Xq-bbq7T", [3]),
        (".*", []),
        ("", [1, 6, 5, 3, 4, 2, 0]),
    ],
)
def test_matches_and_their_order(query, expected):
    rows = [{"categories": [], "handles": [], "tip_count": 0} | venue for venue in VENUES]
    index = VenueIndex(pa.Table.from_pylist(rows, SCHEMA))
    matches = index.venues["venue"].take(index.find_venues(query)).to_pylist()
    assert matches == [VENUES[position]["venue"] for position in expected]


def test_directory_follows_tips_catalog_deletions_and_restarts(tmp_path):
    def list_venues():
        reader.load_latest()
        venues, _ = search.search_venues("", 0, 10)
        return [tuple(map(row.get, ("venue", "name", "address", "tip_count"))) for row in venues]

    with WorkerHarness(tmp_path, topics=2) as harness:
        tip = {"venue": "pier", "text": "Great chowder"}
        details = {"venue_name": "Pier Nine", "address": "9 Harbor Way"}
        harness.send("tips", [tip | {"user": "ann"} | details, tip | {"user": "bo"}])
        harness.send("tips", [{"user": "ann", "venue": "attic", "text": "Cozy"}])
        worker = harness.create_worker()
        harness.run_until_idle(worker)
        search = VenueSearch(reader := harness.open_reader())
        assert list_venues() == [("pier", "Pier Nine", "9 Harbor Way", 2), ("attic", None, None, 1)]
        harness.send("venues", [{"venue": "pier", "name": "Pier 9"}, {"venue": "new"}])
        harness.run_until_idle(worker)
        assert list_venues()[::2] == [("pier", "Pier 9", "9 Harbor Way", 2), ("new", None, None, 0)]
        harness.send("deletions", [{"user": "ann"}])
        harness.run_until_idle(worker)
        expected = [("pier", "Pier 9", None, 1), ("new", None, None, 0)]
        assert list_venues() == expected
        harness.run_new_worker()
        assert list_venues() == expected
        assert (search.get_venue("pier")["tip_count"], search.get_venue("attic")) == (1, None)
