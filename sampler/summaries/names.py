"""Topic names. A name is stored with anchor words, and labels the topic that has them now."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from language.arrays import Int32Array

COMPARED_WORD_COUNT, MIN_SIMILARITY = 20, 0.45


class AnchoredName(NamedTuple):
    id: str
    #: The topic that was named. It only breaks ties, and finds the words of a format-1 name.
    topic: int
    name: str
    #: The topic's top words when it was named. Format 1 stored none.
    words: tuple[str, ...]


def match_names(
    names: Sequence[AnchoredName],
    anchors: Sequence[Int32Array],
    topic_words: Sequence[Sequence[int]],
) -> dict[int, AnchoredName]:
    """Return the name of each topic that has one. `anchors` and `topic_words` are ranked word ids.

    The similarity is the fraction of a name's anchors, weighted by 1 / (rank + 2), that are among
    the topic's first `COMPARED_WORD_COUNT` words. The most similar pairs are matched first.
    """
    topics_by_word: dict[int, list[int]] = {}
    for topic, words in enumerate(topic_words if names else ()):
        for word in words[:COMPARED_WORD_COUNT]:
            topics_by_word.setdefault(word, []).append(topic)
    pairs = []
    for index, (name, anchor_words) in enumerate(zip(names, anchors, strict=True)):
        similarities, weights = np.zeros(len(topic_words)), 1 / (np.arange(len(anchor_words)) + 2)
        for word, weight in zip(anchor_words.tolist(), weights / weights.sum(), strict=True):
            similarities[topics_by_word.get(word, [])] += weight
        pairs += [
            (round(similarities[topic], 6), topic == name.topic, index, topic)
            for topic in np.flatnonzero(similarities >= MIN_SIMILARITY).tolist()
        ]
    matches: dict[int, AnchoredName] = {}
    matched_indices = set[int]()
    for _, _, index, topic in sorted(pairs, reverse=True):
        if topic not in matches and index not in matched_indices:
            matches[topic] = names[index]
            matched_indices.add(index)
    return matches
