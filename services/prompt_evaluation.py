"""Measures prompts and likely complaints on held-out (user, venue) pairs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from classifier.annotations.schema import NEGATIVE
from classifier.reports.author_counts import ALL_AUTHORS, AuthorCounter, EntityCounts, unpack_rows
from classifier.reports.candidates import VenueCandidates, find_candidates, pad_stems
from classifier.reports.complaints import predict_complaints
from classifier.reports.evidence import Evidence, encode_keys, extract_evidence, mark_first
from classifier.reports.prompts import ScoreWords, select_prompts
from classifier.reports.subjects import load_prompt_terms
from classifier.reports.terms import merge_terms
from language.arrays import BoolArray, Float64Array, Int64Array, UInt64Array
from language.hashing import combine_hashes
from language.sentiment import Lexicon
from language.texts import Texts
from language.word_filter import get_word_filter
from sampler.config import TopicModelConfig
from sampler.evaluation.split import MIN_TIPS, TEST_FRACTION, InsufficientTipsError
from sampler.model import Tips, TopicModel
from sampler.predictor import Predictor
from sampler.results import Query
from streams.state.tables import add_hash_columns, set_columns

PROMPT_COUNT = 3
#: The baseline gets whichever of these numbers of pseudo-authors suits the held-out pairs best.
BASELINE_PSEUDOCOUNTS = 1, 3, 10, 30, 100, 300


class Split(NamedTuple):
    """`users` and `venues` have the hashes of the held-out pairs, numbered by `pair_ids`."""

    train: pa.Table
    test: pa.Table
    pair_ids: Int64Array
    users: UInt64Array
    venues: UInt64Array


def prepare_tips(tips: pa.Table, annotations: pa.Table) -> pa.Table:
    """Join decoded tips with their annotations, and add the columns that a worker adds."""
    return set_columns(
        add_hash_columns(tips, "user", "venue"),
        **dict(zip(annotations.column_names, annotations.columns, strict=True)),
        key=np.arange(len(tips), dtype=np.uint64),
        time=np.nan_to_num(tips["time"].to_numpy()),
        is_dated=np.isfinite(tips["time"].to_numpy()),
        is_tweet=np.zeros(len(tips), np.bool_),
    )


def split_pairs(tips: pa.Table, seed: int) -> Split:
    """Hold out all tips of TEST_FRACTION of the (user, venue) pairs."""
    users, venues = tips["user_hash"].to_numpy(), tips["venue_hash"].to_numpy()
    distinct, ids = np.unique(combine_hashes(venues, users), return_inverse=True)
    if len(distinct) < MIN_TIPS:
        raise InsufficientTipsError(
            f"the file has {len(distinct)} (user, venue) pairs; at least {MIN_TIPS} are needed"
        )
    ranks = np.random.default_rng(seed).permutation(len(distinct))
    mask = (ranks < TEST_FRACTION * len(distinct))[ids]
    is_first = mark_first(pair_ids := encode_keys(ids[mask].astype(np.uint64)))
    pairs = users[mask][is_first], venues[mask][is_first]
    return Split(tips.filter(~mask), tips.filter(mask), pair_ids.astype(np.int64), *pairs)


def run_evaluation(tips: pa.Table, split_count: int) -> dict[str, float]:
    """Return the means over `split_count` splits of the result of `prepare_tips`."""
    splits = (split_pairs(tips, seed) for seed in range(split_count))
    results = [measure_prompts(split) | measure_complaints(split) for split in splits]
    return {name: float(np.mean([each[name] for each in results])) for name in results[0]}


def measure_prompts(split: Split) -> dict[str, float]:
    """Each hit rate is over the pairs that get a prompt. The baseline always has three tries."""
    evidence = extract_evidence(split.train)
    by_venue = find_candidates(evidence, get_word_filter())
    candidates = [by_venue.get(venue, VenueCandidates(0, [])) for venue in split.venues.tolist()]
    with_user, without_user = (
        [
            [prompt["term"] for prompt in each]
            for each in select_prompts(candidates, f, PROMPT_COUNT)
        ]
        for f in fit_scorers(split)
    )
    commonest = _find_commonest_terms(evidence)
    baseline = [commonest[venue] for venue in split.venues.tolist()]
    is_prompted = np.array(list(map(bool, with_user)))
    pair_count = max(is_prompted.sum(), 1)
    return {
        "pair_count": len(is_prompted),
        "coverage": is_prompted.mean(),
        "hit_rate": mark_hits(split, with_user).sum() / pair_count,
        "hit_rate_without_user": mark_hits(split, without_user).sum() / pair_count,
        "baseline_hit_rate": mark_hits(split, baseline)[is_prompted].sum() / pair_count,
    }


def fit_scorers(split: Split) -> tuple[ScoreWords, ScoreWords]:
    """Fit the default topic model. Score the held-out pairs with their user, and without."""
    model, predictor, train = TopicModel(TopicModelConfig(), Lexicon()), Predictor(), split.train
    users, venues, times = (train[name].to_numpy() for name in ("user_hash", "venue_hash", "time"))
    model.partial_fit(Tips(users, venues, Texts.from_arrow(train["text"]), times))
    while not model.is_idle:
        model.run_background_step(1.0)
    delta = model.export_delta(True)
    user_vectors = dict(zip(delta.user_hashes.tolist(), delta.user_vectors, strict=True))
    venue_vectors = dict(zip(delta.venue_hashes.tolist(), delta.venue_vectors, strict=True))
    predictor.apply_word_delta(delta.word_delta)
    predictor.update([delta.parameters], [])
    queries = [
        Query([user_vectors.get(user, b"")], [venue_vectors.get(venue, b"")])
        for user, venue in zip(split.users.tolist(), split.venues.tolist(), strict=True)
    ]
    anonymous = [query._replace(user_vectors=()) for query in queries]
    score = predictor.score_visible_words
    return partial(score, queries), partial(score, anonymous)


def mark_hits(split: Split, terms: Sequence[Sequence[str]]) -> BoolArray:
    """Flag the pairs that have one of their `terms` in a held-out tip, as a phrase of stems."""
    is_hit = np.zeros(len(terms), np.bool_)
    for pair, text in zip(split.pair_ids.tolist(), split.test["text"].to_pylist(), strict=True):
        is_hit[pair] |= any(pad_stems(term) in pad_stems(text) for term in terms[pair])
    return is_hit


def _find_commonest_terms(evidence: Evidence) -> defaultdict[int, list[str]]:
    """Return, by venue hash, the specific terms of which the most authors state an opinion."""
    terms, listed = merge_terms(evidence, get_word_filter(), 1), load_prompt_terms()
    keys = zip(terms.venue_hashes.tolist(), terms.texts, strict=True)
    counts = Counter(dict(zip(keys, terms.author_counts.tolist(), strict=True)))
    # A prompt may ask about the wait or the view, which are not merged terms.
    rows = np.flatnonzero(evidence.is_confident & (evidence.opinions["term_hash"] == 0))
    tips, texts = evidence.tip_indices[rows], evidence.opinions["term"].take(rows).to_pylist()
    venues, authors = evidence.tips["venue_hash"][tips].tolist(), evidence.authors[tips].tolist()
    mentions = set(zip(venues, map(str.lower, texts), authors, strict=True))
    counts |= Counter((venue, text) for venue, text, _ in mentions if text in listed)
    commonest = defaultdict[int, list[str]](list)
    for venue, text in sorted(counts, key=lambda key: (-counts[key], len(key[1]), key)):
        commonest[venue] = [*commonest[venue], text][:PROMPT_COUNT]
    return commonest


def count_complaints(split: Split) -> tuple[Int64Array, Int64Array, Int64Array, BoolArray]:
    """Return the arguments of `predict_complaints`, and the labels of shape [pair, category]."""
    train, test = AuthorCounter(), AuthorCounter()
    train.update_counts(split.train, 1)
    test.update_counts(set_columns(split.test, venue_hash=split.pair_ids.astype(np.uint64)), 1)
    totals = Counter(train.venues.sum_columns())
    columns = [ALL_AUTHORS, *sorted(column for column in totals if column[1] == NEGATIVE)]
    if len(columns) == 1:
        raise InsufficientTipsError("no training tip has a complaint")

    def select_rows(counts: EntityCounts, hashes: UInt64Array) -> Int64Array:
        keys, packed = counts.pop_changed_rows(full_snapshot=True)
        rows = dict(zip(keys.tolist(), packed, strict=True))
        return unpack_rows([[rows.get(key, b"")] for key in hashes.tolist()], columns)

    labels = select_rows(test.venues, np.arange(len(split.users), dtype=np.uint64))[:, 1:] > 0
    inputs = select_rows(train.venues, split.venues), select_rows(train.users, split.users)
    return np.array([totals[column] for column in columns]), *inputs, labels


def measure_complaints(split: Split) -> dict[str, float]:
    """Return mean log losses in nats, over pairs and categories."""
    totals, venues, users, labels = count_complaints(split)
    rates = (totals[1:] + 0.5) / (totals[0] + 1)

    def compute_loss(probabilities: Float64Array) -> float:
        return float(-np.log(np.where(labels, probabilities, 1 - probabilities).clip(1e-9)).mean())

    return {
        "log_loss": compute_loss(predict_complaints(totals, venues, users)),
        "log_loss_without_user": compute_loss(predict_complaints(totals, venues, users * 0)),
        "baseline_log_loss": min(
            compute_loss((venues[:, 1:] + count * rates) / (venues[:, :1] + count))
            for count in BASELINE_PSEUDOCOUNTS
        ),
    }
