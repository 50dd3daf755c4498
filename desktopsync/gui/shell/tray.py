"""The tray icon's state and its menu."""

import sys
import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal, SignalInstance
from PySide6.QtWidgets import QMenu

from desktopsync.core.messages import count
from desktopsync.core.status import AccountState
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.condition import Look
from desktopsync.gui.shell.notify import Notifier
from desktopsync.gui.shell.tray_icon import TrayIcon, picture
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import listed, shown, tr

_MAX_ACCOUNTS = 10
_SEPARATORS = "QMenu::separator { background: rgba(128, 128, 128, 110); height: 1px; margin: 4px }"
"""Fusion's own are black, whatever the palette."""


class Tray(QObject):
    opened = Signal()
    page_wanted = Signal(str)
    quit = Signal()

    def __init__(self, bridge: Bridge, icon: TrayIcon, notifier: Notifier, title: str) -> None:
        super().__init__()
        self._bridge, self._icon, self._notifier, self._title = bridge, icon, notifier, title
        self._headline: tuple[Look, str] | None = None

        def page(name: str) -> partial[None]:
            return partial(self.page_wanted.emit, name)

        self.menu = menu = icon.menu
        menu.setStyleSheet(_SEPARATORS)
        self._status = menu.addAction("", self.opened.emit)  # a disabled one is hard to read
        self._next = menu.addAction("", page("queue"))
        menu.addSeparator()
        self._accounts = [_AccountMenu(menu, bridge, self.opened) for _ in range(_MAX_ACCOUNTS)]
        self._more = menu.addAction("", page("accounts"))
        menu.addSeparator()
        self._sync = menu.addAction(tr("&Sync now"), lambda: bridge.ask(Client.sync))
        self._anyway = menu.addAction(
            tr("Sync on this &metered network"), lambda: bridge.ask(Client.sync_anyway)
        )
        self._pause = menu.addAction(tr("&Pause"), lambda: bridge.ask(Client.pause))
        self._resume = menu.addAction(tr("&Resume"), lambda: bridge.ask(Client.resume))
        menu.addSeparator()
        menu.addAction(tr("&Open"), self.opened.emit)
        menu.addAction(tr("S&earch…"), page("library"))
        menu.addAction(tr("Recent &changes"), page("changes"))
        self._problems = menu.addAction("", page("problems"))
        menu.addSeparator()
        self._snooze = menu.addMenu(tr("Snooze &notifications"))
        spans = (tr("For 30 minutes"), 1800), (tr("For 1 hour"), 3600), (tr("For 8 hours"), 28_800)
        for label, seconds in spans:
            self._snooze.addAction(label, partial(notifier.snooze, seconds))
        self._wake = menu.addAction("", partial(notifier.snooze, 0))
        menu.addAction(tr("Se&ttings"), page("settings"))
        menu.addAction(tr("&Quit"), self.quit.emit)
        menu.aboutToShow.connect(self._fill_menu)

        icon.clicked.connect(self.opened)
        bridge.changed.connect(self._refresh)
        self._refresh()

    def toolTip(self) -> str:
        return self._icon.item.toolTip()

    def _refresh(self) -> None:
        headline = self._bridge.view.headline()
        if headline != self._headline:
            self._headline = look, text = headline
            self._icon.show(look, tr("{app}: {state}", app=self._title, state=text))
            self._status.setText(text)
            self._fill_menu()

    def _literal(self, text: str) -> str:
        """A label in which nothing marks a shortcut."""
        if sys.platform == "linux" and self._icon.item.geometry().isEmpty():
            # A StatusNotifierItem host draws the menu. Its mark is _, and Qt converts only one &.
            if "_" in text:  # GTK honours __ only in a label with no mark at all
                return text.replace("_", "__").replace("&", "\N{FULLWIDTH AMPERSAND}")
            return text.replace("&", "&&", 1)
        return text.replace("&", "&&")

    def _fill_menu(self) -> None:
        view, now = self._bridge.view, time.time()
        self._fill_accounts(now)
        self._fill_next_sync(now)
        paused = view.overview.paused
        self._sync.setEnabled(view.connected and bool(view.live()) and not paused)
        self._anyway.setVisible(view.connected and view.overview.held_for_metered)
        for action, fits in (self._pause, not paused), (self._resume, paused):
            action.setVisible(fits)
            action.setEnabled(view.connected)
        problems = view.problem_count()
        counted = tr("Pro&blems ({count:,})", count=problems)
        self._problems.setText(counted if problems else tr("Pro&blems"))
        until, notifying = self._notifier.snoozed_until, view.overview.app.notifications
        self._snooze.menuAction().setVisible(notifying and until <= now)
        self._wake.setVisible(notifying and until > now)
        if until > now:
            end = words.moment(until, now)
            self._wake.setText(tr("E&nd the snooze (it lasts until {time})", time=end))

    def _fill_accounts(self, now: float) -> None:
        view = self._bridge.view
        left_out = len(view.accounts) - _MAX_ACCOUNTS
        names = iter(view.names(troubled_first=left_out > 0))
        for entry in self._accounts:
            name = next(names, None)
            entry.menuAction().setVisible(name is not None)
            if name is not None:
                condition = view.conditions[name]
                label = condition.label.lower() if condition.look is not Look.SYNCED else ""
                state = listed((label, view.synced(name, now))) or condition.label.lower()
                entry.setTitle(self._literal(tr("{name}: {state}", name=name, state=state)))
                entry.fill(name)
        self._more.setVisible(left_out > 0)
        self._more.setText(tr("and {count:,} more…", count=left_out))

    def _fill_next_sync(self, now: float) -> None:
        view = self._bridge.view
        due = [
            account.next_sync_at
            for name, account in view.accounts.items()
            if account.next_sync_at and not view.conditions[name].paused
        ]
        automatic = view.overview.auto_sync and not view.overview.held_for_metered
        self._next.setVisible(view.connected and automatic and bool(due))
        wait_s = max(1, min(due, default=now) - now)
        self._next.setText(tr("Next sync in {span}", span=words.span(wait_s)))


class _AccountMenu(QMenu):
    def __init__(self, parent: QMenu, bridge: Bridge, opened: SignalInstance) -> None:
        super().__init__(parent)
        parent.addMenu(self)
        self._bridge = bridge
        self._name = self._folder = ""
        self._items = self.addAction("", opened.emit)
        self._usage = self.addAction("", opened.emit)
        self.addSeparator()
        self.addAction(tr("Open &folder"), self._open_folder)
        self._sync = self.addAction(tr("&Sync now"), lambda: self._ask(Client.sync))
        self._pause = self.addAction(tr("&Pause"), lambda: self._ask(Client.pause))
        self._resume = self.addAction(tr("&Resume"), lambda: self._ask(Client.resume))

    def fill(self, name: str) -> None:
        view = self._bridge.view
        account, condition = view.accounts[name], view.conditions[name]
        self._name, self._folder = name, account.folder
        self.setIcon(picture(condition.look))
        self._items.setText(shown(count(account.items, "item")))
        self._usage.setText(words.downloaded_today(account))
        self._usage.setVisible(bool(self._usage.text()))
        usable = view.connected and account.status is not AccountState.DISABLED
        self._sync.setEnabled(usable and not condition.paused)
        self._sync.setVisible(not account.archive)
        for action, fits in (self._pause, not condition.paused), (self._resume, condition.paused):
            action.setVisible(fits and (condition.task is not None or not account.archive))
            action.setEnabled(usable and not view.overview.paused)

    def _ask(self, call: Callable[[Client, str], object]) -> None:
        name = self._name
        self._bridge.ask(lambda client: call(client, name))

    def _open_folder(self) -> None:
        if fault := open_path(self._folder):
            self._bridge.refused.emit(fault)
