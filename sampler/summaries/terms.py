"""Each topic's words and phrases, counted by distinct authors from the sampled assignments.

Checkpoints store the assignments but not the averaged counts, so terms that are computed from the
assignments are the same after a restart.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from language.arrays import Float64Array, Int64Array, select_top_k_per_group
from language.hashing import HashIndex
from language.phrases import find_common_phrases
from language.texts import Texts
from language.tokens import tokenize_texts
from sampler.ranking.components import TOP_WORD_COUNT
from sampler.shard.term_vectors import HASH_BITS, HASH_MASK
from sampler.state import ModelState
from sampler.summaries.sample import DocumentSample
from sampler.summaries.word_usage import classify_usage

MAX_PHRASES, PHRASES_PER_TOPIC, MIN_TOPIC_FRACTION = 2000, 20, 0.15
"""A phrase belongs to each topic that has at least this fraction of its authors."""
EXPANSION_FRACTION = 0.6
"""A word expands to a phrase if this fraction of the word's authors wrote the phrase."""


class Term(NamedTuple):
    score: float
    text: str
    word_hashes: tuple[int, ...]


class ShardTerms(TypedDict):
    """Word hashes are truncated to `HASH_BITS`, and counts are scaled to the whole shard."""

    #: By topic.
    token_counts: list[float]
    #: Parallel lists: `topic << HASH_BITS | word hash`, author count and relevance.
    word_keys: list[int]
    word_counts: list[float]
    word_scores: list[float]
    #: (topic, text, first word hash, second word hash, relevance)
    phrases: list[tuple[int, str, int, int, float]]
    expansions: list[tuple[int, str]]
    #: The hashes of the words in each class of `WordUsage`; `nouns` only among the top words.
    nouns: list[int]
    proper_nouns: list[int]
    names: list[int]


def compute_relevance(topic_counts: Float64Array, total_counts: Float64Array) -> Float64Array:
    """Return a word's count in a topic, times the root of the fraction that the topic has of it."""
    return topic_counts * np.sqrt(topic_counts / (total_counts + 5))


def rank_words(
    state: ModelState, sample: DocumentSample
) -> tuple[Int64Array, Float64Array, Float64Array, Float64Array]:
    """Return the keys, counts and scores of each topic's top words, and every word's total."""
    topic_count = state.config.topic_count
    offsets, positions = state.corpus.get_token_positions(sample.documents)
    indices = np.repeat(np.arange(len(sample.documents)), np.diff(offsets))
    words, counts = sample.count_authors(indices, state.corpus.words[positions].astype(np.int64))
    totals = np.bincount(words, counts, len(state.vocabulary)).astype(np.float64)
    cells = sample.token_words * topic_count + sample.token_topics
    cells, counts = sample.count_authors(sample.token_documents, cells)
    words, topics = np.divmod(cells, topic_count)
    keys, scores = (
        topics << HASH_BITS | _get_hashes(state)[words],
        compute_relevance(counts, totals[words]),
    )
    top = np.argsort(keys)
    top = top[select_top_k_per_group(topics[top], scores[top], TOP_WORD_COUNT)[0]]
    return keys[top], counts[top], scores[top], totals


def count_terms(state: ModelState, sample: DocumentSample, texts: Texts) -> ShardTerms:
    """`texts` are those of `sample.documents`."""
    topic_count, scale, tokens = (
        state.config.topic_count,
        1 / sample.fraction,
        tokenize_texts(texts),
    )
    keys, counts, scores, totals = rank_words(state, sample)
    authors, min_authors = sample.authors.astype(np.uint64), max(state.config.min_word_users, 2)
    phrases = find_common_phrases(texts, tokens, authors, min_authors, MAX_PHRASES)
    word_hashes = np.array([phrase.word_hashes for phrase in phrases], np.uint64).reshape(-1, 2)
    index = HashIndex()
    index.add(state.vocabulary.hashes)
    pairs = index.find_ids(word_hashes.ravel()).reshape(-1, 2).astype(np.int64)
    hashes = (word_hashes & np.uint64(HASH_MASK)).tolist()
    phrase_ids, topics, phrase_scores = _count_phrases(sample, pairs, topic_count)
    token_weights = state.corpus.weights[sample.documents][sample.token_documents]
    usage = classify_usage(state.vocabulary, texts, tokens)
    return ShardTerms(
        token_counts=(
            np.bincount(sample.token_topics, token_weights, topic_count) * scale
        ).tolist(),
        word_keys=keys.tolist(),
        word_counts=(counts * scale).round(3).tolist(),
        word_scores=(scores * scale).round(3).tolist(),
        phrases=[
            (topic, phrases[phrase].text, hashes[phrase][0], hashes[phrase][1], score * scale)
            for phrase, topic, score in zip(
                phrase_ids.tolist(), topics.tolist(), phrase_scores.tolist(), strict=True
            )
        ],
        expansions=[
            (hashes[number][side], phrase.text)
            for number, phrase in reversed(list(enumerate(phrases)))
            for side, word in enumerate(pairs[number])
            if word >= 0 and phrase.author_count >= EXPANSION_FRACTION * totals[word]
        ],
        nouns=np.intersect1d(_get_hashes(state)[usage.is_noun], keys & HASH_MASK).tolist(),
        proper_nouns=_get_hashes(state)[usage.is_proper_noun].tolist(),
        names=_get_hashes(state)[usage.is_name].tolist(),
    )


def _get_hashes(state: ModelState) -> Int64Array:
    return state.vocabulary.hashes.view(np.int64) & HASH_MASK


def _count_phrases(
    sample: DocumentSample, pairs: Int64Array, topic_count: int
) -> tuple[Int64Array, Int64Array, Float64Array]:
    """Return (index in `pairs`, topic, relevance) for the top phrases of each topic."""
    codes = np.append(pairs[:, 0] << 32 | pairs[:, 1], np.iinfo(np.int64).max)
    order, bigrams = np.argsort(codes), sample.token_words[:-1] << 32 | sample.token_words[1:]
    phrases = order[np.searchsorted(codes, bigrams, sorter=order)]
    firsts = np.flatnonzero((codes[phrases] == bigrams) & (np.diff(sample.token_documents) == 0))
    tokens, phrases = np.concatenate([firsts, firsts + 1]), np.tile(phrases[firsts], 2)
    indices = sample.token_documents[tokens]
    totals = np.bincount(*sample.count_authors(indices, phrases))
    cells, counts = sample.count_authors(
        indices, phrases * topic_count + sample.token_topics[tokens]
    )
    phrases, topics = np.divmod(cells, topic_count)
    top = np.flatnonzero(counts >= MIN_TOPIC_FRACTION * totals[phrases])
    scores = compute_relevance(counts, totals[phrases].astype(np.float64))
    top = top[select_top_k_per_group(topics[top], scores[top], PHRASES_PER_TOPIC)[0]]
    return phrases[top], topics[top], scores[top]


class TopicTerms:
    """The sum of all shards' terms. The `word_` arrays are [topic, rank]."""

    def __init__(self, shards: Sequence[ShardTerms], topic_count: int) -> None:
        self.token_counts = sum(
            (np.array(s["token_counts"]) for s in shards), np.zeros(topic_count)
        )
        all_keys = np.array([key for shard in shards for key in shard["word_keys"]], np.int64)
        keys, inverse = np.unique(all_keys, return_inverse=True)
        counts = np.bincount(inverse, [count for shard in shards for count in shard["word_counts"]])
        scores = np.bincount(inverse, [score for shard in shards for score in shard["word_scores"]])
        top, ranks = select_top_k_per_group(keys >> HASH_BITS, scores, TOP_WORD_COUNT)
        self.word_hashes = np.zeros((topic_count, TOP_WORD_COUNT), np.int64)
        self.word_counts, self.word_scores = np.zeros((2, topic_count, TOP_WORD_COUNT))
        self.word_hashes[keys[top] >> HASH_BITS, ranks] = keys[top] & HASH_MASK
        self.word_counts[keys[top] >> HASH_BITS, ranks] = counts[top]
        self.word_scores[keys[top] >> HASH_BITS, ranks] = scores[top]

        phrase_scores, texts = Counter[tuple[int, int, int]](), dict[tuple[int, int], str]()
        for shard in shards:
            for topic, text, first, second, score in shard["phrases"]:
                phrase_scores[topic, first, second] += round(1000 * score)
                texts[first, second] = min(text, texts.get((first, second), text))
        #: By topic, in descending order of their scores.
        self.phrases: list[list[Term]] = [[] for _ in range(topic_count)]
        for key in sorted(phrase_scores, key=lambda key: (-phrase_scores[key], key)):
            self.phrases[key[0]].append(Term(phrase_scores[key] / 1000, texts[key[1:]], key[1:]))
        self.expansions = dict(pair for shard in shards for pair in shard["expansions"])
        self.nouns = {word for shard in shards for word in shard["nouns"]}
        self.proper_nouns = {word for shard in shards for word in shard["proper_nouns"]}
        self.names = {word for shard in shards for word in shard["names"]}
