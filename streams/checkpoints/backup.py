"""Copies checkpoints while their workers may still be writing."""

from streams.checkpoints.manifest import (
    CorruptCheckpointError,
    list_manifest_names,
    read_blob,
    read_manifest,
)
from streams.checkpoints.storage import CheckpointStorage
from streams.errors import FatalStateError

MAX_ATTEMPTS = 5


def copy_checkpoints(source: CheckpointStorage, target: CheckpointStorage) -> int:
    """Copy and verify each partition's last checkpoint, and return the partition count.

    A partition's checkpoint is self-contained, so they need not be from the same moment.
    """
    partitions = [name for name in source.list_names() if list_manifest_names(source / name)]
    if not partitions:
        raise FatalStateError(f"There are no checkpoints in {source.path}")
    if target.list_names():
        raise FatalStateError(f"{target.path} is not empty; move it or choose another directory")
    for name in partitions:
        _copy_latest(source / name, target / name)
    return len(partitions)


def _copy_latest(source: CheckpointStorage, target: CheckpointStorage) -> None:
    # If a worker prunes the checkpoint that is being copied, the next attempt takes its successor.
    for remaining_attempts in reversed(range(MAX_ATTEMPTS)):
        name = list_manifest_names(source)[0]
        try:
            content = source.read(name) or b""
            blobs = read_manifest(source, name).blobs
            copied_names = set(target.list_names())
            for blob in blobs:
                if blob.name not in copied_names:
                    target.write(blob.name, read_blob(source, blob))
        except CorruptCheckpointError as error:
            if not remaining_attempts:
                raise FatalStateError(
                    f"The checkpoint in {source.path} is corrupt: {error}"
                ) from error
        else:
            target.write(name, content)
            return
