"""One event, task or journal entry, as any program saves it, as a strict server takes it."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from msgspec.structs import replace

from desktopsync.core.messages import msg
from desktopsync.formats.content_lines import (
    new_line,
    with_escaped_commas,
    with_param,
    with_value,
)
from desktopsync.formats.ical.components import Component, Line, Unreadable, parse
from desktopsync.formats.ical.file_zones import FileZones
from desktopsync.formats.ical.rules import key_of
from desktopsync.formats.ical.times import read_stamp
from desktopsync.formats.ical.vtimezone import vtimezone
from desktopsync.formats.records import events_in, from_utf16

ITEMS = "VEVENT", "VTODO", "VJOURNAL"
TIMES = "DTSTART", "DTEND", "DUE", "RECURRENCE-ID"
_TEXTS = "SUMMARY", "DESCRIPTION", "LOCATION", "COMMENT", "CONTACT"
_FIRST_YEAR = 1970


def items_of(calendar: Component) -> list[Component]:
    return [part for part in calendar.parts if part.name in ITEMS]


def one_item(content: bytes) -> Component:
    """The calendar in the file. Raises Unreadable unless that is one item, with its exceptions."""
    calendar = _parsed(content)
    if not (items := items_of(calendar)):
        raise Unreadable(msg("it holds no event, task or journal entry"))
    uids = {item.text("UID").strip() for item in items} - {""}
    mains = [item for item in items if not item.last("RECURRENCE-ID")]
    if max(len(uids), len(mains), len({item.name for item in items})) > 1:
        raise Unreadable(msg("it holds a second event, which needs a file of its own"))
    return calendar


def valid_item(content: bytes) -> Component:
    """It may still lack a UID. Raises Unreadable."""
    calendar = one_item(content)
    is_cancelled = calendar.word("METHOD") == "CANCEL"
    items = [_item(item, is_cancelled) for item in items_of(calendar)]
    lines = [line for line in calendar.lines if line.name not in ("VERSION", "METHOD")]
    lines = [new_line("VERSION", "2.0"), *filter(_says_something, lines)]
    if not any(line.name == "PRODID" for line in lines):
        lines.insert(1, new_line("PRODID", "-//DesktopSync//EN"))
    others = [part for part in calendar.parts if part.name not in ITEMS]
    return Component("VCALENDAR", lines, [*others, *_missing_zones(calendar), *items])


def with_uid(calendar: Component, uid: Line) -> Component:
    def named(item: Component) -> Component:
        if [line.value for line in item.all("UID")] == [uid.value]:
            return item
        return replace(item, lines=[uid, *(line for line in item.lines if line.name != "UID")])

    return replace(calendar, parts=[named(p) if p.name in ITEMS else p for p in calendar.parts])


def with_lengths(calendar: Component) -> Component:
    """An event that ends as it starts lasts a second instead, or its day."""

    def lasting(item: Component) -> Component:
        start, end, length = map(item.word, ("DTSTART", "DTEND", "DURATION"))
        if item.name != "VEVENT" or end not in ("", start) or length.strip("+PTWDHMS0"):
            return item
        lines = [line for line in item.lines if line.name not in ("DTEND", "DURATION")]
        return replace(
            item, lines=[*lines, new_line("DURATION", "PT1S" if "T" in start else "P1D")]
        )

    return replace(calendar, parts=list(map(lasting, calendar.parts)))


def _parsed(content: bytes) -> Component:
    """A file of vCalendar 1.0, or with a text's lines broken by hand, is read as an import is."""
    content = from_utf16(content)
    try:
        if (calendar := parse(content)).word("VERSION") != "1.0":
            return calendar
    except Unreadable:
        if not content.rstrip().upper().endswith(b"END:VCALENDAR"):
            raise
    records = list(events_in(content))
    return parse(b"".join(record.content for record in records) or content)


def _item(item: Component, is_cancelled: bool) -> Component:
    lines = [_line(line) for line in item.lines if _says_something(line)]
    names = {line.name for line in lines}
    if item.name == "VEVENT" and "DTSTART" not in names:
        raise Unreadable(msg("it has no start (DTSTART)"))
    if names & {"DTEND", "DUE"}:
        lines = [line for line in lines if line.name != "DURATION"]
    if "DTSTAMP" not in names:
        lines.append(new_line("DTSTAMP", key_of(datetime.now(UTC))))
    if is_cancelled and "STATUS" not in names:  # only the METHOD said so
        lines.append(new_line("STATUS", "CANCELLED"))
    parts = [_alarm(part) if part.name == "VALARM" else part for part in item.parts]
    return Component(item.name, lines, parts)


def _alarm(alarm: Component) -> Component:
    lines = [_line(line) for line in alarm.lines if _says_something(line)]
    if not alarm.word("ACTION"):
        lines.append(new_line("ACTION", "DISPLAY"))
    if alarm.word("ACTION") in ("", "DISPLAY", "EMAIL") and not alarm.word("DESCRIPTION"):
        lines.append(new_line("DESCRIPTION", "Reminder"))
    return replace(alarm, lines=lines)


def _says_something(line: Line) -> bool:
    """libical takes an empty value for an error, and notes its errors in the file."""
    return line.name != "X-LIC-ERROR" and bool(line.word or line.name.startswith("X-"))


def _line(line: Line) -> Line:
    if line.name in _TEXTS or line.name.startswith("X-"):
        return with_escaped_commas(line)
    if line.value != line.value.strip():
        line = with_value(line, line.value.strip())
    if line.name not in (*TIMES, "EXDATE", "RDATE") or "/" in line.value:
        return line
    times = [read_stamp(line, value.strip()) for value in line.word.split(",")]
    stamps = (when.isoformat().replace("+00:00", "Z") for when in times)
    if (value := ",".join(stamps).replace("-", "").replace(":", "")) != line.value:
        line = with_value(line, value)
    if not isinstance(times[0], datetime) and line.param("VALUE") != "DATE":
        line = with_param(line, "VALUE", ["VALUE=DATE"])
    return line


def _missing_zones(calendar: Component) -> Iterator[Component]:
    """Definitions for the zones that it only names. The server may know one that we do not."""
    zones = FileZones(calendar, UTC)
    defined = {zone.text("TZID") for zone in calendar.within("VTIMEZONE")}
    years: dict[str, int] = {}
    for line in (line for item in items_of(calendar) for line in item.all(*TIMES)):
        if (name := line.params.get("TZID")) and name not in defined and line.word:
            year = max(read_stamp(line).year, _FIRST_YEAR)
            years[name] = min(year, years.get(name, year))
    for name, year in years.items():
        with suppress(Unreadable):
            text = vtimezone(zones.named(name, year), year)
            (zone,) = parse(b"BEGIN:VCALENDAR\r\n" + text + b"END:VCALENDAR").parts
            yield replace(zone, lines=[with_escaped_commas(new_line("TZID", name))])
