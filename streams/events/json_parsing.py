"""JSON parsing that accepts the defects of common exports: lone surrogates and raw NUL."""

import codecs
import re
from itertools import accumulate
from typing import Any

from pydantic_core import from_json

from streams.events.limits import MAX_NESTING

NESTING_MESSAGE = f"nested deeper than {MAX_NESTING} levels"

_SURROGATE_ESCAPE = re.compile(rb"\\ud[89a-f]", re.IGNORECASE)
_LONE_SURROGATE_ESCAPE = re.compile(
    rb"\\u(d[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\u)d[c-f]..)", re.IGNORECASE
)
_NON_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def parse_json(data: bytes) -> Any:
    """Parse UTF-8 JSON, with exact integers. Raises ValueError with a reason for the sender."""
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return from_json(repair_escapes(data), cache_strings="keys")
    except ValueError as error:
        steps = (1 if byte in b"[{" else -1 for byte in data.translate(None, _NON_BRACKETS))
        if any(depth > MAX_NESTING for depth in accumulate(steps)):
            raise ValueError(NESTING_MESSAGE) from None
        raise ValueError(f"not JSON in UTF-8 ({error})") from None


def repair_escapes(data: bytes) -> bytes:
    """Replace the escapes of lone surrogates with U+FFFD, and escape raw NUL bytes."""
    if b"\\u" in data and _SURROGATE_ESCAPE.search(data):
        # After escaped backslashes are rewritten, every remaining backslash begins an escape.
        data = _LONE_SURROGATE_ESCAPE.sub(rb"\\ufffd", data.replace(rb"\\", rb"\u005c"))
    return data.replace(b"\0", rb"\u0000")
