"""The words, labels, names and sentiments that describe topics and venues to people."""

from collections.abc import Collection, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from language.arrays import BoolArray, Float64Array, Int32Array
from language.hashing import hash_strings
from language.sentiment import SENTIMENTS
from language.stems import stem_words
from language.word_filter import ALLOWED, FRAGMENT, UNSAFE, WordFilter
from sampler.ranking.scorer import WordScorer
from sampler.ranking.top_k import Masks
from sampler.results import DetachedName, Sentiments, Topic
from sampler.summaries.names import AnchoredName, match_names
from sampler.summaries.statistics import TopicStatistics
from sampler.summaries.terms import Term, compute_relevance

TOPIC_WORD_COUNT, LABEL_TERM_COUNT, PHRASE_COUNT = 10, 3, 5
PHRASE_FACTOR, NON_NOUN_FACTOR, MIN_RELATIVE_SCORE = 4.0, 0.4, 0.1
"""A label prefers phrases and nouns, and omits terms that score far below its first."""
SENTIMENT_PSEUDOCOUNT, MIN_POLARITY = 20.0, 0.25
MIN_TOPIC_TOKENS, MIN_TOP_WORD_COUNT = 50, 5
"""An unused topic collects stray words. A topic is listed once it and its top word reach these."""
MIN_OVERLAP = 0.3
"""A topic's statistics from an earlier revision need this overlap with the word table."""


class TopicLabels:
    """Valid for as long as `scorer`. Lists are indexed by topic."""

    def __init__(
        self,
        scorer: WordScorer,
        statistics: TopicStatistics,
        word_filter: WordFilter,
        names: Sequence[AnchoredName],
    ) -> None:
        self._table = table = scorer.table
        self._statistics, self._word_filter, self._all_names = statistics, word_filter, names
        terms = statistics.terms
        # The masks get one more element, so that the id -1 (no word) reads as False.
        is_visible = np.append(scorer.is_visible, False)
        flags = np.append(table.get_filter_flags(word_filter, scorer.is_visible), np.uint8(0))
        is_allowed, is_fragment = is_visible & (flags == ALLOWED), is_visible & (flags == FRAGMENT)
        is_plain = is_visible & (flags == 0)
        self._is_listable = is_allowed | (
            (is_plain | is_fragment) & ~self._mark_words(terms.proper_nouns)
        )
        is_distinctive = is_allowed | (is_plain & ~self._mark_words(terms.names))
        #: The phrases that replace some fragments among the distinctive words, by word id.
        self.expansions = {
            word: terms.expansions[int(table.index.hashes[word])]
            for word in np.flatnonzero(is_fragment & self._mark_words(terms.expansions)).tolist()
        }
        is_distinctive[[*self.expansions]] = [
            *map(word_filter.is_presentable, self.expansions.values())
        ]

        ranking = _rank_topic_words(scorer, statistics)
        ids, self._is_current = ranking.word_ids, ranking.is_current
        is_used = _select_used_topics(ranking.sizes, (ranking.counts * is_visible[ids]).max(axis=1))
        if (is_describable := is_used & self._is_listable[ids].any(axis=1)).any():
            is_used = is_describable
        self.masks = Masks(is_used, is_visible & (flags & UNSAFE == 0), is_distinctive)
        self._word_ids = list(
            map(list, map(compress, ids.tolist(), self._is_listable[ids].tolist()))
        )
        self.words = [self._get_forms(word_ids) for word_ids in self._word_ids]
        used_words = [
            words * used for words, used in zip(self._word_ids, is_used.tolist(), strict=True)
        ]
        self._names = match_names(names, list(map(self._find_anchor_ids, names)), used_words)
        is_label_word = self._is_listable[ids] & ~is_fragment[ids]
        scores = ranking.scores * np.where(self._mark_words(terms.nouns)[ids], 1, NON_NOUN_FACTOR)
        self.labels = [
            self._names[topic].name
            if topic in self._names
            else self._build_label(topic, ids[topic, mask], scores[topic, mask])
            for topic, mask in enumerate(is_label_word)
        ]

        rates = scorer.mixture_parameters.sentiment_rates.astype(np.float64)
        weights = scorer.parameters.sentiment_topic_counts.T + SENTIMENT_PSEUDOCOUNT * rates
        self._sentiments: Float64Array = weights / weights.sum(axis=1, keepdims=True)
        # Most tips are positive, so each sentiment is divided by the root of its base rate.
        self.sentiments = [SENTIMENTS[i] for i in (weights / np.sqrt(rates)).argmax(axis=1)]

    def list_topics(self) -> list[Topic]:
        is_used, history = self.masks.topics, self._statistics.history
        sizes = np.maximum(self._table.totals[: len(is_used)], 1e-9) * is_used
        return [
            Topic(
                id=topic,
                label=self.labels[topic],
                name=self._names[topic].name if topic in self._names else None,
                words=list(self.words[topic]),
                share=float(sizes[topic] / sizes.sum()),
                sentiment=self.sentiments[topic],
                sentiments=_to_sentiments(self._sentiments[topic]),
                phrases=[phrase.text for phrase in self._get_phrases(topic)[:PHRASE_COUNT]],
                examples=list(self._statistics.examples[topic]),
                history=history.list_periods(topic),
                trend=history.trends[topic],
                rising=history.is_rising[topic],
            )
            for topic in np.argsort(-sizes, kind="stable")[: is_used.sum()].tolist()
        ]

    def select_topic_words(self, topic: int, word_ids: Int32Array) -> list[str]:
        """Return the top words of `topic` that are among `word_ids`."""
        return self._get_forms(
            list(compress(self._word_ids[topic], np.isin(self._word_ids[topic], word_ids)))
        )

    def list_detached_names(self) -> list[DetachedName]:
        """Return the names that label no topic, with those anchor words that are still visible."""
        attached = set(self._names.values())
        return [
            DetachedName(
                id=name.id,
                name=name.name,
                words=self._get_forms(ids[self._is_listable[ids]].tolist()),
            )
            for name in self._all_names
            if name not in attached
            for ids in [self._find_anchor_ids(name)]
        ]

    def create_name(self, topic: int, name: str) -> AnchoredName:
        # An id that depends on the words lets a second request replace one that is still queued.
        words = tuple(self.words[topic])
        new_id = f"{hash_strings([' '.join([str(topic), *words[:1]])])[0]:016x}"
        return AnchoredName(
            self._names[topic].id if topic in self._names else new_id, topic, name, words
        )

    def _get_forms(self, word_ids: list[int]) -> list[str]:
        return [self._table.surface_forms[word] for word in word_ids[:TOPIC_WORD_COUNT]]

    def _find_anchor_ids(self, name: AnchoredName) -> Int32Array:
        format_1_words = self._statistics.format_1_words
        if name.words or name.id != str(name.topic) or name.topic >= len(format_1_words):
            return self._table.find_ids(hash_strings(stem_words(list(name.words))))
        ids = self._table.find_ids(np.array(format_1_words[name.topic], np.int64))
        return ids.compress(self._is_listable[ids])

    def _get_phrases(self, topic: int) -> list[Term]:
        phrases = self._statistics.terms.phrases[topic] if self._is_current[topic] else []
        return [
            phrase
            for phrase in phrases
            if (flags := self._word_filter.classify_term(phrase.text)) == ALLOWED
            or (not flags and self._statistics.terms.proper_nouns.isdisjoint(phrase.word_hashes))
        ]

    def _mark_words(self, hashes: Collection[int]) -> BoolArray:
        mask = np.zeros(len(self._table) + 1, np.bool_)
        mask[self._table.find_ids(np.fromiter(hashes, np.int64, len(hashes)))] = True
        return mask

    def _build_label(self, topic: int, word_ids: Int32Array, scores: Float64Array) -> str:
        """Join the highest-scoring words and phrases that have no word in common."""
        table, terms, used_hashes = self._table, list[str](), set[int]()
        words = zip(
            word_ids.tolist(), table.index.hashes[word_ids].tolist(), scores.tolist(), strict=True
        )
        candidates = [Term(score, table.surface_forms[word], (key,)) for word, key, score in words]
        candidates += [
            term._replace(score=PHRASE_FACTOR * term.score) for term in self._get_phrases(topic)
        ]
        candidates.sort(reverse=True)
        for score, text, hashes in candidates:
            if len(terms) == LABEL_TERM_COUNT or score < MIN_RELATIVE_SCORE * candidates[0].score:
                break
            if used_hashes.isdisjoint(hashes):
                terms.append(text)
                used_hashes.update(hashes)
        return ", ".join(terms) or f"topic {topic}"


class _WordRanking(NamedTuple):
    #: [topic, rank]
    word_ids: Int32Array
    counts: Float64Array
    scores: Float64Array
    #: By topic: its token count, and whether it was ranked from the statistics.
    sizes: Float64Array
    is_current: BoolArray


def _rank_topic_words(scorer: WordScorer, statistics: TopicStatistics) -> _WordRanking:
    """Rank each topic's words by `statistics`, or by the word table where they are outdated."""
    terms = statistics.terms
    table, topics = scorer.table, np.arange(scorer.table.topic_count)[:, None]
    ids, sizes = scorer.words.top_words[: len(topics)], table.totals[: len(topics)]
    if not len(table):
        return _WordRanking(ids, np.zeros(ids.shape), np.zeros(ids.shape), sizes, sizes > 0)
    counts = (table.counts[ids, topics] * (ids >= 0)).astype(np.float64)
    scores = compute_relevance(counts, table.get_frequencies(ids).astype(np.float64))
    order = np.argsort(-scores, axis=1, kind="stable")
    term_ids = table.find_ids(terms.word_hashes.ravel()).reshape(ids.shape)
    overlap = np.minimum(table.counts[term_ids, topics] * (term_ids >= 0), terms.word_counts)
    is_current = overlap.sum(axis=1) > MIN_OVERLAP * terms.word_counts.sum(axis=1)
    is_current &= terms.token_counts > MIN_OVERLAP * sizes
    is_current |= statistics.revision == scorer.parameters.revision
    return _WordRanking(
        np.where(is_current[:, None], term_ids, ids[topics, order]),
        np.where(is_current[:, None], terms.word_counts, counts[topics, order]),
        np.where(is_current[:, None], terms.word_scores, scores[topics, order]),
        np.where(is_current, terms.token_counts, sizes),
        is_current,
    )


def _select_used_topics(sizes: Float64Array, top_word_counts: Float64Array) -> BoolArray:
    """Return which topics to list. In a small model, the thresholds are relative to the largest."""
    if not top_word_counts.any():
        return sizes > 0.01
    is_large = sizes >= min(MIN_TOPIC_TOKENS, sizes[top_word_counts.argmax()] / 20)
    is_used: BoolArray = top_word_counts >= min(MIN_TOP_WORD_COUNT, top_word_counts.max() / 10)
    is_used &= is_large
    return is_used


def _to_sentiments(probabilities: Float64Array) -> Sentiments:
    negative, neutral, positive = probabilities.tolist()
    return Sentiments(negative=negative, neutral=neutral, positive=positive)
