"""Turns bursts into alert records, and records into alerts with their evidence."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import numpy as np
from pydantic import ConfigDict, with_config
from typing_extensions import TypedDict

from classifier.inbox.bursts import DAY_SECONDS, Burst
from classifier.inbox.queries import Inbox
from classifier.inbox.results import Quote
from classifier.inbox.rows import RowType
from classifier.inbox.summaries import build_quotes, select_quotes, to_datetime
from streams.state.alert_controls import AlertKind, AlertRecord

#: After an alert, its subject has none for this long, nor while the window contains that alert.
COOLDOWN_SECONDS = 7 * DAY_SECONDS

_EXAMPLE: dict[str, Any] = {
    **{"id": "a5d1f0c6e2b7a9c31-20820", "time": "2027-01-02T09:30:00Z", "kind": "theme"},
    **{"type": "complaint", "target": "@acme", "venue": None, "theme": "t5d1f0c6e2b7a9c31"},
    **{"label": "lost bag", "since": "2027-01-01T09:30:00Z", "until": "2027-01-02T09:30:00Z"},
    **{"author_count": 14, "expected_author_count": 2.1, "ratio": 6.7, "p_value": 1e-7},
    "quotes": [],
}


@with_config(ConfigDict(json_schema_extra={"examples": [_EXAMPLE]}))
class Alert(TypedDict):
    """More authors than chance allows wrote about a theme, or complained, in a recent window."""

    id: str
    time: datetime
    kind: AlertKind
    type: RowType
    target: str | None
    venue: str | None
    theme: str | None
    label: str | None
    since: datetime
    until: datetime
    author_count: int
    expected_author_count: float
    ratio: float | None
    p_value: float
    quotes: list[Quote]


def create_records(
    inbox: Inbox, bursts: Iterable[Burst], earlier: Sequence[AlertRecord], now: float
) -> list[AlertRecord]:
    """Return a record of each subject's most significant burst, unless `earlier` reports it."""
    records: dict[int, AlertRecord] = {}
    row_keys, scope_hashes = inbox.get_array("row_key"), inbox.get_array("scope_hash")
    for burst in sorted(bursts, key=lambda burst: burst.p_value):
        kind: AlertKind = "complaints" if burst.theme_id is None else "theme"
        subject = burst.theme_id or int(scope_hashes[burst.rows[0]])
        # Shared quotes identify a theme whose id has changed.
        keys, cutoff = set(row_keys[burst.rows].tolist()), min(burst.since, now - COOLDOWN_SECONDS)
        is_reported = any(
            record.subject == subject or not keys.isdisjoint(record.quote_keys)
            for record in earlier
            if record.time > cutoff and record.kind == kind
        )
        if not is_reported and subject not in records:
            positions, scores = np.zeros(len(burst.rows), np.int64), inbox.assignments.theme_scores
            records[subject] = AlertRecord(
                alert_id=f"a{subject:016x}-{now // DAY_SECONDS:.0f}",
                kind=kind,
                subject=subject,
                time=now,
                since=burst.since,
                author_count=burst.author_count,
                expected_author_count=burst.expected_author_count,
                p_value=burst.p_value,
                quote_keys=row_keys[
                    select_quotes(inbox, burst.rows, positions, scores)[0]
                ].tolist(),
            )
    return list(records.values())


def describe_alerts(inbox: Inbox, records: Sequence[AlertRecord]) -> list[Alert]:
    """Add the current quotes and titles. Omit an alert whose quotes are all deleted or hidden."""
    row_keys = inbox.get_array("row_key")
    keys = np.array([key for record in records for key in record.quote_keys], np.uint64)
    matches = np.flatnonzero(np.isin(row_keys, keys))
    inbox.cluster_scopes(np.bincount(inbox.scopes[matches], minlength=len(inbox.scope_hashes)) > 0)
    matches = matches[~inbox.is_hidden[matches]]
    rows_by_key = dict(zip(row_keys[matches].tolist(), matches.tolist(), strict=True))
    alerts = []
    for record in records:
        if rows := [rows_by_key[key] for key in record.quote_keys if key in rows_by_key]:
            is_theme, expected = record.kind == "theme", record.expected_author_count
            target, venue = inbox.scope_names[inbox.scopes[rows[0]]]
            alerts.append(
                Alert(
                    id=record.alert_id,
                    time=to_datetime(record.time),
                    kind=record.kind,
                    type=inbox.rows["type"][rows[0]].as_py(),
                    target=target,
                    venue=venue,
                    theme=f"t{inbox.theme_ids[rows[0]]:016x}" if is_theme else None,
                    label=inbox.theme_labels[rows[0]] if is_theme else None,
                    since=to_datetime(record.since),
                    until=to_datetime(record.time),
                    author_count=record.author_count,
                    expected_author_count=round(expected, 2),
                    ratio=round(record.author_count / expected, 1) if expected else None,
                    p_value=float(f"{record.p_value:.2g}"),
                    quotes=build_quotes(inbox, np.array(rows)),
                )
            )
    return alerts
