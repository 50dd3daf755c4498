"""An appointment or an invitation as iCalendar ([MS-OXOCAL], [MS-OXCICAL])."""

import hashlib
from base64 import b64encode
from datetime import UTC, datetime, timedelta

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.formats.ical.lines import Lines, escaped
from desktopsync.importers.outlook import people, recurrence
from desktopsync.importers.outlook.losses import Losses, unreadable
from desktopsync.importers.outlook.properties import (
    APPOINTMENT,
    CATEGORIES,
    COMMON,
    CREATED,
    MEETING,
    MODIFIED,
    SEARCH_KEY,
    Item,
)
from desktopsync.importers.outlook.recurrence import Change, Series
from desktopsync.importers.outlook.zones import Zone, zone_of

_SEQUENCE, _BUSY, _LOCATION, _START, _END, _ALL_DAY, _PATTERN, _STATE, _REPLACES = (
    (APPOINTMENT, key)
    for key in (0x8201, 0x8205, 0x8208, 0x820D, 0x820E, 0x8215, 0x8216, 0x8217, 0x8228)
)
_REMINDER_MINUTES, _REMINDER_SET = (COMMON, 0x8501), (COMMON, 0x8503)
_USUAL_REMINDER = 0x5AE980E1
_SENSITIVITY, _EXCEPTION_START, _RECIPIENT_FLAGS, _ANSWER = 0x0036, 0x7FFB, 0x5FFD, 0x5FFF
_ORGANIZER, _REMOVED, _CANCELLED = 2, 0x20, 4
_ANSWERS = {2: "TENTATIVE", 3: "ACCEPTED", 4: "DECLINED"}
_REPLIES = {"tent": "TENTATIVE", "pos": "ACCEPTED", "neg": "DECLINED"}
_ROLES = {people.CC: "OPT-PARTICIPANT", people.BCC: "NON-PARTICIPANT"}
_FOREIGN_UID = b"vCal-Uid\x01\0\0\0"


def calendar_of(item: Item, losses: Losses, method: str = "") -> bytes:
    return _Calendar(item, losses, method).written()


class _Calendar:
    def __init__(self, item: Item, losses: Losses, method: str) -> None:
        self._item, self._losses, self._method = item, losses, method
        self._lines = Lines()
        self._all_day = bool(item.number(_ALL_DAY))
        self._series: Series | None = None
        self._zone: Zone | None = None
        if pattern := item.data(_PATTERN):
            with losses.guard(msg("Only its first time is kept: its repetition cannot be read.")):
                self._series = recurrence.series_in(pattern, item.narrow)
        with losses.guard(msg("Its time zone cannot be read.")):
            self._zone = zone_of(item, repeats=bool(self._series))
        if self._series and not self._zone and not self._all_day:
            losses.add(msg("Its time zone cannot be read."))

    def written(self) -> bytes:
        item, lines, series = self._item, self._lines, self._series
        if series:
            start, end = series.start, series.end
        elif first := item.time(_START, (COMMON, 0x8516), 0x0060):
            start = self._on_clock(first)
            end = self._on_clock(item.time(_END, (COMMON, 0x8517), 0x0061) or first)
        else:
            raise ItemRejected(msg("It has no start time."))
        lines.add("BEGIN", "VCALENDAR")
        lines.add("VERSION", "2.0")
        lines.add("PRODID", "-//DesktopSync//Outlook import//EN")
        if self._method:
            lines.add("METHOD", self._method)
        if self._zone and self._zone.info is not UTC:
            lines.written.append(self._zone.definition(start.year))
        self._begin(start, end, self._all_day)
        if series:
            self._repetition(series)
        elif replaces := item.time(_REPLACES):
            self._time("RECURRENCE-ID", self._on_clock(replaces), self._all_day)
        changed = {} if self._method else self._attachments(item)
        self._describe(item, Change(start, end, start, 0, {}, {}))
        for change in series.changes if series else ():
            all_day = bool(change.numbers.get(recurrence.ALL_DAY, self._all_day))
            self._begin(change.start, change.end, all_day)
            self._time("RECURRENCE-ID", change.original, self._all_day)
            if own := changed.get(change.start):
                self._attachments(own)
            self._describe(own or item, change)
        lines.add("END", "VCALENDAR")
        return b"\r\n".join([*lines.written, b""])

    def _on_clock(self, time: datetime) -> datetime:
        local = time.astimezone(self._zone.info if self._zone else UTC).replace(tzinfo=None)
        if self._all_day and (local.hour or local.minute):  # midnight in some other zone
            return time.replace(tzinfo=None) + timedelta(hours=13)
        return local

    def _time(self, name: str, time: datetime, all_day: bool) -> None:
        if all_day:
            self._lines.add(f"{name};VALUE=DATE", f"{time:%Y%m%d}")
        elif self._zone and time.fold:  # the hour that comes twice: a local time names the first
            instant = time.replace(tzinfo=self._zone.info).astimezone(UTC)
            self._lines.add(name, f"{instant:%Y%m%dT%H%M%S}Z")
        elif self._zone and self._zone.info is not UTC:
            self._lines.add(name, f"{time:%Y%m%dT%H%M%S}", {"TZID": self._zone.id})
        else:
            self._lines.add(name, f"{time:%Y%m%dT%H%M%S}" + "Z" * (not self._floats()))

    def _floats(self) -> bool:
        return bool(self._series and not self._zone)

    def _begin(self, start: datetime, end: datetime, all_day: bool) -> None:
        item, lines = self._item, self._lines
        lines.add("BEGIN", "VEVENT")
        lines.text("UID", _uid(item))
        stamp = item.time(MODIFIED, CREATED) or datetime(1970, 1, 1)
        lines.add("DTSTAMP", f"{stamp:%Y%m%dT%H%M%S}Z")
        lines.add("SEQUENCE", str(item.number(_SEQUENCE)))
        self._time("DTSTART", start, all_day)
        earliest = start + timedelta(days=1) if all_day else start
        self._time("DTEND", end if end.fold > start.fold else max(end, earliest), all_day)

    def _repetition(self, series: Series) -> None:
        rule = series.rule
        if last := series.last_start:
            if self._zone and not self._all_day:
                last = last.replace(tzinfo=self._zone.info).astimezone(UTC)
            clock = "" if self._all_day else f"T{last:%H%M%S}" + "Z" * (not self._floats())
            rule += f";UNTIL={last:%Y%m%d}{clock}"
        self._lines.add("RRULE", rule)
        for time in series.deleted:
            self._time("EXDATE", time, self._all_day)

    def _attachments(self, item: Item) -> dict[datetime, Item]:
        """Adds the files. Returns the changed occurrences, which are attachments too."""
        changed = {}
        for attachment in self._losses.attachments(item):
            if attachment.is_message and (start := attachment.time(_EXCEPTION_START)):
                with self._losses.guard(unreadable(attachment.name)):
                    changed[start.replace(tzinfo=None)] = attachment.message()
            elif attachment.is_message:
                self._losses.add(msg("The attachment {name} is not kept.", name=attachment.name))
            elif data := self._losses.content(attachment):
                named = {"ENCODING": "BASE64", "VALUE": "BINARY", "X-FILENAME": attachment.name}
                self._lines.add("ATTACH", b64encode(data).decode(), named)
        return changed

    def _describe(self, own: Item, change: Change) -> None:
        """Ends the event. `own` is the occurrence, which holds only what differs."""
        item, lines, texts, numbers = self._item, self._lines, change.texts, change.numbers
        body = self._losses.bodies(own if change.fields & recurrence.OWN_BODY else item)
        for name, text in {
            "SUMMARY": texts.get(recurrence.SUBJECT, item.subject),
            "LOCATION": texts.get(recurrence.LOCATION, item.text(_LOCATION, (MEETING, 2))),
            "DESCRIPTION": body.plain.strip(),
            "X-ALT-DESC;FMTTYPE=text/html": body.html,
            "CLASS": {2: "PRIVATE", 3: "CONFIDENTIAL"}.get(item.number(_SENSITIVITY), ""),
        }.items():
            if text:
                lines.text(name, text)
        if categories := item.texts(CATEGORIES):
            lines.add("CATEGORIES", ",".join(map(escaped, categories)))
        busy = numbers.get(recurrence.BUSY, item.number(_BUSY) if item.value(_BUSY) else 2)
        lines.add("TRANSP", "OPAQUE" if busy else "TRANSPARENT")
        if item.number(_STATE) & _CANCELLED or self._method == "CANCEL":
            lines.add("STATUS", "CANCELLED")
        elif busy == 1:
            lines.add("STATUS", "TENTATIVE")
        self._guests(own if own.recipients() else item)
        if numbers.get(recurrence.REMINDER_SET, item.number(_REMINDER_SET)):
            minutes = numbers.get(recurrence.REMINDER_MINUTES, item.number(_REMINDER_MINUTES))
            lines.add("BEGIN", "VALARM")
            lines.add("ACTION", "DISPLAY")
            lines.add("DESCRIPTION", "Reminder")
            lines.add("TRIGGER", f"-PT{15 if minutes >= _USUAL_REMINDER else minutes}M")
            lines.add("END", "VALARM")
        lines.add("END", "VEVENT")

    def _guests(self, item: Item) -> None:
        rows, author = item.recipients(), people.author(self._item)
        if self._method == "REPLY":
            for row in rows[:1]:
                self._person("ORGANIZER", people.recipient(row)[1], {})
            for ending, answer in _REPLIES.items():
                if item.is_a(f"ipm.schedule.meeting.resp.{ending}"):
                    self._person("ATTENDEE", author, {"PARTSTAT": answer})
            return
        hosts = [row for row in rows if row.number(_RECIPIENT_FLAGS) & _ORGANIZER]
        if rows:
            self._person("ORGANIZER", people.recipient(hosts[0])[1] if hosts else author, {})
        for row in rows:
            if not row.number(_RECIPIENT_FLAGS) & (_ORGANIZER | _REMOVED):
                kind, guest = people.recipient(row)
                answer = _ANSWERS.get(row.number(_ANSWER), "NEEDS-ACTION")
                role = _ROLES.get(kind, "REQ-PARTICIPANT")
                self._person("ATTENDEE", guest, {"ROLE": role, "PARTSTAT": answer})

    def _person(self, name: str, person: people.Person, more: dict[str, str]) -> None:
        if any(person):
            # Outlook's own export writes this for someone without an address.
            address = f"mailto:{person.address}" if person.address else "invalid:nomail"
            self._lines.uri(name, address, ({"CN": person.name} if person.name else {}) | more)


def _uid(item: Item) -> str:
    """The one that the invitation had, so that the event is matched with other copies of it."""
    if id := item.data((MEETING, 0x23)) or item.data((MEETING, 3)):
        if id[40:].startswith(_FOREIGN_UID):
            return id[40 + len(_FOREIGN_UID) :].rstrip(b"\0").decode(errors="replace")
        return (id[:16] + bytes(4) + id[20:]).hex().upper()  # without the occurrence's date
    known = item.data(SEARCH_KEY) + item.data(CREATED) + item.data(_START) + item.subject.encode()
    return hashlib.sha256(known).hexdigest()[:32]
