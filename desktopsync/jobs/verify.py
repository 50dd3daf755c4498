"""Compares a fresh listing with the copy, and reads every file."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.errors import (
    CursorExpired,
    ItemRejected,
    KeyringUnavailable,
    NeedsLogin,
    ServiceOff,
    Transient,
    Unreachable,
)
from desktopsync.core.model import Collection, Cursor
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.jobs import findings
from desktopsync.jobs.base import Job
from desktopsync.jobs.findings import ACCEPTED, INTACT, LOST, UNLISTED
from desktopsync.jobs.verify_items import ItemCheck
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.ledger import JobProgress
from desktopsync.state.only_copies import OnlyCopy
from desktopsync.state.rows import Item
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.opening import open_copy, open_scratch_copy
from desktopsync.sync.remote_scan import RemoteScan
from desktopsync.sync.sync_pass import Result, Yielded

T = TypeVar("T", Item, OnlyCopy)

_BATCH, _BATCH_BYTES, _READERS = 500, 50_000_000, 4


class _Position(Struct, frozen=True, array_like=True):
    collection: int = -1
    id: str = ""
    """With `collection`, the last item that has its verdict."""
    only_copy: tuple[str, bytes] | None = None
    """The last one that was read, once all items are done."""
    cursors: dict[int, Cursor] | None = None
    """Where the last sync left each collection. None once the new mail has been told apart."""
    rewound: bool = True


class Verify(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._remote_scan, self._listed, self._online = RemoteScan(None), False, True
        self._scratch: TemporaryDirectory[str] | None = None
        self._check, self._failures = ItemCheck(), 0

    def _open(self, folder: AccountFolder, context: SyncContext) -> AbstractContextManager[Copy]:
        folder.marker()
        if not self._scratch and os.access(folder.private, os.W_OK):
            return open_copy(folder, self.service, context)
        self._scratch = self._scratch or TemporaryDirectory(prefix="desktopsync-")
        return open_scratch_copy(folder, self.service, context, Path(self._scratch.name))

    def _slice(self, copy: Copy, source: Source, ledger: JobProgress) -> Result:
        copy.use(self._remote_scan.collections)
        if not (position := ledger.position(_Position)):
            position = self._begin(copy, ledger)
        if not self._listed:
            if not self._list(copy, source, ledger, position):
                return Yielded()
            position = replace(position, cursors=None, rewound=True)
        with ThreadPoolExecutor(_READERS, "verify") as pool:
            if position.only_copy is None:
                if not self._read_items(copy, source, ledger, pool, position):
                    return Yielded()
                copy.only_copies.enter_unknown()
            if not self._read_only_copies(copy, ledger, pool, position.only_copy or ("", b"")):
                return Yielded()
        return self._finish(copy, ledger)

    def _begin(self, copy: Copy, ledger: JobProgress) -> _Position:
        positions = copy.store.remote.positions()
        cursors = {key: at.cursor for key, at in positions.items() if at.cursor and not at.paging}
        if self.errand.accept_losses and (accepted := copy.only_copies.accept_losses()):
            ledger.count(ACCEPTED, accepted)
            copy.context.report(Phase.PROCESSING, lost=0)
        with copy.store.transaction():
            copy.store.overdue.begin()
            ledger.advance(position := _Position(cursors=cursors, rewound=False))
        return position

    def _list(self, copy: Copy, source: Source, ledger: JobProgress, position: _Position) -> bool:
        """Without the service, as when the account is closed, the files are still checked."""
        ledger.forget(UNLISTED)
        try:
            if not self._list_afresh(copy, source, ledger, position):
                return False
        except (NeedsLogin, ServiceOff, KeyringUnavailable, Transient) as error:
            if self._is_worth_retrying(error, copy.context):
                raise
            self._remote_scan, self._online = RemoteScan(None), False
            copy.use({})
            ledger.note(UNLISTED, copy.top, str(error))
            copy.scan_without_listing()
        self._listed = True
        return True

    def _is_worth_retrying(self, error: Exception, context: SyncContext) -> bool:
        """One folder that always fails must not keep every file from being read."""
        if isinstance(error, Unreachable | KeyringUnavailable):
            return self.errand.background
        context.check_halt()  # a halt closes the connection
        self._failures = 1 if self.progressed else self._failures + 1
        return (
            isinstance(error, Transient) and self._failures < context.settings.retry.request_tries
        )

    def _list_afresh(
        self, copy: Copy, source: Source, ledger: JobProgress, position: _Position
    ) -> bool:
        """From scratch, and only once: the change feed may be what went wrong."""
        remote_scan, store, pages = self._remote_scan, copy.store, self._remote_scan.pages
        if not position.rewound:
            remote_scan.expire(rewind=True)
        try:
            while not (remote_scan.update(copy, source, copy.context) and copy.digest_listing()):
                if copy.context.should_yield():
                    return False
                remote_scan.expire()
        finally:
            self.progressed = remote_scan.pages > pages
            if remote_scan.collections and not position.rewound:
                ledger.advance(position := replace(position, rewound=True))
        if failure := remote_scan.failure:
            remote_scan.expire()
            raise failure
        copy.scan(thorough=True)
        copy.only_copies.enter_kept()
        if (cursors := position.cursors) is not None:
            for key in filter(store.overdue.any_unexplained, remote_scan.chosen):
                if key in cursors:
                    with suppress(CursorExpired, ItemRejected):  # a sync would have listed it all
                        news = _reported(source, copy.collections[key], cursors[key])
                        store.overdue.add_all_but(key, news)
                elif not cursors:  # or else the collection itself is new
                    store.overdue.add_all_but(key, ())
            ledger.advance(replace(position, cursors=None))
        with store.transaction():
            for trouble in (
                *store.problems(copy.selected, 0),
                *remote_scan.troubles,
                *copy.complaints(),
            ):
                if not trouble.item:
                    ledger.note(UNLISTED, trouble.collection, trouble.cause)
        return True

    def _read_items(
        self,
        copy: Copy,
        source: Source,
        ledger: JobProgress,
        pool: ThreadPoolExecutor,
        at: _Position,
    ) -> bool:
        store, context, after = copy.store, copy.context, (at.collection, at.id)
        left = store.count_after(after)
        while items := _affordable(store.items_after(after, _BATCH)):
            context.check_halt()
            items = [item for item in items if item.collection == items[0].collection]
            after, left = (items[-1].collection, items[-1].id), left - len(items)
            verdicts = self._check.run(copy, source if self._online else None, pool, items)
            with store.transaction():
                for verdict in verdicts:
                    findings.note(ledger, verdict)
                ledger.advance(_Position(*after))
            self.progressed = True
            self._check.prepare_repair(copy)
            context.report(Phase.PROCESSING, done=len(verdicts), left=max(0, left))
            if context.should_yield():
                return False
        return True

    def _read_only_copies(
        self, copy: Copy, ledger: JobProgress, pool: ThreadPoolExecutor, after: tuple[str, bytes]
    ) -> bool:
        record = copy.only_copies
        while rows := _affordable(copy.store.only_copies.after(after, _BATCH)):
            record.note_harm(rows, pool.map(record.harm, rows))
            ledger.advance(_Position(only_copy=(after := rows[-1][:2])))
            self.progressed = True
            if copy.context.should_yield():
                return False
        return True

    def _finish(self, copy: Copy, ledger: JobProgress) -> Result:
        record, store = copy.only_copies, copy.store
        lost = record.count_losses()
        record.rewrite()
        with store.transaction():
            ledger.forget(LOST)
            for row in record.losses():
                findings.note(ledger, findings.of_loss(row))
            if kept := record.count_intact():
                ledger.count(INTACT, kept)
            store.overdue.clear()
            repairs = findings.count_repairs(ledger)
            sync = bool(repairs) and self._online and not copy.read_only
            done = self._done(copy, ledger, faults=repairs + lost, lost=lost, sync=sync)
        copy.context.report(Phase.PROCESSING, left=0, lost=lost)
        return done


def _reported(source: Source, collection: Collection, cursor: Cursor) -> Iterator[str]:
    """The ids that an ordinary sync would have learnt of."""
    while True:
        page = source.changes(collection, cursor)
        yield from (entry.id for entry in page.entries)
        yield from (piece.item for piece in page.pieces)
        if not page.more:
            return
        cursor = page.cursor


def _affordable(rows: list[T]) -> list[T]:
    """As many as can be read between two checkpoints."""
    size = 0
    for number, row in enumerate(rows):
        if (size := size + row.size) > _BATCH_BYTES:
            return rows[: number + 1]
    return rows
