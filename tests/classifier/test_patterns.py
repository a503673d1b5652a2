import re

import numpy as np
import pytest

from classifier.features import NGRAMS, PATTERNS, SPANS, TEMPLATES, FeatureExtractor
from classifier.training import Examples

STANDARD = FeatureExtractor.load_standard()


def find_matches(patterns, strings):
    """Return, for each text, the indices of the patterns that it matches."""
    matrix = Examples(strings, None).extract_features(
        FeatureExtractor(STANDARD.classes, {}, patterns)
    )
    return [
        {feature - TEMPLATES.start for feature in feature_indices.tolist() if feature in PATTERNS}
        for feature_indices in np.split(matrix.feature_indices, matrix.offsets[1:-1])
    ]


@pytest.mark.parametrize(
    ("pattern", "matching", "other"),
    [
        ("would be nice", "It WOULD really be nice", "would not be nice"),
        ("would .. nice", "would look rather nice", "would go, nice or not"),
        ("would ... nice", "would go, nice or not", "I would. Nice"),
        ("^ CHANGE", "Great app! @acme just add tabs", "they add tabs"),
        ("^ CHANGE", "add tabs", "my add"),
        ("!I SHOULD", "you should", "I really should"),
        ("PLEASE PAUSE* CHANGE", "pls, add it", "pls you add it"),
        ("I_WOULD", "I\N{RIGHT SINGLE QUOTATION MARK}d go", "I did go"),
        ("stop GERUND", "stop squeaking", "stop squeak"),
        ("be PAST", "be SQUASHED", "be bed"),
        ("please STOP", "tabs please", "please tabs"),
    ],
)
def test_notation(pattern, matching, other):
    assert find_matches([pattern], [matching, other, ""]) == [{0}, set(), set()]


def test_gapped_matching_agrees_with_regular_expressions():
    rng = np.random.default_rng(0)
    words = list("cdefgh")
    templates = [rng.choice(words, rng.integers(1, 7)) for _ in range(300)]
    strings = [" ".join(rng.choice([*words, "!"], rng.integers(25))) for _ in range(200)]
    expected = [
        {index for index, parts in enumerate(templates) if re.search("[^!]*".join(parts), string)}
        for string in strings
    ]
    assert find_matches([" ... ".join(parts) for parts in templates], strings) == expected


def test_a_template_leaves_the_other_features_as_they_were():
    examples = Examples(["tabs should be squashed", "stop squeaking"], None)
    before = examples.extract_features(STANDARD)
    after = examples.extract_features(STANDARD.with_templates(["squashed", "stop ... squeaking"]))
    is_template = (after.feature_indices >= TEMPLATES.start) & (
        after.feature_indices < TEMPLATES.stop
    )
    assert is_template.sum() == 2
    assert after.feature_indices[~is_template].tolist() == before.feature_indices.tolist()


def test_a_family_counts_once_however_many_of_its_cues_match():
    features = FeatureExtractor(STANDARD.classes, {"fruit": ["plum", "pear", "fig"]}, [])
    feature_indices = Examples(["plum pear plum"], None).extract_features(features).feature_indices
    assert feature_indices[feature_indices < PATTERNS.stop].tolist() == [0, 1, 2]


def test_ngrams_keep_word_order_and_ignore_the_mentioned_handle():
    def extract_ngrams(text):
        feature_indices = (
            Examples([text], None).extract_features(STANDARD).feature_indices[-3 * len(SPANS) :]
        )
        return {feature for feature in feature_indices.tolist() if feature in NGRAMS}

    assert extract_ngrams("@acme red fox") == extract_ngrams("@other Red fox")
    assert not extract_ngrams("red fox den") & extract_ngrams("den fox red")


def test_every_class_that_a_cue_names_exists():
    names = re.findall(r"\b[A-Z_]+\b", " ".join(map(" ".join, STANDARD.cues.values())))
    assert len(names) > 100
    for name in set(names):
        assert STANDARD.compile_tables().classes.select_symbols([name]).any()
        assert name not in STANDARD.compile_tables().classes.symbol_by_word


def test_too_many_templates_are_rejected():
    with pytest.raises(ValueError, match="at most 1,000 templates"):
        STANDARD.with_templates(f"word{index}" for index in range(1001))
