"""Undos that follow other undos and changes, and items that are unlike the others."""

import pytest

from desktopsync.core.errors import BadInput
from desktopsync.core.status import NEW, REPLACED
from desktopsync.demo.server import Wire
from desktopsync.ipc.two_way import TwoWay
from desktopsync.jobs.restoring.sending import RestoreSender
from tests.drive.test_two_way import in_drive
from tests.restore.accounts import Calendar, Contacts, Drive, Scene
from tests.restore.parts import NEW as ADDRESS
from tests.restore.parts import OLD, message, named, write_mail
from tests.restore.test_undo_mail import gmail, imap  # noqa: F401
from tests.restore.test_undo_services import files_in, scene, yuque  # noqa: F401


@pytest.fixture
def drive(computer, google):
    return Scene.at_google(computer, google, Drive(google))


def test_an_undo_of_overwrites_moves_and_renames_can_be_undone(scene):  # noqa: F811
    server = scene.server
    ids = [server.add(n, f"Item{n}", f"first {n}") for n in range(3)]
    scene.sync()
    before = server.picture()
    server.overwrite(ids[0], "second")
    server.move(ids[1], 2)
    server.rename(ids[2], "Other")
    scene.sync()
    after, changes = server.picture(), scene.changes()
    scene.undo(changes)
    assert server.picture() == before
    scene.undo([id for id in scene.changes() if id not in changes])
    assert server.picture() == after


def is_kept(scene, text):  # noqa: F811
    return any(text in path.read_bytes() for path in files_in(scene.copy / "Removed"))


@pytest.mark.parametrize("trouble", [Wire.LOST, 400])
@pytest.mark.parametrize(
    ("kind", "call"),
    [
        (Drive, "files.update"),
        (Calendar, "events.patch"),
        (Contacts, "people.batchUpdateContacts"),
    ],
)
def test_only_an_overwrite_that_has_failed_is_a_fault(computer, google, kind, call, trouble):
    own = Scene.at_google(computer, google, server := kind(google))
    ids = [server.add(1, f"Item{n}", "first") for n in range(3)]
    own.sync()
    for id in ids:
        server.overwrite(id, "locked")
    own.sync()
    google.inject(trouble, call)
    counts = own.undo(own.changes())
    left = sum(text == "locked" for *_, text in server.picture())
    assert (counts[REPLACED], counts.get("refused", 0)) == (3 - left, left)
    assert left <= (trouble == 400)
    assert is_kept(own, b"locked")


def test_an_edit_made_during_an_undo_is_kept_before_it_is_written_over(drive, monkeypatch):
    id = drive.server.add(1, "Item", "first")
    drive.sync()
    drive.server.overwrite(id, "locked")
    drive.sync()
    edits, send = ["meanwhile"], RestoreSender.send

    def overtaken(*arguments):
        if edits:
            drive.server.overwrite(id, edits.pop())
        send(*arguments)

    monkeypatch.setattr(RestoreSender, "send", overtaken)
    assert drive.undo(drive.changes()) == {REPLACED: 1}
    assert drive.server.picture() == [("Work", "Item", "first")]
    assert is_kept(drive, b"meanwhile")


def test_a_two_way_drive_is_undone_and_sends_nothing_after_it(drive):
    server = drive.server
    ids = [server.add(n, f"Item{n}", f"first {n}") for n in range(3)]
    assert not drive.client.set_two_way("own", TwoWay(("drive",), send_deletions=True))
    drive.sync()
    assert drive.client.account_settings("own").two_way == ("drive",)
    before = server.picture()
    server.delete(ids[0])
    server.overwrite(ids[1], "locked")
    server.move(ids[2], 0)
    drive.sync()
    drive.undo(drive.changes())
    drive.sync()
    assert (server.picture(), drive.client.conflicts()) == (before, [])


def test_a_read_only_login_gets_a_preview_and_then_a_sign_in_that_covers_the_undo(computer, google):
    one = computer(clock=google.clock)
    one.add_google("own", google, ADDRESS, ["calendar"], allow=False)
    own = Scene(server := Calendar(google), one, google.clock)
    server.add(1, "Item", "first")
    own.sync()
    before = server.picture()
    del google.calendar.calendars(ADDRESS)[server.folders[1].id]
    own.sync()
    changes = own.changes()
    assert own.undo(changes, dry_run=True)[NEW] == 1
    with pytest.raises(BadInput, match="may not change"):
        own.undo(changes)
    google.approve((flow := own.client.begin_allow_undo(changes)).url, ADDRESS)
    own.client.finish_sign_in(flow)
    own.undo(changes)
    assert server.picture() == before


def test_a_moment_goes_to_another_calendar_once_and_its_owner_stays_a_guest(computer, google):
    own = Scene.at_google(computer, google, server := Calendar(google))
    ids = [server.add(n, f"Item{n}", "first") for n in range(2)]
    first = own.sync()
    for id in ids:
        server.overwrite(id, "second")
    second = own.sync()
    own.computer.add_google("new", google, OLD, ["calendar"])

    def restore(moment):
        return own.computer.restore("own", as_of=moment).counts

    assert restore(first)[NEW] == 2
    assert restore(first) == {"already there": 2}
    assert restore(second)[REPLACED] == 2
    (event,) = google.calendar.calendars(OLD)[OLD].events.values()
    guests = {guest["email"] for guest in event["attendees"]}
    assert (event["description"], guests) == ("second", {OLD, "guest@example.com"})
    assert google.calendar.mails == []


def test_what_is_left_out_is_counted_by_its_items(imap, tmp_path):  # noqa: F811
    write_mail(gone := tmp_path / "gone", "Inbox", "a")
    (gone / "Drive").mkdir()
    for title in "abc":
        (gone / "Drive" / title).write_text("text")
    imap.start()
    assert imap.one.restore(gone, "home").counts == {NEW: 1, "left out": 3}


def test_a_document_that_leaves_the_trash_with_later_edits_is_not_called_restored(drive):
    store = drive.server.store
    spoilt, whole = (store.add_document(title, b"first") for title in ("Spoilt", "Whole"))
    then = drive.sync()
    store.write(spoilt, b"locked")
    drive.sync()
    for id in spoilt, whole:
        store.trash(id)
    drive.sync()
    report = drive.restore(as_of=then)
    assert (report.counts[NEW], report.faults) == (1, 1)
    assert "version history" in named(report, "refused")["Drive/My Drive/Spoilt.docx"]
    assert in_drive(store) == {"Spoilt": b"locked", "Whole": b"first"}


def test_empty_files_come_back_once(drive):
    store = drive.server.store
    trashed, deleted, filled = (store.add_file(title, b"") for title in "abc")
    drive.sync()
    store.trash(trashed)
    store.delete(deleted)
    store.write(filled, b"locked")
    drive.sync()
    changes = drive.changes()
    assert drive.undo(changes) == {NEW: 2, REPLACED: 1}
    assert drive.undo(changes) == {"already there": 3}
    assert (in_drive(store), len(drive.server.ids())) == (dict.fromkeys("abc", b""), 3)
    assert not store.is_trashed(trashed)


def test_imported_mail_is_uploaded_to_its_own_gmail_once(gmail, tmp_path):  # noqa: F811
    gmail.add("a", "INBOX")
    gmail.start()
    (letters := tmp_path / "saved/Letters").mkdir(parents=True)
    for subject in "ab":
        (letters / f"{subject}.eml").write_bytes(message(subject))
    gmail.one.reports([gmail.client.import_from("home", letters.parent)])
    for _ in range(2):
        gmail.one.restore("home", "home")
        assert (gmail.picture(), len(gmail.box.messages)) == ({"a": {"INBOX"}, "b": {"Letters"}}, 2)


def test_undos_that_are_queued_together_add_nothing_twice(imap):  # noqa: F811
    imap.add("INBOX", "abc")
    before = imap.start(review_above=2)
    imap.erase("INBOX", "abc")
    id = imap.sync()["deleted"]
    imap.one.reports([*imap.client.undo([id]), *imap.client.restore("home", "home")])
    assert imap.picture() == before
