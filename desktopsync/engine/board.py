"""What the engine knows about its accounts and tasks. It saves each change and tells followers."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core import locks
from desktopsync.core.errors import BadInput, ServiceOff
from desktopsync.core.status import (
    AccountState,
    AccountStatus,
    Alert,
    Conflict,
    Fault,
    Overview,
    Problem,
    ServiceStatus,
    Stats,
    TaskStatus,
    Update,
    Verification,
    conflict_order,
)
from desktopsync.core.tasks import Priority, State
from desktopsync.engine.account import LiveAccount, SourceRecord
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.task import Task

_MERGE_S = 0.25
_MERGE_URGENT_S = 0.01
_HEARTBEAT_S = 5
_MOST_UNREAD = 100_000
_MOST_ALERTS = 100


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


class _Unread:
    """What has changed since one follower's last update."""

    def __init__(self) -> None:
        self.names: set[str] = set()
        self.tasks: dict[int, TaskStatus] = {}
        self.whole_history = True
        self.any, self.urgent = threading.Event(), threading.Event()


class Board:
    """Hold `lock` for every method but `follow` and `show`, and to touch an account or task."""

    def __init__(self, dependencies: Dependencies, *, scheduling: bool) -> None:
        self.lock = locks.Lock(locks.Rank.ENGINE)
        self.scheduling = scheduling
        self.config_error: Fault | None = None
        self.domain_faults: Callable[[], dict[str, Fault]] = dict
        self.metered = self.anyway = False
        """What the app says of the network, and whether the person wants to sync on it anyway."""
        self.accounts: dict[str, LiveAccount] = {}
        """By name."""
        self.tasks: dict[int, Task] = {}
        """Those that are not finished."""
        self.disconnecting: Counter[tuple[str, str]] = Counter()
        """The sources whose connections are being dropped. No work may begin on them."""
        self.totals = dependencies.journal.get("engine", "totals", Totals) or Totals()
        self.history = deque(
            dependencies.journal.history(dependencies.settings().sync.history_size)
        )
        self._dependencies = dependencies
        self._by_account: dict[str, dict[int, Task]] = {}
        self._followers: set[_Unread] = set()
        self._reached: dict[int, tuple[int, int]] = {}
        """The items and bytes of each task when it was last posted."""
        self._alerts: tuple[Alert, ...] = ()

    def account(self, name: str) -> LiveAccount:
        if name in self.accounts:
            return self.accounts[name]
        for account in self.accounts.values():
            if account.name.casefold() == name.casefold():
                return account
        raise BadInput(
            f"There is no account called {name!r}.", remedy="To list them, run: desktopsync status"
        )

    def named(self, name: str | None) -> list[LiveAccount]:
        """One account, or the users of a domain, or with no name all accounts."""
        if name is None:
            return list(self.accounts.values())
        if domain := self._dependencies.settings().domain_called(name):
            return [a for a in self.accounts.values() if a.domain == domain]
        return [self.account(name)]

    def task(self, id: int) -> Task:
        if id not in self.tasks:
            raise BadInput(
                f"There is no unfinished task {id}.", remedy="To list them, run: desktopsync queue"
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

    def post(self, task: Task, *, save: bool = True, progress: bool = False) -> None:
        """Take note of a new or changed task. Mere `progress` reaches followers in no hurry."""
        siblings = self._by_account.setdefault(task.account.id, {})
        reached = task.status.done, task.status.downloaded_bytes
        if self._reached.get(task.id, reached) != reached and not task.status.errand:
            task.record.progress_at = self._dependencies.clock.now()
        self._reached[task.id] = reached
        if task.state.finished:
            del self.tasks[task.id], siblings[task.id], self._reached[task.id]
            self.history.appendleft(task.status)
            while len(self.history) > self._dependencies.settings().sync.history_size:
                self.history.pop()
        else:
            self.tasks[task.id] = siblings[task.id] = task
        if save:
            self._save(task)
        for unread in self._followers:
            unread.tasks.pop(task.id, None)  # finished tasks go out in the order they ended
            unread.tasks[task.id] = task.status
        urgent = not progress and task.status.priority.level >= Priority.HIGH.level
        self.announce(task.account.name, urgent=urgent)

    def announce(self, *names: str, urgent: bool = True) -> None:
        """These accounts, or just the overview, have changed."""
        for unread in self._followers:
            unread.names.update(names)
            unread.any.set()
            if urgent:
                unread.urgent.set()

    def show(self, alerts: list[Alert]) -> None:
        if (shown := tuple(alerts[:_MOST_ALERTS])) != self._alerts:
            with self.lock:
                self._alerts = shown
                self.announce(urgent=False)

    def dismiss_followers(self) -> None:
        """Give each one a last update, at which its connection ends."""
        with self.lock:
            self.announce()

    def save_totals(self) -> None:
        self._dependencies.journal.put("engine", "totals", self.totals)

    def clear_history(self) -> None:
        self.history.clear()
        self._dependencies.journal.clear_history()
        for unread in self._followers:
            unread.whole_history = True
        self.announce()

    def erase_history(self, account: LiveAccount) -> None:
        """Its tasks, problems and conflicts, which name subjects and files."""
        journal = self._dependencies.journal
        self.history = deque(task for task in self.history if task.account != account.name)
        for service in account.record.sources:
            for kind in ("problems", "conflicts"):
                journal.put(kind, f"{account.id}/{service}", None)
        journal.erase_history(account.name)
        for unread in self._followers:
            unread.whole_history = True
        self.announce()

    def problems(self) -> list[Problem]:
        return [
            problem
            for account in self.accounts.values()
            for service, record in account.record.sources.items()
            if record.not_copied and service in account.config.services
            for problem in self.problems_of(account, service)
        ]

    def problems_of(self, account: LiveAccount, service: str) -> list[Problem]:
        return (
            self._dependencies.journal.get("problems", f"{account.id}/{service}", list[Problem])
            or []
        )

    def conflicts(self) -> list[Conflict]:
        every = [
            replace(conflict, account=account.name, service=service)
            for account in self.accounts.values()
            for service in account.config.services
            for conflict in self.conflicts_of(account, service)
        ]
        return sorted(every, key=conflict_order)

    def conflicts_of(self, account: LiveAccount, service: str) -> list[Conflict]:
        record, key = account.record.sources[service], f"{account.id}/{service}"
        if not (record.conflicts_waiting or record.conflicts_settled):
            return []
        return self._dependencies.journal.get("conflicts", key, list[Conflict]) or []

    def set_conflicts(self, account: LiveAccount, service: str, conflicts: list[Conflict]) -> None:
        """Those that have been answered or dismissed are left out."""
        record = account.record.sources[service]
        shown = [
            c for c in conflicts if c.id not in record.answers and c.id not in record.dismissed
        ]
        if shown != self.conflicts_of(account, service):
            record.conflicts_waiting = sum(conflict.settled_at is None for conflict in shown)
            record.conflicts_settled = len(shown) - record.conflicts_waiting
            with self._dependencies.journal.writing():
                self._dependencies.journal.put(
                    "conflicts", f"{account.id}/{service}", shown or None
                )
                account.save()
            self.announce(account.name)

    def overview(self) -> Overview:
        totals, states = self.totals, Counter(task.status.state for task in self.tasks.values())
        return Overview(
            paused=totals.paused,
            auto_sync=self._dependencies.settings().sync.auto,
            scheduling=self.scheduling,
            config_error=self.config_error,
            domain_faults=self.domain_faults(),
            held_for_metered=self.holding,
            app=self._dependencies.settings().app,
            alerts=self._alerts,
            stats=Stats(
                syncs=totals.succeeded + totals.failed + totals.cancelled,
                succeeded=totals.succeeded,
                failed=totals.failed,
                items_synced=totals.items_synced,
                items_failed=totals.items_failed,
                downloaded_bytes=totals.downloaded_bytes,
                busy_s=totals.busy_s,
                accounts=len(self.accounts),
                active_tasks=states[State.RUNNING],
                queued_tasks=len(self.tasks) - states[State.RUNNING],
            ),
        )

    def status(self, account: LiveAccount) -> AccountStatus:
        config, now = account.config, self._dependencies.clock.now()
        records = [account.record.sources[service] for service in config.services]
        working = [r for r in records if not (r.error and r.error.kind == ServiceOff.__name__)]
        times = [record.synced_at for record in working if record.synced_at is not None]
        synced_at = min(times) if times and len(times) == len(working) else None
        error = next((record.error for record in working or records if record.error), None)
        states = {task.state for task in self.tasks_of(account) if not task.dormant}
        if not config.enabled:
            state = AccountState.DISABLED
        elif account.record.not_connected:
            state, error = AccountState.NOT_CONNECTED, account.record.not_connected
        elif error and State.RUNNING not in states:
            state = AccountState.ERROR
        elif states - {State.PAUSED}:
            state = AccountState.SYNCING
        else:
            state = AccountState.INITIALIZING if synced_at is None else AccountState.IDLE
        return AccountStatus(
            name=account.name,
            kind=str(config.__struct_config__.tag),
            address=config.user,
            folder=str(account.path),
            status=state,
            paused=account.paused,
            synced_at=synced_at,
            next_sync_at=account.next_sync_at(now) if self.syncs_by_itself(account) else None,
            items=sum(record.items for record in records),
            not_copied=sum(record.not_copied for record in records),
            two_way=tuple(filter(config.sending, config.services)),
            conflicts_waiting=sum(record.conflicts_waiting for record in records),
            conflicts_settled=sum(record.conflicts_settled for record in records),
            verified=_summed([record.verified for record in working]),
            lost=sum(record.lost for record in records),
            total_synced=sum(record.total_synced for record in records),
            total_failed=sum(record.total_failed for record in records),
            error=error,
            services=tuple(map(_service, config.services, records)),
            removed_bytes=sum(r.removed_bytes for r in account.record.sources.values()),
            budgets=tuple(use for meter in account.meters.values() for use in meter.budgets()),
            pace=min((meter.pace for meter in account.meters.values()), default=1.0),
        )

    def is_paused(self, account: LiveAccount) -> bool:
        return self.totals.paused or account.paused

    @property
    def holding(self) -> bool:
        return (
            self.metered
            and not self.anyway
            and self._dependencies.settings().network.hold_when_metered
        )

    def is_held(self, task: Task) -> bool:
        errand = task.status.errand
        on_disk = errand and errand.kind in ("verify", "import") and not errand.background
        return self.holding and not (task.asked_here or on_disk)

    def syncs_by_itself(self, account: LiveAccount) -> bool:
        automatic = self.scheduling and self._dependencies.settings().sync.auto and not self.holding
        return automatic and account.config.enabled and not self.is_paused(account)

    def follow(self) -> Iterator[Update | None]:
        """Everything, then merged changes. An occasional None lets the caller check its client."""
        unread = _Unread()
        with self.lock:
            unread.names.update(self.accounts)
            unread.tasks = {id: task.status for id, task in self.tasks.items()}
            self._followers.add(unread)
        try:
            while len(unread.tasks) < _MOST_UNREAD:
                yield self._read(unread)
                time.sleep(_MERGE_URGENT_S)
                unread.urgent.wait(_MERGE_S)
                while not unread.any.wait(_HEARTBEAT_S):
                    yield None
        finally:
            with self.lock:
                self._followers.discard(unread)

    def _read(self, unread: _Unread) -> Update:
        with self.lock:
            update = Update(
                overview=self.overview(),
                accounts=[self.status(a) for n, a in self.accounts.items() if n in unread.names],
                dropped_accounts=list(unread.names - self.accounts.keys()),
                tasks=list(unread.tasks.values()),
                history=list(self.history) if unread.whole_history else None,
                history_size=self._dependencies.settings().sync.history_size,
            )
            unread.names, unread.tasks, unread.whole_history = set(), {}, False
            unread.any.clear()
            unread.urgent.clear()
            return update

    def _save(self, task: Task) -> None:
        journal, finished = self._dependencies.journal, task.state.finished
        with journal.writing():
            journal.put("task", str(task.id), None if finished else task.saved())
            if finished:
                journal.add_history(task.status, self._dependencies.settings().sync.history_size)
            task.account.save()
            self.save_totals()


def _service(name: str, record: SourceRecord) -> ServiceStatus:
    return ServiceStatus(
        name,
        record.items,
        record.synced_at,
        record.error,
        record.not_copied,
        checkpoint_at=max(filter(None, (record.synced_at, record.progress_at)), default=None),
        failures=record.failures if record.error else 0,
    )


def _summed(each: list[Verification | None]) -> Verification | None:
    """None unless every source has one."""
    if not (done := list(filter(None, each))) or len(done) < len(each):
        return None
    return Verification(
        at=min(v.at for v in done),
        intact=sum(v.intact for v in done),
        faults=sum(v.faults for v in done),
        repairing=any(v.repairing for v in done),
        lost=sum(v.lost for v in done),
        unconfirmed=sum(v.unconfirmed for v in done),
        unlisted=sum(v.unlisted for v in done),
    )
