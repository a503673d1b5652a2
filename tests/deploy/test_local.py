import socket

import pytest
import redis

from deploy.local import Kafka, MissingPrerequisiteError, Redis


def test_killed_server_restarts_on_its_port(tmp_path):
    with Redis(tmp_path) as server, redis.Redis.from_url(server.url) as client:
        assert client.set("key", "value")
        server.kill()
        with pytest.raises(redis.ConnectionError):
            client.ping()
        server.start()
        assert client.dbsize() == 0
    assert not server.is_running


def test_port_in_use_is_rejected(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as other,
        pytest.raises(MissingPrerequisiteError, match="in use"),
    ):
        Redis(tmp_path, other.getsockname()[1]).start()


@pytest.mark.parametrize(("server", "program"), [(Kafka, "java"), (Redis, "redis-server")])
def test_missing_program_is_named(server, program, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(MissingPrerequisiteError, match=f"{program} is not on the PATH"):
        server(tmp_path).start()
