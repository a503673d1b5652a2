"""Annotate batches of texts: stage 1 at stream speed, and stage 2 for its candidates."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from classifier.annotations import outputs
from classifier.annotations.clauses import ParsedTexts, parse_texts
from classifier.annotations.decoding import Decoder, DecodingConfig, compute_sentiment_scores
from classifier.annotations.encoder import Encoder
from classifier.annotations.excerpts import get_complaint_excerpt, get_request_excerpt
from classifier.annotations.lexicon_override import LexiconOverride, get_built_in_lexicon
from classifier.annotations.model import AnnotatorModel
from classifier.annotations.outputs import Predictions
from classifier.annotations.schema import ANNOTATION_SCHEMA, encode_embeddings
from classifier.inbox.boilerplate import strip_boilerplate
from language.arrays import BoolArray, Float32Array, Int32Array, Int64Array, UInt64Array
from language.hashing import FNV_PRIME, hash_texts
from language.sentiment import Lexicon, classify_sentiments
from language.texts import Texts
from language.tokens import PUNCTUATION, Tokens, tokenize_texts

#: Increment when a change of the code changes annotations, so that stored ones are recomputed.
ALGORITHM_VERSION = 1

# Stage 1's weight in stage 2's opinion logits. The stages make different errors.
_STAGE1_OPINION_WEIGHT = 0.3
# Stage 1 has the lexicon's idioms, so it counts for more in polarity and sentiment.
_STAGE1_POLARITY_WEIGHT = 0.5
# Stage 1's probabilities from which a text is a candidate for stage 2.
_MIN_CANDIDATE_SUGGESTION_PROBABILITY = 0.02
_MIN_CANDIDATE_OPINION_PROBABILITY = 0.2


def hash_wordings(tokens: Tokens) -> UInt64Array:
    """Hash each text's token sequence, ignoring case and punctuation."""
    is_word = tokens.kinds != PUNCTUATION
    offsets = np.append(0, is_word.cumsum())[tokens.offsets]
    positions = np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
    terms = tokens.hashes[is_word] * FNV_PRIME ** positions.astype(np.uint64)
    hashes: UInt64Array = np.diff(np.append(np.uint64(0), terms.cumsum())[offsets])
    return hashes


def combine_suggestion_logits(
    stage1_probabilities: Float32Array, stage2: Predictions, stage1_weight: float
) -> Float32Array:
    """Return the uncalibrated logit of both stages for each text."""
    stage1_logits = logit(stage1_probabilities.clip(1e-6, 1 - 1e-6))
    logits = stage2.text_logits[:, outputs.SUGGESTION]
    combined: Float32Array = logits + stage1_weight * (stage1_logits - logits)
    return combined


def _select_texts(texts: Texts, rows: Int64Array) -> Texts:
    return Texts.from_strings(map(texts.get_string, rows.tolist()))


class Annotator:
    """Thread-safe. Without an `encoder`, no text is a candidate and stage 2 is unavailable."""

    def __init__(
        self, model: AnnotatorModel, encoder: Encoder | None, lexicon: Lexicon | None = None
    ) -> None:
        self.model, self.encoder = model, encoder
        self.lexicon = lexicon = lexicon or get_built_in_lexicon()
        self._override = LexiconOverride(lexicon) if lexicon.entries or lexicon.replace else None
        self._linear_heads = model.stage1.heads
        identity = (
            ALGORITHM_VERSION,
            model.fingerprint,
            bool(encoder),
            lexicon.entries,
            lexicon.replace,
        )
        #: Equal for annotators that give the same annotations.
        self.version = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]

    def annotate_stage1(self, texts: Texts, tokens: Tokens | None = None) -> pa.Table:
        """Return a row of ANNOTATION_SCHEMA for each text."""
        parsed = parse_texts(texts, tokens or tokenize_texts(texts))
        word_rows = self._linear_heads.find_word_rows(parsed)
        predictions = self._linear_heads.predict(parsed, word_rows, get_built_in_lexicon())
        probabilities = self.model.suggestion_model.predict_probabilities(texts, parsed.tokens)
        threshold = self.model.suggestion_model.threshold
        columns = self._decode(
            parsed, word_rows, predictions, self.model.stage1.decoding, probabilities, threshold
        )
        is_candidate = columns["is_suggestion"] | columns["is_complaint"]
        if self.model.suggestion_calibration:
            is_candidate |= probabilities >= _MIN_CANDIDATE_SUGGESTION_PROBABILITY
        if self.model.stage2_decoding:
            opinion_probabilities = expit(predictions.segment_logits[:, outputs.OPINION])
            is_possible = opinion_probabilities >= _MIN_CANDIDATE_OPINION_PROBABILITY
            is_candidate[predictions.segments.text_indices[is_possible]] = True
        is_candidate &= (np.diff(parsed.tokens.offsets) > 0) & (self.encoder is not None)
        return _build_table(columns, 1, is_candidate)

    def predict_stage2(self, parsed: ParsedTexts, word_rows: Int32Array) -> Predictions:
        """Return the encoder's predictions, interpolated with stage 1's opinion heads."""
        predictions = self.model.stage2.load_heads(self._require_encoder()).predict(parsed)
        if self.model.stage2_decoding:
            stage1_logits = self._linear_heads.compute_logits(
                parsed, word_rows, predictions.segments, get_built_in_lexicon()
            )
            weights = np.full(predictions.text_logits.shape[1], _STAGE1_OPINION_WEIGHT, np.float32)
            weights[outputs.POLARITY] = weights[outputs.SENTIMENT] = _STAGE1_POLARITY_WEIGHT
            weights[[outputs.REQUEST, outputs.SUGGESTION]] = 0
            for logits, other in zip(predictions[1:3], stage1_logits, strict=True):
                logits += weights * (other - logits)
        return predictions

    def annotate_stage2(self, texts: Texts, embed: bool = True) -> pa.Table:
        """Return rows that replace stage 1's. A text's row does not depend on its batch.

        The encoder releases the GIL and uses one core. Without `embed`, the embeddings are null.
        """
        _, rows, inverse = np.unique(hash_texts(texts), return_index=True, return_inverse=True)
        return self._annotate_distinct(_select_texts(texts, rows), embed).take(inverse)

    def _annotate_distinct(self, texts: Texts, embed: bool) -> pa.Table:
        model, parsed = self.model, parse_texts(texts, tokenize_texts(texts))
        word_rows = self._linear_heads.find_word_rows(parsed)
        probabilities = model.suggestion_model.predict_probabilities(texts, parsed.tokens)
        threshold = model.suggestion_model.threshold
        if model.suggestion_calibration or model.stage2_decoding:
            predictions = self.predict_stage2(parsed, word_rows)
        if calibration := model.suggestion_calibration:
            logits = combine_suggestion_logits(probabilities, predictions, model.stage1_weight)
            probabilities, threshold = (
                calibration.compute_probabilities(logits),
                calibration.threshold,
            )
        if not model.stage2_decoding:
            predictions = self._linear_heads.predict(parsed, word_rows, get_built_in_lexicon())
        config = model.stage2_decoding or model.stage1.decoding
        columns = self._decode(parsed, word_rows, predictions, config, probabilities, threshold)
        table = _build_table(columns, 2, np.zeros(texts.size, np.bool_))
        return self._add_embeddings(parsed, table) if embed else table

    def annotate_texts(self, texts: Texts, embed: bool = True) -> pa.Table:
        """Run stage 1, and then stage 2 on its candidates."""
        table = self.annotate_stage1(texts)
        rows = np.flatnonzero(table["is_candidate"])
        if not len(rows):
            return table
        candidates = _select_texts(texts, rows)
        indices = np.arange(texts.size)
        indices[rows] = texts.size + np.arange(len(rows))
        return pa.concat_tables([table, self.annotate_stage2(candidates, embed)]).take(indices)

    def embed_texts(self, strings: Sequence[str]) -> Float32Array:
        """Return unit vectors like those of the embedding columns: see `strip_boilerplate`."""
        stripped = strip_boilerplate(pa.array(strings, pa.string()))
        return self._require_encoder().embed_texts(stripped.to_pylist())

    def _require_encoder(self) -> Encoder:
        if self.encoder is None:
            raise ValueError("stage 2 needs the encoder, which --encoder none disables")
        return self.encoder

    def _decode(
        self,
        parsed: ParsedTexts,
        word_rows: Int32Array,
        predictions: Predictions,
        config: DecodingConfig,
        suggestion_probabilities: Float32Array,
        suggestion_threshold: float,
    ) -> dict[str, Any]:
        lexicon_scores = self.lexicon.score(parsed.texts, parsed.tokens)
        sentiment_scores = compute_sentiment_scores(predictions, lexicon_scores)
        sentiment_scores[np.diff(parsed.tokens.offsets) == 0] = 0
        if self._override:
            self._override.override_predictions(parsed, predictions, sentiment_scores)
        if corrections := self.model.corrections:
            hashes = hash_wordings(parsed.tokens)
            rows = np.flatnonzero(np.isin(hashes, np.array(list(corrections), np.uint64)))
            suggestion_probabilities[rows] = [corrections[value] for value in hashes[rows].tolist()]
        is_suggestion = suggestion_probabilities >= suggestion_threshold
        categories, weights = self.model.stage1.categories, self._linear_heads.weights
        decoder = Decoder(parsed, predictions, categories, word_rows, weights)
        requests = predictions.segments.select_best(predictions.segment_logits[:, outputs.REQUEST])
        return {
            "sentiment": classify_sentiments(sentiment_scores),
            "sentiment_score": sentiment_scores,
            "suggestion_probability": suggestion_probabilities,
            "is_suggestion": is_suggestion,
            **decoder.decode_span("request", requests, is_suggestion),
            **decoder.decode_opinions(config),
        }

    def _add_embeddings(self, parsed: ParsedTexts, table: pa.Table) -> pa.Table:
        for name, flag, get_excerpt in (
            ("request_embedding", "is_suggestion", get_request_excerpt),
            ("complaint_embedding", "is_complaint", get_complaint_excerpt),
        ):
            mask = table[flag].to_numpy()
            rows: Int64Array = np.flatnonzero(mask)
            annotations = table.select(["request_start", "opinions"]).take(rows).to_pylist()
            excerpts = [
                get_excerpt(parsed, *x) for x in zip(rows.tolist(), annotations, strict=True)
            ]
            embeddings = encode_embeddings(self.embed_texts(excerpts))
            column = embeddings.take(pa.array(mask.cumsum() - 1, mask=~mask))
            table = table.set_column(table.schema.get_field_index(name), name, column)
        return table


def _build_table(columns: dict[str, Any], stage: int, is_candidate: BoolArray) -> pa.Table:
    nulls = pa.nulls(len(is_candidate), pa.binary())
    columns |= {"request_embedding": nulls, "complaint_embedding": nulls}
    columns |= {"stage": np.full(len(is_candidate), stage, np.int8), "is_candidate": is_candidate}
    return pa.table(columns, ANNOTATION_SCHEMA)
