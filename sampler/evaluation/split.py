"""The paper's preprocessing, and the split into training and held-out tips."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    UInt64Array,
)
from language.hashing import hash_texts
from language.sentiment import Lexicon, classify_sentiments
from language.texts import Texts
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary

TEST_FRACTION = 0.2
MIN_WORD_COUNT = 3
MAX_SCORED_TIPS = 20_000
MIN_TIPS = 50


class InsufficientTipsError(ValueError):
    """Too little is left after preprocessing to train and to score."""


class Corpus(NamedTuple):
    """Tips with dense ids. Tip `i` has the words `words[offsets[i]:offsets[i + 1]]`."""

    users: Int32Array
    venues: Int32Array
    sentiments: Int32Array
    times: Float64Array
    offsets: Int64Array
    words: Int32Array

    @property
    def size(self) -> int:
        return len(self.users)

    def repeat_per_token(self, values: Int32Array) -> Int32Array:
        return np.repeat(values, np.diff(self.offsets))

    @property
    def token_tips(self) -> Int32Array:
        return self.repeat_per_token(np.arange(self.size, dtype=np.int32))


@dataclass(frozen=True)
class Split:
    """`texts` are the training tips' texts, with the words outside the vocabulary blanked."""

    train: Corpus
    test: Corpus
    texts: Texts
    user_hashes: UInt64Array
    venue_hashes: UInt64Array
    word_hashes: UInt64Array
    word_valences: Float32Array
    lexicon: Lexicon

    def count_words(self, rows: Int32Array, size: int) -> csr_array:
        """Training words, summed by the row that each tip is given."""
        cells = self.train.repeat_per_token(rows), self.train.words
        ones = np.ones(len(self.train.words), np.float32)
        return csr_array((ones, cells), (size, len(self.word_hashes)))

    @cached_property
    def tip_words(self) -> csr_array:
        return self.count_words(np.arange(self.train.size, dtype=np.int32), self.train.size)


class Dataset:
    """A table of tips (user, venue, text, time), without users and venues that have one tip."""

    def __init__(self, table: pa.Table, lexicon: Lexicon) -> None:
        # Tips of one time, or of none, come in a fixed shuffle, since files are often grouped.
        table = table.take(np.random.default_rng(0).permutation(len(table))).sort_by("time")
        self.user_hashes, self._users = _encode_ids(table["user"])
        self.venue_hashes, self._venues = _encode_ids(table["venue"])
        self._times = np.nan_to_num(table["time"].to_numpy())
        self._texts, self._lexicon = Texts.from_arrow(table["text"]), lexicon
        self._tokens = tokenize_texts(self._texts)
        self._vocabulary = Vocabulary(max_words=2 * len(np.unique(self._tokens.hashes)) + 2)
        self._vocabulary.encode(self._texts, self._tokens)
        self._words = self._vocabulary.find_ids(self._tokens)
        self._tips = np.repeat(np.arange(len(table)), np.diff(self._tokens.offsets))
        self._keep_mask = _is_repeated(self._users) & _is_repeated(self._venues)

    def split_by_pair(self, seed: int) -> Split:
        """Hold out whole (user, venue) pairs, since a returning user repeats earlier words."""
        return self._split_groups(self._users.astype(np.int64) << 32 | self._venues, seed)

    def split_by_venue(self, seed: int) -> Split:
        """Hold out whole venues, which are then new to the model."""
        return self._split_groups(self._venues.astype(np.int64), seed)

    def _split_groups(self, groups: Int64Array, seed: int) -> Split:
        rng = np.random.default_rng(seed)
        distinct, group_of = np.unique(groups, return_inverse=True)
        held_out = (rng.permutation(len(distinct)) < TEST_FRACTION * len(distinct))[group_of]
        training = (self._keep_mask & ~held_out)[self._tips] & (self._words >= 0)
        counts = np.bincount(self._words[training], minlength=len(self._vocabulary))
        common = np.flatnonzero(counts >= MIN_WORD_COUNT)
        # The extra last entry renumbers -1, which marks a token that is not a word.
        renumbered = np.full(len(counts) + 1, -1, np.int32)
        renumbered[common] = np.arange(len(common))
        words = renumbered[self._words]

        usable = self._keep_mask & (np.bincount(self._tips[words >= 0], minlength=len(groups)) > 0)
        train, test = usable & ~held_out, usable & held_out
        if train.sum() < MIN_TIPS or not test.any():
            raise InsufficientTipsError(
                f"only {train.sum()} training and {test.sum()} held-out tips are left after "
                "dropping rare words and the users and venues with one tip; at least "
                f"{MIN_TIPS} training tips and one held-out tip are needed"
            )
        test[rng.permutation(np.flatnonzero(test))[MAX_SCORED_TIPS:]] = False
        texts = self._mask_rare_words(train, rare=(words < 0) & (self._words >= 0))
        test_scores = self._lexicon.score(self._texts, self._tokens)[test]
        return Split(
            train=self._build_corpus(train, words, self._score_sentiment(texts)),
            test=self._build_corpus(test, words, test_scores),
            texts=texts,
            user_hashes=self.user_hashes,
            venue_hashes=self.venue_hashes,
            word_hashes=self._vocabulary.hashes[common],
            word_valences=self._score_sentiment(
                Texts.from_strings(self._vocabulary.get_surface_forms(common))
            ),
            lexicon=self._lexicon,
        )

    def _score_sentiment(self, texts: Texts) -> Float32Array:
        return self._lexicon.score(texts, tokenize_texts(texts))

    def _build_corpus(self, tips: BoolArray, words: Int32Array, scores: Float32Array) -> Corpus:
        tokens = tips[self._tips] & (words >= 0)
        lengths = np.bincount(self._tips[tokens], minlength=len(tips))[tips]
        sentiments = classify_sentiments(scores).astype(np.int32)
        columns = self._users[tips], self._venues[tips], sentiments, self._times[tips]
        return Corpus(*columns, np.cumulative_sum(lengths, include_initial=True), words[tokens])

    def _mask_rare_words(self, tips: BoolArray, rare: BoolArray) -> Texts:
        data, offsets = self._texts
        edges = np.zeros(len(data) + 1, np.int8)
        edges[self._tokens.starts[rare]] += 1
        edges[self._tokens.ends[rare]] -= 1
        # A space could join the neighbors into an address or a number; a tilde cannot.
        data = np.where(np.cumsum(edges[:-1], dtype=np.int8), np.uint8(ord("~")), data)
        lengths = np.diff(offsets)
        data = data[np.repeat(tips, lengths)]
        data.flags.writeable = False
        return Texts(data, np.cumulative_sum(lengths[tips], include_initial=True))


def _encode_ids(column: pa.ChunkedArray) -> tuple[UInt64Array, Int32Array]:
    keys, ids = np.unique(hash_texts(Texts.from_arrow(column)), return_inverse=True)
    return keys, ids.astype(np.int32)


def _is_repeated(ids: Int32Array) -> BoolArray:
    return np.bincount(ids)[ids] > 1
