"""Labeled texts, the annotated corpus's file format, and their conversion to training targets."""

import re
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifier.annotations import outputs
from classifier.annotations.schema import NEGATIVE
from language.arrays import Float32Array
from language.texts import Texts
from language.tokens import Tokens, tokenize_texts

CORPUS_DIRECTORY = Path(__file__).parents[1] / "corpus"
HELD_OUT_PERCENT = 10

_POLARITY_SIGNS = "-0+"
_SENTIMENT_TARGETS = {"-": (1, 0, 0), "0": (0, 1, 0), "+": (0, 0, 1), "m": (0.3, 0.4, 0.3)}
_SPAN = re.compile(rb"\[(\S+) ([^\[\]]+)\]")


class Span(NamedTuple):
    """A clause, in UTF-8 byte offsets of its text. `opinions` are (category, polarity) pairs."""

    start: int
    end: int
    opinions: tuple[tuple[str, int], ...]
    is_request: bool = False
    #: (start, end) of each term, or None if terms were not labeled.
    terms: tuple[tuple[int, int], ...] | None = None


class LabeledText(NamedTuple):
    """A label that is None is unknown, and excluded from the loss."""

    text: str
    is_suggestion: bool | None = None
    spans: tuple[Span, ...] | None = None
    #: A key of _SENTIMENT_TARGETS.
    sentiment: str | None = None

    @property
    def opinions(self) -> set[tuple[str, int]]:
        return {opinion for span in self.spans or () for opinion in span.opinions}

    @property
    def is_complaint(self) -> bool:
        return any(polarity == NEGATIVE for _, polarity in self.opinions)

    @property
    def is_held_out(self) -> bool:
        """Whether the text is reserved for calibration. Adding texts moves no other text."""
        return zlib.crc32(self.text.casefold().encode()) % 100 < HELD_OUT_PERCENT


def parse_line(line: str) -> LabeledText:
    """Parse a line of the format in corpus/annotated/README.md."""
    sentiment, _, markup = line.partition("\t")
    text, *parts = _SPAN.split(markup.encode())
    spans = []
    for label_list, clause, following in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        start, terms = len(text), []
        for index, part in enumerate(re.split(rb"[{}]", clause)):
            if index % 2:
                terms.append((len(text), len(text) + len(part)))
            text += part
        labels = label_list.decode().split(",")
        opinions = tuple((x[1:], _POLARITY_SIGNS.index(x[0])) for x in labels if x != "S")
        spans.append(Span(start, len(text), opinions, "S" in labels, tuple(terms)))
        text += following
    is_suggestion = any(span.is_request for span in spans)
    return LabeledText(text.decode(), is_suggestion, tuple(spans), sentiment)


def read_corpus_files(*patterns: str) -> list[LabeledText]:
    """Read the files that match `patterns`, in the annotated format or with `text` and `label`."""
    examples: list[LabeledText] = []
    for path in (path for pattern in patterns for path in sorted(CORPUS_DIRECTORY.glob(pattern))):
        lines = path.read_text("utf-8").splitlines()
        if lines[0] == "text\tlabel":
            rows = (line.split("\t") for line in lines[1:])
            examples += (LabeledText(text, label == "1") for text, label in rows)
        else:
            examples += map(parse_line, lines)
    return examples


def read_corpus() -> list[LabeledText]:
    return read_corpus_files("**/*.tsv")


class TrainingSet(NamedTuple):
    """`targets` has a row per token and the columns of `outputs`; NaN marks an unknown target."""

    texts: Texts
    tokens: Tokens
    targets: Float32Array


def build_training_set(examples: Sequence[LabeledText], categories: Sequence[str]) -> TrainingSet:
    texts = Texts.from_strings(example.text for example in examples)
    tokens = tokenize_texts(texts)
    shape = len(tokens.hashes), outputs.FIRST_CATEGORY + len(categories)
    targets = np.full(shape, np.nan, np.float32)
    for index, example in enumerate(examples):
        rows = slice(*tokens.offsets[index : index + 2])
        token_starts = tokens.starts[rows] - texts.offsets[index]
        text_targets = targets[rows]
        if example.is_suggestion is not None:
            text_targets[:, outputs.SUGGESTION] = example.is_suggestion
            if example.spans is not None:
                text_targets[:, outputs.REQUEST] = 0
        if example.sentiment is not None:
            text_targets[:, outputs.SENTIMENT] = _SENTIMENT_TARGETS[example.sentiment]
        if example.spans is not None:
            text_targets[:, [outputs.OPINION, outputs.SPAN_START]] = 0
            text_targets[:, outputs.COMPLAINT] = example.is_complaint
        for span in example.spans or ():
            start, stop = token_starts.searchsorted([span.start, span.end])
            _fill_span_targets(text_targets[start:stop], span, categories)
            for term_start, term_stop in map(token_starts.searchsorted, span.terms or ()):
                text_targets[term_start:term_stop, outputs.TERM] = 1
    return TrainingSet(texts, tokens, targets)


def _fill_span_targets(targets: Float32Array, span: Span, categories: Sequence[str]) -> None:
    targets[:1, outputs.SPAN_START] = 1
    if span.terms is not None:
        targets[:, outputs.TERM] = 0
    if span.is_request:
        targets[:, outputs.REQUEST] = 1
    if span.opinions:
        names, polarities = zip(*span.opinions, strict=True)
        targets[:, outputs.OPINION] = 1
        targets[:, outputs.CATEGORY] = [category in names for category in categories]
        targets[:, outputs.POLARITY] = np.bincount(polarities, minlength=3) / len(polarities)
