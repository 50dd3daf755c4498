"""A restore of one source: sync it, read both copies, pair them, and send what is left."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from desktopsync.core.errors import ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content, content_of
from desktopsync.core.source import Source
from desktopsync.core.status import Errand
from desktopsync.core.tasks import Phase
from desktopsync.jobs.base import Job
from desktopsync.jobs.restoring.origin import Origin, takers, top_of
from desktopsync.jobs.restoring.restorer import (
    LEFT_OUT,
    REFUSED,
    THERE,
    TWICE,
    UNREAD,
    RestoreContext,
    Restorer,
    Skipped,
)
from desktopsync.jobs.restoring.sending import RestoreSender
from desktopsync.mirror.folder import REMOVED, AccountFolder
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.restore_plan import Fingerprint, RestorePlan, Stage, key_of
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.body import unreadable
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.push.batches import Pusher
from desktopsync.sync.results import Done, ItemsDue, Result, Yielded
from desktopsync.sync.sync_pass import SyncPass

_BATCH = 1000


class Restore(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._sync: SyncPass | None = SyncPass(service)
        self._walk: Iterator[str] | None = None

    def run_slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        self.progressed = False
        Origin(self.errand.origin, folder.root).check()
        # The sync of a two-way account may send something, which a dry run must not.
        if self._sync and not (self.errand.dry_run and context.sending):
            try:
                result = self._sync.run_slice(folder, source, context)
            finally:
                self.progressed = self._sync.progressed
            if not isinstance(result, Done):
                return result
            self._sync = None
        return super().run_slice(folder, source, context)

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        origin = Origin(self.errand.origin, copy.workspace.folder.root)
        dry_run = self.errand.dry_run
        scratch = (
            copy.workspace.folder.private / f"{self.service}.restore-{key_of(self.errand)[:12]}"
        )
        scratch.mkdir(0o700, exist_ok=True)
        with closing(RestorePlan(scratch / "plan.db", self.run)) as plan:
            if not progress.position(bool):
                pusher = Pusher(source, copy.workspace)
                restorer = _restorer_for(self.service)(
                    RestoreContext(copy, source, progress, plan, origin, scratch, dry_run, pusher)
                )
                if result := self._make_plan(restorer) or self._send(restorer):
                    return result
                self._sum_up(restorer.restore)
            if doubts := plan.has_doubts():
                plan.clear()
        if not doubts:
            shutil.rmtree(scratch)
        return self._done(
            copy, progress, faults=progress.counts().get(REFUSED, 0), sync=not dry_run
        )

    def _make_plan(self, restorer: Restorer) -> Yielded | None:
        plan = restorer.restore.plan
        context = restorer.restore.copy.context
        while (position := plan.position())[0] is not Stage.SENDING:
            context.report(Phase.PROCESSING)
            # A walk that an error has broken off may have passed files that were not recorded.
            walk = self._walk
            self._walk = None
            with plan.transaction():
                if position[0] is Stage.HELD:
                    self._read_held(restorer, position[1])
                else:
                    walk = walk or restorer.restore.origin.walk(top_of(self.service))
                    self._read_origin(restorer, walk)
            self._walk = walk
            if context.should_yield():
                return Yielded()
        return None

    def _read_held(self, restorer: Restorer, after: tuple[int, str]) -> None:
        copy = restorer.restore.copy
        plan = restorer.restore.plan
        for item in (items := copy.store.items_after(after, _BATCH)):
            copy.context.check_halt()
            collection = copy.workspace.collections.get(item.collection)
            if not collection or item.collection not in copy.workspace.selected:
                continue  # what is known of it may be old
            if item.version is not None or collection.keeps_absent:
                try:
                    if fingerprint := restorer.held(item):
                        plan.add(f"{item.collection} {item.id}", fingerprint, held=True)
                except (OSError, ItemRejected, Skipped):
                    plan.keep_hints([(UNREAD, [item.id])])
        if items:
            plan.advance(Stage.HELD, (items[-1].collection, items[-1].id))
        else:
            plan.keep_hints(restorer.hints())
            plan.advance(Stage.ORIGIN)

    def _read_origin(self, restorer: Restorer, walk: Iterator[str]) -> None:
        plan = restorer.restore.plan
        context = restorer.restore.copy.context
        read = False
        for path in islice((path for path in walk if not plan.has(path)), _BATCH):
            context.check_halt()
            fingerprint = Fingerprint()
            skipped = None
            read = True
            try:
                fingerprint = fingerprint if path.endswith("/") else _fingerprint(restorer, path)
            except Skipped as error:
                skipped = error
            plan.add(path, fingerprint)
            if skipped:
                plan.set_verdict(path, skipped.label, skipped.detail)
            if context.should_yield():
                break
        if not read:
            restorer.restore.origin.check()  # a disk that was just unplugged looks empty
            plan.pair(TWICE, THERE)
            for item, held in plan.unlike():
                key, _, id = held.partition(" ")
                stored = restorer.restore.copy.store.item(int(key), id)
                if stored and restorer.is_damaged(stored, item.path):
                    plan.reopen(item)
            plan.advance(Stage.SENDING)

    def _send(self, restorer: Restorer) -> Yielded | ItemsDue | None:
        restore = restorer.restore
        sender = RestoreSender(restorer)
        while due := restore.plan.due(restore.copy.context.clock.now(), _BATCH):
            restore.origin.check()
            try:
                sender.send(due)
            finally:
                self.progressed |= sender.progressed
            if restore.copy.context.should_yield():
                return Yielded()
        retry = restore.plan.next_retry()
        return ItemsDue(*retry) if retry else None

    def _sum_up(self, restore: RestoreContext) -> None:
        with restore.copy.store.transaction():
            for label, number in restore.plan.counts():
                restore.progress.count(label, number)
            for finding in restore.plan.findings():
                restore.progress.note(*finding)
            for top in self._unrestored_tops(restore):
                if number := sum(not path.endswith("/") for path in restore.origin.walk(top)):
                    detail = msg(
                        "This account has no place for it, or has it off. Files: {number:,}.",
                        number=number,
                    )
                    restore.progress.note(LEFT_OUT, top, detail)
            self._note_removed(restore)
            restore.progress.advance(True)

    def _note_removed(self, restore: RestoreContext) -> None:
        """Says so if most of the copy is in Removed/, as it is once a wiped account has synced."""
        origin = restore.origin
        top = top_of(self.service)
        removed = origin.count_removed(top)
        files = (path for path in origin.walk(top) if not path.endswith("/"))
        if removed > sum(1 for _ in islice(files, removed)):
            detail = msg(
                "Most of the copy is here, as it was deleted from the account. Files: {number:,}. "
                "If the account was wiped, restore {folder}",
                number=removed,
                folder=origin.folder / REMOVED,
            )
            restore.progress.note(LEFT_OUT, f"{REMOVED}/{top}", detail)

    def _unrestored_tops(self, restore: RestoreContext) -> list[str]:
        """The parts of the copy that no task takes. The first task alone reports them."""
        accounts = restore.copy.context.settings.accounts.values()
        same = (
            a.services for a in accounts if a.identity == restore.copy.workspace.folder.identity
        )
        taken = takers(next(same, [self.service]))
        tops = restore.origin.tops()
        first = next((taken[top] for top in tops if top in taken), None)
        reports = first == self.service and not restore.origin.only
        return [top for top in tops if reports and top not in taken]


def _fingerprint(restorer: Restorer, path: str) -> Fingerprint:
    try:
        if not restorer.body(path).size:
            raise Skipped("skipped as empty", msg("An empty file cannot be uploaded."))
        return restorer.fingerprint(path)
    except ItemRejected as error:
        raise Skipped(REFUSED, error.message) from error
    except OSError as error:
        raise Skipped(REFUSED, unreadable().message) from error


def _restorer_for(service: str) -> type[Restorer]:
    from desktopsync.jobs.restoring import files, mail, records

    kinds: dict[Content, type[Restorer]] = {
        Content.MAIL: mail.Mail,
        Content.EVENTS: records.EventRestorer,
        Content.CONTACTS: records.ContactRestorer,
        Content.FILES: files.Files,
        Content.PAGES: files.Pages,
    }
    return kinds[content_of(service)]
