"""The two tasks that upload a copy after a preview: undoing a loss, and moving to an account."""

from abc import abstractmethod
from functools import partial

from PySide6.QtCore import QDateTime
from PySide6.QtWidgets import QBoxLayout, QComboBox, QDateTimeEdit, QRadioButton, QWidget

from desktopsync.core.status import AccountStatus, Fault, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.preview import Preview
from desktopsync.gui.dialogs.report import report_when_done
from desktopsync.gui.dialogs.signin import SignInForm
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Text,
    box,
    column,
    explained,
    row,
)
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.ipc.restoring import to_write
from desktopsync.text.language import joined, shown, tr


class _Restore(SignInForm):
    """Two steps: the choices, and in their place the preview."""

    width_in_lines = 42

    def __init__(self, parent: QWidget, bridge: Bridge, title: str, detail: str, act: str) -> None:
        detail = joined((detail, shown(errands.RESTORES)))
        super().__init__(parent, bridge, title, detail, tr("Preview"))
        self._window, self._act = parent, act
        self._writes: list[str] = []
        """The services that the preview on show found work for."""
        self._asked, self.preview = Text(role="strong"), Preview(bridge)
        self._back = Button(tr("Back"), self._choose)
        self.body.insertWidget(0, self._asked)
        self.body.insertWidget(1, self.preview)
        self.footer.insertWidget(0, self._back)
        self.footer.insertStretch(1)
        self._now = QRadioButton(tr("Everything that is missing"))
        self._now.setChecked(True)
        self._then = QRadioButton(tr("Everything as it was at a moment"))
        self._moment = QDateTimeEdit(QDateTime.currentDateTime().addSecs(-3600))
        self._moment.setAccessibleName(tr("Date and time"))
        self._moment.setDisplayFormat("yyyy-MM-dd HH:mm:ss")
        self._moment.setCalendarPopup(True)
        self._moment.setMinimumWidth(self.fontMetrics().horizontalAdvance(28 * "0"))
        self._picker = box(row(24, self._moment, STRETCH, gap=0))
        self._query = self.field(
            tr("Only what this search finds (optional)"), "from:bank after:2024-01-01"
        )
        self.preview.ended.connect(self._previewed)
        self.preview.failed.connect(self._refused)

    @abstractmethod
    def ends(self) -> tuple[str, str]:
        """Whose copy, and into which account."""

    def add_scope(self) -> None:
        missing = tr("This undoes large losses too. Put smaller deletions back from Changes.")
        then = tr("Folders, labels, flags and older versions too. What came later stays.")
        self.add(explained(self._now, missing))
        self.add(column(explained(self._then, then), self._picker, gap=6))
        self.fold(tr("Only some items"), self._query)
        self._then.toggled.connect(self._picker.setVisible)
        self._picker.hide()
        self._choose()

    def send(self) -> None:
        if self._writes:
            to = self.ends()[1]
            self.begin(partial(Client.begin_allow_restore, to=to, services=self._writes))
        else:
            self._show_step(choosing=False)
            self._asked.setText(self._request())
            self.preview.start(self._call(dry_run=True))

    def set_busy(self, busy: bool) -> None:
        super().set_busy(busy)
        self._back.setEnabled(not busy)
        self.preview.setVisible(not busy)  # the sign-in needs its room

    def signed_in(self, account: AccountStatus | None) -> None:
        self.bridge.ask(
            self._call(dry_run=False), partial(report_when_done, self._window, self.bridge)
        )

    def done(self, result: int) -> None:
        self.preview.stop()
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

    def _request(self) -> str:
        origin, to = self.ends()
        said = [tr("From the copy of {origin} into {to}.", origin=origin, to=to)]
        if origin == to:
            said = [tr("Into {to}, from its own copy.", to=to)]
        if self._then.isChecked():
            said.append(tr("As it was at {time}.", time=self._moment.text()))
        if self._query.text:
            said.append(tr("Only what “{query}” finds.", query=self._query.text))
        return joined(said)

    def _choose(self) -> None:
        """A preview holds only for the choices that it was made with."""
        self.preview.stop()
        self._writes = []
        self._show_step(choosing=True)
        self._focus_first()

    def _show_step(self, *, choosing: bool) -> None:
        self.error.tell(None)
        self._fields.setVisible(choosing)
        self._asked.setVisible(not choosing)
        self._back.setVisible(not choosing)
        self.confirm.relabel(tr("Preview") if choosing else self._act)
        self.confirm.setEnabled(choosing)

    def _previewed(self, tasks: list[TaskStatus]) -> None:
        self._writes = to_write(tasks) if all(task.report for task in tasks) else []
        self.confirm.setEnabled(bool(self._writes))
        (self.confirm if self._writes else self._back).setFocus()

    def _refused(self, fault: Fault) -> None:
        self._choose()
        self.error.tell(fault)


class UndoLoss(_Restore):
    def __init__(self, parent: QWidget, bridge: Bridge, name: str) -> None:
        detail = tr("Put an account back from its own copy, after a preview.")
        super().__init__(parent, bridge, tr("Undo a loss"), detail, tr("Put back"))
        self._account = _choice(tr("Account"), list(bridge.view.accounts), name)
        self.add(_captioned(self._account))
        if losses := bridge.view.accounts[name].to_review:
            before = int(min(change.at for change in losses)) - 1
            self._moment.setDateTime(QDateTime.fromSecsSinceEpoch(before))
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
        for name in self.bridge.view.live():
            if name != origin:
                self._to.addItem(name, name)
        self._to.setCurrentIndex(-1)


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
