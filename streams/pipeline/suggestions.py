"""The suggestions among retained tweets, as `suggestion-tweets` shows them."""

from datetime import UTC, datetime

import pyarrow as pa
from pydantic_core import to_json

from language.redaction import redact_texts
from language.texts import Texts
from streams.log import Message
from streams.state.tables import Column, set_columns

OUTPUT_COLUMNS = ("id", "user", "venue", "target", "aspect", "text", "time", "probability")


def redact_column(column: Column) -> pa.Array:
    """Mask the phone numbers and e-mail addresses in a string column. Null becomes empty."""
    texts = redact_texts(Texts.from_arrow(column))
    buffers = pa.py_buffer(texts.offsets), pa.py_buffer(texts.data)
    return pa.LargeStringArray.from_buffers(texts.size, *buffers).cast(pa.string())


def select_suggestions(rows: pa.Table) -> pa.Table:
    """Return the suggestions among annotated tweet rows, redacted, with OUTPUT_COLUMNS."""
    rows = rows.rename_columns({"suggestion_probability": "probability"})
    suggestions = rows.select(OUTPUT_COLUMNS).filter(rows["is_suggestion"])
    return set_columns(suggestions, text=redact_column(suggestions["text"]))


def encode_messages(suggestions: pa.Table) -> list[Message]:
    columns = suggestions.to_pydict()
    columns["time"] = [datetime.fromtimestamp(time, UTC) for time in columns["time"]]
    columns["probability"] = [round(probability, 4) for probability in columns["probability"]]
    rows = zip(*columns.values(), strict=True)
    return [(row[0].encode(), to_json(dict(zip(columns, row, strict=True)))) for row in rows]
