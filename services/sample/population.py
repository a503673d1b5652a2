"""The sample's venues, and its users with their preferences, sentiment and friends."""

import re
from dataclasses import dataclass
from itertools import accumulate
from random import Random

from services.sample.grammar import Event, load_rules

USER_COUNT = 400
AUTHOR_COUNT = 360
COMMUNITY_COUNT = 40
FRIEND_COUNT = 3
STREETS = ("Wharf Road", "Canal Street", "Mill Lane", "Union Square", "Signal Hill")


@dataclass(frozen=True)
class Venue:
    name: str
    venue_type: str
    categories: list[str]
    specialty: str
    aspect: str
    quality: float

    @property
    def words(self) -> list[str]:
        return re.findall(r"[a-z]+", self.name.lower().replace("'", ""))

    @property
    def id(self) -> str:
        return "-".join(self.words)

    @property
    def handle(self) -> str:
        return "@" + "".join([word for word in self.words if word != "and"][:2])

    def to_event(self) -> Event:
        return {
            "venue": self.id,
            "name": self.name,
            "categories": self.categories,
            "handles": [self.handle],
            "address": f"{len(self.name) * 7} {STREETS[len(self.specialty) % len(STREETS)]}",
        }


@dataclass(frozen=True)
class User:
    id: str
    preferred_types: list[str]
    aspect: str
    sentiment_bias: float


class Population:
    """Users of one community share preferences and an aspect, and are each other's friends.

    Users after the first `AUTHOR_COUNT` have friends but no tips, which shows the cold start.
    """

    def __init__(self, rng: Random) -> None:
        self.venue_types, self.aspects = load_rules("venue_types"), load_rules("aspects")
        venue_types, aspects = list(self.venue_types), list(self.aspects)
        self.venues = [
            Venue(
                name,
                venue_type,
                rules["categories"],
                specialty,
                aspect=rng.choice(aspects),
                quality=rng.gauss(0, 0.45),
            )
            for venue_type, rules in self.venue_types.items()
            for name, specialty in zip(rules["venues"], rules["specialities"], strict=True)
        ]
        self.venues_by_type = {
            venue_type: [venue for venue in self.venues if venue.venue_type == venue_type]
            for venue_type in venue_types
        }
        preferred_types = [rng.sample(venue_types, 3) for _ in range(COMMUNITY_COUNT)]
        self.users = [
            User(
                f"u{index + 1}",
                preferred_types[index % COMMUNITY_COUNT],
                aspect=aspects[index % COMMUNITY_COUNT % len(aspects)],
                sentiment_bias=rng.gauss(0.55, 0.7),
            )
            for index in range(USER_COUNT)
        ]
        self._activity = list(accumulate(1 / (rank + 20) for rank in range(AUTHOR_COUNT)))

    def sample_author(self, rng: Random) -> User:
        """A few users write much, and most write little."""
        return rng.choices(self.users[:AUTHOR_COUNT], cum_weights=self._activity)[0]

    def generate_friendships(self, rng: Random) -> list[Event]:
        return [
            {"user": user.id, "friend": friend.id}
            for index, user in enumerate(self.users)
            for friend in rng.sample(
                self.users[index % COMMUNITY_COUNT : AUTHOR_COUNT : COMMUNITY_COUNT], FRIEND_COUNT
            )
            if friend is not user
        ]
