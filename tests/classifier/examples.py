"""Small seeded labelled sets, and prediction helpers."""

import numpy as np

from classifier.training import Examples
from language.texts import Texts
from language.tokens import tokenize_texts

FILLERS = ["amber", "birch", "cedar", "delta", "ember", "fjord", "grove", "heath", "inlet", "jetty"]


def make_planted_examples(size, positive_rate=0.25, marker="zorblat", noise=0.0, seed=0):
    """Texts of filler words, where `marker` makes a suggestion and `noise` flips labels."""
    rng = np.random.default_rng(seed)
    marked = np.arange(size) < positive_rate * size
    texts = [
        " ".join(rng.permutation([*rng.choice(FILLERS, 7), marker if mark else "marsh"]))
        for mark in marked
    ]
    return Examples(texts, marked ^ (rng.random(size) < noise))


def predict_probabilities(model, strings):
    texts = Texts.from_strings(strings)
    return model.predict_probabilities(texts, tokenize_texts(texts))


def predict_labels(model, strings):
    return (predict_probabilities(model, strings) >= model.threshold).tolist()
