"""`tipcast backup` and `tipcast restore`."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from services.cli.options import with_settings
from services.cli.terminal import print_stderr
from services.runner import claim_data_directory
from services.settings import CheckpointSettings
from services.stores import QUEUE_FILE, get_checkpoints_url
from streams.checkpoints.backup import copy_checkpoints
from streams.checkpoints.storage import CheckpointStorage

_UNUSED = CheckpointSettings.model_fields.keys() - {"data_dir", "kafka", "group", "checkpoints"}
Backup = Annotated[Path, typer.Argument(help="The backup's directory.")]


@with_settings(CheckpointSettings, without=_UNUSED)
def create_backup(directory: Backup, settings: CheckpointSettings) -> None:
    """Copy the checkpoints, and the embedded queue, to a new directory. tipcast may be running."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    source, target = (
        CheckpointStorage(get_checkpoints_url(settings)),
        CheckpointStorage(str(directory), "checkpoints"),
    )
    partition_count = copy_checkpoints(source, target)
    # The queue is copied last, so that it reaches at least as far as the checkpoints.
    if not settings.kafka:
        _copy_queue(settings.data_dir / QUEUE_FILE, directory / QUEUE_FILE)
    print_stderr(f"Backed up {partition_count} partitions to {directory}.")


@with_settings(CheckpointSettings, without=_UNUSED)
def restore_backup(
    directory: Backup,
    settings: CheckpointSettings,
    deletions_from: Annotated[
        Path | None, typer.Option(help="A later backup or data directory, to apply its deletions.")
    ] = None,
) -> None:
    """Restore a backup where there are no checkpoints. Workers then replay what came after it.

    An embedded queue that is already there is kept, since it has the later events and deletions.
    Otherwise the deletions of the latest backup beside this one are applied.
    """
    source = CheckpointStorage(str(directory), "checkpoints")
    if bool(settings.kafka) == (directory / QUEUE_FILE).exists():
        made = "without" if settings.kafka else "with"
        raise ValueError(f"{directory} is not a backup, or was made {made} --kafka.")
    if deletions_from and (settings.kafka or not _read_deletions_end(deletions_from)):
        raise ValueError("--deletions-from needs an embedded backup or data directory.")
    queue = settings.data_dir / QUEUE_FILE
    with claim_data_directory(settings):
        partition_count = copy_checkpoints(source, CheckpointStorage(get_checkpoints_url(settings)))
        is_queue_lost = not settings.kafka and not queue.exists()
        if is_queue_lost:
            _copy_queue(directory / QUEUE_FILE, queue)
            deletions_from = deletions_from or _find_later_backup(directory)
        if deletions_from:
            _copy_deletions(deletions_from / QUEUE_FILE, queue)
    print_stderr(f"Restored {partition_count} partitions.")
    if deletions_from:
        print_stderr(f"Applied the deletions in {deletions_from}.")
    if is_queue_lost:
        print_stderr(
            f"Warning: deletions made after {deletions_from or directory} was written are lost, "
            "and their data is served again. Repeat them with `tipcast forget`."
        )


def _connect_read_only(queue: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(f"{queue.resolve().as_uri()}?mode=ro", timeout=30, uri=True))


def _copy_queue(source: Path, target: Path) -> None:
    """The target appears complete or not at all."""
    with TemporaryDirectory(dir=target.parent) as scratch, _connect_read_only(source) as connection:
        connection.execute("VACUUM INTO ?", [str(copy := Path(scratch, QUEUE_FILE))])
        copy.rename(target)


def _read_deletions_end(directory: Path) -> tuple[str, int] | None:
    """Return the topic id and end offset of the deletions in a directory's queue, if it has one."""
    with suppress(sqlite3.Error, OSError), _connect_read_only(directory / QUEUE_FILE) as connection:
        [row] = connection.execute("SELECT id, end FROM topics WHERE kind = 'deletions'")
        return row[0], row[1]
    return None


def _find_later_backup(directory: Path) -> Path | None:
    """Return the sibling directory whose copy of the same queue has the most deletions."""
    topic_id, own_end = _read_deletions_end(directory) or ("", 0)
    ends = {
        sibling: end[1]
        for sibling in directory.resolve().parent.iterdir()
        if (end := _read_deletions_end(sibling)) and end[0] == topic_id and end[1] > own_end
    }
    return max(ends, key=ends.__getitem__, default=None)


def _copy_deletions(source: Path, target: Path) -> None:
    """Append the deletions of the queue `source` to `target`, with their original cutoff times."""
    from streams.log.sqlite import SqliteLog
    from streams.state.broadcast import read_deletions
    from streams.state.controls import encode_control

    # Opening a queue writes to it, so a copy is read.
    with TemporaryDirectory(dir=target.parent) as scratch:
        _copy_queue(source, copy := Path(scratch, QUEUE_FILE))
        tombstones = read_deletions(SqliteLog(copy)).export_tombstones()
        SqliteLog(target).append("controls", list(map(encode_control, tombstones)))
