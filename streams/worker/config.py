"""A worker's configuration."""

from dataclasses import dataclass, field
from pathlib import Path

from sampler.config import TopicModelConfig
from streams.events.decoding import EventDecoder
from streams.state.model_config import ModelConfigUpdate
from streams.state.retention import Retention


@dataclass(frozen=True)
class WorkerConfig:
    #: A directory or fsspec URL.
    checkpoints: str
    #: The config of a new model. Checkpoints that contradict it are rejected.
    config_update: ModelConfigUpdate = field(default_factory=ModelConfigUpdate)
    #: The options that may change at any start. The stored `ModelConfig` overrides model and K.
    model: TopicModelConfig = field(default_factory=TopicModelConfig)
    classifier: Path | None = None
    #: A directory, "none" for stage 1 alone, or None for the Hugging Face hub.
    encoder: str | None = None
    #: The URL to which each alert is posted.
    alert_webhook: str | None = field(default=None, repr=False)
    #: Whether to write the topic `annotated-events`.
    annotated_events: bool = False
    decoder: EventDecoder = field(default_factory=EventDecoder)
    retention: Retention = field(default_factory=Retention)
    checkpoint_seconds: float = 5.0
    #: How often to read the log's end offsets, deletions and controls.
    poll_interval_seconds: float = 0.05
    idle_poll_interval_seconds: float = 0.1
