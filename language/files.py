"""Atomic, durable replacement of a local file."""

import os
import uuid
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path` with `content`, and fsync the file and its directory, which must exist.

    A reader sees the old content or the new, never a part. A crash can leave a temporary file named
    `.<name>.<random>.part`. An `OSError` names `path`, not the temporary file.
    """
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        with temporary_path.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
        directory = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(directory)
        finally:
            os.close(directory)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        temporary_path.unlink(missing_ok=True)
