"""Classifies and groups texts in this process, with the service's models."""

import os
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from tipcast import results
from tipcast.frames import Strings, read_texts, split_batches
from tipcast.result_types import Result, ResultList

if TYPE_CHECKING:
    from classifier.annotations.annotator import Annotator

_BATCH_TEXTS = 10_000


class GroupedText(Result):
    """A text's group and theme. A value is None if the text has none."""

    group: str | None
    group_label: str | None
    theme: str | None
    theme_label: str | None


def classify_texts(
    texts: Strings,
    explain: bool = False,
    fast: bool = False,
    *,
    model: str | Path | None = None,
    encoder: str | Path | None = None,
    lexicon: str = "",
) -> ResultList[results.Classification]:
    """Return each text's sentiment and opinions, and whether it is a suggestion or a complaint.

    `texts` is a list, a column, or a table with a `text` column. `fast` runs stage 1 alone. `model`
    is a file from `tipcast train`, `encoder` the `--encoder` setting, and `lexicon` the content of
    a lexicon file.
    """
    from classifier import results as classifier_results

    strings = _read_clean_texts(texts)
    source = "none" if fast else _get_encoder_source(encoder)
    modified_at = Path(model).stat().st_mtime_ns if model else 0
    annotator = _load_annotator(model, modified_at, source, lexicon)
    return results.Classification.from_json_list(
        result
        for batch in split_batches(strings, _BATCH_TEXTS)
        for result in classifier_results.classify_texts(annotator, batch, explain)
    )


def group_texts(texts: Strings, *, encoder: str | Path | None = None) -> ResultList[GroupedText]:
    """Cluster `texts` as the inbox does, and return each one's group and theme, in order."""
    from classifier.annotations.encoder import load_encoder
    from classifier.inbox import standalone

    strings = _read_clean_texts(texts)
    groups = standalone.group_texts(strings, load_encoder(_get_encoder_source(encoder)))
    return GroupedText.from_json_list(groups)


def _read_clean_texts(texts: Strings) -> list[str]:
    from streams.events.limits import MAX_TEXT_CHARACTERS
    from streams.events.markup import clean_text

    strings = read_texts(texts)
    for index, string in enumerate(strings):
        if len(string) > MAX_TEXT_CHARACTERS:
            raise ValueError(f"texts[{index}] is longer than {MAX_TEXT_CHARACTERS:,} characters")
    return list(map(clean_text, strings))


def _get_encoder_source(encoder: str | Path | None) -> str | None:
    return str(encoder) if encoder else os.environ.get("TIPCAST_ENCODER") or None


@lru_cache(4)
def _load_annotator(
    model: str | Path | None, modified_at: int, encoder_source: str | None, lexicon: str
) -> "Annotator":
    """`modified_at` is only part of the cache key, so that a retrained file is loaded again."""
    from classifier.annotations.annotator import Annotator
    from classifier.annotations.encoder import load_encoder
    from classifier.annotations.model import AnnotatorModel
    from language.sentiment import Lexicon

    return Annotator(AnnotatorModel.load(model), load_encoder(encoder_source), Lexicon(lexicon))
