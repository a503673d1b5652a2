"""The file that commits a checkpoint: a header line with format and checksum, then JSON."""

from typing import Any, NamedTuple

import orjson
from crc32c import crc32c
from pydantic import BaseModel, ValidationError

from streams.checkpoints.storage import CheckpointStorage
from streams.errors import FatalStateError
from streams.state.model_config import ModelConfig
from streams.state.partition import Progress
from streams.state.segment import Part

FORMAT = 2
SUFFIX = ".manifest"


class CorruptCheckpointError(Exception):
    """A file of a checkpoint is missing, truncated or corrupt."""


class Blob(NamedTuple):
    """An immutable file of a checkpoint."""

    name: str
    checksum: int


class ModelMetadata(BaseModel):
    """The state that all partitions of one worker share."""

    config: ModelConfig
    #: The topic model's priors and weights.
    state: dict[str, Any] | None = None
    model_version: int = 0
    saved_at: float = 0.0


class Manifest(BaseModel):
    progress: Progress
    segments: list[dict[Part, Blob]]
    model: ModelMetadata
    #: The hashes by which `LegacyIndex` recognizes the events of a migrated checkpoint.
    legacy_index: Blob | None = None
    #: The format of the segments' files.
    format: int = FORMAT

    @property
    def blobs(self) -> list[Blob]:
        blobs = [blob for files in self.segments for blob in files.values()]
        return [*blobs, self.legacy_index] if self.legacy_index else blobs


class _Header(BaseModel):
    format: int
    checksum: int | None = None


def list_manifest_names(directory: CheckpointStorage) -> list[str]:
    """Return the names newest first: by epoch, then by sequence number."""
    return sorted((name for name in directory.list_names() if name.endswith(SUFFIX)), reverse=True)


def encode_manifest(manifest: Manifest) -> bytes:
    body = manifest.model_dump_json(exclude={"format"}).encode() + b"\n"
    return _Header(format=FORMAT, checksum=crc32c(body)).model_dump_json().encode() + b"\n" + body


def read_manifest(directory: CheckpointStorage, name: str) -> Manifest:
    first_line, _, body = (directory.read(name) or b"").partition(b"\n")
    try:
        header = _Header.model_validate_json(first_line)
    except ValidationError as error:
        raise CorruptCheckpointError(f"{name} has no header") from error
    if header.format > FORMAT:
        raise FatalStateError(
            f"{directory.path}/{name} has format {header.format}, and this tipcast reads up to "
            f"{FORMAT}. Run the newer tipcast that wrote it, or restore an older backup."
        )
    if header.checksum != crc32c(body):
        raise CorruptCheckpointError(f"{name} fails its checksum")
    if header.format == 1:
        return _convert_format_1(directory.path.rpartition("/")[2], orjson.loads(body))
    return Manifest.model_validate_json(body)


def read_blob(directory: CheckpointStorage, blob: Blob) -> bytes:
    content = directory.read(blob.name)
    if content is None:
        raise CorruptCheckpointError(f"{blob.name} is missing")
    if crc32c(content) != blob.checksum:
        raise CorruptCheckpointError(f"{blob.name} fails its checksum")
    return content


def _convert_format_1(partition_name: str, fields: dict[str, Any]) -> Manifest:
    parts = {"events": "events", "seen": "dedup", "assignments": "assignments"}
    segments = [
        {part: files[name] for name, part in parts.items() if files[name]}
        for files in fields["segments"]
    ]
    progress = {
        "positions": {partition_name: (fields["topic_id"], fields["offset"])},
        "counters": fields["counts"],
    }
    model = fields["learning"] | {"config": fields["learning"]["recipe"]}
    return Manifest.model_validate(
        {"progress": progress, "segments": segments, "model": model, "format": 1}
    )
