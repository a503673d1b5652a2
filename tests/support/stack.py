"""Real tipcast processes on one store, for benchmarks and for tests."""

import os
import secrets
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from deploy.local import find_free_port
from services.settings import Settings
from services.stores import open_log, open_view
from streams.errors import DependencyUnavailableError
from streams.events.ingestion import serialize_events
from streams.log import Log, Record
from streams.view import View
from streams.view.manifest import parse_manifests, select_active_shards
from streams.view.status import Status, compute_status

Result = TypeVar("Result")


def wait_until(
    condition: Callable[[], Result | None], seconds: float = 120, every: float = 0.05
) -> Result:
    """Return the first truthy value of `condition`, retrying through outages."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if result := condition():
                return result
        except DependencyUnavailableError:
            pass
        time.sleep(every)
    raise TimeoutError(f"not within {seconds:g} seconds")


class Process(subprocess.Popen[bytes]):
    """A `tipcast` command, with its output in a file."""

    def __init__(self, arguments: Sequence[str], settings: dict[str, Any], output: Path) -> None:
        variables = {f"TIPCAST_{name.upper()}": str(value) for name, value in settings.items()}
        self._output = output
        with output.open("wb") as file:
            super().__init__(
                [sys.executable, "-m", "services.cli", *arguments],
                env=os.environ | variables,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )

    @property
    def output(self) -> str:
        return self._output.read_text()

    def stop(self, number: signal.Signals = signal.SIGTERM) -> int:
        self.send_signal(number)
        return self.wait(60)

    def get_peak_memory(self) -> float:
        """Return the peak resident set size, in MiB."""
        fields = Path(f"/proc/{self.pid}/status").read_text()
        return int(fields.partition("VmHWM:")[2].split()[0]) / 1024

    def get_cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Stack:
    """Embedded, or on `kafka` and `redis` with topics and keys of its own."""

    def __init__(
        self, directory: Path, kafka: str | None = None, redis: str | None = None, **settings: Any
    ) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self.port = directory, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.options = {"data_dir": directory / "data", "port": self.port, "metrics_port": 0}
        if kafka:
            name = f"t{secrets.token_hex(4)}"
            self.options |= {"kafka": kafka, "redis": redis, "group": name}
            self.options["topic_prefix"] = f"{name}."
        # Stage 2 is off unless a test passes `encoder=""`, which selects the default.
        self.options |= {"encoder": "none"} | settings
        self.processes: list[Process] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.stop(signal.SIGKILL)
        self.log.close()
        self.view.close()

    @property
    def settings(self) -> Settings:
        return Settings.model_validate(self.options)

    @cached_property
    def log(self) -> Log:
        return open_log(self.settings)

    @cached_property
    def view(self) -> View:
        return open_view(self.settings)

    def start(self, *arguments: str, **settings: Any) -> Process:
        output = self.directory / f"{len(self.processes)}-{arguments[0]}.log"
        self.processes.append(Process(arguments, self.options | settings, output))
        return self.processes[-1]

    def wait_until_serving(self, command: str = "up", **settings: Any) -> Process:
        """Start `up` or `serve`, and wait until it answers."""
        process = self.start(command, **settings)
        wait_until(lambda: "is running at" in process.output or process.poll() is not None, 240)
        if process.returncode is not None:
            raise RuntimeError(process.output)
        return process

    def send(self, event_type: str, events: Iterable[object]) -> None:
        self.log.append(event_type, serialize_events(event_type, events).records)

    def get_status(self) -> Status:
        ranges = self.log.list_offsets()
        return compute_status(
            select_active_shards(parse_manifests(self.view.read_manifests())), ranges
        )

    def wait_until_settled(self, seconds: float = 120, workers: int = 1) -> Status:
        def get_settled_status() -> Status | None:
            status = self.get_status()
            is_done = status.settled and status.workers == workers and not status.annotation_lag
            return status if is_done else None

        try:
            return wait_until(get_settled_status, seconds, every=0.1)
        except TimeoutError as error:
            outputs = "\n".join(process.output[-3000:] for process in self.processes[-4:])
            raise TimeoutError(f"not settled: {self.get_status()}\n{outputs}") from error

    def read_records(self, event_type: str) -> list[Record]:
        return list(self.log.iter_records(event_type))
