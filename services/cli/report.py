"""`tipcast report`: a venue's report as tables, JSON or CSV."""

from typing import Annotated, Any

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.reading import Json
from services.cli.terminal import print_bytes, print_json, print_table, sanitize_text
from tipcast import Client, results
from tipcast.errors import ApiError

MAX_LISTED_MATCHES = 5
_COMPARISONS = {"better": "fewer complaints", "worse": "more complaints", "similar": "similar"}


def print_report(
    venue: Annotated[str, typer.Argument(metavar="VENUE", help="The venue's id, or its name.")],
    url: Url = DEFAULT_URL,
    token: Token = None,
    since: Annotated[str | None, typer.Option(help="From this date or time on.")] = None,
    until: Annotated[str | None, typer.Option(help="Before this date or time.")] = None,
    limit: Annotated[int, typer.Option(help="The maximum length of each list.")] = 10,
    as_json: Json = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Write CSV for a spreadsheet.")] = False,
) -> None:
    """Show what a venue's guests praise, complain about and suggest."""
    if as_json and as_csv:
        raise ValueError("--json and --csv cannot be combined")
    client = create_client(url, token)
    try:
        report = client.get_report(venue, since, until, limit)
    except ApiError as error:
        if error.status_code != 404:
            raise
        report = client.get_report(_find_venue_id(client, venue), since, until, limit)
    if as_csv:
        print_bytes(client.get_report_csv(report.venue, since, until, limit).encode())
    elif as_json:
        print_json([report])
    else:
        _print_summary(report)
        _print_highlights(report)
        _print_aspects(report)
        _print_history(report)


def _find_venue_id(client: Client, name: str) -> str:
    """Return the id of the one venue that has `name`, or else of the one that matches it."""
    venues = client.search_venues(name, limit=MAX_LISTED_MATCHES).venues
    matches = [each for each in venues if (each.name or "").casefold() == name.casefold()] or venues
    if not name.strip() or not matches:
        raise ValueError(f"no venue has the id or the name {name!r}")
    if len(matches) > 1:
        lines = (f"\n  {each.venue}  {each.name or ''}  {each.address or ''}" for each in matches)
        raise ValueError(f"several venues match {name!r}; give one's id:{''.join(lines)}")
    return matches[0].venue


def _print_summary(report: results.VenueReport) -> None:
    dates = {"from": report.since, "before": report.until}
    lines = [
        " - ".join(filter(None, [report.name or report.venue, report.address])),
        f"Tips: {report.tip_count:,}  Guests: {report.author_count:,}"
        + "".join(f"  {word} {_format_date(time)}" for word, time in dates.items() if time),
    ]
    if report.tip_count:
        proportions = reversed(report.sentiment.items())
        lines.append(", ".join(f"{value:.0%} {name}" for name, value in proportions))
    if report.average_rating is not None:
        lines.append(f"Average rating: {report.average_rating:g} ({report.rating_count:,} rated)")
    if change := report.change:
        lines.append(
            f"From {_format_date(change.current.since)} to {_format_date(change.current.until)}: "
            f"{change.current.sentiment.positive:.0%} positive, against "
            f"{change.previous.sentiment.positive:.0%} in the period before"
            + ("" if change.is_significant else " (not a significant change)")
        )
    print(*map(sanitize_text, filter(None, [*lines, report.notice])), sep="\n")


def _print_highlights(report: results.VenueReport) -> None:
    for title, highlights in (
        ("Praise", report.praise),
        ("Complaints", report.complaints),
        ("Suggestions", report.suggestions),
    ):
        rows = [
            (
                *((each.label, each.author_count) if index == 0 else ("", "")),
                *([each.previous_author_count if index == 0 else ""] if report.since else []),
                _format_date(quote.time),
                quote.text,
            )
            for each in highlights
            for index, quote in enumerate(each.quotes[:2])
        ]
        if rows:
            print()
            print_table((title, "Guests", *["Before"] * bool(report.since), "Date", "Quote"), rows)


def _print_aspects(report: results.VenueReport) -> None:
    if not report.aspects:
        return
    category = report.similar_venues and report.similar_venues.category
    print()
    print_table(
        ("Category", "Praise", "Complain", "Of guests", category or "Other venues", "Comparison"),
        [
            (
                aspect.category,
                aspect.positive_author_count,
                aspect.negative_author_count,
                f"{aspect.complaint_rate:.1%}",
                None if (rate := aspect.similar_complaint_rate) is None else f"{rate:.1%}",
                _COMPARISONS.get(aspect.comparison or ""),
            )
            for aspect in report.aspects
        ],
    )


def _print_history(report: results.VenueReport) -> None:
    if len(report.history) > 1:
        print()
        print_table(
            (f"{report.history_interval} from".capitalize(), "Positive", "Neutral", "Negative"),
            [
                (_format_date(period.start), *reversed(period.sentiment_counts.values()))
                for period in report.history
            ],
        )


def _format_date(time: Any) -> str:
    return "" if time is None else str(time)[:10]
