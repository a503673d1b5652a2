"""Chooses redis-py's client by the URL's scheme: one server, Sentinel or Cluster."""

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode
from redis.connection import parse_url
from redis.retry import Retry

Client = redis.Redis | redis.RedisCluster

DEFAULT_PORTS = {"sentinel": 26379, "cluster": 6379}
CLIENT_OPTIONS: dict[str, Any] = {
    "socket_timeout": 2,
    "socket_connect_timeout": 1,
    "protocol": 2,
    # Reopens a connection that the server closed while it was idle. Callers retry outages.
    "retry": Retry(NoBackoff(), 1, (redis.ConnectionError,)),
}
INVALID_URL_MESSAGE = (
    "--redis must be a URL such as redis://:PASSWORD@HOST:6379/0, "
    "redis+sentinel://:PASSWORD@HOST:26379,HOST:26379/MASTER_NAME or "
    "redis+cluster://:PASSWORD@HOST:6379,HOST:6379, "
    "with any / # ? or @ in the password percent-encoded"
)


def build_client_factory(url: str) -> Callable[[], Client]:
    """Validate `url` without connecting; a cluster client connects when it is created."""
    try:
        return _build_client_factory(url)
    except (ValueError, KeyError):
        # The libraries' messages quote parts of the URL, which may include the password.
        raise ValueError(INVALID_URL_MESSAGE) from None


def _build_client_factory(url: str) -> Callable[[], Client]:
    parts = urlsplit(url)
    scheme, _, topology = parts.scheme.partition("+")
    if not topology:
        parse_url(url)  # type: ignore[no-untyped-call]
        return partial(redis.Redis.from_url, url, **CLIENT_OPTIONS)
    credentials, _, hosts = parts.netloc.rpartition("@")
    addresses = [_parse_address(host, DEFAULT_PORTS[topology]) for host in hosts.split(",")]
    url_options = parse_url(f"{scheme}://{credentials}@?{parts.query}")  # type: ignore[no-untyped-call]
    options = CLIENT_OPTIONS | url_options
    options["ssl"] = options.pop("connection_class", None) is redis.SSLConnection
    if topology == "cluster":
        return lambda: redis.RedisCluster(
            startup_nodes=[ClusterNode(*address) for address in addresses],  # type: ignore[no-untyped-call]
            require_full_coverage=False,
            **options,
        )
    master_name, _, database = parts.path.strip("/").partition("/")
    if not master_name:
        raise ValueError("no master name")
    sentinel_options = {
        name: value for name, value in options.items() if name.startswith(("socket_", "ssl"))
    } | {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    sentinel = redis.Sentinel(addresses, sentinel_kwargs=sentinel_options)
    return partial(sentinel.master_for, unquote(master_name), db=int(database or 0), **options)


def _parse_address(address: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{address}")
    if not parts.hostname:
        raise ValueError("no host")
    return parts.hostname, parts.port or default_port
