"""Groups rows into batches of bounded size."""

import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

_MAX_ROWS = 5_000
_MAX_CHARACTERS = 2**23
_FLUSH_INTERVAL_SECONDS = 0.2

Row = TypeVar("Row")


def iter_batches(rows: Iterator[Row], get_position: Callable[[], int]) -> Iterator[list[Row]]:
    """Yield lists of `rows`. `get_position` returns the number of characters read so far."""
    batch: list[Row] = []
    for row in rows:
        if not batch:
            end_position = get_position() + _MAX_CHARACTERS
        batch.append(row)
        if len(batch) == _MAX_ROWS or get_position() > end_position:
            yield batch
            batch = []
    if batch:
        yield batch


def iter_live_batches(rows: Iterator[Row], get_position: Callable[[], int]) -> Iterator[list[Row]]:
    """Like `iter_batches`, but reads on a thread and also ends a batch after the flush interval."""
    buffer: list[Row] = []
    errors: list[Exception] = []
    full, drained, finished = threading.Event(), threading.Event(), threading.Event()

    def read_rows() -> None:
        end_position = _MAX_CHARACTERS
        try:
            for row in rows:
                buffer.append(row)
                if len(buffer) >= _MAX_ROWS or get_position() > end_position:
                    drained.clear()
                    full.set()
                    drained.wait()
                    end_position = get_position() + _MAX_CHARACTERS
        except Exception as error:
            errors.append(error)
        finished.set()
        full.set()

    # A daemon thread, because a read from a pipe may never return.
    threading.Thread(target=read_rows, daemon=True).start()
    while not finished.is_set() or buffer:
        if not finished.is_set():
            full.wait(_FLUSH_INTERVAL_SECONDS)
            full.clear()
        batch = buffer[:]
        del buffer[: len(batch)]
        drained.set()
        if batch:
            yield batch
    if errors:
        raise errors[0]
