"""Sends a two-way copy's changes, and records what came of each."""

from desktopsync.core import tracing
from desktopsync.core.change import Create, PartlySent, Pushed, Stale, Unconfirmed, Update
from desktopsync.core.errors import FileChanged, Interrupted, ItemRejected, Transient, Unavailable
from desktopsync.core.messages import msg
from desktopsync.core.model import Failed, Gone, Retag
from desktopsync.core.source import Source
from desktopsync.core.tasks import Phase
from desktopsync.state.rows import NEW
from desktopsync.sync.changes.own import sent_line
from desktopsync.sync.layouts.sender import PendingChange, Sender
from desktopsync.sync.layouts.workspace import Workspace
from desktopsync.sync.push.batches import Pusher, PushResult


class Upload:
    """The uploads of one slice."""

    def __init__(self, source: Source, workspace: Workspace, sender: Sender) -> None:
        self.outdated = False
        """The service has changed in ways that only a listing will show."""
        self.cut_short = False
        """Other work waits, or a request has failed, so nothing more is begun."""
        self._workspace = workspace
        self._sender = sender
        self._pusher = Pusher(source, workspace)
        self._left = 0
        self._new_failures_in_a_row = 0

    def run(self, changes: list[PendingChange]) -> None:
        if self.cut_short:
            return
        self._left = len(changes)
        errors = self._pusher.push_batches(changes, self._intend, self._record)
        if errors:
            self.cut_short = self.outdated = True
        tries = self._workspace.context.settings.retry.request_tries
        for error in errors:
            if isinstance(error, Transient) and not isinstance(error, Unavailable):
                if self._new_failures_in_a_row >= tries:  # it is the service, not the items
                    raise error
            elif not isinstance(error, Interrupted):
                raise error

    def _intend(self, batch: list[PendingChange]) -> None:
        store = self._workspace.store
        with store.transaction():
            store.outgoing.intend([(each.item, each.sent) for each in batch if each.sent])
            for deleting in (False, True):
                items = (e.item for e in batch if (e.harm == "delete") == deleting)
                keys = [(item.collection, item.id) for item in items if item.collection != NEW]
                store.changes.expect(keys, deleting=deleting)

    def _record(self, results: list[PushResult[PendingChange]]) -> bool:
        done = []
        with self._workspace.store.transaction():
            for result in results:
                if isinstance(result.receipt, Pushed):
                    done.append((result.pending, result.receipt))
                    self.outdated |= not isinstance(result.pending.change, Retag)
                else:
                    self.outdated = True
                    self._record_failure(result)
            lines = self._workspace.changes.lines()
            own = (
                sent_line(self._workspace.store, lines, each.item, each.key, each.change, pushed)
                for each, pushed in done
            )
            self._workspace.changes.log.add(filter(None, own))
        if done:
            self._confirm(done)
        self._left -= len(results)
        self._workspace.context.report(Phase.PROCESSING, done=len(done), left=self._left)
        self.cut_short |= self._workspace.context.should_yield()
        return not self.cut_short

    def _confirm(self, done: list[tuple[PendingChange, Pushed]]) -> None:
        self._new_failures_in_a_row = 0
        with tracing.span("commit").items(pending.item.id for pending, _ in done):
            self._sender.confirm(done)
        for change in (pending.change for pending, _ in done):
            if isinstance(change, Create | Update) and change.body and change.body.note:
                change.body.note = ""

    def _record_failure(self, result: PushResult[PendingChange]) -> None:
        workspace = self._workspace
        item = result.pending.item
        change = result.pending.change
        match result.receipt:
            case Gone() if not isinstance(change, Create):
                workspace.store.remote.remove(result.pending.key, [item.id])
            case Stale() | Gone():
                self._postpone(result, Transient(msg("The service's version has just changed.")))
            case Failed(error=FileChanged()):
                workspace.request_rescan()
            case Failed(error=Unconfirmed() as error) if isinstance(change, Create):
                when = self._pusher.unconfirmed.next_look(change.id)  # waiting uses up no tries
                workspace.store.postpone(item, item.attempts or 1, when, str(error))
            case Failed(error=PartlySent() as error):  # the file stays, as an edit of that version
                workspace.store.outgoing.intend([(item, f"{result.pending.sent} {error.version}")])
                self._postpone(result, error)
            case Failed(error=error):
                self._postpone(result, error)

    def _postpone(self, result: PushResult[PendingChange], error: ItemRejected | Transient) -> None:
        workspace = self._workspace
        workspace.context.check_halt()  # a halt disconnects, which is no item's fault
        workspace.postpone(result.pending.item, error)
        if result.broke_request and not result.pending.item.attempts:
            self._new_failures_in_a_row += 1
