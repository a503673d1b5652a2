"""Computes the annotation columns that are stored, row-aligned, with retained tips and tweets."""

import numpy as np
import pyarrow as pa

from classifier.annotations.annotator import Annotator
from classifier.annotations.encoder import Encoder
from classifier.aspects import find_aspects
from language.sentiment import Lexicon
from language.texts import Texts
from language.tokens import tokenize_texts
from streams import metrics
from streams.pipeline.reloading_classifier import ReloadingClassifier
from streams.pipeline.venue_matching import VenueMatcher
from streams.state.corrections import Corrections
from streams.state.segment import Segment
from streams.state.tables import get_mask, set_columns

#: The event types that have annotations.
ANNOTATED_TYPES: tuple[str, ...] = ("tips", "tweets")
#: An `annotator_version` that no annotator has, so that the row is annotated again.
STALE_VERSION = 0
#: Whether a row has been written to `suggestion-tweets`, and to `annotated-events`.
OUTPUT_FLAGS = ("is_suggestion_written", "is_annotation_written")


class EventAnnotator:
    """Adds a row's pipeline columns to those of `ANNOTATION_SCHEMA`. For the worker thread only."""

    def __init__(
        self,
        classifier: ReloadingClassifier,
        encoder: Encoder | None,
        lexicon: Lexicon,
        venues: VenueMatcher,
    ) -> None:
        self._classifier, self.venues = classifier, venues
        self.corrections = Corrections([])
        self._annotator = Annotator(classifier.get_annotator_model(), encoder, lexicon)

    def get_annotator(self) -> Annotator:
        """Return the annotator of the current classifier file. It is thread-safe."""
        annotator = self._annotator
        if (model := self._classifier.get_annotator_model()) is not annotator.model:
            self._annotator = Annotator(model, annotator.encoder, annotator.lexicon)
        return self._annotator

    def get_version(self) -> int:
        """Return the `annotator_version` that `annotate` writes now."""
        return _parse_version(self.get_annotator())

    def annotate(self, event_type: str, events: pa.Table) -> pa.Table:
        """Run stage 1, and return one row for each event, with a fixed schema for `event_type`.

        `events` may be empty, and has the old annotation columns too when it is annotated again.
        """
        with metrics.STAGES.labels("classify").time():
            annotations = self.get_annotator().annotate_stage1(Texts.from_arrow(events["text"]))
            return self.add_pipeline_columns(event_type, events, annotations)

    def add_pipeline_columns(
        self, event_type: str, events: pa.Table, annotations: pa.Table
    ) -> pa.Table:
        """Complete the current annotator's `annotations` of `events`, from either stage."""
        annotations = self.corrections.override_annotations(
            events["text"], annotations, self._annotator
        )
        versions = np.full(len(events), _parse_version(self._annotator), np.int64)
        flags = {
            name: events[name] if name in events.column_names else np.zeros(len(events), np.bool_)
            for name in OUTPUT_FLAGS
        }
        annotations = set_columns(annotations, annotator_version=versions, **flags)
        if event_type == "tips":
            return annotations
        is_suggestion = get_mask(annotations["is_suggestion"])
        texts = Texts.from_arrow(events["text"].filter(is_suggestion))
        indices = pa.array(np.cumsum(is_suggestion) - 1, mask=~is_suggestion)
        targets, aspects = (
            pa.array(strings, pa.string()).take(indices)
            for strings in find_aspects(texts, tokenize_texts(texts), np.arange(texts.size))
        )
        venues = self.venues.match_venues(events, targets)
        return set_columns(
            annotations,
            target=targets,
            aspect=aspects,
            venue=venues["venue"],
            venue_hash=venues["venue_hash"],
        )

    def complete_annotations(self, event_type: str, segment: Segment) -> None:
        """Add the columns that a segment from an older checkpoint lacks, and mark it stale.

        Stored columns keep their values, because the stored topic assignments depend on them.
        """
        if event_type not in ANNOTATED_TYPES:
            return
        stored = pa.table({}) if segment.annotations is None else segment.annotations
        schema = self.annotate(event_type, segment.events.slice(0, 0)).schema
        if stored.schema != schema:
            columns = {field.name: stored[field.name] for field in schema if field in stored.schema}
            columns["annotator_version"] = np.full(len(segment.events), STALE_VERSION, np.int64)
            segment.set_annotations(
                set_columns(self.annotate(event_type, segment.events), **columns)
            )


def _parse_version(annotator: Annotator) -> int:
    return int(annotator.version[:15], 16)
