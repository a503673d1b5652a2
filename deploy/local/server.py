"""A server process on loopback that can be stopped, killed and started again on its data."""

import random
import shutil
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from typing import Self

HOST = "127.0.0.1"
CACHE_DIRECTORY = Path(__file__).resolve().parents[2] / ".services"
START_TIMEOUT_SECONDS = 120
STOP_TIMEOUT_SECONDS = 30
#: Below the ephemeral range, in which any other socket could take a port before its server starts.
PORT_RANGE = range(20_000, 32_768)
_CANDIDATE_PORTS = cycle(random.SystemRandom().sample(PORT_RANGE, len(PORT_RANGE)))


class MissingPrerequisiteError(RuntimeError):
    """This machine cannot run the server; the message names the missing prerequisite."""


def require_program(program: str, advice: str) -> str:
    path = shutil.which(program)
    if path is None:
        raise MissingPrerequisiteError(f"{program} is not on the PATH: {advice}")
    return path


def find_free_port() -> int:
    """Return a port that can be bound now, and that this process has not returned recently."""
    for port in islice(_CANDIDATE_PORTS, len(PORT_RANGE)):
        with suppress(OSError), socket.create_server((HOST, port)):
            return port
    raise MissingPrerequisiteError(f"no port of {PORT_RANGE} is free")


class Server(ABC):
    """Keeps its data and its log in `directory`. As a context manager, it runs for the block."""

    def __init__(self, directory: Path, port: int | None = None) -> None:
        self.directory = directory.resolve()
        self.port = port or find_free_port()
        self.log = self.directory / "server.log"
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    @property
    def is_running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @abstractmethod
    def build_command(self) -> list[str]:
        """Write the configuration into `directory`, and return the command line."""

    def start(self) -> None:
        """Return once the server accepts connections."""
        try:
            socket.create_server((HOST, self.port)).close()
        except OSError as error:
            raise MissingPrerequisiteError(f"{self.address} is in use") from error
        self.directory.mkdir(parents=True, exist_ok=True)
        command = self.build_command()
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                command, cwd=self.directory, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        try:
            self._wait_for_port()
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shut down gracefully, with SIGTERM."""
        if self.process is not None:
            self.process.terminate()
            try:
                self.process.wait(STOP_TIMEOUT_SECONDS)
            finally:
                self.kill()

    def kill(self) -> None:
        """Crash the server with SIGKILL."""
        if self.process is not None:
            self.process.kill()
            self.process.wait()
            self.process = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def _wait_for_port(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self.is_running and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex((HOST, self.port)) == 0:
                    return
            time.sleep(0.02)
        last_lines = self.log.read_text(errors="replace")[-2000:]
        raise RuntimeError(f"{type(self).__name__} did not start; {self.log} ends:\n{last_lines}")
