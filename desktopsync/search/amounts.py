"""The dates, ages and sizes in a query. Each is None while it is only half typed."""

import calendar
import re
import unicodedata
from contextlib import suppress
from datetime import datetime, timedelta

from desktopsync.core.errors import BadInput
from desktopsync.core.messages import msg

_DATE = re.compile(r"(\d{4})(?:[-/.年](\d\d?)(?:月|[-/.月](\d\d?)日?)?|年)?")
_YEAR_LAST = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})")
_UNFINISHED_DATE = re.compile(
    r"\d{1,3}|\d{4}[-/.](?:\d\d?[-/.])?0?|\d\d?[-/.](?:\d\d?(?:[-/.]\d{0,3})?)?"
)
_SECONDS = re.compile(r"\d{9,10}")
_AGE = re.compile(r"(\d{1,5})(h|d|w|m|y)(?:ours?|ays?|eeks?|onths?|ears?)?")
_HOURS = {"h": 1, "d": 24, "w": 168}
_SIZE = re.compile(r"(\d{1,12}(?:\.\d{0,6})?)(?:([kmg])i?)?b?")
_BYTES = {None: 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30}


def date(operator: str, text: str, typing: bool) -> float | None:
    """Midnight in this computer's time zone."""
    value = _plain(text)
    if typing and _UNFINISHED_DATE.fullmatch(value):
        return None
    with suppress(ValueError, OverflowError, OSError):
        if found := _DATE.fullmatch(value):
            year, month, day = map(int, found.groups("1"))
            return datetime(year, month, day).timestamp()
        if found := _YEAR_LAST.fullmatch(value):
            month, day, year = sorted(map(int, found.groups()))
            if day > 12 or day == month:  # otherwise countries differ on which is which
                return datetime(year, month, day).timestamp()
        if _SECONDS.fullmatch(value):
            return float(value)
    raise BadInput(
        msg("{value!r} is not a date.", value=text),
        remedy=msg(
            "Write the year, month and day, as in {operator}:2024-03-31.", operator=operator
        ),
    )


def age(operator: str, text: str, typing: bool) -> float | None:
    """The moment that long ago, to the minute, so that the pages of one search agree."""
    if typing and _plain(text).isdecimal():
        return None
    now = datetime.now().replace(second=0, microsecond=0)
    with suppress(ValueError, OverflowError, OSError):
        if found := _AGE.fullmatch(_plain(text)):
            number, unit = int(found[1]), found[2]
            if unit in _HOURS:
                return (now - timedelta(hours=number * _HOURS[unit])).timestamp()
            months = now.year * 12 + now.month - 1 - number * (12 if unit == "y" else 1)
            year, month = months // 12, months % 12 + 1
            day = min(now.day, calendar.monthrange(year, month)[1])
            return now.replace(year, month, day).timestamp()
    raise BadInput(
        msg("{value!r} is not an age.", value=text),
        remedy=msg(
            "Write a number with d for days, m for months or y for years, as in {operator}:2y.",
            operator=operator,
        ),
    )


def size(operator: str, text: str, typing: bool) -> int | None:
    if typing and _plain(text).endswith("."):
        return None
    if found := _SIZE.fullmatch(_plain(text)):
        return min(int(float(found[1]) * _BYTES[found[2]]), 1 << 62)
    raise BadInput(
        msg("{value!r} is not a size.", value=text),
        remedy=msg("Write a number with K, M or G, as in {operator}:5M.", operator=operator),
    )


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()
