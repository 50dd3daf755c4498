"""Gives slots to tasks by priority, and moves each task through its states."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from desktopsync.core import locks
from desktopsync.core.accounts import Account
from desktopsync.core.errors import CopyMissing, DiskError, NotConnected
from desktopsync.core.status import Errand, Fault, TaskStatus
from desktopsync.core.tasks import Look, Mode, Phase, Priority, State, Wait
from desktopsync.engine import outcome
from desktopsync.engine.account import AccountSetup, LiveAccount
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.issues import Issues
from desktopsync.engine.outcome import Reaction
from desktopsync.engine.queue import Queue, sort_key
from desktopsync.engine.slice import Slice
from desktopsync.engine.state import EngineState
from desktopsync.engine.task import SavedTask, Task
from desktopsync.engine.watch import Watchers
from desktopsync.sync.results import Done

log = logging.getLogger(__name__)

_STOP_WITHIN_S = 5
_DELAY_AFTER_BUG_S = 1
_MOST_KEPT_CONNECTED = 16


class Orchestrator:
    """Hold the engine's lock for every method but `start`, `stop` and `exclusive`."""

    def __init__(self, dependencies: Dependencies, state: EngineState, issues: Issues) -> None:
        self._state = state
        self._issues = issues
        self._clock = dependencies.clock
        self._journal = dependencies.journal
        self._queue = Queue()
        self._running: dict[tuple[str, str], Slice] = {}
        self._exclusive: dict[tuple[str, str], AccountSetup | None] = {}
        """The sources that a preview or a command has to itself. None while it waits for them."""
        self._in_reserve: Slice | None = None
        self._stopping = False
        self.draining = False
        """No slice begins, and each that runs ends at its next checkpoint."""
        self.watchers = Watchers(dependencies, state, self._on_watch)

    def start(self) -> None:
        with self._state.lock:
            self._restore()
        threading.Thread(target=self._dispatch, name="orchestrator", daemon=True).start()

    def stop(self) -> None:
        """Unfinished tasks stay in the journal."""
        with self._state.lock:
            self._stopping = True
            self._state.lock.notify_all()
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
        look: Look = Look.ROUTINE,
    ) -> Task:
        """Queue a task, or merge the request into the one that is there for the same work."""
        for task in self._state.tasks_of(account):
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
        task.allowed_on_metered |= asked or priority is Priority.MANUAL
        task.want_full |= full
        task.want_retry |= priority is Priority.MANUAL
        look = Look.EXACT if asked or priority is Priority.MANUAL else look
        more = urgent or full or look > task.look
        task.want_refresh |= not errand and (more or task.state is not State.RUNNING)
        task.want_look = max(task.want_look, look)
        task.look = max(task.look, look)
        if priority is Priority.MANUAL:
            task.failures = 0
            task.update(attempt=1, error=None)
        task.dormant = False
        task.eager |= urgent
        if task.state is State.QUEUED:
            self._enqueue(task)
        if urgent:
            self.wake(task)
        self._state.put_task(task)
        self.apply_pause(task)
        return task

    def wake(self, task: Task) -> None:
        """End a wait. A wait for quota begins again at once: the governor has the last word."""
        if task.state is State.WAITING:
            self._move(task, State.QUEUED)

    def apply_pause(self, task: Task) -> None:
        """Pause or resume the task, as it, its account, the engine and the network demand."""
        paused = task.paused or self._state.is_paused(task.account) or self._state.hold.holds(task)
        if task.idle_only and not self._state.settings().sync.auto:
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
            self._state.disconnect(account, service, source.close)

    def renew_setup(self, account: LiveAccount, name: str, config: Account) -> None:
        self.retire_setup(account)
        account.configure(name, config)

    def note_disk_gone(self, account: LiveAccount, error: NotConnected) -> None:
        if not account.record.not_connected:
            locks.defer(partial(log.info, "%s: %s", account.name, error.message))
            account.record.not_connected = Fault.of(error)
            account.clear_errors(CopyMissing, DiskError)
            account.save()
            self.interrupt(account)
            self._state.subscribers.notify(account.name)

    def note_disk_back(self, account: LiveAccount) -> None:
        account.record.not_connected = None
        account.clear_errors(CopyMissing)
        account.save()
        for task in self._state.tasks_of(account):
            if task.status.waiting_for is Wait.DISK:
                self.wake(task)
        self._state.subscribers.notify(account.name)

    @contextmanager
    def exclusive(self, account: LiveAccount, *services: str) -> Iterator[AccountSetup]:
        """Have sources to oneself. Their running slices yield, and their tasks wait.

        The setup may lack a service by now, and may become outdated meanwhile.
        """
        keys = {(account.id, service) for service in services}
        lock = self._state.lock
        with lock:
            lock.wait_for(lambda: keys.isdisjoint(self._exclusive))
            self._exclusive |= dict.fromkeys(keys)
            lock.wait_for(lambda: keys.isdisjoint(self._occupied()))
            setup = account.setup
            self._exclusive |= dict.fromkeys(keys, setup)
            account.running.update(services)
            for service in setup.meters.keys() & services:
                setup.meters[service].halt.clear()
        try:
            yield setup
        finally:
            with lock:
                for service in services:
                    del self._exclusive[account.id, service]
                    account.running.discard(service)
                    if source := setup.sources.get(service):
                        self._state.disconnect(account, service, source.close)
                lock.notify_all()

    def _busy(self) -> set[tuple[str, str]]:
        return self._occupied() | self._exclusive.keys()

    def _occupied(self) -> set[tuple[str, str]]:
        """Work with outdated settings has the folder's lock, so its whole account waits for it."""
        occupied = self._running.keys() | self._state.disconnecting.keys()
        in_use = [(key, running.setup) for key, running in self._running.items()]
        for (id, _), setup in (*in_use, *self._exclusive.items()):
            if setup and setup.outdated:
                occupied.update(
                    (account.id, service)
                    for account in self._state.accounts.values()
                    if account.id == id or account.path == setup.path
                    for service in account.config.services
                )
        return occupied

    def _on_watch(self, account: LiveAccount, service: str, news: bool) -> None:
        if news:
            self.request(account, service, Priority.HIGH, look=Look.NEWS)
        else:
            self.request(account, service, Priority.NORMAL)

    def _create(
        self,
        account: LiveAccount,
        service: str,
        priority: Priority,
        collection: str | None,
        errand: Errand | None,
    ) -> Task:
        self._state.totals.last_task += 1
        status = TaskStatus(
            id=self._state.totals.last_task,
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
        accounts = {account.id: account for account in self._state.accounts.values()}
        saved_tasks = self._journal.all("task", SavedTask).values()
        for saved in sorted(saved_tasks, key=lambda saved: saved.status.id):
            account = accounts.get(saved.account_id)
            if not (account and account.can_run(saved.status)):
                self._journal.put("task", str(saved.status.id), None)
                continue
            task = Task.restored(account, saved)
            task.dormant = not self._state.scheduling
            if task.state is State.RUNNING:
                task.move(State.QUEUED)
            if task.state is State.QUEUED:
                self._enqueue(task)
            elif task.state is State.WAITING and not task.dormant:
                self._queue.add_later(task, task.wake_at)
            self._state.put_task(task, save=False)
            self.apply_pause(task)

    def _slice_of(self, task: Task) -> Slice | None:
        return self._running[task.source_key] if task.state is State.RUNNING else None

    def _enqueue(self, task: Task) -> None:
        if not task.dormant:
            self._queue.add(task, self._clock.now())
            self._state.lock.notify_all()

    def _move(self, task: Task, to: State, **changes: Any) -> None:
        task.move(to, **changes)
        self._queue.discard(task)
        if to is State.QUEUED:
            self._enqueue(task)
        elif to.finished:
            task.update(finished_at=self._clock.now())
            if task.idle_only:
                task.record.verify_tried_at = self._clock.now()
            if not task.status.errand:
                totals = self._state.totals
                totals.succeeded += to is State.COMPLETED
                totals.failed += to is State.FAILED
                totals.cancelled += to is State.CANCELLED
        if to is not State.RUNNING and to is not State.QUEUED:
            self._state.lock.notify_all()
        self._state.put_task(task)

    def _dispatch(self) -> None:
        while not self._stopping:
            try:
                with self._state.lock:
                    self._dispatch_due()
            except Exception:
                log.exception("The dispatcher hit a bug")
                time.sleep(_DELAY_AFTER_BUG_S)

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
            self._state.lock.wait(self._clock.real_s(wait_s))

    def _fill_slots(self) -> None:
        if self.draining:
            return
        settings = self._state.settings().sync
        while len(self._in_slots()) < settings.max_parallel:
            if first := self._queue.first(self._busy(), settings.ageing_s):
                self._begin(first[1])
            elif self._in_reserve:
                self._in_reserve = None  # it moves to the free slot
            else:
                alone = not any(running.task.idle_only for running in self._running.values())
                if alone and (task := self._queue.first_idle_only(self._busy())):
                    self._begin(task)
                return
        if not self._in_reserve and (task := self._queue.first_eager(self._busy())):
            self._in_reserve = self._begin(task)

    def _in_slots(self) -> list[Slice]:
        """The usual ones. An idle-only task keeps no other from a slot."""
        slices = self._running.values()
        return [each for each in slices if each is not self._in_reserve and not each.task.idle_only]

    def _should_end(self, running: Slice) -> bool:
        """Its task was asked for anew, or another is due its slot."""
        task = running.task
        settings = self._state.settings().sync
        now = self._clock.now()
        if self.draining or task.source_key in self._exclusive:
            return True
        if task.idle_only:
            return bool(self._queue.first(self._busy() - {task.source_key}, settings.ageing_s))
        if task.want_refresh or now - running.started_at < settings.slice_s:
            return task.want_refresh
        if running is self._in_reserve:  # which is for short work
            return True
        others = self._in_slots()
        excess = len(others) - settings.max_parallel  # the settings have just changed
        leaving = sum(other.yielding for other in others)
        if leaving < excess or leaving >= len(self._queue):
            return leaving < excess
        first = self._queue.first(self._busy() - {task.source_key}, settings.ageing_s)
        return bool(first and first[0] <= sort_key(task.status.priority, now, settings.ageing_s))

    def _begin(self, task: Task) -> Slice | None:
        """None if it could not be started. Then the task has failed, and the others go on."""
        started_at = task.status.started_at or self._clock.now()
        self._queue.discard(task)
        try:
            self._move(task, State.RUNNING, phase=Phase.FETCHING, started_at=started_at, error=None)
            task.begin_slice()
            running = Slice(task, self._state, self._issues, self._should_end)
            threading.Thread(target=self._run, args=(running,), name="slice", daemon=True).start()
        except Exception as error:
            self._fail(task, error)
            return None
        self._running[task.source_key] = running
        task.account.running.add(task.service)
        return running

    def _run(self, running: Slice) -> None:
        ending = running.run()
        task = running.task
        with self._state.lock:
            del self._running[task.source_key]
            task.account.running.discard(task.service)
            if running is self._in_reserve:
                self._in_reserve = None
            self._state.lock.notify_all()
            try:
                self._release(running, ending)
            except Exception as error:
                running.disconnect()
                self._fail(task, error)
            finally:
                locks.defer(running.ended.set)

    def _fail(self, task: Task, bug: Exception) -> None:
        """A task that has no slice must not stay running."""
        locks.defer(partial(log.error, "Task %d hit a bug", task.id, exc_info=bug))
        if task.state is State.RUNNING:
            self._apply(task, outcome.after_bug(bug), self._clock.now())

    def _release(self, running: Slice, ending: outcome.Ending) -> None:
        """Move its task on, keep or close its connections, and queue what follows from it."""
        task = running.task
        account = task.account
        current = not running.setup.outdated
        now = self._clock.now()
        settings = self._state.settings()
        outcome.note_ending(running, ending, now)
        reaction = outcome.after_slice(running, ending, now, settings)
        self._apply(task, reaction, now)
        if current and isinstance(ending, NotConnected):
            self.note_disk_gone(account, ending)
        elif current and isinstance(ending, Done) and account.record.not_connected:
            self.note_disk_back(account)
        if priority := outcome.repair_priority(running, ending):
            self.request(account, task.service, priority).want_retry = True
        if not (current and self._stays_connected(running, ending, reaction)):
            running.disconnect()
        if task.state is State.COMPLETED and not running.halted_to:
            self._request_upkeep(task, now)

    def _stays_connected(self, running: Slice, ending: outcome.Ending, reaction: Reaction) -> bool:
        task = running.task
        if isinstance(ending, Done) and running.source and not running.halted_to:
            if self.watchers.ensure(task.account, task.service, running.source):
                return True
        elif reaction.alarming or reaction.failures:
            self.watchers.stop(task.account, task.service)  # it may hold the one connection allowed
        back_soon = task.state is State.QUEUED or reaction.wake_at is not None
        return back_soon and len(self._state.tasks) <= _MOST_KEPT_CONNECTED

    def _apply(self, task: Task, reaction: Reaction, now: float) -> None:
        outcome.note_reaction(task, reaction, now)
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

    def _request_upkeep(self, task: Task, now: float) -> None:
        """The weekly full sync and the monthly verify follow a task that has completed."""
        account = task.account
        settings = self._state.settings().sync
        if not self._state.syncs_by_itself(account):
            return
        if outcome.full_sync_is_due(task, settings, now):
            self.request(account, task.service, Priority.BACKGROUND, full=True)
        elif outcome.verify_is_due(task, self._state.tasks_of(account), settings, now):
            errand = Errand("verify", background=True)
            self.request(account, task.service, Priority.BACKGROUND, errand=errand)
