"""The records of `annotated-events`: their type, and their encoding from retained rows."""

from collections import defaultdict
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ConfigDict, Field, with_config

# Pydantic rejects typing.TypedDict before Python 3.12.
from typing_extensions import TypedDict

from classifier.inbox.results import Source
from classifier.inbox.rows import RowType
from classifier.reports.evidence import INPUT_COLUMNS, SUGGESTION, Evidence, extract_evidence
from language.sentiment import SENTIMENTS
from sampler.config import MAX_TOPICS, VENUE_UNIGRAM
from sampler.gibbs.switches import get_switch, get_topic
from sampler.model import TopicModel
from streams.events.ingestion import KEY_FIELDS
from streams.log import Message
from streams.pipeline.suggestions import redact_column
from streams.state.tables import Column, conform_table, set_columns

#: These keep a record under Kafka's default size limit.
MAX_OPINIONS, MAX_QUOTE_CHARACTERS = 100, 500
THEME_COLUMNS = ("key", "source", "type", "theme", "theme_label", "group", "group_label")

_STRING_FIELDS = ("id", "user", "venue", "handle", "retweeted_id", "retweeted_user")
_Polarity = Literal["negative", "neutral", "positive"]
_Probability = Annotated[float, Field(ge=0, le=1)]


class EventTopic(TypedDict):
    id: int
    label: str
    proportion: Annotated[_Probability, Field(description="Of the words that have a topic.")]


class EventOpinion(TypedDict):
    category: str
    polarity: _Polarity
    term: str | None
    quote: str
    probability: _Probability


class EventTheme(TypedDict):
    type: RowType
    id: str
    label: str | None
    group: str
    group_label: str | None


_EXAMPLE: dict[str, Any] = dict.fromkeys(_STRING_FIELDS) | {
    "source": "tip",
    "id": "t1",
    "user": "u1",
    "venue": "v1",
    "time": "2027-01-02T10:00:00Z",
    "text": "The chowder was cold.",
    "rating": 2.0,
    "topics": [{"id": 4, "label": "clam chowder, oysters", "proportion": 1.0}],
    "sentiment": "negative",
    "is_suggestion": False,
    "suggestion_probability": 0.01,
    "is_complaint": True,
    "complaint_probability": 0.97,
    "opinions": [
        {
            "category": "food",
            "polarity": "negative",
            "term": "chowder",
            "quote": "The chowder was cold",
            "probability": 0.95,
        }
    ],
    "themes": [
        {
            "type": "complaint",
            "id": "t5c1e0a77d2b94f30",
            "label": "cold chowder",
            "group": "g5c1e93b0c4a1d682",
            "group_label": "cold chowder",
        }
    ],
    "passthrough": {"order_id": 1042},
}


@with_config(ConfigDict(json_schema_extra={"examples": [_EXAMPLE]}))
class AnnotatedEvent(TypedDict):
    """A tip or tweet with its analysis. An edit or a crash writes another with the same id."""

    source: Source
    id: str | None
    user: str | None
    venue: str | None
    handle: str | None
    retweeted_id: str | None
    retweeted_user: str | None
    time: Annotated[str, Field(json_schema_extra={"format": "date-time"})]
    text: Annotated[str, Field(description="Phone numbers and e-mail addresses are masked.")]
    rating: float | None
    topics: Annotated[list[EventTopic], Field(description="By decreasing proportion.")]
    sentiment: _Polarity
    is_suggestion: bool
    suggestion_probability: _Probability
    is_complaint: bool
    complaint_probability: _Probability
    opinions: list[EventOpinion]
    themes: Annotated[list[EventTheme], Field(description="At most one of each type.")]
    passthrough: Annotated[dict[str, Any] | None, Field(description="Copied from the input.")]


class Labels(NamedTuple):
    """What the published view adds to retained rows."""

    #: By topic id, for the topics that are in use.
    topics: dict[int, str]
    #: THEME_COLUMNS of each suggestion and complaint.
    themes: pa.Table


def encode_annotated_events(
    event_type: str, rows: pa.Table, model: TopicModel, labels: Labels
) -> list[Message]:
    """Return an `AnnotatedEvent` for each of the retained `rows`, keyed as `event_type` is."""
    source, row_count = event_type.removesuffix("s"), len(rows)
    # Evidence omits a tweet's opinions, so every row is passed as a tip.
    evidence = extract_evidence(
        set_columns(rows.select(INPUT_COLUMNS), is_tweet=np.zeros(row_count, np.bool_))
    )
    microseconds = (rows["time"].to_numpy() * 1e6).astype("datetime64[us]")
    events = set_columns(
        conform_table(rows, pa.schema(dict.fromkeys(_STRING_FIELDS, pa.string()))),
        source=pa.repeat(source, row_count),
        time=np.datetime_as_string(microseconds, timezone="UTC"),
        text=evidence.tips["text"],
        rating=rows["rating"],
        sentiment=pa.array(SENTIMENTS).take(rows["sentiment"]),
        is_suggestion=rows["is_suggestion"],
        suggestion_probability=_round_probabilities(rows["suggestion_probability"]),
        is_complaint=rows["is_complaint"],
        complaint_probability=_round_probabilities(rows["complaint_probability"]),
        passthrough=rows["passthrough"],
    ).to_pylist()
    topics, opinions = _list_topics(rows, model, labels.topics), _list_opinions(evidence)
    themes, messages = _list_themes(rows, source, labels.themes), list[Message]()
    for index, event in enumerate(events):
        event.update(topics=topics[index], opinions=opinions[index], themes=themes[index])
        if event["passthrough"]:
            event["passthrough"] = orjson.Fragment(event["passthrough"])
        key = event[KEY_FIELDS[event_type]]
        messages.append((key.encode() if key else None, orjson.dumps(event)))
    return messages


def _list_topics(rows: pa.Table, model: TopicModel, labels: dict[int, str]) -> dict[int, list[Any]]:
    """Count the tokens of each row by assigned topic. A unigram token has no topic."""
    document_ids = rows["document_id"].to_numpy()
    offsets, assignments = model.get_assignments(document_ids[document_ids >= 0])
    indices = np.repeat(np.flatnonzero(document_ids >= 0), np.diff(offsets))
    topics = get_topic(assignments)
    mask = (get_switch(assignments) < VENUE_UNIGRAM) & np.isin(topics, list(labels))
    cells, counts = np.unique((indices * MAX_TOPICS + topics)[mask], return_counts=True)
    cell_rows, cell_topics = np.divmod(cells, MAX_TOPICS)
    columns = {
        "id": cell_topics,
        "label": [labels[topic] for topic in cell_topics.tolist()],
        "proportion": (counts / np.bincount(indices[mask])[cell_rows]).round(4),
    }
    order = np.argsort(-counts, kind="stable")
    return _group_by_row(cell_rows[order], pa.table(columns).take(order))


def _list_opinions(evidence: Evidence) -> dict[int, list[Any]]:
    opinions = evidence.opinions
    indices = np.flatnonzero(opinions["polarity"] != SUGGESTION)
    parents = evidence.tip_indices[indices]
    indices = indices[np.arange(len(parents)) - parents.searchsorted(parents) < MAX_OPINIONS]
    terms, quotes = (
        pc.utf8_slice_codeunits(strings, 0, MAX_QUOTE_CHARACTERS)
        for strings in (
            redact_column(opinions["term"].take(indices)),
            evidence.get_clauses(indices),
        )
    )
    columns = {
        "category": opinions["category"].take(indices),
        "polarity": pa.array(SENTIMENTS).take(opinions["polarity"][indices]),
        "term": pc.if_else(pc.equal(terms, ""), None, terms),
        "quote": quotes,
        "probability": _round_probabilities(opinions["probability"][indices]),
    }
    return _group_by_row(evidence.tip_indices[indices], pa.table(columns))


def _list_themes(rows: pa.Table, source: str, themes: pa.Table) -> dict[int, list[Any]]:
    indices = pc.index_in(themes["key"], rows["key"])
    mask = pc.and_(indices.is_valid(), pc.equal(themes["source"], source))
    themes = themes.drop_columns(["key", "source"]).filter(mask)
    themes = themes.rename_columns({"theme": "id", "theme_label": "label"})
    return _group_by_row(indices.filter(mask).to_numpy(), themes)


def _group_by_row(row_indices: np.ndarray, items: pa.Table) -> dict[int, list[Any]]:
    lists = defaultdict(list)
    for index, item in zip(row_indices.tolist(), items.to_pylist(), strict=True):
        lists[index].append(item)
    return lists


def _round_probabilities(probabilities: Column | np.ndarray) -> np.ndarray:
    return np.asarray(probabilities).astype(np.float64).round(4)
