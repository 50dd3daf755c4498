"""When a message arrived, by its header. POP3 does not say, and saved mail often says it wrong."""

import re
from contextlib import suppress
from datetime import datetime
from email.utils import mktime_tz, parsedate_tz

_LONGEST_HEADER = 1 << 16
_DAY = 86_400
_EARLIEST = 366 * _DAY  # a clock that was never set says 1970
_BLANK_LINE = re.compile(rb"\n\r?\n")
_FIELDS = [
    re.compile(rb"\n%b[ \t]*:(.*(?:\n[ \t].*)*)" % name, re.I)
    for name in (b"Received", b"Date", b"(?:Delivery-Date|Resent-Date|Sent)")
]
_MONTHS = (
    *("jan|ene|gen", "feb|fév|fev", "mar|mär|mrz|mrt", "apr|avr|abr", "may|mai|mag|mei"),
    *("jun|juin|giu", "jul|juil|lug", "aug|aoû|ago", "sep|set", "oct|okt|ott|out", "nov"),
    "dec|dez|déc|dic",
)
_MONTH = "(?P<name>" + "|".join(_MONTHS) + r")[^\W\d]*"
_DAYS = [
    re.compile(rf"(?<![\d:]){form}(?![\d:])", re.I)
    for form in (
        r"(?P<y>\d{4}) ?[-/.年] ?(?P<m>\d\d?) ?[-/.月] ?(?P<d>\d\d?)",
        r"(?P<m>\d\d?)/(?P<d>\d\d?)/(?P<y>\d{4}|\d\d)",
        r"(?P<d>\d\d?)[-.](?P<m>\d\d?)[-.](?P<y>\d{4}|\d\d)",
        rf"(?P<d>\d\d?)(?:st|nd|rd|th| de)?[-. ]*{_MONTH}(?: de)?[-., ]*(?P<y>\d{{4}}|\d\d)",
        rf"\b{_MONTH}[. ]+(?P<d>\d\d?)(?:st|nd|rd|th)?[, ]+(?P<y>\d{{4}})",
        r"(?P<y>\d{4})(?P<m>\d\d)(?P<d>\d\d)",
    )
]
_CLOCK = re.compile(r"(\d\d?):(\d\d)(?::(\d\d))?(?:\.\d+)? ?([ap]m)? ?([+-]\d\d:?\d\d|\w+)?", re.I)
_TWELVE_HOURS = re.compile(r"\d ?[ap]m\b", re.I)


def arrival(start: bytes, now: float, claimed: float | None = None) -> float:
    """`claimed` is what a program or a file says. It counts if the header does not deny it."""
    if claimed is not None and not _EARLIEST < claimed < now + _DAY:
        claimed = None
    stated = _stated(start, now)
    if claimed is not None and ((stated or 0) <= _EARLIEST or abs(claimed - (stated or 0)) < _DAY):
        return min(now, claimed)
    return min(now, now if stated is None else stated)


def _stated(start: bytes, now: float) -> float | None:
    """The top Received field is the last server's."""
    text = b"\n" + start[:_LONGEST_HEADER]
    end = blank.start() if (blank := _BLANK_LINE.search(text)) else len(text)
    unset = None
    for field in _FIELDS:
        for found in field.finditer(text, 0, end):
            when = time_in(found[1].rpartition(b";")[2])
            if when is not None and _EARLIEST < when < now + _DAY:
                return when
            if when is not None and when <= _EARLIEST:
                unset = max(0, when)
    return unset


def time_in(value: bytes) -> float | None:
    """A date as the standard or any common program writes it. With no zone it is UTC."""
    text = " ".join(value[-300:].decode(errors="replace").split())
    with suppress(ValueError, OverflowError, IndexError):
        if (parts := parsedate_tz(text)) and not _TWELVE_HOURS.search(text):
            year = parts[0] + 1900 * (parts[0] < 200)  # 104 is a program's idea of 2004
            return mktime_tz((year, *parts[1:]))
    for form in _DAYS:
        with suppress(ValueError, OverflowError):
            if found := form.search(text):
                return _time(found.groupdict(), text[: found.start()] + text[found.end() :])
    return None


def _time(day: dict[str, str], rest: str) -> float:
    year, date = int(day["y"]), int(day["d"])
    year += 0 if year > 99 else 1900 if year > 68 else 2000
    if name := day.get("name"):
        month = next(n for n, names in enumerate(_MONTHS, 1) if re.match(names, name, re.I))
    elif (month := int(day["m"])) > 12:
        month, date = date, month
    datetime(year, month, date)  # raises if there is no such day
    hour, minute, second, half, zone = (
        clock.groups("") if (clock := _CLOCK.search(rest)) else ("0", "0", "", "", "")
    )
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    zoned = parsedate_tz(f"1 Jan 2000 00:00 {zone.replace(':', '')}")
    offset = zoned[9] if zoned else 0
    return mktime_tz(
        (year, month, date, hours, int(minute), int(second or 0), 0, 0, 0, offset or 0)
    )
