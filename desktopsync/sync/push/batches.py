"""Pushes changes in batches on several threads, for two-way sync and for restore."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import closing
from itertools import chain, groupby, zip_longest
from typing import Generic, Protocol, TypeVar

from msgspec import Struct

from desktopsync.core import tracing
from desktopsync.core.change import Change, Pushed, Receipt
from desktopsync.core.errors import FileChanged, Interrupted, ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, Page
from desktopsync.core.source import Source, Writable
from desktopsync.sync.layouts.workspace import Workspace
from desktopsync.sync.push.unconfirmed import UnconfirmedUploads

_FEWEST_FOR_BUSY = 5


class Addressed(Protocol):
    @property
    def key(self) -> int:
        """Of the collection that gets the change."""

    @property
    def change(self) -> Change: ...


P = TypeVar("P", bound=Addressed)


class PushResult(Struct, Generic[P], frozen=True):
    pending: P
    receipt: Receipt
    broke_request: bool = False
    """It is blamed for the Transient that ended its request."""


class _Reply(Struct, frozen=True):
    receipts: list[Receipt]
    error: BaseException | None
    busy: Transient | None = None
    """It stands in for each refusal, once that has shown that nothing was stored."""


class Pusher:
    """For one slice. Only the calling thread uses the state."""

    def __init__(self, source: Source, workspace: Workspace) -> None:
        assert isinstance(source, Writable)
        self.unconfirmed = UnconfirmedUploads(workspace)
        self._source = source
        self._writable: Writable = source
        self._workspace = workspace

    def push_batches(
        self,
        changes: Iterable[P],
        intend: Callable[[list[P]], None],
        record: Callable[[list[PushResult[P]]], bool],
    ) -> list[BaseException]:
        """Begins one batch at least, and no more once other work waits or a request has failed.

        `intend` precedes each batch: if its reply is lost, the next try must know to look.
        `record` follows once the remote view has the service's answers, and returns whether to go
        on. The errors that broke requests off are returned, not raised.
        """
        context = self._workspace.context
        concurrency = self._source.concurrency
        batches = self._batches(changes)
        running: dict[Future[_Reply], list[tuple[P, Change]]] = {}
        errors: list[BaseException] = []
        goes_on = True
        with tracing.thread_pool(concurrency, "push") as pool:
            try:
                while True:
                    while goes_on and len(running) < concurrency and (batch := next(batches, None)):
                        sent = self._begin(batch, intend)
                        future = pool.submit(self._push, batch[0].key, [each for _, each in sent])
                        running[future] = sent
                    if not running:
                        break
                    results: list[PushResult[P]] = []
                    ready = wait(running, return_when=FIRST_COMPLETED).done
                    with self._workspace.store.transaction():
                        for future in ready:
                            reply = future.result()
                            results += self._take(running.pop(future), reply)
                            errors += [reply.error] if reply.error else []
                        self.unconfirmed.save()
                    goes_on &= record(results) and not errors and not context.should_yield()
            except BaseException:
                self._source.close()
                raise
        context.check_halt()
        return errors

    def _batches(self, changes: Iterable[P]) -> Iterator[list[P]]:
        alike: dict[tuple[int, type], list[P]] = defaultdict(list)
        for pending in changes:
            alike[pending.key, type(pending.change)].append(pending)
        for _, groups in groupby(alike.items(), lambda each: each[0][1]):
            # Collections take turns, as a server may write to each one from one request at a time.
            turns = zip_longest(*(self._split(group) for _, group in groups))
            yield from filter(None, chain.from_iterable(turns))

    def _split(self, group: list[P]) -> Iterator[list[P]]:
        size = self._writable.push_size(group[0].change)
        return (group[start : start + size] for start in range(0, len(group), size))

    def _begin(self, batch: list[P], intend: Callable[[list[P]], None]) -> list[tuple[P, Change]]:
        """Each with its change as the connector is to get it."""
        self._workspace.folder.marker()
        with self._workspace.store.transaction():
            intend(batch)
            changes = self.unconfirmed.begin([pending.change for pending in batch])
        return list(zip(batch, changes, strict=True))

    def _push(self, key: int, changes: list[Change]) -> _Reply:
        """Runs on a worker thread."""
        unanswered = {change.id: change for change in changes}
        receipts: list[Receipt] = []
        try:
            self._workspace.context.check_halt()
            with (
                tracing.span("send").items(unanswered),
                closing(self._writable.push(self._workspace.collections[key], changes)) as answers,
            ):
                for receipt in answers:
                    del unanswered[receipt.id]
                    receipts.append(receipt)
        except BaseException as error:
            self.unconfirmed.interrupted(list(unanswered.values()), error)
            receipts += self._blame(error, list(unanswered))
            return _Reply(receipts, None if isinstance(error, ItemRejected) else error)
        if not unanswered and (busy := _whole_refusal(receipts)):
            return _Reply(receipts, busy, busy)
        silence = Transient(msg("The server did not answer for it."))
        return _Reply([*receipts, *(Failed(id, silence) for id in unanswered)], None)

    def _blame(self, error: BaseException, unanswered: list[str]) -> list[Failed]:
        """The changes that count as failed when `push` raises. The others are sent again."""
        if isinstance(error, Unavailable) or not isinstance(error, Transient | ItemRejected):
            return []
        try:
            self._workspace.context.check_halt()
        except Interrupted:  # a halt disconnects, which is no item's fault
            return []
        only_first = isinstance(error, Transient | FileChanged)
        return [Failed(id, error) for id in unanswered[: 1 if only_first else None]]

    def _take(self, batch: list[tuple[P, Change]], reply: _Reply) -> Iterator[PushResult[P]]:
        by_id = {change.id: (pending, change) for pending, change in batch}
        for answer in reply.receipts:
            pending, change = by_id[answer.id]
            receipt = self.unconfirmed.judge(change, answer)
            receipt = Failed(answer.id, reply.busy) if reply.busy else receipt
            # A listing may run behind what was just written.
            if isinstance(receipt, Pushed) and (receipt.entries or receipt.pieces):
                page = Page(cursor="", entries=receipt.entries, pieces=receipt.pieces)
                self._workspace.store.remote.take(pending.key, page)
            broke_request = isinstance(receipt, Failed) and receipt.error is reply.error
            yield PushResult(pending, receipt, broke_request)


def _whole_refusal(receipts: list[Receipt]) -> Transient | None:
    """A server that refuses a whole batch, and does not say why, is more likely busy."""
    errors = [receipt.error for receipt in receipts if isinstance(receipt, Failed)]
    refusals = [error for error in errors if isinstance(error, ItemRejected)]
    whole = len(errors) == len(receipts) and len(refusals) >= _FEWEST_FOR_BUSY
    return Transient(refusals[0].message) if whole and all(e.soon for e in refusals) else None
