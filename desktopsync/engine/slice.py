"""One turn of one task, in a thread of its own."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from desktopsync.core.accounts import Choice, Sending
from desktopsync.core.errors import CopyMissing, Interrupted, NotConnected, SyncError
from desktopsync.core.settings import Settings
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict, Problem, TaskStatus
from desktopsync.core.tasks import Phase, State
from desktopsync.engine.board import Board
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.task import Task
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.sync_pass import Result

log = logging.getLogger(__name__)


class Slice:
    """It is the Turn that the task's pass sees."""

    def __init__(
        self,
        task: Task,
        dependencies: Dependencies,
        board: Board,
        is_wanted: Callable[["Slice"], bool],
    ) -> None:
        self.task, self.clock = task, dependencies.clock
        self.setup = task.account.setup
        self.meter = self.setup.meters[task.service]
        self.started_at = self._counted_until = self._saved_at = dependencies.clock.now()
        self.yielding = self.progressed = False
        self.halted_to: State | None = None
        """What the task becomes, if it was stopped from outside."""
        self.ended = threading.Event()
        self._dependencies, self._board, self._is_wanted = dependencies, board, is_wanted
        self.source: Source | None = None
        self.answers = dict(task.record.answers)
        self.meter.halt.clear()

    @property
    def settings(self) -> Settings:
        return self._dependencies.settings()

    def run(self) -> Result | SyncError:
        try:
            return self._work()
        except Exception as error:
            return self._explained(error)

    def _work(self) -> Result:
        try:
            with self.task.trace.span.child("slice"):
                folder = self.setup.claimed_folder()
                self.source = self.setup.source(self.task.service)
                self.check_halt()  # a halt that came before there was a source could not close it
                return self.task.load_work().run_slice(folder, self.source, self)
        finally:
            self.meter.save()

    def _explained(self, error: Exception) -> SyncError:
        """A disk that is pulled out can show as any error."""
        if self.task.account.record.claimed or isinstance(error, CopyMissing):
            with suppress(Exception):  # then the first error is the one to report
                if isinstance(trouble := self.setup.folder_trouble(), NotConnected):
                    return trouble
        if isinstance(error, SyncError):
            return error
        log.error("Task %d for %s hit a bug", self.task.id, self.setup.name, exc_info=error)
        return own_fault(error)

    def halt(self, state: State) -> None:
        if self.halted_to is not State.CANCELLED:
            self.halted_to = state
        self.meter.halt.set()
        self.disconnect()

    def disconnect(self) -> None:
        if self.source:
            self._board.disconnect(self.task.account, self.task.service, self.source.close)

    @property
    def choice(self) -> Choice:
        return self.setup.config.choice(self.task.service)

    @property
    def sending(self) -> Sending | None:
        return self.setup.config.sending(self.task.service)

    def check_halt(self) -> None:
        if self.halted_to:
            raise Interrupted("The sync was stopped.")

    def should_yield(self) -> bool:
        with self._board.lock:
            self.yielding = self.yielding or self._is_wanted(self)
            return self.yielding

    def report(
        self,
        phase: Phase,
        *,
        done: int = 0,
        downloaded_bytes: int = 0,
        left: int | None = None,
        items: int | None = None,
        not_before: float = 0,
        removed_bytes: int | None = None,
        lost: int | None = None,
    ) -> None:
        with self._board.lock:
            task, totals, now = self.task, self._board.totals, self.clock.now()
            was = task.status
            task.update(
                phase=phase,
                done=was.done + done,
                total=was.total + done if left is None else was.done + done + left,
                downloaded_bytes=was.downloaded_bytes + downloaded_bytes,
            )
            if not was.errand:
                task.record.total_synced += done
                totals.items_synced += done
            totals.downloaded_bytes += downloaded_bytes
            if items is not None:
                task.record.items = items
            if removed_bytes is not None:
                task.record.removed_bytes = removed_bytes
            if lost is not None:
                task.record.lost = lost
            if downloaded_bytes:
                self.progressed, task.record.error = True, None
            self.count_time()
            if left is not None:
                task.update(finish_at=_finish_at(task.status, left, now, not_before))
            if save := now - self._saved_at >= self.settings.sync.checkpoint_s:
                self._saved_at = now
            self._board.post(task, save=save, progress=True)

    def report_problems(self, count: int, listed: list[ProblemRow]) -> None:
        with self._board.lock:
            task, totals = self.task, self._board.totals
            if not (count or task.record.not_copied):
                return
            ids = {
                (p.collection, p.item): p.id
                for p in self._board.problems_of(task.account, task.service)
            }
            problems = []
            for collection, item, cause, retry_at, sending in listed:
                problem = Problem(
                    id=ids.get((collection, item), ""),
                    account=task.account.name,
                    service=task.service,
                    collection=collection,
                    item=item,
                    cause=cause,
                    retry_at=retry_at or task.account.next_sync_at(self.clock.now()),
                    sending=bool(sending),
                )
                if not problem.id:
                    totals.last_problem += 1
                    problem = replace(problem, id=f"p{totals.last_problem}")
                problems.append(problem)
            key = f"{task.account.id}/{task.service}"
            self._dependencies.journal.put("problems", key, problems or None)
            new = max(0, count - task.record.not_copied)
            task.record.total_failed += new
            totals.items_failed += new
            task.record.not_copied = count
            task.update(failed=count)
            self._board.post(task, progress=True)

    def report_conflicts(self, conflicts: list[Conflict]) -> None:
        with self._board.lock:
            task, record = self.task, self.task.record
            record.dismissed &= {conflict.id for conflict in conflicts}
            self._board.set_conflicts(task.account, task.service, conflicts)

    def count_time(self) -> None:
        now = self.clock.now()
        busy_s, self._counted_until = max(0.0, now - self._counted_until), now
        self.task.update(busy_s=self.task.status.busy_s + busy_s)
        if not self.task.status.errand:
            self._board.totals.busy_s += busy_s


def own_fault(error: Exception) -> SyncError:
    return SyncError(
        f"DesktopSync hit a fault of its own ({type(error).__name__}).",
        remedy="Nothing is lost. Please report it, with the log file.",
    )


def _finish_at(task: TaskStatus, left: int, now: float, not_before: float) -> float | None:
    if not left or not (task.downloaded_bytes or (task.errand and task.done)):
        return None
    return max(not_before, now + left * task.busy_s / max(1, task.done))
