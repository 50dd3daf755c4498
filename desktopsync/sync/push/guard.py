"""Holds back what destroys much, or may be nobody's edit, until the person says yes."""

import hashlib
from collections import Counter

from desktopsync.core.messages import count, msg
from desktopsync.core.model import DRAFT
from desktopsync.core.plan import Step
from desktopsync.core.status import Conflict
from desktopsync.state.rows import Hold, Item, split_tags
from desktopsync.sync.layouts.sender import Harm, PendingChange
from desktopsync.sync.layouts.workspace import Workspace

_EXAMPLES = 10
_OVERWRITES = "/"  # starts the parts that are collections, as it starts no directory


def suspicion(workspace: Workspace, item: Item, step: Step) -> str | None:
    """The kind of question that all its changes wait for, if they may be nobody's edits."""
    reason = workspace.store.outgoing.suspects.reason(item) if step.sends else None
    if reason == "missing":
        return None if item.lost_at else "backup"
    return reason


class MassChangeGuard:
    """For all the changes of one kind of harm that one round finds."""

    def __init__(self, workspace: Workspace, harm: Harm) -> None:
        self.changes: list[PendingChange] = []
        self._workspace = workspace
        self._harm = harm

    def part(self, pending: PendingChange) -> str | None:
        """What "most" is measured against. Emptying any folder counts."""
        return pending.directory if self._harm == "delete" else f"{_OVERWRITES}{pending.key}"

    def split(self) -> tuple[list[PendingChange], list[PendingChange]]:
        """Those that may go, and those that wait."""
        if not self.changes:
            return [], []
        workspace = self._workspace
        settings = self._workspace.context.settings.sync
        since = workspace.context.clock.now() - settings.brake_s
        items = (pending.item for pending in self.changes)
        due = Counter(filter(None, map(self.part, self.changes)))
        recent = workspace.store.outgoing.recent_harm(since, besides=items)
        mine = self._harm == "overwrite"
        hit = due + Counter({p: n for p, n in recent.items() if p.startswith(_OVERWRITES) == mine})
        if due and hit.total() > settings.brake_items:
            return [], self.changes
        still_there = Counter(
            pending.directory
            for pending in self.changes
            if pending.item.name and pending.item.directory == pending.directory
        )
        most: set[str | None] = {p for p in due if self._is_most(p, hit[p], still_there[p])}
        if len(self.changes) == 1 and DRAFT in split_tags(self.changes[0].item.tags or ""):
            most = set()  # a mail program deletes its one draft whenever it sends it
        # The last of many that went missing may be those that a backup lacks.
        suspects = workspace.store.outgoing.suspects
        most |= {self.part(c) for c in self.changes if c.suspect or suspects.reason(c.item)}
        most |= {None} if most else set()
        return (
            [pending for pending in self.changes if self.part(pending) not in most],
            [pending for pending in self.changes if self.part(pending) in most],
        )

    def question(self, held: list[PendingChange]) -> Conflict:
        counted = [(c.item, c.directory or c.item.directory) for c in held if self.part(c)]
        return question(self._workspace, self._harm, [pending.item for pending in held], counted)

    def _is_most(self, part: str, hit: int, still_there: int) -> bool:
        local = self._workspace.store.local
        if self._harm == "delete":
            return hit > local.count_in(part) - still_there
        return hit > 1 and 2 * hit > local.count_of(int(part.removeprefix(_OVERWRITES)))


def question(
    workspace: Workspace, kind: str, held: list[Item], counted: list[tuple[Item, str]]
) -> Conflict:
    """`counted` are the ones to speak of, each with its folder."""
    mark = hashlib.sha256(f"{workspace.name} {kind}".encode())
    for item in held:
        mark.update(f"{item.collection} {item.id} {item.edited!r}\0".encode())
    folders = Counter(folder for _, folder in counted)
    folder = folders.most_common(1)[0][0]
    others = len(folders) - 1
    where = folder
    if others:
        where = msg("{folder} and {others}", folder=folder, others=count(others, "other folder"))
    is_final = kind == "delete" and not workspace.spec.has_trash
    return Conflict(
        id=f"b{mark.hexdigest()[:6]}",
        kind="brake",
        path=folder,
        message=_wording("erase" if is_final else kind, len(counted), where),
        choices=("local", "remote"),
        examples=tuple(_example(workspace, item) for item, _ in counted[:_EXAMPLES]),
    )


def _wording(kind: str, number: int, where: str) -> str:
    questions = {
        "delete": msg(
            "{items} would go to the service's trash, from {where}. Send that, or bring them back?",
            items=count(number, "item"),
            where=where,
        ),
        "erase": msg(
            "{items} would be deleted on the service, from {where}. It has no trash, so the only"
            " copy would be in Removed on this computer. Send that, or bring them back?",
            items=count(number, "item"),
            where=where,
        ),
        "overwrite": msg(
            "{items} would be overwritten on the service, in {where}. Send the changes, or move the"
            " changed files to Removed and bring back the service's?",
            items=count(number, "item"),
            where=where,
        ),
        Hold.FOUND.value: msg(
            "The sync state had to be rebuilt, and the service lacks {items} in {where}. They may"
            " have been deleted or renamed there. Send them, or move them to Removed?",
            items=count(number, "item"),
            where=where,
        ),
        "backup": msg(
            "An older backup seems to have been put back here. It would change {items} on the"
            " service, in {where}. Send these changes, or undo them and keep what the service has"
            " now?",
            items=count(number, "item"),
            where=where,
        ),
        "damage": msg(
            "The content of {items} changed although nobody seems to have saved it, in {where}."
            " That can mean a failing disk. Send it anyway, or undo it and keep what the service"
            " has now?",
            items=count(number, "item"),
            where=where,
        ),
    }
    return questions[kind]


def _example(workspace: Workspace, item: Item) -> str:
    """The name of a message's file says nothing to a person."""
    title = workspace.title(item.path) if item.name else ""
    return f"{item.directory}: {title}" if title else item.shown
