"""Builds the report of one venue from its evidence."""

import numpy as np

from classifier.annotations.schema import NEGATIVE, POSITIVE
from classifier.reports import aspects, periods
from classifier.reports.evidence import SUGGESTION, Evidence
from classifier.reports.highlights import Highlights, select_rows_in_range
from classifier.reports.periods import MIN_REPORT_AUTHORS, DateRange, to_datetime
from classifier.reports.quotes import iter_examples, page_quotes
from classifier.reports.results import QuotePage, Report, SimilarVenues, VenueSummary
from language.word_filter import WordFilter

DEFAULT_HIGHLIGHT_COUNT = 10


def build_report(
    evidence: Evidence,
    word_filter: WordFilter,
    dates: DateRange = DateRange(),  # noqa: B008
    limit: int = DEFAULT_HIGHLIGHT_COUNT,
    similar: tuple[SimilarVenues, aspects.AuthorCounts] | None = None,
) -> Report:
    """Report on the tips in `dates`, with up to `limit` highlights in each list."""
    tips, highlights = evidence.tips, Highlights(evidence, word_filter)
    mask = evidence.is_tip & dates.mark_contained(tips["time"])
    sentiment, author_count = periods.weigh_sentiments(evidence, mask)
    interval, history = periods.build_history(evidence, mask)
    tip_count, undated_count = int(mask.sum()), int(np.isnan(tips["time"][evidence.is_tip]).sum())
    is_rated = mask & ~np.isnan(tips["rating"])
    raters = evidence.authors[is_rated]
    weights = 1 / np.bincount(raters)[raters]
    return Report(
        since=None if dates.since is None else to_datetime(dates.since),
        until=None if dates.until is None else to_datetime(dates.until),
        tip_count=tip_count,
        author_count=author_count,
        undated_tip_count=undated_count,
        has_enough_tips=author_count >= MIN_REPORT_AUTHORS,
        notice=_write_notice(tip_count, author_count, undated_count * (dates != DateRange())),
        average_rating=(
            round(float(np.average(tips["rating"][is_rated], weights=weights)), 2)
            if len(raters)
            else None
        ),
        rating_count=len(raters),
        sentiment_counts=periods.count_sentiments(tips["sentiment"][mask]),
        sentiment=sentiment,
        praise=highlights.list_highlights(POSITIVE, dates, limit),
        complaints=highlights.list_highlights(NEGATIVE, dates, limit),
        suggestions=highlights.list_highlights(SUGGESTION, dates, limit),
        history_interval=interval,
        history=history,
        change=periods.compute_change(evidence, dates),
        similar_venues=similar[0] if similar else None,
        aspects=aspects.list_aspects(evidence, dates, author_count, similar[1] if similar else {}),
    )


def summarize_venue(evidence: Evidence, word_filter: WordFilter) -> VenueSummary:
    """Return the parts of a venue's profile that come from its evidence."""
    highlights = Highlights(evidence, word_filter)
    praise, complaints = (
        highlights.list_labels(polarity, DEFAULT_HIGHLIGHT_COUNT)
        for polarity in (POSITIVE, NEGATIVE)
    )
    return VenueSummary(
        praise=praise,
        complaints=complaints,
        sentiment=periods.weigh_sentiments(evidence, evidence.is_tip)[0],
        examples=list(iter_examples(evidence)),
    )


def list_quotes(
    evidence: Evidence,
    word_filter: WordFilter,
    highlight_id: str,
    dates: DateRange,
    limit: int,
    cursor: str | None = None,
) -> QuotePage | None:
    """Return a page of the quotes of a highlight or an aspect; None if there is no such id."""
    category = highlight_id.removeprefix(aspects.ID_PREFIX)
    if category != highlight_id and category in evidence.categories[0]:
        rows = aspects.select_aspect_rows(evidence, category, dates)
        return page_quotes(evidence, rows, limit, cursor)
    for group in Highlights(evidence, word_filter).groups:
        if group.id == highlight_id:
            rows = select_rows_in_range(evidence, group.rows, dates)
            return page_quotes(evidence, rows, limit, cursor)
    return None


def _write_notice(tip_count: int, author_count: int, omitted_count: int) -> str | None:
    sentences = []
    if author_count < MIN_REPORT_AUTHORS:
        sentences.append(
            f"Too few tips to draw conclusions: {format_count(tip_count, 'tip')} by "
            f"{format_count(author_count, 'guest')}, and at least {MIN_REPORT_AUTHORS} guests "
            "are needed."
        )
    if omitted_count:
        sentences.append(f"The date range omits {format_count(omitted_count, 'undated tip')}.")
    return " ".join(sentences) or None


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
