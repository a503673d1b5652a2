"""Evidence and reports as flat tables, for export."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from classifier.reports.evidence import SUGGESTION, Evidence
from classifier.reports.quotes import POLARITIES
from classifier.reports.results import Report
from language.hashing import hash_strings

REPORT_HEADER = (
    *("section", "label", "category", "author_count", "tip_count", "previous_author_count"),
    *("negative", "neutral", "positive", "similar_venues", "time", "quote"),
)


def build_tables(evidence: Evidence, venues: Sequence[str]) -> tuple[pa.Table, pa.Table]:
    """Return the tips and their opinions. `venues` has the id of each venue in `evidence`."""
    tips, opinions, names = evidence.tips, evidence.opinions, pa.array(POLARITIES)
    is_request = opinions["polarity"] == SUGGESTION
    is_undated = np.isnan(tips["time"])
    milliseconds = (np.nan_to_num(tips["time"]) * 1000).round().astype(np.int64)
    venue_indices = pc.index_in(tips["venue_hash"], pa.array(hash_strings(venues)))
    tip_table = pa.table(
        {
            "venue": pa.array(venues, pa.string()).take(venue_indices),
            "id": _restore_nulls(tips["id"]),
            "user": _restore_nulls(tips["user"]),
            "time": pa.array(milliseconds, pa.timestamp("ms", "UTC"), mask=is_undated),
            "rating": pa.array(tips["rating"], from_pandas=True),
            "text": tips["text"].cast(pa.string()),
            "sentiment": names.take(tips["sentiment"]),
            "is_complaint": tips["is_complaint"].astype(np.bool_),
            "is_suggestion": np.isin(np.arange(len(is_undated)), evidence.tip_indices[is_request]),
            "user_hash": tips["user_hash"],
        }
    )
    rows = np.flatnonzero(~is_request)
    parents = tip_table.select(["venue", "id", "time"]).take(evidence.tip_indices[rows])
    opinion_table = pa.table(
        {
            "venue": parents["venue"],
            "tip_id": parents["id"],
            "time": parents["time"],
            "category": opinions["category"].take(rows).cast(pa.string()),
            "polarity": names.take(opinions["polarity"][rows]),
            "term": _restore_nulls(opinions["term"].take(rows)),
            "quote": evidence.get_clauses(rows),
            "probability": opinions["probability"][rows],
        }
    )
    return tip_table.filter(evidence.is_tip), opinion_table


def iter_report_rows(report: Report) -> Iterator[list[object]]:
    """Yield the rows of a report's CSV form, under REPORT_HEADER."""
    for record in _iter_records(report):
        yield [record.get(name) for name in REPORT_HEADER]


def _iter_records(report: Report) -> Iterator[dict[str, object]]:
    yield {
        "section": "summary",
        "label": report["notice"] or "All tips",
        "author_count": report["author_count"],
        "tip_count": report["tip_count"],
        "previous_author_count": (
            change["previous"]["author_count"]
            if (change := report["change"]) and report["since"]
            else None
        ),
        **report["sentiment_counts"],
    }
    for section, highlights in (
        ("praise", report["praise"]),
        ("complaint", report["complaints"]),
        ("suggestion", report["suggestions"]),
    ):
        for highlight in highlights:
            quote = highlight["quotes"][0]
            yield {"section": section, **highlight, "time": quote["time"], "quote": quote["text"]}
    for aspect in report["aspects"]:
        yield {
            "section": "aspect",
            "label": aspect["category"],
            **aspect,
            "negative": aspect["negative_author_count"],
            "positive": aspect["positive_author_count"],
            "similar_venues": aspect["comparison"],
        }
    for period in report["history"]:
        yield {
            "section": "history",
            "label": report["history_interval"],
            "time": period["start"],
            "tip_count": period["tip_count"],
            **period["sentiment_counts"],
        }


def _restore_nulls(strings: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(strings, ""), None, strings).cast(pa.string())
