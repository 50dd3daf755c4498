"""The Library's tree, list, chart and filters, on copies that lie on the disk."""

import re
from datetime import datetime
from pathlib import Path

import pytest
from PySide6.QtCore import QItemSelection, QItemSelectionModel, QPoint, Qt, QTimer
from PySide6.QtGui import QDrag
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QComboBox, QLineEdit, QRadioButton

from desktopsync.core.hits import LibraryFolder
from desktopsync.gui.library import model, terms
from desktopsync.gui.library.tree import FolderTree
from desktopsync.ipc.client import Client
from tests.gui.person import entries, pick
from tests.gui.test_library import search, titles
from tests.search.copies import Copies

Key, CONTROL = Qt.Key, Qt.KeyboardModifier.ControlModifier
Flag = QItemSelectionModel.SelectionFlag


def june(year):
    return datetime(year, 6, 1).timestamp()


@pytest.fixture
def copies(configured):
    return Copies(configured, "home")


def library(launch, tally):
    person = launch()
    person.until(lambda: person.app.bridge.view.accounts)
    Client().index()
    person.window.find_something()
    person.until(lambda: tally in person.text().splitlines())
    return person, person.window.library


def open_folder(person, tree, name):
    [item] = person.until(lambda: tree.findItems(name, Qt.MatchFlag.MatchRecursive))
    spot = tree.visualItemRect(item).center()
    QTest.mouseClick(tree.viewport(), Qt.MouseButton.LeftButton, pos=spot)
    return item


def test_mail_is_narrowed_by_folder_year_sender_and_filter_with_no_operator(copies, launch):
    shop = {"From": '"Shop (<b>EU</b>)" <shop@example.org>'}
    copies.mail("home/Mail/Inbox", "Lamp", "An invoice.", june(2019), **shop)
    copies.mail("home/Mail/Inbox", "Desk", "An invoice. " * 200, june(2021), **shop)
    copies.mail("home/Mail/Inbox", "Lunch", "At noon.", june(2022))
    copies.mail("home/Mail/Old (a) OR b", "Rent", "An invoice.", june(2018))
    person, page = library(launch, "4 items")
    open_folder(person, page.tree, "Old (a) OR b")
    person.sees("1 item in Old (a) OR b")
    assert open_folder(person, page.tree, "Inbox").text(1) == "3"
    search(person, "OR invoice", "2 hits in Inbox")
    search(person, "invoice", "2 hits in Inbox")
    person.click("Search everywhere")
    person.sees("3 hits")

    chart = page.results.chart
    spot = chart.area_of(2019).center().toPoint()
    QTest.mouseClick(chart, Qt.MouseButton.LeftButton, pos=spot)
    person.until(lambda: titles(page) == ["Lamp"])
    assert page.box.text() == "after:2019 before:2020 invoice"
    QTest.keyClick(chart, Key.Key_Right)
    person.until(lambda: titles(page) == ["Desk"])
    person.click("All years")
    person.choose("Newest first", "Oldest first")
    person.until(lambda: titles(page) == ["Rent", "Lamp", "Desk"])
    person.click("Largest items")
    person.until(lambda: titles(page)[0] == "Desk")

    person.click("Top senders")
    top = person.until(lambda: page.senders.table.topLevelItem(0))
    assert top.text(1) == "2"
    page.senders.table.setCurrentItem(top)
    person.until(lambda: titles(page) == ["Desk", "Lamp"])
    person.click("Filter")
    assert person.find(QLineEdit, "From").text() == "<shop@example.org>"
    person.click("Clear the search")
    QTest.keyClicks(person.find(QLineEdit, "Subject"), '"lunch) -')
    person.until(lambda: page.answered == 'subject:"lunch) -"')
    assert titles(page) == ["Lunch"]
    QTest.keyClick(person.find(QComboBox, "Size"), Key.Key_Down)
    person.sees("Nothing found")

    search(person, "rent", "1 hit")
    pick(page.commands.menu, "Mail from this sender")
    person.until(lambda: sorted(titles(page)) == ["Lunch", "Rent"])
    search(person, "after:2024-13-45 ", "is not a date")


def test_a_long_list_is_fetched_as_seen_and_keeps_its_place(copies, launch, monkeypatch):
    monkeypatch.setattr(model, "_MOST_PAGES", 1)
    files = [copies.mail("home/Mail/Inbox", f"No {n}", "", june(2020) - n) for n in range(950)]
    person, page = library(launch, "950 items")
    hits, bar = page.list, page.list.verticalScrollBar()
    for row in 940, 250, 350, 450, 650:
        bar.setValue(row)
        assert person.until(lambda row=row: hits.rows.hit(row)).title == f"No {row}"
    assert len(hits.rows.pages) <= 2

    def select(first, last):
        span = QItemSelection(hits.rows.at(first), hits.rows.at(last))
        hits.selectionModel().select(span, Flag.Select)
        person.until(lambda: hits.rows.hit(first) and hits.rows.hit(last))

    select(651, 653)
    select(150, 420)
    person.until(lambda: hits.rows.hit(250) and hits.rows.hit(350))
    copies.mail("home/Mail/Inbox", "Inside the run", "", june(2020) - 300)
    files[652].unlink()
    files[653].rename(files[653].with_name(f"{files[653].name}:2,F"))
    for n in range(130):
        copies.mail("home/Mail/Inbox", f"New {n}", "", june(2021) + n)
    Client().index()
    person.until(lambda: hits.rows.rowCount() == 1080)
    assert hits.rows.hit(bar.value()).title == "No 650"
    selected = [hit.title for hit in hits.selection().hits(Client())]
    assert selected == [f"No {n}" for n in (*range(150, 421), 651, 653)]

    QTest.keyClick(hits, Key.Key_End)
    person.until(lambda: hits.current and hits.current.title == "No 949")
    QTest.keyClick(hits, Key.Key_Up)
    QTest.keyClick(hits, Key.Key_Home, Qt.KeyboardModifier.ShiftModifier)
    person.sees("1,079 items selected")
    QTest.keyClick(hits, Key.Key_A, CONTROL)
    person.sees("1,080 items selected")
    assert hits.selection().whole
    assert list(entries(page.commands.menu)) == ["Export…", "Print…", "Select all"]


def test_a_selection_is_dragged_out_and_exported_and_tab_follows_the_page(copies, launch, tmp_path):
    for n in range(3):
        copies.mail("home/Mail/Inbox", f"No {n}", "", june(2020) - n)
    person, page = library(launch, "3 items")
    person.until(person.window.isActiveWindow)
    stops = []
    for _ in range(10):
        QTest.keyClick(person.window.focusWidget(), Key.Key_Tab)
        stops.append(person.window.focusWidget().accessibleName())
    assert stops == [
        *("Filter", "Export…", "Search tips"),
        *("Folders", "Top senders", "Largest items", "Not fully searchable"),
        *("Newest first", "Hits by year", "Results"),
    ]

    dropped = []

    def drop():
        if drag := page.list.findChild(QDrag):
            dropped.extend(Path(url.toLocalFile()).name for url in drag.mimeData().urls())
            timer.stop()
            QDrag.cancel()

    rows, left = page.list.viewport(), Qt.MouseButton.LeftButton
    first, _, last = (page.list.visualRect(page.list.rows.at(n)).center() for n in range(3))
    QTest.mouseClick(rows, left, pos=first)
    QTest.mouseClick(rows, left, CONTROL, last)
    person.sees("2 items selected")
    (timer := QTimer(page)).timeout.connect(drop)
    timer.start(20)
    QTest.mousePress(rows, left, pos=first)
    for step in 5, 30, 60:
        QTest.mouseMove(rows, first + QPoint(step, 0))
    QTest.mouseRelease(rows, left, pos=first)
    assert dropped == ["2020-06-01 No 0.eml", "2020-05-31 No 2.eml"]

    def export(name):
        QTest.keyClick(page.list, Key.Key_E, CONTROL)
        person.until(lambda: person.dialog)
        next(t for t in person.dialog.findChildren(QRadioButton) if "mbox" in t.text()).click()
        person.fill({"Name": name, "Save in": tmp_path})
        person.click("Export")
        person.sees("Exported")
        person.dialog.reject()
        return re.findall(r"Subject: No (\d)", (tmp_path / f"{name}.mbox").read_text())

    page.list.selectRow(0)
    QTest.mouseClick(rows, left, CONTROL, last)
    assert sorted(export("Two")) == ["0", "2"]
    person.window.activateWindow()
    person.until(person.window.isActiveWindow)
    search(person, "-subject:0 ", "2 hits")
    assert sorted(export("Found")) == ["1", "2"]


def test_the_tree_keeps_its_place_as_folders_come_and_go(desktop, qtbot):
    def account(numbers, count):
        folders = [LibraryFolder(f"F{n}", "folder", f"folder:{n}", count) for n in numbers]
        return [LibraryFolder("home", "account", "account:home", count * len(folders), folders)]

    tree, chosen = FolderTree(), []
    qtbot.addWidget(tree)
    tree.show()
    tree.present(account(range(1, 2000), 1))
    tree.setCurrentItem(item := tree.topLevelItem(1).child(1500))
    tree.chosen.connect(lambda: chosen.append(tree.folder.name))
    tree.present(account([0, *range(2, 2001)], 2))
    assert (tree.currentItem(), item.text(0), item.text(1), chosen) == (item, "F1501", "2", [])
    assert tree.viewport().rect().intersects(tree.visualItemRect(item))
    tree.present(account(range(5), 2))
    assert chosen == ["Everything"]
    assert [tree.topLevelItem(1).child(n).text(0) for n in range(5)] == [f"F{n}" for n in range(5)]


@pytest.mark.parametrize(
    ("text", "new", "wanted"),
    [
        ("tax ret", "ann", "from:ann tax ret"),
        ('a FROM: "b c" d', "e f", 'a from:"e f" d'),
        ("a from:b d", " ", "a d"),
        ("from:a OR from:b", "c", "from:c from:a OR from:b"),
        ('-from:a (from:b c) "from:d"', "e", 'from:e -from:a (from:b c) "from:d"'),
        ("", 'x" OR “y', 'from:"x OR y"'),
        ("", "OR", 'from:"OR"'),
    ],
)
def test_a_filter_changes_only_its_own_term(text, new, wanted):
    assert terms.changed(text, "from", new) == wanted
