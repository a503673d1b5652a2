"""Random sequences of operations, compared with the dictionary model in reference.py."""

import itertools
import random
import shutil
import time
from collections import Counter
from contextlib import suppress

import orjson
import pytest

from services.stores import get_checkpoints_url
from streams.checkpoints.backup import copy_checkpoints
from streams.checkpoints.storage import CheckpointStorage
from streams.state.controls import Rebuild, append_control
from streams.state.model_config import ModelConfigUpdate
from streams.view.predictions import PredictionService
from streams.view.reports import ReportService
from tests.faults.conftest import IS_LONG_RUN
from tests.faults.reference import Reference, get_identity
from tests.support.worker_harness import list_retained

USERS, VENUES = ["ann", "bob", "cat", "dan"], ["pier", "kettle", "elm"]
#: How often each operation occurs in a round.
OPERATIONS = Counter(
    send_events=12,
    resend_events=8,
    edit_event=12,
    retweet_event=5,
    correct_tweet=5,
    forget_user=2,
    forget_tip=4,
    rebuild_model=1,
    create_backup=1,
    restore_backup=1,
    kill_workers=2,
    rebalance_workers=1,
)


class SimulatedCrash(BaseException):
    """Ends a worker before a write, with no cleanup, as kill -9 does."""


class StateMachine:
    def __init__(self, harness, seed):
        self.harness, self.rng, self.reference = harness, random.Random(seed), Reference()
        self.is_kafka = bool(harness.settings.kafka)
        self.workers, self.sent, self.backup = [], [], None
        self.numbers = itertools.count()
        self.remaining_writes = -1
        #: A replay of the embedded queue does not count the records that a deletion erased.
        self.are_counters_exact = True
        self.start_workers()

    def before_write(self, _):
        self.remaining_writes -= 1
        if self.remaining_writes == 0:
            raise SimulatedCrash

    def choose_assignments(self):
        partitions = self.rng.sample(self.harness.partitions, len(self.harness.partitions))
        count = self.rng.choice([1, 2]) if self.is_kafka else 1
        return [partitions[index::count] for index in range(count)]

    def start_workers(self):
        self.workers = [
            self.harness.create_worker(partitions, before_write=self.before_write, topics=None)
            for partitions in self.choose_assignments()
        ]
        for worker in self.workers:
            worker.process_assignment_requests()

    def step_workers(self, count):
        for _ in range(count):
            time.sleep(min(0.02, self.rng.choice(self.workers).step()))

    def make_text(self):
        word = "zq" + "".join(chr(ord("a") + int(digit)) for digit in f"{next(self.numbers):04}")
        return self.rng.choice([f"@acme please add a {word} mode", f"Great {word} soup"])

    def append_event(self, event_type, event):
        """On Kafka, the partition and key have nothing to do with the event."""
        partitions = [self.rng.randrange(2)] if self.is_kafka else None
        self.harness.log.append(event_type, [(None, orjson.dumps(event))], partitions)
        self.reference.add_event(event_type, event)
        self.sent.append((event_type, event))
        # Events on different partitions are ordered by timestamps in milliseconds.
        time.sleep(0.002)

    def choose_retained(self, event_types):
        """Choose an event that is not a retweet, as (identity, event); None if there is none."""
        items = self.reference.events.items()
        items = [
            item for item in items if item[0][0] in event_types and "original_text" not in item[1]
        ]
        return self.rng.choice(items) if items else None

    def send_events(self):
        for _ in range(self.rng.randrange(1, 6)):
            event = {"id": f"e{self.rng.randrange(len(self.sent) + 3)}", "text": self.make_text()}
            event["user"], event_type = self.rng.choice(USERS), self.rng.choice(["tips", "tweets"])
            if event_type == "tips":
                event["venue"] = self.rng.choice(VENUES)
            if get_identity(event_type, event) not in self.reference.versions:
                self.append_event(event_type, event)

    def resend_events(self):
        for event_type, event in self.rng.sample(self.sent, min(5, len(self.sent))):
            self.append_event(event_type, event)

    def edit_event(self):
        if self.sent:
            event_type, event = self.rng.choice(self.sent)
            if "original_text" not in event:
                self.append_event(event_type, event | {"text": self.make_text()})

    def retweet_event(self):
        if item := self.choose_retained(["tweets"]):
            _, original = item
            retweet = {
                "id": f"r{next(self.numbers)}",
                "user": self.rng.choice(USERS),
                "text": f"RT @{original['user']}: {original['text']}",
                "original_user": original["user"],
                "original_text": original["text"],
            }
            self.append_event("tweets", retweet)

    def correct_tweet(self):
        if item := self.choose_retained(["tweets"]):
            text, label = item[1]["text"], self.rng.random() < 0.5
            self.harness.send("corrections", [{"text": text, "label": label}])
            self.reference.corrections[text] = label

    def forget_user(self):
        self.harness.send("deletions", [{"user": (user := self.rng.choice(USERS))}])
        self.reference.forget_user(user)

    def forget_tip(self):
        if item := self.choose_retained(["tips", "tweets"]):
            event_id, venue = item[1]["id"], self.rng.choice([None, item[1].get("venue")])
            self.harness.send("deletions", [{"tip": event_id, "venue": venue}])
            self.reference.forget_tip(event_id, venue)

    def rebuild_model(self):
        update = ModelConfigUpdate(topics=self.rng.randrange(2, 6))
        append_control(self.harness.log, Rebuild(rebuild=update))

    def create_backup(self):
        self.harness.step_until(
            *self.workers, until=lambda: self.harness.list_checkpoint_files("*/*.manifest")
        )
        self.backup = self.harness.directory / f"backup-{next(self.numbers)}"
        copy_checkpoints(self.get_storage(), CheckpointStorage(str(self.backup)))

    def restore_backup(self):
        """Without a backup, the checkpoints are lost and the whole log is replayed."""
        shutil.rmtree(self.harness.settings.data_dir / "checkpoints")
        if self.backup:
            copy_checkpoints(CheckpointStorage(str(self.backup)), self.get_storage())
        self.are_counters_exact &= self.is_kafka or not self.reference.deleted_texts
        self.start_workers()

    def get_storage(self):
        return CheckpointStorage(get_checkpoints_url(self.harness.settings))

    def kill_workers(self):
        self.remaining_writes = self.rng.randrange(1, 12)
        with suppress(SimulatedCrash):
            self.step_workers(20)
        self.remaining_writes = -1
        self.start_workers()

    def rebalance_workers(self):
        for worker in self.workers:
            worker.assign([])
            worker.step()
        self.start_workers()

    def check_served_state(self):
        status, reference = self.harness.run_until_idle(*self.workers), self.reference
        for event_type in ("tips", "tweets"):
            assert list_retained(event_type, *self.workers) == reference.list_texts(event_type)
        reader = self.harness.open_reader()
        served_corrections = {row["text"]: row["label"] for row in reader.list_corrections()}
        assert served_corrections == reference.corrections
        expected = Counter(venue for _, venue, _ in reference.events if venue)
        profiles = map(ReportService(reader, PredictionService(reader)).get_profile, VENUES)
        assert {each["venue"]: each["tips"] for each in profiles if each} == expected
        assert (status.retained_tips, status.gaps) == (expected.total(), 0)
        if self.are_counters_exact:
            names = ("tips", "tweets", "duplicates", "edits")
            assert Counter({name: getattr(status, name) for name in names}) == reference.counters

    def check_no_traces(self):
        view = self.harness.view
        self.harness.step_until(
            *self.workers, until=lambda: len(view.read_manifests()) == len(self.workers)
        )
        self.harness.run_until_idle(*self.workers)
        texts = {text for text in self.reference.deleted_texts if not text.startswith("RT ")}
        words = [word for text in texts for word in text.split() if word.startswith("zq")]
        assert self.harness.find_traces(*words) == set()


@pytest.mark.parametrize("seed", range(10 if IS_LONG_RUN else 1))
def test_served_state_matches_the_reference(harness, seed):
    machine = StateMachine(harness, seed)
    machine.rebuild_model()
    for _ in range(4 if IS_LONG_RUN else 1):
        for name in machine.rng.sample(list(OPERATIONS.elements()), OPERATIONS.total()):
            print(name)
            getattr(machine, name)()
            time.sleep(0.002)
            machine.step_workers(machine.rng.choice([0, 0, 0, 1, 4]))
        machine.check_served_state()
    machine.check_no_traces()
