"""The part of `Client` that connects, sends events and waits for their effect."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date
from typing import Any, Self, TypeVar, Unpack
from urllib.parse import quote

from tipcast.errors import ApiError
from tipcast.field_mapping import FieldMapping, build_field_map
from tipcast.frames import Rows, iter_rows, split_batches
from tipcast.result_types import Result
from tipcast.results import IngestResponse, ServiceStatus
from tipcast.transport import DEFAULT_URL, RetryPolicy, Transport

Response = TypeVar("Response", bound=Result)

POLL_INTERVAL_SECONDS = 0.1
_BATCH_ROWS = 5_000
_BODY_BYTES = 1 << 20

#: A date, a datetime, ISO 8601 text or epoch seconds. No time zone means UTC.
Time = date | str | float | None


def quote_id(value: str | int) -> str:
    """Encode an id as one path segment. Dots are encoded, or `..` would be resolved as a path."""
    if value == "":
        raise ValueError("an id must not be empty")
    return quote(str(value), safe="").replace(".", "%2E")


def _build_bodies(values: Iterable[bytes]) -> Iterator[bytes]:
    batch, byte_count = [], 0
    for value in values:
        batch.append(value)
        if (byte_count := byte_count + len(value)) >= _BODY_BYTES:
            yield b"[%b]" % b",".join(batch)
            batch, byte_count = [], 0
    if batch:
        yield b"[%b]" % b",".join(batch)


class BaseClient:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        timeout: float = 60,
        retry_timeout: float = 60,
    ) -> None:
        """`url` and `token` default to TIPCAST_URL (or the local service) and TIPCAST_TOKEN.

        `timeout` limits one request, in seconds. A request that meets a full queue or an outage is
        repeated for up to `retry_timeout` seconds.
        """
        url = url or os.environ.get("TIPCAST_URL") or DEFAULT_URL
        token = os.environ.get("TIPCAST_TOKEN", "") if token is None else token
        self.transport = Transport(url, token.strip(), timeout, RetryPolicy(retry_timeout))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.transport.close()

    def send_tips(self, tips: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows with `user`, `venue` and `text`, and optionally `id`, `time` and `rating`."""
        return self.send_events("tips", tips, **mapping)

    def send_tweets(self, tweets: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows with `text`, and optionally `user`, `venue`, `id` and `time`."""
        return self.send_events("tweets", tweets, **mapping)

    def send_venues(self, venues: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows with `venue`, and optionally `name`, `categories`, `handles` and `address`."""
        return self.send_events("venues", venues, **mapping)

    def send_friends(self, friends: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows with `user` and `friend`."""
        return self.send_events("friends", friends, **mapping)

    def send_check_ins(self, check_ins: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows with `user` and `venue`. Predictions go to the `topic-suggestions` topic."""
        return self.send_events("check-ins", check_ins, **mapping)

    def send_corrections(
        self, corrections: Rows, **mapping: Unpack[FieldMapping]
    ) -> IngestResponse:
        """Send rows with `text` and a boolean `label`, and optionally the text's `user`."""
        return self.send_events("corrections", corrections, **mapping)

    def send_deletions(self, deletions: Rows, **mapping: Unpack[FieldMapping]) -> IngestResponse:
        """Send rows that each name one `user`, `handle`, `tip` or `tweet` to delete."""
        return self.send_events("deletions", deletions, **mapping)

    def send_events(
        self, event_type: str, events: Rows, **mapping: Unpack[FieldMapping]
    ) -> IngestResponse:
        """Queue any number of events. An invalid one is listed in `rejected` with its row index.

        A row without an id gets one from its content, as in `tipcast send`, so neither a retry nor
        sending the same rows again counts anything twice.
        """
        from streams.events.ingestion import serialize_rows
        from streams.events.mapping import RecordMapper
        from streams.events.row_ids import RowIdGenerator

        id_generator, accepted_count, rejected = RowIdGenerator(), 0, []
        read_events = RecordMapper(event_type, build_field_map(event_type, mapping)).read_events
        outcomes = (
            (index, outcome)
            for index, row in enumerate(iter_rows(events))
            for outcome in read_events(row)
        )
        for rows in split_batches(outcomes, _BATCH_ROWS):
            batch = serialize_rows(event_type, rows, id_generator)
            for topic, records in batch.iter_topics():
                self.post_records(topic, records)
            accepted_count += batch.accepted_count
            rejected += [{"index": index, "reason": item.reason} for index, item in batch.rejected]
        return IngestResponse.from_json({"accepted": accepted_count, "rejected": rejected})

    def post_records(self, event_type: str, records: Iterable[tuple[object, bytes]]) -> None:
        """Post serialized (key, JSON value) records, in bodies of about 1 MiB."""
        for body in _build_bodies(value for _, value in records):
            self.transport.request_json("POST", f"/v1/{event_type}", body=body)

    def send_event(self, event_type: str, event: Mapping[str, Any]) -> IngestResponse:
        """Queue one event as it is, and raise `ApiError` if the service rejects it."""
        response = self._send(IngestResponse, "POST", f"/v1/{event_type}", dict(event))
        for rejection in response.rejected:
            raise ApiError(rejection.reason, 422)
        return response

    def get_status(self) -> ServiceStatus:
        """Get the event counts, the lag, and whether the model has settled."""
        return self._get(ServiceStatus, "/v1/status")

    def wait_until_settled(
        self,
        timeout: float = 600,
        *,
        include_annotations: bool = True,
        on_progress: Callable[[ServiceStatus], None] = lambda status: None,
    ) -> ServiceStatus:
        """Wait until results reflect every accepted event; raise `TimeoutError` after `timeout` s.

        With `include_annotations`, also wait until stage 2 has annotated every candidate text.
        """
        deadline = time.monotonic() + timeout
        while True:
            status = self.get_status()
            if status.settled and not (include_annotations and status.get("annotation_lag")):
                return status
            if time.monotonic() >= deadline:
                raise TimeoutError(
                    f"the model has not settled in {timeout:g} s "
                    f"(lag={status.lag}, workers={status.workers})"
                )
            on_progress(status)
            time.sleep(POLL_INTERVAL_SECONDS)

    def _get(self, response_type: type[Response], path: str, **query: Any) -> Response:
        return response_type.from_json(self.transport.request_json("GET", path, query))

    def _send(
        self, response_type: type[Response], method: str, path: str, body: Any = None
    ) -> Response:
        return response_type.from_json(self.transport.request_json(method, path, body=body))
