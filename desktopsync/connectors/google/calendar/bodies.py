"""Events as the bodies of Google's calls."""

from datetime import datetime
from typing import Any

import msgspec

from desktopsync.connectors.google.calendar.ics import ANSWERS
from desktopsync.connectors.google.calendar.pieces import Json
from desktopsync.connectors.google.calendar.reading import Event, Guest, address
from desktopsync.connectors.google.calendar.schedule import EventTimes, Key
from desktopsync.core.messages import msg
from desktopsync.formats.ical.components import Line, Unreadable
from desktopsync.formats.ical.file_zones import same_clock
from desktopsync.formats.ical.rules import key_of
from desktopsync.formats.ical.zones import zone_named

_STATUSES = {spelled: status for status, spelled in ANSWERS.items()}
MOST_ATTACHMENTS = 25


def whole(event: Event, off: set[Key]) -> Json:
    schedule, source = event.schedule, event.source
    body = {name: _value(name, v, {}) for name, v in event.fields.items() if name != "schedule"}
    body |= {
        "start": schedule.as_json(schedule.start),
        "end": schedule.as_json(schedule.end),
        "recurrence": schedule.recurrence(off),
        "attachments": [
            {"fileUrl": line.value.strip()} | _named(line, FILENAME="title", FMTTYPE="mimeType")
            for line in source.all("ATTACH")
            if is_link(line)
        ][:MOST_ATTACHMENTS],
    }
    if (organizer := source.last("ORGANIZER")) and address(organizer):
        body["organizer"] = _person(organizer)
    # In our own files it leads to the event that was copied.
    if (link := source.last("URL")) and is_link(link) and not source.last("X-GOOGLE-ID"):
        body["source"] = dict.fromkeys(("url", "title"), link.text.strip())
    return {name: value for name, value in body.items() if value}


def differences(was: Event | None, wanted: Event) -> list[str]:
    return [n for n, value in wanted.fields.items() if not was or value != was.fields.get(n)]


def patch(held: Json, was: Event | None, wanted: Event) -> Json:
    """All but the recurrence. `held` is the event as Google has it, and `was` its meaning."""
    body: Json = {}
    for name in differences(was, wanted):
        if name == "schedule":
            body |= _times(held, was.schedule if was else None, wanted.schedule)
        else:
            body[name] = _value(name, wanted.fields[name], held)
    return body


def _times(held: Json, was: EventTimes | None, wanted: EventTimes) -> Json:
    body: Json = {}
    if was and wanted.rules and not was.rules:
        was = None  # a series needs its zone at both ends
    for name, when, same in (
        ("start", wanted.start, was and wanted.starts_like(was)),
        ("end", wanted.end, was and key_of(wanted.end) == key_of(was.end)),
    ):
        if same:
            continue
        # A patch keeps what it does not name, and a time cannot be of both kinds.
        body[name] = {"date": None, "dateTime": None} | wanted.as_json(when)
        zone = held[name].get("timeZone", "")
        if not isinstance(when, datetime):
            body[name]["timeZone"] = None
        elif same_clock(zone_named(zone), when.tzinfo, when.year):
            body[name]["timeZone"] = zone
    return body


def _value(name: str, value: Any, held: Json) -> Any:
    if name == "attendees":
        return _guests(value, held)
    if name == "reminders":
        return {"useDefault": False, "overrides": msgspec.to_builtins(value)}
    return value


def _guests(guests: dict[str, Guest], held: Json) -> list[Json]:
    """The list is replaced as a whole, so those who stay go back with their answers."""
    if held.get("attendeesOmitted"):
        raise Unreadable(msg("its guests were changed, and Google shows only some of them"))
    known = {person.get("email", "").lower(): person for person in held.get("attendees", [])}
    people = [person for person in held.get("attendees", []) if "email" not in person]
    if not held.get("organizer", {}).get("self"):  # or the event would leave this calendar
        people += [p for email, p in known.items() if p.get("self") and email not in guests]
    for email, guest in guests.items():
        person = known.get(email) or _guest(guest.line)
        person = {name: value for name, value in person.items() if name != "optional"}
        people.append(person | ({"optional": True} if guest.optional else {}))
    return people


def _guest(line: Line) -> Json:
    status = {"responseStatus": _STATUSES.get(line.param("PARTSTAT"), "needsAction")}
    is_room = line.param("CUTYPE") in ("RESOURCE", "ROOM")
    return _person(line) | status | ({"resource": True} if is_room else {})


def _person(line: Line) -> Json:
    return {"email": address(line)} | _named(line, CN="displayName")


def _named(line: Line, **names: str) -> Json:
    return {name: line.params[param] for param, name in names.items() if line.params.get(param)}


def is_link(line: Line) -> bool:
    return line.value.startswith(("http://", "https://"))
