"""Moves a copy to another folder, in an order that survives a crash at any point.

The new folder gets its marker only when every file has been read back from it. The old one is
cleared only after the settings point away from it, and only of files that have not changed since.
"""

import hashlib
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal

import msgspec

from desktopsync.core.errors import DiskError, SyncError
from desktopsync.core.registry import Content, content_of
from desktopsync.jobs.move_checks import check_names, check_space, check_target
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of, directory_stamp, stamp_of
from desktopsync.mirror.folder import (
    LOCK_FILE,
    MARKER_FILE,
    MOVE_FILE,
    MOVED_FILE,
    PRIVATE,
    REMOVED,
    AccountFolder,
)
from desktopsync.mirror.tree import copy_properties, delete, walk
from desktopsync.state.db import DAMAGE, DISK_TROUBLE
from desktopsync.state.relocation import relocate
from desktopsync.state.store import Store
from desktopsync.sync.layouts.executor import Executor

Step = Literal["looking", "copying", "deleting"]
Progress = Callable[[Step, int, int], None]
"""Is given the step, and how much of how much is done. It may raise to stop the move."""

_PLAN = "move.plan"
_STAY = {f"{PRIVATE}/{name}" for name in (LOCK_FILE, MARKER_FILE, MOVE_FILE, _PLAN)}
_MAIL = f"{maildir.TOP}/", f"{REMOVED}/{maildir.TOP}/"
_FLAGS = re.compile(r"[:;](?=2,[A-Za-z]*\Z)")
_CHUNK_BYTES = 1 << 20
_BATCH_FILES, _BATCH_BYTES = 1000, 256 << 20
_MOST_ROUNDS = 5
_PATIENCE_S = 30


class _Seen(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """An entry of the old folder. A directory has neither size nor time."""

    mode: int
    size: int = 0
    modified_ns: int = 0

    @classmethod
    def of(cls, found: os.stat_result) -> "_Seen":
        if stat.S_ISDIR(found.st_mode):
            return cls(stat.S_IFDIR)
        return cls(stat.S_IFMT(found.st_mode), found.st_size, found.st_mtime_ns)


Plan = dict[str, _Seen]


class _Note(msgspec.Struct):
    origin: bytes
    owner: str
    made_at: int
    """Tells the copy from a later one of the same account, even in the same place."""


def _note_in(folder: AccountFolder) -> _Note | None:
    with suppress(FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        note = msgspec.json.decode((folder.private / MOVE_FILE).read_bytes(), type=_Note)
        return note if note.owner == folder.owner else None
    return None


def _made_at(folder: AccountFolder) -> int:
    """The marker's time, which a move keeps, in the two-second steps of FAT."""
    return int((folder.private / MARKER_FILE).stat().st_mtime // 2)


def origin_of(folder: AccountFolder) -> Path | None:
    """Where this account's copy comes from, if a move to this folder is unfinished."""
    return Path(os.fsdecode(note.origin)) if (note := _note_in(folder)) else None


def is_copied_from(folder: AccountFolder, original: AccountFolder) -> bool:
    """If not, an unfinished move may hold all that is left of a copy whose disk has died."""
    note = _note_in(folder)
    return note is not None and note.made_at == _made_at(original)


class Move:
    """Methods raise OSError for trouble with either disk."""

    def __init__(self, old: AccountFolder, new: AccountFolder, progress: Progress) -> None:
        self._old, self._new, self._progress = old, new, progress
        self._disk, self._separator = new.disk, ":"
        self._done = self._total = 0
        self._has_modes = True

    def copy(self, switch: Callable[[], None], begun: Callable[[], None] = lambda: None) -> None:
        """`switch` makes the settings point to the new folder. `begun` precedes the copying."""
        old, new = self._old, self._new
        marker = old.marker()
        if not (resuming := origin_of(new) == old.root and is_copied_from(new, old)):
            check_target(old.root, new.root)
        with old.exclusive(_PATIENCE_S):
            self._finish_renames()
            plan, existed = self._remote_scan(), new.root.exists()
            new.make_directories()
            self._separator = new.usable_separator(marker.separator)
            try:
                check_space(new.root, self._missing_sizes(plan))
                check_names(old.root, new.private, self._entries(plan))
            except SyncError:
                if not resuming:
                    delete(new.private if existed else new.root)
                raise
            with new.exclusive(_PATIENCE_S):
                self._begin()
                begun()
                self._copy_until_at_rest(plan)
                self._adapt()
                original = old.private / MARKER_FILE
                self._write(MARKER_FILE, original.read_bytes())
                copy_properties(original, new.private / MARKER_FILE, original.stat(), modes=False)
                switch()
                old.rename_marker(MOVED_FILE)

    def clear_old(self) -> None:
        old, new = self._old, self._new
        new.marker()
        is_another = (old.private / MARKER_FILE).exists() and not is_copied_from(new, old)
        if not is_another and (plan := self._saved_plan()):
            if not old.private.is_dir():
                raise SyncError(
                    f"The copy is whole in {new.root}, but the old one in {old.root} cannot be"
                    " found, so it is not deleted yet.",
                    remedy="If its disk is not connected, connect it and move the copy again.",
                )
            if not (old.private / MOVED_FILE).exists():
                old.marker()
                old.rename_marker(MOVED_FILE)
            for done, (name, seen) in enumerate(reversed(plan.items())):
                self._progress("deleting", done, len(plan))
                if self._is_unchanged(name, seen):
                    _take_back(old.root / name, seen)
        delete(new.private / _PLAN)
        if (old.private / MOVED_FILE).exists():
            for path in {*old.private.iterdir()} - {old.private / MOVED_FILE}:
                delete(path)
            delete(old.private)
        for directory in old.private, old.root:
            with suppress(OSError):
                directory.rmdir()
        delete(new.private / MOVE_FILE)

    def abandon(self) -> None:
        """Delete what has been copied to the new folder, which the settings never pointed to."""
        new = self._new
        with new.exclusive():
            delete(new.private / MARKER_FILE)
        separators = {new.usable_separator(":"), ";"}
        for name, seen in reversed(self._saved_plan().items()):
            for separator in separators:
                _take_back(new.root / _with_separator(name, separator), seen)
        delete(new.private)
        with suppress(OSError):
            new.root.rmdir()

    def _finish_renames(self) -> None:
        """Those that a crash cut short were planned with the old disk's names."""
        for state in self._old.private.glob("*.db"):
            with suppress(*DAMAGE, *DISK_TROUBLE, ValueError), closing(Store(state)) as store:
                if store.intents():
                    parts = maildir.PARTS if content_of(state.stem) is Content.MAIL else ()
                    Executor(self._old, store, parts, lambda: None).recover()

    def _remote_scan(self) -> Plan:
        plan = {}
        for name, entry in walk(self._old.root):
            self._progress("looking", 0, 0)
            with suppress(FileNotFoundError):
                if name not in _STAY:
                    plan[name] = _Seen.of(entry.stat(follow_symlinks=False))
        self._old.marker()  # a disk that was just unplugged looks empty
        return plan

    def _new_name(self, name: str) -> str:
        return _with_separator(name, self._separator)

    def _entries(self, plan: Plan) -> Iterator[tuple[str, int]]:
        return ((self._new_name(name), seen.mode) for name, seen in plan.items())

    def _missing_sizes(self, plan: Plan) -> Iterator[int]:
        for name, seen in plan.items():
            try:
                yield seen.size - os.lstat(self._new.root / self._new_name(name)).st_size
            except OSError:
                yield max(1, seen.size)

    def _begin(self) -> None:
        new = self._new
        note = _Note(os.fsencode(self._old.root), new.owner, _made_at(self._old))
        self._write(MOVE_FILE, msgspec.json.encode(note))
        self._disk.flush([str(new.root), str(new.root.parent)])
        for path in [new.private / MARKER_FILE, *new.private.glob("*.db*")]:
            delete(path)
        self._has_modes = not (self._old.private / MARKER_FILE).stat().st_mode & 0o077

    def _copy_until_at_rest(self, plan: Plan) -> None:
        """The person, or their mail program, may be changing files meanwhile."""
        copied: Plan = {}
        for _ in range(_MOST_ROUNDS):
            for name, seen in reversed(self._saved_plan().items()):
                if name not in plan or plan[name].mode != seen.mode:
                    _take_back(self._new.root / self._new_name(name), seen)
            # Names are saved as bytes, since a disk may hold names that are no text.
            self._write(_PLAN, msgspec.msgpack.encode({os.fsencode(n): plan[n] for n in plan}))
            missed = self._copy({n: seen for n, seen in plan.items() if copied.get(n) != seen})
            copied = plan | dict.fromkeys(missed, _Seen(0))
            if copied == (plan := self._remote_scan()):
                return
        raise SyncError(
            f"Files in {self._old.root} keep changing, so the copy is not moved yet.",
            remedy="Close the programs that use them, and move it again.",
        )

    def _copy(self, plan: Plan) -> list[str]:
        """Returns the files that were gone by their turn."""
        self._done, self._total = 0, 2 * sum(seen.size for seen in plan.values())
        written: dict[str, bytes] = {}
        directories, flushed_at, missed = {str(self._new.root)}, 0, []
        for name, seen in plan.items():
            origin, target = self._old.root / name, self._new.root / self._new_name(name)
            directories.add(str(target.parent))
            try:
                if stat.S_ISDIR(seen.mode):
                    target.mkdir(0o700, exist_ok=True)
                elif stat.S_ISLNK(seen.mode):
                    link = self._link(origin)
                    delete(target)
                    target.symlink_to(link)
                elif stat.S_ISREG(seen.mode):
                    written[str(target)] = self._copy_file(origin, target)
            except FileNotFoundError:
                if os.path.lexists(origin):
                    raise
                missed.append(name)
            if len(written) >= _BATCH_FILES or self._done - flushed_at >= _BATCH_BYTES:
                self._read_back(written)
                flushed_at = self._done
        self._read_back(written)
        self._disk.flush(directories)
        return missed

    def _link(self, origin: Path) -> str:
        """One that leads out of the copy has to lead to the same place from the new folder."""
        end = os.path.normpath(origin.parent / (link := os.readlink(origin)))
        if not Path(end).is_relative_to(self._old.root):
            return end
        return os.path.relpath(end, origin.parent) if os.path.isabs(link) else link

    def _copy_file(self, origin: Path, target: Path) -> bytes:
        """Returns the digest of the original. What an earlier try has copied is kept."""
        found, digest = origin.stat(), None
        if target.is_file() and target.stat().st_size == found.st_size:
            before = self._done
            if (digest := self._digest(origin)) != digest_of(str(target)):
                self._done, digest = before, None
        if digest is None:
            delete(target)
            digest = self._disk.write(str(target), self._chunks(origin)).digest
        copy_properties(origin, target, found, modes=self._has_modes)
        return digest

    def _read_back(self, written: dict[str, bytes]) -> None:
        self._disk.flush(written)
        for path, digest in written.items():
            if self._digest(Path(path), from_disk=True) != digest:
                raise DiskError(
                    f"{path} reads back differently from how it was written, so the copy is not"
                    " moved.",
                    remedy="That disk may be failing. The old copy is whole, and still in use.",
                )
        written.clear()

    def _digest(self, path: Path, *, from_disk: bool = False) -> bytes:
        digest = hashlib.sha256()
        for chunk in self._chunks(path, from_disk=from_disk):
            digest.update(chunk)
        return digest.digest()

    def _chunks(self, path: Path, *, from_disk: bool = False) -> Iterator[bytes]:
        with open(path, "rb", buffering=0) as file:
            if from_disk and hasattr(os, "posix_fadvise"):
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                self._done += len(chunk)
                self._progress("copying", min(self._done, self._total), self._total)
                yield chunk

    def _adapt(self) -> None:
        """The state and the books' repositories describe the old disk."""
        new = self._new
        for state in [*new.private.glob("*.db")]:
            relocate(state, self._new_name, self._new_stamp)
        if (new.private / MOVE_FILE).stat().st_mode & 0o077:  # there, every file is executable
            for ours in new.root.glob(f"{Content.PAGES.value}/*/.git/desktopsync"):
                import pygit2

                pygit2.Config(str(ours.with_name("config")))["core.filemode"] = False
                self._disk.flush([str(ours.with_name("config")), str(ours.parent)])
        for name, seen in self._saved_plan().items():
            if stat.S_ISDIR(seen.mode) and name != PRIVATE:
                origin = self._old.root / name
                copy_properties(origin, new.root / name, origin.stat(), modes=self._has_modes)

    def _new_stamp(self, name: str, stamp: str) -> str:
        """A file that was unchanged must look so still, or damage to it would pass for an edit."""
        origin, target = f"{self._old.root}/{name}", f"{self._new.root}/{self._new_name(name)}"
        with suppress(OSError):
            if os.path.isdir(origin):
                return directory_stamp(target) or stamp
            if stamp_of(os.lstat(origin)) == stamp:
                return stamp_of(os.lstat(target))
        return stamp

    def _is_unchanged(self, name: str, seen: _Seen) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            return _Seen.of(os.lstat(self._old.root / name)) == seen
        return False

    def _saved_plan(self) -> Plan:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            saved = (self._new.private / _PLAN).read_bytes()
            entries = msgspec.msgpack.decode(saved, type=dict[bytes, _Seen]).items()
            return {os.fsdecode(name): seen for name, seen in entries}
        return {}

    def _write(self, name: str, content: bytes) -> None:
        delete(temporary := self._new.private / "move.tmp")
        self._disk.replace(str(self._new.private / name), str(temporary), [content])


def _with_separator(name: str, separator: str) -> str:
    return _FLAGS.sub(separator, name) if name.startswith(_MAIL) else name


def _take_back(path: Path, seen: _Seen) -> None:
    """A directory stays if it is not empty."""
    if stat.S_ISDIR(seen.mode):
        with suppress(OSError):
            path.rmdir()
    else:
        delete(path)
