import json

import pytest

from streams.events.decoding import decode
from streams.events.ingestion import serialize_events

TIP = {"user": "u1", "venue": "v1", "text": "Get the chowder."}


def parse_values(batch):
    return [json.loads(value) for _, value in batch.records]


def list_reasons(batch):
    return [(index, rejection.reason) for index, rejection in batch.rejected]


def test_records_have_only_schema_fields():
    yelp = {"user_id": 7, "business_id": "b", "text": "a\ud800", "date": "1970-01-02", "likes": 3}
    expected = {
        "user": "7",
        "venue": "b",
        "text": "a\ufffd",
        "time": 86_400,
        "tipcast_mapped": True,
    }
    assert parse_values(serialize_events("tips", [yelp])) == [expected]


@pytest.mark.parametrize(
    ("event_type", "event", "key"),
    [
        ("tips", TIP, b"v1"),
        ("check-ins", TIP, b"v1"),
        ("venues", TIP, b"v1"),
        ("friends", {"user": "u1", "friend": "u2"}, b"u1"),
        ("tweets", TIP | {"id": 5}, b"5"),
        ("tweets", TIP, None),
        ("corrections", {"text": "x", "label": 1, "id": "5"}, b"5"),
    ],
)
def test_kafka_key(event_type, event, key):
    assert serialize_events(event_type, [event]).records[0][0] == key


def test_seeded_ids_are_deterministic_and_distinct():
    def list_ids(seed):
        batch = serialize_events("tips", [TIP, TIP | {"id": None}, {}, TIP | {"id": "own"}], seed)
        return [value["id"] for value in parse_values(batch)]

    assert list_ids("a") == list_ids("a")
    assert len(set(list_ids("a"))) == 4
    assert set(list_ids("a")) & set(list_ids("b")) == {"own"}


def test_rejection_record_survives_second_serialization():
    first = serialize_events("tips", [TIP, {"text": "private"}], "seed")
    assert (first.accepted_count, list_reasons(first)) == (1, [(1, "user is missing")])
    key, rejection_record = first.records[1]
    assert b"private" not in rejection_record
    assert serialize_events("tips", parse_values(first), "another seed").records == first.records
    decoded = decode("tips", [value for _, value in first.records])
    assert (len(decoded.table), decoded.rejects, decoded.rejection_records) == (
        1,
        [],
        [(1, key.decode(), None)],
    )


def test_other_event_types_have_no_rejection_record():
    batch = serialize_events("venues", [{}], "seed")
    assert (batch.records, list_reasons(batch)) == ([], [(0, "venue is missing")])


def test_each_tweet_of_a_page_counts_and_entities_are_decoded_once():
    batch = serialize_events(
        "tweets", [{"data": [{"text": "&amp;lt;"}, {"text": "b"}, {}]}], "seed"
    )
    assert (batch.accepted_count, list_reasons(batch)) == (2, [(0, "text is missing")])
    assert len({key for key, _ in batch.records}) == 3
    decoded = decode("tweets", [value for _, value in batch.records])
    assert decoded.table["text"].to_pylist() == ["&lt;", "b"]


def test_expansion_of_a_batch_is_bounded():
    user = {"user": "u", "friends": "f," * 30_000}
    batch = serialize_events("friends", [user, user, {"user": "u", "friend": "f"}])
    assert batch.accepted_count == 30_001
    assert list_reasons(batch) == [(1, "takes the batch past 50,000 events")]

    retweet = {"text": "RT…", "referenced_tweets": [{"type": "retweeted", "id": "9"}]}
    page = {"data": [retweet] * 100, "includes": {"tweets": [{"id": "9", "text": "x" * 20_000}]}}
    lengths = [len(value["text"]) for value in parse_values(serialize_events("tweets", [page]))]
    assert lengths == [20_000] + [3] * 99
