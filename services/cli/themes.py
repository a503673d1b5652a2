"""`tipcast themes`, `theme` and `alerts`: read the inbox, and rename, merge or hide a theme."""

from typing import Annotated, Any, Literal

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.feedback import Limit, MinProbability, Since, Target, Until, Venue, print_csv
from services.cli.reading import Json
from services.cli.terminal import print_json, print_stderr, print_table

ThemeId = Annotated[str, typer.Argument(metavar="ID", help="From `tipcast themes`.")]
Undo = Annotated[bool, typer.Option("--undo", help="Reverse this change.")]


def list_themes(
    row_type: Annotated[
        Literal["suggestion", "complaint"] | None, typer.Option("--type", help="By default, both.")
    ] = None,
    target: Target = None,
    venue: Venue = None,
    since: Since = None,
    until: Until = None,
    search: Annotated[str | None, typer.Option(help="Words in the text or its titles.")] = None,
    min_probability: MinProbability = None,
    hidden: Annotated[bool, typer.Option("--hidden", help="Show the hidden themes.")] = False,
    theme: Annotated[
        str | None, typer.Option(help="Show the groups of the theme with this id.")
    ] = None,
    limit: Limit = 20,
    cursor: Annotated[str | None, typer.Option(help="Continue after an earlier page.")] = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every theme as CSV.")] = False,
) -> None:
    """Show the themes of suggestions and complaints. Those with the most authors come first."""
    client = create_client(url, token)
    filters: dict[str, Any] = {
        **{"type": row_type, "target": target, "venue": venue, "since": since, "until": until},
        **{"q": search, "min_probability": min_probability, "hidden": hidden},
    }
    if as_csv:
        if as_json or theme:
            raise ValueError("--csv goes with neither --json nor --theme")
        print_csv(client.get_themes_csv(**filters))
        return
    page: dict[str, Any] = (
        client.list_theme_groups(theme, limit, cursor, **filters)
        if theme
        else client.list_themes(limit=limit, cursor=cursor, **filters)
    )
    if as_json:
        print_json([page])
        return
    noun = "groups" if theme else "themes"
    rows = [
        (
            *(
                entry["author_count"],
                entry["count"],
                entry["type"],
                entry["target"] or entry["venue"],
            ),
            *(entry["label"], entry["trend"], entry["id"], entry["quotes"][0]["quote"]),
        )
        for entry in page[noun]
    ]
    if rows:
        print_table(("Authors", "Texts", "Type", "About", "Title", "Trend", "Id", "Quote"), rows)
    hint = f"; continue with --cursor {page['next_cursor']}" if page["next_cursor"] else ""
    print_stderr(f"Showing {len(rows):,} of {page['total']:,} {noun}{hint}")


def rename_theme(
    theme: ThemeId,
    name: Annotated[str, typer.Argument(metavar="NAME", help='"" restores the automatic title.')],
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Give a theme a title of your own."""
    create_client(url, token).update_theme(theme, name=name)
    print("Queued the change")


def merge_theme(
    theme: ThemeId,
    into: Annotated[str, typer.Argument(metavar="INTO", help="The theme that remains.")] = "",
    undo: Undo = False,
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Make a theme part of another one of the same type and target or venue."""
    if undo == bool(into):
        raise ValueError("give either INTO or --undo")
    create_client(url, token).update_theme(theme, merge_into=into)
    print("Queued the change")


def hide_theme(
    theme: ThemeId, undo: Undo = False, url: Url = DEFAULT_URL, token: Token = None
) -> None:
    """Remove a theme from the inbox, its counts and its alerts."""
    create_client(url, token).update_theme(theme, hidden=not undo)
    print("Queued the change")


def list_alerts(
    target: Target = None,
    venue: Venue = None,
    since: Since = None,
    limit: Limit = 20,
    url: Url = DEFAULT_URL,
    token: Token = None,
    as_json: Json = False,
) -> None:
    """Show the themes and complaints that have risen beyond chance, newest first."""
    page = create_client(url, token).list_alerts(target, venue, since, limit=limit)
    if as_json:
        print_json([page])
        return
    rows = [
        (
            *(alert.since.date(), alert.until.date(), alert.target or alert.venue),
            alert.label if alert.kind == "theme" else "(all complaints)",
            *(alert.author_count, alert.expected_author_count, alert.quotes[0].quote),
        )
        for alert in page.alerts
    ]
    if rows:
        print_table(("Since", "Until", "About", "Theme", "Authors", "Expected", "Quote"), rows)
    print_stderr(f"Showing {len(rows):,} of {page.total:,} alerts")
