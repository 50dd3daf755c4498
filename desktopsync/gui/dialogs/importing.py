"""Importing an export."""

from functools import partial

from PySide6.QtWidgets import QWidget

from desktopsync.core.status import TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.base import Form
from desktopsync.gui.dialogs.report import cancel_tasks, report_when_done
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text.language import shown, tr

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
            self.bridge.ask(partial(cancel_tasks, [task.id]))
        else:
            self.accept()
            report_when_done(self._window, self.bridge, [task])
