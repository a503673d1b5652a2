"""Turn either stage's logits into rows of ANNOTATION_SCHEMA."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy.special import expit, logit

from classifier.annotations import outputs
from classifier.annotations.clauses import ParsedTexts, find_quotes
from classifier.annotations.linear_heads import FIRST_WORD_ROW, LinearWeights
from classifier.annotations.outputs import Predictions
from classifier.annotations.schema import NEGATIVE, OPINION_TYPE, POSITIVE, slice_texts
from classifier.annotations.terms import Terms, compute_term_keys, find_terms
from language.arrays import BoolArray, Float32Array, Int32Array, Int64Array
from language.sentiment import NEUTRAL_BAND

_CATEGORIES_OF_PEOPLE = ("service", "general")
# Sentiment is p(positive) - p(negative) plus the weighted lexicon score, which covers idioms that
# the corpus lacks. A text is neutral while that sum is within the margin.
_LEXICON_WEIGHT = 0.6
_NEUTRAL_MARGIN = 0.33


class Calibration(NamedTuple):
    """Platt scaling of a logit, and the probability from which the decision is positive."""

    slope: float = 1.0
    intercept: float = 0.0
    threshold: float = 0.5

    def compute_probabilities(self, logits: Float32Array) -> Float32Array:
        probabilities: Float32Array = expit(self.slope * logits + self.intercept)
        return probabilities


class DecodingConfig(NamedTuple):
    """One stage's parameters. `opinion_threshold` is the least probability of a listed opinion."""

    complaint: Calibration = Calibration()
    opinion_threshold: float = 0.35


def _compute_softmax(logits: Float32Array) -> Float32Array:
    """Return the softmax of each row, transposed: NumPy reduces short rows slowly."""
    exponentials = np.exp(np.ascontiguousarray(logits.T).clip(-60, 60))
    probabilities: Float32Array = exponentials / exponentials.sum(axis=0)
    return probabilities


def compute_sentiment_scores(
    predictions: Predictions, lexicon_scores: Float32Array
) -> Float32Array:
    """Return each text's score from -1 to 1, on which NEUTRAL_BAND separates the classes."""
    probabilities = _compute_softmax(predictions.text_logits[:, outputs.SENTIMENT])
    sums = probabilities[POSITIVE] - probabilities[NEGATIVE] + _LEXICON_WEIGHT * lexicon_scores
    knots = 0, _NEUTRAL_MARGIN, 1 + _LEXICON_WEIGHT
    magnitudes = np.interp(np.abs(sums), knots, [0, NEUTRAL_BAND, 1])
    scores: Float32Array = np.copysign(magnitudes, sums).astype(np.float32)
    return scores


def compute_complaint_logits(predictions: Predictions) -> tuple[Float32Array, Int64Array]:
    """Return each text's uncalibrated logit, and the index of its most negative segment."""
    logits = predictions.segment_logits
    probabilities = _compute_softmax(logits[:, outputs.POLARITY])[NEGATIVE]
    probabilities *= expit(logits[:, outputs.OPINION])
    best = predictions.segments.select_best(probabilities)
    segment_logits = logit(probabilities[best].clip(1e-4, 1 - 1e-4))
    return (predictions.text_logits[:, outputs.COMPLAINT] + segment_logits) / 2, best


class Decoder:
    """Decodes one batch. `word_rows` and `weights` are stage 1's, which describe single words."""

    def __init__(
        self,
        parsed: ParsedTexts,
        predictions: Predictions,
        categories: Sequence[str],
        word_rows: Int32Array,
        weights: LinearWeights,
    ) -> None:
        self._predictions, self._categories = predictions, pa.array(categories, pa.string())
        self._text_indices = predictions.segments.text_indices
        self._quote_starts, self._quote_ends = find_quotes(parsed, predictions.segments)
        self._category_logits = predictions.segment_logits[:, outputs.CATEGORY]
        self._top_categories = self._category_logits.argmax(axis=1)
        is_about_people = np.isin(categories, _CATEGORIES_OF_PEOPLE)[self._top_categories]
        is_common_word = np.pad(weights.is_common_word, (FIRST_WORD_ROW, 0))[word_rows]
        self._terms = terms = find_terms(parsed, predictions, is_common_word, is_about_people)
        self._term_strings = _get_term_strings(parsed, terms, self._text_indices[terms.segments])
        self._term_category_weights = weights.ngram_weights[
            word_rows[terms.stops - 1], outputs.CATEGORY
        ]

    def decode_span(
        self, prefix: str, segments: Int64Array, mask: BoolArray
    ) -> dict[str, pa.Array]:
        """Return the columns PREFIX_start, _end and _term of `segments`, null outside `mask`."""
        first_terms = np.full(len(self._text_indices), -1)
        first_terms[self._terms.segments[::-1]] = np.arange(len(self._terms.segments))[::-1]
        term_indices = np.where(mask, first_terms[segments], -1)
        return {
            f"{prefix}_start": pa.array(self._quote_starts[segments], pa.int32(), mask=~mask),
            f"{prefix}_end": pa.array(self._quote_ends[segments], pa.int32(), mask=~mask),
            f"{prefix}_term": _take_or_null(self._term_strings, term_indices),
        }

    def decode_opinions(self, config: DecodingConfig) -> dict[str, Any]:
        """Return the opinion and complaint columns.

        A text has a negative opinion if and only if it is a complaint.
        """
        complaint_logits, main_segments = compute_complaint_logits(self._predictions)
        has_quote = self._quote_ends - self._quote_starts > 1
        complaint_probabilities = config.complaint.compute_probabilities(complaint_logits)
        complaint_probabilities *= has_quote[main_segments]
        is_complaint = complaint_probabilities >= config.complaint.threshold
        required = main_segments[is_complaint]

        logits = self._predictions.segment_logits
        polarity_probabilities = _compute_softmax(logits[:, outputs.POLARITY])
        polarities = polarity_probabilities.argmax(axis=0)
        polarities[required] = NEGATIVE
        confidences = polarity_probabilities[polarities, np.arange(len(logits))]
        confidences *= expit(logits[:, outputs.OPINION]) * has_quote
        confidences *= (polarities != NEGATIVE) | is_complaint[self._text_indices]
        # An opinion has at least one category, so their probabilities sum to at least 1.
        probabilities = 1 / (1 + np.exp(-self._category_logits.clip(-60)))
        probabilities *= (confidences / np.einsum("ij->i", probabilities).clip(None, 1))[:, None]
        is_listed = probabilities >= config.opinion_threshold
        is_listed[required, self._top_categories[required]] = True

        segments, categories, term_indices = self._pair_terms(is_listed)
        terms = _take_or_null(self._term_strings, term_indices)
        fields = [
            self._categories.take(categories),
            pa.array(polarities[segments], pa.int8()),
            terms,
            compute_term_keys(terms),
            pa.array(self._quote_starts[segments], pa.int32()),
            pa.array(self._quote_ends[segments], pa.int32()),
            pa.array(probabilities[segments, categories]),
        ]
        offsets = segments.searchsorted(self._predictions.segments.text_offsets).astype(np.int32)
        opinions = pa.StructArray.from_arrays(fields, fields=list(OPINION_TYPE))
        main_categories = np.where(is_complaint, self._top_categories[main_segments], -1)
        return {
            "opinions": pa.ListArray.from_arrays(offsets, opinions),
            "complaint_probability": complaint_probabilities,
            "is_complaint": is_complaint,
            "complaint_category": _take_or_null(self._categories, main_categories),
            **self.decode_span("complaint", main_segments, is_complaint),
        }

    def _pair_terms(self, is_listed: BoolArray) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Return (segment, category, term index or -1) of each opinion, sorted by segment.

        Of its segment's categories, a term gets the one that its last word indicates most.
        """
        is_eligible = is_listed[self._terms.segments]
        term_indices = np.flatnonzero(is_eligible.any(axis=1))
        weights = np.where(is_eligible, self._term_category_weights, -np.inf)[term_indices]
        term_segments, term_categories = self._terms.segments[term_indices], weights.argmax(axis=1)
        lacks_term = is_listed.copy()
        lacks_term[term_segments, term_categories] = False
        other_segments, other_categories = np.nonzero(lacks_term)
        segments = np.concatenate([term_segments, other_segments])
        order = segments.argsort(kind="stable")
        categories = np.concatenate([term_categories, other_categories])
        term_indices = np.concatenate([term_indices, np.full(len(other_segments), -1)])
        return segments[order], categories[order], term_indices[order]


def _get_term_strings(parsed: ParsedTexts, terms: Terms, text_indices: Int64Array) -> pa.Array:
    origins = parsed.texts.offsets[text_indices]
    starts, ends = parsed.tokens.starts[terms.starts], parsed.tokens.ends[terms.stops - 1]
    return slice_texts(parsed.texts, text_indices, starts - origins, ends - origins)


def _take_or_null(values: pa.Array, indices: NDArray[np.integer]) -> pa.Array:
    return values.take(pa.array(indices, mask=indices < 0))
