"""Workers that a test steps manually, on the real log and view of a stack."""

import time
from dataclasses import replace
from functools import cache
from weakref import WeakSet

import orjson
import redis

from services.sample import generate_sample_events
from services.stores import open_view
from services.worker import build_worker_config
from streams.events.ingestion import serialize_rows
from streams.events.mapping import RecordMapper
from streams.events.row_ids import RowIdGenerator
from streams.log import PARTITIONED_TYPES
from streams.view.layout import unpack_table
from streams.view.predictions import PredictionService
from streams.view.reader import ViewReader
from streams.view.reports import ReportService
from streams.worker.loop import Worker
from tests.support.stack import Stack

sample = cache(generate_sample_events)


def make_tips(count, first=0, ids=True):
    """Tips of the synthetic sample. Without ids, no duplicate check hides a second count."""
    pool = sample()["tips"]
    tips = [{**pool[n % len(pool)], "id": f"t{n}"} for n in range(first, first + count)]
    return tips if ids else [{**tip, "id": None} for tip in tips]


def make_tips_with_word(word, venue="harbor-oyster-bar", users=30):
    return [
        {"user": f"fan{n}", "venue": venue, "text": f"Get the {word} here", "id": f"{word}{n}"}
        for n in range(users)
    ]


def list_retained(event_type, *workers, columns=("text",)):
    """Return the sorted values of `columns` in the retained rows: tuples if there are several."""
    tables = (rows for worker in workers for rows in worker.task.state.store.iter_rows(event_type))
    rows = [
        tuple(row.values()) for table in tables for row in table.select(list(columns)).to_pylist()
    ]
    return sorted(rows if len(columns) > 1 else (value for (value,) in rows), key=str)


def _unpack_content(content):
    return str(unpack_table(content).to_pydict()).encode() if content[:6] == b"ARROW1" else content


class WorkerHarness(Stack):
    def __init__(self, directory, kafka=None, redis=None, **settings):
        defaults = {"topics": 10, "partitions": 2, "checkpoint_seconds": 0.2, "session_seconds": 2}
        super().__init__(directory, kafka, redis, **defaults | settings)
        self._group_members = WeakSet()
        #: Overrides fields of `Retention`.
        self.limits = {}

    @property
    def partitions(self):
        return sorted(key for key in self.log.list_offsets() if key.event_type in PARTITIONED_TYPES)

    def create_worker(self, partitions=None, group=None, before_write=lambda _: None, **settings):
        config = build_worker_config(self.settings.model_copy(update=settings))
        config = replace(config, poll_interval_seconds=0.1, idle_poll_interval_seconds=0.1)
        config = replace(config, retention=replace(config.retention, **self.limits))
        worker = Worker(config, self.log, self.view, group, before_write)
        if group:
            self._group_members.add(worker)
        worker.assign(self.partitions if partitions is None else partitions)
        return worker

    def step_until(self, *workers, until, seconds=90):
        deadline = time.monotonic() + seconds
        while not until():
            assert time.monotonic() < deadline, self.get_status()
            for worker in self._group_members.intersection(workers):
                self._report_consumer_positions(worker)
            time.sleep(min(0.02, *(worker.step() for worker in workers)))

    def _report_consumer_positions(self, worker):
        """Act as a consumer that has fetched everything and delivered nothing."""
        for state, source in worker.task.offsets.sources if worker.task else ():
            if source == state.partition and worker.task.offsets.get_lag(state, source):
                worker.enqueue_batch(source, [], worker.task.offsets.ranges[source].end)

    def run_until_idle(self, *workers):
        """Step until everything is processed, published, checkpointed and purged."""

        def is_idle(worker):
            task = worker.task
            return worker.up_to_date and not (task.needs_checkpoint or task.purge.is_pending)

        def is_done():
            status = all(map(is_idle, workers)) and self.get_status()
            is_settled = status and status.settled and not status.annotation_lag
            return is_settled and status.workers == len(workers)

        self.step_until(*workers, until=is_done)
        return self.get_status()

    def send_file(self, event_type, rows):
        """Append `rows` as `tipcast send` does for the rows of one file."""
        read_events = RecordMapper(event_type).read_events
        outcomes = ((line, event) for line, row in enumerate(rows) for event in read_events(row))
        self.log.append(event_type, serialize_rows(event_type, outcomes, RowIdGenerator()).records)

    def split_partitions(self):
        """Return the assignments of two workers that have one partition of tips each."""
        return [[key for key in self.partitions if key.number == number] for number in (0, 1)]

    def find_traces(self, *words):
        """Return the suffixes of the data directory's files that hold any word, and "redis"."""
        files = (path for path in self.settings.data_dir.rglob("*") if path.is_file())
        contents = [(path.suffix, _unpack_content(path.read_bytes())) for path in files]
        if self.settings.redis:
            client = redis.Redis.from_url(self.options["redis"])
            keys = client.keys(f"*{self.settings.group}*")
            contents += [
                ("redis", _unpack_content(row)) for key in keys for row in client.hvals(key)
            ]
        return {name for name, content in contents for word in words if word.encode() in content}

    def run_new_worker(self, **settings):
        """Run a new worker until it has settled."""
        return self.run_until_idle(self.create_worker(**settings))

    def open_reader(self):
        reader = ViewReader(open_view(self.settings))
        reader.load_latest()
        return reader

    def predict(self, user=None, venue=None):
        return PredictionService(self.open_reader()).predict([(user, venue)])[0]

    def open_reports(self):
        return ReportService(reader := self.open_reader(), PredictionService(reader))

    def predict_words(self, venue):
        return [entry["word"] for entry in self.predict(None, venue)["words"]]

    def read_outputs(self, event_type):
        return [orjson.loads(record.value) for record in self.read_records(event_type)]

    def list_checkpoint_files(self, pattern="*"):
        return sorted((self.settings.data_dir / "checkpoints").glob(f"*/{pattern}"))
