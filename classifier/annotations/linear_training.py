"""Fit stage 1's opinion heads by L2-regularized logistic regression."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array, hstack, vstack
from scipy.special import expit, log_softmax

from classifier.annotations import outputs
from classifier.annotations.clauses import ParsedTexts, average_rows, parse_texts
from classifier.annotations.corpus import TrainingSet
from classifier.annotations.linear_heads import (
    DENSE_FEATURE_COUNT,
    FIRST_WORD_ROW,
    TAGGER_COLUMNS,
    WINDOW,
    LinearHeads,
    LinearWeights,
    build_dense_features,
    compute_length_scales,
    hash_ngrams,
)
from language.arrays import Float32Array, Int64Array, UInt64Array
from language.hashing import hash_strings
from language.sentiment import Lexicon
from language.tokens import get_token_strings

_MIN_NGRAM_COUNT = 2
_ITERATION_COUNT = 80
_VECTOR_SIZE = 96
# Standard deviations of the Gaussian priors: of a feature's own weight, and of a word vector's.
_TAGGER_PRIOR_STDS = 0.6, 0.15
_NGRAM_PRIOR_STDS = 1.5, 0.5

EmbedWords = Callable[[list[str]], Float32Array]


def create_empty_weights(column_count: int) -> LinearWeights:
    hashes = np.empty(0, np.uint64)
    return LinearWeights(
        hashes,
        np.empty(0, np.bool_),
        hashes,
        np.zeros((len(WINDOW) * FIRST_WORD_ROW + 1, len(TAGGER_COLUMNS)), np.float32),
        np.zeros((2 * FIRST_WORD_ROW + 1, column_count), np.float32),
        np.zeros((DENSE_FEATURE_COUNT, column_count), np.float32),
    )


def _select_frequent(hashes: UInt64Array) -> tuple[UInt64Array, Int64Array]:
    """Return the hashes that occur _MIN_NGRAM_COUNT times, and the first index of each."""
    distinct, indices, counts = np.unique(hashes, return_index=True, return_counts=True)
    return distinct[counts >= _MIN_NGRAM_COUNT], indices[counts >= _MIN_NGRAM_COUNT]


def _extend_vocabulary(
    base: LinearWeights, parsed: ParsedTexts, extra_words: Sequence[str]
) -> tuple[LinearWeights, dict[int, str]]:
    """Add zero rows for new n-grams. Also return the spelling of the added words, by hash."""
    words, bigrams = hash_ngrams(parsed)
    frequent_words, indices = _select_frequent(words)
    strings = get_token_strings(parsed.texts, parsed.tokens, indices)
    spellings = dict(zip(frequent_words.tolist(), strings, strict=True))
    spellings.update(zip(hash_strings(extra_words).tolist(), extra_words, strict=True))
    new_words = np.setdiff1d(np.array(list(spellings), np.uint64), base.word_hashes)
    new_bigrams = np.setdiff1d(_select_frequent(bigrams)[0], base.bigram_hashes)
    word_hashes = np.concatenate([base.word_hashes, new_words])
    lowercase_words = words[parsed.texts.data[parsed.tokens.starts] >= ord("a")]
    is_common_word = np.isin(word_hashes, lowercase_words)
    is_common_word[: len(base.word_hashes)] |= base.is_common_word

    def insert_word_rows(weights: Float32Array, table_count: int) -> Float32Array:
        table_ends = np.arange(1, table_count + 1) * (FIRST_WORD_ROW + len(base.word_hashes))
        return np.insert(weights, table_ends.repeat(len(new_words)), 0, axis=0)

    extended = LinearWeights(
        word_hashes,
        is_common_word,
        np.concatenate([base.bigram_hashes, new_bigrams]),
        insert_word_rows(base.tagger_weights, len(WINDOW)),
        np.pad(insert_word_rows(base.ngram_weights, 2), [(0, len(new_bigrams)), (0, 0)]),
        base.dense_weights,
    )
    return extended, spellings


def _fit_weights(
    features: csr_array,
    targets: Float32Array,
    prior_mean: Float32Array,
    word_vectors: Float32Array,
    table_count: int,
    prior_stds: tuple[float, float],
    softmax_columns: Sequence[slice] = (),
) -> Float32Array:
    """Minimize cross-entropy with L-BFGS; NaN `targets` are ignored.

    The first `table_count` blocks of features are word tables. A word's weight there is its own
    plus a linear function of its vector, so that a word without examples gets its neighbors'.
    """
    is_known, targets = ~np.isnan(targets), np.nan_to_num(targets)
    used = np.unique(features.indices)
    offset_logits, features = features @ prior_mean, features[:, used]
    word_count, vector_size = word_vectors.shape
    tables = [np.flatnonzero(used // word_count == table) for table in range(table_count)]
    vectors = [word_vectors[used[rows] % word_count] * prior_stds[1] for rows in tables]
    column_count = targets.shape[1]

    def split_parameters(flat: Float32Array) -> tuple[Float32Array, Float32Array]:
        own, shared = np.split(flat.astype(np.float32).reshape(-1, column_count), [len(used)])
        return own * prior_stds[0], shared.reshape(table_count, vector_size, column_count)

    def compute_objective(flat: Float32Array) -> tuple[float, Float32Array]:
        weights, projections = split_parameters(flat)
        for rows, block, projection in zip(tables, vectors, projections, strict=True):
            weights[rows] += block @ projection
        logits = features @ weights + offset_logits
        losses = np.logaddexp(0, logits) - targets * logits
        probabilities = expit(logits)
        for columns in softmax_columns:
            log_probabilities = log_softmax(logits[:, columns], axis=1)
            losses[:, columns] = -targets[:, columns] * log_probabilities
            probabilities[:, columns] = np.exp(log_probabilities)
        gradient = features.T @ ((probabilities - targets) * is_known)
        shared = [block.T @ gradient[rows] for rows, block in zip(tables, vectors, strict=True)]
        loss = (losses * is_known).sum(dtype=np.float64) + flat @ flat / 2
        return loss, np.concatenate([gradient * prior_stds[0], *shared]).ravel() + flat

    initial = np.zeros((len(used) + table_count * vector_size) * column_count)
    options = {"maxiter": _ITERATION_COUNT, "maxcor": 5}
    result = minimize(compute_objective, initial, method="L-BFGS-B", jac=True, options=options)
    own_weights, projections = split_parameters(result.x)
    weights = prior_mean.copy()
    weights[used] += own_weights
    weights[: table_count * word_count] += (
        np.concatenate(word_vectors @ projections) * prior_stds[1]
    )
    return weights


def _compute_word_vectors(
    word_hashes: UInt64Array, spellings: dict[int, str], embed_words: EmbedWords | None
) -> Float32Array:
    """Return the principal components of the words' embeddings, with a row per word row."""
    vectors = np.zeros((FIRST_WORD_ROW + len(word_hashes), _VECTOR_SIZE), np.float32)
    rows = np.flatnonzero(np.isin(word_hashes, np.array(list(spellings), np.uint64)))
    if embed_words and len(rows):
        embeddings = embed_words([spellings[value] for value in word_hashes[rows].tolist()])
        embeddings -= embeddings.mean(axis=0)
        components = embeddings @ np.linalg.eigh(embeddings.T @ embeddings)[1][:, -_VECTOR_SIZE:]
        vectors[FIRST_WORD_ROW + rows] = components / (components.std() + 1e-9) / 3
    return vectors


def train_linear_heads(
    dataset: TrainingSet,
    base: LinearWeights,
    embed_words: EmbedWords | None = None,
    extra_words: Sequence[str] = (),
) -> LinearWeights:
    """Fit the heads, with the weights of `base` as the mean of the prior.

    `extra_words` (in lowercase) get weights through `embed_words` without occurring in `dataset`.
    """
    parsed = parse_texts(dataset.texts, dataset.tokens)
    weights, spellings = _extend_vocabulary(base, parsed, extra_words)
    vectors = _compute_word_vectors(weights.word_hashes, spellings, embed_words)
    heads = LinearHeads(weights)
    word_rows = heads.find_word_rows(parsed)
    weights.tagger_weights[:] = _fit_weights(
        heads.build_tagger_features(parsed, word_rows),
        dataset.targets[:, TAGGER_COLUMNS],
        weights.tagger_weights,
        vectors,
        len(WINDOW),
        _TAGGER_PRIOR_STDS,
    )

    segments, _ = heads.tag_tokens(parsed, word_rows)
    dense_features = build_dense_features(parsed, segments, Lexicon())
    is_known = ~np.isnan(dataset.targets)
    feature_blocks, target_blocks = [], []
    for offsets, dense in zip(
        (segments.offsets, parsed.tokens.offsets), dense_features, strict=True
    ):
        counts = heads.build_ngram_features(parsed, word_rows, offsets)
        feature_blocks.append(hstack([counts * compute_length_scales(offsets), csr_array(dense)]))
        sums, known_fractions = (
            average_rows(values.astype(np.float32), offsets, parsed.is_content)
            for values in (np.nan_to_num(dataset.targets), is_known)
        )
        target_blocks.append(sums / np.where(known_fractions > 0, known_fractions, np.nan))
    segment_targets, text_targets = target_blocks
    is_text_head = np.zeros(is_known.shape[1], np.bool_)
    is_text_head[outputs.TEXT_HEADS] = True
    # A segment holds an opinion or a request if a span covers half of it.
    segment_targets[:, : outputs.SPAN_START] = (2 * segment_targets[:, : outputs.SPAN_START]).clip(
        0, 1
    )
    segment_targets[:, is_text_head] = segment_targets[:, TAGGER_COLUMNS] = np.nan
    text_targets[:, ~is_text_head] = np.nan
    fitted = _fit_weights(
        vstack(feature_blocks, "csr"),
        np.concatenate(target_blocks),
        np.concatenate([weights.ngram_weights, weights.dense_weights]),
        vectors,
        2,
        _NGRAM_PRIOR_STDS,
        [outputs.POLARITY, outputs.SENTIMENT],
    )
    ngram_weights, dense_weights = np.split(fitted, [-DENSE_FEATURE_COUNT])
    return weights._replace(ngram_weights=ngram_weights, dense_weights=dense_weights)
