"""Every setting of the worker and the service. Each is an option and a TIPCAST_* variable."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, HttpUrl, SecretStr, TypeAdapter, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from sampler.config import MAX_MIN_WORD_USERS, MAX_TOPICS, ModelName
from streams.log import ALL_TYPES

Port = Annotated[int, Field(ge=0, le=65535)]
StringList = Annotated[list[str], NoDecode]
KafkaName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]*$", max_length=200)]


class StoreSettings(BaseSettings):
    """The locations of the event log and the view."""

    model_config = SettingsConfigDict(
        env_prefix="TIPCAST_", env_ignore_empty=True, hide_input_in_errors=True
    )

    data_dir: Path = Field(
        Path("tipcast-data"), description="Holds the checkpoints, and the embedded queue and view."
    )
    kafka: str | None = Field(
        None,
        pattern=r"^[^\s,/@]+:\d+(,[^\s,/@]+:\d+)*$",
        description="Kafka's HOST:PORT, or several with commas. Without it, tipcast is embedded.",
    )
    redis: SecretStr | None = Field(
        None,
        description="Redis's URL: redis://, redis+sentinel:// or redis+cluster://; rediss for TLS.",
    )
    group: KafkaName = Field(
        "tipcast", min_length=1, description="The consumer group, and the prefix of Redis's keys."
    )
    topic_prefix: KafkaName = Field("", description="A prefix for every Kafka topic name.")
    topic_names: StringList = Field([], description="Other names for topics, as tips=reviews,...")
    partitions: int = Field(
        6, ge=1, le=1024, description="The partition count of new high-volume topics."
    )
    kafka_tls: bool = Field(False, description="Connect to Kafka over TLS.")
    kafka_ca_file: Path | None = Field(None, description="The CA of Kafka's certificate.")
    kafka_username: str | None = Field(None, description="The SASL user name. Enables SASL.")
    kafka_password: SecretStr | None = Field(None, description="The SASL password.")
    kafka_mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = Field(
        "SCRAM-SHA-512", description="The SASL mechanism."
    )
    log_level: Literal["debug", "info", "warning", "error"] = Field(
        "warning", description="The minimum log level."
    )

    @field_validator("topic_names", "allowed_hosts", mode="before", check_fields=False)
    @classmethod
    def _split_at_commas(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @field_validator("topic_names")
    @classmethod
    def _validate_topic_names(cls, pairs: list[str]) -> list[str]:
        for pair in pairs:
            event_type, _, name = pair.partition("=")
            if event_type not in ALL_TYPES or not name:
                raise ValueError(f"write KIND=NAME, where KIND is one of {', '.join(ALL_TYPES)}")
        return pairs

    @model_validator(mode="after")
    def _validate_credentials(self) -> Self:
        if bool(self.kafka_username) != bool(self.kafka_password):
            raise ValueError("--kafka-username and --kafka-password go together")
        return self


class ModelSettings(StoreSettings):
    """The model config. An omitted setting keeps the value that the checkpoints store."""

    model: ModelName | None = Field(None, description="The topic model.")
    topics: int | None = Field(None, ge=1, le=MAX_TOPICS, description="K, the number of topics.")
    lexicon: Path | None = Field(None, description="A file that extends the sentiment lexicon.")
    replace_lexicon: bool | None = Field(None, description="Use the --lexicon file alone.")


class MappingSettings(StoreSettings):
    field_map: Path | None = Field(
        None, description="A TOML file with the paths of the fields in your own JSON."
    )

    @field_validator("field_map")
    @classmethod
    def _validate_field_map(cls, path: Path | None) -> Path | None:
        if path:
            from streams.events.field_map import load_field_maps

            load_field_maps(path)
        return path


class DecoderSettings(MappingSettings):
    schema_registry: SecretStr | None = Field(
        None, description="A Schema Registry's URL, for Avro and JSON Schema records."
    )


class SharedSettings(MappingSettings):
    """Settings of both the worker and the service."""

    host: str = Field("127.0.0.1", description="The address to listen on.")
    classifier: Path | None = Field(
        None, description="A model from `tipcast train`. It is reloaded when the file changes."
    )
    encoder: str | None = Field(
        None,
        description="A directory with the base encoder, or `none`. By default it is downloaded.",
    )
    token: SecretStr | None = Field(None, description="The token that may read and write.")
    read_token: SecretStr | None = Field(None, description="A token that may only read.")


class CheckpointSettings(StoreSettings):
    checkpoints: str | None = Field(
        None, description="A directory or fsspec URL shared by all workers. Default: in --data-dir."
    )


class WorkerSettings(ModelSettings, CheckpointSettings, DecoderSettings, SharedSettings):
    metrics_port: Port | None = Field(
        None,
        description="The worker's /metrics and /livez: 9108, or a free port if 9108 is in use.",
    )
    half_life_days: float | None = Field(
        None, gt=0, allow_inf_nan=False, description="The age at which a tip has half its weight."
    )
    min_word_users: int = Field(
        3,
        ge=1,
        le=MAX_MIN_WORD_USERS,
        description="Users who must write a word before it is shown.",
    )
    word_filter: Path | None = Field(
        None, description="A file of words to keep out of labels, distinctive words and prompts."
    )
    max_tips: int = Field(
        10_000_000, ge=100, description="Tips that a worker retains; the oldest expire."
    )
    alert_webhook: SecretStr | None = Field(None, description="A URL to which alerts are posted.")
    annotated_events: bool = Field(
        False, description="Write each tip and tweet, with its analysis, to `annotated-events`."
    )
    checkpoint_seconds: float = Field(5, gt=0, le=3600, description="Time between checkpoints.")
    session_seconds: float = Field(
        10, ge=1, le=60, description="Kafka's session timeout for a worker."
    )
    stuck_seconds: float = Field(
        120, gt=0, description="Time without progress after which a worker exits."
    )

    @field_validator("alert_webhook")
    @classmethod
    def _validate_webhook(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            TypeAdapter(HttpUrl).validate_python(url.get_secret_value())
        return url or None


class ServiceSettings(SharedSettings):
    port: Port = Field(8000, description="The service's port.")
    processes: int = Field(1, ge=1, le=256, description="Server processes.")
    allowed_hosts: StringList = Field([], description="Allowed host names, besides loopback's.")
    max_lag: int = Field(5_000_000, ge=1, description="The lag above which new events get 429.")


class Settings(WorkerSettings, ServiceSettings):
    """The worker and the service together."""

    sample: bool = Field(False, description="Start with the synthetic sample.")
