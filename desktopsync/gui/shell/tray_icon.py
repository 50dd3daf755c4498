"""The icon in the tray. It has no words of its own, so it can show before the language is known."""

import sys
from functools import cache

from PySide6.QtCore import QObject, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QPainter, QPixmap
from PySide6.QtSvg import QSvgRenderer
from PySide6.QtWidgets import QMenu, QSystemTrayIcon

from desktopsync.config.profile import RESOURCES

_LOOK_FOR_HOST_MS = 2_000
_SIDES = 16, 22, 32, 44, 64


class TrayIcon(QObject):
    clicked = Signal()
    message_clicked = Signal()

    def __init__(self) -> None:
        super().__init__()
        self.menu = QMenu()  # some hosts ask only once whether there is one
        self.item = self._new_item(picture("waiting"), "DesktopSync")
        self._search = QTimer(self)
        self._search.timeout.connect(self._look_for_host)
        if not self.is_seen():
            self._search.start(_LOOK_FOR_HOST_MS)

    def is_seen(self) -> bool:
        return QSystemTrayIcon.isSystemTrayAvailable()

    def show(self, look: str, tip: str) -> None:
        self.item.setIcon(picture(look))
        self.item.setToolTip(tip)

    def hide(self) -> None:
        self._search.stop()
        self.item.hide()

    def _new_item(self, image: QIcon, tip: str) -> QSystemTrayIcon:
        item = QSystemTrayIcon(image, self)
        item.setToolTip(tip)
        item.setContextMenu(self.menu)
        item.activated.connect(self._activated)
        item.messageClicked.connect(self.message_clicked)
        item.show()
        return item

    def _look_for_host(self) -> None:
        """Qt picks the protocol when an item is made, so a host that is late needs a new one."""
        if self.is_seen():
            self.hide()
            self.item.deleteLater()
            self.item = self._new_item(self.item.icon(), self.item.toolTip())

    def _activated(self, reason: QSystemTrayIcon.ActivationReason) -> None:
        # On macOS every click opens the menu.
        if reason is QSystemTrayIcon.ActivationReason.Trigger and sys.platform != "darwin":
            self.clicked.emit()


@cache
def picture(look: str) -> QIcon:
    """Drawn at each size, since a StatusNotifierItem host is sent only those that exist."""
    result, drawing = QIcon(), QSvgRenderer(str(RESOURCES / "icons" / f"state-{look}.svg"))
    for side in _SIDES:
        pixmap = QPixmap(side, side)
        pixmap.fill(QColor(0, 0, 0, 0))
        with QPainter(pixmap) as painter:
            drawing.render(painter)
        result.addPixmap(pixmap)
    return result
