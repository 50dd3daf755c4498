"""Events as one iCalendar file, and contacts as one vCard file."""

import codecs
import re
from itertools import count

from desktopsync.core.errors import ItemRejected
from desktopsync.core.exporting import Omission
from desktopsync.core.messages import msg
from desktopsync.export.items import Item, scratch_database
from desktopsync.export.target import NewFile
from desktopsync.export.writer import Writer
from desktopsync.formats.ical.components import Component, Unreadable, parse
from desktopsync.formats.ical.lines import folded
from desktopsync.formats.ical.zones import zone_named
from desktopsync.formats.vcard import cards_in

_LARGEST = 50_000_000
_START = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//DesktopSync//Export//EN\r\n"
_LINE_END = re.compile(rb"\r{0,2}\n|\r")


class Ics(Writer):
    """Events wait on disk until the end, since some programs need the time zones first."""

    kinds = ("event",)

    def __init__(self, file: NewFile) -> None:
        self._file = file
        self._zones: dict[str, Component] = {}
        self._db = scratch_database(
            "CREATE TABLE events (uid, instance, text, UNIQUE (uid, instance))"
        )

    def add(self, item: Item) -> Omission | None:
        try:
            calendar = parse(_content(item))
        except Unreadable as error:
            raise ItemRejected(
                msg("It cannot be read, because {cause}.", cause=error.cause)
            ) from error
        if not (events := [part for part in calendar.parts if part.name != "VTIMEZONE"]):
            raise ItemRejected(msg("It holds no event."))
        names = {zone.text("TZID"): self._name(zone) for zone in calendar.within("VTIMEZONE")}
        renamed = {old: new for old, new in names.items() if old != new}
        added = 0
        for event in events:  # an invitation lies in the calendar of each guest
            lines = [_with_zones(line, renamed) for line in event.sources()]
            row = event.text("UID") or None, event.text("RECURRENCE-ID"), _text(lines)
            self._db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", row)
            added += self._db.changes()
        return None if added else "duplicate"

    def finish(self) -> None:
        self._file.write(_START)
        for name, zone in self._zones.items():
            begin, *rest = _unnamed(zone).sources()
            own = zone.last("TZID")
            named = own.source if own and own.text == name else f"TZID:{name}"
            self._file.write(_text([begin, named, *rest]))
        for (text,) in self._db.execute("SELECT text FROM events ORDER BY rowid"):
            self._file.write(text)
        self._file.write(b"END:VCALENDAR\r\n")

    def close(self) -> None:
        self._db.close()

    def _name(self, zone: Component) -> str:
        """A file defines an IANA zone from its event's year on, so the earliest serves for all.
        Any other name may mean different zones, as Outlook's "Customized Time Zone" does.
        """
        own = zone.text("TZID")
        if "/" in own and zone_named(own):
            self._zones[own] = min(self._zones.get(own, zone), zone, key=_first_onset)
            return own
        start = re.sub(r"[^\w ./+-]", "", own)
        names = (own if number == 1 else f"{start} {number}" for number in count(1))
        return next(
            name for name in names if self._zones.setdefault(name, zone).parts == zone.parts
        )


class Vcf(Writer):
    kinds = ("contact",)

    def __init__(self, file: NewFile) -> None:
        self._file = file

    def add(self, item: Item) -> None:
        cards_in(content := _content(item))  # a card that has no end would swallow the next
        text = content.removeprefix(codecs.BOM_UTF8).strip()
        self._file.write(_LINE_END.sub(b"\r\n", text) + b"\r\n")


def _content(item: Item) -> bytes:
    if item.size > _LARGEST:
        raise ItemRejected(msg("It has more than {size} MB.", size=_LARGEST // 10**6))
    return b"".join(item.chunks())


def _text(lines: list[str]) -> bytes:
    return b"".join(folded(line) + b"\r\n" for line in lines)


def _unnamed(zone: Component) -> Component:
    return Component(zone.name, [line for line in zone.lines if line.name != "TZID"], zone.parts)


def _first_onset(zone: Component) -> str:
    return min((part.text("DTSTART") for part in zone.parts), default="9999")


def _with_zones(line: str, renamed: dict[str, str]) -> str:
    found = renamed and re.match(r'(?i)[^:"]*?;TZID=("[^"]*"|[^;:]*)', line)
    if found and (new := renamed.get(found[1].strip('"'))):
        return line[: found.start(1)] + new + line[found.end(1) :]
    return line
