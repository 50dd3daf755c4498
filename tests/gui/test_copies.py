"""The first account, a wrong password, a new host name, a move and an erase, in the window."""

from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QLineEdit, QPlainTextEdit

from desktopsync.gui import autostart
from tests.rig.mailrig import PASSWORD


def retype_the_password(person, button):
    person.fill({"Password": "wrong"})
    person.click(button)
    person.until(person.dialog.error.isVisible)
    QTest.keyClicks(person.dialog.focusWidget(), PASSWORD)
    assert person.find(QLineEdit, "Password").text() == PASSWORD
    person.click(button)
    person.until(lambda: not person.dialog)


def test_the_life_of_a_copy(person, dovecot, configured, tmp_path):
    def account():
        return person.app.bridge.view.accounts["work"]

    person.fill_in_imap("work", dovecot, dovecot.mailbox(5))
    assert not autostart.is_on()
    retype_the_password(person, "Add account")
    assert autostart.is_on()
    card = person.card("work")
    person.sync()

    config = configured.config_file
    config.write_text(config.read_text().replace("localhost", "127.0.0.1"))
    person.click("Sync now", card)
    person.click("Same server…", card)
    person.sees("If 127.0.0.1 is a new name")
    person.click("It is the same")
    person.sees("Synced", card)

    person.choose("More actions", "Sign in again…", card)
    person.until(lambda: person.dialog)
    person.click("Server settings")
    person.fill({"Server": "localhost"})
    retype_the_password(person, "Sign in")
    person.until(lambda: "localhost" in config.read_text())

    (tmp_path / "DesktopSync/work/mine.txt").touch()
    person.choose("More actions", "Move the copy…", card)
    person.fill({"New folder": tmp_path / "DesktopSync/work/inside"})
    person.click("Move")
    person.sees("inside the copy itself")
    person.fill({"New folder": tmp_path / "new"})
    person.click("Move")
    person.sees("the old copy is deleted")
    person.click("OK")
    person.until(lambda: account().folder == str(tmp_path / "new"))
    person.sync()
    assert (account().error, account().total_synced) == (None, 5)

    person.choose("More actions", "Remove…", card)
    person.click("Erase the copy for good")
    person.click("Remove and erase")
    person.sees("work is removed")
    assert person.find(QPlainTextEdit, "Files that stay").toPlainText() == "mine.txt"


def test_starting_at_login_can_be_declined_and_is_offered_once(person, dovecot):
    person.start_adding("Enter the server myself")
    person.click("Start at login")
    person.name_it("work")
    person.fill({"User name": dovecot.mailbox(1), "Password": PASSWORD, "Server": "localhost"})
    person.fill({"Port": dovecot.imaps, "CA file": dovecot.ca_file})
    person.click("Add account")
    person.card("work")
    person.until(lambda: not person.dialog)
    assert not autostart.is_on()
    person.start_adding("Enter the server myself")
    assert "Start at login" not in [b.text() for b in person.dialog.findChildren(QAbstractButton)]
