"""Mail, through the whole engine, to the real Dovecot and to the simulator's Gmail."""

import pytest

from desktopsync.connectors.imap.settings import ImapAccount
from desktopsync.connectors.imap.source import ImapSource
from desktopsync.core.errors import BadInput
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Wait
from desktopsync.demo.google import Wire
from desktopsync.engine.slice import Slice
from desktopsync.jobs.kinds import job_for
from desktopsync.state.restore_plan import RestorePlan
from desktopsync.sync.results import Done
from tests.engine.solo import Solo
from tests.imap.helpers import expunge, held, store
from tests.imports.parts import takeout
from tests.restore.parts import NEW, contents, mark_as_gmail, message, named, nobody, write_mail
from tests.rig import running_dovecot
from tests.rig.mailrig import HOST, PASSWORD, folders, verify
from tests.support import eventually, make_meter


def in_gmail(box):
    found = [
        (bytes(m.raw).split(b"Subject: ")[1].split()[0].decode(), {box.labels[i] for i in m.labels})
        for m in box.messages.values()
    ]
    assert len(dict(found)) == len(found), "uploaded twice"
    return dict(found)


def test_a_gone_account_fills_an_empty_server_once(computer, dovecot):
    one, old, new = computer(), dovecot.mailbox(30, 4), nobody()
    origin = one.add_imap("old", dovecot, old)
    one.sync("old")
    one.client.remove("old")
    before, copy = contents(origin), one.add_imap("new", dovecot, new)

    preview = one.restore(origin, dry_run=True)
    assert verify(dovecot.root, copy, user=new).server == 0
    report = one.restore(origin)
    assert (report.counts, report.findings) == (preview.counts, preview.findings)
    assert report.counts["new"] == 30
    assert verify(dovecot.root, origin, user=new).exact  # folders, bytes, flags and dates
    assert verify(dovecot.root, copy, user=new).exact
    assert contents(origin) == before

    two = computer("two")
    two.add_imap("new", dovecot, new)
    assert two.restore(origin).counts == {"already there": 30}
    assert not list(copy.glob(".desktopsync/*restore-*"))


def test_what_is_only_in_the_trash_or_marked_deleted_is_restored_without_the_mark(
    computer, dovecot, tmp_path
):
    mark_as_gmail(binned := tmp_path / "binned")
    mark_as_gmail(origin := tmp_path / "gone")
    write_mail(binned, "Trash", "a")
    write_mail(origin, "Inbox", "a")
    write_mail(origin, "Inbox", "b", "ST")
    one = computer()
    copy = one.add_imap("new", dovecot, nobody())
    (rotten,) = origin.glob("Mail/Inbox/cur/*-b.*")
    rotten.write_bytes(rotten.read_bytes() + b"rot")
    reports = [one.restore(each).counts for each in (binned, origin)]
    assert [(report["new"], report.get("damaged")) for report in reports] == [(1, None), (2, 1)]
    assert [one.restore(each).counts for each in (binned, origin)] == [
        {"already there": 1},
        {"already there": 2, "damaged": 1},
    ]
    assert sorted(path.name.partition(":2,")[2] for path in copy.glob("Mail/INBOX/*/*")) == [
        "",
        "S",
    ]


def test_gmails_labels_become_folders_and_keywords_that_the_server_can_hold(computer, tmp_path):
    mark_as_gmail(origin := tmp_path / "gone")
    write_mail(origin, "Inbox", "a", "S", ["INBOX", "IMPORTANT", "Tax 2020"])
    write_mail(origin, "Archive", "b", "F", ["Shops/example.com", "Work"])
    write_mail(origin, "Archive", "c")
    write_mail(origin, "Sent", "d", "S", ["SENT"])
    write_mail(origin, "Inbox", "empty", data=b"")
    write_mail(origin, "Inbox", "junk", data=b"\0\1\2")
    write_mail(origin / "Removed", "Inbox", "removed")
    (origin / "Calendar/Work").mkdir(parents=True)
    (origin / "Calendar/Work/Meeting.ics").write_text("BEGIN:VCALENDAR")
    with running_dovecot(prefix="INBOX.") as server:
        one, user = computer(), nobody()
        with server.connect(user) as client:
            client.create('"INBOX.Sent Items"')
        one.add_imap("new", server, user)
        preview, report = one.restore(origin, dry_run=True), one.restore(origin)
        found = {
            name: list(held(server, user, f"INBOX{name}").values())
            for name in ("", ".Shops.example-com", ".Archive", ".Sent Items")
        }
        again = one.restore(origin).counts
    assert found == {
        "": [(message("a"), {"\\Seen", "Tax_2020"})],
        ".Shops.example-com": [(message("b"), {"\\Flagged", "Work"})],
        ".Archive": [(message("c"), set())],
        ".Sent Items": [(message("d"), {"\\Seen"})],
    }
    assert (report.counts, report.findings) == (preview.counts, preview.findings)
    assert named(report, "renamed").keys() == {"Shops/example.com", "Tax 2020"}
    assert "Files: 1." in named(report, "left out")["Calendar"]
    assert (report.counts["skipped as empty"], report.faults) == (1, 1)
    assert (again["already there"], "new" in again) == (4, False)


def test_reserved_names_are_renamed_and_every_message_reaches_gmail(computer, google, tmp_path):
    origin, box = tmp_path / "gone", google.mailboxes[NEW]
    for folder, subject, flags in [
        *(("INBOX", "a", "F"), ("Work/2020", "a", "F"), ("Trash", "a", ""), ("Muted", "b", "S")),
        *(("Wichtig", "c", "S"), ("Gesendet", "d", "S"), ("Junk", "e", "S"), ("Drafts", "f", "DS")),
        *(("Archive", "g", "S"), ("INBOX", "had", "S"), ("Deleted", "h", "S")),
    ]:
        write_mail(origin, folder, subject, flags)
    box.deliver(b"Received: by example.com\n" + message("had").replace(b"\r", b""), [])
    one = computer(clock=google.clock)
    one.add_google("new", google, NEW, ["gmail"])
    google.inject(Wire.LOST, "messages.insert")
    box.create_label("Work")
    report = one.restore(origin)
    assert in_gmail(box) == {
        "a": {"INBOX", "Work/2020", "STARRED", "UNREAD"},
        "b": {"Muted (restored)"},
        "c": {"Wichtig (restored)"},
        "d": {"SENT"},
        "e": {"SPAM"},
        "f": {"DRAFT"},
        "g": set(),
        "h": {"Deleted (restored)"},
        "had": set(),
    }
    assert named(report, "renamed").keys() == {"Muted", "Wichtig", "Deleted"}
    assert (report.counts["new"], report.counts["skipped as duplicates"]) == (8, 2)
    assert one.restore(origin).counts["already there"] == 9
    assert len(box.messages) == 9


def test_gmails_labels_stay_labels_in_another_gmail(computer, google, tmp_path):
    mark_as_gmail(origin := tmp_path / "gone")
    write_mail(origin, "Inbox", "a", "S", ["INBOX", "SENT", "IMPORTANT", "Tax/2020", "Muted"])
    labels = origin / "Mail/labels.jsonl"
    labels.write_bytes(b"\xef\xbb\xbf" + labels.read_bytes().strip() + b"\r\n\r\n{oops\r\n")
    one = computer(clock=google.clock)
    one.add_google("new", google, NEW, ["gmail"])
    assert "Line 3" in named(one.restore(origin), "left out")["Mail/labels.jsonl"]
    assert in_gmail(google.mailboxes[NEW]) == {
        "a": {"INBOX", "SENT", "IMPORTANT", "Tax/2020", "Muted (restored)"}
    }


def test_a_refused_name_or_message_stops_nothing_and_the_daily_limit_is_awaited(
    computer, google, tmp_path
):
    origin, box = tmp_path / "gone", google.mailboxes[NEW]
    for subject in "abcd":
        write_mail(origin, "Tärkeä", subject, "S")
    one = computer(clock=google.clock, user_upload_bytes_per_day=3 * len(message("a")))
    one.add_google("new", google, NEW, ["gmail"])
    google.inject(400, "labels.create")
    google.inject(400, "messages.insert")
    tasks = one.client.restore(origin, "new")
    eventually(lambda: one.client.queue()[0].waiting_for is Wait.QUOTA)
    assert len(box.messages) == 2
    google.clock.advance(26 * 3600)
    one.client.restore(origin, "new")
    report = one.reports(tasks)["gmail"]
    assert (report.counts["new"], report.faults) == (3, 1)
    assert list(in_gmail(box).values()) == [{"Tärkeä (restored)"}] * 3
    assert named(report, "renamed").keys() == {"Tärkeä"}


def test_a_crash_before_the_record_of_an_upload_sends_nothing_twice(dovecot, tmp_path, monkeypatch):
    origin, user = tmp_path / "gone", nobody()
    for subject in "abc":
        write_mail(origin, "INBOX", subject)
    account = ImapAccount(user=user, host=HOST, port=dovecot.imaps, ca_file=str(dovecot.ca_file))
    solo = Solo(tmp_path / "new", ImapSource(account, lambda: PASSWORD, make_meter("imap")))

    def run():
        work = job_for("run", "imap", Errand("restore", str(origin)))
        results = (work.run_slice(solo.folder, solo.service, solo) for _ in range(50))
        return next(result.report.counts for result in results if isinstance(result, Done))

    with monkeypatch.context() as patch:
        patch.setattr(RestorePlan, "trust", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run()
    assert len(held(dovecot, user)) == 3
    write_mail(origin, "INBOX", "later")
    assert run() == {"new": 3}
    solo.yielding = lambda: True
    assert run() == {"new": 1, "already there": 3}
    solo.service.close()
    assert len(held(dovecot, user)) == 4


def test_a_removed_message_is_put_back_once_and_nonsense_is_refused(computer, dovecot, tmp_path):
    one, user = computer(), nobody()
    with dovecot.connect(user) as client:
        client.append("INBOX", r"(\Flagged Receipts)", None, message("a"))
    copy = one.add_imap("new", dovecot, user)
    one.sync("new")
    expunge(dovecot, user, "1")
    one.sync("new")
    (removed,) = copy.glob("Removed/Mail/INBOX/cur/*")
    (link := removed.with_name("link")).symlink_to(removed)
    (tmp_path / "books/Yuque").mkdir(parents=True)
    for call, *arguments, words in [
        (one.client.put_back, link, "no removed message"),
        (one.client.put_back, copy / "Removed/../Mail/labels.jsonl", "not in the Removed"),
        (one.client.restore, "nobody", "new", "neither an account nor a folder"),
        (one.client.restore, tmp_path, "new", "no copy in"),
        (one.client.restore, tmp_path / "books", "new", "cannot take a copy of Yuque"),
    ]:
        with pytest.raises(BadInput, match=words):
            call(*arguments)
    assert one.put_back(removed) == {"new": 1}
    assert list(held(dovecot, user).values()) == [(message("a"), {"\\Flagged", "Receipts"})]
    assert not removed.exists(), "the sync that follows takes the file back"


def test_a_wiped_mailbox_is_refilled_from_removed(computer, dovecot):
    one = computer()
    user = dovecot.mailbox(5)
    store(dovecot, user, "1", "Receipts")
    before = sorted(held(dovecot, user).values(), key=lambda each: each[0])
    copy = one.add_imap("old", dovecot, user)
    one.sync("old")
    expunge(dovecot, user, "1:*")
    one.sync("old")

    one.add_imap("new", dovecot, nobody())
    (finding,) = one.restore("old").findings
    assert (finding.label, finding.path) == ("left out", "Removed/Mail")
    assert "Files: 5." in finding.detail
    assert one.put_back(copy / "Removed") == {"new": 5}
    assert sorted(held(dovecot, user).values(), key=lambda each: each[0]) == before


def test_many_folders_are_made_with_few_listings(computer, dovecot, tmp_path, monkeypatch):
    mark_as_gmail(origin := tmp_path / "gone")
    for number in range(12):
        write_mail(origin, f"Work/{number}", f"a{number}")
        write_mail(origin, "Archive", f"b{number}", labels=[f"Label {number}"])
    one, user = computer(), nobody()
    one.add_imap("new", dovecot, user)
    asked, make = [], ImapSource.make_folders
    monkeypatch.setattr("desktopsync.connectors.imap.new_folder.PIPELINED", 10)
    monkeypatch.setattr(
        ImapSource,
        "make_folders",
        lambda self, paths: asked.append(len(paths)) or make(self, paths),
    )
    assert one.restore(origin).counts == {"new": 24, "new folders or labels": 24}
    assert asked == [24]
    assert [len(held(dovecot, user, name)) for name in ("Work/11", "Label 0")] == [1, 1]


def test_yielding_while_folders_are_made_loses_none(computer, dovecot, tmp_path, monkeypatch):
    for name in "ABCDE":
        write_mail(tmp_path / "gone", name, name)
    one, user = computer(), nobody()
    one.add_imap("new", dovecot, user)
    monkeypatch.setattr("desktopsync.connectors.imap.new_folder.PIPELINED", 2)
    monkeypatch.setattr(Slice, "should_yield", lambda self: bool(asked and self.task.status.errand))
    asked, make = [], ImapSource.make_folders
    monkeypatch.setattr(
        ImapSource, "make_folders", lambda *args: asked.append(len(args[1])) or make(*args)
    )
    assert one.restore(tmp_path / "gone").counts == {"new": 5, "new folders or labels": 5}
    assert [len(held(dovecot, user, name)) for name in "ABCDE"] == [1] * 5
    assert asked == [5, 3, 1]


def test_a_takeout_in_an_account_without_labels_is_restored_by_its_own_labels(
    computer, dovecot, tmp_path
):
    one, new = computer(), nobody()
    one.add_imap("old", dovecot, nobody())
    one.add_imap("new", dovecot, new)
    saved = takeout(1, message("a"), "Archived,Opened,Important,Category Updates,Receipts")
    (path := tmp_path / "all.mbox").write_bytes(saved + takeout(2, message("b"), "Inbox,Important"))
    one.reports([one.client.import_from("old", path)])
    one.restore("old", "new")
    assert set(folders(dovecot.root, new)) == {"INBOX", "Receipts"}
    assert [flags - {r"\Recent"} for _, flags in held(dovecot, new).values()] == [{r"\Seen"}]
