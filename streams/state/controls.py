"""The records of the `controls` topic, which every worker reads in full."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, TypeAdapter, model_validator

from classifier.inbox.edits import ThemeEdit
from sampler.config import MAX_TOPICS
from sampler.summaries.names import AnchoredName
from streams.log import Log, Message
from streams.state.alert_controls import AlertDelivery, AlertRecord
from streams.state.model_config import ModelConfigUpdate

#: What the hashes of a deletion set identify. "events", "texts" and "originals" are derived from
#: deleted rows: the row with its author, its text for corrections, and its text for retweets.
DeletionSet = Literal[
    "users", "handles", "tip_ids", "tip_keys", "tweet_ids", "events", "texts", "originals"
]


class NameTopic(BaseModel):
    """Set the name `id`; an empty `name` removes it. A rebuild removes all names.

    The name labels whichever topic has its anchor `words`. Format 1 had neither those nor `id`.
    """

    topic: int = Field(ge=0, lt=MAX_TOPICS)
    name: str = Field(max_length=100)
    id: str | None = Field(None, max_length=32)
    words: tuple[str, ...] = Field((), max_length=100)

    def to_anchored_name(self) -> AnchoredName:
        return AnchoredName(self.id or str(self.topic), self.topic, self.name, self.words)


class Rebuild(BaseModel):
    """Refit the topic model from the retained tips."""

    rebuild: ModelConfigUpdate


class Tombstones(BaseModel):
    """Hashes of deleted data, so that the deletion holds on other workers and after a replay."""

    deletion_set: DeletionSet
    hashes: list[Annotated[int, Field(ge=0, lt=1 << 64)]]
    #: For each hash, the time in seconds up to which events are deleted.
    cutoffs: list[Annotated[float, Field(ge=0, allow_inf_nan=False)]]

    @model_validator(mode="after")
    def _check_lengths(self) -> Self:
        if len(self.hashes) != len(self.cutoffs):
            raise ValueError("hashes and cutoffs must have equal lengths")
        return self


class TopicLayout(BaseModel):
    """A topic's id and partition count when a worker first read it."""

    event_type: str
    topic_id: str
    partition_count: int = Field(ge=1)


#: Each member has a required field that no other has.
Control = NameTopic | Rebuild | Tombstones | TopicLayout | ThemeEdit | AlertRecord | AlertDelivery
CONTROL_ADAPTER: TypeAdapter[Control] = TypeAdapter(Control)


def encode_control(control: Control) -> Message:
    return b"control", control.model_dump_json(exclude_none=True).encode()


def append_control(log: Log, control: Control) -> None:
    log.append("controls", [encode_control(control)])
