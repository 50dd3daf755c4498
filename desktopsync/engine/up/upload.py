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
from desktopsync.engine.copy import Copy
from desktopsync.engine.up.sender import Job, Sender
from desktopsync.engine.up.unconfirmed import UnconfirmedUploads

Results = list[tuple[Job, Receipt]]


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

    def run(self, jobs: list[Job]) -> None:
        """Begins at least one batch, and no more once other work waits or a request has failed."""
        turn, lanes, left = self._copy.turn, self._source.lanes, len(jobs)
        flying: set[Future[Results]] = set()
        batches = self._batches(jobs)
        with tracing.lanes(lanes, "push") as pool:
            try:
                while True:
                    while len(flying) < lanes and not self.cut_short:
                        if not (batch := next(batches, None)):
                            break
                        self._copy.folder.marker()
                        flying.add(pool.submit(self._push, self._intend(batch)))
                    if not flying:
                        break
                    ready, flying = wait(flying, return_when=FIRST_COMPLETED)
                    results = [result for future in ready for result in future.result()]
                    left -= len(results)
                    turn.report(Phase.PROCESSING, done=self._record(results), left=left)
                    self.cut_short |= turn.should_give_way()
            except BaseException:
                self._source.close()
                raise
        turn.check_halt()
        if self._error:
            raise self._error

    def _batches(self, jobs: list[Job]) -> Iterator[list[Job]]:
        alike: dict[tuple[int, type], list[Job]] = defaultdict(list)
        for job in jobs:
            alike[job.key, type(job.change)].append(job)
        for group in alike.values():
            size = self._writable.push_size(group[0].change)
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def _intend(self, batch: list[Job]) -> list[Job]:
        """If the reply is lost, the next try must know to look."""
        with self._copy.store.transaction():
            self._copy.store.outgoing.intend([(j.item, j.sent) for j in batch if j.sent])
            changes = self._unconfirmed.begin([job.change for job in batch])
        return [replace(job, change=change) for job, change in zip(batch, changes, strict=True)]

    def _push(self, batch: list[Job]) -> Results:
        """Runs in a lane."""
        waiting, results = {job.change.id: job for job in batch}, []
        collection, changes = self._copy.collections[batch[0].key], [job.change for job in batch]
        try:
            self._copy.turn.check_halt()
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
            results += [(job, Failed(id, error)) for id, job in blamed]
        except BaseException as error:
            self.cut_short = self.outdated = True
            self._unconfirmed.interrupted([job.change for job in waiting.values()], error)
            if isinstance(error, Transient) and not isinstance(error, Unreachable):
                results += [(job, Failed(id, error)) for id, job in list(waiting.items())[:1]]
            elif not isinstance(error, Interrupted):
                self._error = self._error or error
        return results

    def _record(self, results: Results) -> int:
        copy, store = self._copy, self._copy.store
        done = [(job, receipt) for job, receipt in results if isinstance(receipt, Pushed)]
        with store.transaction():
            for job, receipt in results:
                self.outdated |= not isinstance(receipt, Pushed) or not isinstance(
                    job.change, Retag
                )
                match self._unconfirmed.judge(job.change, receipt):
                    case Pushed(entries=entries, pieces=pieces) if entries or pieces:
                        store.remote.take(job.key, Page(cursor="", entries=entries, pieces=pieces))
                    case Gone() if not isinstance(job.change, Create):
                        store.remote.remove(job.key, [job.item.id])
                    case Stale() | Gone():
                        self._fail(job, Transient("The service's version has just changed."))
                    case Failed(error=FileChanged()):
                        copy.look_again()
                    case Failed(error=Unconfirmed() as error) if isinstance(job.change, Create):
                        # Waiting uses up no tries.
                        when = self._unconfirmed.next_look(job.change.id)
                        store.postpone(job.item, job.item.attempts or 1, when, str(error))
                    case Failed(error=error):
                        self._fail(job, error)
            self._unconfirmed.save()
        if done:
            self._new_failures_in_a_row = 0
            with tracing.span("commit").items(job.item.id for job, _ in done):
                self._sender.confirm(done)
        for job, _ in done:
            if isinstance(job.change, Create | Update) and job.change.body and job.change.body.note:
                job.change.body.note = ""
        return len(done)

    def _fail(self, job: Job, error: ItemRejected | Transient) -> None:
        self._copy.turn.check_halt()  # our own hanging up is no item's fault
        self._copy.postpone(job.item, error)
        if isinstance(error, Transient) and not job.item.attempts and self.cut_short:
            self._new_failures_in_a_row += 1
            if self._new_failures_in_a_row >= self._copy.turn.settings.retry.request_tries:
                self._error = self._error or error  # it is the service, not the items
