"""Parsing of timestamps, as producers and spreadsheets format them, to epoch seconds."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo

from dateutil import parser

DateOrder = Literal["day-first", "month-first"]

#: The year 5138. A larger number is in a smaller unit: as milliseconds, it is in 1973 or later.
MAX_EPOCH_SECONDS = 1e11 - 1
UNITS_PER_SECOND = (1, 10**3, 10**6, 10**9)

_EPOCH_NUMBER = re.compile(r"\d{9,19}(\.\d+)?", re.ASCII)
_TWITTER_FORMAT = re.compile(r"\w{3} \w{3} \d\d \d\d:\d\d:\d\d \+0000 \d{4}", re.ASCII)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d\d?)[/. -](\d\d?)[/. -](\d{4}|\d\d)(?![\d:])", re.ASCII)
_NAMED_OFFSET = re.compile(r"\b(?:GMT|UTC) ?(?=[+-]\d)")
_NAIVE_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _NAIVE_EPOCH.replace(tzinfo=UTC)
_MAX_CHARACTERS = 64
_INVALID_MESSAGE = "is not a time such as 2027-01-02T10:00:00Z or epoch seconds"
# CST, CDT, IST and BST are absent, because each names several widely used zones.
_ZONE_OFFSET_HOURS = {
    **{"PST": -8, "PDT": -7, "MST": -7, "MDT": -6, "EST": -5, "EDT": -4, "AKST": -9, "AKDT": -8},
    **{"WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "SAST": 2, "MSK": 3},
    **{"HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}


class TimeFormat(NamedTuple):
    """How to read an ambiguous date, and a time without a zone or with an ambiguous one."""

    date_order: DateOrder | None = None
    zone: tzinfo | None = None


DEFAULT_TIME_FORMAT = TimeFormat()


class AmbiguousDateError(ValueError):
    """A date such as 01/02/2024 has two interpretations, and no date order is given."""


class AmbiguousZoneError(ValueError):
    """A zone abbreviation such as CST has no single offset, and no zone is given."""


def load_zone(name: str) -> tzinfo:
    """Return the IANA time zone `name`. Raises ValueError if it does not exist."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"timezone {name} is not a name such as America/Chicago") from None


def convert_epoch(number: float) -> float:
    """Convert epoch seconds, milliseconds, microseconds or nanoseconds to seconds."""
    for units_per_second in UNITS_PER_SECOND:
        if 0 <= number <= MAX_EPOCH_SECONDS * units_per_second:
            return number / units_per_second
    raise ValueError("is before 1970" if number < 0 else _INVALID_MESSAGE)


def parse_timestamp(text: str, time_format: TimeFormat = DEFAULT_TIME_FORMAT) -> float:
    """Return the epoch seconds of a time in any unambiguous format. The default zone is UTC.

    The result is capped at MAX_EPOCH_SECONDS, so that it is never read again as milliseconds.
    """
    if "-" not in text and _EPOCH_NUMBER.fullmatch(text):
        return convert_epoch(float(text))
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        if len(text) > _MAX_CHARACTERS:
            raise ValueError(_INVALID_MESSAGE) from None
        if text != text.strip():
            return parse_timestamp(text.strip(), time_format)
        moment = _parse_free_form(text, time_format)
    if time_format.zone and not moment.tzinfo:
        moment = moment.replace(tzinfo=time_format.zone)
    seconds = (moment - (_UTC_EPOCH if moment.tzinfo else _NAIVE_EPOCH)).total_seconds()
    if seconds < 0:
        raise ValueError("is before 1970")
    return min(seconds, MAX_EPOCH_SECONDS)


def detect_date_order(text: str) -> DateOrder | Literal["ambiguous"] | None:
    """Return the order that a numeric date proves, or None if `text` reads the same in both."""
    is_year_first = text[4:5] == "-" and text[:4].isdecimal()
    if is_year_first or len(text) > _MAX_CHARACTERS or not (match := _YEAR_LAST.search(text)):
        return None
    first, second, year = map(int, match.groups())
    if first <= 12 < second:
        return "month-first"
    # With a two-digit year, 24-02-01 could also begin with the year.
    if year < 100 or (first != second and first <= 12):
        return "ambiguous"
    return "day-first" if first > 12 else None


@lru_cache(maxsize=8192)
def _parse_free_form(text: str, time_format: TimeFormat) -> datetime:
    def get_zone(name: str | None, offset_seconds: int | None) -> tzinfo | None:
        if offset_seconds is None and name in _ZONE_OFFSET_HOURS:
            offset_seconds = 3600 * _ZONE_OFFSET_HOURS[name]
        if offset_seconds is not None:
            return timezone(timedelta(seconds=offset_seconds))
        if name and not time_format.zone:
            raise AmbiguousZoneError(f"has the zone {name}, which has no single offset")
        return None

    if match := _YEAR_LAST.search(text):
        day = _parse_numeric_date(match, time_format.date_order or detect_date_order(text))
        text = f"{day} {text[: match.start()]}{text[match.end() :]}"
        with suppress(ValueError):
            return datetime.fromisoformat(" ".join(text.split()))
    try:
        if _TWITTER_FORMAT.fullmatch(text):
            return datetime.strptime(text, "%a %b %d %H:%M:%S %z %Y")
        # dateutil reads "GMT+2" as POSIX does, with the opposite sign. It also fills missing
        # parts from `default`, which two different defaults reveal.
        first, second = (
            parser.parse(_NAMED_OFFSET.sub("", text), default=default, tzinfos=get_zone)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 3))
        )
        if first == second:
            return first
    except AmbiguousZoneError:
        raise
    except (ValueError, ArithmeticError):
        pass
    raise ValueError(_INVALID_MESSAGE)


def _parse_numeric_date(match: re.Match[str], order: str | None) -> date:
    if order == "ambiguous":
        raise AmbiguousDateError("could be day first or month first")
    first, second, year = map(int, match.groups())
    day, month = (first, second) if order == "day-first" else (second, first)
    if year < 100:
        year += 2000 if year < 70 else 1900
    try:
        return date(year, month, day)
    except ValueError:
        raise ValueError(f"is no date when read {order or 'month-first'}") from None
