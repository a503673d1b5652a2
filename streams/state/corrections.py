"""The labels that operators have given to texts, which override the annotator."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifier.annotations.annotator import Annotator
from classifier.annotations.schema import encode_embeddings
from classifier.inbox.rows import hash_wordings
from language.arrays import UInt64Array
from language.hashing import HashIndex
from streams.state.tables import get_mask, mark_latest, set_columns

NO_LABEL = -1
CORRECTION_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("id", "user", "text")),
        ("label", pa.bool_()),
        ("time", pa.float64()),
    ]
)


class Corrections:
    """The latest correction of each wording, so one covers a text's retweets and escaped copies.

    `tables` are in the order of the log. A row without a label is an undo.
    """

    def __init__(self, tables: Sequence[pa.Table]) -> None:
        selected = (table.select(CORRECTION_SCHEMA.names) for table in tables)
        rows = pa.concat_tables([CORRECTION_SCHEMA.empty_table(), *selected])
        hashes = hash_wordings(rows["text"])
        is_current = mark_latest(hashes, np.arange(len(rows))) & get_mask(rows["label"].is_valid())
        self._rows, self._index = rows.filter(is_current), HashIndex()
        self._index.add(hashes[is_current])
        self._labels = np.append(get_mask(self._rows["label"]), NO_LABEL).astype(np.int8)

    def __len__(self) -> int:
        return len(self._rows)

    @cached_property
    def records(self) -> list[dict[str, object]]:
        """Each correction's id, user, text, label and time, oldest first."""
        records: list[dict[str, object]] = self._rows.to_pylist()
        return records

    def look_up_labels(self, wording_hashes: UInt64Array) -> NDArray[np.int8]:
        """Return 1, 0 or NO_LABEL for each result of `hash_wordings`."""
        return self._labels[self._index.find_ids(wording_hashes)]

    def override_annotations(
        self, texts: pa.ChunkedArray, annotations: pa.Table, annotator: Annotator
    ) -> pa.Table:
        """Return `annotations` of `texts` with corrected labels, and the column `correction`."""
        labels = self.look_up_labels(hash_wordings(texts)) if len(self) else np.empty(0, np.int8)
        if not (is_corrected := labels != NO_LABEL).any():
            return set_columns(annotations, correction=pa.nulls(len(texts), pa.bool_()))
        is_added = (labels == 1) & ~get_mask(annotations["is_suggestion"])
        columns = {
            "is_suggestion": pc.if_else(is_corrected, labels == 1, annotations["is_suggestion"]),
            "suggestion_probability": pc.if_else(
                is_corrected, labels.astype(np.float32), annotations["suggestion_probability"]
            ),
            "request_start": pc.if_else(
                is_added, pa.scalar(0, pa.int32()), annotations["request_start"]
            ),
            "request_end": pc.if_else(
                is_added, pc.binary_length(texts), annotations["request_end"]
            ),
            "request_term": annotations["request_term"],
            "request_embedding": annotations["request_embedding"].combine_chunks(),
        }
        # A candidate is embedded when stage 2's result passes through this method.
        needs_embedding = is_added & ~get_mask(annotations["is_candidate"])
        if annotator.encoder and needs_embedding.any():
            distinct = texts.filter(needs_embedding).combine_chunks().dictionary_encode()
            embeddings = encode_embeddings(annotator.embed_texts(distinct.dictionary.to_pylist()))
            columns["request_embedding"] = pc.replace_with_mask(
                columns["request_embedding"], needs_embedding, embeddings.take(distinct.indices)
            )
        for name in ("request_start", "request_end", "request_term", "request_embedding"):
            columns[name] = pc.if_else(labels == 0, None, columns[name])
        return set_columns(
            annotations, correction=pa.array(labels == 1, mask=~is_corrected), **columns
        )
