"""The view in Redis: `{group}:manifests`, and a hash of rows `{group}:shard:<name>` for each shard.

The braces are a hash tag, which keeps all keys of a group in one slot of a Redis Cluster.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import chain, compress
from typing import Any

from redis import exceptions

from streams.errors import DependencyUnavailableError
from streams.view import Rows, ShardNotFoundError, ViewFullError
from streams.view.redis_client import build_client_factory

#: A command blocks all other clients, so a large write is split into several.
ARGUMENTS_PER_COMMAND = 1_000
#: A shard without a manifest expires, in case its writer crashed before the first commit.
UNCOMMITTED_TTL_SECONDS = 60

#: `staged` follows a write's rows in the replication stream, so a replica that was promoted
#: without them rejects the commit.
COMMIT_SCRIPT = """
local state = redis.call('HMGET', KEYS[2], 'sequence', 'staged')
if tonumber(state[1]) ~= tonumber(ARGV[2]) - 1 or state[2] ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[2], 'sequence', ARGV[2])
redis.call('PERSIST', KEYS[2])
redis.call('HSET', KEYS[1], ARGV[1], ARGV[3])
return 1
"""


class RedisView:
    def __init__(self, url: str, namespace: str) -> None:
        self._create_client = build_client_factory(url)
        self._prefix = f"{{{namespace}}}:"
        self._manifests_key = self._prefix + "manifests"

    def read_manifests(self) -> dict[str, bytes]:
        with _translate_errors():
            manifests = self._client.hgetall(self._manifests_key)
        return {name.decode(): manifest for name, manifest in manifests.items()}

    def read_rows(self, shard: str, keys: Sequence[bytes]) -> list[bytes | None]:
        with _translate_errors():
            rows: list[bytes | None] = self._client.hmget(self._get_key(shard), [*keys, "sequence"])
        if rows.pop() is None:
            raise ShardNotFoundError(shard)
        return rows

    def write(self, shard: str, sequence: int, manifest: bytes, rows: Rows) -> None:
        try:
            with _translate_errors():
                if sequence == 0:
                    self._drop_legacy_keys()
                self._write_rows(shard, sequence, rows)
                is_committed = self._commit_write(shard, sequence, manifest)
        except ViewFullError:
            if sequence == 0:
                with suppress(DependencyUnavailableError):
                    self.drop_shard(shard)
            raise
        if not is_committed:
            self.drop_shard(shard)
            raise ShardNotFoundError(shard)

    def drop_shard(self, shard: str) -> None:
        with _translate_errors():
            self._client.unlink(self._get_key(shard))
            self._client.hdel(self._manifests_key, shard)

    def erase_deleted_pages(self) -> None:
        """The operator manages Redis's own files."""

    def close(self) -> None:
        if client := vars(self).pop("_client", None):
            client.close()

    @cached_property
    def _client(self) -> Any:
        return self._create_client()

    def _get_key(self, shard: str) -> str:
        return f"{self._prefix}shard:{shard}"

    def _write_rows(self, shard: str, sequence: int, rows: Rows) -> None:
        key, pipeline = self._get_key(shard), self._client.pipeline(transaction=False)
        stored = list(chain.from_iterable(compress(rows.items(), rows.values())))
        deleted = [row_key for row_key, row in rows.items() if not row]
        if sequence == 0:
            pipeline.hset(key, "sequence", -1)
        for command, arguments in (("HSET", stored), ("HDEL", deleted)):
            for start in range(0, len(arguments), ARGUMENTS_PER_COMMAND):
                end = start + ARGUMENTS_PER_COMMAND
                pipeline.execute_command(command, key, *arguments[start:end])
                if sequence == 0:
                    pipeline.expire(key, UNCOMMITTED_TTL_SECONDS)
        pipeline.hset(key, "staged", sequence)
        pipeline.execute()

    def _commit_write(self, shard: str, sequence: int, manifest: bytes) -> bool:
        keys = self._manifests_key, self._get_key(shard)
        return bool(self._client.eval(COMMIT_SCRIPT, len(keys), *keys, shard, sequence, manifest))

    def _drop_legacy_keys(self) -> None:
        """Delete the view of tipcast 0.1, which holds users' text that no deletion would reach."""
        if self._client.exists(self._prefix + "heads"):
            for key in self._client.scan_iter(self._prefix + "share-*", count=1_000):
                self._client.unlink(key)
            self._client.unlink(self._prefix + "heads")


@contextmanager
def _translate_errors() -> Iterator[None]:
    """Redis's own messages may quote a command's arguments, so only the error type is reported."""
    try:
        yield
    except exceptions.OutOfMemoryError as error:
        raise ViewFullError("Redis has reached maxmemory") from error
    except exceptions.MovedError as error:
        raise DependencyUnavailableError(
            "Redis is a cluster: start --redis with redis+cluster://"
        ) from error
    except (exceptions.RedisError, exceptions.RedisClusterException) as error:
        raise DependencyUnavailableError(f"Redis failed: {type(error).__name__}") from error
