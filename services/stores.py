"""Builds the log, the view, the checkpoint URL and the model config from the settings."""

import ssl
from typing import TYPE_CHECKING

from services.settings import CheckpointSettings, DecoderSettings, ModelSettings, StoreSettings
from streams.log import Log
from streams.log.cluster import Cluster
from streams.state.model_config import ModelConfigUpdate
from streams.view import View

if TYPE_CHECKING:
    from streams.events.schema_registry import SchemaRegistry

QUEUE_FILE = "queue.sqlite"


def build_kafka_cluster(settings: StoreSettings) -> Cluster | None:
    if settings.kafka is None:
        return None
    use_tls = settings.kafka_tls or settings.kafka_ca_file
    return Cluster(
        servers=settings.kafka,
        group=settings.group,
        topic_prefix=settings.topic_prefix,
        topic_names=dict(pair.split("=", 1) for pair in settings.topic_names),
        partitions=settings.partitions,
        tls=ssl.create_default_context(cafile=settings.kafka_ca_file) if use_tls else None,
        mechanism=settings.kafka_mechanism,
        username=settings.kafka_username,
        password=settings.kafka_password.get_secret_value() if settings.kafka_password else None,
    )


def open_log(settings: StoreSettings) -> Log:
    if cluster := build_kafka_cluster(settings):
        from streams.log.kafka import KafkaLog

        return KafkaLog(cluster)
    from streams.log.sqlite import SqliteLog

    return SqliteLog(settings.data_dir / QUEUE_FILE)


def open_schema_registry(settings: DecoderSettings) -> "SchemaRegistry | None":
    from streams.events.schema_registry import SchemaRegistry

    url = settings.schema_registry
    return SchemaRegistry(url.get_secret_value()) if url else None


def open_view(settings: StoreSettings) -> View:
    if settings.redis:
        from streams.view.redis import RedisView

        return RedisView(settings.redis.get_secret_value(), settings.group)
    if settings.kafka:
        raise ValueError("--kafka needs --redis, such as --redis redis://127.0.0.1:6379")
    from streams.view.sqlite import SqliteView

    return SqliteView(settings.data_dir / "view.sqlite")


def get_checkpoints_url(settings: CheckpointSettings) -> str:
    """Return a separate directory for each consumer group, and one for the embedded queue."""
    root = settings.checkpoints or str(settings.data_dir / "checkpoints")
    return f"{root.rstrip('/')}/{'group-' + settings.group if settings.kafka else 'embedded'}"


def build_config_update(settings: ModelSettings) -> ModelConfigUpdate:
    lexicon = settings.lexicon.read_text("utf-8-sig") if settings.lexicon else None
    return ModelConfigUpdate(
        model=settings.model,
        topics=settings.topics,
        lexicon=lexicon,
        replace_lexicon=bool(settings.replace_lexicon) if settings.lexicon else None,
    )
