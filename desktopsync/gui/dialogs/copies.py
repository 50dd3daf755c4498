"""Finding, moving and removing an account's copy."""

import os
import threading
from functools import partial
from pathlib import Path

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QPlainTextEdit, QRadioButton, QWidget

from desktopsync.core.errors import Interrupted
from desktopsync.core.messages import msg
from desktopsync.core.status import AccountState, AccountStatus, Fault
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs.archives import STOP_SYNCING, WHAT_STAYS
from desktopsync.gui.dialogs.base import Dialog, Form, browse, tell_only_copies
from desktopsync.gui.widgets.basic import Button, Notice, column, explained, restyle
from desktopsync.ipc import copies
from desktopsync.ipc.client import Client
from desktopsync.mirror.places import is_empty
from desktopsync.text.language import tr

_SHOW_EVERY_MS = 200


class FindCopy(Form):
    def __init__(self, parent: QWidget, bridge: Bridge, account: AccountStatus) -> None:
        title = tr("Find the copy of {name}", name=account.name)
        detail = tr(
            "If you moved it from {folder}, choose where it is now. Syncing goes on from there.",
            folder=account.folder,
        )
        super().__init__(parent, bridge, title, detail, tr("Use this folder"))
        self._account = account
        self._folder = self.field(tr("Folder"), required=True).browse_for(None)
        self.add(self._folder)

    def send(self) -> None:
        call = partial(Client.find_copy, name=self._account.name, folder=self._folder.text)
        self.wait_for(tr("Checking the folder…"), call, self._found)

    def _found(self, _: None) -> None:
        if self._account.status is not AccountState.DISABLED and not self._account.archive:
            self.bridge.ask(partial(Client.sync, name=self._account.name))
        if not self.closed:
            self.accept()


class MoveCopy(Form):
    """Closing it stops the move."""

    def __init__(self, parent: QWidget, bridge: Bridge, account: AccountStatus) -> None:
        title = tr("Move the copy of {name}", name=account.name)
        detail = tr(
            "Everything in {folder} goes to the new folder, and is checked there before the old "
            "one is deleted. If you stop, choose the same folder later to carry on.",
            folder=account.folder,
        )
        super().__init__(parent, bridge, title, detail, tr("Move"))
        self._window, self._account = parent, account
        self._folder = self.field(tr("New folder"), required=True)
        choose = Button(tr("Choose…"), lambda: browse(self, title, "", None, self._take))
        self.add(self._folder.beside(choose))
        self._latest, self._stopped = copies.MoveProgress("waiting"), threading.Event()
        self._ticker = QTimer(self)
        self._ticker.timeout.connect(self._show_progress)
        self._ticker.start(_SHOW_EVERY_MS)

    def send(self) -> None:
        def note(progress: copies.MoveProgress) -> None:
            if self._stopped.is_set():
                raise Interrupted(msg("The move was stopped."))
            self._latest = progress

        self._latest = copies.MoveProgress("waiting")
        call = partial(
            Client.move, name=self._account.name, folder=self._folder.text, progress=note
        )
        self.wait_for(copies.doing(self._latest), call, partial(self._moved, self._folder.text))

    def done(self, result: int) -> None:
        self._stopped.set()
        super().done(result)

    def _take(self, chosen: str) -> None:
        """A disk, or a folder with other things in it, gets a folder for the copy."""
        folder = Path(chosen)
        if not (is_empty(folder) or (folder / ".desktopsync").exists()) or os.path.ismount(folder):
            folder /= Path(self._account.folder).name
        self._folder.edit.setText(str(folder))

    def _show_progress(self) -> None:
        latest = self._latest
        self.status.setText(copies.doing(latest))
        self.bar.set_share(latest.done / latest.total if latest.total else None)

    def _moved(self, folder: str, left: copies.Leftovers) -> None:
        if not self.closed:
            self.accept()
        title = tr("The copy is in {folder}", folder=folder)
        said = tr("Every file was checked, and the old copy is deleted.") if left.folder else ""
        _tell(
            self._window, self.bridge, title, copies.not_moved(left) if left.count else said, left
        )


class RemoveAccount(Form):
    def __init__(self, parent: QWidget, bridge: Bridge, account: AccountStatus) -> None:
        detail = tr("The copy is in {folder}.", folder=account.folder)
        title = tr("Remove {name}?", name=account.name)
        super().__init__(parent, bridge, title, detail, tr("Remove"))
        self._window, self._name = parent, account.name
        self._close = QRadioButton(STOP_SYNCING)
        keep = QRadioButton(tr("Remove it, and keep the files"))
        self._erase = QRadioButton(tr("Erase the copy for good"))
        if not account.archive:
            self.add(explained(self._close, WHAT_STAYS))
        self.add(explained(keep, tr("They cannot be searched here until you open the copy again.")))
        self._only = Notice("warning")
        self.add(column(self._erase, self._only, gap=12))
        self._only_copies: int | None = None
        (keep if account.archive else self._close).setChecked(True)
        for choice in self._close, self._erase:
            choice.toggled.connect(self._show_choice)
        self._show_choice()
        bridge.ask(partial(Client.only_copies, name=account.name), self._counted, self._not_counted)

    def send(self) -> None:
        erase = self._erase.isChecked()
        self.cancel.setEnabled(False)  # it cannot be taken back
        if self._close.isChecked():
            close = partial(Client.close_account, name=self._name)
            self.wait_for(tr("Stopping…"), close, lambda _: self._removed(None))
        else:
            call = partial(Client.remove, name=self._name, erase=erase)
            self.wait_for(tr("Erasing…") if erase else tr("Removing…"), call, self._removed)

    def fail(self, fault: Fault) -> None:
        if self.closed:
            self.bridge.refused.emit(fault)
        else:
            self.cancel.setEnabled(True)
            super().fail(fault)

    def _counted(self, number: int) -> None:
        self._only_copies = number
        if not self.closed and self._fields.isEnabled():
            self._show_choice()

    def _not_counted(self, fault: Fault) -> None:
        if not self.closed:
            self.error.tell(fault)

    def _show_choice(self) -> None:
        """Nothing can be erased until the person has been told what would be lost."""
        erasing = self._erase.isChecked()
        tell_only_copies(self._only, (erasing and self._only_copies) or 0)
        self.confirm.setEnabled(not erasing or self._only_copies is not None)
        keeping = tr("Stop syncing") if self._close.isChecked() else tr("Remove")
        self.confirm.relabel(tr("Remove and erase") if erasing else keeping)
        restyle(self.confirm, "role", "danger" if erasing else "primary")

    def _removed(self, left: copies.Leftovers | None) -> None:
        if not self.closed:
            self.accept()
        if left and left.count:
            title = tr("{name} is removed", name=self._name)
            _tell(self._window, self.bridge, title, copies.not_erased(left), left)


def _tell(window: QWidget, bridge: Bridge, title: str, detail: str, left: copies.Leftovers) -> None:
    def open_folder() -> None:
        if fault := open_path(left.folder):
            bridge.refused.emit(fault)

    dialog = Dialog(window, title, detail, tr("OK"))
    dialog.cancel.hide()
    if left.count:
        files = QPlainTextEdit("\n".join(p.removeprefix(left.folder + os.sep) for p in left.paths))
        files.setReadOnly(True)
        files.setTabChangesFocus(True)
        files.setAccessibleName(tr("Files that stay"))
        files.setFixedHeight(8 * files.fontMetrics().height())
        dialog.body.addWidget(files)
        dialog.footer.insertWidget(0, Button(tr("Open folder"), open_folder, "folder", "quiet"))
    dialog.open()
