"""Corrupt, contradicted, unwritable and restored checkpoints."""

import logging
import resource
import shutil
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest

from streams import metrics
from streams.errors import FatalStateError
from streams.log import Partition
from streams.log.sqlite import RETAINED_INPUT_COUNT
from tests.support.worker_harness import make_tips


def write_two_checkpoints(harness):
    worker = harness.create_worker()
    for first, count in [(0, 900), (900, 100)]:
        harness.send("tips", make_tips(count, first, ids=False))
        harness.run_until_idle(worker)


def truncate_file(path):
    path.write_bytes(path.read_bytes()[:-9])


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("files", "corrupt_file"),
    [
        ("*.manifest", truncate_file),
        ("*.manifest", flip_bit),
        ("*.events", flip_bit),
        ("*.events", Path.unlink),
        ("*.dedup", flip_bit),
        ("*.assignments", truncate_file),
    ],
)
@pytest.mark.chaos_if_clustered
def test_corrupt_checkpoint_falls_back_to_the_previous_one(harness, caplog, files, corrupt_file):
    write_two_checkpoints(harness)
    corrupt_file(harness.list_checkpoint_files(f"tips-0/{files}")[-1])
    worker = harness.create_worker()
    harness.step_until(worker, until=lambda: worker.up_to_date)
    status = harness.run_until_idle(worker)
    assert (status.tips, status.retained_tips, status.gaps) == (1000, 1000, 0)
    errors = [record for record in caplog.records if record.levelno == logging.ERROR]
    assert errors[0].topic == "tips"


def test_corruption_that_cannot_be_replayed_is_fatal(embedded):
    write_two_checkpoints(embedded)
    embedded.log.release_records({Partition("tips", 0): 1000 + RETAINED_INPUT_COUNT})
    for path in embedded.list_checkpoint_files("tips-0/*.manifest"):
        flip_bit(path)
    with pytest.raises(FatalStateError, match="no longer holds the events"):
        embedded.create_worker().step()
    assert embedded.list_checkpoint_files("tips-0/*.events")


def test_newer_format_is_rejected_and_not_modified(embedded):
    write_two_checkpoints(embedded)
    path = embedded.list_checkpoint_files("tips-0/*.manifest")[-1]
    path.write_bytes(path.read_bytes().replace(b'"format":2', b'"format":3', 1))
    with pytest.raises(FatalStateError, match="has format 3"):
        embedded.create_worker().step()
    assert path.exists()


@pytest.mark.parametrize(
    ("setting", "cause"), [({"topics": 11}, "--topics 10"), ({"model": "vlda"}, "--model default")]
)
def test_contradicting_settings_are_rejected_with_the_cause(embedded, setting, cause):
    embedded.run_new_worker()
    with pytest.raises(FatalStateError, match=cause):
        embedded.create_worker(**setting).step()


def test_other_lexicon_is_rejected(embedded, tmp_path):
    embedded.run_new_worker()
    (tmp_path / "lexicon.tsv").write_text("meh\t-2\n")
    with pytest.raises(FatalStateError, match="another --lexicon"):
        embedded.create_worker(lexicon=tmp_path / "lexicon.tsv").step()


@contextmanager
def limit_file_size(size):
    """Writes then fail part of the way through, as they do on a full disk."""
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_worker_continues_on_a_full_disk_and_saves_later(clustered, capfd):
    def count_failures():
        return metrics.REGISTRY.get_sample_value("tipcast_failures_total", {"step": "checkpoint"})

    clustered.send("tips", make_tips(100, ids=False))
    worker = clustered.create_worker()
    clustered.run_until_idle(worker)
    clustered.send("tips", make_tips(2000, 100, ids=False))
    before, files = count_failures(), clustered.list_checkpoint_files("tips-0/*")
    with capfd.disabled(), limit_file_size(4096):
        clustered.step_until(
            worker, until=lambda: count_failures() > before and clustered.get_status().tips == 2100
        )
    assert clustered.list_checkpoint_files("tips-0/*") == files
    clustered.run_until_idle(worker)
    restarted = clustered.create_worker()
    restarted.step()
    assert restarted.task.state.topics.document_count == 2100
    assert restarted.task.checkpoints.unsaved_event_count == 0


@pytest.mark.chaos_if_clustered
def test_a_backup_of_a_running_worker_restores_and_catches_up(harness):
    write_two_checkpoints(harness)
    backup = str(harness.directory / "backup")
    assert harness.start("backup", backup).wait() == 0
    harness.send("tips", make_tips(50, 1000, ids=False))
    version = harness.run_new_worker().model_version
    rejected = harness.start("restore", backup)
    assert rejected.wait() == 1
    assert "is not empty" in rejected.output
    shutil.rmtree(harness.settings.data_dir / "checkpoints")
    assert harness.start("restore", backup).wait() == 0
    worker = harness.create_worker()
    worker.step()
    status = harness.run_until_idle(worker)
    assert (status.tips, status.retained_tips, status.gaps) == (1050, 1050, 0)
    assert status.model_version > version
