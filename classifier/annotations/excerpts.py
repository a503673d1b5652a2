"""The part of a suggestion or a complaint that is embedded for grouping."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from classifier.annotations.clauses import SENTENCE_BOUNDARY, ParsedTexts
from classifier.annotations.schema import NEGATIVE, POSITIVE

# In a short text, the other sentences usually name the subject.
MAX_WHOLE_REQUEST_CHARACTERS = 160
MAX_WHOLE_COMPLAINT_CHARACTERS = 280


def _join_sentences(parsed: ParsedTexts, text_index: int, positions: Iterable[int]) -> str:
    """Join the sentences that contain the byte offsets `positions` of a text."""
    rows = slice(*parsed.tokens.offsets[text_index : text_index + 2])
    start, end = parsed.texts.offsets[text_index : text_index + 2]
    inner_bounds = parsed.tokens.starts[rows][parsed.boundaries[rows] == SENTENCE_BOUNDARY]
    bounds = [start, *inner_bounds, end]
    sentences = np.unique(inner_bounds.searchsorted([start + x for x in positions], "right"))
    return " ".join(
        parsed.texts.data[bounds[x] : bounds[x + 1]].tobytes().decode() for x in sentences
    )


def get_request_excerpt(parsed: ParsedTexts, text_index: int, annotation: dict[str, Any]) -> str:
    text = parsed.texts.get_string(text_index)
    if len(text) <= MAX_WHOLE_REQUEST_CHARACTERS:
        return text
    return _join_sentences(parsed, text_index, [annotation["request_start"]])


def get_complaint_excerpt(parsed: ParsedTexts, text_index: int, annotation: dict[str, Any]) -> str:
    text, opinions = parsed.texts.get_string(text_index), annotation["opinions"]
    has_praise = any(opinion["polarity"] == POSITIVE for opinion in opinions)
    if len(text) <= MAX_WHOLE_COMPLAINT_CHARACTERS and not has_praise:
        return text
    starts = (opinion["quote_start"] for opinion in opinions if opinion["polarity"] == NEGATIVE)
    return _join_sentences(parsed, text_index, starts)
