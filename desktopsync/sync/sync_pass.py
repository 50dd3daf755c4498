"""One pass over one source, in slices: list, scan, send, download, then file what was removed."""

import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from desktopsync.core.errors import DiskError, SyncError, Throttled, Transient
from desktopsync.core.messages import msg
from desktopsync.core.source import Source
from desktopsync.core.tasks import Look, Phase
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE, set_aside
from desktopsync.state.rows import NEW, Item
from desktopsync.state.store import is_sound
from desktopsync.sync.context import SyncContext
from desktopsync.sync.download import Download
from desktopsync.sync.issue_report import IssueReport
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.layout import CONFIRMING_S
from desktopsync.sync.layouts.opening import open_copy, state_file
from desktopsync.sync.local_scan import LocalScan
from desktopsync.sync.remote_scan import RemoteScan
from desktopsync.sync.results import Done, ItemsDue, PassOptions, Result, Yielded

if TYPE_CHECKING:
    from desktopsync.sync.push.outbox import Outbox

log = logging.getLogger(__name__)

_RENAMES_PER_BATCH = 1000
_FEWEST_CONFIRMED = 10


class SyncPass:
    """A new one, given its `options_left`, carries on where a lost one stopped."""

    def __init__(
        self, service: str, collection: str | None = None, look: Look = Look.EXACT
    ) -> None:
        self.progressed = False
        """Whether the last slice got further through a listing."""
        self._service = service
        self._remote_scan = RemoteScan(collection, look)
        self._local_scan = LocalScan()
        self._issues = IssueReport(self._remote_scan)
        self._rechecked = False
        self._loss_confirmed = False
        self._wanted = 0
        """How many items had no file when Removed/ was last searched for them."""
        self._unpaired = 0
        """How many vanished items found no new place after the last scan."""
        self._confirming_s = 0.0

    @property
    def options_left(self) -> PassOptions:
        return PassOptions(
            self._remote_scan.rewind, self._remote_scan.retry, self._local_scan.thorough
        )

    @property
    def collection_names(self) -> list[str]:
        return [self._remote_scan.collections[key].name for key in self._remote_scan.chosen]

    def refresh(self, look: Look = Look.EXACT, *, full: bool = False, retry: bool = False) -> None:
        """Look at both sides again: with `full` from scratch, with `retry` at problems too."""
        self.add_options(PassOptions().widened(full=full, retry=retry), look)

    def add_options(self, options: PassOptions, look: Look = Look.NEWS) -> None:
        self._remote_scan.expire(look, rewind=options.rewind, retry=options.retry)
        self._local_scan.restart(thorough=options.thorough_scan)

    def run_slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        pages = self._remote_scan.pages
        try:
            try:
                return self._slice(folder, source, context)
            except (SyncError, OSError, *DISK_TROUBLE):
                raise
            except Exception as error:  # damage can show as almost any error, and so can a bug
                with folder.locked():
                    if is_sound(path := state_file(folder, self._service)):
                        raise
                    log.warning("Rebuilding %s from the files: %r", path, error)
                    set_aside(path)
                self.refresh()
                return self._slice(folder, source, context)
        except (OSError, DiskError, *DISK_TROUBLE) as error:
            with suppress(OSError):
                folder.marker()  # says it better, if the disk has gone
            if isinstance(error, DiskError):
                raise
            raise disk_error(error, folder.root) from error
        finally:
            self.progressed = self._remote_scan.pages > pages

    def _slice(self, folder: AccountFolder, source: Source, context: SyncContext) -> Result:
        with open_copy(folder, self._service, context) as copy:
            copy.layout.recover()
            copy.layout.use(self._remote_scan.collections)
            self._local_scan.resume(copy)
            try:
                result = self._work(copy, source, context)
            except SyncError as error:
                if not isinstance(error, Throttled):
                    self._remote_scan.expire()
                with suppress(SyncError, OSError, *DISK_TROUBLE):
                    copy.layout.recover()
                    self._issues.publish(copy, final=not isinstance(error, Throttled))
                raise
            except BaseException:
                self._remote_scan.expire()
                raise
            finally:
                self._local_scan.suspend(copy)
            self._issues.publish(copy, final=not isinstance(result, Yielded))
            return result

    def _work(self, copy: Copy, source: Source, context: SyncContext) -> Result:
        store = copy.store
        remote_scan = self._remote_scan
        download = Download(source, copy)
        outbox = _outbox(source, copy)
        while True:
            if not remote_scan.update(copy, source, context):
                download.run(remote_scan.chosen, until=remote_scan.again_at, backlog=False)
                if context.should_yield():
                    return Yielded()
                continue
            if not copy.layout.process_listing():
                remote_scan.expire()
                continue
            began_at = context.clock.now()
            if self._has_reused_ids(copy, source, context):
                if context.should_yield():
                    return Yielded()
                remote_scan.expire()
                continue
            self._prepare(copy, source, context)
            if not copy.layout.pair_imports(source, remote_scan.chosen):
                return Yielded()
            if outbox and self._send(outbox, copy, source, context):
                if context.should_yield():
                    return Yielded()
            elif download.run(remote_scan.chosen, until=remote_scan.again_at):
                if outbox and any(store.outgoing.lost()):
                    self._local_scan.invalidate()  # no deletion is sent on old news
                self._issues.publish(copy, final=False)
                if context.should_yield():
                    return Yielded()
            elif not self._loss_confirmed and self._loses_most(copy):
                # A server that is starting up, or a broken session, can show an empty account.
                self._loss_confirmed = self._rechecked = True
                source.close()
                remote_scan.expire(rewind=True)
            elif (download.rejected or self._unpaired) and not self._rechecked:
                # An item that the server would not give may just have been deleted, and one
                # that vanished may just have been moved to a collection that was already listed.
                self._rechecked = True
                remote_scan.expire()
            elif not self._local_scan.is_fresh:
                self._local_scan.run_if_stale(copy)
            elif remote_scan.failure:
                raise remote_scan.failure
            elif self._local_scan.should_wait(copy):
                if not self._local_scan.wait_for_quiet(copy):
                    return Yielded()
            elif copy.layout.send_order(source, remote_scan.chosen):
                remote_scan.expire()
            elif due := store.next_retry(
                self._retried(), context.settings.retry.request_tries, began_at
            ):
                remote_scan.expire()  # the item may have failed because it has just changed
                return ItemsDue(*due)
            elif postponed := remote_scan.postponed:
                remote_scan.expire()
                raise postponed
            elif done := self._finish(copy, context):
                if not self._confirm_imports(copy, source, context):
                    return done
                if context.should_yield():
                    return Yielded()

    def _loses_most(self, copy: Copy) -> bool:
        """Whether most of the account is about to be filed as removed."""
        collections = self._remote_scan.collections.values()
        keeps_all = any(c.keeps_absent and not c.extension for c in collections)
        if self._remote_scan.only is not None or keeps_all:
            return False
        vanished = copy.store.count_vanished()
        return vanished >= _FEWEST_CONFIRMED and 2 * vanished > copy.store.local.count()

    def _has_reused_ids(self, copy: Copy, source: Source, context: SyncContext) -> bool:
        """Also true if there was no time to find out."""
        keys = self._remote_scan.chosen
        if not copy.store.only_news() or copy.store.doubts.among(keys):
            self._local_scan.run_if_stale(copy)
        reused = copy.layout.check_ids(source, keys)
        return reused or (bool(copy.store.doubts.among(keys)) and context.should_yield())

    def _confirm_imports(self, copy: Copy, source: Source, context: SyncContext) -> bool:
        """Behind all other work, for a while, and never waiting for a quota."""
        started = context.clock.now()
        with suppress(Throttled):
            if self._confirming_s < CONFIRMING_S and copy.layout.confirm_imports(
                source, self._remote_scan.chosen
            ):
                self._confirming_s += context.clock.now() - started
                return True
        return False

    def _retried(self) -> list[int]:
        return [*self._remote_scan.chosen, *([NEW] if self._remote_scan.only is None else [])]

    def _send(self, outbox: "Outbox", copy: Copy, source: Source, context: SyncContext) -> bool:
        """Nothing goes up on a listing that failed."""
        store = copy.store
        remote_scan = self._remote_scan
        if not self._local_scan.is_fresh or remote_scan.failure:
            return False
        if remote_scan.saw_only_news and any(store.outgoing.touched(1)):
            remote_scan.expire()
            return True
        listed = {
            key for key, at in store.remote.positions().items() if at.cursor and not at.paging
        }
        paired = not any(store.wanted(remote_scan.chosen, context.clock.now(), 1))
        keys, reused = copy.layout.check_touched_ids(source, listed & {*remote_scan.chosen})
        if reused:
            remote_scan.expire()
            return True
        acted = outbox.run(keys, scanned_at=self._local_scan.conclusive_at, paired=paired)
        if outbox.upload.outdated:
            outbox.upload.outdated = False
            remote_scan.expire()
        return acted

    def _prepare(self, copy: Copy, source: Source, context: SyncContext) -> None:
        """All that takes no download."""
        store = copy.store
        copy.layout.take_answers()
        if store.count_vanished() > self._unpaired:
            self._local_scan.invalidate()  # pairing needs the files' present names
        if not store.only_news():  # new mail does not wait for a scan
            self._local_scan.run_if_stale(copy)
        for items in store.changed(_RENAMES_PER_BATCH):
            self._rename(items, copy, context)
        if self._local_scan.take_new_result():
            copy.layout.reuse_local_files(source, self._remote_scan.chosen)
            self._unpaired = store.count_vanished()
        if store.removed.latest(1):
            chosen = self._remote_scan.chosen
            if store.remaining(chosen, context.clock.now()).items > self._wanted:
                copy.layout.take_back(source, chosen)
            self._wanted = store.remaining(chosen, context.clock.now()).items

    def _rename(self, items: list[Item], copy: Copy, context: SyncContext) -> bool:
        """Returns whether every file was where the local view has it."""
        context.check_halt()
        moved, missed = copy.layout.apply(items)
        context.report(Phase.PROCESSING, done=moved)
        return not missed

    def _finish(self, copy: Copy, context: SyncContext) -> Done | None:
        """None if it has left something new to send."""
        store = copy.store
        whole = self._remote_scan.only is None
        copy.workspace.rescan_at = None
        # Only now is a vanished item known not to have turned up in another collection.
        if whole:
            while items := store.vanished(_RENAMES_PER_BATCH):
                if not self._rename(items, copy, context):
                    break
            if copy.workspace.rescan_at is not None:
                self._local_scan.invalidate()
                return None
            copy.layout.tidy()
            if copy.workspace.has_new_commits:
                copy.workspace.has_new_commits = False
                self._local_scan.invalidate()
                return None
            copy.workspace.changes.finish(copy.layout.leftovers)
            copy.layout.only_copies.enter_kept()
        self._unpaired = 0
        if any(store.changed(1)) or (whole and store.vanished(1)):
            store.check()
            self._local_scan.invalidate(thorough=True)
            raise Transient(msg("Another program is renaming files in the copy."))
        self._issues.check_choice(copy)
        count = store.local.count()
        removed_bytes = store.removed.size()
        lost = copy.layout.only_copies.review()
        context.report(
            Phase.PROCESSING, left=0, items=count, removed_bytes=removed_bytes, lost=lost
        )
        context.report_holdings(copy.workspace.changes.tally.holdings())
        return Done()


def _outbox(source: Source, copy: Copy) -> "Outbox | None":
    if not copy.workspace.sending:
        return None
    from desktopsync.sync.push.outbox import Outbox

    return Outbox(source, copy)
