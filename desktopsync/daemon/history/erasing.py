"""Purges old changes, and counts what an erase would lose for good."""

import os
from collections import defaultdict
from contextlib import closing, suppress
from itertools import islice

import msgspec

from desktopsync.core.errors import BadInput, EngineGone
from desktopsync.core.history import Purged
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content
from desktopsync.core.status import Errand, Snapshot, TaskStatus
from desktopsync.core.tasks import State
from desktopsync.daemon.history.logs import FoundChange, Logs, whole_path
from desktopsync.engine.account import LiveAccount
from desktopsync.engine.engine import Engine
from desktopsync.jobs.census import count_items
from desktopsync.mirror.folder import RECORDS, REMOVED

_BATCH = 2000


class _Recorded(msgspec.Struct):
    """What is needed of a line in a list of only copies."""

    path: str
    struck: bool = False


class Erasing:
    def __init__(self, engine: Engine, logs: Logs) -> None:
        self._engine = engine
        self._logs = logs

    def only_copies(self, name: str) -> int:
        """A copy that is out of reach counts as it last did."""
        known = {account.name: account.only_copies for account in self._engine.reports.accounts()}
        return sum(
            known[account.name] if self._logs.trouble(account) else _only_copies(account)
            for account in self._logs.accounts(name)
        )

    def purge(self, ids: list[str], dry_run: bool = False) -> Purged:
        changes = self._logs.find(ids)
        for change in changes:
            if change.summary.needs_review:
                raise BadInput(
                    msg("The change {id} needs review, so it is not purged.", id=change.summary.id),
                    remedy=msg("If it was meant, dismiss it first."),
                )
        before = _kept(changes)
        if dry_run:
            return before
        by_source = defaultdict(list)
        for change in changes:
            by_source[change.account.name, change.service].append(change.summary.id)
        for (name, service), own in by_source.items():
            self._finish(self._engine.run_job(name, service, Errand("purge", changes=tuple(own))))
        after = _kept(changes)
        return Purged(before.files - after.files, before.size - after.size)

    def _finish(self, task: TaskStatus) -> None:
        """One that cannot run now is cancelled, so that nothing is erased later, unexpected."""
        seen = Snapshot()
        with closing(self._engine.reports.follow()) as updates:
            for update in filter(None, updates):
                seen.apply(update)
                now = seen.queue.get(task.id) or next(t for t in seen.history if t.id == task.id)
                if now.state is State.COMPLETED:
                    return
                if now.state in (State.QUEUED, State.RUNNING):
                    continue
                if not now.state.finished:
                    self._engine.cancel_task(task.id)
                if now.error:
                    raise now.error.as_error()
                raise BadInput(
                    msg("The purge in {name} was stopped before its end.", name=task.account),
                    remedy=msg("Resume the account if it is paused, and purge again."),
                )
        raise EngineGone(msg("The sync engine is not running."))


def _kept(changes: list[FoundChange]) -> Purged:
    """A purge erases nothing outside Removed/, such as mail that is still in Trash."""
    sizes = {}
    for change in changes:
        removed = whole_path(change.account, REMOVED) + os.sep
        lines = change.index.every_line(change.summary)
        while batch := list(islice(lines, _BATCH)):
            for file in change.old_files(batch):
                if file.startswith(removed):
                    with suppress(OSError):
                        sizes[file] = os.path.getsize(file)
    return Purged(len(sizes), sum(sizes.values()))


def _only_copies(account: LiveAccount) -> int:
    """Removed/ is counted as it lies, since an older copy has no list of it."""
    root = account.path
    removed = sum(len(names) for _, _, names in os.walk(root / REMOVED))
    if account.config.is_archive:
        return removed + sum(count_items(root, content) for content in Content)
    in_place: set[str] = set()
    for record in (root / RECORDS).glob("only-copies.*.jsonl"):
        with record.open("rb") as lines:
            for text in lines:
                with suppress(ValueError):
                    line = msgspec.json.decode(text, type=_Recorded)
                    if not line.path.startswith(f"{REMOVED}/"):
                        (in_place.discard if line.struck else in_place.add)(line.path)
    return len(in_place) + removed
