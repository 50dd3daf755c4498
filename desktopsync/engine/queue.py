"""The order in which tasks get a slot."""

import heapq
from collections import OrderedDict
from collections.abc import Container, Iterable

from desktopsync.core.tasks import Priority
from desktopsync.engine.task import Task


def sort_key(priority: Priority, since: float, ageing_s: float) -> float:
    """The lowest goes first. Each `ageing_s` of waiting is worth one step of priority."""
    return since - priority.level * ageing_s


class Queue:
    def __init__(self) -> None:
        self._lines: dict[Priority, OrderedDict[Task, float]] = {p: OrderedDict() for p in Priority}
        self._eager: dict[Priority, dict[Task, None]] = {Priority.MANUAL: {}, Priority.HIGH: {}}
        self._idle_only: dict[Task, None] = {}
        self._asleep: dict[Task, float] = {}
        self._alarms: list[tuple[float, int, int, Task]] = []
        self._alarms_set = 0

    def __len__(self) -> int:
        """How many are ready to run, apart from the idle-only ones."""
        return sum(map(len, self._lines.values()))

    def add(self, task: Task, now: float) -> None:
        """A task that is in its line already keeps its place."""
        priority = task.status.priority
        if task.idle_only:
            self._asleep.pop(task, None)
            self._idle_only[task] = None
        elif task not in self._lines[priority]:
            self.discard(task)
            self._lines[priority][task] = now
        if task.eager and priority in self._eager:
            self._eager[priority][task] = None

    def add_later(self, task: Task, when: float) -> None:
        self.discard(task)
        self._asleep[task] = when
        self._alarms_set += 1
        heapq.heappush(self._alarms, (when, task.id, self._alarms_set, task))

    def discard(self, task: Task) -> None:
        self._asleep.pop(task, None)
        self._idle_only.pop(task, None)
        for line in self._lines.values():
            line.pop(task, None)
        for eager in self._eager.values():
            eager.pop(task, None)

    def next_alarm(self) -> tuple[float, Task] | None:
        """The task that was put off for the shortest time."""
        while self._alarms:
            when, _, _, task = self._alarms[0]
            if self._asleep.get(task) == when:
                return when, task
            heapq.heappop(self._alarms)
        return None

    def first(self, busy: Container[tuple[str, str]], ageing_s: float) -> tuple[float, Task] | None:
        """The next task, of those whose source is not `busy`, with its `sort_key`."""
        heads = []
        for priority, line in self._lines.items():
            if task := _first_free(line, busy):
                heads.append((sort_key(priority, line[task], ageing_s), task))
        return min(heads, key=lambda head: head[0], default=None)

    def first_idle_only(self, busy: Container[tuple[str, str]]) -> Task | None:
        """The oldest that may run. It keeps its place when it yields, and never ages."""
        free = (task for task in self._idle_only if task.source_key not in busy)
        return min(free, key=lambda task: task.id, default=None)

    def first_eager(self, busy: Container[tuple[str, str]]) -> Task | None:
        """The task that may have the reserved slot: Sync now before push."""
        return _first_free(self._eager[Priority.MANUAL], busy) or _first_free(
            self._eager[Priority.HIGH], busy
        )


def _first_free(line: Iterable[Task], busy: Container[tuple[str, str]]) -> Task | None:
    return next((task for task in line if task.source_key not in busy), None)
