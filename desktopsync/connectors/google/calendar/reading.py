"""What the events of an iCalendar file mean, in the fields that Google has."""

import re
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import Any
from urllib.parse import unquote

from desktopsync.connectors.google.calendar.ics import TEXTS
from desktopsync.connectors.google.calendar.pieces import Reminder
from desktopsync.connectors.google.calendar.schedule import EventTimes, Key, read_schedule
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Component, Line, Unreadable, parse
from desktopsync.formats.ical.file_zones import FileZones
from desktopsync.formats.ical.rules import key_of, values_of
from desktopsync.formats.ical.times import read_duration, read_time
from desktopsync.text.quoting import quoted

MOST_EVENTS = 50_000
MOST_REMINDERS, EARLIEST_REMINDER_MINUTES = 5, 40_320
# The first of each is the default. Outlook marks all events PUBLIC, whereas Google's "public" shows
# the details to those who may see only free/busy.
_WORDS = {
    "status": ("STATUS", ("confirmed", "tentative", "cancelled")),
    "transparency": ("TRANSP", ("opaque", "transparent")),
    "visibility": ("CLASS", ("default", "private", "confidential")),
}
PROPERTIES = {
    **{name: (spelled,) for name, spelled in TEXTS.items()},
    **{name: (spelled,) for name, (spelled, _) in _WORDS.items()},
    "schedule": (
        *("DTSTART", "DTEND", "DURATION", "RRULE", "EXRULE", "RDATE"),
        "X-MICROSOFT-CDO-ALLDAYEVENT",
    ),
    "colorId": ("X-GOOGLE-COLOR-ID",),
    "attendees": ("ATTENDEE",),
    "reminders": ("VALARM",),
}
"""Where each field stands in a file."""


@dataclass(frozen=True)
class Guest:
    optional: bool
    line: Line = field(compare=False)


@dataclass(frozen=True)
class Event:
    fields: dict[str, Any]
    """By the names in PROPERTIES. One that the file does not carry is left out."""
    source: Component = field(compare=False)

    @property
    def schedule(self) -> EventTimes:
        schedule: EventTimes = self.fields["schedule"]
        return schedule

    @property
    def cancelled(self) -> bool:
        return self.fields.get("status") == "cancelled"

    def on(self, key: Key) -> "Event":
        return replace(self, fields=self.fields | {"schedule": self.schedule.on(key)})


@dataclass
class Series:
    """Or a single event, which has only `main`."""

    uid: str
    main: Event | None = None
    """None in an invitation to single dates."""
    dates: dict[Key, Event] = field(default_factory=dict)
    off: set[Key] = field(default_factory=set)


def read(content: bytes, zone: tzinfo) -> list[Series]:
    """`zone` is for times that name none. Raises Unreadable."""
    if content.upper().count(b"BEGIN:VEVENT") > MOST_EVENTS:
        raise Unreadable(msg("it holds more than {most_events:,} events", most_events=MOST_EVENTS))
    return series_in(parse(content), zone)


def series_in(calendar: Component, zone: tzinfo) -> list[Series]:
    if calendar.word("VERSION") == "1.0":
        raise Unreadable(msg("it is in the old vCalendar 1.0 format"))
    if calendar.word("METHOD") == "CANCEL":
        raise Unreadable(msg("it is the cancellation of an event"))
    if not (events := _with_series(calendar.within("VEVENT"))):
        raise Unreadable(msg("it holds no event (VEVENT)"))
    zones, found = FileZones(calendar, zone), []
    by_uid: dict[str, Series] = {}
    for source in sorted(events, key=lambda event: bool(event.last("RECURRENCE-ID"))):
        uid = source.text("UID").strip()
        if not source.last("RECURRENCE-ID") or uid not in by_uid:
            found.append(Series("" if uid in by_uid else uid))
            series = found[-1]
            by_uid.setdefault(uid, series)
        else:
            series = by_uid[uid]
        try:
            _add(source, series, zones)
        except (ValueError, OverflowError) as error:
            cause = error.cause if isinstance(error, Unreadable) else msg("a time is out of range")
            raise Unreadable(
                msg(
                    "in the event {text}, {cause}", text=quoted(source.text("SUMMARY")), cause=cause
                )
            ) from error
    return found


def _with_series(events: list[Component]) -> list[Component]:
    """An exception that repeats, and has no series, is one: it was copied from a single date."""
    whole = {event.text("UID") for event in events if not event.last("RECURRENCE-ID")}
    strays: dict[str, Component] = {}
    for event in sorted(events, key=lambda event: event.text("DTSTART")):
        if event.text("UID") not in whole and (event.word("RRULE") or event.word("RDATE")):
            strays.setdefault(event.text("UID"), event)
    return [
        Component(e.name, [line for line in e.lines if line.name != "RECURRENCE-ID"], e.parts)
        if strays.get(e.text("UID")) is e
        else e
        for e in events
    ]


def address(line: Line) -> str:
    """Empty if it has none. Apple writes an id of its own, with the address beside it."""
    for text in (unquote(line.value.strip()), line.params.get("EMAIL", "")):
        if match := re.fullmatch(r"(?:mailto:)?([^\s@:]+@[^\s@]+)", text, re.IGNORECASE):
            return match[1]
    return ""


def _add(source: Component, series: Series, zones: FileZones) -> None:
    event = Event(_fields(source, zones), source)
    if not (original := source.last("RECURRENCE-ID")):
        series.main = event
        for line in source.all("EXDATE") if event.schedule.rules else ():
            series.off |= {event.schedule.key(read_time(line, zones, v)) for v in values_of(line)}
        return
    if original.param("RANGE"):
        raise Unreadable(
            msg("a change applies to all later dates (RANGE), which Google cannot hold")
        )
    when = read_time(original, zones)
    key = series.main.schedule.key(when) if series.main else key_of(when)
    if event.cancelled or key in series.off:
        series.off.add(key)
        series.dates.pop(key, None)
    else:
        series.dates[key] = event


def _fields(source: Component, zones: FileZones) -> dict[str, Any]:
    schedule = read_schedule(source, zones)
    fields: dict[str, Any] = {"schedule": schedule}
    for name, spelled in TEXTS.items():
        fields[name] = source.text(spelled).rstrip()  # Outlook ends even an empty text with "\n"
    # What is missing was taken out on purpose only if the program kept what it does not know.
    kept_all = bool(source.last("X-GOOGLE-ID"))
    for name, (spelled, words) in _WORDS.items():
        if (word := source.word(spelled).lower()) or kept_all:
            fields[name] = word if word in words else words[0]
    if colour := source.word("X-GOOGLE-COLOR-ID"):
        fields["colorId"] = colour
    guests = {
        address(line).lower(): Guest(line.param("ROLE") == "OPT-PARTICIPANT", line)
        for line in source.all("ATTENDEE")
        if address(line)
    }
    if guests or kept_all:
        fields["attendees"] = guests
    alarms = [a for a in source.within("VALARM") if a.word("ACTION") != "NONE"]
    if (reminders := {r for a in alarms if (r := _reminder(a, schedule, zones))}) or kept_all:
        fields["reminders"] = sorted(reminders)[:MOST_REMINDERS]
    return fields


def _reminder(alarm: Component, schedule: EventTimes, zones: FileZones) -> Reminder | None:
    """The nearest that Google has: whole minutes before the start."""
    if not (trigger := alarm.last("TRIGGER")):
        return None

    def instant(when: date) -> datetime:
        if not isinstance(when, datetime):
            when = datetime.combine(when, time(), zones.floating)
        return when.astimezone(UTC)

    if "P" in trigger.word:
        anchor = schedule.end if trigger.param("RELATED") == "END" else schedule.start
        rings = instant(anchor) + sum(read_duration(trigger), timedelta())
    else:
        rings = instant(read_time(trigger, zones))
    minutes = (instant(schedule.start) - rings) // timedelta(minutes=1)
    method = "email" if alarm.word("ACTION") == "EMAIL" else "popup"
    return Reminder(min(max(minutes, 0), EARLIEST_REMINDER_MINUTES), method)
