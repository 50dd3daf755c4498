"""What clients can ask. `desktopsync.ipc.client` says what each method promises."""

from collections.abc import Generator

from desktopsync.core.status import (
    AccountStatus,
    Alert,
    Conflict,
    Overview,
    Problem,
    TaskStatus,
    Update,
    queue_order,
)
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.issues import Issues
from desktopsync.engine.state import EngineState
from desktopsync.engine.status import account_status, overview
from desktopsync.engine.subscribers import Subscriber

_MOST_ALERTS = 100


class Reports:
    """Safe in any thread."""

    def __init__(self, state: EngineState, issues: Issues) -> None:
        self._state = state
        self._issues = issues

    def overview(self) -> Overview:
        with self._state.lock:
            return overview(self._state)

    def accounts(self) -> list[AccountStatus]:
        with self._state.lock:
            return [
                account_status(self._state, account) for account in self._state.accounts.values()
            ]

    def status(self, account: LiveAccount) -> AccountStatus:
        with self._state.lock:
            return account_status(self._state, account)

    def queue(self) -> list[TaskStatus]:
        with self._state.lock:
            tasks = [task.status for task in self._state.tasks.values()]
        return sorted(tasks, key=queue_order)

    def history(self) -> list[TaskStatus]:
        with self._state.lock:
            return list(self._state.history)

    def problems(self) -> list[Problem]:
        with self._state.lock:
            return self._issues.problems()

    def conflicts(self) -> list[Conflict]:
        with self._state.lock:
            return self._issues.conflicts()

    def follow(self) -> Generator[Update | None, None, None]:
        """Everything, then merged changes. An occasional None lets the caller check its client."""
        state = self._state
        with state.lock:
            subscription = Subscriber(state.accounts, (t.status for t in state.tasks.values()))
            state.subscribers.add(subscription)
        try:
            while not subscription.overflowed:
                yield self._next_update(subscription)
                yield from subscription.heartbeats()
        finally:
            with state.lock:
                state.subscribers.remove(subscription)

    def notify(self, *, urgent: bool = True) -> None:
        """Have an update sent to each subscriber, even if nothing has changed here."""
        with self._state.lock:
            self._state.subscribers.notify(urgent=urgent)

    def show_alerts(self, alerts: list[Alert]) -> None:
        shown = tuple(alerts[:_MOST_ALERTS])
        if shown != self._state.alerts:
            with self._state.lock:
                self._state.alerts = shown
                self.notify(urgent=False)

    def _next_update(self, subscription: Subscriber) -> Update:
        state = self._state
        with state.lock:
            changed = subscription.accounts
            update = Update(
                overview=overview(state),
                accounts=[
                    account_status(state, a) for n, a in state.accounts.items() if n in changed
                ],
                dropped_accounts=list(changed - state.accounts.keys()),
                tasks=list(subscription.tasks.values()),
                history=list(state.history) if subscription.whole_history else None,
                history_size=state.settings().sync.history_size,
            )
            subscription.mark_read()
            return update
