"""The sample's tips: about the venue's type, an aspect of the venue, or a late trend."""

from random import Random

from services.sample.grammar import Event, Grammar, Rules, generate_timestamps, load_rules
from services.sample.population import Population, User, Venue

PREFERRED_TYPE_FRACTION = 0.6
POPULARITY = (5, 4, 3, 2, 2)
TREND_START, WAIT_INCREASE_START = 0.7, 0.75
SUGGESTION_INTERVAL = 20
RATINGS = {"praise": (5, 5, 4), "advice": (3, 4, 4), "complaint": (1, 2, 2)}


def generate_tips(population: Population, count: int, rng: Random) -> list[Event]:
    phrases = load_rules("tips")
    tips = []
    for number, (progress, time) in enumerate(generate_timestamps(count, rng), start=1):
        user = population.sample_author(rng)
        venue_type = rng.choice(
            user.preferred_types
            if rng.random() < PREFERRED_TYPE_FRACTION
            else [*population.venue_types]
        )
        venue = rng.choices(population.venues_by_type[venue_type], POPULARITY)[0]
        trend_probability = (progress - TREND_START) / (1 - TREND_START)
        if venue_type in phrases["trend"]["themes"] and rng.random() < trend_probability:
            subjects = [phrases["trend"]]
        else:
            subjects = choose_subjects(population, user, venue, phrases["aside"], rng)
        tone = choose_tone(user, venue, rng)
        text = " ".join(
            Grammar(rng, phrases["any"], subject).generate_sentence(tone) for subject in subjects
        )
        if venue is population.venues[0]:
            text += describe_wait(phrases["wait"], progress, Random(number))
        if number % SUGGESTION_INTERVAL == 0:
            grammar = Grammar(Random(number), population.aspects[venue.aspect])
            text += f" {grammar.generate_sentence('request')}."
        tip = {"id": f"t{number}", "user": user.id, "venue": venue.id, "text": text, "time": time}
        tips.append(tip | {"rating": RATINGS[tone][number % 3]})
    return tips


def describe_wait(rules: Rules, progress: float, rng: Random) -> str:
    """The first venue's wait draws some complaints all year, and many in the last quarter."""
    if rng.random() < (0.6 if progress > WAIT_INCREASE_START else 0.1):
        return f" {Grammar(rng, rules).generate_sentence('complaint')}."
    return ""


def choose_subjects(
    population: Population, user: User, venue: Venue, aside: Rules, rng: Random
) -> list[Rules]:
    """The rules for each sentence of a tip."""
    venue_type = population.venue_types[venue.venue_type]
    venue_type = venue_type | {"thing": venue_type["thing"] + [venue.specialty] * 4}
    aspect = aside | population.aspects[rng.choice([user.aspect, venue.aspect])]
    return rng.choices([[venue_type], [venue_type, aspect], [aspect]], [6, 2, 1.5])[0]


def choose_tone(user: User, venue: Venue, rng: Random) -> str:
    sentiment = user.sentiment_bias + venue.quality + rng.gauss(0, 0.7)
    return "complaint" if sentiment < -0.45 else "advice" if sentiment < 0.25 else "praise"
