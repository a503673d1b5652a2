"""The outcomes of a partition's events, under the field names of `/v1/status`."""

from collections.abc import Iterable

from pydantic import BaseModel


class EventCounters(BaseModel):
    """Every tip and tweet is counted in exactly one of the first four fields, permanently."""

    tips: int = 0
    tweets: int = 0
    rejected: int = 0
    duplicates: int = 0
    #: Of the duplicates, those that had new content.
    edits: int = 0
    #: Of the tweets, those that make a suggestion.
    suggestions: int = 0
    #: Of the tips and suggestions, those that a deletion removed.
    deleted: int = 0
    #: Offset resets: times that events left the log before they were read.
    gaps: int = 0

    def increment_field(self, name: str, count: int) -> None:
        setattr(self, name, getattr(self, name) + count)

    @staticmethod
    def sum_counters(counters: Iterable["EventCounters"]) -> "EventCounters":
        rows = [vars(counter) for counter in counters]
        return EventCounters(
            **{name: sum(row[name] for row in rows) for name in EventCounters.model_fields}
        )
