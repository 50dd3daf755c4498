"""One job on one account: the desktop's engine, with its journal loaded from the account's row."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core import messages
from desktopsync.core.errors import SyncError, Unreachable
from desktopsync.core.status import AccountStatus, Conflict, Problem, Stats, TaskStatus
from desktopsync.core.tasks import Priority, State
from desktopsync.engine.engine import Engine
from desktopsync.engine.state import Totals
from desktopsync.fleet.lease import AccountRow, Lease
from desktopsync.fleet.member import FleetMember
from desktopsync.ipc.calls import call, encode
from desktopsync.state.journal import Record

IDS_PER_ACCOUNT = 10**9
"""Task and problem numbers begin with their account's, so they are unique and can be routed."""
HISTORY_SIZE = 12
_SAVE_EVERY_S = 0.5


class SavedStatus(Struct, frozen=True):
    account: AccountStatus
    tasks: list[TaskStatus]
    stats: Stats


class SavedIssues(Struct, frozen=True):
    problems: list[Problem]
    conflicts: list[Conflict]


class EngineCall(Struct, frozen=True):
    """A call of one of the engine's methods."""

    method: str
    params: dict[str, Any]


class _Plan(Struct, frozen=True):
    stamp: str = ""
    next_sync_at: float = 0.0


class AccountJob:
    def __init__(self, member: FleetMember, lease: Lease) -> None:
        self._member = member
        self._lease = lease
        self._entry = lease.entry
        usual = member.settings()
        # Push needs a connection that outlasts a job.
        sync = replace(usual.sync, max_watched=0, history_size=HISTORY_SIZE)
        settings = replace(usual, sync=sync, accounts={self._entry.name: self._entry.config})
        dependencies = member.dependencies(lambda: settings)
        found = lease.found
        self._journal = dependencies.journal
        first = found.number * IDS_PER_ACCOUNT
        with self._journal.writing():
            self._journal.put("engine", "totals", Totals(last_task=first, last_problem=first))
            for saved in (found.records, found.allowances):
                for record in messages.decode(saved, list[Record]):
                    self._journal.put(*record)
            for task in reversed(messages.decode(found.history, list[TaskStatus])):
                self._journal.add_history(task, HISTORY_SIZE)
        self._plan = self._journal.get("fleet", "plan", _Plan) or _Plan()
        self._engine = Engine(dependencies, scheduling=True)
        self.reports = self._engine.reports
        self._state = self._engine.state
        self._account = self._state.accounts[self._entry.name]
        self._replies: dict[int, bytes] = {}
        self._answering: dict[int, Future[bytes]] = {}
        self.ends_at = math.inf
        """It may be brought forward while the job runs."""

    def answer(self) -> None:
        """Carry out the commands that wait, and leave the work that they ask for to a worker."""
        self._engine.drain()
        self._engine.start()
        try:
            self._listen()
            while self._answering:
                wait(self._answering.values(), _SAVE_EVERY_S)
                self._save(release=False)
        finally:
            self._engine.stop()
        self._save(release=True)
        self._journal.close()

    def work(self, for_s: float, stopping: threading.Event, *, finishing_long_tasks: bool) -> None:
        """Until nothing is left to do now, or until the first checkpoint after `for_s`.

        Verify, import and restore are long tasks: they have steps with no checkpoint, such as
        unpacking an archive up to its place.
        """
        self.ends_at = time.monotonic() + for_s
        busy = {State.RUNNING, State.QUEUED}
        with ExitStack() as folder_lock:
            locked = self._lock_folder(folder_lock)
            self._engine.start()
            try:
                while not stopping.is_set() and self._is_current():
                    self._despite_outage(self._listen)
                    late = time.monotonic() >= self.ends_at
                    if late and not (finishing_long_tasks and self._has_long_task()):
                        self._engine.drain()
                        busy.discard(State.QUEUED)
                    if self._becomes_idle(busy):
                        break
                    self._despite_outage(lambda: self._save(release=False))
                    locked = locked or self._lock_folder(folder_lock)
            finally:
                self._engine.stop()
                with self._state.lock:
                    for service in self._account.config.services:
                        self._state.disconnect_if_idle(self._account, service)
        while not self._despite_outage(lambda: self._save(release=True)):
            time.sleep(_SAVE_EVERY_S)
        if not self._account.running:
            self._journal.close()

    def _lock_folder(self, stack: ExitStack) -> bool:
        """A frozen worker that wakes still has it. If it cannot be had, each slice says why."""
        with suppress(SyncError, OSError):
            if self._account.config.enabled:
                stack.enter_context(self._account.setup.claimed_folder().locked())
                return True
        return False

    def _is_current(self) -> bool:
        return self._member.entries().get(self._entry.id) == self._entry

    def _has_long_task(self) -> bool:
        with self._state.lock:
            tasks = [task.status for task in self._state.tasks.values() if not task.idle_only]
        return any(task.errand and task.state in (State.RUNNING, State.QUEUED) for task in tasks)

    def _despite_outage(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except Unreachable:
            if self._lease.lapsed:
                raise
            return False
        return True

    def _becomes_idle(self, busy: set[State]) -> bool:
        def is_idle() -> bool:
            return not (self._answering or any(t.state in busy for t in self._state.tasks.values()))

        with self._state.lock:
            return self._state.lock.wait_for(is_idle, _SAVE_EVERY_S)

    def _listen(self) -> None:
        """To the schedule, and to clients."""
        now = time.time()
        changed = self._plan.stamp != self._entry.stamp
        if changed or now >= self._plan.next_sync_at:
            self._plan = _Plan(self._entry.stamp, self._account.next_sync_at(now))
            self._journal.put("fleet", "plan", self._plan)
            for record in self._account.record.sources.values() if changed else ():
                record.error_at = 0  # the change may be the remedy
            self._engine.sync_if_automatic(self._entry.name, catching_up=changed)
        self._member.projects.refresh()
        for id, request in self._lease.commands():
            if id in self._replies or id in self._answering:
                continue
            command = messages.decode(request, EngineCall)
            if command.method == "preview":  # it lists a whole account, and the lease must live
                self._answering[id] = _in_thread(partial(self._reply, command))
            else:
                self._replies[id] = self._reply(command)

    def _reply(self, command: EngineCall) -> bytes:
        return encode(call(self._method, command.method, command.params))

    def _method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._engine, name)
        return method

    def _save(self, *, release: bool) -> None:
        state = self._state
        reports = self.reports
        now = time.time()
        for id in [id for id, reply in self._answering.items() if reply.done()]:
            self._replies[id] = self._answering.pop(id).result()
        with state.lock:
            tasks = list(state.tasks.values())
            for task in tasks:
                self._journal.put("task", str(task.id), task.saved())
            self._account.save()
            records = self._journal.records()
            wishes = [(self._plan.next_sync_at, Priority.NORMAL)] + [
                (
                    max(now, task.wake_at) if task.state is State.WAITING else now,
                    task.status.priority,
                )
                for task in tasks
                if task.state is not State.PAUSED
            ]
            due_at = min(when for when, _ in wishes)
            view = SavedStatus(
                reports.status(self._account), [t.status for t in tasks], reports.overview().stats
            )
            row = AccountRow(
                due_at=due_at,
                rank=max(self._member.rank(p, when) for when, p in wishes if when == due_at),
                urgent=any(task.eager and task.state is State.QUEUED for task in tasks),
                records=messages.encode([r for r in records if r.kind != "quota"]),
                history=messages.encode(list(state.history)),
                view=messages.encode(view),
                troubles=messages.encode(SavedIssues(reports.problems(), reports.conflicts())),
                allowances=messages.encode([r for r in records if r.kind == "quota"]),
            )
        self._lease.save(row, self._replies, release=release)
        self._replies = {}


def _in_thread(work: Callable[[], bytes]) -> Future[bytes]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    result: Future[bytes] = Future()
    threading.Thread(target=lambda: result.set_result(work()), name="preview", daemon=True).start()
    return result
