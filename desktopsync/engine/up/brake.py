"""Holds back what destroys much, or may be nobody's edit, until the person says yes."""

import hashlib
from collections import Counter

from desktopsync.core import words
from desktopsync.core.model import DRAFT
from desktopsync.core.plan import Step
from desktopsync.core.status import Conflict
from desktopsync.engine.copy import Copy
from desktopsync.engine.up.sender import Harm, Job
from desktopsync.state.outgoing import FOUND
from desktopsync.state.rows import Item, split_tags

_EXAMPLES = 10
_OVERWRITES = "/"  # starts the parts that are collections, as it starts no directory
_QUESTIONS = {
    "delete": "{} would go to the service's trash, from {}. Send that, or bring them back?",
    "overwrite": "{} would be overwritten on the service, in {}. Send the changes, or move the"
    " changed files to Removed and bring back the service's?",
    FOUND: "The sync state had to be rebuilt, and the service lacks {} in {}. They may have been"
    " deleted or renamed there. Send them, or move them to Removed?",
    "backup": "An older backup seems to have been put back here. It would change {} on the"
    " service, in {}. Send these changes, or undo them and keep what the service has now?",
    "damage": "The content of {} changed although nobody seems to have saved it, in {}. That can"
    " mean a failing disk. Send it anyway, or undo it and keep what the service has now?",
}


def suspicion(copy: Copy, item: Item, step: Step) -> str | None:
    """The kind of question that all its changes wait for, if they may be nobody's edits."""
    reason = copy.store.outgoing.suspects.reason(item) if step.sends else None
    if reason == "missing":
        return None if item.lost_at else "backup"
    return reason


class Brake:
    """For all the jobs of one kind of harm that one round finds."""

    def __init__(self, copy: Copy, harm: Harm) -> None:
        self.jobs: list[Job] = []
        self._copy, self._harm = copy, harm

    def part(self, job: Job) -> str | None:
        """What "most" is measured against. Emptying any folder counts."""
        return job.directory if self._harm == "delete" else f"{_OVERWRITES}{job.key}"

    def split(self) -> tuple[list[Job], list[Job]]:
        """Those that may go, and those that wait."""
        if not self.jobs:
            return [], []
        copy, settings = self._copy, self._copy.turn.settings.sync
        since, items = copy.turn.clock.now() - settings.brake_s, (job.item for job in self.jobs)
        due = Counter(filter(None, map(self.part, self.jobs)))
        recent = copy.store.outgoing.recent_harm(since, besides=items)
        mine = self._harm == "overwrite"
        hit = due + Counter({p: n for p, n in recent.items() if p.startswith(_OVERWRITES) == mine})
        if due and hit.total() > settings.brake_items:
            return [], self.jobs
        still_there = Counter(
            job.directory
            for job in self.jobs
            if job.item.name and job.item.directory == job.directory
        )
        most: set[str | None] = {p for p in due if self._is_most(p, hit[p], still_there[p])}
        if len(self.jobs) == 1 and DRAFT in split_tags(self.jobs[0].item.tags or ""):
            most = set()  # a mail program deletes its one draft whenever it sends it
        # The last of many that went missing may be those that a backup lacks.
        suspects = copy.store.outgoing.suspects
        most |= {self.part(j) for j in self.jobs if j.suspect or suspects.reason(j.item)}
        most |= {None} if most else set()
        return (
            [job for job in self.jobs if self.part(job) not in most],
            [job for job in self.jobs if self.part(job) in most],
        )

    def question(self, held: list[Job]) -> Conflict:
        counted = [(j.item, j.directory or j.item.directory) for j in held if self.part(j)]
        return question(self._copy, self._harm, [job.item for job in held], counted)

    def _is_most(self, part: str, hit: int, still_there: int) -> bool:
        local = self._copy.store.local
        if self._harm == "delete":
            return hit > local.count_in(part) - still_there
        return hit > 1 and 2 * hit > local.count_of(int(part.removeprefix(_OVERWRITES)))


def question(copy: Copy, kind: str, held: list[Item], counted: list[tuple[Item, str]]) -> Conflict:
    """`counted` are the ones to speak of, each with its folder."""
    mark = hashlib.sha256(f"{copy.name} {kind}".encode())
    for item in held:
        mark.update(f"{item.collection} {item.id} {item.edited!r}\0".encode())
    folders = Counter(folder for _, folder in counted)
    folder, others = folders.most_common(1)[0][0], len(folders) - 1
    where = f"{folder} and {words.count(others, 'other folder')}" if others else folder
    return Conflict(
        id=f"b{mark.hexdigest()[:6]}",
        kind="brake",
        path=folder,
        message=_QUESTIONS[kind].format(words.count(len(counted), "item"), where),
        choices=("local", "remote"),
        examples=tuple(_example(copy, item) for item, _ in counted[:_EXAMPLES]),
    )


def _example(copy: Copy, item: Item) -> str:
    """The name of a message's file says nothing to a person."""
    title = copy.title(item.path) if item.name else ""
    return f"{item.directory}: {title}" if title else item.shown
