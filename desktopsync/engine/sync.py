"""One pass over one source, in slices: list, scan, send, download, then file what was removed."""

import logging
import time
from contextlib import suppress
from itertools import chain, islice
from typing import TYPE_CHECKING

from msgspec import Struct

from desktopsync.core.errors import DiskError, SyncError, Throttled, Transient
from desktopsync.core.source import Source
from desktopsync.core.status import Report
from desktopsync.core.tasks import Phase
from desktopsync.engine.copy import CONFIRMING_S, Copy
from desktopsync.engine.download import Download
from desktopsync.engine.formats import open_copy, state_file
from desktopsync.engine.notices import told
from desktopsync.engine.survey import Survey
from desktopsync.engine.turn import Turn
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE, set_aside
from desktopsync.state.rows import NEW, Item, Trouble
from desktopsync.state.store import is_sound

if TYPE_CHECKING:
    from desktopsync.engine.up.outbox import Outbox

log = logging.getLogger(__name__)

_MOST_PROBLEMS_LISTED = 1000
_RENAMES_PER_BATCH = 1000
_DERIVED_EVERY_S = 300
_MOST_WAITS = 3
"""For files to come to rest. One that never does must not keep the pass from ending."""
_UNKNOWN = "It is chosen for syncing, but the service has no such folder. Choose the folders again."


class Done(Struct, frozen=True):
    """Everything was listed, and all but the reported problems are stored."""

    report: Report | None = None
    then_sync: bool = False
    """Like `report`, for errands."""


class GaveWay(Struct, frozen=True):
    pass


class ItemsDue(Struct, frozen=True):
    """Only items that have just failed are left, and they are due again at `when`."""

    when: float
    cause: str


Result = Done | GaveWay | ItemsDue


class Owed(Struct, frozen=True):
    """What was asked of a pass, and is not done yet."""

    rewind: bool = False
    retry: bool = False
    thorough_scan: bool = False

    def widened(self, *, full: bool, retry: bool) -> "Owed":
        return Owed(self.rewind or full, self.retry or retry or full, self.thorough_scan or full)


class Pass:
    """A new one, told what is `owed`, carries on where a lost one stopped."""

    def __init__(self, service: str, collection: str | None = None) -> None:
        self.progressed = False
        """Whether the last slice got further through a listing."""
        self._service, self._survey = service, Survey(collection)
        self._thorough = self._scanned = self._rechecked = False
        self._just_scanned = False
        self._unpaired = 0
        self._unknown: list[str] = []
        self._derived_at = self._scanned_at = 0.0
        self._unsettled_until: float | None = None
        self._waits = 0
        self._confirming_s = 0.0

    @property
    def owed(self) -> Owed:
        return Owed(self._survey.rewind, self._survey.retry, self._thorough)

    @property
    def collection_names(self) -> list[str]:
        return [self._survey.collections[key].name for key in self._survey.chosen]

    def refresh(self, *, full: bool = False, retry: bool = False) -> None:
        """Look at both sides again: with `full` from scratch, with `retry` at problems too."""
        self.take_on(Owed().widened(full=full, retry=retry))

    def take_on(self, owed: Owed) -> None:
        self._survey.expire(rewind=owed.rewind, retry=owed.retry)
        self._scanned, self._waits = False, 0
        self._thorough |= owed.thorough_scan

    def run_slice(self, folder: AccountFolder, source: Source, turn: Turn) -> Result:
        pages = self._survey.pages
        try:
            try:
                return self._slice(folder, source, turn)
            except (SyncError, OSError, *DISK_TROUBLE):
                raise
            except Exception as error:  # damage can show as almost any error, and so can a bug
                with folder.locked():
                    if is_sound(path := state_file(folder, self._service)):
                        raise
                    log.warning("Rebuilding %s from the files: %r", path, error)
                    set_aside(path)
                self.refresh()
                return self._slice(folder, source, turn)
        except (OSError, DiskError, *DISK_TROUBLE) as error:
            with suppress(OSError):
                folder.marker()  # says it better, if the disk has gone
            if isinstance(error, DiskError):
                raise
            raise disk_error(error, folder.root) from error
        finally:
            self.progressed = self._survey.pages > pages

    def _slice(self, folder: AccountFolder, source: Source, turn: Turn) -> Result:
        with open_copy(folder, self._service, turn) as copy:
            copy.recover()
            copy.use(self._survey.collections)
            copy.unsettled_until = self._unsettled_until
            try:
                result = self._work(copy, source, turn)
            except SyncError as error:
                if not isinstance(error, Throttled):
                    self._survey.expire()
                with suppress(SyncError, OSError, *DISK_TROUBLE):
                    copy.recover()
                    self._publish(copy, turn, final=not isinstance(error, Throttled))
                raise
            except BaseException:
                self._survey.expire()
                raise
            finally:
                self._unsettled_until = copy.unsettled_until
            self._publish(copy, turn, final=not isinstance(result, GaveWay))
            return result

    def _work(self, copy: Copy, source: Source, turn: Turn) -> Result:
        store, survey, download = copy.store, self._survey, Download(source, copy)
        outbox = _outbox(source, copy)
        while True:
            if not survey.update(copy, source, turn):
                download.run(survey.chosen, until=survey.again_at, backlog=False)
                if turn.should_give_way():
                    return GaveWay()
                continue
            if not copy.digest_listing():
                survey.expire()
                continue
            began_at = turn.clock.now()
            if self._has_reused_ids(copy, source, turn):
                if turn.should_give_way():
                    return GaveWay()
                survey.expire()
                continue
            self._prepare(copy, source, turn)
            if not copy.pair_imports(source, survey.chosen):
                return GaveWay()
            if outbox and self._send(outbox, copy, source, turn):
                if turn.should_give_way():
                    return GaveWay()
            elif download.run(survey.chosen, until=survey.again_at):
                if outbox and any(store.outgoing.lost()):
                    self._scanned = False  # no deletion is sent on old news
                self._publish(copy, turn, final=False)
                if turn.should_give_way():
                    return GaveWay()
            elif (download.rejected or self._unpaired) and not self._rechecked:
                # An item that the server would not give may just have been deleted, and one
                # that vanished may just have been moved to a collection that was already listed.
                self._rechecked = True
                survey.expire()
            elif not self._scanned:
                self._scan(copy, turn)
            elif survey.failure:
                raise survey.failure
            elif copy.unsettled_until is not None and self._waits < _MOST_WAITS:
                if not self._wait_for_files(copy.unsettled_until, turn):
                    return GaveWay()
            elif due := store.next_retry(
                self._retried(), turn.settings.retry.request_tries, began_at
            ):
                survey.expire()  # the item may have failed because it has just changed
                return ItemsDue(*due)
            elif done := self._finish(copy, turn):
                if not self._confirm_imports(copy, source, turn):
                    return done
                if turn.should_give_way():
                    return GaveWay()

    def _has_reused_ids(self, copy: Copy, source: Source, turn: Turn) -> bool:
        """Also true if there was no time to find out."""
        keys = self._survey.chosen
        if not copy.store.only_news() or copy.store.doubts.among(keys):
            self._scan(copy, turn)
        reused = copy.check_ids(source, keys)
        return reused or (bool(copy.store.doubts.among(keys)) and turn.should_give_way())

    def _confirm_imports(self, copy: Copy, source: Source, turn: Turn) -> bool:
        """Behind all other work, for a while, and never waiting for a quota."""
        started = turn.clock.now()
        with suppress(Throttled):
            if self._confirming_s < CONFIRMING_S and copy.confirm_imports(
                source, self._survey.chosen
            ):
                self._confirming_s += turn.clock.now() - started
                return True
        return False

    def _retried(self) -> list[int]:
        return [*self._survey.chosen, *([NEW] if self._survey.only is None else [])]

    def _send(self, outbox: "Outbox", copy: Copy, source: Source, turn: Turn) -> bool:
        """Nothing goes up on a listing that failed."""
        store, survey = copy.store, self._survey
        if not self._scanned or survey.failure:
            return False
        listed = {
            key for key, at in store.remote.positions().items() if at.cursor and not at.paging
        }
        paired = not any(store.wanted(survey.chosen, turn.clock.now(), 1))
        keys, reused = copy.check_touched_ids(source, listed & {*survey.chosen})
        if reused:
            survey.expire()
            return True
        acted = outbox.run(keys, scanned_at=self._scanned_at, paired=paired)
        if outbox.upload.outdated:
            outbox.upload.outdated = False
            survey.expire()
        return acted

    def _wait_for_files(self, until: float, turn: Turn) -> bool:
        """False if it had to give way. Files keep the real time, whatever the turn's clock says."""
        while (left_s := until - time.time()) > 0:
            turn.check_halt()
            if turn.should_give_way():
                return False
            time.sleep(min(left_s, 0.05))
        self._scanned, self._waits = False, self._waits + 1
        return True

    def _prepare(self, copy: Copy, source: Source, turn: Turn) -> None:
        """All that takes no download."""
        store = copy.store
        copy.take_answers()
        if store.count_vanished() > self._unpaired:
            self._scanned = False  # pairing needs the files' present names
        if not store.only_news():  # new mail does not wait for a scan
            self._scan(copy, turn)
        for items in store.changed(_RENAMES_PER_BATCH):
            self._settle(items, copy, turn)
        if self._just_scanned:
            copy.spare_downloads(source, self._survey.chosen)
            self._just_scanned, self._unpaired = False, store.count_vanished()

    def _scan(self, copy: Copy, turn: Turn) -> None:
        if not self._scanned:
            turn.report(Phase.PROCESSING)
            started, copy.unsettled_until = time.time(), None
            self._scanned_at = started if copy.scan(thorough=self._thorough) else 0
            copy.forget_emptied(thorough=self._thorough)
            self._scanned, self._just_scanned, self._thorough = True, True, False

    def _settle(self, items: list[Item], copy: Copy, turn: Turn) -> bool:
        """Returns whether every file was where the local view has it."""
        turn.check_halt()
        moved, missed = copy.settle(items)
        turn.report(Phase.PROCESSING, done=moved)
        return not missed

    def _finish(self, copy: Copy, turn: Turn) -> Done | None:
        """None if it has left something new to send."""
        store, whole = copy.store, self._survey.only is None
        copy.unsettled_until = None
        # Only now is a vanished item known not to have turned up in another collection.
        if whole:
            while items := store.vanished(_RENAMES_PER_BATCH):
                if not self._settle(items, copy, turn):
                    break
            if copy.unsettled_until is not None:
                self._scanned = False
                return None
            copy.tidy()
            copy.only_copies.enter_kept()
        self._unpaired = 0
        if any(store.changed(1)) or (whole and store.vanished(1)):
            store.check()
            self._scanned, self._thorough = False, True
            raise Transient("Another program is renaming files in the copy.")
        self._unknown = copy.choice.unknown(copy.folder_names)
        count, removed_bytes = store.local.count(), store.removed.size()
        lost = copy.only_copies.review()
        turn.report(Phase.PROCESSING, left=0, items=count, removed_bytes=removed_bytes, lost=lost)
        return Done()

    def _publish(self, copy: Copy, turn: Turn, *, final: bool) -> None:
        """Update what derives from the state: the list of problems and the derived file."""
        if not (self._survey.collections or self._survey.troubles):
            return
        problems = chain(
            (Trouble(name, "", _UNKNOWN) for name in self._unknown),
            self._survey.troubles,
            copy.complaints(),
            copy.store.problems(copy.selected, turn.settings.retry.request_tries),
        )
        listed = list(islice(problems, _MOST_PROBLEMS_LISTED))
        turn.report_problems(len(listed) + sum(1 for _ in problems), listed)
        questions = islice(copy.questions(), _MOST_PROBLEMS_LISTED)
        turn.report_conflicts([*questions, *(told(copy, n) for n in copy.store.memos.notices())])
        # The file is rewritten whole, so a long download does that only now and then.
        self._derived_at = self._derived_at or turn.clock.now()
        if final or turn.clock.now() - self._derived_at >= _DERIVED_EVERY_S:
            copy.write_derived()
            self._derived_at = turn.clock.now()


def _outbox(source: Source, copy: Copy) -> "Outbox | None":
    if not copy.sending:
        return None
    from desktopsync.engine.up.outbox import Outbox

    return Outbox(source, copy)
