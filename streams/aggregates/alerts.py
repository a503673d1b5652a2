"""Raises alerts. Only the owner of the first partition of tips does, on a thread of its own."""

import logging
import threading
import time
from collections import deque
from contextlib import suppress

import httpx
import numpy as np
from pydantic_core import to_json

from classifier.inbox.bursts import DAY_SECONDS, find_bursts
from classifier.inbox.queries import Inbox
from language.word_filter import get_word_filter
from streams.aggregates.base import Aggregate, AggregateContext
from streams.alerts import Alert, create_records, describe_alerts
from streams.errors import DependencyUnavailableError
from streams.log import Partition
from streams.state.alert_controls import AlertDelivery, AlertRecord
from streams.state.controls import Control, encode_control
from streams.view import ShardNotFoundError, View
from streams.view.inbox import (
    CONTROLS_ADAPTER,
    CONTROLS_CHANGELOG,
    FIRST_TIMES_CHANGELOG,
    InboxControl,
    InboxReader,
    create_table_reader,
)
from streams.view.manifest import ShardManifest, parse_manifests, select_active_shards
from streams.view.writer import ShardWriter
from streams.worker.config import WorkerConfig

logger = logging.getLogger(__name__)

MAX_ALERTS = 10_000
#: Between two checks: at least this long, and this multiple of the last one's CPU time.
MIN_CHECK_INTERVAL_SECONDS, PAUSE_FACTOR = 2.0, 10
#: An unchanged inbox is checked again after this long, because the windows move.
MAX_CHECK_INTERVAL_SECONDS = 600.0
#: While events are pending, a partly loaded history can look like a rise, so it must persist.
CONFIRMATION_SECONDS = 15.0
WEBHOOK_TIMEOUT_SECONDS, MAX_RETRY_SECONDS, MAX_DELIVERY_SECONDS = 10.0, 300.0, DAY_SECONDS


class InboxControls(Aggregate):
    """Publishes the theme edits and the alerts."""

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._controls: list[InboxControl] = []
        self._published_count = 0

    def apply_control(self, control: Control) -> None:
        if isinstance(control, InboxControl):
            self._controls.append(control)

    def publish_changes(self, shard: ShardWriter) -> None:
        controls = self._controls[0 if shard.is_new else self._published_count :]
        deltas = [CONTROLS_ADAPTER.dump_json(controls)] if controls else []
        shard.write_changelog(CONTROLS_CHANGELOG, deltas, shard.is_new)
        self._published_count = len(self._controls)


class AlertMonitor:
    """Finds rises in the published inbox, and calls the webhook. Use it from one thread."""

    def __init__(self, view: View, config: WorkerConfig) -> None:
        self._view, self._config = view, config
        self._reader = InboxReader(view)
        self._first_times = create_table_reader(view, FIRST_TIMES_CHANGELOG)
        #: The alerts that are in the log or on their way to it, and those that the webhook has.
        self.records: dict[str, AlertRecord] = {}
        self.delivered_ids: set[str] = set()
        #: What the worker thread must write: an alert for the `alerts` topic, and a control.
        self.outputs: deque[tuple[Alert | None, Control]] = deque()
        self._checked: tuple[object, float] = None, 0.0
        #: When each unconfirmed subject was first found.
        self._found_at: dict[int, float] = {}
        self._retry_at, self._failure_count = 0.0, 0

    def check_inbox(self, undelivered: list[AlertRecord]) -> None:
        """Queue the new alerts in `outputs`, and post the logged ones in `undelivered`."""
        with suppress(DependencyUnavailableError, ShardNotFoundError):
            manifests = select_active_shards(parse_manifests(self._view.read_manifests()))
            word_filter = get_word_filter(self._config.model.word_filter)
            inbox, now = self._reader.read_inbox(manifests, word_filter), time.time()
            first_times = self._first_times.follow_shards(manifests)
            version, (old_version, checked_at) = (inbox, self._first_times.positions), self._checked
            if (
                version != old_version
                or self._found_at
                or now > checked_at + MAX_CHECK_INTERVAL_SECONDS
            ):
                times: dict[int, float] = {}
                # After an eviction, a venue's missing complaints are no evidence of a quiet past.
                if len(inbox.rows) < 0.9 * self._config.retention.suggestions:
                    for table in first_times:
                        times.update(zip(*table.to_pydict().values(), strict=True))
                self._raise_alerts(inbox, manifests, times, now)
                self._checked = version, now
            if now >= self._retry_at:
                self._deliver_alerts(describe_alerts(inbox, undelivered))

    def _raise_alerts(
        self,
        inbox: Inbox,
        manifests: list[ShardManifest],
        first_times: dict[int, float],
        now: float,
    ) -> None:
        bursts = find_bursts(inbox, now, first_times)
        records = create_records(inbox, bursts, list(self.records.values()), now)
        self._found_at = {each.subject: self._found_at.get(each.subject, now) for each in records}
        is_up_to_date = all(manifest.up_to_date for manifest in manifests)
        for record in records:
            if is_up_to_date or now >= self._found_at[record.subject] + CONFIRMATION_SECONDS:
                self.records[record.alert_id] = record
                self.outputs.append((describe_alerts(inbox, [record])[0], record))

    def _deliver_alerts(self, alerts: list[Alert]) -> None:
        for alert in alerts:
            headers = {"Content-Type": "application/json", "Idempotency-Key": alert["id"]}
            try:
                httpx.post(
                    str(self._config.alert_webhook),
                    content=to_json(alert),
                    headers=headers,
                    timeout=WEBHOOK_TIMEOUT_SECONDS,
                ).raise_for_status()
            except httpx.HTTPError as error:
                # The error's message has the URL, which may hold a secret.
                reason = type(error).__name__
                if isinstance(error, httpx.HTTPStatusError):
                    reason = f"status {error.response.status_code}"
                logger.error("The alert webhook failed for alert %s: %s", alert["id"], reason)
                self._failure_count += 1
                self._retry_at = time.time() + min(
                    2.0 ** min(self._failure_count, 9) / 2, MAX_RETRY_SECONDS
                )
            else:
                self._failure_count = 0
                self.delivered_ids.add(alert["id"])
                self.outputs.append((None, AlertDelivery(delivered_alert_id=alert["id"])))


class AlertOutput(Aggregate):
    """Each alert is also a control, so a restarted or new leader does not raise it again."""

    def __init__(self, context: AggregateContext) -> None:
        super().__init__(context)
        self._monitor = AlertMonitor(context.view, context.config)
        self._logged: deque[AlertRecord] = deque(maxlen=MAX_ALERTS)
        self._due_at = time.monotonic() + MIN_CHECK_INTERVAL_SECONDS

    def apply_control(self, control: Control) -> None:
        if isinstance(control, AlertRecord):
            self._monitor.records[control.alert_id] = control
            self._logged.append(control)
        elif isinstance(control, AlertDelivery):
            self._monitor.delivered_ids.add(control.delivered_alert_id)

    def run_background_step(self) -> bool:
        monitor, outbox = self._monitor, self.context.outbox
        if (
            time.monotonic() >= self._due_at
            and Partition("tips", 0) in self.context.store.partitions
        ):
            cutoff = (
                time.time() - MAX_DELIVERY_SECONDS if self.context.config.alert_webhook else np.inf
            )
            undelivered = [
                record
                for record in self._logged
                if record.time > cutoff and record.alert_id not in monitor.delivered_ids
            ]
            self._due_at = np.inf
            threading.Thread(
                target=self._run_check, args=[undelivered], name="alerts", daemon=True
            ).start()
        has_outputs = bool(monitor.outputs)
        while monitor.outputs:
            alert, control = monitor.outputs.popleft()
            if alert:
                outbox.put("alerts", [(alert["id"].encode(), to_json(alert))])
            outbox.put("controls", [encode_control(control)])
        return has_outputs

    def _run_check(self, undelivered: list[AlertRecord]) -> None:
        start = time.thread_time()
        try:
            self._monitor.check_inbox(undelivered)
        except Exception:
            logger.exception("The check for alerts failed")
        pause = max(MIN_CHECK_INTERVAL_SECONDS, PAUSE_FACTOR * (time.thread_time() - start))
        self._due_at = time.monotonic() + pause
