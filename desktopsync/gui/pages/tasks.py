"""The Queue and History pages."""

import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from desktopsync.core.registry import content_of
from desktopsync.core.status import Fault, Stats, TaskStatus
from desktopsync.core.tasks import Priority, State, Wait
from desktopsync.gui.bridge import Bridge, open_path
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.report import ReportDialog
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    Figure,
    box,
    chain_focus,
    column,
    empty_state,
    row,
)
from desktopsync.gui.widgets.chart import Chart
from desktopsync.gui.widgets.table import Column, Command, Table, button_column
from desktopsync.ipc import errands
from desktopsync.ipc.client import Client
from desktopsync.text import services, words
from desktopsync.text.language import shown, tr

_LOOKS = {
    State.RUNNING: Look.SYNCING,
    State.QUEUED: Look.WAITING,
    State.WAITING: Look.WAITING,
    State.PAUSED: Look.PAUSED,
    State.COMPLETED: Look.SYNCED,
    State.FAILED: Look.ERROR,
    State.CANCELLED: Look.PAUSED,
}

_PRIORITIES = {
    Priority.BACKGROUND: tr("Background"),
    Priority.LOW: tr("Low"),
    Priority.NORMAL: tr("Normal"),
    Priority.HIGH: tr("High"),
    Priority.MANUAL: tr("Manual"),
}


_WAITS = {
    Wait.RETRY: tr("Waiting to retry"),
    Wait.QUOTA: tr("Waiting for quota"),
    Wait.KEYRING: tr("Waiting for the keyring"),
}

_OUTCOMES: dict[str, Callable[[TaskStatus], object] | None] = {
    tr("All syncs"): None,
    tr("With changes"): lambda task: task.done,
    tr("With failures"): lambda task: (
        task.failed or task.error or (task.report and task.report.faults)
    ),
}

_CHARTED = 1_000
"""The first of the queue and of the history, so that long ones cost no more to draw."""

_STATISTICS: dict[str, Callable[[Stats], str]] = {
    tr("Syncs"): lambda stats: f"{stats.syncs:,}",
    tr("Succeeded"): lambda stats: f"{stats.succeeded:,}",
    tr("Failed"): lambda stats: f"{stats.failed:,}",
    tr("Items synced"): lambda stats: f"{stats.items_synced:,}",
    tr("Items failed"): lambda stats: f"{stats.items_failed:,}",
    tr("Downloaded"): lambda stats: words.size(stats.downloaded_bytes),
    tr("Time syncing"): lambda stats: shown(words.span(stats.busy_s)),
}


def _look(task: TaskStatus) -> Look:
    lacking = task.state is State.COMPLETED and (task.report.faults if task.report else task.failed)
    return Look.ATTENTION if lacking else _LOOKS[task.state]


def _scope(task: TaskStatus) -> str:
    return " › ".join(filter(None, (services.subject(task), task.collection)))


def _work(task: TaskStatus) -> str:
    return words.work_name(task).capitalize()


def _state(task: TaskStatus) -> str:
    if task.state is State.WAITING and task.waiting_for:
        return _WAITS[task.waiting_for]  # with a time, it would not fit its column
    return words.doing(task, time.time()).capitalize()


def _progress(task: TaskStatus) -> str:
    done, total = f"{task.done:,}", f"{task.total:,}"
    return tr("{done} of {total}", done=done, total=total) if task.total else ""


def _time_left(task: TaskStatus) -> str:
    if task.state is State.WAITING and task.resume_at and not task.finish_at:
        return tr("in {span}", span=words.span(task.resume_at - time.time()))
    estimate = words.time_left(task, time.time())
    return estimate and f"≈ {estimate}"


def _items(task: TaskStatus) -> str:
    return words.done_and_failed(task.done, task.failed)


def _when(moment: float | None) -> str:
    return words.moment(moment, time.time()) if moment else ""


def _why(task: TaskStatus) -> str:
    return errands.outcome([task]) if task.report else shown(str(task.error or ""))


def _asking(bridge: Bridge, call: Callable[[Client, Any], object]) -> Callable[[Any], None]:
    return lambda item: bridge.ask(lambda client: call(client, item.id))


def _among(*states: State) -> Callable[[TaskStatus], bool]:
    return lambda task: task.state in states


def _open_folder(bridge: Bridge, account: str, service: str) -> None:
    """The service's folder in the copy, or the copy itself until that is made."""

    if account not in bridge.view.accounts:
        gone = tr("{name} has been removed, so its folder is no longer known.", name=account)
        bridge.refused.emit(Fault("BadInput", gone))
        return
    copy = Path(bridge.view.accounts[account].folder)
    inner = copy / content_of(service).value
    if fault := open_path(str(inner if inner.is_dir() else copy)):
        bridge.refused.emit(fault)


class QueuePage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        paused, unpaused = _among(State.PAUSED), _among(State.RUNNING, State.QUEUED, State.WAITING)
        pause = Command(tr("Pause task"), "pause", _asking(bridge, Client.pause_task), unpaused)
        resume = Command(tr("Resume task"), "resume", _asking(bridge, Client.resume_task), paused)
        cancel: Command[TaskStatus] = Command(
            tr("Cancel task"), "cancel", _asking(bridge, Client.cancel_task)
        )
        retry = Command(tr("Retry"), "sync", _asking(bridge, Client.retry), _among(State.WAITING))
        columns: list[Column[TaskStatus]] = [
            Column(tr("Account"), _scope),
            Column(tr("Priority"), lambda task: _PRIORITIES[task.priority], 8),
            Column(tr("Task"), _work, 11),
            Column(tr("State"), _state, look=_look),
            Column(
                tr("Progress"), _progress, 15, share=lambda t: t.done / t.total if t.total else None
            ),
            Column(tr("Time left"), _time_left, 12),
            button_column(lambda task: resume if paused(task) else pause),
            button_column(lambda _: cancel),
        ]
        empty = empty_state(
            "queue", tr("Nothing in the queue"), tr("Syncs appear here while they run.")
        )
        self.table = Table(tr("Queue"), columns, [pause, resume, cancel, retry], _why, empty)
        self.table.tools.addWidget(ElidedLine(tr("Queue"), "name"), 1)
        self.table.tools.addWidget(Button(tr("Cancel all"), lambda: bridge.ask(Client.cancel)))
        self.setLayout(column(self.table))

    def refresh(self, now: float) -> None:
        self.table.set_rows(self._bridge.view.ordered_queue)
        self.table.grid.viewport().update()  # times run on while the rows stay the same


class HistoryPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._shown_for: object = None
        self.table = self._make_table()
        self._text, self._outcome = QLineEdit(), QComboBox()
        self._text.setPlaceholderText(tr("Filter by account, service or folder"))
        self._text.setAccessibleName(self._text.placeholderText())
        self._text.textChanged.connect(self._show_rows)
        self._outcome.setAccessibleName(tr("Result"))
        self._outcome.addItems(list(_OUTCOMES))
        self._outcome.currentIndexChanged.connect(self._show_rows)
        clear = Button(tr("Clear"), lambda: bridge.ask(Client.clear_history))
        self.table.tools.addLayout(row(self._text, self._outcome, STRETCH, clear))
        self._text.setMinimumWidth(18 * self.fontMetrics().height())

        self.chart = Chart()
        self._figures = {caption: Figure(caption, "name") for caption in _STATISTICS}
        figures = row(*self._figures.values(), gap=16)
        self._statistics = box(column(figures, self.chart, gap=14, margin=16), "card")
        layout = column(self._statistics, self.table, gap=14)
        layout.setStretch(1, 1)
        self.setLayout(layout)
        chain_focus(layout)

    def refresh(self, now: float) -> None:
        view = self._bridge.view
        self._show_rows()
        self._statistics.setVisible(bool(view.history or view.queue or view.overview.stats.syncs))
        self.chart.plot([*view.ordered_queue[:_CHARTED], *view.history[:_CHARTED]], now)
        for caption, word in _STATISTICS.items():
            self._figures[caption].value.setText(word(view.overview.stats))

    def _show_rows(self) -> None:
        history = self._bridge.view.history
        wanted, outcome = self._text.text().strip().casefold(), self._outcome.currentText()
        stage = wanted, outcome, len(history), history[:1]
        if stage != self._shown_for:

            @cache
            def fits(account: str, service: str, collection: str | None) -> bool:
                names = f"{account} {service} {services.title(service)} {collection or ''}"
                return wanted in names.casefold()

            rows = list(filter(_OUTCOMES[outcome], history))
            if wanted:
                rows = [task for task in rows if fits(task.account, task.service, task.collection)]
            self._shown_for = stage
            self.table.set_rows(rows, filtered=bool(history))

    def _make_table(self) -> Table[TaskStatus]:
        bridge = self._bridge
        folder: Command[TaskStatus] = Command(
            tr("Open folder"),
            "folder",
            lambda task: _open_folder(bridge, task.account, task.service),
        )
        columns: list[Column[TaskStatus]] = [
            Column(tr("Finished"), lambda task: _when(task.finished_at), 14),
            Column(tr("Account"), _scope),
            Column(tr("Task"), _work, 11),
            Column(tr("Result"), _state, 14, look=_look),
            Column(tr("Items"), _items, 6),
            Column(tr("Size"), lambda task: words.size(task.downloaded_bytes), 8),
            Column(tr("Time"), lambda task: shown(words.span(task.busy_s)), 10),
            button_column(lambda _: folder),
        ]
        unfinished = _among(State.FAILED, State.CANCELLED)
        commands = [
            Command(tr("Report…"), "queue", self._report, lambda task: task.report is not None),
            Command(tr("Retry"), "sync", _asking(bridge, Client.retry), unfinished),
            folder,
        ]
        empty = empty_state(
            "history", tr("No finished syncs"), tr("Each sync is listed here when it ends.")
        )
        return Table(tr("History"), columns, commands, _why, empty, self._report)

    def _report(self, task: TaskStatus) -> None:
        if task.report:
            ReportDialog(self.window(), self._bridge, [task]).open()
