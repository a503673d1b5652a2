import csv
import io
import time

from tests.support.stack import wait_until

REQUESTS = [
    "please add a basket",
    "you should add baskets",
    "please add a bell",
    "please add lights",
]


def read_csv(service, path, **parameters):
    response = service.client.get(path, params=parameters).raise_for_status()
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def read_pages(service, path, name, **parameters):
    page = service.get(path, **parameters)
    entries = page[name]
    while page["next_cursor"]:
        page = service.get(path, cursor=page["next_cursor"], **parameters)
        entries += page[name]
    assert len(entries) == page["total"]
    return entries


def test_pages_sidebar_and_exports_agree(sample):
    target = sample.get("/v1/themes/targets", type="suggestion", source="tweet")["targets"][0]
    filters = {"type": "suggestion", "target": target["target"], "since": "2025-07-01"}
    themes = read_pages(sample, "/v1/themes", "themes", limit=7, **filters)
    assert [row["id"] for row in read_csv(sample, "/v1/themes.csv", **filters)] == [
        each["id"] for each in themes
    ]
    count = sum(theme["count"] for theme in themes)
    assert 0 < count < target["count"]
    assert count == sample.get("/v1/themes", **filters)["count"]
    assert count == sample.get("/v1/themes/targets", **filters)["count"]
    assert count == len(read_csv(sample, "/v1/themes/texts.csv", **filters))
    path = f"/v1/themes/{themes[0]['id']}"
    assert sample.get(path, **filters)["count"] == themes[0]["count"]
    groups = read_pages(sample, f"{path}/groups", "groups", limit=3, **filters)
    assert (len(groups), sum(each["count"] for each in groups)) == (
        themes[0]["group_count"],
        themes[0]["count"],
    )
    texts = read_pages(sample, f"{path}/texts", "texts", group=groups[0]["id"], limit=25, **filters)
    assert len({text["id"] for text in texts}) == groups[0]["count"]


def test_rename_merge_hide_and_undo(sample):
    tweets = [
        {"id": f"yak{n}", "user": f"yak{n}", "text": f"@yakbikes {text}"}
        for n, text in enumerate(REQUESTS)
    ]
    sample.post("/v1/tweets", tweets)

    def list_themes(**parameters):
        sample.wait_until_up_to_date()
        themes = sample.get("/v1/themes", type="suggestion", target="@yakbikes", **parameters)
        return {theme["id"]: (theme["label"], theme["count"]) for theme in themes["themes"]}

    def update(theme_id, **body):
        return sample.client.patch(f"/v1/themes/{theme_id}", json=body).status_code

    wait_until(lambda: sample.wait_until_up_to_date()["annotation_lag"] == 0)
    original = list_themes()
    first, second, third = original
    assert update(first, name="=Accessories") == update(second, merge_into=first) == 202
    assert update(third, hidden=True) == 202
    assert list_themes() == list_themes(q="accessories") == {first: ("=Accessories", 3)}
    assert list(list_themes(hidden=True)) == [third]
    assert (
        read_csv(sample, "/v1/themes.csv", target="@yakbikes", type="suggestion")[0]["label"]
        == "'=Accessories"
    )
    other = sample.get("/v1/themes", type="complaint")["themes"][0]["id"]
    assert (
        update(first, merge_into=second) == update(first, merge_into=other) == update(first) == 422
    )
    assert update("t" + "0" * 16, hidden=True) == 404
    assert (
        update(first, name="")
        == update(second, merge_into="")
        == update(third, hidden=False)
        == 202
    )
    assert list_themes() == original


def test_alert_is_listed_and_loses_the_quotes_of_a_forgotten_user(sample):
    tips = [
        {
            "id": "calm",
            "user": "calm",
            "venue": "yak-cafe",
            "text": "Opens at 9",
            "time": "2024-01-01",
        }
    ]
    for n in range(6):
        text = f"The staff was rude and the service was terrible at table {n}"
        tips.append(
            {
                "id": f"y{n}",
                "user": f"y{n}",
                "venue": "yak-cafe",
                "text": text,
                "time": time.time() - 60,
            }
        )
    sample.post("/v1/tips", tips)

    def list_users():
        alerts = sample.get("/v1/alerts", venue="yak-cafe")["alerts"]
        return [quote["user"] for alert in alerts for quote in alert["quotes"]]

    user = wait_until(list_users)[0]
    assert sample.get("/v1/alerts", venue="elsewhere")["total"] == 0
    sample.client.delete(f"/v1/users/{user}")
    sample.wait_until_up_to_date()
    assert user not in list_users() != []
