"""HTTP load generators for lookups: wrk for throughput, and a fixed-rate one for latency."""

import json
import re
import select
import socket
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np

from deploy.local.server import HOST, require_program

CONNECTION_COUNT = 64
TIMEOUT_SECONDS = 30
_CONTENT_LENGTH = re.compile(rb"content-length: (\d+)\r\n.*?(?<=\r\n\r\n)", re.DOTALL)


class Throughput(NamedTuple):
    request_count: int
    seconds: float
    error_count: int


class LookupLoad:
    """Requests a new (user, venue) pair each time, in the order that service.lua defines."""

    def __init__(self, user_count: int, venue_count: int) -> None:
        self._wrk = require_program("wrk", "install wrk (Debian: wrk)")
        self._user_count, self._venue_count = user_count, venue_count
        self._pair_index = 0

    def measure_throughput(self, port: int, seconds: int) -> Throughput:
        """Closed loop: each connection sends its next request when it has a response."""
        command = [
            *(self._wrk, f"-d{seconds}", f"-c{CONNECTION_COUNT}", "-t1"),
            *("--timeout", TIMEOUT_SECONDS, "-s", Path(__file__).with_name("service.lua")),
            *(f"http://{HOST}:{port}", "--", self._user_count, self._venue_count, self._pair_index),
        ]
        output = subprocess.check_output(list(map(str, command)))
        result = Throughput(**json.loads(output.splitlines()[-1]))
        if result.error_count:
            raise RuntimeError(f"{result.error_count} requests to port {port} failed")
        self._pair_index += result.request_count + CONNECTION_COUNT
        return result

    def measure_latency(self, port: int, seconds: int, rate: float) -> dict[str, float]:
        """Open loop at `rate` requests a second. Latency runs from each request's scheduled time,
        so that a stalled server cannot hide its delay by receiving fewer requests.
        """
        request_count, sent_count, latencies = round(rate * seconds), 0, []
        with ExitStack() as resources:
            idle = [
                resources.enter_context(socket.create_connection((HOST, port)))
                for _ in range(CONNECTION_COUNT)
            ]
            active: dict[socket.socket, tuple[float, bytearray]] = {}
            started_at = time.perf_counter()
            while len(latencies) < request_count:
                scheduled_at = started_at + sent_count / rate
                delay = scheduled_at - time.perf_counter()
                can_send = bool(idle) and sent_count < request_count
                if can_send and delay <= 0:
                    connection, sent_count = idle.pop(), sent_count + 1
                    connection.sendall(self._build_request())
                    active[connection] = scheduled_at, bytearray()
                timeout = max(delay, 0) if can_send else TIMEOUT_SECONDS
                readable, _, _ = select.select(list(active), [], [], timeout)
                if not (readable or can_send):
                    raise TimeoutError(f"port {port} sent no response in {TIMEOUT_SECONDS} s")
                for connection in readable:
                    if _receive_response(connection, active[connection][1]):
                        latencies.append(time.perf_counter() - active.pop(connection)[0])
                        idle.append(connection)
        median, p99 = (1000 * np.percentile(latencies, [50, 99])).round(2)
        return {"rate": round(rate), "median_ms": median, "p99_ms": p99}

    def _build_request(self) -> bytes:
        self._pair_index += 1
        user = self._pair_index * 7919 % self._user_count
        venue = (user * 104729 + self._pair_index // self._user_count) % self._venue_count
        path = f"/v1/suggestions/topics?user=u{user}&venue=v{venue}"
        return f"GET {path} HTTP/1.1\r\nHost: {HOST}\r\n\r\n".encode()


def _receive_response(connection: socket.socket, buffer: bytearray) -> bool:
    """Append the available bytes to `buffer`. True once it holds a complete 200 response."""
    buffer += (chunk := connection.recv(1 << 16))
    if not chunk or not buffer.startswith(b"HTTP/1.1 200"):
        raise RuntimeError(f"a lookup failed: {bytes(buffer[:200])!r}")
    headers = _CONTENT_LENGTH.search(buffer)
    return headers is not None and len(buffer) == headers.end() + int(headers[1])
