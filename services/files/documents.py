"""JSON Lines, and JSON documents of any size, read one value at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

import ijson

from services.files.options import FileError, NumberedRecord
from streams.events.json_parsing import NESTING_MESSAGE, parse_json, repair_escapes
from streams.events.limits import MAX_BODY_BYTES, MAX_NESTING
from streams.events.validation import Rejection

_TOO_LARGE = f"larger than {MAX_BODY_BYTES >> 20} MiB"
_JSON_START = re.compile(r'\s*(\[\s*)?(\{\s*("|\}|$)|$)|\s*\[\s*("|\]\s*$)')
# An X archive is JavaScript: "window.YTD.tweets.part0 = [".
_ASSIGNMENT = re.compile(r"\s*(window|Grailbird)\.[\w.]+\s*=\s*")
# Python's json module writes these tokens, which ijson rejects.
_NON_FINITE = re.compile(rb'(?<=[^\\]":)\s*(NaN|-?Infinity)(?=\s*[,}]|\s*$)')
_CHUNK_BYTES = 1 << 16
#: Replacements for those messages of ijson's parser that do not name the usual cause.
_ERROR_CAUSES = {
    "unallowed token": "a value is missing, or a comma is trailing or outside any array",
    "invalid object key": "an object has a trailing comma, or a key without double quotes",
    "invalid character inside string": r"a string has a raw tab or line break; write \t or \n",
}


def remove_assignment(first_line: str) -> str:
    return _ASSIGNMENT.sub("", first_line, 1) if _ASSIGNMENT.match(first_line) else first_line


def is_json_start(first_line: str) -> bool:
    return bool(_JSON_START.match(first_line))


def is_document_start(first_line: str) -> bool:
    return first_line.strip() == "{" or first_line.lstrip().startswith("[")


def is_complete_object(line: str) -> bool:
    """Whether `line` is a line of JSON Lines, rather than a part of a document."""
    with suppress(ValueError):
        return line.startswith("{") and bool(parse_json(line.encode(errors="replace")))
    return False


def is_json_lines(head: Sequence[str]) -> bool:
    first_line = next(filter(str.strip, head), "")
    return not is_document_start(first_line) and any(map(is_complete_object, head))


def read_json_lines(lines: Iterator[str]) -> Iterator[NumberedRecord]:
    """Yield each line's value, or the elements of its array. An invalid line is rejected alone."""
    for line_number, line in enumerate(lines, 1):
        if len(line) >= MAX_BODY_BYTES - 1:
            while line and not line.endswith("\n"):
                line = next(lines, "")
            yield line_number, Rejection(_TOO_LARGE)
        elif line := line.strip():
            try:
                value = parse_json(line.removesuffix(",").encode(errors="replace"))
            except ValueError as error:
                value = Rejection(str(error).replace("line 1 ", ""), content=line)
            for element in value if type(value) is list else [value]:
                yield line_number, element


def read_json_document(lines: Iterator[str]) -> Iterator[NumberedRecord]:
    """Yield the elements of top-level arrays, and the other top-level values.

    A value larger than MAX_BODY_BYTES is yielded several times, each time with the next part of
    its outermost array. The caller must finish with a value before it requests the next.
    """
    stack: list[Any] = []
    key = None
    first_line = start_offset = 0
    in_top_level_array = False
    for line_number, offset, event, value in _iter_parser_events(lines):
        if event == "map_key":
            key = value
            continue
        if not stack:
            if event == "end_array" or (event == "start_array" and not in_top_level_array):
                in_top_level_array = event == "start_array"
                continue
            first_line, start_offset = line_number, offset
        if event in ("end_map", "end_array"):
            value = stack.pop()
        else:
            is_container = event in ("start_map", "start_array")
            if is_container:
                value = {} if event == "start_map" else []
            elif type(value) is Decimal:
                value = float(value)
            if stack and type(stack[-1]) is list:
                stack[-1].append(value)
            elif stack:
                stack[-1][key] = value
            if is_container:
                stack.append(value)
        if not stack:
            yield first_line, value
        elif len(stack) > MAX_NESTING:
            raise FileError(f"line {line_number}: {NESTING_MESSAGE}")
        elif offset - start_offset > MAX_BODY_BYTES:
            outermost_array = next((parent for parent in stack if type(parent) is list), None)
            if event == "end_map" and outermost_array and stack[-1] is outermost_array:
                yield first_line, stack[0]
                stack[-1].clear()
                start_offset = offset
            elif offset - start_offset > 2 * MAX_BODY_BYTES:
                raise FileError(f"line {line_number}: one JSON record is {_TOO_LARGE}")


def _iter_parser_events(lines: Iterator[str]) -> Iterator[tuple[int, int, str, Any]]:
    """Yield ijson's (event, value) pairs, each after its line number and byte offset."""
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    line_number, offset, last_event_offset = 1, 0, 0
    try:
        for line in lines:
            data = repair_escapes(line.encode(errors="replace"))
            if b"NaN" in data or b"Infinity" in data:
                data = _NON_FINITE.sub(b"null", data)
            for start in range(0, len(data), _CHUNK_BYTES):
                parser.send(chunk := data[start : start + _CHUNK_BYTES])
                offset += len(chunk)
                for event, value in events:
                    last_event_offset = offset
                    yield line_number, offset, event, value
                events.clear()
                if offset - last_event_offset > MAX_BODY_BYTES:
                    raise FileError(f"line {line_number}: one JSON value is {_TOO_LARGE}")
            line_number += line.endswith("\n")
    except FileError:
        raise
    except (ijson.JSONError, ValueError, ArithmeticError, SystemError) as error:
        cause = str(error).partition("\n")[0][:80]
        cause = next((new for old, new in _ERROR_CAUSES.items() if old in cause), cause)
        raise FileError(f"line {line_number}: not JSON ({cause})") from None
    try:
        parser.close()
    except ijson.JSONError:
        if last_event_offset:
            raise FileError(f"line {line_number}: the JSON document is truncated") from None
    yield from ((line_number, offset, event, value) for event, value in events)
