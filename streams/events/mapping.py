"""The one input mapping for files, HTTP and Kafka: a parsed record in, events' fields out."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import blake2b
from itertools import islice, repeat
from typing import Any, NamedTuple

from streams.events import limits, timestamps, twitter
from streams.events.field_map import FieldMap
from streams.events.json_parsing import parse_json
from streams.events.markup import strip_html_tags
from streams.events.paths import Path, compile_path
from streams.events.plans import Plan, Planner, Sources
from streams.events.schemas import FIELD_NAMES
from streams.events.shapes import LIST_PATHS, PLACEHOLDER_USERS, VALUE_KEYS, Shape
from streams.events.validation import (
    Event,
    Rejection,
    parse_event_time,
    split_list,
    validate_event,
)

_CONTAINER_TYPES = repeat((dict, list))
_DELETION_FIELDS = {"tips": "tip", "tweets": "tweet"}
_NOT_AN_OBJECT = "an event must be a JSON object"
_RECORDS_HINT = "--records PATH names the list of records in a JSON document"


class DeleteRequest(NamedTuple):
    """A change-data-capture delete among tips or tweets, as a valid `deletions` event."""

    deletion: Event


Outcome = Event | Rejection | DeleteRequest


class RecordMapper:
    """Maps the records of one event type.

    `field_names` limits the fields that are read. `is_table` says that records are rows of a
    delimited file, and `accepts_strings` that a bare string is a record with only a text.
    """

    def __init__(
        self,
        event_type: str,
        field_map: FieldMap | None = None,
        field_names: Iterable[str] = (),
        is_table: bool = False,
        accepts_strings: bool = False,
    ) -> None:
        field_map = field_map or FieldMap()
        self.event_type = event_type
        self.time_format = field_map.get_time_format()
        self._field_names = tuple(field_names) or FIELD_NAMES[event_type]
        self._accepts_strings = accepts_strings
        self.get_plan = Planner(event_type, self._field_names, field_map, is_table).get_plan
        #: If not None, collects the first path that supplied each field.
        self.source_trace: dict[str, str] | None = None

    def read_events(self, record: object, limit: int = limits.MAX_BATCH_EVENTS) -> list[Outcome]:
        """Map and validate a record. One that expands to more than `limit` events is rejected."""
        outcomes = self.map_record(record)
        if not isinstance(outcomes, list):
            outcomes = list(islice(outcomes, limit + 1))
        if len(outcomes) > limit:
            return [Rejection(f"takes the batch past {limits.MAX_BATCH_EVENTS:,} events")]
        return [self.validate(item) if isinstance(item, dict) else item for item in outcomes]

    def validate(self, fields: Event) -> Event | Rejection:
        time = fields.get("time")
        if time and isinstance(time, str) and self.time_format != timestamps.DEFAULT_TIME_FORMAT:
            if isinstance(seconds := parse_event_time(time, self.time_format), Rejection):
                return seconds
            fields["time"] = seconds
        return validate_event(self.event_type, fields)

    def map_record(self, record: object, inherited: Event | None = None) -> Iterable[Outcome]:
        """Return the unvalidated fields of each event. `inherited` comes from envelopes."""
        if isinstance(record, str) and self._accepts_strings:
            return [{"text": record}]
        if not isinstance(record, dict):
            return [Rejection(_NOT_AN_OBJECT, _RECORDS_HINT, record)]
        container_mask = tuple(map(isinstance, record.values(), _CONTAINER_TYPES))
        plan = self.get_plan(tuple(record), container_mask)
        if plan.is_plain:
            return self._build_events(record, plan, plan.sources, inherited)
        children = plan.records.get_value(record) if plan.records and inherited is None else None
        if isinstance(children, dict | list):
            return self._map_children(record, plan, plan.explicit_sources, children, inherited)
        for shape, sources in plan.shapes:
            if shape.matches_values(record):
                return self._map_shape(record, plan, shape, sources, inherited)
        if plan.is_twitter_payload:
            children = twitter.flatten_payload(record)
        else:
            children = self._find_wrapped_list(record, plan) if plan.may_be_wrapper else None
        if children is None:
            return self._build_events(record, plan, plan.sources, inherited)
        return self._map_children(record, plan, plan.explicit_sources, children, inherited)

    def _map_shape(
        self, record: Event, plan: Plan, shape: Shape, sources: Sources, inherited: Event | None
    ) -> Iterator[Outcome]:
        if shape.is_empty:
            return
        if shape.records:
            children = _get_enveloped_value(record, shape.records)
            outcomes: Iterable[Outcome] = self._map_children(
                record, plan, sources, children, inherited
            )
        else:
            outcomes = self._build_events(record, plan, sources, inherited)
        for outcome in outcomes:
            if isinstance(outcome, dict):
                if shape.is_delete:
                    yield self._build_delete_request(outcome)
                    continue
                if shape.text_format != "plain" and isinstance(text := outcome.get("text"), str):
                    is_html = shape.text_format == "html"
                    outcome["text"] = (
                        strip_html_tags(text) if is_html else text.replace(r"\n", "\n")
                    )
                if shape.previous and self.event_type == "tips":
                    yield from self._delete_moved_tip(record, shape.previous, outcome)
            yield outcome

    def _map_children(
        self, record: Event, plan: Plan, sources: Sources, children: Any, inherited: Event | None
    ) -> Iterator[Outcome]:
        fields = self._extract_fields(record, plan, sources, inherited)
        inherited = {name: value for name, value in fields.items() if value is not None}
        for child in children if isinstance(children, list | Iterator) else [children]:
            yield from self.map_record(child, inherited)

    def _find_wrapped_list(self, record: Event, plan: Plan) -> list[Any] | None:
        """Return the list of records in an object such as {"count": 2, "tips": [...]}."""
        lists = [value for path in LIST_PATHS if isinstance(value := path.get_value(record), list)]
        if not lists and plan.sources.keys() <= plan.explicit_sources.keys():
            lists = [value for value in record.values() if isinstance(value, list)]
            lists = lists if len(lists) == 1 else []
        for items in lists:
            if (self._accepts_strings or isinstance(items[0], dict)) if items else not plan.sources:
                return items
        return None

    def _build_events(
        self, record: Event, plan: Plan, sources: Sources, inherited: Event | None
    ) -> Iterable[Outcome]:
        fields = self._extract_fields(record, plan, sources, inherited)
        if plan.constants:
            fields |= plan.constants
        if isinstance(user := fields.get("user"), str) and user in PLACEHOLDER_USERS:
            content = b"%a" % (fields.get("id") or fields.get("text"),)
            fields["user"] = f"anonymous-{blake2b(content, digest_size=8).hexdigest()}"
            fields.pop("handle", None)
        if "friend" in sources and sources["friend"][0].expression.casefold() == "friends":
            # Yelp lists all of a user's friends in one value.
            friends = [] if fields["friend"] in (None, "None") else split_list(fields["friend"])
            if isinstance(friends, list):
                return (fields | {"friend": friend} for friend in friends)
        return [fields]

    def _extract_fields(
        self, record: Event, plan: Plan, sources: Sources, inherited: Event | None
    ) -> Event:
        fields = {}
        for name, paths in sources.items():
            path = paths[0]
            value = path.get_value(record)
            is_wrapped = type(value) is dict and name != "passthrough"
            if value is None or is_wrapped or (name == "time" and len(paths) > 1):
                path, value = self._select_value(record, name, paths)
            fields[name] = value
            if self.source_trace is not None and value is not None:
                self.source_trace.setdefault(name, path.expression)
        if inherited:
            fields |= {n: inherited[n] for n in inherited if n not in plan.explicit_sources}
        if plan.passthrough:
            values = {name: path.get_value(record) for name, path in plan.passthrough.items()}
            passthrough = fields.get("passthrough")
            fields["passthrough"] = (passthrough if isinstance(passthrough, dict) else {}) | values
        return fields

    def _select_value(self, record: Event, name: str, paths: list[Path]) -> tuple[Path, Any]:
        """Return the first usable value; else the first unusable one, for validation to reject."""
        unusable: list[tuple[Path, Any]] = []
        for path in paths:
            value = path.get_value(record)
            while isinstance(value, dict) and len(value) == 1 and value.keys() <= VALUE_KEYS:
                [value] = value.values()
            if isinstance(value, dict):
                unusable += [] if name in ("user", "venue") else [(path, value)]
            elif name == "time" and isinstance(value, str) and not self._is_time(value):
                unusable.append((path, value))
            elif value is not None:
                return path, value
        return unusable[0] if unusable else (paths[0], None)

    def _is_time(self, text: str) -> bool:
        try:
            timestamps.parse_timestamp(text, self.time_format)
        except ValueError as error:
            return isinstance(error, timestamps.AmbiguousDateError)
        return True

    def _build_delete_request(self, fields: Event) -> DeleteRequest | Rejection:
        if self.event_type not in _DELETION_FIELDS:
            return Rejection("a delete applies only to tips and tweets", content=fields)
        if fields.get("id") in (None, ""):
            return Rejection("a delete has no id", "--columns id=NAME names the key", fields)
        # Without REPLICA IDENTITY FULL, Debezium fills the columns outside the key with "" or 0.
        venue = fields.get("venue") if self.event_type == "tips" else None
        deletion = {_DELETION_FIELDS[self.event_type]: fields["id"], "venue": venue or None}
        outcome = validate_event("deletions", deletion)
        return outcome if isinstance(outcome, Rejection) else DeleteRequest(outcome)

    def _delete_moved_tip(self, record: Event, path: str, fields: Event) -> Iterator[Outcome]:
        """A tip is (venue, id), so an update of its venue also deletes the previous tip."""
        for previous in islice(self.map_record(_get_enveloped_value(record, path), {}), 1):
            venue = previous.get("venue") if isinstance(previous, dict) else None
            if venue and fields.get("venue") and str(venue) != str(fields["venue"]):
                yield self._build_delete_request({"id": fields.get("id"), "venue": venue})


def _get_enveloped_value(record: Event, expression: str) -> object:
    value = compile_path(expression).get_value(record)
    if isinstance(value, str):  # Debezium's MongoDB connector embeds documents as JSON text
        with suppress(ValueError):
            return parse_json(value.encode(errors="replace"))
    return value
