"""A directory of immutable files, on a local disk or any fsspec file system."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

import fsspec
from fsspec.implementations.local import LocalFileSystem

from language.files import write_atomically
from streams.errors import DependencyUnavailableError, FatalStateError

# The worker retries a failed checkpoint itself. With botocore's retries on top of s3fs's, one call
# would outlast the watchdog. An operator's own fsspec configuration takes precedence.
fsspec.config.conf.setdefault("s3", {}).setdefault(
    "config_kwargs", {"retries": {"total_max_attempts": 1}, "read_timeout": 10}
)


class CheckpointStorage:
    """The directory `subdirectories` below `url`. Methods raise `DependencyUnavailableError`."""

    def __init__(self, url: str, *subdirectories: str) -> None:
        self._url, self._subdirectories = url, subdirectories
        try:
            self._file_system, root = fsspec.core.url_to_fs(url)
        except ImportError as error:
            raise FatalStateError(f"--checkpoints needs another package: {error}") from None
        self.path = "/".join([root, *subdirectories])

    def __truediv__(self, name: str) -> "CheckpointStorage":
        return CheckpointStorage(self._url, *self._subdirectories, name)

    def list_names(self) -> list[str]:
        """Return the names of files and subdirectories; none if the directory does not exist."""
        self._file_system.invalidate_cache(self.path)
        with self._translate_errors(), suppress(FileNotFoundError):
            paths = self._file_system.ls(self.path, detail=False)
            return [PurePosixPath(path).name for path in paths]
        return []

    def read(self, name: str) -> bytes | None:
        """Return None if the file does not exist."""
        with self._translate_errors(), suppress(FileNotFoundError):
            return bytes(self._file_system.cat_file(f"{self.path}/{name}"))
        return None

    def write(self, name: str, content: bytes) -> None:
        """Write atomically and durably."""
        with self._translate_errors():
            self._file_system.makedirs(self.path, exist_ok=True)
            if isinstance(self._file_system, LocalFileSystem):
                write_atomically(Path(self.path, name), content)
            else:
                self._file_system.pipe_file(f"{self.path}/{name}", content)

    def delete(self, name: str) -> None:
        with self._translate_errors(), suppress(FileNotFoundError):
            self._file_system.rm_file(f"{self.path}/{name}")

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """fsspec's backends pass on their clients' own exceptions, which share no base class."""
        try:
            yield
        except Exception as error:
            cause = getattr(error, "strerror", None) or type(error).__name__
            raise DependencyUnavailableError(
                f"The checkpoints in {self.path} failed: {cause}"
            ) from error
