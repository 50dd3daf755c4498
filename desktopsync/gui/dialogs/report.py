"""How a job ended: waiting for it, and showing its counts and findings."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath

from PySide6.QtCore import QModelIndex, QObject, QPersistentModelIndex, QRect, QSize, Qt
from PySide6.QtWidgets import (
    QApplication,
    QDialogButtonBox,
    QLayout,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from desktopsync.core.errors import BadInput
from desktopsync.core.status import Report, TaskStatus
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.base import Dialog
from desktopsync.gui.widgets import theme
from desktopsync.gui.widgets.basic import Button, Glyph, Notice, Text, column, row, tip
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text import services, words
from desktopsync.text.language import shown, tr

_HEIGHT_IN_LINES = 14
_MOST_INDENTS = 4  # three levels, and the padding


class Awaited(QObject):
    """Calls `ended` with the tasks once all have finished, unless `parent` has gone by then."""

    def __init__(
        self,
        parent: QObject,
        bridge: Bridge,
        tasks: Sequence[TaskStatus],
        ended: Callable[[list[TaskStatus]], None],
    ) -> None:
        super().__init__(parent)
        self._bridge, self._ended = bridge, ended
        self.tasks = {task.id: task for task in tasks}
        bridge.changed.connect(self._look)
        self._look()

    def _look(self) -> None:
        history = self._bridge.view.history
        self.tasks |= {task.id: task for task in history if task.id in self.tasks}
        if all(task.state.finished for task in self.tasks.values()):
            self._bridge.changed.disconnect(self._look)
            self.deleteLater()
            self._ended(list(self.tasks.values()))


def report_when_done(window: QWidget, bridge: Bridge, tasks: Sequence[TaskStatus]) -> None:
    """Unless the person has turned to something else. History has the report either way."""

    def show(ended: list[TaskStatus]) -> None:
        free = window.isVisible() and not QApplication.activeModalWidget()
        if free and any(task.report or task.error for task in ended):
            ReportDialog(window, bridge, ended).open()

    Awaited(window, bridge, tasks, show)


def cancel_tasks(tasks: list[int], client: Client) -> None:
    for task in tasks:
        with suppress(BadInput):  # it has ended
            client.cancel_task(task)


def review_losses(window: QWidget, bridge: Bridge, name: str) -> None:
    """In the last reports if they name them all, and otherwise after a new check."""
    last: dict[str, TaskStatus] = {}
    for task in bridge.view.history:
        if task.account == name and task.report and words.work(task) == "verify":
            last.setdefault(task.service, task)
    tasks = [task for task in last.values() if task.report and task.report.lost]
    if sum(t.report.lost for t in tasks if t.report) == bridge.view.accounts[name].lost:
        ReportDialog(window, bridge, tasks).open()
    else:
        bridge.ask(partial(Client.verify, name=name), partial(report_when_done, window, bridge))


class _Wrapping(QStyledItemDelegate):
    """A tree asks for a row's height without saying how wide it is."""

    def __init__(self, tree: QTreeWidget) -> None:
        super().__init__(tree)
        self._tree = tree

    def sizeHint(
        self, option: QStyleOptionViewItem, index: QModelIndex | QPersistentModelIndex
    ) -> QSize:
        size, metrics = super().sizeHint(option, index), self._tree.fontMetrics()
        room = QRect(0, 0, self._tree.columnWidth(0) - _MOST_INDENTS * self._tree.indentation(), 0)
        text = metrics.boundingRect(room, Qt.TextFlag.TextWordWrap, index.data())
        lines = max(1, round(text.height() / metrics.height()))
        return QSize(0, size.height() + (lines - 1) * metrics.height())


class ReportSummary(QWidget):
    """The sum of the reports, and under it each count with the items that it names."""

    def __init__(self, height_in_lines: int = _HEIGHT_IN_LINES) -> None:
        super().__init__()
        self._look, self._summary = Glyph("state-synced", 20), Text(role="strong")
        self._tree = QTreeWidget()
        self._tree.setAccessibleName(tr("Findings"))
        self._tree.setHeaderHidden(True)
        self._tree.setWordWrap(True)
        self._tree.setItemDelegate(_Wrapping(self._tree))
        self._tree.header().sectionResized.connect(self._tree.doItemsLayout)
        self._tree.setFixedHeight(height_in_lines * self.fontMetrics().height())
        head = row(self._look, self._summary)
        head.setStretchFactor(self._summary, 1)
        self.setLayout(column(head, self._tree, gap=12))

    def tell(self, tasks: Sequence[TaskStatus], summary: str = "") -> None:
        said = summary or errands.outcome(tasks)
        self._look.set_icon(f"state-{_look(tasks)}")
        self._summary.setText(said[0].upper() + said[1:])
        self._tree.clear()
        for task in _worth_listing(tasks):
            under = self._tree.invisibleRootItem()
            if len(tasks) > 1 or (summary and words.work(task) == "import"):
                under = _line(under, f"{_part(task, tasks)}: {errands.outcome([task])}")
                under.setIcon(0, theme.state_icon(_look([task])))
            if task.report:
                _list_findings(under, task, task.report)
        self._tree.expandAll()
        self._tree.setVisible(bool(self._tree.topLevelItemCount()))


class ReportDialog(Dialog):
    width_in_lines = 44

    def __init__(self, parent: QWidget, bridge: Bridge, tasks: Sequence[TaskStatus]) -> None:
        first, now = tasks[0], time.time()
        whose = first.account if len(tasks) > 1 else services.subject(first)
        finished = words.moment(max(t.finished_at or now for t in tasks), now)
        detail = tr("Finished {time}.", time=finished)
        account = bridge.view.accounts.get(first.account)
        origin, *others = _origins(tasks)
        if not others and origin not in ("", account and account.folder):
            detail = tr("Finished {time}. From {origin}", time=finished, origin=origin)
        work = words.work_name(first).capitalize()
        super().__init__(parent, tr("{job}: {whose}", job=work, whose=whose), detail, tr("Close"))
        self._bridge = bridge
        self.cancel.hide()
        results, self._trouble = ReportSummary(), Notice()
        self.body.addWidget(results)
        self.body.addWidget(self._trouble)
        counted = words.work(first) == "import" and any(task.report for task in tasks)
        results.tell(tasks, errands.import_total(tasks) if counted else "")
        total = errands.import_count(tasks)
        if counted and account and total.found > total.skipped:
            self.cancel.relabel(tr("Close"))
            self.cancel.show()
            self.confirm.relabel(tr("Open the Library"))
            self.accepted.connect(partial(bridge.library_wanted.emit, account.name))
        reports = [task.report for task in tasks if task.report and task.report.findings]
        if account and account.lost and any(report.lost for report in reports):
            self.body.addWidget(Text(shown(errands.LOSS_REMEDY), "muted"))
            button = Button(tr("Accept the loss"), partial(self._accept_losses, account.name))
            self.buttons.addButton(button, QDialogButtonBox.ButtonRole.ActionRole)
        if files := sorted({report.file for report in reports if report.file}):
            button = Button(tr("Open the latest full list"), partial(self._open, files))
            self.buttons.addButton(button, QDialogButtonBox.ButtonRole.ResetRole)

    def _focus_first(self, within: QLayout | None = None) -> None:
        self.confirm.setFocus()

    def _accept_losses(self, name: str) -> None:
        self._bridge.ask(partial(Client.verify, name=name, accept_losses=True))
        self.accept()

    def _open(self, files: list[str]) -> None:
        faults = [open_path(file) for file in files]
        self._trouble.tell(next(filter(None, faults), None))


def _origins(tasks: Sequence[TaskStatus]) -> set[str]:
    return {task.errand.origin if task.errand else "" for task in tasks}


def _worth_listing(tasks: Sequence[TaskStatus]) -> Sequence[TaskStatus]:
    """Of an import, trouble first, and no line for the contacts that a file does not have."""
    if words.work(tasks[0]) != "import":
        return tasks
    telling = [task for task in tasks if not task.report or task.report.counts]
    told = _origins(telling)
    silent = [task for task in tasks if not _origins([task]) <= told]
    return sorted([*telling, *silent], key=lambda task: errands.went_well([task]))


def _part(task: TaskStatus, tasks: Sequence[TaskStatus]) -> str:
    """What tells it from the other tasks."""
    if not task.errand or words.work(task) != "import":
        return services.title(task.service)
    content = services.content(task.service)
    return (
        f"{PurePath(task.errand.origin).name} ({content})" if len(_origins(tasks)) > 1 else content
    )


def _look(tasks: Sequence[TaskStatus]) -> Look:
    if any(task.error for task in tasks):
        return Look.ERROR
    return Look.SYNCED if errands.went_well(tasks) else Look.ATTENTION


def _list_findings(under: QTreeWidgetItem, task: TaskStatus, report: Report) -> None:
    for label, number in report.counts.items():
        if named := [finding for finding in report.findings if finding.label == label]:
            group = _line(under, errands.tally(errands.label_in(label, [task]), number))
            for finding in named:
                _line(group, errands.place(finding))
            if number > len(named):
                _line(group, tr("and {number:,} more", number=number - len(named)))


def _line(under: QTreeWidgetItem, text: str) -> QTreeWidgetItem:
    item = QTreeWidgetItem(under, [text])
    item.setToolTip(0, tip(text))
    return item
