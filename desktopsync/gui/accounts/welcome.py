"""The first run."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from desktopsync.gui.accounts.start import AddStart
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.archives import OpenCopy
from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.dialogs.importing import ImportForm
from desktopsync.gui.widgets.basic import STRETCH, Button, Glyph, Text, column, row
from desktopsync.text.language import tr


class Welcome(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        pitch = Text(tr("Keep a copy of your mail and documents on your own disk."), "title")
        pitch.setAlignment(Qt.AlignmentFlag.AlignCenter)
        start = Button(
            tr("Add account"), lambda: add_account(self.window(), bridge), "add", "primary"
        )
        start.setMinimumWidth(10 * self.fontMetrics().height())
        logo = row(STRETCH, Glyph("app", 96), STRETCH)
        old_mail = Button(tr("Import old mail"), partial(self._start, ImportForm), "save")
        existing = Button(tr("Open an existing copy"), partial(self._start, OpenCopy), "archive")
        closed = Text(tr("Locked out, or is the account gone? These need no login."), "muted")
        closed.setAlignment(Qt.AlignmentFlag.AlignCenter)
        action = row(STRETCH, start, STRETCH)
        others = column(closed, row(STRETCH, old_mail, existing, STRETCH), gap=12)
        self.setLayout(column(STRETCH, logo, pitch, action, 8, others, STRETCH, gap=24, margin=24))

    def _start(self, form: Callable[[QWidget, Bridge], Dialog]) -> None:
        if may_add(self.window()):
            form(self.window(), self._bridge).open()


def add_account(parent: QWidget, bridge: Bridge) -> None:
    if may_add(parent):
        AddStart(parent, bridge).open()


def may_add(parent: QWidget) -> bool:
    """The demo may not, and says why."""
    if not parent.window().property("sample"):
        return True
    detail = tr(
        "The demo forgets its accounts when it ends. To add your own, quit it and start the "
        "real app: run desktopsync, without the word demo."
    )
    dialog = Dialog(parent, tr("This is the demo"), detail, tr("OK"))
    dialog.cancel.hide()
    dialog.open()
    return False
