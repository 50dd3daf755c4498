"""Sends the uploads and corrections of a restore's plan, and records what came of each."""

import os
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change import ALTERED, Change, Create, Pushed, Stale, Unconfirmed
from desktopsync.core.codec import dropped_text
from desktopsync.core.errors import Interrupted, ItemRejected, Throttled, Transient, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.core.model import Entry, Failed, Page
from desktopsync.core.registry import Content
from desktopsync.core.status import NEW, REPLACED
from desktopsync.core.tasks import Phase
from desktopsync.jobs.restoring.old_bytes import OldBytes
from desktopsync.jobs.restoring.reading_back import STALE
from desktopsync.jobs.restoring.restorer import (
    CHANGED,
    LEFT_OUT,
    REFUSED,
    THERE,
    FolderUnconfirmed,
    Restorer,
)
from desktopsync.jobs.restoring.versions import with_other_ways_back
from desktopsync.state.restore_plan import RestoreItem, Uploaded
from desktopsync.state.rows import Item
from desktopsync.sync.context import retry_delay_s
from desktopsync.sync.layouts.record_file import title_of_file
from desktopsync.sync.push.batches import PushResult

_UPLOADS_SPENT_WAIT_S = 3600
_UNEXPLAINED_TRIES = 3  # a server that gives no reason may be busy
_OVERTAKEN = msg("It was changed or deleted on the service meanwhile.")


class _Pending(Struct, frozen=True):
    item: RestoreItem
    key: int
    change: Change
    doubted: bool = False
    """An earlier try of this upload may have worked."""
    held: Item | None = None
    """What a correction changes."""
    label: str = NEW
    last: bool = True
    """No other correction follows it."""


class RestoreSender:
    """For one slice."""

    def __init__(self, restorer: Restorer) -> None:
        self.progressed = False
        self._restorer = restorer
        self._restore = restorer.restore
        self._plan = restorer.restore.plan
        self._store = restorer.restore.copy.store
        self._context = restorer.restore.copy.context
        self._old_bytes = OldBytes(restorer)
        self._left = self._plan.count_left()
        self._throttled: Throttled | None = None

    def send(self, items: list[RestoreItem]) -> None:
        """At least one of them, and no more once other work waits or a request has failed."""
        self._restorer.prepare(items)
        left = self._left
        with self._plan.transaction():
            changes = self._confirmed(list(self._address(items)))
        self._report(left)
        errors = self._restore.pusher.push_batches(changes, self._intend, self._record)
        for error in filter(None, [self._throttled, *errors]):
            if not isinstance(error, Interrupted):  # which a large upload raises to yield
                raise error

    def _address(self, items: list[RestoreItem]) -> Iterator[_Pending]:
        """Those that need nothing sent get their verdicts."""
        for item in items:
            self._context.check_halt()
            try:
                if item.path.endswith("/"):
                    self._restorer.make_directory(item.path[:-1])
                    self._end(item, "")
                elif pending := self._correction(item) if item.partner else self._upload(item):
                    yield pending
            except ItemRejected as error:
                self._end(item, REFUSED, error.message)
            except FolderUnconfirmed as wait:
                self._plan.postpone(item, item.attempts, wait.until, wait.cause)
            if self._context.should_yield():
                break

    def _upload(self, item: RestoreItem) -> _Pending | None:
        key, change = self._restorer.address(self._with_file(item))
        self._restorer.writable.check(self._restore.copy.workspace.collections[key], change)
        if self._restore.dry_run:
            self._end(item, NEW)
            return None
        doubted = self._plan.is_doubted(change.id)
        return _Pending(item, key, replace(change, again=change.again or doubted), doubted)

    def _with_file(self, item: RestoreItem) -> RestoreItem:
        """A sync between two slices may have taken it out of Removed/."""
        if not item.wanted.before or os.path.exists(self._restorer.file(item.wanted)):
            return item
        return replace(item, wanted=self._old_bytes.find(item.wanted))

    def _correction(self, item: RestoreItem) -> _Pending | None:
        held = item.partner and self._store.item(*item.partner)
        workspace = self._restore.copy.workspace  # a new label replaces its collections
        if not held or held.version is None or held.collection not in workspace.collections:
            before = item.wanted.before
            if not (before and self._restorer.checked_by_sync):
                raise ItemRejected(_OVERTAKEN)
            self._end_corrections(item, bytes.fromhex(before.sha256))  # we may have moved it
            return None
        wanted = item.wanted
        if REPLACED in item.sent:  # the copy has yet to see what was written
            wanted = replace(wanted, overwrites=False)
        elif wanted.overwrites and not self._restorer.checked_by_sync:
            wanted = self._with_file(item).wanted
        needed = self._restorer.corrections(wanted, held)
        if not (needed := [each for each in needed if each.label not in item.sent]):
            self._end_corrections(item, held.digest if item.sent else None)
            return None
        for each in needed if self._restore.dry_run else needed[:1]:
            self._restorer.writable.check(workspace.collections[held.collection], each.change)
        if self._restore.dry_run:
            self._plan.note_correction(item, ",".join(each.label for each in needed))
            self._end_corrections(item, None)
            return None
        first = needed[0]
        return _Pending(
            item, held.collection, first.change, False, held, first.label, not needed[1:]
        )

    def _confirmed(self, changes: list[_Pending]) -> list[_Pending]:
        held = [pending.held for pending in changes if pending.held]
        doubted = set(self._restorer.unconfirmed(held))
        for pending in changes:
            if pending.held in doubted:
                said = msg("The server may have given its id to another message. Try again.")
                self._end(pending.item, REFUSED, said)
        return [pending for pending in changes if pending.held not in doubted]

    def _intend(self, batch: list[_Pending]) -> None:
        if batch[0].held:
            self._store.changes.expect((pending.key, pending.change.id) for pending in batch)
        else:
            self._plan.doubt(pending.change.id for pending in batch)

    def _record(self, results: list[PushResult[_Pending]]) -> bool:
        left = self._left
        with self._plan.transaction():
            ended = [result.pending for result in results if self._conclude(result)]
        uploads = {pending.change.id for pending in ended if not pending.held}
        for id in uploads.intersection(os.listdir(self._restore.notes)):
            if not self._plan.is_doubted(id):
                (self._restore.notes / id).unlink(missing_ok=True)
        self._report(left)
        return not self._throttled

    def _succeeded(self, pending: _Pending, pushed: Pushed) -> None:
        item = pending.item
        self.progressed = True
        if pending.held:
            self._plan.note_correction(item, pending.label)
            if pending.last:
                self._end_corrections(item, pending.held.digest)
            return
        if pushed.edited and item.wanted.overwrites:
            said = msg("It is out of the trash, but as it was last edited.")
            self._end(item, REFUSED, with_other_ways_back(said))
        else:
            self._end(item, THERE if pushed.found and not pending.doubted else NEW)
        if pushed.altered:
            title = title_of_file(Content.MAIL, self._restorer.file(item.wanted))
            self._restore.progress.note(CHANGED, item.path, ALTERED, title)
        if pushed.dropped:
            self._restore.progress.note(LEFT_OUT, item.path, dropped_text([*pushed.dropped]))
        self._plan.trust(pending.change.id)
        self._note_as_backlog(pending, pushed)
        if self._restore.origin.own and pushed.made and pushed.digest:
            change = pending.change
            assert isinstance(change, Create)
            assert change.body
            made = pending.key, pushed.made, change.tags, pushed.digest
            self._plan.note_upload(item, Uploaded(*made, pushed.arrived_at, change.body.size))

    def _note_as_backlog(self, pending: _Pending, pushed: Pushed) -> None:
        """As new mail, uploads to Gmail would come down again until the day's bytes were spent,
        which would stop both the restore and real new mail."""
        change, collection = pending.change, self._restore.copy.workspace.collections[pending.key]
        assert isinstance(change, Create)
        if (
            collection.routes
            and change.body
            and pushed.made
            and not (pushed.found or pushed.digest)
        ):
            entry = Entry(pushed.made, rank=change.body.size, size=change.body.size)
            self._store.remote.take(pending.key, Page(cursor="", entries=[entry]))

    def _conclude(self, result: PushResult[_Pending]) -> bool:
        """False if it is to be tried again."""
        plan = self._plan
        pending = result.pending
        receipt = result.receipt
        item = pending.item
        now, retry = self._context.clock.now(), self._context.settings.retry
        if isinstance(receipt, Pushed):
            self._succeeded(pending, receipt)
            return True
        if isinstance(receipt, Failed):
            error = receipt.error
        elif not pending.held:
            error = Transient(msg("Its folder has gone."))
        elif self._restorer.checked_by_sync and not isinstance(receipt, Stale):
            self._succeeded(pending, Pushed(receipt.id))  # as after a move whose reply was lost
            return True
        elif isinstance(receipt, Stale) and not (self._restorer.checked_by_sync or item.retried):
            plan.note_correction(item, pending.label)  # the other version may be our own
            plan.end_corrections(item, STALE)
            self._left -= 1
            return True
        else:
            error = ItemRejected(_OVERTAKEN)
        if isinstance(error, Unconfirmed):  # waiting uses up no tries
            when = self._restore.pusher.unconfirmed.next_look(pending.change.id)
            plan.postpone(item, item.attempts, when, str(error))
            return False
        if isinstance(error, ItemRejected):
            if not pending.doubted:
                plan.trust(pending.change.id)
            if isinstance(error, UploadsSpent):
                self._throttled = Throttled(error.message, until=now + _UPLOADS_SPENT_WAIT_S)
                return False
            tries = _UNEXPLAINED_TRIES if error.soon else 1
        else:
            # One that breaks its request is given up before the task would be. One that the
            # service only puts off, as Google Contacts does for minutes, gets every try.
            tries = retry.request_tries * (1 if result.broke_request else retry.task_tries)
        if (attempts := item.attempts + 1) < tries:
            plan.postpone(item, attempts, now + retry_delay_s(attempts, retry), str(error))
            return False
        # The connectors' remedies are for the files of a two-way copy.
        self._end(item, REFUSED, error.message)
        return True

    def _end(self, item: RestoreItem, verdict: str, detail: str = "") -> None:
        self._plan.set_verdict(item, verdict, detail)
        self._left -= 1

    def _end_corrections(self, item: RestoreItem, digest: bytes | None) -> None:
        self._plan.end_corrections(item, digest if self._restorer.checked_by_sync else None)
        self._left -= 1

    def _report(self, left_before: int) -> None:
        self._context.report(Phase.PROCESSING, done=left_before - self._left, left=self._left)
