"""The Arrow schema of annotations, and conversions of its span and embedding columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import Float32Array, Int32Array, Int64Array, concatenate_ranges
from language.texts import Texts

CATEGORIES = (
    *("food", "drinks", "service", "wait", "price"),
    *("ambience", "cleanliness", "facilities", "location", "general"),
)
#: Values of `sentiment` and `polarity`: indices into `language.sentiment.SENTIMENTS`.
NEGATIVE, NEUTRAL, POSITIVE = range(3)
EMBEDDING_SIZE = 384

#: `term` is as written, and `term_key` is equal for its variants. Both may be null.
OPINION_TYPE = pa.struct(
    [
        ("category", pa.string()),
        ("polarity", pa.int8()),
        ("term", pa.string()),
        ("term_key", pa.string()),
        ("quote_start", pa.int32()),
        ("quote_end", pa.int32()),
        ("probability", pa.float32()),
    ]
)

#: One row per text. Every `*_start` and `*_end` is a UTF-8 byte offset from the start of the text.
ANNOTATION_SCHEMA = pa.schema(
    [
        ("stage", pa.int8()),
        # True while the text waits for stage 2.
        ("is_candidate", pa.bool_()),
        ("sentiment", pa.int8()),
        ("sentiment_score", pa.float32()),
        ("suggestion_probability", pa.float32()),
        ("is_suggestion", pa.bool_()),
        ("complaint_probability", pa.float32()),
        ("is_complaint", pa.bool_()),
        # Null unless is_suggestion.
        ("request_start", pa.int32()),
        ("request_end", pa.int32()),
        ("request_term", pa.string()),
        # Null unless is_complaint.
        ("complaint_start", pa.int32()),
        ("complaint_end", pa.int32()),
        ("complaint_term", pa.string()),
        ("complaint_category", pa.string()),
        ("opinions", pa.list_(OPINION_TYPE)),
        # EMBEDDING_SIZE int8 values. Null unless stage 2 found a suggestion, or a complaint.
        ("request_embedding", pa.binary()),
        ("complaint_embedding", pa.binary()),
    ]
)


def slice_texts(
    texts: Texts,
    rows: Int64Array,
    starts: Int64Array | Int32Array,
    ends: Int64Array | Int32Array,
) -> pa.Array:
    """Return the bytes `starts[i]:ends[i]` of text `rows[i]` for each `i`, as a string array."""
    offsets, indices = concatenate_ranges(texts.offsets[rows] + starts, texts.offsets[rows] + ends)
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(texts.data[indices])]
    return pa.Array.from_buffers(pa.string(), len(rows), buffers)


def encode_embeddings(embeddings: Float32Array) -> pa.Array:
    """Quantize a [row_count, EMBEDDING_SIZE] matrix to the type of the embedding columns."""
    scales = 127 / np.abs(embeddings).max(axis=1, keepdims=True).clip(1e-9)
    buffer = pa.py_buffer(np.rint(embeddings * scales).astype(np.int8))
    column = pa.Array.from_buffers(pa.binary(EMBEDDING_SIZE), len(embeddings), [None, buffer])
    return column.cast(pa.binary())


def decode_embeddings(column: pa.Array | pa.ChunkedArray) -> Float32Array:
    """Return an embedding column as unit rows of shape [row_count, EMBEDDING_SIZE]; null is 0."""
    data = Texts.from_arrow(pc.fill_null(column, bytes(EMBEDDING_SIZE))).data
    return normalize_rows(data.view(np.int8).reshape(-1, EMBEDDING_SIZE).astype(np.float32))


def normalize_rows(vectors: Float32Array) -> Float32Array:
    """Scale each nonzero row to an L2 norm of 1."""
    unit_vectors: Float32Array = vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
    return unit_vectors
