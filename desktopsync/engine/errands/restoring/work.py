"""A restore of one source: sync it, read both copies, pair them, and send what is left."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from desktopsync.core.errors import ItemRejected
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.engine.copy import Copy
from desktopsync.engine.errands.base import Work
from desktopsync.engine.errands.restoring.cargo import (
    LEFT_OUT,
    REFUSED,
    THERE,
    TWICE,
    UNREAD,
    Cargo,
    Skipped,
    Trip,
)
from desktopsync.engine.errands.restoring.courier import Courier
from desktopsync.engine.errands.restoring.origin import Origin, takers, top_of
from desktopsync.engine.sync import Done, GaveWay, ItemsDue, Pass, Result
from desktopsync.engine.turn import Turn
from desktopsync.engine.up.body import unreadable
from desktopsync.engine.up.unconfirmed import UnconfirmedUploads
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.ledger import Ledger
from desktopsync.state.parcels import Likeness, Parcels, Stage, key_of

_BATCH = 1000


class Restore(Work):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._sync: Pass | None = Pass(service)
        self._walk: Iterator[str] | None = None

    def run_slice(self, folder: AccountFolder, source: Source, turn: Turn) -> Result:
        self.progressed = False
        Origin(self.errand.origin, folder.root).check()
        # The sync of a two-way account may send something, which a dry run must not.
        if self._sync and not (self.errand.dry_run and turn.sending):
            try:
                result = self._sync.run_slice(folder, source, turn)
            finally:
                self.progressed = self._sync.progressed
            if not isinstance(result, Done):
                return result
            self._sync = None
        return super().run_slice(folder, source, turn)

    def _slice(self, copy: Copy, source: Source, ledger: Ledger) -> Result:
        origin, dry_run = Origin(self.errand.origin, copy.folder.root), self.errand.dry_run
        scratch = copy.folder.private / f"{self.service}.restore-{key_of(self.errand)[:12]}"
        scratch.mkdir(0o700, exist_ok=True)
        with closing(Parcels(scratch / "plan.db", self.run)) as parcels:
            if not ledger.position(bool):
                unconfirmed = UnconfirmedUploads(copy)
                cargo = _kind(self.service)(
                    Trip(copy, source, ledger, parcels, origin, scratch, dry_run, unconfirmed)
                )
                if result := self._plan(cargo) or self._send(cargo):
                    return result
                self._sum_up(cargo.trip)
            if doubts := parcels.has_doubts():
                parcels.clear()
        if not doubts:
            shutil.rmtree(scratch)
        return self._done(copy, ledger, faults=ledger.counts().get(REFUSED, 0), sync=not dry_run)

    def _plan(self, cargo: Cargo) -> GaveWay | None:
        parcels, turn = cargo.trip.parcels, cargo.trip.copy.turn
        while (progress := parcels.progress())[0] is not Stage.SENDING:
            turn.report(Phase.PROCESSING)
            # A walk that an error has broken off may have passed files that were not recorded.
            walk, self._walk = self._walk, None
            with parcels.transaction():
                if progress[0] is Stage.HELD:
                    self._read_held(cargo, progress[1])
                else:
                    walk = walk or cargo.trip.origin.walk(top_of(self.service))
                    self._read_origin(cargo, walk)
            self._walk = walk
            if turn.should_give_way():
                return GaveWay()
        return None

    def _read_held(self, cargo: Cargo, after: tuple[int, str]) -> None:
        copy, parcels = cargo.trip.copy, cargo.trip.parcels
        for item in (items := copy.store.items_after(after, _BATCH)):
            copy.turn.check_halt()
            collection = copy.collections.get(item.collection)
            if not collection or item.collection not in copy.selected:
                continue  # what is known of it may be old
            if item.version is not None or collection.keeps_absent:
                try:
                    if like := cargo.held(item):
                        parcels.add(f"{item.collection} {item.id}", like, held=True)
                except (OSError, ItemRejected, Skipped):
                    parcels.keep_hints([(UNREAD, [item.id])])
        if items:
            parcels.advance(Stage.HELD, (items[-1].collection, items[-1].id))
        else:
            parcels.keep_hints(cargo.hints())
            parcels.advance(Stage.ORIGIN)

    def _read_origin(self, cargo: Cargo, walk: Iterator[str]) -> None:
        parcels, turn, read = cargo.trip.parcels, cargo.trip.copy.turn, False
        for path in islice((path for path in walk if not parcels.has(path)), _BATCH):
            turn.check_halt()
            like, skipped, read = Likeness(), None, True
            try:
                like = like if path.endswith("/") else _likeness(cargo, path)
            except Skipped as error:
                skipped = error
            parcels.add(path, like)
            if skipped:
                parcels.settle(path, skipped.label, skipped.detail)
            if turn.should_give_way():
                break
        if not read:
            cargo.trip.origin.check()  # a disk that was just unplugged looks empty
            parcels.pair(TWICE, THERE)
            for parcel, held in parcels.unlike():
                key, _, id = held.partition(" ")
                item = cargo.trip.copy.store.item(int(key), id)
                if item and cargo.is_damaged(item, parcel.path):
                    parcels.reopen(parcel)
            parcels.advance(Stage.SENDING)

    def _send(self, cargo: Cargo) -> GaveWay | ItemsDue | None:
        trip, courier = cargo.trip, Courier(cargo)
        while due := trip.parcels.due(trip.copy.turn.clock.now(), _BATCH):
            trip.origin.check()
            try:
                courier.deliver(due)
            finally:
                self.progressed |= courier.progressed
            if trip.copy.turn.should_give_way():
                return GaveWay()
        retry = trip.parcels.next_retry()
        return ItemsDue(*retry) if retry else None

    def _sum_up(self, trip: Trip) -> None:
        with trip.copy.store.transaction():
            for label, number in trip.parcels.counts():
                trip.ledger.count(label, number)
            for finding in trip.parcels.findings():
                trip.ledger.note(*finding)
            for top in self._homeless(trip):
                if number := sum(not path.endswith("/") for path in trip.origin.walk(top)):
                    said = f"This account has no place for it, or has it off. Files: {number:,}."
                    trip.ledger.note(LEFT_OUT, top, said)
            trip.ledger.advance(True)

    def _homeless(self, trip: Trip) -> list[str]:
        """The parts of the copy that no task takes. The first task alone reports them."""
        accounts = trip.copy.turn.settings.accounts.values()
        same = (a.services for a in accounts if a.identity == trip.copy.folder.identity)
        taken, tops = takers(next(same, [self.service])), trip.origin.tops()
        first = next((taken[top] for top in tops if top in taken), None)
        reports = first == self.service and not trip.origin.only
        return [top for top in tops if reports and top not in taken]


def _likeness(cargo: Cargo, path: str) -> Likeness:
    try:
        if not cargo.body(path).size:
            raise Skipped("skipped as empty", "An empty file cannot be uploaded.")
        return cargo.likeness(path)
    except ItemRejected as error:
        raise Skipped(REFUSED, error.message) from error
    except OSError as error:
        raise Skipped(REFUSED, unreadable().message) from error


def _kind(service: str) -> type[Cargo]:
    from desktopsync.engine.errands.restoring import files, mail, records

    kinds: dict[str, type[Cargo]] = {
        "calendar": records.Events,
        "contacts": records.Contacts,
        "drive": files.Files,
        "yuque": files.Pages,
    }
    return kinds.get(service, mail.Mail)
