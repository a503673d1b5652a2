"""The controls that make each alert durable and unique."""

from typing import Literal

from pydantic import BaseModel, Field

from classifier.inbox.edits import Hash
from streams.events.timestamps import MAX_EPOCH_SECONDS

AlertKind = Literal["theme", "complaints"]


class AlertRecord(BaseModel, allow_inf_nan=False):
    """An alert without its texts, so that a deletion leaves nothing to erase."""

    alert_id: str
    kind: AlertKind
    #: The theme's id, or for all complaints the scope's hash.
    subject: Hash
    time: float = Field(ge=0, lt=MAX_EPOCH_SECONDS)
    since: float = Field(ge=0, lt=MAX_EPOCH_SECONDS)
    author_count: int
    expected_author_count: float
    p_value: float
    #: The `row_key` of each quote.
    quote_keys: list[Hash]


class AlertDelivery(BaseModel):
    """The webhook has accepted an alert."""

    delivered_alert_id: str
