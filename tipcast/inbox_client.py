"""The methods of `Client` that read and edit the inbox."""

from typing import Literal, TypedDict, Unpack

from tipcast import results
from tipcast.base_client import BaseClient, Time, quote_id


class ThemeFilters(TypedDict, total=False):
    """The texts that a result covers. `q` has words of the text or of its titles."""

    type: Literal["suggestion", "complaint"] | None
    source: Literal["tip", "tweet"] | None
    target: str | None
    venue: str | None
    since: Time
    until: Time
    q: str | None
    min_probability: float | None
    hidden: bool


class InboxClient(BaseClient):
    """For the next page of a list, pass its `next_cursor` as `cursor`."""

    def list_themes(
        self, limit: int = 20, cursor: str | None = None, **filters: Unpack[ThemeFilters]
    ) -> results.ThemePage:
        """Get a page of themes, those with the most authors first."""
        return self._get(results.ThemePage, "/v1/themes", limit=limit, cursor=cursor, **filters)

    def get_theme(self, theme_id: str, **filters: Unpack[ThemeFilters]) -> results.Theme:
        """Get one theme, hidden or not."""
        return self._get(results.Theme, f"/v1/themes/{quote_id(theme_id)}", **filters)

    def list_theme_groups(
        self,
        theme_id: str,
        limit: int = 20,
        cursor: str | None = None,
        **filters: Unpack[ThemeFilters],
    ) -> results.ThemeGroupPage:
        """Get a page of a theme's groups, those with the most authors first."""
        path = f"/v1/themes/{quote_id(theme_id)}/groups"
        return self._get(results.ThemeGroupPage, path, limit=limit, cursor=cursor, **filters)

    def list_theme_texts(
        self,
        theme_id: str,
        group: str | None = None,
        limit: int = 20,
        cursor: str | None = None,
        **filters: Unpack[ThemeFilters],
    ) -> results.ThemeTextPage:
        """Get a page of the texts of a theme or of one of its groups, newest first."""
        path = f"/v1/themes/{quote_id(theme_id)}/texts"
        return self._get(
            results.ThemeTextPage, path, group=group, limit=limit, cursor=cursor, **filters
        )

    def list_theme_targets(
        self, limit: int = 100, **filters: Unpack[ThemeFilters]
    ) -> results.ThemeTargets:
        """List the targets and venues that have matching texts."""
        return self._get(results.ThemeTargets, "/v1/themes/targets", limit=limit, **filters)

    def get_themes_csv(self, **filters: Unpack[ThemeFilters]) -> str:
        """Get every matching theme as CSV that is safe in a spreadsheet."""
        return self.transport.send_request("GET", "/v1/themes.csv", filters).text

    def get_theme_texts_csv(self, **filters: Unpack[ThemeFilters]) -> str:
        """Get every matching text, with its group and theme, as CSV."""
        return self.transport.send_request("GET", "/v1/themes/texts.csv", filters).text

    def update_theme(
        self,
        theme_id: str,
        *,
        name: str | None = None,
        hidden: bool | None = None,
        merge_into: str | None = None,
    ) -> results.IngestResponse:
        """Rename, hide or merge a theme. An empty `name` or `merge_into` undoes that change."""
        body = {"name": name, "hidden": hidden, "merge_into": merge_into}
        return self._send(results.IngestResponse, "PATCH", f"/v1/themes/{quote_id(theme_id)}", body)

    def list_alerts(
        self,
        target: str | None = None,
        venue: str | None = None,
        since: Time = None,
        until: Time = None,
        limit: int = 50,
    ) -> results.Alerts:
        """List the alerts, newest first."""
        filters = {"target": target, "venue": venue, "since": since, "until": until}
        return self._get(results.Alerts, "/v1/alerts", limit=limit, **filters)

    def get_digest(
        self,
        target: str | None = None,
        venue: str | None = None,
        since: Time = None,
        until: Time = None,
        offset: int = 0,
        limit: int = 20,
        min_probability: float | None = None,
    ) -> results.DigestPage:
        """Get a page of grouped suggestions in tweets, those with the most authors first."""
        query = {"target": target, "venue": venue, "since": since, "until": until, "offset": offset}
        path = "/v1/suggestions/tweets"
        return self._get(
            results.DigestPage, path, limit=limit, min_probability=min_probability, **query
        )

    def get_digest_csv(
        self,
        target: str | None = None,
        venue: str | None = None,
        since: Time = None,
        until: Time = None,
        min_probability: float | None = None,
    ) -> str:
        """Get every matching group of suggestions as CSV that is safe in a spreadsheet."""
        query = {"target": target, "venue": venue, "since": since, "until": until}
        query["min_probability"] = min_probability
        return self.transport.send_request("GET", "/v1/suggestions/tweets.csv", query).text

    def list_targets(self, limit: int = 100) -> results.Targets:
        """List the targets of suggestions, those with the most suggestions first."""
        return self._get(results.Targets, "/v1/suggestions/targets", limit=limit)
