"""The main window: a sidebar, the overall state and one page at a time."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QEvent, QSize, Qt, QTimer, Signal
from PySide6.QtGui import QCloseEvent, QGuiApplication, QHideEvent, QKeySequence, QShowEvent
from PySide6.QtWidgets import QDialogButtonBox, QFrame, QMainWindow, QMenu, QStackedWidget

from desktopsync.core import words
from desktopsync.core.status import Fault
from desktopsync.gui import theme
from desktopsync.gui.accounts import AccountsPage
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs import Dialog
from desktopsync.gui.google import AddGoogle
from desktopsync.gui.mail import AskAddress
from desktopsync.gui.pages import HistoryPage, QueuePage
from desktopsync.gui.problems import ProblemsPage
from desktopsync.gui.search import SearchPage
from desktopsync.gui.view import View
from desktopsync.gui.widgets import (
    STRETCH,
    Button,
    Glyph,
    Line,
    Notice,
    Switch,
    box,
    column,
    empty_state,
    restyle,
    row,
)
from desktopsync.gui.yuque import AddYuque
from desktopsync.ipc import services
from desktopsync.ipc.client import Client

Page = AccountsPage | SearchPage | QueuePage | HistoryPage | ProblemsPage

_SAMPLE = Fault("", "This is sample data.", "The accounts are simulated and none of them is yours.")


class Window(QMainWindow):
    quit = Signal()

    def __init__(self, bridge: Bridge, has_tray: Callable[[], bool], *, sample: bool) -> None:
        super().__init__()
        self._bridge, self._has_tray, self._sample = bridge, has_tray, sample
        self.setStyleSheet(theme.style_sheet())
        self.setWindowIcon(theme.icon("app"))

        pitch = "Keep a copy of your mail on your own disk."
        welcome = empty_state("app", pitch, action=self._add_button("primary"))
        self.accounts = AccountsPage(bridge, welcome)
        self.queue, self.history = QueuePage(bridge), HistoryPage(bridge)
        self.search, self.problems = SearchPage(bridge), ProblemsPage(bridge)
        self._pages: dict[str, Page] = {
            "Accounts": self.accounts,
            "Search": self.search,
            "Queue": self.queue,
            "History": self.history,
            "Problems": self.problems,
        }
        self._page: Page = self.accounts
        self._stack = QStackedWidget()
        self._counts: dict[str, Line] = {}
        self._tabs: dict[str, Button] = {}
        sidebar = self._make_sidebar()
        self.header = self._make_header()

        sample_notice = Notice("info")
        self._trouble = Notice()
        self._refusal: Notice = Notice(action=Button("Dismiss", lambda: self._refusal.tell(None)))
        notices = sample_notice, self._trouble, self._refusal
        main = column(self.header, *notices, self._stack, gap=14, margin=22)
        main.setStretchFactor(self._stack, 1)
        self.setCentralWidget(box(row(sidebar, main, gap=0)))
        sample_notice.tell(_SAMPLE if sample else None)

        self.addAction("Sync now", QKeySequence.StandardKey.Refresh, self._sync.click)
        find = self.addAction("Search", self.find_something)
        find.setShortcuts([QKeySequence("Ctrl+F"), QKeySequence("Ctrl+K")])
        self.addAction("Close", QKeySequence.StandardKey.Close, self.close)
        self.addAction("Quit", QKeySequence("Ctrl+Q"), self.quit.emit)
        digit = self.fontMetrics().horizontalAdvance("0")
        self.setMinimumSize(112 * digit, 56 * digit)
        self.resize(QSize(132 * digit, 80 * digit).boundedTo(self.screen().availableSize()))
        self._stack.setFocus()

        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._refresh)
        bridge.changed.connect(self._refresh)
        bridge.refused.connect(self._show_refusal)

    def present(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def show_page(self, name: str) -> None:
        self.present()
        self._tabs[name.capitalize()].click()

    def show_problem(self, account: str, id: str | None) -> None:
        self.show_page("Problems" if id else "Accounts")

    def find_something(self) -> None:
        self.show_page("Search")

    def showEvent(self, event: QShowEvent) -> None:
        self._ticker.start(1000)
        self._refresh()

    def hideEvent(self, event: QHideEvent) -> None:
        self._ticker.stop()

    def event(self, event: QEvent) -> bool:
        if event.type() is QEvent.Type.ApplicationPaletteChange:
            self.setStyleSheet(theme.style_sheet())
        return super().event(event)

    def closeEvent(self, event: QCloseEvent) -> None:
        app = QGuiApplication.instance()
        if self._has_tray() or (isinstance(app, QGuiApplication) and app.isSavingSession()):
            return
        event.ignore()
        detail = "This desktop has no tray to wait in, so the window is minimised instead."
        dialog = Dialog(self, "Keep syncing?", detail, "Keep syncing")
        stop = Button("Quit", self.quit.emit)
        dialog.buttons.addButton(stop, QDialogButtonBox.ButtonRole.DestructiveRole)
        dialog.accepted.connect(self.showMinimized)
        dialog.open()

    def _make_sidebar(self) -> QFrame:
        for number, (title, page) in enumerate(self._pages.items(), 1):
            self._stack.addWidget(page)
            tab = Button(title, partial(self._turn_to, page), title.lower(), "tab")
            tab.setCheckable(True)
            tab.setAutoExclusive(True)
            tab.setChecked(page is self._page)
            tab.setShortcut(QKeySequence(f"Ctrl+{number}"))
            self._counts[title] = Line(role="count")
            tab.setLayout(row(STRETCH, self._counts[title], 10))
            self._tabs[title] = tab
        self._auto = Switch("Auto-sync")
        self._auto.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self._auto.clicked.connect(
            lambda on: self._bridge.ask(lambda client: client.set_auto_sync(on))
        )
        brand = row(Glyph("app", 26), Line("DesktopSync", "name"), margin=6)
        tabs = self._tabs.values()
        layout = column(8, brand, 16, *tabs, STRETCH, row(self._auto, margin=10), gap=2, margin=10)
        sidebar = box(layout, "sidebar")
        sidebar.setFixedWidth(13 * self.fontMetrics().height())
        return sidebar

    def _make_header(self) -> QFrame:
        self._look = Glyph("state-waiting", 36)
        self.headline, self._summary = Line(role="title"), Line(role="muted")
        self._sync = Button("Sync now", lambda: self._bridge.ask(Client.sync), "sync", "primary")
        self._pause = Button("", self._toggle_pause)
        self._add = self._add_button()
        text = column(self.headline, self._summary, gap=2)
        layout = row(self._look, 4, text, self._add, self._pause, self._sync)
        layout.setStretchFactor(text, 1)
        layout.setContentsMargins(0, 0, 0, 4)
        return box(layout, "header")

    def _add_button(self, role: str = "") -> Button:
        if self._sample:
            return Button("Add account", self._point_to_the_real_app, "add", role)
        button = Button("Add account", icon="add", role=role)
        menu = QMenu(button)
        menu.addAction("&Google account…", lambda: AddGoogle(self, self._bridge).open())
        menu.addAction("&IMAP account…", lambda: AskAddress(self, self._bridge, "imap").open())
        menu.addAction("&POP3 account…", lambda: AskAddress(self, self._bridge, "pop3").open())
        menu.addAction("&Yuque account…", lambda: AddYuque(self, self._bridge).open())
        button.setMenu(menu)
        return button

    def _point_to_the_real_app(self) -> None:
        detail = (
            "The demo forgets its accounts when it ends. To add your own, quit it and start the "
            "real app: run desktopsync, without the word demo."
        )
        dialog = Dialog(self, "This is the demo", detail, "OK")
        dialog.cancel.hide()
        dialog.open()

    def _turn_to(self, page: Page) -> None:
        if self._page.isAncestorOf(self.focusWidget()):
            self._stack.setFocus()  # or Qt would pick some button, and ring it
        self._page = page
        self._stack.setCurrentWidget(page)
        if page is self.search:
            self.search.begin()
        self._refresh()

    def _toggle_pause(self) -> None:
        self._bridge.ask(Client.resume if self._bridge.view.overview.paused else Client.pause)

    def _show_refusal(self, fault: Fault) -> None:
        self._refusal.tell(fault)
        self.present()

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        view = self._bridge.view
        look, headline = view.headline()
        paused = view.overview.paused
        self.header.setVisible(bool(view.accounts) or not view.connected)
        self._look.set_icon(f"state-{look}")
        self.headline.setText(headline)
        self._summary.setText(_summary(view))
        self._trouble.tell(view.overview.config_error if view.connected else view.engine_fault)
        mild = view.connected and not services.is_mistake(view.overview.config_error)
        restyle(self._trouble, "tone", "warning" if mild else "error")
        self._sync.setEnabled(view.connected and not paused)
        self._pause.relabel(*(("Resume", "resume") if paused else ("Pause", "pause")))
        self._auto.setChecked(view.overview.auto_sync)
        for control in self._pause, self._add, self._auto:
            control.setEnabled(view.connected)
        problems = len(view.conflicts) + sum(a.not_copied for a in view.accounts.values())
        counts = {"Accounts": len(view.accounts), "Queue": len(view.queue), "Problems": problems}
        for title, count in counts.items():
            self._counts[title].setText(f"{count:,}" if count else "")
        self._page.refresh(time.time())


def _summary(view: View) -> str:
    if not view.connected:
        return "Waiting for the sync engine"
    stats = view.overview.stats
    items = sum(account.items for account in view.accounts.values())
    parts = [f"{words.count(items, 'item')} from {words.count(len(view.accounts), 'account')}"]
    if view.queue:
        parts.append(f"{stats.active_tasks:,} running, {stats.queued_tasks:,} queued")
    return "  ·  ".join(parts)
