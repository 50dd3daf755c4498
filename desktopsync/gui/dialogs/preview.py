"""What a restore would do, worked out by a dry run while its dialog is open."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QWidget

from desktopsync.core import status
from desktopsync.core.status import Fault, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.dialogs.report import Awaited, ReportSummary, cancel_tasks
from desktopsync.gui.widgets.basic import Bar, Figure, Text, box, column, row
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import joined, listed, shown, tr

_FINDINGS_IN_LINES = 6
_ALWAYS = {
    status.NEW: tr("Uploads"),
    status.MOVED: tr("Moves"),
    status.RELABELLED: tr("Labels"),
    status.REFLAGGED: tr("Flags"),
}
_IF_ANY = {status.REPLACED: tr("Older versions"), status.MADE: tr("New folders")}


class Preview(QWidget):
    ended = Signal(list)
    """With the finished tasks."""
    failed = Signal(object)
    """With the fault, if it could not begin."""

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._wanted: object = None
        """Stands for the latest request, so that the answers to earlier ones are dropped."""
        self._running: list[int] = []
        self.figures = {label: Figure(name, "title") for label, name in (_ALWAYS | _IF_ANY).items()}
        self._doing, self._rest = Text(role="muted"), ReportSummary(_FINDINGS_IN_LINES)
        self._busy = box(column(self._doing, Bar(tr("Working"))))
        self._counts = box(row(*self.figures.values(), margin=12), "card")
        self.setLayout(column(self._busy, self._counts, self._rest, gap=12))
        self.hide()
        bridge.changed.connect(self._show_progress)

    def start(self, dry_run: Callable[[Client], list[TaskStatus]]) -> None:
        self.stop()
        wanted = self._wanted = object()
        self._doing.setText(tr("Comparing both sides…"))
        self._busy.show()
        self._counts.hide()
        self._rest.hide()
        self.show()
        self._bridge.ask(dry_run, partial(self._queued, wanted), partial(self._refused, wanted))

    def stop(self) -> None:
        if self._running:
            self._bridge.ask(partial(cancel_tasks, self._running))
        self._wanted, self._running = None, []
        self.hide()

    def _queued(self, wanted: object, tasks: list[TaskStatus]) -> None:
        ids = [task.id for task in tasks]
        if wanted is self._wanted:
            self._running = ids
            Awaited(self, self._bridge, tasks, partial(self._show, wanted))
        else:
            self._bridge.ask(partial(cancel_tasks, ids))

    def _refused(self, wanted: object, fault: Fault) -> None:
        if wanted is self._wanted:
            self.stop()
            self.failed.emit(fault)

    def _show_progress(self) -> None:
        queue = self._bridge.view.queue
        for task in [queue[id] for id in self._running if id in queue][:1]:
            doing = words.progress(task, time.time()).capitalize()
            error = shown(str(task.error or ""))
            self._doing.setText(tr("{doing}. {error}", doing=doing, error=error))

    def _show(self, wanted: object, tasks: list[TaskStatus]) -> None:
        if wanted is not self._wanted:
            return
        self._running = []
        counts = errands.counts(task.report for task in tasks if task.report)
        for label, figure in self.figures.items():
            figure.value.setText(f"{counts.get(label, 0):,}")
            figure.setVisible(label in _ALWAYS or label in counts)
        whole = all(task.report for task in tasks)
        self._busy.hide()
        self._counts.setVisible(whole)
        said = joined([_besides_writes(counts), *errands.forecasts(tasks)])
        self._rest.tell(tasks, said if whole else "")
        self._rest.show()
        self.ended.emit(tasks)


def _besides_writes(counts: dict[str, int]) -> str:
    others = [errands.tally(*each) for each in counts.items() if each[0] not in status.WRITES]
    said = [] if any(map(counts.get, status.WRITES)) else [tr("There is nothing to send.")]
    if others:
        said.append(tr("{counts}.", counts=listed(others)))
    return joined(said) or tr("Nothing is left out.")
