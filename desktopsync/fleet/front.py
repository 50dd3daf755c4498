"""The engine that clients of a fleet talk to. It runs no task: each command goes to its account."""

import time
from collections.abc import Iterable
from types import NoneType
from typing import TypeVar

import msgspec

from desktopsync.core.accounts import Sending
from desktopsync.core.errors import SyncError
from desktopsync.core.status import Conflict, Errand, Keep, Preview, TaskStatus
from desktopsync.core.tasks import Priority
from desktopsync.engine.account import AccountRecord, LiveAccount
from desktopsync.engine.engine import ClearableError, Engine
from desktopsync.fleet.lease import Lease
from desktopsync.fleet.member import Member
from desktopsync.fleet.reports import FleetReports
from desktopsync.fleet.turn import IDS_PER_ACCOUNT, AccountTurn, Command
from desktopsync.ipc.wire import unwrap
from desktopsync.state.journal import Record

T = TypeVar("T")

_POLL_S = 0.1
_TAKE_REPLIES = """
    DELETE FROM desktopsync_commands WHERE id = ANY(%s) AND reply IS NOT NULL RETURNING id, reply
"""


class Front(Engine):
    def __init__(self, member: Member) -> None:
        super().__init__(member.dependencies(member.settings), scheduling=False)
        self.reports = self.fleet = FleetReports(member, self.board)
        self._member = member

    def record_of(self, account: LiveAccount) -> AccountRecord:
        query = "SELECT records FROM desktopsync_accounts WHERE id = %s"
        for (records,) in self._member.database.run(query, [account.id]):
            for kind, _, value in msgspec.json.decode(records, type=list[Record]):
                if kind == "account":
                    return msgspec.json.decode(value, type=AccountRecord)
        return account.record

    def sync(
        self,
        name: str | None = None,
        full: bool = False,
        collection: str | None = None,
        priority: Priority = Priority.MANUAL,
    ) -> list[TaskStatus]:
        with self._lock:
            chosen = self._chosen(name, collection)
        each = self._ask(
            list[TaskStatus], chosen, "sync", full=full, collection=collection, priority=priority
        )
        return [task for tasks in each for task in tasks]

    def verify(self, name: str | None = None, accept_losses: bool = False) -> list[TaskStatus]:
        with self._lock:
            chosen = self._chosen(name, None)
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
            chosen = self._chosen(name, collection)
        each = self._ask(
            list[Preview], chosen, "preview", full=full, collection=collection, as_if=as_if
        )
        return [preview for previews in each for preview in previews]

    def run_errand(self, name: str, service: str, errand: Errand) -> TaskStatus:
        [task] = self._ask(
            TaskStatus, self._named(name), "run_errand", name=name, service=service, errand=errand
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
        owner = self._named(self._conflict(id).account)
        return self._ask(TaskStatus, owner, "resolve", id=id, keep=keep)[0]

    def dismiss(self, id: str | None = None) -> None:
        conflicts: list[Conflict] = self.reports.conflicts() if id is None else [self._conflict(id)]
        for name in {conflict.account for conflict in conflicts}:
            self._ask(NoneType, self._named(name), "dismiss", id=id)

    def clear_error(self, name: str, kind: ClearableError) -> None:
        self._ask(NoneType, self._named(name), "mended", name=name, kind=kind)

    def quiet(self, account: LiveAccount) -> None:
        run, deadline = self._member.database.run, time.monotonic() + self._patience_s
        while run("SELECT FROM desktopsync_accounts WHERE id = %s", [account.id]):
            if time.monotonic() > deadline:
                raise self._still_working(account)
            run(
                "DELETE FROM desktopsync_accounts WHERE id = %s AND held_until < now()",
                [account.id],
            )
            time.sleep(_POLL_S)

    @property
    def _patience_s(self) -> float:
        return 10 + 2 * self._member.settings().fleet.lease_s

    def _named(self, name: str | None) -> list[LiveAccount]:
        with self._lock:
            return self.board.named(name)

    def _owner(self, id: str) -> list[LiveAccount]:
        """Of a task or a problem."""
        digits = id.lower().removeprefix("p")
        number = int(digits) // IDS_PER_ACCOUNT if digits.isdecimal() and len(digits) < 20 else 0
        query = "SELECT id FROM desktopsync_accounts WHERE number = %s"
        for (owner,) in self._member.database.run(query, [number]):
            if entry := self._member.entries().get(owner):
                return self._named(entry.name)
        raise self._unknown(id)

    def _ask(
        self,
        shape: type[T],
        accounts: Iterable[LiveAccount],
        method: str,
        /,
        **params: object,
    ) -> list[T]:
        """Whoever holds an account answers for it. Where nobody does, that is this process."""
        member, run = self._member, self._member.database.run
        member.enrol()
        entries, ids = member.entries(), [account.id for account in accounts]
        waiting = dict(
            run(
                "INSERT INTO desktopsync_commands (account, request)"
                " SELECT unnest(%s::text[]), %s RETURNING id, account",
                [ids, msgspec.json.encode(Command(method, params))],
            )
        )
        replies: dict[str, bytes] = {}
        heard_at = time.monotonic()
        while waiting:
            for id in waiting.values():
                if lease := Lease.take(member, entries[id]):
                    AccountTurn(member, lease).answer()
            for command, reply in run(_TAKE_REPLIES, [list(waiting)]):
                replies[waiting.pop(command)], heard_at = reply, time.monotonic()
            if method != "preview" and time.monotonic() - heard_at > self._patience_s:
                name = entries[min(waiting.values())].name
                raise SyncError(
                    f"The worker that has {name} does not answer.",
                    remedy="The request stays queued. See that worker's log.",
                )
            time.sleep(_POLL_S * bool(waiting))
        return [unwrap(replies[id], shape) for id in ids]
