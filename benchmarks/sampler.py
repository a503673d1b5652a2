"""Gibbs sweeps beside tomotopy's LDA on the same tokens, and beside gensim at equal perplexity.

Both samplers start from uniformly random topics, take a venue's tips as one document, use the
priors of Lu et al. (2016), and run the same number of sweeps in each timed call, on one thread.
Our timer includes what a worker pays besides the kernel: laying out the token batches and, for the
default model, computing the unigram probabilities. Our blocks of 32 tokens are approximate, so the
run fails if VLDA's log likelihood differs from tomotopy's by more than 1%.
"""

import argparse
import csv
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from llvmlite import binding
from numpy.typing import NDArray
from scipy.special import gammaln

from benchmarks.report import print_report
from benchmarks.synthetic import CONTENT_WORDS, Stream
from language.arrays import Float32Array, Int32Array, gather_ragged
from language.sentiment import Lexicon, classify_sentiments
from language.texts import Texts
from language.tokens import tokenize_texts
from language.vocabulary import Vocabulary
from sampler.gibbs.chain import Chain
from sampler.gibbs.corpus import Assignments, DocumentBatch
from sampler.gibbs.resampling import SWEEPS_PER_PASS, THINNING_INTERVAL
from sampler.gibbs.sampler import OnlineGibbsSampler
from sampler.gibbs.switches import SWITCH_BITS
from sampler.gibbs.token_batch import split_into_minibatches

TOPIC_COUNTS = (10, 50, 200)
TIMED_CALLS = 3
"""A rate is that of the fastest of this many calls, after one untimed call."""
LIKELIHOOD_TOLERANCE = 0.01


class Case(NamedTuple):
    """Each timed call makes `pass_count` passes, with `sweep_count` sweeps of each token batch."""

    name: str
    documents: DocumentBatch
    pass_count: int
    sweep_count: int


class Measurement(NamedTuple):
    draws_per_second: float
    log_likelihood: float


def read_boston_tips() -> DocumentBatch | None:
    path = Path(os.environ.get("TIPCAST_DATASETS", ""), "tips", "boston_tips.csv")
    if not path.exists():
        print("TIPCAST_DATASETS has no tips/boston_tips.csv; using synthetic tips")
        return None
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    texts = Texts.from_strings(row["text"] for row in rows)
    tokens = tokenize_texts(texts)
    users, venues = (encode_ids([row[name] for row in rows]) for name in ("user_id", "business_id"))
    sentiments = classify_sentiments(Lexicon().score(texts, tokens))
    offsets, words = Vocabulary().encode(texts, tokens)
    return DocumentBatch(users, venues, sentiments, np.zeros(len(rows)), offsets, words)


def generate_documents(token_count: int) -> DocumentBatch:
    tip_count = token_count // CONTENT_WORDS
    batch = DocumentBatch(*Stream(tip_count).generate_corpus(tip_count)[:6])
    return batch._replace(venues=encode_ids(batch.venues), words=encode_ids(batch.words))


def encode_ids(names: list[str] | Int32Array) -> Int32Array:
    return np.unique(names, return_inverse=True)[1].astype(np.int32)


def group_words_by_venue(documents: DocumentBatch) -> list[Int32Array]:
    order = np.argsort(documents.venues, kind="stable")
    offsets, positions = gather_ragged(documents.offsets, order)
    starts = np.searchsorted(documents.venues[order], np.arange(1, documents.venues.max() + 1))
    return np.split(documents.words[positions], offsets[starts])


def measure_rate(case: Case, run_sweeps: Callable[[], object]) -> float:
    """Return token draws per CPU second."""
    durations = []
    for _ in range(1 + TIMED_CALLS):
        start = time.process_time()
        run_sweeps()
        durations.append(time.process_time() - start)
    return case.pass_count * case.sweep_count * len(case.documents.words) / min(durations[1:])


def compute_log_likelihood(chain: Chain) -> float:
    """Return VLDA's log p(words, topics) per token, which is what tomotopy reports."""

    def compute_log_polya(table: Float32Array, prior: float) -> float:
        total, cells = prior * table.shape[1], table[table > 0].astype(np.float64)
        rows = gammaln(total) - gammaln(table.sum(axis=1, dtype=np.float64) + total)
        return float((gammaln(cells + prior) - gammaln(prior)).sum() + rows.sum())

    counts, priors, topics = chain.counts, chain.priors, slice(chain.counts.topic_count)
    words = compute_log_polya(counts.word_topic[:, topics].T, priors.word)
    venues = compute_log_polya(counts.venue_topic[:, topics], float(priors.venue[0]))
    return (words + venues) / len(chain.corpus.words)


def create_random_chain(documents: DocumentBatch, model: str, topic_count: int) -> Chain:
    rng = np.random.default_rng(0)
    topics = rng.integers(topic_count, size=len(documents.words), dtype=np.uint16)
    sampler = OnlineGibbsSampler(model, topic_count)
    sampler.add_documents(documents, Assignments(documents.offsets, topics << SWITCH_BITS))
    return sampler.chain


def resample_corpus(chain: Chain, pass_count: int, sweep_count: int) -> None:
    """Sweep in the order of a worker's corpus pass, with newly built token batches."""
    minibatches = split_into_minibatches(chain.corpus, np.arange(len(chain.corpus)))
    token_batches = list(map(chain.build_batch, minibatches))
    for token_batch in token_batches * pass_count:
        chain.resample_batch(token_batch, sweep_count)


def measure_tipcast(case: Case, model: str, topic_count: int) -> Measurement:
    chain = create_random_chain(case.documents, model, topic_count)
    rate = measure_rate(case, lambda: resample_corpus(chain, case.pass_count, case.sweep_count))
    return Measurement(rate, compute_log_likelihood(chain))


def measure_tomotopy(case: Case, topic_count: int) -> Measurement:
    import tomotopy

    model = tomotopy.LDAModel(k=topic_count, alpha=50 / topic_count, eta=0.01, seed=1)
    model.optim_interval = 0
    for words in filter(len, group_words_by_venue(case.documents)):
        model.add_doc(list(map(str, words.tolist())))
    rate = measure_rate(case, lambda: model.train(case.pass_count * case.sweep_count, workers=1))
    return Measurement(rate, model.ll_per_word)


def compare_samplers(
    case: Case, topic_count: int, avx2_pool: ProcessPoolExecutor
) -> dict[str, Any]:
    peer = measure_tomotopy(case, topic_count)
    results = {model: measure_tipcast(case, model, topic_count) for model in ("default", "vlda")}
    results["vlda_avx2"] = avx2_pool.submit(measure_tipcast, case, "vlda", topic_count).result()
    row = {
        "tokens": case.name,
        "topics": topic_count,
        "tomotopy": round(peer.draws_per_second),
        **{name: round(rate / peer.draws_per_second, 2) for name, (rate, _) in results.items()},
        "gap": round(results["vlda"].log_likelihood / peer.log_likelihood - 1, 4),
    }
    print(row, flush=True)
    return row


def compare_with_gensim(
    documents: DocumentBatch, time_limit: float, topic_count: int = 50
) -> dict[str, float]:
    """Measure CPU seconds to the best test perplexity that gensim reaches within `time_limit`."""
    from gensim.models import LdaModel

    is_test = np.random.default_rng(0).random(len(documents.users)) < 0.2
    rows = np.flatnonzero(~is_test)
    offsets, positions = gather_ragged(documents.offsets, rows)
    columns = (column[rows] for column in documents[:4])
    train = DocumentBatch(*columns, offsets, documents.words[positions])
    lengths = np.diff(documents.offsets)
    venues, words = documents.venues.repeat(lengths), documents.words
    scored = is_test.repeat(lengths) & np.isin(words, train.words) & np.isin(venues, train.venues)

    def compute_perplexity(venue_topic: NDArray[Any], word_topic: NDArray[Any]) -> float:
        theta = venue_topic / venue_topic.sum(axis=1, keepdims=True)
        phi = word_topic / word_topic.sum(axis=0)
        return float(np.exp(-np.log((theta[venues[scored]] * phi[words[scored]]).sum(1)).mean()))

    bags = [
        list(zip(*np.unique(document, return_counts=True), strict=True))
        for document in group_words_by_venue(train)
    ]
    names = {word: str(word) for word in range(train.words.max() + 1)}
    alpha, beta = 50 / topic_count, 0.01
    peer = LdaModel(
        None,
        topic_count,
        names,
        chunksize=256,
        eval_every=None,
        random_state=0,
        alpha=alpha,
        eta=beta,
    )
    elapsed, peer_perplexity, peer_seconds = 0.0, np.inf, 0.0
    while elapsed < time_limit:
        start = time.process_time()
        peer.update(bags)
        elapsed += time.process_time() - start
        perplexity = compute_perplexity(peer.inference(bags)[0], peer.get_topics().T)
        if perplexity < 0.999 * peer_perplexity:
            peer_perplexity, peer_seconds = perplexity, elapsed

    start = time.process_time()
    chain = create_random_chain(train, "vlda", topic_count)
    counts, elapsed, perplexity = chain.counts, time.process_time() - start, np.inf
    while perplexity > peer_perplexity and elapsed < time_limit:
        start = time.process_time()
        resample_corpus(chain, 1, THINNING_INTERVAL)
        elapsed += time.process_time() - start
        perplexity = compute_perplexity(
            counts.venue_topic[:, :topic_count] + alpha, counts.word_topic[:, :topic_count] + beta
        )
    return {
        "perplexity": peer_perplexity,
        "seconds": peer_seconds,
        "vlda_perplexity": perplexity,
        "vlda_seconds": elapsed,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the small corpus")
    is_quick = parser.parse_args().quick
    boston = read_boston_tips()
    small = boston or generate_documents(100_000)
    source = "real" if boston else "synthetic"
    cases = [Case(f"{len(small.words):,} {source}", small, 10, THINNING_INTERVAL)]
    if not is_quick:
        large = generate_documents(10_000_000)
        cases.append(Case(f"{len(large.words):,} synthetic", large, 1, SWEEPS_PER_PASS))

    # Haswell has AVX2 and no AVX-512.
    has_avx512 = binding.get_host_cpu_features().get("avx512f", False)
    variables = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""} if has_avx512 else {}
    with ProcessPoolExecutor(1, get_context("spawn")) as avx2_pool:
        with patch.dict(os.environ, variables):
            avx2_pool.submit(int).result()  # Starts the only process that sees the variables.
        rows = [compare_samplers(case, k, avx2_pool) for case in cases for k in TOPIC_COUNTS]
    gensim = compare_with_gensim(small, time_limit=1 if is_quick else 8)
    ratios = {key: min(row[key] for row in rows) for key in ("default", "vlda", "vlda_avx2")}
    print_report(ratios, cases=rows, gensim=gensim, has_avx512=has_avx512)
    if max(abs(row["gap"]) for row in rows) > LIKELIHOOD_TOLERANCE:
        sys.exit("VLDA's log likelihood differs from tomotopy's by more than 1%")


if __name__ == "__main__":
    main()
