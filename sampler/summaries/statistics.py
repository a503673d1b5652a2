"""The topic statistics that each shard publishes, and their sum over the shards."""

from collections.abc import Callable, Sequence
from typing import TypedDict

import numpy as np
import orjson

from language.arrays import Int64Array
from language.redaction import redact_texts
from language.texts import Texts
from sampler.shard.term_vectors import HASH_BITS, HASH_MASK
from sampler.state import ModelState
from sampler.summaries.examples import select_topic_examples
from sampler.summaries.history import ShardHistory, TopicHistory, count_history
from sampler.summaries.sample import draw_sample
from sampler.summaries.terms import ShardTerms, TopicTerms, count_terms, rank_words

EXAMPLE_COUNT, MAX_EXAMPLE_CHARACTERS, FORMAT_1_WORD_COUNT = 3, 280, 12

TextLookup = Callable[[Int64Array], Texts]


class _ShardStatistics(TypedDict):
    revision: int
    terms: ShardTerms
    history: ShardHistory | None
    #: (score, topic, author hash, text)
    examples: list[tuple[float, int, int, str]]
    format_1_words: list[list[int]]


def export_statistics(
    state: ModelState, get_texts: TextLookup, format_1_words: list[list[int]]
) -> bytes:
    """Return the serialized statistics of one shard, or b"" if it has no documents."""
    sample = draw_sample(state)
    if not len(sample.documents):
        return b""
    topics, documents, scores = select_topic_examples(state, sample, 2 * EXAMPLE_COUNT)
    authors, texts = state.get_entity_hashes(documents)[0], redact_texts(get_texts(documents))
    excerpts = (_truncate_text(texts.get_string(index)) for index in range(texts.size))
    statistics = _ShardStatistics(
        revision=state.revision,
        terms=count_terms(state, sample, get_texts(sample.documents)),
        history=count_history(state, sample),
        examples=list(
            zip(scores.tolist(), topics.tolist(), authors.tolist(), excerpts, strict=True)
        ),
        format_1_words=format_1_words,
    )
    return orjson.dumps(statistics)


def get_top_word_hashes(state: ModelState) -> list[list[int]]:
    """Return the truncated hashes of each topic's `FORMAT_1_WORD_COUNT` most relevant words."""
    keys = rank_words(state, draw_sample(state))[0]
    bounds = np.searchsorted(keys >> HASH_BITS, np.arange(1, state.config.topic_count))
    return [part[:FORMAT_1_WORD_COUNT].tolist() for part in np.split(keys & HASH_MASK, bounds)]


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_EXAMPLE_CHARACTERS else text[: MAX_EXAMPLE_CHARACTERS - 1] + "…"


class TopicStatistics:
    """The sum of the serialized statistics `contents` that have `topic_count` topics."""

    def __init__(self, contents: Sequence[bytes], topic_count: int) -> None:
        shards: list[_ShardStatistics] = [orjson.loads(content) for content in contents if content]
        shards = [shard for shard in shards if len(shard["terms"]["token_counts"]) == topic_count]
        self.topic_count = topic_count
        self.revision = sum(shard["revision"] for shard in shards)
        self.terms = TopicTerms([shard["terms"] for shard in shards], topic_count)
        self.history = TopicHistory([s["history"] for s in shards if s["history"]], topic_count)
        self.format_1_words = next(filter(None, (shard["format_1_words"] for shard in shards)), [])
        self.examples: list[list[str]] = [[] for _ in range(topic_count)]
        seen_texts, seen_authors = set[str](), set[tuple[int, int]]()
        candidates = sorted(
            (entry for shard in shards for entry in shard["examples"]), reverse=True
        )
        for _, topic, author, text in candidates:
            is_new = text.casefold() not in seen_texts and (topic, author) not in seen_authors
            if is_new and len(self.examples[topic]) < EXAMPLE_COUNT:
                self.examples[topic].append(text)
                seen_texts.add(text.casefold())
                seen_authors.add((topic, author))
