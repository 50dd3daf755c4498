"""Compares a fresh listing with the copy, and reads every file."""

import os
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.errors import (
    BadInput,
    CursorExpired,
    ItemRejected,
    KeyringUnavailable,
    NeedsLogin,
    ServiceOff,
    Transient,
    Unreachable,
)
from desktopsync.core.locks import defer
from desktopsync.core.messages import msg
from desktopsync.core.model import Collection, Cursor
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.jobs import findings
from desktopsync.jobs.base import Job
from desktopsync.jobs.findings import ACCEPTED, DISMISSED, INTACT, LOST, UNLISTED
from desktopsync.jobs.verify_items import ItemCheck
from desktopsync.jobs.verify_unrecorded import note_unrecorded
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.only_copies import OnlyCopy
from desktopsync.state.rows import Item
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.opening import is_two_way, open_copy, open_scratch_copy
from desktopsync.sync.remote_scan import RemoteScan
from desktopsync.sync.results import Result, Yielded

T = TypeVar("T", Item, OnlyCopy)

_BATCH = 500
_BATCH_BYTES = 50_000_000
_READERS = 4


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
        self._remote_scan = RemoteScan(None)
        self._listed = False
        self._online = True
        self._scratch: TemporaryDirectory[str] | None = None
        self._check = ItemCheck()
        self._failures = 0
        self._accepts_last = False
        """Earlier checks ran on a scratch state, so the real one has yet to learn the losses."""

    def run_slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        """An archive's copy may sync both ways elsewhere. Its unsent changes must stay."""
        if source.has_server or not os.access(folder.private, os.W_OK):
            return super().run_slice(folder, source, context)
        try:
            with folder.locked():
                if not self._scratch and is_two_way(folder, self.service):
                    if self.errand.accept_losses:
                        self._accepts_last = True
                    else:
                        self._scratch = self._new_scratch()
                return super().run_slice(folder, source, context)
        except (OSError, *DISK_TROUBLE) as error:
            raise disk_error(error, folder.root) from error

    def _open(self, folder: AccountFolder, context: SyncContext) -> AbstractContextManager[Copy]:
        folder.marker()
        if not self._scratch and os.access(folder.private, os.W_OK):
            return open_copy(folder, self.service, context)
        self._scratch = self._scratch or self._new_scratch()
        return open_scratch_copy(folder, self.service, context, Path(self._scratch.name))

    def _new_scratch(self) -> TemporaryDirectory[str]:
        """It goes with the job, which may be dropped in a thread that holds the engine's lock."""
        scratch = TemporaryDirectory(prefix="desktopsync-")
        weakref.finalize(self, defer, scratch.cleanup)
        return scratch

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        copy.layout.use(self._remote_scan.collections)
        if not (position := progress.position(_Position)):
            position = self._begin(copy, progress)
        if not self._listed:
            if not self._list(copy, source, progress, position):
                return Yielded()
            position = replace(position, cursors=None, rewound=True)
        with ThreadPoolExecutor(_READERS, "verify") as pool:
            if position.only_copy is None:
                if not self._read_items(copy, source, progress, pool, position):
                    return Yielded()
                copy.layout.only_copies.enter_unknown()
            if not self._read_only_copies(copy, progress, pool, position.only_copy or ("", b"")):
                return Yielded()
        return self._finish(copy, source, progress)

    def _begin(self, copy: Copy, progress: JobProgress) -> _Position:
        positions = copy.store.remote.positions()
        cursors = {key: at.cursor for key, at in positions.items() if at.cursor and not at.paging}
        if self.errand.accept_losses and copy.workspace.read_only:
            raise BadInput(
                msg(
                    "The losses cannot be accepted, since {root} is read-only.",
                    root=copy.workspace.folder.root,
                ),
                remedy=msg("Make it writable and try again, or verify without accepting losses."),
            )
        if self.errand.accept_losses and (accepted := copy.layout.only_copies.accept_losses()):
            progress.count(ACCEPTED, accepted)
            copy.context.report(Phase.PROCESSING, lost=0)
        with copy.store.transaction():
            copy.store.overdue.begin()
            progress.advance(position := _Position(cursors=cursors, rewound=False))
        return position

    def _list(self, copy: Copy, source: Source, progress: JobProgress, position: _Position) -> bool:
        """Without the service, as when the account is closed, the files are still checked."""
        progress.forget(UNLISTED)
        try:
            if not source.has_server:
                self._go_offline(copy)
            elif not self._list_afresh(copy, source, progress, position):
                return False
        except (NeedsLogin, ServiceOff, KeyringUnavailable, Transient) as error:
            if self._is_worth_retrying(error, copy.context):
                raise
            progress.note(UNLISTED, copy.workspace.top, str(error))
            self._go_offline(copy)
        self._listed = True
        return True

    def _go_offline(self, copy: Copy) -> None:
        self._remote_scan = RemoteScan(None)
        self._online = False
        copy.layout.use({})
        copy.layout.scan_without_listing()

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
        self, copy: Copy, source: Source, progress: JobProgress, position: _Position
    ) -> bool:
        """From scratch, and only once: the change feed may be what went wrong."""
        remote_scan = self._remote_scan
        store = copy.store
        pages = self._remote_scan.pages
        if not position.rewound:
            remote_scan.expire(rewind=True)
        try:
            while not (
                remote_scan.update(copy, source, copy.context) and copy.layout.process_listing()
            ):
                if copy.context.should_yield():
                    return False
                remote_scan.expire()
        finally:
            self.progressed = remote_scan.pages > pages
            if remote_scan.collections and not position.rewound:
                progress.advance(position := replace(position, rewound=True))
        if failure := remote_scan.failure:
            remote_scan.expire()
            raise failure
        copy.layout.scan(thorough=True)
        copy.layout.only_copies.enter_kept()
        if (cursors := position.cursors) is not None:
            for key in filter(store.overdue.any_unexplained, remote_scan.chosen):
                if key in cursors:
                    with suppress(CursorExpired, ItemRejected):  # a sync would have listed it all
                        news = _reported(source, copy.workspace.collections[key], cursors[key])
                        store.overdue.add_all_but(key, news)
                elif not cursors:  # or else the collection itself is new
                    store.overdue.add_all_but(key, ())
            progress.advance(replace(position, cursors=None))
        with store.transaction():
            for problem in (
                *store.problems(copy.workspace.selected, 0),
                *remote_scan.problems,
                *copy.layout.problems(),
            ):
                if not problem.item:
                    label = DISMISSED if problem.mark in copy.context.dismissals else UNLISTED
                    progress.note(label, problem.collection, problem.cause)
        return True

    def _read_items(
        self,
        copy: Copy,
        source: Source,
        progress: JobProgress,
        pool: ThreadPoolExecutor,
        at: _Position,
    ) -> bool:
        store = copy.store
        context = copy.context
        after = (at.collection, at.id)
        left = store.count_after(after)
        self._check.dismissed = {
            (problem.key, problem.id): problem.cause
            for problem in store.problems(list(store.remote.names()), 0)
            if context.dismissals and problem.mark in context.dismissals
        }
        while items := _affordable(store.items_after(after, _BATCH)):
            context.check_halt()
            items = [item for item in items if item.collection == items[0].collection]
            after = (items[-1].collection, items[-1].id)
            left = left - len(items)
            verdicts = self._check.run(copy, source if self._online else None, pool, items)
            with store.transaction():
                for verdict in verdicts:
                    findings.note(progress, verdict)
                progress.advance(_Position(*after))
            self.progressed = True
            self._check.prepare_repair(copy)
            context.report(Phase.PROCESSING, done=len(verdicts), left=max(0, left))
            if context.should_yield():
                return False
        return True

    def _read_only_copies(
        self, copy: Copy, progress: JobProgress, pool: ThreadPoolExecutor, after: tuple[str, bytes]
    ) -> bool:
        record = copy.layout.only_copies
        while rows := _affordable(copy.store.only_copies.after(after, _BATCH)):
            record.note_harm(rows, pool.map(record.harm, rows))
            progress.advance(_Position(only_copy=(after := rows[-1][:2])))
            self.progressed = True
            if copy.context.should_yield():
                return False
        return True

    def _finish(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        record = copy.layout.only_copies
        store = copy.store
        if self._accepts_last and (accepted := record.accept_losses()):
            progress.count(ACCEPTED, accepted)
        lost = record.count_losses()
        copy.workspace.record_file.rewrite()
        with store.transaction():
            progress.forget(LOST)
            for row in record.losses():
                findings.note(progress, findings.of_loss(row))
            if kept := record.count_intact():
                progress.count(INTACT, kept)
            if not source.has_server:
                note_unrecorded(copy, progress)
            store.overdue.clear()
            repairs = findings.count_repairs(progress)
            sync = bool(repairs) and self._online and not copy.workspace.read_only
            done = self._done(copy, progress, faults=repairs + lost, lost=lost, sync=sync)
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
