"""Stage 2's heads: the fine-tuned encoder's logits for each token, pooled over clauses."""

import numpy as np

from classifier.annotations import outputs
from classifier.annotations.adapter import HEAD_BIAS, HEAD_WEIGHT, Adapter, merge_adapter
from classifier.annotations.clauses import (
    OPENER,
    SENTENCE_BOUNDARY,
    ParsedTexts,
    Segments,
    average_rows,
)
from classifier.annotations.encoder import MAX_SEQUENCE_TOKENS, Encoder, Transformer
from classifier.annotations.lexicon_override import get_built_in_lexicon
from classifier.annotations.linear_heads import score_segments
from classifier.annotations.outputs import Predictions
from language.arrays import Float32Array, Int64Array

# A long text is cut at the last sentence boundary before this many tokens, as in training texts.
_TARGET_WINDOW_TOKENS = 40


def _find_window_splits(parsed: ParsedTexts) -> Int64Array:
    """Return the token indices at which long texts are cut into the encoder's sequences."""
    offsets, splits = parsed.tokens.offsets, []
    for text in np.flatnonzero(np.diff(offsets) > _TARGET_WINDOW_TOKENS):
        start, stop = offsets[text : text + 2]
        while stop - start > _TARGET_WINDOW_TOKENS:
            boundaries = parsed.boundaries[start + 1 : min(stop, start + MAX_SEQUENCE_TOKENS + 1)]
            lengths = np.flatnonzero(boundaries == SENTENCE_BOUNDARY) + 1
            if not len(lengths):
                if stop - start <= MAX_SEQUENCE_TOKENS:
                    break
                lengths = np.flatnonzero(boundaries == boundaries.max()) + 1
            start += lengths[max(int(lengths.searchsorted(_TARGET_WINDOW_TOKENS)) - 1, 0)]
            splits.append(start)
    return np.array(splits, np.int64)


def _find_segments(parsed: ParsedTexts, logits: Float32Array) -> Segments:
    """Cut at every sentence boundary, and at a clause boundary where a span starts or ends.

    Cutting inside a clause only where a second span starts keeps negations and subjects in quotes.
    """
    tokens = parsed.tokens
    splits = np.flatnonzero(parsed.boundaries)
    clauses = Segments.from_splits(tokens, splits)
    span_logits = logits[:, : outputs.SPAN_START].max(axis=1, keepdims=True)
    is_span = average_rows(span_logits, clauses.offsets, parsed.is_content)[:, 0] > 0
    following = clauses.offsets.searchsorted(splits)
    is_start = (logits[:, outputs.SPAN_START] > 0) & parsed.is_content
    is_split = parsed.boundaries == SENTENCE_BOUNDARY
    is_split[splits] |= is_start[splits] | (is_span[following] != is_span[following - 1])
    # One segment has one polarity, so clauses that the lexicon scores oppositely are never joined.
    scores = score_segments(get_built_in_lexicon(), parsed, clauses.offsets)
    is_split[splits] |= scores[following] * scores[following - 1] < 0
    starts = np.flatnonzero(is_start)
    clause_indices = clauses.offsets.searchsorted(starts, "right")
    is_second = (np.diff(clause_indices) == 0) & (np.diff(starts) > 1)
    cuts, min_cuts = starts[1:][is_second], starts[:-1][is_second]
    while (is_moved := (parsed.tags[cuts - 1] & OPENER > 0) & (cuts > min_cuts)).any():
        cuts -= is_moved
    is_split[cuts[cuts > min_cuts]] = True
    return Segments.from_splits(tokens, np.flatnonzero(is_split))


class TransformerHeads:
    """The base encoder merged with an adapter. Thread-safe."""

    def __init__(self, encoder: Encoder, adapter: Adapter) -> None:
        weights = merge_adapter(encoder.read_weights(), adapter)
        self._tokenizer = encoder.tokenizer
        self.transformer = Transformer(weights)
        self._weight, self._bias = weights[HEAD_WEIGHT].T.copy(), weights[HEAD_BIAS]

    def compute_token_logits(self, parsed: ParsedTexts, windows: Segments) -> Float32Array:
        """Return the logits [token_count, column_count] at the first piece of each token."""
        pieces = self._tokenizer.encode_tokens(parsed.texts, parsed.tokens)
        sequences = list(map(pieces.get_sequence, windows.offsets[:-1], windows.offsets[1:]))
        first_pieces = pieces.offsets[windows.offsets]
        logits = np.empty((len(pieces.ids), len(self._bias)), np.float32)
        for indices, hidden_states in self.transformer.encode_sequences(sequences):
            rows = first_pieces[indices, None] + np.arange(hidden_states.shape[1] - 2)
            logits[rows] = hidden_states[:, 1:-1] @ self._weight
        token_logits: Float32Array = logits[pieces.offsets[:-1]] + self._bias
        return token_logits

    def predict(self, parsed: ParsedTexts) -> Predictions:
        windows = Segments.from_splits(parsed.tokens, _find_window_splits(parsed))
        logits = self.compute_token_logits(parsed, windows)
        all_tokens = np.ones(len(logits), np.bool_)
        text_logits = average_rows(logits, parsed.tokens.offsets, all_tokens)
        # One window with a suggestion or a complaint is enough.
        columns = [outputs.SUGGESTION, outputs.COMPLAINT]
        window_logits = average_rows(logits[:, columns], windows.offsets, all_tokens)
        text_logits[:, columns] = np.maximum.reduceat(window_logits, windows.text_offsets[:-1])
        segments = _find_segments(parsed, logits)
        segment_logits = average_rows(logits, segments.offsets, parsed.is_content)
        return Predictions(segments, segment_logits, text_logits, logits[:, outputs.TERM] > 0)
