"""The Problems page: conflicts first, and then what could not be copied or sent."""

import time
from functools import partial

from PySide6.QtWidgets import QWidget

from desktopsync.core import words
from desktopsync.core.status import Conflict, Problem
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.conflict import open_conflict
from desktopsync.gui.table import Column, Command, Table
from desktopsync.gui.widgets import Button, column, empty_state
from desktopsync.ipc import services
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import kept

Trouble = Conflict | Problem


class ProblemsPage(QWidget):
    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._problems: list[Problem] = []
        self._asked_at: object = None
        self._asking = False
        columns: list[Column[Trouble]] = [
            Column("Account", lambda each: each.account, 12, look=_look),
            Column("Folder", lambda each: _place(each)[0], 13),
            Column("Item", lambda each: _place(each)[1] or "Whole folder", 16),
            Column("Cause", _cause),
            Column("Next", _next, 19),
        ]
        commands: list[Command[Trouble]] = [
            Command("Review…", "problems", self._review, lambda each: isinstance(each, Conflict)),
            Command("Dismiss", "cancel", self._dismiss, _is_settled),
            Command("Retry", "sync", self._retry, lambda each: isinstance(each, Problem)),
        ]
        detail = "Conflicts, and items that cannot be copied or sent, are listed here."
        empty = empty_state("problems", "No problems", detail)
        self.table = Table("Problems", columns, commands, _explain, empty)
        self.table.grid.activated.connect(lambda at: self._review(self.table.model.rows[at.row()]))
        self._clear = Button("Dismiss all settled", partial(bridge.ask, Client.dismiss))
        self.table.tools.addWidget(self._clear)
        self.table.set_rows([])
        self.setLayout(column(self.table))

    def refresh(self, now: float) -> None:
        # Problems are not part of an update, so ask whenever something that bears on them moves.
        view = self._bridge.view
        stage = view.overview.stats, sum(account.not_copied for account in view.accounts.values())
        if view.connected and not self._asking and stage != self._asked_at:
            self._asking, self._asked_at = True, stage
            self._bridge.ask(Client.problems, self._take, lambda _: self._give_up())
        self._show()

    def _take(self, problems: list[Problem]) -> None:
        self._asking, self._problems = False, problems
        self._show()

    def _give_up(self) -> None:
        self._asking, self._asked_at = False, None

    def _show(self) -> None:
        conflicts = self._bridge.view.conflicts
        self.table.set_rows([*conflicts, *self._problems])
        self._clear.setVisible(any(map(_is_settled, conflicts)))

    def _review(self, each: Trouble) -> None:
        if isinstance(each, Conflict):
            open_conflict(self.window(), self._bridge, each)

    def _dismiss(self, each: Trouble) -> None:
        self._bridge.ask(lambda client: client.dismiss(each.id))

    def _retry(self, each: Trouble) -> None:
        self._bridge.ask(lambda client: client.retry(each.id))


def _is_settled(each: Trouble) -> bool:
    return isinstance(each, Conflict) and not each.choices


def _look(each: Trouble) -> Look:
    return Look.SYNCED if _is_settled(each) else Look.ATTENTION


def _place(each: Trouble) -> tuple[str, str]:
    if isinstance(each, Problem):
        return services.place(each)
    return (each.path, "") if each.kind == "brake" else each.path.rpartition("/")[::2]


def _cause(each: Trouble) -> str:
    if isinstance(each, Problem):
        return services.cause(each)
    if each.message.startswith(f"{each.path} "):  # which has columns of its own
        return f"It{each.message.removeprefix(each.path)}"
    return each.message


def _next(each: Trouble) -> str:
    if isinstance(each, Problem):
        return f"Try {words.moment(each.retry_at, time.time())}"
    return "Your answer" if each.choices else "Settled"


def _explain(each: Trouble) -> str:
    """A path is often too long for its column."""
    if isinstance(each, Problem):
        return f"{each.item}: {_cause(each)}" if "/" in each.item else _cause(each)
    return "\n".join([each.message, *([] if each.choices else kept(each))])
