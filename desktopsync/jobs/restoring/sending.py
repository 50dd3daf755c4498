"""Sends the files that a restore's plan has left, and records what came of each."""

from msgspec import Struct
from msgspec.structs import replace

from desktopsync.core.change import Create, Pushed, Unconfirmed
from desktopsync.core.errors import Interrupted, ItemRejected, Throttled, Transient, UploadsSpent
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed
from desktopsync.core.tasks import Phase
from desktopsync.jobs.restoring.restorer import NEW, REFUSED, THERE, FolderUnconfirmed, Restorer
from desktopsync.state.restore_plan import RestoreItem
from desktopsync.sync.context import retry_delay_s
from desktopsync.sync.push.batches import PushResult

_UPLOADS_SPENT_WAIT_S = 3600


class _PendingUpload(Struct, frozen=True):
    item: RestoreItem
    key: int
    change: Create
    doubted: bool
    """An earlier try may have worked."""


class RestoreSender:
    """For one slice."""

    def __init__(self, restorer: Restorer) -> None:
        self.progressed = False
        self._restorer = restorer
        self._restore = restorer.restore
        self._plan = restorer.restore.plan
        self._context = restorer.restore.copy.context
        self._left = self._plan.count_left()
        self._throttled: Throttled | None = None

    def send(self, items: list[RestoreItem]) -> None:
        """At least one of them, and no more once other work waits or a request has failed."""
        uploads = self._address(items)
        errors = self._restore.pusher.push_batches(uploads, self._intend, self._record)
        for error in filter(None, [self._throttled, *errors]):
            if not isinstance(error, Interrupted):  # which a large upload raises to yield
                raise error

    def _address(self, items: list[RestoreItem]) -> list[_PendingUpload]:
        """Those that need no upload get their verdicts."""
        uploads = []
        verdicts = []
        self._restorer.prepare(items)
        for item in items:
            self._context.check_halt()
            try:
                if item.path.endswith("/"):
                    self._restorer.make_directory(item.path[:-1])
                    verdicts.append((item.path, "", ""))
                else:
                    upload = self._upload(item)
                    if self._restore.dry_run:
                        verdicts.append((item.path, NEW, ""))
                    else:
                        uploads.append(upload)
            except ItemRejected as error:
                verdicts.append((item.path, REFUSED, error.message))
            except FolderUnconfirmed as wait:
                self._plan.postpone(item.path, item.attempts, wait.until, wait.cause)
            if self._context.should_yield():
                break
        with self._plan.transaction():
            for verdict in verdicts:
                self._plan.set_verdict(*verdict)
        self._report(len(verdicts))
        return uploads

    def _upload(self, item: RestoreItem) -> _PendingUpload:
        copy = self._restore.copy
        key, change = self._restorer.address(item)
        self._restorer.writable.check(copy.workspace.collections[key], change)
        doubted = self._plan.is_doubted(change.id)
        return _PendingUpload(item, key, replace(change, again=change.again or doubted), doubted)

    def _intend(self, batch: list[_PendingUpload]) -> None:
        self._plan.doubt(upload.change.id for upload in batch)

    def _record(self, results: list[PushResult[_PendingUpload]]) -> bool:
        with self._plan.transaction():
            ended = [result.pending.change.id for result in results if self._conclude(result)]
        for id in ended:
            if not self._plan.is_doubted(id):
                (self._restore.notes / id).unlink(missing_ok=True)
        self._report(len(ended))
        return not self._throttled

    def _conclude(self, result: PushResult[_PendingUpload]) -> bool:
        """False if it is to be tried again."""
        plan = self._plan
        upload = result.pending
        receipt = result.receipt
        path = upload.item.path
        now = self._context.clock.now()
        if isinstance(receipt, Pushed):
            plan.set_verdict(path, THERE if receipt.found and not upload.doubted else NEW)
            plan.trust(upload.change.id)
            self.progressed = True
            return True
        error = (
            receipt.error if isinstance(receipt, Failed) else Transient(msg("Its folder has gone."))
        )
        if isinstance(error, Unconfirmed):  # waiting uses up no tries
            when = self._restore.pusher.unconfirmed.next_look(upload.change.id)
            plan.postpone(path, upload.item.attempts, when, str(error))
            return False
        if isinstance(error, ItemRejected):
            if not upload.doubted:
                plan.trust(upload.change.id)
            if isinstance(error, UploadsSpent):
                self._throttled = Throttled(error.message, until=now + _UPLOADS_SPENT_WAIT_S)
                return False
        else:
            # One that breaks its request is given up before the task would be. One that the
            # service only puts off, as Google Contacts does for minutes, gets every try.
            retry = self._context.settings.retry
            attempts = upload.item.attempts + 1
            if attempts < retry.request_tries * (1 if result.broke_request else retry.task_tries):
                plan.postpone(path, attempts, now + retry_delay_s(attempts, retry), str(error))
                return False
        # The connectors' remedies are for the files of a two-way copy.
        plan.set_verdict(path, REFUSED, error.message)
        return True

    def _report(self, done: int) -> None:
        self._left -= done
        self._context.report(Phase.PROCESSING, done=done, left=self._left)
