"""The inbox's rows at one moment, with the clusters of the scopes that have been queried."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from classifier.inbox.clustering import SCOPE_TAG_MASK, Assignments, cluster_rows
from classifier.inbox.edits import (
    MAX_ANCHORS,
    ThemeEdit,
    fold_edits,
    resolve_merges,
    select_edited_rows,
)
from classifier.inbox.groups import Memo
from classifier.inbox.results import Filters
from classifier.inbox.rows import NULL_HASH, hash_targets, sort_rows
from language.arrays import BoolArray, Int64Array, select_top_k_per_group
from language.hashing import combine_hashes, hash_strings
from language.word_filter import WordFilter


class Snapshot:
    """Clusters a scope when a query first needs it. Use it from one thread at a time.

    `rows` have `ROW_SCHEMA`. Scopes whose rows are those of `previous` keep its clusters.
    """

    def __init__(
        self,
        rows: pa.Table,
        edits: Iterable[ThemeEdit],
        word_filter: WordFilter,
        previous: "Snapshot | None" = None,
    ) -> None:
        self.rows, self.edits = sort_rows(rows).combine_chunks(), fold_edits(edits)
        self.times, self.authors = self.get_array("time"), self.get_array("author_hash")
        self.scope_hashes, self._scope_starts, self.scopes = np.unique(
            self.get_array("scope_hash"), return_index=True, return_inverse=True
        )
        content_hashes = np.add.reduceat(self.get_array("content_hash"), self._scope_starts)
        self._versions = combine_hashes(self.scope_hashes, content_hashes)
        self._word_filter = word_filter
        self.assignments = Assignments.allocate_rows(len(rows))
        self._is_clustered = np.zeros(len(self.scope_hashes), np.bool_)
        self._memos: dict[int, Memo] = {}
        if previous is not None and previous._word_filter is word_filter:
            self._reuse_clusters(previous)
        #: Per row: its theme after renaming and hiding but before merging, and after merging.
        self._unmerged_ids = self.assignments.theme_ids.copy()
        self.theme_ids = self.assignments.theme_ids.copy()
        self.theme_labels = self.assignments.theme_labels.copy()
        self.is_hidden = np.zeros(len(rows), np.bool_)
        self._apply_edits(self._is_clustered)

    def get_array(self, name: str) -> NDArray[Any]:
        """Return a numeric column of `rows`."""
        return np.asarray(self.rows[name])

    def select_rows(self, filters: Filters, needs_clusters: bool = True) -> Int64Array:
        """Return the indices of the rows that match, after clustering their scopes."""
        mask = self._match_columns(filters)
        scopes = np.bincount(self.scopes[mask], minlength=len(self.scope_hashes)) > 0
        if not (needs_clusters or filters.search):
            edited = np.array([edit.scope_hash for edit in self.edits.values()], np.uint64)
            scopes &= np.isin(self.scope_hashes, edited)
        self.cluster_scopes(scopes)
        if filters.hidden is not None:
            mask &= self.is_hidden == filters.hidden
        if filters.theme_id is not None:
            mask &= self.theme_ids == resolve_merges(filters.theme_id, self.edits)
        if filters.group_id is not None:
            mask &= self.assignments.group_ids == filters.group_id
        indices = np.flatnonzero(mask)
        return self._search_rows(indices, filters.search) if filters.search else indices

    def cluster_scopes(self, scopes: BoolArray) -> None:
        """Cluster the scopes in the mask `scopes` that are not clustered yet."""
        if len(indices := np.flatnonzero((scopes := scopes & ~self._is_clustered)[self.scopes])):
            results = cluster_rows(self.rows.take(indices), self._word_filter, self._memos)
            self.assignments.copy_rows(indices, results, slice(None))
            self._unmerged_ids[indices] = self.theme_ids[indices] = results.theme_ids
            self.theme_labels[indices] = results.theme_labels
            self._is_clustered |= scopes
            self._apply_edits(scopes)

    def describe_theme(self, theme_id: int) -> ThemeEdit | None:
        """Return an edit that identifies the theme and changes nothing; None if it is unknown."""
        indices = self.select_rows(Filters(theme_id=theme_id, hidden=None))
        if not len(indices := indices[self._unmerged_ids[indices] == theme_id]):
            return self.edits[theme_id].model_copy() if theme_id in self.edits else None
        hashes = np.unique(self.get_array("excerpt_hash")[indices])
        return ThemeEdit(
            theme_id=theme_id,
            scope_hash=int(self.scope_hashes[self.scopes[indices[0]]]),
            anchors=hashes[:MAX_ANCHORS].tolist(),
            text_count=len(hashes),
            last_time=float(self.times[indices].max()),
        )

    @cached_property
    def scope_names(self) -> list[tuple[str | None, str | None]]:
        """(target, venue) of each scope. A target is spelled as its earliest handle, if any."""
        targets = self.rows["target"]
        is_handle = np.asarray(pc.starts_with(targets, "@").fill_null(False))
        scores = 2 * is_handle + np.asarray(self.rows["venue"].is_valid())
        names = self.rows.select(["target", "venue"])
        names = names.take(select_top_k_per_group(self.scopes, scores, 1)[0]).to_pydict()
        pairs = zip(names["target"], names["venue"], strict=True)
        return [(target, None) if target else (None, venue) for target, venue in pairs]

    def _reuse_clusters(self, previous: "Snapshot") -> None:
        is_reused = previous._is_clustered & np.isin(previous._versions, self._versions)
        self._is_clustered = np.isin(self._versions, previous._versions[is_reused])
        sources, destinations = is_reused[previous.scopes], self._is_clustered[self.scopes]
        self.assignments.copy_rows(destinations, previous.assignments, sources)
        self._memos = {
            key: memo for key, memo in previous._memos.items() if key in self.scope_hashes
        }

    def _match_columns(self, filters: Filters) -> BoolArray:
        mask = (
            np.asarray(self.rows["probability"]).astype(np.float64).round(4)
            >= filters.min_probability
        )
        for name, value in (("type", filters.type), ("source", filters.source)):
            if value is not None:
                mask &= np.asarray(pc.equal(self.rows[name], value))
        if filters.target is not None:
            target = hash_targets(pa.array([filters.target.encode(errors="replace")], pa.string()))
            mask &= (self.get_array("target_hash") == target) & (target != NULL_HASH)
        if filters.venue is not None:
            mask &= self.get_array("venue_hash") == hash_strings([filters.venue])
        if filters.since is not None:
            mask &= self.times >= filters.since
        if filters.until is not None:
            mask &= self.times < filters.until
        if filters.theme_id is not None:
            mask &= ((self.scope_hashes ^ np.uint64(filters.theme_id)) & SCOPE_TAG_MASK == 0)[
                self.scopes
            ]
        return mask

    def _search_rows(self, indices: Int64Array, query: str) -> Int64Array:
        labels = self.theme_labels[indices], self.assignments.group_labels[indices]
        columns = self.rows["text"].take(indices), *(pa.array(part, pa.string()) for part in labels)
        strings = pc.utf8_lower(pc.binary_join_element_wise(*columns, " ", null_handling="skip"))
        mask = np.ones(len(indices), np.bool_)
        for word in set(query.lower().encode(errors="replace").split()):
            mask &= np.asarray(pc.match_substring(strings, word))
        return indices[mask]

    def _apply_edits(self, scopes: BoolArray) -> None:
        starts, assignments = np.append(self._scope_starts, len(self.rows)), self.assignments
        columns = (assignments.theme_ids, assignments.group_ids, self.get_array("excerpt_hash"))
        spans = {}
        for theme_id, edit in self.edits.items():
            scope = int(self.scope_hashes.searchsorted(np.uint64(edit.scope_hash)))
            if (
                scope < len(scopes)
                and self.scope_hashes[scope] == edit.scope_hash
                and scopes[scope]
            ):
                span = spans[theme_id] = slice(starts[scope], starts[scope + 1])
                themes, groups, hashes = (column[span] for column in columns)
                mask = select_edited_rows(edit, themes, groups, hashes, self.times[span])
                self._unmerged_ids[span][mask] = self.theme_ids[span][mask] = theme_id
        for theme_id, span in spans.items():
            root = resolve_merges(theme_id, self.edits)
            self.theme_ids[span][self._unmerged_ids[span] == theme_id] = root
        for theme_id, span in spans.items():
            if (mask := self.theme_ids[span] == theme_id).any():
                is_own = self._unmerged_ids[span] == theme_id
                labels = assignments.theme_labels[span][is_own if is_own.any() else mask]
                edit = self.edits[theme_id]
                self.theme_labels[span][mask] = edit.name or Counter(labels).most_common(1)[0][0]
                self.is_hidden[span][mask] = bool(edit.hidden)
