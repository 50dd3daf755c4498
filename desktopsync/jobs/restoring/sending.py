"""Pushes a restore's files in several lanes, while one thread records what came of it."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from typing import NamedTuple

from msgspec.structs import replace

from desktopsync.core import tracing
from desktopsync.core.change import Create, Pushed, Receipt, Unconfirmed
from desktopsync.core.errors import (
    Interrupted,
    ItemRejected,
    Throttled,
    Transient,
    Unreachable,
    UploadsSpent,
)
from desktopsync.core.model import Failed
from desktopsync.core.tasks import Phase
from desktopsync.jobs.restoring.restorer import NEW, REFUSED, THERE, FolderUnconfirmed, Restorer
from desktopsync.state.restore_plan import RestoreItem
from desktopsync.sync.context import retry_delay_s

_REST_S = 3600


class _PendingUpload(NamedTuple):
    restore_item: RestoreItem
    key: int
    change: Create
    doubted: bool


_Results = list[tuple[_PendingUpload, Receipt]]


class RestoreSender:
    """For one slice."""

    def __init__(self, restorer: Restorer) -> None:
        self.progressed = False
        self._restorer, self._restore = restorer, restorer.restore
        self._restore_plan, self._context = (
            restorer.restore.restore_plan,
            restorer.restore.copy.context,
        )
        self._unconfirmed = restorer.restore.unconfirmed
        self._left = self._restore_plan.count_left()
        self._error: BaseException | None = None

    def deliver(self, restore_plan: list[RestoreItem]) -> None:
        """At least one of them, and no more once other work waits or a request has failed."""
        pending_changes, verdicts = [], []
        self._restorer.prepare(restore_plan)
        for restore_item in restore_plan:
            self._context.check_halt()
            try:
                if restore_item.path.endswith("/"):
                    self._restorer.make_directory(restore_item.path[:-1])
                    verdicts.append((restore_item.path, "", ""))
                else:
                    pending = self._pending(restore_item)
                    if self._restore.dry_run:
                        verdicts.append((restore_item.path, NEW, ""))
                    else:
                        pending_changes.append(pending)
            except ItemRejected as error:
                verdicts.append((restore_item.path, REFUSED, error.message))
            except FolderUnconfirmed as wait:
                self._restore_plan.postpone(
                    restore_item.path, restore_item.attempts, wait.until, wait.cause
                )
            if self._context.should_yield():
                break
        with self._restore_plan.transaction():
            for verdict in verdicts:
                self._restore_plan.settle(*verdict)
        self._report(len(verdicts))
        self._send(pending_changes)

    def _pending(self, restore_item: RestoreItem) -> _PendingUpload:
        key, change = self._restorer.address(restore_item)
        self._restorer.writable.check(self._restore.copy.collections[key], change)
        doubted = self._restore_plan.is_doubted(change.id)
        return _PendingUpload(
            restore_item, key, replace(change, again=change.again or doubted), doubted
        )

    def _send(self, pending_changes: list[_PendingUpload]) -> None:
        source, batches, stopped = self._restore.source, self._batches(pending_changes), False
        flying: set[Future[_Results]] = set()
        with tracing.thread_pool(source.concurrency, "restore") as pool:
            try:
                while True:
                    if (
                        not stopped
                        and len(flying) < source.concurrency
                        and (batch := next(batches, []))
                    ):
                        flying.add(pool.submit(self._push, self._intend(batch)))
                    elif flying:
                        ready, flying = wait(flying, return_when=FIRST_COMPLETED)
                        self._record([result for future in ready for result in future.result()])
                        stopped = bool(self._error) or self._context.should_yield()
                    else:
                        break
            except BaseException:
                source.close()
                raise
        self._context.check_halt()
        if self._error and not isinstance(self._error, Interrupted):  # a large upload gave way
            raise self._error

    def _batches(self, pending_changes: list[_PendingUpload]) -> Iterator[list[_PendingUpload]]:
        by_key = defaultdict(list)
        for pending in pending_changes:
            by_key[pending.key].append(pending)
        for alike in by_key.values():
            size = self._restorer.writable.push_size(alike[0].change)
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _intend(self, batch: list[_PendingUpload]) -> list[_PendingUpload]:
        """If the reply is lost, the next try must know to look."""
        self._restore_plan.doubt(pending.change.id for pending in batch)
        changes = self._unconfirmed.begin([pending.change for pending in batch])
        return [
            pending._replace(change=change) for pending, change in zip(batch, changes, strict=True)
        ]

    def _push(self, batch: list[_PendingUpload]) -> _Results:
        """Runs in a lane."""
        unanswered = {pending.change.id: pending for pending in batch}
        results: _Results = []
        collection = self._restore.copy.collections[batch[0].key]
        try:
            self._context.check_halt()
            with closing(
                self._restorer.writable.push(collection, [j.change for j in batch])
            ) as said:
                results.extend((unanswered.pop(receipt.id), receipt) for receipt in said)
            blame: ItemRejected | Transient = Transient("The server did not answer for it.")
        except ItemRejected as error:
            blame = error
        except BaseException as error:
            self._error = self._error or error
            self._unconfirmed.interrupted(
                [pending.change for pending in unanswered.values()], error
            )
            if isinstance(error, Unreachable) or not isinstance(error, Transient):
                return results
            blame = error
        return results + [
            (pending, Failed(id, blame)) for id, pending in list(unanswered.items())[:1]
        ]

    def _record(self, results: _Results) -> None:
        results = [
            (pending, self._unconfirmed.judge(pending.change, said)) for pending, said in results
        ]
        with self._restore.copy.store.transaction():
            self._unconfirmed.save()
            for pending, receipt in results:
                if isinstance(receipt, Pushed):
                    self._restorer.take(pending.key, receipt)
        with self._restore_plan.transaction():
            settled = [pending for pending, receipt in results if self._settle(pending, receipt)]
        for pending in settled:
            if not self._restore_plan.is_doubted(pending.change.id):
                (self._restore.notes / pending.change.id).unlink(missing_ok=True)
        self._report(len(settled))

    def _settle(self, pending: _PendingUpload, receipt: Receipt) -> bool:
        restore_plan, path, now = (
            self._restore_plan,
            pending.restore_item.path,
            self._context.clock.now(),
        )
        if isinstance(receipt, Pushed):
            restore_plan.settle(path, THERE if receipt.found and not pending.doubted else NEW)
            restore_plan.trust(pending.change.id)
            self.progressed = True
            return True
        error = receipt.error if isinstance(receipt, Failed) else Transient("Its folder has gone.")
        if isinstance(error, Unconfirmed):  # waiting uses up no tries
            when = self._unconfirmed.next_look(pending.change.id)
            restore_plan.postpone(path, pending.restore_item.attempts, when, str(error))
            return False
        if isinstance(error, ItemRejected):
            if not pending.doubted:
                restore_plan.trust(pending.change.id)
            if isinstance(error, UploadsSpent):
                self._error = self._error or Throttled(error.message, until=now + _REST_S)
                return False
        else:
            # One that breaks its request is given up before the task would be. One that the
            # service only puts off, as Google Contacts does for minutes, gets every try.
            retry, attempts = self._context.settings.retry, pending.restore_item.attempts + 1
            if attempts < retry.request_tries * (1 if error is self._error else retry.task_tries):
                restore_plan.postpone(
                    path, attempts, now + retry_delay_s(attempts, retry), str(error)
                )
                return False
        # The connectors' remedies are for the files of a two-way copy.
        restore_plan.settle(path, REFUSED, error.message)
        return True

    def _report(self, done: int) -> None:
        self._left -= done
        self._context.report(Phase.PROCESSING, done=done, left=self._left)
