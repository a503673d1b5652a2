"""Converts annotated tips and tweets to the inbox's rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.annotations.excerpts import (
    MAX_WHOLE_COMPLAINT_CHARACTERS,
    MAX_WHOLE_REQUEST_CHARACTERS,
)
from classifier.annotations.schema import POSITIVE, slice_texts
from classifier.aspects import find_aspects
from classifier.inbox.rows import INPUT_SCHEMA, RowType
from language.texts import Texts
from language.tokens import tokenize_texts
from streams.pipeline.suggestions import redact_column
from streams.state.tables import conform_table, get_mask, set_columns


def select_inbox_rows(event_type: str, row_type: RowType, rows: pa.Table) -> pa.Table:
    """Return `rows`, which are all suggestions or all complaints, redacted and in INPUT_SCHEMA."""
    if not len(rows):
        return INPUT_SCHEMA.empty_table()
    prefix = "request" if row_type == "suggestion" else "complaint"
    texts, indices = Texts.from_arrow(rows["text"]), np.arange(len(rows))
    lengths = pc.utf8_length(rows["text"]).to_numpy()
    if row_type == "suggestion":
        is_whole = lengths <= MAX_WHOLE_REQUEST_CHARACTERS
    else:
        is_whole = lengths <= MAX_WHOLE_COMPLAINT_CHARACTERS
        opinions = rows["opinions"].combine_chunks()
        is_praise = get_mask(pc.equal(opinions.flatten().field("polarity"), POSITIVE))
        is_whole[pc.list_parent_indices(opinions).to_numpy()[is_praise]] = False
    is_whole |= get_mask(rows[f"{prefix}_start"].is_null())
    starts = np.where(is_whole, 0, rows[f"{prefix}_start"].fill_null(0))
    ends = np.where(is_whole, np.diff(texts.offsets), rows[f"{prefix}_end"].fill_null(0))
    targets = pa.nulls(len(rows), pa.string())
    if event_type == "tweets" and (targets := rows["target"]).null_count:
        targets = pa.array(find_aspects(texts, tokenize_texts(texts), indices)[0], pa.string())
    terms = rows[f"{prefix}_term"]
    columns = set_columns(
        rows,
        type=pa.repeat(row_type, len(rows)),
        source=pa.repeat(event_type.removesuffix("s"), len(rows)),
        target=targets,
        text=redact_column(rows["text"]),
        excerpt=redact_column(slice_texts(texts, indices, starts, ends)),
        term=pc.if_else(terms.is_valid(), redact_column(terms), terms),
        is_dated=get_mask(rows["is_dated"]),
        probability=rows[f"{row_type}_probability"],
        embedding=rows[f"{prefix}_embedding"],
    )
    return conform_table(columns, INPUT_SCHEMA)
