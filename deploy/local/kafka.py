"""One Apache Kafka node in KRaft mode, run from the jars that pom.xml names."""

import fcntl
import hashlib
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from deploy.local.security import Security
from deploy.local.server import (
    CACHE_DIRECTORY,
    HOST,
    MissingPrerequisiteError,
    Server,
    find_free_port,
    require_program,
)

POM = Path(__file__).with_name("pom.xml")
COPY_JARS_GOAL = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
CLUSTER_ID = "tipcast-local-clusterA"
MIN_JAVA_VERSION = 17

JAVA_OPTIONS = (
    "-Xmx512m",
    "-XX:+UseSerialGC",
    # The optimizing compiler would take a core from tipcast for the broker's first minutes.
    "-XX:TieredStopAtLevel=1",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)

SINGLE_NODE_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "CLIENT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    # Kafka's default is 6 seconds. The fault tests use shorter sessions.
    "group.min.session.timeout.ms": 1000,
    # Compaction starts at once, instead of after 45 seconds.
    "log.cleaner.backoff.ms": 500,
    "log.initial.task.delay.ms": 0,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    # A killed broker may register again only after its session has expired.
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 500,
}


class Kafka(Server):
    """With `security`, clients need TLS and SASL (PLAIN or SCRAM-SHA-512).

    `properties` extend or override the broker's configuration.
    """

    def __init__(
        self,
        directory: Path,
        port: int | None = None,
        security: Security | None = None,
        properties: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__(directory, port)
        self.security = security
        self.properties = properties or {}

    def build_command(self) -> list[str]:
        java = [find_java(), *JAVA_OPTIONS, "-cp", str(fetch_jars() / "*")]
        config = self.directory / "server.properties"
        properties = self._build_properties().items()
        config.write_text("".join(f"{name}={value}\n" for name, value in properties))
        if not (self.directory / "data" / "meta.properties").exists():
            self._format_storage(java, config)
        return [*java, "kafka.Kafka", str(config)]

    def _build_properties(self) -> dict[str, object]:
        controller = f"{HOST}:{find_free_port()}"
        protocol = "PLAINTEXT" if self.security is None else "SASL_SSL"
        return {
            **SINGLE_NODE_PROPERTIES,
            "log.dirs": self.directory / "data",
            "listeners": f"CLIENT://{self.address},CONTROLLER://{controller}",
            "listener.security.protocol.map": f"CLIENT:{protocol},CONTROLLER:PLAINTEXT",
            "controller.quorum.voters": f"1@{controller}",
            **({} if self.security is None else build_security_properties(self.security)),
            **self.properties,
        }

    def _format_storage(self, java: list[str], config: Path) -> None:
        command = [*java, "kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c", str(config)]
        if self.security is not None:
            account = f"name={self.security.username},password={self.security.password}"
            command += ["--add-scram", f"SCRAM-SHA-512=[{account}]"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"Kafka could not format its data:\n{result.stdout}{result.stderr}")


def build_security_properties(security: Security) -> dict[str, object]:
    name, password = security.username, security.password
    modules = "org.apache.kafka.common.security"
    return {
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "sasl.mechanism.inter.broker.protocol": "PLAIN",
        "listener.name.client.plain.sasl.jaas.config": (
            f"{modules}.plain.PlainLoginModule required "
            f'username="{name}" password="{password}" user_{name}="{password}";'
        ),
        "listener.name.client.scram-sha-512.sasl.jaas.config": (
            f"{modules}.scram.ScramLoginModule required;"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.key": read_as_one_line(security.key),
        "ssl.keystore.certificate.chain": read_as_one_line(security.certificate),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": security.certificate,
    }


def read_as_one_line(pem: Path) -> str:
    return " ".join(pem.read_text().splitlines())


def find_java() -> str:
    advice = f"install Java {MIN_JAVA_VERSION} or newer"
    java = require_program("java", advice)
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    if version is None or int(version[1]) < MIN_JAVA_VERSION:
        raise MissingPrerequisiteError(f"{java} cannot run Kafka: {advice}")
    return java


def fetch_jars() -> Path:
    """Return the directory of Kafka's jars, which Maven downloads on first use."""
    jars = CACHE_DIRECTORY / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    CACHE_DIRECTORY.mkdir(exist_ok=True)
    with (CACHE_DIRECTORY / "jars.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not jars.exists():
            maven, partial = require_program("mvn", "install Maven"), jars.with_suffix(".partial")
            command = [
                maven,
                "-B",
                "-q",
                "-f",
                str(POM),
                COPY_JARS_GOAL,
                f"-DoutputDirectory={partial}",
            ]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode:
                raise MissingPrerequisiteError(
                    f"Maven could not fetch Kafka: {result.stdout[:500]}"
                )
            partial.rename(jars)
    return jars
