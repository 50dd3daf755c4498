"""The Queue and History pages."""

import time
from collections.abc import Callable
from typing import Any

from PySide6.QtWidgets import QWidget

from desktopsync.core import words
from desktopsync.core.status import Stats, TaskStatus
from desktopsync.core.tasks import State
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.report import ReportDialog
from desktopsync.gui.table import Column, Command, Table
from desktopsync.gui.widgets import Button, Figure, box, column, empty_state, row
from desktopsync.ipc import errands, services
from desktopsync.ipc.client import Client

_LOOKS = {
    State.RUNNING: Look.SYNCING,
    State.QUEUED: Look.WAITING,
    State.WAITING: Look.WAITING,
    State.PAUSED: Look.PAUSED,
    State.COMPLETED: Look.SYNCED,
    State.FAILED: Look.ERROR,
    State.CANCELLED: Look.PAUSED,
}

_STATISTICS: dict[str, Callable[[Stats], str]] = {
    "Syncs": lambda stats: f"{stats.syncs:,}",
    "Succeeded": lambda stats: f"{stats.succeeded:,}",
    "Failed": lambda stats: f"{stats.failed:,}",
    "Items synced": lambda stats: f"{stats.items_synced:,}",
    "Items failed": lambda stats: f"{stats.items_failed:,}",
    "Downloaded": lambda stats: words.size(stats.downloaded_bytes),
    "Time syncing": lambda stats: words.span(stats.busy_s),
}


def _look(task: TaskStatus) -> Look:
    lacking = task.state is State.COMPLETED and (task.report.faults if task.report else task.failed)
    return Look.ATTENTION if lacking else _LOOKS[task.state]


def _scope(task: TaskStatus) -> str:
    return " › ".join(filter(None, (services.subject(task), task.collection)))


def _work(task: TaskStatus) -> str:
    return words.work(task).capitalize()


def _state(task: TaskStatus) -> str:
    return words.doing(task, time.time()).capitalize()


def _progress(task: TaskStatus) -> str:
    return f"{task.done:,} of {task.total:,}" if task.total else ""


def _time_left(task: TaskStatus) -> str:
    return words.left(task, time.time()).removesuffix(" left").replace("about", "≈")


def _items(task: TaskStatus) -> str:
    return f"{task.done:,}" + (f", {task.failed:,} failed" if task.failed else "")


def _when(moment: float | None) -> str:
    return words.moment(moment, time.time()) if moment else ""


def _why(task: TaskStatus) -> str:
    return errands.outcome([task]) if task.report else str(task.error or "")


def _asking(bridge: Bridge, call: Callable[[Client, Any], object]) -> Callable[[Any], None]:
    return lambda item: bridge.ask(lambda client: call(client, item.id))


def _among(*states: State) -> Callable[[TaskStatus], bool]:
    return lambda task: task.state in states


class QueuePage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        columns: list[Column[TaskStatus]] = [
            Column("Account", _scope, 15),
            Column("Priority", lambda task: task.priority.capitalize(), 9),
            Column("Task", _work, 9),
            Column("State", _state, look=_look),
            Column(
                "Progress", _progress, 15, share=lambda t: t.done / t.total if t.total else None
            ),
            Column("Time left", _time_left, 11),
        ]
        unpaused = _among(State.RUNNING, State.QUEUED, State.WAITING)
        commands: list[Command[TaskStatus]] = [
            Command("Pause task", "pause", _asking(bridge, Client.pause_task), unpaused),
            Command(
                "Resume task", "resume", _asking(bridge, Client.resume_task), _among(State.PAUSED)
            ),
            Command("Cancel task", "cancel", _asking(bridge, Client.cancel_task)),
            Command("Retry", "sync", _asking(bridge, Client.retry), _among(State.WAITING)),
        ]
        empty = empty_state("queue", "Nothing in the queue", "Syncs appear here while they run.")
        self.table = Table("Queue", columns, commands, _why, empty)
        self.table.tools.addWidget(Button("Cancel all", lambda: bridge.ask(Client.cancel)))
        self.setLayout(column(self.table))

    def refresh(self, now: float) -> None:
        self.table.set_rows(self._bridge.view.ordered_queue)


class HistoryPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        columns: list[Column[TaskStatus]] = [
            Column("Finished", lambda task: _when(task.finished_at), 14),
            Column("Account", _scope),
            Column("Task", _work, 9),
            Column("Result", _state, 12, look=_look),
            Column("Items", _items, 8),
            Column("Size", lambda task: words.size(task.downloaded_bytes), 8),
            Column("Time", lambda task: words.span(task.busy_s), 10),
        ]
        unfinished = _among(State.FAILED, State.CANCELLED)
        retry = Command("Retry", "sync", _asking(bridge, Client.retry), unfinished)
        empty = empty_state(
            "history", "No finished syncs", "Each sync is listed here when it ends."
        )
        report = Command("Report…", "queue", self._report, lambda task: task.report is not None)
        self.table = Table("History", columns, [report, retry], _why, empty)
        self.table.grid.activated.connect(lambda at: self._report(self.table.model.rows[at.row()]))
        self.table.tools.addWidget(Button("Clear", lambda: bridge.ask(Client.clear_history)))
        self._figures = {caption: Figure(caption, "name") for caption in _STATISTICS}
        statistics = box(row(*self._figures.values(), gap=16, margin=16), "card")
        layout = column(statistics, self.table, gap=14)
        layout.setStretch(1, 1)
        self.setLayout(layout)

    def refresh(self, now: float) -> None:
        view = self._bridge.view
        self.table.set_rows(view.history)
        for caption, word in _STATISTICS.items():
            self._figures[caption].value.setText(word(view.overview.stats))

    def _report(self, task: TaskStatus) -> None:
        if task.report:
            ReportDialog(self.window(), [task]).open()
