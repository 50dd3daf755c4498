"""The engine's commands. Each is safe in any thread and returns at once, unless it says not."""

import os
from contextlib import AbstractContextManager
from typing import Literal

from msgspec.structs import replace

from desktopsync.core import registry, tracing
from desktopsync.core.accounts import Account, Sending
from desktopsync.core.errors import BadInput, NeedsLogin, NoSuchCollection, ServiceOff, SyncError
from desktopsync.core.status import Conflict, Errand, Fault, Keep, Preview, TaskStatus
from desktopsync.core.tasks import Mode, Priority
from desktopsync.engine.account import AccountRecord, LiveAccount
from desktopsync.engine.board import Board
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.disks import DiskMonitor
from desktopsync.engine.orchestrator import Orchestrator
from desktopsync.engine.reports import Reports
from desktopsync.engine.task import Task
from desktopsync.net import bandwidth

ClearableError = Literal["NeedsLogin", "CopyMissing", "HostChanged"]

_STOP_WITHIN_S = 30
_SIGN_IN_MENDS = NeedsLogin.__name__, ServiceOff.__name__


class Engine:
    def __init__(self, dependencies: Dependencies, *, scheduling: bool) -> None:
        self.dependencies = dependencies
        self.board = Board(dependencies, scheduling=scheduling)
        self.reports = Reports(self.board)
        self._lock = self.board.lock
        self._orchestrator = Orchestrator(dependencies, self.board)
        self._disks = DiskMonitor(self.board, self._orchestrator.note_disk_gone, self._disk_is_back)
        self._was_holding = False
        self.reconfigure()

    def start(self) -> None:
        self._orchestrator.start()
        if not self._orchestrator.winding_down:  # a fleet's client may not have the disks
            self._disks.start()

    def stop(self) -> None:
        self._disks.stop()
        self._orchestrator.stop()

    def wind_down(self) -> None:
        """Let the work under way reach a checkpoint, and begin no more."""
        self._orchestrator.winding_down = True

    def reconfigure(self, config_error: Fault | None = None) -> list[str]:
        """Follow a change of the settings. Returns the names of new and changed accounts."""
        with self._lock:
            board, changed = self.board, []
            old_names, old = list(board.accounts), {a.id: a for a in board.accounts.values()}
            board.accounts, board.config_error = {}, config_error
            for name, config in self.dependencies.settings().accounts.items():
                account = old.pop(config.id or name, None)
                if account is None:
                    account = LiveAccount(name, config, self.dependencies)
                    changed.append(name)
                elif (account.name, account.config) != (name, config):
                    self._change(account, name, config)
                    changed.append(name)
                board.accounts[name] = account
            for account in old.values():
                self._cancel(account)
                self._orchestrator.retire_setup(account)
            for task in board.tasks_of(None):
                if task.yields:
                    self._orchestrator.apply_pause(task)
            bandwidth.limit(self.dependencies.settings().network.bytes_per_second)
            self._follow_hold()
            self._orchestrator.watchers.review()
            board.announce(*old_names, *board.accounts)
            self._lock.notify_all()
            return changed

    def sync(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        with self._lock, tracing.trigger("sync now"):
            statuses = [
                self._orchestrator.request(
                    account, service, priority, full=full, collection=collection, asked=True
                ).status
                for account in self._chosen(name, collection)
                for service in account.services_with(collection)
            ]
            self.board.announce()
            return statuses

    def verify(self, name: str | None = None, accept_losses: bool = False) -> list[TaskStatus]:
        errand = Errand("verify", accept_losses=accept_losses)
        with self._lock:
            return [
                self.run_errand(account.name, service, errand)
                for account in self._chosen(name, None)
                for service in account.config.services
            ]

    def import_from(self, name: str, path: str) -> TaskStatus:
        if not os.path.exists(path):
            raise BadInput(f"There is no file or folder {path!r}.", remedy="Check the path.")
        with self._lock:
            account = self._enabled(name)
            takers = [s for s in account.config.services if registry.services()[s].takes_imports]
            if not takers:
                raise BadInput(f"{account.name} does not copy mail.", remedy="Turn Gmail on first.")
        return self.run_errand(name, takers.pop(), Errand("import", path))

    def run_errand(self, name: str, service: str, errand: Errand) -> TaskStatus:
        with self._lock:
            account = self._with_service(name, service)
            for task in self.board.tasks_of(account):
                if task.yields and task.service == service and errand.kind == "verify":
                    self._orchestrator.cancel(task)
            return self._orchestrator.request(
                account, service, Priority.MANUAL, errand=replace(errand, background=False)
            ).status

    def poke(self, name: str, collection_id: str) -> None:
        """The service says that this collection has changed."""
        with self._lock:
            account = self.board.accounts.get(name)
            if not (account and self.board.syncs_by_itself(account)):
                return
            setup = account.setup
        for service in setup.config.services:
            setup.source(service).poke(collection_id)
            with self._lock, tracing.trigger("webhook"):
                if not setup.outdated:  # or the change of settings brings a sync
                    self._orchestrator.request(account, service, Priority.HIGH)

    def sync_if_automatic(self, name: str, *, catching_up: bool = False) -> None:
        """The schedule's request. `catching_up` also ends the account's waits for a retry."""
        with self._lock:
            account = self.board.accounts.get(name)
            if not (account and self.board.syncs_by_itself(account)):
                return
            now, rest_s = (
                self.dependencies.clock.now(),
                self.dependencies.settings().retry.login_delay_s,
            )
            # Servers lock an account whose wrong password keeps coming. A domain sends none.
            resting = (ServiceOff.__name__,) if account.domain else _SIGN_IN_MENDS
            for service in account.config.services:
                record = account.record.sources[service]
                refused = record.error and record.error.kind in resting
                if not (refused and 0 <= now - record.error_at < rest_s):
                    task = self._orchestrator.request(account, service, Priority.NORMAL)
                    if catching_up:
                        task.failures = 0
                        self._orchestrator.wake(task)

    def catch_up(self, *, reconnect: bool = False) -> None:
        """After a start, a sleep or an outage. With `reconnect`, open sockets count as dead."""
        with self._lock:
            if reconnect:
                self._orchestrator.interrupt(None)
                self._enter_network()
            for task in self.board.tasks_of(None):
                if not task.dormant:
                    self._orchestrator.wake(task)
            names = list(self.board.accounts)
        for name in names:
            self.sync_if_automatic(name, catching_up=True)

    def pause(self, name: str | None = None) -> None:
        with self._lock:
            accounts = self.board.named(name)
            self.board.totals.paused |= name is None
            for account in accounts:
                account.record.paused |= name is not None
            self._apply_pauses(accounts)

    def resume(self, name: str | None = None) -> None:
        with self._lock:
            board, resumed = self.board, dict.fromkeys(self.board.named(name))
            for account in board.accounts.values():
                # If everything was paused, the other accounts stay so.
                paused = board.totals.paused or account.record.paused
                account.record.paused = paused and account not in resumed
            board.totals.paused = False
            for task in board.tasks_of(None):
                task.paused &= task.account not in resumed
            self._apply_pauses(board.named(None))
            for account in resumed:
                self.sync_if_automatic(account.name)

    def set_metered(self, on: bool) -> None:
        with self._lock:
            if on != self.board.metered:
                self.board.metered = on
                self._enter_network()

    def sync_anyway(self) -> None:
        with self._lock:
            self.board.anyway = True
            self._follow_hold()

    def cancel(self, name: str | None = None) -> None:
        with self._lock:
            for account in self.board.named(name):
                self._cancel(account)
            self.board.announce()

    def clear_history(self) -> None:
        with self._lock:
            self.board.clear_history()

    def pause_task(self, task: int) -> None:
        with self._lock:
            self._set_paused(self.board.task(task), True)

    def resume_task(self, task: int) -> None:
        with self._lock:
            found = self.board.task(task)
            if self.board.is_paused(found.account):
                raise BadInput(
                    f"Task {task} is paused with its account, {found.account.name}.",
                    remedy="Resume the account.",
                )
            found.asked_here = True
            self._set_paused(found, False)

    def cancel_task(self, task: int) -> None:
        with self._lock:
            self._orchestrator.cancel(self.board.task(task))
            self.board.announce()

    def retry(self, id: str) -> TaskStatus:
        with self._lock:
            tasks = [*(task.status for task in self.board.tasks.values()), *self.board.history]
            for task in tasks:
                if str(task.id) == id and task.errand:
                    # What was lost since has not been seen, so it is not accepted.
                    accept = task.errand.accept_losses and not task.state.finished
                    errand = replace(task.errand, accept_losses=accept)
                    return self.run_errand(task.account, task.service, errand)
                if str(task.id) == id:
                    full = task.mode is Mode.FULL and task.state.finished
                    return self._now(task.account, task.service, full, task.collection)
            for problem in self.board.problems():
                if problem.id == id.lower():
                    return self._now(problem.account, problem.service)
            raise self._unknown(id)

    def resolve(self, id: str, keep: Keep) -> TaskStatus:
        with self._lock:
            conflict = self._conflict(id)
            if keep not in conflict.choices:
                options = " or ".join(conflict.choices)
                raise BadInput(
                    f"That is no answer to {conflict.id}."
                    if options
                    else f"{conflict.id} is settled already.",
                    remedy=f"Keep {options}." if options else "It can only be dismissed.",
                )
            account = self._enabled(conflict.account)
            account.record.sources[conflict.service].answers[conflict.id] = keep
            self._unlist(account, conflict.service)
            return self._now(account.name, conflict.service)

    def dismiss(self, id: str | None = None) -> None:
        with self._lock:
            for conflict in self.board.conflicts() if id is None else [self._conflict(id)]:
                if not conflict.choices:
                    account = self.board.account(conflict.account)
                    account.record.sources[conflict.service].dismissed.add(conflict.id)
                    self._unlist(account, conflict.service)
                elif id is not None:
                    raise BadInput(
                        f"{conflict.id} waits for an answer.", remedy="Say which version to keep."
                    )

    def preview(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        as_if: dict[str, Sending | None] | None = None,
    ) -> list[Preview]:
        """Returns once each source has been listed and scanned."""
        with self._lock:
            accounts = self._chosen(name, collection)
            sources = [(a, s) for a in accounts for s in a.services_with(collection)]
        previews, misses = [], []
        for account, service in sources:
            try:
                previews += self._preview(account, service, full, collection, as_if or {})
            except (NoSuchCollection, ServiceOff) as error:  # a sync goes on without it too
                sending = (as_if or {}).get(service, account.config.sending(service))
                if sending and isinstance(error, ServiceOff):
                    raise
                misses.append(error)
        if misses and not previews:
            raise misses[0]
        return previews

    def _preview(
        self,
        account: LiveAccount,
        service: str,
        full: bool,
        collection: str | None,
        as_if: dict[str, Sending | None],
    ) -> list[Preview]:
        """It starts over if the settings change, and is empty if they no longer have the source."""
        from desktopsync.engine.preview import preview

        while True:
            with self._orchestrator.lend(account, service) as setup:
                removed = setup.outdated and setup is account.setup
                if removed or service not in setup.config.services:
                    return []
                sending = as_if.get(service, setup.config.sending(service))
                try:
                    found = preview(self.dependencies, setup, service, sending, full, collection)
                except SyncError:
                    if not setup.outdated:
                        raise
                if not setup.outdated:
                    return [found]

    def clear_error(self, name: str, kind: ClearableError) -> None:
        """The person has dealt with this kind of error."""
        with self._lock:
            account = self.board.account(name)
            self._orchestrator.renew_setup(account, account.name, account.config)
            if kind == "NeedsLogin":
                account.clear_errors(*_SIGN_IN_MENDS)
            elif kind == "HostChanged":
                account.clear_errors(kind)
            else:
                for record in account.record.sources.values():  # it is a new copy
                    record.synced_at = record.first_synced_at = record.full_at = None
                    record.items, record.lost, record.verified = 0, 0, None
                self._orchestrator.note_disk_back(account)
            account.save()
            self.board.announce(account.name)
            self.sync_if_automatic(account.name, catching_up=True)

    def hold(self, account: LiveAccount) -> AbstractContextManager[object]:
        """Waits until none of its slices runs. None starts meanwhile."""
        return self._orchestrator.lend(account, *account.config.services)

    def erase_history(self, account: LiveAccount) -> None:
        """Of an account that has left the settings. Returns once the journal has no trace of it."""
        with self._lock:
            self.board.erase_history(account)

    def record_of(self, account: LiveAccount) -> AccountRecord:
        return account.record

    def quiet(self, account: LiveAccount) -> None:
        """Wait until an account that has left the settings is no longer being worked on."""

        def is_quiet() -> bool:
            return not (account.running or self.board.tasks_of(account))

        with self._lock:
            if not self._lock.wait_for(is_quiet, _STOP_WITHIN_S):
                raise self._still_working(account)

    def _unknown(self, id: str) -> BadInput:
        return BadInput(
            f"There is no task or problem {id!r}.",
            remedy="To list them, run: desktopsync history, or: desktopsync problems",
        )

    def _still_working(self, account: LiveAccount) -> SyncError:
        return SyncError(
            f"{account.name} is removed, but its last sync has not stopped.",
            remedy=f"Its copy is untouched in {account.path}.",
        )

    def _disk_is_back(self, account: LiveAccount) -> None:
        self._orchestrator.note_disk_back(account)
        self.sync_if_automatic(account.name, catching_up=True)

    def _enter_network(self) -> None:
        """What the person allowed on the last network does not carry over."""
        self.board.anyway = False
        for task in self.board.tasks_of(None):
            task.asked_here = False
        self._follow_hold()

    def _follow_hold(self) -> None:
        was_holding, self._was_holding = self._was_holding, self.board.holding
        if was_holding or self.board.holding:
            self._apply_pauses(self.board.named(None))
            for name in self.board.accounts:
                self.sync_if_automatic(name)

    def _change(self, account: LiveAccount, name: str, config: Account) -> None:
        old_path = account.path
        self._orchestrator.renew_setup(account, name, config)
        if account.path != old_path:
            account.record.not_connected = None
        for record in account.record.sources.values():
            record.error_at = 0  # the change may be the remedy
        for task in self.board.tasks_of(account):
            task.update(account=name)
            task.look_again = not task.status.errand
            if config.enabled and task.service in config.services:
                self._orchestrator.wake(task)
                self._orchestrator.apply_pause(task)
            else:
                self._orchestrator.cancel(task)

    def _chosen(self, name: str | None, collection: str | None) -> list[LiveAccount]:
        if name is not None and not self.dependencies.settings().domain_called(name):
            return [self._enabled(name)]
        if name is None and collection is not None and len(self.board.accounts) > 1:
            raise BadInput("A collection belongs to one account.", remedy="Name the account.")
        chosen = [account for account in self.board.named(name) if account.config.enabled]
        if name is not None and not chosen:
            raise BadInput(f"{name} is disabled, or has no user to copy.")
        return chosen

    def _conflict(self, id: str) -> Conflict:
        for conflict in self.reports.conflicts():
            if conflict.id == id.strip().lower():
                return conflict
        raise BadInput(
            f"There is no conflict {id!r}. If there was, one of its sides has changed since.",
            remedy="To list them, run: desktopsync problems",
        )

    def _unlist(self, account: LiveAccount, service: str) -> None:
        self.board.set_conflicts(account, service, self.board.conflicts_of(account, service))

    def _enabled(self, name: str) -> LiveAccount:
        account = self.board.account(name)
        if not account.config.enabled:
            raise SyncError(f"{account.name} is disabled.", remedy="Enable it first.")
        return account

    def _with_service(self, name: str, service: str) -> LiveAccount:
        account = self._enabled(name)
        if service not in account.config.services:
            raise BadInput(f"{service} is off for {account.name}.", remedy="Turn it on first.")
        return account

    def _now(
        self, name: str, service: str, full: bool = False, collection: str | None = None
    ) -> TaskStatus:
        account = self._with_service(name, service)
        return self._orchestrator.request(
            account, service, Priority.MANUAL, full=full, collection=collection
        ).status

    def _cancel(self, account: LiveAccount) -> None:
        for task in self.board.tasks_of(account):
            self._orchestrator.cancel(task)

    def _set_paused(self, task: Task, paused: bool) -> None:
        task.paused = paused
        self.board.post(task)
        self._orchestrator.apply_pause(task)
        self.board.announce()
        self.dependencies.journal.flush()

    def _apply_pauses(self, accounts: list[LiveAccount]) -> None:
        board = self.board
        board.save_totals()
        for account in accounts:
            account.save()
            for task in board.tasks_of(account):
                self._orchestrator.apply_pause(task)
        self.dependencies.journal.flush()
        self._orchestrator.watchers.review()
        board.announce(*(each.name for each in accounts))
