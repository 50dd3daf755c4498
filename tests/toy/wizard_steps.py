"""Run by test_new_connector.py, in a package that has the example connector."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QTreeWidget

from desktopsync.ipc.client import Client
from tests.gui.conftest import browser, configured, launch, person  # noqa: F401
from tests.toy.notebooks import Notebooks


def test_adding_choosing_and_signing_in_again(person, tmp_path):  # noqa: F811
    service = Notebooks(tmp_path / "service", "writer", "Home", "Work")
    service.put("Home", "1", "Soup.txt", "Leeks")
    service.put("Work", "2", "Plan.txt", "Ship it")
    person.start_adding("Notes")
    person.sees("Each notebook becomes a folder")
    person.click("Only the folders that I choose")
    person.go_on_to("Name this account")
    person.go_on_to("Sign in to Notes")
    person.fill({"Where the notebooks are": str(tmp_path)})
    person.click("Add account")
    person.sees("holds no notebooks")
    person.fill({"Where the notebooks are": str(service.root)})
    person.click("Add account")
    person.sees("Only what is ticked is synced")
    person.sees("New folders are synced.")
    person.find(QTreeWidget, "Folders").topLevelItem(1).setCheckState(0, Qt.CheckState.Unchecked)
    person.click("Save and start")
    person.until(lambda: not person.dialog)
    person.sync()
    person.sees("Synced", person.card("Notes"))
    assert [file.name for file in tmp_path.glob("DesktopSync/Notes/Drive/*/*")] == ["Soup.txt"]

    moved = service.root.rename(tmp_path / "moved")
    person.choose("More actions", "Sign in again…", person.card("Notes"))
    person.until(lambda: person.dialog)
    person.fill({"Where the notebooks are": str(moved)})
    person.click("Sign in")
    person.until(lambda: not person.dialog)
    assert Client().account_settings("Notes").directory == str(moved)
