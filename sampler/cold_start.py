"""Backoff for users and venues with few tips, shared by serving and evaluation.

A user backs off to the term vectors of friends, and a venue to one pooled term vector for each of
its categories.
"""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")

MAX_FRIENDS, MAX_CATEGORIES, MAX_POOLED_VENUES = 20, 4, 200
BACKOFF_THRESHOLD = 60.0
"""A venue or user whose term vectors have at least this total count does not back off."""
MAX_BACKOFF_COUNT = 40.0
"""The friends or categories together are scaled to less than this total count."""


def select_categories(categories: Sequence[str]) -> list[str]:
    """Return the normalized names of the categories that a venue backs off to."""
    return [category.casefold() for category in categories[:MAX_CATEGORIES]]


def select_pool_members(venues: Iterable[Item]) -> list[Item]:
    """Return the `venues` of a category, in catalog order, whose term vectors are pooled."""
    return list(islice(venues, MAX_POOLED_VENUES))
