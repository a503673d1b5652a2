import datetime
import decimal
import json

import pytest

from streams.errors import DependencyUnavailableError
from streams.events.decoding import EventDecoder, decode
from streams.events.field_map import FieldMap
from streams.events.schema_registry import SchemaRegistry
from tests.services.cli.running import run_tipcast
from tests.streams.events.registry import RegistryServer, encode_avro
from tests.support.worker_harness import WorkerHarness


def build_record_schema(name, **field_types):
    fields = [{"name": field, "type": field_type} for field, field_type in field_types.items()]
    return {"type": "record", "name": name, "fields": fields}


ACTOR_SCHEMA = build_record_schema("Actor", key="long")
TIP_SCHEMA = build_record_schema(
    "Tip",
    id="string",
    member=ACTOR_SCHEMA,
    venue=["null", "string"],
    text="string",
    createdAt={"type": "long", "logicalType": "timestamp-millis"},
    stars={"type": "bytes", "logicalType": "decimal", "precision": 3, "scale": 1},
)
TIME = datetime.datetime(2024, 1, 2, tzinfo=datetime.UTC)
TIP = {"id": "t1", "member": {"key": 7}, "venue": "v", "text": "Good soup", "createdAt": TIME}
TIP["stars"] = decimal.Decimal("4.5")
EXPECTED = {"user": "7", "text": "Good soup", "time": TIME.timestamp(), "rating": 4.5}


@pytest.fixture
def registry():
    with RegistryServer() as server:
        yield server
        server.shutdown()


def create_decoder(url):
    return EventDecoder({"tips": FieldMap(paths={"user": "member.key"})}, SchemaRegistry(url))


def test_avro_json_schema_and_plain_json_share_a_topic(registry):
    avro_header, _ = registry.register_schema(TIP_SCHEMA)
    json_schema = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    json_header, _ = registry.register_schema(json_schema, schemaType="JSON")
    avro, plain = encode_avro(avro_header, TIP_SCHEMA, TIP), json.dumps(TIP, default=str).encode()
    invalid = [
        avro[:-3],
        avro + b"x",
        b"\0\x7f\0\0\0x",
        b"\0\x7f\0\0\0y",
        b"\0",
        json_header + b"{",
    ]
    decoded = create_decoder(registry.url).decode(
        "tips", [avro, json_header + plain, plain, *invalid]
    )
    assert decoded.table.select(list(EXPECTED)).to_pylist() == [EXPECTED] * 3
    causes = (
        ["does not match Avro"] * 2 + ["not in the schema registry"] * 2 + ["shorter", "not JSON"]
    )
    for (_, reason), cause in zip(decoded.rejects, causes, strict=True):
        assert cause in reason
    assert registry.request_count == 3
    assert "--schema-registry" in decode("tips", [avro]).rejects[0][1]


def test_schema_references_are_resolved(registry):
    _, subject = registry.register_schema(ACTOR_SCHEMA)
    schema = json.loads(json.dumps(TIP_SCHEMA).replace(json.dumps(ACTOR_SCHEMA), '"Actor"'))
    references = [{"name": "Actor", "subject": subject, "version": 1}]
    header, _ = registry.register_schema(schema, references=references)
    decoded = create_decoder(registry.url).decode("tips", [encode_avro(header, TIP_SCHEMA, TIP)])
    assert decoded.table.select(list(EXPECTED)).to_pylist() == [EXPECTED]


@pytest.mark.parametrize("status", [200, 401, 404, 503, None])
def test_registry_failure_is_an_outage_without_the_password(registry, status):
    registry.failure_status = status
    if status is None:
        registry.shutdown()
        registry.server_close()
    with pytest.raises(DependencyUnavailableError, match="schema registry") as error:
        create_decoder(registry.url).decode("tips", [b"\0\0\0\0\1x"])
    assert "secret" not in str(error.value)


def test_worker_retries_an_outage_and_applies_deletes(registry, tmp_path, kafka, redis_url):
    envelope = build_record_schema(
        "Change", before=["null", TIP_SCHEMA], after=["null", "Tip"], op="string"
    )
    header, _ = registry.register_schema(envelope)
    changes = [
        {"op": "c", "before": None, "after": TIP | {"id": tip_id}} for tip_id in ("t1", "t2", "t3")
    ] + [
        {"op": "u", "before": None, "after": TIP | {"text": "Better soup"}},
        {"op": "d", "before": TIP | {"id": "t3"}, "after": None},
        {"op": "c", "before": None, "after": TIP | {"member": {"key": 8}, "venue": None}},
    ]
    (field_map := tmp_path / "map.toml").write_text('[tips]\nuser = "member.key"')
    settings = {"field_map": field_map, "schema_registry": registry.url}
    with WorkerHarness(tmp_path, kafka, redis_url, **settings) as harness:
        harness.log.append(
            "tips", [(b"v", encode_avro(header, envelope, item)) for item in changes]
        )
        registry.failure_status = 503
        worker = harness.create_worker()
        harness.step_until(worker, until=lambda: registry.request_count >= 2)
        registry.failure_status = None
        status = harness.run_until_idle(worker)
        assert (status.retained_tips, status.edits, status.rejected) == (2, 1, 1)

        names = ("kafka", "topic_prefix", *settings)
        options = [f"--{name.replace('_', '-')}={harness.options[name]}" for name in names]
        assert (
            run_tipcast("dead-letters", "list", "--json", *options).json()["error"]
            == "venue is missing"
        )
        harness.send("deletions", [{"user": "8"}])
        assert run_tipcast("dead-letters", "list", "--json", *options).out == ""
        result = run_tipcast("dead-letters", "replay", "--kind=tips", "--set=venue=v", *options)
        assert result.out == "dead letters: 0 replayed, 0 still invalid\n"
