from datetime import UTC

import pytest

from desktopsync.connectors.google.calendar.merging import merge
from desktopsync.connectors.google.calendar.reading import read
from tests.calendar_.parts import calendar_file, edited

BASE = calendar_file(
    "UID:one|X-GOOGLE-ID:one|DTSTAMP:20260101T000000Z|SEQUENCE:0|SUMMARY:Team|LOCATION:Hall|"
    "DTSTART;TZID=Europe/Berlin:20260301T100000|DURATION:PT1H|RRULE:FREQ=WEEKLY|"
    "ATTENDEE:mailto:sales@example.com|BEGIN:VALARM|TRIGGER:-PT10M|END:VALARM",
    "UID:one|RECURRENCE-ID:20260308T090000Z|DTSTART:20260309T090000Z|SUMMARY:Moved|LOCATION:Roof",
)


def more(line):
    return "SEQUENCE:", f"{line}|SEQUENCE:"


def date(lines):
    event = f"UID:one|RECURRENCE-ID:20260315T090000Z|DTSTART:20260315T090000Z|DURATION:PT1H|{lines}"
    return "END:VCALENDAR", f"BEGIN:VEVENT|{event}|END:VEVENT|END:VCALENDAR"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("Team", "Crew"), ("LOCATION:Hall|", "")),
        (("Team", "Crew"), ("FREQ=WEEKLY", "FREQ=DAILY")),
        (("-PT10M", "-PT1H"), ("PT1H|RRULE", "PT2H|RRULE")),
        (("Moved", "Later"), ("Roof", "Cellar")),
        (("Team", "Crew"), date("SUMMARY:Party")),
        (more("EXDATE:20260322T090000Z"), more("EXDATE;VALUE=DATE:20260329")),
        (more("ATTENDEE:mailto:legal@example.com"), ("ATTENDEE:mailto:sales@example.com|", "")),
    ],
)
def test_changes_to_different_things_merge(one, other):
    for local, remote in (one, other), (other, one):
        merged = merge(BASE, edited(BASE, *local), edited(BASE, *remote))
        assert read(merged, UTC) == read(edited(BASE, *one, *other), UTC)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (("Team", "Crew"), ("Team", "Staff")),
        (("PT1H|RRULE", "PT2H|RRULE"), ("FREQ=WEEKLY", "FREQ=DAILY")),
        (("Moved", "Later"), more("EXDATE:20260308T090000Z")),
        (("20260301T10", "20260301T11"), date("SUMMARY:Party")),
        (date("SUMMARY:Party"), date("SUMMARY:Outing")),
        (("Team", "Crew"), ("END:VCALENDAR|", "")),
    ],
)
def test_overlapping_changes_and_unreadable_files_do_not(one, other):
    for local, remote in (one, other), (other, one):
        assert merge(BASE, edited(BASE, *local), edited(BASE, *remote)) is None


def test_spelling_stamps_and_what_an_editor_drops_are_no_changes():
    local = edited(
        BASE,
        *("X-GOOGLE-ID:one|", "", "|BEGIN:VALARM|TRIGGER:-PT10M|END:VALARM", ""),
        *("Europe/Berlin", "W. Europe Standard Time", "WEEKLY", "WEEKLY;BYDAY=SU"),
        *("SEQUENCE:0", "SEQUENCE:4", "20260101T", "20260104T", "Team", "Crew"),
    )
    remote = edited(
        BASE,
        *("SEQUENCE:0", "SEQUENCE:1", "20260101T", "20260102T"),
        *("PT1H", "PT2H", "-PT10M", "-PT20M"),
    )
    assert read(merge(BASE, local, remote), UTC) == read(edited(remote, "Team", "Crew"), UTC)
