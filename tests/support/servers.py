"""Replicated Kafka and Redis, and an S3 server, all on loopback, for the fault tests."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import redis

from deploy.local import Kafka, Redis, Server, find_free_port
from deploy.local.server import HOST, require_program
from tests.support.stack import wait_until


@contextmanager
def run_kafka_cluster(directory, node_count=3):
    """Yield the brokers by node id. Each is a controller too, and holds a replica of each topic."""
    controllers = {node: f"{HOST}:{find_free_port()}" for node in range(1, node_count + 1)}
    brokers = {node: Kafka(directory / f"kafka-{node}") for node in controllers}
    for node, broker in brokers.items():
        broker.properties = {
            "node.id": node,
            "listeners": f"CLIENT://{broker.address},CONTROLLER://{controllers[node]}",
            "controller.quorum.voters": ",".join(f"{n}@{host}" for n, host in controllers.items()),
            "default.replication.factor": node_count,
            "offsets.topic.replication.factor": node_count,
            "min.insync.replicas": 2,
        }
    try:
        # A broker opens its port only once the controllers have a quorum.
        with ThreadPoolExecutor() as pool:
            list(pool.map(Kafka.start, brokers.values()))
        yield brokers
    finally:
        for broker in brokers.values():
            broker.kill()


def connect_to_redis(server):
    return redis.Redis.from_url(server.url)


class Sentinel(Server):
    def __init__(self, directory, master, password):
        super().__init__(directory)
        self._master, self._password = master, password

    def build_command(self):
        config = self.directory / "sentinel.conf"
        config.write_text(f"""
            bind {HOST}
            port {self.port}
            requirepass {self._password}
            sentinel monitor main {HOST} {self._master.port} 1
            sentinel down-after-milliseconds main 1000
        """)
        return [require_program("redis-server", "install Redis"), str(config), "--sentinel"]


@contextmanager
def run_redis_sentinel(directory):
    """Yield (url, master, replica). Nothing listens at the first address of the URL."""
    password = secrets.token_hex(8)
    with (
        Redis(directory / "master", settings={"repl-diskless-sync-delay": 0}) as master,
        Redis(directory / "replica") as replica,
    ):
        client = connect_to_redis(replica)
        client.replicaof(HOST, master.port)
        wait_until(lambda: client.info("replication")["master_link_status"] == "up")
        with Sentinel(directory / "sentinel", master, password) as sentinel:
            addresses = f"{HOST}:{find_free_port()},{sentinel.address}"
            yield (
                f"redis+sentinel://{addresses}/main/1?sentinel_password={password}",
                master,
                replica,
            )


@contextmanager
def run_redis_cluster(directory):
    """Yield two masters. The second owns every slot, so the first only redirects."""
    bus_ports = [find_free_port(), find_free_port()]
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(
                Redis(
                    directory / f"node-{port}",
                    settings={"cluster-enabled": "yes", "cluster-port": port},
                )
            )
            for port in bus_ports
        ]
        first, second = map(connect_to_redis, nodes)
        second.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        first.execute_command("CLUSTER", "MEET", HOST, nodes[1].port, bus_ports[1])
        for client in (first, second):
            wait_until(lambda c=client: b"state:ok" in c.execute_command("CLUSTER", "INFO"))
        yield nodes


class S3Server(Server):
    """SeaweedFS with one generated account and no telemetry."""

    def __init__(self, directory):
        super().__init__(directory)
        self._access_key, self._secret_key = secrets.token_hex(8), secrets.token_hex(16)
        self._port_options = [
            f"-{component}.{name}={find_free_port()}"
            for component in ("master", "volume", "filer")
            for name in ("port", "port.grpc")
        ]

    def stop(self):
        """A graceful shutdown takes about 30 seconds."""
        self.kill()

    @property
    def environment(self):
        """Variables that confine an AWS client to this server and account."""
        return {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": self._access_key,
            "AWS_SECRET_ACCESS_KEY": self._secret_key,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(self.directory / "no-config"),
            "AWS_SHARED_CREDENTIALS_FILE": str(self.directory / "no-credentials"),
        }

    def build_command(self):
        program = require_program("weed", "install SeaweedFS (conda-forge: seaweedfs)")
        credentials = [{"accessKey": self._access_key, "secretKey": self._secret_key}]
        identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
        config = self.directory / "s3.json"
        config.write_text(json.dumps({"identities": [identity]}))
        return [
            *(program, "server", "-s3", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *("-master.telemetry=false", "-master.volumeSizeLimitMB=64"),
            *("-volume.preStopSeconds=0", f"-s3.config={config}", f"-s3.port={self.port}"),
            *(f"-s3.port.grpc={find_free_port()}", "-s3.port.iceberg=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock", *self._port_options),
        ]
