"""Fit every system at every K on several splits, and gather the scores."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np

from sampler.evaluation import served_models
from sampler.evaluation.baselines import aslda, author_topic, ca_lda, jst, mlda, unigram
from sampler.evaluation.metrics import Predictions, Scores, score_predictions
from sampler.evaluation.split import Dataset, Split

ASLDA, DEFAULT, COUNTS = "ASLDA", "Default, batch", "Venue-and-user counts"
BACKLOG, STREAMED = "Default, backlog cleared", "Default, streamed"
NEW_VENUE, NEW_VENUE_WITH_CATEGORIES = "New venue, alone", "New venue, with categories"

TOPIC_MODELS: dict[str, Callable[[Split, int, int], Predictions]] = {
    "VLDA": partial(served_models.fit_batch, "vlda"),
    "ULDA": partial(served_models.fit_batch, "ulda"),
    "ALDA": partial(served_models.fit_batch, "alda"),
    ASLDA: partial(served_models.fit_batch, "aslda"),
    "ASLDA, drawn author": aslda.fit_aslda,
    "AT": author_topic.fit_author_topic,
    "CA-LDA": ca_lda.fit_ca_lda,
    "mLDA": mlda.fit_mlda,
    "vJST": jst.fit_venue_jst,
    "uJST": jst.fit_user_jst,
    DEFAULT: partial(served_models.fit_batch, "default"),
}
BASELINES: dict[str, Callable[[Split], Predictions]] = {
    "Commonest words": unigram.fit_corpus_unigram,
    "Venue counts": unigram.fit_venue_unigram,
    COUNTS: unigram.fit_venue_user_unigram,
}


class Result(NamedTuple):
    """A system's mean scores over the seeds, and their standard deviations."""

    system: str
    topics: int | None
    means: Scores
    deviations: Scores


class ExperimentResult(NamedTuple):
    seeds: int
    sizes: dict[str, int]  # Of the first split.
    results: list[Result]
    cold_start: list[Result]


_Scored = dict[tuple[str, int | None], Scores]
_Job = Callable[[], _Scored]


def run_experiment(
    dataset: Dataset,
    topic_counts: Sequence[int],
    seeds: int,
    categories: served_models.Categories | None = None,
    advance: Callable[[int, int], None] = lambda done, total: None,
) -> ExperimentResult:
    """Streaming and cold start are measured at the largest K only."""
    splits = [dataset.split_by_pair(seed) for seed in range(seeds)]
    jobs = [
        job for seed, split in enumerate(splits) for job in _create_jobs(split, topic_counts, seed)
    ]
    if categories is not None:
        jobs += [
            partial(
                _score_cold_start, dataset.split_by_venue(seed), max(topic_counts), seed, categories
            )
            for seed in range(seeds)
        ]
    runs: defaultdict[tuple[str, int | None], list[Scores]] = defaultdict(list)
    # The kernels release the GIL.
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        for done, scored in enumerate(pool.map(lambda job: job(), jobs), 1):
            for key, scores in scored.items():
                runs[key].append(scores)
            advance(done, len(jobs))
    results = [_summarize_runs(system, topics, scores) for (system, topics), scores in runs.items()]
    cold = [result for result in results if result.system in (NEW_VENUE, NEW_VENUE_WITH_CATEGORIES)]
    return ExperimentResult(
        seeds, _get_sizes(splits[0]), [r for r in results if r not in cold], cold
    )


def _create_jobs(split: Split, topic_counts: Sequence[int], seed: int) -> Iterator[_Job]:
    def job(system: str, topics: int | None, fit: Callable[[], Predictions]) -> _Job:
        return lambda: {(system, topics): score_predictions(split, fit())}

    for topics in sorted(set(topic_counts)):
        for system, fit in TOPIC_MODELS.items():
            yield job(system, topics, partial(fit, split, topics, seed))
    yield partial(_score_streamed, split, max(topic_counts), seed)
    for system, count in BASELINES.items():
        yield job(system, None, partial(count, split))


def _score_streamed(split: Split, topics: int, seed: int) -> _Scored:
    stages = zip((BACKLOG, STREAMED), served_models.fit_streamed(split, topics, seed), strict=True)
    return {
        (system, topics): score_predictions(split, predictions) for system, predictions in stages
    }


def _score_cold_start(
    split: Split, topics: int, seed: int, categories: served_models.Categories
) -> _Scored:
    stages = served_models.fit_cold_start(split, topics, seed, categories)
    named = zip((NEW_VENUE, NEW_VENUE_WITH_CATEGORIES), stages, strict=True)
    return {
        (system, topics): score_predictions(split, predictions) for system, predictions in named
    }


def _summarize_runs(system: str, topics: int | None, runs: list[Scores]) -> Result:
    values = {metric: [run[metric] for run in runs] for metric in runs[0]}
    means = {metric: float(np.mean(column)) for metric, column in values.items()}
    deviations = {
        metric: float(np.std(column, ddof=1)) for metric, column in values.items() if runs[1:]
    }
    return Result(system, topics, means, deviations)


def _get_sizes(split: Split) -> dict[str, int]:
    return {
        "training_tips": split.train.size,
        "held_out_tips": split.test.size,
        "training_tokens": len(split.train.words),
        "users": len(np.unique(split.train.users)),
        "venues": len(np.unique(split.train.venues)),
        "words": len(split.word_hashes),
    }
