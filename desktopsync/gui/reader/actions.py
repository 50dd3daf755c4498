"""What the reading pane hands to the desktop, the disk and the engine."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QStandardPaths, QUrl, Signal
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QWidget

from desktopsync.core.hits import Hit
from desktopsync.core.messages import count
from desktopsync.core.shown import Part
from desktopsync.core.status import Fault, TaskStatus
from desktopsync.export.names import own_name
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.base import Dialog, ask_where_to_save, browse
from desktopsync.gui.dialogs.report import Awaited
from desktopsync.gui.dialogs.undo import put_back_file
from desktopsync.gui.widgets.basic import ElidedLine, Text
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text import hits
from desktopsync.text.language import joined, shown, tr


class Actions(QObject):
    noticed = Signal(object, str)

    def __init__(self, pane: QWidget, bridge: Bridge) -> None:
        super().__init__(pane)
        self._pane, self._bridge = pane, bridge
        usual = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DownloadLocation)
        self._folder = usual if Path(usual).is_dir() else str(Path.home())

    def open(self, hit: Hit, part: Part = ()) -> None:
        def find(client: Client) -> Path | None:
            if not part:
                return opening.to_open(hit.path, hit.kind == "mail")
            [file] = client.save_attachments(hit.path, opening.new_folder(), part[-1:], part[:-1])
            return opening.to_open(file)

        self._bridge.ask(find, self._hand_over, self._fail)

    def reveal(self, hit: Hit) -> None:
        self._bridge.ask(lambda _: opening.reveal(hit.path), self._hand_over, self._fail)

    def save(self, hit: Hit, part: Part, name: str) -> None:
        copies = [account.folder for account in self._bridge.view.accounts.values()]

        def write(to: str, client: Client) -> list[str]:
            with tempfile.TemporaryDirectory(dir=opening.scratch().name) as folder:
                [file] = client.save_attachments(hit.path, folder, part[-1:], part[:-1])
                opening.save_as(file, to, copies)
            return [to]

        def save_as(to: str) -> None:
            self._folder = str(Path(to).parent)
            self._bridge.ask(partial(write, to), partial(self._saved, self._folder), self._fail)

        ask_where_to_save(self._pane, str(Path(self._folder, own_name(name))), save_as)

    def save_all(self, hit: Hit, part: Part) -> None:
        def save_in(folder: str) -> None:
            self._folder = folder
            self._bridge.ask(
                lambda client: client.save_attachments(hit.path, folder, None, part),
                partial(self._saved, folder),
                self._fail,
            )

        browse(self._pane, tr("Save in which folder?"), self._folder, None, save_in)

    def follow(self, address: str, misleading: bool) -> None:
        def go() -> None:
            if not QDesktopServices.openUrl(QUrl(address)):
                self._fail(Fault("", tr("No program here opens this link."), address))

        if misleading:
            _ask_about_link(self._pane.window(), address, go)
        else:
            go()

    def put_back(self, hit: Hit) -> None:
        detail = tr(
            "“{title}” goes back to {account}. Nothing is deleted, and whatever is replaced "
            "stays in the copy.",
            title=hits.title(hit)[:120],
            account=hit.account,
        )
        window, title = self._pane.window(), tr("Put it back?")
        put_back_file(window, self._bridge, title, detail, hit.path, self._await).open()

    def _hand_over(self, path: Path | None) -> None:
        refused = open_path(str(path)) if path else None
        self._fail(None)
        if path:
            self._bridge.ask(lambda _: opening.check_opened(path, not refused), failed=self._fail)

    def _saved(self, folder: str, files: list[str]) -> None:
        what = Path(files[0]).name if len(files) == 1 else count(len(files), "file")
        self.noticed.emit(Fault("", tr("Saved: {what}", what=what), folder), "info")

    def _fail(self, fault: Fault | None) -> None:
        self.noticed.emit(fault, "error")

    def _await(self, tasks: list[TaskStatus]) -> None:
        self.noticed.emit(
            Fault("", tr("Putting it back…"), tr("Its progress is in the queue.")), "info"
        )
        Awaited(self._pane, self._bridge, tasks, self._ended)

    def _ended(self, tasks: list[TaskStatus]) -> None:
        findings = [f for task in tasks if task.report for f in task.report.findings]
        said = joined([errands.outcome(tasks), *(shown(f.detail) for f in findings if f.detail)])
        well = errands.went_well(tasks)
        account = tasks[0].account
        news = (
            tr("Put back in {account}", account=account) if well else tr("It could not be put back")
        )
        self.noticed.emit(Fault("", news, said[0].upper() + said[1:]), "info" if well else "error")


def _ask_about_link(window: QWidget, address: str, go: Callable[[], None]) -> None:
    detail = tr("Its text names one address, but it leads to this one:")
    dialog = Dialog(window, tr("Open this link?"), detail, tr("Open"))
    url = QUrl(address)
    site = url.host(QUrl.ComponentFormattingOption.EncodeUnicode) or url.path()
    dialog.body.addWidget(Text(site if len(site) < 45 else f"…{site[-44:]}", "name"))
    dialog.body.addWidget(ElidedLine(address[:500], "muted"))
    dialog.accepted.connect(go)
    dialog.open()
    dialog.cancel.setFocus()
    dialog.cancel.setDefault(True)
