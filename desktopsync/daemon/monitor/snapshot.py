"""What the monitor knows of the engine: the sum of its updates, without the history."""

import threading
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.errors import ServiceOff
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    BudgetUse,
    Overview,
    ServiceStatus,
    TaskStatus,
    Update,
)
from desktopsync.core.tasks import State

_DAY_S, _HOUR_S, _MINUTE_S = 86_400, 3600, 60


class WatchedAccount(Struct, frozen=True):
    account: AccountStatus
    first_at: float
    last_at: float


class EngineSnapshot(Struct, frozen=True):
    overview: Overview
    seen: list[WatchedAccount]
    tasks: list[TaskStatus]
    """Those that are not finished."""

    def lags(self, now: float) -> Iterator[tuple[AccountStatus, ServiceStatus, float]]:
        """The age of the checkpoint of each source that is meant to keep itself up to date."""
        if self.overview.paused or self.overview.held_for_metered or not self.overview.auto_sync:
            return
        paused = {
            (t.account, t.service) for t in self.tasks if t.state is State.PAUSED and not t.errand
        }
        for seen in self.seen:
            account = seen.account
            if account.paused or account.archive or account.status is AccountState.DISABLED:
                continue
            for source in account.services:
                off = source.error and source.error.is_a(ServiceOff)
                if not off and (account.name, source.name) not in paused:
                    yield account, source, max(0, now - (source.checkpoint_at or seen.first_at))

    def budgets(self, now: float) -> Iterator[tuple[str, BudgetUse]]:
        """Each with its account. A project's comes once, with none, and as last reported."""
        shared: dict[tuple[str, str, str], BudgetUse] = {}
        for seen in sorted(self.seen, key=_freshness):
            if now - seen.last_at < _DAY_S:  # or all that it counts has expired
                for use in (_aged(each, seen.last_at, now) for each in seen.account.budgets):
                    if use.project is None:
                        yield seen.account.name, use
                    else:
                        shared[use.service, use.project, use.unit] = use
        yield from (("", use) for use in shared.values())


def _aged(use: BudgetUse, reported_at: float, now: float) -> BudgetUse:
    """An idle account reports nothing, while its hour or its minute ends."""
    over = {
        "hour": now // _HOUR_S > reported_at // _HOUR_S,
        "minute": now - reported_at > _MINUTE_S,
    }
    return replace(use, used=0) if over.get(use.period) else use


def _freshness(seen: WatchedAccount) -> tuple[float, float]:
    return seen.last_at, max((s.checkpoint_at or 0 for s in seen.account.services), default=0)


class SnapshotBuilder:
    """Safe in any thread."""

    def __init__(self) -> None:
        self.ready = threading.Event()
        self._lock = threading.Lock()
        self._overview = Overview()
        self._seen: dict[str, WatchedAccount] = {}
        self._tasks: dict[int, TaskStatus] = {}

    def apply(self, update: Update, now: float, *, whole: bool = False) -> None:
        """A `whole` update is the first of its stream: what it does not name is gone."""
        with self._lock:
            known, self._overview = self._seen, update.overview
            if whole:
                self._seen, self._tasks = {}, {}
            for name in update.dropped_accounts:
                self._seen.pop(name, None)
            for account in update.accounts:
                before = known.get(account.name)
                self._seen[account.name] = WatchedAccount(
                    account, before.first_at if before else now, now
                )
            for task in update.tasks:
                self._tasks[task.id] = task
                if task.state.finished:
                    del self._tasks[task.id]
        self.ready.set()

    def task(self, id: int) -> TaskStatus | None:
        return self._tasks.get(id)

    def snapshot(self) -> EngineSnapshot:
        with self._lock:
            return EngineSnapshot(
                self._overview, list(self._seen.values()), list(self._tasks.values())
            )
