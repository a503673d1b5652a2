import csv
import io

REQUEST = "@zebrabikes please add a basket to the rental bikes"


def test_digest_is_filtered_paged_and_exported(sample):
    target = sample.get("/v1/suggestions/targets", limit=1)["targets"][0]

    def get_page(**filters):
        return sample.get("/v1/suggestions/tweets", target=target["target"], **filters)

    full_page = get_page(limit=200)
    assert (full_page["total"], full_page["suggestions"]) == (
        target["groups"],
        target["suggestions"],
    )
    assert get_page(offset=2, limit=3)["groups"] == full_page["groups"][2:5]
    halves = [get_page(**{bound: "2025-07-01"})["suggestions"] for bound in ("since", "until")]
    assert min(halves) > 0
    assert sum(halves) == full_page["suggestions"]
    confident = get_page(limit=200, min_probability=0.95)
    assert 0 < confident["suggestions"] < full_page["suggestions"]
    examples = [example for group in confident["groups"] for example in group["examples"]]
    assert min(example["probability"] for example in examples) >= 0.95
    exported = sample.client.get("/v1/suggestions/tweets.csv", params={"target": target["target"]})
    rows = list(csv.DictReader(io.StringIO(exported.text)))
    assert len(rows) == full_page["total"]
    assert [row["id"] for row in rows[:200]] == [group["id"] for group in full_page["groups"]]


def test_invalid_times_are_rejected(sample):
    for query in ("since=soon", "since=2025-02-01&until=2025-01-01"):
        response = sample.client.get(f"/v1/suggestions/tweets?{query}")
        assert response.status_code == 422
        assert "since" in response.json()["detail"]


def test_correction_applies_and_is_deleted_with_its_author(sample):
    def get_state():
        sample.wait_until_up_to_date()
        labels = [
            c["label"] for c in sample.get("/v1/corrections")["corrections"] if c["text"] == REQUEST
        ]
        return sample.get("/v1/suggestions/tweets", target="@zebrabikes")["suggestions"], labels

    tweet = {"id": "zebra-1", "user": "cyclist", "text": REQUEST}
    sample.post("/v1/tweets", tweet)
    assert get_state() == (1, [])
    sample.post("/v1/corrections", tweet | {"label": False})
    assert get_state() == (0, [False])
    sample.post("/v1/corrections", tweet | {"label": True})
    assert get_state() == (1, [True])
    sample.client.delete("/v1/users/cyclist")
    assert get_state() == (0, [])


def test_classify_returns_an_explanation(sample):
    body = {"texts": ["@acme please add a dark mode", "What a lovely morning"], "explain": True}
    request, remark = sample.post("/v1/classify", body)["results"]
    assert (request["is_suggestion"], request["target"], request["aspect"]) == (
        True,
        "@acme",
        "dark mode",
    )
    assert any("please" in reason["text"] for reason in request["explanation"])
    assert (remark["is_suggestion"], remark["sentiment"]) == (False, "positive")
    assert sample.client.post("/v1/classify", json={"texts": "one"}).status_code == 422
