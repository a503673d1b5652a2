"""The connection options and topic names of a Kafka cluster."""

import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Cluster:
    servers: str
    group: str = "tipcast"
    topic_prefix: str = ""
    topic_names: Mapping[str, str] = field(default_factory=dict)
    partitions: int = 6
    session_timeout: float = 10.0
    tls: ssl.SSLContext | None = None
    mechanism: str = "SCRAM-SHA-512"
    username: str | None = None
    password: str | None = field(default=None, repr=False)

    def get_topic_name(self, event_type: str) -> str:
        return self.topic_names.get(event_type, self.topic_prefix + event_type)

    def get_client_options(self) -> dict[str, object]:
        """Return the connection arguments that kafka-python and aiokafka share."""
        protocol = "SSL" if self.tls else "PLAINTEXT"
        options: dict[str, object] = {
            "bootstrap_servers": self.servers.split(","),
            "client_id": "tipcast",
            "security_protocol": protocol,
            "ssl_context": self.tls,
        }
        if self.username:
            options |= {
                "security_protocol": f"SASL_{protocol}",
                "sasl_mechanism": self.mechanism,
                "sasl_plain_username": self.username,
                "sasl_plain_password": self.password,
            }
        return options
