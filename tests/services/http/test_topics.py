import pytest

OYSTERS, COFFEE = "harbor-oyster-bar", "copper-kettle-coffee"


def get_words(prediction):
    return {entry["word"] for entry in prediction["words"]}


def test_predictions_depend_on_the_venue(sample):
    oysters, coffee = (sample.suggest_topics(user="u1", venue=venue) for venue in (OYSTERS, COFFEE))
    assert (len(oysters["topics"]), len(oysters["words"])) == (3, 10)
    assert oysters["basis"] == "user+venue"
    assert "oysters" in get_words(oysters) - get_words(coffee)
    assert oysters["topics"][0]["id"] != coffee["topics"][0]["id"]
    assert "stale_seconds" not in oysters


def test_cold_start_backs_off_to_friends_and_categories(sample):
    categories = sample.get(f"/v1/venues/{OYSTERS}")["categories"]
    sample.post("/v1/venues", {"venue": "new-pier", "categories": categories})
    sample.wait_until_up_to_date()
    prediction = sample.suggest_topics(user="u361", venue="new-pier")
    assert prediction["basis"] == "friends+categories"
    assert prediction["topics"][0]["id"] in {
        t["id"] for t in sample.suggest_topics(venue=OYSTERS)["topics"]
    }
    assert sample.suggest_topics(user="nobody", venue="nowhere")["basis"] == "global"


@pytest.mark.parametrize("query", ["topics=0", "words=many", "words=1001", "user=" + "x" * 257])
def test_invalid_lookup_error_names_the_parameter(sample, query):
    response = sample.client.get(f"/v1/suggestions/topics?{query}")
    assert response.status_code == 422
    assert query.partition("=")[0] in response.json()["detail"]


def test_misspelled_body_field_is_rejected(sample):
    response = sample.client.post("/v1/suggestions/topics", json={"pairs": [], "word": 5})
    assert (response.status_code, response.json()["detail"][:5]) == (422, "word:")


def test_topic_name_replaces_label_until_cleared(sample):
    sample.wait_until_up_to_date()
    topic = sample.suggest_topics(venue=COFFEE)["topics"][0]

    def rename_and_get_labels(name):
        sample.client.put(f"/v1/topics/{topic['id']}/name", json={"name": name}).raise_for_status()
        sample.wait_until_up_to_date()
        listings = (
            sample.get("/v1/topics"),
            sample.suggest_topics(venue=COFFEE),
            sample.get(f"/v1/venues/{COFFEE}"),
        )
        return [
            t["label"] for listing in listings for t in listing["topics"] if t["id"] == topic["id"]
        ]

    assert rename_and_get_labels("Hot drinks") == ["Hot drinks"] * 3
    assert rename_and_get_labels("") == [topic["label"]] * 3
    assert sample.client.put("/v1/topics/1000/name", json={"name": "x"}).status_code == 404


def test_detached_name_is_listed_until_it_is_deleted(sample):
    listed_ids = {topic["id"] for topic in sample.get("/v1/topics")["topics"]}
    unused_id = min(set(range(48)) - listed_ids)
    sample.client.put(f"/v1/topics/{unused_id}/name", json={"name": "Unused"}).raise_for_status()
    sample.wait_until_up_to_date()
    (name,) = sample.get("/v1/topics")["detached_names"]
    assert name["name"] == "Unused"
    sample.client.delete(f"/v1/topics/names/{name['id']}").raise_for_status()
    sample.wait_until_up_to_date()
    assert sample.get("/v1/topics")["detached_names"] == []


def test_venue_search_is_paged_and_profiles_have_the_address(sample):
    venues = [{"venue": f"z{n}", "name": "Zinc", "address": f"{n} Elm St"} for n in range(3)]
    sample.post("/v1/venues", venues)
    sample.wait_until_up_to_date()
    page = sample.get("/v1/venues", q="zinc", offset=1, limit=1)
    assert ([entry["address"] for entry in page["venues"]], page["total"]) == (["1 Elm St"], 3)
    assert sample.get("/v1/venues/z2")["address"] == "2 Elm St"


def test_a_profile_has_praise_complaints_and_examples(sample):
    profile = sample.get(f"/v1/venues/{OYSTERS}")
    assert profile["tips"] > 20
    assert profile["praise"]
    assert {"positive", "negative"} <= {example["sentiment"] for example in profile["examples"]}
    assert sample.client.get("/v1/venues/nowhere").status_code == 404
