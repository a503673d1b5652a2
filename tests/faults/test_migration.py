"""Data directories and backups of checkpoint format 1 open whole.

The fixtures hold synthetic data. `backup` was taken after the files in `inputs` were sent, with 5
tips and 2 tweets that have ids. `data` is the data directory after the user "ann" and the tip "t4"
were then deleted. `api-backup` has only events with ids.
"""

import csv
import itertools
import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.services.cli.running import run_tipcast
from tests.support.worker_harness import WorkerHarness, list_retained

FIXTURES = Path(__file__).parent / "format-1"
FILES = {"tips.csv": "tips", "dated-tips.csv": "tips", "tweets.csv": "tweets"}


@pytest.fixture
def migrated(tmp_path):
    shutil.copytree(FIXTURES / "data", tmp_path / "data")
    with WorkerHarness(tmp_path, topics=4) as harness:
        yield harness


def read_rows(name):
    return list(csv.DictReader((FIXTURES / "inputs" / name).read_text().splitlines()))


def assert_complete(harness):
    status = harness.run_until_idle(worker := harness.create_worker())
    assert (status.tips, status.tweets, status.suggestions, status.deleted) == (55, 6, 3, 4)
    assert (status.retained_tips, status.duplicates, status.gaps) == (53, 0, 0)
    assert list_retained("tweets", worker, columns=("aspect",)) == ["dark mode", "vegan menu"]
    assert list_retained("corrections", worker) == ["Good morning"]
    assert harness.predict("newcomer", "unopened")["basis"] == "friends+categories"
    assert harness.predict(None, "kettle")["topics"][0]["id"] == 0
    return worker


def test_data_directory_opens_whole_and_supports_edits_and_deletions(migrated):
    worker = assert_complete(migrated)
    migrated.send("tips", [{"id": "t0", "user": "u0", "venue": "pier", "text": "Fresh oysters"}])
    migrated.send("tips", [{"id": "t1", "user": "u1", "venue": "pier", "text": "Edited"}])
    migrated.send("tweets", [{"id": "w2", "user": "eve", "text": "Good morning"}])
    migrated.send("deletions", [{"tip": "t2", "venue": "pier"}, {"tip": "w1"}])
    status = migrated.run_until_idle(worker)
    assert (status.tips, status.tweets, status.duplicates, status.edits) == (55, 6, 3, 1)
    texts = list_retained("tips", worker)
    assert (texts.count("Fresh oysters"), texts.count("Edited")) == (2, 1)
    assert list_retained("tweets", worker, columns=("aspect",)) == ["vegan menu"]


@pytest.mark.parametrize("added_count", [0, 1, 50])
def test_file_sent_before_and_after_the_upgrade_counts_once(migrated, added_count):
    migrated.run_new_worker()
    added = [{"user": "new", "venue": "pier", "text": f"Row {n}"} for n in range(added_count)]
    for name, event_type in FILES.items():
        migrated.send_file(event_type, (added if "dated" not in name else []) + read_rows(name))
    migrated.send_file("tips", read_rows("tips.csv")[::-1] + read_rows("dated-tips.csv")[::-1])
    status = migrated.run_new_worker()
    assert (status.tips, status.tweets) == (55 + added_count, 6 + added_count)
    assert not migrated.find_traces("anzibarian")


def test_topic_name_stays_with_its_words_and_never_labels_an_unrelated_topic(migrated):
    def get_top_labels():
        migrated.run_new_worker()
        return [migrated.predict(None, venue)["topics"][0]["label"] for venue in ("pier", "kettle")]

    migrated.log.append("controls", [(b"control", b'{"topic": 0, "name": "Coffee"}')])
    seafood, coffee = get_top_labels()
    assert (coffee, "oysters" in seafood) == ("Coffee", True)
    shutil.rmtree(migrated.settings.data_dir / "checkpoints")
    migrated.send("tips", [row for row in read_rows("tips.csv") if row["venue"] == "pier"])
    assert "Coffee" not in get_top_labels()


def test_repeated_row_is_new_once_the_old_copies_are_matched(migrated):
    migrated.send_file("tips", [{"user": "u1", "venue": "pier", "text": "Great oysters again"}] * 3)
    assert migrated.run_new_worker().tips == 56


@pytest.mark.parametrize(
    ("name", "expected"), [("backup", (55, 6, 0, 57)), ("api-backup", (60, 2, 1, 61))]
)
def test_backup_opens_whole(tmp_path, name, expected):
    backup = shutil.copytree(FIXTURES / name, tmp_path / "backup")
    assert run_tipcast("restore", backup, "--data-dir", tmp_path / "new" / "data").code == 0
    with WorkerHarness(tmp_path / "new") as harness:
        status = harness.run_new_worker(topics=None)
        assert (status.tips, status.tweets, status.rejected, status.retained_tips) == expected
        assert harness.predict_words("pier")[0] == "oysters"


def migrate_until_write(directory, write_index):
    """Run a worker that kills itself just before its checkpoint write number `write_index`."""
    write_indices = itertools.count()

    def before_write(name):
        if name.startswith("checkpoint") and next(write_indices) == write_index:
            os.kill(os.getpid(), signal.SIGKILL)

    harness = WorkerHarness(directory, topics=4)
    harness.run_until_idle(harness.create_worker(before_write=before_write))


def test_migration_survives_kill_9_before_each_write(tmp_path, long_run):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__])
    # The short run stops the worker once, between the partitions.
    for write_index in itertools.count() if long_run else (12,):
        directory = tmp_path / str(write_index)
        shutil.copytree(FIXTURES / "data", directory / "data")
        child = context.Process(target=migrate_until_write, args=(directory, write_index))
        child.start()
        child.join(120)
        if child.exitcode == 0 and write_index > 30:
            break
        assert child.exitcode == -signal.SIGKILL
        with WorkerHarness(directory, topics=4) as harness:
            worker = assert_complete(harness)
            harness.send_file("tips", read_rows("tips.csv"))
            assert harness.run_until_idle(worker).tips == 55
