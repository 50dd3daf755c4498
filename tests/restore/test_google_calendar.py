"""What the real Google Calendar lists, and what it refuses to import."""

import pytest

from desktopsync.jobs.restoring.restorer import LEFT_OUT
from tests.calendar_.parts import HOUR, WEEKLY
from tests.restore.parts import NEW, OLD
from tests.restore.test_google import live


@pytest.fixture
def old(google):
    return google.calendar.calendars(OLD)[OLD]


@pytest.fixture
def new(google):
    return google.calendar.calendars(NEW)[NEW]


@pytest.fixture
def restore(computer, google):
    one = computer(clock=google.clock)
    one.add_google("old", google, OLD, ["calendar"], allow=False)
    one.add_google("new", google, NEW, ["calendar"])

    def restore():
        one.sync("old")
        return one.restore("old")

    return restore


def test_what_is_not_the_persons_own_is_left_out_and_counted(google, old, new, restore):
    old.add("Dentist", *HOUR)
    old.add("", *HOUR)
    old.add_birthday("A birthday", "2026-03-04")
    old.add_working_location("2026-03-04")
    colleague = google.calendar.add_calendar(OLD, "colleague@example.com")
    colleague.role = "freeBusyReader"
    colleague.add("Secret", *HOUR)
    google.calendar.add_calendar(OLD, "idle@example.com").role = "freeBusyReader"
    assert restore().counts == {
        "new": 2,
        "renamed": 1,
        "skipped as birthdays, which Google takes from contacts": 1,
        "skipped as working locations": 1,
        "skipped as other people's busy times": 1,
    }
    assert sorted(event["summary"] for event in live(new)) == ["", "Dentist"]
    assert list(google.calendar.calendars(NEW)) == [NEW]


def test_refused_imports_go_in_another_way_and_only_once(google, old, new, restore):
    new.refuses_googles_uids, new.takes_guest_copies = True, False
    series = old.add("Weekly", *HOUR, recurrence=WEEKLY)
    old.change_date(series, HOUR[0], location="Room 2")
    people = {"organizer": {"email": "host@example.com"}, "attendees": [{"email": OLD}]}
    old.add("Invited", *HOUR, **people)
    old.add("Invited from outside", *HOUR, iCalUID="abc@example.com", **people)
    report = restore()
    assert (report.counts, report.faults) == ({"new": 3, "renamed": 1, LEFT_OUT: 2}, 0)
    assert sum("ATTENDEE" in found.detail for found in report.findings) == 2
    assert [event["location"] for event in new.events.values() if "location" in event] == ["Room 2"]
    assert not any(event.get("attendees") for event in live(new))
    changes = len(new.log)
    assert restore().counts == {"already there": 3}
    assert (len(new.log), google.calendar.mails) == (changes, [])


def test_a_rule_that_could_not_be_read_is_named_as_left_out(old, new, restore):
    old.add("Odd", *HOUR, recurrence=["RRULE:FREQ=SOMETIMES"])
    assert [found.label for found in restore().findings if "RRULE" in found.detail] == [LEFT_OUT]
    assert [event["summary"] for event in live(new)] == ["Odd"]
