"""A restore of one source: sync it, plan, send the difference, and read that back."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from desktopsync.core.errors import Throttled
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content, content_of
from desktopsync.core.source import Source
from desktopsync.core.status import NEW, Errand
from desktopsync.core.tasks import Phase
from desktopsync.jobs.base import Job
from desktopsync.jobs.restoring.history import UNDONE
from desktopsync.jobs.restoring.origin import Origin, takers, top_of
from desktopsync.jobs.restoring.planner import TAKEN, Planner
from desktopsync.jobs.restoring.reading_back import check_corrections, take_back_uploads
from desktopsync.jobs.restoring.restorer import LEFT_OUT, REFUSED, THERE, RestoreContext, Restorer
from desktopsync.jobs.restoring.sending import RestoreSender
from desktopsync.mirror.change_log import ChangeLog
from desktopsync.mirror.folder import REMOVED, AccountFolder
from desktopsync.state.job_progress import JobProgress
from desktopsync.state.restore_plan import RestorePlan, Stage, key_of
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.record_file import title_of_file
from desktopsync.sync.push.batches import Pusher
from desktopsync.sync.results import Done, ItemsDue, Result, Yielded
from desktopsync.sync.sync_pass import SyncPass

_CORRECTIONS_AT_ONCE = 10_000


class Restore(Job):
    def __init__(self, run: str, service: str, errand: Errand) -> None:
        super().__init__(run, service, errand)
        self._sync: SyncPass | None = SyncPass(service)
        self._walk: Iterator[str] | None = None

    def run_slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        self.progressed = False
        if not (origin := Origin(self.errand.origin, folder.root)).own:
            origin.check()
        # The sync of a two-way account may send something, which a dry run must not.
        if self._sync and not (self.errand.dry_run and context.sending):
            try:
                result = self._sync.run_slice(folder, source, context)
            except Throttled as wait:
                # Old mail may take days to come down. An undo needs none of it, and nor does
                # a restore that has its plan.
                if not (wait.backlog_only and (self._is_undo or self._is_sending(folder))):
                    raise
                result = Done()
            finally:
                self.progressed = self._sync.progressed
            if not isinstance(result, Done):
                return result
            self._sync = None
        return super().run_slice(folder, source, context)

    def _slice(self, copy: Copy, source: Source, progress: JobProgress) -> Result:
        folder = copy.workspace.folder
        origin = Origin(self.errand.origin, folder.root, self.errand)
        dry_run = self.errand.dry_run
        scratch = self._scratch(folder)
        scratch.mkdir(0o700, exist_ok=True)
        with closing(RestorePlan(scratch / "plan.db", self.run)) as plan:
            if not progress.position(bool):
                pusher = Pusher(source, copy.workspace)
                restorer = _restorer_for(self.service)(
                    RestoreContext(copy, source, progress, plan, origin, scratch, dry_run, pusher)
                )
                if result := self._make_plan(restorer) or self._carry_out(restorer):
                    return result
                self._sum_up(restorer.restore)
            refused = progress.counts().get(REFUSED, 0)
            forecast = source.upload_forecast(_upload_sizes(plan, origin)) if dry_run else ""
            if origin.own and not (dry_run or refused or self.errand.selection):
                self._mark_undone(copy, list(plan.past.members(UNDONE)))
            if doubts := plan.has_doubts():
                plan.clear()
        if not doubts:
            shutil.rmtree(scratch)
        return self._done(copy, progress, faults=refused, sync=not dry_run, forecast=forecast)

    @property
    def _is_undo(self) -> bool:
        return content_of(self.service) is Content.MAIL and bool(self.errand.changes)

    def _scratch(self, folder: AccountFolder) -> Path:
        return folder.private / f"{self.service}.restore-{self._subject()[:12]}"

    def _is_sending(self, folder: AccountFolder) -> bool:
        if not (path := self._scratch(folder) / "plan.db").exists():
            return False
        with folder.locked(), closing(RestorePlan(path, self.run)) as plan:
            return plan.position()[0] is Stage.SENDING

    def _subject(self) -> str:
        """The same for a second run, which has to know of the first's unanswered uploads."""
        errand = self.errand
        return key_of(
            errand.origin, errand.dry_run, errand.as_of, errand.changes, errand.lines, errand.paths
        )

    def _make_plan(self, restorer: Restorer) -> Yielded | None:
        context = restorer.restore.copy.context
        # A walk that an error has broken off may have passed files that were not recorded.
        planner = Planner(restorer, self.errand, self._walk)
        self._walk = None
        while planner.step():
            context.report(Phase.PROCESSING)
            if context.should_yield():
                self._walk = planner.walk
                return Yielded()
        return None

    def _carry_out(self, restorer: Restorer) -> Yielded | ItemsDue | None:
        plan = restorer.restore.plan
        if plan.position()[0] is Stage.CHECKING and not check_corrections(restorer):
            return Yielded()
        if result := self._send(restorer):
            return result
        if not take_back_uploads(restorer):
            return Yielded()
        if not plan.any_unchecked():
            return None
        plan.advance(Stage.CHECKING)
        self._sync = SyncPass(self.service)
        return Yielded()

    def _send(self, restorer: Restorer) -> Yielded | ItemsDue | None:
        restore = restorer.restore
        plan = restore.plan
        context = restore.copy.context
        sender = RestoreSender(restorer)
        # What is in the way of an upload may be about to move.
        while due := (
            plan.due(context.clock.now(), _CORRECTIONS_AT_ONCE, paired=True)
            or restorer.due_uploads(context.clock.now())
        ):
            restore.origin.check()
            try:
                sender.send(due)
            finally:
                self.progressed |= sender.progressed
            if context.should_yield():
                return Yielded()
        retry = plan.next_retry()
        return ItemsDue(*retry) if retry else None

    def _mark_undone(self, copy: Copy, changes: list[str]) -> None:
        if changes:
            folder = copy.workspace.folder
            log = ChangeLog(folder.root, self.service)
            log.mark(changes, "undone", copy.context.clock.now(), folder.disk)

    def _sum_up(self, restore: RestoreContext) -> None:
        with restore.copy.store.transaction():
            for label, number in restore.plan.counts(THERE).items():
                restore.progress.count(label, number)
            for label, wanted, detail in restore.plan.findings():
                file = restore.origin.whole(wanted.file or wanted.path)
                title = wanted.title or title_of_file(content_of(self.service), file)
                restore.progress.note(label, wanted.path, detail, title)
            if not (restore.origin.narrowed or self.errand.selection):
                self._note_left_out(restore)
            restore.progress.advance(True)

    def _note_left_out(self, restore: RestoreContext) -> None:
        origin = restore.origin
        for top in self._unrestored_tops(restore):
            if number := sum(not path.endswith("/") for path in origin.walk(top)):
                detail = msg(
                    "This account has no place for it, or has it off. Files: {number:,}.",
                    number=number,
                )
                restore.progress.note(LEFT_OUT, top, detail, number=number)
        removed = f"{REMOVED}/{top_of(self.service)}"
        if number := sum(not restore.plan.past.has(TAKEN, path) for path in origin.files(removed)):
            detail = msg(
                "Other deleted items and older versions stay here. Files: {number:,}. To get them "
                "too, undo their change, or restore as of a moment before it.",
                number=number,
            )
            restore.progress.note(LEFT_OUT, removed, detail, number=number)

    def _unrestored_tops(self, restore: RestoreContext) -> list[str]:
        """The parts of the copy that no task takes. The first task alone reports them."""
        accounts = restore.copy.context.settings.accounts.values()
        same = (
            a.services for a in accounts if a.identity == restore.copy.workspace.folder.identity
        )
        taken = takers(next(same, [self.service]))
        tops = restore.origin.tops()
        first = next((taken[top] for top in tops if top in taken), None)
        return [top for top in tops if first == self.service and top not in taken]


def _upload_sizes(plan: RestorePlan, origin: Origin) -> Iterator[int]:
    for wanted in plan.with_verdict(NEW):
        with suppress(OSError):
            yield os.path.getsize(origin.whole(wanted.file or wanted.path))


def _restorer_for(service: str) -> type[Restorer]:
    if content_of(service) is Content.MAIL:  # the others' libraries are slow to load
        from desktopsync.jobs.restoring.mail import Mail

        return Mail
    from desktopsync.jobs.restoring import contacts, files, pages, records

    kinds: dict[Content, type[Restorer]] = {
        Content.EVENTS: records.EventRestorer,
        Content.CONTACTS: contacts.ContactRestorer,
        Content.FILES: files.Files,
        Content.PAGES: pages.Pages,
    }
    return kinds[content_of(service)]
