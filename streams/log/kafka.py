"""The log on Kafka. kafka-python manages topics and reads outside the consumer group."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any

import aiokafka.errors
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition, errors
from kafka.admin import OffsetSpec
from kafka.protocol.consumer import IsolationLevel

from streams.errors import AccessDeniedError, DependencyUnavailableError
from streams.log import (
    BROADCAST_TYPES,
    DEFAULT_READ_LIMIT,
    HIGH_VOLUME_TYPES,
    INPUT_TYPES,
    FetchResult,
    Log,
    Message,
    OffsetRange,
    Partition,
    RecordPredicate,
    RecordTooLargeError,
)
from streams.log.cluster import Cluster
from streams.log.producer import BatchProducer

REQUEST_TIMEOUT_MS, POLL_TIMEOUT_MS = 5_000, 100
AUTHORIZATION_ERRORS = (
    errors.TopicAuthorizationFailedError,
    aiokafka.errors.TopicAuthorizationFailedError,
)


class KafkaLog(Log):
    """Connects on first use, and accesses only the topics that a call names."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        options = cluster.get_client_options() | {"request_timeout_ms": REQUEST_TIMEOUT_MS}
        self._producer = BatchProducer(options)
        self._options = options | {
            "bootstrap_timeout_ms": REQUEST_TIMEOUT_MS,
            "reconnect_backoff_max_ms": 1_000,
        }
        self._lock = threading.Lock()
        self._verified_topics: set[str] = set()

    def append(
        self, event_type: str, messages: Sequence[Message], partitions: Sequence[int] | None = None
    ) -> None:
        topic = self._cluster.get_topic_name(event_type)
        with self._translate_errors(topic):
            if topic not in self._verified_topics:
                with self._lock:
                    self._describe_topics({topic: event_type})
            self._producer.send(topic, messages, partitions)

    def list_offsets(
        self, event_types: Iterable[str] = INPUT_TYPES
    ) -> dict[Partition, OffsetRange]:
        type_by_topic = {self._cluster.get_topic_name(name): name for name in event_types}
        with self._translate_errors(), self._lock:
            topic_ids = {
                TopicPartition(topic["name"], partition["partition_index"]): str(topic["topic_id"])
                for topic in self._describe_topics(type_by_topic)
                for partition in topic["partitions"]
            }
            starts, ends = (
                self._admin.list_partition_offsets(
                    dict.fromkeys(topic_ids, spec),
                    IsolationLevel.READ_COMMITTED,
                    REQUEST_TIMEOUT_MS,
                )
                for spec in (OffsetSpec.EARLIEST, OffsetSpec.LATEST)
            )
        return {
            Partition(type_by_topic[tp.topic], tp.partition): OffsetRange(
                starts[tp].offset, ends[tp].offset, topic_id
            )
            for tp, topic_id in topic_ids.items()
        }

    def read(
        self, partition: Partition, offset: int, limit: int = DEFAULT_READ_LIMIT
    ) -> FetchResult:
        tp = TopicPartition(self._cluster.get_topic_name(partition.event_type), partition.number)
        with self._translate_errors(tp.topic), self._lock:
            self._consumer.assign([tp])
            self._consumer.seek(tp, offset)
            for _ in range(REQUEST_TIMEOUT_MS // POLL_TIMEOUT_MS):
                fetched = self._consumer.poll(timeout_ms=POLL_TIMEOUT_MS, max_records=limit)
                position = self._consumer.position(tp, REQUEST_TIMEOUT_MS) or offset
                if position > offset:
                    return FetchResult(fetched.get(tp, []), position)
            raise errors.KafkaTimeoutError

    def release_records(self, offsets: dict[Partition, int]) -> None:
        """Other pipelines may read these topics, so the operator sets their retention."""

    def delete_records(
        self, event_type: str, predicate: RecordPredicate, start: int = 0
    ) -> int | None:
        """Kafka cannot delete single records; they expire with the topic's retention."""
        return None

    def close(self) -> None:
        self._producer.close()
        for name in ("_consumer", "_admin"):
            if client := vars(self).pop(name, None):
                client.close()

    @cached_property
    def _admin(self) -> KafkaAdminClient:
        return KafkaAdminClient(**self._options)

    @cached_property
    def _consumer(self) -> KafkaConsumer:
        return KafkaConsumer(
            **self._options,
            allow_auto_create_topics=False,
            auto_offset_reset="none",
            enable_auto_commit=False,
            fetch_max_wait_ms=20,
            isolation_level="read_committed",
            metrics_enabled=False,
        )

    def _describe_topics(self, type_by_topic: Mapping[str, str]) -> list[dict[str, Any]]:
        """Return the metadata of these topics, after creating the missing ones."""
        topics: list[dict[str, Any]] = self._admin.describe_topics(list(type_by_topic))
        if missing := {
            topic["name"]: self._get_topic_options(type_by_topic[topic["name"]])
            for topic in topics
            if topic["error_code"] == errors.UnknownTopicOrPartitionError.errno
        }:
            with self._translate_errors(*missing, operation="creating"):
                with suppress(errors.TopicAlreadyExistsError):
                    self._admin.create_topics(missing)
                self._admin.wait_for_topics(list(missing))
            topics = self._admin.describe_topics(list(type_by_topic))
        for topic in topics:
            if topic["error_code"]:
                with self._translate_errors(topic["name"]):
                    raise errors.for_code(topic["error_code"])
        self._verified_topics.update(type_by_topic)
        return topics

    def _get_topic_options(self, event_type: str) -> dict[str, object]:
        # The broker's clock orders a deletion and the events that it covers.
        configs = {"message.timestamp.type": "LogAppendTime"}
        if event_type in BROADCAST_TYPES:
            configs["retention.ms"] = "-1"
        partition_count = self._cluster.partitions if event_type in HIGH_VOLUME_TYPES else 1
        return {"num_partitions": partition_count, "configs": configs}

    @contextmanager
    def _translate_errors(self, *topics: str, operation: str = "accessing") -> Iterator[None]:
        try:
            yield
        except aiokafka.errors.MessageSizeTooLargeError as error:
            raise RecordTooLargeError(
                f"A record exceeds max.message.bytes of topic {topics[0]}"
            ) from error
        except (errors.KafkaError, aiokafka.errors.KafkaError) as error:
            # The topic may have been deleted, in which case the next append creates it.
            self._verified_topics.difference_update(topics)
            context = f" {operation} topic {', '.join(topics)}" if topics else ""
            is_denied = isinstance(error, AUTHORIZATION_ERRORS)
            raise (AccessDeniedError if is_denied else DependencyUnavailableError)(
                f"Kafka at {self._cluster.servers} failed{context}: {type(error).__name__}"
            ) from error
