"""`Client`: one method for each operation of the HTTP API."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tipcast import results
from tipcast.base_client import Time, quote_id
from tipcast.errors import ServiceUnavailableError
from tipcast.frames import Rows, Strings, read_pairs, read_texts, split_batches
from tipcast.inbox_client import InboxClient
from tipcast.result_types import ResultList

if TYPE_CHECKING:
    import pyarrow as pa

_PAIRS_PER_REQUEST = 1_000
#: At the maximum text length and 12 bytes for each escaped character, a body stays under 16 MiB.
_CHARACTERS_PER_REQUEST, _TEXTS_PER_REQUEST = 1_000_000, 1_000


class Client(InboxClient):
    """A client of a running service. Thread-safe, and usable as a context manager.

    A rejected request raises `ApiError`, and an outage that outlasts the retries raises
    `ServiceUnavailableError`.
    """

    def import_file(
        self, event_type: str, path: str | Path, **options: Any
    ) -> results.ImportResponse:
        """Upload a file of up to 16 MiB. `options` are those of `tipcast send`, as `dates=`."""
        query = {"name": Path(path).name, **options}
        url = f"/v1/imports/{event_type}"
        return results.ImportResponse.from_json(
            self.transport.request_json("POST", url, query, Path(path))
        )

    def preview_file(
        self, event_type: str, path: str | Path, **options: Any
    ) -> results.ImportPreview:
        """Get what `import_file` would send. Nothing is stored."""
        query = {"name": Path(path).name, **options}
        url = f"/v1/imports/{event_type}/preview"
        return results.ImportPreview.from_json(
            self.transport.request_json("POST", url, query, Path(path))
        )

    def forget_user(self, user: str) -> results.IngestResponse:
        """Queue the deletion of everything that `user` wrote."""
        return self.send_event("deletions", {"user": user})

    def delete_tip(self, tip_id: str, venue: str | None = None) -> results.IngestResponse:
        """Queue the deletion of a tip at `venue`, or of that id at every venue."""
        return self.send_event("deletions", {"tip": tip_id, "venue": venue})

    def delete_tweet(self, tweet_id: str) -> results.IngestResponse:
        """Queue the deletion of a tweet."""
        return self.send_event("deletions", {"tweet": tweet_id})

    def suggest_topics(
        self, user: str | None = None, venue: str | None = None, topics: int = 3, words: int = 10
    ) -> results.PredictionResponse:
        """Predict the most likely `topics` and `words` of a tip by `user` at `venue`."""
        query = {"user": user, "venue": venue, "topics": topics, "words": words}
        return self._get(results.PredictionResponse, "/v1/suggestions/topics", **query)

    def suggest_topics_in_batch(
        self, pairs: Rows, topics: int = 3, words: int = 10
    ) -> ResultList[results.PredictionResponse]:
        """Predict for any number of rows with `user` and `venue`, in order."""
        predictions = self._post_pairs("/v1/suggestions/topics", pairs, topics=topics, words=words)
        return results.PredictionResponse.from_json_list(predictions)

    def suggest_prompts(
        self, user: str | None, venue: str, limit: int = 3
    ) -> results.PromptResponse:
        """Get up to `limit` questions to ask `user` at `venue`, and the likely complaints."""
        query = {"user": user, "venue": venue, "limit": limit}
        return self._get(results.PromptResponse, "/v1/suggestions/prompts", **query)

    def suggest_prompts_in_batch(
        self, pairs: Rows, limit: int = 3
    ) -> ResultList[results.PromptResponse]:
        """Get prompts for any number of rows with `user` and `venue`, in order."""
        answers = self._post_pairs("/v1/suggestions/prompts", pairs, limit=limit)
        return results.PromptResponse.from_json_list(answers)

    def list_topics(self) -> results.Topics:
        """List each topic's label, words, sentiment, examples and history."""
        return self._get(results.Topics, "/v1/topics")

    def name_topic(self, topic_id: int, name: str) -> results.IngestResponse:
        """Replace a topic's automatic label. An empty `name` restores it."""
        path = f"/v1/topics/{quote_id(topic_id)}/name"
        return self._send(results.IngestResponse, "PUT", path, {"name": name})

    def delete_topic_name(self, name_id: str) -> results.IngestResponse:
        """Remove a name that `list_topics` lists under `detached_names`."""
        return self._send(results.IngestResponse, "DELETE", f"/v1/topics/names/{quote_id(name_id)}")

    def rebuild_model(
        self,
        model: str | None = None,
        topics: int | None = None,
        lexicon: str | None = None,
        replace_lexicon: bool | None = None,
    ) -> results.IngestResponse:
        """Queue a refit from the retained tips. `lexicon` is the content of a lexicon file."""
        body = dict(model=model, topics=topics, lexicon=lexicon, replace_lexicon=replace_lexicon)  # noqa: C408
        return self._send(results.IngestResponse, "POST", "/v1/rebuild", body)

    def export_parameters(self) -> "dict[str, pa.Table]":
        """Get the topic model's parameters, as Arrow tables by name."""
        import pyarrow as pa

        tables = self.transport.request_json("GET", "/v1/export")
        return {name: pa.table(columns) for name, columns in tables.items()}

    def export_table(self, name: str) -> "pa.Table":
        """Get all of the table `name`: "tips", "opinions", "venues" or "themes"."""
        import pyarrow as pa

        return pa.concat_tables(self.iter_table_pages(name))

    def iter_table_pages(self, name: str) -> "Iterator[pa.Table]":
        """Like `export_table`, one page at a time. There is at least one page."""
        import pyarrow as pa

        path, cursor = f"/v1/export/{quote_id(name)}", ""
        while cursor is not None:
            response = self.transport.send_request("GET", path, {"cursor": cursor})
            yield pa.ipc.open_stream(response.content).read_all()
            cursor = response.headers.get("Next-Cursor")

    def search_venues(self, query: str = "", offset: int = 0, limit: int = 20) -> results.VenuePage:
        """Get a page of the venues that match every word of `query`."""
        return self._get(results.VenuePage, "/v1/venues", q=query, offset=offset, limit=limit)

    def list_venue_authors(
        self, venue: str, query: str = "", offset: int = 0, limit: int = 20
    ) -> results.AuthorPage:
        """Get a page of the users with tips at `venue` whose ids contain `query`."""
        path = f"/v1/venues/{quote_id(venue)}/authors"
        return self._get(results.AuthorPage, path, q=query, offset=offset, limit=limit)

    def get_venue_profile(self, venue: str) -> results.VenueProfile:
        """Get a venue's catalog entry, topics, praise, complaints and example tips."""
        return self._get(results.VenueProfile, f"/v1/venues/{quote_id(venue)}")

    def get_report(
        self, venue: str, since: Time = None, until: Time = None, limit: int = 10
    ) -> results.VenueReport:
        """Get a venue's report, with up to `limit` highlights in each list."""
        path = f"/v1/venues/{quote_id(venue)}/report"
        return self._get(results.VenueReport, path, since=since, until=until, limit=limit)

    def get_report_csv(
        self, venue: str, since: Time = None, until: Time = None, limit: int = 10
    ) -> str:
        """Get a venue's report as CSV that is safe in a spreadsheet."""
        path, query = f"/v1/venues/{quote_id(venue)}/report.csv", {"since": since, "until": until}
        return self.transport.send_request("GET", path, {**query, "limit": limit}).text

    def list_quotes(
        self,
        venue: str,
        highlight: str,
        since: Time = None,
        until: Time = None,
        limit: int = 20,
        cursor: str | None = None,
    ) -> results.VenueQuotes:
        """Get a page of the tips behind the highlight or aspect whose id is `highlight`."""
        query = {"since": since, "until": until, "limit": limit, "cursor": cursor}
        path = f"/v1/venues/{quote_id(venue)}/quotes"
        return self._get(results.VenueQuotes, path, highlight=highlight, **query)

    def classify_texts(
        self, texts: Strings, explain: bool = False, fast: bool = False
    ) -> ResultList[results.Classification]:
        """Classify any number of texts with the service's model, in order. Nothing is stored."""
        classifications: list[Any] = []
        for batch in _split_texts(read_texts(texts)):
            body = {"texts": batch, "explain": explain, "fast": fast}
            classifications += self.transport.request_json("POST", "/v1/classify", body=body)[
                "results"
            ]
        return results.Classification.from_json_list(classifications)

    def list_corrections(self) -> results.Corrections:
        """List the latest correction of each text, oldest first."""
        return self._get(results.Corrections, "/v1/corrections")

    def is_live(self) -> bool:
        """Whether a server process responds."""
        return self._check_probe("/livez")

    def is_ready(self) -> bool:
        """Whether the service has loaded a model."""
        return self._check_probe("/readyz")

    def get_metrics(self) -> str:
        """Get the metrics in Prometheus's text format."""
        return self.transport.send_request("GET", "/metrics").text

    def _post_pairs(self, path: str, pairs: Rows, **options: int) -> Iterator[Any]:
        for batch in split_batches(read_pairs(pairs), _PAIRS_PER_REQUEST):
            body = {"pairs": batch, **options}
            yield from self.transport.request_json("POST", path, body=body)["answers"]

    def _check_probe(self, path: str) -> bool:
        try:
            return self.transport.send_once("GET", path).is_success
        except ServiceUnavailableError:
            return False


def _split_texts(texts: list[str]) -> Iterable[list[str]]:
    for batch in split_batches(texts, _TEXTS_PER_REQUEST):
        longest = max(1, *map(len, batch))
        yield from split_batches(batch, max(1, _CHARACTERS_PER_REQUEST // longest))
