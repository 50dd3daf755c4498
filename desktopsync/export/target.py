"""Where an export goes. It gets its name once it is whole and flushed, and replaces nothing."""

import errno
import os
import platform
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import cast

from desktopsync.core.errors import BadInput, DiskError
from desktopsync.core.messages import msg
from desktopsync.export.items import scratch_database
from desktopsync.export.names import numbered
from desktopsync.mirror.disk import Disk, disk_error
from desktopsync.mirror.folder import DOMAIN_PRIVATE, MARKER_FILE, PRIVATE
from desktopsync.mirror.names import folded

_BUFFER = 1 << 20
_FLUSHED_TOGETHER = 5000
_USE = "INSERT INTO names VALUES (?, 1) ON CONFLICT DO UPDATE SET used = used + 1 RETURNING used"
_UNFINISHED = f".desktopsync-export-{zlib.crc32(os.fsencode(platform.node())):08x}-"
"""With the computer's name, since a process id means nothing to others that share the disk."""


def check(to: Path, copies: Iterable[Path], *, one_file: bool) -> None:
    """Raises BadInput."""
    real = Path(os.path.realpath(to))
    roots = {Path(os.path.realpath(root)) for root in copies}
    marks = f"{PRIVATE}/{MARKER_FILE}", DOMAIN_PRIVATE
    for place in real, *real.parents:
        if place in roots or any(os.path.exists(place / mark) for mark in marks):
            raise BadInput(
                msg("{path} is inside an account's copy, which a sync looks after.", path=to),
                remedy=msg("Choose another folder."),
            )
    if os.path.lexists(to) and (one_file or not os.path.isdir(to)):
        raise _taken(to)
    if not os.path.isdir(to.parent):
        raise BadInput(
            msg("There is no folder {path}.", path=to.parent),
            remedy=msg("Choose another folder."),
        )


def write_error(error: Exception, place: Path) -> DiskError:
    found = disk_error(error, place)
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        found.remedy = msg("Nothing was exported. Free some space, or choose another disk.")
    return found


class NewFile:
    """`write` raises DiskError, so that its fault is not taken for the item's."""

    files = 1

    def __init__(self, path: Path) -> None:
        self.path, self.size = path, 0
        self._stage: Path | None = None
        if (handle := _nameless(path.parent)) is None:
            self._stage = _new_stage(path.parent)
            handle, self._staged = tempfile.mkstemp(dir=self._stage)
        self._file = open(handle, "wb", _BUFFER)  # noqa: SIM115

    def write(self, data: bytes) -> None:
        try:
            self.size += self._file.write(data)
        except OSError as error:
            raise write_error(error, self.path) from error

    def cut(self, size: int) -> None:
        try:
            self.size = self._file.seek(self._file.truncate(size))
        except OSError as error:
            raise write_error(error, self.path) from error

    def flush(self) -> None:
        self._file.flush()
        if self._stage:
            self._file.close()
            Disk().flush([self._staged])
        else:
            os.fsync(self._file.fileno())

    def publish(self) -> None:
        try:
            if self._stage:
                _rename_new(Path(self._staged), self.path)
            else:
                handle = self._file.fileno()  # as a dir_fd, it makes Python follow the link
                os.link(f"/proc/self/fd/{handle}", self.path, src_dir_fd=handle)
                os.fsync(handle)
        except FileExistsError:
            raise _taken(self.path) from None
        Disk().flush([str(self.path.parent)])

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()
        if self._stage:
            shutil.rmtree(self._stage, ignore_errors=True)


class NewFolder:
    """In a folder that is already there, what is added is numbered where its name is taken."""

    def __init__(self, path: Path) -> None:
        self.path, self.size, self.files = path, 0, 0
        self._existed = path.is_dir()
        self._stage = _new_stage(path if self._existed else path.parent)
        self._names = scratch_database("CREATE TABLE names (name PRIMARY KEY, used) WITHOUT ROWID")
        self._directories: dict[tuple[str, ...], str] = {(): str(self._stage)}
        self._unflushed: list[str] = []
        for name in os.listdir(path) if self._existed else ():
            self._uses(str(self._stage), name)

    def add(self, folder: tuple[str, ...], name: str, chunks: Iterable[bytes], date: float) -> None:
        """The names must be safe ones. An OSError is that of `chunks`."""
        path = self._free(self._directory(folder), name)
        try:
            self.size += Disk().write(path, chunks).size
        except DiskError as error:
            raise write_error(cast(OSError, error.__cause__), self.path) from error
        with suppress(OSError, OverflowError):  # not every disk takes every time
            os.utime(path, (date, date))
        self.files += 1
        self._unflushed.append(path)
        if len(self._unflushed) >= _FLUSHED_TOGETHER:
            self.flush()

    def has(self, name: str) -> bool:
        key = os.fsencode(f"{self._stage}/{folded(name)}")
        return bool(self._names.execute("SELECT 1 FROM names WHERE name = ?", (key,)).get)

    def flush(self) -> None:
        try:
            Disk().flush([*self._unflushed, *self._directories.values()])
        except OSError as error:
            raise write_error(error, self.path) from error
        self._unflushed.clear()

    def publish(self) -> None:
        if not self._existed:
            try:
                _rename_new(self._stage, self.path)
            except FileExistsError:
                raise _taken(self.path) from None
            return Disk().flush([str(self.path.parent)])
        for name in os.listdir(self._stage):
            for number in count(1):
                with suppress(FileExistsError):
                    _rename_new(self._stage / name, self.path / numbered(name, number))
                    break
        return Disk().flush([str(self.path)])

    def close(self) -> None:
        self._names.close()
        shutil.rmtree(self._stage, ignore_errors=True)

    def _directory(self, folder: tuple[str, ...]) -> str:
        if folder not in self._directories:
            path = self._free(self._directory(folder[:-1]), folder[-1])
            try:
                os.mkdir(path, 0o700)
            except OSError as error:
                raise write_error(error, self.path) from error
            self._directories[folder] = path
        return self._directories[folder]

    def _free(self, directory: str, name: str) -> str:
        """Also on a disk that ignores case, to which the folder may be copied."""
        while (number := self._uses(directory, name)) > 1:
            if self._uses(directory, other := numbered(name, number)) == 1:
                return f"{directory}/{other}"
        return f"{directory}/{name}"

    def _uses(self, directory: str, name: str) -> int:
        return int(self._names.execute(_USE, (os.fsencode(f"{directory}/{folded(name)}"),)).get)


def _taken(path: Path) -> BadInput:
    return BadInput(
        msg("{path} already exists, and an export replaces nothing.", path=path),
        remedy=msg("Choose another name."),
    )


def _nameless(directory: Path) -> int | None:
    """A file of which even a kill leaves nothing, where the system has such."""
    if sys.platform == "linux" and os.path.isdir("/proc/self/fd"):
        with suppress(OSError):
            return os.open(directory, os.O_TMPFILE | os.O_WRONLY, 0o600)
    return None


def _new_stage(directory: Path) -> Path:
    """A hidden folder. Those that killed exports have left beside it are cleared away."""
    from psutil import pid_exists

    for left in directory.glob(f"{_UNFINISHED}*"):
        owner = re.fullmatch(r"(\d{1,9})-\w+", left.name.removeprefix(_UNFINISHED))
        if owner and not pid_exists(int(owner[1])):
            shutil.rmtree(left, ignore_errors=True)
    return Path(tempfile.mkdtemp(prefix=f"{_UNFINISHED}{os.getpid()}-", dir=directory))


def _rename_new(origin: Path, target: Path) -> None:
    """Raises FileExistsError. Only on Windows does a plain rename."""
    if sys.platform == "win32":
        return os.rename(origin, target)
    if origin.is_dir():
        target.mkdir()  # a rename replaces a directory only while it is empty
    else:
        try:
            return os.link(origin, target)
        except OSError:  # FAT has no links
            target.touch(0o600, exist_ok=False)
    return os.rename(origin, target)
