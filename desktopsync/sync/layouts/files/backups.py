"""Tells files that were put back from an older backup, or damaged, from files that were edited."""

import hashlib
import os
from collections import Counter
from contextlib import suppress
from itertools import chain

from desktopsync.mirror.disk import stamp_of
from desktopsync.state.rows import NEW, Item
from desktopsync.state.suspects import Reason
from desktopsync.sync.layouts import backups
from desktopsync.sync.layouts.backups import stamp_parts
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.workspace import Workspace

_FEWEST_COPIED = 3
"""An editor may save a file or two that nobody has changed."""
_EMPTY = hashlib.sha256().digest()
"""A file manager makes every new document empty, and under the same name."""
_SAVING_S = 2
"""How long an editor may take to put a file that it has written in its place."""


def has_size_and_time(stamp: str | None, stat: os.stat_result) -> bool:
    return stamp_parts(stamp)[:2] == stamp_parts(stamp_of(stat))[:2]


def judge_content(workspace: Workspace, item: Item, path: str, digest: bytes) -> Reason | None:
    """Of a file whose content has just been found changed. `item` is as it was before."""
    suspects = workspace.store.outgoing.suspects
    reason = None
    if digest and digest != item.digest:
        with suppress(OSError):
            reason = _reason(workspace, item, path, digest)
    suspects.clear([item])
    if reason:
        suspects.mark([item], reason)
    return reason


def _reason(workspace: Workspace, item: Item, path: str, digest: bytes) -> Reason | None:
    stat = os.lstat(workspace.at(path))
    if workspace.store.outgoing.earlier.had(digest, path, item.id):
        return "backup"
    if has_size_and_time(item.stamp, stat):
        return "damage"
    was = int(stamp_parts(item.stamp)[1] or 0) / 1e9
    return "backup" if backups.is_older(workspace, stat, was) else None


class Signs:
    """Gathers what one scan sees. Each method takes an item as it was before."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._outgoing = workspace.store.outgoing
        self.since = self._outgoing.earlier.last_change()
        self._untouched: Counter[str] = Counter()
        self._copied: Counter[str] = Counter()
        self._copied_at = 0.0
        self._thinned: set[str] = set()
        self._new: set[str] = set()
        self._found = False

    def untouched(self, directory: str) -> None:
        self._untouched[directory] += 1

    def unchanged(self, item: Item, stat: os.stat_result) -> None:
        """Its content is the same."""
        if backups.was_copied(stat, item.stamp):
            self._copied[item.directory] += 1
            self._copied_at = max(self._copied_at, stat.st_ctime)
        else:
            self.untouched(item.directory)

    def changed(self, item: Item, path: str, digest: bytes) -> None:
        self._found |= judge_content(self._workspace, item, path, digest) == "backup"

    def missing(self, directory: str) -> None:
        """A file or a folder has left it."""
        self._thinned.add(directory)

    def added(self, path: str) -> None:
        self._new.add(path)

    def paired(self, newcomer: Item, item: Item) -> None:
        """A file that is renamed stays the same file. One from a backup is another."""
        with suppress(OSError):
            stat = os.lstat(self._workspace.at(newcomer.path))
            if newcomer.digest != (item.edited or item.digest):
                self.changed(item, newcomer.path, newcomer.digest)
            elif newcomer.path == item.place:
                self.unchanged(item, stat)
            elif stamp_parts(item.stamp)[2] in ("", str(stat.st_ino)):
                if self._outgoing.suspects.reason(item) == "missing":
                    self._outgoing.suspects.clear([item])
            elif self._outgoing.earlier.had(newcomer.digest, newcomer.path):
                self._suspect([item])

    def conclude(self, present: dict[str, str | None]) -> None:
        workspace = self._workspace
        outgoing = self._outgoing
        new = [item for item in outgoing.newcomers() if item.path in self._new] if self._new else []
        back = (i for i in new if i.digest != _EMPTY and outgoing.earlier.had(i.digest, i.path))
        self._suspect([item for item in back if not backups.came_from_removed(workspace, item)])
        state_at = backups.state_copied_at(workspace)
        put_back = self._mostly_copied(present) | {
            directory
            for directory in self._thinned
            if backups.is_backdated(workspace.at(directory), self.since)
        }
        if not (state_at or put_back or self._found):
            return
        # A directory that is back under its earlier name has no files that were known there.
        put_back |= {path for path in self._strange(present) if put_back & {*levels(path)}}
        backups.suspect_the_rest(workspace, lambda item: self._is_old(item, state_at, put_back))
        # A directory has to be made for the files in it that are sent.
        touched = list(chain.from_iterable(outgoing.touched(10_000)))
        free = (i for i in touched if i.name and not i.path.endswith("/"))
        needed = {d for i in free if not outgoing.suspects.reason(i) for d in levels(i.directory)}
        outgoing.suspects.clear(
            i for i in touched if i.path.endswith("/") and i.path[:-1] in needed
        )

    def _suspect(self, items: list[Item]) -> None:
        self._outgoing.suspects.mark(items, "backup")
        self._found |= bool(items)

    def _is_old(self, item: Item, state_at: float, put_back: set[str]) -> bool:
        if item.path.endswith("/"):
            return True
        is_moved = item.moved and item.path != item.place
        digest = item.edited or item.digest
        if is_moved and self._outgoing.earlier.had(digest, item.path):
            return True  # it only seemed renamed, as a copy may be given the same inode
        path = self._workspace.at(item.path)
        with suppress(OSError):
            written_at = os.lstat(path).st_mtime
            if self._copied_at and written_at > self._copied_at + _SAVING_S:
                return False  # written since, as after the copy was moved to another disk
            if written_at < state_at:
                return True
        is_new = item.collection == NEW and item.path in self._new
        return item.directory in put_back or (
            is_new and backups.is_backdated(path, self.since, _SAVING_S)
        )

    def _strange(self, present: dict[str, str | None]) -> set[str]:
        return present.keys() - self._untouched.keys() - self._copied.keys()

    def _mostly_copied(self, present: dict[str, str | None]) -> set[str]:
        """The directories whose unchanged files were written anew, with those around them."""
        if self._copied.total() < _FEWEST_COPIED:
            return set()
        copied = _with_subdirectories(self._copied)
        untouched = _with_subdirectories(self._untouched)
        tops = {top for top, n in copied.items() if n >= _FEWEST_COPIED and n > untouched[top]}
        return {
            directory
            for directory in present
            if self._copied[directory] >= self._untouched[directory]
            and not tops.isdisjoint(levels(directory))
        }


def _with_subdirectories(counts: Counter[str]) -> Counter[str]:
    totals: Counter[str] = Counter()
    for directory, count in counts.items():
        totals.update(dict.fromkeys(levels(directory), count))
    return totals
