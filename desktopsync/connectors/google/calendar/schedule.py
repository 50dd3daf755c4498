"""When an event takes place: its start, its end and its repetition, compared by meaning."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from icalendar import vRecur

from desktopsync.connectors.google.calendar.pieces import MALFORMED, Json
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Component, Line, Unreadable
from desktopsync.formats.ical.file_zones import FileZones, same_clock
from desktopsync.formats.ical.times import DURATION, after, moment, read_time
from desktopsync.formats.ical.zones import zone_named

Key = str
"""Names a date of a series by its original start: "20260301", or "20260301T090000Z"."""

_WEEKDAYS = "MO", "TU", "WE", "TH", "FR", "SA", "SU"
_DAY = timedelta(days=1)


@dataclass(frozen=True, eq=False)
class EventTimes:
    start: date
    """A date, or a datetime with a zone."""
    end: date
    rules: tuple[str, ...] = ()
    """RRULE, EXRULE and RDATE lines as Google takes them."""

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, EventTimes)
            and self.starts_like(other)
            and key_of(self.end) == key_of(other.end)
            and self.repeats_like(other)
        )

    def starts_like(self, other: "EventTimes") -> bool:
        """Only in a series does the zone matter."""
        ours, theirs = (getattr(each.start, "tzinfo", None) for each in (self, other))
        return key_of(self.start) == key_of(other.start) and (
            not (self.rules or other.rules) or same_clock(ours, theirs, self.start.year)
        )

    def repeats_like(self, other: "EventTimes") -> bool:
        ours, theirs = ({_gist(rule, self.start) for rule in s.rules} for s in (self, other))
        return ours == theirs

    def key(self, when: date) -> Key:
        """Exchange names the dates of an all-day series by midnight, and others do the reverse."""
        if not isinstance(self.start, datetime):
            return key_of(_day(when))
        if not isinstance(when, datetime):
            when = datetime.combine(when, self.start.timetz())
        return key_of(when)

    def on(self, key: Key) -> "EventTimes":
        """That date of the series, if nothing is changed about it."""
        start = moment(key)
        end = start + (moment(key_of(self.end)) - moment(key_of(self.start)))
        if isinstance(start, datetime) and isinstance(end, datetime):
            zone = getattr(self.start, "tzinfo", UTC)
            return EventTimes(start.astimezone(zone), end.astimezone(zone))
        return EventTimes(start, end)

    def recurrence(self, off: Iterable[Key]) -> list[str]:
        return [*self.rules, *(_listed("EXDATE", key) for key in sorted(off) if self.rules)]

    def as_json(self, when: date) -> Json:
        if not isinstance(when, datetime):
            return {"date": when.isoformat()}
        zone = google_name(when.tzinfo)
        if self.rules or (zone and when.tzinfo is not UTC):
            return {"dateTime": when.isoformat(), "timeZone": zone or "UTC"}
        return {"dateTime": when.isoformat()}


def google_name(zone: tzinfo | None) -> str | None:
    name = str(zone)
    return re.sub(r"^(GMT[+-]\d\d)(\d\d)$", r"\1:\2", name) if zone_named(name) else None


def key_of(when: date) -> Key:
    if isinstance(when, datetime):
        return re.sub("[-:]", "", when.astimezone(UTC).isoformat()[:19]) + "Z"
    return when.isoformat().replace("-", "")


def read_schedule(event: Component, zones: FileZones) -> EventTimes:
    if not (first := event.last("DTSTART")):
        raise Unreadable(msg("it has no start (DTSTART)"))
    start = end = read_time(first, zones)
    if last := event.last("DTEND"):
        end = read_time(last, zones)
    elif length := event.last("DURATION"):
        end = after(start, length)
    midnights = all(
        not isinstance(w, datetime) or w.tzinfo is UTC or not w.hour for w in (start, end)
    )
    if not isinstance(start, datetime) or (
        midnights and event.word("X-MICROSOFT-CDO-ALLDAYEVENT") == "TRUE"
    ):
        start, end = _day(start), _day(end)
        end += _DAY * (end == start)
    elif not isinstance(end, datetime):
        end = datetime.combine(end, time(), start.tzinfo)
    if key_of(end) < key_of(start):
        raise Unreadable(msg("it ends before it starts"))
    once = EventTimes(start, end)
    if event.last("RECURRENCE-ID"):
        return once
    rules = [_rule(line, start) for line in event.all("RRULE", "EXRULE") if line.word]
    for line in event.all("RDATE"):
        rules += (_extra_date(line, value, once, zones) for value in values_of(line))
    if rules and isinstance(start, datetime) and not google_name(start.tzinfo):
        raise Unreadable(msg("it repeats in a time zone whose rules are those of no real place"))
    return EventTimes(start, end, tuple(rules))


def values_of(line: Line) -> list[str]:
    return line.word.replace(",", " ").split()


def _day(when: date) -> date:
    """Of a midnight. One that is given in UTC may belong to any zone from UTC-10 to UTC+13."""
    if not isinstance(when, datetime):
        return when
    return (when + timedelta(hours=13 if when.tzinfo is UTC else 0)).date()


def _listed(name: str, key: Key) -> str:
    kind = ";VALUE=PERIOD" if "/" in key else "" if "T" in key else ";VALUE=DATE"
    return f"{name}{kind}:{key}"


def _extra_date(line: Line, value: str, once: EventTimes, zones: FileZones) -> str:
    start, slash, end = value.partition("/")
    if end and not DURATION.fullmatch(end):
        end = key_of(read_time(line, zones, end))
    return _listed("RDATE", once.key(read_time(line, zones, start)) + slash + end)


def _rule(line: Line, start: date) -> str:
    try:
        parts = _parts(line.word.replace(" ", ""))
        vRecur.from_ical(_joined(parts))
        if "UNTIL" in parts:
            parts["UNTIL"] = key_of(until_like(moment(parts["UNTIL"]), start))
        return f"{line.name}:{_joined({'FREQ': parts['FREQ']} | parts)}"
    except MALFORMED as error:
        raise line.invalid() from error


def until_like(until: date, start: date) -> date:
    """Of the same kind as the start, which the standard demands and few programs keep to."""
    if not isinstance(start, datetime):
        if isinstance(until, datetime) and until.tzinfo and until.minute % 30 == 29:
            return _day(until + timedelta(minutes=1)) - _DAY  # the last moment of a day
        return _day(until)
    if not isinstance(until, datetime):
        until = datetime.combine(until, time(23, 59, 59))
    return until.replace(tzinfo=until.tzinfo or start.tzinfo)


def _parts(rule: str) -> dict[str, str]:
    pairs = (part.split("=") for part in rule.split(";") if part and not part.startswith("X-"))
    return dict(pairs)


def _joined(parts: dict[str, str]) -> str:
    return ";".join(map("=".join, parts.items()))


def _gist(line: str, start: date) -> object:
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
