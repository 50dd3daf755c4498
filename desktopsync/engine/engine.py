"""The engine's commands. Each is safe in any thread and returns at once, unless it says not."""

from contextlib import AbstractContextManager, suppress
from typing import Literal

from msgspec.structs import replace

from desktopsync.core import tracing
from desktopsync.core.accounts import Account, Sending
from desktopsync.core.change_log import Holdings
from desktopsync.core.errors import (
    BadInput,
    HostChanged,
    NeedsLogin,
    NoSuchCollection,
    ServiceOff,
    SyncError,
)
from desktopsync.core.messages import msg, with_command
from desktopsync.core.status import Errand, Fault, Keep, Preview, TaskStatus
from desktopsync.core.tasks import Mode, Priority
from desktopsync.engine import archives
from desktopsync.engine.account import AccountRecord, LiveAccount
from desktopsync.engine.dependencies import Dependencies
from desktopsync.engine.disks import DiskMonitor
from desktopsync.engine.issues import Issues, is_problem_id
from desktopsync.engine.log_figures import LogFigures, caught_up, needing_review
from desktopsync.engine.orchestrator import Orchestrator
from desktopsync.engine.reports import Reports
from desktopsync.engine.state import EngineState
from desktopsync.engine.task import Task
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.disk import disk_error
from desktopsync.net import bandwidth

ClearableError = Literal["NeedsLogin", "CopyMissing", "HostChanged"]

_STOP_WITHIN_S = 30
_FIXED_BY_SIGN_IN = NeedsLogin, ServiceOff


class Engine:
    def __init__(self, dependencies: Dependencies, *, scheduling: bool) -> None:
        self.dependencies = dependencies
        self.state = EngineState(dependencies, scheduling=scheduling)
        self.issues = Issues(self.state, dependencies.journal)
        self.reports = Reports(self.state, self.issues)
        self._lock = self.state.lock
        self._orchestrator = Orchestrator(dependencies, self.state, self.issues)
        self._disks = DiskMonitor(self.state, self._orchestrator.note_disk_gone, self._disk_is_back)
        self.reconfigure()

    def start(self) -> None:
        has_disks = not self._orchestrator.draining  # a fleet's client may not
        if has_disks:
            self._recall_reviews()
        self._orchestrator.start()
        if has_disks:
            self._disks.start()

    def _recall_reviews(self) -> None:
        """A copy that the journal has no record of may have a loss that nobody has answered."""
        with self._lock:
            unknown = [a for a in self.state.accounts.values() if not a.record.claimed]
        for account in unknown:
            for service, record in account.record.sources.items():
                log = ChangeLog(account.path, service)
                with suppress(OSError):  # its next sync reports that
                    if log.size() != record.log.read_until:
                        figures, _ = caught_up(record.log, log, self.dependencies.clock.now())
                        reviews = needing_review(log)
                        with self._lock:
                            record.log, record.log_size = figures, figures.read_until
                            self.issues.set_reviews(account, service, reviews)
                            account.save()

    def stop(self) -> None:
        self._disks.stop()
        self._orchestrator.stop()

    def drain(self) -> None:
        """Let the work under way reach a checkpoint, and begin no more."""
        self._orchestrator.draining = True

    def reconfigure(self, config_error: Fault | None = None) -> list[str]:
        """Follow a change of the settings. Returns the names of new and changed accounts."""
        with self._lock:
            state = self.state
            changed = []
            old_names = list(state.accounts)
            old = {account.id: account for account in state.accounts.values()}
            state.accounts = {}
            state.config_error = config_error
            for name, config in self.dependencies.settings().accounts.items():
                account = old.pop(config.id or name, None)
                if account is None:
                    account = LiveAccount(name, config, self.dependencies)
                    changed.append(name)
                elif (account.name, account.config) != (name, config):
                    self._change(account, name, config)
                    changed.append(name)
                state.accounts[name] = account
                archives.follow_settings(account, self.issues)
            for account in old.values():
                self._cancel(account)
                self._orchestrator.retire_setup(account)
            for task in state.tasks_of(None):
                if task.idle_only:
                    self._orchestrator.apply_pause(task)
            bandwidth.limit(self.dependencies.settings().network.bytes_per_second)
            self._apply_hold()
            self._orchestrator.watchers.review()
            state.subscribers.notify(*old_names, *state.accounts)
            self._lock.notify_all()
            return changed

    def sync(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        """With a `collection` that no sync has met, it first asks which service has it."""
        sources = set() if collection is None else set(self._sources(name, collection))
        with self._lock, tracing.trigger("sync now"):
            statuses = [
                self._orchestrator.request(
                    account, service, priority, full=full, collection=collection, asked=True
                ).status
                for account in self.state.to_sync(name, collection)
                for service in account.config.services
                if collection is None or (account, service) in sources
            ]
            self.state.subscribers.notify()
            return statuses

    def _sources(self, name: str | None, collection: str | None) -> list[tuple[LiveAccount, str]]:
        """A domain's users are too many to ask, so their last syncs tell, where they can."""
        with self._lock:
            known = {a: a.services_with(collection) for a in self.state.to_sync(name, collection)}
            if usual := {service for services in known.values() for service in services}:
                return [
                    (account, service)
                    for account, services in known.items()
                    for service in account.config.services
                    if service in services
                    or (service in usual and not account.record.sources[service].synced_at)
                ]
        if collection is not None and len(known) == 1 and not any(known.values()):
            from desktopsync.engine.collection_lookup import services_having

            known = {account: services_having(account.setup, collection) for account in known}
        return [(a, s) for a, services in known.items() for s in services or a.config.services]

    def verify(self, name: str | None = None, accept_losses: bool = False) -> list[TaskStatus]:
        errand = Errand("verify", accept_losses=accept_losses)
        with self._lock:
            return [
                self.run_job(account.name, service, errand)
                for account in self.state.to_work_on(name)
                for service in account.config.services
            ]

    def run_job(self, name: str, service: str, errand: Errand) -> TaskStatus:
        with self._lock:
            account = self.state.with_service(name, service)
            if errand.kind == "restore":
                account.require_server()
            for task in self.state.tasks_of(account):
                if task.idle_only and task.service == service and errand.kind == "verify":
                    self._orchestrator.cancel(task)
            return self._orchestrator.request(
                account, service, Priority.MANUAL, errand=replace(errand, background=False)
            ).status

    def poke(self, name: str, collection_id: str) -> None:
        """The service says that this collection has changed."""
        with self._lock:
            account = self.state.accounts.get(name)
            if not (account and self.state.syncs_by_itself(account)):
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
            account = self.state.accounts.get(name)
            if account and account.config.is_archive:
                archives.verify_if_due(account, self.state, self._orchestrator)
            if not (account and self.state.syncs_by_itself(account)):
                return
            now = self.dependencies.clock.now()
            delay_s = self.dependencies.settings().retry.login_delay_s
            # Servers lock an account whose wrong password keeps coming. A domain sends none.
            delayed = (ServiceOff,) if account.domain else _FIXED_BY_SIGN_IN
            for service in account.config.services:
                record = account.record.sources[service]
                refused = record.error and record.error.is_a(*delayed)
                if not (refused and 0 <= now - record.error_at < delay_s):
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
            for task in self.state.tasks_of(None):
                if not task.dormant:
                    self._orchestrator.wake(task)
            names = list(self.state.accounts)
        for name in names:
            self.sync_if_automatic(name, catching_up=True)

    def pause(self, name: str | None = None) -> None:
        with self._lock:
            accounts = self.state.named(name)
            self.state.totals.paused |= name is None
            for account in accounts:
                account.record.paused |= name is not None
            self._apply_pauses(accounts)

    def resume(self, name: str | None = None) -> None:
        with self._lock:
            state = self.state
            resumed = dict.fromkeys(state.named(name))
            for account in state.accounts.values():
                # If everything was paused, the other accounts stay so.
                paused = state.totals.paused or account.record.paused
                account.record.paused = paused and account not in resumed
            state.totals.paused = False
            for task in state.tasks_of(None):
                task.paused &= task.account not in resumed
            self._apply_pauses(state.named(None))
            for account in resumed:
                self.sync_if_automatic(account.name)

    def set_metered(self, on: bool) -> None:
        with self._lock:
            if on != self.state.hold.metered:
                self.state.hold.metered = on
                self._enter_network()

    def sync_anyway(self) -> None:
        with self._lock:
            self.state.hold.overridden = True
            self._apply_hold()

    def cancel(self, name: str | None = None) -> None:
        with self._lock:
            for account in self.state.named(name):
                self._cancel(account)
            self.state.subscribers.notify()

    def clear_history(self) -> None:
        with self._lock:
            self.state.clear_history()

    def pause_task(self, task: int) -> None:
        with self._lock:
            self._set_paused(self.state.task(task), True)

    def resume_task(self, task: int) -> None:
        with self._lock:
            found = self.state.task(task)
            if self.state.is_paused(found.account):
                raise BadInput(
                    msg(
                        "Task {task} is paused with its account, {name}.",
                        task=task,
                        name=found.account.name,
                    ),
                    remedy=msg("Resume the account."),
                )
            found.allowed_on_metered = True
            self._set_paused(found, False)

    def cancel_task(self, task: int) -> None:
        with self._lock:
            self._orchestrator.cancel(self.state.task(task))
            self.state.subscribers.notify()

    def retry(self, id: str) -> TaskStatus:
        with self._lock:
            tasks = [*(task.status for task in self.state.tasks.values()), *self.state.history]
            for task in tasks:
                if str(task.id) == id and task.errand:
                    # What was lost since has not been seen, so it is not accepted.
                    accept = task.errand.accept_losses and not task.state.finished
                    errand = replace(task.errand, accept_losses=accept)
                    return self.run_job(task.account, task.service, errand)
                if str(task.id) == id:
                    full = task.mode is Mode.FULL and task.state.finished
                    return self._sync_now(task.account, task.service, full, task.collection)
            for problem in self.issues.problems():
                if problem.id == id.lower():
                    return self._sync_now(problem.account, problem.service)
            raise unknown_id(id)

    def resolve(self, id: str, keep: Keep) -> TaskStatus:
        with self._lock:
            conflict = self.issues.resolve(id, keep)
            return self._sync_now(conflict.account, conflict.service)

    def dismiss(self, id: str | None = None) -> None:
        with self._lock:
            if id is not None and is_problem_id(id):
                self.issues.set_dismissed(id, True)
            else:
                self.issues.dismiss(id)
            self.dependencies.journal.flush()

    def bring_back(self, id: str) -> None:
        with self._lock:
            self.issues.set_dismissed(id, False)
            self.dependencies.journal.flush()

    def dismiss_change(self, name: str, service: str, id: str) -> None:
        """Returns once the log says so."""
        with self._lock:
            account = self.state.account(name)
            setup = account.setup
        if trouble := setup.folder_error():
            raise trouble
        log = ChangeLog(setup.path, service)
        try:
            log.mark([id], "dismissed", self.dependencies.clock.now(), setup.folder.disk)
            size = log.size()
        except OSError as error:
            raise disk_error(error, setup.path) from error
        with self._lock:
            if record := account.record.sources.get(service):
                record.log_size = size
                self.issues.settle_changes(account, service, {id})
            self.dependencies.journal.flush()

    def preview(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        as_if: dict[str, Sending | None] | None = None,
    ) -> list[Preview]:
        """Returns once each source has been listed and scanned."""
        previews = []
        misses = []
        for account, service in self._sources(name, collection):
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
            with self._orchestrator.exclusive(account, service) as setup:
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
            account = self.state.account(name)
            self._orchestrator.renew_setup(account, account.name, account.config)
            if kind == "NeedsLogin":
                account.clear_errors(*_FIXED_BY_SIGN_IN)
            elif kind == "HostChanged":
                account.clear_errors(HostChanged)
            else:
                for record in account.record.sources.values():  # it is a new copy
                    record.synced_at = record.first_synced_at = record.full_at = None
                    record.items = record.lost = 0
                    record.verified = None
                    record.reviews, record.holdings, record.log = [], Holdings(), LogFigures()
                self._orchestrator.note_disk_back(account)
            account.save()
            self.state.subscribers.notify(account.name)
            self.sync_if_automatic(account.name, catching_up=True)

    def exclusive(self, account: LiveAccount) -> AbstractContextManager[object]:
        """Waits until none of its slices runs. None starts meanwhile."""
        return self._orchestrator.exclusive(account, *account.config.services)

    def erase_history(self, account: LiveAccount) -> None:
        """Of an account that has left the settings. Returns once the journal has no trace of it."""
        with self._lock:
            self.issues.erase(account)  # they name subjects and files
            self.state.erase_history(account)

    def record_of(self, account: LiveAccount) -> AccountRecord:
        return account.record

    def wait_until_idle(self, account: LiveAccount) -> None:
        """Wait until an account that has left the settings is no longer being worked on."""

        def is_idle() -> bool:
            return not (account.running or self.state.tasks_of(account))

        with self._lock:
            if not self._lock.wait_for(is_idle, _STOP_WITHIN_S):
                raise still_working(account)

    def _disk_is_back(self, account: LiveAccount) -> None:
        self._orchestrator.note_disk_back(account)
        self.sync_if_automatic(account.name, catching_up=True)

    def _enter_network(self) -> None:
        self.state.hold.enter_network(self.state.tasks_of(None))
        self._apply_hold()

    def _apply_hold(self) -> None:
        if self.state.hold.needs_applying():
            self._apply_pauses(self.state.named(None))
            for name in self.state.accounts:
                self.sync_if_automatic(name)

    def _change(self, account: LiveAccount, name: str, config: Account) -> None:
        old_path = account.path
        self._orchestrator.renew_setup(account, name, config)
        if account.path != old_path:
            account.record.not_connected = None
        for record in account.record.sources.values():
            record.error_at = 0  # the change may be the remedy
        for task in self.state.tasks_of(account):
            task.update(account=name)
            task.want_refresh = not task.status.errand
            if account.can_run(task.status):
                self._orchestrator.wake(task)
                self._orchestrator.apply_pause(task)
            else:
                self._orchestrator.cancel(task)

    def _sync_now(
        self, name: str, service: str, full: bool = False, collection: str | None = None
    ) -> TaskStatus:
        account = self.state.with_service(name, service)
        account.require_server()
        return self._orchestrator.request(
            account, service, Priority.MANUAL, full=full, collection=collection
        ).status

    def _cancel(self, account: LiveAccount) -> None:
        for task in self.state.tasks_of(account):
            self._orchestrator.cancel(task)

    def _set_paused(self, task: Task, paused: bool) -> None:
        task.paused = paused
        self.state.put_task(task)
        self._orchestrator.apply_pause(task)
        self.state.subscribers.notify()
        self.dependencies.journal.flush()

    def _apply_pauses(self, accounts: list[LiveAccount]) -> None:
        state = self.state
        state.save_totals()
        for account in accounts:
            account.save()
            for task in state.tasks_of(account):
                self._orchestrator.apply_pause(task)
        self.dependencies.journal.flush()
        self._orchestrator.watchers.review()
        state.subscribers.notify(*(each.name for each in accounts))


def unknown_id(id: str) -> BadInput:
    return BadInput(
        msg("There is no task or problem {id!r}.", id=id),
        remedy=with_command(
            msg("To list them, run: desktopsync history, or: desktopsync problems")
        ),
    )


def still_working(account: LiveAccount) -> SyncError:
    return SyncError(
        msg("{name} is removed, but its last sync has not stopped.", name=account.name),
        remedy=msg("Its copy is untouched in {path}.", path=account.path),
    )
