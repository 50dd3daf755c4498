"""Brings the local view of a tree of files up to date. It changes no file."""

import os
import stat as modes
import time
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from desktopsync.core.messages import msg
from desktopsync.mirror.disk import digest_of, directory_stamp, directory_token, stamp_of
from desktopsync.mirror.names import as_text
from desktopsync.state.rows import NEW, Item, ProblemRow
from desktopsync.sync.layouts.body import quiet_at
from desktopsync.sync.layouts.executor import levels
from desktopsync.sync.layouts.files.backups import Signs
from desktopsync.sync.layouts.files.conflicts import Conflicts
from desktopsync.sync.layouts.files.folders import FolderMap
from desktopsync.sync.layouts.pairing import Matcher, pairs
from desktopsync.sync.layouts.workspace import Workspace

UNREAD = "unread directories"
_READ_AT_ONCE = 10_000_000
"""A larger file is not read while it is still being written, nor for having been renamed."""


def scan_names(workspace: Workspace, folders: FolderMap, *, thorough: bool) -> None:
    """For a copy that only downloads: notice the files that are gone."""
    local = workspace.store.local
    changed = {}
    for directory, known in local.tokens().items():
        token = directory_token([workspace.at(directory)])
        if (thorough or token is None or token != known) and folders.enters(directory):
            changed[directory] = token
    if changed:
        local.begin_scan()
        for directory in changed:
            workspace.context.check_halt()
            workspace.folder.marker()  # a disk that was just unplugged looks empty
            local.compare(directory, partial(_names, workspace.at(directory)))
        local.save_tokens(changed)


class Scan:
    """For a two-way copy: looks at every file, since no directory's time shows an edit."""

    def __init__(
        self, workspace: Workspace, folders: FolderMap, conflicts: Conflicts, *, follows_files: bool
    ) -> None:
        self._folders = folders
        self._conflicts = conflicts
        self._follows_files = follows_files
        self._workspace = workspace
        self._store = workspace.store
        self._outgoing = workspace.store.outgoing
        self._started = time.time()
        self._strays: list[tuple[str, str, os.stat_result]] = []
        self._unread: list[str] = []
        self._signs = Signs(workspace)
        self._has_news = False

    def run(self, matchers: list[Matcher]) -> bool:
        """Returns whether no directory changed meanwhile."""
        workspace = self._workspace
        store = self._store
        present = dict(self._walk())
        with store.transaction():
            self._follow_folders(present)
            self._folders.process_listing()
            for directory in sorted(present.keys() | store.local.occupied()):
                workspace.context.check_halt()
                if self._is_read(directory):
                    self._compare(directory, directory in present)
            workspace.folder.marker()  # a disk that was just unplugged looks empty
            self._add_strays()
            for newcomer, item in pairs(store, matchers):
                self._hand_over(newcomer, item)
            self._add_directories(present)
            self._signs.conclude(present)
            if self._has_news:
                self._outgoing.earlier.note_change(self._started)
            cause = msg("The folder cannot be read. Check its permissions.")
            store.facts.put(UNREAD, [ProblemRow("", path, cause, 0, True) for path in self._unread])
        return all(directory_stamp(workspace.at(path)) == was for path, was in present.items())

    def _walk(self) -> Iterator[tuple[str, str | None]]:
        todo = [self._workspace.top]
        while todo:
            if not self._folders.enters(directory := todo.pop()):
                continue
            try:
                with os.scandir(self._workspace.at(directory)) as entries:
                    inside = [e.name for e in entries if e.is_dir(follow_symlinks=False)]
            except (FileNotFoundError, NotADirectoryError):
                continue
            except PermissionError:
                self._unread.append(directory)
                continue
            yield directory, directory_stamp(self._workspace.at(directory))
            for name in inside:
                if as_text(name) == name:
                    todo.append(f"{directory}/{self._spelling(directory, name)}")
                else:
                    self._unread.append(f"{directory}/{as_text(name)}")

    def _is_read(self, directory: str) -> bool:
        readable = not self._unread or set(levels(directory)).isdisjoint(self._unread)
        return readable and self._folders.enters(directory)

    def _spelling(self, directory: str, name: str) -> str:
        """Composed, where the disk takes both spellings for one."""
        if name.isascii():
            return name
        composed = unicodedata.normalize("NFC", as_text(name))
        above = self._workspace.at(directory)
        with suppress(OSError):
            if composed == name or os.path.samefile(f"{above}/{composed}", f"{above}/{name}"):
                return composed
        return as_text(name)

    def _follow_folders(self, present: dict[str, str | None]) -> None:
        """Give each of the service's folders the directory that stands for it now."""
        folders = [
            f for key in self._workspace.selected for f in self._store.files.folder_items(key)
        ]
        folders.sort(key=lambda folder: folder.directory or "")
        by_inode = {_inode(stamp): path for path, stamp in present.items() if stamp}
        renamed: dict[str, str] = {}
        for folder in folders:
            was = folder.directory
            if was and (now := self._renamed_to(folder, present, by_inode, renamed)):
                renamed[was] = now
                del by_inode[_inode(present[now])]
        taken = set(renamed.values())
        claimed = taken | {folder.directory for folder in folders}
        for folder in folders:
            if (was := folder.directory) in renamed:
                seat = {"directory": renamed[was], "stamp": present[renamed[was]], "lost_at": None}
                self._outgoing.change(folder, **seat, moved=1)
                self._store.files.unplace([folder])
            elif was in taken:  # by another, so the files there are not its own
                self._compare(was, is_there=False)
                self._outgoing.set([folder], directory=None, moved=0, lost_at=None)
                self._store.files.unplace([folder])
            elif was in present:
                if (present[was], None) != (folder.stamp, folder.lost_at):
                    self._outgoing.set([folder], stamp=present[was], lost_at=None)
            elif was and was == folder.place:
                if self._is_read(was) and not folder.lost_at:
                    self._outgoing.lose(folder, self._started)
                    self._signs.missing(was.rpartition("/")[0])
            elif was or (folder.place in present and folder.place not in claimed):
                self._folders.seat(folder)
        self._outgoing.move_directories(renamed)

    def _renamed_to(
        self,
        folder: Item,
        present: dict[str, str | None],
        by_inode: dict[str, str],
        renamed: dict[str, str],
    ) -> str | None:
        """A disk may give a new directory the inode of a deleted one, so that is not enough."""
        above, _, name = folder.directory.rpartition("/")
        if (found := by_inode.get(_inode(folder.stamp), folder.directory)) == folder.directory:
            return None
        if present[found] == folder.stamp or found == f"{renamed.get(above)}/{name}":
            return found
        stamps = self._store.local.stamps(folder.directory)
        for name, (stamp, _, _) in stamps.items():
            with suppress(OSError):
                if stamp_of(os.lstat(self._workspace.at(f"{found}/{name}"))) == stamp:
                    return found
        return None

    def _compare(self, directory: str, is_there: bool) -> None:
        known = self._store.local.stamps(directory)
        for name, stat in self._files(directory) if is_there else ():
            if not (row := known.pop(name, None)):
                if self._folders.takes(directory, name):
                    self._strays.append((directory, name, stat))
            # A program may write to a file and then put its time back.
            elif row[0] == stamp_of(stat) and not self._signs.since < stat.st_ctime < self._started:
                self._signs.untouched(directory)
            elif item := self._store.item(*row[1:]):
                if self._is_another(item, stat):
                    self._outgoing.lose(item, self._started)
                    self._strays.append((directory, name, stat))
                else:
                    self._reread(item, stat)
        for name, row in known.items():
            if not name.endswith("/") and (item := self._store.item(*row[1:])):
                self._outgoing.lose(item, self._started)
                if is_there:  # and not another directory under its name
                    self._signs.missing(directory)

    def _is_another(self, item: Item, stat: os.stat_result) -> bool:
        """Whether the file under its name may not be an edit of it."""
        replaced = item.stamp and _inode(item.stamp) != str(stat.st_ino)
        return bool(replaced and self._follows_files and item.collection != NEW and not item.owner)

    def _files(self, directory: str) -> Iterator[tuple[str, os.stat_result]]:
        with (
            suppress(FileNotFoundError),
            os.scandir(self._workspace.at(directory)) as entries,
        ):
            for entry in entries:
                try:
                    stat = entry.stat(follow_symlinks=False)
                    stat = stat if stat.st_ino else os.lstat(entry.path)  # Windows leaves it out
                except FileNotFoundError:
                    continue
                if not modes.S_ISDIR(stat.st_mode):
                    yield self._spelling(directory, entry.name), stat

    def _read(self, path: str, stat: os.stat_result) -> tuple[str, bytes] | None:
        """Its stamp and digest, both empty if it cannot be read. None if it has to wait."""
        ready_at = quiet_at(stat, self._workspace.context.settings.sync.settle_s)
        if (restless := ready_at > time.time()) and stat.st_size > _READ_AT_ONCE:
            self._workspace.request_rescan(ready_at)
            return None
        self._workspace.context.check_halt()
        self._has_news = True
        digest = digest_of(self._workspace.at(path)) if modes.S_ISREG(stat.st_mode) else None
        # Another write within the same tick of the disk's clock would not change the stamp.
        return "" if restless or not digest else stamp_of(stat), digest or b""

    def _reread(self, item: Item, stat: os.stat_result) -> None:
        if not (read := self._read(item.path, stat)):
            return
        stamp, digest = read
        edited = None if digest and digest == item.digest else digest
        if digest == (item.digest if item.edited is None else item.edited):
            self._outgoing.set([item], stamp=stamp)
            self._signs.unchanged(item, stat)
        else:
            column = {"digest": digest} if item.collection == NEW else {"edited": edited}
            self._outgoing.change(item, stamp=stamp, **column)
            self._signs.changed(item, item.path, digest)
        if item.collection != NEW and edited is None:
            self._conflicts.remember(item, item.path, digest)

    def _add_strays(self) -> None:
        lost = self._outgoing.lost() if self._strays else ()
        digests = {item.stamp: item.edited or item.digest for item in lost}
        for directory, name, stat in self._strays:
            stamp = stamp_of(stat)
            known = digests.get(stamp) if stat.st_size > _READ_AT_ONCE else None
            if read := (stamp, known) if known else self._read(f"{directory}/{name}", stat):
                self._outgoing.add(directory, name, *read, None)
                self._signs.added(f"{directory}/{name}")

    def _hand_over(self, newcomer: Item, item: Item) -> None:
        if item.collection == NEW:
            self._outgoing.hand_over(newcomer, item, digest=newcomer.digest, place=newcomer.place)
        else:
            edited = None if newcomer.digest == item.digest else newcomer.digest
            self._outgoing.hand_over(newcomer, item, edited=edited, moved=1)
            self._signs.paired(newcomer, item)

    def _add_directories(self, present: dict[str, str | None]) -> None:
        """One that was ours is a leftover, and becomes a folder again only for what it holds."""
        homes = self._folders.homes()
        outgoing = self._outgoing
        listed = {i.path[:-1]: i for i in outgoing.newcomers() if i.path.endswith("/")}
        wanted = {path for path in present if path not in homes and self._folders.takes(path, None)}
        outgoing.drop(item for path, item in listed.items() if path not in wanted)
        ours = {level for path in self._store.local.tokens() for level in levels(path)}
        new = outgoing.target_directories()
        if not any(collection.extension for collection in self._workspace.collections.values()):
            new |= wanted - ours
        new = {level for path in new for level in levels(path)} & wanted
        for path in sorted(new - listed.keys()):
            above, _, name = path.rpartition("/")
            outgoing.add(above, f"{name}/", "", b"", None)


def _inode(stamp: str | None) -> str:
    return (stamp or "").rpartition(".")[2]


def _names(path: str) -> Iterator[str]:
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                yield unicodedata.normalize("NFC", as_text(entry.name))
