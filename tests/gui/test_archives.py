"""Someone with no login, who holds only an export or an old disk."""

import shutil
import zipfile
from pathlib import Path

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QDragEnterEvent
from PySide6.QtWidgets import QAbstractButton, QApplication, QFileDialog, QTreeWidget

from desktopsync.core.status import AccountStatus, Overview, Update
from desktopsync.gui.condition import Look
from desktopsync.gui.dragging import DraggedFiles
from desktopsync.gui.stale import LOOK_EVERY_S, Staleness
from desktopsync.gui.view import EngineView
from desktopsync.ipc.client import Client
from tests.gui.person import entries
from tests.gui.test_errands import findings
from tests.rig import mailrig


def mbox(*subjects):
    return "".join(
        f"From a@example.com Mon Jan  1 00:00:00 2024\nFrom: a@example.com\nSubject: {subject}\n"
        f"Date: Mon, 1 Jan 2024 00:00:00 +0000\nMessage-ID: <{subject}@example.com>\n\nText\n\n"
        for subject in subjects
    ).encode()


@pytest.fixture
def saved(tmp_path):
    (file := tmp_path / "Bills.mbox").write_bytes(mbox("Rent", "Water"))
    return file


def buttons(within):
    return [b.accessibleName() for b in within.findChildren(QAbstractButton) if b.isVisible()]


def drop_and_import(person, *paths):
    person.drop(*paths)
    person.until(lambda: person.dialog)
    person.click("Import")


def test_dropped_files_become_an_archive_that_is_calm_and_searchable(person, saved, tmp_path):
    with zipfile.ZipFile(packed := tmp_path / "more.zip", "w") as archive:
        archive.writestr("Taxes.mbox", mbox("Refund"))
        archive.writestr("photo.jpg", b"\xff\xd8\xff\xe0")
    drop_and_import(person, saved, packed)
    person.sees("4 found: 3 imported, 0 already there, 1 skipped.")
    assert any("photo.jpg" in line for line in findings(person))
    person.click("Open the Library")
    library = person.window.library
    person.until(lambda: library.tree.folder.name == "Old mail" and library.tree.folder.count == 3)

    person.window.show_page("accounts")
    person.sees("3 messages", card := person.card("Old mail"))
    assert "sync" not in person.text(card)
    assert buttons(card) == ["Browse", "Import…", "Verify", "Open folder", "More actions"]
    assert "Sync now" not in buttons(person.window)
    assert person.app.bridge.view.headline() == (Look.SYNCED, "Your archives need no syncing")
    assert "Sign in again…" not in entries(person.find(QAbstractButton, "More actions").menu())
    person.click("Verify", card)
    person.sees("3 intact")
    person.until(lambda: person.dialog)
    person.click("Close")

    person.click("Import…", card)
    person.click("Add files…")
    assert isinstance(person.dialog, QFileDialog)
    person.dialog.selectFile(str(saved))
    person.dialog.accept()
    person.click("Import")
    person.sees("2 found: 0 imported, 2 already there, 0 skipped.")


def test_the_parts_of_a_takeout_are_one_import(person, tmp_path):
    parts = [tmp_path / f"takeout-20260301T090000Z-00{number}.zip" for number in (1, 3)]
    with zipfile.ZipFile(parts[0], "w") as first, zipfile.ZipFile(parts[1], "w") as second:
        first.writestr("Takeout/Mail/All mail.mbox", mbox("Rent"))
        card = "BEGIN:VCARD\r\nVERSION:3.0\r\nFN:Bank\r\nEND:VCARD\r\n"
        second.writestr("Takeout/Contacts/All/All.vcf", card)
    drop_and_import(person, *parts)
    person.sees("2 found: 2 imported, 0 already there, 0 skipped.")
    assert findings(person) == [
        f"{parts[0].name} (Mail): 1 imported, 1 missing from the Takeout.",
        "1 missing from the Takeout",
        f"{tmp_path}/takeout-20260301T090000Z-002.zip: Download this part from Google Takeout, "
        "and import it too.",
        f"{parts[1].name} (Contacts): 1 imported.",
    ]


def test_an_import_goes_on_in_the_background_or_is_stopped(person, saved):
    Client().add_archive("old")
    Client().pause()
    for button, outcome in ("Stop", "It was cancelled."), ("Go on in the background", "2 found"):
        person.click("Import…", person.card("old"))
        person.drop(saved)
        person.click("Import")
        person.sees("paused", person.dialog)
        person.click(button)
        if button != "Stop":
            Client().resume()
        person.sees(outcome)
        person.click("Close")


def test_a_new_archive_keeps_what_a_stopped_import_has_brought(person, saved):
    saved.write_bytes(mbox(*range(30_000)))
    mail = Path(Client().folder_for("Old mail"), "Mail")
    drop_and_import(person, saved)
    person.until(lambda: any(mailrig.messages(mail)))
    person.click("Stop")
    person.sees("It was cancelled.")
    [archive] = Client().accounts()
    assert archive.items == len(list(mailrig.messages(mail))) > 0


def test_a_closed_google_account_signs_in_again(person, google, client_file):
    card = person.add_google("home", google, client_file)
    Client().close_account("home")
    person.sees("Archived", card)
    person.choose("More actions", "Sign in again…", card)
    person.fill({"Client file": client_file})
    person.sign_in_to_google(google)
    person.find(QAbstractButton, "Sync now", card)


def test_a_file_with_no_mail_leaves_no_archive_and_can_be_replaced(person, saved, tmp_path):
    (wrong := tmp_path / "holiday.jpg").write_bytes(b"\xff\xd8\xff\xe0")
    person.click("Import old mail")
    person.click("Import")
    person.sees("Nothing is chosen to import.")
    drop_and_import(person, wrong)
    person.sees("holiday.jpg", person.dialog.error)
    assert Client().accounts() == []
    assert not Path(Client().folder_for("Old mail")).exists()
    person.find(QTreeWidget, "What to import").topLevelItem(0).setCheckState(0, Qt.Unchecked)
    drop_and_import(person, saved)
    person.sees("2 found: 2 imported")


def test_the_wizard_offers_thunderbird(person, tmp_path):
    (folders := tmp_path / ".thunderbird/x.main/Mail/Local Folders").mkdir(parents=True)
    (folders / "Family").write_bytes(mbox("Wedding"))
    (tmp_path / ".thunderbird/profiles.ini").write_text("[Profile0]\nName=main\nPath=x.main\n")
    person.start_adding("Import old mail")
    offered = person.find(QTreeWidget, "What to import").topLevelItem(0)
    assert offered.text(0) == "Thunderbird (main)"
    offered.setCheckState(0, Qt.Checked)
    person.fill({"Archive name": "Before 2010"})
    person.click("Import")
    person.sees("1 imported")
    assert [(each.name, each.items) for each in Client().accounts()] == [("Before 2010", 1)]


def test_remove_suggests_an_archive_whose_copy_opens_anywhere(person, dovecot, tmp_path):
    card = person.add_imap("work", dovecot, user := dovecot.mailbox(3))
    person.sync()
    person.choose("More actions", "Remove…", card)
    person.click("Stop syncing")
    person.sees("Archived", card)
    person.sees("3 messages", card)
    person.choose("More actions", "Sign in again…", card)
    person.fill({"Password": mailrig.PASSWORD})
    person.click("Sign in")
    person.find(QAbstractButton, "Sync now", card)
    person.until(lambda: not person.dialog)
    person.choose("More actions", "Stop syncing, keep searchable…", card)
    person.click("Stop syncing, keep searchable")
    person.sees("Archived", card)
    person.until(lambda: not person.dialog)

    person.drop(copy := tmp_path / "DesktopSync/work")
    person.sees("It is open already, as work.")
    person.click("Cancel")
    person.choose("More actions", "Remove…", card)
    person.click("Erase the copy for good")
    person.sees("3 items exist nowhere else")
    person.click("Remove it, and keep the files")
    person.click("Remove")
    person.until(lambda: not person.dialog)
    moved = shutil.move(copy, tmp_path / "old disk")
    person.click("Open an existing copy")
    person.fill({"The folder of the copy": tmp_path / "DesktopSync"})
    person.click("Open")
    person.sees("That folder holds no copy.")
    person.drop(moved)
    person.sees(f"This is the copy of {user}.\nIt holds: Mail.")
    person.click("Open")
    tree = person.window.library.tree
    person.until(lambda: (tree.folder.name, tree.folder.count) == ("old disk", 3))


def test_an_archive_does_not_change_the_tray(person, dovecot):
    person.add_imap("work", dovecot, dovecot.mailbox(1))
    person.sync()
    view = person.app.bridge.view
    before = view.headline()
    Client().add_archive("old")
    person.sees("Nothing in it yet", card := person.card("old"))
    assert view.headline() == before
    person.choose("More actions", "Restore from it…", card)
    person.sees("Move to another account")


@pytest.mark.parametrize("archive", [True, False])
def test_only_a_live_account_gets_out_of_date(archive):
    account = AccountStatus(
        name="a", kind="imap", address="", folder="", status="idle", synced_at=1, archive=archive
    )
    view, staleness = EngineView(connected=True), Staleness()
    view.apply(Update(overview=Overview(), accounts=[account]))
    for now in range(10**9, 10**9 + 1000, LOOK_EVERY_S):
        staleness.look(view, now)
    assert staleness.names == (set() if archive else {"a"})


def test_messages_dragged_out_of_the_library_are_not_imported(person, saved):
    drop_and_import(person, saved)
    person.click("Open the Library")
    Client().index()
    data = DraggedFiles(Client().search("rent").hits, pytest.fail)
    how = Qt.CopyAction, data, Qt.LeftButton, Qt.NoModifier
    QApplication.sendEvent(person.window, event := QDragEnterEvent(QPoint(300, 300), *how))
    assert not event.isAccepted()
    assert len(data.urls()) == 1
