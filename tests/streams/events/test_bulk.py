"""Differential test: the Arrow path gives the same result as the per-record path."""

import copy
import json
import random

import pytest

from streams.events import bulk, decoding, limits
from streams.events.field_map import FieldMap
from streams.events.mapping import RecordMapper

NESTED = FieldMap(
    paths={"user": "actor.id", "text": "content.text", "time": "meta.at"},
    constants={"venue": "elm"},
    passthrough=("meta.order", "shop"),
)
TIP = {"user": "u1", "venue": "v1", "text": "Fish &amp; chips", "time": "2024-01-02T12:00Z"}
CASES = {
    "flat": ("tips", None, TIP | {"stars": 4}),
    "serialized": (
        "tips",
        NESTED,
        TIP | {"passthrough": {"b": 1, "a": "x"}, "tipcast_mapped": True},
    ),
    "field map": (
        "tips",
        NESTED,
        {"actor": {"id": 7}, "content": {"text": "Soup"}, "meta": {"at": 1.7e12, "order": "o1"}},
    ),
    "nested synonyms": ("tips", None, TIP | {"user": {"id": "7"}, "venue": {"id": 1, "name": "E"}}),
    "tweets": (
        "tweets",
        None,
        {"id": 570306133677760513, "text": "a &lt; b", "time": 1_704_196_800},
    ),
    "friends": ("friends", None, {"user_id": "007", "friend_id": "é"}),
    "check-ins": ("check-ins", None, {"user": "u1", "business_id": "v1", "id": None, "stars": 4.5}),
}
KEYS = [
    *("user", "userId", "venue", "text", "id", "tip_id", "time", "date", "full_text", "friend"),
    *(
        "friends",
        "shop",
        "lat",
        "address",
        "edited_at",
        "passthrough",
        "tipcast_rejected",
        "string",
    ),
]
VALUES = [
    *(None, None, True, 0, -1, 7, 2.0, 2.5, 1e12, 10**18, 10**30, float("nan"), [], {"a": 1}),
    *("", " ", "x", "\0", '"', "\ud800", "😀", "}\n{", "x" * 257, "é" * 200, "1704196800"),
    *("2024-01-02", "2024-01-02 12:00:00", "2024-01-02T12:00:00.123456+05:30", "2024-02-30"),
    *("1969-12-31T00:00:00Z", "2024-01-02T12:00:00.1234567Z", "01/02/2024", "2024-01-02T24:00"),
    *("9999-12-31", "Anonymous", {"string": "x"}, "x" * (limits.MAX_TEXT_CHARACTERS + 1)),
]
CORRUPTIONS = [
    lambda record: record + record,
    lambda record: record + b"\n" + record,
    lambda record: record[:-1],
    lambda record: record[:-1] + b', "text": "twice"}',
    lambda record: record.replace(b": ", b":\n"),
    lambda record: record.replace(b'": "', b'": "\xff'),
    lambda record: b"",
]


def mutate_record(rng, event):
    if rng.random() < 0.1:
        return rng.choice(CORRUPTIONS)(json.dumps(event).encode())
    event = copy.deepcopy(event)
    for _ in range(rng.choice([1, 1, 2])):
        parent = rng.choice([event, event, *(v for v in event.values() if isinstance(v, dict))])
        key = rng.choice(rng.choice([KEYS, list(parent) or KEYS]))
        parent[key] = copy.deepcopy(rng.choice(VALUES))
        if rng.random() < 0.2:
            del parent[key]
    return json.dumps(event).encode()


def describe_batch(decoded):
    return repr(decoded.table.to_pylist()), decoded.positions.tolist(), decoded[2:]


@pytest.mark.parametrize(("event_type", "field_map", "event"), CASES.values(), ids=CASES)
def test_bulk_and_per_record_paths_agree(event_type, field_map, event, monkeypatch):
    monkeypatch.setattr(decoding, "BULK_RECORD_COUNT", 2)
    monkeypatch.setattr("time.time", lambda: 1.8e9)
    mapper, decoder = (
        RecordMapper(event_type, field_map),
        decoding.EventDecoder({event_type: field_map}),
    )
    rng, valid, bulk_count = random.Random(3), json.dumps(event).encode(), 0
    reader = bulk.BulkReader(mapper)
    assert reader.read_columns([valid, valid])
    for _ in range(300):
        values = [mutate_record(rng, event) if rng.random() < 0.6 else valid for _ in range(3)]
        bulk_count += values[0] != values[1] and bool(reader.read_columns(values[:2]))
        expected = decoding.decode_each(mapper, values)
        assert describe_batch(decoder.decode(event_type, values)) == describe_batch(expected), (
            values
        )
    assert bulk_count > 20


def test_rare_keys_stay_on_the_bulk_path():
    values = [
        json.dumps(TIP | ({"id": 7, "app": {"v": [1]}} if n == 77 else {})).encode()
        for n in range(99)
    ]
    assert bulk.BulkReader(RecordMapper("tips")).read_columns(values)[
        "id"
    ].drop_null().to_pylist() == ["7"]


def test_partial_records_are_not_joined():
    valid = b'{"text":"one"}'
    decoded = decoding.decode("tweets", [valid, b'{"text":', b'"two"}', valid + valid])
    assert [position for position, _ in decoded.rejects] == [1, 2, 3]
