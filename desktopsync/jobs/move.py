"""Moves a copy to another folder, in an order that survives a crash at any point.

The new folder gets its marker only when every file has been read back from it. The old one is
cleared only after the settings point away from it, and only of files that have not changed since.
"""

import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

import msgspec

from desktopsync.core.clock import Clock
from desktopsync.core.errors import SyncError
from desktopsync.core.messages import msg
from desktopsync.core.registry import Content, content_of
from desktopsync.jobs.move_checks import check_names, check_space, check_target
from desktopsync.jobs.move_files import FileCopier, Progress, with_separator
from desktopsync.jobs.move_records import (
    MoveNote,
    OldEntry,
    Plan,
    delete_entry,
    is_copied_from,
    made_at,
    origin_of,
)
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import directory_stamp, stamp_of
from desktopsync.mirror.folder import (
    LOCK_FILE,
    MARKER_FILE,
    MOVE_FILE,
    MOVED_FILE,
    PRIVATE,
    AccountFolder,
)
from desktopsync.mirror.tree import copy_properties, delete, walk
from desktopsync.state.db import DAMAGE, DISK_TROUBLE
from desktopsync.state.relocation import relocate
from desktopsync.state.store import Store
from desktopsync.sync.changes.recorder import Recorder
from desktopsync.sync.layouts.executor import Executor
from desktopsync.sync.layouts.paths import Paths
from desktopsync.sync.layouts.record_file import title_of_file

_PLAN = "move.plan"
_STAY = {f"{PRIVATE}/{name}" for name in (LOCK_FILE, MARKER_FILE, MOVE_FILE, _PLAN)}
_MOST_ROUNDS = 5
_PATIENCE_S = 30


class CopyMover:
    """Methods raise OSError for trouble with either disk."""

    def __init__(self, old: AccountFolder, new: AccountFolder, progress: Progress) -> None:
        self._old = old
        self._new = new
        self._progress = progress
        self._disk = new.disk
        self._files = FileCopier(old, new, progress)

    def copy(self, switch: Callable[[], None], begun: Callable[[], None] = lambda: None) -> None:
        """`switch` makes the settings point to the new folder. `begun` precedes the copying."""
        old = self._old
        new = self._new
        marker = old.marker()
        if not (resuming := origin_of(new) == old.root and is_copied_from(new, old)):
            check_target(old.root, new.root)
        with old.exclusive(_PATIENCE_S):
            self._finish_renames()
            plan = self._list_old()
            existed = new.root.exists()
            new.make_directories()
            self._files.separator = new.usable_separator(marker.separator)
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
                self._copy_until_unchanged(plan)
                self._adapt()
                original = old.private / MARKER_FILE
                self._write(MARKER_FILE, original.read_bytes())
                copy_properties(original, new.private / MARKER_FILE, original.stat(), modes=False)
                switch()
                old.rename_marker(MOVED_FILE)

    def clear_old(self) -> None:
        old = self._old
        new = self._new
        new.marker()
        is_another = (old.private / MARKER_FILE).exists() and not is_copied_from(new, old)
        if not is_another and (plan := self._saved_plan()):
            if not old.private.is_dir():
                raise SyncError(
                    msg(
                        "The copy is whole in {new}, but the old one in {old} cannot be found, "
                        "so it is not deleted yet.",
                        new=new.root,
                        old=old.root,
                    ),
                    remedy=msg("If its disk is not connected, connect it and move the copy again."),
                )
            if not (old.private / MOVED_FILE).exists():
                old.marker()
                old.rename_marker(MOVED_FILE)
            for done, (name, seen) in enumerate(reversed(plan.items())):
                self._progress("deleting", done, len(plan))
                if self._is_unchanged(name, seen):
                    delete_entry(old.root / name, seen)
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
                delete_entry(new.root / with_separator(name, separator), seen)
        delete(new.private)
        with suppress(OSError):
            new.root.rmdir()

    def _finish_renames(self) -> None:
        """Those that a crash cut short were planned with the old disk's names."""
        for state in self._old.private.glob("*.db"):
            with suppress(*DAMAGE, *DISK_TROUBLE, ValueError), closing(Store(state)) as store:
                if store.intents():
                    self._recover(state.stem, store)

    def _recover(self, service: str, store: Store) -> None:
        """The lines wait in the state, and the next sync writes them to the log."""
        content = content_of(service)

        def title(path: str) -> str:
            return title_of_file(content, f"{self._old.root}/{path}")

        changes = Recorder(self._old, service, store, Clock(), title)
        parts = maildir.PARTS if content is Content.MAIL else ()
        note = changes.note_moves if changes.is_open else lambda done: None
        at = Paths(self._old.root, content).at
        Executor(self._old, store, parts, note, lambda: None, at).recover()

    def _list_old(self) -> Plan:
        plan = {}
        for name, entry in walk(self._old.root):
            self._progress("looking", 0, 0)
            with suppress(FileNotFoundError):
                if name not in _STAY:
                    plan[name] = OldEntry.of(entry.stat(follow_symlinks=False))
        self._old.marker()  # a disk that was just unplugged looks empty
        return plan

    def _entries(self, plan: Plan) -> Iterator[tuple[str, int]]:
        return ((self._files.new_name(name), seen.mode) for name, seen in plan.items())

    def _missing_sizes(self, plan: Plan) -> Iterator[int]:
        for name, seen in plan.items():
            try:
                yield seen.size - os.lstat(self._new.root / self._files.new_name(name)).st_size
            except OSError:
                yield max(1, seen.size)

    def _begin(self) -> None:
        new = self._new
        note = MoveNote(os.fsencode(self._old.root), new.owner, made_at(self._old))
        self._write(MOVE_FILE, msgspec.json.encode(note))
        self._disk.flush([str(new.root), str(new.root.parent)])
        for path in [new.private / MARKER_FILE, *new.private.glob("*.db*")]:
            delete(path)
        self._files.has_modes = not (self._old.private / MARKER_FILE).stat().st_mode & 0o077

    def _copy_until_unchanged(self, plan: Plan) -> None:
        """The person, or their mail program, may be changing files meanwhile."""
        copied: Plan = {}
        for _ in range(_MOST_ROUNDS):
            for name, seen in reversed(self._saved_plan().items()):
                if name not in plan or plan[name].mode != seen.mode:
                    delete_entry(self._new.root / self._files.new_name(name), seen)
            # Names are saved as bytes, since a disk may hold names that are no text.
            self._write(_PLAN, msgspec.msgpack.encode({os.fsencode(n): plan[n] for n in plan}))
            missed = self._files.copy(
                {n: seen for n, seen in plan.items() if copied.get(n) != seen}
            )
            copied = plan | dict.fromkeys(missed, OldEntry(0))
            if copied == (plan := self._list_old()):
                return
        raise SyncError(
            msg(
                "Files in {root} keep changing, so the copy is not moved yet.", root=self._old.root
            ),
            remedy=msg("Close the programs that use them, and move it again."),
        )

    def _adapt(self) -> None:
        """The state and the books' repositories describe the old disk."""
        new = self._new
        for state in [*new.private.glob("*.db")]:
            relocate(state, self._files.new_name, self._new_stamp)
        if (new.private / MOVE_FILE).stat().st_mode & 0o077:  # there, every file is executable
            for ours in new.root.glob(f"{Content.PAGES.value}/*/.git/desktopsync"):
                import pygit2

                pygit2.Config(str(ours.with_name("config")))["core.filemode"] = False
                self._disk.flush([str(ours.with_name("config")), str(ours.parent)])
        for name, seen in self._saved_plan().items():
            if stat.S_ISDIR(seen.mode) and name != PRIVATE:
                origin = self._old.root / name
                copy_properties(origin, new.root / name, origin.stat(), modes=self._files.has_modes)

    def _new_stamp(self, name: str, stamp: str) -> str:
        """A file that was unchanged must look so still, or damage to it would pass for an edit."""
        origin = f"{self._old.root}/{name}"
        target = f"{self._new.root}/{self._files.new_name(name)}"
        with suppress(OSError):
            if os.path.isdir(origin):
                return directory_stamp(target) or stamp
            if stamp_of(os.lstat(origin)) == stamp:
                return stamp_of(os.lstat(target))
        return stamp

    def _is_unchanged(self, name: str, seen: OldEntry) -> bool:
        with suppress(FileNotFoundError, NotADirectoryError):
            return OldEntry.of(os.lstat(self._old.root / name)) == seen
        return False

    def _saved_plan(self) -> Plan:
        with suppress(FileNotFoundError, msgspec.DecodeError):
            saved = (self._new.private / _PLAN).read_bytes()
            entries = msgspec.msgpack.decode(saved, type=dict[bytes, OldEntry]).items()
            return {os.fsdecode(name): seen for name, seen in entries}
        return {}

    def _write(self, name: str, content: bytes) -> None:
        delete(temporary := self._new.private / "move.tmp")
        self._disk.replace(str(self._new.private / name), str(temporary), [content])
