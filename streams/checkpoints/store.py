"""Fencing, loading and saving the checkpoints of one partition."""

import logging
import secrets
import time
from collections.abc import Callable, Iterable
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from crc32c import crc32c

from language.arrays import Int32Array, UInt64Array
from sampler.model import Assignments
from streams.checkpoints.manifest import (
    FORMAT,
    SUFFIX,
    Blob,
    CorruptCheckpointError,
    Manifest,
    ModelMetadata,
    encode_manifest,
    list_manifest_names,
    read_blob,
    read_manifest,
)
from streams.checkpoints.migration import build_legacy_hashes, convert_segment
from streams.checkpoints.storage import CheckpointStorage
from streams.errors import FatalStateError
from streams.log import OffsetRange, Partition
from streams.state.partition import PartitionState, Position, Progress
from streams.state.segment import PARTS, Part, Segment
from streams.state.topics import DOCUMENT_TYPES
from streams.view.layout import pack_table, unpack_table

logger = logging.getLogger(__name__)

#: Holds one empty file, named by the epoch of the partition's latest owner.
EPOCH_DIRECTORY = "owners"

GetAssignments = Callable[[Int32Array], Assignments]


class FencedError(Exception):
    """Another worker has acquired the partition, so this one must not write again."""


class SavedPart(NamedTuple):
    version: int
    #: None if the part is empty.
    blob: Blob | None


def generate_epoch(root: CheckpointStorage, partitions: Iterable[Partition]) -> int:
    """Return an epoch above that of every earlier owner of `partitions`.

    The clock keeps it increasing after a restore from a backup, and the random increment separates
    two workers whose clocks are behind.
    """
    directories = (root / str(partition) / EPOCH_DIRECTORY for partition in partitions)
    epochs = [int(name) for directory in directories for name in _list_epochs(directory)]
    return max(time.time_ns() // 1000, *epochs, 0) + 1 + secrets.randbelow(1000)


def _list_epochs(directory: CheckpointStorage) -> list[str]:
    return [name for name in directory.list_names() if name.isdigit()]


def read_legacy_hashes(root: CheckpointStorage, partition: Partition) -> UInt64Array:
    """Return the `LegacyIndex` entries of a partition that another worker may own."""
    directory = root / str(partition)
    # The owner may prune a checkpoint while it is being read, so the names are listed twice.
    for name in (name for _ in range(2) for name in list_manifest_names(directory)):
        try:
            return _read_legacy_hashes(directory, partition, read_manifest(directory, name))
        except CorruptCheckpointError:
            continue
    return np.empty(0, np.uint64)


def _read_legacy_hashes(
    directory: CheckpointStorage, partition: Partition, manifest: Manifest
) -> UInt64Array:
    if manifest.format == 1 and manifest.segments and partition.event_type in DOCUMENT_TYPES:
        return build_legacy_hashes(_read_segments(directory, partition, manifest))
    return _read_hashes(directory, manifest.legacy_index)


def _read_hashes(directory: CheckpointStorage, blob: Blob | None) -> UInt64Array:
    return np.frombuffer(read_blob(directory, blob) if blob else b"", "<u8")


def _read_segments(
    directory: CheckpointStorage, partition: Partition, manifest: Manifest
) -> list[Segment]:
    segments = []
    for files in manifest.segments:
        events = unpack_table(read_blob(directory, files["events"]))
        hashes = _read_hashes(directory, files.get("dedup"))
        if manifest.format == 1:
            segments.append(convert_segment(partition, files["events"].name, events, hashes))
        else:
            blob = files.get("annotations")
            annotations = unpack_table(read_blob(directory, blob)) if blob else None
            segments.append(Segment(events, annotations, hashes.reshape(-1, 2)))
    return segments


class CheckpointStore:
    """Keeps a partition's last two checkpoints, which share the files that did not change.

    Every file name starts with the owner's epoch. A successor uses a higher one, so it never reads
    what a fenced owner still writes. `before_write` is called before each write or deletion.
    """

    def __init__(
        self,
        root: CheckpointStorage,
        partition: Partition,
        epoch: int,
        before_write: Callable[[str], None],
    ) -> None:
        self._directory = root / str(partition)
        self._epochs = self._directory / EPOCH_DIRECTORY
        self._partition, self._before_write = partition, before_write
        self._epoch = f"{epoch:020}"
        self._sequence = count()
        #: The kept manifests by name, oldest first.
        self._manifests: dict[str, Manifest] = {}
        self._saved_parts: dict[Segment, dict[Part, SavedPart]] = {}
        self._legacy_index: Blob | None = None
        self._unsaved_legacy_hashes = b""
        self._has_saved = False

    @property
    def manifest(self) -> Manifest | None:
        return next(reversed(self._manifests.values()), None)

    @property
    def offset(self) -> int:
        return self._get_offset(self.manifest) if self.manifest else 0

    @property
    def fallback_offset(self) -> int:
        """The offset from which the log would be replayed if the last checkpoint were corrupt."""
        manifests = list(self._manifests.values())
        return self._get_offset(manifests[0]) if len(manifests) == 2 else 0

    def acquire_epoch(self) -> None:
        self._epochs.write(self._epoch, b"")
        for epoch in _list_epochs(self._epochs):
            if epoch < self._epoch:
                self._epochs.delete(epoch)

    def check_not_fenced(self) -> None:
        if max(_list_epochs(self._epochs), default="") > self._epoch:
            raise FencedError(f"another worker has acquired {self._partition}")

    def load(self, offsets: OffsetRange) -> PartitionState:
        """Load the newest valid checkpoint from which a log with `offsets` can be replayed."""
        is_corrupt = False
        for name in list_manifest_names(self._directory):
            try:
                manifest = read_manifest(self._directory, name)
                if is_corrupt and self._get_offset(manifest) < offsets.start:
                    break
                segments = _read_segments(self._directory, self._partition, manifest)
                hashes = _read_legacy_hashes(self._directory, self._partition, manifest)
            except CorruptCheckpointError as error:
                is_corrupt = True
                self._log_error("Falling back from a corrupt checkpoint: %s", error)
                continue
            self._manifests, self._legacy_index = {name: manifest}, manifest.legacy_index
            self._unsaved_legacy_hashes = b"" if self._legacy_index else hashes.tobytes()
            reusable_parts = PARTS if manifest.format == FORMAT else ("assignments",)
            self._saved_parts = {
                segment: {part: SavedPart(0, files.get(part)) for part in reusable_parts}
                for segment, files in zip(segments, manifest.segments, strict=True)
            }
            return PartitionState(
                self._partition, manifest.progress.model_copy(deep=True), segments
            )
        if is_corrupt and offsets.start > 0:
            raise FatalStateError(
                f"The checkpoints in {self._directory.path} are corrupt, and the log no longer "
                "holds the events to replay. Run `tipcast restore` with a backup, or remove that "
                "directory to continue without its events."
            )
        positions = {str(self._partition): Position(offsets.topic_id, 0)}
        return PartitionState(self._partition, Progress(positions=positions))

    def read_assignments(self, segment: Segment) -> Assignments | None:
        """Return a loaded segment's assignments. Without them, its documents are resampled."""
        if blob := self._saved_parts[segment]["assignments"].blob:
            try:
                table = unpack_table(read_blob(self._directory, blob))
            except CorruptCheckpointError as error:
                self._log_error("Resampling the topics of a segment: %s", error)
            else:
                lists = table["assignments"].combine_chunks()
                return Assignments(lists.offsets.to_numpy().copy(), lists.values.to_numpy().copy())
        return None

    def is_outdated(self, state: PartitionState) -> bool:
        """Whether `state` differs from the last checkpoint, or that has an earlier epoch."""
        return not (
            self._has_saved
            and self.manifest
            and self.manifest.progress == state.progress
            and list(self._saved_parts) == state.segments
            and all(self._is_saved(segment, part) for segment in state.segments for part in PARTS)
        )

    def save(
        self, state: PartitionState, model: ModelMetadata, get_assignments: GetAssignments
    ) -> None:
        self.check_not_fenced()
        if self._unsaved_legacy_hashes:
            self._legacy_index = self._write_blob(".legacy", self._unsaved_legacy_hashes)
            self._unsaved_legacy_hashes = b""
        # If the manifest cannot be written, the parts that were written do not count as committed.
        self._has_saved = False
        manifest = Manifest(
            progress=state.progress.model_copy(deep=True),
            segments=[self._write_segment(segment, get_assignments) for segment in state.segments],
            model=model,
            legacy_index=self._legacy_index,
        )
        name = self._write_blob(SUFFIX, encode_manifest(manifest)).name
        self._manifests = dict([*self._manifests.items(), (name, manifest)][-2:])
        self._saved_parts = {segment: self._saved_parts[segment] for segment in state.segments}
        self._has_saved = True
        self._prune_files()

    def _get_offset(self, manifest: Manifest) -> int:
        return manifest.progress.positions[str(self._partition)].offset

    def _log_error(self, message: str, error: Exception) -> None:
        event_type, number = self._partition
        logger.error(message, error, extra={"topic": event_type, "partition": number})

    def _is_saved(self, segment: Segment, part: Part) -> bool:
        saved = self._saved_parts[segment].get(part)
        return saved is not None and saved.version == segment.versions[part]

    def _write_segment(self, segment: Segment, get_assignments: GetAssignments) -> dict[Part, Blob]:
        saved_parts = self._saved_parts.setdefault(segment, {})
        for part in PARTS:
            if not self._is_saved(segment, part):
                content = _encode_part(segment, part, get_assignments)
                blob = self._write_blob(f".{part}", content) if content else None
                saved_parts[part] = SavedPart(segment.versions[part], blob)
        return {part: saved.blob for part, saved in saved_parts.items() if saved.blob}

    def _write_blob(self, suffix: str, content: bytes) -> Blob:
        blob = Blob(f"{self._epoch}-{next(self._sequence):010}{suffix}", crc32c(content))
        self._before_write(f"checkpoint {self._partition}")
        self._directory.write(blob.name, content)
        return blob

    def _prune_files(self) -> None:
        referenced = {blob.name for manifest in self._manifests.values() for blob in manifest.blobs}
        referenced |= {*self._manifests, EPOCH_DIRECTORY}
        unreferenced = set(self._directory.list_names()) - referenced
        # This check follows the listing: a successor writes files only after its epoch is visible.
        self.check_not_fenced()
        for name in sorted(unreferenced, key=lambda name: not name.endswith(SUFFIX)):
            self._before_write(f"checkpoint {self._partition}")
            self._directory.delete(name)


def _encode_part(segment: Segment, part: Part, get_assignments: GetAssignments) -> bytes:
    match part:
        case "events":
            return pack_table(segment.events)
        case "annotations" if segment.annotations is not None:
            return pack_table(segment.annotations)
        case "dedup":
            return segment.dedup_entries.astype("<u8").tobytes()
        case "assignments" if len(documents := segment.documents):
            lists = pa.LargeListArray.from_arrays(*get_assignments(documents))
            return pack_table(pa.table({"assignments": lists}))
    return b""
