"""The foot of an archive's card: what it holds, and what can be done with it."""

from functools import partial

from PySide6.QtWidgets import QWidget

from desktopsync.core.status import AccountState, AccountStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.pages.card_actions import Actions
from desktopsync.gui.widgets.basic import Button, Text, row
from desktopsync.text import services
from desktopsync.text.language import tr


class ArchiveFoot(QWidget):
    def __init__(self, bridge: Bridge, name: str, actions: Actions) -> None:
        super().__init__()
        self._bridge = bridge
        self._held = Text(role="strong")
        browse = partial(bridge.library_wanted.emit, name)
        self._buttons = (
            Button(tr("Browse"), browse, "library", "quiet"),
            Button(tr("Import…"), actions.import_into, "save", "quiet"),
            Button(tr("Verify"), actions.verify, "history", "quiet"),
        )
        layout = row(self._held, *self._buttons, gap=0)
        layout.setStretch(0, 1)
        self.setLayout(layout)

    def refresh(self, account: AccountStatus) -> None:
        self._held.setText(services.held(account) or tr("Nothing in it yet"))
        usable = self._bridge.view.connected and account.status is not AccountState.DISABLED
        for button in self._buttons:
            button.setEnabled(usable)
