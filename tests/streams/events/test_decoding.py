import json
import math
import random
import time

import pytest

from streams.events import limits
from streams.events.decoding import SCHEMAS, decode
from streams.events.ingestion import serialize_events
from streams.events.schemas import EVENT_SCHEMAS, EVENT_TYPES

TIP = {"user": "u1", "venue": "v1", "text": "Get the chowder."}
NOON = 1_704_196_800  # 2024-01-02T12:00:00Z


def encode_event(event):
    return event if isinstance(event, bytes) else json.dumps(event).encode()


def decode_rows(event_type, *events):
    decoded = decode(event_type, [encode_event(event) for event in events])
    assert decoded.rejects == []
    return decoded.table.to_pylist()


def drop_nulls(row):
    return {name: value for name, value in row.items() if value is not None}


@pytest.mark.parametrize("event_type", EVENT_TYPES)
def test_schema_example_decodes(event_type):
    (example,) = EVENT_SCHEMAS[event_type].__pydantic_config__["json_schema_extra"]["examples"]
    (row,) = decode_rows(event_type, example)
    assert all(row[name] == value for name, value in example.items() if name != "time")
    assert decode(event_type, []).table.schema == SCHEMAS[event_type]


@pytest.mark.parametrize(
    ("value", "expected"),
    [("007", "007"), (7, "7"), (7.0, "7"), (10**30 + 1, "1" + "0" * 29 + "1"), (" a ", " a ")],
)
def test_ids_are_opaque_and_integers_become_strings(value, expected):
    (row,) = decode_rows("tips", TIP | {"user": value, "id": value})
    assert (row["user"], row["id"]) == (expected, expected)


@pytest.mark.parametrize(
    "timestamp",
    [
        *(NOON, float(NOON), NOON * 10**3, NOON * 10**6, NOON * 10**9, str(NOON), f"{NOON}000"),
        *("2024-01-02T12:00:00Z", "2024-01-02 12:00", "2024-01-02T13:00:00.000+01:00"),
        *("2024-01-02 04:00:00 -0800", "2024-01-02 12:00:00 UTC", " 2024/01/02 12:00 PM "),
        *("Tue Jan 02 12:00:00 +0000 2024", "Tue, 02 Jan 2024 12:00:00 GMT", "Jan 2, 2024 12:00"),
        *("2024-01-02 04:00:00 PST", "Tue Jan 02 2024 14:00:00 GMT+0200", {"$date": NOON * 10**3}),
    ],
)
def test_unambiguous_time_formats_are_parsed(timestamp):
    assert decode_rows("tips", TIP | {"time": timestamp})[0]["time"] == NOON


@pytest.mark.parametrize("timestamp", ["13/01/2024 12:00", "1/13/2024 12:00 PM", "12:00 13.1.2024"])
def test_unambiguous_numeric_date_is_parsed(timestamp):
    assert decode_rows("tips", TIP | {"time": timestamp})[0]["time"] == NOON + 11 * 86_400


@pytest.mark.parametrize("absent", [None, "", math.nan])
def test_blank_optional_fields_are_absent(absent):
    (row,) = decode_rows("tips", TIP | {"id": absent, "time": absent})
    assert row["id"] is None
    assert math.isnan(row["time"])


@pytest.mark.parametrize("future", ["4000-01-01", "9999-12-31T00:00:00Z", "Dec 31, 6000"])
def test_future_time_is_now_after_any_number_of_serializations(future):
    before, event = time.time(), TIP | {"time": future}
    for _ in range(3):
        assert before <= decode_rows("tips", event)[0]["time"] <= time.time()
        event = json.loads(serialize_events("tips", [event]).records[0][1])


@pytest.mark.parametrize(
    ("invalid", "reason"),
    [
        ({"user": "u1", "text": "x"}, "venue is missing"),
        (TIP | {"user": ""}, "user is empty"),
        (TIP | {"user": True}, "user must be a string or a whole number"),
        (TIP | {"id": 1.5}, "id must be a string or a whole number"),
        (TIP | {"id": 5.703061336777605e17}, "id must be a string or a whole number"),
        (TIP | {"venue": "v" * 257}, "venue is longer than 256 characters"),
        (TIP | {"venue": 10**300}, "venue is longer than 256 characters"),
        (TIP | {"text": 5}, "text must be a string"),
        (TIP | {"text": "x" * 30_001}, "text is longer than 30,000 characters"),
        (TIP | {"time": "01/02/2024"}, "time could be day first or month first"),
        (TIP | {"time": "24-02-01"}, "time could be day first or month first"),
        (TIP | {"time": "31/02/2024"}, "time is no date when read day-first"),
        (TIP | {"time": -1}, "time is before 1970"),
        (TIP | {"time": True}, "time must be a string or a number"),
        (TIP | {"time": "March"}, "time is not a time"),
        (TIP | {"time": "2024-01-02 12:00 CST"}, "time has the zone CST"),
        (TIP | {"time": math.inf}, "time is not a time"),
        (TIP | {"time": 10**400}, "time "),
        (TIP | {"more": "x" * limits.MAX_EVENT_BYTES}, "larger than 1,000,000 bytes"),
        ([TIP], "an event must be a JSON object"),
        (b"[" * 100_000, "nested deeper than 200 levels"),
        (b'{"user": "u1", "venue": "v1", "text": "caf\xe9"}', "not JSON in UTF-8"),
        (b"", "not JSON in UTF-8"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_event_is_rejected_alone_with_reason(invalid, reason):
    decoded = decode("tips", [encode_event(TIP), encode_event(invalid), encode_event(TIP)])
    ((position, value),) = decoded.rejects
    assert (position, decoded.positions.tolist()) == (1, [0, 2])
    assert value.startswith(reason)
    assert len(value) < 100


def test_nesting_up_to_the_limit_is_accepted():
    depth = limits.MAX_NESTING - 1
    assert decode_rows("tips", TIP | {"more": json.loads("[" * depth + "]" * depth)})


@pytest.mark.parametrize(
    ("escaped", "expected"),
    [
        (rb"a\u0000b", "a\0b"),
        (b"a\0b", "a\0b"),
        (rb"cut \ud83d", "cut \ufffd"),
        (rb"\ude00 \ud83d\ude00 \\ud83d", "\ufffd 😀 \\ud83d"),
        ("寿司 &amp;".encode(), "寿司 &"),
        (b"", ""),
    ],
)
def test_nul_and_lone_surrogates_are_accepted(escaped, expected):
    assert (
        decode_rows("tips", b'{"user": "u", "venue": "v", "text": "%b"}' % escaped)[0]["text"]
        == expected
    )


def test_yelp_synonyms_and_lists():
    (tip,) = decode_rows("tips", {"user_id": "u", "business_id": "b", "text": "x", "date": NOON})
    assert (tip["user"], tip["venue"], tip["time"]) == ("u", "b", NOON)
    (venue,) = decode_rows("venues", {"business_id": "b", "categories": "Bars, Thai", "hours": {}})
    assert venue["categories"] == ["Bars", "Thai"]
    users = [{"user_id": "a", "friends": "b, c"}, {"user_id": "d", "friends": "None"}]
    assert decode_rows("friends", *users) == [
        {"user": "a", "friend": "b"},
        {"user": "a", "friend": "c"},
    ]


def test_v1_retweet_has_full_text_of_original():
    original = {"text": "Add…", "extended_tweet": {"full_text": "Add maps &amp; times &amp;lt;"}}
    status = {
        "id": 1.5e18,
        "id_str": "1500000000000000001",
        "created_at": "Tue Jan 02 12:00:00 +0000 2024",
        "user": {"id": 5, "id_str": "5", "screen_name": "five"},
        "text": "RT @six: Ad…",
        "retweeted_status": original,
    }
    text = "RT @six: Add maps & times &lt;"
    expected = {"text": text, "user": "5", "handle": "five", "id": status["id_str"], "time": NOON}
    assert drop_nulls(*decode_rows("tweets", status)) == expected


@pytest.mark.parametrize("noun", ["tweet", "post"])
def test_v2_page_yields_full_text_of_each_tweet(noun):
    retweeted, quoted = ([{"type": relation, "id": "9"}] for relation in ("retweeted", "quoted"))
    page = {
        "data": [
            {"id": "1", "author_id": "a", "text": "RT @x: Ad…", "referenced_tweets": retweeted},
            {"id": "2", "author_id": "b", "text": "So true", "referenced_tweets": quoted},
            {"id": "3"},
            {"id": "4", "text": "Lo…", "note_tweet": {"text": "Long, see ?a=1&copy=2"}},
        ],
        "includes": {
            "tweets": [{"id": "9", "author_id": "x", "text": "Add maps"}],
            "users": [{"id": "a", "username": "Ann"}],
        },
    }
    page = json.loads(json.dumps(page).replace("tweets", f"{noun}s").replace("_tweet", f"_{noun}"))
    empty = {"meta": {"result_count": 0}}
    decoded = decode("tweets", [encode_event(event) for event in (empty, page, {"text": "plain"})])
    texts = ["RT @x: Add maps", "So true", "Long, see ?a=1&copy=2", "plain"]
    assert decoded.table["text"].to_pylist() == texts
    assert decoded.table["user"].to_pylist() == ["a", "b", None, None]
    expected = {"handle": "Ann", "retweeted_id": "9", "retweeted_user": "x"}
    assert decoded.table.select(list(expected)).to_pylist()[0] == expected
    assert (decoded.positions.tolist(), decoded.rejects) == ([1, 1, 1, 2], [(1, "text is missing")])


def test_deletions_and_corrections():
    both = {"user": "u", "tip": "t"}
    decoded = decode("deletions", [encode_event(event) for event in ({}, both, {"tip": 7})])
    assert [position for position, _ in decoded.rejects] == [0, 1]
    assert drop_nulls(*decoded.table.to_pylist()) == {"tip": "7"}
    labels = [{"text": "x", "label": label} for label in (True, 0, 1)]
    assert [row["label"] for row in decode_rows("corrections", *labels)] == [True, False, True]
    assert drop_nulls(*decode_rows("corrections", {"text": "x", "label": 1, "undo": True})) == {
        "text": "x",
        "undo": True,
    }
    assert decode("corrections", [b'{"text": "x"}']).rejects == [(0, "label is missing")]
    for deletion in ({"tip": "t", "venue": "v"}, {"tweet": "1"}, {"handle": "ann"}):
        assert drop_nulls(*decode_rows("deletions", deletion)) == deletion


def generate_json(rng, depth=0):
    names = "user venue text id id_str time label data includes tweets friends categories tip"
    names += " full_text retweeted_status referenced_tweets extended_tweet tipcast_rejected meta"
    names += " op after before payload schema rating passthrough account content reviews"
    choice = rng.random() + 0.25 * depth
    if choice < 0.7:
        return {name: generate_json(rng, depth + 2) for name in rng.sample(names.split(), 8)}
    if choice < 0.8:
        return [generate_json(rng, depth + 1) for _ in range(2)]
    return rng.choice(["x", "x", "", "\ud800", "1/2/3", 1, -1.5, 10**40, None, True, math.nan])


@pytest.mark.parametrize("event_type", ["tips", "venues", "corrections", "deletions", "tweets"])
def test_arbitrary_json_is_accepted_or_rejected(event_type):
    rng = random.Random(0)
    values = [generate_json(rng) for _ in range(1500)]
    decoded = decode(event_type, [encode_event(value) for value in values])
    positions = [
        *decoded.positions,
        *(entry[0] for entry in decoded.rejects + decoded.rejection_records),
    ]
    # Only an envelope or a page can hold no event.
    for position in set(range(len(values))) - set(positions):
        assert values[position].keys() & {"payload", "data", "tweets", "reviews"}
    assert len(decoded.table) == len(decoded.positions) > 0
