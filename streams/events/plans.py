"""Resolves a field map, the known shapes and the synonyms against one set of top-level keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from streams.events import twitter
from streams.events.field_map import FieldMap
from streams.events.paths import KeyIndex, Path, compile_path, normalize_key
from streams.events.schemas import REQUIRED_FIELDS
from streams.events.shapes import SHAPES, Shape, get_synonyms

#: Marks a record that tipcast has already mapped, so that no field map is applied to it again.
MAPPED_KEY = "tipcast_mapped"

Sources = dict[str, list[Path]]


@dataclass(frozen=True)
class Plan:
    """How to read the records that have the same top-level keys."""

    #: The candidate paths of each field, in order of precedence.
    sources: Sources
    #: The part of `sources` that the field map names.
    explicit_sources: Sources
    #: The explicit fields that a synonym would supply if the explicit path were absent.
    shadowed_fields: frozenset[str]
    #: The shapes whose keys match, each with the sources that apply if its values match too.
    shapes: list[tuple[Shape, Sources]]
    constants: dict[str, object]
    passthrough: dict[str, Path]
    #: The field map's path to the list of records, if it can match.
    records: Path | None = None
    is_twitter_payload: bool = False
    #: Whether the text (or every required field) has no source, so the record may wrap a list.
    may_be_wrapper: bool = False

    @cached_property
    def is_plain(self) -> bool:
        """Whether every such record is exactly one event, read from `sources`."""
        return not (self.shapes or self.records or self.is_twitter_payload or self.may_be_wrapper)


class Planner:
    """Builds and caches the plans of one event type and field map."""

    def __init__(
        self, event_type: str, field_names: Iterable[str], field_map: FieldMap, is_table: bool
    ) -> None:
        self._event_type, self._field_map = event_type, field_map
        self._field_names = tuple(field_names)
        self._shapes = [
            shape
            for shape in SHAPES
            if event_type in shape.event_types and (is_table or not shape.is_table)
        ]
        expressions = [
            *(MAPPED_KEY, *twitter.PAYLOAD_KEYS, field_map.records or ""),
            *(*field_map.paths.values(), *field_map.passthrough),
            *(path for name in self._field_names for path in get_synonyms(event_type, name)),
            *(key for shape in self._shapes for key in shape.keys),
            *(path for shape in self._shapes for paths in shape.fields.values() for path in paths),
        ]
        root_keys = (compile_path(expression).root_key or "" for expression in expressions)
        self._relevant_keys = set(map(normalize_key, (*expressions, *root_keys)))
        self._get_relevant_plan = lru_cache(maxsize=1024)(self._build_plan)
        #: Takes the top-level keys and, for each, whether its value is an object or a list.
        self.get_plan = lru_cache(maxsize=256)(self._select_plan)

    def _select_plan(self, keys: tuple[str, ...], container_mask: tuple[bool, ...]) -> Plan:
        """Records that differ only in keys that no path reads share one plan."""
        relevant = [
            (key, is_container)
            for key, is_container in zip(keys, container_mask, strict=True)
            if normalize_key(str(key)) in self._relevant_keys and isinstance(key, str)
        ]
        return self._get_relevant_plan(tuple(relevant), any(container_mask))

    def _build_plan(self, entries: tuple[tuple[str, bool], ...], has_containers: bool) -> Plan:
        keys = dict(entries)
        index, field_map = KeyIndex(keys), self._field_map
        if MAPPED_KEY in keys:
            sources = {name: [compile_path(name)] for name in self._field_names if name in keys}
            return Plan(sources, {}, frozenset(), [], {}, {})
        names = [name for name in self._field_names if field_map.paths.get(name) != ""]
        names = [name for name in names if name not in field_map.constants]
        explicit = _bind_paths(
            index, {n: [field_map.paths[n]] for n in field_map.paths if n in names}
        )
        # A column that the field map assigns to one field is not a synonym of another.
        reserved = {paths[0].keys for paths in explicit.values()} - {()}
        synonyms = _bind_paths(
            index, {name: get_synonyms(self._event_type, name) for name in names}, reserved
        )

        def merge_sources(*layers: Sources) -> Sources:
            return {
                name: explicit.get(name) or paths
                for name in names
                if (paths := [path for layer in layers for path in layer.get(name, [])])
                or name in explicit
            }

        required = REQUIRED_FIELDS[self._event_type] or names
        # A wrapper may supply a venue or a user to its records, but not their text.
        identifying_fields = ["text"] if "text" in names else required
        is_event = all(
            any(not index.is_container(path.root_key) for path in synonyms.get(name, []))
            for name in identifying_fields
        )
        shapes = []
        for shape in self._shapes:
            if is_event and (shape.records or shape.is_empty):
                continue
            if all(index.find_key(key) is not None for key in shape.keys):
                shape_sources = _bind_paths(index, shape.fields, reserved)
                layers = [shape_sources] if shape.records else [shape_sources, synonyms]
                shapes.append((shape, merge_sources(*layers)))
        sources = merge_sources(synonyms)
        passthrough = _bind_paths(index, {path: [path] for path in field_map.passthrough})
        return Plan(
            sources=sources,
            explicit_sources=explicit,
            shadowed_fields=frozenset(explicit.keys() & synonyms.keys()),
            shapes=shapes,
            constants=field_map.constants,
            passthrough={name: paths[0] for name, paths in passthrough.items()},
            records=index.bind_path(field_map.records) if field_map.records else None,
            is_twitter_payload=self._event_type == "tweets"
            and any(map(index.is_container, twitter.PAYLOAD_KEYS)),
            may_be_wrapper=has_containers and sources.keys().isdisjoint(identifying_fields),
        )


def _bind_paths(
    index: KeyIndex,
    expressions: dict[str, list[str]],
    reserved_keys: Iterable[tuple[str, ...]] = (),
) -> Sources:
    sources = {}
    for name, candidates in expressions.items():
        paths = (path for path in map(index.bind_path, candidates) if path)
        distinct = {path.keys or path.expression: path for path in paths}
        if bound := [path for path in distinct.values() if path.keys not in reserved_keys]:
            sources[name] = bound
    return sources
