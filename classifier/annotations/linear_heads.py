"""Stage 1's opinion heads: linear models of word n-grams and lexicon scores."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from classifier.annotations import outputs
from classifier.annotations.clauses import SENTENCE_BOUNDARY, ParsedTexts, Segments
from classifier.annotations.outputs import Predictions
from language.arrays import BoolArray, Float32Array, Int32Array, Int64Array, UInt64Array
from language.hashing import FNV_PRIME, HashIndex, mix64
from language.sentiment import Lexicon
from language.texts import Texts
from language.tokens import MENTION, NUMBER, URL, Tokens

#: The token tagger reads the words at these distances, and has these heads.
WINDOW = (-2, -1, 0, 1, 2)
TAGGER_COLUMNS = [outputs.SPAN_START, outputs.TERM]
#: Rows of the word tables before the listed words: outside the text, and an unlisted word.
PADDING_ROW, UNKNOWN_ROW, FIRST_WORD_ROW = range(3)
#: A bias, and four features of the lexicon's score for each of the segment and the text.
DENSE_FEATURE_COUNT = 9


class LinearWeights(NamedTuple):
    """The parameters. `column_count` is that of `outputs`."""

    word_hashes: UInt64Array
    #: Whether each word occurs in lowercase in the training texts, so that it is not a name.
    is_common_word: BoolArray
    bigram_hashes: UInt64Array
    #: Shape [len(WINDOW) * word_row_count + 1, len(TAGGER_COLUMNS)]; the last row is the bias.
    tagger_weights: Float32Array
    #: Shape [2 * word_row_count + 1 + bigram_count, column_count]: the words, the negated words,
    #: an unlisted bigram and the listed ones.
    ngram_weights: Float32Array
    #: Shape [DENSE_FEATURE_COUNT, column_count].
    dense_weights: Float32Array


def hash_ngrams(parsed: ParsedTexts) -> tuple[UInt64Array, UInt64Array]:
    """Return the hash of each token, and of the bigram that it ends.

    All numbers have one hash, and so have all handles and all links.
    """
    tokens = parsed.tokens
    kind_hashes = np.zeros(256, np.uint64)
    for kind in (NUMBER, MENTION, URL):
        kind_hashes[kind] = mix64(np.uint64(kind))
    words = kind_hashes[tokens.kinds]
    words = np.where(words, words, tokens.hashes)
    previous = np.append(np.uint64(0), words)
    previous[tokens.offsets] = 0
    return words, previous[:-1] * FNV_PRIME + words


def score_segments(lexicon: Lexicon, parsed: ParsedTexts, offsets: Int64Array) -> Float32Array:
    """Return the lexicon's score of the tokens `offsets[i]:offsets[i + 1]` for each `i`."""
    byte_offsets = np.append(parsed.tokens.starts, len(parsed.texts.data))[offsets]
    tokens = Tokens(offsets, *parsed.tokens[1:])
    return lexicon.score(Texts(parsed.texts.data, byte_offsets), tokens)


class LinearHeads:
    def __init__(self, weights: LinearWeights) -> None:
        self.weights = weights
        self.word_row_count = FIRST_WORD_ROW + len(weights.word_hashes)
        self._words, self._bigrams = HashIndex(), HashIndex()
        self._words.add(weights.word_hashes)
        self._bigrams.add(weights.bigram_hashes)

    def find_word_rows(self, parsed: ParsedTexts) -> Int32Array:
        return self._words.find_ids(hash_ngrams(parsed)[0]) + np.int32(FIRST_WORD_ROW)

    def build_tagger_features(self, parsed: ParsedTexts, word_rows: Int32Array) -> csr_array:
        """Return a one-hot matrix [token_count, len(tagger_weights)] of each token's window."""
        offsets, margin = parsed.tokens.offsets, max(WINDOW)
        positions = np.arange(len(word_rows))
        positions += margin * np.repeat(np.arange(1, len(offsets)), np.diff(offsets))
        padded = np.full(len(word_rows) + margin * len(offsets), PADDING_ROW, np.int32)
        padded[positions] = word_rows
        bias_row = len(WINDOW) * self.word_row_count
        indices = np.full((len(word_rows), len(WINDOW) + 1), bias_row, np.int32)
        for column, distance in enumerate(WINDOW):
            indices[:, column] = padded[positions + distance] + column * self.word_row_count
        return _build_one_hot_rows(indices, np.arange(len(word_rows) + 1), bias_row + 1)

    def build_ngram_features(
        self, parsed: ParsedTexts, word_rows: Int32Array, offsets: Int64Array
    ) -> csr_array:
        """Return the n-gram counts of the tokens `offsets[i]:offsets[i + 1]`, in row `i`."""
        indices = np.empty((len(word_rows), 2), np.int32)
        indices[:, 0] = word_rows + self.word_row_count * parsed.is_negated
        indices[:, 1] = self._bigrams.find_ids(hash_ngrams(parsed)[1]) + 2 * self.word_row_count + 1
        return _build_one_hot_rows(indices, offsets, len(self.weights.ngram_weights))

    def tag_tokens(self, parsed: ParsedTexts, word_rows: Int32Array) -> tuple[Segments, BoolArray]:
        """Return (segments, is_term). A segment is a sentence or a clause."""
        logits = self.build_tagger_features(parsed, word_rows) @ self.weights.tagger_weights
        is_span_start, is_term = (logits > 0).T
        splits = np.flatnonzero(parsed.boundaries + is_span_start >= SENTENCE_BOUNDARY)
        return Segments.from_splits(parsed.tokens, splits), is_term

    def compute_logits(
        self, parsed: ParsedTexts, word_rows: Int32Array, segments: Segments, lexicon: Lexicon
    ) -> tuple[Float32Array, Float32Array]:
        """Return (segment_logits, text_logits)."""
        features = self.build_ngram_features(parsed, word_rows, segments.offsets)
        sums = features @ self.weights.ngram_weights
        segment_indices = np.arange(len(sums), dtype=np.int32)[:, None]
        text_sums = _build_one_hot_rows(segment_indices, segments.text_offsets, len(sums)) @ sums
        segment_features, text_features = build_dense_features(parsed, segments, lexicon)
        sums *= compute_length_scales(segments.offsets)
        text_sums *= compute_length_scales(parsed.tokens.offsets)
        dense_weights = self.weights.dense_weights
        return sums + segment_features @ dense_weights, text_sums + text_features @ dense_weights

    def predict(self, parsed: ParsedTexts, word_rows: Int32Array, lexicon: Lexicon) -> Predictions:
        segments, is_term = self.tag_tokens(parsed, word_rows)
        logits = self.compute_logits(parsed, word_rows, segments, lexicon)
        return Predictions(segments, *logits, is_term)


def compute_length_scales(offsets: Int64Array) -> Float32Array:
    """Return the factor of each row's n-gram counts, as a column."""
    return ((np.diff(offsets) + 2).astype(np.float32) ** -0.5)[:, None]


def build_dense_features(
    parsed: ParsedTexts, segments: Segments, lexicon: Lexicon
) -> tuple[Float32Array, Float32Array]:
    """Return the DENSE_FEATURE_COUNT features of each segment, and of each text."""
    segment_scores = score_segments(lexicon, parsed, segments.offsets)
    text_scores = lexicon.score(parsed.texts, parsed.tokens)
    min_scores = np.minimum.reduceat(segment_scores, segments.text_offsets[:-1])

    def expand_scores(*scores: Float32Array) -> Float32Array:
        parts = [part for x in scores for part in (x.clip(0), x.clip(None, 0), x > 0, x < 0)]
        features = np.array([np.ones_like(scores[0]), *parts], np.float32).T
        # Products with the stored weights are then exact, so BLAS's order of summation, which
        # depends on the batch size, changes no result.
        return (np.rint(features * 64) / 64).astype(np.float32)

    return (
        expand_scores(segment_scores, text_scores[segments.text_indices]),
        expand_scores(min_scores, text_scores),
    )


def _build_one_hot_rows(indices: Int32Array, offsets: Int64Array, column_count: int) -> csr_array:
    """Row `i` counts the column indices in `indices[offsets[i]:offsets[i + 1]]`."""
    row_offsets = (offsets * indices.shape[1]).astype(np.int32)
    entries = np.ones(indices.size, np.float32), indices.ravel(), row_offsets
    return csr_array(entries, (len(offsets) - 1, column_count))
