"""Notifications: one for each cause, replaced in place and closed once it is fixed."""

import sys
import time
from collections.abc import Callable
from functools import cached_property
from typing import Protocol

from PySide6.QtCore import QObject, Signal

from desktopsync.gui.shell.news import News, NewsTracker
from desktopsync.gui.shell.tray_icon import TrayIcon, picture
from desktopsync.gui.view import EngineView


class _Screen(Protocol):
    def show(self, cause: str, title: str, detail: str, look: str) -> None: ...
    def close(self, cause: str) -> None: ...


class Notifier(QObject):
    opened = Signal(object)
    """The News that was clicked."""
    _clicked = Signal(str)

    def __init__(self, icon: TrayIcon) -> None:
        super().__init__()
        self.snoozed_until = 0.0
        self._icon = icon
        self._tracker = NewsTracker()
        self._held: dict[str, News] = {}
        """What is still true when a snooze ends is announced then."""
        self._shown: dict[str, News] = {}
        self._clicked.connect(self._open)

    def snooze(self, seconds: float) -> None:
        self.snoozed_until = time.time() + seconds

    def follow(self, view: EngineView) -> None:
        for cause, news in self._tracker.follow(view).items():
            if news:
                self._held[cause] = news
            else:
                self._held.pop(cause, None)
                if self._shown.pop(cause, None):
                    self._screen.close(cause)
        if view.overview.app.notifications and time.time() >= self.snoozed_until:
            for cause, news in self._held.items():
                self._screen.show(cause, news.title, news.detail, news.look)
            self._shown |= self._held
            self._held = {}

    def _open(self, cause: str) -> None:
        if news := self._shown.get(cause):
            self.opened.emit(news)

    @cached_property
    def _screen(self) -> _Screen:
        if sys.platform == "linux":
            from desktopsync.gui.shell.notify_bus import Bus

            return Bus(self._clicked.emit)
        return _Balloon(self._icon, self._clicked.emit)


class _Balloon:
    """Qt's own, for macOS and Windows. It cannot be withdrawn, and a click means the latest."""

    def __init__(self, icon: TrayIcon, clicked: Callable[[str], object]) -> None:
        self._icon, self._latest = icon, ""
        icon.message_clicked.connect(lambda: clicked(self._latest))

    def show(self, cause: str, title: str, detail: str, look: str) -> None:
        self._latest = cause
        self._icon.item.showMessage(title, detail, picture(look))

    def close(self, cause: str) -> None:
        pass
