"""The retained documents as columns, with a posting list for each venue and user."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from language.arrays import (
    BoolArray,
    Float32Array,
    Float64Array,
    Int32Array,
    Int64Array,
    append_array,
    gather_ragged,
    grow_array,
)
from language.jit import jit_kernel
from sampler.gibbs.switches import SENTIMENT_COUNT, AssignmentArray

WEIGHT_STEP = 2.0**-10
"""Weights are multiples of this, so that float32 counts add and subtract them without error."""
MAX_INSERTION_DEPTH = 512
"""With a half-life, a late document is inserted behind at most this many newer ones."""


class DocumentBatch(NamedTuple):
    """Document `i` has the words `words[offsets[i]:offsets[i + 1]]`. `times` are epoch seconds, and
    `weights` default to 1.
    """

    users: Int32Array
    venues: Int32Array
    sentiments: NDArray[np.int8]
    times: Float64Array
    offsets: Int64Array
    words: Int32Array
    weights: Float32Array | None = None


class Assignments(NamedTuple):
    """The packed assignments of document `i` are `values[offsets[i]:offsets[i + 1]]`."""

    offsets: Int64Array
    values: AssignmentArray


@jit_kernel
def _insert_documents(
    head: Int32Array,
    previous_document: Int32Array,
    entities: Int32Array,
    first: int,
    times: Float64Array,
    depth: int,
) -> None:
    for document in range(first, len(entities)):
        newer, older = -1, head[entities[document]]
        for _ in range(depth):
            if older < 0 or times[older] <= times[document]:
                break
            newer, older = older, previous_document[older]
        previous_document[document] = older
        if newer < 0:
            head[entities[document]] = document
        else:
            previous_document[newer] = document


@jit_kernel
def _read_posting_lists(
    head: Int32Array,
    previous_document: Int32Array,
    entities: Int32Array,
    limit: int,
    offsets: Int64Array,
    documents: Int32Array,
) -> None:
    """Fill `offsets`, and `documents` up to its capacity."""
    size = 0
    for index in range(len(entities)):
        document = head[entities[index]]
        while document >= 0 and size - offsets[index] < limit:
            if size < len(documents):
                documents[size] = document
            size += 1
            document = previous_document[document]
        offsets[index + 1] = size


class PostingLists:
    """A linked list of documents for each venue or user, newest first; -1 ends a list."""

    def __init__(self) -> None:
        self.head: Int32Array = np.empty(0, np.int32)
        self.previous_document: Int32Array = np.empty(0, np.int32)

    def insert_documents(self, entities: Int32Array, times: Float64Array, depth: int) -> None:
        """Insert the documents that end these columns, each behind at most `depth` newer ones."""
        first, known_count = len(self.previous_document), len(self.head)
        self.head = grow_array(self.head, int(entities[first:].max(initial=-1)) + 1)
        self.head[known_count:] = -1
        self.previous_document = grow_array(self.previous_document, len(entities))
        _insert_documents(self.head, self.previous_document, entities, first, times, depth)

    def list_documents(self, entities: Int32Array, limit: int) -> tuple[Int64Array, Int32Array]:
        """Insert the new documents of these columns, each behind at most `depth` newer ones."""
        entities = np.array(entities, np.int32)
        if not _are_in_range(entities, len(self.head)):
            raise ValueError(f"entity ids must be from 0 to {len(self.head) - 1}")
        offsets = np.zeros(len(entities) + 1, np.int64)
        documents = np.empty(min(len(entities) * limit, len(self.previous_document)), np.int32)
        _read_posting_lists(self.head, self.previous_document, entities, limit, offsets, documents)
        if offsets[-1] > len(documents):  # `entities` has a repeated id
            documents = np.empty(offsets[-1], np.int32)
            _read_posting_lists(
                self.head, self.previous_document, entities, limit, offsets, documents
            )
        return offsets, documents[: offsets[-1]]


class Corpus:
    """Document ids follow the order of arrival. A removed document keeps its id and has weight 0.

    With a half-life, a document's weight is its base weight times `2 ** (time / half_life -
    epoch)`, where `epoch` is the newest document's time in half-lives, rounded.
    """

    def __init__(self, half_life: float | None = None) -> None:
        self.half_life = half_life
        self.epoch = 0
        self.users: Int32Array = np.empty(0, np.int32)
        self.venues: Int32Array = np.empty(0, np.int32)
        self.sentiments: NDArray[np.int8] = np.empty(0, np.int8)
        self.times: Float64Array = np.empty(0, np.float64)
        self.weights: Float32Array = np.empty(0, np.float32)
        self.alive: BoolArray = np.empty(0, np.bool_)
        self.offsets: Int64Array = grow_array(np.empty(0, np.int64), 1)
        self.words: Int32Array = np.empty(0, np.int32)
        self.assignments: AssignmentArray = np.empty(0, np.uint16)
        self.word_totals: Float64Array = np.empty(0, np.float64)
        self.by_venue, self.by_user = PostingLists(), PostingLists()
        self._base_weights: Float32Array = np.empty(0, np.float32)

    def __len__(self) -> int:
        return len(self.users)

    @property
    def user_count(self) -> int:
        return len(self.by_user.head)

    @property
    def venue_count(self) -> int:
        return len(self.by_venue.head)

    @property
    def word_count(self) -> int:
        return len(self.word_totals)

    def get_token_positions(self, documents: NDArray[np.integer]) -> tuple[Int64Array, Int64Array]:
        """Return the ragged offsets of `documents`, and their tokens' indices in `words`."""
        return gather_ragged(self.offsets, documents)

    def count_tokens(self, documents: NDArray[np.integer]) -> int:
        return int((self.offsets[documents + 1] - self.offsets[documents]).sum())

    def append(self, batch: DocumentBatch) -> None:
        _validate_batch(batch)
        first = len(self)
        base_weights = (
            np.ones(len(batch.users), np.float32) if batch.weights is None else batch.weights
        )
        if self.half_life is not None and len(base_weights):
            self._advance_epoch(round(float(batch.times.max()) / self.half_life))
            self._base_weights = append_array(self._base_weights, base_weights)
        self.users = append_array(self.users, batch.users)
        self.venues = append_array(self.venues, batch.venues)
        self.sentiments = append_array(self.sentiments, batch.sentiments)
        self.times = append_array(self.times, batch.times)
        self.weights = append_array(self.weights, self._decay_weights(base_weights, batch.times))
        self.alive = append_array(self.alive, np.ones(len(base_weights), np.bool_))
        self.offsets = append_array(self.offsets, batch.offsets[1:] + len(self.words))
        self.words = append_array(self.words, batch.words)
        self.assignments = grow_array(self.assignments, len(self.words))
        self.word_totals = grow_array(self.word_totals, int(batch.words.max(initial=-1)) + 1)
        depth = 0 if self.half_life is None else MAX_INSERTION_DEPTH
        self.by_venue.insert_documents(self.venues, self.times, depth)
        self.by_user.insert_documents(self.users, self.times, depth)
        self._count_words(batch.offsets, batch.words, self.weights[first:])

    def remove_documents(self, documents: Int64Array) -> None:
        """Remove `documents`, whose ids must be distinct."""
        self._set_weights(documents, np.zeros(len(documents), np.float32))
        self.alive[documents] = False

    def _advance_epoch(self, epoch: int) -> None:
        if epoch > self.epoch or not len(self):
            self.epoch = epoch
            documents = np.flatnonzero(self.weights)
            for part in np.array_split(documents, len(documents) // 100_000 + 1):
                self._set_weights(
                    part, self._decay_weights(self._base_weights[part], self.times[part])
                )

    def _decay_weights(self, weights: Float32Array, times: Float64Array) -> Float32Array:
        decay = 1.0 if self.half_life is None else np.exp2(times / self.half_life - self.epoch)
        return np.asarray(np.rint(weights * decay / WEIGHT_STEP) * WEIGHT_STEP, np.float32)

    def _set_weights(self, documents: Int64Array, weights: Float32Array) -> None:
        offsets, positions = self.get_token_positions(documents)
        self._count_words(offsets, self.words[positions], weights - self.weights[documents])
        self.weights[documents] = weights

    def _count_words(self, offsets: Int64Array, words: Int32Array, weights: Float32Array) -> None:
        np.add.at(self.word_totals, words, np.repeat(weights.astype(np.float64), np.diff(offsets)))


def _are_in_range(ids: NDArray[np.integer], size: int) -> bool:
    return not len(ids) or bool(ids.min() >= 0 and ids.max() < size)


def _validate_batch(batch: DocumentBatch) -> None:
    """Raise ValueError before any of `batch` is stored, since the kernels do not check bounds."""
    users, venues, sentiments, times, offsets, words, weights = batch
    columns = (venues, sentiments, times, offsets[1:], users if weights is None else weights)
    if any(len(column) != len(users) for column in columns):
        raise ValueError("the columns of the batch differ in length")
    if offsets[0] != 0 or offsets[-1] != len(words) or (np.diff(offsets) < 0).any():
        raise ValueError("offsets must be non-decreasing, from 0 to len(words)")
    if not all(_are_in_range(ids, 2**31) for ids in (users, venues, words)):
        raise ValueError("user, venue and word ids must not be negative")
    if not _are_in_range(sentiments, SENTIMENT_COUNT):
        raise ValueError("a sentiment must be 0, 1 or 2")
    if not np.isfinite(times).all():
        raise ValueError("times must be finite")
    if weights is not None and not ((weights >= 0) & (weights <= 1)).all():
        raise ValueError("weights must be between 0 and 1")
