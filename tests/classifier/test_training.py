import numpy as np
import pytest

from classifier.default import read_corpus
from classifier.model import SuggestionModel
from classifier.training import (
    Examples,
    InsufficientTrainingDataError,
    apply_corrections,
    train_model,
)
from tests.classifier.examples import make_planted_examples, predict_labels, predict_probabilities

DEFAULT = SuggestionModel.load_default()


@pytest.mark.parametrize("base", [None, DEFAULT], ids=["blank", "default"])
def test_training_learns_a_planted_word_and_repeats_exactly(base):
    model, test = (
        train_model(make_planted_examples(200), base).model,
        make_planted_examples(100, seed=1),
    )
    assert predict_labels(model, test.texts) == test.labels.tolist()
    assert train_model(make_planted_examples(200), base).model.fingerprint == model.fingerprint


def test_warm_start_retains_base_model_weights():
    def compute_old_word_advantage(base):
        model = train_model(make_planted_examples(100, marker="quillop"), base).model
        old, unknown = Examples(["amber zorblat", "amber vexnor"], None).compute_margins(model)
        return old - unknown

    assert compute_old_word_advantage(train_model(make_planted_examples(200), None).model) > 1
    assert compute_old_word_advantage(None) == pytest.approx(0, abs=0.1)


def test_a_template_tells_apart_what_ngrams_cannot():
    def make_ordered_examples(seed):
        labels = np.arange(400) % 2 == 0
        pairs = [("kiwi", "lime") if label else ("lime", "kiwi") for label in labels]
        fillers = make_planted_examples(400, positive_rate=0, seed=seed).texts
        texts = [
            f"oak elm {a} oak elm {b} oak elm {rest}"
            for (a, b), rest in zip(pairs, fillers, strict=True)
        ]
        return Examples(texts, labels)

    def accuracy(templates):
        model, test = (
            train_model(make_ordered_examples(0), None, templates, prevalence=0.5).model,
            make_ordered_examples(1),
        )
        return (predict_labels(model, test.texts) == test.labels).mean()

    assert accuracy(["kiwi ... lime"]) > 0.95
    assert accuracy([]) < 0.6


def test_probabilities_are_calibrated_on_unseen_texts():
    model = train_model(make_planted_examples(2000, noise=0.1), None, prevalence=0.3).model
    test = make_planted_examples(2000, noise=0.1, seed=1)
    estimates = predict_probabilities(model, test.texts)
    assert estimates[:500].mean() == pytest.approx(0.9, abs=0.05)
    assert estimates[500:].mean() == pytest.approx(0.1, abs=0.03)


def test_duplicates_count_once_with_the_majority_label():
    texts = ["Add tabs!", '"add tabs"', "add  tabs", "🙂", "🙁"]
    deduplicated = Examples(texts, np.array([1, 0, 0, 1, 0], bool)).drop_duplicates()
    assert deduplicated.texts == ["Add tabs!", "🙂", "🙁"]
    assert deduplicated.labels.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("examples", "message"),
    [
        (make_planted_examples(50, positive_rate=0), "only one class: every text has the label 0"),
        (make_planted_examples(50, positive_rate=1), "only one class: every text has the label 1"),
        (
            make_planted_examples(12, positive_rate=0.5),
            "too few rows.* 6 with label 1 and 6 with label 0",
        ),
        (make_planted_examples(100, positive_rate=0.03), "too few rows.* 3 with label 1"),
        (make_planted_examples(0), "too few rows"),
    ],
)
def test_insufficient_examples_are_rejected_with_the_reason(examples, message):
    with pytest.raises(InsufficientTrainingDataError, match=message):
        train_model(examples, DEFAULT)


def test_training_is_robust_to_long_repetitive_texts():
    examples = make_planted_examples(200)
    edge_cases = ["! " * 3000, "ha ho " * 2000, "please add it " * 1000, ""]
    labels = np.append(examples.labels, [True, False, False, True])
    model, test = (
        train_model(Examples([*examples.texts, *edge_cases], labels), DEFAULT).model,
        make_planted_examples(100, seed=1),
    )
    assert predict_labels(model, test.texts) == test.labels.tolist()


@pytest.mark.parametrize("label", [False, True])
def test_single_class_corrections_apply_and_change_few_other_predictions(label):
    corpus = read_corpus().texts
    before = np.array(predict_labels(DEFAULT, corpus))
    selected = np.random.default_rng(0).permutation(np.flatnonzero(before != label))[:8]
    texts = [corpus[row] for row in selected]
    model = apply_corrections(DEFAULT, Examples(texts, np.full(8, label)))
    assert predict_labels(model, texts) == [label] * 8
    assert np.delete(predict_labels(model, corpus) != before, selected).mean() < 0.01


def test_last_of_two_conflicting_corrections_is_used():
    texts = ["Please add a dark mode", "tabs", "please add a dark mode", "Please add a light mode"]
    model = apply_corrections(DEFAULT, Examples(texts, np.array([1, 1, 0, 1], bool)))
    assert predict_labels(model, texts) == [False, True, False, True]


@pytest.mark.parametrize(("text", "label"), [("thanks", True), ("please add", False), ("!", True)])
def test_a_text_of_known_features_alone_can_be_corrected(text, label):
    assert predict_labels(DEFAULT, [text]) != [label]
    assert predict_labels(
        apply_corrections(DEFAULT, Examples([text], np.array([label]))), [text]
    ) == [label]
