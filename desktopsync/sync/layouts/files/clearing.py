"""Clears the way for files and directories. Nothing that stands there is overwritten."""

import os
import time
from collections.abc import Iterable, Iterator
from itertools import count

from msgspec.structs import replace

from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.names import is_temporary, marked_name
from desktopsync.state.rows import NEW, Item, Move, Notice
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.workspace import Workspace


def carried(item: Item, target: str, *, moved: bool = False) -> Move:
    """A rename of its file, which keeps any edit."""
    directory, _, name = target.rpartition("/")
    move = Move(
        item.collection, item.id, item.path, directory, name, item.digest, item.base_version
    )
    touched = moved or item.edited is not None
    return replace(
        move, spot=item.spot, stamp=item.stamp, edited=item.edited, moved=moved, touched=touched
    )


class PathClearer:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def clear(self, directories: Iterable[str], files: Iterable[str] = ()) -> bool:
        """Returns whether anything was in the way.

        An item that is on its way elsewhere steps aside, and so does what is yet to be sent,
        unless it seems to come from a backup. Any other file goes to Removed/.
        """
        exists = self._workspace.executor.exists
        needed = {level for directory in set(directories) for level in levels(directory)[1:]}
        # A link counts as in the way, since it may lead out of the account's folder.
        blockers = [path for path in needed if not self._is_directory(path) and exists(path)]
        blockers = [path for path in blockers if set(levels(path)[:-1]).isdisjoint(blockers)]
        gone = set(blockers)
        blockers += [path for path in files if exists(path) and gone.isdisjoint(levels(path))]
        if not blockers:
            return False
        for path in set(filter(self._is_unsent, blockers)):
            for owner in filter(None, map(self.owner, self._files_at(path))):
                self._workspace.store.outgoing.lose(owner, time.time())
            self.step_aside(path)
            blockers.remove(path)
        paths = [path for blocker in blockers for path in self._files_at(blocker)]
        suspects = [owner for owner in map(self.owner, paths) if owner and owner.collection == NEW]
        self.retire([], map(self._eviction, paths))
        self._workspace.store.outgoing.drop(suspects)
        for blocker in blockers:
            if self._is_directory(blocker):
                for directory, _, _ in os.walk(self._workspace.at(blocker), topdown=False):
                    os.rmdir(directory)
        return True

    def retire(self, items: list[Item], others: Iterable[Move] = ()) -> tuple[int, int]:
        """Returns the moves made and missed."""
        taken: set[str] = set()
        moves = [*map(self._retirement, items), *others]
        moves = [m if m.version is not None else self._unique(m, taken) for m in moves]
        done = self._workspace.executor.commit(moves, stale=False)
        return len(done), len(moves) - len(done)

    def set_aside(self, items: list[Item]) -> None:
        """Retire files that are never to be deleted from Removed/."""
        self.retire(
            [], [replace(self._workspace.retirement(item), precious=True) for item in items]
        )

    def withdraw(self, items: list[Item]) -> None:
        """Retire the files whose changes the person has said no to. That is no conflict."""
        self.retire([], [replace(self._retirement(item), notice=None) for item in items])

    def step_aside(self, path: str) -> None:
        """Under a name of its own, it is sent as something new."""
        workspace = self._workspace
        start, extension = os.path.splitext(path)
        for number in count(1):
            mark = time.strftime("conflict %Y-%m-%d") + (f" {number}" if number > 1 else "")
            if not workspace.executor.exists(aside := f"{start} ({mark}){extension}"):
                break
        workspace.disk.rename(workspace.at(path), workspace.at(aside))
        workspace.disk.flush([os.path.dirname(workspace.at(path))])
        workspace.request_rescan()

    def _is_unsent(self, path: str) -> bool:
        if not self._workspace.sending or os.path.islink(self._workspace.at(path)):
            return False
        files = [file for file in self._files_at(path) if not is_temporary(os.path.basename(file))]
        owners = filter(None, map(self.owner, files))
        suspects = self._workspace.store.outgoing.suspects
        return bool(files) and all(o.collection == NEW and not suspects.reason(o) for o in owners)

    def owner(self, path: str) -> Item | None:
        """On some disks the same file answers to other capitals."""
        directory, _, name = path.rpartition("/")
        for item in self._workspace.store.named_like(directory, name):
            own = self._workspace.at(item.path)
            if item.name == name or (
                os.path.exists(own) and os.path.samefile(own, self._workspace.at(path))
            ):
                return item
        return None

    def _retirement(self, item: Item) -> Move:
        move = self._workspace.retirement(item)
        edited = digest_of(self._workspace.at(move.origin)) != item.digest
        # Without a base version it is the person's own file, however faithfully it was sent.
        move = replace(move, precious=edited or not item.base_version)
        if not (self._workspace.sending and edited):
            return move
        gone = item.version is None and item.collection != NEW
        return replace(move, notice=Notice(item.path, "deleted" if gone else "edited", "remote"))

    def _eviction(self, path: str) -> Move:
        directory, _, name = path.rpartition("/")
        item = self.owner(path)
        if item and item.version is not None and item.version == item.base_version:
            aside = marked_name("moving", f"{item.collection} {item.id}", folder=True)
            return carried(item, f"{self._workspace.top}/{aside}")
        # A new file was never sent, whatever is known of its content.
        own = item if item and item.collection != NEW else Item.untracked(directory, name)
        return replace(self._retirement(own), id=(item or own).id)

    def _unique(self, move: Move, taken: set[str]) -> Move:
        """In Removed/, a later version gets the time in its name, and so does a directory."""
        stamp = time.strftime("%Y-%m-%d %H%M%S")
        directory = ""
        for part in move.directory.split("/"):
            directory = f"{directory}/{part}" if directory else part
            if directory.casefold() in taken or os.path.isfile(self._workspace.at(directory)):
                directory = f"{directory} (folder)"
            taken.add(f"{directory}/".casefold())
        name = move.name
        number = 0
        while {(path := f"{directory}/{name}".casefold()), f"{path}/"} & taken or (
            self._workspace.executor.exists(f"{directory}/{name}")
        ):
            number += 1
            start, extension = os.path.splitext(move.name)
            name = f"{start} ({stamp}{f' {number}' if number > 1 else ''}){extension}"
        taken.add(path)
        return replace(move, directory=directory, name=name)

    def _is_directory(self, path: str) -> bool:
        whole = self._workspace.at(path)
        return os.path.isdir(whole) and not os.path.islink(whole)

    def _files_at(self, path: str) -> Iterator[str]:
        if self._is_directory(path):
            for name in os.listdir(self._workspace.at(path)):
                yield from self._files_at(f"{path}/{name}")
        else:
            yield path
