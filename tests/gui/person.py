"""Someone at the window, who finds things by the names a screen reader would give."""

import json
import subprocess
import sys

from PySide6.QtCore import QMimeData, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QAbstractButton, QApplication, QDialog, QLabel, QLineEdit

from tests.rig.mailrig import PASSWORD

PROGRAM = [sys.executable, "-m", "desktopsync"]
ADDRESS = "owner@example.com"


class Person:
    def __init__(self, qtbot, app):
        self.qtbot, self.app, self.window = qtbot, app, app.window
        self.clicks = 0

    def until(self, check):
        self.qtbot.waitUntil(lambda: bool(check()), timeout=30_000)
        return check()

    @property
    def dialog(self):
        """The foremost, if one has opened another."""
        shown = [dialog for dialog in self.window.findChildren(QDialog) if dialog.isVisible()]
        return next((d for d in shown if not any(other.parent() is d for other in shown)), None)

    def card(self, name):
        return self.until(lambda: self.window.accounts.cards.get(name))

    def text(self, within=None):
        labels = (within or self.dialog or self.window).findChildren(QLabel)
        return "\n".join(label.text() for label in labels if label.isVisible())

    def sees(self, text, within=None):
        def check():
            assert text in self.text(within), self.text(within)

        self.qtbot.waitUntil(check, timeout=30_000)

    def find(self, kind, name, within=None):
        """The first that is on show and enabled, as soon as there is one."""

        def look():
            for widget in (within or self.dialog or self.window).findChildren(kind):
                named = (widget.accessibleName() or widget.text()) == name
                if named and widget.isVisible() and widget.isEnabled():
                    return widget
            return None

        return self.until(look)

    def click(self, name, within=None):
        button = self.find(QAbstractButton, name, within)
        spot = button.rect().center()
        spot.setX(10)  # a check box is wider than the part that takes clicks
        self._press(button, spot)

    def _press(self, widget, spot):
        self.clicks += 1
        QTest.mouseClick(widget, Qt.MouseButton.LeftButton, pos=spot)

    def click_notification(self):
        self.until(lambda: subprocess.check_output(["dunstctl", "count", "displayed"]) == b"1\n")
        self.clicks += 1
        subprocess.run(["dunstctl", "action"], check=True)

    def preview(self):
        """Its figures that are not 0, once it has ended."""
        figures = self.dialog.preview.figures.values()
        shown = self.until(lambda: [figure for figure in figures if figure.isVisible()])
        return {f.accessibleName(): int(f.value.text()) for f in shown if f.value.text() != "0"}

    def choose(self, button, entry, within=None):
        self.clicks += 2
        pick(self.find(QAbstractButton, button, within).menu(), entry)

    def fill(self, values):
        for name, value in values.items():
            edit = self.find(QLineEdit, name)
            edit.clear()
            edit.insert(str(value))

    def select_row(self, table, number=0):
        self.until(lambda: table.model.rowCount() > number)
        spot = table.grid.visualRect(table.model.index(number, 0)).center()
        self._press(table.grid.viewport(), spot)

    def start_adding(self, provider):
        self.click("Add account")
        self.click(provider)

    def start_with(self, address):
        self.click("Add account")
        self.fill({"Mail address": address})
        self.click("Continue")

    def go_on_to(self, title):
        self.click("Continue")
        self.sees(title)

    def drop(self, *paths):
        data, target = QMimeData(), self.dialog or self.window
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        how = Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier(0)
        for kind in QDragEnterEvent, QDropEvent:
            QApplication.sendEvent(target, kind(target.rect().center(), *how))
        QApplication.processEvents()

    def name_it(self, name):
        self.fill({"Account name": name})
        self.go_on_to("Sign in to")

    def fill_in_google(self, name, google, client_file, services=()):
        """`services` are the boxes to click."""
        self.start_adding("Google")
        for service in services:
            self.click(service)
        self.drop(client_file)
        self.go_on_to("Name this account")
        self.name_it(name)
        self.click("More options")
        self.fill({"API address": google.url})

    def add_google(self, name, google, client_file):
        self.fill_in_google(name, google, client_file)
        self.sign_in_to_google(google)
        return self.card(name)

    def sign_in_to_google(self, google):
        self.click("Sign in with Google")
        google.approve(self.find(QLineEdit, "Sign-in address").text(), ADDRESS)
        self.read_on()

    def read_on(self):
        """Past what a wizard may have to say once it has signed in."""
        wizard = self.dialog
        self.until(lambda: self.dialog is not wizard or wizard.confirm.text() == "Done")
        if self.dialog is wizard:
            self.click("Done")

    def fill_in_imap(self, name, dovecot, user, kind="IMAP"):
        self.start_adding("Enter the server myself" if kind == "IMAP" else "Use POP3")
        self.name_it(name)
        port = getattr(dovecot, f"{kind.lower()}s")
        self.fill({"User name": user, "Password": PASSWORD})
        self.fill({"Server": "localhost", "Port": port, "CA file": dovecot.ca_file})

    def add_imap(self, name, dovecot, user, kind="IMAP"):
        self.fill_in_imap(name, dovecot, user, kind)
        self.click("Add account")
        self.until(lambda: not self.dialog)
        return self.card(name)

    def sync(self):
        """Click Sync now, and wait for the queue to drain."""
        view = lambda: self.app.bridge.view  # noqa: E731
        wanted = view().overview.stats.syncs + len(view().accounts)
        self.click("Sync now", self.window.header)
        self.until(lambda: view().overview.stats.syncs >= wanted and not view().queue)


def entries(menu):
    menu.aboutToShow.emit()
    shown = (action for action in menu.actions() if action.isVisible() and action.text())
    return {a.text().replace("&&", "\0").replace("&", "").replace("\0", "&"): a for a in shown}


def pick(menu, entry):
    action = entries(menu)[entry]
    assert action.isEnabled()
    action.trigger()


def cells(table):
    model = table.model
    return [
        [model.index(row, column).data() for column in range(model.columnCount())]
        for row in range(model.rowCount())
    ]


def notifications(containing):
    """The (title, body) of each that the desktop has shown with this text, oldest first."""
    subprocess.run(["dunstctl", "close-all"], check=True)
    [history] = json.loads(subprocess.check_output(["dunstctl", "history"]))["data"]
    shown = [(entry["summary"]["data"], entry["body"]["data"]) for entry in reversed(history)]
    return [(title, body) for title, body in shown if containing in body]
