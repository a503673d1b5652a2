"""Runs docker-compose.yml's services as plain processes, where there is no Docker engine.

Commands, variables, secrets and health checks are the file's own. Only locations change: volumes
become directories, hosts become loopback and ports become free ones.
"""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import yaml

from deploy.local import Kafka, find_free_port

ROOT = Path(__file__).parents[2]
COMPOSE = yaml.safe_load((ROOT / "docker-compose.yml").read_text())
SERVICES = COMPOSE["services"]
DOCKERFILE = (ROOT / "deploy" / "Dockerfile").read_text()
IMAGE_SETTINGS = dict(re.findall(r"^ENV (TIPCAST_\w+)=(.*)$", DOCKERFILE, re.MULTILINE))
PORTS = ("6379", "8000", "9090", "9092", "9093", "9108", "19092")


def build_environment():
    """Put this Python's programs first on the PATH, and omit the developer's TIPCAST_* values."""
    variables = {
        name: value for name, value in os.environ.items() if not name.startswith("TIPCAST_")
    }
    return variables | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


class ComposeEmulator:
    def __init__(self, directory):
        self.directory = directory
        self.ports = {port: str(find_free_port()) for port in PORTS}
        self.processes = {}
        self.kafka = None
        for volume in [*COMPOSE["volumes"], "generated", "prometheus-config", "unmounted"]:
            (directory / volume).mkdir()
        for mount in SERVICES["secrets"]["volumes"]:
            volume, target = mount.split(":")
            (directory / "generated" / Path(target).name).symlink_to(directory / volume)

    def get_url(self, port):
        return f"http://127.0.0.1:{self.ports[str(port)]}"

    def read_secret(self, volume, name):
        return (self.directory / f"{volume}-secrets" / name).read_text()

    def read_log(self, service):
        return (self.directory / f"{service}.log").read_text()

    def localize_text(self, service, text):
        locations = {
            "/opt/tipcast": ROOT / "deploy",
            "/opt/tipcast/encoder": self.directory / "encoder",
            "/run/generated": self.directory / "generated",
            "/run/secrets": self.directory / "unmounted",
            "/var/lib/tipcast": self.directory / "unmounted",
        }
        for mount in SERVICES[service].get("volumes", []):
            source, target = mount.split(":")[:2]
            volume = "prometheus-config" if source == "./deploy/prometheus" else source
            locations[target] = self.directory / volume
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self.ports[port[0]], text)
        text = re.sub(rf"0\.0\.0\.0|\b({'|'.join(SERVICES)})(?=:\d)", "127.0.0.1", text)
        paths = "|".join(sorted(locations, key=len, reverse=True))
        return re.sub(rf"(?<![\w/])({paths})\b", lambda path: str(locations[path[0]]), text)

    def download_encoder(self):
        """Run the Dockerfile's download step."""
        step = re.search(r"^RUN \S+/python (.*encoder)$", DOCKERFILE, re.MULTILINE)[1]
        subprocess.run([sys.executable, *self.localize_text("worker", step).split()], check=True)

    def generate_secrets(self):
        self.run("secrets")
        redis = self.directory / "tipcast-secrets" / "TIPCAST_REDIS"
        redis.write_text(self.localize_text("worker", redis.read_text()))

    def start_kafka(self):
        properties = {
            name.removeprefix("KAFKA_").lower().replace("_", "."): self.localize_text(
                "kafka", value
            )
            for name, value in SERVICES["kafka"]["environment"].items()
        }
        self.kafka = Kafka(self.directory / "kafka", int(self.ports["9092"]), properties=properties)
        self.kafka.start()

    def start_prometheus(self):
        """Replace DNS discovery with a static target, and shorten the scrape interval."""
        source, copy = ROOT / "deploy" / "prometheus", self.directory / "prometheus-config"
        config = yaml.safe_load((source / "prometheus.yml").read_text())
        config["global"]["scrape_interval"] = "500ms"
        for job in config["scrape_configs"]:
            for names in job.pop("dns_sd_configs", []):
                job["static_configs"] = [{"targets": [f"{names['names'][0]}:{names['port']}"]}]
        (copy / "prometheus.yml").write_text(self.localize_text("prometheus", yaml.dump(config)))
        (copy / "alerts.yml").symlink_to(source / "alerts.yml")
        self.start("prometheus", "prometheus")

    def start(self, service, *entrypoint):
        command = [*entrypoint, *self._localize_command(service, SERVICES[service]["command"])]
        if SERVICES[service]["image"].startswith("tipcast:"):
            script = self.directory / f"{service}-entrypoint.sh"
            script.write_text(
                self.localize_text(service, (ROOT / "deploy/entrypoint.sh").read_text())
            )
            command = ["sh", script, *command]
        settings = IMAGE_SETTINGS | SERVICES[service].get("environment", {})
        settings = {name: self.localize_text(service, value) for name, value in settings.items()}
        with (self.directory / f"{service}.log").open("ab") as log:
            self.processes[service] = subprocess.Popen(
                command,
                cwd=self.directory,
                env=build_environment() | settings,
                stdout=log,
                stderr=log,
            )

    def run(self, service):
        self.start(service)
        assert self.processes[service].wait(150) == 0, self.read_log(service)

    def is_healthy(self, service):
        assert self.processes[service].poll() is None, self.read_log(service)
        form, *check = self._localize_command(service, SERVICES[service]["healthcheck"]["test"])
        command = ["sh", "-c", *check] if form == "CMD-SHELL" else check
        return subprocess.run(command, env=build_environment(), capture_output=True).returncode == 0

    def stop(self, service):
        """Send SIGTERM, then SIGKILL after a timeout, as Docker does. Return the exit code."""
        process = self.processes[service]
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(30)
        process.kill()
        return process.wait()

    def close(self):
        for service in reversed(self.processes):
            self.stop(service)
            print(f"{service}:\n{self.read_log(service)[-2000:]}")
        if self.kafka:
            self.kafka.kill()

    def _localize_command(self, service, arguments):
        return [self.localize_text(service, argument).replace("$$", "$") for argument in arguments]
