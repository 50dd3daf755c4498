import shutil

from PySide6.QtWidgets import QAbstractButton, QComboBox, QTreeWidget, QTreeWidgetItemIterator

from desktopsync.formats.mail.titles import mail_title, read_header
from desktopsync.gui.shell import news
from desktopsync.ipc.client import Client
from tests.gui.person import cells, notifications
from tests.imap.helpers import append, expunge
from tests.rig import mailrig


def findings(person):
    lines = QTreeWidgetItemIterator(person.find(QTreeWidget, "Findings"))
    return [line.value().text(0) for line in lines]


def test_verifying_importing_and_restoring_from_a_card(person, dovecot, tmp_path, monkeypatch):
    monkeypatch.setattr(news, "_LONG_JOB_S", 0)
    login = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    users = {"old": dovecot.mailbox(3), "new": dovecot.mailbox(1)}
    restored = mailrig.maildir(dovecot.root, users["new"])
    next(mailrig.messages(restored)).unlink()
    for name, user in users.items():
        Client().add_imap(name, user=user, password=mailrig.PASSWORD, **login)
    person.card("new")
    card, copy = person.card("old"), tmp_path / "DesktopSync/old"
    person.sync()
    damaged = next(mailrig.messages(copy / "Mail"))
    title = mail_title(read_header(str(damaged)), damaged.stat().st_mtime)
    damaged.write_bytes(b"noise")

    person.choose("More actions", "Verify that the copy is intact", card)
    person.until(lambda: person.dialog)
    named = ["1 damaged", f"“{title}” in Mail/INBOX: It is not as it was stored."]
    assert findings(person) == named
    person.click("Close")
    person.sees("all 3 intact.", card)
    [(title, _)] = person.until(lambda: notifications("old: 2 intact, 1 damaged."))
    assert title == "Verify needs a look"
    person.click("History")
    table = person.window.history.table
    person.until(lambda: len(cells(table)) == 4)
    assert [row[2] for row in cells(table)[:2]] == ["Sync", "Verify"]
    person.select_row(table, 1)
    person.click("Report…")
    assert findings(person) == named
    person.click("Close")
    person.click("Accounts")

    person.choose("More actions", "Move to another account…", card)
    assert person.find(QComboBox, "Into").currentIndex() == -1  # though there is only one
    person.click("Preview")
    person.sees("No account is chosen to upload into.")
    into = person.find(QComboBox, "Into")
    assert [into.itemText(place) for place in range(into.count())] == ["new"]
    into.setCurrentIndex(0)
    person.click("Preview")
    assert person.preview() == {"Uploads": 3}
    assert not list(mailrig.messages(restored))
    person.click("Upload")
    person.sees("Finished with 3 items uploaded")
    assert len(list(mailrig.messages(restored))) == 3
    person.click("Close")

    person.choose("More actions", "Import…", card)
    person.drop(mbox := tmp_path / "mail.mbox")
    person.click("Import")
    person.sees(str(mbox))
    mbox.write_bytes(b"From - Mon Jan  1 00:00:00 2024\nSubject: Invoice\n\nPaid.\n\n")
    person.click("Import")
    person.sees("1 found: 1 imported")


def test_a_lost_only_copy_stays_on_the_card_until_it_is_accepted(person, dovecot, tmp_path):
    append(
        dovecot, user := dovecot.mailbox(1), b"From: Bank <a@b.c>\r\nSubject: Deed\r\n\r\nText\r\n"
    )
    login = {"host": mailrig.HOST, "port": dovecot.imaps, "ca_file": dovecot.ca_file}
    Client().add_imap("work", user=user, password=mailrig.PASSWORD, **login)
    card = person.card("work")
    person.sync()
    expunge(dovecot, user, "2")
    person.sync()
    person.until(lambda: list(mailrig.messages(tmp_path / "DesktopSync/work/Removed")))
    shutil.rmtree(tmp_path / "DesktopSync/work/Removed")
    person.sync()
    person.sees("Items lost", card)
    person.find(QAbstractButton, "See which…", card)
    person.window.show_page("problems")
    person.sees("work: Items lost")
    person.click("See which…")
    person.until(lambda: person.dialog)
    assert findings(person)[1].startswith("“Deed · Bank · ")
    person.click("Accept the loss")
    person.sees("No problems", person.window)
    person.window.show_page("accounts")
    person.sees("all 1 intact.", card)
    assert "lost" not in person.text(card)
