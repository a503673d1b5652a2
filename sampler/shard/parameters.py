"""The part of a shard that is published whole: configuration, priors, network and totals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np
import orjson

from language.arrays import Float32Array
from sampler.config import TopicModelConfig


class GlobalParameters(NamedTuple):
    config: TopicModelConfig
    #: `ModelState.revision`, summed over the shards.
    revision: int
    #: The time of the latest document, in seconds since the epoch; decay is relative to it.
    latest_time: float
    word_prior: float
    #: The number of documents that `network` was trained on, or 0.
    training_size: int
    network: Float32Array
    #: [3, topic] and [3], for the switch values VENUE, USER and SENTIMENT.
    topic_priors: Float32Array
    switch_priors: Float32Array
    #: [sentiment, topic]: token counts with the switch value SENTIMENT, and with any switch value.
    sentiment_switch_counts: Float32Array
    sentiment_topic_counts: Float32Array
    #: [sentiment]: document counts.
    sentiment_counts: Float32Array

    def to_bytes(self) -> bytes:
        """Serialize, or raise `ValueError` if a value is not finite or a prior is not positive."""
        fields = self._asdict()
        config = asdict(fields.pop("config"))
        for name, value in fields.items():
            if not np.isfinite(value).all():
                raise ValueError(f"{name} is not finite, so the model was not published")
        if self.word_prior <= 0 or self.topic_priors.min() <= 0 or self.switch_priors.sum() <= 0:
            raise ValueError("a prior is not positive, so the model was not published")
        return orjson.dumps({"config": config, **fields}, option=orjson.OPT_SERIALIZE_NUMPY)

    @staticmethod
    def from_bytes(content: bytes) -> GlobalParameters:
        fields = orjson.loads(content)
        fields["config"] = TopicModelConfig(**fields["config"])
        for name, value in fields.items():
            fields[name] = np.array(value, np.float32) if isinstance(value, list) else value
        return GlobalParameters(**fields)


def merge_parameters(shards: Sequence[GlobalParameters]) -> GlobalParameters:
    """Return the first shard's priors, the network with the most training, and summed counts.

    Without any shard, return the parameters of an empty model with one topic.
    """
    if not shards:
        ones, zeros = np.ones((3, 1), np.float32), np.zeros((3, 1), np.float32)
        config, network = TopicModelConfig(topic_count=1), np.zeros((0, 0), np.float32)
        return GlobalParameters(
            config, 0, 0.0, 1.0, 0, network, ones, ones.ravel(), zeros, zeros, zeros.ravel()
        )
    if len(topic_counts := {shard.config.topic_count for shard in shards}) > 1:
        raise ValueError(f"shards with topic counts {sorted(topic_counts)} cannot be merged")
    most_trained = max(shards, key=lambda shard: shard.training_size)
    return shards[0]._replace(
        revision=sum(shard.revision for shard in shards),
        latest_time=max(shard.latest_time for shard in shards),
        training_size=most_trained.training_size,
        network=most_trained.network,
        sentiment_switch_counts=np.sum([shard.sentiment_switch_counts for shard in shards], axis=0),
        sentiment_topic_counts=np.sum([shard.sentiment_topic_counts for shard in shards], axis=0),
        sentiment_counts=np.sum([shard.sentiment_counts for shard in shards], axis=0),
    )
