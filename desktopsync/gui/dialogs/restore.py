"""The two tasks that upload a copy after a preview: undoing a loss, and moving to an account."""

import time
from abc import abstractmethod
from functools import partial

from PySide6.QtCore import QDateTime
from PySide6.QtWidgets import QBoxLayout, QComboBox, QDateTimeEdit, QRadioButton, QWidget

from desktopsync.core.status import AccountStatus, Fault, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.report import (
    Awaited,
    ReportSummary,
    cancel_tasks,
    report_when_done,
)
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import STRETCH, ElidedLine, box, column, explained, row
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.ipc.restoring import to_write
from desktopsync.text import words
from desktopsync.text.language import joined, shown, tr

_FINDINGS_IN_LINES = 8


class _Restore(SignInForm):
    width_in_lines = 42

    def __init__(self, parent: QWidget, bridge: Bridge, title: str, detail: str, act: str) -> None:
        detail = joined((detail, shown(errands.RESTORES)))
        super().__init__(parent, bridge, title, detail, tr("Preview"))
        self._window, self._act = parent, act
        self._looking: list[int] = []
        """The preview's tasks, while they run."""
        self._writes: list[str] = []
        """The services that the preview on show found work for."""
        self._results = ReportSummary(_FINDINGS_IN_LINES)
        self._now = QRadioButton(tr("Everything that is missing"))
        self._now.setChecked(True)
        self._then = QRadioButton(tr("Everything as it was at a moment"))
        self._moment = QDateTimeEdit(QDateTime.currentDateTime().addSecs(-3600))
        self._moment.setAccessibleName(tr("Date and time"))
        self._moment.setDisplayFormat("yyyy-MM-dd  HH:mm:ss")
        self._moment.setCalendarPopup(True)
        self._picker = box(row(24, self._moment, STRETCH, gap=0))
        self._query = self.field(
            tr("Only what this search finds (optional)"), "from:bank after:2024-01-01"
        )
        bridge.changed.connect(self._show_progress)

    @abstractmethod
    def ends(self) -> tuple[str, str]:
        """Whose copy, and into which account."""

    def add_scope(self) -> None:
        missing = tr(
            "With the large losses that still need review. Smaller ones are on the Changes page."
        )
        then = tr("Folders, labels, flags and older versions too. What came later stays.")
        self.add(explained(self._now, missing))
        self.add(column(explained(self._then, then), self._picker, gap=6))
        self.add(column(self._query, self._results, gap=16))
        self._then.toggled.connect(self.changed)
        self._moment.dateTimeChanged.connect(self.changed)
        self._query.edit.textChanged.connect(self.changed)
        self.changed()

    def changed(self) -> None:
        """A preview holds only for the choices that it was made with."""
        self._writes = []
        self._picker.setVisible(self._then.isChecked())
        self._results.hide()
        self.confirm.relabel(tr("Preview"))

    def send(self) -> None:
        if self._writes:
            to = self.ends()[1]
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
        origin, to = self.ends()
        as_of = self._moment.dateTime().toSecsSinceEpoch() if self._then.isChecked() else None
        return partial(
            Client.restore,
            origin=origin,
            to=to,
            dry_run=dry_run,
            writes=None if dry_run else self._writes,
            as_of=as_of,
            query=self._query.text or None,
        )

    def _queued(self, tasks: list[TaskStatus]) -> None:
        self._looking = [task.id for task in tasks]
        if self.closed:
            self._drop_preview()
        else:
            Awaited(self, self.bridge, tasks, self._show)

    def _drop_preview(self) -> None:
        if self._looking:
            self.bridge.ask(partial(cancel_tasks, self._looking))

    def _show_progress(self) -> None:
        queue = self.bridge.view.queue
        for task in [queue[id] for id in self._looking if id in queue][:1]:
            doing = words.progress(task, time.time()).capitalize()
            self.status.setText(
                tr("{doing}. {error}", doing=doing, error=shown(str(task.error or "")))
            )

    def _show(self, tasks: list[TaskStatus]) -> None:
        self._looking = []
        self._writes = to_write(tasks) if all(task.report for task in tasks) else []
        self._results.tell(tasks)
        self._results.show()
        self.confirm.relabel(self._act if self._writes else tr("Preview"))
        self.set_busy(False)


class UndoLoss(_Restore):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        detail = tr("Put an account back from its own copy, after a preview.")
        super().__init__(parent, bridge, tr("Undo a loss"), detail, tr("Put back"))
        self._account = _choice(tr("Account"), list(bridge.view.accounts), name)
        self._account.currentIndexChanged.connect(self.changed)
        self.add(_captioned(self._account))
        self.add_scope()

    def ends(self) -> tuple[str, str]:
        return self._account.currentData(), self._account.currentData()


class MoveToAccount(_Restore):
    """The target is left for the person to choose: private mail must not go to a guess."""

    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        detail = tr("Upload a copy into another account, after a preview.")
        super().__init__(parent, bridge, tr("Move to another account"), detail, tr("Upload"))
        self._from = _choice(tr("From the copy of"), list(bridge.view.accounts), name)
        self._from.addItem(tr("An account that is gone…"))
        self._to = _choice(tr("Into"), [], "")
        self._folder = self.field(tr("The folder of its copy"), "~/DesktopSync/NAME", required=True)
        self.add(_captioned(self._from), _captioned(self._to))
        self.add(self._folder.browse_for(None))
        self._now.setText(tr("Everything"))
        self._offer_targets()
        self._from.currentIndexChanged.connect(self._offer_targets)
        self._to.currentIndexChanged.connect(self.changed)
        self._folder.edit.textChanged.connect(self.changed)
        self.add_scope()

    def ends(self) -> tuple[str, str]:
        return self._from.currentData() or self._folder.text, self._to.currentData()

    def send(self) -> None:
        if self._to.currentData():
            super().send()
            return
        remedy = tr("Choose it under Into. If it is not listed, add that account first.")
        self.error.tell(Fault("BadInput", tr("No account is chosen to upload into."), remedy))
        self._to.setFocus()

    def _offer_targets(self) -> None:
        origin = self._from.currentData()
        self._folder.setVisible(not origin)
        self._to.clear()
        for name in self.bridge.view.accounts:
            if name != origin:
                self._to.addItem(name, name)
        self._to.setCurrentIndex(-1)
        self.changed()


def _choice(caption: str, names: list[str], chosen: str) -> QComboBox:
    choice = QComboBox()
    choice.setAccessibleName(caption)
    choice.setPlaceholderText(tr("Choose an account"))
    for name in names:
        choice.addItem(name, name)
    choice.setCurrentIndex(choice.findData(chosen))
    return choice


def _captioned(choice: QComboBox) -> QBoxLayout:
    return column(ElidedLine(choice.accessibleName()), choice, gap=5)
