"""Exporting a search, a folder or a selection."""

import os
import threading
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from PySide6.QtCore import QStandardPaths, Signal
from PySide6.QtWidgets import QGridLayout, QRadioButton, QWidget

from desktopsync.core import messages
from desktopsync.core.errors import Interrupted
from desktopsync.core.exporting import Exported, ExportProgress, Format
from desktopsync.core.hits import Kind
from desktopsync.core.messages import msg
from desktopsync.core.status import Fault
from desktopsync.export.names import numbered, own_name
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs.base import Dialog, Form
from desktopsync.gui.dialogs.opening import reveal
from desktopsync.gui.widgets.basic import Notice, Text
from desktopsync.ipc.client import Client
from desktopsync.text import exporting
from desktopsync.text.language import shown, tr

_CHOICES: list[tuple[Format, str, str, str]] = [
    ("pdf", ".pdf", msg("One PDF"), msg("To read, print or pass on. It has no attachments.")),
    ("pdf", "", msg("A PDF for each"), msg("A folder of them, named by date and subject.")),
    (
        "attachments",
        "",
        msg("Only the attachments"),
        msg("A folder of the attached files, such as invoices for an accountant."),
    ),
    (
        "eml",
        "",
        msg("A file for each message (.eml)"),
        msg("Whole messages in their folders. Any mail program opens them."),
    ),
    (
        "mbox",
        ".mbox",
        msg("One mailbox file (.mbox)"),
        msg("To move mail into Thunderbird, Apple Mail or DesktopSync."),
    ),
    ("ics", ".ics", msg("Events (.ics)"), msg("One file that any calendar program imports.")),
    ("vcf", ".vcf", msg("Contacts (.vcf)"), msg("One file that any address book imports.")),
]
_FIRST: dict[Kind, Format] = {"event": "ics", "contact": "vcf"}
_NAMED_FAILURES = 3


class ExportForm(Form):
    width_in_lines = 52
    _progressed = Signal(object)

    def __init__(
        self,
        parent: QWidget,
        bridge: Bridge,
        query: str = "",
        paths: Sequence[str] | None = None,
        *,
        name: str = "",
        kind: Kind = "mail",
    ) -> None:
        """`name` is suggested for the file, and `kind` decides the format that is ticked."""
        if paths is None:
            detail = tr("Everything in the list is exported. Your copy stays as it is.")
        else:
            items = messages.count(len(paths), "item")
            detail = tr("You selected {items}. Your copy stays as it is.", items=items)
        super().__init__(parent, bridge, tr("Export"), detail, tr("Export"))
        self._window, self._query, self._paths = parent, query, paths
        self._cancelled = threading.Event()
        self._ticks = {QRadioButton(shown(choice[2])): choice for choice in _CHOICES}
        grid = QGridLayout()
        grid.setSpacing(12)
        grid.setColumnStretch(1, 1)
        for at, (tick, choice) in enumerate(self._ticks.items()):
            tick.setAccessibleDescription(meaning := shown(choice[3]))
            grid.addWidget(tick, at, 0)
            grid.addWidget(Text(meaning, "muted"), at, 1)
        self.add(grid)
        first = _FIRST.get(kind, "pdf" if paths else "mbox")
        next(tick for tick, choice in self._ticks.items() if choice[0] == first).setChecked(True)
        self._name = self.field(tr("Name"), required=True)
        self._name.edit.setText(own_name(name.replace("/", " ")) if name else tr("Export"))
        self._folder = self.field(tr("Save in"), required=True).browse_for(None)
        documents = QStandardPaths.writableLocation(
            QStandardPaths.StandardLocation.DocumentsLocation
        )
        self._folder.edit.setText(str(Path(documents) if os.path.isdir(documents) else Path.home()))
        self.add(self._name, self._folder)
        self._progressed.connect(self._show_progress)

    def send(self) -> None:
        format, ending, *_ = next(c for tick, c in self._ticks.items() if tick.isChecked())
        start = self._name.text.replace("/", " ").replace("\\", " ").removesuffix(f".{format}")
        name, folder = own_name(start + ending), Path.home() / os.path.expanduser(self._folder.text)
        query, paths, cancelled = self._query, self._paths, self._cancelled

        def progress(now: ExportProgress) -> None:
            if cancelled.is_set():
                raise Interrupted(msg("The export was cancelled."))
            with suppress(RuntimeError):  # the dialog has gone this moment
                self._progressed.emit(now)

        def export(client: Client) -> Exported:
            places = (folder / numbered(name, number) for number in count(1))
            to = next(place for place in places if not os.path.lexists(place))
            return client.export(query, format, to, paths, progress)

        self.bar.set_share(None)
        self.wait_for(tr("Looking at it…"), export, lambda result: self._ended(result, format))

    def done(self, result: int) -> None:
        self._cancelled.set()
        super().done(result)

    def _show_progress(self, now: ExportProgress) -> None:
        self.status.setText(shown(exporting.doing(now)))
        self.bar.set_share(now.done / now.total if now.done < now.total else None)

    def _ended(self, result: Exported, format: Format) -> None:
        """Also after a cancel that came too late."""
        if not result.path and not self.closed:
            lines = *exporting.remarks(result), *exporting.faults(result, _NAMED_FAILURES)
            self.fail(Fault("", exporting.outcome(result, format), "\n".join(map(shown, lines))))
        elif result.path:
            if not self.closed:
                self.accept()
            ExportResult(self._window, self.bridge, result, format).open()


class ExportResult(Dialog):
    def __init__(self, parent: QWidget, bridge: Bridge, result: Exported, format: Format) -> None:
        title = tr("Exported") if result.complete else tr("Exported, but not everything")
        detail = shown(exporting.outcome(result, format))
        super().__init__(parent, title, detail, tr("Show in folder"))
        self._bridge, self._path = bridge, result.path
        self.cancel.relabel(tr("Close"))
        for remark in exporting.remarks(result):
            self.body.addWidget(Text(shown(remark)))
        if faults := [*map(shown, exporting.faults(result, _NAMED_FAILURES))]:
            self.body.addWidget(notice := Notice())
            notice.tell(Fault("", faults[0], "\n".join(faults[1:])))

    def submit(self) -> None:
        path, bridge = self._path, self._bridge

        def show(folder: Path | None) -> None:
            if folder and (fault := open_path(str(folder))):
                bridge.refused.emit(fault)

        bridge.ask(lambda _: Path(path) if os.path.isdir(path) else reveal(path), show)
        self.accept()
