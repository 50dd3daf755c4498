"""Copies a folder's files to another disk, and reads each back from it."""

import hashlib
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from desktopsync.core.errors import DiskError
from desktopsync.core.messages import msg
from desktopsync.jobs.move_records import Plan
from desktopsync.mirror import maildir
from desktopsync.mirror.disk import digest_of
from desktopsync.mirror.folder import (
    REMOVED,
    AccountFolder,
)
from desktopsync.mirror.tree import copy_properties, delete

Step = Literal["looking", "copying", "deleting"]
Progress = Callable[[Step, int, int], None]
"""Is given the step, and how much of how much is done. It may raise to stop the move."""

_MAIL = f"{maildir.TOP}/", f"{REMOVED}/{maildir.TOP}/"
_FLAGS = re.compile(r"[:;](?=2,[A-Za-z]*\Z)")
_CHUNK_BYTES = 1 << 20
_BATCH_FILES = 1000
_BATCH_BYTES = 256 << 20


def with_separator(name: str, separator: str) -> str:
    return _FLAGS.sub(separator, name) if name.startswith(_MAIL) else name


class FileCopier:
    def __init__(self, old: AccountFolder, new: AccountFolder, progress: Progress) -> None:
        self.separator = ":"
        """What the new disk takes before a message's flags."""
        self.has_modes = True
        """Whether the old disk keeps permissions."""
        self._old = old
        self._new = new
        self._progress = progress
        self._disk = new.disk
        self._done = 0
        self._total = 0

    def new_name(self, name: str) -> str:
        return with_separator(name, self.separator)

    def copy(self, plan: Plan) -> list[str]:
        """Returns the files that were gone before they could be copied."""
        self._done = 0
        self._total = 2 * sum(seen.size for seen in plan.values())
        written: dict[str, bytes] = {}
        directories = {str(self._new.root)}
        flushed_at = 0
        missed = []
        for name, seen in plan.items():
            origin = self._old.root / name
            target = self._new.root / self.new_name(name)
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
        found = origin.stat()
        digest = None
        if target.is_file() and target.stat().st_size == found.st_size:
            before = self._done
            if (digest := self._digest(origin)) != digest_of(str(target)):
                self._done = before
                digest = None
        if digest is None:
            delete(target)
            digest = self._disk.write(str(target), self._chunks(origin)).digest
        copy_properties(origin, target, found, modes=self.has_modes)
        return digest

    def _read_back(self, written: dict[str, bytes]) -> None:
        self._disk.flush(written)
        for path, digest in written.items():
            if self._digest(Path(path), from_disk=True) != digest:
                raise DiskError(
                    msg(
                        "{path} reads back differently from how it was written, so the copy is "
                        "not moved.",
                        path=path,
                    ),
                    remedy=msg(
                        "That disk may be failing. The old copy is whole, and still in use."
                    ),
                )
        written.clear()

    def _digest(self, path: Path, *, from_disk: bool = False) -> bytes:
        digest = hashlib.sha256()
        for chunk in self._chunks(path, from_disk=from_disk):
            digest.update(chunk)
        return digest.digest()

    def _chunks(self, path: Path, *, from_disk: bool = False) -> Iterator[bytes]:
        with open(path, "rb", buffering=0) as file:
            if from_disk and sys.platform == "linux":
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                self._done += len(chunk)
                self._progress("copying", min(self._done, self._total), self._total)
                yield chunk
