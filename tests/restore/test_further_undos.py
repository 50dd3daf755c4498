"""Undos that follow other undos and changes, and items that are unlike the others."""

import pytest

from desktopsync.core.status import NEW, REPLACED
from tests.drive.test_two_way import in_drive
from tests.restore.accounts import Drive, Scene
from tests.restore.parts import message, named
from tests.restore.test_undo_mail import gmail, imap  # noqa: F401
from tests.restore.test_undo_services import scene, yuque  # noqa: F401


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
