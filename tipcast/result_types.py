"""The base classes of results: JSON objects with typed attributes, and lists of them."""

from collections.abc import Callable, Iterable, Mapping
from datetime import datetime
from functools import cache, partial
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Self, TypeVar, get_args, get_origin, get_type_hints

if TYPE_CHECKING:
    import pyarrow as pa


class Result(dict[str, Any]):
    """A JSON object whose fields are also attributes. An absent optional field reads as None."""

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Convert nested objects and times to their declared types. Unknown fields are kept."""
        result = cls(fields)
        for name, convert in _get_converters(cls).items():
            if convert and result.get(name) is not None:
                result[name] = convert(result[name])
        return result

    @classmethod
    def from_json_list(cls, rows: Iterable[Mapping[str, Any]]) -> "ResultList[Self]":
        results = ResultList(map(cls.from_json, rows))
        results.column_names = list(_get_converters(cls))
        return results

    # Hidden from type checkers, which then report a misspelled attribute.
    if not TYPE_CHECKING:

        def __getattr__(self, name):
            if name in self or name in _get_converters(type(self)):
                return self.get(name)
            raise AttributeError(f"{type(self).__name__} has no field {name!r}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


Row = TypeVar("Row", bound=Result)


class ResultList(list[Row]):
    """A list of results that converts to a table, with one column for each field."""

    #: The columns of the table if the list is empty.
    column_names: Iterable[str] = ()

    def to_arrow(self) -> "pa.Table":
        import pyarrow as pa

        names = dict.fromkeys(name for row in self for name in row) or self.column_names
        return pa.table({name: [row.get(name) for row in self] for name in names})

    def to_pandas(self) -> Any:
        """Return a `pandas.DataFrame`. Only this method needs pandas."""
        return self.to_arrow().to_pandas()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)


Converter = Callable[[Any], Any] | None


@cache
def _get_converters(result_type: type[Result]) -> dict[str, Converter]:
    return {name: _build_converter(hint) for name, hint in get_type_hints(result_type).items()}


def _build_converter(hint: Any) -> Converter:
    """Return the function from a JSON value to type `hint`, or None if it needs no conversion."""
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is UnionType:
        members = [member for member in arguments if member is not NoneType]
        return _build_converter(members[0]) if len(members) == 1 else None
    if origin is ResultList:
        return partial(arguments[0].from_json_list)
    if origin is list and (convert_item := _build_converter(arguments[0])):
        return lambda values: [value and convert_item(value) for value in values]
    if origin is dict and (convert := _build_converter(arguments[1])):
        return lambda values: {key: value and convert(value) for key, value in values.items()}
    if hint is datetime:
        return lambda value: datetime.fromisoformat(value) if isinstance(value, str) else value
    is_result = origin is None and isinstance(hint, type) and issubclass(hint, Result)
    return hint.from_json if is_result else None
