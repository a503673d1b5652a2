"""Operators' edits of themes, and how they follow a theme when its scope is clustered again."""

from collections.abc import Iterable
from typing import Annotated

import numpy as np
from pydantic import BaseModel, Field

from language.arrays import BoolArray, Float64Array, UInt64Array

MAX_ANCHORS = 64
MAX_NAME_LENGTH = 100
NOT_MERGED = 0
# An edit covers a theme if the edited texts were this fraction of the theme's texts of that time.
_MIN_OVERLAP = 0.4

Hash = Annotated[int, Field(ge=0, lt=1 << 64)]


class ThemeEdit(BaseModel):
    """Rename, hide or merge a theme. None leaves an attribute unchanged."""

    theme_id: Hash
    scope_hash: Hash
    #: The hashes of a uniform sample of the theme's excerpts, their total, and the latest time.
    anchors: list[Hash] = Field(max_length=MAX_ANCHORS)
    text_count: int = Field(ge=0)
    last_time: float = Field(allow_inf_nan=False)
    #: An empty name restores the automatic title.
    name: str | None = Field(None, max_length=MAX_NAME_LENGTH)
    hidden: bool | None = None
    #: A theme id, or NOT_MERGED.
    merge_into: Hash | None = None


def fold_edits(edits: Iterable[ThemeEdit]) -> dict[int, ThemeEdit]:
    """Return the combined edit of each theme id on which any edit is still in effect."""
    folded: dict[int, ThemeEdit] = {}
    for edit in edits:
        earlier = folded.get(edit.theme_id, edit)
        folded[edit.theme_id] = earlier.model_copy(update=edit.model_dump(exclude_none=True))
    targets = {edit.merge_into for edit in folded.values()}
    return {
        theme_id: edit
        for theme_id, edit in folded.items()
        if edit.name or edit.hidden or edit.merge_into or theme_id in targets
    }


def resolve_merges(theme_id: int, edits: dict[int, ThemeEdit]) -> int:
    """Return the theme that `theme_id` is merged into, or itself. A cycle gives its lowest id."""
    path = [theme_id]
    while (edit := edits.get(path[-1])) and (target := edit.merge_into):
        if target in path:
            return min(path[path.index(target) :])
        path.append(target)
    return path[-1]


def select_edited_rows(
    edit: ThemeEdit,
    theme_ids: UInt64Array,
    group_ids: UInt64Array,
    excerpt_hashes: UInt64Array,
    times: Float64Array,
) -> BoolArray:
    """Mask the rows of one scope that `edit` applies to. The arrays have one entry per row.

    These are the themes that have its id or consist of its texts. If a larger theme has absorbed
    its texts, they are the groups that hold an anchor, so hiding a small theme never hides more.
    """
    ids, themes = np.unique(theme_ids, return_inverse=True)
    firsts = np.unique(excerpt_hashes, return_index=True)[1]
    is_anchor = np.isin(excerpt_hashes, np.array(edit.anchors, np.uint64))
    anchor_counts = np.bincount(themes[firsts], is_anchor[firsts], len(ids))
    old_counts = np.bincount(themes[firsts], times[firsts] <= edit.last_time, len(ids))
    overlaps = anchor_counts * edit.text_count / max(len(edit.anchors), 1)
    is_matched = (anchor_counts > 0) & (overlaps >= _MIN_OVERLAP * old_counts)
    is_matched |= ids == edit.theme_id
    if is_matched.any():
        return np.asarray(is_matched[themes])
    return np.isin(group_ids, group_ids[is_anchor])
