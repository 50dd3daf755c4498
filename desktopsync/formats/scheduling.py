"""Whom a server that schedules would tell of a change to a meeting (RFC 6638, section 3.2)."""

from msgspec.structs import replace

from desktopsync.formats.content_lines import with_param, written_param
from desktopsync.formats.ical.components import Component, Line
from desktopsync.formats.valid_events import ITEMS, items_of

_AGENT, _FORCE = "SCHEDULE-AGENT", "SCHEDULE-FORCE-SEND"
_PEOPLE = "ORGANIZER", "ATTENDEE"


def uninviting(calendar: Component, held: Component | None = None) -> Component:
    """Marks people as those whom the server leaves alone.

    Those in the version that it holds stay as they are marked there. It would tell them that the
    meeting is cancelled, and afterwards keep the person's other programs from reaching them.
    """
    known = {(line.name, line.word): written_param(line, _AGENT) for line in _people(held)}

    def marked(line: Line) -> Line:
        if line.name not in _PEOPLE:
            return line
        agent = known.get((line.name, line.word), [f"{_AGENT}=CLIENT"])
        line = with_param(line, _FORCE, []) if _FORCE in line.params else line
        return line if agent == written_param(line, _AGENT) else with_param(line, _AGENT, agent)

    parts = [
        replace(part, lines=list(map(marked, part.lines))) if part.name in ITEMS else part
        for part in calendar.parts
    ]
    return replace(calendar, parts=parts)


def is_scheduled(held: Component, new: Component | None) -> bool:
    """Whether the server is in charge of telling anybody."""
    people = _people(held) + _people(new)
    is_meeting = any(line.name == "ORGANIZER" for line in people)
    return is_meeting and len({line.word for line in people}) > 1 and any(map(_is_servers, people))


def would_tell(held: Component, new: Component | None, own: set[str]) -> bool:
    """Of an edit, or with None of a deletion with `Schedule-Reply: F`.

    `own` are the person's addresses in capitals. Without any, they may be the organiser.
    """
    people = _people(held) + _people(new)
    organisers = [line for line in people if line.name == "ORGANIZER"]
    if not own or any(line.word in own for line in organisers):
        guests = (line for line in people if line.name == "ATTENDEE" and line.word not in own)
        return bool(organisers) and any(map(_is_servers, guests))
    if not (new and any(map(_is_servers, organisers))):
        return False
    return _answers(held, own) != _answers(new, own)


def _people(calendar: Component | None) -> list[Line]:
    items = items_of(calendar) if calendar else []
    return [line for item in items for line in item.all(*_PEOPLE)]


def _is_servers(line: Line) -> bool:
    return line.param(_AGENT) in ("", "SERVER")


def _answers(calendar: Component, own: set[str]) -> set[tuple[str, ...]]:
    """A guest declines a date by cancelling it."""
    return {
        (item.word("RECURRENCE-ID"), item.word("STATUS"), line.word, line.param("PARTSTAT"))
        for item in items_of(calendar)
        if any(line.word in own for line in item.all("ATTENDEE"))
        for line in item.all("ORGANIZER", "ATTENDEE", "EXDATE")
        if line.name != "ATTENDEE" or line.word in own
    }
