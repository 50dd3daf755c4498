"""Events, contacts and Drive files, through the whole engine, and on to the simulator."""

import os
import time
import zipfile
from collections import Counter
from contextlib import suppress

import pytest

from desktopsync.ipc.two_way import TwoWay
from desktopsync.jobs import import_files
from desktopsync.jobs.import_counts import BatchCount
from desktopsync.mirror.folder import NAMES_FILE
from tests.drive.test_two_way import in_drive
from tests.imports.test_reunion import Crash
from tests.restore.conftest import computer, google  # noqa: F401
from tests.restore.parts import NEW, named
from tests.restore.test_google import SERVICES, live
from tests.support import eventually, finished

PRESENT = "skipped as already in the copy"


def event(uid, *lines, start="DTSTART:20260302T090000Z"):
    return ["BEGIN:VEVENT", f"UID:{uid}", f"SUMMARY:{uid}", start, *lines, "END:VEVENT"]


def calendar(*events, name="Club"):
    lines = (line for each in events for line in each)
    return "\r\n".join(["BEGIN:VCALENDAR", f"X-WR-CALNAME:{name}", *lines, "END:VCALENDAR", ""])


def card(name, *lines):
    return "\r\n".join(["BEGIN:VCARD", "VERSION:3.0", f"FN:{name}", *lines, "END:VCARD", ""])


CLUB = calendar(
    event("Choir", "RECURRENCE-ID:20260309T090000Z", start="DTSTART:20260309T100000Z"),
    event("Odd", start="DTSTART:soon"),
    event("Picnic", "CATEGORIES:Outdoors", "DTSTAMP:20260101T000000Z"),
    event("Choir", "RRULE:FREQ=WEEKLY;COUNT=4"),
)
PEOPLE = card("Sample Desk", "TEL:555 0100") + card("Sample Sales", "EMAIL:sales@example.com")


@pytest.fixture
def takeout(tmp_path):
    files = {
        "Calendar/Club.ics": CLUB,
        "Contacts/All Contacts/All Contacts.vcf": PEOPLE,
        "Contacts/My Contacts/My Contacts.vcf": PEOPLE,
        "Drive/Work/Notes.txt": "leeks",
        "Drive/Work/Invitation.ics": calendar(event("Party")),
    }
    with zipfile.ZipFile(path := tmp_path / "takeout-20260101T000000Z-001.zip", "w") as archive:
        for name, text in files.items():
            archive.writestr(zipfile.ZipInfo(f"Takeout/{name}", (2015, 6, 15, 12, 0, 0)), text)
    return path


def imported(one, name, path):
    reports = one.reports(one.client.import_all(name, [path]))
    return sum((Counter(report.counts) for report in reports.values()), Counter())


def files(root):
    found = (
        path for top in ("Calendar", "Contacts", "Drive") for path in (root / top).rglob("*.*")
    )
    return sorted(
        p.relative_to(root).as_posix() for p in found if p.is_file() and p.name != NAMES_FILE
    )


def test_a_takeout_is_imported_once_verified_and_restored(computer, google, takeout):  # noqa: F811
    one = computer(clock=google.clock)
    one.client.add_archive("old", root := one.home / "old")
    assert imported(one, "old", takeout) == {"imported": 6, PRESENT: 2, "skipped as unreadable": 1}
    assert files(root) == [
        "Calendar/Club (imported)/2026-03-02 Choir.ics",
        "Calendar/Club (imported)/2026-03-02 Picnic.ics",
        "Contacts/Address book (imported)/Sample Desk.vcf",
        "Contacts/Address book (imported)/Sample Sales.vcf",
        "Drive/My Drive (imported)/Work/Invitation.ics",
        "Drive/My Drive (imported)/Work/Notes.txt",
    ]
    assert time.gmtime((root / files(root)[-1]).stat().st_mtime)[:2] == (2015, 6)
    eventually(lambda: all(one.client.search(word).hits for word in ("Choir", "Desk", "leeks")))
    assert imported(one, "old", takeout) == {PRESENT: 8, "skipped as unreadable": 1}

    one.add_google("new", google, NEW, SERVICES)
    reports = one.reports(one.client.restore("old", "new"))
    (club,) = (each for each in google.calendar.calendars(NEW).values() if each.name == "Club")
    assert {e["summary"]: bool(e.get("recurrence")) for e in live(club)} == {
        "Choir": True,
        "Picnic": False,
    }
    assert len(club.events) == 3
    assert len(google.people.books[NEW].people) == 2
    assert sorted(in_drive(google.drive.stores[NEW])) == ["Work/Invitation.ics", "Work/Notes.txt"]
    assert "CATEGORIES" in str(named(reports["calendar"], "left out"))
    assert imported(one, "new", takeout) == {PRESENT: 8, "skipped as unreadable": 1}

    for path in files(root)[::2]:
        (root / path).write_text("damaged")
    checked = [finished(one.client, [task]) for task in one.client.verify("old")]
    assert sum(task.report.lost for task in checked) == 3
    assert imported(one, "old", takeout)["imported"] == 3
    checked = [finished(one.client, [task]) for task in one.client.verify("old")]
    assert (len(files(root)), sum(task.report.lost for task in checked)) == (6, 0)


def test_another_version_is_kept_but_not_another_stamp(computer, tmp_path):  # noqa: F811
    one = computer()
    one.client.add_archive("old", root := one.home / "old")
    for lines, added in (["DTSTAMP:20260101"], 1), (["DTSTAMP:20260202"], 0), (["LOCATION:A"], 1):
        (path := tmp_path / "one.ics").write_text(calendar(event("Choir", *lines)))
        assert imported(one, "old", path)["imported"] == added
    assert len(files(root)) == 2


def test_a_live_account_sends_no_import_and_has_it_once_when_restored(computer, google, takeout):  # noqa: F811
    one = computer(clock=google.clock)
    root = one.add_google("new", google, NEW, SERVICES)
    one.client.set_two_way("new", TwoWay(tuple(SERVICES)))
    assert imported(one, "new", takeout)["imported"] == 6
    before = files(root)
    one.sync("new")
    assert (files(root), one.client.problems()) == (before, [])
    assert not google.people.books[NEW].people
    assert not in_drive(google.drive.stores[NEW])
    assert not any(each.events for each in google.calendar.calendars(NEW).values())

    one.reports(one.client.restore("new", "new"))
    google.clock.advance(3600)
    one.sync("new")
    assert len(files(root)) == 6
    assert "imported" not in str(files(root))
    checked = [finished(one.client, [task]) for task in one.client.verify("new")]
    assert sum(task.report.lost for task in checked) == 0


def test_a_file_dropped_twice_is_sent_once_but_for_its_odd_record(computer, google):  # noqa: F811
    one = computer(clock=google.clock)
    root = one.add_google("new", google, NEW, SERVICES)
    one.client.set_two_way("new", TwoWay(tuple(SERVICES)))
    one.sync("new")
    for more in "", card("Sample Post", "TEL:555 0101"):
        for name, text in {
            f"Calendar/{NEW}/club.ics": CLUB + calendar(event("Off", "STATUS:CANCELLED")),
            "Contacts/all.vcf": PEOPLE + card("Sample Odd", "BDAY:never") + more,
        }.items():
            (root / name).write_text(text)
            os.utime(root / name, (time.time() - 60,) * 2)
        for task in one.client.sync("new"):
            finished(one.client, [task])
    assert len(live(google.calendar.calendars(NEW)[NEW])) == 2
    assert len(google.people.books[NEW].people) == 3
    problems = str(one.client.problems())
    assert len(one.client.problems()) == 3
    assert all(word in problems for word in ("/Odd (", "/Sample Odd (", "CATEGORIES"))


def test_tasks_and_notes_are_kept_and_contacts_keep_their_time(computer, google, tmp_path):  # noqa: F811
    one = computer(clock=google.clock)
    one.client.add_archive("old", root := one.home / "old")
    (saved := tmp_path / "saved").mkdir()
    kinds = {"VTODO": "Prune", "VJOURNAL": "Frost"}
    parts = ([f"BEGIN:{kind}", f"SUMMARY:{title}", f"END:{kind}"] for kind, title in kinds.items())
    (saved / "a.ics").write_text(calendar(*parts))
    (saved / "a.vcf").write_text(card("A", "REV:20100101T000000Z") + card("B", "REV:never"))
    os.utime(saved / "a.vcf", (1_500_000_000,) * 2)
    assert [imported(one, "old", saved) for _ in "12"] == [{"imported": 4}, {PRESENT: 4}]
    assert [(root / path).stat().st_mtime for path in files(root)[2:]] == [
        1262304000,
        1_500_000_000,
    ]
    eventually(lambda: all(one.client.search(word).hits for word in kinds.values()))
    one.add_google("new", google, NEW, SERVICES)
    findings = str(one.reports(one.client.restore("old", "new"))["calendar"].findings)
    assert all(title in findings for title in kinds.values())


def test_a_photo_that_the_synced_contact_lacks_is_kept(computer, google, tmp_path):  # noqa: F811
    one = computer(clock=google.clock)
    root = one.add_google("new", google, NEW, SERVICES)
    first, second = tmp_path / "first.vcf", tmp_path / "second.vcf"
    for path, photo in (first, "/9j/4AAA"), (second, "/9j/4BBB"):
        path.write_text(card("Sample Desk", "TEL:555 0100", f"PHOTO;ENCODING=b;TYPE=JPEG:{photo}"))
    imported(one, "new", first)
    one.reports(one.client.restore("new", "new"))
    google.clock.advance(3600)
    one.sync("new")
    (synced,) = files(root)
    assert "imported" not in synced
    assert "PHOTO" in (root / synced).read_text()
    assert [imported(one, "new", second) for _ in "12"] == [{"imported": 1}, {PRESENT: 1}]


def test_an_import_goes_on_after_a_crash_at_any_batch(computer, takeout, monkeypatch):  # noqa: F811
    one = computer()
    one.client.add_archive("old", root := one.home / "old")
    monkeypatch.setattr(import_files, "_BATCH", 2)
    finish, run_slice, crashed = BatchCount.finish, import_files.ImportFiles.run_slice, set()

    def crashing(count, outcomes, place):
        if place not in crashed:
            crashed.add(place)
            raise Crash
        finish(count, outcomes, place)

    def restarting(job, *arguments):
        while True:
            with suppress(Crash):
                return run_slice(job, *arguments)

    monkeypatch.setattr(BatchCount, "finish", crashing)
    monkeypatch.setattr(import_files.ImportFiles, "run_slice", restarting)
    assert imported(one, "old", takeout) == {"imported": 6, PRESENT: 2, "skipped as unreadable": 1}
    assert (len(files(root)), len(crashed) > 3) == (6, True)
