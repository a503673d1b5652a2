"""Assigns a file's columns to fields: by the options, by their names, or by their contents."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from services.files.cells import ID_FIELDS, is_label, is_time
from services.files.options import FileError, MissingColumnError, ReadOptions
from streams.events.field_map import FieldMap, load_field_maps
from streams.events.mapping import RecordMapper
from streams.events.schemas import FIELD_NAMES, REQUIRED_FIELDS

#: Contents other than event types: the event type that validates each, and its fields.
_PARTIAL_CONTENTS = {
    "texts": ("tweets", ("text",)),
    "labelled": ("corrections", ("text", "label")),
}
_SKIP_MARKERS = ("", "-", "_")
_HEADER_CELL = re.compile(r"\s*([^\W\d]+([ .-][^\W\d]+){0,2}\d?)?\s*")
_BEFORE_ASSIGNMENT = re.compile(r",(?=\s*\w+\s*=(?!=))")

#: The zero-based column index of each field.
ColumnIndices = dict[str, int]


class ColumnMapper:
    """The fields of `content` (an event type, "texts" or "labelled"), and where they are."""

    def __init__(self, content: str, options: ReadOptions) -> None:
        self.event_type, field_names = _PARTIAL_CONTENTS.get(content, (content, ()))
        self.field_names: tuple[str, ...] = field_names or FIELD_NAMES[self.event_type]
        #: The columns that --columns gives by number or by order.
        self.explicit_indices: ColumnIndices = {}
        #: The columns or paths that --columns gives by name. An empty one ignores the field.
        self.explicit_paths: dict[str, str] = {}
        self._parse_columns(options.columns or "")
        self.field_map = self._build_field_map(options)
        self.required_fields = [
            name
            for name in self.field_names
            if name in (*REQUIRED_FIELDS[self.event_type], "label")
            and name not in self.field_map.constants
        ]
        #: Whether a bare text is a complete row, as a line of plain text is.
        self.is_text_only = self.required_fields == ["text"] and not options.columns
        self._header_mapper = self.create_mapper(is_table=True)
        is_positional = options.columns and "=" not in options.columns
        if is_positional and not self.is_complete(self.explicit_indices):
            names = self.required_fields or self.field_names
            raise FileError(f"--columns must name {', '.join(names)}")

    def create_mapper(self, is_table: bool = False, **paths: str) -> RecordMapper:
        """Return the mapper for the options, and for additional `paths` by field."""
        field_map = replace(self.field_map, paths=self.field_map.paths | paths)
        return RecordMapper(
            self.event_type, field_map, self.field_names, is_table, self.is_text_only
        )

    def _parse_columns(self, columns: str) -> None:
        all_fields = {name for names in FIELD_NAMES.values() for name in names}
        # A JMESPath expression may have commas of its own.
        has_expression = "=" in columns and re.search(r"[(\[]", columns)
        entries = _BEFORE_ASSIGNMENT.split(columns) if has_expression else columns.split(",")
        synonym_mapper = RecordMapper(self.event_type, field_names=self.field_names)
        for index, entry in enumerate(entries):
            field, equals, column = (part.strip() for part in entry.partition("="))
            if not equals:
                # A file's own header is valid too: synonyms are recognized, other names skipped.
                for name in _find_named_columns(synonym_mapper, [field]):
                    self.explicit_indices.setdefault(name, index)
            elif field not in all_fields:
                names = ", ".join(self.field_names)
                raise FileError(f"--columns names {field}; the fields are {names}")
            elif field in self.field_names and column.isdecimal() and int(column) > 0:
                self.explicit_indices[field] = int(column) - 1
            elif field in self.field_names:
                self.explicit_paths[field] = "" if column in _SKIP_MARKERS else column

    def _build_field_map(self, options: ReadOptions) -> FieldMap:
        base = load_field_maps(options.field_map).get(self.event_type, FieldMap())
        constants = {}
        for assignment in options.constants:
            field, equals, value = assignment.partition("=")
            constants[field.strip()] = value
            if not equals:
                raise FileError(f"--set {assignment} must have the form FIELD=VALUE")
        passthrough = [path.strip() for path in (options.passthrough or "").split(",")]
        field_map = FieldMap(
            paths=base.paths | self.explicit_paths,
            constants=base.constants | constants,
            records=options.records or base.records,
            passthrough=(*base.passthrough, *filter(None, passthrough)),
            dates=options.dates or base.dates,
            timezone=options.timezone or base.timezone,
        )
        field_map.check_fields(self.event_type)
        return field_map

    def find_by_name(self, header: Sequence[str]) -> ColumnIndices:
        return _find_named_columns(self._header_mapper, header, self.explicit_paths)

    def find_in_header(self, header: Sequence[str]) -> ColumnIndices:
        """Combine `explicit_indices` with the names in `header`, which may be a row of values."""
        reserved = self.explicit_indices.values()
        named = self.find_by_name(header).items()
        return {field: index for field, index in named if index not in reserved} | (
            self.explicit_indices
        )

    def is_complete(self, indices: ColumnIndices) -> bool:
        return bool(indices) and all(field in indices for field in self._list_expected_fields())

    def find_by_content(self, rows: Sequence[Sequence[str]]) -> ColumnIndices:
        """Return the columns of headerless rows that their contents identify unambiguously."""
        columns = [[cell for cell in column if cell.strip()] for column in zip(*rows, strict=True)]
        unassigned = [index for index, cells in enumerate(columns) if cells]
        indices = {}

        def assign_column(field: str, predicate: Callable[[str], bool], fraction: float) -> None:
            matches = [
                index
                for index in unassigned
                if sum(map(predicate, columns[index])) > fraction * len(columns[index])
            ]
            if len(matches) == 1:
                indices[field] = unassigned.pop(unassigned.index(matches[0]))

        if len(columns) > len(self.required_fields):
            assign_column("time", is_time, 0.9)
        if "label" in self.field_names:
            assign_column("label", is_label, 0.9)
        if "text" in self.field_names:
            assign_column("text", lambda cell: " " in cell.strip(), 0.5)
        if "categories" in self.field_names:
            assign_column("categories", lambda cell: "," in cell, 0.5)
        # Ids are indistinguishable, so they are assigned only in the documented order.
        id_fields = [field for field in self.required_fields if field in ID_FIELDS]
        if id_fields and len(id_fields) == len(unassigned):
            indices |= zip(id_fields, unassigned, strict=True)
        if any(self.explicit_paths.values()):
            return {}
        readable = set(self.field_names) - self.explicit_paths.keys()
        return {field: index for field, index in indices.items() if field in readable}

    def build_missing_column_error(self, header: Sequence[str]) -> FileError:
        indices = self.find_in_header(header)
        expected = self._list_expected_fields() or self.field_names
        missing = [field for field in expected if field not in indices]
        names = ", ".join(name[:30] for name in header[:20])
        example = ",".join(f"{field}=NAME" for field in missing)
        constants = "".join(f" --set {name}=VALUE" for name in missing if name in ID_FIELDS)
        message = (
            f"no column for {' or '.join(missing)} among: {names}. Say which with --columns "
            f"{example}, or, if those are values, list the fields in order"
            + (constants and f". For the same value in every row, use{constants}")
        )
        return MissingColumnError(message, header, indices, missing)

    def _list_expected_fields(self) -> list[str]:
        named_fields = (field for field, path in self.explicit_paths.items() if path)
        return list(dict.fromkeys((*self.required_fields, *named_fields)))


def _find_named_columns(
    mapper: RecordMapper, header: Sequence[str], strict_fields: Collection[str] = ()
) -> ColumnIndices:
    """Return each field's first column. `strict_fields` are not looked up by their synonyms."""
    names = tuple(dict.fromkeys(header))
    plan = mapper.get_plan(names, (False,) * len(names))
    indices: ColumnIndices = {}
    for field, paths in (plan.explicit_sources | plan.sources).items():
        is_explicit = field in plan.explicit_sources
        if field in strict_fields and not is_explicit:
            continue
        keys = (path.root_key for path in paths if path.keys or is_explicit)
        for index in (header.index(key) for key in keys if key in header):
            if is_explicit or index not in indices.values():
                indices.setdefault(field, index)
    return indices


def may_be_header(cells: Sequence[str]) -> bool:
    return all(len(cell) < 40 and _HEADER_CELL.fullmatch(cell) for cell in cells)
