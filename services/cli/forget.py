"""`tipcast forget`: deletions."""

from typing import Annotated

import typer

from services.cli.client import DEFAULT_URL, Token, Url, create_client
from services.cli.terminal import sanitize_text


def forget_user(
    user: Annotated[str, typer.Argument(metavar="USER", help="The user's id or Twitter handle.")],
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Remove a user's texts and counts, with the retweets and corrections of those texts."""
    create_client(url, token).forget_user(user)
    print(f"Queued the deletion of user {sanitize_text(user)}")


def forget_tip(
    tip: Annotated[str, typer.Argument(metavar="ID", help="The id of a tip or tweet.")],
    venue: Annotated[str | None, typer.Option(help="Remove only this venue's tip.")] = None,
    url: Url = DEFAULT_URL,
    token: Token = None,
) -> None:
    """Remove every tip and tweet that has this id, or with --venue one tip."""
    create_client(url, token).delete_tip(tip, venue)
    print(f"Queued the deletion of tip {sanitize_text(tip)}")
