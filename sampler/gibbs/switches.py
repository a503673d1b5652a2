"""Packs a token's topic and switch value (see `sampler.config`) into one assignment."""

import numpy as np
from numpy.typing import NDArray

SWITCH_COUNT = 5
SENTIMENT_COUNT = 3

SWITCH_BITS = 3
SWITCH_MASK = (1 << SWITCH_BITS) - 1

AssignmentArray = NDArray[np.uint16]
"""Assignments, each `topic << SWITCH_BITS | switch`. The topic of a unigram switch value is 0."""


def get_topic(assignments: AssignmentArray) -> AssignmentArray:
    return assignments >> np.uint16(SWITCH_BITS)


def get_switch(assignments: AssignmentArray) -> AssignmentArray:
    return assignments & np.uint16(SWITCH_MASK)


def replace_topic(assignments: AssignmentArray, topic: int) -> AssignmentArray:
    return get_switch(assignments) | np.uint16(topic << SWITCH_BITS)
