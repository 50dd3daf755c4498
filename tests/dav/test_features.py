"""What works for any service works for CalDAV, CardDAV and feeds."""

import os
import re
import shutil
import subprocess
from datetime import date
from pathlib import Path

import icalendar
import pytest

from tests.dav.parts import add_dav, card, event, sync
from tests.rig.davservers import PROGRAMS
from tests.rig.httprelay import Relay, Reply
from tests.support import eventually, finished

ZONE = (
    "BEGIN:VTIMEZONE|TZID:Asia/Shanghai|BEGIN:STANDARD|DTSTART:19700101T000000|"
    "TZOFFSETFROM:+0800|TZOFFSETTO:+0800|END:STANDARD|END:VTIMEZONE|"
).replace("|", "\r\n")
WEEKLY = "DTSTART;TZID=Asia/Shanghai:20260302T170000", "DURATION:PT1H", "RRULE:FREQ=WEEKLY;COUNT=2"
DUE = "DUE;VALUE=DATE:20260415", "PRIORITY:1", "CATEGORIES:Money"
DAY = "DTSTART;VALUE=DATE:20260305", "DESCRIPTION:Rain all day"
ENTRIES = [
    event("Dentist", "dentist", "LOCATION:Harbour Street"),
    event("周会", "weekly", *WEEKLY).replace(b"BEGIN:VEVENT", ZONE.encode() + b"BEGIN:VEVENT"),
    event("File taxes", "taxes", *DUE, kind="VTODO"),
    event("Diary", "diary", *DAY, kind="VJOURNAL"),
]
MEMBERS = [f"X-ADDRESSBOOKSERVER-MEMBER:urn:uuid:{uid}" for uid in ("two", "one", "gone")]
CARDS = [
    card("Sample One", "one", "EMAIL:one@example.com"),
    card("Sample Two", "two", "TEL:555 0102"),
    card("Choir", "choir", "X-ADDRESSBOOKSERVER-KIND:group", *MEMBERS),
]


class Account:
    """Of either kind, with ENTRIES in the calendar Personal."""

    def __init__(self, client, status):
        self.client, self.folder = client, Path(status.folder)
        sync(client)

    def file(self, title):
        (path,) = self.folder.glob(f"C*/*/*{title}.*")
        return path

    def found(self, query):
        self.client.index()
        return sorted(hit.title for hit in self.client.search(query).hits)

    def verify(self):
        tasks = [finished(self.client, [task]) for task in self.client.verify()]
        counts = [task.report.counts for task in tasks]
        return {k: sum(c.get(k, 0) for c in counts) for each in counts for k in each if each[k]}

    def files(self):
        found = (path for path in self.folder.glob("C*/**/*") if path.is_file())
        return {path.relative_to(self.folder): path.read_bytes() for path in found}


@pytest.fixture
def at_server(client, dav):
    paths = [dav.put(dav.calendar, entry) for entry in ENTRIES]
    for each in CARDS:
        dav.put(dav.book, each)
    account = Account(client, add_dav(client, "mine", dav))
    account.size = len(ENTRIES) + len(CARDS)
    account.change = lambda: (dav.put(paths[0], event("Doctor", "dentist")), dav.delete(paths[2]))
    return account


@pytest.fixture
def in_feed(client):
    entries = list(ENTRIES)

    def serve(request, forward):
        parts = (re.search(rb"(?s)\r\n(BEGIN:.*)END:VCALENDAR", each)[1] for each in entries)
        head = b"BEGIN:VCALENDAR\r\nVERSION:2.0\r\nX-WR-CALNAME:Personal\r\n"
        return Reply(200, b"".join([head, *parts, b"END:VCALENDAR\r\n"]))

    def change():
        entries[0] = event("Doctor", "dentist")
        del entries[2]

    with Relay(tls=False) as relay:
        relay.switches.append(serve)
        account = Account(client, client.add_ical("mine", f"{relay.url}secret.ics"))
        account.size, account.change = len(ENTRIES), change
        yield account


@pytest.fixture(params=["at_server", "in_feed"])
def account(request):
    return request.getfixturevalue(request.param)


def test_tasks_and_journal_entries_are_found_shown_and_exported(account, client, tmp_path):
    assert account.found("harbour") == ["Dentist"]
    assert account.found("kind:event") == ["Dentist", "Diary", "File taxes", "周会"]
    assert account.found("kind:task money after:2026/04/14 before:2026/04/16") == ["File taxes"]
    assert [hit.subkind for hit in client.search("kind:journal rain").hits] == ["journal"]
    assert account.found("kind:file") == []
    assert client.show(account.file("File taxes")).fields == [
        ("Due", "2026-04-15"),
        ("Status", "To do"),
        ("Priority", "High"),
        ("Labels", "Money"),
    ]
    diary = client.show(account.file("Diary"))
    assert (diary.fields, diary.text) == ([("When", "2026-03-05")], "Rain all day")

    (mine,) = client.library()
    assert (mine.count, client.accounts()[0].items) == (account.size, account.size)
    assert str(date.fromtimestamp(client.accounts()[0].since)) == "2026-03-01"
    assert (mine.children[0].name, mine.children[0].count) == ("Personal", 4)
    assert client.export(mine.children[0].query, "ics", tmp_path / "all.ics").complete
    parts = icalendar.Calendar.from_ical((tmp_path / "all.ics").read_bytes()).subcomponents
    assert sorted(p.name for p in parts) == ["VEVENT", "VEVENT", "VJOURNAL", "VTIMEZONE", "VTODO"]


def test_a_group_names_its_members(at_server, client, tmp_path):
    assert at_server.found("kind:group") == ["Choir"]
    names = "Sample One", "Sample Two", "1 not found in this address book"
    assert client.show(at_server.file("Choir")).fields == [("Members", name) for name in names]
    assert client.export("kind:contact", "vcf", tmp_path / "all.vcf").complete
    assert (tmp_path / "all.vcf").read_bytes().count(b"BEGIN:VCARD") == 3


def test_verify_finds_damage_and_repairs_it(account, client):
    assert account.verify() == {"intact": account.size}
    before, path = account.files(), account.file("Dentist")
    times = path.stat().st_atime_ns, path.stat().st_mtime_ns
    path.write_bytes(path.read_bytes().replace(b"Harbour", b"Harb\0ur"))
    os.utime(path, ns=times)
    assert account.verify()["damaged"] == 1
    eventually(lambda: not client.queue())
    assert account.files() == before


def test_changes_are_listed_and_versions_kept(account, client, clock):
    before = account.file("Dentist").read_bytes()
    clock.advance(3600)
    account.change()
    sync(client)
    assert {"deleted", "replaced"} <= {change.kind for change in client.changes()}
    now, earlier = client.versions(account.file("Doctor"))
    assert (now.current, Path(earlier.file).read_bytes()) == (True, before)
    assert account.found("is:deleted kind:task") == ["File taxes"]


def test_importing_what_the_account_has_adds_only_what_is_new(account, client, tmp_path):
    (saved := tmp_path / "saved").mkdir()
    (saved / "Old.ics").write_bytes(b"".join([*ENTRIES, event("Long ago")]))
    (saved / "Old.vcf").write_bytes(b"".join([*CARDS, card("Sample Old")]))
    before = account.files()
    for task in client.import_all("mine", [saved]):
        assert finished(client, [task]).error is None
    sync(client)
    added = sorted(path.name for path in account.files().keys() - before.keys())
    assert added[0] == "2026-03-01 Long ago.ics"
    assert added[1:] == ["Sample Old.vcf"] * (account.size > len(ENTRIES))
    assert client.problems() == []


def test_an_import_is_not_sent_by_a_two_way_account(client, clock, dav, tmp_path):
    account = Account(client, add_dav(client, "mine", dav, two_way=True))
    (saved := tmp_path / "saved").mkdir()
    (saved / "Personal.ics").write_bytes(b"".join(ENTRIES))
    (saved / "Contacts.vcf").write_bytes(b"".join(CARDS))
    for task in client.import_all("mine", [saved]):
        finished(client, [task])
    for _ in range(2):
        clock.advance(900)
        sync(client)
    assert len(account.found("account:mine")) == len(ENTRIES) + len(CARDS)
    assert {request.method for request in dav.relay.requests} <= {"PROPFIND", "REPORT", "GET"}
    assert client.problems() == []


def test_a_copy_is_moved_closed_and_opened_as_an_archive(account, client, tmp_path):
    before = account.files()
    client.move("mine", tmp_path / "moved")
    account.folder = tmp_path / "moved"
    assert [task.done for task in sync(client)] in ([0], [0, 0])
    client.close_account("mine")
    assert account.verify() == {"intact": account.size}
    client.remove("mine")
    opened = client.add_archive("old", account.folder)
    assert (account.verify(), opened.error) == ({"intact": account.size}, None)
    assert client.accounts()[0].items == account.size
    assert account.found("account:old 周会") == ["周会"]
    assert account.files() == before


def run(program, *words, home):
    if not shutil.which(PROGRAMS / program):
        pytest.skip(f"needs {program}: run packaging/run tests")
    environment = {"HOME": str(home), "LC_ALL": "C.UTF-8", "TZ": "UTC"}
    command = [PROGRAMS / program, "-c", home / program, *words]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, input="y\n" * 9)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_khal_reads_the_calendars(account, tmp_path):
    (tmp_path / "khal").write_text(
        f"[calendars]\n[[mine]]\npath = {account.folder}/Calendar/*\ntype = discover\n"
        "[locale]\ntimeformat = %H:%M\ndateformat = %Y-%m-%d\nlongdateformat = %Y-%m-%d\n"
    )
    wanted = "--day-format=", "--format={calendar} {start-date} {start-time} {title}"
    said = run("khal", "list", *wanted, "2026-03-01", "30d", home=tmp_path)
    assert said.splitlines() == [
        "Personal 2026-03-01 09:00 Dentist",
        "Personal 2026-03-02 09:00 周会",
        "Personal 2026-03-09 09:00 周会",
    ]


def test_vdirsyncer_reads_the_calendars_and_address_books(at_server, tmp_path):
    config = f'[general]\nstatus_path = "{tmp_path}/status"\n'
    for top, suffix in ("Calendar", ".ics"), ("Contacts", ".vcf"):
        config += f'[pair {top}]\na = "{top}_a"\nb = "{top}_b"\ncollections = ["from a"]\n'
        config += 'metadata = ["displayname"]\n'
        for side, root in ("a", at_server.folder), ("b", tmp_path / "theirs"):
            config += f'[storage {top}_{side}]\ntype = "filesystem"\n'
            config += f'path = "{root}/{top}"\nfileext = "{suffix}"\n'
    (tmp_path / "vdirsyncer").write_text(config)
    before = at_server.files()
    for step in "discover", "sync", "metasync":
        assert "warning: Skip" not in run("vdirsyncer", step, home=tmp_path)
    theirs = [path for path in (tmp_path / "theirs").rglob("*") if path.is_file()]
    assert sorted(map(Path.read_bytes, theirs)) == sorted(before.values())
    assert at_server.files() == before
