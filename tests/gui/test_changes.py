"""Noticing a loss and undoing it, in the window."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from PySide6.QtCore import QDateTime, QItemSelectionModel, QSize
from PySide6.QtGui import QScreen
from PySide6.QtWidgets import (
    QComboBox,
    QDateTimeEdit,
    QFileDialog,
    QLineEdit,
    QPlainTextEdit,
    QTextEdit,
)

from desktopsync.demo.google import calendar_samples, drive_samples, people_samples
from desktopsync.gui import paged
from desktopsync.gui.condition import Look
from desktopsync.gui.shell.tray_icon import picture
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, cells, notifications, pick
from tests.imap.helpers import append, expunge, held, store
from tests.rig import mailrig
from tests.yuque.conftest import yuque  # noqa: F401


@pytest.fixture
def work(person, dovecot):
    """Adds an account with that many messages, syncs it, and gives its user."""

    def add(messages):
        login = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
        user = dovecot.mailbox(messages)
        Client().add_imap("Work", user=user, password=mailrig.PASSWORD, **login)
        person.card("Work")
        person.sync()
        return user

    return add


def mail(dovecot, user):
    return sorted((data, sorted(flags)) for data, flags in held(dovecot, user).values())


def all_is_well(person):
    person.sees("Automatic sync is off", person.window.header)  # the least of what it can say
    assert not person.app.bridge.view.problem_count()


def select(table, *rows):
    how = QItemSelectionModel.SelectionFlag
    table.grid.clearSelection()
    for row in rows:
        table.grid.selectionModel().select(table.model.index(row, 0), how.Select | how.Rows)


def choose_file(person, path):
    chooser = person.until(lambda: person.window.findChild(QFileDialog))
    chooser.fileSelected.emit(str(path))
    chooser.reject()
    person.until(lambda: not person.window.findChild(QFileDialog))


def test_at_most_four_clicks_from_the_notification_put_all_the_mail_back(person, dovecot, work):
    user = work(60)
    before = mail(dovecot, user)
    subprocess.run(["dunstctl", "close-all"], check=True)
    expunge(dovecot, user, "1:*")
    person.sync()
    person.sees("60 messages were deleted from Work at ", person.card("Work"))
    amber = picture(Look.ATTENTION).pixmap(32).toImage()
    assert person.app.icon.item.icon().pixmap(32).toImage() == amber
    assert person.app.tray.toolTip() == "DesktopSync: A large loss to review"
    person.window.hide()

    person.clicks = 0
    person.click_notification()
    person.click("Put back")
    person.sees("Put back 60 items?")
    person.click("Put back")  # without waiting for the preview
    person.sees("Finished with 60 items uploaded.")

    assert person.clicks <= 4
    assert mail(dovecot, user) == before
    [(_, body)] = notifications("were deleted from Work")
    assert re.fullmatch(r"60 messages were deleted from Work at \d\d:\d\d\. Review", body)
    person.click("Close")
    all_is_well(person)
    table = person.window.changes.table
    person.until(lambda: ["60 messages were deleted", "Undone"] in [r[2:] for r in cells(table)])


def test_some_items_go_back_and_the_rest_is_dismissed_and_erased(
    person, dovecot, work, tmp_path, monkeypatch
):
    monkeypatch.setattr(paged, "PAGE_SIZE", 25)
    user = work(60)
    expunge(dovecot, user, "1:*")
    person.sync()
    person.sees("60 items exist nowhere else", card := person.card("Work"))
    person.choose("More actions", "Undo a loss…", card)
    person.click("Everything as it was at a moment")
    offered = person.find(QDateTimeEdit, "Date and time").dateTime().toSecsSinceEpoch()
    assert 0 < person.app.bridge.view.to_review()[0].at - offered <= 2
    person.click("Cancel")
    person.choose("More actions", "Remove…", card)
    person.click("Erase the copy for good")
    person.sees("60 items exist nowhere else")
    person.click("Cancel")
    person.window.show_page("problems")
    person.select_row(person.window.problems.table)
    person.click("Review…")

    items = person.window.changes.items.table
    for loaded in 25, 50, 60:
        person.until(lambda loaded=loaded: items.model.rowCount() == loaded)
        items.grid.scrollToBottom()
    select(items, 0, 59)
    person.click("Put back selected")
    person.sees("Put back 2 items?")
    assert person.preview() == {"Uploads": 2}
    assert not held(dovecot, user)
    person.click("Put back")
    person.sees("Finished with 2 ")
    person.click("Close")
    assert len(held(dovecot, user)) == 2

    person.click("That was me")
    all_is_well(person)
    person.click("Erase old files…")
    person.sees("58 items exist nowhere else")
    person.click("Erase for good")
    person.sees("Its old files were erased")
    assert not list(mailrig.messages(tmp_path / "DesktopSync/Work/Removed"))
    assert len(held(dovecot, user)) == 2


def test_an_account_is_put_back_as_of_a_moment(person, dovecot, work):
    user = work(3)
    store(dovecot, user, "1:*", r"\Seen")
    person.sync()
    before = mail(dovecot, user)
    moment = QDateTime.fromSecsSinceEpoch(QDateTime.currentSecsSinceEpoch() + 1)
    person.until(lambda: QDateTime.currentDateTime() > moment)
    expunge(dovecot, user, "1")
    store(dovecot, user, "2", "later")
    store(dovecot, user, "3", r"\Flagged")
    append(dovecot, user, later := b"Subject: Later\r\n\r\nText\r\n")
    person.sync()

    pick(person.app.tray.menu, "Recent changes")
    person.until(
        lambda: "1 message was deleted" in [r[2] for r in cells(person.window.changes.table)]
    )
    person.click("Undo a loss…")
    assert person.find(QComboBox, "Account").currentText() == "Work"
    person.click("Everything as it was at a moment")
    person.find(QDateTimeEdit, "Date and time").setDateTime(moment.addDays(-1))
    person.click("Preview")
    person.until(lambda: person.dialog.error.isVisible())
    person.find(QDateTimeEdit, "Date and time").setDateTime(moment)
    person.click("Preview")
    assert person.preview() == {"Uploads": 1, "Labels": 1, "Flags": 1}
    assert len(held(dovecot, user)) == 3
    person.click("Put back")
    person.sees("Finished with ")
    assert mail(dovecot, user) == sorted([*before, (later, [])])


def add_google(person, google, client_file, services=("drive",)):
    sign_in = Client().begin_add_google(
        "home", client_secrets=client_file, services=services, api_url=google.url
    )
    google.approve(sign_in.url, ADDRESS)
    Client().finish_sign_in(sign_in)
    person.card("home")
    person.sync()


def test_overwritten_files_raise_the_alarm_and_go_back_in_place(person, google, client_file):
    drive_samples.fill(google, ADDRESS)
    drive = google.drive.stores[ADDRESS]
    ids = [drive.add_file(f"{number}.txt", b"Mine") for number in range(51)]
    add_google(person, google, client_file)
    before = set(drive.items)
    for id in ids:
        drive.write(id, b"Encrypted")
    person.sync()

    person.sees("51 files were replaced in home at ", person.card("home"))
    person.click("See what happened")
    person.click("Put back")
    assert person.preview() == {"Older versions": 51}
    person.click("Put back")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("Finished with 51 ")
    assert set(drive.items) == before
    assert {b"".join(drive.items[id].content.chunks()) for id in ids} == {b"Mine"}
    person.click("Close")
    all_is_well(person)


def test_an_old_version_is_compared_saved_and_made_current(person, google, client_file, tmp_path):
    drive_samples.fill(google, ADDRESS)
    drive = google.drive.stores[ADDRESS]
    id = drive.add_file("plan.txt", b"Monday\nTuesday\n")
    add_google(person, google, client_file)
    drive.write(id, b"Monday\nFriday\n")
    person.sync()
    [file] = Path(tmp_path, "DesktopSync/home/Drive").rglob("plan.txt")

    person.click("Changes")
    person.click("Versions of a file…")
    choose_file(person, file)
    assert "Tuesday" in (shown := person.find(QTextEdit, "Differences").toPlainText())
    assert "Friday" in shown
    person.click("Compare with the current version")
    assert person.find(QPlainTextEdit, "Text of the version").toPlainText() == "Monday\nTuesday"

    person.click("Save as…")
    choose_file(person, file)
    person.sees("That folder is part of an account's copy.")
    person.click("Save as…")
    choose_file(person, saved := tmp_path / "old.txt")
    person.sees("Saved as")
    assert saved.read_bytes() == b"Monday\nTuesday\n"

    person.click("Make current")
    person.sees("Make this version current?")
    person.click("Make current")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("Finished with ")
    [item] = [item for item in drive.items.values() if item.name == "plan.txt"]
    assert (item.id, b"".join(item.content.chunks())) == (id, b"Monday\nTuesday\n")


def choose_change(person, summary):
    table = person.window.changes.table
    person.until(lambda: summary in [row[2] for row in cells(table)])
    select(table, [row[2] for row in cells(table)].index(summary))


def test_a_deleted_calendar_and_contact_go_back_and_an_event_is_compared_in_words(
    person, google, client_file
):
    calendar_samples.fill(google, ADDRESS)
    people_samples.fill(google, ADDRESS)
    add_google(person, google, client_file, ("calendar", "contacts"))
    calendars, book = google.calendar.calendars(ADDRESS), google.people.books[ADDRESS]
    own, other = calendars.values()
    own.change(next(iter(own.events)), location="Nowhere")
    del calendars[other.id]
    book.delete(next(iter(book.people)))
    person.sync()

    person.click("Changes")
    for summary, report in {
        f"The calendar “{other.name}” and 1 event were deleted": "1 new calendar",
        "1 contact was deleted": "Finished with 1 item uploaded.",
    }.items():
        choose_change(person, summary)
        person.click("Put back")
        person.click("Put back")
        google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
        person.sees(report)
        person.click("Close")
    assert [len(each.events) for each in calendars.values() if each.name == other.name] == [1]
    assert sum(not each.deleted for each in book.people.values()) == 4

    choose_change(person, "1 event was replaced")
    items = person.window.changes.items.table
    person.until(lambda: [row for row in cells(items) if row[0].endswith(".ics")])
    select(items, 0)
    person.click("Versions…")
    shown = person.find(QTextEdit, "Differences").toPlainText()
    assert shown.index("Where: Nowhere") < shown.index("LOCATION:Nowhere")


def test_a_deleted_book_lists_only_its_pages_and_goes_back(person, yuque):  # noqa: F811
    token = yuque.add_user("writer")
    yuque.add_book("writer", "Kept").add_doc("Other", "Text")
    (book := yuque.add_book("writer", "Handbook")).add_doc("Start", "Hello")
    Client().add_yuque("notes", token, host=yuque.url)
    person.card("notes")
    person.sync()
    yuque.books.remove(book)
    person.sync()

    person.click("Changes")
    choose_change(person, "The book “Handbook” and 1 page were deleted")
    listed = person.until(lambda: cells(person.window.changes.items.table))
    assert sorted(row[0] for row in listed) == ["Start.md", "The book “Handbook”"]
    person.click("Put back")
    person.click("Put back")
    person.sees("1 item uploaded")
    assert [len(each.docs) for each in yuque.books if each.name == "Handbook"] == [1]


def test_a_moved_copy_is_found_from_its_card_and_its_undo_is_resumed(
    person, dovecot, work, tmp_path
):
    user = work(12)
    before = mail(dovecot, user)
    expunge(dovecot, user, "1:*")
    person.sync()
    moved = Path(shutil.move(tmp_path / "DesktopSync/Work", tmp_path / "elsewhere"))
    (moved / ".desktopsync/imap.db").unlink()
    person.sync()

    person.click("Find the copy…", person.card("Work"))
    person.fill({"Folder": moved})
    person.click("Use this folder")
    person.until(lambda: not person.dialog)
    person.sync()
    Client().pause("Work")
    Client().undo([change.id for change in person.app.bridge.view.to_review()])
    person.click("Changes")
    person.sees("put back paused", page := person.window.changes)
    assert not held(dovecot, user)
    person.click("Resume", page)
    all_is_well(person)
    assert mail(dovecot, user) == before


def test_the_tallest_form_fits_a_small_screen(person, work, monkeypatch):
    work(1)
    monkeypatch.setattr(QScreen, "availableSize", lambda _: QSize(1024, 600))
    person.choose("More actions", "Move to another account…", person.card("Work"))
    person.find(QComboBox, "From the copy of").setCurrentText("An account that is gone…")
    for name in "Everything as it was at a moment", "Only some items", "Preview":
        person.click(name)
    person.sees("“The folder of its copy” is not filled in.")
    person.qtbot.wait(50)  # for the layout
    assert person.dialog.frameGeometry().height() <= 600
