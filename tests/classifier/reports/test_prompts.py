import random

import numpy as np
import pytest

from classifier.annotations.schema import NEGATIVE, POSITIVE
from classifier.reports.author_counts import ALL_AUTHORS, AuthorCounter, unpack_rows
from classifier.reports.candidates import find_candidates
from classifier.reports.complaints import predict_complaints
from classifier.reports.prompts import select_prompts, write_question
from language.hashing import hash_strings
from language.word_filter import WordFilter
from tests.classifier.reports.tips import make_evidence, make_table, make_tip


def get_candidates(tips, rules=""):
    return find_candidates(make_evidence(tips), WordFilter(rules))[int(hash_strings(["inn"])[0])]


def count_mentions(tips, rules=""):
    return {each.term: each.mention_count for each in get_candidates(tips, rules).candidates}


@pytest.mark.parametrize(
    ("verb", "terms"),
    [
        ("was", ["lobster roll", "hummus", "sea bass", "foie gras", "bowl of mussels", "Guinness"]),
        ("were", ["oysters", "fries", "eggs on toast", "eggs Benedict", "IPAs", "tiramisus"]),
    ],
)
def test_question_agrees_in_number(verb, terms):
    assert list(map(write_question, terms)) == [f"How {verb} the {term}?" for term in terms]


def test_candidates_count_the_authors_who_mention_a_specific_term():
    tips = ["[+food Great {lobster roll}]", "Two Lobster Rolls, then haggis", "Lobster. Roll on"]
    tips += ["Oysters", "One oyster", "[+food Good {food}] [+food Fine {damn fries}]"]
    tips += ["[+food Good {food}] [+food Ask {Kevin}]", "[+food Kevin's {damn fries}]"]
    tips += ["[+food Good {Indian}] and [+food {lines}]"] * 2
    tips += [make_tip("[+food Good {tripe}]", "bot")] * 9
    tips += [make_tip("[+food Good {haggis}]", venue="other"), "More haggis"]
    assert count_mentions(tips) == {"lobster roll": 2, "oysters": 2, "fries": 2}
    assert "oysters" not in count_mentions(tips, rules="oyster")


def test_word_scores_rank_and_hide_prompts():
    venue = get_candidates(["Ramen, pho and sushi", "Sushi, pho and ramen"])
    scores = dict(
        zip(hash_strings(["ramen", "pho", "sushi"]).tolist(), [0.01, 0.02, 0], strict=True)
    )
    [prompts] = select_prompts(
        [venue], lambda words, _: np.array([scores[x] for x in words.tolist()]), 3
    )
    assert [prompt["term"] for prompt in prompts] == ["pho", "ramen"]


def test_complaints_rise_with_the_venue_and_the_user():
    totals, none, waits = np.array([1000, 20, 50]), [0, 0, 0], [20, 8, 0]
    prior, venue, both = predict_complaints(
        totals, np.array([none, waits, waits]), np.array([none, none, waits])
    )
    assert prior == pytest.approx([0.02, 0.05], abs=1e-3)
    assert prior[0] < venue[0] < both[0] < 1
    assert venue[1] < prior[1]


def test_incremental_author_counts_equal_a_recount():
    rng, venues = random.Random(0), ["a", "b", "c"]
    columns = [ALL_AUTHORS, ("food", NEGATIVE), ("food", POSITIVE), ("wait", NEGATIVE)]
    markups = ["Hi", "[-food Bad]", "[+food Good] [-wait Slow] [-wait Slower]", "[-wait@0.4 Hm]"]
    counter, retained, rows = AuthorCounter(), [], {}
    for _ in range(30):
        added = [
            make_tip(rng.choice(markups), f"u{rng.randrange(5)}", venue=rng.choice(venues))
            for _ in range(4)
        ]
        counter.update_counts(make_table(added), 1)
        retained = rng.sample(retained + added, len(retained) + len(added))
        counter.update_counts(make_table([retained.pop() for _ in range(3)]), -1)
        hashes, packed = counter.venues.pop_changed_rows(full_snapshot=False)
        rows |= zip(hashes.tolist(), packed, strict=True)
        triples = {(tip["venue"], tip["user"], ALL_AUTHORS) for tip in retained} | {
            (tip["venue"], tip["user"], (opinion["category"], opinion["polarity"]))
            for tip in retained
            for opinion in tip["opinions"]
            if opinion["probability"] > 0.5
        }
        actual = unpack_rows(
            [[rows.get(key, b"")] for key in hash_strings(venues).tolist()], columns
        )
        assert actual.tolist() == [
            [sum((each[0], each[2]) == (venue, column) for each in triples) for column in columns]
            for venue in venues
        ]
