"""The three-way merge of an event's files. Meanings are compared, and lines are carried over."""

from dataclasses import replace
from datetime import UTC
from typing import Any

from desktopsync.connectors.google.calendar.bodies import differences
from desktopsync.connectors.google.calendar.reading import PROPERTIES, Event, Series, series_in
from desktopsync.connectors.google.calendar.schedule import Key
from desktopsync.formats.content_lines import as_file
from desktopsync.formats.ical.components import Component, Line, Unreadable, parse
from desktopsync.formats.merging.entries import Overlap, merged

_OFF = Event({}, Component("EXDATE"))
"""Stands for a cancelled date."""


def merge(base: bytes, local: bytes, remote: bytes) -> bytes | None:
    try:
        old, ours, theirs = map(parse, (base, local, remote))
        held = _only(series_in(theirs, UTC))
        first = held.main or next(iter(held.dates.values()), None)
        zone = getattr(first and first.schedule.start, "tzinfo", UTC)
        events = _series(_only(series_in(old, zone)), _only(series_in(ours, zone)), held)
    except (Unreadable, Overlap):
        return None
    zones = {z.text("TZID"): z for side in (theirs, ours) for z in side.within("VTIMEZONE")}
    return as_file(Component("VCALENDAR", ours.lines, [*zones.values(), *events]).sources())


def is_same(one: bytes, other: bytes, guest: str) -> bool:
    """In what an edit can change. A date that equals its series is no exception."""
    try:
        first, second = (_only(series_in(parse(each), UTC)) for each in (one, other))
    except (Unreadable, Overlap):
        return False

    def fields(series: Series) -> list[dict[str, Any] | None]:
        keys = sorted({*first.dates, *second.dates} - series.off)
        dates = (series.dates.get(key) or (series.main and series.main.on(key)) for key in keys)
        return [without_guest(event.fields) if event else None for event in (series.main, *dates)]

    def without_guest(fields: dict[str, Any]) -> dict[str, Any]:
        others = {email: g for email, g in fields.get("attendees", {}).items() if email != guest}
        return fields | {"attendees": others}

    return first.off == second.off and fields(first) == fields(second)


def covers(held: bytes, other: bytes) -> bool:
    """Google fills in what a file leaves out, and may add the calendar's owner to the guests."""
    try:
        ours = _only(series_in(parse(held), UTC))
        first = ours.main or next(iter(ours.dates.values()), None)
        zone = getattr(first and first.schedule.start, "tzinfo", UTC)
        theirs = _only(series_in(parse(other), zone))
    except (Unreadable, Overlap):
        return False

    def has(event: Event | None, wanted: Event | None) -> bool:
        if not (event and wanted):
            return event is wanted
        guests = wanted.fields.get("attendees", {}).keys()
        return guests <= event.fields.get("attendees", {}).keys() and not (
            set(differences(event, wanted)) - {"attendees"}
        )

    if not theirs.main and not ours.dates and len(theirs.dates) == 1:  # it was made an event
        return has(ours.main, *theirs.dates.values())
    keys = {*ours.dates, *theirs.dates} - ours.off
    dates = ([s.dates.get(k) or (s.main and s.main.on(k)) for s in (ours, theirs)] for k in keys)
    return ours.off == theirs.off and has(ours.main, theirs.main) and all(has(*d) for d in dates)


def _only(found: list[Series]) -> Series:
    if len(found) > 1:
        raise Overlap
    return found[0]


def _series(base: Series, local: Series, remote: Series) -> list[Component]:
    was, ours, theirs = (s.dates | dict.fromkeys(s.off, _OFF) for s in (base, local, remote))
    # What the local file does not carry, it has not changed.
    for key in ours.keys() & was.keys() - local.off:
        ours[key] = _filled(ours[key], was[key])
    events, off = [], []
    for key in sorted(ours.keys() | theirs.keys()):
        sides = was.get(key), ours.get(key), theirs.get(key)
        if (date := _date(key, *sides, base.main, remote.main)) is _OFF:
            off.append(f"EXDATE{'' if 'T' in key else ';VALUE=DATE'}:{key}")
        elif date:
            events.append(date.source)
    if base.main and local.main and remote.main:
        # A date means nothing in a series that has moved away from under it.
        if local.main.schedule != remote.main.schedule:
            stayed, moved = (ours, theirs)
            if local.main.schedule != base.main.schedule:
                stayed, moved = moved, stayed
            if any(date not in (was.get(key), moved.get(key)) for key, date in stayed.items()):
                raise Overlap
        main = _event(base.main, local.main, remote.main).source
        events.insert(0, _with(main, ("EXDATE",), [Line("EXDATE", {}, "", line) for line in off]))
    elif base.main or local.main or remote.main:
        raise Overlap
    uid = events[0].all("UID") if events else []
    return [event if event.all("UID") == uid else _with(event, ("UID",), uid) for event in events]


def _date(
    key: Key,
    was: Event | None,
    ours: Event | None,
    theirs: Event | None,
    old_main: Event | None,
    new_main: Event | None,
) -> Event | None:
    """None is a date like any other of its series."""
    if ours and theirs and _OFF not in (ours, theirs):
        if was in (None, _OFF) and old_main:
            was = old_main.on(key)
        return _event(was or _OFF, ours, theirs)
    if ours in (was, theirs):
        return theirs
    # Google cannot take an exception back, but only make it equal to its series.
    if theirs == was or (theirs and new_main and not differences(theirs, new_main.on(key))):
        return ours
    raise Overlap


def _event(base: Event, local: Event, remote: Event) -> Event:
    """The remote one, with the lines of the fields that were changed here."""
    sides = [dict(event.fields) for event in (base, _filled(local, base), _filled(remote, base))]
    guests = merged(*(side.pop("attendees", {}) for side in sides))
    fields, source = merged(*sides), remote.source
    for name, value in fields.items():
        if value != sides[2].get(name):
            names = PROPERTIES[name]
            source = _with(source, names, local.source.all(*names), local.source)
    if guests != remote.fields.get("attendees", {}):
        source = _with(source, PROPERTIES["attendees"], [guest.line for guest in guests.values()])
    return Event(fields, source)


def _filled(event: Event, base: Event) -> Event:
    return replace(event, fields=base.fields | event.fields)


def _with(
    event: Component, names: tuple[str, ...], lines: list[Line], donor: Component = _OFF.source
) -> Component:
    """With `lines`, and the donor's parts, in the place of its own of those names."""
    kept = [line for line in event.lines if line.name not in names]
    parts = [part for part in event.parts if part.name not in names]
    return Component(event.name, kept + lines, parts + [p for p in donor.parts if p.name in names])
