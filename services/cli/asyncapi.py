"""`tipcast asyncapi`."""

from pydantic_core import to_json

from services.cli.options import with_settings
from services.cli.terminal import print_bytes
from services.settings import StoreSettings
from services.stores import build_kafka_cluster
from streams.asyncapi import build_asyncapi_document

_TOPIC_NAME_SETTINGS = {"kafka", "topic_prefix", "topic_names"}


@with_settings(StoreSettings, without=StoreSettings.model_fields.keys() - _TOPIC_NAME_SETTINGS)
def print_asyncapi(settings: StoreSettings) -> None:
    """Print the AsyncAPI document of the Kafka topics, as JSON."""
    cluster = build_kafka_cluster(
        settings.model_copy(update={"kafka": settings.kafka or "localhost:9092"})
    )
    assert cluster
    print_bytes(to_json(build_asyncapi_document(cluster), indent=2) + b"\n")
