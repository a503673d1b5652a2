"""The input mapping, on the Kafka route and through a producer (HTTP and `send`)."""

import json

import pytest

from streams.events.decoding import EventDecoder
from streams.events.field_map import load_field_maps
from streams.events.ingestion import serialize_events
from streams.events.mapping import RecordMapper
from streams.events.markup import clean_text

ISO, NOON = "2024-01-02T12:00:00Z", 1_704_196_800
TIP = {"user": "u", "venue": "v", "text": "Good soup", "id": "1", "time": NOON}
POST = {"user": "u", "text": "Add maps", "id": "1", "time": NOON}
VENUE_FIELDS = {"venue_name": "Elm", "address": "1 Elm St", "latitude": 42.5, "longitude": -71.5}
BLUESKY_POST = {
    "uri": "1",
    "author": {"did": "u"},
    "record": {"text": "Add maps", "createdAt": ISO},
}
STATUS = {"id": "1", "created_at": ISO, "account": {"id": "u", "acct": "ann"}}
LOCATION = {"address": "1 Elm St", "lat": 42.5, "lng": -71.5}
TIP_SHAPES = {
    "camel case": (
        {"userId": "u", "venueId": "v", "Text": "Good soup", "id": 1, "createdAt": ISO},
        {},
    ),
    "Avro JSON": (TIP | {"id": {"string": "1"}, "time": {"long": NOON * 1000}}, {}),
    "Kafka Connect": ({"schema": {"type": "struct"}, "payload": TIP}, {}),
    "Debezium in Connect": (
        {"schema": {}, "payload": {"op": "r", "after": TIP, "before": None}},
        {},
    ),
    "Debezium MongoDB": (
        {"op": "u", "after": json.dumps(TIP), "ts_ms": NOON * 1000},
        {"edited_at": NOON},
    ),
    "Foursquare": (
        TIP | {"user": {"id": "u"}, "venue": {"id": "v", "name": "Elm", "location": LOCATION}},
        VENUE_FIELDS,
    ),
    "Google Places": (
        {
            "result": {
                **{"place_id": "v", "name": "Elm", "formatted_address": "1 Elm St"},
                "geometry": {"location": LOCATION},
                "reviews": [
                    {"author_name": "u", "text": "Good soup", "id": 1, "time": NOON, "rating": 4}
                ],
            }
        },
        VENUE_FIELDS | {"rating": 4},
    ),
    "envelope keys in an event": (TIP | {"schema": "v2", "payload": None, "items": [{}]}, {}),
    "rating as text": (TIP | {"rating": "4,5 out of 5"}, {"rating": 4.5}),
    "invalid descriptive fields": (TIP | {"rating": "Like", "lat": 900, "address": {"a": 1}}, {}),
}
TWEET_SHAPES = {
    "Mastodon": (
        STATUS
        | {"content": '<p><span class="h">@<a href="/x">co</a></span></p><p>Add &lt;br&gt;</p>'},
        {"text": "@co\nAdd <br>", "handle": "ann"},
    ),
    "Mastodon boost": (
        STATUS
        | {"content": "", "reblog": {"id": "9", "content": "<p>Hi</p>", "account": {"acct": "bo"}}},
        {"text": "RT @bo: \nHi", "handle": "ann", "retweeted_id": "9"},
    ),
    "Mastodon archive": (
        {
            "id": "outbox.json",
            "orderedItems": [
                {"type": "Announce", "actor": "u", "object": "9"},
                {
                    "type": "Create",
                    "actor": "u",
                    "object": {
                        "id": "1",
                        "attributedTo": "u",
                        "published": ISO,
                        "content": "<p>Add maps</p>",
                    },
                },
            ],
        },
        {},
    ),
    "Bluesky feed": ({"feed": [{"post": BLUESKY_POST}], "cursor": "c"}, {}),
    "Bluesky Jetstream": (
        {"did": "u", "commit": {"collection": "c", "rkey": "k", "record": BLUESKY_POST["record"]}},
        {"id": "at://u/c/k"},
    ),
    "App Store Connect": (
        {
            "data": [
                {
                    "type": "customerReviews",
                    "id": "1",
                    "attributes": {
                        "rating": 2,
                        "body": "Add maps",
                        "reviewerNickname": "u",
                        "createdDate": ISO,
                    },
                }
            ]
        },
        {"rating": 2},
    ),
    "App Store RSS": (
        {
            "feed": {
                "entry": [
                    {
                        "author": {"name": {"label": "u"}},
                        "id": {"label": "1"},
                        "im:rating": {"label": "2"},
                        "content": {"label": "Add maps"},
                        "updated": {"label": ISO},
                    }
                ]
            }
        },
        {"rating": 2},
    ),
    "Google Play API": (
        {
            "reviews": [
                {
                    "reviewId": "1",
                    "authorName": "u",
                    "comments": [
                        {
                            "userComment": {
                                "text": "Add maps",
                                "starRating": 2,
                                "lastModified": {"seconds": str(NOON)},
                            }
                        }
                    ],
                }
            ]
        },
        {"rating": 2},
    ),
}
FIELD_MAP = """
[tips]
records = "batch.items"
user = "actor.id"
venue = "id"
id = "uid"
text = "parts[?type == 'text'] | [0].value"
passthrough = ["shop.region"]
dates = "day-first"

[tweets.set]
venue = "elm"
"""


@pytest.fixture(params=["kafka", "producer"])
def ingest(request):
    def decode_record(event_type, record, field_maps=None):
        """Return the rows without null fields, and the deletions."""
        values, deletions = [json.dumps(record).encode()], []
        if request.param == "producer":
            mapper = RecordMapper(event_type, (field_maps or {}).get(event_type))
            batch = serialize_events(event_type, [record], mapper=mapper)
            values, deletions = [value for _, value in batch.records], batch.deletions
        decoded = EventDecoder(field_maps).decode(event_type, values)
        assert (decoded.rejects, decoded.rejection_records) == ([], [])
        deletions += [message for _, message in decoded.deletions]
        tables = decoded.table, EventDecoder().decode("deletions", [v for _, v in deletions]).table
        return tuple(
            [
                {k: v for k, v in row.items() if v is not None and v == v}
                for row in table.to_pylist()
            ]
            for table in tables
        )

    return decode_record


@pytest.mark.parametrize(("record", "changes"), TIP_SHAPES.values(), ids=TIP_SHAPES)
def test_known_tip_shapes(ingest, record, changes):
    assert ingest("tips", record) == ([TIP | changes], [])


@pytest.mark.parametrize(("record", "changes"), TWEET_SHAPES.values(), ids=TWEET_SHAPES)
def test_known_tweet_shapes(ingest, record, changes):
    assert ingest("tweets", record) == ([POST | changes], [])


def test_foursquare_venue(ingest):
    record = {"id": "v", "name": "Elm", "location": LOCATION, "categories": [{"name": "Bar"}]}
    expected = {"venue": "v", "name": "Elm", "categories": ["Bar"]} | VENUE_FIELDS
    del expected["venue_name"]
    assert ingest("venues", record) == ([expected], [])


def test_change_data_capture_deletes(ingest):
    deletion = {"tip": "1", "venue": "v"}
    assert ingest("tips", {"op": "d", "before": TIP, "after": None}) == ([], [deletion])
    assert ingest("tips", TIP | {"__deleted": "true"}) == ([], [deletion])
    assert ingest("tips", {"op": "d", "before": {"id": 1, "venue": 0}}) == ([], [{"tip": "1"}])
    assert ingest("tweets", {"op": "d", "before": TIP}) == ([], [{"tweet": "1"}])
    moved = TIP | {"venue": "w"}
    assert ingest("tips", {"op": "u", "before": TIP, "after": moved}) == ([moved], [deletion])
    assert ingest("tips", {"schema": None, "payload": None}) == ([], [])


def test_field_map_is_applied_exactly_once(ingest, tmp_path):
    (path := tmp_path / "map.toml").write_text(FIELD_MAP)
    field_maps = load_field_maps(path)
    parts = [{"type": "photo", "value": "x"}, {"type": "text", "value": "Good soup"}]
    item = {"actor": {"id": "u"}, "id": "v", "uid": 1, "parts": parts, "date": "02/01/2024 12:00"}
    record = {"batch": {"items": [item]}, "shop": {"region": "north"}}
    assert ingest("tips", record, field_maps) == (
        [TIP | {"passthrough": '{"shop.region":"north"}'}],
        [],
    )
    assert ingest("tweets", POST, field_maps) == ([POST | {"venue": "elm"}], [])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tip]", "tip is not one of the tables"),
        ("[tips]\nusr = 'a'", "usr is unknown; the fields are user"),
        ("[tips]\nuser = 5", "tips.user: Input should be a valid string"),
        ("[tips]\nuser = 'a[0'", "not a JMESPath expression"),
        ("[tips]\ntimezone = 'Mars'", "timezone Mars is not"),
        ("[tips", "Expected"),
    ],
)
def test_invalid_field_map_error_names_the_cause(tmp_path, content, message):
    (path := tmp_path / "map.toml").write_text(content)
    with pytest.raises(ValueError, match=f"map.toml: .*{message}"):
        load_field_maps(path)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("don&#39;t<br />fish &amp;amp; chips<BR>", "don't\nfish &amp; chips"),
        ('<p>A <b>good</b> <a href="/x">pie</a></p>', "A good pie"),
        ("Bon\n\n(Translated by Google)\nGood", "Good"),
        *((text, text) for text in ["wait <5 min, >2 ok", "add a <video> tag", " a<b and c>d "]),
        *((text, text) for text in ["support the <b> tag", "?a=1&copy=2", "C:\\new", "I <3 it"]),
    ],
)
def test_clean_text(text, expected):
    assert clean_text(text) == expected
