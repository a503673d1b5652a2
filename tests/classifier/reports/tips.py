"""Builds evidence from tips whose opinions are marked by hand: `[-wait long {line}]`."""

import re
from datetime import UTC, datetime

import pyarrow as pa

from classifier.annotations.schema import OPINION_TYPE
from classifier.reports.evidence import extract_evidence
from language.hashing import hash_strings

_SPAN = re.compile(r"\[([-0+S])(\w*)(?:@([\d.]+))? ([^]]*)]")
_SCHEMA = pa.schema(
    dict.fromkeys(["key", "venue_hash", "user_hash"], pa.uint64())
    | dict.fromkeys(["id", "user", "text", "request_term"], pa.string())
    | dict.fromkeys(["time", "rating"], pa.float64())
    | dict.fromkeys(["is_dated", "is_complaint", "is_suggestion", "is_tweet"], pa.bool_())
    | dict.fromkeys(["sentiment_score", "suggestion_probability"], pa.float32())
    | dict.fromkeys(["request_start", "request_end"], pa.int32())
    | {"sentiment": pa.int8(), "opinions": pa.list_(OPINION_TYPE)}
)


def to_seconds(date):
    return datetime.fromisoformat(date).replace(tzinfo=UTC).timestamp()


def make_tip(markup, user=None, date=None, venue="inn", **columns):
    """`[S ...]` marks a request, and `@0.4` after the category sets the probability."""
    row, text, position = {"opinions": [], "is_suggestion": False, "sentiment": 1}, "", 0
    for span in _SPAN.finditer(markup):
        sign, category, probability, clause = span.groups()
        term = re.search(r"\{(.*?)}", clause)
        text += markup[position : span.start()]
        start, position = len(text.encode()), span.end()
        text += re.sub("[{}]", "", clause)
        end, term, probability = len(text.encode()), term and term[1], float(probability or 0.9)
        if sign == "S":
            row |= {"request_start": start, "request_end": end, "request_term": term}
            row |= {"is_suggestion": True, "suggestion_probability": probability}
            continue
        row["sentiment"] = polarity = "-0+".index(sign)
        values = category, polarity, term, None, start, end, probability
        row["opinions"].append(dict(zip(OPINION_TYPE.names, values, strict=True)))
    row |= {"text": text + markup[position:], "user": user, "venue": venue, "is_tweet": False}
    row |= {"time": to_seconds(date or "2030-01-01"), "is_dated": date is not None}
    return row | {"is_complaint": row["sentiment"] == 0, "sentiment_score": 0.5} | columns


def make_table(tips):
    """A string is the markup of a tip by an author of its own."""
    rows = [make_tip(tip) if isinstance(tip, str) else dict(tip) for tip in tips]
    for index, row in enumerate(rows):
        row["user"], row["id"] = row["user"] or f"guest{index}", row.get("id", f"t{index}")
        hashes = hash_strings([row["id"], row["user"], row["venue"]]).tolist()
        row |= dict(zip(["key", "user_hash", "venue_hash"], hashes, strict=True))
    return pa.Table.from_pylist(rows, _SCHEMA)


def make_evidence(tips):
    return extract_evidence(make_table(tips))
