"""ASGI middleware that answers concurrent single lookups with one view read and one prediction."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import unquote_plus

from pydantic import ValidationError
from starlette.types import ASGIApp, Receive, Scope, Send

from services.http import metrics
from services.http.model_client import ModelClient
from services.http.routes.topics import LookupQuery
from streams.errors import DependencyUnavailableError

LOOKUP_PATH = "/v1/suggestions/topics"
MAX_BATCH_SIZE = 256

#: Gives the request metrics the same route label as FastAPI's route does.
_ROUTE = SimpleNamespace(path_format=LOOKUP_PATH)


def parse_lookup(query_string: bytes) -> LookupQuery | None:
    """Parse a query string as FastAPI does, in a fraction of its time. None if it is invalid."""
    text = query_string.decode("latin-1")
    fields = [field.partition("=") for field in text.split("&") if field]
    if "%" in text or "+" in text:
        values = {unquote_plus(name): unquote_plus(value) for name, _, value in fields}
    else:
        values = {name: value for name, _, value in fields}
    try:
        return LookupQuery.model_validate(values)
    except ValidationError:
        return None


class LookupBatcher:
    """Lookups that arrive during one batch form the next, so that none waits for a timer.

    Two cases go to the same route in `app`: an invalid query, which it rejects, and an unavailable
    view, for which it has the stale cache. Any other error propagates.
    """

    def __init__(self, app: ASGIApp, model_client: ModelClient) -> None:
        self._app, self._model_client = app, model_client
        self._executor = ThreadPoolExecutor(1, "lookups")
        self._pending: list[tuple[LookupQuery, asyncio.Future[bytes | None]]] = []
        self._task: asyncio.Task[None] | None = None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_lookup = scope["path"] == LOOKUP_PATH and scope["method"] == "GET"
        lookup = parse_lookup(scope["query_string"]) if is_lookup else None
        if lookup:
            scope["route"] = _ROUTE
        if not lookup or not (body := await self._submit_lookup(lookup)):
            await self._app(scope, receive, send)
            return
        headers = [(b"content-length", b"%d" % len(body)), (b"content-type", b"application/json")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _submit_lookup(self, lookup: LookupQuery) -> asyncio.Future[bytes | None]:
        future: asyncio.Future[bytes | None] = asyncio.Future()
        self._pending.append((lookup, future))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._process_pending())
        return future

    async def _process_pending(self) -> None:
        loop = asyncio.get_running_loop()
        while self._pending:
            lookups, futures = zip(*self._pending[:MAX_BATCH_SIZE], strict=True)
            del self._pending[:MAX_BATCH_SIZE]
            batch = loop.run_in_executor(self._executor, self._predict_batch, lookups)
            await asyncio.wait([batch])
            error = batch.exception()
            for index, future in enumerate(futures):
                if future.cancelled():
                    continue
                if error:
                    future.set_exception(error)
                else:
                    future.set_result(batch.result().get(index))

    def _predict_batch(self, lookups: Sequence[LookupQuery]) -> dict[int, bytes]:
        """Return the response bodies by index in `lookups`; none while the view is unavailable."""
        indices_by_size = defaultdict(list)
        for index, lookup in enumerate(lookups):
            indices_by_size[lookup.topics, lookup.words].append(index)
        bodies: dict[int, bytes] = {}
        for (topic_count, word_count), indices in indices_by_size.items():
            pairs = [(lookups[index].user, lookups[index].venue) for index in indices]
            try:
                predictions = self._model_client.predict_fresh_json(pairs, topic_count, word_count)
            except DependencyUnavailableError:
                break
            metrics.count_predictions([basis for basis, _ in predictions], is_batched=True)
            bodies.update(zip(indices, (body for _, body in predictions), strict=True))
        return bodies
