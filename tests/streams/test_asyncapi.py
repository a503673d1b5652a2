import jsonschema_rs

from streams.asyncapi import build_asyncapi_document
from streams.log import ALL_TYPES, INPUT_TYPES
from streams.log.cluster import Cluster

DOCUMENT = build_asyncapi_document(
    Cluster("kafka:9092", topic_prefix="my-", topic_names={"tips": "reviews"})
)


def test_every_public_topic_is_described_under_its_configured_name():
    channels, operations = DOCUMENT["channels"], DOCUMENT["operations"]
    assert set(channels) == set(ALL_TYPES) - {"controls", "repartition"}
    assert (channels["tips"]["address"], channels["tweets"]["address"]) == ("reviews", "my-tweets")
    assert {
        event_type for event_type in channels if operations[event_type]["action"] == "send"
    } == set(ALL_TYPES) - set(INPUT_TYPES)


def test_examples_match_their_schemas():
    for event_type in DOCUMENT["channels"].keys() - {"dead-letters"}:
        (message,) = DOCUMENT["channels"][event_type]["messages"].values()
        schema = message["payload"] | {"components": DOCUMENT["components"]}
        assert jsonschema_rs.is_valid(schema, message["examples"][0]["payload"]), event_type
        assert not jsonschema_rs.is_valid(schema, {"user": [], "venue": []}), event_type
