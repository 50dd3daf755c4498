"""A short stretch of work on one task, in a thread of its own."""

import logging
import shutil
import threading
from collections.abc import Callable
from contextlib import suppress

from desktopsync.core.accounts import Choice, Sending
from desktopsync.core.change_log import Holdings, Review
from desktopsync.core.errors import CopyMissing, Interrupted, NotConnected, SyncError
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content, content_of
from desktopsync.core.settings import Settings
from desktopsync.core.source import Source
from desktopsync.core.status import Conflict, TaskStatus
from desktopsync.core.tasks import Phase, State
from desktopsync.engine.issues import Issues
from desktopsync.engine.log_figures import caught_up
from desktopsync.engine.state import EngineState
from desktopsync.engine.task import Task
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.rows import ProblemRow
from desktopsync.sync.results import Done, Result, Yielded

log = logging.getLogger(__name__)

_NAMED_EDITS = 3


class Slice:
    """It is the `SyncContext` of the task's pass or job."""

    def __init__(
        self,
        task: Task,
        state: EngineState,
        issues: Issues,
        should_end: Callable[["Slice"], bool],
    ) -> None:
        self.task = task
        self.clock = state.clock
        self.setup = task.account.setup
        self.meter = self.setup.meters[task.service]
        self.started_at = self._counted_until = self._saved_at = self.clock.now()
        self.yielding = False
        self.progressed = False
        self.halted_to: State | None = None
        """What the task becomes, if it was stopped from outside."""
        self.ended = threading.Event()
        self._state = state
        self._issues = issues
        self._should_end = should_end
        self.source: Source | None = None
        self.answers = dict(task.record.answers)
        self.meter.halt.clear()

    @property
    def settings(self) -> Settings:
        return self._state.settings()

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
                result = None
                try:
                    result = self.task.load_work().run_slice(folder, self.source, self)
                    return result
                finally:
                    # The work has met such an error too, or the next will.
                    with suppress(OSError, CopyMissing):
                        self._note_figures(folder)
                        if not (self.halted_to or isinstance(result, Yielded)):
                            self._note_unpublished(folder)
                        if self.setup.config.is_archive and self._has_ended(result):
                            self._take_census(folder)
        finally:
            self.meter.save()

    def _has_ended(self, result: Result | None) -> bool:
        """With no result, it failed or was halted. What an import brought until then stays."""
        if result is None:
            return self.halted_to in (None, State.CANCELLED)
        return isinstance(result, Done) or self.halted_to is State.CANCELLED

    def _take_census(self, folder: AccountFolder) -> None:
        from desktopsync.jobs.census import census

        task = self.task
        with self._state.lock:
            if sum(t.service == task.service for t in self._state.tasks_of(task.account)) > 1:
                return  # the last of them counts
        found = census(folder.root, content_of(task.service))
        with self._state.lock:
            task.record.items, task.record.holdings = found

    def _note_figures(self, folder: AccountFolder) -> None:
        task, log = self.task, ChangeLog(folder.root, self.task.service)
        folder.marker()  # or a disk that is away would pass for an empty log
        figures, settled = caught_up(task.record.log, log, self.clock.now())
        free_bytes = shutil.disk_usage(folder.root).free
        with self._state.lock:
            task.account.record.free_bytes = free_bytes
            if figures != task.record.log:
                task.record.log, task.record.log_size = figures, figures.read_until
                self._issues.settle_changes(task.account, task.service, settled)

    def _note_unpublished(self, folder: AccountFolder) -> None:
        """Also after a sync that failed: people write while they are offline."""
        if not (self.sending and content_of(self.task.service) is Content.PAGES):
            return
        from desktopsync.sync.layouts.git.unpublished import unpublished

        with suppress(SyncError):  # the pass reports a damaged repository
            paths = unpublished(folder.root / Content.PAGES.value)
            with self._state.lock:
                self.task.record.unpublished = len(paths)
                self.task.record.first_unpublished = tuple(paths[:_NAMED_EDITS])

    def _explained(self, error: Exception) -> SyncError:
        """A disk that is pulled out can show as any error."""
        if self.task.account.record.claimed or isinstance(error, CopyMissing):
            with suppress(Exception):  # then the first error is the one to report
                if isinstance(cause := self.setup.folder_error(), NotConnected):
                    return cause
        if isinstance(error, SyncError):
            return error
        log.error("Task %d for %s hit a bug", self.task.id, self.setup.name, exc_info=error)
        return internal_error(error)

    def halt(self, to: State) -> None:
        if self.halted_to is not State.CANCELLED:
            self.halted_to = to
        self.meter.halt.set()
        self.disconnect()

    def disconnect(self) -> None:
        if self.source:
            self._state.disconnect(self.task.account, self.task.service, self.source.close)

    @property
    def choice(self) -> Choice:
        return self.setup.config.choice(self.task.service)

    @property
    def sending(self) -> Sending | None:
        return self.setup.config.sending(self.task.service)

    @property
    def dismissals(self) -> frozenset[str]:
        return self.task.record.dismissals

    @property
    def review_above(self) -> int:
        return self.setup.config.review_above

    def check_halt(self) -> None:
        if self.halted_to:
            raise Interrupted(msg("The sync was stopped."))

    def should_yield(self) -> bool:
        with self._state.lock:
            self.yielding = self.yielding or self._should_end(self)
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
        with self._state.lock:
            task = self.task
            totals = self._state.totals
            now = self.clock.now()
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
                self.progressed = True
                task.record.error = None
            self.count_time()
            if left is not None:
                task.update(finish_at=_finish_at(task.status, left, now, not_before))
            if save := now - self._saved_at >= self.settings.sync.checkpoint_s:
                self._saved_at = now
            self._state.put_task(task, save=save, progress=True)

    def report_problems(self, count: int, listed: list[ProblemRow]) -> None:
        with self._state.lock:
            self._issues.set_problems(self.task, count, listed)

    def report_conflicts(self, conflicts: list[Conflict]) -> None:
        with self._state.lock:
            self._issues.set_conflicts(self.task.account, self.task.service, conflicts)

    def report_changes(self, reviews: list[Review]) -> None:
        with self._state.lock:
            self._issues.set_reviews(self.task.account, self.task.service, reviews)

    def report_holdings(self, holdings: Holdings) -> None:
        with self._state.lock:
            self.task.record.holdings = holdings

    def count_time(self) -> None:
        now = self.clock.now()
        busy_s = max(0.0, now - self._counted_until)
        self._counted_until = now
        self.task.update(busy_s=self.task.status.busy_s + busy_s)
        if not self.task.status.errand:
            self._state.totals.busy_s += busy_s


def internal_error(error: Exception) -> SyncError:
    return SyncError(
        msg("DesktopSync hit a fault of its own ({name}).", name=type(error).__name__),
        remedy=msg("Nothing is lost. Please report it, with the log file."),
    )


def _finish_at(task: TaskStatus, left: int, now: float, not_before: float) -> float | None:
    if not left or not (task.downloaded_bytes or (task.errand and task.done)):
        return None
    return max(not_before, now + left * task.busy_s / max(1, task.done))
