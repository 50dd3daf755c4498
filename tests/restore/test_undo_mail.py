"""Undoing what happened to mail, on the real Dovecot and the simulator's Gmail."""

import imaplib
import os
import signal
import time

import pytest

from desktopsync.connectors.imap.source import ImapSource
from desktopsync.core.change import Pushed, Relocate
from desktopsync.core.errors import Transient
from desktopsync.core.status import MADE, MOVED, NEW, REFLAGGED, RELABELLED
from desktopsync.core.tasks import State
from desktopsync.demo.google import Wire
from desktopsync.jobs.restoring.job import Restore
from tests.bench.harness import daemon, mail_account, new_profile
from tests.bench.mail import contents
from tests.imap.helpers import expunge
from tests.restore.parts import ARRIVED, OLD, message, named, nobody
from tests.restore.test_mail import in_gmail
from tests.rig import mailrig
from tests.support import FastClock, eventually, finished

THERE = "already there"


class Account:
    """It is called "home"."""

    def __init__(self, one, clock):
        self.one, self.client, self.clock = one, one.client, clock

    def sync(self):
        """Gives the changes that it has found, by kind. Later ones are grouped apart."""
        known = {change.id for change in self.client.changes()}
        self.one.sync("home")
        found = {c.kind: c.id for c in self.client.changes() if c.id not in known}
        self.clock.advance(7200)
        return found

    def undo(self, *ids, **options):
        (report,) = self.one.reports(self.client.undo(ids, **options)).values()
        self.clock.advance(7200)
        return report

    def previewed(self, run):
        """The counts, which a preview has foretold without changing anything."""
        before = self.picture()
        preview = run(dry_run=True)
        assert self.picture() == before
        report = run()
        assert (report.counts, report.faults) == (preview.counts, 0), report.findings
        return report.counts


class Imap(Account):
    def __init__(self, one, clock, server):
        super().__init__(one, clock)
        self.server, self.user = server, nobody()
        self.imap = server.connect(self.user)
        self.imap.create("Trash")

    def start(self, **options):
        self.copy = self.one.add_imap("home", self.server, self.user, **options)
        self.sync()
        return self.picture()

    def add(self, folder, subjects, flags=r"\Seen"):
        self.imap.create(folder)
        for subject in subjects:
            assert self.imap.append(folder, f"({flags})", ARRIVED, message(subject))[0] == "OK"

    def _uids(self, folder, subjects):
        self.imap.select(folder)
        found = (self.imap.uid("SEARCH", "SUBJECT", each)[1][0].split() for each in subjects)
        return b",".join(uid for uids in found for uid in uids)

    def flag(self, folder, subjects, sign, flags):
        assert self.imap.uid("STORE", self._uids(folder, subjects), sign + "FLAGS", f"({flags})")

    def move(self, folder, subjects, to):
        self.imap.create(to)
        assert self.imap.uid("MOVE", self._uids(folder, subjects), to)[0] == "OK"

    def erase(self, folder, subjects):
        self.flag(folder, subjects, "+", r"\Deleted")
        self.imap.expunge()

    def picture(self, user=None):
        """Each message's folder, subject, flags and arrival time."""
        found = []
        with self.server.connect(user or self.user) as imap:
            for folder in mailrig.folders(self.server.root, user or self.user):
                imap.select(f'"{folder}"', readonly=True)
                rows = imap.uid("FETCH", "1:*", "(FLAGS INTERNALDATE BODY.PEEK[])")[1]
                for head, data in (row for row in rows if isinstance(row, tuple)):
                    subject = data.split(b"Subject: ")[1].split()[0].decode()
                    assert data == message(subject)
                    assert time.mktime(imaplib.Internaldate2tuple(head)) == ARRIVED
                    flags = {flag.decode() for flag in imaplib.ParseFlags(head)} - {r"\Recent"}
                    found.append((folder, subject, *sorted(flags)))
        return sorted(found)


class Gmail(Account):
    def __init__(self, one, google):
        super().__init__(one, google.clock)
        self.google, self.box = google, google.mailboxes[OLD]

    def start(self):
        self.copy = self.one.add_google("home", self.google, OLD, ["gmail"])
        self.sync()
        return self.picture()

    def add(self, subject, *labels):
        return self.box.deliver(message(subject), labels, ARRIVED)

    def picture(self):
        return in_gmail(self.box)


@pytest.fixture
def imap(computer, dovecot):
    account = Imap(computer(clock=(clock := FastClock())), clock, dovecot)
    with account.imap:
        yield account


@pytest.fixture
def gmail(computer, google):
    return Gmail(computer(clock=google.clock), google)


def test_uploads_moves_labels_and_flags_are_counted_apart_and_a_second_run_adds_nothing(imap):
    imap.add("INBOX", "abcdef", r"\Seen Tax")
    imap.add("Old", "gh", r"\Flagged")
    before = imap.start()
    imap.erase("INBOX", "a")
    imap.move("INBOX", "b", "Trash")
    imap.move("INBOX", "c", "Elsewhere")
    imap.flag("INBOX", "de", "-", r"\Seen")
    imap.flag("INBOX", "e", "-", "Tax")
    imap.imap.delete("Old")
    imap.add("INBOX", "z")
    imap.sync()
    ids = [change.id for change in imap.client.changes()]

    counts = imap.previewed(lambda **options: imap.undo(*ids, **options))
    assert counts == {NEW: 3, MADE: 1, MOVED: 2, REFLAGGED: 2, RELABELLED: 1}
    assert imap.picture() == (wanted := sorted([*before, ("INBOX", "z", r"\Seen")]))
    assert imap.undo(*ids).counts == {THERE: 7}
    assert imap.picture() == wanted
    assert mailrig.verify(imap.server.root, imap.copy, user=imap.user).exact


def test_what_was_uploaded_is_not_downloaded_again(imap, monkeypatch):
    imap.add("INBOX", "abc")
    before = imap.start()
    imap.erase("INBOX", "abc")
    id = imap.sync()["deleted"]
    monkeypatch.delattr(ImapSource, "fetch")
    assert imap.undo(id).counts == {NEW: 3}
    assert imap.picture() == before
    assert mailrig.verify(imap.server.root, imap.copy, user=imap.user).exact
    assert not list(imap.copy.glob("Removed/Mail/*/*/*"))


@pytest.mark.parametrize("by", ["undo", "put-back"])
def test_mail_that_went_through_the_trash_returns_to_the_folder_before(imap, by):
    imap.add("Taxes", "ab", r"\Flagged Paid")
    before = imap.start()
    imap.move("Taxes", "a", "Trash")
    id = imap.sync()["deleted"]
    imap.erase("Trash", "a")
    assert imap.sync() == {}
    if by == "undo":
        assert imap.undo(id).counts == {NEW: 1}
    else:
        assert imap.one.put_back(*imap.copy.glob("Removed/Mail/*/*/*")) == {NEW: 1}
    assert imap.picture() == before


def test_chosen_items_come_back_and_what_was_done_to_them_later_stays(imap):
    imap.add("INBOX", "abc")
    imap.start()
    imap.move("INBOX", "abc", "Wrong")
    id = imap.sync()["moved"]
    imap.flag("Wrong", "a", "+", r"\Flagged")
    imap.sync()
    chosen = [item.key for item in imap.client.change_items(id) if item.title[0] in "ab"]
    assert imap.undo(id, items=chosen).counts == {MOVED: 2}
    assert imap.picture() == [
        ("INBOX", "a", r"\Flagged", r"\Seen"),
        ("INBOX", "b", r"\Seen"),
        ("Wrong", "c", r"\Seen"),
    ]


def test_an_undo_can_be_undone(imap):
    imap.add("INBOX", "ab")
    before = imap.start()
    imap.move("INBOX", "a", "Wrong")
    imap.flag("INBOX", "b", "+", r"\Flagged")
    ids, after = imap.sync().values(), imap.picture()
    imap.undo(*ids)
    assert imap.picture() == before
    own = [change.id for change in imap.client.changes() if change.id not in ids]
    assert imap.undo(*own).counts == {MOVED: 1, REFLAGGED: 1}
    assert imap.picture() == after


def test_a_folder_of_duplicates_is_refilled(imap):
    imap.add("INBOX", "ab")
    imap.add("Copies", "ab", r"\Flagged")
    before = imap.start()
    imap.imap.delete("Copies")
    imap.undo(*imap.sync().values())
    assert imap.picture() == before


def test_equal_messages_in_one_folder_all_come_back_once(imap):
    imap.add("INBOX", "aab")
    imap.add("INBOX", "a", r"\Flagged")
    before = imap.start()
    imap.erase("INBOX", "a")
    id = imap.sync()["deleted"]
    assert imap.undo(id).counts == {NEW: 3}
    assert imap.undo(id).counts == {THERE: 3}
    assert imap.picture() == before


def test_a_message_that_was_copied_back_by_hand_is_not_moved_back_as_well(imap):
    imap.add("INBOX", "a")
    imap.start()
    imap.move("INBOX", "a", "Trash")
    id = imap.sync()["deleted"]
    imap.add("INBOX", "a")
    imap.sync()
    before = imap.picture()
    assert imap.undo(id).counts == {THERE: 1}
    assert imap.picture() == before


def test_equal_messages_that_changed_places_stay(imap):
    for folder in "INBOX", "Work":
        imap.add(folder, "a")
    before, then = imap.start(), imap.clock.now()
    imap.clock.advance(5)
    for origin, target in ("INBOX", "Other"), ("Work", "INBOX"), ("Other", "Work"):
        imap.move(origin, "a", target)
        imap.sync()
    assert imap.one.restore("home", "home", as_of=then).counts == {THERE: 2}
    assert imap.picture() == before


def test_a_moment_is_restored_here_or_elsewhere_whole_or_for_a_search(imap):
    imap.add("INBOX", ["apple", "pear", "plum"], r"\Seen Fruit")
    before, then = imap.start(), imap.clock.now()
    imap.erase("INBOX", ["apple"])
    imap.move("INBOX", ["pear"], "Wrong")
    imap.flag("INBOX", ["plum"], "-", r"\Seen Fruit")
    imap.add("INBOX", ["later"])
    imap.clock.advance(60)
    imap.sync()

    imap.one.add_imap("new", imap.server, other := nobody())
    assert imap.one.restore("home", as_of=then).counts[NEW] == 3
    assert imap.picture(other) == before

    def restore(**options):
        return imap.one.restore("home", "home", as_of=then, **options)

    assert imap.previewed(lambda **o: restore(query="subject:apple", **o)) == {NEW: 1}
    assert imap.previewed(restore) == {MOVED: 1, REFLAGGED: 1, RELABELLED: 1, THERE: 1}
    assert imap.picture() == sorted([*before, ("INBOX", "later", r"\Seen")])


def test_imported_mail_is_uploaded_to_its_own_account_once(imap, tmp_path):
    imap.add("INBOX", "a")
    imap.start()
    (tmp_path / "saved/Letters").mkdir(parents=True)
    (tmp_path / "saved/Letters/b.eml").write_bytes(message("b"))
    imap.one.reports([imap.client.import_from("home", tmp_path / "saved")])
    assert imap.one.restore("home", "home").counts == {NEW: 1, MADE: 1, THERE: 1}
    assert imap.one.restore("home", "home").counts == {THERE: 2}
    assert mailrig.verify(imap.server.root, imap.copy, user=imap.user).exact


def test_a_message_that_the_copy_has_lost_is_named_and_the_rest_go_on(imap):
    imap.add("INBOX", "abc")
    imap.start(review_above=2)
    imap.erase("INBOX", "abc")
    id = imap.sync()["deleted"]
    next(p for p in imap.copy.glob("Removed/Mail/*/*/*") if p.read_bytes() == message("b")).unlink()
    report = imap.undo(id)
    assert (report.counts[NEW], report.faults) == (2, 1)
    assert [finding.title[0] for finding in report.findings] == ["b"]
    assert imap.client.change(id).needs_review


def test_a_move_that_the_server_only_claims_is_not_called_done(imap, monkeypatch):
    imap.add("INBOX", "a")
    imap.start()
    imap.move("INBOX", "a", "Wrong")
    id = imap.sync()["moved"]
    monkeypatch.setattr(ImapSource, "push", lambda _, __, sent: (Pushed(c.id) for c in sent))
    report = imap.undo(id)
    assert (MOVED in report.counts, report.faults) == (False, 1)
    assert "does not show it" in next(iter(named(report, "refused").values()))


def test_lost_replies_and_constant_yielding_add_nothing_twice(imap, monkeypatch):
    imap.add("INBOX", "abcd")
    before = imap.start()
    imap.erase("INBOX", "ab")
    imap.move("INBOX", "cd", "Trash")
    id = imap.sync()["deleted"]
    push, lost = ImapSource.push, set()

    def losing(self, collection, changes):
        receipts = list(push(self, collection, changes))
        if (kind := isinstance(changes[0], Relocate)) not in lost:
            lost.add(kind)
            raise Transient("The server closed the connection.")
        yield from receipts

    def yielding(self, copy, *others, work=Restore._slice):
        copy.context.yielding = True
        return work(self, copy, *others)

    monkeypatch.setattr(ImapSource, "push", losing)
    monkeypatch.setattr(Restore, "_slice", yielding)
    report = imap.undo(id)
    assert (report.counts, len(lost)) == ({NEW: 2, MOVED: 2}, 2)
    assert imap.picture() == before


def test_a_two_way_account_is_undone_and_sends_nothing_after_it(imap):
    imap.add("INBOX", "abc")
    before = imap.start(two_way=True)
    imap.erase("INBOX", "a")
    imap.move("INBOX", "b", "Trash")
    imap.flag("INBOX", "c", "-", r"\Seen")
    counts = imap.undo(*imap.sync().values()).counts
    assert counts == {NEW: 1, MOVED: 1, REFLAGGED: 1}
    assert imap.sync() == {}
    assert imap.picture() == before


def test_files_that_lost_state_has_left_in_place_are_restored_by_their_log(imap):
    imap.add("INBOX", "abc")
    imap.start()
    imap.erase("INBOX", "a")
    for path in imap.copy.glob(".desktopsync/imap.db*"):
        path.unlink()
    imap.sync()
    (kept,) = [p for p in imap.copy.glob("Mail/INBOX/*/*") if p.read_bytes() == message("a")]
    assert imap.one.restore("home", "home", as_of=imap.clock.now()).counts == {THERE: 2}
    assert imap.undo(imap.client.changes()[0].id).counts == {NEW: 1}
    assert not kept.exists()


def test_a_mass_move_and_its_undo_download_nothing(imap, monkeypatch):
    for folder in "ABCD":
        imap.add(folder, [f"{folder}{number}" for number in range(101)])
    before = imap.start()
    monkeypatch.setattr("desktopsync.sync.listing._PATIENCE_S", 0)
    monkeypatch.setattr(ImapSource, "concurrency", 1)
    monkeypatch.delattr(ImapSource, "fetch")
    for folder in "ABCD":
        imap.imap.select(folder)
        imap.imap.uid("MOVE", "1:*", "INBOX")
    assert imap.undo(imap.sync()["moved"]).counts == {MOVED: 404}
    assert imap.picture() == before


def test_an_undo_shows_progress_and_pauses(imap, monkeypatch):
    imap.add("INBOX", "abcd")
    before = imap.start()
    imap.erase("INBOX", "abcd")
    id, push = imap.sync()["deleted"], ImapSource.push
    paused = []

    def pausing(self, *arguments):
        if len(seen := imap.client.queue()) == 1 and seen[0].done == 2 and not paused:
            paused.append(seen[0])
            imap.client.pause_task(seen[0].id)
        return push(self, *arguments)

    monkeypatch.setattr(ImapSource, "concurrency", 1)
    monkeypatch.setattr(ImapSource, "push_size", lambda *_: 1)
    monkeypatch.setattr(ImapSource, "push", pausing)
    tasks = imap.client.undo([id])
    eventually(lambda: imap.client.queue()[0].state is State.PAUSED)
    assert (paused[0].total, len(imap.picture()) < 4) == (4, True)
    imap.client.resume_task(tasks[0].id)
    # What was under way may yet arrive, so it is sent again only after a wait.
    eventually(lambda: imap.clock.advance(30) or not imap.client.queue())
    assert imap.one.reports(tasks)["imap"].counts == {NEW: 4}
    assert imap.picture() == before


def test_a_killed_undo_goes_on_and_adds_nothing_twice(dovecot):
    user = dovecot.mailbox(600)
    remote = mailrig.maildir(dovecot.root, user)
    before = contents(remote)
    account = mail_account(dovecot, user, dovecot.imaps)
    with new_profile(accounts={"home": account}, retry={"upload_wait_s": 1}) as profile:
        with daemon(profile) as (client, pid):
            eventually(lambda: client.history() and not client.queue())
            expunge(dovecot, user, "1:*")
            finished(client, client.sync("home"))
            client.undo([client.changes()[0].id])
            while not any(mailrig.messages(remote)):
                assert client.queue()
            os.kill(pid, signal.SIGKILL)
        with daemon(profile) as (client, _):
            (report,) = eventually(lambda: [t.report for t in client.history() if t.errand], 40)
            assert (report.counts, report.faults) == ({NEW: 600}, 0)
    assert contents(remote) == before


def test_gmail_gets_its_messages_places_labels_and_flags_back(gmail):
    box = gmail.box
    tax, trip = box.create_label("Tax/2020"), box.create_label("Trip")
    erased, binned, emptied = (gmail.add(s, "INBOX", tax, "STARRED") for s in "abc")
    archived, read = gmail.add("d", "INBOX"), gmail.add("e", "INBOX", "UNREAD")
    gmail.add("f", trip)
    before = gmail.start()
    box.delete(erased)
    for id in binned, emptied:
        box.relabel(id, ["TRASH"], ["INBOX"])
    box.relabel(archived, remove=["INBOX"])
    box.relabel(read, remove=["UNREAD"])
    box.delete_label(trip)
    gmail.sync()
    box.delete(emptied)
    gmail.sync()
    ids = [change.id for change in gmail.client.changes()]

    gmail.google.inject(Wire.LOST, "messages.insert")
    counts = gmail.previewed(lambda **options: gmail.undo(*ids, **options))
    assert counts == {NEW: 2, MADE: 1, MOVED: 2, REFLAGGED: 1, RELABELLED: 1}
    assert gmail.picture() == before
    assert gmail.undo(*ids).counts == {THERE: 6}


def test_gmail_is_restored_as_of_a_moment_and_a_refused_message_stops_no_other(gmail):
    box = gmail.box
    erased, kept = [gmail.add(s, "INBOX") for s in "ab"], gmail.add("c", "INBOX", "UNREAD")
    before, then = gmail.start(), gmail.clock.now()
    for id in erased:
        box.delete(id)
    box.relabel(kept, ["SPAM", "STARRED", box.create_label("Later")], ["INBOX", "UNREAD"])
    gmail.add("z", "INBOX")
    gmail.clock.advance(60)
    gmail.sync()
    gmail.google.inject(400, "messages.insert")
    report = gmail.one.restore("home", "home", as_of=then)
    assert (report.counts[NEW], report.faults) == (1, 1)
    assert [f.title[0] in "ab" for f in report.findings if f.label == "refused"] == [True]
    assert gmail.one.restore("home", "home", as_of=then).counts == {NEW: 1, THERE: 2}
    assert gmail.picture() == before | {"z": {"INBOX"}}
