"""Dates as spreadsheets and people write them. What could mean two things is refused."""

import re
from contextlib import suppress
from datetime import UTC, datetime, tzinfo
from typing import Literal

from dateutil import parser, tz

DateOrder = Literal["dmy", "mdy"]

MAX_CHARACTERS = 100
# Whatever a text leaves out comes from one of these, and so differs between two readings.
FILLERS = datetime(2000, 1, 1, 0), datetime(2004, 3, 3, 1)
# From 2001 to 2033, so that a date such as 2026030110 is not taken for one.
UNIX_TIME = re.compile(r"(?P<seconds>1\d{9}(\.\d+)?)|1\d{12}")
MONTH_NAME_AND_YEAR = re.compile(
    r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\b(19|20)\d\d\b", re.IGNORECASE
)
# dateutil would read GMT+2 as POSIX does, the wrong way round.
ZONE_BEFORE_OFFSET = re.compile(r"(GMT|UTC) ?(?=[+-]\d)", re.IGNORECASE)


def read_time(text: str, zone: tzinfo | None, order: DateOrder | None) -> datetime:
    """Read a date and time. `zone` and `order` settle what the text leaves open.

    Raises ValueError, with a phrase that names the cause and the fix.
    """
    if unix := UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(float(text) / (1 if unix["seconds"] else 1000), UTC)
    time = None
    if ":" in text:
        with suppress(ValueError):
            time = datetime.fromisoformat(text)
    time = time or _spelt_otherwise(text, order)
    if time.tzinfo:
        return time
    if not zone:
        raise ValueError("has no time zone; name one with --timezone, such as UTC or Europe/Paris")
    if tz.datetime_ambiguous(time, zone):
        raise ValueError("came twice when the clocks went back; add its offset, such as +01:00")
    return time.replace(tzinfo=zone)


def _spelt_otherwise(text: str, order: DateOrder | None) -> datetime:
    text = ZONE_BEFORE_OFFSET.sub("", text[:MAX_CHARACTERS])
    # Each is whether the day comes first, and whether the year does.
    orders = [(False, False), (True, False), (False, True)]
    if re.match(r"\d{4}", text) or MONTH_NAME_AND_YEAR.search(text):
        orders = [(False, True)]
    elif order or re.match(r"\d\d?\.\d\d?\.\d{4}", text):
        orders = [(order != "mdy", False)]

    def read(day_first: bool, year_first: bool, filler: datetime) -> datetime:
        try:
            return parser.parse(
                text, default=filler, dayfirst=day_first, yearfirst=year_first, tzinfos=_zone
            )
        except parser.ParserError, OverflowError:
            raise ValueError("is not a date and time, such as 2026-03-01T10:04:00Z") from None

    time, *others = (read(*each, FILLERS[0]) for each in orders)
    if time != read(*orders[0], FILLERS[1]):
        raise ValueError("needs a year, a month, a day and a time of day")
    # dateutil swaps the day and the month rather than fail.
    numbers = re.match(r"(\d\d?)[-/.](\d\d?)[-/.]", text)
    if order and numbers and int(numbers[1 if order == "dmy" else 2]) != time.day:
        raise ValueError(f"does not fit --date-order {order}")
    if any(other != time for other in others):
        raise ValueError("could be read in two ways; say which with --date-order dmy or mdy")
    return time


def _zone(name: str | None, offset_s: int | None) -> tzinfo | None:
    if offset_s is not None:
        return tz.tzoffset(None, offset_s)
    if name:
        raise ValueError(f"has the zone {name}, a name that several share; write its offset")
    return None
