from collections import Counter
from itertools import combinations

import numpy as np
import pytest

from classifier.templates import MiningConfig, mine_templates, parse_templates, run_prefix_span

FEEDBACK = [
    "It would be nice if Lumio had tabs on the left",
    "Rain again. It would surely be very nice to mute Lumio in the car",
    "I think it would be nice to see widgets on the Lumio",
    "would be nice",
    "it would. Be nice to them at the door",
]


def mine_supports(feedback, **settings):
    templates = mine_templates(feedback, MiningConfig(min_support=3, **settings))
    return {" ".join(template.words): template.support for template in templates}


@pytest.mark.parametrize("seed", range(5))
def test_prefix_span_matches_brute_force_counting(seed):
    rng = np.random.default_rng(seed)
    sentences = [rng.integers(5, size=rng.integers(1, 9)).tolist() for _ in range(30)]
    counts = Counter(
        pattern
        for sentence in sentences
        for length in (1, 2, 3)
        for pattern in set(combinations(sentence, length))
    )
    sentence_indices = np.repeat(np.arange(30), list(map(len, sentences)))
    mined = list(run_prefix_span(np.concatenate(sentences), sentence_indices, 3, 4))
    assert dict(mined) == {pattern: count for pattern, count in counts.items() if count >= 4}
    assert [support for _, support in mined] == sorted(dict(mined).values(), reverse=True)


def test_support_counts_whole_sentences_of_four_words_or_more():
    assert mine_supports(FEEDBACK)["it would be nice"] == 3
    assert mine_supports(FEEDBACK)["would be nice"] == 3
    assert mine_supports(FEEDBACK * 2)["be nice"] == 4


def test_names_domain_words_and_patterns_of_stop_words_are_left_out():
    templates = mine_supports(FEEDBACK)
    assert "it be" not in templates
    assert not any("lumio" in template for template in templates)
    assert "nice lumio" in mine_supports([text.lower() for text in FEEDBACK])
    assert not any(
        "nice" in template for template in mine_supports(FEEDBACK, domain_words=["Nice"])
    )


def test_limits_hold():
    assert {len(t.split()) for t in mine_supports(FEEDBACK, min_length=3, max_length=4)} == {3, 4}
    assert list(mine_supports(FEEDBACK, limit=1).values()) == [4]
    assert mine_supports([]) == mine_supports(["", "!"]) == {}
    with pytest.raises(ValueError, match="lengths"):
        MiningConfig(min_length=4, max_length=3)


def test_a_template_file_holds_words_and_never_notation():
    content = "Would be NICE\t31\n\n^ !should* | add\n"
    assert parse_templates(content) == ["would ... be ... nice", "should ... add"]
    with pytest.raises(ValueError, match="line 2 has 9 words"):
        parse_templates("fine\n" + "long " * 9)
