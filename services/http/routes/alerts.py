"""Alerts: themes and complaints that have risen beyond chance."""

import math
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from classifier.inbox.results import Filters
from services.http.backend import BackendDependency
from services.http.inbox import lock_inbox
from services.http.responses import json_response
from services.http.schemas import MAX_PAGE_SIZE, QueryId, QueryTime
from streams.alerts import Alert, describe_alerts
from streams.view.responses import Versioned


class AlertQuery(BaseModel):
    target: QueryId = Field("", description="To whom; case and @ aside.", examples=["@acme"])
    venue: QueryId = Field("", description="The venue that the texts are about.")
    since: QueryTime = Field(None, description="Raised from this time on.")
    until: QueryTime = Field(None, description="Raised before this time.")
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE, description="The maximum number of results.")


class Alerts(Versioned):
    alerts: list[Alert]
    total: int


router = APIRouter(prefix="/v1", tags=["Inbox"])


@router.get("/alerts", response_model=Alerts)
def list_alerts(query: Annotated[AlertQuery, Query()], backend: BackendDependency) -> Response:
    """The alerts, newest first, with their evidence."""
    since, until = query.since or 0, math.inf if query.until is None else query.until
    filters = Filters(target=query.target or None, venue=query.venue or None)
    with lock_inbox(backend) as (inbox, version):
        records = backend.model_client.reader.inbox.alert_records[::-1]
        quote_keys = np.array([key for record in records for key in record.quote_keys], np.uint64)
        row_keys = inbox.get_array("row_key")[inbox.select_rows(filters, needs_clusters=False)]
        matching_keys = set(quote_keys[np.isin(quote_keys, row_keys)].tolist())
        records = [
            record
            for record in records
            if since <= record.time < until and not matching_keys.isdisjoint(record.quote_keys)
        ]
        alerts = describe_alerts(inbox, records[: query.limit])
    return json_response({"alerts": alerts, "total": len(records), **version})
