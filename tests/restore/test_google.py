"""Events, contacts and files, through the whole engine, to the simulator."""

from urllib.parse import parse_qs, urlsplit

import pytest

from desktopsync.connectors.google.auth.scopes import WRITE_SCOPES
from desktopsync.core.errors import BadInput
from desktopsync.demo.google import calendar_samples, people_samples
from desktopsync.demo.google.calendar_store import at
from desktopsync.ipc.restoring import to_write
from tests.drive.test_two_way import in_drive
from tests.restore.parts import NEW, OLD
from tests.support import finished

SERVICES = ["calendar", "contacts", "drive"]


def live(calendar):
    return [
        event
        for event in calendar.events.values()
        if event.get("status") != "cancelled" and "recurringEventId" not in event
    ]


def test_an_account_is_restored_once_and_nobody_is_invited(computer, google):
    calendar_samples.fill(google, OLD)
    people_samples.fill(google, OLD)
    old, new = google.drive.stores[OLD], google.drive.stores[NEW]
    old.add_file("a:b" + "c" * 250, b"long", old.add_folder("Q1/Q2"))
    old.add_folder("Empty")
    old.add_shortcut("Link", old.add_file("Notes.txt", b"old notes"))
    old.add_file("Same.txt", b"same")
    new.add_file("Notes.txt", b"new notes")
    new.add_file("Same.txt", b"same")
    google.people.books[NEW].add("示例 客服", emailAddresses=[{"value": "support@example.com"}])
    one = computer(clock=google.clock)
    origin = one.add_google("old", google, OLD, SERVICES, allow=False)
    one.add_google("new", google, NEW, SERVICES, allow=False)
    one.sync("old")

    previews = one.reports(one.client.restore("old", "new", dry_run=True))
    with pytest.raises(BadInput, match="may not change"):
        one.client.restore("old", "new")
    google.approve((flow := one.client.begin_allow_restore("new")).url, NEW)
    assert not one.client.finish_sign_in(flow).two_way
    assert one.client.begin_allow_restore("new") is None
    reports = one.reports(one.client.restore("old", "new"))

    counts = {service: report.counts for service, report in reports.items()}
    assert counts == {service: report.counts for service, report in previews.items()}
    assert counts == {
        "calendar": {"new": 4, "new folders or labels": 2},
        "contacts": {"new": 3, "already there": 1},
        "drive": {"new": 2, "already there": 1, "renamed": 1}
        | {"new folders or labels": 2, "skipped as pointers": 1},
    }
    calendars = google.calendar.calendars(NEW).values()
    assert "Sample holidays" in [calendar.name for calendar in calendars]
    events = [event for calendar in calendars for event in live(calendar)]
    (meeting,) = (event for event in events if event["summary"] == "Sample team meeting")
    assert meeting["organizer"]["email"] == OLD
    assert "sales@example.com" in [guest["email"] for guest in meeting["attendees"]]
    assert google.calendar.mails == []
    assert in_drive(new) == {
        "Q1/Q2/a:b" + "c" * 250: b"long",
        "Notes.txt": b"new notes",
        "Notes (restored).txt": b"old notes",
        "Same.txt": b"same",
    }

    google.clock.advance(3600)
    two = computer("two", clock=google.clock)
    two.add_google("new", google, NEW, SERVICES)
    again = two.reports(two.client.restore(origin, "new"))
    assert {service: report.counts for service, report in again.items()} == {
        "calendar": {"already there": 4},
        "contacts": {"already there": 4},
        "drive": {"already there": 3, "skipped as pointers": 1},
    }


def test_what_is_put_back_is_there_once(computer, google):
    store, book = google.drive.stores[NEW], google.people.books[NEW]
    calendar = google.calendar.calendars(NEW)[NEW]
    file = store.add_file("Notes.txt", b"first", store.add_folder("Work"))
    event = calendar.add("Meeting", at("2027-03-01T10:00"), at("2027-03-01T11:00"))
    person = book.add("Reception", phoneNumbers=[{"value": "+1 202 555 0101"}])
    one = computer(clock=google.clock)
    copy = one.add_google("new", google, NEW, SERVICES)
    one.sync("new")
    store.write(file, b"second")
    calendar.delete(event)
    book.delete(person)
    google.clock.advance(3600)
    one.sync("new")
    removed = sorted(path for path in (copy / "Removed").rglob("*") if path.is_file())
    assert [one.put_back(path) for path in removed] == [
        {"new": 1},
        {"new": 1},
        {"older versions put back": 1},
    ]
    assert [one.put_back(path) for path in removed] == [{"already there": 1}] * 3
    assert in_drive(store) == {"Work/Notes.txt": b"first"}
    assert [event["summary"] for event in live(calendar)] == ["Meeting"]
    assert [path.name for path in (copy / "Contacts").iterdir()] == ["Reception.vcf"]


def test_a_wiped_account_is_refilled_from_removed(computer, google):
    store = google.drive.stores[NEW]
    book = google.people.books[NEW]
    calendar = google.calendar.calendars(NEW)[NEW]
    store.add_file("Notes.txt", b"first", folder := store.add_folder("Work"))
    event = calendar.add("Meeting", at("2027-03-01T10:00"), at("2027-03-01T11:00"))
    person = book.add("Reception")
    one = computer(clock=google.clock)
    copy = one.add_google("new", google, NEW, SERVICES)
    one.sync("new")
    store.delete(folder)
    calendar.delete(event)
    book.delete(person)
    google.clock.advance(3600)
    one.sync("new")

    reports = one.reports(one.client.put_back_all([copy / "Removed"]))
    assert {s: report.counts["new"] for s, report in reports.items()} == dict.fromkeys(SERVICES, 1)
    assert in_drive(store) == {"Work/Notes.txt": b"first"}
    assert [event["summary"] for event in live(calendar)] == ["Meeting"]
    assert [path.name for path in (copy / "Contacts").iterdir()] == ["Reception.vcf"]


def test_only_the_service_that_is_written_to_is_asked_for(computer, google):
    def writable(flow):
        asked = parse_qs(urlsplit(flow.url).query)["scope"][0].split()
        google.approve(flow.url, NEW)
        one.client.finish_sign_in(flow)
        return [s for s, scopes in WRITE_SCOPES.items() if set(scopes) <= set(asked)]

    book = google.people.books[NEW]
    person = book.add("Reception")
    google.drive.stores[OLD].add_file("Notes.txt", b"notes")
    one = computer(clock=google.clock)
    one.add_google("old", google, OLD, SERVICES, allow=False)
    copy = one.add_google("new", google, NEW, ["gmail", *SERVICES], allow=False)
    one.sync("old")
    one.sync("new")
    book.delete(person)
    google.clock.advance(3600)
    one.sync("new")
    (card,) = (copy / "Removed").rglob("*.vcf")
    assert writable(one.client.begin_allow_put_back(card)) == ["contacts"]
    assert one.put_back(card) == {"new": 1}

    preview = [finished(one.client, [t]) for t in one.client.restore("old", "new", dry_run=True)]
    writes = to_write(preview)
    assert writable(one.client.begin_allow_restore("new", writes)) == writes == ["drive"]
    one.reports(one.client.restore("old", "new", writes=writes))
    assert in_drive(google.drive.stores[NEW]) == {"Notes.txt": b"notes"}
