"""Orders, dates, and what is done with a selection in the Library."""

import time

from PySide6.QtCore import QDate, QItemSelection, QItemSelectionModel, Qt
from PySide6.QtGui import QAction
from PySide6.QtPrintSupport import QPrintDialog
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QCalendarWidget, QComboBox, QLineEdit

from desktopsync.config.languages import translations
from desktopsync.gui import dragging, printing
from desktopsync.gui.library import hit_list
from desktopsync.ipc.client import Client
from desktopsync.text.language import translated
from tests.export.parts import pdf_pages, with_files
from tests.gui.person import ADDRESS, pick
from tests.gui.test_browsing import copies, june, library  # noqa: F401
from tests.gui.test_library import box, mail, search, sync, titles  # noqa: F401

INBOX = "home/Mail/INBOX"


def test_orders_dates_and_what_was_unreadable(copies, launch):  # noqa: F811
    copies.mail(INBOX, "Invoice", "Enclosed.", june(2019), From="Mia <m@example.org>")
    copies.mail(INBOX, "Lunch", "The invoice can wait.", time.time() - 60, From="Zoe <z@x.org>")
    copies.mail(INBOX, "Rent", "Is an invoice due?", june(2021), From="Al <a@example.org>")
    copies.message(INBOX, with_files("Scan", ("scan.pdf", b"%PDF-1.4 cut")), june(2018))
    person, page = library(launch, "4 items")
    [inbox] = Client(templates=True).library()[0].children
    assert (inbox.name, translated(inbox.name, translations("zh_CN"))) == ("Inbox", "收件箱")

    search(person, "invoice", "3 hits")
    person.choose("Newest first", "Best match")
    person.until(lambda: titles(page)[0] == "Invoice")
    person.choose("Best match", "By sender")
    person.until(lambda: titles(page) == ["Rent", "Invoice", "Lunch"])

    person.click("Filter")
    since = person.find(QLineEdit, "Since")
    QTest.keyClicks(since, "2020/3")
    next(a for a in since.findChildren(QAction) if a.text() == "Choose a date").trigger()
    days = person.until(lambda: since.findChild(QCalendarWidget))
    assert days.selectedDate() == QDate(2020, 3, 1)
    for key in Qt.Key.Key_Right, Qt.Key.Key_Return:
        QTest.keyClick(days.focusWidget(), key)
    assert (page.box.text(), days.isVisible()) == ("after:2020-03-02 invoice", False)
    person.until(lambda: titles(page) == ["Rent", "Lunch"])
    QTest.keyClick(person.find(QComboBox, "Age"), Qt.Key.Key_Down)
    person.until(lambda: titles(page) == ["Lunch"])

    person.click("Not fully searchable")
    person.until(lambda: titles(page) == ["Scan"])


def test_a_selection_is_printed_or_is_told_its_limit(copies, launch, monkeypatch, tmp_path):  # noqa: F811
    for n in range(3):
        copies.mail(INBOX, f"No{n}", "", june(2020) - n)
    person, page = library(launch, "3 items")
    page.list.selectAll()
    person.click("Print…")
    dialog = person.until(lambda: person.window.findChild(QPrintDialog))
    dialog.printer().setOutputFileName(str(printed := tmp_path / "printed.pdf"))
    dialog.done(QPrintDialog.DialogCode.Accepted)
    person.until(printed.exists)
    assert [text.split()[0] for text in pdf_pages(printed)] == ["No0", "No1", "No2"]

    monkeypatch.setattr(printing, "MOST_PRINTED", 2)
    pick(page.commands.menu, "Print…")
    person.sees("That takes 2 items at most.")
    monkeypatch.setattr(dragging, "MOST_DRAGGED_BYTES", 100)
    page.list.dragged.emit()
    person.sees("That takes 100 B")


def test_a_run_too_long_to_hold_is_cleared_if_mail_arrives_in_it(copies, launch, monkeypatch):  # noqa: F811
    monkeypatch.setattr(hit_list, "_MOST_HELD", 100)
    for n in range(420):
        copies.mail(INBOX, f"No {n}", "", june(2020) - n)
    person, page = library(launch, "420 items")
    rows = page.list.rows
    run = QItemSelection(rows.at(5), rows.at(410))
    page.list.selectionModel().select(run, QItemSelectionModel.SelectionFlag.Select)
    person.until(lambda: rows.hit(410))
    copies.mail(INBOX, "Above", "", june(2021))
    Client().index()
    person.until(lambda: page.list.selection().spans == [range(6, 412)])
    copies.mail(INBOX, "Inside", "", june(2020) - 250)
    Client().index()
    person.sees("The selection was cleared")
    assert page.list.selection().count == 0


def test_the_deleted_among_a_selection_are_put_back(box, google, person):  # noqa: F811
    ids = [box.deliver(mail(subject, "Signed.")) for subject in ("Lease", "Will", "Deed")]
    sync()
    for id in ids[:2]:
        box.delete(id)
    sync()
    person.window.find_something()
    search(person, "signed", "3 hits").list.selectAll()
    person.click("Put back…")
    person.sees("Put back 2 items?")
    person.click("Put back")
    google.approve(person.find(QLineEdit, "Sign-in address").text(), ADDRESS)
    person.until(lambda: len(box.messages) == 3)
    for subject in b"Lease", b"Will", b"Deed":
        assert sum(b"Subject: " + subject in bytes(m.raw) for m in box.messages.values()) == 1
