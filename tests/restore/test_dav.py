"""Restores between Google, archives and real CalDAV and CardDAV servers."""

import re
from base64 import b64decode

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.demo.google import calendar_samples, people_samples
from desktopsync.demo.google.calendar_store import at
from desktopsync.demo.google.people_book import MY_CONTACTS
from desktopsync.ipc import errands
from desktopsync.jobs.restoring.contacts import AS_LABELS
from desktopsync.jobs.restoring.restorer import LEFT_OUT
from tests.dav.parts import card, event
from tests.restore.dav_parts import (
    BOTH,
    PIXEL,
    SERIES,
    add,
    counts,
    picture,
    restore,
    texts,
    writes,
)
from tests.restore.parts import NEW, OLD, message, named
from tests.restore.test_google import live
from tests.rig import on_every_dav_server
from tests.rig.httprelay import Relay, answer
from tests.support import finished

MADE, THERE = "new folders or labels", "already there"
HOUR = at("2040-03-01T10:00"), at("2040-03-01T11:00")
GROUP = "X-ADDRESSBOOKSERVER-KIND:group"


def member(uid):
    return f"X-ADDRESSBOOKSERVER-MEMBER:urn:uuid:{uid}"


def fill(dav):
    dav.put(dav.calendar, SERIES)
    dav.put(dav.calendar, event("Shopping", None, kind="VTODO"))
    dav.put(work := dav.make_calendar("Work"), event("Review", None, "CATEGORIES:Yearly"))
    dav.put(work, event("Minutes", None, kind="VJOURNAL"))
    dav.make_calendar("Later")
    dav.put(dav.book, card("Reception", "one", f"PHOTO;ENCODING=b;TYPE=PNG:{PIXEL}", "GEO:1;2"))
    dav.put(dav.book, card("Billing", "two", "CATEGORIES:Suppliers"))
    dav.put(dav.book, card("Office", "group", GROUP, member("one"), member("two")))
    dav.put(
        dav.make_book("Club"), card("Treasurer", "three", "PHOTO;VALUE=uri:https://example.com/1")
    )


def labels(book):
    def titles(groups):
        return sorted(book.groups[group] for group in groups if group != MY_CONTACTS)

    return {p.fields["names"][0]["familyName"]: titles(p.groups) for p in book.people.values()}


@on_every_dav_server
def test_google_goes_to_dav_and_back_and_nothing_is_doubled(computer, google, dav):
    calendar_samples.fill(google, OLD)
    people_samples.fill(google, OLD)
    main = google.calendar.calendars(OLD)[OLD]
    main.own_name = ""
    main.add_working_location("2026-03-04")
    for calendar in main, google.calendar.add_calendar(OLD, "Team"):  # Cyrus takes a UID once
        calendar.add("Invited", *HOUR, iCalUID="both@example.com")
    one = computer(clock=google.clock)
    one.add_google("old", google, OLD, BOTH)
    one.sync("old")
    add(one, "dav", dav)

    preview = counts(restore(one, "old", "dav", dry_run=True))
    assert writes(dav) == []
    sent = {"new": 6, MADE: 2, "renamed": 1, "skipped as working locations": 1}
    assert counts(restore(one, "old", "dav")) == preview == [sent, {"new": 4}]
    assert picture(dav) == {
        "Personal": ["Invited", "Sample appointment", "Sample team meeting", "Sample trip"],
        "Team": ["Invited"],
        "Sample holidays": ["Sample holiday"],
        "Contacts": ["Sample Bakery", "Sample Billing", "Sample Reception", "示例 客服"],
    }
    meeting = texts(dav, dav.calendar)["Sample team meeting"]
    assert all(f"\n{name}" in meeting for name in ("RRULE:FREQ=WEEKLY", "EXDATE", "RECURRENCE-ID"))
    cards = texts(dav, dav.book)
    assert PIXEL in cards["Sample Reception"]
    assert "CATEGORIES:Sample suppliers" in cards["Sample Bakery"]

    dav.relay.requests.clear()
    assert [each[THERE] for each in counts(restore(one, "old", "dav"))] == [6, 4]
    assert writes(dav) == []
    assert counts(restore(one, "dav", "old")) == [{THERE: 6}, {THERE: 4}]


def test_dav_goes_to_google_and_back_and_nothing_is_doubled(computer, google, dav):
    fill(dav)
    one = computer(clock=google.clock)
    add(one, "dav", dav)
    one.add_google("new", google, NEW, BOTH)

    events, contacts = restore(one, "dav", "new")
    assert events.counts == {"new": 2, MADE: 3, LEFT_OUT: 3}
    assert contacts.counts == {"new": 3, AS_LABELS: 1, "renamed": 1, LEFT_OUT: 2}
    said = {re.sub(".*[ /]", "", path): why for path, why in named(events, LEFT_OUT).items()}
    assert "task" in said["Shopping.ics"]
    assert "journal" in said["Minutes.ics"]
    assert "CATEGORIES" in said["Review.ics"]
    assert "GEO" in named(contacts, LEFT_OUT)["Contacts/Contacts/Reception.vcf"]
    calendars = {each.name: each for each in google.calendar.calendars(NEW).values()}
    (choir,) = live(calendars["Personal"])
    assert choir["start"]["timeZone"] == "Europe/Berlin"
    assert "20260406T" in "".join(choir["recurrence"])
    assert "Concert" in [each.get("summary") for each in calendars["Personal"].events.values()]
    book = google.people.books[NEW]
    wanted = {"Reception": ["Office"], "Billing": ["Office", "Suppliers"], "Treasurer": []}
    assert labels(book) == wanted
    assert b64decode(PIXEL) in book.photos.values()

    assert [each[THERE] for each in counts(restore(one, "dav", "new"))] == [2, 3]
    assert counts(restore(one, "new", "dav")) == [{THERE: 2}, {THERE: 3}]
    assert (writes(dav), labels(book), google.calendar.mails) == ([], wanted, [])


@on_every_dav_server
def test_a_closed_account_goes_to_another_server(computer, dav, new_dav):
    fill(old := new_dav("cyrus"))
    one = computer()
    add(one, "old", old)
    one.client.close_account("old")
    add(one, "new", dav)
    events, contacts = restore(one, "old", "new")
    assert (events.counts, contacts.counts["new"]) == ({"new": 4, MADE: 2}, 4)
    (loss,) = named(contacts, LEFT_OUT).items()
    assert loss[0] == "Contacts/Club/Treasurer.vcf"
    assert "only a link" in loss[1]
    assert picture(dav) == picture(old)
    assert "member:urn:uuid:one" in texts(dav, dav.book)["Office"].lower()
    assert "EXDATE;TZID=Europe/Berlin:20260406T190000" in texts(dav, dav.calendar)["Choir"]
    again = restore(one, "old", "new")
    assert [(each.counts, each.findings) for each in again] == [({THERE: 4}, [])] * 2


def test_nobody_is_invited_by_a_server_that_invites(computer, google, dav, new_dav):
    guest = new_dav("cyrus")
    guests = [guest.address, "outside@example.com"]
    people = {"organizer": {"email": dav.address}, "attendees": [{"email": g} for g in guests]}
    calendar = google.calendar.calendars(OLD)[OLD]
    series = calendar.add(
        "Ours", *HOUR, iCalUID=dav.name, recurrence=["RRULE:FREQ=DAILY"], **people
    )
    calendar.change_date(series, HOUR[0], location="Room 2")
    accepted = [{"email": dav.address, "responseStatus": "accepted"}]
    calendar.add("Theirs", *HOUR, organizer={"email": guest.address}, attendees=accepted)
    one = computer(clock=google.clock)
    copy = one.add_google("old", google, OLD, ["calendar"], allow=False)
    one.sync("old")
    add(one, "dav", dav)

    assert restore(one, "old", "dav")[0].counts["new"] == 2
    assert guest.address in texts(dav, dav.calendar)["Ours"]
    calendar.change(series, start=at("2040-03-01T09:00"))
    one.sync("old")
    now = google.clock.now()
    assert restore(one, "old", "dav", as_of=now)[0].counts["older versions put back"] == 1
    assert guest.invitations() == []
    assert f"UID:{dav.name}\r".encode() not in dav.server.mailed()

    # The control: the same file, as any other program would send it.
    (file,) = copy.glob("Calendar/*/*Ours.ics")
    text = file.read_bytes().replace(f"UID:{dav.name}".encode(), b"UID:control")
    dav.put(dav.calendar, text, scheduling=True)
    assert len(guest.invitations()) == 1
    assert b"UID:control" in dav.server.mailed()


def test_labels_become_group_cards_where_groups_are_cards(computer, google, dav):
    dav.put(dav.book, card("Caretaker", "own"))
    dav.put(dav.book, card("Office", "group", GROUP, member("own")))
    book = google.people.books[OLD]
    groups = [book.create_group(name) for name in ("Office", "Food, drink")]
    ids = book.add("Reception", groups=groups[:1]), book.add("Bakery", groups=groups)
    one = computer(clock=google.clock)
    one.add_google("old", google, OLD, ["contacts"])
    one.sync("old")
    add(one, "dav", dav)
    restore(one, "old", "dav")
    cards = texts(dav, dav.book)
    members = {
        name: set(re.findall("(?i)MEMBER:urn:uuid:(.*)", text)) for name, text in cards.items()
    }
    assert (members["Office"], members[r"Food\, drink"]) == ({"own", *ids}, {ids[1]})
    assert counts(restore(one, "old", "dav")) == [{THERE: 2}]


def test_a_search_takes_members_with_their_labels(computer, google, dav):
    dav.put(dav.book, card("Reception", "one"))
    dav.put(dav.book, card("Billing", "two"))
    lines = "KIND:group", "MEMBER:urn:uuid:one", "MEMBER:urn:uuid:two"
    dav.put(dav.book, card("Office", "group", *lines).replace(b"VERSION:3.0", b"VERSION:4.0"))
    one = computer(clock=google.clock)
    add(one, "dav", dav)
    one.add_google("new", google, NEW, BOTH)
    restore(one, "dav", "new", query="Reception")
    assert labels(google.people.books[NEW]) == {"Reception": ["Office"]}
    google.people.books[NEW].add(names=[{"familyName": "Billing"}])
    google.clock.advance(3600)
    (loss,) = named(restore(one, "dav", "new")[1], LEFT_OUT).items()
    assert loss == (
        "Contacts/Contacts/Billing.vcf",
        "It is there already, so it is not added to Office.",
    )


def test_a_task_goes_where_tasks_are_taken(computer, dav, new_dav):
    def events_only(request, forward):
        """As at iCloud, for the calendars that the account had."""
        reply = forward(request)
        if request.method != "PROPFIND":
            return reply
        rows = re.split(rb"(?=<\w*:?response>)", reply.body)
        had = (path.encode() for path in (dav.calendar, work))
        had = re.compile(b"|".join(map(re.escape, had)))
        reply.body = b"".join(r.replace(b"VTODO", b"VEVENT") if had.search(r) else r for r in rows)
        return reply

    old = new_dav("cyrus")
    old.put(path := old.make_calendar("Work"), event("Review"))
    old.put(path, event("Slides", None, kind="VTODO"))
    work = dav.make_calendar("Work")
    dav.relay.switches.append(events_only)
    add(one := computer(), "old", old)
    add(one, "new", dav)
    assert counts(restore(one, "old", "new"))[0] == {"new": 2, MADE: 1, "renamed": 1}
    wanted = {"Work": ["Review"], "Work (restored)": ["Slides"], "Personal": [], "Contacts": []}
    assert picture(dav) == wanted
    assert counts(restore(one, "old", "new"))[0] == {THERE: 2}


def test_a_feeds_copy_goes_to_dav(computer, dav):
    with Relay(tls=False) as relay:
        feed = SERIES.replace("VERSION:2.0", "VERSION:2.0\r\nMETHOD:PUBLISH\r\nX-WR-CALNAME:Club")
        relay.switches.append(answer(200, feed.encode(), Content_Type="text/calendar"))
        one = computer()
        flow = one.client.begin_add("ical", "feed", folder=one.home / "feed")
        one.client.finish_sign_in(flow, f"{relay.url}club.ics")
        one.sync("feed")
    add(one, "dav", dav)
    assert counts(restore(one, "feed", "dav")) == [{"new": 1, MADE: 1}]
    assert "SUMMARY:Concert" in texts(dav, dav.calendars()["Club"])["Choir"]
    assert counts(restore(one, "feed", "dav")) == [{THERE: 1}]


@pytest.mark.parametrize("server_name", ["radicale"])
def test_an_archive_goes_to_an_empty_server_and_its_mail_is_named(computer, dav, tmp_path):
    for collection in dav.calendar, dav.book:
        dav.delete(collection)
    without_uid = re.compile(rb"UID:.*\n")
    (tmp_path / "Trips.ics").write_bytes(without_uid.sub(b"", event("Flight")))
    (tmp_path / "phone.vcf").write_bytes(without_uid.sub(b"", card("Taxi") + card("Hotel")))
    (tmp_path / "ticket.eml").write_bytes(message("Ticket"))
    one = computer()
    one.client.add_archive("old", one.home / "old")
    for name in "Trips.ics", "phone.vcf", "ticket.eml":
        one.reports(one.client.import_all("old", [tmp_path / name]))
    add(one, "dav", dav)
    reports = restore(one, "old", "dav")
    assert "no place" in named(reports[0], LEFT_OUT)["Mail"]
    assert picture(dav) == {"Trips": ["Flight"], "Address book": ["Hotel", "Taxi"]}
    dav.relay.requests.clear()
    assert [each[THERE] for each in counts(restore(one, "old", "dav"))] == [1, 2]
    assert writes(dav) == []


@on_every_dav_server
def test_a_made_calendar_has_its_colour(computer, dav, tmp_path):
    for name, colour in ("Work", "#FF8800\n"), ("Odd", "<red>"):
        (folder := tmp_path / "gone/Calendar" / name).mkdir(parents=True)
        (folder / "color").write_text(colour)
        (folder / "one.ics").write_bytes(event(name))
    one = computer()
    root = add(one, "dav", dav, services=["caldav"])
    (task,) = one.client.restore(tmp_path / "gone", "dav")
    assert "2 new calendars" in errands.outcome([finished(one.client, [task])])
    one.sync("dav")
    assert (root / "Calendar/Work/color").read_text() == "#FF8800"
    assert sorted(picture(dav)) == ["Contacts", "Odd", "Personal", "Work"]

    dav.delete(dav.calendars()["Work"])
    one.sync("dav")
    assert not (root / "Calendar/Work").exists()
    (loss,) = one.client.changes("dav")
    finished(one.client, one.client.undo([loss.id]))
    one.sync("dav")
    assert (root / "Calendar/Work/color").read_text() == "#FF8800"


def test_a_feed_says_that_it_takes_nothing_whatever_is_offered(computer, tmp_path):
    (tmp_path / "gone/Contacts").mkdir(parents=True)
    one = computer()
    with Relay(tls=False) as feed:
        feed.switches.append(answer(200, SERIES.encode()))
        one.client.add_ical("feed", feed.url, folder=one.home / "feed")
        with pytest.raises(BadInput, match="uses Calendar feed, which takes no uploads") as refusal:
            one.client.restore(tmp_path / "gone", "feed")
    assert "calendar's own account" in refusal.value.remedy
