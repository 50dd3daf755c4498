"""Pushes jobs in several lanes, while one thread records what is intended and what came of it."""

from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing

from msgspec.structs import replace

from desktopsync.core import tracing
from desktopsync.core.change import Create, Pushed, Receipt, Stale, Unconfirmed, Update
from desktopsync.core.errors import FileChanged, Interrupted, ItemRejected, Transient, Unreachable
from desktopsync.core.model import Failed, Gone, Page, Retag
from desktopsync.core.source import Source, Writable
from desktopsync.core.tasks import Phase
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.sender import PendingChange, Sender
from desktopsync.sync.push.unconfirmed import UnconfirmedUploads

Results = list[tuple[PendingChange, Receipt]]


class Upload:
    """The uploads of one slice."""

    def __init__(self, source: Source, copy: Copy, sender: Sender) -> None:
        assert isinstance(source, Writable)
        self.outdated = False
        """The service has changed in ways that only a listing will show."""
        self.cut_short = False
        self._source, self._writable, self._copy, self._sender = source, source, copy, sender
        self._unconfirmed = UnconfirmedUploads(copy)
        self._error: BaseException | None = None
        self._new_failures_in_a_row = 0

    def run(self, pending_changes: list[PendingChange]) -> None:
        """Begins at least one batch, and no more once other work waits or a request has failed."""
        context, concurrency, left = (
            self._copy.context,
            self._source.concurrency,
            len(pending_changes),
        )
        flying: set[Future[Results]] = set()
        batches = self._batches(pending_changes)
        with tracing.thread_pool(concurrency, "push") as pool:
            try:
                while True:
                    while len(flying) < concurrency and not self.cut_short:
                        if not (batch := next(batches, None)):
                            break
                        self._copy.folder.marker()
                        flying.add(pool.submit(self._push, self._intend(batch)))
                    if not flying:
                        break
                    ready, flying = wait(flying, return_when=FIRST_COMPLETED)
                    results = [result for future in ready for result in future.result()]
                    left -= len(results)
                    context.report(Phase.PROCESSING, done=self._record(results), left=left)
                    self.cut_short |= context.should_yield()
            except BaseException:
                self._source.close()
                raise
        context.check_halt()
        if self._error:
            raise self._error

    def _batches(self, pending_changes: list[PendingChange]) -> Iterator[list[PendingChange]]:
        alike: dict[tuple[int, type], list[PendingChange]] = defaultdict(list)
        for pending in pending_changes:
            alike[pending.key, type(pending.change)].append(pending)
        for group in alike.values():
            size = self._writable.push_size(group[0].change)
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def _intend(self, batch: list[PendingChange]) -> list[PendingChange]:
        """If the reply is lost, the next try must know to look."""
        with self._copy.store.transaction():
            self._copy.store.outgoing.intend([(j.item, j.sent) for j in batch if j.sent])
            changes = self._unconfirmed.begin([pending.change for pending in batch])
        return [
            replace(pending, change=change) for pending, change in zip(batch, changes, strict=True)
        ]

    def _push(self, batch: list[PendingChange]) -> Results:
        """Runs in a lane."""
        waiting, results = {pending.change.id: pending for pending in batch}, []
        collection, changes = (
            self._copy.collections[batch[0].key],
            [pending.change for pending in batch],
        )
        try:
            self._copy.context.check_halt()
            with (
                tracing.span("send").items(waiting),
                closing(self._writable.push(collection, changes)) as receipts,
            ):
                for receipt in receipts:
                    results.append((waiting.pop(receipt.id), receipt))
            if waiting:
                raise ItemRejected("The server did not answer for it.")
        except ItemRejected as error:
            blamed = list(waiting.items())[: 1 if isinstance(error, FileChanged) else None]
            results += [(pending, Failed(id, error)) for id, pending in blamed]
        except BaseException as error:
            self.cut_short = self.outdated = True
            self._unconfirmed.interrupted([pending.change for pending in waiting.values()], error)
            if isinstance(error, Transient) and not isinstance(error, Unreachable):
                results += [
                    (pending, Failed(id, error)) for id, pending in list(waiting.items())[:1]
                ]
            elif not isinstance(error, Interrupted):
                self._error = self._error or error
        return results

    def _record(self, results: Results) -> int:
        copy, store = self._copy, self._copy.store
        done = [(pending, receipt) for pending, receipt in results if isinstance(receipt, Pushed)]
        with store.transaction():
            for pending, receipt in results:
                self.outdated |= not isinstance(receipt, Pushed) or not isinstance(
                    pending.change, Retag
                )
                match self._unconfirmed.judge(pending.change, receipt):
                    case Pushed(entries=entries, pieces=pieces) if entries or pieces:
                        store.remote.take(
                            pending.key, Page(cursor="", entries=entries, pieces=pieces)
                        )
                    case Gone() if not isinstance(pending.change, Create):
                        store.remote.remove(pending.key, [pending.item.id])
                    case Stale() | Gone():
                        self._fail(pending, Transient("The service's version has just changed."))
                    case Failed(error=FileChanged()):
                        copy.look_again()
                    case Failed(error=Unconfirmed() as error) if isinstance(pending.change, Create):
                        # Waiting uses up no tries.
                        when = self._unconfirmed.next_look(pending.change.id)
                        store.postpone(pending.item, pending.item.attempts or 1, when, str(error))
                    case Failed(error=error):
                        self._fail(pending, error)
            self._unconfirmed.save()
        if done:
            self._new_failures_in_a_row = 0
            with tracing.span("commit").items(pending.item.id for pending, _ in done):
                self._sender.confirm(done)
        for pending, _ in done:
            if (
                isinstance(pending.change, Create | Update)
                and pending.change.body
                and pending.change.body.note
            ):
                pending.change.body.note = ""
        return len(done)

    def _fail(self, pending: PendingChange, error: ItemRejected | Transient) -> None:
        self._copy.context.check_halt()  # our own hanging up is no item's fault
        self._copy.postpone(pending.item, error)
        if isinstance(error, Transient) and not pending.item.attempts and self.cut_short:
            self._new_failures_in_a_row += 1
            if self._new_failures_in_a_row >= self._copy.context.settings.retry.request_tries:
                self._error = self._error or error  # it is the service, not the items
