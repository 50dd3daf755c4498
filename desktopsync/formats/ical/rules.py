"""The dates and rules of a series, in forms that are equal if they mean the same."""

import re
from datetime import UTC, date, datetime, time, timedelta

from icalendar import vRecur

from desktopsync.formats.ical.components import Line
from desktopsync.formats.ical.times import moment

_WEEKDAYS = "MO", "TU", "WE", "TH", "FR", "SA", "SU"
_DAY = timedelta(days=1)


def key_of(when: date) -> str:
    if isinstance(when, datetime):
        return re.sub("[-:]", "", when.astimezone(UTC).isoformat()[:19]) + "Z"
    return when.isoformat().replace("-", "")


def values_of(line: Line) -> list[str]:
    return line.word.replace(",", " ").split()


def day_of(when: date) -> date:
    """Of a midnight. One that is given in UTC may belong to any zone from UTC-10 to UTC+13."""
    if not isinstance(when, datetime):
        return when
    return (when + timedelta(hours=13 if when.tzinfo is UTC else 0)).date()


def read_rule(line: Line, start: date) -> str:
    try:
        parts = _parts(line.word.replace(" ", ""))
        vRecur.from_ical(_joined(parts))
        if "UNTIL" in parts:
            parts["UNTIL"] = key_of(until_like(moment(parts["UNTIL"]), start))
        return f"{line.name}:{_joined({'FREQ': parts['FREQ']} | parts)}"
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise line.invalid() from error


def until_like(until: date, start: date) -> date:
    """Of the same kind as the start, which the standard demands and few programs keep to."""
    if not isinstance(start, datetime):
        if isinstance(until, datetime) and until.tzinfo and until.minute % 30 == 29:
            return day_of(until + timedelta(minutes=1)) - _DAY  # the last moment of a day
        return day_of(until)
    if not isinstance(until, datetime):
        until = datetime.combine(until, time(23, 59, 59))
    return until.replace(tzinfo=until.tzinfo or start.tzinfo)


def rule_gist(line: str, start: date) -> object:
    """The rule without what goes without saying, which programs add and drop as they like."""
    name, _, rule = line.partition(":")
    if name.startswith("RDATE"):
        return line
    parts = _parts(rule.replace("+", ""))
    frequency, by = parts["FREQ"], {part for part in parts if part.startswith("BY")}
    implied = {"INTERVAL": "1", "WKST": "MO"}
    if "BYWEEKNO" not in by and (frequency != "WEEKLY" or parts.get("INTERVAL", "1") == "1"):
        parts.pop("WKST", None)
    if by == {"BYDAY", "BYSETPOS"} | (by & {"BYMONTH"}) and parts["BYDAY"] in _WEEKDAYS:
        parts["BYDAY"] = parts.pop("BYSETPOS") + parts["BYDAY"]
    if frequency == "WEEKLY":
        implied["BYDAY"] = _WEEKDAYS[start.weekday()]
    elif (frequency, by) == ("MONTHLY", {"BYMONTHDAY"}):
        implied["BYMONTHDAY"] = str(start.day)
    elif frequency == "YEARLY" and by in ({"BYMONTH"}, {"BYMONTH", "BYMONTHDAY"}):
        implied |= {"BYMONTH": str(start.month), "BYMONTHDAY": str(start.day)}
    daily_at_most = frequency in ("DAILY", "WEEKLY", "MONTHLY", "YEARLY") and "BYHOUR" not in by
    if isinstance(start, datetime) and "T" in parts.get("UNTIL", "") and daily_at_most:
        until = min(datetime.fromisoformat(parts["UNTIL"]), datetime(9999, 1, 1, tzinfo=UTC))
        until = until.astimezone(start.tzinfo)
        parts["UNTIL"] = str(until.date() - _DAY * (until.time() < start.time()))
    said = ((k, frozenset(v.split(","))) for k, v in parts.items() if implied.get(k) != v)
    return name, frozenset(said)


def _parts(rule: str) -> dict[str, str]:
    pairs = (part.split("=") for part in rule.split(";") if part and not part.startswith("X-"))
    return dict(pairs)


def _joined(parts: dict[str, str]) -> str:
    return ";".join(map("=".join, parts.items()))
