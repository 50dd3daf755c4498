"""Calendars that share a name, change it, or are left out of the list."""

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.demo.google import Reply
from tests.calendar_.parts import HOUR, engine, sync
from tests.google.parts import ADDRESS


@pytest.fixture
def running(google):
    with engine(google) as client_and_folder:
        yield client_and_folder


def events(folder):
    return sorted(f"{p.parent.name}/{p.stem[11:]}" for p in folder.glob("Calendar/*/*.ics"))


def test_one_of_two_namesakes_can_be_chosen(google, running):
    client, folder = running
    mine, theirs = (google.calendar.add_calendar(ADDRESS, "Family") for _ in range(2))
    mine.add("Mine", *HOUR), theirs.add("Theirs", *HOUR)
    with pytest.raises(BadInput, match="More than one calendar"):
        client.choose_folders("work", "calendar", only=["Family"])
    found = client.choose_folders("work", "calendar", only=[name := f"Family (id {mine.id})"])
    assert (len(found), [each.name for each in found if each.selected]) == (3, [name])
    sync(client)
    assert events(folder) == ["Family/Mine"]


def test_a_namesake_takes_neither_the_choice_nor_the_directory(google, running):
    client, folder = running
    earlier = google.calendar.add_calendar(ADDRESS, "Other")
    family = google.calendar.add_calendar(ADDRESS, "Family")
    earlier.add("Theirs", *HOUR), family.add("Mine", *HOUR)
    client.choose_folders("work", "calendar", only=["Family"])
    sync(client)
    earlier.own_name = "Family"
    sync(client)
    assert events(folder) == ["Family/Mine"]
    family.own_name = "Home"
    sync(client)
    assert (events(folder), client.problems()) == (["Home/Mine"], [])
    assert [each.name for each in client.folders("work", "calendar") if each.selected] == ["Home"]


def test_a_calendar_goes_only_when_google_says_that_it_has_none_such(google, running):
    client, folder = running
    family = google.calendar.add_calendar(ADDRESS, "Family")
    family.add("Old", *HOUR)
    sync(client)
    google.inject(Reply.json({"nextSyncToken": "end"}), "calendarList.list", times=None)
    family.add("New", *HOUR)
    sync(client)
    assert events(folder) == ["Family/New", "Family/Old"]
    google.inject(403, "calendarList.get", times=2)
    sync(client)
    assert (len(events(folder)), len(client.problems())) == (2, 2)
    del google.calendar.calendars(ADDRESS)[family.id]
    sync(client)
    assert (events(folder), client.problems()) == ([], [])
