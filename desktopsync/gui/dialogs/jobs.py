"""Importing an export, and restoring a copy after a preview."""

import time
from contextlib import suppress
from functools import partial

from PySide6.QtWidgets import QComboBox, QWidget

from desktopsync.core.errors import BadInput
from desktopsync.core.status import AccountStatus, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form
from desktopsync.gui.dialogs.report import Awaited, ReportSummary, report_when_done
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import ElidedLine, column
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.ipc.restoring import to_write
from desktopsync.text import words
from desktopsync.text.language import joined, shown, tr

_EXPORTS = tr("Exports ({names});;All files (*)", names="*.zip *.tgz *.gz *.tar *.mbox *.lakebook")


class ImportForm(Form):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        title = tr("Import into {account}", account=name)
        super().__init__(parent, bridge, title, shown(errands.IMPORTS), tr("Import"))
        self._window, self._name = parent, name
        self._path = self.field(tr("File or folder"), required=True)
        self.add(self._path.browse_for(_EXPORTS, tr("File…")).browse_for(None, tr("Folder…")))

    def send(self) -> None:
        call = partial(Client.import_from, name=self._name, path=self._path.text)
        self.wait_for(tr("Looking at it…"), call, self._queued)

    def _queued(self, task: TaskStatus) -> None:
        if self.closed:
            self.bridge.ask(partial(_cancel, [task.id]))
        else:
            self.accept()
            report_when_done(self._window, self.bridge, [task])


class RestoreForm(SignInForm):
    width_in_lines = 40

    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        detail = joined(
            (tr("Upload a copy into an account, after a preview."), shown(errands.RESTORES))
        )
        super().__init__(parent, bridge, tr("Restore"), detail, tr("Preview"))
        self._window, self._previewed = parent, False
        self._looking: list[int] = []
        """The preview's tasks, while they run."""
        self._writes: list[str] = []
        names = list(bridge.view.accounts)
        others = [other for other in names if other != name]
        self._from, self._to = _choice(tr("From the copy of"), names), _choice(tr("Into"), names)
        self._from.addItem(tr("An account that is gone…"))
        self._from.setCurrentIndex(names.index(name) if others else len(names))
        self._to.setCurrentIndex(names.index([*others, name][0]))
        self._folder = self.field(tr("The folder of its copy"), "~/DesktopSync/NAME", required=True)
        self._results = ReportSummary()
        self.add(
            *(column(ElidedLine(c.accessibleName()), c, gap=5) for c in (self._from, self._to))
        )
        self.add(column(self._folder.browse_for(None), self._results, gap=16))
        for choice in self._from, self._to:
            choice.currentIndexChanged.connect(self._changed)
        self._folder.edit.textChanged.connect(self._changed)
        bridge.changed.connect(self._show_progress)
        self._changed()

    def send(self) -> None:
        if self._previewed:
            to = self._to.currentText()
            self.begin(partial(Client.begin_allow_restore, to=to, services=self._writes))
        else:
            self.wait_for(tr("Comparing both sides…"), self._call(dry_run=True), self._queued)

    def signed_in(self, account: AccountStatus | None) -> None:
        self.bridge.ask(
            self._call(dry_run=False), partial(report_when_done, self._window, self.bridge)
        )

    def done(self, result: int) -> None:
        self._drop_preview()
        super().done(result)

    def _call(self, *, dry_run: bool) -> partial[list[TaskStatus]]:
        origin = self._from.currentData() or self._folder.text
        to, writes = self._to.currentText(), None if dry_run else self._writes
        return partial(Client.restore, origin=origin, to=to, dry_run=dry_run, writes=writes)

    def _changed(self) -> None:
        self._previewed = False
        self._folder.setVisible(not self._from.currentData())
        self._results.hide()
        self.confirm.relabel(tr("Preview"))

    def _queued(self, tasks: list[TaskStatus]) -> None:
        self._looking = [task.id for task in tasks]
        if self.closed:
            self._drop_preview()
        else:
            Awaited(self, self.bridge, tasks, self._show)

    def _drop_preview(self) -> None:
        if self._looking:
            self.bridge.ask(partial(_cancel, self._looking))

    def _show_progress(self) -> None:
        queue = self.bridge.view.queue
        for task in [queue[id] for id in self._looking if id in queue][:1]:
            doing = words.progress(task, time.time()).capitalize()
            self.status.setText(
                tr("{doing}. {error}", doing=doing, error=shown(str(task.error or "")))
            )

    def _show(self, tasks: list[TaskStatus]) -> None:
        self._looking, self._previewed = [], all(task.report for task in tasks)
        self._writes = to_write(tasks)
        self._results.tell(tasks)
        self._results.show()
        self.confirm.relabel(tr("Restore") if self._previewed else tr("Preview"))
        self.set_busy(False)


def _choice(caption: str, names: list[str]) -> QComboBox:
    choice = QComboBox()
    choice.setAccessibleName(caption)
    for name in names:
        choice.addItem(name, name)
    return choice


def _cancel(tasks: list[int], client: Client) -> None:
    for task in tasks:
        with suppress(BadInput):  # it has ended
            client.cancel_task(task)
