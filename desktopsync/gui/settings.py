"""The Settings page."""

from PySide6.QtWidgets import QWidget

from desktopsync.gui.bridge import Bridge


class SettingsPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge

    def refresh(self, now: float) -> None:
        pass
