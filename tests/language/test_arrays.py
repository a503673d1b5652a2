from itertools import pairwise

import numpy as np
import pytest

from language.arrays import gather_ragged, select_top_k_per_group


@pytest.mark.parametrize("size", [0, 1, 200])
def test_gather_ragged_matches_list_indexing(size):
    ragged, rows = [[0, 1], [], [2], [3, 4, 5]], np.random.default_rng(0).integers(4, size=size)
    offsets, indices = gather_ragged(np.array([0, 2, 2, 3, 6]), rows)
    selected = [indices[start:stop].tolist() for start, stop in pairwise(offsets)]
    assert selected == [ragged[row] for row in rows]


@pytest.mark.parametrize("size", [0, 10, 200])
def test_top_k_per_group_matches_sorting(size):
    groups, scores = np.random.default_rng(0).integers(6, size=(2, size))
    by_score = sorted(range(size), key=lambda index: -scores[index])
    expected = [
        (index, rank)
        for group in range(6)
        for rank, index in enumerate([index for index in by_score if groups[index] == group][:3])
    ]
    assert list(zip(*select_top_k_per_group(groups, scores, 3), strict=True)) == expected
