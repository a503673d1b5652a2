"""A year of synthetic events, so that a first run has data to show."""

from random import Random

from services.sample.grammar import Event
from services.sample.population import Population
from services.sample.tips import generate_tips
from services.sample.tweets import generate_tweets

SEED = 7
TIP_COUNT = 6000
TWEET_COUNT = 2000


def generate_sample_events() -> dict[str, list[Event]]:
    """Return the events of each type, in sending order. The result is deterministic."""
    rng = Random(SEED)
    population = Population(rng)
    return {
        "venues": [venue.to_event() for venue in population.venues],
        "friends": population.generate_friendships(rng),
        "tips": generate_tips(population, TIP_COUNT, rng),
        "tweets": generate_tweets(population, TWEET_COUNT, rng),
    }
