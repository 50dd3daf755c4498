"""The tray icon and its menu."""

import sys
import time

from PySide6.QtCore import QObject, Signal

from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.theme import state_icon
from desktopsync.gui.tray_icon import TrayIcon
from desktopsync.ipc.client import Client

_MAX_ACCOUNTS = 10


class Tray(QObject):
    opened = Signal()
    search = Signal()
    quit = Signal()

    def __init__(self, bridge: Bridge, icon: TrayIcon, title: str) -> None:
        super().__init__()
        self._bridge = bridge
        self._title = title
        self._headline: tuple[Look, str] | None = None
        self._icon = icon

        self.menu = menu = icon.menu
        self._status = menu.addAction("", self.opened.emit)  # a disabled one is hard to read
        menu.addSeparator()
        self._accounts = [menu.addAction("", self.opened.emit) for _ in range(_MAX_ACCOUNTS)]
        self._more = menu.addAction("", self.opened.emit)
        menu.addSeparator()
        self._sync = menu.addAction("&Sync now", lambda: bridge.ask(Client.sync))
        self._pause = menu.addAction("&Pause", lambda: bridge.ask(Client.pause))
        self._resume = menu.addAction("&Resume", lambda: bridge.ask(Client.resume))
        menu.addAction("S&earch…", self.search.emit)
        menu.addAction("&Open", self.opened.emit)
        menu.addSeparator()
        menu.addAction("&Quit", self.quit.emit)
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
            self._icon.show(look, f"{self._title}: {text}")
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
        left_out = len(view.accounts) - _MAX_ACCOUNTS
        names = iter(view.names(troubled_first=left_out > 0))
        for action in self._accounts:
            name = next(names, None)
            action.setVisible(name is not None)
            if name is not None:
                condition = view.conditions[name]
                state = f"{condition.label.lower()}, " if condition.look is not Look.SYNCED else ""
                text = f"{name}: {state}{view.synced(name, now)}"
                action.setText(self._literal(text))
                action.setIcon(state_icon(condition.look))
        self._more.setVisible(left_out > 0)
        self._more.setText(f"and {left_out:,} more…")
        paused = view.overview.paused
        self._sync.setEnabled(view.connected and bool(view.accounts) and not paused)
        for action, fits in (self._pause, not paused), (self._resume, paused):
            action.setVisible(fits)
            action.setEnabled(view.connected)
