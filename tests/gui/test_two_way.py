import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QTextEdit

from desktopsync.config.file import put
from desktopsync.ipc.client import Client
from tests.engine.backups import back_up, put_back
from tests.gui.person import ADDRESS, cells, notifications


@pytest.fixture
def drive(person, google, client_file, profile, tmp_path):
    """Gives the store, the ids of its files and their folder in the copy."""
    put(profile.config_file, ("sync",), {"auto": False, "settle_s": 0.01, "brake_items": 3})
    store = google.drive.stores[ADDRESS]
    ids = [store.add_file(f"{number}.txt", b"one\ntwo\n") for number in range(10)]

    def add(name, **options):
        client = Client()
        sign_in = client.begin_add_google(
            name, client_secrets=client_file, services=["drive"], api_url=google.url, **options
        )
        google.approve(sign_in.url, ADDRESS)
        client.finish_sign_in(sign_in)
        person.card(name)
        person.sync()
        return store, ids, tmp_path / "DesktopSync" / name / "Drive/My Drive"

    return add


def test_two_way_starts_after_its_preview_and_a_conflict_takes_one_click(person, google, drive):
    store, ids, folder = drive("both")
    (folder / "New.txt").write_text("new")
    person.choose("More actions", "Two-way sync…", card := person.card("both"))
    person.until(lambda: person.dialog)
    person.click("Drive")
    person.find(QComboBox, "When both sides changed the same thing").setCurrentText("Ask me")
    person.click("Preview")
    person.sees("A sync would send 1 change.")
    assert Client().account_settings("both").two_way == ()
    person.click("Turn on")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.sees("Two-way", card)
    person.until(lambda: not person.dialog)

    store.write(ids[0], b"one\n<b>theirs</b>\n")
    (folder / "0.txt").write_text("one\nmine\n")
    person.sync()
    person.sees("1 conflict waits for you.", card)
    assert person.app.tray.toolTip() == "DesktopSync: 1 conflict waits for you"
    person.until(lambda: notifications("both: Drive/My Drive/0.txt"))
    person.sync()
    person.click("Review…", card)
    shown = person.find(QTextEdit, "Differences").toPlainText()
    assert shown.split() == ["one", "one", "mine", "<b>theirs</b>"]
    person.click("Keep the service's")
    person.sees("1 conflict settled", card)
    person.until(lambda: person.app.bridge.view.conflicts)
    assert (folder / "0.txt").read_text() == "one\n<b>theirs</b>\n"
    assert len(notifications("both: Drive/My Drive/0.txt")) == 1

    person.choose("More actions", "Two-way sync…", card)
    person.until(lambda: person.dialog)
    person.click("Drive")
    person.click("Turn off")
    person.until(lambda: not person.dialog)
    assert Client().account_settings("both").two_way == ()


def test_a_conflict_opens_a_document_but_only_shows_a_program(person, drive, opened):
    store, ids, folder = drive("types", two_way=True, conflicts="ask")
    program = store.add_file("Holiday.desktop", b"one")
    person.sync()
    for id, name in (ids[0], "0.txt"), (program, "Holiday.desktop"):
        store.write(id, b"theirs")
        (folder / name).write_text("mine")
    person.sync()
    person.click("Problems")
    for number, label in enumerate(["Open", "Show in folder"]):
        person.select_row(person.window.problems.table, number)
        person.click("Review…", person.window.problems)
        person.until(lambda: person.dialog)
        person.click(f"{label}: On the service")
        person.until(lambda: opened[number:])  # noqa: B023
        person.click("Later")
    assert opened[0].read_text() == "theirs"
    assert opened[1].is_dir()


def test_an_older_backup_is_asked_about_and_undone(person, drive, tmp_path):
    store, ids, folder = drive("backup", two_way=True)
    backup = back_up(folder, tmp_path / "backup")
    store.write(ids[0], b"newer")
    person.sync()
    put_back("cp -a", backup, folder)
    person.sync()
    person.click("Problems")
    person.until(lambda: cells(person.window.problems.table))
    person.select_row(person.window.problems.table)
    person.click("Review…", person.window.problems)
    person.sees("An older backup seems to have been put back")
    person.click("Undo the changes")
    person.until(lambda: not cells(person.window.problems.table))
    person.sync()
    assert (folder / "0.txt").read_bytes() == b"newer"


def test_enter_answers_the_brake_by_bringing_the_files_back(person, drive):
    store, ids, folder = drive("brake", two_way=True, send_deletions=True)
    for number in range(5):
        (folder / f"{number}.txt").unlink()
    person.sync()
    person.click("Problems")
    [row] = person.until(lambda: cells(person.window.problems.table))
    assert row[4] == "Your answer"
    person.select_row(person.window.problems.table)
    person.click("Review…", person.window.problems)
    person.sees("Did you mean")
    QTest.keyClick(person.dialog, Qt.Key.Key_Return)
    person.until(lambda: len(list(folder.iterdir())) == 10)
    assert not any(map(store.is_trashed, ids))
