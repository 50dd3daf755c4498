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
from desktopsync.engine.errands.restoring.cargo import NEW, REFUSED, THERE, Cargo, FolderUnconfirmed
from desktopsync.engine.turn import retry_delay_s
from desktopsync.state.parcels import Parcel

_REST_S = 3600


class _Job(NamedTuple):
    parcel: Parcel
    key: int
    change: Create
    doubted: bool


_Results = list[tuple[_Job, Receipt]]


class Courier:
    """For one slice."""

    def __init__(self, cargo: Cargo) -> None:
        self.progressed = False
        self._cargo, self._trip = cargo, cargo.trip
        self._parcels, self._turn = cargo.trip.parcels, cargo.trip.copy.turn
        self._unconfirmed = cargo.trip.unconfirmed
        self._left = self._parcels.count_left()
        self._error: BaseException | None = None

    def deliver(self, parcels: list[Parcel]) -> None:
        """At least one of them, and no more once other work waits or a request has failed."""
        jobs, verdicts = [], []
        self._cargo.prepare(parcels)
        for parcel in parcels:
            self._turn.check_halt()
            try:
                if parcel.path.endswith("/"):
                    self._cargo.make_directory(parcel.path[:-1])
                    verdicts.append((parcel.path, "", ""))
                else:
                    job = self._job(parcel)
                    if self._trip.dry_run:
                        verdicts.append((parcel.path, NEW, ""))
                    else:
                        jobs.append(job)
            except ItemRejected as error:
                verdicts.append((parcel.path, REFUSED, error.message))
            except FolderUnconfirmed as wait:
                self._parcels.postpone(parcel.path, parcel.attempts, wait.until, wait.cause)
            if self._turn.should_give_way():
                break
        with self._parcels.transaction():
            for verdict in verdicts:
                self._parcels.settle(*verdict)
        self._report(len(verdicts))
        self._send(jobs)

    def _job(self, parcel: Parcel) -> _Job:
        key, change = self._cargo.address(parcel)
        self._cargo.writable.check(self._trip.copy.collections[key], change)
        doubted = self._parcels.is_doubted(change.id)
        return _Job(parcel, key, replace(change, again=change.again or doubted), doubted)

    def _send(self, jobs: list[_Job]) -> None:
        source, batches, stopped = self._trip.source, self._batches(jobs), False
        flying: set[Future[_Results]] = set()
        with tracing.lanes(source.lanes, "restore") as pool:
            try:
                while True:
                    if not stopped and len(flying) < source.lanes and (batch := next(batches, [])):
                        flying.add(pool.submit(self._push, self._intend(batch)))
                    elif flying:
                        ready, flying = wait(flying, return_when=FIRST_COMPLETED)
                        self._record([result for future in ready for result in future.result()])
                        stopped = bool(self._error) or self._turn.should_give_way()
                    else:
                        break
            except BaseException:
                source.close()
                raise
        self._turn.check_halt()
        if self._error and not isinstance(self._error, Interrupted):  # a large upload gave way
            raise self._error

    def _batches(self, jobs: list[_Job]) -> Iterator[list[_Job]]:
        by_key = defaultdict(list)
        for job in jobs:
            by_key[job.key].append(job)
        for alike in by_key.values():
            size = self._cargo.writable.push_size(alike[0].change)
            yield from (alike[at : at + size] for at in range(0, len(alike), size))

    def _intend(self, batch: list[_Job]) -> list[_Job]:
        """If the reply is lost, the next try must know to look."""
        self._parcels.doubt(job.change.id for job in batch)
        changes = self._unconfirmed.begin([job.change for job in batch])
        return [job._replace(change=change) for job, change in zip(batch, changes, strict=True)]

    def _push(self, batch: list[_Job]) -> _Results:
        """Runs in a lane."""
        unanswered = {job.change.id: job for job in batch}
        results: _Results = []
        collection = self._trip.copy.collections[batch[0].key]
        try:
            self._turn.check_halt()
            with closing(self._cargo.writable.push(collection, [j.change for j in batch])) as said:
                results.extend((unanswered.pop(receipt.id), receipt) for receipt in said)
            blame: ItemRejected | Transient = Transient("The server did not answer for it.")
        except ItemRejected as error:
            blame = error
        except BaseException as error:
            self._error = self._error or error
            self._unconfirmed.interrupted([job.change for job in unanswered.values()], error)
            if isinstance(error, Unreachable) or not isinstance(error, Transient):
                return results
            blame = error
        return results + [(job, Failed(id, blame)) for id, job in list(unanswered.items())[:1]]

    def _record(self, results: _Results) -> None:
        results = [(job, self._unconfirmed.judge(job.change, said)) for job, said in results]
        with self._trip.copy.store.transaction():
            self._unconfirmed.save()
            for job, receipt in results:
                if isinstance(receipt, Pushed):
                    self._cargo.take(job.key, receipt)
        with self._parcels.transaction():
            settled = [job for job, receipt in results if self._settle(job, receipt)]
        for job in settled:
            if not self._parcels.is_doubted(job.change.id):
                (self._trip.notes / job.change.id).unlink(missing_ok=True)
        self._report(len(settled))

    def _settle(self, job: _Job, receipt: Receipt) -> bool:
        parcels, path, now = self._parcels, job.parcel.path, self._turn.clock.now()
        if isinstance(receipt, Pushed):
            parcels.settle(path, THERE if receipt.found and not job.doubted else NEW)
            parcels.trust(job.change.id)
            self.progressed = True
            return True
        error = receipt.error if isinstance(receipt, Failed) else Transient("Its folder has gone.")
        if isinstance(error, Unconfirmed):  # waiting uses up no tries
            when = self._unconfirmed.next_look(job.change.id)
            parcels.postpone(path, job.parcel.attempts, when, str(error))
            return False
        if isinstance(error, ItemRejected):
            if not job.doubted:
                parcels.trust(job.change.id)
            if isinstance(error, UploadsSpent):
                self._error = self._error or Throttled(error.message, until=now + _REST_S)
                return False
        else:
            # One that breaks its request is given up before the task would be. One that the
            # service only puts off, as Google Contacts does for minutes, gets every try.
            retry, attempts = self._turn.settings.retry, job.parcel.attempts + 1
            if attempts < retry.request_tries * (1 if error is self._error else retry.task_tries):
                parcels.postpone(path, attempts, now + retry_delay_s(attempts, retry), str(error))
                return False
        # The connectors' remedies are for the files of a two-way copy.
        parcels.settle(path, REFUSED, error.message)
        return True

    def _report(self, done: int) -> None:
        self._left -= done
        self._turn.report(Phase.PROCESSING, done=done, left=self._left)
