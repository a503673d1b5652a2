"""The target and aspect of a suggestion: "@acme please add a dark mode" has @acme and dark mode."""

import numpy as np

from classifier.aspects.requests import find_requests
from language.arrays import Int32Array, Int64Array, gather_ragged
from language.texts import Texts
from language.tokens import Tokens


def find_aspects(
    texts: Texts, tokens: Tokens, rows: Int64Array | Int32Array
) -> tuple[list[str | None], list[str | None]]:
    """Return (targets, aspects) of the texts at `rows`, as written or None. Never PII."""
    if len(rows) == 0:
        return [], []
    selected = _select_tokens(tokens, np.asarray(rows, np.int64))
    requests, _ = find_requests(texts, selected)
    return (
        _get_span_strings(texts, selected, requests.target_starts, requests.target_stops),
        _get_span_strings(texts, selected, requests.aspect_starts, requests.aspect_stops),
    )


def _select_tokens(tokens: Tokens, rows: Int64Array) -> Tokens:
    offsets, indices = gather_ragged(tokens.offsets, rows)
    return Tokens._make([offsets, *(column[indices] for column in tokens[1:])])


def _get_span_strings(
    texts: Texts, tokens: Tokens, starts: Int64Array, stops: Int64Array
) -> list[str | None]:
    strings: list[str | None] = [None] * len(starts)
    nonempty, data = np.flatnonzero(starts < stops), texts.data.data
    firsts, lasts = tokens.starts[starts[nonempty]], tokens.ends[stops[nonempty] - 1]
    for row, first, last in zip(nonempty.tolist(), firsts.tolist(), lasts.tolist(), strict=True):
        # The limit on a phrase's length can fall inside "in/out".
        strings[row] = " ".join(str(data[first:last], "utf-8", "replace").split()).rstrip("-/&+")
    return strings
