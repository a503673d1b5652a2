"""Counts the authors in each category, and compares a venue with similar venues."""

from collections.abc import Mapping
from typing import Literal

import numpy as np

from classifier.annotations.schema import NEGATIVE, NEUTRAL, POSITIVE
from classifier.reports.author_counts import ALL_AUTHORS, Column
from classifier.reports.evidence import Evidence
from classifier.reports.highlights import select_rows_in_range
from classifier.reports.periods import MIN_REPORT_AUTHORS, DateRange, is_significant
from classifier.reports.results import Aspect
from language.arrays import Int64Array

#: Distinct (venue, author) pairs by column.
AuthorCounts = Mapping[Column, int]
ID_PREFIX = "aspect-"


def select_aspect_rows(evidence: Evidence, category: str, dates: DateRange) -> Int64Array:
    """Return the confident positive and negative opinions in `category` and `dates`."""
    names, categories = evidence.categories
    rows = _select_polar_rows(evidence, dates)
    return rows[np.equal(categories[rows], names.index(category))]


def _select_polar_rows(evidence: Evidence, dates: DateRange) -> Int64Array:
    mask = evidence.is_confident & (evidence.opinions["polarity"] != NEUTRAL)
    return select_rows_in_range(evidence, np.flatnonzero(mask), dates)


def list_aspects(
    evidence: Evidence, dates: DateRange, author_count: int, similar: AuthorCounts
) -> list[Aspect]:
    """Describe each category with an opinion in `dates`, which has `author_count` authors."""
    aspects, similar_size = [], similar.get(ALL_AUTHORS, 0)
    names, categories = evidence.categories
    rows = _select_polar_rows(evidence, dates)
    tips, categories = evidence.tip_indices[rows], categories[rows]
    cells = 3 * categories + evidence.opinions["polarity"][rows]
    for category, size, counts in zip(
        names,
        evidence.count_authors(categories, tips, len(names)).tolist(),
        evidence.count_authors(cells, tips, 3 * len(names)).reshape(-1, 3).tolist(),
        strict=True,
    ):
        if not size:
            continue
        positive, negative = (similar.get((category, key), 0) for key in (POSITIVE, NEGATIVE))
        rates = counts[NEGATIVE] / author_count, negative / max(similar_size, 1)
        aspects.append(
            Aspect(
                id=ID_PREFIX + category,
                category=category,
                author_count=size,
                positive_author_count=counts[POSITIVE],
                negative_author_count=counts[NEGATIVE],
                positive_rate=round(counts[POSITIVE] / sum(counts), 4),
                complaint_rate=round(rates[0], 4),
                similar_positive_rate=(
                    round(positive / (positive + negative), 4) if positive + negative else None
                ),
                similar_complaint_rate=round(rates[1], 4) if similar_size else None,
                comparison=_compare_rates(rates, (author_count, similar_size)),
            )
        )
    return sorted(aspects, key=lambda aspect: (-aspect["author_count"], aspect["category"]))


def _compare_rates(
    rates: tuple[float, float], sizes: tuple[int, int]
) -> Literal["better", "worse", "similar"] | None:
    if min(sizes) < MIN_REPORT_AUTHORS:
        return None
    # One complaint is significant where complaints are rare, but it is no pattern.
    if not is_significant(rates, sizes) or rates[1] < rates[0] < 1.5 / sizes[0]:
        return "similar"
    return "worse" if rates[0] > rates[1] else "better"
