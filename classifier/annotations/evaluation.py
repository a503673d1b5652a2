"""Score annotations against labeled texts."""

from collections.abc import Hashable, Sequence, Set

import numpy as np
import pyarrow as pa

from classifier.annotations.corpus import LabeledText
from classifier.annotations.schema import NEGATIVE
from classifier.annotations.terms import compute_term_keys

Scores = dict[str, float]


def compute_set_scores(
    expected: Sequence[Set[Hashable]], actual: Sequence[Set[Hashable]]
) -> Scores:
    """Return micro-averaged precision, recall and F1, in percent."""
    hit_count = sum(len(left & right) for left, right in zip(expected, actual, strict=True))
    expected_count, actual_count = sum(map(len, expected)), sum(map(len, actual))
    return {
        "precision": round(100 * hit_count / max(actual_count, 1), 1),
        "recall": round(100 * hit_count / max(expected_count, 1), 1),
        "f1": round(200 * hit_count / max(expected_count + actual_count, 1), 1),
    }


def _get_term_keys(example: LabeledText) -> set[str]:
    data = example.text.encode()
    spans = (span for span in example.spans or () if span.opinions)
    terms = [data[start:end].decode() for span in spans for start, end in span.terms or ()]
    return set(compute_term_keys(pa.array(terms, pa.string())).to_pylist())


def score_opinions(
    examples: Sequence[LabeledText],
    annotations: pa.Table,
    category_map: dict[str, str] | None = None,
) -> dict[str, Scores]:
    """Score each text's set of (category, polarity) pairs, its terms and `is_complaint`.

    `category_map` renames the annotations' categories, for labels that are coarser.
    """
    rename = (category_map or {}).get
    opinion_lists = annotations["opinions"].to_pylist()
    expected = [example.opinions for example in examples]
    actual = [
        {(rename(x["category"], x["category"]), x["polarity"]) for x in opinions}
        for opinions in opinion_lists
    ]

    def select_negative(texts: list[set[tuple[str, int]]]) -> list[set[tuple[str, int]]]:
        return [{pair for pair in pairs if pair[1] == NEGATIVE} for pairs in texts]

    complaint_rows = [index for index, example in enumerate(examples) if example.is_complaint]
    scores = {
        "pairs": compute_set_scores(expected, actual),
        "negative_pairs": compute_set_scores(select_negative(expected), select_negative(actual)),
        "has_complaint": compute_set_scores(
            [set(complaint_rows)], [set(np.flatnonzero(annotations["is_complaint"]).tolist())]
        ),
    }
    if any(span.terms for example in examples for span in example.spans or ()):
        keys = [{x["term_key"] for x in opinions} - {None} for opinions in opinion_lists]
        scores["terms"] = compute_set_scores(list(map(_get_term_keys, examples)), keys)
    return scores
