"""Ids in paths. `{name:id}` matches any text, including slashes and line breaks."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import Path
from starlette.convertors import PathConvertor, register_url_convertor

from streams.events.limits import MAX_ID_CHARACTERS


class _IdConvertor(PathConvertor):
    """`RequestMiddleware` leaves API paths encoded, so the id `a/report` is not a sub-resource."""

    regex = ".+"

    def convert(self, value: str) -> str:
        return unquote(value)


register_url_convertor("id", _IdConvertor())

PathId = Annotated[
    str, Path(min_length=1, max_length=MAX_ID_CHARACTERS, description="Percent-encoded.")
]
