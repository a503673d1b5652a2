"""The venues or the users of one shard, and which of their term vectors are outdated."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from language.arrays import BoolArray, Float32Array, Int32Array, UInt64Array, grow_array
from language.hashing import HashIndex
from language.vocabulary import Vocabulary
from sampler.shard.builder import PackedVectors, TermVectorBuilder

ENTITIES_PER_CHUNK = 2048


def split_into_chunks(entities: NDArray[np.integer]) -> Iterator[Int32Array]:
    """Yield `entities` in chunks that bound the size of the builder's output buffer."""
    for first in range(0, len(entities), ENTITIES_PER_CHUNK):
        yield entities[first : first + ENTITIES_PER_CHUNK].astype(np.int32)


class EntityTable:
    """`get_sampled_counts` maps ids to the sampler's counts that the paper's models publish."""

    def __init__(
        self,
        builder: TermVectorBuilder,
        vocabulary: Vocabulary,
        get_sampled_counts: Callable[[Int32Array], Float32Array] | None,
    ) -> None:
        self.index = HashIndex()
        self.document_counts: Int32Array = np.empty(0, np.int32)
        self.is_outdated: BoolArray = np.empty(0, np.bool_)
        self._builder, self._vocabulary = builder, vocabulary
        self._get_sampled_counts = get_sampled_counts

    def assign_ids(self, hashes: UInt64Array) -> Int32Array:
        ids = self.index.add(hashes)
        self.document_counts = grow_array(self.document_counts, len(self.index))
        self.is_outdated = grow_array(self.is_outdated, len(self.index))
        return ids

    def update_counts(self, ids: Int32Array, sign: int) -> None:
        """Add (`sign` 1) or subtract (-1) one document for each element of `ids`."""
        np.add.at(self.document_counts, ids, np.int32(sign))
        self.is_outdated[ids] = True

    def iter_vectors(self, ids: NDArray[np.integer], document_mask: BoolArray) -> Iterator[bytes]:
        """Yield each entity's term vector, which is empty if the entity has no document."""
        hashes = self._vocabulary.hashes.view(np.int64)
        for chunk in split_into_chunks(ids):
            counts, sampled_counts = self.document_counts[chunk], None
            if self._get_sampled_counts and counts.any():
                # The sampler has no row yet for an entity whose first document is being added.
                sampled_counts = self._get_sampled_counts(chunk * (counts > 0))
            entries, offsets = self._builder.build_vectors(
                chunk, counts, hashes, document_mask, sampled_counts
            )
            content = entries[: offsets[-1]].tobytes()
            yield from (content[start:end] for start, end in pairwise((offsets * 8).tolist()))

    def build_word_id_vectors(self, ids: Int32Array, document_mask: BoolArray) -> PackedVectors:
        """Return term vectors whose entries hold word ids instead of hashes."""
        word_ids = np.arange(len(self._vocabulary))
        return self._builder.build_vectors(ids, self.document_counts[ids], word_ids, document_mask)

    def pop_changes(
        self, full_snapshot: bool, document_mask: BoolArray
    ) -> tuple[UInt64Array, Iterator[bytes]]:
        """Return the hashes and term vectors of the outdated entities, or of all of them."""
        is_selected = (
            self.is_outdated | (self.document_counts > 0) if full_snapshot else self.is_outdated
        )
        ids = np.flatnonzero(is_selected)
        self.is_outdated[ids] = False
        return self.index.hashes[ids], self.iter_vectors(ids, document_mask)
