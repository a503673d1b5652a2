"""Real Kafka and Redis on loopback, without Docker, for development, tests and benchmarks."""

from deploy.local.kafka import Kafka
from deploy.local.redis import Redis
from deploy.local.security import Security
from deploy.local.server import MissingPrerequisiteError, Server, find_free_port

__all__ = ["Kafka", "MissingPrerequisiteError", "Redis", "Security", "Server", "find_free_port"]
