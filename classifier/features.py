"""Feature extraction: cue patterns, templates, and hashed words, hashtags and n-grams."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from classifier.cues import load_cue_families, load_word_classes
from classifier.patterns import (
    Automaton,
    compile_patterns,
    find_literals,
    match_patterns,
    retokenize_template,
)
from classifier.word_classes import WordClasses
from language.arrays import Float32Array, Int32Array, Int64Array, UInt64Array, gather_ragged
from language.hashing import GOLDEN_GAMMA
from language.jit import jit_kernel, jit_no_refcount, trailing_zeros
from language.texts import Texts
from language.tokens import EMOJI, HASHTAG, MENTION, PUNCTUATION, WORD, Tokens

# The index range of each feature group. All groups except the patterns use feature hashing.
# Model files depend on these ranges and on the hash arithmetic in `_write_rows`.
CUES = range(1 << 10)
TEMPLATES = range(CUES.stop, CUES.stop + (1 << 10))
PATTERNS = range(TEMPLATES.stop)
WORDS = range(PATTERNS.stop, PATTERNS.stop + (1 << 16))
HASHTAGS = range(WORDS.stop, WORDS.stop + (1 << 12))
NGRAMS = range(HASHTAGS.stop, HASHTAGS.stop + (1 << 18))
CLASS_NGRAMS = range(NGRAMS.stop, NGRAMS.stop + (1 << 16))
FEATURE_COUNT = CLASS_NGRAMS.stop

# The n of each n-gram feature that ends at a token, in the order of the row's entries.
SPANS = (1, 2, 3, 2, 3)
MAX_TEMPLATES = 1000

_PER_TOKEN = len(SPANS)
_PATTERN_FEATURE_COUNT = len(PATTERNS)
_WORDS, _HASHTAGS, _NGRAMS, _CLASS_NGRAMS = (
    (np.uint64(feature_indices.start), np.uint64(65 - len(feature_indices).bit_length()))
    for feature_indices in (WORDS, HASHTAGS, NGRAMS, CLASS_NGRAMS)
)
_LEXICAL_KINDS = sum(1 << kind for kind in (WORD, HASHTAG, EMOJI, PUNCTUATION))


def fill_by_feature_group(values: dict[range, float]) -> Float32Array:
    """Return a (FEATURE_COUNT,) array with each group's value from `values`, and 0 elsewhere."""
    filled = np.zeros(FEATURE_COUNT, np.float32)
    for feature_indices, value in values.items():
        filled[feature_indices.start : feature_indices.stop] = value
    return filled


class SparseMatrix(NamedTuple):
    """A CSR matrix: row `i` has the entries `offsets[i]:offsets[i + 1]` of the other arrays."""

    offsets: Int64Array
    feature_indices: Int32Array
    values: Float32Array

    def select_rows(self, indices: Int64Array) -> "SparseMatrix":
        offsets, entries = gather_ragged(self.offsets, indices)
        return SparseMatrix(offsets, self.feature_indices[entries], self.values[entries])


@jit_no_refcount
def _hash_to_feature(region: tuple[np.uint64, np.uint64], feature_hash: np.uint64) -> np.uint64:
    first, shift = region
    return first + (feature_hash >> shift)


@jit_kernel
def _write_rows(
    tokens: Tokens,
    class_hashes: UInt64Array,
    symbols: Int32Array,
    matched: UInt64Array,
    features_by_bit: Int32Array,
    matrix: SparseMatrix,
) -> None:
    offsets, feature_indices, values = matrix
    last_text = np.full(_PATTERN_FEATURE_COUNT, -1, np.int64)
    size = 0
    for text in range(len(matched)):
        for lane in range(matched.shape[1]):
            bits = matched[text, lane]
            while bits:
                bit = lane * 64 + np.int64(trailing_zeros(bits))
                bits &= bits - np.uint64(1)
                for level in range(2):
                    feature_index = features_by_bit[bit, level]
                    feature_indices[size], values[size] = feature_index, 1
                    size += last_text[feature_index] != text
                    last_text[feature_index] = text

        start, stop = tokens.offsets[text], tokens.offsets[text + 1]
        value = np.float32(1 / np.sqrt(stop - start + 4))
        previous_word = previous_bigram = previous_class = previous_class_bigram = GOLDEN_GAMMA
        for token in range(start, stop):
            kind, class_hash = (
                tokens.kinds[np.uint64(token)],
                class_hashes[np.uint64(symbols[np.uint64(token)])],
            )
            # URLs and numbers are replaced by their class, and so are mentions inside n-grams.
            word = tokens.hashes[np.uint64(token)] if _LEXICAL_KINDS >> kind & 1 else class_hash
            unigram = tokens.hashes[np.uint64(token)] if kind == MENTION else word
            bigram, class_bigram = (
                (previous_word * GOLDEN_GAMMA) ^ word,
                (previous_class * GOLDEN_GAMMA) ^ class_hash,
            )
            features = (
                _hash_to_feature(_HASHTAGS if kind == HASHTAG else _WORDS, unigram),
                _hash_to_feature(_NGRAMS, bigram),
                _hash_to_feature(_NGRAMS, (previous_bigram * GOLDEN_GAMMA) ^ word),
                _hash_to_feature(_CLASS_NGRAMS, class_bigram),
                _hash_to_feature(
                    _CLASS_NGRAMS, (previous_class_bigram * GOLDEN_GAMMA) ^ class_hash
                ),
            )
            for feature in range(_PER_TOKEN):
                feature_indices[np.uint64(size + feature)] = features[feature]
                values[np.uint64(size + feature)] = value
            size += _PER_TOKEN
            previous_word, previous_bigram, previous_class, previous_class_bigram = (
                word,
                bigram,
                class_hash,
                class_bigram,
            )
        offsets[text + 1] = size


class _Tables(NamedTuple):
    classes: WordClasses
    automaton: Automaton
    features_by_bit: Int32Array


@dataclass(frozen=True)
class FeatureExtractor:
    """A model's feature definitions. The model file stores them under these field names.

    The `CUES` indices are assigned to the cue families first, then to their patterns.
    """

    classes: dict[str, list[str]]
    cues: dict[str, list[str]]
    templates: list[str]

    @staticmethod
    def load_standard() -> "FeatureExtractor":
        cues = {name: family.patterns for name, family in load_cue_families().items()}
        return FeatureExtractor(load_word_classes(), cues, [])

    def with_templates(self, templates: Iterable[str]) -> "FeatureExtractor":
        """Return a copy with `templates` appended. Existing features keep their indices."""
        combined = list(dict.fromkeys([*self.templates, *templates]))
        if len(combined) > MAX_TEMPLATES:
            raise ValueError(
                f"a model takes at most {MAX_TEMPLATES:,} templates, not {len(combined):,}"
            )
        return replace(self, templates=combined)

    @cached_property
    def names(self) -> dict[int, str]:
        """Map each pattern feature's index to its cue family name or its template."""
        families = [name for name, family in self.cues.items() for _ in family]
        names = dict(enumerate([*self.cues, *families]))
        if len(names) > len(CUES) or len(self.templates) > MAX_TEMPLATES:
            raise ValueError(
                f"the limits are {len(CUES)} cue features and {MAX_TEMPLATES} templates"
            )
        return names | dict(enumerate(self.templates, TEMPLATES.start))

    def compile_tables(self) -> _Tables:
        """Build and cache the matching tables. Raises ValueError for an invalid pattern."""
        return self._tables

    @cached_property
    def _tables(self) -> _Tables:
        patterns = [cue for family in self.cues.values() for cue in family]
        patterns += map(retokenize_template, self.templates)
        classes = WordClasses(self.classes, find_literals(patterns, list(self.classes)))
        automaton = compile_patterns(patterns, classes)
        pattern_features = list(self.names)[len(self.cues) :]
        families = [
            feature_index for feature_index, family in enumerate(self.cues.values()) for _ in family
        ]
        feature_indices = np.array(
            [[*families, *pattern_features[len(families) :]], pattern_features], np.int32
        ).T
        return _Tables(classes, automaton, feature_indices[automaton.pattern_of_bit].copy())

    def extract_features(self, texts: Texts, tokens: Tokens) -> SparseMatrix:
        """Return one row per text: matched patterns, then `len(SPANS)` entries per token."""
        classes, automaton, features_by_bit = self.compile_tables()
        symbols = classes.find_symbols(texts, tokens)
        matched = match_patterns(automaton, tokens.offsets, symbols)
        capacity = _PER_TOKEN * len(symbols) + 2 * int(np.bitwise_count(matched).sum())
        offsets = np.zeros(len(matched) + 1, np.int64)
        matrix = SparseMatrix(offsets, np.empty(capacity, np.int32), np.empty(capacity, np.float32))
        _write_rows(tokens, classes.class_hashes, symbols, matched, features_by_bit, matrix)
        return SparseMatrix(
            offsets, matrix.feature_indices[: offsets[-1]], matrix.values[: offsets[-1]]
        )
