"""The tray app: its icon, its notifications, and a window from when one is first wanted."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QApplication

from desktopsync.config.profile import Profile
from desktopsync.core.language import tr
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.notify import Notifier
from desktopsync.gui.tray import Tray
from desktopsync.gui.tray_icon import TrayIcon

if TYPE_CHECKING:
    from desktopsync.gui.window import Window


class App:
    def __init__(
        self,
        profile: Profile,
        engine_command: Sequence[str] | None,
        *,
        icon: TrayIcon | None = None,
        sample: bool = False,
        hidden: bool = False,
    ) -> None:
        self._title = tr("DesktopSync (sample data)") if sample else "DesktopSync"
        self._sample = sample
        self.icon = icon or TrayIcon()
        self.bridge = Bridge(profile, engine_command)
        self.tray = Tray(self.bridge, self.icon, self._title)
        notifier = Notifier(lambda title, detail: self.icon.item.showMessage(title, detail))
        self.bridge.changed.connect(lambda: notifier.follow(self.bridge.view))
        self.tray.opened.connect(self.present)
        self.tray.search.connect(lambda: self.window.find_something())
        self.tray.quit.connect(self.quit)
        self.bridge.start()
        if not hidden:
            self.present()

    @cached_property
    def window(self) -> "Window":
        from desktopsync.gui.window import Window

        window = Window(self.bridge, self.icon.is_seen, sample=self._sample)
        window.setWindowTitle(self._title)
        window.quit.connect(self.quit)
        return window

    def present(self) -> None:
        self.window.present()

    def quit(self) -> None:
        QApplication.exit(0)  # quit() would ask the window, which may refuse

    def close(self) -> None:
        if "window" in vars(self):
            self.window.hide()
        self.icon.hide()
        QApplication.processEvents()
        self.bridge.stop()
