"""An iCalendar file. Its first event, task or journal entry gives the title and the date."""

from contextlib import suppress
from datetime import UTC, date, datetime, time

from desktopsync.core.hits import Subkind
from desktopsync.core.messages import msg
from desktopsync.formats.ical import components
from desktopsync.formats.ical.components import Component, Line
from desktopsync.formats.ical.file_zones import FileZones
from desktopsync.formats.ical.times import after, read_stamp, read_time
from desktopsync.search.extract.document import Document, NoText, clock_time, filled, one_line
from desktopsync.search.extract.markup import html_text

_SUBKINDS: dict[str, Subkind] = {"VEVENT": "", "VTODO": "task", "VJOURNAL": "journal"}
_SEARCHED = "LOCATION", "CATEGORIES", "COMMENT"


def read_event(data: bytes) -> Document:
    calendar = components.parse(data, lenient=True)
    events = [part for part in calendar.walk() if part.name in _SUBKINDS]
    if not events:
        components.parse(data)  # raises if the cause is that the file is damaged
        raise NoText(msg("It holds no event."))
    events.sort(key=lambda event: bool(event.last("RECURRENCE-ID")))  # a series, then exceptions
    first = events[0]
    title = one_line(_text(first, "SUMMARY"))
    organizer = _people(events, "ORGANIZER")
    guests = _people(events, "ATTENDEE")
    zones = FileZones(calendar, UTC)
    start, when = _when(first, "DTSTART", zones)
    due_at, due = _when(first, "DUE", zones)
    done_at, done = _when(first, "COMPLETED", zones)
    created_at, _ = _when(first, "CREATED", zones) if first.name != "VEVENT" else (None, "")
    said = dict.fromkeys(
        text
        for event in events
        for text in (
            _text(event, "SUMMARY"),
            _description(event),
            *(_text(event, name) for name in _SEARCHED),
        )
        if text and text != title
    )
    files = (file.params.get("FILENAME") for event in events for file in event.all("ATTACH"))
    names = [*dict.fromkeys(one_line(name) for name in files if name)]
    return Document(
        title=title,
        date=next((at for at in (due_at, start, done_at, created_at) if at is not None), None),
        sender=organizer,
        recipients=guests,
        text="\n".join(said),
        attachments=names,
        has_attachment=bool(names),
        fields=filled(
            ("When", when),
            ("Due", due),
            ("Finished", done),
            ("Repeats", "Yes" if first.all("RRULE", "RDATE") else ""),
            ("Where", one_line(_text(first, "LOCATION"))),
            ("Organizer", organizer),
            ("Guests", guests),
            ("Labels", one_line(", ".join(_labels(first)))),
        ),
        subkind=_SUBKINDS[first.name],
    )


def _text(event: Component, name: str) -> str:
    return "\n".join(line.text.strip() for line in event.all(name)).strip()


def _labels(event: Component) -> list[str]:
    lines = event.all("CATEGORIES")
    return [label.strip() for line in lines for label in line.text.split(",") if label.strip()]


def _description(event: Component) -> str:
    text = _text(event, "DESCRIPTION")
    # Google Calendar keeps formatted descriptions as HTML.
    return html_text(text.replace("\n", "<br>")) if "</" in text or "<br" in text else text


def _people(events: list[Component], role: str) -> str:
    people = {}
    for person in (person for event in events for person in event.all(role)):
        address = person.text.strip().split(":", 1)[-1]
        name = person.params.get("CN", "")
        people[address] = address if name in ("", address) else f"{name} <{address}>"
    return one_line(", ".join(people.values()))


def _when(event: Component, name: str, zones: FileZones) -> tuple[float | None, str]:
    """DTSTART gives a span, and any other line a moment."""
    if not (first := event.last(name)):
        return None, ""
    try:
        start = end = _time(first, zones)
        if name == "DTSTART" and (ending := event.last("DTEND")):
            end = _time(ending, zones)
        elif name == "DTSTART" and (length := event.last("DURATION")):
            end = after(start, length)
        if isinstance(start, datetime):
            since = clock_time(start)
            until = clock_time(end) if isinstance(end, datetime) else since
            return start.timestamp(), _span(since, until, until.removeprefix(since[:11]))
        last = date.fromordinal(max(start.toordinal(), end.toordinal() - 1))  # it ends a day after
        return datetime.combine(start, time()).timestamp(), _span(str(start), str(last), str(last))
    except (ValueError, OverflowError, OSError):  # an event with no sound time still has its words
        return None, ""


def _time(line: Line, zones: FileZones) -> date:
    """Without a zone that is known, it is this computer's time."""
    if line.params.get("TZID"):
        with suppress(components.Unreadable):
            return read_time(line, zones)
    return read_stamp(line)


def _span(since: str, until: str, shown: str) -> str:
    return since if since == until else f"{since} to {shown}"
