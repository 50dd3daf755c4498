"""When an event, or the last one of a series, is over. Time zones are not looked at."""

import math
from datetime import UTC, date, datetime, time, timedelta

from desktopsync.formats.ical.components import Component, Line, parse
from desktopsync.formats.ical.times import read_duration, read_stamp

_DAYS = {"DAILY": 1, "WEEKLY": 7, "MONTHLY": 30.44, "YEARLY": 365.25}


def ends_at(content: bytes) -> float | None:
    """None if it has no end, is no event or cannot be read."""
    try:
        events = (part for part in parse(content, lenient=True).walk() if part.name == "VEVENT")
        return max(map(_end, events)).replace(tzinfo=UTC).timestamp()
    except (ValueError, TypeError, LookupError, OverflowError):
        return None


def _end(event: Component) -> datetime:
    start = _time((event.all("DTSTART") or event.all("RECURRENCE-ID"))[-1])
    length = timedelta()
    if line := event.last("DTEND"):
        length = _time(line) - start
    elif line := event.last("DURATION"):
        length = sum(read_duration(line), length)
    starts = [start, *(_last(rule, start) for rule in event.all("RRULE"))]
    for line in event.all("RDATE"):
        starts += [_time(line, value.partition("/")[0]) for value in line.word.split(",")]
    return max(starts) + length


def _last(rule: Line, start: datetime) -> datetime:
    parts = dict(part.split("=") for part in rule.word.split(";") if part)
    if "UNTIL" in parts:
        return _time(rule, parts["UNTIL"])
    # An estimate, since listing the dates of a hostile rule could take for ever.
    per_step = len(parts.get("BYDAY", "").split(",")) if parts["FREQ"] != "DAILY" else 1
    steps = math.ceil(int(parts["COUNT"]) / per_step) - (per_step == 1)
    return start + timedelta(_DAYS[parts["FREQ"]] * steps * int(parts.get("INTERVAL", 1)))


def _time(line: Line, value: str = "") -> datetime:
    when: date = read_stamp(line, value)
    if isinstance(when, datetime):
        return when.replace(tzinfo=None)
    return datetime.combine(when, time())
