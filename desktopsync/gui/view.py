"""What the tray and the window show, kept up to date one change at a time. Free of Qt."""

import time
from bisect import bisect_left, insort
from collections import Counter, defaultdict, deque
from typing import TypeVar

from msgspec.structs import replace

from desktopsync.core.history import LoggedChange
from desktopsync.core.messages import count
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    Conflict,
    Fault,
    ServiceStatus,
    Snapshot,
    TaskStatus,
    Update,
    queue_order,
)
from desktopsync.core.tasks import State
from desktopsync.gui.condition import Condition, Look, condition
from desktopsync.ipc import two_way
from desktopsync.text import services, words
from desktopsync.text.language import tr

_RATE_OVER_S = 5

S = TypeVar("S", AccountStatus, ServiceStatus, TaskStatus)


class EngineView(Snapshot):
    def __init__(self, *, connected: bool = False) -> None:
        super().__init__()
        self.connected = connected
        self.engine_fault: Fault | None = None
        """Why no engine answers. None while one is starting."""
        self.conditions: dict[str, Condition] = {}
        self.ordered_queue: list[TaskStatus] = []
        self.conflicts: list[Conflict] = []
        self.unsent: Counter[tuple[str, ...]] = Counter()
        """As `services.unsent` counts. Like `conflicts`, it comes a moment after its update."""
        self._tasks: defaultdict[str, dict[int, TaskStatus]] = defaultdict(dict)
        self._marks: dict[int, deque[tuple[float, int]]] = {}
        """When each running task had downloaded how many bytes, lately."""

    def apply(self, update: Update) -> None:
        update = _for_buttons(update)
        for task in update.tasks:
            self._file(task)
        was_paused = self.overview.paused
        super().apply(update)
        touched = {account.name for account in update.accounts}
        touched.update(update.dropped_accounts, (task.account for task in update.tasks))
        if was_paused != self.overview.paused:
            touched.update(self.accounts)
        for name in touched:
            if account := self.accounts.get(name):
                first = min(self._tasks[name].values(), key=queue_order, default=None)
                self.conditions[name] = condition(account, first, self.overview.paused)
            else:
                self.conditions.pop(name, None)

    def disconnect(self, fault: Fault | None) -> None:
        """The accounts stay on show, but nothing is running any more."""
        self.connected, self.engine_fault = False, fault
        self.queue, self.ordered_queue = {}, []
        self.conditions = dict.fromkeys(self.accounts, Condition(Look.WAITING, tr("Stopped")))

    def headline(self) -> tuple[Look, str]:
        """The worst news there is. It holds no name, so it is safe as markup."""
        if self.engine_fault:
            return Look.ERROR, tr("Syncing has stopped")
        if not self.connected:
            return Look.WAITING, tr("Starting…")
        if services.is_mistake(self.overview.config_error):
            return Look.ERROR, tr("The settings file has a mistake")
        if not self.accounts:
            return Look.WAITING, tr("No accounts yet")
        looks = Counter(
            self.conditions[name].look
            for name, account in self.accounts.items()
            if account.status is not AccountState.DISABLED
            and (not account.archive or self.conditions[name].look.troubled)
        )
        if not looks and self.only_archives:
            return Look.SYNCED, tr("Your archives need no syncing")
        if not looks:
            return Look.PAUSED, tr("Every account is disabled")
        look = next(look for look in Look if looks[look])
        if look.troubled:
            return look, self._with_pause(self._trouble(look, looks[look]))
        if self.overview.paused:
            return Look.PAUSED, tr("Syncing is paused")
        if self.overview.held_for_metered:
            return Look.PAUSED, tr("Holding back on a metered network")
        away = sum(self.conditions[name].not_connected for name in self.live())
        if look is Look.WAITING and away:
            return look, tr("{accounts} not connected", accounts=count(away, "account"))
        if look is not Look.SYNCED:
            return look, _headline(look, count(looks[look], "account"))
        if not self.overview.auto_sync:
            return Look.WAITING, tr("Automatic sync is off")
        if dismissed := sum(account.dismissed for account in self.accounts.values()):
            return look, tr("Synced, but for {number:,} dismissed", number=dismissed)
        return look, tr("Everything is synced")

    def live(self) -> list[str]:
        """The accounts that have a server."""
        return [name for name, account in self.accounts.items() if not account.archive]

    @property
    def only_archives(self) -> bool:
        return bool(self.accounts) and all(each.archive for each in self.accounts.values())

    def failing(self) -> list[str]:
        """The accounts that have a fault or have lost items, worst first."""
        names = (
            name
            for name, each in self.conditions.items()
            if (each.fault and not each.not_connected) or self.accounts[name].lost
        )
        return sorted(names, key=lambda name: list(Look).index(self.conditions[name].look))

    def problem_count(self) -> int:
        lacking = sum(account.open_problems for account in self.accounts.values())
        return len(self.failing()) + len(self.to_review()) + len(self.conflicts) + lacking

    def to_review(self) -> list[LoggedChange]:
        """Newest first."""
        changes = (change for account in self.accounts.values() for change in account.to_review)
        return sorted(changes, key=lambda change: -change.at)

    def names(self, *, troubled_first: bool) -> list[str]:
        names = list(self.accounts)
        if troubled_first:
            names.sort(key=lambda name: not self.conditions[name].look.troubled)
        return names

    def synced(self, name: str, now: float) -> str:
        account = self.accounts[name]
        return "" if account.archive else services.synced(account, now, self.unsent[name,])

    def tasks_of(self, name: str) -> list[TaskStatus]:
        return list(self._tasks[name].values()) if self.connected else []

    def bytes_per_s(self, task: TaskStatus, now: float) -> float:
        """Over the last few seconds. It sinks while nothing arrives."""
        then, had = self._marks.get(task.id, [(now, 0)])[0]
        return (task.downloaded_bytes - had) / (now - then) if now - then >= 1 else 0

    def _trouble(self, worst: Look, alike: int) -> str:
        if worst is Look.ATTENTION and (losses := len(self.to_review())):
            several = tr("{number:,} large losses to review", number=losses)
            return several if losses > 1 else tr("A large loss to review")
        if worst is Look.ATTENTION and (waiting := sum(c.choices != () for c in self.conflicts)):
            return two_way.waiting(waiting).rstrip(".。")
        if (
            failing := sum(not self.accounts[name].archive for name in self.failing())
        ) > alike:  # in more ways than one
            worst, alike = Look.ERROR, failing
        return _headline(worst, count(alike, "account"))

    def _with_pause(self, trouble: str) -> str:
        if self.overview.paused:
            return tr("Paused: {trouble}", trouble=trouble)
        if paused := sum(each.paused for each in self.conditions.values()):
            return tr("{trouble}, {count:,} paused", trouble=trouble, count=paused)
        return trouble

    def _mark(self, task: TaskStatus) -> None:
        marks, now = self._marks.pop(task.id, deque()), time.time()
        if task.state is State.RUNNING:
            marks.append((now, task.downloaded_bytes))
            while len(marks) > 1 and now - marks[1][0] > _RATE_OVER_S:
                marks.popleft()
            self._marks[task.id] = marks

    def _file(self, task: TaskStatus) -> None:
        self._mark(task)
        if old := self._tasks[task.account].pop(task.id, None):
            del self.ordered_queue[bisect_left(self.ordered_queue, _place(old), key=_place)]
        if not task.state.finished:
            self._tasks[task.account][task.id] = task
            insort(self.ordered_queue, task, key=_place)


def _for_buttons(update: Update) -> Update:
    """Done as it comes in, so that no page, dialog or notification shows a command."""

    def plain(each: S) -> S:
        return replace(each, error=words.without_commands(each.error)) if each.error else each

    return replace(
        update,
        accounts=[
            replace(plain(account), services=tuple(plain(each) for each in account.services))
            for account in update.accounts
        ],
        tasks=[plain(task) for task in update.tasks],
        history=update.history and [plain(task) for task in update.history],
    )


def _headline(look: Look, accounts: str) -> str:
    return {
        Look.ERROR: tr("{accounts} cannot sync", accounts=accounts),
        Look.OFFLINE: tr("{accounts} cannot be reached", accounts=accounts),
        Look.ATTENTION: tr("Trouble with {accounts}", accounts=accounts),
        Look.SYNCING: tr("Syncing {accounts}", accounts=accounts),
        Look.WAITING: tr("{accounts} waiting to sync", accounts=accounts),
        Look.PAUSED: tr("{accounts} paused", accounts=accounts),
    }[look]


def _place(task: TaskStatus) -> tuple[float, ...]:
    return *queue_order(task), task.id
