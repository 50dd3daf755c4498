"""Files of events and of contacts."""

import os
import re
from itertools import islice

from desktopsync.core.codec import LARGEST_RECORD
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.formats import records
from desktopsync.formats.mail.saved_mail import EMPTY, TOO_LARGE, UNREADABLE, UNSUPPORTED, Skip
from desktopsync.formats.saved_items import SavedContact, SavedEvent
from desktopsync.importers.entries import Entry
from desktopsync.importers.steps import DONE, Format, Found, Items, Reading

LARGEST_FILE = 500_000_000
_MOST_LINES = 20_000_000


def _starts_with(entry: Entry, kinds: bytes) -> bool:
    start = records.from_utf16(entry.start)
    return bool(re.match(rb"(?i)(\xef\xbb\xbf|\s)*BEGIN:(%b)\b" % kinds, start))


def _read(entry: Entry, at: Reading) -> Items:
    with entry.open() as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE or max(map(data.count, b"\r\n")) > _MOST_LINES:
        said = msg(
            "A file of events or contacts may have {size} MB and {lines:,} lines at most.",
            size=LARGEST_FILE // 10**6,
            lines=_MOST_LINES,
        )
        yield DONE, 1, Skip(TOO_LARGE, entry.where, said)
        return
    is_calendar = at.content is Content.EVENTS
    about = len(re.findall(rb"(?i)BEGIN:V(?:EVENT|CARD)", data)) or 1
    found = records.events_in(data) if is_calendar else records.contacts_in(data)
    number = at.offset
    for number, record in enumerate(islice(found, at.offset, None), at.offset + 1):
        yield number, min(1, number / about), _saved(entry, number, record, is_calendar)
    yield DONE, 1, None if number else Skip(EMPTY, entry.where)


def _saved(entry: Entry, number: int, record: records.Record, is_calendar: bool) -> Found:
    where = f"{entry.where}, #{number} ({record.title[:100]})"
    if len(record.content) > LARGEST_RECORD:
        size = LARGEST_RECORD // 10**6
        said = msg("An event or a contact may have {size} MB at most.", size=size)
        return Skip(TOO_LARGE, where, said)
    if record.fault and not record.is_task_or_note:
        return Skip(
            UNSUPPORTED if record.fault == records.NO_EVENT else UNREADABLE, where, record.fault
        )
    content = records.in_utf8(record.content)
    if not is_calendar:
        return SavedContact(where, content, record.title)
    calendar = record.calendar or os.path.splitext(entry.name)[0]
    return SavedEvent(where, content, calendar, record.title)


EVENTS = Format(lambda entry: _starts_with(entry, b"VCALENDAR|VEVENT"), _read, (Content.EVENTS,))
CONTACTS = Format(lambda entry: _starts_with(entry, b"VCARD"), _read, (Content.CONTACTS,))
