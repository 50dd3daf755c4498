"""What has changed since each subscriber's last update."""

import threading
import time
from collections.abc import Iterable, Iterator

from desktopsync.core.status import TaskStatus

_MERGE_S = 0.25
_MERGE_URGENT_S = 0.01
_HEARTBEAT_S = 5
_MOST_UNREAD = 100_000


class Subscriber:
    def __init__(self, accounts: Iterable[str], tasks: Iterable[TaskStatus]) -> None:
        self.accounts = set(accounts)
        self.tasks = {task.id: task for task in tasks}
        self.whole_history = True
        self.changed = threading.Event()
        self.urgent = threading.Event()

    @property
    def overflowed(self) -> bool:
        """Its subscriber has stopped reading."""
        return len(self.tasks) >= _MOST_UNREAD

    def mark_read(self) -> None:
        self.accounts = set()
        self.tasks = {}
        self.whole_history = False
        self.changed.clear()
        self.urgent.clear()

    def heartbeats(self) -> Iterator[None]:
        """Until the next update is due. Hold no lock."""
        time.sleep(_MERGE_URGENT_S)
        self.urgent.wait(_MERGE_S)
        while not self.changed.wait(_HEARTBEAT_S):
            yield None


class Subscribers:
    """Hold the engine's lock for every method."""

    def __init__(self) -> None:
        self._subscriptions: set[Subscriber] = set()

    def add(self, subscription: Subscriber) -> None:
        self._subscriptions.add(subscription)

    def remove(self, subscription: Subscriber) -> None:
        self._subscriptions.remove(subscription)

    def notify(self, *accounts: str, urgent: bool = True) -> None:
        """These accounts, or just the overview, have changed."""
        for subscription in self._subscriptions:
            subscription.accounts.update(accounts)
            subscription.changed.set()
            if urgent:
                subscription.urgent.set()

    def notify_of_task(self, account: str, task: TaskStatus, *, urgent: bool) -> None:
        for subscription in self._subscriptions:
            subscription.tasks.pop(task.id, None)  # finished tasks go out in the order they ended
            subscription.tasks[task.id] = task
        self.notify(account, urgent=urgent)

    def resend_history(self) -> None:
        for subscription in self._subscriptions:
            subscription.whole_history = True
        self.notify()
