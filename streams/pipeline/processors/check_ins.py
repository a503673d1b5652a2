"""Check-ins, which are answered with a prediction and prompts, and not retained."""

import orjson
import pyarrow as pa

from streams import metrics
from streams.pipeline import deletion_rules
from streams.pipeline.batch import Batch
from streams.pipeline.processors.base import Processor, ProcessorContext
from streams.state.partition import PartitionState
from streams.state.tables import add_hash_columns


class CheckInProcessor(Processor):
    deletion_rules = deletion_rules.CHECK_IN_RULES

    def prepare_events(self, events: pa.Table) -> pa.Table:
        return add_hash_columns(events, "user")

    def process_batch(self, context: ProcessorContext, state: PartitionState, batch: Batch) -> None:
        with metrics.STAGES.labels("answer").time():
            events = self.drop_deleted(context, state, self.prepare_events(batch.events))
            rows = events.select(["id", "user", "venue"]).to_pylist()
            pairs = [(row["user"], row["venue"]) for row in rows]
            predictions, prompts = context.get_served_model()
            answers = zip(
                rows, predictions.predict(pairs), prompts.suggest_prompts(pairs), strict=True
            )
            context.outbox.put(
                "topic-suggestions",
                (
                    (row["user"].encode(), orjson.dumps({**row, **prompt, **prediction}))
                    for row, prediction, prompt in answers
                ),
            )
        super().process_batch(context, state, batch)
