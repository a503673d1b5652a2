import numpy as np
import pytest

from classifier.evaluation.experiment import cross_validate, iter_splits
from classifier.training import Examples, InsufficientTrainingDataError
from tests.classifier.examples import make_planted_examples


def compute_f1_scores(examples):
    results = cross_validate(examples, folds=2, repeats=1)
    return {result.name: result.summarize_metrics()["f1"]["mean"] for result in results}


def test_each_text_is_tested_once_per_repeat_and_duplicates_share_a_fold():
    texts, labels = make_planted_examples(60)
    doubled = Examples([*texts, *(text.upper() for text in texts)], np.tile(labels, 2))
    folds = list(iter_splits(doubled, folds=3, repeats=2, seed=0))
    assert sorted(text for _, test in folds for text in test.texts) == sorted(doubled.texts * 2)
    for train, test in folds:
        assert not set(map(str.lower, train.texts)) & set(map(str.lower, test.texts))
        assert test.labels.mean() == 0.25


def test_every_trained_system_finds_a_planted_word():
    scores = compute_f1_scores(make_planted_examples(600))
    assert scores.pop("default") < 50
    assert len(scores) == 10
    assert min(scores.values()) > 90


def test_no_system_predicts_random_labels():
    assert (
        max(compute_f1_scores(make_planted_examples(600, positive_rate=0, noise=0.2)).values()) < 42
    )


def test_too_few_positives_for_the_folds_are_rejected():
    with pytest.raises(InsufficientTrainingDataError, match="too few rows"):
        cross_validate(make_planted_examples(100, positive_rate=0.06))
