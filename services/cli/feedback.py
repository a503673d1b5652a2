"""`tipcast digest`, `correct` and `corrections`: list suggestions and correct their labels."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.reading import Json
from services.cli.terminal import print_bytes, print_json, print_stderr, print_table, sanitize_text

Target = Annotated[str | None, typer.Option(help="To whom, such as @acme.")]
Venue = Annotated[str | None, typer.Option(help="About which venue.")]
Since = Annotated[str | None, typer.Option(help="From this time on, such as 2027-01-02.")]
Until = Annotated[str | None, typer.Option(help="Before this time.")]
MinProbability = Annotated[
    float | None, typer.Option(min=0, max=1, help="Omit less certain texts.")
]
Limit = Annotated[int, typer.Option(min=1, max=200, help="Entries to show.")]


def print_csv(content: str) -> None:
    """Print CSV unchanged, but without control characters on a terminal."""
    if sys.stdout.isatty():
        content = "\n".join(map(sanitize_text, content.splitlines())) + "\n"
    print_bytes(content.encode())


def show_digest(
    target: Target = None,
    venue: Venue = None,
    since: Since = None,
    until: Until = None,
    min_probability: MinProbability = None,
    offset: Annotated[int, typer.Option(min=0, help="Groups to skip.")] = 0,
    limit: Limit = 20,
    targets: Annotated[
        bool, typer.Option("--targets", help="List who is asked for something, instead.")
    ] = False,
    url: Url = DEFAULT_URL,
    token: Token = None,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every group as CSV.")] = False,
) -> None:
    """Show the suggestions in tweets, grouped into requests, those with the most authors first."""
    client = create_client(url, token)
    if as_csv and (as_json or targets):
        raise ValueError("--csv goes with neither --json nor --targets")
    if as_csv:
        print_csv(client.get_digest_csv(target, venue, since, until, min_probability))
        return
    if targets:
        page: dict[str, Any] = client.list_targets(offset + limit)
        del page["targets"][:offset]
    else:
        page = client.get_digest(target, venue, since, until, offset, limit, min_probability)
    if as_json:
        print_json([page])
    elif targets:
        rows = [(row["target"], row["suggestions"], row["groups"]) for row in page["targets"]]
        print_table(("Target", "Suggestions", "Requests"), rows)
    else:
        if page["groups"]:
            header = ("Authors", "Tweets", "Target", "Aspect", "Last", "Trend", "Wording")
            print_table(header, _format_groups(page["groups"]))
        print_stderr(f"Showing {len(page['groups']):,} of {page['total']:,} requests")


def _format_groups(groups: list[dict[str, Any]]) -> Iterator[list[object]]:
    for group in groups:
        cells = [group[name] for name in ("authors", "count", "target", "aspect")]
        yield [*cells, group["last_time"].date(), group["trend"], group["wording"]]


def correct_label(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text that was mislabeled.")],
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="Whether it is a suggestion: yes or no, 1 or 0.")
    ] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Remove the text's correction.")] = False,
    tweet: Annotated[str | None, typer.Option(help="The id of the tweet that said it.")] = None,
    user: Annotated[
        str | None, typer.Option(help="Who wrote it, so that `forget` can remove it.")
    ] = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Record a text's right label. For many at once: tipcast send corrections FILE."""
    from services.files.cells import parse_label

    correction: dict[str, object] = {"text": text, "id": tweet, "user": user}
    if undo and label:
        raise ValueError("give either LABEL or --undo")
    if undo:
        correction["undo"], outcome = True, "no label"
    elif (is_suggestion := parse_label(label)) is None:
        raise ValueError("LABEL must be yes or no")
    else:
        correction["label"] = is_suggestion
        outcome = "a suggestion" if is_suggestion else "not a suggestion"
    create_client(url, token).send_event("corrections", correction)
    print(f"Queued the correction: {outcome}")


def list_corrections(url: Url = DEFAULT_URL, token: Token = None) -> None:
    """Print the corrections as JSON Lines, to retrain on.

    tipcast corrections | tipcast train - --corrections --output MODEL
    """
    print_json(create_client(url, token).list_corrections().corrections)
