"""A bounded, growing vocabulary that maps stems to dense word ids."""

from typing import NamedTuple

import numpy as np

from language.arrays import BoolArray, Int32Array, Int64Array, UInt64Array
from language.characters import normalize_token
from language.hashing import HashIndex, hash_strings
from language.jit import jit_kernel
from language.stems import stem_words
from language.texts import Texts
from language.tokens import HASHTAG, WORD, Tokens, get_token_strings

MAX_WORDS = 200_000
MAX_WORD_BYTES = 48
_MIN_DOCUMENT_FREQUENCY, _MAX_DOCUMENT_FREQUENCY = 3, 24


class Documents(NamedTuple):
    """Text `i` has the word ids `words[offsets[i]:offsets[i + 1]]`."""

    offsets: Int64Array
    words: Int32Array


class _Forms(NamedTuple):
    """Surface forms: "fries", "fried" and "#fries" are forms of the word "fri"."""

    words: Int32Array  # By form: its word, or -1 for a stop word.
    counts: Int64Array  # By form.
    top_forms: Int32Array  # By word: its most frequent form.


@jit_kernel
def _encode_documents(
    token_offsets: Int64Array,
    token_forms: Int32Array,
    forms: _Forms,
    form_hashes: UInt64Array,
    documents: Documents,
) -> None:
    size = 0
    for text in range(len(token_offsets) - 1):
        for token in range(token_offsets[text], token_offsets[text + 1]):
            form = token_forms[token]
            word = forms.words[form] if form >= 0 else -1
            if word >= 0:
                forms.counts[form] += 1
                top = forms.top_forms[word]
                # The hash breaks a tie, so that the order of the texts has no effect.
                if (forms.counts[form], form_hashes[form]) > (forms.counts[top], form_hashes[top]):
                    forms.top_forms[word] = form
                documents.words[size] = word
                size += 1
        documents.offsets[text + 1] = size


class _FrequencySketch:
    """Approximate counts of hashes in 8 MiB. Counts may be too low, but never too high.

    Each cell holds one hash, with its count in the low byte. A colliding hash decrements that count
    before it replaces the cell (Misra and Gries), so a repeated hash survives many unique ones.
    """

    def __init__(self) -> None:
        self._cells: UInt64Array = np.zeros(1 << 20, np.uint64)

    def add_counts(self, hashes: UInt64Array, frequencies: Int64Array) -> Int64Array:
        """Add `frequencies` to the counts of distinct `hashes`, and return the new counts."""
        slots = hashes & (len(self._cells) - 1)
        cells = self._cells[slots]
        stored_counts, is_match = (cells & 255).astype(np.int64), cells >> 8 == hashes >> 8
        counts: Int64Array = np.minimum(frequencies + stored_counts * is_match, 255)
        new_cells = hashes >> 8 << 8 | counts.astype(np.uint64)
        self._cells[slots] = np.where(
            is_match | (frequencies >= stored_counts), new_cells, cells - 1
        )
        return counts


class Vocabulary:
    """Assigns ids 0, 1, 2, ... to the stems of words and hashtags in order of arrival.

    Up to `max_words / 2` surface forms, every form is admitted at once. Above that, a form needs a
    document frequency that rises as capacity runs out. Spam of unique words therefore fills at most
    half of the vocabulary.
    """

    def __init__(self, max_words: int = MAX_WORDS) -> None:
        if max_words < 2:
            raise ValueError(f"max_words must be at least 2, not {max_words}")
        self._max_words = max_words
        self._words = HashIndex()
        self._form_index = HashIndex()
        self._surface_forms: list[str] = []
        self._forms = _Forms(
            words=np.zeros(max_words, np.int32),
            counts=np.zeros(max_words, np.int64),
            top_forms=np.zeros(max_words, np.int32),
        )
        self._reported_forms: Int32Array = np.empty(0, np.int32)
        self._sketch = _FrequencySketch()

    def __len__(self) -> int:
        return len(self._words)

    @property
    def hashes(self) -> UInt64Array:
        """The hash of each word's stem, which is the same in every process."""
        return self._words.hashes

    @property
    def is_admission_restricted(self) -> bool:
        """Whether a new form needs a minimum document frequency to be admitted."""
        return len(self._surface_forms) >= self._max_words // 2

    def encode(self, texts: Texts, tokens: Tokens) -> Documents:
        """Return the word ids of each text, assigning the next ids to new words."""
        forms = self._form_index.find_ids(tokens.hashes)
        wordlike = (tokens.kinds == WORD) | (tokens.kinds == HASHTAG)
        unknown = np.flatnonzero(wordlike & (forms < 0))
        unknown = unknown[tokens.ends[unknown] - tokens.starts[unknown] <= MAX_WORD_BYTES]
        if len(unknown):
            self._add_forms(texts, tokens, self._select_admitted(tokens, unknown))
            forms[unknown] = self._form_index.find_ids(tokens.hashes[unknown])
        documents = Documents(np.zeros(texts.size + 1, np.int64), np.empty(len(forms), np.int32))
        _encode_documents(tokens.offsets, forms, self._forms, self._form_index.hashes, documents)
        return Documents(documents.offsets, documents.words[: documents.offsets[-1]])

    def find_ids(self, tokens: Tokens) -> Int32Array:
        """Return the word id of each token, or -1, without changing the vocabulary."""
        forms = self._form_index.find_ids(tokens.hashes)
        return np.where(forms >= 0, self._forms.words[forms], np.int32(-1))

    def get_surface_forms(self, ids: Int32Array | Int64Array | list[int]) -> list[str]:
        """Return the most frequent surface form of each word in `ids`, in lowercase."""
        forms = self._forms.top_forms[: len(self)][np.asarray(ids, np.int64)]
        return [self._surface_forms[form] for form in forms.tolist()]

    def pop_changed_forms(self) -> Int64Array:
        """Return the word ids whose most frequent form has changed since the previous call."""
        before, self._reported_forms = (
            self._reported_forms,
            self._forms.top_forms[: len(self)].copy(),
        )
        return np.flatnonzero(before != self._reported_forms[: len(before)])

    def _select_admitted(self, tokens: Tokens, unknown: Int64Array) -> Int64Array:
        """Return the index of one token for each unknown form that is admitted."""
        _, firsts, forms = np.unique(tokens.hashes[unknown], return_index=True, return_inverse=True)
        examples, capacity = unknown[firsts], self._max_words - len(self._surface_forms)
        unrestricted_count = max(self._max_words // 2 - len(self._surface_forms), 0)
        if len(examples) <= unrestricted_count:
            return np.sort(examples)
        # Document frequency: a form that one text repeats counts once.
        texts = np.searchsorted(tokens.offsets, unknown, "right")
        pairs = np.unique(texts * len(examples) + forms)
        frequencies = self._sketch.add_counts(
            tokens.hashes[examples], np.bincount(pairs % len(examples))
        )
        order = np.lexsort((examples, -frequencies))[:capacity]
        remaining_capacity = capacity - np.arange(len(order))
        required_frequencies = np.minimum(
            _MIN_DOCUMENT_FREQUENCY * (self._max_words // 2) // remaining_capacity,
            _MAX_DOCUMENT_FREQUENCY,
        )
        admitted: BoolArray = frequencies[order] >= np.maximum(
            required_frequencies, _MIN_DOCUMENT_FREQUENCY
        )
        admitted[:unrestricted_count] = True
        return np.sort(examples[order[admitted]])

    def _add_forms(self, texts: Texts, tokens: Tokens, examples: Int64Array) -> None:
        surface_forms = [
            normalize_token(token).lstrip("#")
            for token in get_token_strings(texts, tokens, examples)
        ]
        stems = stem_words(surface_forms)
        forms, previous_word_count = self._form_index.add(tokens.hashes[examples]), len(self)
        content_forms = forms[np.fromiter(map(bool, stems), np.bool_, len(stems))]
        words = self._words.add(hash_strings(filter(None, stems)))
        self._forms.words[forms] = -1
        self._forms.words[content_forms] = words
        self._forms.top_forms[words[words >= previous_word_count]] = content_forms[
            words >= previous_word_count
        ]
        self._surface_forms += surface_forms
