"""What the tests of restores from and to CalDAV and CardDAV share."""

import re

from desktopsync.formats.ical.components import unfolded
from tests.dav.parts import add_dav

BOTH = ["calendar", "contacts"]
PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGMwKLgAAAJEAXF1nOhvAAAAAElFTkSuQmCC"
)
SERIES = """BEGIN:VCALENDAR
VERSION:2.0
PRODID:-//Tests//EN
BEGIN:VTIMEZONE
TZID:Europe/Berlin
BEGIN:DAYLIGHT
DTSTART:19810329T020000
RRULE:FREQ=YEARLY;BYMONTH=3;BYDAY=-1SU
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
END:DAYLIGHT
BEGIN:STANDARD
DTSTART:19961027T030000
RRULE:FREQ=YEARLY;BYMONTH=10;BYDAY=-1SU
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
UID:choir
DTSTAMP:20260101T000000Z
SUMMARY:Choir
DTSTART;TZID=Europe/Berlin:20260316T190000
DTEND;TZID=Europe/Berlin:20260316T210000
RRULE:FREQ=WEEKLY
EXDATE;TZID=Europe/Berlin:20260406T190000
END:VEVENT
BEGIN:VEVENT
UID:choir
DTSTAMP:20260101T000000Z
SUMMARY:Concert
RECURRENCE-ID;TZID=Europe/Berlin:20260330T190000
DTSTART;TZID=Europe/Berlin:20260331T200000
DTEND;TZID=Europe/Berlin:20260331T220000
END:VEVENT
END:VCALENDAR
""".replace("\n", "\r\n")


def add(one, name, dav, **options):
    add_dav(one.client, name, dav, folder=one.home / name, **options)
    one.sync(name)
    return one.home / name


def restore(one, origin, to, **options):
    """The reports of the events and of the contacts."""
    reports = one.reports(one.client.restore(origin, to, **options))
    assert [f for r in reports.values() for f in r.findings if f.label == "refused"] == []
    return [reports[service] for service in sorted(reports, key=lambda s: s[:3] != "cal")]


def counts(reports):
    return [report.counts for report in reports]


def texts(dav, collection):
    """Unfolded, by the first SUMMARY or FN."""
    found = [unfolded(body).decode().replace("\r", "") for body in dav.items(collection).values()]
    titled = {re.search(r"(?m)^(?:SUMMARY|FN)[^:]*:(.*)", text)[1]: text for text in found}
    assert len(titled) == len(found), "there twice"
    return titled


def picture(dav):
    collections = dav.calendars() | dav.books()
    return {title: sorted(texts(dav, path)) for title, path in collections.items()}


def writes(dav):
    return [r for r in dav.relay.requests if r.method not in ("GET", "PROPFIND", "REPORT")]
