"""`tipcast status`, `suggest` and `topics`: the service's responses as tables."""

from typing import Annotated

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.reading import Json
from services.cli.terminal import print_json, print_table, sanitize_text, show_progress
from tipcast.results import ServiceStatus


def show_status(
    url: Url = DEFAULT_URL,
    token: Token = None,
    wait: Annotated[
        int, typer.Option(min=0, help="Wait up to this many seconds for the model to settle.")
    ] = 0,
    annotations: Annotated[
        bool,
        typer.Option(
            "--annotations",
            envvar="TIPCAST_STATUS_ANNOTATIONS",
            help="With --wait, also wait until the annotation lag is 0.",
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Show what the published model reflects, and how far it is behind."""
    if annotations and not wait:
        raise ValueError("--annotations requires --wait SECONDS")
    client = create_client(url, token)
    if not wait:
        _print_status(client.get_status(), as_json)
        return
    try:
        with show_progress("Settling") as advance:

            def report_progress(status: ServiceStatus) -> None:
                processed_count = status.tips + status.tweets
                advance(processed_count, processed_count + (status.lag or 0))

            status = client.wait_until_settled(
                wait, include_annotations=annotations, on_progress=report_progress
            )
    except TimeoutError:
        _print_status(client.get_status(), as_json)
        raise
    _print_status(status, as_json)


def _print_status(status: ServiceStatus, as_json: bool) -> None:
    if as_json:
        print_json([status])
        return
    rows = [(name.replace("_", " "), _format_value(value)) for name, value in status.items()]
    print_table(("Status", "Value"), [row for row in rows if row[1] is not None])


def suggest_topics(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user's id.")],
    venue: Annotated[str, typer.Argument(metavar="VENUE", help="The venue's id.")],
    url: Url = DEFAULT_URL,
    token: Token = None,
    # TIPCAST_TOPICS is the model's number of topics.
    topics: Annotated[
        int, typer.Option(envvar="TIPCAST_SUGGEST_TOPICS", help="The number of topics.")
    ] = 3,
    words: Annotated[int, typer.Option(help="The number of likely words.")] = 10,
    as_json: Json = False,
) -> None:
    """Predict the topics, words and sentiment of a user's tip at a venue, and list prompts."""
    client = create_client(url, token)
    prediction = client.suggest_topics(user, venue, topics, words)
    prompts = client.suggest_prompts(user, venue)
    if as_json:
        print_json([{**prompts, **prediction}])
        return
    print_table(
        ("Topic", "Probability", "Sentiment", "Label"),
        [
            (topic.id, f"{topic.probability:.0%}", topic.sentiment, topic.label)
            for topic in prediction.topics
        ],
    )
    print()
    for name, value in {
        "Prompts": " ".join(prompt.text for prompt in prompts.prompts),
        "May complain": _format_proportions(
            {each.category: each.probability for each in prompts.likely_complaints[:3]}
        ),
        "Likely words": ", ".join(entry.word for entry in prediction.words),
        "Distinctive": ", ".join(prediction.distinctive_words),
        "Sentiment": _format_proportions(prediction.sentiment),
        "Sources": _format_proportions(prediction.sources),
        "Basis": prediction.basis,
    }.items():
        if value:
            print(f"{name:<14}{sanitize_text(value)}")


def list_topics(url: Url = DEFAULT_URL, token: Token = None, as_json: Json = False) -> None:
    """List the topics, the largest first."""
    response = create_client(url, token).list_topics()
    if as_json:
        print_json([response])
        return
    print_table(
        ("Topic", "Share", "Sentiment", "Trend", "Label", "Words"),
        [
            (
                topic.id,
                f"{topic.share:.1%}",
                topic.sentiment,
                "rising" if topic.rising else "",
                topic.label,
                " ".join(topic.words),
            )
            for topic in sorted(response.topics, key=lambda topic: -topic.share)
        ],
    )
    if response.detached_names:
        rows = [(name.id, name.name, " ".join(name.words)) for name in response.detached_names]
        print_table(("Id", "Detached name", "Words"), rows)


def _format_value(value: object) -> object:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:,}" if isinstance(value, int) else value


def _format_proportions(proportions: dict[str, float]) -> str:
    return ", ".join(f"{name} {value:.0%}" for name, value in proportions.items())
