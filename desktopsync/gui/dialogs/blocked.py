"""Help for a sign-in that the browser blocks, with the text to send to an administrator."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.widgets.basic import STRETCH, Button, Text, row
from desktopsync.text import sign_in
from desktopsync.text.language import shown, tr


class BlockedHelp(Dialog):
    """With `advice`, to accept it is to ask for another try."""

    width_in_lines = 40

    def __init__(
        self, parent: QWidget, title: str, advice: Sequence[str], for_admin: Sequence[str]
    ) -> None:
        super().__init__(parent, title, "", tr("Sign in again") if advice else tr("Close"))
        self._detail.hide()
        self.cancel.relabel(tr("Close"))
        self.cancel.setVisible(bool(advice))
        for line in advice:
            self.body.addWidget(text := Text(shown(line)))
            text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        if for_admin:
            self._add_request("\n\n".join(map(shown, for_admin)))

    def _add_request(self, text: str) -> None:
        request = QPlainTextEdit(text)
        request.setReadOnly(True)
        request.setTabChangesFocus(True)
        request.setAccessibleName(tr("Text for your administrator"))
        request.setFixedHeight(12 * self.fontMetrics().height())
        copy = Button(tr("Copy the text"), lambda: QGuiApplication.clipboard().setText(text))
        self.body.addWidget(Text(shown(sign_in.FOR_ADMIN), "strong"))
        self.body.addWidget(request)
        self.footer.insertLayout(0, row(copy, STRETCH))
