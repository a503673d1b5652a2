"""The options and the client of the commands that use the HTTP service."""

from typing import Annotated

import typer

from tipcast import Client
from tipcast.transport import DEFAULT_URL

__all__ = ["DEFAULT_URL", "Token", "Url", "create_client"]

Url = Annotated[str, typer.Option("--url", help="The service's address.")]
Token = Annotated[str | None, typer.Option("--token", help="The service's token, if it has one.")]


def create_client(url: str, token: str | None) -> Client:
    """Return a client that does not retry, so that a command reports an outage immediately."""
    try:
        return Client(url, token or "", retry_timeout=0)
    except ValueError as error:
        # The message begins with the parameter's name, which is also the option's.
        raise ValueError(f"--{error}") from None
