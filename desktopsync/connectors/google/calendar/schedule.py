"""When an event takes place: its start, its end and its repetition, compared by meaning."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo

from desktopsync.connectors.google.calendar.pieces import Json
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Component, Line, Unreadable
from desktopsync.formats.ical.file_zones import FileZones, same_clock
from desktopsync.formats.ical.rules import day_of, key_of, read_rule, rule_gist, values_of
from desktopsync.formats.ical.times import DURATION, after, moment, read_time
from desktopsync.formats.ical.zones import zone_named

Key = str
"""Names a date of a series by its original start: "20260301", or "20260301T090000Z"."""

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
        ours, theirs = ({rule_gist(rule, self.start) for rule in s.rules} for s in (self, other))
        return ours == theirs

    def key(self, when: date) -> Key:
        """Exchange names the dates of an all-day series by midnight, and others do the reverse."""
        if not isinstance(self.start, datetime):
            return key_of(day_of(when))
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
        start, end = day_of(start), day_of(end)
        end += _DAY * (end == start)
    elif not isinstance(end, datetime):
        end = datetime.combine(end, time(), start.tzinfo)
    if key_of(end) < key_of(start):
        raise Unreadable(msg("it ends before it starts"))
    once = EventTimes(start, end)
    if event.last("RECURRENCE-ID"):
        return once
    rules = [read_rule(line, start) for line in event.all("RRULE", "EXRULE") if line.word]
    for line in event.all("RDATE"):
        rules += (_extra_date(line, value, once, zones) for value in values_of(line))
    if rules and isinstance(start, datetime) and not google_name(start.tzinfo):
        raise Unreadable(msg("it repeats in a time zone whose rules are those of no real place"))
    return EventTimes(start, end, tuple(rules))


def _listed(name: str, key: Key) -> str:
    kind = ";VALUE=PERIOD" if "/" in key else "" if "T" in key else ";VALUE=DATE"
    return f"{name}{kind}:{key}"


def _extra_date(line: Line, value: str, once: EventTimes, zones: FileZones) -> str:
    start, slash, end = value.partition("/")
    if end and not DURATION.fullmatch(end):
        end = key_of(read_time(line, zones, end))
    return _listed("RDATE", once.key(read_time(line, zones, start)) + slash + end)
