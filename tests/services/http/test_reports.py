import csv
import io
from urllib.parse import quote

import pytest

VENUE = "harbor-oyster-bar"
PATH = f"/v1/venues/{VENUE}"


def test_report_has_supported_highlights(sample):
    report = sample.get(f"{PATH}/report")
    assert report["name"]
    assert report["address"]
    assert report["has_enough_tips"]
    assert sum(report["sentiment_counts"].values()) == report["tip_count"]
    assert sum(period["tip_count"] for period in report["history"]) == report["tip_count"]
    assert report["average_rating"]
    assert report["change"]
    assert report["complaints"][0]["label"] == "Long wait"
    assert report["similar_venues"]
    profile = sample.get(PATH)
    assert profile["sentiment"] == report["sentiment"]
    for name in ("praise", "complaints"):
        assert profile[name] == [highlight["label"] for highlight in report[name]] != []
        counts = [highlight["author_count"] for highlight in report[name]]
        assert counts == sorted(counts, reverse=True)
        assert counts[-1] >= 2


def test_quotes_are_paged_by_cursor(sample):
    highlight, quotes, cursor = sample.get(f"{PATH}/report")["praise"][0], [], ""
    while cursor is not None:
        page = sample.get(f"{PATH}/quotes", highlight=highlight["id"], limit=3, cursor=cursor)
        quotes += page["quotes"]
        cursor = page["next_cursor"]
    assert 3 < len({each["text"] for each in quotes}) == page["total"] <= highlight["tip_count"]
    assert all(each["phrase"] in each["text"] and each["time"] for each in quotes)


def test_csv_keeps_text_from_becoming_a_formula(sample):
    tips = [
        {"user": f"csv{n}", "venue": "a/report", "text": f"={n}+1 The lobster roll is delicious"}
        for n in range(2)
    ]
    sample.post("/v1/tips", tips)
    sample.wait_until_up_to_date()
    response = sample.client.get(f"/v1/venues/{quote('a/report', safe='')}/report.csv")
    rows = {row["section"]: row for row in csv.DictReader(io.StringIO(response.text))}
    assert (rows["praise"]["label"], rows["praise"]["author_count"]) == ("Lobster roll", "2")
    assert rows["praise"]["quote"].startswith("'=")
    assert rows["summary"]["label"].startswith("Too few tips")


@pytest.mark.parametrize(
    ("path", "query", "status"),
    [
        ("/v1/venues/absent/report", {}, 404),
        (f"{PATH}/report", {"since": "2025-02-01", "until": "2025-01-01"}, 422),
        (f"{PATH}/report", {"since": "last week"}, 422),
        (f"{PATH}/report", {"since": "1971-01-01", "until": "2199-01-01"}, 200),
        (f"{PATH}/report", {"since": "2199-01-01"}, 200),
        (f"{PATH}/quotes", {"highlight": "absent"}, 404),
        (f"{PATH}/quotes", {"highlight": "aspect-food", "cursor": "x"}, 422),
        ("/v1/suggestions/prompts", {"venue": VENUE, "limit": 0}, 422),
    ],
)
def test_query_validation(sample, path, query, status):
    assert sample.client.get(path, params=query).status_code == status


def test_prompts_are_questions_about_the_venue(sample):
    response = sample.get("/v1/suggestions/prompts", venue=VENUE, limit=2)
    assert len(response["prompts"]) == 2
    for prompt in response["prompts"]:
        assert prompt["text"] in [f"How {verb} the {prompt['term']}?" for verb in ("was", "were")]
    body = {"pairs": [{"venue": VENUE}, {"user": "u1", "venue": "absent"}], "limit": 2}
    known, unknown = sample.post("/v1/suggestions/prompts", body)["answers"]
    assert (known["prompts"], unknown["prompts"]) == (response["prompts"], [])
