"""The model in plain float64 Python, written from the equations and sharing no code with it."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

import numpy as np

VENUE, USER, SENTIMENT, VENUE_UNIGRAM, USER_UNIGRAM = range(5)


class Token(NamedTuple):
    tip: int
    user: int
    venue: int
    sentiment: int
    word: int
    weight: float


def list_tokens(corpus):
    return [
        Token(tip, corpus.users[tip], corpus.venues[tip], corpus.sentiments[tip], word, weight)
        for tip, weight in enumerate(corpus.weights.tolist())
        for word in corpus.words[corpus.offsets[tip] : corpus.offsets[tip + 1]]
    ]


def list_choices(priors):
    """Every (switch, topic) that a token can take."""
    return [
        (switch, topic)
        for switch in np.flatnonzero(priors.switch).tolist()
        for topic in range(len(priors.venue) if switch < VENUE_UNIGRAM else 1)
    ]


def unpack_assignments(assignments):
    return [(value % 8, value // 8) for value in assignments.tolist()]


def count_tokens(tokens, assignments):
    counts = Counter()
    for token, (switch, topic) in zip(tokens, assignments, strict=True):
        counts["switch", token.user, switch] += token.weight
        if switch < VENUE_UNIGRAM:
            counts["word", token.word, topic] += token.weight
            counts["total", 0, topic] += token.weight
            entity = (token.venue, token.user, token.sentiment)[switch]
            counts[switch, entity, topic] += token.weight
    return counts


def compute_unigram_probability(tokens, token, switch, pseudocount=100):
    side = "venue" if switch == VENUE_UNIGRAM else "user"
    others = [o for o in tokens if getattr(o, side) == getattr(token, side) and o.tip != token.tip]
    same = sum(other.weight for other in others if other.word == token.word)
    return same / (sum(other.weight for other in others) + pseudocount)


def compute_conditional(tokens, assignments, index, priors, vocabulary_size):
    """The probability of each of `choices` for one token, given all the others."""
    token, masses = tokens[index], []
    counts = count_tokens(
        tokens[:index] + tokens[index + 1 :], assignments[:index] + assignments[index + 1 :]
    )
    for switch, topic in list_choices(priors):
        mass = counts["switch", token.user, switch] + float(priors.switch[switch])
        if switch >= VENUE_UNIGRAM:
            mass *= compute_unigram_probability(tokens, token, switch)
        else:
            entity, prior = (token.venue, token.user, token.sentiment)[switch], priors[switch]
            row = [counts[switch, entity, each] + float(prior[each]) for each in range(len(prior))]
            mass *= row[topic] / sum(row) * (counts["word", token.word, topic] + priors.word)
            mass /= counts["total", 0, topic] + vocabulary_size * priors.word
        masses.append(mass)
    return np.array(masses) / sum(masses)


def compute_log_polya(counts, prior):
    pairs = [(n, float(a)) for n, a in zip(counts, prior, strict=True) if a > 0]
    total = sum(a for _, a in pairs)
    cells = sum(math.lgamma(n + a) - math.lgamma(a) for n, a in pairs)
    return cells + math.lgamma(total) - math.lgamma(sum(counts) + total)


def compute_posterior(tokens, priors, vocabulary_size):
    """The exact probability of every assignment of all the tokens, from the joint likelihood."""
    topics, joint = range(len(priors.venue)), {}
    for state in itertools.product(list_choices(priors), repeat=len(tokens)):
        counts = count_tokens(tokens, state)
        rows = [
            (
                [counts["word", w, z] for w in range(vocabulary_size)],
                [priors.word] * vocabulary_size,
            )
            for z in topics
        ]
        for kind, entity in {key[:2] for key in counts if key[0] not in ("word", "total")}:
            prior = priors.switch if kind == "switch" else priors[kind]
            rows.append(([counts[kind, entity, column] for column in range(len(prior))], prior))
        joint[state] = math.exp(sum(compute_log_polya(*row) for row in rows)) * math.prod(
            compute_unigram_probability(tokens, token, switch)
            for token, (switch, _) in zip(tokens, state, strict=True)
            if switch >= VENUE_UNIGRAM
        )
    total = sum(joint.values())
    return {state: mass / total for state, mass in joint.items()}
