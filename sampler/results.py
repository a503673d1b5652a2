"""The predictor's queries and results. Results are plain dicts that serialize to JSON."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

# Pydantic, which describes these in OpenAPI, rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from language.arrays import UInt64Array


class Query(NamedTuple):
    """The term vectors of a user and a venue, one from each shard that has one.

    The friends' and categories' term vectors are the backoff for cold start.
    """

    user_vectors: Sequence[bytes] = ()
    venue_vectors: Sequence[bytes] = ()
    friend_vectors: Sequence[bytes] = ()
    category_vectors: Sequence[bytes] = ()


class PeerLookup(Protocol):
    def fetch_vectors(self, user_hashes: UInt64Array, venue_hashes: UInt64Array) -> list[Query]:
        """Return the other shards' term vectors for each (user, venue) pair."""


class Sentiments(TypedDict):
    negative: float
    neutral: float
    positive: float


class Sources(TypedDict):
    """The proportion of the prediction from the venue, the user and the sentiment (`mood`)."""

    venue: float
    user: float
    mood: float


class LikelyWord(TypedDict):
    word: str
    probability: float


class LikelyTopic(TypedDict):
    id: int
    label: str
    probability: float
    sentiment: str
    words: list[str]


class Prediction(TypedDict):
    """What a user is likely to write at a venue."""

    topics: list[LikelyTopic]
    words: list[LikelyWord]
    distinctive_words: list[str]
    sentiment: Sentiments
    sources: Sources
    basis: str


class Profile(TypedDict):
    """What people write about a venue."""

    tips: int
    topics: list[LikelyTopic]
    distinctive_words: list[str]


class Period(TypedDict):
    """From `start` (epoch seconds) to the next period: all dated tips, and the topic's share."""

    start: float
    share: float
    tip_count: int


class Topic(TypedDict):
    """`trend` is the topic's recent share over its earlier one, or 1 with too few dated tips."""

    id: int
    label: str
    name: str | None
    words: list[str]
    share: float
    sentiment: str
    sentiments: Sentiments
    phrases: list[str]
    examples: list[str]
    history: list[Period]
    trend: float
    rising: bool


class DetachedName(TypedDict):
    """A topic name whose `words` no longer describe any topic."""

    id: str
    name: str
    words: list[str]
