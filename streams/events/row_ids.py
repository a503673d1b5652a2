"""Deterministic ids for the rows of a file that have none."""

from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

import orjson

from streams.events.mapping import Outcome
from streams.events.validation import Rejection

#: The key under which a rejection record holds its reason.
REJECTION_KEY = "tipcast_rejected"

_ID_BYTES = 10
_IDENTITY_FIELDS = ("user", "venue", "text", "time", "label")


class RowIdGenerator:
    """Generates the ids of one file's rows, which must be passed in file order.

    An id is a hash of the row's identity fields and its ordinal among identical rows, so inserting
    or sorting rows changes no id. A row with neither a user nor a time can recur in another file
    by chance ("Thanks!"), so its id is the running hash of all rows up to it.
    """

    def __init__(self) -> None:
        self._running_hash = blake2b(digest_size=_ID_BYTES)
        self._occurrences: dict[bytes, int] = {}
        self._row_index = -1

    def generate_ids(self, row: Outcome) -> tuple[str, str] | tuple[None, None]:
        """Return the `id` and `legacy_id` of the next row, or Nones if it needs no id.

        `legacy_id` is "<id in checkpoint format 1>:<row index>:<ordinal among identical rows>".
        """
        self._row_index += 1
        if isinstance(row, Rejection):
            event_id, ordinal = self._count_row(b"%a" % ((row.reason, row.content),))
            old_id = self._hash_legacy_row(_encode_legacy_rejection(row), is_authored=False)
        elif isinstance(row, dict) and row.get("id") is None:
            event_id, ordinal = self._count_row(orjson.dumps(list(map(row.get, _IDENTITY_FIELDS))))
            is_authored = bool(row.get("user") and row.get("text"))
            old_id = self._hash_legacy_row(_encode_legacy_content(row), is_authored)
            if row.get("user") is None and row.get("time") is None:
                event_id = old_id
        else:
            return None, None
        return event_id, f"{old_id}:{self._row_index}:{ordinal}"

    def _hash_legacy_row(self, content: bytes, is_authored: bool) -> str:
        content = b"%d 0 %b" % (self._row_index, content)
        self._running_hash.update(content)
        return _hash_content(content) if is_authored else self._running_hash.hexdigest()

    def _count_row(self, content: bytes) -> tuple[str, int]:
        digest = blake2b(content, digest_size=_ID_BYTES).digest()
        ordinal = self._occurrences.get(digest, 0)
        self._occurrences[digest] = ordinal + 1
        return _hash_content(b"%b %d" % (digest, ordinal)) if ordinal else digest.hex(), ordinal


def compute_legacy_ids(record_value: bytes, row_indices: Iterable[int]) -> list[str]:
    """Return the id that checkpoint format 1 holds for this row at each zero-based row index.

    `record_value` is a record that `send` wrote for a row with a user and a text.
    """
    content = _encode_legacy_content(orjson.loads(record_value))
    return [_hash_content(b"%d 0 %b" % (row_index, content)) for row_index in row_indices]


def _encode_legacy_content(event: dict[str, Any]) -> bytes:
    return orjson.dumps({name: value for name, value in event.items() if name in _IDENTITY_FIELDS})


def _encode_legacy_rejection(rejection: Rejection) -> bytes:
    if not isinstance(fields := rejection.content, dict):
        return ascii({REJECTION_KEY: rejection.reason}).encode()
    return ascii({n: fields[n] for n in fields if n in (*_IDENTITY_FIELDS, "id")}).encode()


def _hash_content(content: bytes) -> str:
    return blake2b(content, digest_size=_ID_BYTES).hexdigest()
