"""Seeded synthetic tips and tweets by the million, for benchmarks that need size.

Topics are planted, and users, venues and words follow Zipf laws. The words' law has no last rank,
so the vocabulary keeps growing with the stream, as a real one does: about as its square root.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from language.arrays import Float64Array, Int32Array, Int64Array

START = 1_600_000_000
INTERVAL_SECONDS = 3
CONTENT_WORDS = 6
SUGGESTION_FRACTION = 0.08
# A word comes from the common words, the venue's unigram, a user's topic or a venue's topic.
SWITCH_PROBABILITIES = (0.22, 0.10, 0.18, 0.50)
NO_TOPIC = -1

STOP_WORDS = (
    "the and a is to for of it you in are with on I they but this at their be have not so very "
    "get here my if or was that as your can all up out don't it's"
)
COMMON_WORDS = (
    "food place try service order time lunch staff night menu dinner people ask go come make "
    "wait day spot special bar table prices coffee chicken pizza beer line hour weekend"
)
SENTIMENT_WORDS = (
    "bad terrible rude slow awful overpriced bland worst dirty disappointing",
    "open small usual street corner cash early side back inside",
    "great good best amazing delicious love awesome friendly excellent nice",
)
ENDINGS = (".", ".", "!", "!", "", "", "!!", "...", " :)", " 😍", ', "really".', " - $12 at 5pm.")
REQUESTS = (
    "please add|you should offer|it would be great if you had|I wish you had|can you bring back|"
    "how about adding|you really need to improve|would love an option for"
)
REMARKS = (
    "thanks for the|just tried the|why is my|still waiting on|so happy with|worst ever|"
    "is there any|I need a new|heading out for|can't believe the|my friend said the|RT new"
)
TRAILERS = ("", "", "", "", " #fail", " #travel", " https://example.com/a1B2c3", " &amp; more 🙏")
SYLLABLES = ["".join(pair) for pair in product("bcdfghjklmnprstvwz", "aeiou")]
CODAS = "kmnprtx"


class Corpus(NamedTuple):
    """Tip `i` has the content words `words[offsets[i]:offsets[i + 1]]`, numbered without gaps."""

    users: Int32Array
    venues: Int32Array
    sentiments: np.ndarray  # 0 negative, 1 neutral, 2 positive
    times: Float64Array
    offsets: Int64Array
    words: Int32Array
    topics: Int32Array  # each word's planted topic, or NO_TOPIC
    ranks: Int64Array  # each word id's rank in the whole language, the same in every batch


class Stream:
    """A generator whose numbers of users and venues suit `size` tips. Calls continue it."""

    def __init__(
        self,
        size: int,
        seed: int = 0,
        topics: int = 50,
        users: int | None = None,
        venues: int | None = None,
    ) -> None:
        self.topics = topics
        self.users = users or max(size // 5, 10)
        self.venues = venues or max(size // 20, 5)
        self._rng = rng = np.random.default_rng(seed)
        self._user_topics = self._sample_zipf(topics, (self.users, 2), head=10).astype(np.int32)
        self._venue_topics = self._sample_zipf(topics, (self.venues, 4), head=10).astype(np.int32)
        self._venue_words = self._sample_unbounded_zipf((self.venues, 4), head=2000)
        self._user_sentiments = rng.normal(0.6, 0.7, self.users)
        self._generated_count = 0

    def generate_corpus(self, count: int) -> Corpus:
        """The next tips as token arrays, with no text made."""
        rng = self._rng
        users = self._sample_zipf(self.users, count, head=self.users / 50).astype(np.int32)
        venues = self._sample_zipf(self.venues, count, head=self.venues / 50).astype(np.int32)
        sentiments = np.digitize(self._user_sentiments[users] + rng.normal(size=count), (-0.8, 0.3))
        lengths = rng.negative_binomial(2, 2 / (CONTENT_WORDS + 1), count) + 1
        ranks, topics = self._draw_words(np.repeat(users, lengths), np.repeat(venues, lengths))
        distinct_ranks, words = np.unique(ranks, return_inverse=True)
        times = START + INTERVAL_SECONDS * np.arange(
            self._generated_count, self._generated_count + count, dtype=float
        )
        self._generated_count += count
        return Corpus(
            users=users,
            venues=venues,
            sentiments=sentiments.astype(np.int8),
            times=times,
            offsets=np.concatenate([[0], np.cumsum(lengths)]),
            words=words.astype(np.int32),
            topics=topics,
            ranks=distinct_ranks,
        )

    def generate_tips(self, count: int) -> pa.Table:
        """The next tips: id, user, venue and text as strings, time in epoch seconds."""
        corpus = self.generate_corpus(count)
        sentiment_words = pa.array(" ".join(SENTIMENT_WORDS).split())
        sentiment_word = sentiment_words.take(
            corpus.sentiments * 10 + self._sample_zipf(10, count, head=2)
        )
        opening = pc.utf8_capitalize(sentiment_word)
        text = join_strings(
            opening, " ", self._generate_text(corpus), self._sample_strings(ENDINGS, count)
        )
        venues = format_ids("v", corpus.venues)
        return self._build_table("t", corpus, venue=venues, text=text)

    def generate_tweets(self, count: int) -> pa.Table:
        """The next tweets: id, user, text and time, and `label`, true of a planted suggestion."""
        corpus = self.generate_corpus(count)
        label = self._rng.random(count) < SUGGESTION_FRACTION
        requests, remarks = (
            self._sample_strings(phrases.split("|"), count) for phrases in (REQUESTS, REMARKS)
        )
        target = format_ids("@brand", self._sample_zipf(200, count, head=2))
        aspect = spell_word(self._sample_unbounded_zipf(count, head=100))
        text = join_strings(
            *(target, " ", pc.if_else(label, requests, remarks), " ", aspect, ", "),
            *(
                self._generate_text(corpus),
                self._sample_strings(ENDINGS, count),
                self._sample_strings(TRAILERS, count),
            ),
        )
        return self._build_table("w", corpus, text=text, label=label)

    def _draw_words(self, users: Int32Array, venues: Int32Array) -> tuple[Int64Array, Int32Array]:
        count = len(users)
        switches = np.digitize(self._rng.random(count), np.cumsum(SWITCH_PROBABILITIES[:-1]))
        preference_rank = self._sample_zipf(4, count, head=0.5)
        topics = np.where(
            switches == 2,
            self._user_topics[users, preference_rank // 2],
            self._venue_topics[venues, preference_rank],
        )
        # Ranks are assigned to the topics round-robin, after the common words.
        first = len(COMMON_WORDS.split())
        ranks = first + self._sample_unbounded_zipf(count, head=6) * self.topics + topics
        common, own = switches == 0, switches == 1
        ranks[common] = self._sample_unbounded_zipf(int(common.sum()), head=25)
        ranks[own] = self._venue_words[venues[own], preference_rank[own]]
        return ranks, np.where(common | own, np.int32(NO_TOPIC), topics)

    def _generate_text(self, corpus: Corpus) -> pa.Array:
        """Each tip's words, two in three of them after a stop word."""
        count, stops = len(corpus.words), [f"{word} " for word in STOP_WORDS.split()]
        before = self._sample_zipf(len(stops), count, head=2)
        before[self._rng.random(count) < 1 / 3] = len(stops)
        words = join_strings(
            pa.array([*stops, ""]).take(before), spell_word(corpus.ranks).take(corpus.words)
        )
        return pc.binary_join(pa.LargeListArray.from_arrays(corpus.offsets, words), " ")

    def _build_table(self, prefix: str, corpus: Corpus, **columns: object) -> pa.Table:
        ids = format_ids(
            prefix, np.arange(self._generated_count - len(corpus.users), self._generated_count)
        )
        users = format_ids("u", corpus.users)
        return pa.table({"id": ids, "user": users, **columns, "time": corpus.times})

    def _sample_strings(self, choices: list[str] | tuple[str, ...], count: int) -> pa.Array:
        return pa.array(choices).take(self._rng.integers(len(choices), size=count))

    def _sample_zipf(self, ranks: int, shape: int | tuple[int, int], head: float) -> Int64Array:
        """Ranks below `ranks`, with probability falling as 1 / (rank + head)."""
        samples = head * ((1 + ranks / head) ** self._rng.random(shape) - 1)
        return np.minimum(samples.astype(np.int64), ranks - 1)

    def _sample_unbounded_zipf(self, shape: int | tuple[int, int], head: float) -> Int64Array:
        """Ranks with probability falling as (rank + head) ** -1.85."""
        return np.minimum(head * self._rng.pareto(0.85, shape), 1e12).astype(np.int64)


def spell_word(ranks: Int64Array) -> pa.Array:
    """A different pronounceable word for each rank; rarer words are longer, the first English."""
    common, syllables = COMMON_WORDS.split(), pa.array([*SYLLABLES, ""])
    quotient, coda = np.divmod(ranks, len(CODAS))
    parts = [pa.array(list(CODAS)).take(coda)]
    while len(parts) < 3 or quotient.any():
        ended = (quotient == 0) & (len(parts) >= 3)
        quotient, digit = np.divmod(quotient, len(SYLLABLES))
        parts.append(syllables.take(np.where(ended, len(SYLLABLES), digit)))
    english = pa.array(common).take(np.minimum(ranks, len(common) - 1))
    return pc.if_else(ranks < len(common), english, join_strings(*parts[1:], parts[0]))


def format_ids(prefix: str, numbers: Int32Array | Int64Array) -> pa.Array:
    return join_strings(prefix, pa.array(numbers).cast(pa.string()))


def join_strings(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def encode_events(table: pa.Table) -> list[bytes]:
    """Tips or tweets as a producer would send them."""
    timestamps = table["time"].cast(pa.int64()).cast(pa.timestamp("s")).cast(pa.string())
    times = join_strings(pc.replace_substring(timestamps, " ", "T"), "Z")
    fields = [name for name in table.column_names if name not in ("label", "time")]
    events = table.select(fields).append_column("time", times)
    # orjson's results keep their unused capacity, which would be several times the events' size.
    return [
        bytes(memoryview(orjson.dumps(event)))
        for batch in events.to_batches(10_000)
        for event in batch.to_pylist()
    ]
