"""A flood by one author, of one text or at one target evicts only itself."""

import numpy as np
import pytest

from language.hashing import hash_strings
from streams.state.retention import select_evicted
from tests.support.worker_harness import list_retained


def test_largest_group_is_evicted_first_and_then_the_oldest_rows():
    groups = hash_strings([*"ab" * 15, *"b" * 20, *[""] * 70])
    evicted = np.flatnonzero(select_evicted([groups], len(groups), limit=110))
    assert evicted.tolist() == [*range(1, 30, 2), 30]
    evicted = np.flatnonzero(select_evicted([groups], len(groups), limit=15))
    assert evicted.tolist() == list(range(105))


FLOODS = {
    "author": lambda n: {"user": "bot", "text": f"@firm{n} please add a dark mode"},
    "text": lambda n: {"text": "Please add a dark mode"},
    "target": lambda n: {"user": f"bot{n}", "text": f"@victim please add a dark mode {n}"},
    "non-suggestions": lambda n: {"user": f"bot{n}", "text": f"Lovely weather in town {n}"},
}


@pytest.mark.parametrize("flood", FLOODS)
def test_flood_of_tweets_keeps_earlier_suggestions(embedded, flood):
    embedded.limits = {"suggestions": 100, "tweets": 100}
    texts = [f"@shop{n % 5} please add a vegan menu {n}" for n in range(30)]
    embedded.send("tweets", [{"user": f"u{n}", "text": text} for n, text in enumerate(texts)])
    embedded.send("tweets", map(FLOODS[flood], range(200)))
    embedded.run_until_idle(worker := embedded.create_worker())
    retained = list_retained("tweets", worker)
    assert set(texts) <= set(retained)
    assert len(retained) <= 130


@pytest.mark.parametrize("constant_field", ["user", "venue", "text"])
def test_flood_of_tips_keeps_earlier_tips(embedded, constant_field):
    tips = [{"user": f"u{n}", "venue": f"v{n}", "text": f"Soup {n}"} for n in range(330)]
    embedded.send("tips", tips[:30] + [tip | {constant_field: "flood"} for tip in tips[30:]])
    worker = embedded.create_worker(max_tips=100)
    assert embedded.run_until_idle(worker).retained_tips <= 100
    assert {tip["text"] for tip in tips[:30]} <= set(list_retained("tips", worker))
