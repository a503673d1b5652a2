"""Groups a venue's opinions and requests into highlights."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from classifier.annotations.schema import CATEGORIES, NEGATIVE, POSITIVE
from classifier.reports.evidence import SUGGESTION, Evidence, count_distinct
from classifier.reports.periods import DateRange
from classifier.reports.quotes import select_quotes
from classifier.reports.results import Highlight
from classifier.reports.subjects import (
    get_listed_spelling,
    is_specific,
    load_subjects,
    restore_case,
)
from classifier.reports.terms import merge_terms
from language.arrays import Int64Array
from language.hashing import hash_strings
from language.word_filter import PERSON_NAME, UNSAFE, WordFilter

MIN_HIGHLIGHT_AUTHORS = 2
QUOTES_PER_HIGHLIGHT = 3
MAX_LABEL_CHARACTERS = 80
#: Tips often advise other guests ("add the garlic sauce"), which resembles a request. A request
#: in a tip is listed if it has this probability, or this wording.
MIN_UNCONDITIONAL_REQUEST_PROBABILITY = 0.99
_REQUEST_WORDING = re.compile(
    r"(?i)\b(?:wish(?:ed)? (?:they|it|there|the|you|this place)"
    r"|need(?: to (?:be|have|get))? (?:more|less)"
    r"|needs|(?:they|y'?all|you guys|place|management) (?:\w+ )?(?:should|need|could|ought)"
    r"|please (?:add|bring|put|make|fix|start|stop|turn|install|offer|open|hire|take|keep)"
    r"|bring back|(?:would|'d) be (?:\w+ )?(?:nice|great|better)|could use|if only"
    r"|there should be|should offer|why (?:not|no|can.?t|don.?t))\b"
)
_HANDLE_OR_NON_WORD = re.compile(r"@\w+|\W")
_ID_PREFIXES = {NEGATIVE: "complaint", POSITIVE: "praise", SUGGESTION: "suggestion"}


class Group(NamedTuple):
    """The opinions `rows` of one highlight, at any time. A request has no `label` of its own."""

    id: str
    polarity: int
    label: str | None
    category: str | None
    term: str | None
    rows: Int64Array


class Highlights:
    """The highlights of one venue. Groups and ids are the same for every date range."""

    def __init__(self, evidence: Evidence, word_filter: WordFilter) -> None:
        self._evidence, self._word_filter = evidence, word_filter
        self._polarities = evidence.opinions["polarity"]
        self._is_grouped = np.zeros(len(self._polarities), np.bool_)
        # A fallback takes the opinions that the groups before it have left.
        self.groups = [
            *self._group_by_term(),
            *self._group_by_subject(is_fallback=False),
            *self._group_by_subject(is_fallback=True),
            *self._group_by_custom_category(),
            *self._group_requests(),
        ]

    def list_highlights(self, polarity: int, dates: DateRange, limit: int) -> list[Highlight]:
        """Return up to `limit` highlights of `polarity` in `dates`, most authors first."""
        groups = [group for group in self.groups if group.polarity == polarity]
        author_counts, tip_counts = self._count_support(groups, dates)
        previous_counts: list[int] | list[None] = [None] * len(groups)
        if dates.since is not None:
            previous_counts, _ = self._count_support(
                groups, dates.close_at_present().get_previous()
            )
        highlights = []
        for index in _rank_groups(groups, author_counts, limit):
            group = groups[index]
            rows = select_rows_in_range(self._evidence, group.rows, dates)
            if group.term and (is_explicit := self._evidence.is_explicit[rows]).sum() > 1:
                rows = rows[is_explicit | (polarity == SUGGESTION)]
            quotes = select_quotes(self._evidence, rows, QUOTES_PER_HIGHLIGHT)
            highlights.append(
                Highlight(
                    id=group.id,
                    label=group.label or self._label_request(quotes[0]["phrase"], group.term),
                    category=group.category,
                    term=group.term,
                    author_count=author_counts[index],
                    tip_count=tip_counts[index],
                    previous_author_count=previous_counts[index],
                    quotes=quotes,
                )
            )
        return highlights

    def list_labels(self, polarity: int, limit: int) -> list[str]:
        """Return the labels of `list_highlights` for all time, without selecting quotes."""
        groups = [group for group in self.groups if group.polarity == polarity]
        author_counts, _ = self._count_support(groups, DateRange())
        return [groups[index].label or "" for index in _rank_groups(groups, author_counts, limit)]

    def _count_support(self, groups: list[Group], dates: DateRange) -> tuple[list[int], list[int]]:
        """Return the author count and the tip count of each group in `dates`."""
        evidence = self._evidence
        rows = np.concatenate([np.empty(0, np.int64), *(group.rows for group in groups)])
        numbers = np.repeat(np.arange(len(groups)), [len(group.rows) for group in groups])
        tips = evidence.tip_indices[rows]
        mask = dates.mark_contained(evidence.tips["time"][tips])
        return (
            evidence.count_authors(numbers[mask], tips[mask], len(groups)).tolist(),
            count_distinct(numbers[mask], tips[mask], len(groups)).tolist(),
        )

    def _group_by_term(self) -> Iterator[Group]:
        evidence, is_explicit = self._evidence, self._evidence.is_explicit
        terms = merge_terms(evidence, self._word_filter, MIN_HIGHLIGHT_AUTHORS)
        names, categories = evidence.categories
        hashes = terms.hashes.tolist()
        for polarity in (NEGATIVE, POSITIVE):
            # A dish that is merely named is usually recommended, and rarely criticized.
            mask = evidence.opinions["agreement"] >= 0 if polarity == POSITIVE else is_explicit
            rows = np.flatnonzero(mask & (terms.ids >= 0) & (self._polarities == polarity))
            explicit = rows[is_explicit[rows]]
            tips = evidence.tip_indices[explicit]
            counts = evidence.count_authors(terms.ids[explicit], tips, len(terms.texts))
            rows = rows[counts[terms.ids[rows]] >= MIN_HIGHLIGHT_AUTHORS]
            self._is_grouped[rows] = True
            for term, term_rows in _split_rows(rows, terms.ids[rows]):
                text = restore_case(get_listed_spelling(hashes[term], terms.texts[term]))
                votes = np.bincount(categories[term_rows])
                _, category = max(zip(votes.tolist(), names, strict=False))
                group_id = f"{_ID_PREFIXES[polarity]}-{hashes[term]:016x}"
                yield Group(group_id, polarity, _capitalize_label(text), category, text, term_rows)

    def _group_by_subject(self, is_fallback: bool) -> Iterator[Group]:
        masks = self._evidence.opinions["subject_mask"]
        is_eligible = self._evidence.is_confident & (masks != 0)
        if is_fallback:
            is_eligible &= self._evidence.is_explicit & ~self._is_grouped
        rows, masks = np.flatnonzero(is_eligible), masks[is_eligible]
        present = int(np.bitwise_or.reduce(masks))
        for bit, subject in enumerate(load_subjects()):
            if subject.is_fallback == is_fallback and present >> bit & 1:
                matched = rows[masks & np.uint64(1 << bit) != 0]
                yield from self._create_group(
                    subject.polarity, subject.label, subject.categories[0], matched
                )

    def _group_by_custom_category(self) -> Iterator[Group]:
        """A category of a user's own model has no subjects, so its name is the fallback."""
        names, categories = self._evidence.categories
        is_eligible = self._evidence.is_confident & ~self._is_grouped
        for code, name in enumerate(names):
            for polarity in (NEGATIVE, POSITIVE) if name and name not in CATEGORIES else ():
                mask = is_eligible & (categories == code) & (self._polarities == polarity)
                label = _capitalize_label(name.replace("_", " "))
                yield from self._create_group(polarity, label, name, np.flatnonzero(mask))

    def _create_group(
        self, polarity: int, label: str, category: str, rows: Int64Array
    ) -> Iterator[Group]:
        """Yield the group, unless all its opinions have one author."""
        authors = self._evidence.authors[self._evidence.tip_indices[rows]]
        if (authors != authors[:1]).any():
            self._is_grouped[rows] = True
            slug = re.sub(r"\W+", "-", label.lower())
            yield Group(f"{_ID_PREFIXES[polarity]}-{slug}", polarity, label, category, None, rows)

    def _group_requests(self) -> Iterator[Group]:
        """Requests are grouped by their term, or by their wording if the term is not specific."""
        evidence, opinions = self._evidence, self._evidence.opinions
        rows = np.flatnonzero(self._polarities == SUGGESTION)
        is_certain = opinions["probability"][rows] >= MIN_UNCONDITIONAL_REQUEST_PROBABILITY
        is_certain |= ~evidence.is_tip[evidence.tip_indices[rows]]
        members: defaultdict[int, list[tuple[str, int]]] = defaultdict(list)
        for row, is_listed, clause, term in zip(
            rows.tolist(),
            is_certain.tolist(),
            evidence.get_clauses(rows).to_pylist(),
            opinions["normalized_term"].take(rows).to_pylist(),
            strict=True,
        ):
            if not (is_listed or _REQUEST_WORDING.search(clause)):
                continue
            if is_specific(term, self._word_filter):
                members[int(opinions["term_hash"][row])].append((term, row))
            else:
                wording = _HANDLE_OR_NON_WORD.sub("", clause.lower())
                members[int(hash_strings([wording])[0])].append(("", row))
        for key, pairs in members.items():
            term, group_rows = min(pairs)[0] or None, np.array([row for _, row in pairs])
            yield Group(f"suggestion-{key:016x}", SUGGESTION, None, None, term, group_rows)

    def _label_request(self, phrase: str, term: str | None) -> str:
        phrase = re.sub(r"^(?:RT )?(?:@\w+:?\s+)+", "", " ".join(phrase.split()))
        if self._word_filter.classify_term(phrase) & (UNSAFE | PERSON_NAME):
            return _capitalize_label(term or "other request")
        if len(phrase) > MAX_LABEL_CHARACTERS:
            phrase = phrase[:MAX_LABEL_CHARACTERS].rsplit(" ", 1)[0] + "…"
        return _capitalize_label(phrase)


def select_rows_in_range(evidence: Evidence, rows: Int64Array, dates: DateRange) -> Int64Array:
    """Return those of the opinions `rows` whose tip is in `dates`."""
    return rows[dates.mark_contained(evidence.tips["time"][evidence.tip_indices[rows]])]


def _rank_groups(groups: list[Group], author_counts: list[int], limit: int) -> list[int]:
    """Return the indices of the first `limit` groups with enough authors."""
    keys = [
        (-count, group.id, index)
        for index, (group, count) in enumerate(zip(groups, author_counts, strict=True))
        if count >= (1 if group.polarity == SUGGESTION else MIN_HIGHLIGHT_AUTHORS)
    ]
    return [index for *_, index in sorted(keys)[:limit]]


def _split_rows(rows: Int64Array, keys: np.ndarray) -> Iterator[tuple[int, Int64Array]]:
    order = np.argsort(keys)
    distinct, starts = np.unique(keys[order], return_index=True)
    rows, bounds = rows[order], pairwise([*starts.tolist(), len(rows)])
    return zip(distinct.tolist(), (rows[start:end] for start, end in bounds), strict=True)


def _capitalize_label(text: str) -> str:
    return text[:1].upper() + text[1:]
