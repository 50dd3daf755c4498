"""An event, a task or a journal entry: its times, repetition, place and guests."""

from desktopsync.core.messages import msg, series
from desktopsync.core.shown import Shown
from desktopsync.formats.ical import components
from desktopsync.formats.ical.components import Component, Line
from desktopsync.search.extract.document import filled, one_line
from desktopsync.search.extract.event import read_event
from desktopsync.search.reading.body import with_body
from desktopsync.search.reading.repetition import repetition

_MOST_GUESTS = 500


def show_event(data: bytes) -> Shown:
    document = read_event(data)
    known = dict(document.fields)
    parts = components.parse(data, lenient=True).walk()
    events = [part for part in parts if part.name in ("VEVENT", "VTODO", "VJOURNAL")]
    first = min(events, key=lambda event: bool(event.last("RECURRENCE-ID")))
    since, _, until = known.get("When", "").partition(" to ")
    shown = Shown(
        kind="event",
        title=document.title,
        date=document.date,
        fields=filled(
            ("When", f"{since} \N{EN DASH} {until}" if until else since),
            ("Due", known.get("Due", "")),
            ("Status", _status(first)),
            ("Finished", known.get("Finished", "")),
            ("Priority", _priority(first)),
            ("Repeats", _repeats(first, events)),
            ("Where", known.get("Where", "")),
            ("Organizer", known.get("Organizer", "")),
            *(("Guests", _guest(line)) for line in first.all("ATTENDEE")[:_MOST_GUESTS]),
            ("Labels", known.get("Labels", "")),
            ("Attached", ", ".join(document.attachments)),
        ),
    )
    text = "\n\n".join(line.text.strip() for line in first.all("DESCRIPTION"))  # a journal has many
    if "</" in text or "<br" in text:  # as Google Calendar keeps formatted ones
        return with_body(shown, "", text.replace("\n", "<br>"))
    return with_body(shown, text)


def _status(event: Component) -> str:
    if (status := event.word("STATUS")) == "CANCELLED":
        return msg("Cancelled")
    if event.name != "VTODO":
        return ""
    if status == "COMPLETED" or (not status and event.last("COMPLETED")):
        return msg("Done")
    return msg("In progress") if status == "IN-PROCESS" else msg("To do")


def _priority(event: Component) -> str:
    """Outlook gives every event a 5, the middle. A 0 is none (RFC 5545, 3.8.1.9)."""
    if (number := event.word("PRIORITY")) in ("1", "2", "3", "4"):
        return msg("High")
    return msg("Low") if number in ("6", "7", "8", "9") else ""


def _repeats(event: Component, events: list[Component]) -> str:
    rules = [repetition(line.word) for line in event.all("RRULE")[:3]]
    dates = msg("on chosen dates") if event.all("RDATE") else ""
    changed = event.all("EXDATE") or any(each.last("RECURRENCE-ID") for each in events)
    exceptions = msg("with exceptions") if changed and (rules or dates) else ""
    return series([*rules, dates, exceptions])


def _guest(line: Line) -> str:
    address, name = line.text.strip().split(":", 1)[-1], line.params.get("CN", "")
    who = one_line(address if name in ("", address) else f"{name} <{address}>")
    match line.param("PARTSTAT"):
        case "ACCEPTED":
            return msg("{who} (going)", who=who)
        case "DECLINED":
            return msg("{who} (not going)", who=who)
        case "TENTATIVE":
            return msg("{who} (maybe)", who=who)
    return who
