"""Asks the planner about every item that was touched here, and has its answers carried out."""

from collections import defaultdict
from collections.abc import Container
from contextlib import closing

from desktopsync.core.errors import FileChanged, ItemRejected
from desktopsync.core.messages import msg
from desktopsync.core.plan import Action, Send, Step
from desktopsync.core.source import Source, Writable
from desktopsync.core.status import Conflict
from desktopsync.state.rows import Hold, Item
from desktopsync.sync.layouts.copy import Copy
from desktopsync.sync.layouts.layout import GUARD_QUESTIONS
from desktopsync.sync.layouts.sender import Harm, NewFolder, NotYet, PendingChange
from desktopsync.sync.push.guard import MassChangeGuard, question, suspicion
from desktopsync.sync.push.upload import Upload

_BATCH = 10_000
_OVERWRITES_PER_THREAD = 8
HARMS: tuple[Harm, ...] = ("delete", "overwrite")


class Outbox:
    """For one slice."""

    def __init__(self, source: Source, copy: Copy) -> None:
        assert isinstance(source, Writable)
        self.sender = copy.sender
        self.upload = Upload(source, copy.workspace, self.sender)
        self._source = source
        self._copy = copy
        self._outgoing = copy.store.outgoing
        self._folders_made: set[tuple[str, ...]] = set()
        self._awaiting_folder: dict[tuple[str, ...], list[Item]] = defaultdict(list)
        """By the folder that they wait for."""
        self._suspects: dict[str, list[Item]] = defaultdict(list)
        """By the kind of question."""
        self._acted = False

    def run(self, keys: Container[int], *, scanned_at: float, paired: bool) -> bool:
        """One round, of at most one change per item. Returns whether another is needed."""
        copy = self._copy
        guards = {harm: MassChangeGuard(self._copy.workspace, harm) for harm in HARMS}
        self._acted = self.upload.cut_short = False
        self._suspects.clear()
        self.sender.begin_round()
        for items in self._outgoing.touched(_BATCH, copy.context.clock.now()):
            copy.context.check_halt()
            changes = []
            items = [item for item in items if item.collection in keys or item.version is None]
            for pending in self._changes_for(items, scanned_at):
                if pending.key not in keys or (pending.after_downloads and not paired):
                    continue
                if pending.harm and not pending.item.approved:
                    guards[pending.harm].changes.append(pending)
                else:
                    changes.append(pending)
            self._send(changes)
            if self.upload.cut_short:
                return True
        questions = [self._release(guard) for guard in guards.values()]
        if paired and (found := [i for i in self._outgoing.newcomers() if i.hold is Hold.FOUND]):
            self._suspects[Hold.FOUND.value] = found
        for kind, held in self._suspects.items():
            asked = question(copy.workspace, kind, held, [(item, item.directory) for item in held])
            questions.append(self._ask(asked, held))
        copy.store.facts.put(GUARD_QUESTIONS, list(filter(None, questions)))
        return self._acted

    def pending(self, item: Item, send: Send, step: Step) -> PendingChange | None:
        if pending := self.sender.pending(item, send, step):
            self._source.check(self._copy.workspace.collections[pending.key], pending.change)
        return pending

    def _changes_for(self, items: list[Item], scanned_at: float) -> list[PendingChange]:
        copy = self._copy
        changes = []
        idle = []
        local: dict[Action, list[Item]] = defaultdict(list)
        settle_s = copy.context.settings.sync.settle_s
        self.sender.prepare(items)
        with copy.store.transaction():
            for item in items:
                if item.hold is Hold.FOUND and item.name:
                    continue
                # It may have been on its way to a directory that the scan had passed already.
                if item.lost_at and (sure_at := item.lost_at + settle_s) > scanned_at:
                    copy.workspace.request_rescan(sure_at)
                    idle.append(item)
                elif (
                    step := copy.layout.step(item)
                ).action is not Action.NOTHING or not step.sends:
                    local[step.action].append(item)
                elif kind := suspicion(copy.workspace, item, step):
                    self._suspects[kind].append(item)
                elif pending := self._try(item, step, idle):
                    changes.append(pending)
            self._outgoing.reset_attempts(idle)
            clean = local[Action.NOTHING] + local[Action.DOWNLOAD] + local[Action.FORGET]
            self.sender.mark_clean(clean)
        self._make_folders()
        made, missed = copy.layout.apply(local[Action.ARRANGE]) if local[Action.ARRANGE] else (0, 0)
        if missed:
            copy.workspace.request_rescan()
        self._acted |= bool(made) or any(item.moved or item.lost_at for item in clean)
        return changes

    def _try(self, item: Item, step: Step, idle: list[Item]) -> PendingChange | None:
        try:
            if pending := self.pending(item, step.sends[0], step):
                return pending
        except NewFolder as needed:
            if needed.path not in self._folders_made:
                self._awaiting_folder[needed.path].append(item)
                return None
            if not self.upload.outdated:
                self._copy.workspace.postpone(item, _unlisted(needed.path))
                return None
        except NotYet:
            pass
        except FileChanged:
            self._copy.workspace.request_rescan()
        except ItemRejected as error:
            self._copy.workspace.postpone(item, error)
            return None
        idle.append(item)
        return None

    def _make_folders(self) -> None:
        """Their items go in a later round, once the folders are listed."""
        copy = self._copy
        awaiting = self._awaiting_folder
        self._awaiting_folder = defaultdict(list)
        if not awaiting:
            return
        assert isinstance(self._source, Writable)
        with closing(self._source.make_folders(sorted(awaiting))) as answers:
            for path, refusal in answers:
                with copy.store.transaction():
                    if refusal:
                        for item in awaiting[path]:
                            copy.workspace.postpone(item, refusal)
                    else:
                        self._outgoing.reset_attempts(awaiting[path])
                        self._folders_made.add(path)
                        self._acted = self.upload.outdated = True
                copy.context.check_halt()
                if copy.context.should_yield():
                    self.upload.cut_short = True
                    break

    def _send(self, changes: list[PendingChange]) -> None:
        """What the service has is kept first, a few files at a time, so that both get on."""
        self._acted |= bool(changes)
        upload = self.upload
        size = _OVERWRITES_PER_THREAD * self._source.concurrency
        final = {"overwrite"} if self._copy.workspace.spec.has_trash else {"overwrite", "delete"}
        if harmless := [pending for pending in changes if pending.harm not in final]:
            upload.run(harmless)
        overwrites = [pending for pending in changes if pending.harm in final]
        for some in (overwrites[at : at + size] for at in range(0, len(overwrites), size)):
            if upload.cut_short:
                break
            kept = self.sender.keep_versions(self._source, some)
            upload.outdated |= len(kept) < len(some)
            upload.run(kept)
            upload.cut_short |= self._copy.context.should_yield()

    def _release(self, guard: MassChangeGuard) -> Conflict | None:
        """Send what may go. Returns the question about the rest, unless it has been answered."""
        free, held = guard.split()
        harm = [(pending.item, part) for pending in free if (part := guard.part(pending))]
        self._outgoing.note_harm(harm, self._copy.context.clock.now())
        self._send(free)
        self._outgoing.suspects.mark(
            (pending.item for pending in held if pending.item.lost_at), "missing"
        )
        return self._ask(guard.question(held), [pending.item for pending in held]) if held else None

    def _ask(self, asked: Conflict, items: list[Item]) -> Conflict | None:
        self._outgoing.reset_attempts(items)
        match self._copy.context.answers.get(asked.id):
            case None:
                return asked
            case "local":
                self.sender.approve(items)
                self._outgoing.suspects.clear(items)
            case _:
                self.sender.undo(items)
        self._acted = True
        return None


def _unlisted(path: tuple[str, ...]) -> ItemRejected:
    return ItemRejected(
        msg("The server does not list {names} after making it.", names="/".join(path)),
        remedy=msg("Move the message to a folder that it does list."),
    )
