"""Selects and formats the quotes that support a highlight, and a venue's example tips."""

import math
import re
from collections.abc import Iterator

import numpy as np

from classifier.reports.evidence import QUOTE_COLUMNS, Evidence, encode_keys, mark_first
from classifier.reports.periods import to_datetime
from classifier.reports.results import ExampleTip, QuotePage, TipQuote
from language.arrays import Int64Array, select_top_k_per_group
from language.sentiment import SENTIMENTS
from language.texts import Texts

#: The names of the values of `polarity`.
POLARITIES = (*SENTIMENTS, "suggestion")
#: A quote is the phrase's sentence. A very short sentence is quoted with its tip, if that is short.
MIN_SENTENCE_CHARACTERS, MAX_CONTEXT_CHARACTERS = 20, 120
EXAMPLES_PER_SENTIMENT = 2
#: Tips of a length in this range are preferred as examples.
MIN_EXAMPLE_BYTES, MAX_EXAMPLE_BYTES = 20, 240
#: Bounds the search when many tips share the quoted sentence.
MAX_RANKED_TIPS = 150
#: The author's rank, the inverted bits of the probability, and the tip's key, in hexadecimal.
CURSOR_PATTERN = r"^[0-9a-f]{32}$"

_SENTENCE_END = re.compile(r"[.!?]\s|\n")
_SENTENCE_REST = re.compile(r".*?(?:[.!?]+(?=\s|$)|$)", re.MULTILINE)
_NON_WORD = re.compile(r"\W+")


def select_quotes(evidence: Evidence, rows: Int64Array, limit: int) -> list[TipQuote]:
    """Quote up to `limit` of the opinions `rows`: the most confident first, no author twice."""
    tips = evidence.tip_indices[rows]
    order = _rank_descending(evidence, tips, evidence.opinions["probability"][rows])
    quotes: dict[str, TipQuote] = {}
    for row in rows[order]:
        quote = _format_quote(evidence, row, is_whole=False)
        quotes.setdefault(_NON_WORD.sub("", quote["text"].casefold()), quote)
        if len(quotes) == limit:
            break
    return list(quotes.values())


def page_quotes(evidence: Evidence, rows: Int64Array, limit: int, cursor: str | None) -> QuotePage:
    """Return the whole tips of the opinions `rows` that follow `cursor`, each text once.

    Every author's most confident quote comes before any author's second one.
    """
    tips = evidence.tip_indices[rows]
    order = np.lexsort((evidence.tips["key"][tips], -evidence.opinions["probability"][rows]))
    order = order[mark_first(encode_keys(evidence.tips["text_hash"][tips[order]]))]
    rows, tips = rows[order], tips[order]
    indices, ranks = select_top_k_per_group(
        evidence.authors[tips], -np.arange(len(rows)), len(rows)
    )
    positions = np.empty(len(rows), [("rank", ">u4"), ("probability", ">u4"), ("key", ">u8")])
    positions["rank"][indices], positions["key"] = ranks, evidence.tips["key"][tips]
    positions["probability"] = ~evidence.opinions["probability"][rows].view(np.uint32)
    order = np.argsort(positions["rank"], kind="stable")
    keys = positions[order].view("S16")
    start = int(np.searchsorted(keys, bytes.fromhex(cursor), "right")) if cursor else 0
    end = start + limit
    return QuotePage(
        quotes=[_format_quote(evidence, row, is_whole=True) for row in rows[order[start:end]]],
        total=len(rows),
        next_cursor=keys[end - 1 : end].tobytes().hex() if end < len(rows) else None,
    )


def iter_examples(evidence: Evidence) -> Iterator[ExampleTip]:
    """Yield the clearest texts of each sentiment, by different authors."""
    lengths = np.diff(Texts.from_arrow(evidence.tips["text"]).offsets)
    is_preferred = (lengths >= MIN_EXAMPLE_BYTES) & (lengths <= MAX_EXAMPLE_BYTES)
    is_preferred &= evidence.is_tip
    magnitudes = np.abs(evidence.tips["sentiment_score"])
    for sentiment, name in enumerate(SENTIMENTS):
        tips = np.flatnonzero(evidence.tips["sentiment"] == sentiment)
        scores = is_preferred[tips] + magnitudes[tips] * (-1 if name == "neutral" else 1)
        order = _rank_descending(evidence, tips, scores)
        for text in evidence.tips["text"].take(tips[order[:EXAMPLES_PER_SENTIMENT]]).to_pylist():
            yield ExampleTip(text=text, sentiment=name)


def _rank_descending(evidence: Evidence, tips: Int64Array, scores: np.ndarray) -> Int64Array:
    """Return up to MAX_RANKED_TIPS indices into `tips`, the highest score first.

    Each author and each text is ranked once, so that neither can displace others.
    """
    order = np.lexsort((evidence.tips["key"][tips], -scores))
    for hashes in (evidence.tips["user_hash"], evidence.tips["text_hash"]):
        order = order[mark_first(encode_keys(hashes[tips[order]]))]
    return order[:MAX_RANKED_TIPS]


def _format_quote(evidence: Evidence, row: int, is_whole: bool) -> TipQuote:
    tips, opinions, tip = evidence.tips, evidence.opinions, evidence.tip_indices[row]
    text, start, end = tips["text"][tip].as_py(), *(opinions[name][row] for name in QUOTE_COLUMNS)
    data = text.encode()
    before, phrase, after = (
        part.decode(errors="ignore") for part in (data[:start], data[start:end], data[end:])
    )
    if not is_whole:
        before = _SENTENCE_END.split(before)[-1]
        after = "" if phrase.endswith(tuple(".!?")) else _SENTENCE_REST.findall(after)[0]
        before, after = (part * (len(part) <= MAX_CONTEXT_CHARACTERS) for part in (before, after))
        sentence = (before + phrase + after).strip()
        if len(sentence) >= MIN_SENTENCE_CHARACTERS or len(text) > MAX_CONTEXT_CHARACTERS:
            text = sentence
    time, rating = float(tips["time"][tip]), float(tips["rating"][tip])
    return TipQuote(
        text=text,
        phrase=phrase.strip(),
        time=None if math.isnan(time) else to_datetime(time),
        tip_id=tips["id"][tip].as_py() or None,
        rating=None if math.isnan(rating) else rating,
        polarity=POLARITIES[opinions["polarity"][row]],
        probability=round(float(opinions["probability"][row]), 4),
    )
