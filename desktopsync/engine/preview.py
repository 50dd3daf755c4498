"""What a pass would do now. It lists and scans as a pass does, and then changes nothing."""

from collections import Counter
from itertools import chain

from msgspec.structs import replace

from desktopsync.core.accounts import Choice, Sending
from desktopsync.core.clock import Clock
from desktopsync.core.errors import BadInput, FileChanged, ItemRejected
from desktopsync.core.plan import Action, Send, Step
from desktopsync.core.settings import Settings
from desktopsync.core.source import Source, Writable
from desktopsync.core.status import Conflict, Intent, Keep, PlannedChange, Preview
from desktopsync.core.tasks import Phase
from desktopsync.engine.account import AccountSetup
from desktopsync.engine.copy import Copy
from desktopsync.engine.formats import open_copy
from desktopsync.engine.parts import Parts
from desktopsync.engine.survey import Survey
from desktopsync.engine.turn import Turn
from desktopsync.engine.up.brake import Brake, suspicion
from desktopsync.engine.up.outbox import HARMS, Outbox
from desktopsync.engine.up.sender import NewFolder, NotYet
from desktopsync.mirror.disk import disk_error
from desktopsync.mirror.folder import AccountFolder
from desktopsync.state.db import DISK_TROUBLE
from desktopsync.state.rows import NEW, Item, Trouble

_MOST_LISTED = 200
_BATCH = 1000
_WAITS = {
    "backup": "waits for your yes: it seems to come from an older backup",
    "damage": "waits for your yes: it may be damaged",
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


class Aside:
    """The Turn of work that has borrowed a source. It keeps no slot and reports to nobody."""

    def __init__(
        self, clock: Clock, settings: Settings, choice: Choice, sending: Sending | None
    ) -> None:
        self.clock, self.settings, self.choice, self.sending = clock, settings, choice, sending
        self.answers: dict[str, Keep] = {}

    def check_halt(self) -> None:
        pass

    def should_give_way(self) -> bool:
        return False

    def report(self, phase: Phase, **figures: float | None) -> None:
        pass

    def report_problems(self, count: int, listed: list[Trouble]) -> None:
        pass

    def report_conflicts(self, conflicts: list[Conflict]) -> None:
        pass


def preview(
    parts: Parts,
    account: AccountSetup,
    service: str,
    sending: Sending | None,
    full: bool,
    collection: str | None,
) -> Preview:
    turn = Aside(parts.clock, parts.settings(), account.config.choice(service), sending)
    folder, source, survey = account.claimed_folder(), account.source(service), Survey(collection)
    if sending and not isinstance(source, Writable):
        raise BadInput(f"{account.name} can only download.")
    survey.expire(rewind=full)
    try:
        plan = rehearse(folder, service, source, turn, survey)
    except (OSError, *DISK_TROUBLE) as error:
        raise disk_error(error, folder.root) from error
    finally:
        account.meters[service].save()
    return replace(plan, account=account.name, service=service)


def rehearse(
    folder: AccountFolder, service: str, source: Source, turn: Turn, survey: Survey
) -> Preview:
    with open_copy(folder, service, turn) as copy:
        copy.recover()
        while not survey.update(copy, source, turn) or not copy.digest_listing():
            survey.expire()
        if survey.failure:
            raise survey.failure
        with copy.store.rehearsal():
            copy.scan(thorough=False)
            return _Plan(copy, source, survey).read()


class _Plan:
    def __init__(self, copy: Copy, source: Source, survey: Survey) -> None:
        self._copy, self._survey = copy, survey
        self._outbox = Outbox(source, copy) if copy.sending else None
        self._brakes = {harm: Brake(copy, harm) for harm in HARMS}
        self._counts: Counter[Intent] = Counter()
        self._changes: list[PlannedChange] = []
        self._folders: set[tuple[str, ...]] = set()
        self._suspects = 0

    def read(self) -> Preview:
        store, keys, whole = self._copy.store, self._survey.chosen, self._survey.only is None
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
        for trouble in self._copy.complaints():
            self._add(Intent.REFUSED, trouble.item, trouble.cause)
        braked = sum(bool(b.part(job)) for b in self._brakes.values() for job in b.split()[1])
        return Preview(
            counts=dict(self._counts), changes=self._changes, braked=braked + self._suspects
        )

    def _consider(self, item: Item) -> None:
        step = self._copy.step(item)
        if intent := _ACTIONS.get(step.action):
            self._add(intent, item.shown if item.directory or item.place else step.place)
        kind = suspicion(self._copy, item, step)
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
            if not (job := self._outbox.job(item, send, step)):
                return
            if job.harm and not item.approved:
                self._brakes[job.harm].jobs.append(job)
            intent = Intent.TRASH if job.harm == "delete" else intent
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
