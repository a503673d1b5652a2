"""The AsyncAPI document of the Kafka topics, generated from the types of their events."""

from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from streams.alerts import Alert
from streams.events.ingestion import KEY_FIELDS
from streams.events.schemas import EVENT_SCHEMAS, SuggestionTweet
from streams.log.cluster import Cluster
from streams.pipeline.annotated_events import AnnotatedEvent
from streams.view.responses import CheckInPrediction

_OUTPUT_SCHEMAS: dict[str, type] = {
    "suggestion-tweets": SuggestionTweet,
    "topic-suggestions": CheckInPrediction,
    "alerts": Alert,
    "annotated-events": AnnotatedEvent,
}
_DESCRIPTION = (
    "The Kafka topics that tipcast's workers read and write. Input topics also accept other JSON "
    "through --field-map, Kafka Connect and Debezium envelopes, and with --schema-registry, Avro "
    "and JSON Schema in Confluent's wire format."
)
_DEAD_LETTER_HEADERS = {
    "tipcast-error": "Why the record was rejected.",
    "tipcast-kind": "The event type of its topic.",
    "tipcast-topic": "The topic that it came from.",
    "tipcast-partition": "Its partition there.",
    "tipcast-offset": "Its offset there.",
    "tipcast-timestamp": "Its timestamp there, in epoch milliseconds.",
}
_DEAD_LETTER = {
    "name": "DeadLetter",
    "summary": "A record that a worker rejected, with its original key, value and headers.",
    "contentType": "application/octet-stream",
    "headers": {
        "type": "object",
        "properties": {
            name: {"type": "string", "description": description}
            for name, description in _DEAD_LETTER_HEADERS.items()
        },
    },
    "payload": {"type": "string", "format": "binary"},
}


def build_asyncapi_document(cluster: Cluster) -> dict[str, Any]:
    types = EVENT_SCHEMAS | _OUTPUT_SCHEMAS
    references, definitions = TypeAdapter.json_schemas(
        [(event_type, "validation", TypeAdapter(schema)) for event_type, schema in types.items()],
        ref_template="#/components/schemas/{model}",
    )
    schemas = definitions["$defs"]
    messages: dict[str, Any] = {
        event_type: _build_message(
            event_type, references[event_type, "validation"], schemas[schema.__name__]
        )
        for event_type, schema in types.items()
    } | {"dead-letters": _DEAD_LETTER}
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "tipcast",
            "version": version("tipcast"),
            "description": _DESCRIPTION,
        },
        "defaultContentType": "application/json",
        "servers": {"kafka": {"host": cluster.servers.split(",")[0], "protocol": "kafka"}},
        "channels": {
            event_type: {
                "address": cluster.get_topic_name(event_type),
                "messages": {message["name"]: message},
            }
            for event_type, message in messages.items()
        },
        "operations": {
            event_type: {
                "action": "receive" if event_type in EVENT_SCHEMAS else "send",
                "channel": {"$ref": f"#/channels/{event_type}"},
            }
            for event_type in messages
        },
        "components": {"schemas": schemas},
    }


def _build_message(
    event_type: str, reference: dict[str, Any], schema: dict[str, Any]
) -> dict[str, Any]:
    message = {
        "name": schema["title"],
        "summary": schema["description"],
        "payload": reference,
        "examples": [{"payload": example} for example in schema["examples"]],
    }
    if event_type in KEY_FIELDS:
        key = {"type": "string", "description": f"Preferably the event's {KEY_FIELDS[event_type]}."}
        message["bindings"] = {"kafka": {"key": key}}
    return message
