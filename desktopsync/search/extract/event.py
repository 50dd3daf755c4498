"""An iCalendar file. Its first event gives the title and the date, and all give their words."""

import re
from datetime import date, datetime, time, timedelta
from typing import Any

from icalendar import Calendar, Component, use_zoneinfo

from desktopsync.search.extract.document import Document, Unreadable, clock_time, filled, one_line
from desktopsync.search.extract.markup import html_text

_PADDING = re.compile(r"(?<![ \t\n])[ \t]++(?=\n(?![ \t])|\Z)")  # before a fold, a space is text


def read_event(data: bytes) -> Document:
    # This forgets the last file's own zones: Outlook gives different ones the same name.
    use_zoneinfo()  # type: ignore[no-untyped-call]
    source = re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", "replace"))
    source = _PADDING.sub("", source)
    events = [
        part
        for calendar in Calendar.from_ical(source.encode(), multiple=True)
        for part in calendar.walk()
        if part.name in ("VEVENT", "VTODO", "VJOURNAL")
    ]
    if not events:
        raise Unreadable("It holds no event.")
    events.sort(key=lambda event: "RECURRENCE-ID" in event)  # a series before its exceptions
    first = events[0]
    title, organizer = one_line(_text(first, "SUMMARY")), _people(events, "ORGANIZER")
    guests = _people(events, "ATTENDEE")
    start, when = _when(first)
    said = dict.fromkeys(
        text
        for event in events
        for text in (_text(event, "SUMMARY"), _description(event), _text(event, "LOCATION"))
        if text and text != title
    )
    files = (file for event in events for file in _all(event, "ATTACH"))
    return Document(
        title=title,
        date=start,
        sender=organizer,
        recipients=guests,
        text="\n".join(said),
        attachments=[*dict.fromkeys(one_line(n) for f in files if (n := _param(f, "FILENAME")))],
        fields=filled(
            ("When", when),
            ("Repeats", "Yes" if "RRULE" in first or "RDATE" in first else ""),
            ("Where", one_line(_text(first, "LOCATION"))),
            ("Organizer", organizer),
            ("Guests", guests),
        ),
    )


def _all(event: Component, name: str) -> list[Any]:
    found = event.get(name, [])
    return found if isinstance(found, list) else [found]


def _text(event: Component, name: str) -> str:
    return "\n".join(map(str, _all(event, name))).strip()


def _param(value: Any, name: str) -> str:
    found = value.params.get(name, "")
    return found if isinstance(found, str) else ", ".join(found)


def _description(event: Component) -> str:
    text = _text(event, "DESCRIPTION")
    # Google Calendar keeps formatted descriptions as HTML.
    return html_text(text.replace("\n", "<br>")) if "</" in text or "<br" in text else text


def _people(events: list[Component], role: str) -> str:
    people = {}
    for person in (person for event in events for person in _all(event, role)):
        address, name = str(person).split(":", 1)[-1], _param(person, "CN")
        people[address] = address if name in ("", address) else f"{name} <{address}>"
    return one_line(", ".join(people.values()))


def _when(event: Any) -> tuple[float | None, str]:
    try:
        start, end = event.start, event.end
        if isinstance(start, datetime):
            since, until = clock_time(start), clock_time(end)
            return start.timestamp(), _span(since, until, until.removeprefix(since[:11]))
        last: date = max(start, end - timedelta(days=1))  # the end is the day after
        return datetime.combine(start, time()).timestamp(), _span(str(start), str(last), str(last))
    except (ValueError, OverflowError, OSError):  # an event with no sound time still has its words
        return None, ""


def _span(since: str, until: str, shown: str) -> str:
    return since if since == until else f"{since} to {shown}"
