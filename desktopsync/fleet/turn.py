"""One turn on one account: the desktop's engine, with its journal loaded from the account's row."""

import math
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.errors import SyncError, Unreachable
from desktopsync.core.status import AccountStatus, Conflict, Problem, Stats, TaskStatus
from desktopsync.core.tasks import Priority, State
from desktopsync.engine.board import Totals
from desktopsync.engine.engine import Engine
from desktopsync.fleet.lease import Lease, Row
from desktopsync.fleet.member import Member
from desktopsync.ipc.calls import call, encode
from desktopsync.state.journal import Record

IDS_PER_ACCOUNT = 10**9
"""Task and problem numbers begin with their account's, so they are unique and can be routed."""
HISTORY_SIZE = 12
_SAVE_EVERY_S = 0.5


class View(Struct, frozen=True):
    account: AccountStatus
    tasks: list[TaskStatus]
    stats: Stats


class Troubles(Struct, frozen=True):
    problems: list[Problem]
    conflicts: list[Conflict]


class Command(Struct, frozen=True):
    """A call of one of the engine's methods."""

    method: str
    params: dict[str, Any]


class _Plan(Struct, frozen=True):
    stamp: str = ""
    next_sync_at: float = 0.0


class AccountTurn:
    def __init__(self, member: Member, lease: Lease) -> None:
        self._member, self._lease, self._entry = member, lease, lease.entry
        usual = member.settings()
        # Push needs a connection that outlasts a turn.
        sync = replace(usual.sync, max_watched=0, history_size=HISTORY_SIZE)
        settings = replace(usual, sync=sync, accounts={self._entry.name: self._entry.config})
        dependencies, found = member.dependencies(lambda: settings), lease.found
        self._journal, first = dependencies.journal, found.number * IDS_PER_ACCOUNT
        with self._journal.writing():
            self._journal.put("engine", "totals", Totals(last_task=first, last_problem=first))
            for saved in (found.records, found.allowances):
                for record in msgspec.json.decode(saved, type=list[Record]):
                    self._journal.put(*record)
            for task in reversed(msgspec.json.decode(found.history, type=list[TaskStatus])):
                self._journal.add_history(task, HISTORY_SIZE)
        self._plan = self._journal.get("fleet", "plan", _Plan) or _Plan()
        self._engine = Engine(dependencies, scheduling=True)
        self.board = self._engine.board
        self._account = self.board.accounts[self._entry.name]
        self._replies: dict[int, bytes] = {}
        self._answering: dict[int, Future[bytes]] = {}
        self.ends_at = math.inf
        """It may be brought forward while the turn runs."""

    def answer(self) -> None:
        """Carry out the commands that wait, and leave the work that they ask for to a worker."""
        self._engine.wind_down()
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

    def work(self, for_s: float, stopping: threading.Event, *, finishing_errands: bool) -> None:
        """Until nothing is left to do now, or until the first checkpoint after `for_s`.

        An errand has long steps with no checkpoint, such as unpacking an archive up to its place.
        """
        self.ends_at, busy = time.monotonic() + for_s, {State.RUNNING, State.QUEUED}
        with ExitStack() as folder_lock:
            locked = self._lock_folder(folder_lock)
            self._engine.start()
            try:
                while not stopping.is_set() and self._is_current():
                    self._despite_outage(self._listen)
                    late = time.monotonic() >= self.ends_at
                    if late and not (finishing_errands and self._is_on_errand()):
                        self._engine.wind_down()
                        busy.discard(State.QUEUED)
                    if self._comes_to_rest(busy):
                        break
                    self._despite_outage(lambda: self._save(release=False))
                    locked = locked or self._lock_folder(folder_lock)
            finally:
                self._engine.stop()
                with self.board.lock:
                    for service in self._account.config.services:
                        self.board.disconnect_if_idle(self._account, service)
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

    def _is_on_errand(self) -> bool:
        with self.board.lock:
            tasks = [task.status for task in self.board.tasks.values() if not task.yields]
        return any(task.errand and task.state in (State.RUNNING, State.QUEUED) for task in tasks)

    def _despite_outage(self, step: Callable[[], None]) -> bool:
        try:
            step()
        except Unreachable:
            if self._lease.lapsed:
                raise
            return False
        return True

    def _comes_to_rest(self, busy: set[State]) -> bool:
        def rests() -> bool:
            return not (self._answering or any(t.state in busy for t in self.board.tasks.values()))

        with self.board.lock:
            return self.board.lock.wait_for(rests, _SAVE_EVERY_S)

    def _listen(self) -> None:
        """To the schedule, and to clients."""
        now, changed = time.time(), self._plan.stamp != self._entry.stamp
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
            command = msgspec.json.decode(request, type=Command)
            if command.method == "preview":  # it lists a whole account, and the lease must live
                self._answering[id] = _in_thread(partial(self._reply, command))
            else:
                self._replies[id] = self._reply(command)

    def _reply(self, command: Command) -> bytes:
        return encode(call(self._method, command.method, command.params))

    def _method(self, name: str) -> Callable[..., Any]:
        method: Callable[..., Any] = getattr(self._engine, name)
        return method

    def _save(self, *, release: bool) -> None:
        board, now = self.board, time.time()
        for id in [id for id, reply in self._answering.items() if reply.done()]:
            self._replies[id] = self._answering.pop(id).result()
        with board.lock:
            tasks = list(board.tasks.values())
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
            view = View(
                board.status(self._account), [t.status for t in tasks], board.overview().stats
            )
            row = Row(
                due_at=due_at,
                rank=max(self._member.rank(p, when) for when, p in wishes if when == due_at),
                urgent=any(task.eager and task.state is State.QUEUED for task in tasks),
                records=msgspec.json.encode([r for r in records if r.kind != "quota"]),
                history=msgspec.json.encode(list(board.history)),
                view=msgspec.json.encode(view),
                troubles=msgspec.json.encode(Troubles(board.problems(), board.conflicts())),
                allowances=msgspec.json.encode([r for r in records if r.kind == "quota"]),
            )
        self._lease.save(row, self._replies, release=release)
        self._replies = {}


def _in_thread(work: Callable[[], bytes]) -> Future[bytes]:
    """Unlike an executor's, this thread does not keep the process from ending."""
    result: Future[bytes] = Future()
    threading.Thread(target=lambda: result.set_result(work()), name="preview", daemon=True).start()
    return result
