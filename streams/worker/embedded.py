"""The worker without Kafka: it owns every partition of a SQLite log."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streams.errors import FatalStateError
from streams.log import PARTITIONED_TYPES, Partition

PARTITIONS = tuple(Partition(event_type, 0) for event_type in PARTITIONED_TYPES)


class DataDirectoryLockedError(FatalStateError):
    """Another worker process has locked the data directory."""


@contextmanager
def lock_data_directory(directory: Path) -> Iterator[None]:
    """Hold an exclusive file lock, which the kernel also releases if the process is killed."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (directory / "worker.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DataDirectoryLockedError(
                f"Another tipcast is using {directory}. Stop it, or choose another --data-dir."
            ) from None
        yield
