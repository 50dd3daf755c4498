"""What an event, a task or a journal entry means, however a program or a server has written it."""

from collections.abc import Hashable, Iterator
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from desktopsync.formats.content_lines import listed, with_value
from desktopsync.formats.ical.components import Component, Line, Unreadable
from desktopsync.formats.ical.file_zones import FileZones
from desktopsync.formats.ical.rules import day_of, key_of, read_rule, rule_gist, values_of
from desktopsync.formats.ical.times import after, read_stamp, read_time
from desktopsync.formats.merging.entries import Entries, Entry, Form
from desktopsync.formats.valid_events import items_of

MAIN, ABOVE = "", "VCALENDAR"
"""Beside the dates that have exceptions: the series itself, and the lines around it."""
WHEN = "DTSTART"
TOGETHER = {
    WHEN: ("DTSTART", "DTEND", "DUE", "DURATION", "RRULE", "EXRULE", "RDATE"),
    "STATUS": ("STATUS", "COMPLETED", "PERCENT-COMPLETE"),
    "DESCRIPTION": ("DESCRIPTION", "X-ALT-DESC"),
}
"""Properties that could contradict each other if they came from different sides."""
LISTS = "CATEGORIES", "RESOURCES"
_STAMPS = {
    *("VERSION", "PRODID", "METHOD", "UID", "RECURRENCE-ID", "X-LIC-ERROR", "X-WR-ALARMUID"),
    *("DTSTAMP", "CREATED", "LAST-MODIFIED", "SEQUENCE", "X-MOZ-GENERATION", "X-GOOGLE-ETAG"),
    *("X-MICROSOFT-CDO-APPT-SEQUENCE", "X-EVOLUTION-CALDAV-ETAG", "X-EVOLUTION-ALARM-UID"),
}
_USUAL = {
    *(("TRANSP", "OPAQUE"), ("CLASS", "PUBLIC"), ("PRIORITY", "0"), ("CALSCALE", "GREGORIAN")),
    *(("ROLE", "REQ-PARTICIPANT"), ("CUTYPE", "INDIVIDUAL"), ("PARTSTAT", "NEEDS-ACTION")),
    *(("RSVP", "FALSE"), ("RELATED", "START"), ("RELTYPE", "PARENT"), ("PERCENT-COMPLETE", "0")),
}
_WORDS = {"STATUS", "TRANSP", "CLASS", "ACTION", "ORGANIZER", "ATTENDEE"}
_WORD_PARAMS = {"ROLE", "CUTYPE", "PARTSTAT", "RSVP", "RELATED", "RELTYPE", "LANGUAGE", "RANGE"}
_MANY = "VALARM", "ATTACH", "COMMENT", "CONTACT", "RELATED-TO", "CONFERENCE", "IMAGE", "LINK"
_DAY = timedelta(days=1)
_DAY_S = 86_400


class When(NamedTuple):
    start: str
    length: Hashable
    repetition: frozenset[Hashable] = frozenset()


def form(name: str) -> Form:
    if name in (*LISTS, "EXDATE", "ATTENDEE"):
        return Form.SET
    return Form.MANY if name in _MANY else Form.ONE


class Series:
    """Raises Unreadable."""

    def __init__(self, calendar: Component) -> None:
        self._zones = FileZones(calendar, UTC)
        items = items_of(calendar)
        main = next((item for item in items if not item.last("RECURRENCE-ID")), None)
        first = main.last("DTSTART") if main else None
        self._is_all_day = bool(first and first.word and "T" not in first.word)
        self.components = {self._key(item): item for item in items} | {ABOVE: calendar}
        if len(self.components) <= len(items):
            raise next(line for item in items for line in item.all("RECURRENCE-ID")).invalid()
        self.entries = {key: self._entries(each) for key, each in self.components.items()}

    def _key(self, item: Component) -> str:
        line = item.last("RECURRENCE-ID")
        return self._date(line) + line.param("RANGE") if line else MAIN

    def _date(self, line: Line, value: str = "") -> str:
        """Exchange names the dates of an all-day series by midnight."""
        if self._is_all_day:
            return key_of(day_of(read_stamp(line, value)))
        return self._stamp(line, value)

    def _time(self, line: Line, value: str = "") -> date:
        """In a zone that is not known, or in none, it stays a time on the clock."""
        try:
            if "TZID" in line.params:
                return read_time(line, self._zones, value)
        except Unreadable:
            pass
        return read_stamp(line, value)

    def _stamp(self, line: Line, value: str = "") -> str:
        when = self._time(line, value)
        if isinstance(when, datetime) and not when.tzinfo:
            return when.isoformat() + line.params.get("TZID", "")
        return key_of(when)

    def _entries(self, component: Component) -> Entries:
        entries: Entries = {}
        for name, entry in self._each(component):
            entries.setdefault(name, []).append(entry)
        return entries

    def _each(self, component: Component) -> Iterator[tuple[str, Entry]]:
        lines = [line for line in component.lines if _says_something(line)]
        is_item = component.name not in (ABOVE, "VALARM")
        for name, names in TOGETHER.items() if is_item else ():
            if some := tuple(line for line in lines if line.name in names):
                lines = [line for line in lines if line.name not in names]
                whole = self._when(some) if name == WHEN else frozenset(map(_meaning, some))
                yield name, Entry(whole, lines=some)
        for line in lines:
            if line.name == "EXDATE":
                for value in values_of(line):
                    yield (
                        line.name,
                        Entry(self._date(line, value), lines=(with_value(line, value),)),
                    )
            elif line.name in LISTS:
                for part in (with_value(line, v) for v in listed(line.value) if v.strip()):
                    yield line.name, Entry(part.text.strip(), lines=(part,))
            else:
                yield line.name, Entry(*_meaning(line)[1:], lines=(line,))
        for inner in component.parts if component.name != ABOVE else ():
            said = {each for each in self._each(inner) if not _is_filler(inner, each[0])}
            yield inner.name, Entry(frozenset(said), parts=(inner,))

    def _when(self, lines: tuple[Line, ...]) -> When:
        by_name = {line.name: line for line in lines}
        last = by_name.get("DTEND") or by_name.get("DUE")
        if not (first := by_name.get("DTSTART")):
            rest = frozenset(_meaning(line) for line in lines if line is not last)
            return When("", last and self._stamp(last), rest)
        start = end = self._time(first)
        if last:
            end = self._time(last)
        elif "DURATION" in by_name:
            end = after(start, by_name["DURATION"])
        elif not isinstance(start, datetime):
            end = start + _DAY
        zone = getattr(start, "tzinfo", None)
        anchor = start.replace(tzinfo=zone or UTC) if isinstance(start, datetime) else start
        rules: set[Hashable] = set()
        for line in lines:
            if line.name == "RDATE":
                dates = (value.partition("/") for value in values_of(line))
                rules |= {(self._date(line, begin), rest) for begin, _, rest in dates}
            elif line.name in ("RRULE", "EXRULE"):
                rules.add(rule_gist(read_rule(line, anchor), anchor))
        if zone and "RRULE" in by_name:  # only in a series does the zone matter
            noon = datetime(max(start.year, date.today().year), 1, 1, 12)
            rules.add(tuple(zone.utcoffset(noon + _DAY * day) for day in range(0, 364, 7)))
        return When(self._stamp(first), _seconds(end) - _seconds(start), frozenset(rules))


def _seconds(when: date) -> float:
    if isinstance(when, datetime):
        return when.replace(tzinfo=when.tzinfo or UTC).timestamp()
    return (when - date(1970, 1, 1)).days * _DAY_S


def _says_something(line: Line) -> bool:
    is_usual = line.name in _STAMPS or (line.name, line.word) in _USUAL
    return not is_usual and bool(line.word or line.name == "X-")


def _is_filler(part: Component, name: str) -> bool:
    """The standard demands a text for an alarm, so programs make one up."""
    fillers = "", "REMINDER", "EVENT REMINDER", "THIS IS AN EVENT REMINDER"
    is_text = name == "DESCRIPTION" and part.word(name) in (*fillers, "DEFAULT MOZILLA DESCRIPTION")
    return is_text or (name == "ACTION" and part.word(name) == "DISPLAY")


def _meaning(line: Line) -> tuple[str, Hashable, frozenset[tuple[str, Hashable]]]:
    params = {k: v.upper() if k in _WORD_PARAMS else v for k, v in line.params.items()}
    said = frozenset(
        (name, value)
        for name, value in params.items()
        if name != "VALUE" and not name.startswith("SCHEDULE-") and (name, value) not in _USUAL
    )
    value: Hashable = line.word if line.name in _WORDS else line.text.strip() or line.source
    if line.name in ("TRIGGER", "DURATION") and "P" in line.word:
        value = after(datetime(2000, 1, 1, tzinfo=UTC), line)
    elif line.name == "GEO":
        value = tuple(part.strip().rstrip("0") for part in line.text.split(";"))
    return line.name, value, said
