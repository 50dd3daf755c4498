"""The chosen hit: its preview, and what can be done with it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QFrame

from desktopsync.core.hits import Hit, HitPreview
from desktopsync.core.status import Fault, TaskStatus
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.dialogs import opening
from desktopsync.gui.dialogs.report import Awaited
from desktopsync.gui.dialogs.undo import put_back_file
from desktopsync.gui.dialogs.versions import open_versions
from desktopsync.gui.latest import Latest
from desktopsync.gui.pages.search_preview import Reader
from desktopsync.gui.widgets.basic import STRETCH, Button, Text, column, row
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text import hits
from desktopsync.text.language import joined, shown, tr

_NOT_OPENED = tr("This type of file could run as a program, so it is only shown in its folder.")


class ReadingPane(QFrame):
    noticed = Signal(object, str)
    """News for the person, and its tone."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge, self._previews = bridge, Latest(bridge)
        self._hit: Hit | None = None
        self._query = ""
        self.reader = Reader()
        self._open = Button(tr("Open"), self.open, "open")
        self._open.setToolTip("Enter")
        reveal = Button(tr("Show in folder"), self.reveal, "folder")
        reveal.setToolTip("Ctrl+Enter")
        self._put_back = Button(tr("Put back…"), self._ask_to_put_back, "changes")
        self._versions = Button(tr("Versions…"), self._show_versions, "history")
        self._note = Text(_NOT_OPENED, "caption")
        tools = row(self._open, reveal, self._versions, STRETCH, gap=6)
        self.setObjectName("card")
        self.setLayout(
            column(self.reader, self._note, tools, row(self._put_back, STRETCH), margin=10)
        )

    def choose(self, hit: Hit | None, words: Sequence[str]) -> None:
        query = " ".join(words)
        if (hit, query) == (self._hit, self._query):
            return
        self._hit, self._query = hit, query
        if hit is None:
            return
        may_open = opening.may_open(hit.path, hit.kind == "mail")
        self._open.setEnabled(may_open)
        self._note.setVisible(not may_open)
        self._put_back.setVisible(hit.removed)
        self._versions.setVisible(hit.kind != "mail")

        def show(preview: HitPreview) -> None:
            place = tr("{account}, in Removed", account=hit.account) if hit.removed else hit.account
            fields = [*preview.fields, (tr("Account"), place)]
            whole = HitPreview(hits.title(hit), fields, preview.text, preview.attachments)
            self.reader.present(whole, query)

        self._previews.ask(
            partial(Client.hit_preview, path=hit.path),
            show,
            lambda fault: show(
                HitPreview("", [(tr("No preview"), shown(str(fault)))], hit.snippet)
            ),
        )

    def open(self) -> None:
        self._hand_over(lambda hit: opening.to_open(hit.path, hit.kind == "mail"))

    def reveal(self) -> None:
        self._hand_over(lambda hit: opening.reveal(hit.path))

    def _hand_over(self, find: Callable[[Hit], Path | None]) -> None:
        if hit := self._hit:
            self._bridge.ask(
                lambda _: find(hit),
                lambda path: self._fail(open_path(str(path)) if path else None),
                self._fail,
            )

    def _fail(self, fault: Fault | None) -> None:
        self.noticed.emit(fault, "error")

    def _ask_to_put_back(self) -> None:
        if hit := self._hit:
            detail = tr(
                "“{title}” goes back to {account}. Nothing is deleted, and whatever is replaced "
                "stays in the copy.",
                title=hits.title(hit)[:120],
                account=hit.account,
            )
            title = tr("Put it back?")
            put_back_file(self.window(), self._bridge, title, detail, hit.path, self._follow).open()

    def _show_versions(self) -> None:
        if hit := self._hit:
            open_versions(self.window(), self._bridge, hit.path, hits.title(hit))

    def _follow(self, tasks: list[TaskStatus]) -> None:
        self.noticed.emit(
            Fault("", tr("Putting it back…"), tr("Its progress is in the queue.")), "info"
        )
        Awaited(self, self._bridge, tasks, self._ended)

    def _ended(self, tasks: list[TaskStatus]) -> None:
        findings = [f for task in tasks if task.report for f in task.report.findings]
        said = joined([errands.outcome(tasks), *(shown(f.detail) for f in findings if f.detail)])
        well = errands.went_well(tasks)
        account = tasks[0].account
        news = (
            tr("Put back in {account}", account=account) if well else tr("It could not be put back")
        )
        self.noticed.emit(Fault("", news, said[0].upper() + said[1:]), "info" if well else "error")
