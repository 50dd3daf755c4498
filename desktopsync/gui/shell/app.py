"""The tray app: its icon, its notifications, and a window from when one is first wanted."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from PySide6.QtNetwork import QNetworkInformation
from PySide6.QtWidgets import QApplication

from desktopsync.config.profile import Profile
from desktopsync.core import settings
from desktopsync.core.status import Fault, Overview
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.shell.news import News
from desktopsync.gui.shell.notify import Notifier
from desktopsync.gui.shell.tray import Tray
from desktopsync.gui.shell.tray_icon import TrayIcon
from desktopsync.gui.widgets import theme
from desktopsync.text.language import tr

if TYPE_CHECKING:
    from desktopsync.gui.shell.window import Window


class App:
    def __init__(
        self,
        profile: Profile,
        engine_command: Sequence[str] | None,
        *,
        icon: TrayIcon | None = None,
        chosen: settings.App | None = None,
        sample: bool = False,
        hidden: bool = False,
    ) -> None:
        """`chosen` holds until an engine answers."""
        self._title = tr("DesktopSync (sample data)") if sample else "DesktopSync"
        self._sample = sample
        self.icon = icon or TrayIcon()
        self.bridge = Bridge(profile, engine_command)
        self.bridge.view.overview = Overview(app=chosen or settings.App())
        self.bridge.start()
        self.notifier = Notifier(self.icon)
        self.notifier.opened.connect(self._open)
        self.tray = Tray(self.bridge, self.icon, self.notifier, self._title)
        self.tray.opened.connect(self.present)
        self.tray.page_wanted.connect(self._show_page)
        self.tray.quit.connect(self.quit)
        self.bridge.changed.connect(self._follow)
        self.bridge.refused.connect(self._show_refusal)
        self._follow()
        self._watch_network()
        if not hidden:
            self.present()

    @cached_property
    def window(self) -> "Window":
        from desktopsync.gui.shell.window import Window

        self.bridge.refused.disconnect(self._show_refusal)  # the window listens for itself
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

    def _follow(self) -> None:
        theme.apply(self.bridge.view.overview.app.theme)
        self.notifier.follow(self.bridge.view)

    def _watch_network(self) -> None:
        if QNetworkInformation.loadBackendByFeatures(QNetworkInformation.Feature.Metered):
            network = QNetworkInformation.instance()
            network.isMeteredChanged.connect(self.bridge.set_metered)
            self.bridge.set_metered(network.isMetered())

    def _show_page(self, name: str) -> None:
        if name == "changes":  # of every account, whichever was looked at last
            self.window.show_changes()
        else:
            self.window.show_page(name)

    def _open(self, news: News) -> None:
        if news.change:
            self.window.show_changes(id=news.change)
        elif news.account:
            self.window.show_problem(news.account, news.problem)
        else:
            self.window.show_page(news.page)

    def _show_refusal(self, fault: Fault) -> None:
        self.present()
        self.bridge.refused.emit(fault)
