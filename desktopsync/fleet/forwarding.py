"""The engine that clients of a fleet talk to. It runs no task: each command goes to its account."""

import time
from collections.abc import Iterable
from types import NoneType
from typing import TypeVar

from desktopsync.core import messages
from desktopsync.core.accounts import Sending
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.status import Errand, Keep, Preview, TaskStatus
from desktopsync.core.tasks import Priority
from desktopsync.engine.account import AccountRecord, LiveAccount
from desktopsync.engine.engine import ClearableError, Engine, still_working, unknown_id
from desktopsync.engine.issues import find_conflict, is_problem_id
from desktopsync.fleet.account_job import IDS_PER_ACCOUNT, AccountJob, EngineCall
from desktopsync.fleet.lease import Lease
from desktopsync.fleet.member import FleetMember
from desktopsync.fleet.reports import FleetReports
from desktopsync.ipc.wire import unwrap
from desktopsync.state.journal import Record

T = TypeVar("T")

_POLL_S = 0.1
_TAKE_REPLIES = """
    DELETE FROM desktopsync_commands WHERE id = ANY(%s) AND reply IS NOT NULL RETURNING id, reply
"""


class ForwardingEngine(Engine):
    def __init__(self, member: FleetMember) -> None:
        super().__init__(member.dependencies(member.settings), scheduling=False)
        self.reports = self.fleet = FleetReports(member, self.state, self.issues)
        self._member = member

    def record_of(self, account: LiveAccount) -> AccountRecord:
        query = "SELECT records FROM desktopsync_accounts WHERE id = %s"
        for (records,) in self._member.database.run(query, [account.id]):
            for kind, _, value in messages.decode(records, list[Record]):
                if kind == "account":
                    return messages.decode(value, AccountRecord)
        return account.record

    def sync(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        with self._lock:
            chosen = self.state.to_sync(name, collection)
        each = self._ask(
            list[TaskStatus], chosen, "sync", full=full, collection=collection, priority=priority
        )
        return [task for tasks in each for task in tasks]

    def verify(self, name: str | None = None, accept_losses: bool = False) -> list[TaskStatus]:
        with self._lock:
            chosen = self.state.to_work_on(name)
        each = self._ask(list[TaskStatus], chosen, "verify", accept_losses=accept_losses)
        return [task for tasks in each for task in tasks]

    def preview(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        as_if: dict[str, Sending | None] | None = None,
    ) -> list[Preview]:
        with self._lock:
            chosen = self.state.to_sync(name, collection)
        each = self._ask(
            list[Preview], chosen, "preview", full=full, collection=collection, as_if=as_if
        )
        return [preview for previews in each for preview in previews]

    def run_job(self, name: str, service: str, errand: Errand) -> TaskStatus:
        [task] = self._ask(
            TaskStatus, self._named(name), "run_job", name=name, service=service, errand=errand
        )
        return task

    def pause(self, name: str | None = None) -> None:
        for account in self._named(name):
            self._ask(NoneType, [account], "pause", name=account.name)

    def resume(self, name: str | None = None) -> None:
        self._ask(NoneType, self._named(name), "resume")

    def cancel(self, name: str | None = None) -> None:
        self._ask(NoneType, self._named(name), "cancel")

    def clear_history(self) -> None:
        self._ask(NoneType, self._named(None), "clear_history")

    def pause_task(self, task: int) -> None:
        self._ask(NoneType, self._owner(str(task)), "pause_task", task=task)

    def resume_task(self, task: int) -> None:
        self._ask(NoneType, self._owner(str(task)), "resume_task", task=task)

    def cancel_task(self, task: int) -> None:
        self._ask(NoneType, self._owner(str(task)), "cancel_task", task=task)

    def retry(self, id: str) -> TaskStatus:
        return self._ask(TaskStatus, self._owner(id), "retry", id=id)[0]

    def resolve(self, id: str, keep: Keep) -> TaskStatus:
        owner = self._named(find_conflict(self.reports.conflicts(), id).account)
        return self._ask(TaskStatus, owner, "resolve", id=id, keep=keep)[0]

    def dismiss(self, id: str | None = None) -> None:
        if id is not None and is_problem_id(id):
            self._ask(NoneType, self._owner(id.strip()), "dismiss", id=id)
            return
        conflicts = self.reports.conflicts()
        if id is not None:
            conflicts = [find_conflict(conflicts, id)]
        for name in {conflict.account for conflict in conflicts}:
            self._ask(NoneType, self._named(name), "dismiss", id=id)

    def bring_back(self, id: str) -> None:
        self._ask(NoneType, self._owner(id.strip()), "bring_back", id=id)

    def dismiss_change(self, name: str, service: str, id: str) -> None:
        self._ask(NoneType, self._named(name), "dismiss_change", name=name, service=service, id=id)

    def clear_error(self, name: str, kind: ClearableError) -> None:
        self._ask(NoneType, self._named(name), "clear_error", name=name, kind=kind)

    def wait_until_idle(self, account: LiveAccount) -> None:
        run = self._member.database.run
        deadline = time.monotonic() + self._timeout_s
        while run("SELECT FROM desktopsync_accounts WHERE id = %s", [account.id]):
            if time.monotonic() > deadline:
                raise still_working(account)
            run(
                "DELETE FROM desktopsync_accounts WHERE id = %s AND held_until < now()",
                [account.id],
            )
            time.sleep(_POLL_S)

    @property
    def _timeout_s(self) -> float:
        return 10 + 2 * self._member.settings().fleet.lease_s

    def _named(self, name: str | None) -> list[LiveAccount]:
        with self._lock:
            return self.state.named(name)

    def _owner(self, id: str) -> list[LiveAccount]:
        """Of a task or a problem."""
        digits = id.lower().removeprefix("p")
        number = int(digits) // IDS_PER_ACCOUNT if digits.isdecimal() and len(digits) < 20 else 0
        query = "SELECT id FROM desktopsync_accounts WHERE number = %s"
        for (owner,) in self._member.database.run(query, [number]):
            if entry := self._member.entries().get(owner):
                return self._named(entry.name)
        raise unknown_id(id)

    def _ask(
        self,
        shape: type[T],
        accounts: Iterable[LiveAccount],
        method: str,
        /,
        **params: object,
    ) -> list[T]:
        """Whoever holds an account answers for it. Where nobody does, that is this process."""
        member = self._member
        run = member.database.run
        member.register()
        entries = member.entries()
        ids = [account.id for account in accounts]
        waiting = dict(
            run(
                "INSERT INTO desktopsync_commands (account, request)"
                " SELECT unnest(%s::text[]), %s RETURNING id, account",
                [ids, messages.encode(EngineCall(method, params))],
            )
        )
        replies: dict[str, bytes] = {}
        heard_at = time.monotonic()
        while waiting:
            for id in waiting.values():
                if lease := Lease.take(member, entries[id]):
                    AccountJob(member, lease).answer()
            for command, reply in run(_TAKE_REPLIES, [list(waiting)]):
                replies[waiting.pop(command)] = reply
                heard_at = time.monotonic()
            if method != "preview" and time.monotonic() - heard_at > self._timeout_s:
                name = entries[min(waiting.values())].name
                raise SyncError(
                    msg("The worker that has {name} does not answer.", name=name),
                    remedy=msg("The request stays queued. See that worker's log."),
                )
            time.sleep(_POLL_S * bool(waiting))
        return [unwrap(replies[id], shape) for id in ids]
