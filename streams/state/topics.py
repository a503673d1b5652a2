"""The topic model, and the mapping between retained rows and its documents."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from language.arrays import BoolArray, Int32Array, Int64Array, append_array
from language.sentiment import Lexicon
from language.texts import Texts
from sampler.config import TopicModelConfig
from sampler.model import Assignments, Tips, TopicModel
from streams.state.model_config import ModelConfig
from streams.state.tables import get_mask

#: The event types whose rows can be documents.
DOCUMENT_TYPES = ("tips", "tweets")


def mark_documents(event_type: str, rows: pa.Table) -> BoolArray:
    """Flag the rows that the model learns: all tips, and suggestions that have a venue."""
    if event_type == "tweets":
        return get_mask(rows["is_suggestion"]) & get_mask(rows["venue"].is_valid())
    return np.full(len(rows), event_type == "tips")


class TopicState:
    """`saved_state` is an earlier `TopicModel.export_state()` for the same `config`."""

    def __init__(
        self, config: ModelConfig, options: TopicModelConfig, saved_state: dict[str, Any] | None
    ) -> None:
        self.config = config
        self.lexicon = Lexicon(config.lexicon, config.replace_lexicon)
        self.model = TopicModel(
            replace(options, model=config.model, topic_count=config.topics),
            self.lexicon,
            saved_state,
        )
        self.document_count = 0
        #: Incremented whenever the model changes.
        self.version = 0
        #: The row id of each document id.
        self.row_ids: Int64Array = np.empty(0, np.int64)

    @property
    def needs_compaction(self) -> bool:
        """Whether enough documents were removed for a new model to free significant memory."""
        removed_count = len(self.model) - self.document_count
        divisor = 20 if self.model.is_admission_restricted else 4
        return removed_count > 1000 + self.document_count // divisor

    def add_documents(
        self, event_type: str, rows: pa.Table, assignments: Assignments | None = None
    ) -> Int32Array:
        """Learn the rows that are documents, and return each row's document id or -1."""
        document_ids = np.full(len(rows), -1, np.int32)
        if (is_document := mark_documents(event_type, rows)).any():
            rows = rows if is_document.all() else rows.filter(is_document)
            document_ids[is_document] = len(self.model) + np.arange(len(rows))
            users, venues, times = (
                rows[name].to_numpy() for name in ("user_hash", "venue_hash", "time")
            )
            tips = Tips(
                users, venues, Texts.from_arrow(rows["text"]), times, get_mask(rows["is_dated"])
            )
            self.model.partial_fit(tips, assignments)
            self.row_ids = append_array(self.row_ids, rows["row_id"].to_numpy())
            self.document_count += len(rows)
            self.version += 1
        return document_ids

    def remove_documents(self, document_ids: Int32Array) -> None:
        """Remove the documents from the model. Negative ids are ignored."""
        if len(document_ids := document_ids[document_ids >= 0]):
            self.model.remove_documents(document_ids)
            self.document_count -= len(document_ids)
            self.version += 1

    def run_background_step(self, seconds: float) -> bool:
        """Resample or train for about `seconds`, and return whether the model changed."""
        if self.model.is_idle:
            return False
        has_changed = self.model.run_background_step(seconds) or self.model.is_idle
        self.version += has_changed
        return has_changed
