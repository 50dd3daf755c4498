import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QComboBox, QLineEdit, QTreeWidget

from desktopsync.connectors.google.auth.scopes import SCOPES
from desktopsync.demo.google import calendar_samples, drive_samples, people_samples
from desktopsync.ipc.client import Client
from tests.gui.person import ADDRESS, cells, notifications


@pytest.fixture
def add(person, google, client_file):
    for samples in calendar_samples, drive_samples, people_samples:
        samples.fill(google, ADDRESS)

    def add(name, *clicks, allow=None):
        person.fill_in_google(name, google, client_file, clicks)
        person.click("Sign in with Google")
        google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS, allow)
        card = person.card(name)
        person.until(lambda: "Sign in to Google" not in person.text())
        return card

    return add


def untick(tree, name):
    (item,) = tree.findItems(name, Qt.MatchFlag.MatchRecursive)
    item.setCheckState(0, Qt.CheckState.Unchecked)
    return item


def test_drive_downloads_nothing_until_its_folders_are_confirmed(person, google, add):
    card = add("home", "Gmail", "Drive")
    person.sees("Chosen: 15 files, 3.0 MB")
    person.click("Cancel")
    person.sees("No service is switched on", card)
    assert Client().sync() == []

    person.click("Services…", card)
    person.until(lambda: person.dialog)
    person.click("Drive")
    person.click("Save")
    person.sees("Chosen: 15 files")
    office = untick(person.find(QTreeWidget, "Folders"), "Sample office")
    assert (office.text(1), office.text(2)) == ("2", "3.0 MB")
    person.sees("Chosen: 13 files")
    person.click("Shared with me")
    person.sees("Chosen: 14 files")
    person.click("More options")
    person.find(QComboBox, "Docs as").setCurrentText("pdf")
    person.fill({"Cap on Removed/, in GB": "lots"})
    person.click("Start copying")
    person.sees("cannot be the cap")
    person.fill({"Cap on Removed/, in GB": "1.5"})
    assert Client().account_settings("home").services == ()
    assert google.calls["files.get_media"] == 0
    person.click("Start copying")
    person.until(lambda: not person.dialog)

    drive = Client().account_settings("home").drive
    assert (drive.skip, drive.docs) == (("My Drive/Sample office",), "pdf")
    assert drive.removed_cap_bytes == 1_500_000_000
    person.sync()
    person.sees("14 items", card)


def test_a_service_that_is_off_is_told_once_and_mended_from_its_line(person, google, add):
    google.people.enabled = False
    card = add("partial", "Calendar", "Contacts", allow=[*SCOPES["gmail"], *SCOPES["contacts"]])
    person.sync()
    person.sees("2 services not available", card)
    person.sees("People API (Contacts) is not enabled", card)
    assert person.app.tray.toolTip() == "DesktopSync: Trouble with 1 account"
    told = person.until(lambda: notifications("partial: "))
    person.sync()
    assert notifications("partial: ") == told

    google.people.enabled = True
    person.click("Try again", card)
    person.sees("Calendar not available", card)
    person.click("Sign in again", card)
    person.until(lambda: person.dialog)
    person.sign_in_to_google(google)
    person.sync()
    person.sees("Synced\n", card)


def test_a_service_is_switched_on_and_its_calendars_are_chosen(person, google, add):
    card = add("home")
    person.choose("More actions", "Services…", card)
    person.until(lambda: person.dialog)
    person.click("Calendar")
    person.click("Save")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("Calendar", card)
    person.until(lambda: not person.dialog)
    person.choose("More actions", "Choose calendars…", card)
    person.sees("New calendars are synced")
    untick(person.find(QTreeWidget, "Calendars"), "Sample holidays")
    person.click("Save")
    person.until(lambda: not person.dialog)
    person.sync()
    person.sees("3 items", card)


def test_thousands_of_folders_are_summed_and_a_problem_shows_its_path(person, google, add):
    store = google.drive.stores[ADDRESS]
    many = store.add_folder("Many")
    for number in range(6000):
        store.add_file("a.txt", b"x", store.add_folder(f"Folder {number}", many))
    google.inject(400, "files.get_media", item=store.add_file("Bad.txt", b"x"), times=None)
    add("home", "Drive")
    person.sees("Chosen: 6,016 files")
    untick(person.find(QTreeWidget, "Folders"), "Many")
    person.sees("Chosen: 16 files")
    person.click("Start copying")
    person.until(lambda: not person.dialog)
    person.sync()
    person.click("Problems")
    [row] = person.until(lambda: cells(person.window.problems.table))
    assert row[1:3] == ["Drive/My Drive", "Bad.txt"]
