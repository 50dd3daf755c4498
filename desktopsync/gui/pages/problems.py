"""The Problems page: failing accounts, large losses, conflicts, and what was not copied or sent."""

import time
from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QScrollArea, QWidget

from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import count
from desktopsync.core.status import Conflict, Fault, Problem
from desktopsync.gui.bridge import Bridge
from desktopsync.gui.condition import Look
from desktopsync.gui.dialogs.conflict import open_conflict
from desktopsync.gui.pages.card import FaultNotice
from desktopsync.gui.pages.card_actions import Actions
from desktopsync.gui.widgets.basic import (
    STRETCH,
    Button,
    ElidedLine,
    box,
    chain_focus,
    column,
    empty_state,
)
from desktopsync.gui.widgets.table import Column, Command, GroupCommand, Table, button_column
from desktopsync.ipc.client import Client
from desktopsync.ipc.conflicts import kept
from desktopsync.text import services, words
from desktopsync.text.language import joined, shown, tr

Trouble = LoggedChange | Conflict | Problem


class ProblemsPage(QWidget):
    account_wanted = Signal(str)
    change_wanted = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        self._problems: list[Problem] = []
        self._asked_at: object = None
        self._asking = False
        self._wanted: str | None = None
        review = Command[Trouble](
            tr("Review…"), "problems", self._review, lambda each: not isinstance(each, Problem)
        )
        retry = Command[Trouble](
            tr("Retry"), "sync", self._retry, lambda each: isinstance(each, Problem)
        )
        commands: list[Command[Trouble] | GroupCommand[Trouble]] = [
            review,
            GroupCommand(tr("Dismiss"), "cancel", self._dismiss, _can_be_dismissed),
            GroupCommand(tr("Bring back"), "history", self._bring_back, _is_dismissed),
            retry,
        ]
        columns: list[Column[Trouble]] = [
            Column(tr("Account"), lambda each: each.account, 13, look=_look),
            Column(tr("Folder"), lambda each: _place(each)[0], 12),
            Column(tr("Item"), _item, 13),
            Column(tr("Cause"), _cause),
            Column(tr("Next step"), _next, 12),
            button_column(lambda each: retry if isinstance(each, Problem) else review, 11),
        ]
        detail = tr("Conflicts, and items that cannot be copied or sent, are listed here.")
        empty = empty_state("problems", tr("No problems"), detail)
        self.table = Table(tr("Problems"), columns, commands, _explain, empty, self._review)
        self._clear = Button(tr("Dismiss all settled"), partial(bridge.ask, Client.dismiss))
        self.table.tools.addWidget(ElidedLine(tr("Problems"), "name"), 1)
        self.table.tools.addWidget(self._clear)
        self.table.set_rows([])
        self.notices: dict[str, FaultNotice] = {}
        self._list = column(STRETCH)
        self._failing = QScrollArea()
        self._failing.setWidgetResizable(True)
        self._failing.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._failing.setWidget(box(self._list, "page"))
        layout = column(gap=14)
        layout.addWidget(self._failing, 1)
        layout.addWidget(self.table, 1)
        self.setLayout(layout)

    def reveal(self, id: str) -> None:
        """Select it, as soon as the list has come."""
        self._wanted = id
        self._show()

    def refresh(self, now: float) -> None:
        # Problems are not part of an update, so ask whenever something that bears on them moves.
        view = self._bridge.view
        stage = view.history[:1], [(a.not_copied, a.dismissed) for a in view.accounts.values()]
        if view.connected and not self._asking and stage != self._asked_at:
            self._asking, self._asked_at = True, stage
            self._bridge.ask(Client.problems, self._take, lambda _: self._give_up())
        self._show()

    def _take(self, problems: list[Problem]) -> None:
        self._asking, self._problems = False, sorted(problems, key=_is_dismissed)
        self._show()

    def _give_up(self) -> None:
        self._asking, self._asked_at = False, None

    def _show(self) -> None:
        conflicts = self._bridge.view.conflicts
        self.table.set_rows([*self._bridge.view.to_review(), *conflicts, *self._problems])
        self._show_failing()
        self._clear.setVisible(any(map(_is_settled, conflicts)))
        if self._wanted and not self._asking:
            self.table.select(self._wanted)
            self._wanted = None

    def _show_failing(self) -> None:
        view = self._bridge.view
        if (names := view.failing()) != list(self.notices):
            self._arrange(names)
        for name, notice in self.notices.items():
            notice.refresh(self._worded(name))
        listed = bool(self.table.model.rows)
        needed = self._list.totalHeightForWidth(self._failing.viewport().width())
        self._failing.setMaximumHeight(max(0, needed) if listed else self.maximumHeight())
        self._failing.setVisible(bool(names))
        self.table.setVisible(listed or not names)

    def _arrange(self, names: list[str]) -> None:
        old, self.notices = self.notices, {}
        for notice in old.values():
            self._list.removeWidget(notice)
        for position, name in enumerate(names):
            self.notices[name] = old.pop(name) if name in old else self._make_notice(name)
            self._list.insertWidget(position, self.notices[name])
        chain_focus(self._list)
        for notice in old.values():
            notice.hide()
            notice.deleteLater()

    def _make_notice(self, name: str) -> FaultNotice:
        actions = Actions(self, self._bridge, name)
        notice = FaultNotice(self._bridge, name, actions)
        notice.destroyed.connect(actions.deleteLater)
        show = partial(self.account_wanted.emit, name)
        if layout := notice.layout():
            layout.addWidget(Button(tr("Show the account"), show, role="quiet"))
        return notice

    def _worded(self, name: str) -> Fault | None:
        view, now = self._bridge.view, time.time()
        condition = view.conditions[name]
        title = tr("{name}: {state}", name=name, state=condition.label)
        parts = [services.lost(lost)] if (lost := view.accounts[name].lost) else []
        if not (fault := condition.fault):
            return Fault("", title, joined(parts)) if parts else None
        parts.append(shown(str(words.without_commands(fault))))
        if not condition.paused and (at := condition.retry_at or view.accounts[name].next_sync_at):
            parts.append(tr("Next try: {when}.", when=words.moment(at, now)))
        return Fault(fault.kind, title, joined(parts))

    def _review(self, each: Trouble) -> None:
        if isinstance(each, Conflict):
            open_conflict(self.window(), self._bridge, each)
        elif isinstance(each, LoggedChange):
            self.change_wanted.emit(each.id)

    def _dismiss(self, troubles: list[Trouble]) -> None:
        for each in troubles:
            self._bridge.ask(partial(Client.dismiss, id=each.id))

    def _bring_back(self, troubles: list[Trouble]) -> None:
        for each in troubles:
            self._bridge.ask(partial(Client.bring_back, id=each.id))

    def _retry(self, each: Trouble) -> None:
        self._bridge.ask(lambda client: client.retry(each.id))


def _is_settled(each: Trouble) -> bool:
    return isinstance(each, Conflict) and not each.choices


def _is_dismissed(each: Trouble) -> bool:
    return isinstance(each, Problem) and each.dismissed


def _can_be_dismissed(each: Trouble) -> bool:
    return not each.dismissed if isinstance(each, Problem) else _is_settled(each)


def _look(each: Trouble) -> Look:
    if _is_dismissed(each):
        return Look.PAUSED
    return Look.SYNCED if _is_settled(each) else Look.ATTENTION


def _place(each: Trouble) -> tuple[str, str]:
    if isinstance(each, Problem):
        return services.place(each)
    if isinstance(each, LoggedChange):
        return "", shown(count(each.count, "item"))
    return (each.path, "") if each.kind == "brake" else each.path.rpartition("/")[::2]


def _item(each: Trouble) -> str:
    return _place(each)[1] or tr("Whole folder")


def _cause(each: Trouble) -> str:
    if isinstance(each, Problem):
        return services.cause(each)
    return shown(each.message)


def _next(each: Trouble) -> str:
    if _is_dismissed(each):
        return tr("Dismissed")
    if isinstance(each, Problem):
        return tr("Try {when}", when=words.moment(each.retry_at, time.time()))
    return tr("Settled") if _is_settled(each) else tr("Your answer")


def _explain(each: Trouble) -> str:
    """A path is often too long for its column."""
    if isinstance(each, Problem):
        said = f"{each.item}: {_cause(each)}" if "/" in each.item else _cause(each)
        return f"{said}\n{shown(services.DISMISSED)}" if each.dismissed else said
    where = kept(each) if isinstance(each, Conflict) and not each.choices else []
    return "\n".join([shown(each.message), *where])
