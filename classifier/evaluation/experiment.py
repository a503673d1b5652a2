"""Dong et al.'s experiment on any labelled texts, in repeated stratified folds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from classifier.calibration import assign_stratified_folds
from classifier.evaluation.baselines import BASELINES
from classifier.features import FeatureExtractor
from classifier.metrics import compute_metrics
from classifier.model import SuggestionModel
from classifier.templates import MiningConfig, mine_templates
from classifier.training import (
    MIN_PER_CLASS,
    MIN_TEXTS,
    Examples,
    require_enough_examples,
    train_model,
)
from language.arrays import BoolArray, Float64Array


@dataclass
class SystemResult:
    """One system's margins and labels for each test fold. A margin of 0 or more is a suggestion."""

    name: str
    description: str
    margins: list[Float64Array] = field(default_factory=list)
    labels: list[BoolArray] = field(default_factory=list)

    def summarize_metrics(self) -> dict[str, dict[str, float]]:
        """Return each metric's mean and standard deviation (`spread`) over the test folds."""
        folds = [compute_metrics(m >= 0, y) for m, y in zip(self.margins, self.labels, strict=True)]
        columns = {name: np.array([fold[name] for fold in folds]) for name in folds[0]}
        return {
            name: {"mean": round(float(x.mean()), 2), "spread": round(float(x.std(ddof=1)), 2)}
            for name, x in columns.items()
        }


def iter_splits(
    examples: Examples, folds: int, repeats: int, seed: int
) -> Iterator[list[Examples]]:
    """Yield [train, test] for each fold of each repeat. Duplicate texts stay in one fold."""
    text_ids, labels = examples.get_text_ids(), examples.drop_duplicates().labels
    if folds < 2 or repeats < 1:
        raise ValueError("cross-validation needs at least 2 folds and 1 repeat")
    require_enough_examples(labels, 2 * MIN_TEXTS, max(2 * MIN_PER_CLASS, folds))
    for repeat in range(repeats):
        assigned = assign_stratified_folds(labels, folds, seed + repeat)[text_ids]
        for fold in range(folds):
            yield [
                examples.select_rows(np.flatnonzero(s))
                for s in (assigned != fold, assigned == fold)
            ]


def cross_validate(
    examples: Examples,
    feedback: Sequence[str] | None = None,
    folds: int = 5,
    repeats: int = 3,
    seed: int = 0,
    on_progress: Callable[[int, int], object] = lambda done, total: None,
) -> list[SystemResult]:
    """Evaluate Dong et al.'s nine systems, the shipped model and `train_model`.

    The nine systems use templates mined from `feedback`, or else from the suggestions of each
    training fold. `train_model` uses templates only from `feedback`, like `tipcast train`.
    `on_progress` receives (completed folds, total folds).
    """

    def mine_patterns(texts: Sequence[str]) -> list[str]:
        return [template.pattern for template in mine_templates(texts, MiningConfig())]

    feedback_patterns = None if feedback is None else mine_patterns(feedback)
    default = SuggestionModel.load_default()
    without_cues = replace(FeatureExtractor.load_standard(), cues={})
    results = [SystemResult(baseline.name, baseline.description) for baseline in BASELINES]
    results += [
        SystemResult("default", "as shipped, untrained"),
        SystemResult("train", "tipcast's recipe"),
    ]
    for train, test in iter_splits(examples, folds, repeats, seed):
        templates = (
            mine_patterns(train.select_rows(np.flatnonzero(train.labels)).texts)
            if feedback_patterns is None
            else feedback_patterns
        )
        features = without_cues.with_templates(templates)
        train_matrix, test_matrix = (
            train.extract_features(features),
            test.extract_features(features),
        )
        margins = [
            baseline.compute_margins(train_matrix, train.labels, test_matrix, seed)
            for baseline in BASELINES
        ]
        # A test fold has the same positive rate as the training folds.
        trained = train_model(
            train, default, feedback_patterns or (), float(train.labels.mean()), seed
        ).model
        margins += [test.compute_margins(default), test.compute_margins(trained)]
        for result, fold_margins in zip(results, margins, strict=True):
            result.margins.append(fold_margins)
            result.labels.append(test.labels)
        on_progress(len(results[0].labels), folds * repeats)
    return results


def plot_precision_recall(results: Sequence[SystemResult], path: Path) -> None:
    """Precision against recall over all test folds. A dot marks each system's threshold."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 5.5), layout="constrained")
    axes = figure.subplots()
    for result in results:
        margins, labels = np.concatenate(result.margins), np.concatenate(result.labels)
        true_positives = np.cumsum(labels[np.argsort(-margins)])
        recall, precision = (
            100 * true_positives / true_positives[-1],
            100 * true_positives / np.arange(1, len(true_positives) + 1),
        )
        is_highlighted = result is results[-1]
        axes.plot(
            recall,
            precision,
            label=f"{result.name}: {result.description}",
            color="black" if is_highlighted else None,
            linewidth=2.2 if is_highlighted else 1,
            linestyle="--" if result.name.startswith("SVM") else "-",
            marker="o",
            markevery=[max(int((margins >= 0).sum()) - 1, 0)],
        )
    axes.set(xlabel="Recall of suggestions (%)", ylabel="Precision (%)")
    axes.set(xlim=(0, 100), ylim=(0, 101))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left", fontsize="small")
    figure.savefig(path, dpi=110)
