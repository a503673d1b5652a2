"""Paths to the values of a record: column names and JMESPath expressions."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from operator import itemgetter
from typing import Any, NamedTuple

import jmespath
from jmespath.exceptions import JMESPathError

_SEPARATORS = re.compile(r"[\W_]+")
_EXPRESSION_SYNTAX = re.compile(r"[\[\]|(){}`]")


class Path(NamedTuple):
    """A compiled path. `get_value(record)` returns None where the record has no such value."""

    expression: str
    get_value: Callable[[Any], Any]
    #: The nested keys of a plain path such as user.id; empty for any other expression.
    keys: tuple[str, ...]
    #: The first top-level key that the expression reads; None if it reads none.
    root_key: str | None


@lru_cache(maxsize=2048)
def normalize_key(key: str) -> str:
    """Remove case and separators, so that authorId, author_id and "Author ID" are equal."""
    return _SEPARATORS.sub("", key.casefold())


@lru_cache(maxsize=1024)
def compile_path(expression: str) -> Path:
    """Compile a JMESPath expression. Text that is not one is split into keys at its dots."""
    try:
        compiled = jmespath.compile(expression.removeprefix("$."))
    except JMESPathError:
        return _build_key_path(expression, tuple(expression.split(".")))
    tree: Any = compiled.parsed
    nodes = tree["children"] if tree["type"] == "subexpression" else [tree]
    if all(node["type"] == "field" for node in nodes):
        return _build_key_path(expression, tuple(node["value"] for node in nodes))
    return Path(expression, partial(_evaluate_expression, compiled), (), _find_root_key(tree))


def check_path_syntax(expression: str) -> None:
    """Raise ValueError if `expression` uses JMESPath's operators and is not valid JMESPath."""
    if _EXPRESSION_SYNTAX.search(expression):
        try:
            jmespath.compile(expression.removeprefix("$."))
        except JMESPathError:
            raise ValueError(f"{expression} is not a JMESPath expression") from None


class KeyIndex:
    """The top-level keys of a record, for lookups that ignore case and separators."""

    def __init__(self, is_container: dict[str, bool]) -> None:
        """`is_container` says for each key whether its value is an object or a list."""
        self._is_container = is_container
        self._keys = {normalize_key(key): key for key in reversed(self._is_container)}
        self._keys.pop("", None)

    def find_key(self, name: str) -> str | None:
        return name if name in self._is_container else self._keys.get(normalize_key(name))

    def is_container(self, key: str | None) -> bool:
        return self._is_container.get(key or "", False)

    def bind_path(self, expression: str) -> Path | None:
        """Return the path for records with these keys, or None if it cannot match them."""
        path = compile_path(expression)
        # A flattened table has a column named "user.id" or "user_id" instead of nested objects.
        if (key := self.find_key(expression)) is not None:
            return Path(key, itemgetter(key), (key,), key)
        if path.root_key is None:
            return path
        if (key := self.find_key(path.root_key)) is None:
            return None
        if len(path.keys) > 1 and not self.is_container(key):
            return None
        return _build_key_path(expression, (key, *path.keys[1:])) if path.keys else path


def _build_key_path(expression: str, keys: tuple[str, ...]) -> Path:
    """Plain paths bypass the JMESPath interpreter, which is several times slower."""

    def get_value(value: Any) -> Any:
        for key in keys:
            if not isinstance(value, dict):
                return None
            value = value.get(key)
        return value

    return Path(expression, get_value, keys, keys[0])


def _evaluate_expression(compiled: Any, record: object) -> Any:
    try:
        return compiled.search(record)
    except (ValueError, TypeError):  # a function or comparison got a value of the wrong type
        return None


def _find_root_key(node: Any) -> str | None:
    if not isinstance(node, dict):
        return None
    if node["type"] == "field":
        return str(node["value"])
    return next(filter(None, map(_find_root_key, node["children"])), None)
