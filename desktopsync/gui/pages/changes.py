"""The Changes page: what was deleted, replaced, moved and relabelled, and putting it back."""

import time
from functools import partial

from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QComboBox, QWidget

from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import count
from desktopsync.core.status import AccountState, TaskStatus
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.restore import MoveToAccount, UndoLoss
from desktopsync.gui.dialogs.undo import Undo, ask_to_purge
from desktopsync.gui.dialogs.versions import choose_file
from desktopsync.gui.paged import Paged
from desktopsync.gui.pages.change_items import ChangeItems
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Bar,
    Button,
    ElidedLine,
    Notice,
    box,
    chain_focus,
    column,
    empty_state,
    row,
)
from desktopsync.gui.widgets.table import Column, GroupCommand, Table
from desktopsync.ipc.client import Client
from desktopsync.text import words
from desktopsync.text.language import shown, tr


class ChangesPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._changes: Paged[LoggedChange] = Paged(bridge, self._show)
        self._names: list[str] | None = None
        self._listed: str | None = None
        """The account whose changes were asked for. Empty for all."""
        self._loaded_at: object = None
        self._wanted: str | None = ""
        """The change to select once it is listed. Empty for the one that matters most."""
        self.table, self.items = self._make_table(), ChangeItems(bridge)
        self.table.grid.setSizeAdjustPolicy(self.table.grid.SizeAdjustPolicy.AdjustToContents)
        self.table.end_reached.connect(self._changes.more)
        self.table.selection_changed.connect(self._show_items)

        self._account = QComboBox()
        self._account.setAccessibleName(tr("Account"))
        self._account.setMinimumWidth(9 * self.fontMetrics().height())
        self._account.activated.connect(lambda: self.reveal(self._account.currentData()))
        self._tools = box(
            row(
                self._account,
                STRETCH,
                Button(tr("Versions of a file…"), self._choose_file, role="quiet"),
                Button(tr("Move to another account…"), partial(self._begin, MoveToAccount)),
                Button(tr("Undo a loss…"), partial(self._begin, UndoLoss)),
            )
        )
        self._doing, self._bar = ElidedLine(), Bar(tr("Progress"))
        self._pause = Button("", self._toggle_pause, role="quiet")
        progress = row(column(self._doing, self._bar, gap=6), self._pause, gap=12)
        progress.setStretch(0, 1)
        self._progress = box(progress)
        self._trouble = Notice(action=Button(tr("Try again"), self._changes.reload))
        layout = column(self._tools, self._progress, self._trouble, gap=10)
        layout.addWidget(self.table, 1)
        layout.addWidget(self.items, 1)
        self.setLayout(layout)
        chain_focus(layout)

    def reveal(self, account: str = "", id: str = "") -> None:
        """List the changes of one account or of all, and select one."""
        self._wanted = id
        self._account.setCurrentIndex(max(0, self._account.findData(account)))
        if account != self._listed:
            self._listed = account
            self._changes.start(partial(Client.changes, name=account or None))
        self._show()

    def refresh(self, now: float) -> None:
        view = self._bridge.view
        self._tools.setEnabled(view.connected and bool(view.accounts))
        stage = view.connected and [
            (each.log_size, each.to_review, each.folder, each.status is AccountState.NOT_CONNECTED)
            for each in view.accounts.values()
        ]
        if (names := list(view.accounts)) != self._names:
            self._offer(names)
        elif stage and stage != self._loaded_at:
            self._changes.reload()
        self._loaded_at = stage
        self._show_progress(now)
        self._show()

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._share_height()

    def _share_height(self) -> None:
        """The items get the room that the changes do not need, and half the page at least."""
        self.table.grid.updateGeometry()
        needed = min(self.table.sizeHint().height(), self.height() // 2)
        self.table.setMaximumHeight(needed if self.table.model.rows else self.height())

    def _offer(self, names: list[str]) -> None:
        chosen, self._names = self._account.currentData(), names
        self._listed = None
        self._account.clear()
        self._account.addItem(tr("All accounts"), "")
        for name in names:
            self._account.addItem(name, name)
        self.reveal(chosen if chosen in names else "")

    def _show(self) -> None:
        """Those that need review are listed however old they are, and before any page comes."""
        name = self._account.currentData()
        urgent = [each for each in self._bridge.view.to_review() if name in ("", each.account)]
        by_id = {change.id: change for change in (*self._changes.rows, *urgent)}
        rows = sorted(by_id.values(), key=lambda change: -change.at)
        fault = self._changes.fault if self._bridge.view.connected else None
        self._trouble.tell(fault)
        self.table.set_rows(rows, known=not (self._changes.loading or self._changes.fault))
        if (urgent or (rows and not self._changes.loading)) and self._wanted is not None:
            wanted = by_id.get(self._wanted) or [*urgent, *rows][0]
            self._wanted = None
            # A slow wipe is logged as several changes, and one click should undo them all.
            source = wanted.account, wanted.service
            rest = [each for each in urgent if (each.account, each.service) == source]
            self.table.select(wanted.id, *(each.id for each in rest if wanted.needs_review))
        self._show_items()
        self._share_height()

    def _show_items(self) -> None:
        selected = self.table.selected()
        self.items.setVisible(bool(self.table.model.rows))
        self.items.follow(selected[0] if len(selected) == 1 else None)

    def _restoring(self) -> list[TaskStatus]:
        return [
            task
            for task in self._bridge.view.ordered_queue
            if task.errand and task.errand.kind == "restore" and not task.errand.dry_run
        ]

    def _show_progress(self, now: float) -> None:
        tasks = self._restoring()
        self._progress.setVisible(bool(tasks))
        for task in tasks[:1]:
            doing = words.progress(task, now)
            self._doing.setText(tr("{name}: {state}", name=task.account, state=doing))
            paused = self._bridge.view.conditions[task.account].paused
            self._bar.set_share(task.done / task.total if task.total else 0 if paused else None)
            self._pause.relabel(*((tr("Resume"), "resume") if paused else (tr("Pause"), "pause")))

    def _toggle_pause(self) -> None:
        view = self._bridge.view
        for task in self._restoring()[:1]:
            if view.overview.paused:
                self._bridge.ask(Client.resume)
            else:
                toggle = Client.resume if view.conditions[task.account].paused else Client.pause
                self._bridge.ask(partial(toggle, name=task.account))

    def _make_table(self) -> Table[LoggedChange]:
        columns: list[Column[LoggedChange]] = [
            Column(tr("When"), lambda change: words.moment(change.at, time.time()), 14),
            Column(tr("Account"), lambda change: change.account, 14),
            Column(tr("What happened"), lambda change: shown(change.summary)),
            Column(tr("State"), _state, 15, look=_look),
        ]
        commands: list[GroupCommand[LoggedChange]] = [
            GroupCommand(tr("Erase old files…"), "erase", self._purge, _may_purge, "quiet"),
            GroupCommand(tr("That was me"), "", self._dismiss, lambda each: each.needs_review),
            GroupCommand(tr("Put back"), "changes", self._undo, lambda c: c.can_undo, "primary"),
        ]
        detail = tr(
            "When something is deleted, replaced or moved in an account, it is listed here and "
            "can be put back."
        )
        empty = empty_state("changes", tr("No changes"), detail)
        return Table(tr("Changes"), columns, commands, _explain, empty, dense=True)

    def _chosen_account(self) -> str:
        selected = [change.account for change in self.table.selected()]
        return self._account.currentData() or [*selected, *self._bridge.view.accounts][0]

    def _begin(self, form: type[UndoLoss | MoveToAccount]) -> None:
        form(self.window(), self._bridge, self._chosen_account()).open()

    def _choose_file(self) -> None:
        folder = self._bridge.view.accounts[self._chosen_account()].folder
        choose_file(self.window(), self._bridge, folder)

    def _undo(self, changes: list[LoggedChange]) -> None:
        Undo(self.window(), self._bridge, changes).open()

    def _purge(self, changes: list[LoggedChange]) -> None:
        ask_to_purge(self.window(), self._bridge, changes)

    def _dismiss(self, changes: list[LoggedChange]) -> None:
        for change in changes:
            self._bridge.ask(partial(Client.dismiss_change, id=change.id))


def _may_purge(change: LoggedChange) -> bool:
    """A loss is first reviewed, and only then erased."""
    return bool(change.only_copies) and not (change.purged or change.needs_review)


def _state(change: LoggedChange) -> str:
    states = (
        (change.needs_review, tr("Needs review")),
        (change.undone, tr("Undone")),
        (change.purged, tr("Erased")),
        (change.dismissed, tr("That was you")),
        (change.sent, tr("By this computer")),
    )
    return next((state for holds, state in states if holds), "")


def _look(change: LoggedChange) -> Look | None:
    if change.needs_review:
        return Look.ATTENTION
    return Look.SYNCED if change.undone else None


def _explain(change: LoggedChange) -> str:
    if change.purged:
        return tr("Its old files were erased, so it cannot be put back.")
    if change.needs_review:
        return tr("It can be put back from your copy.")
    if change.only_copies and not change.undone:
        return tr(
            "The copy keeps {files} of it ({size}).",
            files=count(change.only_copies, "old file"),
            size=words.size(change.size),
        )
    return shown(change.message)
