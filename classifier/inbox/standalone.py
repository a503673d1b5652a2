"""Groups any texts with the inbox's clustering, without a service."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa

from classifier.annotations.encoder import Encoder
from classifier.annotations.schema import encode_embeddings
from classifier.aspects import find_aspects
from classifier.inbox.boilerplate import strip_boilerplate
from classifier.inbox.clustering import cluster_rows, format_ids
from classifier.inbox.features import NO_REQUEST, OTHER_ACTION, extract_features
from classifier.inbox.rows import (
    INPUT_SCHEMA,
    NULL_HASH,
    RowType,
    build_rows,
    hash_wordings,
    sort_rows,
)
from language.redaction import redact_texts
from language.texts import Texts
from language.word_filter import get_word_filter


class GroupedText(TypedDict):
    """All values are None for a blank text; a label is None if it would be a guess."""

    group: str | None
    group_label: str | None
    theme: str | None
    theme_label: str | None


def group_texts(
    strings: Sequence[str], encoder: Encoder | None, row_type: RowType | None = None
) -> list[GroupedText]:
    """Return the group and the theme of each string. Without `encoder`, only words are compared.

    With `row_type`, the texts are clustered as the inbox clusters that type.
    """
    texts = redact_texts(Texts.from_strings(strings))
    redacted = pa.array(map(texts.get_string, range(texts.size)), pa.string())
    embeddings = pa.nulls(texts.size, pa.binary())
    if encoder is not None and texts.size:
        distinct = strip_boilerplate(redacted).dictionary_encode()
        vectors = encoder.embed_texts(distinct.dictionary.to_pylist())
        embeddings = encode_embeddings(vectors).take(distinct.indices)
    return group_embedded_texts(redacted, embeddings, row_type)


def group_embedded_texts(
    strings: pa.Array, embeddings: pa.Array, row_type: RowType | None = None
) -> list[GroupedText]:
    """As `group_texts`, for redacted `strings` and a column of their `embeddings` or nulls."""
    results = [
        GroupedText(group=None, group_label=None, theme=None, theme_label=None)
        for _ in range(len(strings))
    ]
    size, texts = len(strings), Texts.from_arrow(strings)
    features = extract_features(
        texts, np.zeros(size, np.uint64), np.full(size, row_type != "complaint")
    )
    requests = np.flatnonzero(~np.isin(features.stances, (NO_REQUEST, OTHER_ACTION)))
    terms = np.full(size, None)
    terms[requests] = find_aspects(texts, features.tokens, requests)[1]
    columns = {name: pa.nulls(size, pa.string()) for name in ("user", "venue", "target")} | {
        **{
            "type": [row_type or "text"] * size,
            "source": ["file"] * size,
            "id": np.arange(size).astype(str),
        },
        **{"text": strings, "excerpt": strings, "term": terms, "embedding": embeddings},
        **{"time": np.zeros(size), "is_dated": np.zeros(size, np.bool_)},
        **{"probability": np.ones(size), "key": hash_wordings(strings)},
        **dict.fromkeys(("user_hash", "venue_hash"), np.full(size, NULL_HASH)),
    }
    rows = build_rows(pa.table(columns, INPUT_SCHEMA)).filter(np.diff(features.tokens.offsets) > 0)
    if len(rows := sort_rows(rows)):
        assignments = cluster_rows(rows, get_word_filter(), {})
        for index, group, group_label, theme, theme_label in zip(
            map(int, rows["id"].to_pylist()),
            format_ids("g", assignments.group_ids),
            assignments.group_labels,
            format_ids("t", assignments.theme_ids),
            assignments.theme_labels,
            strict=True,
        ):
            results[index] = GroupedText(
                group=group, group_label=group_label, theme=theme, theme_label=theme_label
            )
    return results
