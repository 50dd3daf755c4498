"""Importing: what and where to, and then its progress."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from PySide6.QtWidgets import QComboBox, QWidget

from desktopsync.core.errors import SyncError
from desktopsync.core.old_mail import OldMail
from desktopsync.core.status import AccountState, Fault, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form
from desktopsync.gui.dialogs.import_sources import Sources
from desktopsync.gui.dialogs.naming import Naming
from desktopsync.gui.dialogs.report import Awaited, ReportDialog, cancel_tasks, report_when_done
from desktopsync.gui.dropping import Drops
from desktopsync.gui.widgets.basic import Button, ElidedLine, column, row
from desktopsync.ipc.calling import absolute
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import tr


class ImportForm(Form):
    """With no `name`, it proposes a new archive. Closing it leaves a running import to go on."""

    width_in_lines = 40

    def __init__(
        self, parent: QWidget, bridge: Bridge, name: str = "", paths: Sequence[str] = ()
    ) -> None:
        detail = tr(
            "A Google Takeout, an Outlook file, a mail program's folder, an mbox, or calendar and "
            "contact files, also zipped. No login is needed, and your files are only read."
        )
        super().__init__(parent, bridge, tr("Import old mail"), detail, tr("Import"))
        self._window = parent
        self._tasks: list[TaskStatus] = []
        self._made = ""
        """The archive that was added for this import."""
        self._made_folder = False
        self.sources = Sources()
        self.sources.add(paths)
        self._into = QComboBox()
        self._into.setAccessibleName(tr("Import into"))
        self._into.addItem(tr("A new archive"), "")
        for account in bridge.view.accounts.values():
            if account.status is not AccountState.DISABLED:
                self._into.addItem(account.name, account.name)
        self._naming = Naming(self, tr("Archive name"), tr("Old mail"))
        into = row(
            column(ElidedLine(tr("Import into")), self._into, gap=5), self._naming.name, gap=12
        )
        for place in range(2):
            into.setStretch(place, 1)
        self.add(self.sources)
        self.add(into)
        self.add(self._naming.folder)
        self._into.currentIndexChanged.connect(self._show_naming)
        self._into.setCurrentIndex(max(0, self._into.findData(name)))
        self._stop = Button(tr("Stop"), self._stop_tasks)
        self.footer.insertWidget(0, self._stop)
        self.footer.insertStretch(1)
        self._stop.hide()
        Drops(self, self._dropped)
        if not paths:
            bridge.ask(Client.old_mail, self._offer)

    def send(self) -> None:
        if not (paths := self.sources.chosen()):
            remedy = tr("Add a file or a folder, or tick one in the list.")
            self.error.tell(Fault("BadInput", tr("Nothing is chosen to import."), remedy))
            return
        if name := self._into.currentData():
            self._made, call = "", partial(Client.import_all, name=name, paths=paths)
        else:
            self._made = self._naming.name.text
            call = partial(self._into_new_archive, self._naming.folder.text, paths)
        self.bar.set_share(None)
        self.wait_for(tr("Looking at it…"), call, self._queued)

    def done(self, result: int) -> None:
        super().done(result)
        if self._tasks:
            report_when_done(self._window, self.bridge, self._tasks)

    def _offer(self, found: list[OldMail]) -> None:
        if not self.closed:
            self.sources.offer(found)

    def _dropped(self, paths: list[str]) -> None:
        if self._fields.isEnabled():
            self.sources.add(paths)

    def _show_naming(self) -> None:
        for field in self._naming.name, self._naming.folder:
            field.setVisible(not self._into.currentData())

    def _queued(self, tasks: list[TaskStatus]) -> None:
        if self.closed:
            forget = partial(self.bridge.ask, self._forget_if_empty)
            self.bridge.ask(partial(cancel_tasks, [task.id for task in tasks]), lambda _: forget())
            return
        self._tasks = tasks
        self.status.setText(words.activity(tasks[0]).capitalize())
        self._show_running(True)
        self.bridge.changed.connect(self._show_progress)
        self._show_progress()
        Awaited(self, self.bridge, tasks, self._ended)

    def _show_running(self, running: bool) -> None:
        for part in self._fields, self.confirm:
            part.setVisible(not running)
        self._stop.setVisible(running)
        self.cancel.relabel(tr("Go on in the background") if running else tr("Cancel"))
        self.cancel.setFocus()

    def _show_progress(self) -> None:
        queue = self.bridge.view.queue
        if left := [queue[task.id] for task in self._tasks if task.id in queue]:
            foremost = max(left, key=lambda task: task.done)
            said = words.progress(foremost, time.time())
            self.status.setText(tr("{name}: {state}", name=foremost.account, state=said))
            shares = sum(task.done / task.total for task in left if task.total)
            share = (len(self._tasks) - len(left) + shares) / len(self._tasks)
            self.bar.set_share(share or None)

    def _stop_tasks(self) -> None:
        self.bridge.ask(partial(cancel_tasks, [task.id for task in self._tasks]))

    def _ended(self, tasks: list[TaskStatus]) -> None:
        if self.closed:
            return
        self._tasks = []
        self.bridge.changed.disconnect(self._show_progress)
        self.bridge.ask(self._forget_if_empty, partial(self._conclude, tasks))

    def _conclude(self, tasks: list[TaskStatus], forgotten: bool) -> None:
        if self.closed:
            return
        if (fault := tasks[0].error) and all(task.error for task in tasks):
            if self._made and not forgotten:  # another try goes on in it
                self._into.addItem(self._made, self._made)
                self._into.setCurrentIndex(self._into.count() - 1)
            self._show_running(False)
            self.fail(fault)
        else:
            self.accept()
            ReportDialog(self._window, self.bridge, tasks).open()

    def _into_new_archive(self, folder: str, paths: list[str], client: Client) -> list[TaskStatus]:
        folder = folder or client.folder_for(self._made)
        self._made_folder = not os.path.lexists(absolute(folder) or "")
        self._made = client.add_archive(self._made, folder).name
        try:
            return client.import_all(self._made, paths)
        except SyncError:
            self._forget_if_empty(client)
            raise

    def _forget_if_empty(self, client: Client) -> bool:
        """Its files are counted, since an import that was cut short has reported no total."""
        with suppress(SyncError):  # the import's own error says more
            if self._made and not client.only_copies(self._made):
                client.remove(self._made, erase=self._made_folder)
                return True
        return False
