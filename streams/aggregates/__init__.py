"""Aggregates: state that is derived from the retained events and published in the shard.

To add one, subclass `Aggregate` and list it in `AGGREGATES`.
"""

from streams.aggregates.alerts import AlertOutput, InboxControls
from streams.aggregates.author_counts import AuthorCounts
from streams.aggregates.base import Aggregate
from streams.aggregates.changelogs import CorrectionChangelog, VenueChangelog
from streams.aggregates.corrections import CorrectionPass
from streams.aggregates.evidence import VenueEvidence
from streams.aggregates.friends import FriendLists
from streams.aggregates.inbox import InboxChangelog, VenueFirstTimes
from streams.aggregates.outputs import SuggestionOutput
from streams.aggregates.reannotation import Reannotation, VenueRematching
from streams.aggregates.rescoring import Rescoring
from streams.aggregates.topics import TopicCounts, TopicStatistics
from streams.aggregates.venue_directory import VenueTipCounts

#: Notified, run and published in this order.
AGGREGATES: tuple[type[Aggregate], ...] = (
    VenueChangelog,
    VenueTipCounts,
    FriendLists,
    CorrectionChangelog,
    CorrectionPass,
    Reannotation,
    VenueRematching,
    Rescoring,
    SuggestionOutput,
    InboxChangelog,
    VenueFirstTimes,
    InboxControls,
    AlertOutput,
    TopicCounts,
    TopicStatistics,
    VenueEvidence,
    AuthorCounts,
)
