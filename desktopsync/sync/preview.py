"""What a pass would do now. It lists and scans as a pass does, and then changes nothing."""

from collections import Counter
from itertools import chain

from desktopsync.core.errors import FileChanged, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.plan import Action, Send, Step
from desktopsync.core.source import Source
from desktopsync.core.status import Intent, PlannedChange, Preview
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.rows import NEW, Item
from desktopsync.sync.context import SyncContext
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.opening import open_copy
from desktopsync.sync.layouts.sender import NewFolder, NotYet
from desktopsync.sync.push.guard import MassChangeGuard, suspicion
from desktopsync.sync.push.outbox import HARMS, Outbox
from desktopsync.sync.remote_scan import RemoteScan

_MOST_LISTED = 200
_BATCH = 1000
_WAITS = {
    "backup": msg("waits for your yes: it seems to come from an older backup"),
    "damage": msg("waits for your yes: it may be damaged"),
}
_ACTIONS = {
    Action.DOWNLOAD: Intent.DOWNLOAD,
    Action.REPLACE: Intent.DOWNLOAD,
    Action.ARRANGE: Intent.ARRANGE,
    Action.RETIRE: Intent.RETIRE,
    Action.RECONCILE: Intent.CONFLICT,
}
_SENDS = {
    Send.CREATE: Intent.UPLOAD,
    Send.UPDATE: Intent.OVERWRITE,
    Send.RETAG: Intent.RETAG,
    Send.RELOCATE: Intent.MOVE,
    Send.DISCARD: Intent.TRASH,
}


def rehearse(
    folder: AccountFolder,
    service: str,
    source: Source,
    context: SyncContext,
    remote_scan: RemoteScan,
) -> Preview:
    with open_copy(folder, service, context) as copy:
        copy.layout.recover()
        while not remote_scan.update(copy, source, context) or not copy.layout.process_listing():
            remote_scan.expire()
        if remote_scan.failure:
            raise remote_scan.failure
        with copy.store.rolled_back():
            copy.layout.scan(thorough=False)
            return _Plan(copy, source, remote_scan).read()


class _Plan:
    def __init__(self, copy: Copy, source: Source, remote_scan: RemoteScan) -> None:
        self._copy = copy
        self._remote_scan = remote_scan
        self._outbox = Outbox(source, copy) if copy.workspace.sending else None
        self._guards = {harm: MassChangeGuard(copy.workspace, harm) for harm in HARMS}
        self._counts: Counter[Intent] = Counter()
        self._changes: list[PlannedChange] = []
        self._folders: set[tuple[str, ...]] = set()
        self._suspects = 0

    def read(self) -> Preview:
        store = self._copy.store
        keys = self._remote_scan.chosen
        whole = self._remote_scan.only is None
        others = chain(
            store.wanted(keys, float("inf"), _BATCH),
            store.changed(_BATCH),
            [store.vanished(-1)] if whole else [],
        )
        touched: set[tuple[int, str]] = set()
        if self._outbox:
            for items in store.outgoing.touched(_BATCH):
                self._outbox.sender.prepare(items)
                for item in items:
                    touched.add((item.collection, item.id))
                    if item.collection in keys or (whole and item.collection == NEW):
                        self._consider(item)
        for item in chain.from_iterable(others):
            if (item.collection, item.id) not in touched:
                self._consider(item)
        for problem in self._copy.layout.problems():
            if not problem.id:  # one with an id has been sent already
                self._add(Intent.REFUSED, problem.item, problem.cause)
        guards = self._guards.values()
        held = sum(bool(guard.part(change)) for guard in guards for change in guard.split()[1])
        return Preview(
            counts=dict(self._counts), changes=self._changes, braked=held + self._suspects
        )

    def _consider(self, item: Item) -> None:
        step = self._copy.layout.step(item)
        if intent := _ACTIONS.get(step.action):
            self._add(intent, item.shown if item.directory or item.place else step.place)
        kind = suspicion(self._copy.workspace, item, step)
        self._suspects += bool(kind)
        for send in step.sends:
            intent = Intent.MAKE_FOLDER if item.shown.endswith("/") else _SENDS[send]
            if kind:
                self._add(intent, item.shown, _WAITS[kind])
            else:
                self._consider_sending(item, send, step, intent)

    def _consider_sending(self, item: Item, send: Send, step: Step, intent: Intent) -> None:
        assert self._outbox
        try:
            if not (pending := self._outbox.pending(item, send, step)):
                return
            if pending.harm and not item.approved:
                self._guards[pending.harm].changes.append(pending)
            intent = Intent.TRASH if pending.harm == "delete" else intent
        except NewFolder as needed:
            if needed.path not in self._folders:
                self._folders.add(needed.path)
                self._add(Intent.MAKE_FOLDER, "/".join(needed.path))
        except (NotYet, FileChanged):
            pass
        except ItemRejected as error:
            self._add(Intent.REFUSED, item.shown, str(error))
            return
        self._add(intent, item.shown, self._outbox.sender.detail(item, send, step))

    def _add(self, intent: Intent, path: str, detail: str = "") -> None:
        self._counts[intent] += 1
        if self._counts[intent] <= _MOST_LISTED:
            self._changes.append(PlannedChange(intent, path.removesuffix("/"), detail))
