"""A user's lexicon decides the polarity of the clauses and texts in which its entries occur."""

from functools import cache, lru_cache

import numpy as np

from classifier.annotations import outputs
from classifier.annotations.clauses import ParsedTexts
from classifier.annotations.linear_heads import score_segments
from classifier.annotations.outputs import Predictions
from classifier.annotations.schema import NEGATIVE, NEUTRAL
from language.arrays import BoolArray, Float32Array, Int64Array
from language.sentiment import Lexicon, classify_sentiments

_CERTAIN_LOGIT = 8.0


@cache
def get_built_in_lexicon(grammar_only: bool = False) -> Lexicon:
    return Lexicon(replace=grammar_only)


@lru_cache(4)
def _get_entries_lexicon(entries: str) -> Lexicon:
    return Lexicon(entries, replace=True)


class LexiconOverride:
    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        self._entries_only = _get_entries_lexicon(lexicon.entries)

    def _score_ranges(
        self, parsed: ParsedTexts, offsets: Int64Array
    ) -> tuple[Float32Array, BoolArray]:
        """Return the user's score of each token range, and whether it overrides the model's.

        An entry either changes the built-in score, or repeats a built-in valence.
        """
        lexicons = (
            self._lexicon,
            get_built_in_lexicon(),
            self._entries_only,
            get_built_in_lexicon(True),
        )
        scores, built_in, entries_only, grammar_only = (
            score_segments(lexicon, parsed, offsets) for lexicon in lexicons
        )
        return scores, (scores != built_in) | (entries_only != grammar_only) | self._lexicon.replace

    def override_predictions(
        self, parsed: ParsedTexts, predictions: Predictions, sentiment_scores: Float32Array
    ) -> None:
        """Overwrite `sentiment_scores`, and the polarity and complaint logits of `predictions`."""
        scores, is_overridden = self._score_ranges(parsed, parsed.tokens.offsets)
        sentiment_scores[is_overridden] = scores[is_overridden]

        segments, logits = predictions.segments, predictions.segment_logits
        scores, is_overridden = self._score_ranges(parsed, segments.offsets)
        rows = np.flatnonzero(is_overridden)
        polarities = classify_sentiments(scores[rows])
        logits[rows, outputs.POLARITY] = _CERTAIN_LOGIT * np.eye(3)[polarities]
        logits[rows, outputs.OPINION] = np.where(polarities == NEUTRAL, -1, 1) * _CERTAIN_LOGIT
        logits[rows, outputs.FIRST_CATEGORY + logits[rows, outputs.CATEGORY].argmax(axis=1)] = (
            _CERTAIN_LOGIT
        )
        # With a text logit of 0, the segments alone decide whether the text is a complaint.
        text_indices = segments.text_indices[rows]
        predictions.text_logits[text_indices, outputs.COMPLAINT] = 0
        predictions.text_logits[text_indices[polarities == NEGATIVE], outputs.COMPLAINT] = (
            _CERTAIN_LOGIT
        )
