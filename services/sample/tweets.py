"""The sample's tweets: suggestions in many wordings, among others that only resemble them."""

from random import Random

from services.sample.grammar import Event, Grammar, Rules, generate_timestamps, load_rules
from services.sample.population import Population

SUGGESTION_FRACTION = 0.2
VENUE_FRACTION = 0.1
RETWEET_FRACTION = 0.04
RETWEET_WINDOW = 30


def generate_tweets(population: Population, count: int, rng: Random) -> list[Event]:
    brands = load_rules("tweets")
    phrases, venue_rules = brands.pop("any"), brands.pop("venue")
    tweets: list[Event] = []
    for number, (progress, time) in enumerate(generate_timestamps(count, rng), start=1):
        if tweets and rng.random() < RETWEET_FRACTION:
            original = rng.choice(tweets[-RETWEET_WINDOW:])
            text = original["text"]
            if not text.startswith("RT "):
                text = f"RT @{original['user']}: {text}"
        elif rng.random() < VENUE_FRACTION:
            venue = rng.choice(population.venues_by_type[rng.choice(venue_rules["themes"])])
            own = {"handle": [venue.handle], "thing": [venue.specialty]}
            text = generate_text(phrases, venue_rules | own, progress, rng)
        else:
            text = generate_text(phrases, rng.choice([*brands.values()]), progress, rng)
        user = rng.choice(population.users)
        tweets.append({"id": f"w{number}", "user": user.id, "text": text, "time": time})
    return tweets


def generate_text(phrases: Rules, brand: Rules, progress: float, rng: Random) -> str:
    """Earlier wishes are the commoner ones, but the last takes off late in the year."""
    requests = brand["wishes"]
    weights = [1 / rank for rank in range(1, len(requests))] + [3 * progress**6]
    grammar = Grammar(rng, phrases, brand, {"wish": rng.choices(requests, weights)})
    return grammar["suggestion" if rng.random() < SUGGESTION_FRACTION else "other"]
