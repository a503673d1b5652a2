"""Queries of the inbox: themes, their groups and texts, and who they are addressed to."""

from collections import defaultdict
from typing import cast

import numpy as np
import pyarrow as pa

from classifier.aspects.requests import STANCES
from classifier.inbox.clustering import format_ids
from classifier.inbox.edits import resolve_merges
from classifier.inbox.labels import count_distinct
from classifier.inbox.results import (
    Filters,
    GroupedQuote,
    PageTotals,
    Stance,
    TargetCount,
    Theme,
    ThemeGroup,
)
from classifier.inbox.rows import NULL_HASH
from classifier.inbox.snapshot import Snapshot
from classifier.inbox.summaries import Page, Paging, build_quotes, select_page, summarize_clusters

_ALL = Paging()


class Inbox(Snapshot):
    """Every figure of a result covers only the rows that match the query's filters."""

    def list_themes(
        self, filters: Filters, paging: Paging = _ALL
    ) -> tuple[list[Theme], PageTotals]:
        """Return a page of themes, those with the most authors first."""
        rows, assignments = self.select_rows(filters), self.assignments
        page = summarize_clusters(
            self, rows, self.theme_ids, assignments.theme_scores, filters, paging
        )
        group_counts = count_distinct(page.positions, assignments.group_ids[page.rows]).tolist()
        merged_ids = defaultdict(list)
        for theme_id in self.edits:
            if (root := resolve_merges(theme_id, self.edits)) != theme_id:
                merged_ids[root].append(f"t{theme_id:016x}")
        themes = []
        for summary, row, group_count in zip(
            page.summaries, page.best_rows, group_counts, strict=True
        ):
            edit = self.edits.get(theme_id := int(self.theme_ids[row]))
            summary.update({"id": f"t{summary['id']}", "label": self.theme_labels[row]})
            themes.append(
                Theme(
                    **summary,
                    group_count=group_count,
                    is_renamed=bool(edit and edit.name),
                    is_hidden=bool(self.is_hidden[row]),
                    merged_ids=merged_ids[theme_id],
                )
            )
        return themes, page.totals

    def list_groups(
        self, filters: Filters, paging: Paging = _ALL
    ) -> tuple[list[ThemeGroup], PageTotals]:
        """Return a page of groups, those with the most authors first."""
        rows, assignments = self.select_rows(filters), self.assignments
        ids, scores = assignments.group_ids, assignments.group_scores
        page = summarize_clusters(self, rows, ids, scores, filters, paging)
        theme_ids, groups = format_ids("t", self.theme_ids[page.best_rows]), []
        for summary, row, theme_id, stance in zip(
            page.summaries, page.best_rows, theme_ids, self._vote_stances(page), strict=True
        ):
            summary.update({"id": f"g{summary['id']}", "label": assignments.group_labels[row]})
            groups.append(ThemeGroup(**summary, theme=theme_id, stance=stance))
        return groups, page.totals

    def list_texts(
        self, filters: Filters, paging: Paging = _ALL
    ) -> tuple[list[GroupedQuote], int, str | None]:
        """Return (a page of texts, newest first; their total on all pages; the next cursor)."""
        rows = self.select_rows(filters)
        microseconds = (self.times[rows].clip(0) * 1e6).astype(np.uint64)
        keys = np.stack(
            [microseconds, *(self.get_array(name)[rows] for name in ("row_key", "text_hash"))]
        )
        selected, next_cursor = select_page(keys, paging)
        group_ids = format_ids("g", self.assignments.group_ids[rows[selected]])
        pairs = zip(build_quotes(self, rows[selected]), group_ids, strict=True)
        return (
            [GroupedQuote(**quote, group=group_id) for quote, group_id in pairs],
            len(rows),
            next_cursor,
        )

    def list_targets(self, filters: Filters) -> list[TargetCount]:
        """Return each target, and each venue that has texts without one, by distinct authors."""
        rows = self.select_rows(filters, needs_clusters=False)
        targets, venues = (self.get_array(name)[rows] for name in ("target_hash", "venue_hash"))
        _, firsts, indices, counts = np.unique(
            np.where(targets == NULL_HASH, ~venues, targets),
            return_index=True,
            return_inverse=True,
            return_counts=True,
        )
        author_counts = count_distinct(indices, self.authors[rows])
        names = [self.scope_names[scope] for scope in self.scopes[rows[firsts]].tolist()]
        return [
            TargetCount(
                target=names[index][0],
                venue=names[index][1],
                count=int(counts[index]),
                author_count=int(author_counts[index]),
            )
            for index in np.lexsort((-counts, -author_counts)).tolist()
        ]

    def export_texts(self, filters: Filters) -> pa.Table:
        """Return one row for each matching suggestion and complaint, with its group and theme."""
        rows, assignments = self.select_rows(filters), self.assignments
        names = ["type", "source", "id", "key", "user", "venue", "target", "text", "excerpt"]
        table = self.rows.select([*names, "time", "probability"]).take(rows)
        columns = {
            "group": format_ids("g", assignments.group_ids[rows]),
            "group_label": assignments.group_labels[rows],
            "theme": format_ids("t", self.theme_ids[rows]),
            "theme_label": self.theme_labels[rows],
        }
        for name, values in columns.items():
            table = table.append_column(name, pa.array(values, pa.string()))
        return table.rename_columns({"excerpt": "quote"})

    def _vote_stances(self, page: Page) -> list[Stance | None]:
        """A group has a stance if a third of its texts state it, and few state another."""
        votes = np.zeros((len(page.summaries), len(STANCES) + 1))
        np.add.at(votes, (page.positions, self.assignments.stances[page.rows]), 1)
        stated = votes[:, :-1]
        is_clear = stated.max(axis=1) >= np.maximum(
            votes.sum(axis=1) / 3, 0.75 * stated.sum(axis=1)
        )
        pairs = zip(stated.argmax(axis=1).tolist(), is_clear.tolist(), strict=True)
        return [cast(Stance, STANCES[stance]) if is_set else None for stance, is_set in pairs]
