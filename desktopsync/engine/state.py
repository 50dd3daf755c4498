"""The engine's accounts and tasks. Each change is saved, and subscribers hear of it."""

from collections import Counter, deque
from collections.abc import Callable

from msgspec import Struct

from desktopsync.core import locks
from desktopsync.core.errors import BadInput, SyncError
from desktopsync.core.messages import msg, with_command
from desktopsync.core.status import Alert, Fault
from desktopsync.core.tasks import Priority
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.metered import MeteredHold
from desktopsync.engine.subscribers import Subscribers
from desktopsync.engine.task import Task


class Totals(Struct):
    paused: bool = False
    last_task: int = 0
    last_problem: int = 0
    succeeded: int = 0
    failed: int = 0
    cancelled: int = 0
    items_synced: int = 0
    items_failed: int = 0
    downloaded_bytes: int = 0
    busy_s: float = 0.0


class EngineState:
    """Hold `lock` for every method, and to touch an account or task."""

    def __init__(self, dependencies: Dependencies, *, scheduling: bool) -> None:
        self.lock = locks.Lock(locks.Rank.ENGINE)
        self.settings = dependencies.settings
        self.clock = dependencies.clock
        self.scheduling = scheduling
        self.config_error: Fault | None = None
        self.domain_faults: Callable[[], dict[str, Fault]] = dict
        self.alerts: tuple[Alert, ...] = ()
        self.hold = MeteredHold(dependencies.settings)
        self.subscribers = Subscribers()
        self.accounts: dict[str, LiveAccount] = {}
        """By name."""
        self.tasks: dict[int, Task] = {}
        """Those that are not finished."""
        self.disconnecting: Counter[tuple[str, str]] = Counter()
        """The sources whose connections are being dropped. No work may begin on them."""
        self.totals = dependencies.journal.get("engine", "totals", Totals) or Totals()
        self.history = deque(dependencies.journal.history(self.settings().sync.history_size))
        self._journal = dependencies.journal
        self._by_account: dict[str, dict[int, Task]] = {}
        self._reached: dict[int, tuple[int, int]] = {}
        """The items and bytes of each task when it was last put."""

    def account(self, name: str) -> LiveAccount:
        if name in self.accounts:
            return self.accounts[name]
        for account in self.accounts.values():
            if account.name.casefold() == name.casefold():
                return account
        raise BadInput(
            msg("There is no account called {name!r}.", name=name),
            remedy=with_command(msg("To list them, run: desktopsync status")),
        )

    def named(self, name: str | None) -> list[LiveAccount]:
        """One account, or the users of a domain, or with no name all accounts."""
        if name is None:
            return list(self.accounts.values())
        if domain := self.settings().domain_called(name):
            return [a for a in self.accounts.values() if a.domain == domain]
        return [self.account(name)]

    def enabled(self, name: str) -> LiveAccount:
        account = self.account(name)
        if not account.config.enabled:
            raise SyncError(
                msg("{name} is disabled.", name=account.name), remedy=msg("Enable it first.")
            )
        return account

    def with_service(self, name: str, service: str) -> LiveAccount:
        account = self.enabled(name)
        if service not in account.config.services:
            raise BadInput(
                msg("{service} is off for {name}.", service=service, name=account.name),
                remedy=msg("Turn it on first."),
            )
        return account

    def to_sync(self, name: str | None, collection: str | None) -> list[LiveAccount]:
        """Archives are passed over, unless one is named."""
        chosen = self.to_work_on(name, collection)
        if name is not None:
            chosen[0].require_server()
        return [account for account in chosen if not account.config.is_archive]

    def to_work_on(self, name: str | None, collection: str | None = None) -> list[LiveAccount]:
        if name is not None and not self.settings().domain_called(name):
            return [self.enabled(name)]
        if name is None and collection is not None and len(self.accounts) > 1:
            raise BadInput(
                msg("A collection belongs to one account."), remedy=msg("Name the account.")
            )
        chosen = [account for account in self.named(name) if account.config.enabled]
        if name is not None and not chosen:
            raise BadInput(msg("{name} is disabled, or has no user to copy.", name=name))
        return chosen

    def task(self, id: int) -> Task:
        if id not in self.tasks:
            raise BadInput(
                msg("There is no unfinished task {id}.", id=id),
                remedy=with_command(msg("To list them, run: desktopsync queue")),
            )
        return self.tasks[id]

    def tasks_of(self, account: LiveAccount | None) -> list[Task]:
        return list((self._by_account.get(account.id, {}) if account else self.tasks).values())

    def disconnect(self, account: LiveAccount, service: str, close: Callable[[], None]) -> None:
        """Call `close` once the lock is free, and before the source is used again."""
        source = Counter([(account.id, service)])
        self.disconnecting += source

        def run() -> None:
            try:
                close()
            finally:
                with self.lock:
                    self.disconnecting -= source
                    self.lock.notify_all()

        locks.defer(run)

    def disconnect_if_idle(self, account: LiveAccount, service: str) -> None:
        source = account.setup.sources.get(service)
        if source and service not in account.running and not account.setup.outdated:
            self.disconnect(account, service, source.close)

    def put_task(self, task: Task, *, save: bool = True, progress: bool = False) -> None:
        """Take note of a new or changed task. Mere `progress` reaches subscribers in no hurry."""
        siblings = self._by_account.setdefault(task.account.id, {})
        reached = task.status.done, task.status.downloaded_bytes
        if self._reached.get(task.id, reached) != reached and not task.status.errand:
            task.record.progress_at = self.clock.now()
        self._reached[task.id] = reached
        if task.state.finished:
            del self.tasks[task.id], siblings[task.id], self._reached[task.id]
            self.history.appendleft(task.status)
            while len(self.history) > self.settings().sync.history_size:
                self.history.pop()
        else:
            self.tasks[task.id] = siblings[task.id] = task
        if save:
            self._save(task)
        urgent = not progress and task.status.priority.level >= Priority.HIGH.level
        self.subscribers.notify_of_task(task.account.name, task.status, urgent=urgent)

    def save_totals(self) -> None:
        self._journal.put("engine", "totals", self.totals)

    def clear_history(self) -> None:
        self.history.clear()
        self._journal.clear_history()
        self.subscribers.resend_history()

    def erase_history(self, account: LiveAccount) -> None:
        self.history = deque(task for task in self.history if task.account != account.name)
        self._journal.erase_history(account.name)
        self.subscribers.resend_history()

    def is_paused(self, account: LiveAccount) -> bool:
        return self.totals.paused or account.paused

    def syncs_by_itself(self, account: LiveAccount) -> bool:
        return self.works_by_itself(account) and not account.config.is_archive

    def works_by_itself(self, account: LiveAccount) -> bool:
        automatic = self.scheduling and self.settings().sync.auto and not self.hold.active
        return automatic and account.config.enabled and not self.is_paused(account)

    def _save(self, task: Task) -> None:
        finished = task.state.finished
        with self._journal.writing():
            self._journal.put("task", str(task.id), None if finished else task.saved())
            if finished:
                self._journal.add_history(task.status, self.settings().sync.history_size)
            task.account.save()
            self.save_totals()
