"""Gives slots to tasks by priority, and moves each task through its states."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from desktopsync.core import locks
from desktopsync.core.accounts import Account
from desktopsync.core.errors import BadInput, NeedsLogin, NotConnected, SyncError
from desktopsync.core.status import Errand, Fault, Report, TaskStatus
from desktopsync.core.tasks import Mode, Phase, Priority, State, Wait
from desktopsync.engine import verifications
from desktopsync.engine.account import AccountSetup, LiveAccount
from desktopsync.engine.board import Board
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.outcome import Reaction, react
from desktopsync.engine.queue import Queue, turn_at
from desktopsync.engine.slice import Slice, own_fault
from desktopsync.engine.task import SavedTask, Task
from desktopsync.engine.watch import Watchers
from desktopsync.sync.sync_pass import Done, Result, SyncPass

log = logging.getLogger(__name__)

_STOP_WITHIN_S = 5
_REST_AFTER_BUG_S = 1
_MOST_KEPT_CONNECTED = 16


class Orchestrator:
    """Hold the board's lock for every method but `start`, `stop` and `lend`."""

    def __init__(self, dependencies: Dependencies, board: Board) -> None:
        self._dependencies, self._board, self._clock = dependencies, board, dependencies.clock
        self._queue = Queue()
        self._running: dict[tuple[str, str], Slice] = {}
        self._lent: dict[tuple[str, str], AccountSetup | None] = {}
        """With None until the borrower has it."""
        self._in_reserve: Slice | None = None
        self._stopping = False
        self.winding_down = False
        """No slice begins, and each that runs ends at its next checkpoint."""
        self.watchers = Watchers(dependencies, board, self._on_watch)

    def start(self) -> None:
        with self._board.lock:
            self._restore()
        threading.Thread(target=self._dispatch, name="orchestrator", daemon=True).start()

    def stop(self) -> None:
        """Unfinished tasks stay in the journal."""
        with self._board.lock:
            self._stopping = True
            self._board.lock.notify_all()
            slices = self.interrupt(None)
        deadline = time.monotonic() + _STOP_WITHIN_S
        for running in slices:
            running.ended.wait(deadline - time.monotonic())

    def request(
        self,
        account: LiveAccount,
        service: str,
        priority: Priority,
        *,
        full: bool = False,
        collection: str | None = None,
        errand: Errand | None = None,
        asked: bool = False,
    ) -> Task:
        """Queue a task, or merge the request into the one that is there for the same work."""
        for task in self._board.tasks_of(account):
            running = self._slice_of(task)
            ending = running and running.halted_to is State.CANCELLED
            work = task.service, task.status.collection, task.status.errand
            if work == (service, collection, errand) and not ending:
                break
        else:
            task = self._create(account, service, priority, collection, errand)
        task.trace.asked(task.status, priority)
        urgent = priority.level >= Priority.HIGH.level
        # News for a long download has it look again, but does not put it ahead of all others.
        long = priority is Priority.HIGH and task.status.total > task.status.done
        raised = priority.level > task.status.priority.level and not long
        if raised:
            task.update(priority=priority)
        if full:
            task.update(mode=Mode.FULL)
        task.asked_here |= asked or priority is Priority.MANUAL
        task.want_full |= full
        task.want_retry |= priority is Priority.MANUAL
        task.look_again |= not errand and (urgent or full or task.state is not State.RUNNING)
        if priority is Priority.MANUAL:
            task.failures = 0
            task.update(attempt=1, error=None)
        task.dormant, task.eager = False, task.eager or urgent
        if task.state is State.QUEUED:
            self._enqueue(task)
        if urgent:
            self.wake(task)
        self._board.post(task)
        self.apply_pause(task)
        return task

    def wake(self, task: Task) -> None:
        """End a wait. A wait for quota begins again at once: the governor has the last word."""
        if task.state is State.WAITING:
            self._move(task, State.QUEUED)

    def apply_pause(self, task: Task) -> None:
        """Pause or resume the task, as it, its account, the engine and the network demand."""
        paused = task.paused or self._board.is_paused(task.account) or self._board.is_held(task)
        if task.yields and not self._dependencies.settings().sync.auto:
            self.cancel(task)
        elif running := self._slice_of(task):
            if paused:
                running.halt(State.QUEUED)
        elif paused != (task.state is State.PAUSED):
            self._move(task, State.PAUSED if paused else State.QUEUED)

    def cancel(self, task: Task) -> None:
        if running := self._slice_of(task):
            running.halt(State.CANCELLED)
        else:
            self._move(task, State.CANCELLED, error=None)

    def interrupt(self, account: LiveAccount | None) -> list[Slice]:
        """Stop what runs for one account, or for all, and drop its connections. It is requeued."""
        slices = [s for s in self._running.values() if account in (None, s.task.account)]
        for running in slices:
            running.halt(State.QUEUED)
        self.watchers.stop(account)
        return slices

    def retire_setup(self, account: LiveAccount) -> None:
        """Its settings or its login no longer hold: stop its work, and close all its sources."""
        setup = account.setup
        setup.outdated = True
        self.interrupt(account)
        for meter in setup.meters.values():
            meter.halt.set()
        for service, source in list(setup.sources.items()):
            self._board.disconnect(account, service, source.close)

    def renew_setup(self, account: LiveAccount, name: str, config: Account) -> None:
        self.retire_setup(account)
        account.configure(name, config)

    def note_disk_gone(self, account: LiveAccount, error: NotConnected) -> None:
        if not account.record.not_connected:
            locks.defer(partial(log.info, "%s: %s", account.name, error.message))
            account.record.not_connected = Fault.of(error)
            account.clear_errors("CopyMissing", "DiskError")
            account.save()
            self.interrupt(account)
            self._board.announce(account.name)

    def note_disk_back(self, account: LiveAccount) -> None:
        account.record.not_connected = None
        account.clear_errors("CopyMissing")
        account.save()
        for task in self._board.tasks_of(account):
            if task.status.waiting_for is Wait.DISK:
                self.wake(task)
        self._board.announce(account.name)

    @contextmanager
    def lend(self, account: LiveAccount, *services: str) -> Iterator[AccountSetup]:
        """Have sources to oneself. Their running slices give way, and their tasks wait.

        The setup may lack a service by now, and may become outdated meanwhile.
        """
        keys, lock = {(account.id, service) for service in services}, self._board.lock
        with lock:
            lock.wait_for(lambda: keys.isdisjoint(self._lent))
            self._lent |= dict.fromkeys(keys)
            lock.wait_for(lambda: keys.isdisjoint(self._occupied()))
            setup = account.setup
            self._lent |= dict.fromkeys(keys, setup)
            account.running.update(services)
            for service in setup.meters.keys() & services:
                setup.meters[service].halt.clear()
        try:
            yield setup
        finally:
            with lock:
                for service in services:
                    del self._lent[account.id, service]
                    account.running.discard(service)
                    if source := setup.sources.get(service):
                        self._board.disconnect(account, service, source.close)
                lock.notify_all()

    def _busy(self) -> set[tuple[str, str]]:
        return self._occupied() | self._lent.keys()

    def _occupied(self) -> set[tuple[str, str]]:
        """Work with outdated settings has the folder's lock, so its whole account waits for it."""
        occupied = self._running.keys() | self._board.disconnecting.keys()
        in_use = [(key, running.setup) for key, running in self._running.items()]
        for (id, _), setup in (*in_use, *self._lent.items()):
            if setup and setup.outdated:
                occupied.update(
                    (account.id, service)
                    for account in self._board.accounts.values()
                    if account.id == id or account.path == setup.path
                    for service in account.config.services
                )
        return occupied

    def _on_watch(self, account: LiveAccount, service: str, news: bool) -> None:
        self.request(account, service, Priority.HIGH if news else Priority.NORMAL)

    def _create(
        self,
        account: LiveAccount,
        service: str,
        priority: Priority,
        collection: str | None,
        errand: Errand | None,
    ) -> Task:
        self._board.totals.last_task += 1
        status = TaskStatus(
            id=self._board.totals.last_task,
            account=account.name,
            service=service,
            mode=Mode.INCREMENTAL,
            collection=collection,
            errand=errand,
            priority=priority,
            state=State.QUEUED,
            queued_at=self._clock.now(),
        )
        task = Task(account, status)
        self._enqueue(task)
        return task

    def _restore(self) -> None:
        accounts = {account.id: account for account in self._board.accounts.values()}
        saved_tasks = self._dependencies.journal.all("task", SavedTask).values()
        for saved in sorted(saved_tasks, key=lambda saved: saved.status.id):
            account = accounts.get(saved.account_id)
            if not (account and account.config.enabled and saved.status.service in account.meters):
                self._dependencies.journal.put("task", str(saved.status.id), None)
                continue
            task = Task.restored(account, saved)
            task.dormant = not self._board.scheduling
            if task.state is State.RUNNING:
                task.move(State.QUEUED)
            if task.state is State.QUEUED:
                self._enqueue(task)
            elif task.state is State.WAITING and not task.dormant:
                self._queue.add_later(task, task.wake_at)
            self._board.post(task, save=False)
            self.apply_pause(task)

    def _slice_of(self, task: Task) -> Slice | None:
        return self._running[task.source_key] if task.state is State.RUNNING else None

    def _enqueue(self, task: Task) -> None:
        if not task.dormant:
            self._queue.add(task, self._clock.now())
            self._board.lock.notify_all()

    def _move(self, task: Task, state: State, **changes: Any) -> None:
        task.move(state, **changes)
        self._queue.discard(task)
        if state is State.QUEUED:
            self._enqueue(task)
        elif state.finished:
            task.update(finished_at=self._clock.now())
            if task.yields:
                task.record.verify_tried_at = self._clock.now()
            if not task.status.errand:
                totals = self._board.totals
                totals.succeeded += state is State.COMPLETED
                totals.failed += state is State.FAILED
                totals.cancelled += state is State.CANCELLED
        if state is not State.RUNNING and state is not State.QUEUED:
            self._board.lock.notify_all()
        self._board.post(task)

    def _dispatch(self) -> None:
        while not self._stopping:
            try:
                with self._board.lock:
                    self._dispatch_due()
            except Exception:
                log.exception("The dispatcher hit a bug")
                time.sleep(_REST_AFTER_BUG_S)

    def _dispatch_due(self) -> None:
        """Start what can start now. If there was nothing to do, wait for a change."""
        if self._stopping:
            return
        while (alarm := self._queue.next_alarm()) and alarm[0] <= self._clock.now():
            self._queue.discard(alarm[1])
            self.wake(alarm[1])
        self._fill_slots()
        if not locks.has_deferred():
            wait_s = min(alarm[0] - self._clock.now(), 60) if alarm else 60
            self._board.lock.wait(self._clock.real_s(wait_s))

    def _fill_slots(self) -> None:
        if self.winding_down:
            return
        settings = self._dependencies.settings().sync
        while len(self._in_slots()) < settings.max_parallel:
            if first := self._queue.first(self._busy(), settings.ageing_s):
                self._begin(first[1])
            elif self._in_reserve:
                self._in_reserve = None  # it moves to the free slot
            else:
                alone = not any(running.task.yields for running in self._running.values())
                if alone and (task := self._queue.first_yielding(self._busy())):
                    self._begin(task)
                return
        if not self._in_reserve and (task := self._queue.first_eager(self._busy())):
            self._in_reserve = self._begin(task)

    def _in_slots(self) -> list[Slice]:
        """The usual ones. A task that yields keeps no other from a slot."""
        slices = self._running.values()
        return [each for each in slices if each is not self._in_reserve and not each.task.yields]

    def _is_wanted(self, running: Slice) -> bool:
        """Whether this slice should end: it was asked for anew, or another is due its slot."""
        task, settings, now = running.task, self._dependencies.settings().sync, self._clock.now()
        if self.winding_down or task.source_key in self._lent:
            return True
        if task.yields:
            return bool(self._queue.first(self._busy() - {task.source_key}, settings.ageing_s))
        if task.look_again or now - running.started_at < settings.slice_s:
            return task.look_again
        if running is self._in_reserve:  # which is for short work
            return True
        others = self._in_slots()
        excess = len(others) - settings.max_parallel  # the settings have just changed
        leaving = sum(other.yielding for other in others)
        if leaving < excess or leaving >= len(self._queue):
            return leaving < excess
        first = self._queue.first(self._busy() - {task.source_key}, settings.ageing_s)
        return bool(first and first[0] <= turn_at(task.status.priority, now, settings.ageing_s))

    def _begin(self, task: Task) -> Slice | None:
        """None if it could not be started. Then the task has failed, and the others go on."""
        started_at = task.status.started_at or self._clock.now()
        self._queue.discard(task)
        try:
            self._move(task, State.RUNNING, phase=Phase.FETCHING, started_at=started_at, error=None)
            task.begin_slice()
            running = Slice(task, self._dependencies, self._board, self._is_wanted)
            threading.Thread(target=self._run, args=(running,), name="slice", daemon=True).start()
        except Exception as error:
            self._fail(task, error)
            return None
        self._running[task.source_key] = running
        task.account.running.add(task.service)
        return running

    def _run(self, running: Slice) -> None:
        ending, task = running.run(), running.task
        with self._board.lock:
            del self._running[task.source_key]
            task.account.running.discard(task.service)
            if running is self._in_reserve:
                self._in_reserve = None
            self._board.lock.notify_all()
            try:
                self._end(running, ending)
            except Exception as error:
                running.disconnect()
                self._fail(task, error)
            finally:
                locks.defer(running.ended.set)

    def _fail(self, task: Task, bug: Exception) -> None:
        """A task that has no slice must not stay running."""
        locks.defer(partial(log.error, "Task %d hit a bug", task.id, exc_info=bug))
        if task.state is State.RUNNING:
            failed = Reaction(State.FAILED, Fault.of(own_fault(bug)), alarming=True)
            self._follow(task, failed, self._clock.now())

    def _end(self, running: Slice, ending: Result | SyncError) -> None:
        task, now, settings = running.task, self._clock.now(), self._dependencies.settings()
        account, current = task.account, not running.setup.outdated
        running.count_time()
        if running.progressed or (task.work and task.work.progressed):
            task.failures = 0
            task.update(attempt=1)
        if isinstance(ending, Done) and ending.report:
            self._note_report(task, ending.report, ending.then_sync, now)
        elif isinstance(ending, Done):
            looked_at = running.source.unasked_since if running.source else None
            self._note_success(task, looked_at or now)
            for id in running.answers:
                task.record.answers.pop(id, None)
        if running.halted_to and not isinstance(ending, Done):
            reaction = Reaction(running.halted_to)
        elif task.look_again and not task.status.errand and isinstance(ending, Done):
            cancelled = running.halted_to is State.CANCELLED
            reaction = Reaction(State.COMPLETED if cancelled else State.QUEUED)
        else:
            attempt = task.status.attempt
            reaction = react(
                ending, failures=task.failures, attempt=attempt, now=now, settings=settings
            )
        if task.status.errand and isinstance(ending, BadInput):  # the account is not at fault
            reaction = replace(reaction, alarming=False)
        if isinstance(ending, NeedsLogin):
            running.setup.sources.pop(task.service, None)  # the next one reads the secret afresh
        self._follow(task, reaction, now)
        if current and isinstance(ending, NotConnected):
            self.note_disk_gone(account, ending)
        elif current and isinstance(ending, Done) and account.record.not_connected:
            self.note_disk_back(account)
        if (
            isinstance(ending, Done)
            and ending.then_sync
            and running.halted_to is not State.CANCELLED
        ):
            priority = Priority.NORMAL if task.yields else Priority.MANUAL
            self.request(account, task.service, priority).want_retry = True
        if not (current and self._stays_connected(running, ending, reaction)):
            running.disconnect()
        if task.state is State.COMPLETED and not running.halted_to:
            self._request_upkeep(task, now)

    def _stays_connected(
        self, running: Slice, ending: Result | SyncError, reaction: Reaction
    ) -> bool:
        task = running.task
        if isinstance(ending, Done) and running.source and not running.halted_to:
            if self.watchers.ensure(task.account, task.service, running.source):
                return True
        elif reaction.alarming or reaction.failures:
            self.watchers.stop(task.account, task.service)  # it may hold the one connection allowed
        back_soon = task.state is State.QUEUED or reaction.wake_at is not None
        return back_soon and len(self._board.tasks) <= _MOST_KEPT_CONNECTED

    def _follow(self, task: Task, reaction: Reaction, now: float) -> None:
        task.failures = reaction.failures
        if reaction.alarming:
            earlier = task.record.failures if task.record.error else 0
            task.record.failures = earlier + (reaction.next_attempt or reaction.state.finished)
            task.record.error, task.record.error_at = reaction.error, now
            locks.defer(partial(log.warning, "%s: %s", task.account.name, reaction.error))
        task.wake_at = now if task.look_again else reaction.wake_at or reaction.resume_at or now
        self._move(
            task,
            reaction.state,
            error=reaction.error,
            waiting_for=reaction.waiting_for,
            resume_at=reaction.resume_at,
            attempt=task.status.attempt + reaction.next_attempt,
        )
        if reaction.resume_at:
            self._queue.add_later(task, task.wake_at)
        if not task.state.finished:
            self.apply_pause(task)

    def _note_report(self, task: Task, report: Report, repairing: bool, now: float) -> None:
        task.update(report=report)
        if task.status.errand and task.status.errand.kind == "verify":
            verifications.note_report(task.record, report, repairing=repairing, now=now)

    def _note_success(self, task: Task, now: float) -> None:
        record = task.record
        record.error = None
        if task.status.collection is None:
            record.first_synced_at = record.first_synced_at or record.full_at or now
            record.synced_at = now
            verifications.note_sync(record)
            if isinstance(task.work, SyncPass) and len(task.account.config.services) > 1:
                record.collections = set(map(str.casefold, task.work.collection_names))
            if record.full_at is None or (task.status.mode is Mode.FULL and not task.want_full):
                record.full_at = now

    def _request_upkeep(self, task: Task, now: float) -> None:
        """The weekly full sync and the monthly verify follow a task that has completed."""
        account, record, settings = task.account, task.record, self._dependencies.settings().sync
        if not self._board.syncs_by_itself(account):
            return
        old = record.full_at is not None and now - record.full_at >= settings.full_interval_s
        if old and task.status.mode is not Mode.FULL:
            self.request(account, task.service, Priority.BACKGROUND, full=True)
        elif verifications.is_due(
            record, settings.verify_interval_s, account.offset, now
        ) and not any(
            other.service == task.service and other.status.errand
            for other in self._board.tasks_of(account)
        ):
            errand = Errand("verify", background=True)
            self.request(account, task.service, Priority.BACKGROUND, errand=errand)
